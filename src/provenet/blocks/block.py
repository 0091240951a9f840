"""What the certifier asks of a block.

An error passes through a block by the block's slope, not by that of the function which it fits. The root has no
Lipschitz constant at 0, but its polyline does.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from flint import fmpq

from provenet.blocks.circuit import Circuit
from provenet.blocks.value import Value
from provenet.core.errors import CheckError
from provenet.formula.expression import Expr
from provenet.formula.piecewise import Piecewise
from provenet.numerics.rounding import exact

Span = tuple[float, float]

# Bounds the distance of a piecewise polynomial from a function, by a Taylor table that is within a goal of that.
Measure = Callable[[Piecewise, Expr, float], float]


class Block:
    """A function of its arguments, and a circuit for it with a stated error.

    Saved traces name blocks by `kind` and are replayed weight for weight. So the circuit that a released kind emits
    must never change: a better construction is a new kind.
    """

    kind: ClassVar[str]

    def meaning(self) -> Expr:
        """The function that it stands for, in variables 0, 1, ... for its arguments."""
        raise NotImplementedError

    def verify(self, arg_spans: Sequence[Span], span: Span, measure: Measure) -> None:
        """Raise `CheckError` unless its stated numbers hold, given true ranges of its arguments and its result."""

    def emit(self, circuit: Circuit, *args: Value) -> Value:
        raise NotImplementedError


@dataclass(frozen=True)
class Fit(Block):
    """A piecewise polynomial that is within `error` of `function`, as a Taylor table with slack `goal` shows."""

    function: Expr
    error: float
    goal: float

    def meaning(self) -> Expr:
        return self.function

    def piecewise(self) -> Piecewise:
        """What the circuit would compute if its squares were exact."""
        raise NotImplementedError

    def verify(self, arg_spans: Sequence[Span], span: Span, measure: Measure) -> None:
        fit, ((least, most),) = self.piecewise(), arg_spans
        low, high = fit.edges[[0, -1]].tolist()
        if not low <= least <= most <= high:
            raise CheckError("a fitted block does not cover the range of its argument")
        if not measure(fit, self.function, self.goal) <= self.error:
            raise CheckError("a fitted block is further from its function than it states")

    def _fitted(self, total: Value, inherited: fmpq, **entries: Any) -> Value:
        """From the value of the piecewise polynomial, and what the argument's error adds to that."""
        value = Value(total.form, total.low, total.high, total.error + exact(self.error) + inherited)
        return value.by("fit", function=self.function, error=self.error, **entries)
