"""One layer's weight from the blocks that join its groups of neurons to those of the layer before."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from provenet.network import Conv, Dense, Sparse
from provenet.network.calculus.matrices import require_within_limits
from provenet.network.weights.matrices import Weight

# Up to this many entries, or this many for each entry that is stored, a matrix is dense.
_SMALL = 4096
_ENTRIES_PER_STORED = 4


class Block(NamedTuple):
    """An array, a CSR array or a `Conv`, and the numbers of its groups of rows and of columns."""

    row: int
    column: int
    matrix: Any


def assembled(blocks: Sequence[Block], heights: Sequence[int], widths: Sequence[int]) -> Weight:
    if len(blocks) == len(heights) == len(widths) == 1 and not sparse.issparse(only := blocks[0].matrix):
        return only if isinstance(only, Conv) else Dense(only)
    if (conv := _as_one_convolution(blocks, heights, widths)) is not None:
        return conv
    grid = [[sparse.csr_array((height, width)) for width in widths] for height in heights]
    stored = 0
    for row, column, matrix in blocks:
        grid[row][column] = matrix.to_csr() if isinstance(matrix, Conv) else sparse.csr_array(matrix)
        stored += matrix.size if isinstance(matrix, np.ndarray) else grid[row][column].nnz
        require_within_limits(stored)
    whole = sparse.block_array(grid, format="csr")
    return Dense(whole) if math.prod(whole.shape) <= max(_SMALL, _ENTRIES_PER_STORED * stored) else Sparse(whole)


def _as_one_convolution(blocks: Sequence[Block], heights: Sequence[int], widths: Sequence[int]) -> Conv | None:
    """Convolutions and skips between the same grids, as in a residual block, are one convolution with more channels."""
    convs = [block.matrix for block in blocks if isinstance(block.matrix, Conv)]
    if not convs:
        return None
    widest = max(convs, key=lambda conv: math.prod(conv.kernel.shape[2:]))
    grid = widest.input_shape[1:]
    rows, spare_rows = np.divmod(np.cumsum([0, *heights]), math.prod(widest.output_shape[1:]))
    columns, spare_columns = np.divmod(np.cumsum([0, *widths]), math.prod(grid))
    if spare_rows.any() or spare_columns.any():
        return None
    require_within_limits(int(rows[-1]) * int(columns[-1]) * math.prod(widest.kernel.shape[2:]))
    kernel = np.zeros((rows[-1], columns[-1], *widest.kernel.shape[2:]))
    for row, column, matrix in blocks:
        conv = matrix if isinstance(matrix, Conv) else _skip(matrix, grid)
        if conv is None or (window := _place_in(widest, conv)) is None:
            return None
        kernel[slice(*rows[row : row + 2]), slice(*columns[column : column + 2])][window] = conv.kernel
    geometry = widest.geometry
    geometry["input_shape"] = int(columns[-1]), *grid
    return Conv(kernel, **geometry)


def _skip(matrix: Any, grid: tuple[int, ...]) -> Conv | None:
    """The unit matrix as a convolution."""
    size = matrix.shape[0]
    if not sparse.issparse(matrix) or (matrix.shape[1], matrix.nnz) != (size, size) or (matrix.diagonal() != 1).any():
        return None
    channels = size // math.prod(grid)
    return Conv(np.eye(channels).reshape(channels, channels, *[1] * len(grid)), (channels, *grid))


def _place_in(widest: Conv, conv: Conv) -> Any:
    """The part of the widest one's window that reads the same points as the other's whole window, if there is one."""
    ours, theirs = widest.geometry, conv.geometry
    if (conv.input_shape[1:], conv.output_shape[1:]) != (widest.input_shape[1:], widest.output_shape[1:]):
        return None
    if ours["strides"] != theirs["strides"] or {ours["groups"], theirs["groups"]} != {1}:
        return None
    window = []
    for axis, length in enumerate(conv.kernel.shape[2:]):
        start, spare = divmod(ours["padding"][axis] - theirs["padding"][axis], ours["dilations"][axis])
        spaced_alike = length == 1 or ours["dilations"][axis] == theirs["dilations"][axis]
        if spare or not spaced_alike or not 0 <= start <= widest.kernel.shape[2 + axis] - length:
            return None
        window.append(slice(start, start + length))
    return ..., *window
