"""A proved bound on a function from its values at Chebyshev points in each cell of a uniform mesh.

Let I interpolate on each cell by polynomials of degree n - 1 in each variable. For a candidate S,
|f - S| <= |f - I f| + |S - I S| + |I (f - S)|. Smoothness bounds the first two terms, and the samples the third.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce

import numpy as np
from flint import arb, fmpq

from provenet.core.box import Box
from provenet.core.errors import LimitError
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import working_precision
from provenet.numerics.rounding import SAFETY, TINY, gamma

MOST_SAMPLES = 8_000_000
_VALUES_AT_ONCE = 1 << 18
# The points are floats, so they miss Chebyshev's. A mesh is refused unless this factor makes up for that.
_SLACK = 1 + 2.0**-10


def steps_of(box: Box, cells: Sequence[float]) -> list[float]:
    return [(high - low) / count for low, high, count in zip(box.lower, box.upper, cells, strict=True)]


def tensor_points(axes: Sequence[Floats]) -> Floats:
    """All combinations of the coordinates, with the last one running fastest."""
    return np.stack(np.meshgrid(*axes, indexing="ij", copy=False), axis=-1).reshape(-1, len(axes))


def chebyshev_nodes(n: int) -> Floats:
    """The zeros of T_n in increasing order, to within an ulp."""
    return _cosines(n)[2 * n - 1 :: -2].copy()


def chebyshev_values(n: int, degrees: int) -> Floats:
    """T_k at those zeros, in column k, to within an ulp. The angles are reduced exactly."""
    return _cosines(n)[np.outer(2 * np.arange(n)[::-1] + 1, np.arange(degrees)) % (4 * n)]


@lru_cache(maxsize=32)
def _cosines(n: int) -> Floats:
    with working_precision():
        return np.array([float(arb.cos_pi_fmpq(fmpq(k, 2 * n))) for k in range(4 * n)])


def chebyshev_transform(n: int) -> Floats:
    """From values at the zeros to Chebyshev coefficients."""
    return chebyshev_values(n, n).T * np.append(1, np.full(n - 1, 2))[:, None] / n


def lebesgue(n: int) -> float:
    """Rivlin's bound on the norm of interpolation at n Chebyshev points, of either kind."""
    return (1 + 2 / math.pi * math.log(n)) * SAFETY


def along_each_axis(matrices: Sequence[Floats], table: Floats) -> Floats:
    """The table with each matrix applied along one of its first axes."""
    return reduce(lambda part, matrix: np.tensordot(matrix, part, (1, len(matrices) - 1)), matrices[::-1], table)


def by_cell(values: Floats, cells: Sequence[int], n: int) -> Floats:
    """Values at n points along each axis of each cell, as a table with an axis for each variable and one for cells."""
    d, table = len(cells), values.reshape([size for count in cells for size in (count, n)])
    return table.transpose([*range(1, 2 * d, 2), *range(0, 2 * d, 2)]).reshape(*[n] * d, -1)


def interpolation_error(
    remainder: Callable[[int, list[float]], float], lipschitz: Callable[[int], bool], steps: Sequence[float], n: int
) -> float:
    """A bound on |g - I g|, from the Taylor remainders of g along each axis alone.

    In one variable, I fixes the Taylor polynomials of degree below n. If the last derivative of these is Lipschitz
    along the axis, the error formula gains a factor 2^(1 - n). Each further axis costs a factor of the norm of I.
    """
    norm, errors = lebesgue(n) * _SLACK, []
    for axis, step in enumerate(steps):
        half = [step / 2 * SAFETY * (place == axis) for place in range(len(steps))]
        best = min((1 + norm) * remainder(order, half) for order in range(n))
        errors.append(min(best, 2.0 ** (1 - n) * _SLACK * remainder(n - 1, half)) if lipschitz(axis) else best)
    return sum(error * norm**place for place, error in enumerate(sorted(errors, reverse=True))) * SAFETY


@dataclass(frozen=True)
class Samples:
    """n points along each axis of each cell. The cells divide the box exactly."""

    box: Box
    cells: tuple[int, ...]
    n: int

    def __post_init__(self) -> None:
        if (count := math.prod(self.n * count for count in self.cells)) > MOST_SAMPLES:
            shown = f"{count:,}" if count < 1e12 else "over 1e12"
            raise LimitError(
                f"the proof would need {shown} samples, past the limit of {MOST_SAMPLES:,}; ask for less accuracy"
            )
        # By Markov's inequality, the norm of I then grows by less than the slack. So does the product of the distances
        # to the nodes: its change has degree below n, and is at most about n^2 2^(1 - n) shifts at each of them.
        d, n = len(self.cells), self.n
        if max(self.shifts) * d * n**2 * lebesgue(n) ** d > 2.0**-12:
            raise LimitError("the cells are too narrow for float64 to sample them; ask for less accuracy")

    @property
    def steps(self) -> list[float]:
        return steps_of(self.box, self.cells)

    @property
    def shifts(self) -> list[float]:
        """How far a point can be from Chebyshev's along each axis, in half cells."""
        sides = zip(self.box.lower, self.box.upper, self.steps, strict=True)
        return [(gamma(12) * max(-low, high) + TINY) * 2 / max(step, TINY) + 2.0**-48 for low, high, step in sides]

    def axes(self) -> list[Floats]:
        inside = (1 + chebyshev_nodes(self.n)) / 2
        sides = zip(self.box.lower, self.box.upper, self.steps, self.cells, strict=True)
        return [low + step * (np.arange(count)[:, None] + inside).ravel() for low, _, step, count in sides]

    def amplified(self, noise: float) -> float:
        """The most that an error of this size in each sample moves the interpolant."""
        return noise * lebesgue(self.n) ** len(self.cells) * _SLACK

    def interpolant_size(self, values: Floats, refinement: int | None = None) -> float:
        """A bound on |I g|, for the values of g on the tensor product of `axes`.

        A polynomial of degree below n is at most its largest value at m Chebyshev points over cos((n - 1) pi / 2m)
        (Ehlich and Zeller), so m = `refinement` n points give a sharper bound than the norm of I does.
        """
        d, n = len(self.cells), self.n
        coarse = self.amplified(float(np.abs(values).max()))
        if (d > 3 and refinement is None) or not coarse < math.inf:
            return coarse
        m, table = (refinement or (4 if d < 3 else 2)) * n, by_cell(values, self.cells, n)
        refine, step = [chebyshev_values(m, n) @ chebyshev_transform(n)] * d, max(1, _VALUES_AT_ONCE // m**d)
        sizes = np.abs(table).reshape(n**d, -1).max(axis=0)
        order, largest = np.argsort(-sizes), 0.0
        for start in range(0, len(order), step):
            if self.amplified(sizes[order[start]]) <= largest:
                break
            part = along_each_axis(refine, table[..., order[start : start + step]])
            largest = max(largest, float(np.abs(part).max()))
        return min(coarse, (largest + 2.0**-32 * coarse) / math.cos((n - 1) * math.pi / (2 * m)) ** d * _SLACK)
