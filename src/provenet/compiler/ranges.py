"""Find a range for every value: tight enough to keep blocks small, and clear of the poles of what reads it."""

import math
from collections.abc import Sequence

from provenet.blocks.block import Span
from provenet.blocks.value import LARGEST
from provenet.compiler.decompose import Operation
from provenet.compiler.enclosures import Enclosures
from provenet.core.box import Box
from provenet.core.errors import LimitError
from provenet.formula.descent import FULL_EFFORT, Descent, Ranges
from provenet.formula.enclosure import enclose
from provenet.formula.expression import Expr
from provenet.numerics.interval import Interval, Unbounded

_FIRST_EFFORT = FULL_EFFORT // 100
_SEARCH_WORK = 10
_EVERYTHING = -math.inf, math.inf


def find_spans(operations: Sequence[Operation], box: Box, enclosures: Enclosures) -> list[Span]:
    """Spans of the inputs, then of the operations."""
    spans: list[Span] = list(zip(box.lower, box.upper, strict=True))
    ranges = dict(enumerate(spans))
    variables = [frozenset([index]) for index in ranges] + [operation.meaning.variables for operation in operations]
    # Interval arithmetic overestimates only where two arguments share a variable.
    loose = [False] * len(box)

    def tighten(index: int, effort: int, gap: float) -> Span:
        """Search the whole subexpression, and return the part of its span that is known to be attained."""
        if index < len(box):
            return spans[index]
        outer, inner = _search(operations[index - len(box)].meaning, ranges, effort, gap, enclosures)
        spans[index] = max(spans[index][0], outer[0]), min(spans[index][1], outer[1])
        return inner

    for number, operation in enumerate(operations):
        enclosures.progress(f"Finding range {number + 1:,} of {len(operations):,}")
        args = operation.args
        if operation.kind in ("square", "product", "function", "norm", "wave"):
            for arg in args:
                if loose[arg]:
                    tighten(arg, _FIRST_EFFORT, 0.01)
        if operation.offset:
            # Its own factors are affine in the inputs, so they give a far better range than its arguments.
            span = _natural(operation.meaning, spans)
        else:
            span = _image(operation, [spans[arg] for arg in args], enclosures)
        effort = _FIRST_EFFORT
        while operation.kind == "function" and effort < FULL_EFFORT and (loose[args[0]] or math.isinf(_width(span))):
            if math.isfinite(_width(span)):
                attained = _image(operation, [tighten(args[0], 0, 0)], enclosures)
                if _width(span) <= 1.5 * _width(attained):
                    break
            effort = min(4 * effort, FULL_EFFORT)
            tighten(args[0], effort, 0)
            span = _image(operation, [spans[args[0]]], enclosures)
        if not max(map(abs, span)) <= LARGEST:
            raise LimitError(
                f"a part of the formula cannot be bounded below the limit of {LARGEST:g} on this box: "
                "it grows too large or comes too close to a pole; narrow the ranges"
            )
        spans.append(span)
        shared = sum(len(variables[arg]) for arg in args) > len(operation.meaning.variables)
        loose.append(loose[args[-1]] if operation.offset else shared or any(loose[arg] for arg in args))
    return spans


def _width(span: Span) -> float:
    return span[1] - span[0]


def _image(operation: Operation, arg_spans: list[Span], enclosures: Enclosures) -> Span:
    if operation.kind in ("function", "kinks"):
        return _search(operation.function, {0: arg_spans[0]}, FULL_EFFORT // 16, 1e-6, enclosures)[0]
    return _natural(operation.function, arg_spans)


def _natural(function: Expr, spans: list[Span]) -> Span:
    try:
        return enclose(function, {k: Interval.of(*spans[k]) for k in function.variables}).floats()
    except Unbounded:
        return _EVERYTHING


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
