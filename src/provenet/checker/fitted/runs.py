"""How far a run in floating point can be from the exact network. The letters are those of the format's manual."""

from collections.abc import Sequence

import numpy as np

from ..networks.layers import FLOAT32, FloatType, Layer, Network
from ..networks.saved import Saved
from ..outcome import expect, insist
from .activations import slopes
from .spans import Span, padded

MOST_NEURONS = 2**12
TANH = {"float64": "1.8e-15", "float32": "9.6e-07"}  # Just above 16 u.


def check_arithmetic(saved: Saved) -> None:
    """What the bound below, and the checker's own rounding, take for granted."""
    network, name = saved.network, saved.network.inner.name
    neurons = network.inputs + sum(len(layer.bias) for layer in network.layers)
    expect(neurons <= MOST_NEURONS, f"the fit has more than {MOST_NEURONS:,} inputs and neurons")
    assumption = f"the runtime computes tanh(z) in {name} to within {TANH[name]}"
    needed = any(layer.activation == "tanh" and not layer.skips.all() for layer in network.layers)
    insist(not needed or assumption in saved.assumptions, f"the certificate does not assume that {assumption}")


def rounding(network: Network, x: Span, layers: Sequence[tuple[Span, Span]]) -> np.ndarray:
    """R, as (outputs, cells), from the spans of the inputs and of each layer's sums and values.

    It is infinite where something may overflow.
    """
    inner, cast = network.inner, network.precision == "float32-io"
    sizes, first = x.size, np.full(x.size.shape, 2 * FLOAT32.least * cast)
    drift, steps, safe = first, [], np.all(sizes < network.outer.limit, axis=0)
    for layer, (z, v) in zip(network.layers, layers, strict=True):
        incoming = padded(abs(layer.weight) @ drift)
        error, mass = _sum_error(layer, inner, padded(sizes + drift), padded(z.size + incoming))
        moved = padded(incoming + error)
        slope = slopes(layer, z.widened(moved))
        passed, foot = padded(slope.size * moved), np.zeros(moved.shape)
        active = ~layer.skips[:, None]
        if layer.activation == "sqrt":  # At its foot, a root moves by at most the root of what its argument does.
            foot = np.where(active & ~(passed <= np.sqrt(moved)), padded(np.sqrt(moved)), 0.0)
            slope, passed = Span.of(0.0).where(foot > 0, slope), np.where(foot > 0, 0.0, passed)
        value = padded(v.size + passed + foot)
        own = padded(np.where(active, _activation_error(layer.activation, inner, value), 0.0) + foot)
        squared = np.where(active & (layer.activation == "isru"), 4 * (z.size + moved) ** 2, 0.0)
        safe &= np.all(padded(np.maximum(np.maximum(mass + error, value + own), squared)) < inner.limit, axis=0)
        sizes, drift = v.size, padded(passed + own)
        steps.append((layer, error, slope, own))
    bound = np.fmin(drift, [_backward(steps, first, output) for output in range(network.outputs)])
    if cast:
        safe &= np.all(padded(sizes + bound) < FLOAT32.limit, axis=0)
        bound = padded(bound + FLOAT32.unit * (sizes + bound) + FLOAT32.least)
    return np.where(safe, bound, np.inf)


def _gamma(n: np.ndarray | int, kind: FloatType) -> np.ndarray | float:
    return n * kind.unit / (1 - n * kind.unit)


def _sum_error(layer: Layer, kind: FloatType, x: np.ndarray, total: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """E and T, from bounds on the inputs in a run and on their exact sum."""
    w, b = abs(layer.weight), abs(layer.bias[:, None])
    n = np.count_nonzero(w, axis=1, keepdims=True) + (b > 0)
    gamma, mass = _gamma(n, kind), padded(w @ x + b)
    products = (w * (np.frexp(w)[0] != 0.5)) @ x
    additions = (n > 1) * total + np.maximum(n - 2, 0) * (mass + total) / 2
    flushed = (w.sum(axis=1, keepdims=True) + 2 * n) * (1 + gamma) * kind.least + (w * (w < kind.least)) @ x
    return padded(np.minimum(kind.unit * (1 + 2 * gamma) * (products + additions), gamma * mass) + flushed), mass


def _activation_error(name: str, kind: FloatType, value: np.ndarray) -> np.ndarray | float:
    """A, from a bound on the exact activation of the sum in a run."""
    match name:
        case "square":
            return _gamma(1, kind) * value + kind.least
        case "sqrt":
            return _gamma(2, kind) * value + np.sqrt(kind.least)
        case "isru":
            return _gamma(5, kind) * np.minimum(value, 1) + kind.least
        case "tanh":
            return float(TANH[kind.name]) + kind.least
    return 0.0


def _backward(steps: list[tuple[Layer, np.ndarray, Span, np.ndarray]], first: np.ndarray, output: int) -> np.ndarray:
    """By the mean value theorem, each error reaches the output times a number in `gain`."""
    start = np.zeros(steps[-1][1].shape)
    start[output] = 1
    gain, bound = Span.of(start), np.zeros(len(start[0]))
    for layer, error, slope, own in reversed(steps):
        bound = padded(bound + (gain.size * own).sum(axis=0))
        gain *= slope
        bound = padded(bound + (gain.size * error).sum(axis=0))
        gain = gain.mapped(layer.weight.T)
    return padded(bound + (gain.size * first).sum(axis=0))
