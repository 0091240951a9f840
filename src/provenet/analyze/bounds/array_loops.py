"""The loops of `loops` in whole arrays, for any device. Arguments, results and error terms are the same.

Nothing here reads a value on the host, so a GPU is never waited for. A small job runs them in NumPy, without compiling.
"""

import sys
from functools import cache, partial
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from provenet.analyze.bounds import loops
from provenet.core.errors import LimitError
from provenet.core.warn import warn
from provenet.numerics.devices.device import Array, Device, device_of, namespace
from provenet.numerics.jit import uncompiled

# A larger array is the mark of a job that will need the compiled loops anyway.
_FEW_ENTRIES = 2**16


def loops_for(array: Array) -> Any:
    if not isinstance(array, np.ndarray):
        return _loops_on(device_of(array))
    seconds = 2e-4 + 8e-8 * array.size if array.size <= _FEW_ENTRIES else np.inf
    return _IN_NUMPY if loops.UNCOMPILED.covers(seconds) else loops


@cache
def _loops_on(device: Device) -> ModuleType:
    """Triton comes with PyTorch for CUDA, but needs a C compiler, Python's headers and a card that it knows."""
    if device.name.startswith("cuda"):
        xp = device.xp
        one, trial = xp.ones((1, 1)), xp.empty(1)
        try:
            from provenet.analyze.bounds import triton_loops

            with device.in_use():
                triton_loops.box_minimum(one, xp.zeros(1, int), one, one, 0.0, trial)
            return triton_loops
        except LimitError:
            raise
        except Exception as error:
            reason = str(error).strip().partition("\n")[0]
            warn(f"bounds on {device} are slower without Triton, which does not run here: {reason}")
    return sys.modules[__name__]


def kink_lines(lower: Array, upper: Array, negative_slope: Array, gamma: float, lines: Array) -> None:
    xp = namespace(lower)
    reach = xp.maximum(abs(lower), abs(upper))
    affine, slope = (lower >= 0) | (upper <= 0) | (negative_slope == 1), xp.where(lower >= 0, 1.0, negative_slope)
    chord = xp.where(affine, slope, (upper - negative_slope * lower) / (upper - lower))
    left, right = negative_slope * lower - chord * lower, upper - chord * upper
    rise = xp.where(affine, 0.0, xp.where(negative_slope < 1, xp.maximum(left, right), xp.minimum(left, right)))
    pad = xp.where(affine, gamma * abs(chord), 4 * gamma * (1 + abs(negative_slope))) * reach + loops.PAD
    convex = negative_slope <= 1
    outward = xp.where(convex, pad, -pad)
    arms = xp.stack(
        [xp.where(affine, slope, arm) for arm in (negative_slope, 1.0, xp.where(upper > -lower, 1.0, negative_slope))],
        axis=1,
    )
    for side, has_arms in enumerate((convex, ~convex)):
        lines[:, side, :, 0] = xp.where(has_arms, arms, chord[:, None])
        lines[:, side, :, 1] = xp.where(has_arms, -outward, rise + outward)[:, None]


def substitute(rows: Array, domain_of: Array, lines: Array, bias: Array, slack: Array, total: Array) -> None:
    xp = namespace(rows)
    usual = lines[:, :, -1][domain_of]
    line = xp.where((rows >= 0)[:, None], usual[:, 0], usual[:, 1])
    gain = rows * line[:, 1]
    rows *= line[:, 0]
    total += (gain - abs(rows) * slack[domain_of]).sum(axis=1) + rows @ bias


def box_minimum(rows: Array, domain_of: Array, lower: Array, upper: Array, gamma: float, least: Array) -> None:
    low, high = lower[domain_of], upper[domain_of]
    value = (rows * namespace(rows).where(rows >= 0, low, high)).sum(axis=1)
    least[...] = value - gamma * (abs(rows) * (abs(low) + abs(high))).sum(axis=1)


def substitute_chosen(
    rows: Array, domain_of: Array, lines: Array, bias: Array, slack: Array, lower: Array, upper: Array,
    parameters: Array, result: Array, total: Array,
) -> None:  # fmt: skip
    xp, beta, error = namespace(rows), parameters[:, 2], slack[domain_of]
    share, (slope, intercept, next_slope, next_intercept) = _neighbours(rows, domain_of, lines, parameters)
    rest = 1 - share
    result[...] = rows * (rest * slope + share * next_slope) - beta
    wall = xp.where(beta != 0, beta * xp.where(beta > 0, lower[domain_of], upper[domain_of]) - abs(beta) * error, 0.0)
    gain = rows * (rest * intercept + share * next_intercept) + wall - abs(result) * error
    total += gain.sum(axis=1) + result @ bias


def ascend(
    rows: Array, domain_of: Array, lines: Array, lower: Array, upper: Array, split: Array,
    z: Array, parameters: Array, moments: Array, step: float, decay: float,
) -> None:  # fmt: skip
    xp, beta, low = namespace(rows), parameters[:, 2], lower[domain_of]
    share, (slope, intercept, next_slope, next_intercept) = _neighbours(rows, domain_of, lines, parameters)
    value = slope * z + intercept
    change = next_slope * z + next_intercept - value
    rising = (beta > 0) | ((beta == 0) & (z < low))
    on_place, on_beta = rows * change, xp.where(rising, low, upper[domain_of]) - z
    z[...] = value + share * change

    above, matters = rows < 0, change != 0
    active = xp.stack([matters & ~above, matters & above, split[domain_of]], axis=1)
    gradient = xp.stack([on_place, on_place, on_beta], axis=1)
    mean = moments[:, 0] = xp.where(active, 0.7 * moments[:, 0] + 0.3 * gradient, moments[:, 0])
    square = moments[:, 1] = xp.where(active, decay * moments[:, 1] + (1 - decay) * gradient * gradient, moments[:, 1])
    move = step * mean / xp.sqrt(square + 1e-300)
    move[:, 2] *= 2 * xp.mean(abs(rows), axis=1, keepdims=True) + abs(beta) / 2
    moved = parameters + xp.where(active & (abs(move) < 1e30), move, 0.0)
    parameters[:, :2] = xp.clip(moved[:, :2], 0.0, 1.0)
    parameters[:, 2] = xp.where(rising, xp.maximum(moved[:, 2], 0.0), xp.minimum(moved[:, 2], 0.0))


def _neighbours(rows: Array, domain_of: Array, lines: Array, parameters: Array) -> tuple[Array, list[Array]]:
    """For each entry, the share of the second of the two lines that it mixes, and the four numbers of both."""
    xp, (choices, width) = namespace(rows), lines.shape[2::2]
    above = rows < 0
    place = xp.where(above, parameters[:, 1], parameters[:, 0]) * (choices - 2)
    k = xp.astype(place, int).clip(0, choices - 3)
    first = ((2 * domain_of[:, None] + above) * choices + k) * (2 * width) + xp.arange(width)
    flat = lines.reshape(-1)
    return place - k, [flat[number * width :][first] for number in range(4)]


_IN_NUMPY = SimpleNamespace(
    **{
        loop.__name__: partial(uncompiled, loop)
        for loop in (kink_lines, substitute, box_minimum, substitute_chosen, ascend)
    }
)
