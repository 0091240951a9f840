"""Backpropagation (Petersen and Zech, Algorithm 1), for all points of a batch at once.

At a kink the derivative is the one from the left, and a MaxPool hands a tie to the first input of its window.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from provenet.core.errors import ProvenetError
from provenet.learn.training.affine_maps import chunks
from provenet.learn.training.losses import Loss, as_loss
from provenet.learn.training.parameters import Parameters, as_parameters
from provenet.network.activations import IDENTITY, RELU
from provenet.network.layer import Layer
from provenet.network.network import Network
from provenet.network.points import as_batch, in_input_order
from provenet.network.pooling import MaxPool
from provenet.numerics.array_types import Floats

# The numbers of the points in a mini-batch. None stands for all.
Rows: TypeAlias = Sequence[int] | NDArray[np.integer[Any]] | slice | None


@dataclass(frozen=True)
class Pass:
    """A forward pass: layer l took `inputs[l]` and formed `sums[l]`, which for a MaxPool are its outputs."""

    parameters: Parameters
    stored: Floats
    inputs: list[Floats]
    sums: list[Floats]
    gates: list[Any] | None = None

    @property
    def outputs(self) -> Floats:
        return self.sums[-1]

    def gate(self, number: int) -> Any:
        """What a layer does to a small change: the slopes of its neurons, or the inputs that its pooling passes on."""
        if self.gates:
            return self.gates[number]
        if isinstance(layer := self.parameters.start.layers[number], MaxPool):
            largest = np.take(self.inputs[number], layer.windows, axis=1).argmax(axis=2)
            return layer.windows[np.arange(layer.outputs), largest]
        return _slopes(layer, self.sums[number])

    def keeping_gates(self) -> "Pass":
        """For a pass that is differentiated many times."""
        gates = map(self.gate, range(len(self.sums)))
        return replace(self, gates=[gate.astype(np.float64) if gate.dtype == bool else gate for gate in gates])

    def unpooled(self, number: int, alpha: Floats) -> Any:
        """Derivatives by the outputs of a pooling, as those by its inputs."""
        x = self.inputs[number]
        places = self.gate(number) + x.shape[1] * np.arange(len(x))[:, None]
        return np.bincount(places.ravel(), alpha.ravel(), x.size).reshape(x.shape)


def forward(parameters: Parameters, w: ArrayLike, x: Floats) -> Pass:
    """Phi(x, w) for float64 points of shape (n, inputs), keeping what the backward pass needs."""
    run = Pass(parameters, parameters.stored(w), [], [])
    for layer, block in zip(parameters.start.layers, parameters.blocks, strict=True):
        run.inputs.append(x)
        if block is None:
            x = z = layer.apply(x)
        else:
            z = block.map.apply(run.stored[block.weights], x)
            z += block.map.bias(run.stored[block.biases])
            x = z if layer.activation == IDENTITY else layer.activate(z)
        run.sums.append(z)
    return run


def deltas(run: Pass, seed: Floats) -> Iterator[tuple[int, Floats, Floats]]:
    """From the last layer to the first one that is free: its number, and the derivatives by its values and its sums.

    They are those of <seed_i, Phi(x_i, w)>, with one row for each point i.
    """
    layers, blocks = run.parameters.start.layers, run.parameters.blocks
    first = next((number for number, block in enumerate(blocks) if block and block.free), len(blocks))
    alpha = seed
    for number in reversed(range(first, len(layers))):
        if (block := blocks[number]) is None:
            alpha = run.unpooled(number, alpha)
            continue
        delta = alpha if layers[number].activation == IDENTITY else alpha * run.gate(number)
        yield number, alpha, delta
        if number > first:
            alpha = block.map.pull_back(run.stored[block.weights], delta)


def backward(run: Pass, seed: Floats) -> Floats:
    """The gradient by w of the sum over the points of <seed_i, Phi(x_i, w)>."""
    gradient = np.zeros(len(run.stored))
    for number, _, delta in deltas(run, seed):
        if (block := run.parameters.blocks[number]) and block.free:
            gradient[block.weights] = block.map.gradient(delta, run.inputs[number])
            gradient[block.biases] = block.map.bias_gradients(delta).sum(axis=0)
    return run.parameters.pull_back(gradient)


def point_gradients(run: Pass, seed: Floats) -> Floats:
    """The gradient by w of <seed_i, Phi(x_i, w)>, with one row for each point i."""
    gradients = np.zeros((len(seed), len(run.stored)))
    for number, _, delta in deltas(run, seed):
        if (block := run.parameters.blocks[number]) and block.free:
            gradients[:, block.weights] = block.map.gradients(delta, run.inputs[number])
            gradients[:, block.biases] = block.map.bias_gradients(delta)
    return run.parameters.pull_back(gradients)


def tangents(run: Pass, direction: Floats) -> tuple[list[Any], list[Any]]:
    """The derivatives of each layer's inputs and sums along a direction of the stored numbers. None is zero."""
    inputs: list[Any] = []
    sums: list[Any] = []
    dh = None
    for number, (block, h) in enumerate(zip(run.parameters.blocks, run.inputs, strict=True)):
        inputs.append(dh)
        if block is None:
            dh = dz = None if dh is None else np.take_along_axis(dh, run.gate(number), axis=1)
        else:
            dz = None if dh is None else block.map.apply(run.stored[block.weights], dh)
            if block.free:
                own = block.map.apply(direction[block.weights], h)
                own += block.map.bias(direction[block.biases])
                dz = own if dz is None else np.add(dz, own, out=dz)
            dh = None if dz is None else dz * run.gate(number)
        sums.append(dz)
    return inputs, sums


def _slopes(layer: Layer, z: Floats) -> Any:
    """The derivative of each neuron's value by its sum."""
    slope = z > 0 if layer.activation == RELU else layer.activation.derivative(z)
    return np.where(layer.identity, 1.0, slope) if layer.identity.any() else slope


class Risk:
    """The empirical risk f(w) = (1/m) sum_i loss(Phi(x_i, w), y_i) of (1.2.3), and its gradient.

    `model` is a `Network` or its `Parameters`. `loss` is "square", "cross_entropy" or "zero_one"; the last two take
    class numbers for y. `rows` restricts the mean to a mini-batch.

    >>> risk = Risk(Network.from_arrays([([[2.0]], [0.0])]), x=[1, 2], y=[1, 2])
    >>> w = risk.parameters.vector
    >>> risk(w), risk.gradient(w)
    (2.5, array([5., 3.]))
    """

    def __init__(self, model: Network | Parameters, x: ArrayLike, y: ArrayLike, loss: str | Loss = "square") -> None:
        self.parameters = as_parameters(model)
        network = self.parameters.start
        self.x = as_batch(in_input_order(x, network.input_names), network.inputs)[0].astype(np.float64, copy=False)
        if not len(self.x):
            raise ProvenetError("the risk needs at least one point")
        if not np.isfinite([self.x.min(), self.x.max()]).all():
            raise ProvenetError("the points hold NaN or infinity")
        self.loss, self.points = as_loss(loss), len(self.x)
        self.y = self.loss.targets(y, len(self.x), network.outputs)

    def __call__(self, w: ArrayLike, rows: Rows = None) -> float:
        x, y = self._batch(rows)
        return float(self.loss.values(predictions(self.parameters, w, x), y).mean())

    def gradient(self, w: ArrayLike, rows: Rows = None) -> Floats:
        return self.value_and_gradient(w, rows)[1]

    def value_and_gradient(self, w: ArrayLike, rows: Rows = None) -> tuple[float, Floats]:
        x, y = self._batch(rows)
        total, gradient = 0.0, None
        for part in chunks(len(x), self.parameters.neurons):
            run = forward(self.parameters, w, x[part])
            values, seed = self.loss.with_derivatives(run.outputs, y[part])
            seed /= len(x)
            total += values.sum()
            share = backward(run, seed)
            gradient = share if gradient is None else gradient + share
        assert gradient is not None
        return float(total) / len(x), gradient

    def _batch(self, rows: Rows) -> tuple[Floats, Any]:
        x, y = (self.x, self.y) if rows is None else (self.x[rows], self.y[rows])
        if x.ndim != 2 or not len(x):
            raise ProvenetError("rows must be a list or slice that picks at least one point")
        return x, y


def predictions(parameters: Parameters, w: ArrayLike, x: Floats) -> Floats:
    """Phi(x, w), a chunk of points at a time, so that memory does not grow with their number."""
    return np.concatenate([forward(parameters, w, x[part]).outputs for part in chunks(len(x), parameters.neurons)])
