"""The product of two values, between the planes of McCormick (1976)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import namespace
from provenet.operators.multivariate.base import Smooth


@dataclass(frozen=True)
class Product(Smooth):
    """`reach` is what its operands are known never to multiply past, in magnitude."""

    name = "product"
    arity = 2
    reach: float = math.inf

    def value(self, operands: Sequence[Floats]) -> Floats:
        return operands[0] * operands[1]

    exact = value

    def slopes(self, operands: Sequence[Floats]) -> list[Floats]:
        return [operands[1], operands[0]]

    def range(self, lower: Sequence[Floats], upper: Sequence[Floats]) -> tuple[Floats, Floats]:
        xp, corners = namespace(lower[0]), [a * b for a in (lower[0], upper[0]) for b in (lower[1], upper[1])]
        least = xp.maximum(xp.nextafter(reduce(xp.minimum, corners), -math.inf), -self.reach)
        return least, xp.minimum(xp.nextafter(reduce(xp.maximum, corners), math.inf), self.reach)

    def slope_range(self, lower: Sequence[Floats], upper: Sequence[Floats]) -> tuple[list[Floats], list[Floats]]:
        return self.slopes(lower), self.slopes(upper)

    def planes(self, lower: Sequence[Floats], upper: Sequence[Floats]) -> list[list[tuple[list[Floats], Floats]]]:
        """Two planes below and two above, as slopes and an intercept that may be off by a rounding.

        The tangent at a corner (p, q) misses a b by (a - p)(b - q), whose sign is fixed on the box.
        """
        below, above = [(lower[0], lower[1]), (upper[0], upper[1])], [(lower[0], upper[1]), (upper[0], lower[1])]
        return [[([q, p], -(p * q)) for p, q in corners] for corners in (below, above)]
