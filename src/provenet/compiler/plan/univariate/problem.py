"""A function of one argument that is to be fitted, and what a way of fitting it would cost."""

from collections.abc import Callable
from dataclasses import dataclass

from provenet.blocks.block import Span
from provenet.compiler.enclosures import Enclosures
from provenet.compiler.plan.choice import BlockOptions, Choice
from provenet.compiler.plan.univariate.knots import Dtype
from provenet.formula.expression import Expr
from provenet.formula.piecewise import Piecewise

# Stated errors exceed the proved ones by this factor, so that another version of Arb can prove them again.
MARGIN = 1.0005


@dataclass(frozen=True)
class FitProblem:
    """`table` is within `goal` of the function. `unit` is the unit roundoff of the network's arithmetic.

    Knots are fitted to the `guide`, which is the table without its jumps, and within `jump` of it.
    """

    function: Expr
    span: Span
    goal: float
    table: Piecewise
    tolerance: float
    options: BlockOptions
    unit: float
    guide: Piecewise
    jump: float
    knot_type: Dtype
    enclosures: Enclosures

    def distance(self, fit: Piecewise) -> float:
        """From the function, over the span."""
        if (fit.edges[0], fit.edges[-1]) != self.span:
            raise ValueError("a fit must cover the span exactly")
        return self.enclosures.distance(fit, self.function, self.goal)


@dataclass(frozen=True)
class Candidate:
    """`pieces` is how many `make` has to fit, or the proof to go through."""

    size: float
    rounding: float
    make: Callable[[], Choice]
    pieces: float = 0.0
