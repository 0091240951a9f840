"""Operators that `graph.composites` spells in products, curves and sums."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

from provenet.core.errors import ProvenetError
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import namespace
from provenet.operators.multivariate.base import Composite


class Quotient(Composite):
    name = "quotient"

    def value(self, operands: Sequence[Floats]) -> Floats:
        return operands[0] / operands[1]


class RealPower(Composite):
    """a^b for a computed b. Its bounds need a > 0."""

    name = "pow"

    def value(self, operands: Sequence[Floats]) -> Floats:
        return operands[0] ** operands[1]


@dataclass(frozen=True)
class InnerProduct(Composite):
    """An entry of a product of two computed matrices. The `terms` left factors come first, and then the right ones."""

    name = "matmul"
    terms: int

    def value(self, operands: Sequence[Floats]) -> Floats:
        return reduce(add, (a * b for a, b in zip(operands[: self.terms], operands[self.terms :], strict=True)))


@dataclass(frozen=True)
class Standardise(Composite):
    """(x - mean) / sqrt(variance + epsilon) within each run of `size` entries (Ba et al. 2016).

    Unless it is `centred`, the mean is taken as zero (Zhang and Sennrich 2019).

    >>> import numpy as np
    >>> Standardise(2, 0.0).value([np.array([[1.0, 5.0, 3.0, 2.0]])])
    array([[-1.,  1.,  1., -1.]])
    """

    name = "normalisation"
    size: int
    epsilon: float
    centred: bool = True

    def __post_init__(self) -> None:
        if not self.epsilon >= 0:
            raise ProvenetError(f"the epsilon of a normalisation cannot be {self.epsilon:g}")

    def value(self, operands: Sequence[Floats]) -> Floats:
        xp, x = namespace(operands[0]), operands[0].reshape(-1, self.size)
        x = x - xp.mean(x, axis=1)[:, None] if self.centred else x
        return (x / xp.sqrt(xp.mean(x * x, axis=1)[:, None] + self.epsilon)).reshape(operands[0].shape)
