import mpmath
import numpy as np
import pytest

import provenet as pn
from provenet.construct import lp_network
from provenet.construct.ridge.lp_distance import error_power
from provenet.construct.targets.target import read_target
from provenet.formula.batched import BatchedFormula
from provenet.network.activations import ACTIVATION_NAMES

LINE = {"x": (-1, 1)}
ACTIVATIONS = {
    "relu": lambda z: max(z, 0),
    "heaviside": lambda z: int(z >= 0),
    "tanh": mpmath.tanh,
    "softplus": lambda z: max(z, 0) + mpmath.log1p(mpmath.exp(-abs(z))),
}


def distance(network, f, jumps, p):
    """Gauss' rule in 30 digits, on pieces that close in on each jump and on each neuron's centre."""
    hidden, output = network.layers
    sigma, w, a = ACTIVATIONS[hidden.activation.name], hidden.weight.to_dense()[:, 0], output.weight.to_dense()[0]
    reach = [0] if hidden.activation.name in ("relu", "heaviside") else [-16, -4, 0, 4, 16]
    ends = np.unique(
        np.clip([*np.linspace(-1, 1, 21), *jumps, *(np.subtract.outer(reach, hidden.bias) / w).flat], -1, 1)
    )
    nodes, weights = np.polynomial.legendre.leggauss(5)
    points = (ends[:-1, None] + np.diff(ends)[:, None] * (nodes + 1) / 2).ravel()
    neurons = list(zip(a.tolist(), w.tolist(), hidden.bias.tolist(), strict=True))
    with mpmath.workdps(30):
        errors = [
            sum(v * sigma(u * x + b) for v, u, b in neurons) + output.bias[0] - f(x) for x in map(mpmath.mpf, points)
        ]
    return float(np.outer(np.diff(ends) / 2, weights).ravel() @ np.abs(np.array(errors, float)) ** p) ** (1 / p)


@pytest.mark.parametrize(
    ("activation", "p", "tol"),
    [("relu", 2, 0.003), ("relu", 6, 0.2), ("tanh", 1, 0.02), ("softplus", 2, 0.1), ("heaviside", 3, 0.1)],
)
def test_a_target_with_jumps_is_approximated_in_lp(activation, p, tol):
    found = lp_network("where(x < 1/3, x^2, 2) + sign(x + 1/2)", LINE, tol, norm=p, activation=activation)
    truth = distance(found.network, lambda x: (x**2 if 3 * x < 1 else 2) + mpmath.sign(x + 0.5), [1 / 3, -0.5], p)
    assert found.error.lower <= truth <= found.error.upper <= min(tol, max(1.31 * truth, tol / 2))
    assert found.network.depth == 1 and found.error.basis == "proved" and found.network.certificate is None


def test_a_jump_across_two_variables():
    found = lp_network("where(x + y < 1, 0, 1)", {"x": (0, 3), "y": (0, 1)}, 0.15)
    s, t = np.meshgrid((np.arange(900) + 0.5) / 300, (np.arange(301) + 0.5) / 301)
    errors = found.network(np.column_stack([s.ravel(), t.ravel()])).ravel() - (s + t >= 1).ravel()
    assert found.error.lower <= np.sqrt(3 * np.mean(errors**2)) <= found.error.upper <= 0.15


@pytest.mark.parametrize("activation", sorted(set(ACTIVATION_NAMES) - {"identity", "relu_power"}))
def test_each_cell_holds_the_error_at_its_points(activation):
    random = np.random.default_rng(0)
    f = read_target("floor(2*x)*y + sign(x - y) + where(x*y > 0.1, sin(3*x), y^2)", LINE | {"y": (-1, 1)})
    hidden = 4 * random.normal(size=(6, 2)), random.normal(size=6)
    network = pn.Network.from_arrays([hidden, (random.normal(size=(1, 6)), [1])], activation)
    lower = random.uniform(-1, 0.7, (2000, 2))
    upper = lower + 0.3 * 10 ** random.uniform(-3, 0, (2000, 1))
    least, most = error_power(BatchedFormula(f.expression), network, 3, 0.5)(lower, upper)
    for x in (lower, upper, *(random.uniform(lower, upper) for _ in range(8))):
        values = np.abs(2 * (network(x).ravel() - f.sample(x))) ** 3
        assert ((least <= values) & (values <= most)).all()
    assert np.median(least / most) > 0.5


def test_a_narrow_spike_is_counted():
    found = lp_network("where(abs(x - 0.123456) < 1e-9, 1e4, 0)", LINE, 1.0)
    truth = distance(found.network, lambda x: 1e4 * (abs(x - 0.123456) < 1e-9), [0.123456 - 1e-9, 0.123456 + 1e-9], 2)
    assert found.error.lower <= truth <= found.error.upper <= 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"norm": np.inf}, "finite"),
        ({"norm": 0.5}, "between 1 and 16"),
        ({"activation": "identity"}, "polynomial"),
        ({"activation": "relu_power"}, "no power"),
        ({"on": dict.fromkeys("xyzw", (0, 1))}, "limit of 3"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(pn.ProvenetError, match=message):
        lp_network("sign(x)", **{"on": LINE, "tol": 0.1} | options)
