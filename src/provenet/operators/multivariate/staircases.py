"""Functions that are constant between their jumps, and never fall: the roundings to whole numbers, and the sign."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import ClassVar

import numpy as np

from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import namespace
from provenet.operators.elementary import floor
from provenet.operators.multivariate.base import Smooth


class Staircase(Smooth):
    """Its values are whole, and floats give them exactly. It leaves the level k at k + `edge`."""

    arity = 1
    edge: ClassVar[float]

    def value(self, operands: Sequence[Floats]) -> Floats:
        return getattr(namespace(operands[0]), self.name)(operands[0])

    def exact(self, operands: Sequence[Floats]) -> Floats:
        return np.array([Fraction(self.level(x)) for x in operands[0]], object)

    def level(self, x: Fraction) -> int:
        raise NotImplementedError

    def jump_after(self, level: Floats) -> Floats:
        return level + self.edge

    def slopes(self, operands: Sequence[Floats]) -> list[Floats]:
        return [namespace(operands[0]).zeros_like(operands[0])]

    def range(self, lower: Sequence[Floats], upper: Sequence[Floats]) -> tuple[Floats, Floats]:
        return self.value(lower), self.value(upper)

    def slope_range(self, lower: Sequence[Floats], upper: Sequence[Floats]) -> tuple[list[Floats], list[Floats]]:
        least, most = self.range(lower, upper)
        return self.slopes(lower), [namespace(least).where(least == most, 0.0, math.inf)]

    def corners(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """Points whose convex hull holds the graph: its ends, and the foot and top of its first and last jump."""
        xp, (least, most) = namespace(lower), self.range([lower], [upper])
        first, last = (xp.clip(self.jump_after(level), lower, upper) for level in (least, most - 1))
        levels = [least, least, xp.minimum(least + 1, most), xp.maximum(most - 1, least), most, most]
        return xp.stack([lower, first, first, last, last, upper]), xp.stack(levels)


class Floor(Staircase):
    name, edge = "floor", 1.0

    def value(self, operands: Sequence[Floats]) -> Floats:
        return floor.Floor().value(operands[0])

    def level(self, x: Fraction) -> int:
        return math.floor(x)


class Ceil(Staircase):
    name, edge = "ceil", 0.0

    def level(self, x: Fraction) -> int:
        return math.ceil(x)


class Round(Staircase):
    """A half goes to the even neighbour."""

    name, edge = "round", 0.5

    def level(self, x: Fraction) -> int:
        return round(x)


class Sign(Staircase):
    name = "sign"

    def value(self, operands: Sequence[Floats]) -> Floats:
        x, xp = operands[0], namespace(operands[0])
        return xp.where(xp.isnan(x), x, xp.sign(x))

    def level(self, x: Fraction) -> int:
        return (x > 0) - (x < 0)

    def jump_after(self, level: Floats) -> Floats:
        return 0 * level
