"""Find a range for every value: tight enough to keep blocks small, and clear of the poles of what reads it."""

import math
from collections.abc import Callable, Sequence

from provenet.blocks.block import Span
from provenet.blocks.value import LARGEST
from provenet.compiler.enclosures import Enclosures, natural_span
from provenet.compiler.plan.operation import Kind, Operation
from provenet.core.box import Box
from provenet.core.errors import LimitError
from provenet.formula.descent import FULL_EFFORT, Descent, Ranges
from provenet.formula.expression import Expr, variable

_FIRST_EFFORT = FULL_EFFORT // 100
_SEARCH_WORK = 10
_EVERYTHING = -math.inf, math.inf


def find_spans(operations: Sequence[Operation], box: Box, enclosures: Enclosures) -> list[Span]:
    """Spans of the inputs, then of the operations."""
    known = _Spans(box, enclosures)
    for number, operation in enumerate(operations):
        enclosures.progress(f"Finding range {number + 1:,} of {len(operations):,}")
        span = RULES[operation.kind](operation, known)
        if not max(map(abs, span)) <= LARGEST:
            raise LimitError(
                f"a part of the formula cannot be bounded below the limit of {LARGEST:g} on this box: "
                "it grows too large or comes too close to a pole; narrow the ranges"
            )
        known.append(operation, span)
    return known.spans


def lone_curve_spans(operations: Sequence[Operation], box: Box) -> list[Span] | None:
    """Those of interval arithmetic, if there is only one curve and they are bounded.

    No other block then grows with the curve's range, which is not worth a search.
    """
    curves = [each.kind for each in operations if each.kind not in (Kind.AFFINE, Kind.CONSTANT)]
    if len(box) > 1 or curves not in ([Kind.FUNCTION], [Kind.KINKS]):
        return None
    spans: list[Span] = [(box.lower[0], box.upper[0])]
    for operation in operations:
        spans.append(natural_span(operation.function, [spans[arg] for arg in operation.args]))
        if not max(map(abs, spans[-1])) <= LARGEST:
            return None
    return spans


class _Spans:
    """The values so far. Interval arithmetic may overestimate a `loose` one, whose arguments share a variable."""

    def __init__(self, box: Box, enclosures: Enclosures) -> None:
        self.spans: list[Span] = list(zip(box.lower, box.upper, strict=True))
        self.inputs, self.enclosures = dict(enumerate(self.spans)), enclosures
        self.meanings = [variable(index) for index in self.inputs]
        self.loose = [False] * len(box)

    def append(self, operation: Operation, span: Span) -> None:
        args = operation.args
        shared = sum(len(self.meanings[arg].variables) for arg in args) > len(operation.meaning.variables)
        self.loose.append(self.loose[args[-1]] if operation.offset else shared or any(self.loose[arg] for arg in args))
        self.spans.append(span)
        self.meanings.append(operation.meaning)

    def tighten(self, index: int, effort: int, gap: float) -> Span:
        """Search the whole subexpression, and return the part of its span that is known to be attained."""
        if index in self.inputs:
            return self.spans[index]
        outer, inner = _search(self.meanings[index], self.inputs, effort, gap, self.enclosures)
        self.spans[index] = max(self.spans[index][0], outer[0]), min(self.spans[index][1], outer[1])
        return inner

    def tighten_arguments(self, operation: Operation) -> None:
        for arg in operation.args:
            if self.loose[arg]:
                self.tighten(arg, _FIRST_EFFORT, 0.01)

    def image(self, function: Expr, span: Span) -> Span:
        return _search(function, {0: span}, FULL_EFFORT // 16, 1e-6, self.enclosures)[0]


def _natural(operation: Operation, known: _Spans) -> Span:
    return natural_span(operation.function, [known.spans[arg] for arg in operation.args])


def _tightened(operation: Operation, known: _Spans) -> Span:
    """For a block whose size or error grows with the ranges of its arguments."""
    known.tighten_arguments(operation)
    return _natural(operation, known)


def _function(operation: Operation, known: _Spans) -> Span:
    """Its argument is searched harder while that may leave out a pole, or much of its image."""
    known.tighten_arguments(operation)
    function, (arg,) = operation.function, operation.args
    span, effort = known.image(function, known.spans[arg]), _FIRST_EFFORT
    while effort < FULL_EFFORT and (known.loose[arg] or math.isinf(_width(span))):
        if math.isfinite(_width(span)):
            attained = known.image(function, known.tighten(arg, 0, 0))
            if _width(span) <= 1.5 * _width(attained):
                break
        effort = min(4 * effort, FULL_EFFORT)
        known.tighten(arg, effort, 0)
        span = known.image(function, known.spans[arg])
    return span


RULES: dict[Kind, Callable[[Operation, _Spans], Span]] = {
    **dict.fromkeys((Kind.AFFINE, Kind.CONSTANT, Kind.MAXIMUM), _natural),
    **dict.fromkeys((Kind.SCALING, Kind.SQUARE, Kind.PRODUCT, Kind.NORM, Kind.WAVE), _tightened),
    # Its own factors are affine in the inputs, so they give a far better range than its arguments.
    Kind.OFFSET: lambda operation, known: natural_span(operation.meaning, known.spans),
    Kind.KINKS: lambda operation, known: known.image(operation.function, known.spans[operation.args[0]]),
    Kind.FUNCTION: _function,
}


def _width(span: Span) -> float:
    return span[1] - span[0]


def _search(expression: Expr, ranges: Ranges, effort: int, gap: float, enclosures: Enclosures) -> tuple[Span, Span]:
    """A span that holds all values, and one that is attained. They are to differ by `gap` of the latter's width."""
    least, most = enclosures.search(expression, ranges), enclosures.search(-expression, ranges)

    def refine(search: Descent) -> None:
        def settled() -> bool:
            return search.best - search.bound <= gap * max(-most.best - least.best, 0) or search.best < -LARGEST

        before = search.work
        search.run(settled, effort)
        enclosures.spend(_SEARCH_WORK * (search.work - before))

    refine(least)
    refine(most)
    if min(least.best, most.best) < -LARGEST:
        return _EVERYTHING, _EVERYTHING
    outer = least.bound, 0.0 - most.bound
    low, high = sorted((least.best, -most.best))
    return outer, (low, high) if math.isfinite(high - low) else outer
