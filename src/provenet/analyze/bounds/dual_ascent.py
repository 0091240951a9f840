"""The steps of `tuning` on a condensed network. Nothing here is proved: it proposes the parameters for a proof.

A neuron has one parameter in each part. Where it is unstable that is the slope of its lower line. Where it is stable
it is the multiplier on the bound that makes it so.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.condensed import Condensed, Singles
from provenet.numerics.jit import cached

_MOMENTUM, _DECAY = np.float32(0.7), np.float32(0.9)
_compiled = cached(error_model="numpy", fastmath={"reassoc", "contract", "arcp", "afn", "nsz"})


class Effort(NamedTuple):
    steps: int
    first_rate: float
    last_rate: float


class Probes(NamedTuple):
    """For each part an unstable neuron, and the sign with which its sum is to be bounded from below."""

    neurons: NDArray[Any]
    signs: NDArray[Any]


class Ascent(NamedTuple):
    """Each part's best bound, with the parameters and the mixture of the functions that gave it.

    `weights` are those on the neurons' values, `sums` their relaxed sums and `corner` the inputs, in the last steps.
    """

    bound: Singles
    parameters: Singles
    mixture: Singles
    weights: Singles
    sums: Singles
    corner: Singles

    def of(self, parts: Any) -> "Ascent":
        return Ascent(*(each[parts] for each in self))


def ascend(
    net: Condensed, lower: Any, upper: Any, parameters: Any, mixture: Any, effort: Effort, probes: Probes | None = None
) -> Ascent:
    """Bound the `mixture` of the functions where the sums keep to `lower` and `upper`. Each part has a row.

    With `probes` it bounds those sums where no function is positive, and the mixture holds the multipliers for that.
    """
    count, neurons, (steps, *rates) = len(mixture), net.neurons, effort
    lower, upper, parameters, mixture = (
        np.array(each.T, np.float32, order="C") for each in (lower, upper, parameters, mixture)
    )
    chord = np.where(lower >= 0, 1, np.where(upper <= 0, 0, upper / (upper - lower))).astype(np.float32)
    on_values, on_sums, z, mean_z = np.zeros((4, len(net.constants), count), np.float32)
    moments, mixing = np.zeros((2, neurons, count), np.float32), np.zeros((2, *mixture.shape), np.float32)
    corner, seeds = np.empty((net.inputs, count), np.float32), np.zeros((neurons, count), np.float32)
    best = Ascent(
        np.full(count, -np.inf, np.float32),
        parameters.copy(),
        mixture.copy(),
        on_values[:neurons],
        mean_z[:neurons],
        corner,
    )
    if probes is not None:
        seeds[probes.neurons, np.arange(count)] = probes.signs
    *hidden, (functions, last) = net.stages

    for step in range(steps + 1):
        total = net.constants[functions] @ mixture
        on_values[:], on_sums[functions], corner[:] = 0, mixture, 0
        last.add(mixture, on_values[:neurons], transposed=True)
        for rows, block in reversed(hidden):
            arrays = lower[rows], upper[rows], chord[rows], parameters[rows], on_values[rows]
            _substitute(*arrays, seeds[rows], net.constants[rows], on_sums[rows], total)
            block.add(on_sums[rows], on_values[: rows.start], transposed=True)
        for rows, block in net.from_inputs:
            block.add(on_sums[rows], corner, transposed=True)
        _least_corner(corner, total)
        better = total > best.bound
        for kept, now in ((best.bound, total), (best.parameters, parameters), (best.mixture, mixture)):
            np.copyto(kept, now, where=better)
        if step == steps:
            break

        rate = rates[0] * (rates[1] / rates[0]) ** (step / max(1, steps - 1))
        rate = np.float32(rate * (1 - _DECAY ** (step + 1)) ** 0.5 / (1 - _MOMENTUM ** (step + 1)))
        z[:] = net.constants[:, None]
        for rows, block in net.from_inputs:
            block.add(corner, z[rows])
        for rows, block in hidden:
            block.add(z[: rows.start], z[rows])
            arrays = lower[rows], upper[rows], chord[rows], parameters[rows], on_values[rows]
            _advance(
                *arrays, z[rows], mean_z[rows], moments[0, rows], moments[1, rows], rate, np.float32(2 / (step + 2))
            )
        last.add(z[:neurons], z[functions])
        _remix(mixture, z[functions], mixing, rate, normalised=probes is None)
    return Ascent(*(each.T for each in best))


def _remix(mixture: Singles, values: Singles, moments: Singles, rate: np.float32, normalised: bool) -> None:
    """A step of Adam on the logarithms."""
    if normalised:
        values = values - (mixture * values).sum(axis=0)
    moments[0] += (1 - _MOMENTUM) * (values - moments[0])
    moments[1] += (1 - _DECAY) * (values * values - moments[1])
    mixture *= np.exp(2 * rate * np.nan_to_num(moments[0] / np.sqrt(moments[1] + 1e-30)))
    if normalised:
        mixture /= mixture.sum(axis=0)


@_compiled
def _substitute(
    lower: Singles, upper: Singles, chord: Singles, parameters: Singles, on_values: Singles,
    seeds: Singles, constants: Singles, on_sums: Singles, total: Singles,
) -> None:  # fmt: skip
    zero, gain = np.float32(0), np.zeros_like(total)
    for j in range(len(lower)):
        constant = constants[j]
        for p in range(len(total)):
            low, high, top, own, a = lower[j, p], upper[j, p], chord[j, p], parameters[j, p], on_values[j, p]
            unstable = (low < 0) & (high > 0)
            beta = zero if unstable else (own if low >= 0 else -own)
            weight = a * (own if unstable & (a >= 0) else top) - beta + seeds[j, p]
            rise = -a * top * low if unstable & (a < 0) else zero
            gain[p] += rise + beta * (low if low >= 0 else high) + weight * constant
            on_sums[j, p] = weight
    total += gain


@_compiled
def _least_corner(weights: Singles, total: Singles) -> None:
    """Replace the weights on the inputs by the corner at which they are least."""
    one, loss = np.float32(1), np.zeros_like(total)
    for i in range(len(weights)):
        for p in range(len(total)):
            loss[p] += abs(weights[i, p])
            weights[i, p] = -one if weights[i, p] >= 0 else one
    total -= loss


@_compiled
def _advance(
    lower: Singles, upper: Singles, chord: Singles, parameters: Singles, on_values: Singles,
    z: Singles, mean_z: Singles, means: Singles, squares: Singles, rate: np.float32, share: np.float32,
) -> None:  # fmt: skip
    """Take the sums through the lines, in place, and move each parameter a step of Adam up the bound."""
    zero, one, count = np.float32(0), np.float32(1), z.shape[1]
    typical = np.zeros(count, np.float32)
    for j in range(len(z)):
        for p in range(count):
            typical[p] += abs(on_values[j, p])
    typical /= np.float32(len(z))
    for j in range(len(z)):
        for p in range(count):
            mean_z[j, p] += share * (z[j, p] - mean_z[j, p])
        for p in range(count):
            low, high, top, own, a, x = (
                lower[j, p],
                upper[j, p],
                chord[j, p],
                parameters[j, p],
                on_values[j, p],
                z[j, p],
            )
            unstable = (low < 0) & (high > 0)
            slope = max(a, zero) * x if unstable else (low - x if low >= 0 else x - high)
            mean = means[j, p] = _MOMENTUM * means[j, p] + (one - _MOMENTUM) * slope
            square = squares[j, p] = _DECAY * squares[j, p] + (one - _DECAY) * slope * slope
            unit = one if unstable else typical[p] + np.float32(0.5) * (abs(a) + own)
            moved = max(own + rate * unit * mean / np.sqrt(square + np.float32(1e-30)), zero)
            parameters[j, p] = min(moved, one) if unstable else moved
            z[j, p] = (own * x if a >= 0 else top * (x - low)) if unstable else top * x
