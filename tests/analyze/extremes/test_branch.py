"""The bounds hold, the points attain their values, and the two are within the gap."""

import mpmath
import numpy as np
import pytest
import sympy
from analyze.reference import extreme_points, in_box, precise, random_network
from analyze.runtime.runtimes import perceptron, run

import provenet as pn

# Each with its box, and its least and greatest value.
FORMULAS = [
    ("x^4 - x", {"x": (-1, 1)}, "-3/4 * 4^(-1/3)", "2"),
    (
        "(y - 5.1/(4*pi^2)*x^2 + 5/pi*x - 6)^2 + 10*(1 - 1/(8*pi))*cos(x) + 10",
        {"x": (0, 5), "y": (0, 6)},
        "5/4/pi",
        None,
    ),
    ("x*y*exp(-x^2 - y^2)", {"x": (-3, 3), "y": (-3, 3)}, "-1/(2*E)", "1/(2*E)"),
    ("100*(y - x^2)^2 + (1 - x)^2", {"x": (-2, 2), "y": (-1, 3)}, "0", "2509"),
    ("abs(x - y) + abs(x + y - 1/3) - z", {"x": (0, 1), "y": (0, 1), "z": (0.5, 0.5)}, "-1/2", "7/6"),
    ("sqrt(sin(x))", {"x": (0, "pi")}, None, "1"),
    ("abs(x)^(1/8) + y", {"x": (-1, 2), "y": (0, 1)}, "0", "2^(1/8) + 1"),
    ("x*log(x)", {"x": (0, 1)}, "-1/E", "0"),
    ("sin(x)^2 + cos(x)^2 + x/1000", {"x": (0, 1)}, "1", "1001/1000"),
]


def exact_value(text, **point):
    value = sympy.sympify(text, rational=True).subs({name: sympy.Rational(x) for name, x in point.items()})
    return sympy.S.Zero if value is sympy.nan else value


@pytest.mark.parametrize(("formula", "on", "least", "greatest"), FORMULAS)
def test_a_formulas_ends(formula, on, least, greatest):
    found = pn.bounds(formula, on, gap=1e-6, threads=1)
    assert found.stopped is None and max(found.least - found.lower, found.upper - found.greatest) <= 1e-6
    assert least is None or sympy.Rational(found.lower[0]) <= exact_value(least)
    assert greatest is None or sympy.Rational(found.upper[0]) >= exact_value(greatest)
    assert exact_value(formula, **dict(zip(on, found.argmin[0], strict=True))) <= sympy.Rational(found.least[0])
    assert exact_value(formula, **dict(zip(on, found.argmax[0], strict=True))) >= sympy.Rational(found.greatest[0])


def test_a_well_that_no_sample_finds():
    found = pn.bounds("x + y - 3*exp(-1e12*((x - 0.3)^2 + (y - 0.7)^2))", {"x": (0, 1), "y": (0, 1)})
    assert -2.00001 < found.lower[0] <= -2 and np.allclose(found.argmin, [[0.3, 0.7]])


def test_terms_that_cancel_take_few_boxes():
    found = pn.bounds("sin(x + y) - sin(x)*cos(y) - cos(x)*sin(y)", {"x": (0, 1), "y": (0, 1)}, gap=1e-9, threads=1)
    assert -1e-9 <= found.lower[0] <= 0 <= found.upper[0] <= 1e-9 and found.branches < 1000


def test_a_greatest_value_on_a_jump():
    found = pn.bounds("where(x < y, x*y, 2 - x)", {"x": (0, 1), "y": (0, 1)}, gap=1e-3)
    assert found.stopped is None and 1.999 <= found.greatest[0] <= 2 <= found.upper[0]


def test_a_jump_that_no_point_shows_leaves_the_gap_open():
    with pytest.warns(pn.ProvenetWarning, match="only known to be within"):
        found = pn.bounds("floor(10*x)", {"x": "0.1:0.1"})
    assert found.lower[0] <= 1 <= found.upper[0] and found.stopped


def test_several_outputs_and_a_constant_one():
    found = pn.bounds({"u": "x^2", "v": "3", "w": "-x"}, {"x": (-1, 2)})
    assert found.output_names == ("u", "v", "w") and found.stopped is None
    assert np.allclose([found.lower, found.upper], [[0, 3, -2], [4, 3, 1]], atol=1e-5)


def holds_and_is_attained(network, found, lower, upper):
    for point in extreme_points(network, in_box(0, lower, upper)):
        assert all(a <= y <= b for a, y, b in zip(found.lower, precise(network, point), found.upper, strict=True))
    for k, (low, high) in enumerate(zip(found.argmin, found.argmax, strict=True)):
        assert (lower <= np.minimum(low, high)).all() and (np.maximum(low, high) <= upper).all()
        assert found.lower[k] <= precise(network, low)[k] <= mpmath.mpf(found.least[k])
        assert found.upper[k] >= precise(network, high)[k] >= mpmath.mpf(found.greatest[k])


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("widths", "sigma", "gap"),
    [
        ([3, 10, 10, 2], "relu", 1e-8),
        ([2, 8, 8, 2], "tanh", 1e-6),
        ([2, 6, 1], "gelu", 1e-6),
        ([12, 5, 1], "relu", 1e-3),
    ],
)
def test_a_networks_ends(widths, sigma, gap, seed):
    network = random_network(seed, widths, sigma)
    found = pn.bounds(network, (-1, 1), gap=gap, threads=2)
    holds_and_is_attained(network, found, -np.ones(widths[0]), np.ones(widths[0]))
    assert found.stopped is None and np.max([found.least - found.lower, found.upper - found.greatest]) <= gap


@pytest.mark.parametrize("inputs", [6, 30])
def test_without_time_the_enclosure_is_wider_and_says_so(inputs):
    network = random_network(0, [inputs, 30, 30, 30, 1])
    with pytest.warns(pn.ProvenetWarning, match="only known to be within .* the time ran out"):
        found = pn.bounds(network, (-1, 1), gap=1e-9, timeout=0.05)
    holds_and_is_attained(network, found, -np.ones(inputs), np.ones(inputs))
    plain = pn.bounds(network, (-1, 1))
    assert found.stopped == "the time ran out" and plain.lower <= found.lower and found.upper <= plain.upper


def test_a_models_rounding_is_covered_and_limits_the_gap():
    builder, last = perceptron(np.random.default_rng(0), [2, 8, 8, 1])
    model = builder.model(last)
    with pytest.warns(pn.ProvenetWarning, match="within rounding"):
        found = pn.bounds(model, (-1, 1), gap=1e-10)
    near = np.clip(
        np.vstack([found.argmin, found.argmax]).repeat(500, 0) + 1e-6 * in_box(0, [-1] * 2, [1] * 2, 1000), -1, 1
    )
    seen, exact = run(model, near), pn.bounds(model, (-1, 1), gap=1e-10, arithmetic="exact")
    assert found.lower <= seen.min() and seen.max() <= found.upper and "float32" in found.covers
    assert 1e-8 < exact.lower - found.lower < 1e-4 and exact.stopped is None


def test_a_model_that_may_overflow_has_no_bounds():
    builder, last = perceptron(np.random.default_rng(0), [2, 4, 1], dtype=np.float16, scale=1e3)
    with pytest.warns(pn.ProvenetWarning, match="may overflow"):
        found = pn.bounds(builder.model(last), (-100, 100), method="branch")
    assert (found.lower, found.upper) == (-np.inf, np.inf)


def test_batches_balls_and_combinations():
    network = random_network(0, [2, 8, 2])
    balls = pn.bounds(network, around=[[0, 0], [1, 1]], radius=0.5, combine=[[1, -1]], gap=1e-7)
    batch = pn.bounds(network, [[[-0.5, 0.5]] * 2, [[0.5, 1.5]] * 2], combine=[[1, -1]], gap=1e-7)
    assert balls.argmin.shape == (2, 1, 2) and (np.abs(balls.argmin[:, 0] - [[0], [1]]) <= 0.5).all()
    assert np.allclose(balls.lower, batch.lower, atol=2e-7)
    assert np.allclose(network(batch.argmax[:, 0]) @ [1, -1], batch.upper[:, 0], atol=2e-7)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("1/x", {}, "x"),
        ("x", {"method": "crown"}, "a formula needs"),
        ("x", {"combine": [[1]]}, "go with a network"),
        ("x", {"gap": 0}, "the gap must be a positive"),
        ("missing.onnx", {}, "missing.onnx"),
        (random_network(0, [1, 2, 1]), {"method": "crown", "gap": 0.1}, "go with"),
        (random_network(0, [1, 2, 1]), {"method": "branch", "around": [0], "radius": 1, "norm": 2}, "max norm"),
    ],
)
def test_refusals(source, options, message):
    with pytest.raises(pn.ProvenetError, match=message):
        pn.bounds(source, (-1, 1), **options)
