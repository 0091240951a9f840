"""The numbers that generated code computes in."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from provenet.core.box import Box
from provenet.core.errors import ProvenetError
from provenet.network.rounding import FLOAT32, FLOAT64, Precision
from provenet.numerics.array_types import Floats

CodePrecision = Literal["float32", "float64", "float32-io", "int32"]
# A fixed-point value stays within 2^FIXED_BITS, so that a product of two is shifted back by as many.
FIXED_BITS = 30
# The wrapper multiplies by 2^k and 2^-k, which must be normal floats.
_MOST_FRACTION_BITS = 120


class Unbounded(ProvenetError):
    """This form of code cannot be proved in this arithmetic. Another may."""


class Real(NamedTuple):
    """A floating type of C. `suffix` ends its literals and the names of its library's functions."""

    ctype: str
    suffix: str
    size: int
    precision: Precision

    def stored(self, values: ArrayLike) -> Floats:
        """The nearest numbers of this type. Subnormal ones become zero, as some processors take them for that."""
        near = self.precision.nearest(np.asarray(values, float))
        if not np.isfinite(near).all():
            raise Unbounded(f"its constants overflow {self.precision.name}")
        return np.where(np.abs(near) < self.precision.tiny, 0.0, near)

    def literal(self, value: float) -> str:
        """The shortest that reads back as this number of the type.

        >>> SINGLE.literal(float(np.float32(0.1))), DOUBLE.literal(-3), SINGLE.literal(2**-40)
        ('0.1f', '-3.0', '9.094947e-13f')
        """
        number = (np.float32 if self.size == 4 else np.float64)(value + 0.0)
        assert float(number) == value
        plain = value == 0 or 1e-4 <= abs(value) < 1e9
        text = np.format_float_positional(number, trim="0") if plain else np.format_float_scientific(number, trim="0")
        return text + self.suffix

    def toward(self, values: ArrayLike, direction: float) -> Floats:
        """The nearest numbers of this type, and none subnormal, at or beyond the values in a direction."""
        values, kind = np.asarray(values, float), np.float32 if self.size == 4 else np.float64
        near = self.stored(values)
        beyond = np.nextafter(near.astype(kind), kind(direction * np.inf)).astype(float)
        beyond = np.where(near == 0, direction * self.precision.tiny, beyond)
        return self.stored(np.where((near - values) * direction < 0, beyond, near))

    def box(self, box: Box, *, outward: bool) -> Box:
        sign = 1 if outward else -1
        lower, upper = self.toward(box.lower, -sign), self.toward(box.upper, sign)
        if (lower > upper).any():
            raise Unbounded(f"no {self.precision.name} lies in the range of {box.names[(lower > upper).argmax()]}")
        return Box(tuple(lower.tolist()), tuple(upper.tolist()), box.names)


SINGLE, DOUBLE = Real("float", "f", 4, FLOAT32), Real("double", "", 8, FLOAT64)


def argument_type(precision: CodePrecision) -> Real:
    """In fixed point, that of the wrapper."""
    return DOUBLE if precision == "float64" else SINGLE


def body_type(precision: CodePrecision) -> Real:
    return DOUBLE if precision in ("float64", "float32-io") else SINGLE


def fraction_bits(magnitudes: ArrayLike) -> NDArray[np.int64]:
    """The most for which numbers of these magnitudes stay under 2^30.

    >>> fraction_bits([400, 1, 0.9]).tolist()
    [21, 29, 30]
    """
    magnitudes = np.asarray(magnitudes, float)
    if not (magnitudes < 2.0**_MOST_FRACTION_BITS).all():
        raise Unbounded("its values are not proved to stay within any fixed-point scale")
    return np.minimum(FIXED_BITS - np.frexp(magnitudes)[1], _MOST_FRACTION_BITS).astype(np.int64)


def index_type(largest: int) -> tuple[str, int]:
    """The least unsigned type that holds it, and its size."""
    size = 1 if largest < 2**8 else 2 if largest < 2**16 else 4
    return f"uint{8 * size}_t", size
