"""Training a small network as well as we can, as a fair rival for a built one.

Each run ends with Levenberg and Marquardt's method, which gets closer than Adam or L-BFGS do.
"""

import warnings
from collections.abc import Iterator
from itertools import count, pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve

import provenet as pn

_BATCH = 128


def trained_networks(
    x: NDArray[np.float64], y: NDArray[np.float64], size: int, activation: str, seed: int, quick: bool
) -> Iterator[pn.Network]:
    """From Adam with one and with two hidden layers; for ReLU, also from one layer of evenly spread kinks."""
    adam_steps, polishing_steps = (100, 30) if quick else (2000, 100)
    epochs = adam_steps * _BATCH // len(x)
    for depth in (1, 2):
        hidden = widths_for(size, x.shape[1], depth)
        with warnings.catch_warnings():
            # Adam only finds a start for the polishing.
            warnings.filterwarnings("ignore", "the network fits its training rows hardly", pn.ProvenetWarning)
            fitted = pn.train(
                x, y, hidden=hidden, activation=activation, epochs=epochs, batch=_BATCH, holdout=0, seed=seed
            )
        yield polished(fitted.network, x, y, polishing_steps)
    if activation == "relu":
        [width] = widths_for(size, x.shape[1], 1)
        yield polished(_spread_kinks(x, y, width, np.random.default_rng(seed)), x, y, polishing_steps)


def widths_for(size: int, inputs: int, depth: int) -> list[int]:
    """The narrowest hidden layers, of nearly equal widths, that have at least `size` weights and biases."""
    shapes = ([(neurons + layer) // depth for layer in range(depth)] for neurons in count(depth))
    return next(each for each in shapes if sum((a + 1) * b for a, b in pairwise([inputs, *each, 1])) >= size)


def _spread_kinks(
    x: NDArray[np.float64], y: NDArray[np.float64], width: int, random: np.random.Generator
) -> pn.Network:
    """Kinks through a Latin hypercube of the data's box, in random directions, and outer weights by least squares."""
    strata = np.column_stack([random.permutation(width) + 0.5 for _ in x.T]) / width
    anchors, sides = x.min(axis=0) + np.ptp(x, axis=0) * strata, np.ptp(x, axis=0)
    directions = random.normal(size=anchors.shape)
    weight = 2 * directions / np.linalg.norm(directions, axis=1, keepdims=True) / sides
    bias = -np.sum(weight * anchors, axis=1)
    features = np.column_stack([np.maximum(x @ weight.T + bias, 0), np.ones(len(x))])
    outer = np.linalg.lstsq(features, y, rcond=1e-6)[0]
    return pn.Network.from_arrays([(weight, bias), ([outer[:-1]], outer[-1:])])


def jacobian(network: pn.Network, x: NDArray[np.float64]) -> NDArray[np.float64]:
    """The derivatives of the one output by the network's `Parameters`, with a row for each point."""
    layers = [layer for layer in network.layers if isinstance(layer, pn.network.Layer)]
    passed = []
    for layer in layers:
        weight = layer.weight.to_dense()
        z = x @ weight.T + layer.bias
        passed.append((x, weight, layer.activation.derivative(z)))
        x = layer.activation.value(z)
    columns: list[NDArray[np.float64]] = []
    delta = np.ones((len(x), 1))
    for inputs, weight, slopes in reversed(passed):
        delta = delta * slopes
        columns = [(delta[:, :, None] * inputs[:, None, :]).reshape(len(x), -1), delta, *columns]
        delta = delta @ weight
    return np.hstack(columns)


def polished(network: pn.Network, x: NDArray[np.float64], y: NDArray[np.float64], steps: int) -> pn.Network:
    """The network after at most `steps` steps, each of which lowers the mean square error."""
    risk = pn.learn.Risk(network, x, y)
    w, damping = risk.parameters.vector, 1e-3
    for _ in range(steps):
        slopes, residuals = jacobian(network, x), network(x)[:, 0] - y
        curvature, gradient = slopes.T @ slopes / len(x), slopes.T @ residuals / len(x)
        while damping < 1e4:
            trial = w - cho_solve(cho_factor(curvature + damping * np.eye(len(w))), gradient)
            if risk(trial) < np.mean(residuals**2):
                break
            damping *= 4
        else:
            break
        # The floor keeps the matrix positive definite in floats.
        w, damping = trial, max(damping / 3, 1e-14 * np.trace(curvature))
        network = risk.parameters.network(w)
    return network
