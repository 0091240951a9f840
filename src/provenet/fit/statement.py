"""From a formula, an equation and a condition as typed, to the problem that is fitted and proved."""

from dataclasses import dataclass, replace
from typing import Literal

from provenet.core.box import Box
from provenet.core.errors import ProvenetError
from provenet.core.proof import Precision
from provenet.core.shapes import Shape
from provenet.core.text import listed
from provenet.fit.proof.problem import Problem
from provenet.formula.parser import Formula, parse, parse_domain, parse_equation
from provenet.formula.removable import limits_taken, without_removable_singularities


@dataclass(frozen=True)
class Statement:
    """All that a file keeps of a problem. With `unknowns`, the `formula` is one equation for each."""

    formula: str
    box: Box
    precision: Precision
    unknowns: Box | None = None
    where: tuple[str, ...] = ()
    shapes: tuple[Shape, ...] = ()
    side: Literal["above", "below"] | None = None

    def problem(self) -> Problem:
        """Call it under `working_precision`, as the other methods."""
        where = parse_domain(self.where, self.box.names, self._terms)
        return Problem(self._extended(), self.box, self.precision, self.unknowns, where, self.shapes, self.side)

    def output_names(self) -> tuple[str, ...]:
        return self._written().output_names(self.box.names) if self.unknowns is None else self.unknowns.names

    def limits(self) -> tuple[str, ...]:
        """A sentence for each part of the formula that stands for its limit."""
        return limits_taken(self._written(), self._extended())

    @property
    def subject(self) -> str:
        """What f is, in the words of a certificate."""
        where = f", on the points where {' and '.join(f'({text})' for text in self.where)}" * bool(self.where)
        if self.unknowns is None:
            return f"f = {self.formula}{where}"
        sides = zip(self.unknowns.names, self.unknowns.lower, self.unknowns.upper, strict=True)
        ranges = ", ".join(f"{name} in [{low!r}, {high!r}]" for name, low, high in sides)
        return f"f is the root of {self.formula} with {ranges}{where}"

    @property
    def _terms(self) -> str | None:
        """The text whose named terms a condition may read. An equation's may depend on the unknowns."""
        return self.formula if self.unknowns is None else None

    def _variables(self) -> Box:
        box, unknowns = self.box, self.unknowns
        if unknowns is None:
            return box
        if both := sorted(set(box.names) & set(unknowns.names)):
            raise ProvenetError(f"{listed(both)} is in both `on=` and `solve=`; a variable is an input or an unknown")
        return Box(box.lower + unknowns.lower, box.upper + unknowns.upper, box.names + unknowns.names)

    def _written(self) -> Formula:
        if self.unknowns is None:
            return parse(self.formula, self.box.names)
        equations = parse_equation(self.formula, self._variables().names)
        if len(equations.outputs) != len(self.unknowns):
            counts = f"{len(equations.outputs)} for {len(self.unknowns)}"
            raise ProvenetError(f"there must be one equation for each unknown in `solve=`, not {counts}")
        read = frozenset[int]().union(*(output.variables for output in equations.outputs))
        if unread := [name for index, name in enumerate(self.unknowns.names, len(self.box)) if index not in read]:
            raise ProvenetError(f"the equation does not depend on {listed(unread)}, so it cannot be solved for that")
        return replace(equations, names=None)

    def _extended(self) -> Formula:
        return without_removable_singularities(self._written(), self._variables())
