"""A property of a network, as the set of inputs and outputs that must not occur. All numbers are exact."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

Terms = tuple[tuple[int, Fraction], ...]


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
class Property:
    """The union of the cases. It is "sat" if some input lies in one of them, and "unsat" if none does.

    `empty_boxes` counts the alternatives that its text has beside these, and `emptiness` says why one is empty.
    """

    inputs: int
    outputs: int
    cases: tuple[Case, ...]
    empty_boxes: int = 0
    emptiness: str = ""
