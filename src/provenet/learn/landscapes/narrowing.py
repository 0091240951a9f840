"""With fewer points than inputs, the Hessian on fewer parameters.

The risk sees a row of the first weight only through its part in the span of the points, as in Theorem 11.7 of Petersen
and Zech. So the Hessian vanishes off that span, and on it is that of a network with one input for each point.
"""

from dataclasses import dataclass

import numpy as np

from provenet.learn.landscapes.products import Products
from provenet.learn.training.affine_maps import DenseMap
from provenet.learn.training.backpropagation import Risk
from provenet.network.layer import Layer
from provenet.network.network import Network
from provenet.numerics.array_types import Floats


@dataclass(frozen=True)
class Narrowed:
    """`basis` has orthonormal columns that span the points, and `scales` takes parameters to stored numbers."""

    products: Products
    basis: Floats
    scales: Floats

    @classmethod
    def of(cls, whole: Products, least: int) -> "Narrowed | None":
        """None unless every parameter is free, the gain is worth a QR factorisation, and `least` parameters stay."""
        parameters, x = whole.parameters, whole.risk.x
        block, (first, *others), (m, d) = parameters.blocks[0], parameters.start.layers, x.shape
        scales, dropped = parameters.stored(np.ones(whole.size)), first.outputs * (d - m)
        if not (block and isinstance(block.map, DenseMap)) or len(scales) != whole.size:
            return None
        if dropped < whole.size / 10 or whole.size - dropped <= least or m > 20 * first.outputs:
            return None
        basis, coordinates = np.linalg.qr(x.T)
        layer = Layer(first.weight.to_dense() @ basis, first.bias, first.activation, identity=first.identity)
        risk = Risk(Network([layer, *others]), np.ascontiguousarray(coordinates.T), whole.risk.y, whole.risk.loss)
        return cls(Products(risk), basis, scales[dropped:])

    @property
    def size(self) -> int:
        return self.products.size

    def __call__(self, v: Floats, first: bool, second: bool) -> Floats:
        return self.scales * self.products(self.scales * v, first, second)

    def lifted(self, vectors: Floats) -> Floats:
        """The same rows among all the parameters."""
        shape = self.products.parameters.start.layers[0].weight.shape
        weights, rest = np.split(vectors, [shape[0] * shape[1]], axis=1)
        return np.hstack([(weights.reshape(-1, shape[1]) @ self.basis.T).reshape(len(vectors), -1), rest])
