import math

import mpmath
import numpy as np
import pytest

import provenet as pn
from provenet.construct import barron_constant, barron_network
from provenet.construct.targets.target import Smooth, read_target
from provenet.construct.targets.variation import values_near

LINE, PLANE = {"x": (-1, 1)}, {"x": (-1, 1), "y": (0, 2)}
PACKET = "exp(-(x - y)^2)*cos(3*x + 1) + x/2 + 2", lambda x, y: np.exp(-((x - y) ** 2)) * np.cos(3 * x + 1) + x / 2 + 2
OTHER = "log(3 + x*y)", lambda x, y: np.log(3 + x * y)


def gaussian(d):
    on = {f"x{i}": (-1, 1) for i in range(d)}
    return f"exp(-({' + '.join(f'{name}^2' for name in on)})/2)", on


def plane_points():
    middles = (np.arange(128) + 0.5) / 64
    return np.stack(np.meshgrid(middles - 1, middles), axis=-1).reshape(-1, 2)


def mean_square(network, exact):
    x = plane_points()
    return np.square(network(x)[:, 0] - exact(*x.T)).mean()


@pytest.mark.parametrize("d", [1, 2, 100])
def test_the_constant_of_the_gaussian(d):
    constant = barron_constant(*gaussian(d))
    with mpmath.workprec(200):
        exact = mpmath.sqrt(2) * mpmath.gamma(mpmath.mpf(d + 1) / 2) / mpmath.gamma(mpmath.mpf(d) / 2)
        assert constant.lower <= exact <= constant.upper <= min(constant.lower * (1 + 1e-12), math.sqrt(d))
    assert constant.basis == "proved" and barron_constant(*gaussian(d), order=2).upper == pytest.approx(d)


@pytest.mark.parametrize(
    ("formula", "first", "second"),
    [
        ("2*sin(3*x - 4*y + pi/7)", 10, 50),
        ("3*x - 4*y + 1", 5, 0),
        ("cos(x)^2 - 3*sin(y)", 4, 5),  # a sum has at most the sum of the constants
        ("exp(x - x^2/2)", math.exp(0.5) * math.sqrt(2 / math.pi), math.exp(0.5)),
        ("1/exp(pi*(y - 1)^2)", 2, 2 * math.pi),
    ],
)
def test_closed_forms(formula, first, second):
    constants = [barron_constant(formula, PLANE, order=order) for order in (1, 2)]
    assert [constant.upper for constant in constants] == pytest.approx([first, second], rel=1e-12)
    assert {constant.basis for constant in constants} == {"proved"}


def test_the_bound_for_a_packet_is_above_its_transform():
    w = np.linspace(-40, 40, 16001)
    transform = np.abs(np.exp(1j - (w - 2) ** 2 / 4) + np.exp(-1j - (w + 2) ** 2 / 4)) / (4 * np.sqrt(np.pi))
    for order in (1, 2):
        constant = barron_constant("exp(-x^2)*cos(2*x + 1)", LINE, order=order)
        moment = np.trapezoid(np.abs(w) ** order * transform, w)
        assert constant.lower <= moment <= constant.upper <= 1.3 * moment


@pytest.mark.parametrize("formula", ["exp(x^2)", "exp(x)", "exp(-x^2 + y)", "exp(-x*y)", "sin(x*y)", "x*sin(x)"])
def test_what_has_no_transform_is_only_measured(formula):
    assert barron_constant(formula, PLANE).basis == "measured"


@pytest.mark.parametrize("d", [1, 2])
def test_the_measured_constant_is_near_the_closed_form(d):
    formula, on = gaussian(d)
    wide = dict.fromkeys(on, (-5, 5))
    stated = Smooth(lambda *x: np.exp(-np.square(x).sum(axis=0) / 2), constant=1)
    measured = barron_constant(stated, wide)
    assert measured.basis == "measured"
    assert measured.upper == pytest.approx(barron_constant(formula, wide).upper, rel=0.1)


@pytest.mark.parametrize("activation", ["sigmoid", "relu"])
@pytest.mark.parametrize(("formula", "exact"), [PACKET, OTHER])
def test_the_certificate_holds_the_error_closely(formula, exact, activation):
    for seed in range(3):
        network = barron_network(formula, PLANE, 12, activation=activation, seed=seed, samples=2**16)
        bound = network.certificate
        assert bound.lower <= mean_square(network, exact) <= bound.upper <= 1.5 * bound.lower + 0.01
        assert (network.depth, network.width, bound.basis) == (1, 12, "probabilistic") and network.size <= 12 * 4 + 1


def test_few_samples_still_give_the_stated_confidence():
    misses = 0
    for seed in range(20):
        network = barron_network("sin(4*x + y)", PLANE, 3, samples=100, confidence=0.8, seed=seed)
        error = mean_square(network, lambda x, y: np.sin(4 * x + y))
        misses += not network.certificate.lower <= error <= network.certificate.upper
    assert misses <= 4


@pytest.mark.parametrize("activation", ["sigmoid", "relu"])
@pytest.mark.parametrize(("formula", "exact"), [PACKET, OTHER])
def test_the_error_falls_like_one_over_the_neurons(formula, exact, activation):
    def error(count):
        networks = (
            barron_network(formula, PLANE, count, activation=activation, samples=2, seed=seed) for seed in range(8)
        )
        return np.mean([mean_square(network, exact) for network in networks])

    assert -1.35 <= math.log(error(256) / error(8)) / math.log(32) <= -0.75


def test_the_rate_holds_in_dimension_100():
    formula, on = gaussian(100)
    constant, counts = barron_constant(formula, on).upper, np.array([16, 64, 256])
    x = np.random.default_rng(7).normal(size=(2000, 100))
    x *= np.random.default_rng(8).random((2000, 1)) ** 0.01 / np.linalg.norm(x, axis=1, keepdims=True)
    errors, bounds = [], []
    for count in counts.tolist():
        network = barron_network(formula, on, count, ball=True, samples=24 * count)
        errors.append(np.square(network(x)[:, 0] - np.exp(-np.square(x).sum(axis=1) / 2)).mean())
        bounds.append(network.certificate.upper)
        assert errors[-1] <= bounds[-1] <= 2 * constant**2 / count
    assert np.polyfit(np.log(counts), np.log(bounds), 1)[0] == pytest.approx(-1, abs=0.25)
    assert np.polyfit(np.log(counts), np.log(errors), 1)[0] == pytest.approx(-1, abs=0.25)


@pytest.mark.parametrize("greedy", [False, True])
def test_the_weights_are_bounded(greedy):
    r, constant = math.sqrt(2), barron_constant(PACKET[0], PLANE).upper
    network = barron_network(PACKET[0], PLANE, 40, steepness=9, greedy=greedy, samples=2)
    hidden, output = network.layers
    w = hidden.weight.to_dense()
    assert np.abs(output.weight.to_dense()).sum() <= 2 * r * constant
    assert np.linalg.norm(w, axis=1) == pytest.approx(9 / r) and np.abs(hidden.bias + w @ [0, 1]).max() <= 9
    delta = min(2 * eps + 1 / (1 + math.exp(9 * eps)) for eps in np.linspace(0.01, 0.5))
    assert mean_square(network, PACKET[1]) <= (2 * r * constant * (40**-0.5 + delta)) ** 2


@pytest.mark.parametrize("activation", ["sigmoid", "relu"])
@pytest.mark.parametrize(("formula", "exact"), [PACKET, OTHER])
def test_greedy_selection_beats_sampling(formula, exact, activation):
    sampled, greedy = (
        barron_network(formula, PLANE, 24, activation=activation, greedy=g, samples=4096) for g in (False, True)
    )
    assert greedy.width <= 24 and mean_square(greedy, exact) <= mean_square(sampled, exact) / 5
    assert greedy.certificate.lower <= mean_square(greedy, exact) <= greedy.certificate.upper


def test_what_rests_on_a_measured_constant_is_assumed():
    network = barron_network(Smooth(np.hypot, constant=1), PLANE, 16, greedy=True, samples=4096)
    summary = dict(network.proof.trace["summary"])
    assert "measured" in summary["Barron constant"] and "assumed" in summary["by the theorem"]
    assert any("|g(x) - g(y)|" in each for each in network.certificate.assumptions)
    assert mean_square(network, np.hypot) <= network.certificate.upper < 0.1


@pytest.mark.parametrize("activation", ["sigmoid", "relu"])
def test_a_constant_is_met_exactly(activation):
    assert barron_network("3", LINE, 4, activation=activation, samples=100).certificate.upper < 1e-20


def test_the_seed_fixes_the_network():
    first, again, other = (barron_network("sin(x)", LINE, 5, seed=seed, samples=10) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"neurons": 0}, "neurons"),
        ({"neurons": 10**6}, "3,000,000 weights"),
        ({"neurons": 2000, "greedy": True}, "greedy"),
        ({"neurons": 2, "activation": "relu"}, "at least 3"),
        ({"neurons": 5, "activation": "tanh"}, "sigmoid or relu"),
        ({"neurons": 5, "activation": "relu", "steepness": 2}, "steepness"),
        ({"neurons": 5, "confidence": 1}, "confidence"),
        ({"neurons": 5, "on": dict.fromkeys("xabc", (0, 1))}, "must be known"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(pn.ProvenetError, match=words):
        barron_network("tanh(x)", **{"on": LINE} | options)


def test_the_mean_is_over_the_reals_between_the_floats():
    # The range holds two floats, and the tent is zero at both. Its mean square is 1/3.
    low, high = 2.0**53, 2.0**53 + 2
    network = barron_network("min(x - 2^53, 2^53 + 2 - x)", {"x": (low, high)}, 4, samples=10_000)
    assert not network([[low], [high]]).any()
    assert network.certificate.lower <= 1 / 3 <= network.certificate.upper


@pytest.mark.parametrize("target", ["x - 1", Smooth(lambda x: x - 1, constant=1)])
def test_a_sample_stands_for_the_points_that_round_to_it(target):
    centres, radii = values_near(read_target(target, {"x": (0, 2)}), np.array([2.0**-30]))(np.ones((1, 1)))
    assert abs(centres[0]) + 2.0**-30 <= radii[0] <= 2.0**-29


def test_the_constant_names_the_extension_that_it_is_of():
    assert "on all of R^1" in barron_constant("cos(x)", {"x": (0, 1e-3)}).quantity
    assert "one extension" in barron_constant("x^3", {"x": (0, 1)}).quantity


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("formula", "length"),
    [
        ("exp(-1e-300*x^2)", 1),
        ("1e-300*exp(-(1e160*x)^2)", 1),
        ("sin(x)", 1e-310),
        ("sin(x)", 1e140),
        ("abs(x - 1e-201)", 1e-200),
    ],
)
def test_scales_that_floats_cannot_square_are_refused(formula, length):
    with pytest.raises(pn.LimitError, match="rescale"):
        barron_network(formula, {"x": (0, length)}, 8, activation="relu", greedy=True, samples=100)
