"""The operators with poles, jumps or an order, against mpmath. No check of an enclosure has a tolerance."""

from itertools import pairwise

import mpmath
import numpy as np
import pytest
from flint import acb, arb, arb_series

from provenet.numerics.environment import working_precision
from provenet.numerics.interval import Interval, Unbounded
from provenet.numerics.spans import Spans
from provenet.operators.table import FUNCTIONS

mp = mpmath.mp.clone()
mp.prec = 260
NOISE = mp.mpf(2) ** -170

_POLES = [-20.5, -2.457024738220801, -0.504083008264455, -1e-7, 1e-5, 1.0, 1.4616321449683622, 2.0, 7.3, 150.0]
_WHOLE = [-7.3, -0.4, 1e-6, 2.404825557695773, 3.8317059702075125, 30.0, 70.1]
_HALF = [1e-6, 0.3, 0.8935769662791675, 3.141592653589793, 30.0, 70.1]


def _bessel(function, order):
    return lambda x: function(mp.mpf(order[0]) / order[1], x)


# The reference, and points among which are zeros and turning points.
CASES = {
    "tgamma": (mp.gamma, _POLES),
    "lgamma": (lambda x: mp.loggamma(x) if x.real > 0 else mp.log(abs(mp.gamma(x))), _POLES),
    "digamma": (mp.digamma, _POLES),
    "polygamma:1": (lambda x: mp.psi(1, x), [-2.5, -0.3, 0.01, 7.3]),
    "polygamma:2": (lambda x: mp.psi(2, x), [-2.5, -0.3, 0.01, 7.3]),
    "lambertw": (mp.lambertw, [-0.3678, -0.2, -1e-9, 1e-30, 0.5, 40.0, 1e200]),
    "lambertwm1": (lambda x: mp.lambertw(x, -1), [-0.3678, -0.2, -1e-3, -1e-100]),
    "cbrt": (lambda x: mp.cbrt(x) if x.real >= 0 else -mp.cbrt(-x), [-27.0, -1e-9, 0.3, 1e100]),
    "besselj:0": (_bessel(mp.besselj, (0, 1)), _WHOLE),
    "besselj:1": (_bessel(mp.besselj, (1, 1)), _WHOLE),
    "besselj:6": (_bessel(mp.besselj, (6, 1)), _WHOLE),
    "besselj:1/2": (_bessel(mp.besselj, (1, 2)), _HALF),
    "besselj:7/3": (_bessel(mp.besselj, (7, 3)), _HALF),
    "bessely:0": (_bessel(mp.bessely, (0, 1)), [1e-6, 0.8935769662791675, 2.2, 90.0]),
    "bessely:5/2": (_bessel(mp.bessely, (5, 2)), _HALF),
    "besseli:0": (_bessel(mp.besseli, (0, 1)), _WHOLE),
    "besseli:1": (_bessel(mp.besseli, (1, 1)), _WHOLE),
    "besseli:1/3": (_bessel(mp.besseli, (1, 3)), _HALF),
    "besselk:1": (_bessel(mp.besselk, (1, 1)), [1e-6, 2.2, 200.0]),
    "besselk:1/3": (_bessel(mp.besselk, (1, 3)), _HALF),
}
each = pytest.mark.parametrize("name", CASES)


@pytest.fixture(autouse=True)
def _arithmetic():
    with working_precision(), np.errstate(all="ignore"):
        yield


def number(ball):
    mantissa, exponent = ball.man_exp()
    return mp.ldexp(int(mantissa), int(exponent))


def holds(ball, true):
    return abs(number(ball.mid()) - true) <= number(ball.rad()) + NOISE * abs(true)


def enclosures(rule, a, b):
    """By Arb, then by floats."""
    found, spans = rule(Interval.of(a, b)), rule(Spans(np.array([a]), np.array([b])))
    return (number(found.low), number(found.high)), (spans.low.item(), spans.high.item())


@each
def test_values_are_enclosed_tightly_even_at_zeros(name):
    op, (true, points) = FUNCTIONS[name], CASES[name]
    for x in points:
        value, slope = true(mp.mpf(x)), abs(op.derivative(np.array([x])).item())
        for low, high in enclosures(op, x, x):
            assert low - NOISE * abs(value) <= value <= high + NOISE * abs(value)
            assert high - low <= 1e-11 * abs(value) + 1e-14 * slope * abs(x) + 1e-299
        assert abs(op.value(np.array([x])).item() - value) <= 1e-12 * (abs(value) + slope * abs(x))


@each
def test_ranges_hold_all_values_and_slopes_all_quotients(name):
    op, (true, points) = FUNCTIONS[name], CASES[name]
    for x in points:
        width = min(abs(x) / 100, 0.1) if x != -0.3678 else 1e-5
        grid = np.linspace(x - width, x + width / 3, 5).tolist() if abs(x) < 1e10 else [x, 1.01 * x]
        values = [true(mp.mpf(t)) for t in grid]
        quotients = [(w - v) / (mp.mpf(t) - s) for (s, v), (t, w) in pairwise(zip(grid, values, strict=True))]
        for low, high in enclosures(op, grid[0], grid[-1]):
            assert low <= min(values) and max(values) <= high
            assert high - low <= 4 * (max(values) - min(values)) + width**2
        for low, high in enclosures(op.slope_at, grid[0], grid[-1]):
            assert low <= min(quotients) and max(quotients) <= high


@pytest.mark.parametrize(
    ("name", "a", "b"),
    [
        ("tgamma", 0.1, 9),
        ("tgamma", -0.9, -0.1),
        ("lgamma", -2.9, -2.1),
        ("polygamma:1", -0.9, -0.2),
        ("besselj:0", -1, 0.5),
        ("besselj:0", 2, 30),
        ("besselj:6", -5, 9),
        ("besselj:1/2", 0, 3),
        ("bessely:5/2", 1, 12),
        ("besseli:0", -2, 1),
        ("besseli:1", -2, 1),
        ("besseli:1/3", 0, 1),
    ],
)
def test_a_wide_range_holds_the_turning_points(name, a, b):
    values = [CASES[name][0](mp.mpf(x)) for x in np.linspace(a, b, 61).tolist()]
    for low, high in enclosures(FUNCTIONS[name], float(a), float(b)):
        assert -np.inf < low <= min(values) and max(values) <= high < np.inf


@each
def test_series_hold_the_coefficients_at_each_point_of_a_ball(name):
    op, (true, points) = FUNCTIONS[name], CASES[name]
    for x in points[1:3]:
        radius = min(abs(x), 1) / 64
        h = mp.mpf(2) ** -50
        before, at, after = (true(x + radius * step) for step in (-h, 0 * h, h))
        coefficients = at, (after - before) / (2 * h), (after - 2 * at + before) / (2 * h * h)
        narrow, wide = (op(arb_series([ball, radius], prec=4)) for ball in (arb(x), arb(x + 0.99 * radius, radius)))
        size = max(map(abs, coefficients))
        for k, coefficient in enumerate(coefficients):
            assert abs(number(narrow[k].mid()) - coefficient) + number(narrow[k].rad()) < 1e-25 * size
            assert holds(wide[k], coefficient) and wide[k].rad() < 1.5 * float(size)
        floats = op.derivative(np.array([x])).item(), op.second_derivative(np.array([x])).item() / 2
        for k, found in enumerate(floats, 1):
            assert abs(found * radius**k - coefficients[k]) < 1e-11 * size


@each
def test_the_continuation_is_analytic_across_the_real_line(name):
    op, (true, points) = FUNCTIONS[name], CASES[name]
    x = points[1] if name == "lambertwm1" else points[-2]
    above, below = (op(acb(x, y)) for y in (abs(x) / 1000, -abs(x) / 1000))
    expected = true(mp.mpc(x, abs(x) / 1000))
    assert holds(above.real, expected.real) and holds(above.imag, expected.imag) and above.overlaps(below.conjugate())
    assert above.rad() < 1e-10 * float(abs(expected))


@pytest.mark.parametrize(
    ("name", "a", "b"),
    [
        *((name, a, b) for name in ("tgamma", "lgamma", "digamma") for a, b in ((-0.5, 0.5), (-3, -2.5), (-3.5, -1.5))),
        *((name, a, 1) for name in ("bessely:0", "besselk:1") for a in (0, -1)),
        ("lambertwm1", -0.2, 0),
    ],
)
def test_nothing_is_known_across_a_pole(name, a, b):
    op, x = FUNCTIONS[name], Interval.of(a, b)
    with pytest.raises(Unbounded):
        op(x)
    found = op(Spans(np.array([a], float), np.array([b], float)))
    assert not np.isfinite(found.high - found.low).any()
    assert not op(arb_series([x.ball(), 1], prec=3))[2].is_finite()
    assert not op(acb(x.ball())).is_finite()


@pytest.mark.parametrize(("name", "x"), [("cbrt", 0), ("besselj:1/2", 0), ("lambertw", -0.36788), ("floor", 3)])
def test_no_slope_or_series_is_given_where_there_is_none(name, x):
    op = FUNCTIONS[name]
    assert op(Interval.of(x - 0.01, x + 0.01)).magnitude() < 4
    with pytest.raises(Unbounded):
        op.slope_at(Interval.of(x - 0.01, x + 0.01))
    assert not np.isfinite(op.slope_at(Spans(np.array([x - 0.01]), np.array([x + 0.01]))).high).any()
    assert not op(arb_series([arb(x, 0.01), 1], prec=3))[1].is_finite()
    assert not op(acb(arb(x, 0.01))).is_finite()


def test_floor_is_flat_between_whole_numbers():
    op = FUNCTIONS["floor"]
    assert enclosures(op, -2.0, -1.5) == ((-2, -2),) * 2 and enclosures(op, -2.5, 1.0) == ((-3, 1),) * 2
    assert all(abs(end) < 1e-300 for ends in enclosures(op.slope_at, -2.0, -1.5) for end in ends)
    assert op(arb_series([arb(-1.5, 0.25), 1], prec=3)).coeffs() == [-2] and op(acb(-1.5, 7)) == -2


@pytest.mark.parametrize(
    ("name", "points"),
    [
        *((name, [1e-200, -1e-17, 3e-9]) for name in ("log1p", "expm1", "asinh", "atanh")),
        ("asinh", [-1e9, -1e200]),
        ("acosh", [1 + 2.0**-52, 1e200]),
        ("erfc", np.linspace(1, 26, 300).tolist()),
    ],
)
def test_a_function_that_exists_for_accuracy_keeps_it(name, points):
    op = FUNCTIONS[name]
    for x in points:
        true, first = getattr(mp, name)(mp.mpf(x)), op(arb_series([x, 1], prec=3))[0]
        for low, high in (*enclosures(op, x, x), (number(first.lower()), number(first.upper()))):
            assert low <= true * (1 + mp.sign(true) * NOISE) and true * (1 - mp.sign(true) * NOISE) <= high
            assert high - low <= 1e-12 * abs(true) + 1e-300
