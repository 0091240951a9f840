"""The size that an architecture needs to serve a whole ball of C^k (Petersen and Zech, Theorem 14.24), in numbers.

Give each node of a grid with M cells a side the value a or -a, and join the values along each axis by the smooth step
S of degree 2k + 1. The result is in C^k, and a derivative of order j_1 + ... + j_d is at most a times the product of
2 M^j_i max |S^(j_i)| over the j_i > 0. Where that keeps it in the unit ball for some a > tol, networks within tol of
all these functions shatter the (M + 1)^d nodes. The book's separate bumps would give far fewer.
"""

import math
from functools import cache

from flint import arb_poly, fmpq, fmpq_poly, fmpz

from provenet.analyze.generalisation.vc import dimension_bound
from provenet.core.certificate import Certificate
from provenet.core.errors import LimitError
from provenet.core.options import read_tolerance, whole_number
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import down, exact, up

MOST_SMOOTHNESS, MOST_DIGITS = 16, 300


@proof_arithmetic()
def size_needed(*, dimension: int, smoothness: int, tol: float, depth: int | None = None) -> Certificate:
    """The parameters that one ReLU architecture needs to come within `tol` of every function in the unit ball of C^k.

    The ball holds the functions on [0, 1]^d whose partial derivatives up to the order k are at most 1. An architecture
    fixes the layers and which weights may be other than zero. It has at most `depth` hidden layers, or any number.
    The bound on its VC dimension is that of `analyze.vc_dimension`.

    >>> [size_needed(dimension=4, smoothness=2, tol=1e-6, depth=depth).lower for depth in (3, None)]
    [35866992.0, 16939.0]
    """
    d, k = whole_number(dimension, "dimension", least=1), whole_number(smoothness, "smoothness", least=1)
    tolerance = read_tolerance(tol)
    layers = math.inf if depth is None else whole_number(depth, "depth", least=0) + 1
    if k > MOST_SMOOTHNESS:
        raise LimitError(f"the smoothness is past the limit of {MOST_SMOOTHNESS}")
    cells = _cells(d, k, tolerance)
    if d > MOST_DIGITS / math.log10(max(cells + 1, 2)):
        raise LimitError(f"the grid's points would pass the limit of 1e{MOST_DIGITS}; lower the dimension")
    points = (cells + 1) ** d if tolerance < 1 else 0

    too_few, enough = -1, points
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (middle, enough) if _most_points(middle, layers) < points else (too_few, middle)
    deep = "any depth" if depth is None else f"depth at most {depth}"
    return Certificate(
        quantity=f"parameters of a ReLU architecture of {deep} that is within {tolerance!r} of each function in the "
        f"unit ball of C^{k}([0, 1]^{d})",
        lower=down(fmpq(enough)),
        upper=math.inf,
        basis="proved",
        method=f"it must shatter a grid of {cells + 1:,}^{d:,} points",
    )


def _most_points(size: int, layers: float) -> int:
    """A bound on the VC dimension of all architectures with so many parameters and affine layers, or fewer.

    A unit without a parameter can go. Each of the t layers then has one, so neither sum in the bound passes `total`.
    """
    t = int(min(layers, size))
    total = t * size - t * (t - 1) // 2
    return dimension_bound(t, total, total)


def _cells(d: int, k: int, tol: float) -> int:
    """The most cells a side for which all derivatives stay below 1 at the height tol."""
    slopes = _step_derivatives(k)
    # growth[j] is the greatest product for a derivative of order j, over as many axes as have been allowed so far.
    growth = [fmpq(1)] + [fmpq(0)] * k
    for _ in range(min(d, k)):
        growth = [max([growth[j], *(2 * slopes[i] * growth[j - i] for i in range(1, j + 1))]) for j in range(k + 1)]
    roots = [int((1 / (exact(tol) * growth[j])).ceil() - 1) for j in range(1, k + 1)]
    return min(int(fmpz(room).root(j)) for j, room in enumerate(roots, 1))


@cache
def _step_derivatives(k: int) -> list[fmpq]:
    """Upper bounds on |S|, |S'|, ..., |S^(k)| over [0, 1], where S' is a multiple of (t (1 - t))^k and S(1) = 1."""
    step = (fmpq_poly([0, 1, -1]) ** k).integral()
    derivative, bounds = step / step(1), [fmpq(1)]
    for _ in range(k):
        derivative = derivative.derivative()
        # By Rolle's theorem all roots of the next derivative lie in [0, 1]. This one vanishes at both ends.
        values = [abs(arb_poly(derivative)(root.real)) for root, _ in derivative.derivative().complex_roots()]
        bounds.append(exact(max(map(up, values))))
    return bounds
