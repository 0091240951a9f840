"""The trained part of a fitted network, between scaled inputs and scaled outputs, and how it grows and shrinks."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from provenet.fit.search.array_sweep import ArraySweep
from provenet.fit.search.compiled_sweep import CompiledSweep
from provenet.fit.search.wiring import Wiring
from provenet.numerics.array_types import Floats

Sweep = ArraySweep | CompiledSweep

# A search that gets no further than so many weights would not repay the compiler, nor a second thread.
SMALL_BODY = 80
_POINTS_AT_ONCE = 4096
# A new neuron's outgoing weights: not zero, which would mean that they were pruned.
_FAINT = 1e-7


@dataclass(frozen=True, eq=False)
class Body:
    """Each matrix has its biases in column 0. A weight that is zero stays zero. There is an activation for each
    hidden layer, which the first `passing` neurons of that layer skip."""

    matrices: tuple[Floats, ...]
    activations: tuple[str, ...]
    passing: tuple[int, ...]

    @cached_property
    def weights(self) -> Floats:
        return np.concatenate([matrix[matrix != 0] for matrix in self.matrices])

    @property
    def size(self) -> int:
        return len(self.weights)

    @property
    def widths(self) -> list[int]:
        return [len(matrix) for matrix in self.matrices[:-1]]

    @cached_property
    def wiring(self) -> Wiring:
        return Wiring(self.matrices, self.activations, self.passing)

    def with_weights(self, weights: Floats) -> "Body":
        matrices, start = [matrix.copy() for matrix in self.matrices], 0
        for matrix in matrices:
            end = start + int(np.count_nonzero(matrix))
            matrix[matrix != 0], start = weights[start:end], end
        return replace(self, matrices=tuple(matrices))

    def sweep(self, points: Floats, weights: Floats) -> Sweep:
        return (ArraySweep if self.size <= SMALL_BODY else CompiledSweep)(self.wiring, weights, points)

    def __call__(self, points: Floats, weights: Floats | None = None) -> Floats:
        weights = self.weights if weights is None else weights
        outputs = np.empty((len(self.matrices[-1]), points.shape[1]))
        for start in range(0, points.shape[1], _POINTS_AT_ONCE):
            part = slice(start, start + _POINTS_AT_ONCE)
            outputs[:, part] = self.sweep(points[:, part], weights).outputs
        return outputs

    def jacobian(self, points: Floats, scales: Floats, weights: Floats) -> Floats:
        """`scales` times the derivatives of the outputs, with the axes weight, output and point."""
        jacobian = np.empty((self.size, *scales.shape))
        self.sweep(points, weights).fill_jacobian(scales, jacobian)
        return jacobian

    def hidden(self, layer: int, points: Floats) -> Floats:
        """What `layer` reads at the points."""
        if layer == 0:
            return points
        width = len(self.matrices[layer - 1])
        return Body(
            (*self.matrices[:layer], np.eye(width, width + 1, 1)), self.activations[:layer], self.passing[:layer]
        )(points)

    def with_neuron(self, layer: int, row: Floats) -> "Body":
        """The same function, all but exactly, with one more neuron in a hidden layer."""
        matrices = list(self.matrices)
        matrices[layer] = np.vstack([matrices[layer], row])
        matrices[layer + 1] = np.hstack([matrices[layer + 1], np.full((len(matrices[layer + 1]), 1), _FAINT)])
        return replace(self, matrices=tuple(matrices))

    def with_output_signs(self, signs: dict[int, int]) -> "Body":
        """Those outputs' weights that have the other sign become faint."""
        last = self.matrices[-1].copy()
        for output, sign in signs.items():
            last[output, 1:][sign * last[output, 1:] < 0] = sign * _FAINT
        return replace(self, matrices=(*self.matrices[:-1], last))

    def tidied(self) -> "Body":
        """Without the neurons that nothing reads, and those that read nothing, whose constant goes into the biases."""
        matrices, passing = [matrix.copy() for matrix in self.matrices], list(self.passing)
        layers = range(len(self.activations))
        for layer in (*layers, *reversed(layers)):
            own, after = matrices[layer], matrices[layer + 1]
            constant = ~own[:, 1:].any(axis=1)
            keep = np.asarray(~constant & after[:, 1:].any(axis=0))
            if keep.all():
                continue
            current = Body(tuple(matrices), self.activations, tuple(passing))
            values = current.hidden(layer + 1, np.zeros((matrices[0].shape[1] - 1, 1)))[:, 0]
            after[:, 0] += after[:, 1:][:, constant] @ values[constant]
            matrices[layer], matrices[layer + 1] = own[keep], after[:, np.r_[True, keep]]
            passing[layer] = int(keep[: passing[layer]].sum())
        return Body(tuple(matrices), self.activations, tuple(passing))


def random_body(
    inputs: int, widths: list[int], outputs: int, activations: tuple[str, ...], passing: int, rng: np.random.Generator
) -> Body:
    matrices = [
        rng.normal(size=(after, before + 1)) / np.sqrt(before + 1)
        for before, after in pairwise([inputs, *widths, outputs])
    ]
    matrices[-1] *= 0.3
    return Body(tuple(matrices), activations, (passing,) * len(widths))
