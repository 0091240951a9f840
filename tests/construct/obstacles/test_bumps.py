import math
import re
from itertools import pairwise, product

import numpy as np
import pytest
from numpy.polynomial import Polynomial
from scipy.special import betainc

import provenet as pn
from provenet.construct import size_needed


def cells_of(certificate):
    return int(re.search(r"grid of ([\d,]+)\^", certificate.method)[1].replace(",", "")) - 1


def norm_of_the_checkerboard(d, k, cells):
    """In C^k, for the values 1 and -1 in turn, which is the worst labelling. On a cell it is a product of steps."""
    step, t = (Polynomial([0, 1, -1]) ** k).integ(), np.linspace(0, 1, 20_001)
    assert np.allclose(step(t) / step(1), betainc(k + 1, k + 1, t))
    largest = [np.abs((2 * step / step(1) - 1).deriv(j)(t)).max() * cells**j for j in range(k + 1)]
    return max(math.prod(largest[j] for j in index) for index in product(range(k + 1), repeat=d) if sum(index) <= k)


@pytest.mark.parametrize(("d", "k", "tol"), [(1, 1, 1e-3), (2, 2, 1e-4), (3, 2, 1e-6), (2, 3, 1e-7), (3, 5, 1e-11)])
def test_the_grid_is_the_finest_whose_labellings_stay_in_the_ball(d, k, tol):
    cells = cells_of(size_needed(dimension=d, smoothness=k, tol=tol))
    assert tol * norm_of_the_checkerboard(d, k, cells) < 1 <= tol * norm_of_the_checkerboard(d, k, cells + 1)


def test_no_smaller_architecture_has_the_vc_dimension_to_shatter_the_grid():
    found = size_needed(dimension=2, smoothness=2, tol=1e-6, depth=3)
    points, greatest = (cells_of(found) + 1) ** 2, 0
    for hidden in [(w,) for w in (100, 232)] + list(product((1, 4, 12, 20, 28, 200), repeat=3)):
        sizes = (2, *hidden, 1)
        if sum((a + 1) * b for a, b in pairwise(sizes)) < found.lower:
            greatest = max(greatest, pn.analyze.vc_dimension(pn.learn.initialise(sizes)).upper)
    assert found.basis == "proved" and points / 2 < greatest < points


def test_the_size_needed_has_the_rates_of_theorem_14_24():
    for depth, exponent in [(3, 2), (None, 1)]:
        coarse, fine = (size_needed(dimension=6, smoothness=3, tol=tol, depth=depth).lower for tol in (1e-20, 1e-40))
        assert 0.98 * exponent < math.log10(fine / coarse) / 20 < exponent


def test_more_depth_needs_no_more_and_a_loose_tolerance_nothing():
    sizes = [size_needed(dimension=3, smoothness=1, tol=1e-3, depth=depth).lower for depth in (1, 2, 50, 10**9, None)]
    assert sizes == sorted(sizes, reverse=True) and sizes[-1] == sizes[-2] > 0
    assert size_needed(dimension=3, smoothness=1, tol=1).lower == 0


def test_14_24_the_last_line_has_tau_upside_down():
    t = np.linspace(-0.999, 0.999, 20_001)
    tau, tol = 2 * np.abs(np.gradient(np.exp(1 - 1 / (1 - t**2)), t)).max(), 0.01
    bumps = math.floor(1 / (tau * tol)) + 1  # for d = k = 1, at the height tol after the division by tau
    assert bumps == 24 and tau / tol > 430


@pytest.mark.parametrize("options", [{"smoothness": 17}, {"dimension": 10**6}, {"tol": 0}, {"depth": -1}])
def test_bad_requests_are_refused(options):
    with pytest.raises(pn.ProvenetError):
        size_needed(**{"dimension": 2, "smoothness": 2, "tol": 1e-6} | options)
