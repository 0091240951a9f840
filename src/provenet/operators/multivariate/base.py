"""The two kinds of operator that a graph takes besides activations. Arrays may be on any device."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from provenet.numerics.array_types import Floats
from provenet.operators.base import Operator


class Term(NamedTuple):
    """`sign` times `weights . operands + constant`, or times the ReLU of that if it is `kinked`. All is exact."""

    sign: int
    weights: tuple[int, ...]
    constant: float | Floats = 0.0
    kinked: bool = True


class PiecewiseLinear(Operator, ABC):
    """A sum of terms, which lines enclose and searches split as they do any ReLU, with a range rule of its own.

    It moves no further than the operand that moves most.
    """

    @property
    @abstractmethod
    def terms(self) -> tuple[Term, ...]: ...

    @abstractmethod
    def range(self, lower: Sequence[Floats], upper: Sequence[Floats]) -> tuple[Floats, Floats]:
        """Bounds on the values, given bounds on each operand."""


class Smooth(Operator, ABC):
    """A differentiable function of `arity` operands."""

    arity: ClassVar[int]

    @abstractmethod
    def value(self, operands: Sequence[Floats]) -> Floats:
        """In floats, or exactly on arrays of fractions."""

    @abstractmethod
    def slopes(self, operands: Sequence[Floats]) -> list[Floats]:
        """The partial derivatives, in plain floats."""

    @abstractmethod
    def range(self, lower: Sequence[Floats], upper: Sequence[Floats]) -> tuple[Floats, Floats]:
        """Bounds on the values, given bounds on each operand."""

    @abstractmethod
    def slope_range(self, lower: Sequence[Floats], upper: Sequence[Floats]) -> tuple[list[Floats], list[Floats]]:
        """Bounds on the partial derivatives."""

    @abstractmethod
    def planes(self, lower: Sequence[Floats], upper: Sequence[Floats]) -> list[list[tuple[list[Floats], Floats]]]:
        """Two planes below and two above, as slopes and an intercept. The intercept may be off by a few roundings."""
