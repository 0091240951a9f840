"""Rows that no network can pass together, found before any search."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from provenet.construct.tables.band import Band
from provenet.core.errors import ToleranceError
from provenet.core.proof import Precision
from provenet.core.shapes import Shape
from provenet.core.table import Data
from provenet.fit.tables.cells import Indices, Interpolant
from provenet.numerics.array_types import Floats

_NODES = 2000
_STEEPEST = 30  # times the slope of a line across the whole table


class _Obstacle(NamedTuple):
    """These rows need `factor` times the tolerance."""

    factor: float
    cause: str


def require_passable(data: Data, order: Indices, band: Band, shapes: Sequence[Shape], precision: Precision) -> None:
    """`order` sorts the rows by their inputs. The tolerance that is named is necessary, and may not be enough."""
    allowed = band.allowed(data.targets) / (2 if band.side else 1)
    found = [_repeats(data, order, allowed), _resolution(data, allowed, precision)]
    found += [each for shape in shapes for each in _against(shape, data, allowed)]
    if (worst := max(found)).factor > 1:
        names = data.target_names
        refusal = f"{data.source} has no fit within {band.words(names)}: {worst.cause}"
        raise band.widened(1.1 * worst.factor).offered(refusal, names, "would pass those")


def require_resolved_inputs(data: Data, interpolant: Interpolant, band: Band) -> None:
    """In float32 a row's inputs are rounded first, which no fit survives where that moves the target too far."""
    nodes = np.arange(len(interpolant.points))[:: 1 + len(interpolant.points) // _NODES]
    x, allowed = interpolant.points[nodes], band.allowed(interpolant.values[nodes])
    shifts = np.abs(x - x.astype(np.float32))
    with np.errstate(all="ignore"):
        # Noise between rows that lie very close together is no slope.
        steepest = _STEEPEST * np.ptp(interpolant.values, axis=0) / interpolant.spans[:, None]
        moves = np.nan_to_num(
            np.minimum(np.abs(interpolant.gradients(nodes)), steepest) * shifts[:, :, None] / allowed[:, None]
        )
    # The slopes are estimates, so a few rows decide nothing.
    factors = np.quantile(moves.max(axis=2), 0.95, axis=0)
    if (factor := float(factors.max())) > 2:
        axis, names = int(factors.argmax()), data.target_names
        raise ToleranceError(
            f"{data.source} has no fit within {band.words(names)}: float32 rounds {data.input_names[axis]!r} by up to "
            f"{shifts[:, axis].max():.2g}, which moves the target by about {factor:.2g} times that tolerance. "
            "Subtract an offset from the column, or use float64"
        )


def _repeats(data: Data, order: Indices, allowed: Floats) -> _Obstacle:
    x, worst = data.inputs[order], _Obstacle(0.0, "")
    group = np.cumsum(np.append(True, (x[1:] != x[:-1]).any(axis=1)))
    if group[-1] == len(x):
        return worst
    starts = np.flatnonzero(np.diff(group, prepend=0))
    for name, y, room in zip(data.target_names, data.targets.T, allowed.T, strict=True):
        rising = order[np.lexsort((y[order], group))]
        least, most = rising[starts], rising[np.append(starts[1:], len(x)) - 1]
        factors = (y[most] - y[least]) / (room[most] + room[least])
        a, b = sorted((least[factors.argmax()], most[factors.argmax()]))
        cause = (
            f"rows {data.rows[a]} and {data.rows[b]} have the same inputs, but {name!r} is {y[a]:.9g} and {y[b]:.9g}"
        )
        worst = max(worst, _Obstacle(float(factors.max()), cause))
    return worst


def _resolution(data: Data, allowed: Floats, precision: Precision) -> _Obstacle:
    """The rounding of the output alone, which every proof charges."""
    name, unit = ("float64", 2.0**-53) if precision == "float64" else ("float32", 2.0**-24)
    shares = unit * np.abs(data.targets) / allowed * (np.ptp(data.targets, axis=0) > 0)
    row, column = np.unravel_index(shares.argmax(), shares.shape)
    return _Obstacle(
        float(shares.max()), f"{name} rounds {data.targets[row, column]:.9g} in row {data.rows[row]} by more"
    )


def _against(shape: Shape, data: Data, allowed: Floats) -> Iterator[_Obstacle]:
    """Rows that differ in one input only, and turn the wrong way: two or three that are 1, 2, 4, ... rows apart."""
    x, others = data.inputs[:, shape.input], np.delete(data.inputs, shape.input, axis=1)
    order = np.lexsort([x, *others.T])
    line = np.cumsum(np.append(True, (others[order][1:] != others[order][:-1]).any(axis=1)))
    y, room = shape.sign * data.targets[:, shape.output], allowed[:, shape.output]
    for step in 2 ** np.arange(len(x).bit_length()):
        span = shape.order * step
        if span >= len(x) or not len(
            first := np.flatnonzero((line[span:] == line[:-span]) & (x[order[span:]] > x[order[:-span]]))
        ):
            continue
        a, b, c = order[first], order[first + step], order[first + span]
        if shape.order == 1:
            factors = (y[a] - y[b]) / (room[a] + room[b])
        else:
            share = (x[b] - x[a]) / (x[c] - x[a])
            factors = (y[b] - y[a] - share * (y[c] - y[a])) / (room[b] + room[a] + share * (room[c] - room[a]))
        *rows, last = (str(data.rows[each[factors.argmax()]]) for each in (a, b, c)[: shape.order + 1])
        subject = f"{data.target_names[shape.output]!r} is not {shape.word} in {data.input_names[shape.input]}"
        yield _Obstacle(float(factors.max()), f"{subject} at rows {', '.join(rows)} and {last}")
