from dataclasses import replace

import numpy as np
import pytest
from flint import fmpq_mat

from provenet import ProvenetError
from provenet.learn import Objective, Parameters, Risk, guarantee, initialise, minimise
from provenet.learn.optimisers import GradientDescent, decaying
from provenet.learn.training.losses import Square
from provenet.network import activation
from provenet.numerics.rounding import exact
from provenet.operators.table import ACTIVATIONS
from provenet.report.loss_plot import plot_bounds

SMOOTH = ["10.7", "10.11", "10.14", "10.15", "10.17", "10.25"]


def problem(kind, seed, ridge=0.05):
    random = np.random.default_rng(seed)
    x = random.normal(size=(30, 4)) * [3, 1, 1, 0.3]
    y = x @ random.normal(size=4) + random.normal(size=30)
    f = Objective.least_squares(x, y, ridge=ridge) if kind == "square" else Objective.logistic(x, y > 0, ridge=ridge)
    return f, 2 * random.normal(size=4)


def quadratic(*eigenvalues):
    d = np.array(eigenvalues, float)
    known = {"smoothness": d.max(), "convexity": d.min(), "quadratic": True, "minimiser": 0 * d}
    return Objective(lambda w: w @ (d * w) / 2, lambda w: d * w, **known)


def ratio(curve):
    return (curve.observed / curve.bound).max()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("theorem", "kind"), [*((t, kind) for t in SMOOTH for kind in ("square", "logistic")), ("heavy_ball", "square")]
)
def test_runs_stay_under_their_bounds(theorem, kind, seed):
    for curve in guarantee(theorem, *problem(kind, seed)).run(25).values():
        # A bound may be an equality at the start.
        assert (curve.observed[1:] <= curve.bound[1:]).all() and curve.holds


@pytest.mark.parametrize(("theorem", "share"), [("10.7", 1.9), ("10.7", 0.2), ("10.11", 1.9), ("10.14", 0.3)])
def test_other_step_sizes(theorem, share):
    f, start = problem("square", 0)
    promise = guarantee(theorem, f, start, step=share / f.smoothness)
    assert promise.rule.step == share / f.smoothness
    assert all(curve.holds for curve in promise.run(60).values())


@pytest.mark.parametrize("theorem", [*SMOOTH, "heavy_ball"])
def test_a_run_into_the_rounding_still_holds(theorem):
    assert all(curve.holds for curve in guarantee(theorem, *problem("square", 0, ridge=10)).run(300).values())


@pytest.mark.parametrize(
    ("theorem", "start", "least"),
    [("10.7", [1, 0], 0.99), ("10.11", [1, 0], 0.99), ("10.15", [1, 1], 0.99), ("heavy_ball", [1, 0], 0.8)],
)
def test_bounds_are_nearly_attained(theorem, start, least):
    curve, *_ = guarantee(theorem, quadratic(100, 1), start).run(30).values()
    assert least < (ratio(curve) if theorem == "10.11" else curve.observed[-1] / curve.bound[-1]) <= 1 + 1e-12


@pytest.mark.parametrize("theorem", ["10.14", "10.17", "10.25"])
def test_rates_are_right_within_a_factor_of_two(theorem):
    for curve in guarantee(theorem, quadratic(100, 1), [0, 1]).run(100).values():
        observed, promised = (np.log(values[100] / values[50]) for values in (curve.observed, curve.bound))
        assert 1 < observed / promised < 2.01


def test_theorem_10_11_has_its_printed_form():
    k = np.arange(11)
    np.testing.assert_allclose(*guarantee("10.11", quadratic(5, 0), [3, 4]).bounds(10).values(), 2 * 5 / (4 + k) * 25)


def test_the_pl_inequality_needs_no_convexity():
    known = {"smoothness": 8, "pl": 1 / 32, "minimiser": [0]}
    f = Objective(lambda w: float(w[0] ** 2 + 3 * np.sin(w[0]) ** 2), lambda w: 2 * w + 3 * np.sin(2 * w), **known)
    assert ratio(*guarantee("10.17", f, [9.0]).run(40).values()) <= 1
    with pytest.raises(ProvenetError, match="refutes the convexity"):
        guarantee("10.11", replace(f, convexity=0), [9.0]).run(40)


def test_least_squares_with_more_unknowns_than_rows_is_pl_but_not_strongly_convex():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(5, 9)), random.normal(size=5)
    f, eigenvalues = Objective.least_squares(x, y), np.linalg.eigvalsh(2 * x @ x.T / 5)
    assert (f.pl, f.smoothness, f.convexity) == pytest.approx((eigenvalues[0], eigenvalues[-1], 0))
    assert ratio(*guarantee("10.17", f, np.ones(9)).run(40).values()) <= 1
    with pytest.raises(ProvenetError, match="strongly convex"):
        guarantee("10.14", f, np.ones(9))


@pytest.mark.parametrize(("loss", "outputs"), [("square", 2), ("cross_entropy", 1), ("cross_entropy", 2)])
def test_the_constants_of_a_random_feature_model_are_the_ends_of_its_hessian(loss, outputs):
    random = np.random.default_rng(0)
    parameters = Parameters(initialise([3, 4, outputs], activation="tanh"), frozen=[0])
    y = random.normal(size=(40, 2)) if loss == "square" else random.integers(2, size=40)
    f = Objective.of(Risk(parameters, random.normal(size=(40, 3)), y, loss), ridge=0.1)
    hessian = np.array([(f.gradient(v) - f.gradient(-v)) / 2e-5 for v in 1e-5 * np.eye(parameters.size)])
    low, *_, high = np.linalg.eigvalsh(hessian)
    assert f.smoothness == pytest.approx(high, rel=1e-6) and f.convexity <= low + 1e-9
    if loss == "square":
        assert f.convexity == pytest.approx(low) and np.abs(f.gradient(f.minimiser)).max() < 1e-13


@pytest.mark.parametrize("ridge", [0, 1e-9])
def test_an_intercept_is_not_lost_beside_a_time_stamp(ridge):
    x, y = np.c_[1.7e9 + 600 * np.arange(1000), np.ones(1000)], np.arange(1000) / 1000
    rows, labels = fmpq_mat([list(map(exact, row)) for row in x]), fmpq_mat([[exact(each)] for each in y])
    hessian = rows.transpose() * rows / 500 + fmpq_mat([[1, 0], [0, 1]]) * exact(float(ridge))
    best = [float(each) for each in hessian.solve(rows.transpose() * labels / 500).entries()]
    f, lowest = Objective.least_squares(x, y, ridge=ridge), hessian.det() / (hessian[0, 0] + hessian[1, 1])
    assert f.minimiser == pytest.approx(best, rel=1e-4)
    assert lowest / 3 < exact(f.pl) <= lowest


@pytest.mark.parametrize("x", [1e-9, 1e-8])
def test_adding_the_ridge_rounds_outwards(x):
    f = Objective.least_squares([x], [1], ridge=1)
    assert exact(f.convexity) <= 2 * exact(x) ** 2 + 1 <= exact(f.smoothness) < exact(f.convexity + 1e-15)


def test_a_minimiser_that_is_found_badly_widens_the_bounds():
    d = np.geomspace(1e-8, 1, 50)
    f = Objective(lambda w: 1e6 + d @ (w - 1) ** 2 / 2, lambda w: d * (w - 1), smoothness=1, convexity=1e-8)
    assert guarantee("10.14", f, np.zeros(50)).bounds(0)["|w_k - w*|^2"] >= 50
    assert d.sum() / 2 <= guarantee("10.17", f, np.zeros(50)).bounds(0)["f(w_k) - f*"] < 1.01 * d.sum() / 2


def test_a_loss_of_ones_own_does_not_get_the_constants_of_cross_entropy():
    own = type("Own", (Square,), {"name": "own"})()
    with pytest.raises(ProvenetError, match="square or cross-entropy"):
        Objective.of(Risk(initialise([1, 1]), [1, 2], [1, 2], own))


def test_the_heavy_ball_misses_its_bare_rate():
    curve, rho = guarantee("heavy_ball", quadratic(100, 1), [1, 1]).run(50)["|w_k - w*|^2"], 9 / 11
    assert curve.holds and np.sqrt(curve.observed[50] / 2) > 60 * rho**50


def test_nesterovs_bounds_are_held_against_the_sequences_of_10_4_11():
    f, start = problem("square", 0)
    tau, u, v = np.sqrt(f.convexity / f.smoothness), start, start
    for _ in range(12):
        w = (tau * u + v) / (1 + tau)
        u, v = u + tau * (w - u) - tau / f.convexity * f.gradient(w), w - f.gradient(w) / f.smoothness
    observed = [curve.observed[12] for curve in guarantee("10.25", f, start).run(12).values()]
    assert observed == pytest.approx([np.sum((u - f.minimiser) ** 2), f(v) - f(f.minimiser)])


@pytest.mark.parametrize("kind", ["square", "logistic"])
def test_projected_sgd(kind):
    f, start = problem(kind, 0, ridge=0.5)
    promise = guarantee("10.20", f, start)
    w = promise.radius * start / np.linalg.norm(start)
    assert np.mean([np.sum(f.gradient(w, [row]) ** 2) for row in range(30)]) <= f.second_moment(promise.radius)
    for curve in promise.run(300, batch=2, repeats=10).values():
        assert (curve.observed[1:] <= curve.bound[1:]).all()
        assert np.polyfit(np.log(np.arange(50, 301)), np.log(curve.observed[50:]), 1)[0] < -0.7


def test_gamma_of_theorem_10_20_is_not_the_second_moment_at_the_start():
    f, rule = quadratic(10, 1), GradientDescent(decaying(1))
    promised = 4 * np.sum(f.gradient(np.ones(2)) ** 2) / 9
    assert np.sum(minimise(f, [1, 1], rule, 9)[9] ** 2) > 1e6 * promised
    assert np.sum(minimise(f, [1, 1], rule, 9, radius=2)[9] ** 2) <= 4 * 20**2 / 9


ABSOLUTE = Objective(lambda w: float(abs(w).sum()), np.sign, convexity=0, lipschitz=1, minimiser=[0])


def test_exercise_10_32_must_count_the_first_step():
    promise = guarantee("10.32", ABSOLUTE, [1], step=lambda k: 0.1 if k else 10)
    (curve,) = promise.run(50).values()
    printed = (1 + 50 * 0.1**2) / (2 * 50 * 0.1)
    assert printed < curve.observed[50] == 1 <= curve.bound[50] == pytest.approx(3.38, abs=0.01)


def test_subgradient_descent():
    assert ratio(*guarantee("10.32", ABSOLUTE, [3]).run(200).values()) <= 1
    assert guarantee("10.32", ABSOLUTE, [3], step=0.3).bounds(9).popitem()[1][9] == pytest.approx(3 * (1 + 0.1) / 2)


def wide_risk(width, distance, sigma="tanh"):
    net, x = initialise([2, width, 1], "ntk", activation=sigma), np.array([[2.0, 0], [-1, 1]])
    return Risk(Parameters(net, parameterisation="ntk"), x, net(x) + np.array([[distance], [-distance / 2]]))


def test_theorem_11_13_on_a_wide_network():
    curves = guarantee("11.13", wide_risk(20_000, 0.005)).run(8)
    assert all(ratio(curve) <= 1 for curve in curves.values())
    assert curves["f(w_k)"].bound[8] < 0.01 * curves["f(w_k)"].bound[0] and ratio(curves["|w_k - w_0|"]) > 0.05


def test_theorem_11_13_on_random_features():
    x, y = np.random.default_rng(0).normal(size=(2, 6, 3))
    risk = Risk(Parameters(initialise([3, 50, 1]), frozen=[0]), x, y[:, 0])
    assert all(ratio(curve) <= 1 for curve in guarantee("11.13", risk).run(100).values())


@pytest.mark.parametrize("name", [name for name, each in ACTIVATIONS.items() if each.curvature < np.inf])
def test_the_bounds_on_second_derivatives(name):
    x = np.linspace(-30, 30, 600_001)
    greatest = np.abs(np.gradient(activation(name).derivative(x), x)).max()
    assert greatest - 1e-8 <= ACTIVATIONS[name].curvature <= greatest + 2e-4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: guarantee("10.99", f, [1, 1]), "unknown theorem"),
        (lambda f: guarantee("10.14", f), "give the start"),
        (lambda f: guarantee("10.14", f, [1, 1], step=0.11), "at most 1 / L = 0.1"),
        (lambda f: guarantee("10.11", f, [1, 1], step=0.2), "below 2 / L"),
        (lambda f: guarantee("10.25", f, [1, 1], step=0.1), "fixes its step"),
        (lambda f: guarantee("10.14", replace(f, smoothness=None), [1, 1]), "L-smooth"),
        (lambda f: guarantee("10.11", replace(f, convexity=None), [1, 1]), "convex"),
        (lambda f: guarantee("10.14", replace(f, minimiser=[0.1, 0]), [1, 1]), "lower values"),
        (lambda f: guarantee("heavy_ball", replace(f, quadratic=False), [1, 1]), "quadratic"),
        (lambda f: guarantee("10.20", f, [1, 1]), "second moment"),
        (lambda f: guarantee("10.32", f, [1, 1]), "Lipschitz"),
        (lambda f: guarantee("10.14", replace(f, smoothness=7), [1, 1]).run(5), "refutes the smoothness"),
        (lambda f: guarantee("10.14", replace(f, convexity=2), [1, 1]).run(5), "refutes the convexity"),
        (lambda f: replace(f, convexity=11), "exceeds L"),
        (lambda f: guarantee("10.11", Objective.logistic([1, -1], [1, 0]), [0]), "need not exist"),
        (lambda f: guarantee("10.14", wide_risk(10, 1)), "only a dense"),
        (lambda f: guarantee("11.13", wide_risk(10, 1)), r"Assumption 11.12 \(c\)"),
        (lambda f: guarantee("11.13", wide_risk(10, 1, "relu")), "ReLU"),
        (lambda f: guarantee("11.13", wide_risk(10, 1), constants=(0.1, 0)), "too small"),
        (lambda f: guarantee("11.13", Risk(initialise([1, 9, 1]), [1, 1], [0, 1])), "singular"),
    ],
)
def test_unmet_hypotheses_are_named(call, message):
    with pytest.raises(ProvenetError, match=message):
        call(quadratic(10, 1))


def test_the_plot_has_a_panel_for_each_quantity(tmp_path):
    plot_bounds(guarantee("10.25", quadratic(10, 1), [1, 1]).run(200), tmp_path / "run.svg", title="$costs$")
    drawn = (tmp_path / "run.svg").read_text()
    assert all(text in drawn for text in ("f(v_k) - f*", "|u_k - w*|^2", "rounding", "$costs$"))


def test_assumed_constants_are_printed_in_full():
    f = Objective(lambda w: 0.5 * w @ w, lambda w: w, smoothness=1.0000004, convexity=0.9999996)
    assumed = " ".join(guarantee("10.15", f, np.ones(2)).assumptions)
    assert "L = 1.0000004" in assumed and "mu = 0.9999996" in assumed
