"""What each form of code is made from, and what it comes to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from provenet.core.box import Box
from provenet.core.progress import Progress
from provenet.exporters.c.arithmetic import CodePrecision, Real, Unbounded, argument_type, fraction_bits, index_type
from provenet.network.rounding import FLOAT32
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY


@dataclass(frozen=True)
class Target:
    """The code clamps its inputs to `box`, whose corners its arguments can hold.

    With `rounds_inputs`, the distance is also to cover the rounding of a real point of the box to those arguments.
    """

    box: Box
    precision: CodePrecision
    rounds_inputs: bool
    progress: Progress

    @property
    def input_share(self) -> float:
        """An argument is within this share of the point, plus `input_step`."""
        return argument_type(self.precision).precision.unit * (self.rounds_inputs and self.precision != "float64")

    @property
    def input_step(self) -> Floats:
        flushed = np.full(len(self.box), argument_type(self.precision).precision.tiny)
        return (flushed + np.ldexp(1.0, -self.input_bits)) * SAFETY if self.precision == "int32" else flushed

    @property
    def input_bits(self) -> NDArray[np.int64]:
        return fraction_bits(np.maximum(np.abs(self.box.lower), np.abs(self.box.upper)))


class Distance(NamedTuple):
    """Cells cover the box. On each, |code - exact| <= `errors` and `floors` <= |exact| <= `sizes`.

    The arrays have the shape (outputs, cells). The cells are those between the `edges` along each input, in C order.
    """

    errors: Floats
    floors: Floats
    sizes: Floats
    edges: Sequence[Floats]

    def errors_at(self, points: Floats) -> Floats:
        """Of shape (outputs, points)."""
        cells = np.zeros(len(points), int)
        for edges, column in zip(self.edges, points.T, strict=True):
            cells = cells * (len(edges) - 1) + np.searchsorted(edges[1:-1], column)
        return self.errors[:, cells]

    def with_float_outputs(self) -> "Distance":
        """After one more rounding, to float32."""
        reach = (self.sizes + self.errors) * SAFETY
        errors = (self.errors + FLOAT32.unit * reach + FLOAT32.tiny) * SAFETY
        return self._replace(errors=np.where(reach < FLOAT32.largest, errors, np.inf))


class Constant(NamedTuple):
    """A `static const` array, as the rows in which it is written."""

    name: str
    ctype: str
    size: int
    rows: list[list[str]]
    remark: str

    @classmethod
    def of_reals(cls, name: str, values: Floats, real: Real, remark: str) -> "Constant":
        rows = [list(map(real.literal, row)) for row in np.atleast_2d(values).tolist()]
        return cls(name, real.ctype, real.size, rows, remark)

    @classmethod
    def of_integers(cls, name: str, values: ArrayLike, remark: str, size: int = 4) -> "Constant":
        rows = [list(map(int, row)) for row in np.atleast_2d(np.asarray(values)).tolist()]
        assert all(abs(each) < 2 ** (8 * size - 1) for row in rows for each in row)
        return cls(name, f"int{8 * size}_t", size, [list(map(str, row)) for row in rows], remark)

    @classmethod
    def of_indices(cls, name: str, values: NDArray[Any], remark: str) -> "Constant":
        return cls(name, *index_type(int(values.max(initial=0))), [list(map(str, values.tolist()))], remark)

    @property
    def length(self) -> int:
        return sum(map(len, self.rows))


@dataclass(frozen=True, eq=False)
class Code:
    """One form: its template, with `constants` and `details` for it, and the code's distance from the exact network.

    The distance is None where the network's own certificate covers the code. `box` is what the inputs are clamped to.
    `values` is how many numbers one point keeps on the stack, and `literals` how many bytes of constants stand in the
    statements. `output_bits` are the fraction bits in fixed point.
    """

    form: str
    template: str
    box: Box
    constants: Sequence[Constant]
    details: dict[str, Any] = field(repr=False)
    distance: Distance | None
    values: int
    literals: int = 0
    output_bits: tuple[int, ...] = ()
    assumptions: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.distance is not None and not np.isfinite(self.distance.errors).all():
            raise Unbounded("no bound on its rounding follows, or it may overflow")

    @property
    def data_bytes(self) -> int:
        return self.literals + sum(each.size * each.length for each in self.constants)
