"""What a fitted network is to approximate, and what an attempt to prove that comes to."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from provenet.core.box import Box
from provenet.core.proof import Precision
from provenet.core.shapes import Shape
from provenet.core.tolerance import OutputError
from provenet.formula.parser import Formula
from provenet.formula.predicate import Predicate
from provenet.numerics.array_types import Floats


@dataclass(frozen=True)
class Problem:
    """The function f, on the points of `box` at which `where` holds.

    Without `unknowns`, f is the `formula`, freed of its removable singularities. With them, the formula's variables are
    the inputs and then the unknowns, and f(x) is the point of `unknowns` at which all its outputs are zero.
    The network runs in `precision`, or in exact arithmetic for None, and stays on that `side` of f.
    """

    formula: Formula
    box: Box
    precision: Precision | None = "float64"
    unknowns: Box | None = None
    where: Predicate | None = None
    shapes: tuple[Shape, ...] = ()
    side: Literal["above", "below"] | None = None

    @property
    def variables(self) -> Box:
        """The ranges of the formula's variables."""
        box, more = self.box, self.unknowns or Box((), (), ())
        return Box(box.lower + more.lower, box.upper + more.upper, box.names + more.names)

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of f's entries."""
        return self.formula.output_names(self.box.names) if self.unknowns is None else self.unknowns.names


@dataclass(frozen=True, eq=False)
class Attempt:
    """`status` is "proved"; "refuted", by the first of `worst`; or "undecided", when time or accuracy ran out.

    `worst` has a point of the domain in each row: where the error is largest for its allowance, or a shape fails, or
    the proof got stuck. `reason` says which, and `ratio` is the largest measured share of the tolerance, rounding
    included. The rest is filled only for a proof. `errors` holds for each output, rounding included; `rounding` is the
    part of the largest `upper` that floats may cause; the exact network is at least `lower` off at `witness`.
    `partition` is JSON for the file, and `assumptions` names what was taken on trust.
    """

    status: Literal["proved", "refuted", "undecided"]
    worst: Floats = field(default_factory=lambda: np.empty((0, 0)))
    reason: str = ""
    ratio: float = 0.0
    errors: tuple[OutputError, ...] = ()
    rounding: float = 0.0
    lower: float = 0.0
    witness: tuple[float, ...] | None = None
    partition: dict[str, str] = field(default_factory=dict)
    assumptions: tuple[str, ...] = ()
    cells: int = 0

    @property
    def proved(self) -> bool:
        return self.status == "proved"
