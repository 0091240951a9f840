"""The layers that a proof file speaks of, each composed from a run of a model's operators (docs/proof-format.md)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from provenet.network.rounding import Precision
from provenet.numerics.array_types import Floats


@dataclass(frozen=True)
class ChainLayer:
    """z = W h + b, to within a few roundings of float64. `constants` is the format's B, and `gain` its G.

    Row i of W is `scale[i]` times row `order[i]` of the `matrix`, or of the identity until the layer has met one.
    It is a sum of `products[i]` terms, the entrywise constants after the matrix aside.
    """

    order: NDArray[np.intp]
    products: NDArray[np.intp]
    scale: Floats
    bias: Floats
    constants: Floats
    matrix: Any = None
    shifts: int = 0
    entrywise: int = 0
    permutations: int = 0
    gain: float = 1.0
    relu: bool = False
    droppable: bool = False  # onnxruntime may skip an operator, whose one number is 0 or 1 in float32.

    @classmethod
    def identity(cls, size: int) -> "ChainLayer":
        return cls(np.arange(size), np.ones(size, np.intp), np.ones(size), np.zeros(size), np.zeros(size))

    @property
    def weight(self) -> Any:
        matrix = sparse.eye_array(len(self.scale), format="csr") if self.matrix is None else self.matrix
        return _scaled(matrix[self.order], self.scale[:, None])

    def permuted(self, places: NDArray[np.intp]) -> "ChainLayer":
        rows = ("order", "products", "scale", "bias", "constants")
        return replace(self, permutations=self.permutations + 1, **{name: getattr(self, name)[places] for name in rows})

    def times(self, factor: Floats) -> "ChainLayer":
        scaled = replace(self, scale=self.scale * factor, bias=self.bias * factor)
        return replace(scaled, constants=self.constants * abs(factor))._counting(factor)

    def plus(self, term: Floats) -> "ChainLayer":
        moved = replace(self, bias=self.bias + term, constants=self.constants + abs(term))
        return replace(moved, shifts=self.shifts + (self.matrix is None))._counting(term)

    def negated(self) -> "ChainLayer":
        return replace(self, scale=-self.scale, bias=-self.bias)

    def through(self, matrix: Any) -> "ChainLayer":
        return replace(
            self,
            order=np.arange(matrix.shape[0]),
            scale=np.ones(matrix.shape[0]),
            bias=matrix @ self.bias,
            constants=abs(matrix) @ self.constants,
            matrix=_scaled(matrix, self.scale[None])[:, np.argsort(self.order)],
            products=(1 + self.shifts) * np.maximum((matrix != 0).sum(axis=1), 1),
            gain=self.gain * max(1.0, float(abs(matrix).max())),
        )

    def _counting(self, constant: Floats) -> "ChainLayer":
        return replace(self, entrywise=self.entrywise + 1, gain=self.gain * max(1.0, float(abs(constant).max())))


@dataclass(frozen=True)
class Chain:
    inputs: int
    layers: tuple[ChainLayer, ...]
    precision: Precision

    @property
    def neurons(self) -> int:
        return sum(len(layer.bias) for layer in self.layers)


def _scaled(matrix: Any, factors: Floats) -> Any:
    if (factors == 1).all():
        return matrix
    return sparse.csr_array(matrix * factors) if sparse.issparse(matrix) else matrix * factors
