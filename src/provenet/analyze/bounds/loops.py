"""The compiled inner loops of the bounds. Each line is `slope * z + intercept`; `relaxation` gives their layout.

Sums may be reordered and fused with their products, which the error terms allow for. No product is skipped, so an
overflow always ends in a result that is not finite.
"""

import math
from typing import Any

import numpy as np

from provenet.numerics.array_types import Floats
from provenet.numerics.jit import Allowance, cached

# Added to each error term, it covers the underflows of numbers up to HUGE. Its products stay clear of subnormals.
PAD = 2.0**-500
HUGE = 2.0**400

UNCOMPILED = Allowance(0.4)

_in_order = cached(error_model="numpy")
_reordered = cached(error_model="numpy", fastmath={"reassoc", "contract"})


@_in_order
def kink_lines(lower: Floats, upper: Floats, negative_slope: Floats, gamma: float, lines: Floats) -> None:
    """The lines around a kink at zero: its two arms on one side, and its chord on the other."""
    for b in range(lower.shape[0]):
        for i in range(lower.shape[1]):
            low, high, a = lower[b, i], upper[b, i], negative_slope[i]
            reach = max(abs(low), abs(high))
            if low >= 0 or high <= 0 or a == 1:
                first = second = usual = chord = 1.0 if low >= 0 else a
                rise, pad = 0.0, gamma * abs(chord) * reach + PAD
            else:
                first, second, usual = a, 1.0, 1.0 if high > -low else a
                chord = (high - a * low) / (high - low)
                left, right = a * low - chord * low, high - chord * high
                rise = max(left, right) if a < 1 else min(left, right)
                pad = 4 * gamma * (1 + abs(a)) * reach + PAD
            arms, sign = (0, 1.0) if a <= 1 else (1, -1.0)
            lines[b, arms, 0, 0, i], lines[b, arms, 1, 0, i], lines[b, arms, 2, 0, i] = first, second, usual
            for k in range(3):
                lines[b, arms, k, 1, i] = -sign * pad
                lines[b, 1 - arms, k, 0, i] = chord
                lines[b, 1 - arms, k, 1, i] = rise + sign * pad


@_reordered
def substitute(rows: Floats, domain_of: Any, lines: Floats, bias: Floats, slack: Floats, total: Floats) -> None:
    """Turn weights on a layer's values into weights on its sums, in place, by the usual lines."""
    usual = lines.shape[2] - 1
    for r in range(rows.shape[0]):
        b, row = domain_of[r], rows[r]
        below, under = lines[b, 0, usual, 0], lines[b, 0, usual, 1]
        above, over, error = lines[b, 1, usual, 0], lines[b, 1, usual, 1], slack[b]
        gain = 0.0
        for i in range(len(row)):
            a, s0, s1, t0, t1 = row[i], below[i], above[i], under[i], over[i]
            weight = a * (s0 if a >= 0 else s1)
            gain += a * (t0 if a >= 0 else t1) + weight * bias[i] - abs(weight) * error[i]
            row[i] = weight
        total[r] += gain


@_reordered
def box_minimum(rows: Floats, domain_of: Any, lower: Floats, upper: Floats, gamma: float, least: Floats) -> None:
    for r in range(rows.shape[0]):
        row, low, high = rows[r], lower[domain_of[r]], upper[domain_of[r]]
        value = size = 0.0
        for i in range(len(row)):
            a, x0, x1 = row[i], low[i], high[i]
            value += a * (x0 if a >= 0 else x1)
            size += abs(a) * (abs(x0) + abs(x1))
        least[r] = value - gamma * size


@_in_order
def substitute_chosen(
    rows: Floats, domain_of: Any, lines: Floats, bias: Floats, slack: Floats, lower: Floats, upper: Floats,
    parameters: Any, result: Floats, total: Floats,
) -> None:  # fmt: skip
    """As `substitute`, with each row's own choice of lines and multipliers; `tuning` describes the parameters."""
    last = lines.shape[2] - 2
    for r in range(rows.shape[0]):
        b, gain = domain_of[r], 0.0
        for i in range(rows.shape[1]):
            a = rows[r, i]
            side = int(a < 0)
            place = np.float64(parameters[r, side, i]) * last
            k = max(0, min(int(place), last - 1))
            share = place - k
            weight = a * ((1 - share) * lines[b, side, k, 0, i] + share * lines[b, side, k + 1, 0, i])
            gain += a * ((1 - share) * lines[b, side, k, 1, i] + share * lines[b, side, k + 1, 1, i])
            beta = np.float64(parameters[r, 2, i])
            if beta != 0:
                # The bound lies within the layer's magnitude, so the slack also covers this product.
                weight -= beta
                gain += beta * (lower[b, i] if beta > 0 else upper[b, i]) - abs(beta) * slack[b, i]
            gain += weight * bias[i] - abs(weight) * slack[b, i]
            result[r, i] = weight
        total[r] += gain


@_in_order
def ascend(
    rows: Floats, domain_of: Any, lines: Floats, lower: Floats, upper: Floats, split: Any,
    z: Floats, parameters: Any, moments: Any, step: float, decay: float,
) -> None:  # fmt: skip
    """Take the sums z through the chosen lines, in place, and move each parameter a step of Adam up the bound."""
    last = lines.shape[2] - 2
    for r in range(rows.shape[0]):
        b, typical = domain_of[r], 0.0
        for i in range(rows.shape[1]):
            typical += abs(rows[r, i]) / rows.shape[1]
        for i in range(rows.shape[1]):
            a, x = rows[r, i], z[r, i]
            side = int(a < 0)
            place = parameters[r, side, i] * last
            k = max(0, min(int(place), last - 1))
            value = lines[b, side, k, 0, i] * x + lines[b, side, k, 1, i]
            change = lines[b, side, k + 1, 0, i] * x + lines[b, side, k + 1, 1, i] - value
            z[r, i] = value + (place - k) * change
            for parameter in (side, 2):
                if parameter < 2:
                    if change == 0:
                        continue
                    slope, unit, least, most = a * change, 1.0, 0.0, 1.0
                elif split[b, i]:
                    beta = parameters[r, 2, i]
                    rising = beta > 0 or (beta == 0 and x < lower[b, i])
                    slope, unit = (lower[b, i] if rising else upper[b, i]) - x, 2 * typical + abs(beta) / 2
                    least, most = (0.0, math.inf) if rising else (-math.inf, 0.0)
                else:
                    continue
                mean = moments[r, 0, parameter, i] = 0.7 * moments[r, 0, parameter, i] + 0.3 * slope
                square = moments[r, 1, parameter, i] = decay * moments[r, 1, parameter, i] + (1 - decay) * slope * slope
                move = step * unit * mean / math.sqrt(square + 1e-300)
                if abs(move) < 1e30:
                    parameters[r, parameter, i] = min(max(parameters[r, parameter, i] + move, least), most)
