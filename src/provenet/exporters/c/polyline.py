"""The corners of a piecewise-linear network of one input, in rationals, and the breakpoint table that is near them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from flint import fmpq

from provenet.exporters.c.code import Code, Target
from provenet.exporters.c.grid import Grid, grid_code, stored_axes, stored_values
from provenet.network import Layer, Network
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY, exact, nearest, up

_ZERO = fmpq(0)
# Rounded weights split a corner into several. One that bends by less than this share of the values is left out.
_STRAIGHT = 2.0**-46


class _Line(NamedTuple):
    """Its value and slope at the left end, and where the slope then changes by how much."""

    start: fmpq
    slope: fmpq
    kinks: dict[fmpq, fmpq]


def is_polyline(network: Network) -> bool:
    return network.inputs == 1 and all(layer.activation.negative_slope is not None for layer in network.layers)


def breakpoints(network: Network, target: Target, most: int) -> tuple[Code, Grid] | None:
    """None if a neuron has more than so many corners, or the box is a point."""
    low, high = target.box.lower[0], target.box.upper[0]
    if target.precision == "int32":
        step = 2.0 ** -int(target.input_bits[0])
        low, high = np.floor(low / step) * step, np.ceil(high / step) * step
    ends, lines = (exact(low), exact(high)), [_Line(exact(low), fmpq(1), {})]
    for number, layer in enumerate(network.layers, 1):
        target.progress(f"Finding the corners of layer {number:,} of {len(network.layers):,}")
        lines = _through(layer, lines, ends)
        if low == high or any(len(line.kinks) > most for line in lines):
            return None
    corners = sorted({*ends, *(x for line in lines for x in line.kinks)})
    rough = np.array([[nearest(y) for y in _values(line, corners)] for line in lines]).T
    places = np.array([nearest(x) for x in corners])
    (knots,) = stored_axes([places[_bending(places, rough)]], target)
    knots = np.unique(knots)

    # Both are linear between neighbouring corners and knots, so they are furthest apart at one of those.
    stored = [exact(x) for x in knots.tolist()]
    values = stored_values(np.array([[nearest(y) for y in _values(line, stored)] for line in lines]).T, target)[0]
    points, gaps = sorted({*corners, *stored}), np.zeros((len(lines), len(knots) - 1))
    for line, column, row in zip(lines, values.T.tolist(), gaps, strict=True):
        cell, heights = 0, [exact(y) for y in column]
        for x, y in zip(points, _values(line, points), strict=True):
            share = (x - stored[cell]) / (stored[cell + 1] - stored[cell])
            gap = up(abs(heights[cell] + share * (heights[cell + 1] - heights[cell]) - y))
            row[cell] = max(row[cell], gap)
            if share == 1 and cell + 1 < len(row):
                cell += 1
                row[cell] = gap
    grid = Grid((knots,), values)
    code = grid_code(grid, target)
    assert code.distance is not None
    errors, floors, sizes, _ = code.distance
    floors = np.maximum(floors / SAFETY - gaps * SAFETY, 0)
    distance = code.distance._replace(errors=(errors + gaps) * SAFETY, floors=floors, sizes=(sizes + gaps) * SAFETY)
    return replace(code, distance=distance), grid


def _through(layer: Layer, lines: Sequence[_Line], ends: tuple[fmpq, fmpq]) -> list[_Line]:
    matrix, left, result = layer.weight.to_csr(), exact(layer.activation.negative_slope or 0.0), []
    weights, sources = [exact(each) for each in matrix.data.tolist()], matrix.indices.tolist()
    for bias, (first, last), skips in zip(layer.bias.tolist(), pairwise(matrix.indptr), layer.identity, strict=True):
        start, slope, kinks = exact(bias), _ZERO, dict[fmpq, fmpq]()
        for weight, source in zip(weights[first:last], sources[first:last], strict=True):
            start, slope = start + weight * lines[source].start, slope + weight * lines[source].slope
            for x, change in lines[source].kinks.items():
                kinks[x] = kinks.get(x, _ZERO) + weight * change
        line = _Line(start, slope, {x: change for x, change in kinks.items() if change})
        result.append(line if skips or left == 1 else _bent(line, left, ends))
    return result


def _bent(line: _Line, left: fmpq, ends: tuple[fmpq, fmpq]) -> _Line:
    """The line where it is positive, and else `left` times it."""
    x, y, slope, pieces = ends[0], line.start, line.slope, []
    for end, change in [*sorted(line.kinks.items()), (ends[1], _ZERO)]:
        last = y + slope * (end - x)
        if y * last < 0:
            pieces += [(x, slope if y > 0 else left * slope), (x - y / slope, slope if last > 0 else left * slope)]
        else:
            pieces.append((x, slope if y + last > 0 else left * slope))
        x, y, slope = end, last, slope + change
    kinks = {x: after - before for (_, before), (x, after) in pairwise(pieces) if after != before}
    return _Line(line.start if line.start > 0 else left * line.start, pieces[0][1], kinks)


def _values(line: _Line, points: Sequence[fmpq]) -> list[fmpq]:
    """At rising points, of which the first is the left end."""
    x, y, slope, values, kinks = points[0], line.start, line.slope, [], sorted(line.kinks.items(), reverse=True)
    for point in points:
        while kinks and kinks[-1][0] <= point:
            place, change = kinks.pop()
            x, y, slope = place, y + slope * (place - x), slope + change
        values.append(y + slope * (point - x))
    return values


def _bending(x: Floats, y: Floats) -> list[int]:
    """The corners that are worth a row. This only proposes."""
    kept = [0]
    for k in range(1, len(x) - 1):
        first = kept[-1]
        share = (x[k] - x[first]) / (x[k + 1] - x[first] or 1.0)
        scale = np.maximum(np.abs(y[first]), np.abs(y[k + 1]))
        if (np.abs(y[first] + share * (y[k + 1] - y[first]) - y[k]) > _STRAIGHT * scale).any():
            kept.append(k)
    return [*kept, len(x) - 1]
