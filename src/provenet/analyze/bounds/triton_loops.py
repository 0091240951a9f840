"""The loops of `loops` as Triton kernels for CUDA. Arguments, results and error terms are the same. Import it late.

Whole arrays take some twenty passes through a GPU's memory for each of these. A program handles a tile of rows, and
goes along them a block of columns at a time. Nothing is fused into a multiply-add, and no product is skipped.
"""
# mypy: disable-error-code="no-untyped-def"

from functools import lru_cache
from threading import Lock
from typing import Any

import torch
import triton
import triton.language as tl

from provenet.analyze.bounds import loops
from provenet.numerics.devices.device import Array, device_of

_TILE = 512
# Triton compiles a kernel at its first launch, which is not safe in several threads.
_LAUNCHING = Lock()
# Otherwise it is compiled anew where a size is 1 or a multiple of 16.
_kernel = triton.jit(do_not_specialize=["count", "width", "choices"])


def kink_lines(lower: Array, upper: Array, negative_slope: Array, gamma: float, lines: Array) -> None:
    _launch(_kink_lines, lower, upper, negative_slope, (gamma, loops.PAD), lines, writes=[lines])


def substitute(rows: Array, domain_of: Array, lines: Array, bias: Array, slack: Array, total: Array) -> None:
    _launch(_substitute, rows, domain_of, lines, bias, slack, total, lines.shape[2], writes=[rows, total])


def box_minimum(rows: Array, domain_of: Array, lower: Array, upper: Array, gamma: float, least: Array) -> None:
    _launch(_box_minimum, rows, domain_of, lower, upper, (gamma,), least, writes=[least])


def substitute_chosen(
    rows: Array, domain_of: Array, lines: Array, bias: Array, slack: Array, lower: Array, upper: Array,
    parameters: Array, result: Array, total: Array,
) -> None:  # fmt: skip
    arrays = rows, domain_of, lines, bias, slack, lower, upper, parameters, result, total
    _launch(_substitute_chosen, *arrays, lines.shape[2], writes=[result, total])


def ascend(
    rows: Array, domain_of: Array, lines: Array, lower: Array, upper: Array, split: Array,
    z: Array, parameters: Array, moments: Array, step: float, decay: float,
) -> None:  # fmt: skip
    arrays = rows, domain_of, lines, lower, upper, split, z, parameters, moments
    _launch(_ascend, *arrays, (step, decay, 1e-300), lines.shape[2], writes=[z, parameters, moments])


def _launch(kernel: Any, *arguments: Any, writes: list[Array]) -> None:
    """The first argument gives the rows and columns. A tuple of floats goes as an array, which keeps it in float64."""
    (count, width), device = arguments[0].shape, arguments[0].device
    if not count:
        return
    columns = 8 if width <= 16 else 64 if width <= 192 else 256

    def prepared(value: Any) -> Any:
        if type(value) is tuple:
            return _numbers(value, device_of(arguments[0]))
        return value if type(value) is int else value.contiguous()

    given, rows = list(map(prepared, arguments)), _TILE // columns
    with _LAUNCHING, torch.cuda.device(device if device.type == "cuda" else -1):
        kernel[(triton.cdiv(count, rows),)](*given, count, width, rows, columns, enable_fp_fusion=False)
    for original, copy in zip(arguments, given, strict=True):
        if copy is not original and any(original is each for each in writes):
            original.copy_(copy)


@lru_cache(1024)
def _numbers(values: tuple[float, ...], device: Any) -> Array:
    return device.xp.asarray([float(each) for each in values])


@triton.jit
def _rows(count, ROWS: tl.constexpr):
    """This program's rows as a column, and which of them exist."""
    r = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    return r, r < count


@triton.jit
def _columns(start, live, width, COLUMNS: tl.constexpr):
    i = start + tl.arange(0, COLUMNS)[None, :] + tl.zeros(live.shape, tl.int32)
    return i, live & (i < width)


@triton.jit
def _add_to(total, gains, live):
    tl.store(total, tl.load(total, live) + tl.sum(gains, axis=1)[:, None], live)


@_kernel
def _kink_lines(lower, upper, negative_slope, numbers, lines, count, width, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    b, live = _rows(count, ROWS)
    gamma, least_pad = tl.load(numbers), tl.load(numbers + 1)
    for start in range(0, width, COLUMNS):
        i, on = _columns(start, live, width, COLUMNS)
        low, high = tl.load(lower + b * width + i, on), tl.load(upper + b * width + i, on)
        a = tl.load(negative_slope + i, on)
        reach = tl.where(tl.abs(high) > tl.abs(low), tl.abs(high), tl.abs(low))
        affine, slope = (low >= 0) | (high <= 0) | (a == 1), tl.where(low >= 0, 1.0, a)
        chord = tl.where(affine, slope, (high - a * low) / (high - low))
        left, right = a * low - chord * low, high - chord * high
        rise = tl.where(affine, 0.0, tl.where(tl.where(a < 1, right > left, right < left), right, left))
        pad = tl.where(affine, gamma * tl.abs(chord), 4 * gamma * (1 + tl.abs(a))) * reach + least_pad
        convex = a <= 1
        outward = tl.where(convex, pad, -pad)
        arms = lines + (12 * b + tl.where(convex, 0, 6)) * width + i
        chords = lines + (12 * b + tl.where(convex, 6, 0)) * width + i
        tl.store(arms, tl.where(affine, slope, a), on)
        tl.store(arms + 2 * width, tl.where(affine, slope, 1.0), on)
        tl.store(arms + 4 * width, tl.where(affine, slope, tl.where(high > -low, 1.0, a)), on)
        for k in tl.static_range(3):
            tl.store(arms + (2 * k + 1) * width, -outward, on)
            tl.store(chords + 2 * k * width, chord, on)
            tl.store(chords + (2 * k + 1) * width, rise + outward, on)


@_kernel
def _substitute(
    rows, domain_of, lines, bias, slack, total, choices, count, width, ROWS: tl.constexpr, COLUMNS: tl.constexpr
):
    r, live = _rows(count, ROWS)
    b, gains = tl.load(domain_of + r, live, 0), tl.zeros((ROWS, COLUMNS), tl.float64)
    for start in range(0, width, COLUMNS):
        i, on = _columns(start, live, width, COLUMNS)
        a = tl.load(rows + r * width + i, on)
        line = lines + ((2 * b + tl.where(a >= 0, 1, 2)) * choices - 1) * 2 * width + i
        weight, error = a * tl.load(line, on), tl.load(slack + b * width + i, on)
        gain = a * tl.load(line + width, on) + weight * tl.load(bias + i, on) - tl.abs(weight) * error
        gains += tl.where(on, gain, 0.0)
        tl.store(rows + r * width + i, weight, on)
    _add_to(total + r, gains, live)


@_kernel
def _box_minimum(
    rows, domain_of, lower, upper, numbers, least, count, width, ROWS: tl.constexpr, COLUMNS: tl.constexpr
):
    r, live = _rows(count, ROWS)
    b = tl.load(domain_of + r, live, 0)
    values, sizes = tl.zeros((ROWS, COLUMNS), tl.float64), tl.zeros((ROWS, COLUMNS), tl.float64)
    for start in range(0, width, COLUMNS):
        i, on = _columns(start, live, width, COLUMNS)
        a = tl.load(rows + r * width + i, on, 0.0)
        low, high = tl.load(lower + b * width + i, on, 0.0), tl.load(upper + b * width + i, on, 0.0)
        values += a * tl.where(a >= 0, low, high)
        sizes += tl.abs(a) * (tl.abs(low) + tl.abs(high))
    tl.store(least + r, (tl.sum(values, axis=1) - tl.load(numbers) * tl.sum(sizes, axis=1))[:, None], live)


@triton.jit
def _neighbours(place, side_of_domain, lines, choices, width, i):
    """The share of the second of the two lines that are mixed, and where the first begins."""
    place = place * (choices - 2)
    k = tl.maximum(0, tl.minimum(tl.where(place >= 1, place, 0.0).to(tl.int32), choices - 3))
    return place - k, lines + (side_of_domain * choices + k) * 2 * width + i


@_kernel
def _substitute_chosen(
    rows, domain_of, lines, bias, slack, lower, upper, parameters, result, total,
    choices, count, width, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    r, live = _rows(count, ROWS)
    b, gains = tl.load(domain_of + r, live, 0), tl.zeros((ROWS, COLUMNS), tl.float64)
    for start in range(0, width, COLUMNS):
        i, on = _columns(start, live, width, COLUMNS)
        a, error = tl.load(rows + r * width + i, on), tl.load(slack + b * width + i, on)
        side = tl.where(a < 0, 1, 0)
        place = tl.load(parameters + (3 * r + side) * width + i, on)
        beta = tl.load(parameters + (3 * r + 2) * width + i, on)
        share, line = _neighbours(place, 2 * b + side, lines, choices, width, i)
        weight = a * ((1 - share) * tl.load(line, on) + share * tl.load(line + 2 * width, on)) - beta
        gain = a * ((1 - share) * tl.load(line + width, on) + share * tl.load(line + 3 * width, on))
        walled = on & (beta != 0)
        wall = tl.where(beta > 0, tl.load(lower + b * width + i, walled), tl.load(upper + b * width + i, walled))
        gain += tl.where(walled, beta * wall - tl.abs(beta) * error, 0.0)
        gains += tl.where(on, gain + (weight * tl.load(bias + i, on) - tl.abs(weight) * error), 0.0)
        tl.store(result + r * width + i, weight, on)
    _add_to(total + r, gains, live)


@triton.jit
def _adam(moments, slope, active, numbers, width):
    """The move for a unit of length, where `active`."""
    step, decay, tiny = tl.load(numbers), tl.load(numbers + 1), tl.load(numbers + 2)
    mean = 0.7 * tl.load(moments, active, 0.0) + 0.3 * slope
    square = decay * tl.load(moments + 3 * width, active, 1.0) + (1 - decay) * slope * slope
    tl.store(moments, mean, active)
    tl.store(moments + 3 * width, square, active)
    return step * mean / tl.sqrt(square + tiny)


@_kernel
def _ascend(
    rows, domain_of, lines, lower, upper, split, z, parameters, moments, numbers,
    choices, count, width, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    r, live = _rows(count, ROWS)
    b, sizes = tl.load(domain_of + r, live, 0), tl.zeros((ROWS, COLUMNS), tl.float64)
    for start in range(0, width, COLUMNS):
        i, on = _columns(start, live, width, COLUMNS)
        sizes += tl.abs(tl.load(rows + r * width + i, on, 0.0))
    typical = tl.sum(sizes, axis=1)[:, None] / width
    for start in range(0, width, COLUMNS):
        i, on = _columns(start, live, width, COLUMNS)
        a, x = tl.load(rows + r * width + i, on), tl.load(z + r * width + i, on)
        side = tl.where(a < 0, 1, 0)
        places = parameters + (3 * r + side) * width + i
        place = tl.load(places, on)
        share, line = _neighbours(place, 2 * b + side, lines, choices, width, i)
        value = tl.load(line, on) * x + tl.load(line + width, on)
        change = tl.load(line + 2 * width, on) * x + tl.load(line + 3 * width, on) - value
        tl.store(z + r * width + i, value + share * change, on)

        active = on & (change != 0)
        move = _adam(moments + (6 * r + side) * width + i, a * change, active, numbers, width)
        place += move
        tl.store(places, tl.where(place < 0, 0.0, tl.where(place > 1, 1.0, place)), active & (tl.abs(move) < 1e30))

        active = on & (tl.load(split + b * width + i, on, 0) != 0)
        betas = parameters + (3 * r + 2) * width + i
        beta, low = tl.load(betas, active, 0.0), tl.load(lower + b * width + i, active, 0.0)
        rising = (beta > 0) | ((beta == 0) & (x < low))
        slope = tl.where(rising, low, tl.load(upper + b * width + i, active, 0.0)) - x
        move = _adam(moments + (6 * r + 2) * width + i, slope, active, numbers, width)
        move *= 2 * typical + tl.abs(beta) / 2
        beta += move
        tl.store(betas, tl.where(tl.where(rising, beta < 0, beta > 0), 0.0, beta), active & (tl.abs(move) < 1e30))
