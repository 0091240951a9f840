"""A property of a network, as the set of inputs and outputs that must not occur. All numbers are exact."""

import math
import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from typing import Literal, SupportsFloat

from provenet.core.errors import ProvenetError

Numbers = Iterable[SupportsFloat | str]
Terms = tuple[tuple[int, Fraction], ...]
Role = Literal["input", "hidden", "output"]


@dataclass(frozen=True)
class Constraint:
    """The inequality `inputs . x + outputs . y + constant <= 0`, or `< 0` if strict. Terms are (index, weight)."""

    inputs: Terms
    outputs: Terms
    constant: Fraction
    strict: bool = False

    def excess(self, x: Sequence[Fraction], y: Sequence[Fraction]) -> Fraction:
        """The left-hand side."""
        terms = [weight * x[index] for index, weight in self.inputs]
        return sum(terms + [weight * y[index] for index, weight in self.outputs], self.constant)

    def admits(self, excess: Fraction | float) -> bool:
        return excess < 0 if self.strict else excess <= 0


Clause = tuple[Constraint, ...]


@dataclass(frozen=True)
class Case:
    """The points of a closed box at which all constraints of at least one clause hold.

    A box with a lower end above its upper end is empty. A clause without constraints always holds.
    """

    lower: tuple[Fraction, ...]
    upper: tuple[Fraction, ...]
    clauses: tuple[Clause, ...]


@dataclass(frozen=True)
class Tensor:
    """As VNN-LIB 2.0 declares it. An `initialized` input is no variable: its `default` is in the model."""

    name: str
    role: Role
    element_type: str
    shape: tuple[int, ...]
    onnx_name: str | None = None
    initialized: bool = False
    default: tuple[float, ...] = ()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def element(self, position: int) -> str:
        """The name of an entry, counted in C order.

        >>> Tensor("X", "input", "real", (2, 3)).element(4)
        'X[1, 1]'
        """
        indices = []
        for size in reversed(self.shape):
            position, index = divmod(position, size)
            indices.append(index)
        return self.name + (str(indices[::-1]) if indices else "")


@dataclass(frozen=True)
class Interface:
    """A network as VNN-LIB 2.0 declares it. `equal_to` names an earlier one that has the same model."""

    name: str
    tensors: tuple[Tensor, ...]
    equal_to: str | None = None

    @property
    def inputs(self) -> list[Tensor]:
        return [each for each in self.tensors if each.role == "input" and not each.initialized]

    @property
    def outputs(self) -> list[Tensor]:
        """Hidden tensors are among them."""
        return [each for each in self.tensors if each.role != "input"]


@dataclass(frozen=True)
class Property:
    """The union of the cases. It is "sat" if some input lies in one of them, and "unsat" if none does.

    `empty_boxes` counts the alternatives that its text has beside these, and `emptiness` says why one is empty.
    A text in VNN-LIB 2.0 declares `networks`, whose inputs and whose outputs stand side by side. Where it makes some
    of their inputs equal, `variables` gives for each of them its place among the property's inputs.
    """

    inputs: int
    outputs: int
    cases: tuple[Case, ...]
    empty_boxes: int = 0
    emptiness: str = ""
    networks: tuple[Interface, ...] = field(default=(), compare=False)
    variables: tuple[int, ...] | None = None

    @classmethod
    def from_arrays(cls, lower: Numbers, upper: Numbers, weight: Iterable[Numbers], bound: Numbers) -> "Property":
        """The unwanted case that an input from `lower` to `upper` has outputs y with `weight @ y <= bound` in all rows.

        Every number is taken exactly: 0.1 is that float, and the text "0.1" or a `Fraction` is one tenth.

        >>> Property.from_arrays([-1], [2], weight=[[1, -1]], bound=[0]).outputs
        2
        """
        try:
            low, high, bounds, *rows = (_exact(values) for values in (lower, upper, bound, *weight))
        except (TypeError, ValueError, ArithmeticError) as error:
            raise ProvenetError(f"a property takes three vectors and a matrix of finite numbers: {error}") from error
        if not low or len(low) != len(high) or any(a > b for a, b in zip(low, high, strict=True)):
            raise ProvenetError("a property needs a lower and an upper end for each input, in that order")
        if len(rows) != len(bounds) or len(set(map(len, rows))) != 1 or not all(map(any, rows)):
            raise ProvenetError("a property needs a row of weights for each bound: one for each output, not all zero")
        terms = (tuple((index, value) for index, value in enumerate(row) if value) for row in rows)
        clause = tuple(Constraint((), outputs, -most) for outputs, most in zip(terms, bounds, strict=True))
        return cls(len(low), len(rows[0]), (Case(low, high, (clause,)),))


def _exact(values: Numbers) -> tuple[Fraction, ...]:
    if isinstance(values, str):
        raise TypeError(f"{values!r} is no vector")
    plain = (int(x) if isinstance(x, numbers.Integral) else x for x in values)
    return tuple(Fraction(x if isinstance(x, str | int | Fraction | Decimal) else float(x)) for x in plain)
