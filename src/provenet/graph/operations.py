"""Nodes for the operators that are no activations.

Such a node has several blocks of sums, each as long as its values. A value is a signed total of one term from each
block, and so is any plane, so the walks need no more than `gather` and `spread` to pass through it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from provenet.graph.node import Node
from provenet.graph.runtime_errors import RuntimeErrors
from provenet.network import Layer, Sparse
from provenet.network.rounding import Rounding
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import namespace
from provenet.operators.multivariate.base import PiecewiseLinear, Smooth
from provenet.operators.multivariate.product import Product
from provenet.operators.multivariate.staircases import Staircase


class Operation(Node):
    """`operands` has a block of rows for each operand. A row picks one input, or none for the number zero."""

    def __init__(self, layer: Layer, operator: Any, operands: sparse.csr_array, signs: tuple[int, ...]) -> None:
        super().__init__(layer)
        self.operator, self.operands, self.signs = operator, Sparse(operands), signs
        self.outputs = self.width // len(signs)

    def blocks(self, array: Floats) -> list[Floats]:
        return [array[..., start : start + self.outputs] for start in range(0, array.shape[-1], self.outputs)]

    def gather(self, terms: Floats) -> Floats:
        return reduce(
            add, (each if sign > 0 else -each for sign, each in zip(self.signs, self.blocks(terms), strict=True))
        )

    def spread(self, rows: Floats) -> Floats:
        xp = namespace(rows)
        return xp.ascontiguousarray(xp.hstack([rows if sign > 0 else -rows for sign in self.signs]))

    def by_value(self, sizes: Floats) -> Floats:
        return reduce(add, self.blocks(sizes))

    def zero(self, upper: Floats) -> NDArray[np.bool_]:
        return np.zeros(self.outputs, bool)

    def restricted(self, inputs: NDArray[Any], outputs: NDArray[Any]) -> tuple[Node, NDArray[Any]]:
        node = operation(self.operator, self.operands.to_csr()[:, inputs])
        return node.rounded_as(self.rounding), np.arange(self.width)

    def _errors(self, rounding: Rounding) -> RuntimeErrors:
        """A runtime forms no sums for an operator, so only the rounding of the values counts."""
        of_values = replace(rounding, factor=0.0, gain=None, offset=0.0, per_term=0.0)
        return RuntimeErrors.of(of_values, self.weight, np.ones(self.outputs, bool))


class PiecewiseLinearOperation(Operation):
    """Its sums are the arguments of the operator's terms."""

    operator: PiecewiseLinear

    def __init__(self, operator: PiecewiseLinear, operands: sparse.csr_array) -> None:
        signs, weights, constants, kinked = zip(*operator.terms, strict=True)
        length = operands.shape[0] // len(weights[0])
        # Its entries are small whole numbers, so this product does not round.
        weight = Sparse(sparse.kron(np.array(weights), sparse.eye_array(length), format="csr") @ operands)
        bias = np.concatenate([np.full(length, constant, float) for constant in constants])
        # A sum that is always zero would seem unstable by its allowance for rounding.
        vanishes = (np.diff(weight.to_csr().indptr) == 0) & (bias == 0)
        super().__init__(
            Layer(weight, bias, "relu", identity=~np.repeat(kinked, length) | vanishes), operator, operands, signs
        )

    def values(self, z: Floats) -> Floats:
        return self.gather(super().values(z))

    def exact_values(self, x: Sequence[Fraction], watch: Callable[[], None]) -> Sequence[Fraction]:
        return list(self.gather(np.array(super().exact_values(x, watch), object)))


class SmoothOperation(Operation):
    """Its sums are the operands. They are known not to fall below `least`.

    If they are `shared`, they come from a `SharedOperands` node, and are bounded and split there.
    """

    operator: Smooth

    def __init__(self, operator: Smooth, operands: sparse.csr_array, shared: bool = False) -> None:
        super().__init__(Layer(operands, None, "identity"), operator, operands, (1,) * operator.arity)
        self.negative_slope, self.bends = None, np.ones(self.width, bool)
        self.shared, self.least = shared, np.full(self.width, -np.inf)

    def narrowed(self, read: tuple[Floats, Floats], lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """Picking an operand does not round."""
        xp, (least, most) = namespace(lower), map(self.operands.apply, read)
        lower = xp.maximum(xp.where(least > lower, least, lower), self.least)
        return xp.ascontiguousarray(lower), xp.ascontiguousarray(xp.where(most < upper, most, upper))

    def unstable(self, lower: Floats, upper: Floats) -> NDArray[np.bool_]:
        if isinstance(self.operator, Staircase):
            lower, upper = self.operator.range([lower], [upper])
        return (lower < upper) & (not self.shared)

    def restricted(self, inputs: NDArray[Any], outputs: NDArray[Any]) -> tuple[Node, NDArray[Any]]:
        node = type(self)(self.operator, self.operands.to_csr()[:, inputs], self.shared)
        node.least = self.least
        return node.rounded_as(self.rounding), np.arange(self.width)

    def values(self, z: Floats) -> Floats:
        return self.operator.value(self.blocks(z))

    def exact_values(self, x: Sequence[Fraction], watch: Callable[[], None]) -> Sequence[Fraction]:
        return list(self.operator.exact(self.blocks(np.array(super().exact_values(x, watch), object))))

    def slope(self, z: Floats) -> Floats:
        return namespace(z).hstack(self.operator.slopes(self.blocks(z)))


class ProductOperation(SmoothOperation):
    operator: Product


class SharedOperands(Node):
    """Copies of values that many products read, so that each is bounded by lines just once."""

    def unstable(self, lower: Floats, upper: Floats) -> NDArray[np.bool_]:
        return lower < upper

    def restricted(self, inputs: NDArray[Any], outputs: NDArray[Any]) -> tuple[Node, NDArray[Any]]:
        node, neurons = super().restricted(inputs, outputs)
        return SharedOperands(node.layer), neurons


class InnerSums(Node):
    """It alone reads a node of products, and adds up each run of them."""


class SignKeeping(Node):
    """An affine node whose sums are not negative while its inputs are not, however it rounds."""

    def narrowed(self, read: tuple[Floats, Floats], lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        xp = namespace(lower)
        stays = self.magnitudes.apply(xp.where(read[0] >= 0, 0.0, 1.0)) == 0
        return xp.ascontiguousarray(xp.where(stays & (lower < 0), 0.0, lower)), upper


def operation(operator: PiecewiseLinear | Smooth, operands: sparse.csr_array, shared: bool = False) -> Operation:
    if isinstance(operator, Smooth):
        return (ProductOperation if isinstance(operator, Product) else SmoothOperation)(operator, operands, shared)
    return PiecewiseLinearOperation(operator, operands)
