"""What every method asks of a table's rows."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

import numpy as np

from provenet.core.box import Box
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.table import Data
from provenet.core.text import counted
from provenet.numerics.array_types import Floats

# The square of this still fits a float, which the rounding bounds rely on.
LARGEST = 1e100


def require_moderate(data: Data) -> None:
    for values, names in ((data.inputs, data.input_names), (data.targets, data.target_names)):
        if (beyond := ~(np.abs(values) <= LARGEST)).any():
            row, column = divmod(int(beyond.argmax()), len(names))
            place = f"{data.source}, row {data.rows[row]}, column {names[column]!r}"
            if np.isfinite(value := values[row, column]):
                raise LimitError(f"{place}: {value:g} is past the limit of {LARGEST:g}; change the unit")
            raise ProvenetError(f"{place}: {value} is not a finite number")


def require_rows(data: Data, most: int, method: str) -> None:
    if len(data.rows) > most:
        raise LimitError(f"{data.source} has {len(data.rows):,} distinct rows, and {method} takes at most {most:,}")


def distinct(data: Data) -> Data:
    """The rows sorted by their inputs, without repeats. Equal inputs with different targets are refused."""
    order = np.lexsort(data.inputs.T[::-1])
    x, y, rows = data.inputs[order] + 0.0, data.targets[order] + 0.0, np.asarray(data.rows)[order]
    repeats = (x[1:] == x[:-1]).all(axis=1)
    clashes = np.flatnonzero(repeats & (y[1:] != y[:-1]).any(axis=1))
    if len(clashes):
        k = clashes[rows[clashes].argmin()]
        column = int((y[k] != y[k + 1]).argmax())
        a, b = (repr(data.classes[int(v)] if data.classes else float(v)) for v in y[k : k + 2, column])
        more = f" (and {counted(len(clashes) - 1, 'more such pair')})" if len(clashes) > 1 else ""
        raise ProvenetError(
            f"{data.source}: rows {rows[k]} and {rows[k + 1]} have the same inputs, but {data.target_names[column]!r} "
            f"is {a} and {b}{more}. No function passes through both; keep one"
            + (", or allow an error with `tol=`" if data.classes is None else "")
        )
    first = np.append(True, ~repeats)
    return replace(data, inputs=x[first], targets=y[first], rows=rows[first].tolist())


def merged(data: Data) -> tuple[Floats, Floats]:
    """The distinct inputs in order, and the mean of each one's targets. Neither depends on the order of the rows."""
    order = np.lexsort([*data.targets.T[::-1], *data.inputs.T[::-1]])
    x, y = data.inputs[order] + 0.0, data.targets[order] + 0.0
    starts = np.flatnonzero(np.append(True, (x[1:] != x[:-1]).any(axis=1)))
    counts = np.diff(starts, append=len(x))
    return x[starts], y[starts] + np.add.reduceat(y - np.repeat(y[starts], counts, axis=0), starts) / counts[:, None]


def bounding_box(x: Floats, names: Sequence[str]) -> Box:
    return Box(tuple(x.min(axis=0).tolist()), tuple(x.max(axis=0).tolist()), tuple(names))


def blurred_box(x: Floats, names: Sequence[str], *, keep_decades: bool = False) -> Box:
    """The box around the rows, widened by at most 1% at each end to round numbers, as its ends are cells of the table.

    With `keep_decades`, an end near 0 keeps two digits, since a fit to an input that spans decades ends there.

    >>> print(blurred_box(np.array([[23.4567, 0], [64.0123, 70]]), ["age", "flow"]))
    age in [23.4, 64.1], flow in [0, 70]
    >>> print(blurred_box(np.array([[4321.0], [1e6]]), ["Re"], keep_decades=True))
    Re in [4300, 1000000]
    """
    context, sides = Context(1000), []
    for low, high in zip(x.min(axis=0).tolist(), x.max(axis=0).tolist(), strict=True):
        ends = [(Decimal(repr(low)), ROUND_FLOOR), (Decimal(repr(high)), ROUND_CEILING)]
        place, side = Decimal(repr(high - low or abs(high))).adjusted() - 2, []
        for end, outward in ends:
            own = min(place, end.adjusted() - 1) if keep_decades and (low > 0 or high < 0) else place
            side.append(float(end.quantize(Decimal((0, (1,), own)), outward, context)) + 0.0)
        sides.append(side)
    lower, upper = zip(*sides, strict=True)
    return Box(lower, upper, tuple(names))
