"""A formula as sums, maxima and functions of one argument, each with a proved range.

The compiler cuts it up. Then a chain of functions becomes one, so that all that read one value can share binaries, and
a product becomes squares.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from flint import fmpq

from provenet.blocks.block import Span
from provenet.blocks.forms import ONE
from provenet.compiler.enclosures import Enclosures, natural_span
from provenet.compiler.errors import CannotCompile
from provenet.compiler.plan.decompose import Granularity, decompose
from provenet.compiler.plan.operation import Kind, Operation
from provenet.compiler.plan.ranges import find_spans
from provenet.core.box import Box
from provenet.formula.descent import FULL_EFFORT
from provenet.formula.expression import Expr, add, multiply, substitute, variable
from provenet.numerics.rounding import exact

_T = variable(0)
_SQUARE = multiply([(_T, 2)])
# A search for a range ends within this share of the range, or at this effort.
_GAP, _EFFORT = 0.01, FULL_EFFORT // 16


@dataclass(frozen=True)
class Step:
    """`function` of the values numbered `args`, the inputs first. It may be known to be a product of two `factors`."""

    kind: Kind
    function: Expr
    args: tuple[int, ...]
    span: Span
    factors: tuple[int, ...] = ()


class Steps:
    """The steps by the numbers of their values, and the numbers of the `outputs`. Some steps may have no reader."""

    def __init__(self, outputs: Sequence[Expr], box: Box, enclosures: Enclosures) -> None:
        operations, numbers = decompose(outputs, box, Granularity.COARSE, (), share=False)
        spans = find_spans(operations, box, enclosures)
        self.box, self.enclosures = box, enclosures
        self.steps: dict[int, Step] = {}
        self.spans = spans[: len(box)]
        self.meanings = [variable(index) for index in range(len(box))]
        self._known: dict[tuple[Kind, Expr, tuple[int, ...]], int] = {}
        self._curved = _curved(operations, self.meanings)

        computed, renumbered = list(self.meanings), list(range(len(box)))
        for operation, span in zip(operations, spans[len(box) :], strict=True):
            computed.append(substitute(operation.function, [computed[arg] for arg in operation.args]))
            if computed[-1] != operation.meaning:
                raise CannotCompile("the blocks do not add up to the formula")
            renumbered.append(
                _RULES[operation.kind](self, operation, [renumbered[arg] for arg in operation.args], span)
            )
        self.outputs = [renumbered[index] for index in numbers]
        self.output_spans = [self._searched(f, self.spans[k]) for f, k in zip(outputs, self.outputs, strict=True)]

    def _add(self, step: Step, meaning: Expr | None = None) -> int:
        if (key := (step.kind, step.function, step.args)) not in self._known:
            self._known[key] = len(self.spans)
            self.steps[len(self.spans)] = step
            self.spans.append(step.span)
            self.meanings.append(meaning or substitute(step.function, [self.meanings[arg] for arg in step.args]))
        return self._known[key]

    def _plain(self, operation: Operation, args: list[int], span: Span) -> int:
        return self._add(Step(operation.kind, operation.function, tuple(args), span))

    def _function(self, operation: Operation, args: list[int], span: Span) -> int:
        return self._curve(operation.function, args[0], span)

    def _curve(self, function: Expr, arg: int, span: Span) -> int:
        function, base = self._of_base(function, arg)
        return self._add(Step(Kind.FUNCTION, function, (base,), span))

    def _of_base(self, function: Expr, arg: int) -> tuple[Expr, int]:
        """A function of a value, as one of the first value from which that follows alone."""
        while (step := self.steps.get(arg)) is not None and len(step.args) == 1:
            function, (arg,) = substitute(function, [step.function]), step.args
        return function, arg

    def _scaling(self, operation: Operation, args: list[int], span: Span) -> int:
        return self._add(Step(Kind.SCALING, multiply([(self.meanings[args[0]], 1), (_T, 1)]), (args[1],), span))

    def _product(self, operation: Operation, args: list[int], span: Span) -> int:
        """With the factors scaled to s and t in [-1, 1], 4st = (s + t)^2 - (s - t)^2 = 2((s + t)^2 - s^2 - t^2).

        The second takes one sawtooth less if s and t follow from values that have their binaries anyway.
        """
        (a, ra), (b, rb) = (_centre_and_radius(self.spans[arg]) for arg in args)
        s, t = (add([(1 / r, variable(k))], -c / r) for k, (c, r) in enumerate(((a, ra), (b, rb))))
        squares = [self._square(add([(ONE, s), (ONE, t)]), args)]
        if all(self.meanings[self._of_base(_T, arg)[1]] in self._curved for arg in args):
            own = (substitute(multiply([(each, 2)]), [_T, _T]) for each in (s, t))
            squares += [self._curve(f, arg, (0.0, 1.0)) for f, arg in zip(own, args, strict=True)]
            weights = [ra * rb / 2, -ra * rb / 2, -ra * rb / 2]
        else:
            squares.append(self._square(add([(ONE, s), (-ONE, t)]), args))
            weights = [ra * rb / 4, -ra * rb / 4]
        function = add(((weight, variable(k)) for k, weight in enumerate([b, a, *weights])), -a * b)
        return self._add(Step(Kind.AFFINE, function, (*args, *squares), span, tuple(args)), operation.meaning)

    def _square(self, line: Expr, args: list[int]) -> int:
        span = natural_span(line, [self.spans[arg] for arg in args])
        first, second = (self.meanings[arg] for arg in args)
        if first.variables & second.variables:
            span = self._searched(substitute(line, [first, second]), span)
        total = self._add(Step(Kind.AFFINE, line, tuple(args), span))
        return self._curve(_SQUARE, total, natural_span(_SQUARE, [span]))

    def _searched(self, expression: Expr, known: Span) -> Span:
        """Its range on the box, within one that is known."""
        gap = _GAP * (known[1] - known[0]) / 4
        low, high = (
            self.enclosures.least(side, self.box, lambda bound, best: best - bound <= gap, _EFFORT)
            for side in (expression, -expression)
        )
        return max(known[0], low), min(known[1], -high)


def _curved(operations: Sequence[Operation], inputs: Sequence[Expr]) -> set[Expr]:
    """The values that the formula's own curves will read."""
    bases = list(inputs)
    for operation in operations:
        bases.append(bases[operation.args[0]] if len(operation.args) == 1 else operation.meaning)
    return {bases[each.args[0]] for each in operations if each.kind in (Kind.FUNCTION, Kind.SQUARE)}


def _centre_and_radius(span: Span) -> tuple[fmpq, fmpq]:
    low, high = map(exact, span)
    return (low + high) / 2, (high - low) / 2 or ONE


_RULES: dict[Kind, Callable[[Steps, Operation, list[int], Span], int]] = {
    **dict.fromkeys((Kind.AFFINE, Kind.CONSTANT, Kind.KINKS, Kind.MAXIMUM), Steps._plain),
    **dict.fromkeys((Kind.FUNCTION, Kind.SQUARE), Steps._function),
    Kind.SCALING: Steps._scaling,
    Kind.PRODUCT: Steps._product,
}
