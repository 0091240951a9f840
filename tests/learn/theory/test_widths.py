import numpy as np
import pytest

import provenet as pn
from provenet.learn import Risk, guarantee, initialise, width_bounds

X, Y = 2**0.5 * np.eye(2), [0.5, -0.5]
KERNEL, GAP = "|K(w_k) - K(w_0)| / n", "|Phi(x, w_k) - Phi_lin(x, p_k)| for |x| <= 1"


def drawn(width, activation="tanh", seed=0):
    return initialise([2, width, 1], "lecun", activation=activation, seed=seed)


@pytest.mark.parametrize(("activation", "width"), [("tanh", 2000), ("arctan", 2000), ("gelu", 8000)])
def test_a_wide_network_stays_under_all_four_bounds(activation, width):
    curves = guarantee("11.23", Risk(drawn(width, activation), X, Y)).run(25)
    assert len(curves) == 4 and all(curve.holds and curve.observed.max() > 0 for curve in curves.values())
    assert curves["|w_k - w_0|"].bound[0] < 10 * curves["|w_k - w_0|"].observed.max()


def test_the_observed_kernel_and_gap_are_those_of_the_networks():
    start = drawn(2000)
    risk = Risk(start, X, Y)
    promise = guarantee("11.23", risk)
    curves, trained = (
        promise.run(5),
        risk.parameters.network(pn.learn.minimise(risk, promise.start, promise.rule, 5)[-1]),
    )
    change = pn.learn.empirical_ntk(trained, X) - pn.learn.empirical_ntk(start, X)
    assert curves[KERNEL].observed[-1] == pytest.approx(np.linalg.norm(change, 2) / 2000, rel=1e-6)
    t = np.linspace(0, 2 * np.pi, 200)
    z = np.column_stack([np.cos(t), np.sin(t)])
    gap = np.abs(trained(z).ravel() - pn.learn.forecast(start, X, Y, step_size=promise.rule.step).mean(z, 5).ravel())
    assert 0.8 * gap.max() < curves[GAP].observed[-1] < 1.01 * gap.max() < curves[GAP].bound[-1]


def test_the_books_constants_cover_those_of_drawn_networks():
    book = width_bounds(X, Y)
    assert book.basis == "probabilistic" and book.width > 1e12 and book.eigenvalue == pytest.approx(0.3943, abs=1e-4)
    assert width_bounds(X, Y, confidence=0.999).width > book.width
    for seed in range(3):
        risk = Risk(drawn(10_000, seed=seed), X, Y)
        own = guarantee("11.23", risk, step=0.99 * 2 * book.step / 10_000).bounds(1)
        assert 2 * own["f(w_k)"][0] <= book.first_loss
        assert own["f(w_k)"][1] / own["f(w_k)"][0] <= (1 - 0.99 * book.step * book.eigenvalue / 2) ** 2
        for key, constant in [("|w_k - w_0|", book.weights), (KERNEL, book.kernel), (GAP, book.gap)]:
            assert own[key][0] <= constant / 100


def test_the_radius_in_the_proof_of_theorem_11_23_lacks_lambda():
    """No weights nearer than sqrt(y' K^-1 y / n) let the limit model fit two close points with opposite labels."""
    x, y = np.array([[1, 0], [1, 1e-4]]) / 1.001, np.array([1, -1])
    distance, book = np.sqrt(y @ np.linalg.solve(pn.learn.nngp(x, activation="tanh"), y)), width_bounds(x, y)
    printed = 2 * 2 * 21 * book.first_loss**0.5  # 2 m M sqrt(R_0), with R = 1
    assert 10 * printed < distance < book.weights


def test_unmet_hypotheses_are_named():
    for network, message in [(drawn(20), "wider network"), (drawn(2000, "relu"), "Lipschitz derivative")]:
        with pytest.raises(pn.ProvenetError, match=message):
            guarantee("11.23", Risk(network, X, Y))
    with pytest.raises(pn.ProvenetError, match="one dense hidden layer"):
        guarantee("11.23", Risk(initialise([2, 9, 9, 1], activation="tanh"), X, Y))
    with pytest.raises(pn.ProvenetError, match="regular limit kernel"):
        width_bounds([[1, 0], [-1, 0]], Y)
    with pytest.raises(pn.ProvenetError, match="Lipschitz derivative"):
        width_bounds(X, Y, activation="relu")
