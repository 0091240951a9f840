import mpmath
import numpy as np
import pytest

import provenet as pn
from provenet.construct import mhaskar_network
from provenet.construct.targets.target import Smooth

LINE = {"x": (-1, 1)}


def exactly(network, point):
    hidden, output = network.layers
    rows = zip(hidden.weight.to_dense().tolist(), hidden.bias.tolist(), strict=True)
    return mpmath.fdot(
        output.weight.to_dense()[0].tolist(), [mpmath.sigmoid(mpmath.fdot(w, point) + b) for w, b in rows]
    )


@pytest.mark.parametrize(
    ("target", "exact", "on", "neurons"),
    [
        ("1/(1 + 25*x^2)", lambda x: 1 / (1 + 25 * x**2), LINE, 33),
        ("sin(3*x)", lambda x: mpmath.sin(3 * x), {"x": (100, 102)}, 17),
        ("abs(x)", abs, LINE, 17),
        ("exp(-x*y)", lambda x, y: mpmath.exp(-x * y), {"x": (-1, 1), "y": (0, 2)}, 36),
        (Smooth(np.cos, constant=1, order=3), mpmath.cos, LINE, 9),
        (Smooth(np.cos, constant=1, radius=1), mpmath.cos, LINE, 9),
    ],
)
def test_the_error_is_under_the_certificate_and_near_it(target, exact, on, neurons):
    network = mhaskar_network(target, on, neurons)
    bound, (lower, upper) = network.certificate, np.array(list(on.values())).T
    x = np.vstack([bound.witness, lower, upper, np.random.default_rng(1).uniform(lower, upper, (40, len(on)))])
    with mpmath.workprec(200):
        wanted = [exact(*map(mpmath.mpf, point)) for point in x.tolist()]
        for values in (network(x)[:, 0].tolist(), [exactly(network, point) for point in x.tolist()]):
            errors = [abs(value - y) for value, y in zip(values, wanted, strict=True)]
            assert bound.upper / 2 <= bound.lower <= errors[0] and max(errors) <= bound.upper
    assert (network.depth, network.width) == (1, neurons)
    assert bound.basis == ("proved" if isinstance(target, str) else "assumed")


def test_a_spike_between_all_samples_is_not_missed():
    network = mhaskar_network("exp(-1e12*(x - 0.3001)^2)", LINE, 5)
    assert network.certificate.upper >= abs(network(0.3001)[0] - 1) > 0.99


def test_the_inner_weights_are_fixed_and_the_outer_ones_linear():
    f, g, both = (mhaskar_network(formula, LINE, 7) for formula in ("exp(x)", "sin(2*x)", "exp(x) - 3*sin(2*x)"))
    assert f.layers[0] == g.layers[0] == both.layers[0] and set(f.layers[0].bias) == {1}
    a, b, c = (network.layers[1].weight.to_dense() for network in (f, g, both))
    assert c == pytest.approx(a - 3 * b, rel=1e-7)


@pytest.mark.parametrize(("formula", "k"), [("abs(x)", 1), ("abs(x)^3", 3)])
def test_the_rate_is_that_of_the_smoothness(formula, k):
    counts = [9, 17, 33]
    errors = [mhaskar_network(formula, LINE, count).certificate.upper for count in counts]
    assert -1.5 * k <= np.polyfit(np.log(counts), np.log(errors), 1)[0] <= -k


def test_a_target_that_overflows_is_refused():
    with pytest.raises(pn.DomainError, match="no finite value"):
        mhaskar_network("exp(1000 - x^2)", LINE, 5)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"neurons": 10**4}, "10,000 neurons"),
        ({"neurons": 9, "on": dict.fromkeys("xabcd", (0, 1))}, "5 variables"),
        ({"neurons": 9, "spacing": 0}, "spacing"),
        ({"neurons": 9, "on": {"x": (1e15, 1e15 + 1)}}, "too narrow"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(pn.ProvenetError, match=words):
        mhaskar_network("sin(x)", **{"on": LINE} | options)


@pytest.mark.filterwarnings("error")
def test_a_range_too_short_for_the_weights_is_refused():
    with pytest.raises(pn.LimitError, match="rescale"):
        mhaskar_network("x", {"x": (0, 1e-310)}, 8)
