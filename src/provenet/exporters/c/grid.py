"""Linear interpolation on a grid, in the simplices of Kuhn. With one input it is a breakpoint table.

The code finds the cell and the share t_i of the way across it along each input, which rounding keeps in [0, 1]. It then
walks from the first corner to the last, taking the inputs by falling share, and adds t_i times each edge's difference.
"""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from provenet.core.box import Box
from provenet.core.mesh import Mesh
from provenet.exporters.c.arithmetic import FIXED_BITS, Unbounded, body_type, fraction_bits
from provenet.exporters.c.code import Code, Constant, Distance, Target
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY, TINY


class Grid(NamedTuple):
    """The axes rise. `values` has an axis for each of them, and a last one for the outputs."""

    axes: tuple[Floats, ...]
    values: Floats


def grid_of(mesh: Mesh) -> Grid | None:
    """The grid that has the same interpolant on all cells of the mesh, if there is one."""
    axes, places = zip(*(np.unique(column, return_inverse=True) for column in mesh.points.T), strict=True)
    shape, nodes = tuple(map(len, axes)), np.column_stack(places)
    if np.prod(shape, dtype=float) != len(nodes) or len(np.unique(nodes, axis=0)) != len(nodes):
        return None
    corners = nodes[mesh.cells]
    edges = np.diff(np.take_along_axis(corners, np.argsort(corners.sum(axis=2))[:, :, None], axis=1), axis=1)
    if not ((edges >= 0).all() and (edges.sum(axis=1) == 1).all() and (edges.sum(axis=2) == 1).all()):
        return None
    values = np.empty((*shape, mesh.values.shape[1]))
    values[places] = mesh.values
    return Grid(axes, values)


def stored_axes(axes: list[Floats] | tuple[Floats, ...], target: Target) -> list[Floats]:
    if target.precision != "int32":
        return [body_type(target.precision).stored(axis) for axis in axes]
    return [np.ldexp(np.rint(np.ldexp(axis, k)), -k) for axis, k in zip(axes, target.input_bits, strict=True)]


def stored_values(values: Floats, target: Target) -> tuple[Floats, NDArray[np.int64]]:
    """With their fraction bits, in fixed point."""
    if target.precision != "int32":
        return body_type(target.precision).stored(values), np.zeros(0, np.int64)
    bits = fraction_bits(np.abs(values).reshape(-1, values.shape[-1]).max(axis=0))
    return np.ldexp(np.rint(np.ldexp(values, bits)), -bits), bits


@np.errstate(all="ignore")
def grid_code(grid: Grid, target: Target) -> Code:
    grid, real, is_fixed = _within(grid, target.box), body_type(target.precision), target.precision == "int32"
    axes, (values, bits) = stored_axes(grid.axes, target), stored_values(grid.values, target)
    if not all((np.diff(axis) > 0).all() for axis in axes):
        raise Unbounded(f"neighbouring points of its grid are the same number in {target.precision}")
    if is_fixed and not all(np.ldexp(abs(a).max(), k) < 2**31 for a, k in zip(axes, target.input_bits, strict=True)):
        raise Unbounded("the cells of its grid reach too far beyond the box for one fixed-point scale")
    distance = _distance(grid, Grid(tuple(axes), values), bits, target)

    # The search trusts the clamps to stay within the stored axes.
    lower = np.maximum(target.box.lower, [axis[0] for axis in axes])
    upper = np.minimum(target.box.upper, [axis[-1] for axis in axes])
    rows, constants = values.reshape(-1, values.shape[-2] * values.shape[-1]), []
    for index, axis in enumerate(axes):
        name, remark = f"knots{index}", f"The breakpoints of x[{index}]."
        if is_fixed:
            constants.append(Constant.of_integers(name, np.ldexp(axis, target.input_bits[index]), remark))
        else:
            constants.append(Constant.of_reals(name, axis, real, remark))
    remark = "The outputs at each node" + (", along the last input first." if len(axes) > 1 else ".")
    if is_fixed:
        constants.append(Constant.of_integers("values", np.ldexp(values, bits).reshape(rows.shape), remark))
    else:
        constants.append(Constant.of_reals("values", rows, real, remark))
    strides = [int(np.prod(values.shape[index + 1 :])) for index in range(len(axes))]
    sizes = " x ".join(f"{len(axis):,}" for axis in axes)
    return Code(
        f"a table of {sizes} breakpoints" if len(axes) == 1 else f"a {sizes} grid, linear on its simplices",
        "fixed_grid" if is_fixed else "grid",
        Box(tuple(lower.tolist()), tuple(upper.tolist()), target.box.names),
        constants,
        {"cells": [len(axis) - 1 for axis in axes], "strides": strides},
        distance if target.precision in ("float32", "float64") else distance.with_float_outputs(),
        values=4 * len(axes),
        output_bits=tuple(bits.tolist()),
    )


def _within(grid: Grid, box: Box) -> Grid:
    """The cells that the box meets."""
    kept = []
    for axis, low, high in zip(grid.axes, box.lower, box.upper, strict=True):
        first = int(np.clip(np.searchsorted(axis, low, "right") - 1, 0, len(axis) - 2))
        kept.append(slice(first, max(int(np.searchsorted(axis, high)), first + 1) + 1))
    return Grid(tuple(axis[part] for axis, part in zip(grid.axes, kept, strict=True)), grid.values[tuple(kept)])


def _distance(grid: Grid, stored: Grid, bits: NDArray[np.int64], target: Target) -> Distance:
    """Rounding an input or a knot moves the point at which the true interpolant is taken, by at most a `move`."""
    d, values, precision = len(grid.axes), grid.values, body_type(target.precision).precision

    def on_cells(at_nodes: Floats, skipped: int | None = None) -> Floats:
        """The largest at the corners of each cell, or along its edges in one direction."""
        for i in range(d):
            if i != skipped:
                at_nodes = np.maximum(np.delete(at_nodes, -1, i), np.delete(at_nodes, 0, i))
        return at_nodes

    def along(i: int, line: Floats) -> Floats:
        return line.reshape(-1, *[1] * (d - i))

    moves, is_local = [], True
    for axis, knots, step in zip(grid.axes, stored.axes, target.input_step, strict=True):
        # Clamping to a rounded end of an axis costs the same again.
        move = 2 * np.abs(axis - knots) + target.input_share * np.abs(axis) + step
        moves.append(np.maximum(move[:-1], move[1:]))
        is_local &= bool((4 * scipy.ndimage.maximum_filter(moves[-1], 3) < np.diff(axis)).all())

    def nearby(of_cells: Floats) -> Floats:
        """The largest among the cells that a moved point can fall in."""
        if is_local:
            return np.asarray(scipy.ndimage.maximum_filter(of_cells, (3,) * d + (1,)))
        return np.broadcast_to(of_cells.max(axis=tuple(range(d)), keepdims=True), of_cells.shape)

    lost, size = nearby(on_cells(np.abs(values - stored.values))), nearby(on_cells(np.abs(stored.values)))
    errors = lost
    for i, (axis, knots) in enumerate(zip(grid.axes, stored.axes, strict=True)):
        slope = on_cells(np.abs(np.diff(values, axis=i)), i) / along(i, np.diff(axis))
        rise = on_cells(np.abs(np.diff(stored.values, axis=i)), i)
        move = scipy.ndimage.maximum_filter(moves[i], 3) if is_local else np.full(len(moves[i]), moves[i].max())
        if target.precision == "int32":
            share = np.full(len(move), 2.0**-FIXED_BITS)
        else:
            # Three roundings in the share, one in the difference and one in their product; and what may be flushed.
            share = precision.growth(5) + 2 * precision.tiny * (1 + 1 / np.diff(knots))
            if not (max(np.ptp(knots), 4 * size.max()) < precision.largest and np.diff(knots).min() > precision.tiny):
                raise Unbounded(f"the differences in its table overflow or underflow {precision.name}")
        errors = errors + nearby(slope) * along(i, move) + nearby(rise * along(i, share))
    if target.precision == "int32":
        errors = errors + np.ldexp(0.5, -bits)
    else:
        # Each partial sum is a mean of corners, but for the errors so far.
        errors = errors + precision.growth(d) * (size + errors) + 4 * d * precision.tiny
    floors = np.maximum(np.maximum(-on_cells(-values), -on_cells(values)), 0)
    parts = errors * SAFETY + TINY, floors, on_cells(np.abs(values))
    errors, floors, sizes = (part.reshape(-1, values.shape[-1]).T for part in parts)
    return Distance(errors, floors, sizes, grid.axes)
