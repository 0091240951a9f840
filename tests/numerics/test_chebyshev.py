import math

import numpy as np
import pytest
from numpy.polynomial.chebyshev import chebval

from provenet.core.box import Box
from provenet.core.errors import LimitError
from provenet.numerics.chebyshev import Samples, interpolation_error, lebesgue, tensor_points
from provenet.numerics.rounding import exact


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("n", [2, 5])
def test_a_polynomial_is_bounded_by_its_samples_soundly_and_tightly(d, n):
    """With positive coefficients it is largest at the far corner, where no sample is."""
    c = np.arange(1.0, n + 1)
    samples = Samples(Box((-1.0,) * d, (1.0,) * d, tuple("xyz"[:d])), (7,) * d, n)
    values = chebval(tensor_points(samples.axes()), c).prod(axis=1)
    assert values.max() < c.sum() ** d <= samples.interpolant_size(values, refinement=12) <= 1.03 * c.sum() ** d
    assert c.sum() ** d <= samples.interpolant_size(values)


@pytest.mark.parametrize("n", [2, 6, 21])
def test_the_error_formula_holds_for_the_rounded_points_of_the_narrowest_cell(n):
    """The interpolant of x^n misses it by the product of the distances to the points, which is largest at an end."""

    def cell(low):
        return Samples(Box((low,), (low + 1,), ("x",)), (1,), n)

    low = float(int(2.0**36 / (n**2 * lebesgue(n))))
    with pytest.raises(LimitError, match="too narrow"):
        cell(2 * low)
    (points,) = cell(low).axes()
    missed = max(abs(math.prod(exact(end) - exact(x) for x in points.tolist())) for end in (low, low + 1))
    bound = interpolation_error(lambda k, half: half[0] ** n if k == n - 1 else math.inf, lambda _: True, [1.0], n)
    assert missed <= exact(bound) <= missed * exact(1.002)
