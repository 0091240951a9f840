"""Axis-parallel boxes with float64 corners."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, SupportsFloat

from provenet.core.errors import ProvenetError
from provenet.core.printing import format_inward


@dataclass(frozen=True)
class Box:
    """The closed box with the given corners, and a name for each side.

    >>> print(Box((0.0, -1.0), (2.5, 1.0), ("x", "y")))
    x in [0, 2.5], y in [-1, 1]
    """

    lower: tuple[float, ...]
    upper: tuple[float, ...]
    names: tuple[str, ...]

    def __post_init__(self) -> None:
        if not len(self.lower) == len(self.upper) == len(self.names):
            raise ProvenetError("a box needs one lower end, one upper end and one name for each input")
        for name, low, high in zip(self.names, self.lower, self.upper, strict=True):
            if not (math.isfinite(low) and math.isfinite(high)):
                raise ProvenetError(f"the range of {name} must be finite, not {low}:{high}")
            if low > high:
                raise ProvenetError(f"the range of {name} is reversed: {low} is above {high}")

    def __len__(self) -> int:
        return len(self.lower)

    def __str__(self) -> str:
        return ", ".join(self.described_sides())

    def described_sides(self) -> list[str]:
        """Each side in words, rounded inward: what is claimed on the box holds on what is printed."""
        sides = zip(self.names, self.lower, self.upper, strict=True)
        return [f"{name} in [{', '.join(format_inward(low, high))}]" for name, low, high in sides]


# "LO:HI", or two ends. An end is a number, or a constant formula such as "pi/2" in text or SymPy.
Range = str | Iterable[str | SupportsFloat]
# Every spelling of `on=`: ranges by name, one range for all inputs, or one for each, as in [(0, 1), "y=-1:1"].
Ranges = Box | Mapping[Any, Range] | Range | Iterable[Range]


def numbered_names(stem: str, count: int) -> tuple[str, ...]:
    """
    >>> numbered_names("x", 1), numbered_names("y", 2)
    (('x',), ('y1', 'y2'))
    """
    return (stem,) if count == 1 else tuple(f"{stem}{number + 1}" for number in range(count))


def box_to_json(box: Box) -> dict[str, Any]:
    return {"names": list(box.names), "lower": list(box.lower), "upper": list(box.upper)}


def box_from_json(data: dict[str, Any]) -> Box:
    return Box(tuple(map(float, data["lower"])), tuple(map(float, data["upper"])), tuple(map(str, data["names"])))
