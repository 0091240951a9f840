"""The kinds of operator that a graph takes besides activations. Arrays may be on any device."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from provenet.core.errors import ProvenetError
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
    """A function of `arity` operands that is differentiable, but for the jumps of a staircase."""

    arity: ClassVar[int]
    # Whether its bounds rest on a library's elementary functions.
    trusted: ClassVar[bool] = False

    @abstractmethod
    def value(self, operands: Sequence[Floats]) -> Floats:
        """In float64. Outside its domain it is not finite."""

    def exact(self, operands: Sequence[Floats]) -> Floats:
        """On arrays of fractions."""
        raise ProvenetError(f"{self.name} has no rational values")

    @abstractmethod
    def slopes(self, operands: Sequence[Floats]) -> list[Floats]:
        """The partial derivatives, in plain floats."""

    @abstractmethod
    def range(self, lower: Sequence[Floats], upper: Sequence[Floats]) -> tuple[Floats, Floats]:
        """Bounds on the values, given bounds on each operand. They are not finite if it may leave its domain."""

    @abstractmethod
    def slope_range(self, lower: Sequence[Floats], upper: Sequence[Floats]) -> tuple[list[Floats], list[Floats]]:
        """Bounds on the partial derivatives."""


class Composite(Operator, ABC):
    """One that a graph spells in several nodes."""

    @abstractmethod
    def value(self, operands: Sequence[Floats]) -> Floats:
        """In float64. Outside its domain it is not finite."""
