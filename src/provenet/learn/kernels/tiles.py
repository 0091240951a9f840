"""Kernel matrices, filled a tile at a time under a memory cap."""

import math
from collections.abc import Callable

import numpy as np

from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import finite_number
from provenet.core.progress import Progress, silent
from provenet.numerics.devices.device import Array, device_of, namespace

MEMORY = 2**32
# Tiles of this side keep a GPU busy, in under 3 GB.
ACCELERATOR_SIDE = 4096


def spare_values(values: int, memory: float, what: str, cure: str = "use fewer points") -> int:
    """How many float64 values fit in `memory` bytes beside `values` of them, which must fit."""
    if finite_number(memory, "memory") <= 0:
        raise ProvenetError(f"memory must be a positive number of bytes, not {memory!r}")
    if 8 * values > memory:
        raise LimitError(f"{what} needs {8 * values:,} bytes, and the cap is {int(memory):,}; {cure} or raise `memory`")
    return int(memory) // 8 - values


def tile_side(spare: int, per_pair: int, per_point: int, most: int) -> int:
    """The largest side s, up to `most`, with per_pair s^2 + 2 per_point s <= spare."""
    side = (math.isqrt(per_point**2 + per_pair * spare) - per_point) // per_pair
    if side < 1:
        raise LimitError(f"one tile needs {8 * (per_pair + 2 * per_point - spare):,} more bytes; raise `memory`")
    return min(side, most)


def fill(
    result: Array, tile: Callable[[slice, slice], Array], side: int, *, symmetric: bool, progress: Progress = silent
) -> Array:
    """Fill `result`, of shape (n, m) or (n, m, outputs, outputs). A symmetric one is so to the last bit.

    The tiles may come from another device.
    """
    put, (n, m) = device_of(result).put, result.shape[:2]
    mirrored = (1, 0, 3, 2)[: result.ndim]
    corners = [(i, j) for i in range(0, n, side) for j in range(i if symmetric else 0, m, side)]
    for done, (i, j) in enumerate(corners):
        progress(f"Computing the kernel: tile {done + 1:,} of {len(corners):,}")
        rows, columns = slice(i, min(i + side, n)), slice(j, min(j + side, m))
        with np.errstate(all="ignore"):
            block = tile(rows, columns)
        xp = namespace(block)
        if not xp.all(xp.isfinite(block)):
            raise ProvenetError("the kernel overflows float64; scale down the inputs or the weights")
        if symmetric and i == j:
            block = block / 2 + xp.permute_dims(block, mirrored) / 2
        result[rows, columns, ...] = put(block)
        if symmetric and i != j:
            result[columns, rows, ...] = put(xp.permute_dims(block, mirrored))
    return result
