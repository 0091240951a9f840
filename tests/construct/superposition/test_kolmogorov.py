from itertools import pairwise

import mpmath
import numpy as np
import pytest

import provenet as pn
from provenet.construct import kolmogorov_superposition
from provenet.construct.targets.target import Smooth

SQUARE = {"x": (0, 1), "y": (0, 1)}
WAVY = "sin(3*x + 5*y^2)*cos(4*x*y)", lambda x, y: mpmath.sin(3 * x + 5 * y**2) * mpmath.cos(4 * x * y)


def hard_points(count):
    """Corners, random points, and as many in gaps of the first level or at their edges."""
    generator = np.random.default_rng(0)
    cells, grids = generator.integers(1, 4095, (count, 2)), generator.integers(0, 5, (count, 2))
    into_gap = generator.choice([0, 2.0**-40, 0.3, 0.7, 1 - 2.0**-40], (count, 2))
    gaps = (cells - grids / 8 - into_gap / 64) / 4096
    return np.vstack([[[0, 0], [1, 1], [0, 1], [1, 0]], generator.random((count, 2)), gaps])


def worst_error(g, exact, points):
    with mpmath.workprec(200):
        pairs = zip(points.tolist(), g(points)[:, 0].tolist(), strict=True)
        return max(abs(value - exact(*map(mpmath.mpf, point))) for point, value in pairs)


@pytest.mark.parametrize(
    ("target", "exact", "on"),
    [
        (*WAVY, SQUARE),
        ("sqrt(x) + y/4", lambda x, y: mpmath.sqrt(x) + y / 4, {"x": (0, 1), "y": (-2, 2)}),
        (Smooth(np.multiply, constant=1, order=1), lambda x, y: x * y, SQUARE),
    ],
)
def test_the_error_is_under_the_certificate_and_near_it(target, exact, on):
    g = kolmogorov_superposition(target, on, 0.21)
    lower, upper = np.array(list(on.values())).T
    worst = worst_error(g, exact, lower + (upper - lower) * hard_points(40))
    assert 0.6 * g.certificate.upper <= worst <= g.certificate.upper <= 0.21


def test_each_level_takes_off_a_third():
    results = [kolmogorov_superposition(WAVY[0], SQUARE, 1.05 * 0.67**levels) for levels in (1, 3, 5)]
    errors = [float(worst_error(g, WAVY[1], hard_points(20))) for g in results]
    assert [g.levels for g in results] == [1, 3, 5]
    assert np.exp(np.polyfit([1, 3, 5], np.log(errors), 1)[0]) == pytest.approx(2 / 3, abs=0.02)


def test_it_is_a_sum_of_five_functions_of_sums():
    g = kolmogorov_superposition(WAVY[0], SQUARE, 0.31)
    for x, y in hard_points(3).tolist():
        terms = [g.outer(q, g.inner(q, 0, x) + g.inner(q, 1, y)) for q in range(5)]
        assert sum(terms) == pytest.approx(g([x, y])[0], abs=1e-14)


def test_the_inner_functions_increase_and_ignore_the_target():
    g, other = kolmogorov_superposition(WAVY[0], SQUARE, 0.31), kolmogorov_superposition("x - y", SQUARE, 0.31)
    places = sorted([*hard_points(20)[:, 0], *(2**-12 * np.linspace(0.98, 1.001, 100))])
    for q, p in [(0, 0), (0, 1), (3, 1)]:
        values = [g.inner(q, p, x) for x in places]
        assert all(a <= b for a, b in pairwise(values)) and values[0] < values[-1]
        assert values == [other.inner(q, p, x) for x in places]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: kolmogorov_superposition("x", {"x": (0, 1)}, 0.1), "two variables"),
        (lambda: kolmogorov_superposition("x*y", SQUARE, 1e-3), r"16 levels and numbers of 1.1e\+09 bits"),
        (lambda: kolmogorov_superposition("x*y", SQUARE, 1e-30), "needs more"),
        (lambda: kolmogorov_superposition("x*y", SQUARE, 0.5)([0.5, 2]), "outside the box"),
        (lambda: kolmogorov_superposition("x*y", SQUARE, 0.5).inner(5, 0, 0.5), "below 5"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(pn.ProvenetError, match=words):
        call()
