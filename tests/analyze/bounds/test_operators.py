"""Bounds through curves, staircases and composite operators, held against mpmath without any tolerance."""

from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from analyze.bounds.test_graphs import assert_within, enclosure, extremes
from analyze.reference import in_box
from analyze.runtime.runtimes import case
from graph.nonlinear_graphs import KINDS, UNARY, model_of, random_model

import provenet as pn
from provenet.analyze.bounds.curves import operator_lines
from provenet.analyze.bounds.domains import boxes
from provenet.graph.builder import graph_of
from provenet.network import Layer
from provenet.network.origin import Step
from provenet.network.rounding import FLOAT32, of_layer, of_operator
from provenet.network.softmax import Softmax
from provenet.numerics.devices.device import CPU, read_device
from provenet.operators.multivariate.clip import Clip
from provenet.operators.multivariate.composites import Quotient, Standardise
from provenet.operators.multivariate.curves import curve

FIRST = np.zeros((1, 1), int)


@pytest.fixture(autouse=True)
def _quiet():
    with np.errstate(all="ignore"), mp.workdps(60):
        yield


def intervals():
    rng = np.random.default_rng(0)
    centres = rng.normal(size=36) * np.repeat([0.3, 1, 4, 30], 9)
    reach = np.tile([0, 1e-15, 1e-9, 1e-3, 0.1, 0.4, 1, 3, 20], 4)
    special = [(0, 1), (0, 0), (-1, 1), (-1, 0), (1, 2), (1e-9, 5), (-3, 3), (3, 4), (-4, -3), (0.5, 2.5), (-2.5, -0.5)]
    special += [(1 - 2e-12, 1 - 1e-12), (1, 1 + 1e-12), (1e-20, 1e-15), (1e6, 1e6 + 5), (1e9, 1e9 + 1), (-700, -600)]
    return np.array([*zip(centres - reach, centres + reach, strict=True), *special], float).T


@pytest.mark.parametrize("name", UNARY)
def test_ranges_slopes_and_all_lines_hold(name):
    (rule, function), (lower, upper) = UNARY[name], intervals()
    (least, most), (lines, _) = rule.range([lower], [upper]), operator_lines(rule, lower, upper, 2.0**-48)
    (flattest,), (steepest,) = rule.slope_range([lower], [upper])
    bounded = np.flatnonzero(np.isfinite(most - least))
    assert len(bounded) >= 10 and not np.isnan([least, most]).any()
    for i in bounded:
        marks = [-3, -1.5, -0.75246, 0, 0.5, 1, 3, *(np.pi / 2 * (np.ceil(lower[i] / np.pi * 2) + np.arange(3)))]
        points = np.unique(np.clip([*np.linspace(lower[i], upper[i], 12), *marks], lower[i], upper[i]))
        x = [mp.mpf(each) for each in points]
        y = [function(each) for each in x]
        assert least[i] <= min(y) and max(y) <= most[i]
        for (below, under), (above, over) in zip(*lines[..., i].tolist(), strict=True):
            assert all(below * a + under <= b <= above * a + over for a, b in zip(x, y, strict=True))
        assert all(flattest[i] <= slope <= steepest[i] for slope in np.diff(y) / np.diff(x))
        if upper[i] - lower[i] < 1 and abs(lower[i]) < 1e5:
            assert most[i] - least[i] <= 1.01 * (max(y) - min(y)) + 1e-12 * max(1, abs(y[0]))


@pytest.mark.parametrize(
    "name, lower, upper", [("exp", -20, 3), ("reciprocal", 0.01, 10), ("sqrt", 0, 4), ("sin", 0.1, 3), ("log", 1e-3, 9)]
)
def test_the_usual_lines_are_near_the_chord_and_the_middle_tangent(name, lower, upper):
    rule, function = UNARY[name]
    lines, middle = operator_lines(rule, *np.array([[lower], [upper]], float), 2.0**-48)[0], (lower + upper) / 2
    below, above = lines[:, -1, 0, 0] * middle + lines[:, -1, 1, 0]
    assert above - below <= 1.2 * abs((function(lower) + function(upper)) / 2 - function(middle))


@pytest.mark.parametrize("name", KINDS)
def test_bounds_hold_on_random_models_and_are_tight_on_small_boxes(name):
    seed = list(KINDS).index(name)
    rng = np.random.default_rng(seed)
    model, truth = random_model(seed, [rng.choice(list(KINDS)), name, rng.choice(list(KINDS))])
    graph, centre = graph_of(model), rng.normal(size=3) / 2
    assert np.allclose([model(centre), graph(centre[None])[0]], np.array(truth(centre), float), rtol=1e-11, atol=1e-13)
    for reach in (0, 1e-4, 0.1, 1):
        points = extremes(graph, in_box(seed, centre - reach, centre + reach))
        lower, upper = enclosure(graph, boxes(centre - reach, centre + reach), 2)
        assert_within(truth, points[: 4 * np.isfinite(upper - lower).all()], lower, upper)
        assert reach > 1e-4 or (upper - lower <= 1.2 * np.ptp(graph(points), axis=0) + 1e-9).all()


def test_pytorch_gives_like_bounds():
    pytest.importorskip("torch")
    for seed, names in enumerate(np.array_split(list(KINDS), 8)):
        graph, box = graph_of(random_model(seed, names, FLOAT32)[0], CPU, "model"), boxes([0.1] * 3, [0.12] * 3)
        expected = enclosure(graph, box, 0)
        assert np.isfinite(expected).all()
        assert np.allclose(enclosure(graph, box, 0, read_device("torch:cpu")), expected, rtol=1e-3)


def single(rule, places=FIRST, inputs=1, after=()):
    cast = Layer(np.eye(inputs), None, "identity")
    first = Step(cast, (-1,), None, of_layer(cast, FLOAT32, extra=1))
    return model_of(inputs, first, Step(rule, (0,), places, of_operator(rule, FLOAT32)), *after)


SQUASHED = Step(Layer([[1.0]], None, "sigmoid"), (1,))
CLIPPED = Step(Clip(0.0, 1.0), (1,), FIRST)
IGNORED = Step(Layer([[0.0]], [0.5], "identity"), (1,))


@pytest.mark.parametrize("arithmetic", ["model", "exact"])
@pytest.mark.parametrize("ending", [SQUASHED, CLIPPED, IGNORED], ids=["sigmoid", "clip", "zero"])
@pytest.mark.parametrize(
    "name, box",
    [("log", (0, 1)), ("sqrt", (-1e-9, 1)), ("reciprocal", (-1, 2)), ("tan", (1, 2)), ("asin", (0, 1.1))],
)
def test_a_box_that_leaves_a_domain_has_no_bound_and_no_proof(name, box, ending, arithmetic):
    model = single(curve(name), after=[ending])
    for steps in (None, 0, 2):
        lower, upper = enclosure(graph_of(model, CPU, arithmetic), boxes([box[0]], [box[1]]), steps)
        assert (lower[0], upper[0]) == (-np.inf, np.inf)
    verdict = pn.verify(
        model, case([[f"{end:.10f}" for end in box]], 1, "(>= Y_0 2)"), arithmetic=arithmetic, timeout=20
    )
    assert verdict.result == "unknown" and name.replace("reciprocal", "divide by zero") in verdict.method


def test_an_exponential_that_overflows_the_runtime_has_no_bound():
    model, box = single(curve("exp"), after=[SQUASHED]), boxes([0], [100])
    assert enclosure(graph_of(model, CPU, "model"), box, 0)[1] == np.inf
    assert enclosure(graph_of(model, CPU, "exact"), box, 0)[1] < 1.001


@pytest.mark.parametrize("arithmetic", ["model", "exact"])
def test_a_root_is_bounded_down_to_zero(arithmetic):
    total, square = Layer([[1.0, 2.0]], None, "identity"), curve("power", 2)
    rest = Step(total, (1,), None, of_layer(total, FLOAT32)), Step(curve("sqrt"), (2,), FIRST)
    norm = single(square, np.array([[0, 1]]), 2, rest)
    for model, box, top in [(single(curve("sqrt")), boxes([0], [4]), 2), (norm, boxes([-1, -2], [1, 2]), 3)]:
        lower, upper = enclosure(graph_of(model, CPU, arithmetic), box, 0)
        assert -1e-5 < lower[0] <= 0 and top <= upper[0] < top + 1e-5


@pytest.mark.parametrize("log", [False, True])
def test_a_softmax_is_no_looser_than_its_own_intervals(log):
    low, high = np.array([-3.0, 0, 1, -40, 2]), np.array([5.0, 0.5, 9, 30, 2])
    graph = graph_of(single(Softmax(5, log), np.arange(5)[None], 5))
    lower, upper = enclosure(graph, boxes(low, high), None)
    for i in range(5):
        ends = [
            mp.exp(a[i]) / (mp.exp(a[i]) + sum(map(mp.exp, np.delete(b, i)))) for a, b in ((low, high), (high, low))
        ]
        least, most = map(mp.log, ends) if log else ends
        assert least - 1e-9 < lower[i] <= least and most <= upper[i] < most + 1e-9


def test_a_normalised_value_keeps_within_the_root_of_the_size():
    lower, upper = enclosure(graph_of(single(Standardise(5, 1e-5), np.arange(5)[None], 5)), boxes([-9] * 5, [9] * 5), 0)
    assert np.allclose([-lower, upper], 2)


def test_rational_operators_are_evaluated_exactly():
    x = [Fraction(5, 2), Fraction(-1, 3)]
    expected = {"round": 2, "ceil": 3, "power -3": Fraction(8, 125), "hardswish": Fraction(55, 24)}
    for name, value in expected.items():
        assert graph_of(single(UNARY[name][0], inputs=2)).evaluate_exactly(x)[0] == value
    assert graph_of(single(Quotient(), np.array([[0], [1]]), 2)).evaluate_exactly(x)[0] == Fraction(-15, 2)
    with pytest.raises(pn.ProvenetError, match="no rational values"):
        graph_of(single(curve("exp"), inputs=2)).evaluate_exactly(x)
