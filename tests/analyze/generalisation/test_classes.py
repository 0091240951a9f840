import itertools
import math

import numpy as np
import pytest
from flint import arb
from scipy import sparse

import provenet as pn
from provenet.analyze import (
    best_bound,
    covering_bound,
    finite_class_bound,
    lipschitz_class_bound,
    vc_bound,
    vc_dimension,
    vc_lower_bound,
)
from provenet.analyze.generalisation.architecture import network_class
from provenet.analyze.generalisation.bound import next_power_of_two
from provenet.analyze.generalisation.covering import parameter_lipschitz
from provenet.analyze.generalisation.lipschitz_class import steepness_bound
from provenet.analyze.generalisation.survey import survey
from provenet.core.box import Box
from provenet.core.errors import LimitError, ProvenetError
from provenet.network.activations import ACTIVATION_NAMES
from provenet.network.layer import Layer
from provenet.network.pooling import MaxPool
from provenet.network.weights.convolution import Conv

UNIT = {"on": (0, 1), "task": "regression", "label_range": (0, 1)}

NOT_LIPSCHITZ = ("heaviside", "sqrt", "square")


def filled(widths, value=1.0, activation="relu"):
    arrays = [(np.full((b, a), value), np.full(b, value)) for a, b in itertools.pairwise(widths)]
    return pn.Network.from_arrays(arrays, activation)


def cube(d, low=0.0, high=1.0):
    return Box((low,) * d, (high,) * d, tuple(map(str, range(d))))


def steepness(upper, norm="max", **fields):
    fields = {"basis": "proved", "quantity": f"Lipschitz constant in the {norm} norm", **fields}
    return pn.Certificate(lower=0, upper=upper, **fields)


def convolutional(p, activation="relu"):
    """A network with 15 parameters, a pooling layer and an identity neuron."""
    conv = Layer(Conv(p[:2].reshape(1, 1, 2), (1, 5)), np.full(4, p[2]), activation)
    mixed = Layer(p[3:7].reshape(2, 2), p[7:9], activation, identity=[True, False])
    return pn.Network([conv, MaxPool([[0, 1], [2, 3]], 4), mixed, Layer(p[9:13].reshape(2, 2), p[13:], "identity")])


def test_the_finite_class_bound_covers_independent_hypotheses():
    errors = np.random.default_rng(0).binomial(400, 0.5, (500, 1000)) / 400
    gaps, bound = np.abs(errors - 0.5).max(axis=1), finite_class_bound(1000).gap(400, confidence=0.8).upper
    assert np.mean(gaps <= bound) >= 0.8 and bound < 1.4 * np.median(gaps)


def test_the_vc_bound_covers_intervals():
    # With all labels 0 and uniform inputs, the gap is the greatest discrepancy of an interval.
    excess = np.arange(1, 2001) / 2000 - np.sort(np.random.default_rng(0).random((200, 2000)))
    gaps, bound = excess.max(axis=1) + (1 / 2000 - excess).max(axis=1), vc_bound(2).gap(2000).upper
    assert np.mean(gaps <= bound) >= 0.95 and bound < 0.16


def test_the_covering_bounds_cover_a_class_of_networks():
    rng, m, x = np.random.default_rng(0), 20_000, np.linspace(0, 1, 16)
    nets = [pn.Network.from_arrays([([[a]], [b]), ([[c]], [d])]) for a, b, c, d in rng.uniform(-1, 1, (300, 4))]
    losses = np.array([((np.clip(net(x), 0, 1) - [0, 1]) ** 2).ravel() for net in nets])
    gaps = np.abs((rng.multinomial(m, [1 / 32] * 32, 200) / m - 1 / 32) @ losses.T).max(axis=1)
    both = covering_bound(nets[0], **UNIT), lipschitz_class_bound(nets[0], steepness(1), **UNIT)
    for bound in (*both, best_bound(*both)):
        assert np.mean(gaps <= bound.gap(m).upper) >= 0.95 and bound.gap(m).upper < 0.15


def test_the_lipschitz_bound_covers_the_function_that_fits_the_noise():
    # Labels are coins at 32 points, and slope 32 allows any values there: the worst function follows the majorities.
    m, rng = 50_000, np.random.default_rng(1)
    counts = rng.multinomial(m, [1 / 64] * 64, 200).reshape(200, 32, 2)
    gaps = 0.5 - counts.min(axis=2).sum(axis=1) / m
    bound = lipschitz_class_bound(filled([1, 1]), steepness(32), **UNIT).gap(m).upper
    assert np.mean(gaps <= bound) >= 0.95 and bound < 0.3


def test_the_constants_match_a_calculation_by_hand():
    m, offsets = 10**6, 2 ** (-np.arange(1, 161) / 4)
    eps, t = offsets / 4, math.log(2 / 0.05)
    # B = 4 is class 2, at 1/24 of delta; two layers are not pruned; K = 4 * 2 + (8 + 1).
    by_weights = np.sqrt((4 * np.log(4 * 17 / eps + 1) + t + math.log(24 * 4)) / (2 * m)) + offsets
    assert covering_bound(filled([1, 1, 1], 3.0), **UNIT).gap(m).upper == pytest.approx(by_weights.min())
    cover = 3 * (np.log(1 / eps + 2) + (np.ceil(2.000001 / eps) ** 2 - 1) * math.log(3))
    by_slope = np.sqrt((cover + t + math.log(12)) / (2 * m)) + offsets
    found = lipschitz_class_bound(filled([2, 3], 0.5), steepness(1.5), **UNIT).gap(m).upper
    assert found == pytest.approx(by_slope.min())
    by_bits = math.sqrt((4 * 64 * math.log(2) + t + 2 * math.log(6)) / (2 * m))
    assert finite_class_bound(filled([1, 1, 1], 0.1)).gap(m).upper == pytest.approx(by_bits)


@pytest.mark.parametrize("activation", [name for name in ACTIVATION_NAMES if name not in NOT_LIPSCHITZ])
def test_outputs_follow_the_parameters_no_faster_than_claimed(activation):
    rng = np.random.default_rng(0)
    x = np.vstack([np.full(5, 3.0), rng.uniform(-3, 3, (20, 5))])
    layers, _ = network_class(convolutional(np.ones(15), activation))
    K = float(parameter_lipschitz(layers, arb(2), arb(3)))
    assert sum(layer.parameters for layer in layers) == 15
    for p in [np.full(15, 2.0), *rng.choice([-2.0, 2.0], (10, 15))]:
        assert np.abs(convolutional(p, activation)(x) - convolutional(p * 0.99, activation)(x)).max() <= K * 0.02


def test_that_speed_is_attained():
    K = float(parameter_lipschitz(network_class(filled([3, 4, 2, 1]))[0], arb(2), arb(5)))
    moved = filled([3, 4, 2, 1], 2.0)([5] * 3) - filled([3, 4, 2, 1], 2 - 1e-6)([5] * 3)
    assert 0.9999 * K < moved[0] / 1e-6 <= K


def test_the_shares_of_delta_sum_to_less_than_one():
    assert sum(math.exp(-float(next_power_of_two(2.0**j)[1])) for j in range(-1000, 1000)) < 1
    assert [float(next_power_of_two(value)[0]) for value in (0.3, 1.0, 1.0000001, 4.0)] == [0.5, 1, 2, 4]


def test_a_pruned_layer_pays_for_its_pattern():
    def pruned(places):
        return pn.Network.from_arrays([(sparse.csr_array(np.isin(np.arange(20), places)[None] * 1.0), [0])])

    patterns = [places for kept in range(3) for places in itertools.combinations(range(20), kept)]
    shares = [math.exp(-float(network_class(pruned(places))[1])) for places in [*patterns, range(20)]]
    assert sum(shares) <= 1
    assert [network_class(pruned(range(kept)))[0][0].parameters for kept in (2, 3)] == [3, 21]


@pytest.mark.parametrize(("widths", "expected"), [((2, 4, 1), 244), ((10, 32, 1), 8435), ((784, 32, 1), 575267)])
def test_the_vc_dimension_has_the_papers_constant(widths, expected):
    assert vc_dimension(filled(widths)).upper == vc_dimension(filled(widths, 0.0)).upper == expected


def test_the_vc_dimension_counts_pooling_and_outputs():
    # W is 3, 3, 9 and 15; the units are 4, 2 comparisons, 2 and 2, of degrees 1, 1, 2 and 3.
    r = 2 * math.e * (4 + 2 + 4 + 6)
    assert vc_dimension(convolutional(np.ones(15))).upper == int(4 + 30 * math.log2(2 * r * math.log2(r)))
    assert all(vc_dimension(filled([d, 1])).upper >= d + 1 for d in (1, 2, 50))


def test_the_lower_bound_is_reached_and_lies_below_the_upper():
    counts = np.random.default_rng(0).multinomial(1000, [1 / 20] * 20, 100).reshape(100, 10, 2)
    gaps, least = 0.5 - counts.min(axis=2).sum(axis=1) / 1000, vc_lower_bound(10, 1000).lower
    assert np.mean(gaps > least) >= 1 / 64 and least < vc_bound(10).gap(1000).upper


@pytest.mark.parametrize("gap", [0.9, 0.1, 0.003])
def test_the_inverse_is_the_least_number_of_samples(gap):
    net = filled([1, 3, 1])
    both = covering_bound(net, **UNIT), lipschitz_class_bound(net, steepness(3), **UNIT)
    for bound in (finite_class_bound(7), finite_class_bound(net), vc_bound(1), vc_bound(net), *both, best_bound(*both)):
        m = bound.samples_needed(gap)
        assert bound.gap(m).upper <= gap < bound.gap(m - 1 - m // 10**9).upper
        assert bound.samples_needed_log10(gap) == pytest.approx(math.log10(m))


def test_the_minimum_follows_the_better_regime():
    def gaps(width):
        net = filled([1, width, 1], 0.9 / width**0.5)
        both = covering_bound(net, **UNIT), lipschitz_class_bound(net, steepness(1), **UNIT)
        return [bound.gap(10**6).upper for bound in (*both, best_bound(*both))]

    small, large = gaps(1), gaps(1000)
    assert small[0] < small[2] < 1.02 * small[0] < small[1] and large[1] < large[2] < 1.02 * large[1] < large[0]


def test_a_range_is_assumed_with_all_its_digits():
    narrow = finite_class_bound(3, loss_range=(1.000000004, 1.000000006))
    assert "the loss always lies in [1.000000004, 1.000000006]" in narrow.gap(100).assumptions
    ranges = [(1e10, 1e10 + 1), (1e10 + 1, 1e10 + 2)]
    with pytest.raises(ProvenetError, match="same loss"):
        best_bound(*(covering_bound(filled([1, 1]), **UNIT | {"label_range": ends}) for ends in ranges))


def test_astronomical_counts_come_as_logarithms():
    bound = lipschitz_class_bound(filled([5000, 1], 0.01), steepness(100), **UNIT)
    assert 18_000 < bound.samples_needed_log10(0.1) < 20_000
    with pytest.raises(LimitError, match="log"):
        bound.samples_needed(0.1)


@pytest.mark.parametrize(
    ("certificate", "reason"),
    [
        (steepness(1, "Euclidean"), "max norm"),
        (steepness(1, basis="measured"), "proved"),
        (steepness(1, domain=cube(1, 0.0, 0.5)), "does not contain"),
        (steepness(1, quantity="Lipschitz constant in the max norm, on a segment"), "segment"),
        (steepness(math.inf), "finite"),
    ],
)
def test_an_unfit_lipschitz_constant_is_refused(certificate, reason):
    with pytest.raises(ProvenetError, match=reason):
        lipschitz_class_bound(filled([1, 1]), certificate, **UNIT)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("inputs", [1, 2, 20])
def test_a_lipschitz_constant_serves_only_its_own_network(activation, inputs):
    random = np.random.default_rng(0)
    arrays = [(random.normal(size=(b, a)), random.normal(size=b)) for a, b in itertools.pairwise([inputs, 6, 6, 1])]
    net = pn.Network.from_arrays(arrays, activation)
    own = pn.lipschitz(net, on=(0, 1), norm="inf", timeout=0.3)
    wanted = steepness_bound(net, own, cube(inputs), "regression", (0, 1)).samples_needed_log10(0.1)
    assert lipschitz_class_bound(net, own, **UNIT).samples_needed_log10(0.1) == wanted
    with pytest.raises(ProvenetError, match="not this network's"):
        lipschitz_class_bound(1000 * net, own, **UNIT)


def test_a_slope_that_no_search_finds_is_still_paid_for():
    step = pn.Network.from_arrays([([[1], [1]], [-0.3, -0.3 - 2.0**-30]), ([[2.0**30, -(2.0**30)]], [0])])
    bound = lipschitz_class_bound(step, steepness(1), **UNIT)
    assert bound.gap(10**8).upper == bound.trivial_gap


@pytest.mark.parametrize(
    "call",
    [
        lambda: finite_class_bound(0),
        lambda: finite_class_bound(2).gap(0.5),
        lambda: finite_class_bound(2).samples_needed(0),
        lambda: vc_bound(filled([1, 1, 1], activation="tanh")),
        lambda: vc_dimension("model.onnx"),
        lambda: covering_bound(filled([1, 1, 1], activation="heaviside"), **UNIT),
        lambda: covering_bound(filled([1, 1]), on=(0, 1), task="regression"),
        lambda: covering_bound(filled([3, 1]), on=cube(2), task="classification"),
        lambda: covering_bound(filled([1, 1]), on=(1, 0), task="classification"),
        lambda: covering_bound(filled([1, 1]), on=(0, 1), task="ranking"),
        lambda: best_bound(vc_bound(3), covering_bound(filled([1, 1]), on=(0, 1), task="classification")),
    ],
)
def test_failed_hypotheses_are_refused(call):
    with pytest.raises(ProvenetError):
        call()


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("activation", ACTIVATION_NAMES)
def test_the_survey_speaks_of_every_network(activation, task):
    net = convolutional(np.linspace(-2, 2, 15), activation)
    findings = survey(net, samples=10**7, box=cube(5), task=task, label_range=(-1, 1), lipschitz=steepness(9))
    has_vc = task == "classification" and activation in ("identity", "relu", "leaky_relu", "heaviside")
    continuous = activation not in NOT_LIPSCHITZ
    assert [each.certificate is not None for each in findings] == [True, continuous, has_vc, True, continuous]
    assert [each.vacuous for each in findings] == [False, not continuous, not has_vc, True, not continuous]
    assert all(each.sentence.startswith("Does not apply") == (each.certificate is None) for each in findings)


@pytest.mark.parametrize(
    ("net", "box", "labels"),
    [
        (filled([2, 2, 2, 1], 1.7e308), cube(2, -1.7e308, 1.7e308), (0, 1)),
        (filled([2, 2, 1], 0.0), cube(2, 0.0, 0.0), (0, 1e-200)),
        (filled([2, 1], 5e-324), cube(2, 0.0, 5e-324), (-1e200, 1e200)),
        (filled([1] * 1200, 2.0, "relu_power"), cube(1), (0, 1)),
        (filled([2, 1]), cube(2), (3, 3)),
        (filled([20_000, 2]), Box((0.0,) * 20_000, tuple(np.linspace(0, 9, 20_000)), ("x",) * 20_000), None),
    ],
)
def test_the_survey_survives_extremes(net, box, labels):
    for task in ("classification", "regression"):
        findings = survey(net, samples=1, box=box, task=task, label_range=labels, lipschitz=steepness(1.7e308))
        assert len(findings) == 5 and all(each.vacuous and "nan" not in each.sentence for each in findings)


def test_the_survey_takes_the_librarys_own_lipschitz_constants():
    net = filled([2, 2, 1], 0.5)
    for proved in (pn.lipschitz(net, on=[(0, 1)] * 2, norm=math.inf), pn.lipschitz(net, on=[(-1, 1)] * 2, norm="inf")):
        assert not survey(net, samples=10**6, box=cube(2), task="classification", lipschitz=proved)[3].vacuous
