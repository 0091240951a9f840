"""Products with the Hessian of the risk, by differentiating backpropagation along a direction (Pearlmutter)."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from provenet.learn.training.affine_maps import chunks
from provenet.learn.training.backpropagation import Risk, deltas, forward, tangents
from provenet.network.pooling import MaxPool
from provenet.numerics.array_types import Floats

# Passes over more neuron values than this are computed again for each product, so memory does not grow with the data.
_KEPT_VALUES = 2**24


class Products:
    def __init__(self, risk: Risk) -> None:
        self.risk, self.parameters, self.w = risk, risk.parameters, risk.parameters.vector
        self.size = len(self.w)
        fixed = self.parameters.stored(np.zeros(len(self.w)))
        self._fixed = fixed if fixed.any() else None
        self._kept = list(self._fresh()) if len(risk.x) * self.parameters.neurons <= _KEPT_VALUES else None

    def __call__(self, v: Floats, first: bool, second: bool) -> Floats:
        """H_0 v if `first`, plus H_1 v if `second`."""
        direction = self._direction(v)
        total = np.zeros(len(direction))
        for batch in self._kept or self._fresh():
            batch.add_product(total, direction, first, second)
        return self.parameters.pull_back(total)

    @cached_property
    def kinks(self) -> int:
        direction = self._direction(np.random.default_rng(0).standard_normal(len(self.w)))
        return sum(batch.kinks(direction) for batch in self._kept or self._fresh())

    def _direction(self, v: Floats) -> Floats:
        stored = self.parameters.stored(v)
        return stored if self._fixed is None else stored - self._fixed

    def _fresh(self) -> Iterator["_Batch"]:
        return (_Batch(self.risk, self.w, part) for part in chunks(len(self.risk.x), self.parameters.neurons))


class _Batch:
    """The forward and backward pass at some of the points, which every direction has in common."""

    def __init__(self, risk: Risk, w: Floats, part: slice) -> None:
        self.loss, self.share, self.blocks = risk.loss, 1 / len(risk.x), risk.parameters.blocks
        self.run = run = forward(risk.parameters, w, risk.x[part]).keeping_gates()
        self.first = next(number for number, block in enumerate(self.blocks) if block and block.free)
        self.deltas: dict[int, Floats] = {}
        self.bends: dict[int, Floats] = {}
        seed = risk.loss.with_derivatives(run.outputs, risk.y[part])[1] * self.share
        for number, alpha, delta in deltas(run, seed):
            layer, self.deltas[number] = risk.parameters.start.layers[number], delta
            sigma = layer.activation.operator
            if sigma.negative_slope is None and not sigma.shape.jumps:
                with np.errstate(all="ignore"):
                    bend = sigma.second_derivative(run.sums[number])
                self.bends[number] = np.where(layer.identity, 0.0, alpha * bend)

    def add_product(self, total: Floats, direction: Floats, first: bool, second: bool) -> None:
        """The terms of H_0 pass through the loss's curvature. Those of H_1 each hold a delta, so the errors."""
        run = self.run
        d_inputs, d_sums = tangents(run, direction)
        change = self.loss.curvature(run.outputs, d_sums[-1]) * self.share if first else np.zeros_like(run.outputs)
        for number in reversed(range(self.first, len(self.blocks))):
            if (block := self.blocks[number]) is None:
                change = run.unpooled(number, change)
                continue
            change *= run.gate(number)
            if second and number in self.bends:
                change += self.bends[number] * d_sums[number]
            if block.free:
                total[block.weights] += block.map.gradient(change, run.inputs[number])
                total[block.biases] += block.map.bias_gradients(change).sum(axis=0)
            if number > self.first:
                change = block.map.pull_back(run.stored[block.weights], change)
                if second and block.free:
                    total[block.weights] += block.map.gradient(self.deltas[number], d_inputs[number])
                    change += block.map.pull_back(direction[block.weights], self.deltas[number])

    def kinks(self, direction: Floats) -> int:
        """The neurons on a kink and the tied poolings, if a generic direction moves them off it."""
        d_inputs, d_sums = tangents(self.run, direction)
        count = 0
        for number, layer in enumerate(self.run.parameters.start.layers):
            z, dz = self.run.sums[number], d_sums[number]
            if dz is None:
                continue
            if isinstance(layer, MaxPool):
                h, dh = self.run.inputs[number], d_inputs[number]
                tied = [(h[:, k] == z) & ~np.isclose(dh[:, k], dz, rtol=1e-9, atol=0) for k in layer.windows.T]
                count += int(np.count_nonzero(np.any(tied, axis=0)))
            elif layer.activation.operator.smoothness < 2:
                count += int(np.count_nonzero((z == 0) & (dz != 0) & ~layer.identity))
        return count
