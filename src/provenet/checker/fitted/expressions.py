"""Taylor models of a formula's nodes. Where a node may have no value on a cell, its span is NaN."""

from collections.abc import Sequence
from functools import reduce
from operator import add, mul

import numpy as np

from ..formula.enclosures import enclose
from ..formula.expression import Expression, nodes
from ..formula.intervals import Interval
from ..timing import keep_time
from .functions import composed, inverse, root
from .models import Model, maximum
from .spans import Span, padded

NO_VALUE = Span.of(np.nan)


def models_of(roots: Sequence[Expression], variables: Sequence[Model]) -> list[Model]:
    known: dict[Expression, Model] = {}
    for node in nodes(*roots):
        keep_time()
        if node.op == "variable":
            known[node] = variables[node.data[0]]
        elif node.variables:
            known[node] = _model(node, [known[arg] for arg in node.args])
        else:
            value = enclose(node, [])
            known[node] = variables[0].constant(Span.of(value) if value else NO_VALUE)
    return [known[node] for node in roots]


def excluded(conditions: Sequence[Expression], variables: Sequence[Model]) -> np.ndarray:
    """Whether some condition fails on all of each cell."""
    fails = [condition.span.high < 1 for condition in models_of(conditions, variables)]
    return reduce(np.logical_or, fails, np.zeros(variables[0].remainder.shape, bool))


def _model(node: Expression, args: list[Model]) -> Model:
    match node.op:
        case "sum":
            constant, *weights = (Span.of(Interval.of(number)) for number in node.data)
            return reduce(add, map(mul, args, weights)) + constant
        case "product":
            return reduce(mul, map(_power, args, node.data))
        case "max":
            return reduce(maximum, args)
        case "abs":
            return maximum(args[0], -args[0]) & Span(0.0, np.inf)
        case "case":
            return _case(*args)
        case "sqrt":
            return root(args[0])
        case "power":
            exponent = enclose(node.args[1], [])
            return composed(exponent, args[0]) if exponent else args[1]
    return composed(node.op, args[0])


def _power(base: Model, power: int) -> Model:
    if power < 0:
        return _power(inverse(base), -power)
    if power == 1:
        return base
    even = _power(base, power // 2).square()
    return even * base if power % 2 else even


def _case(test: Model, a: Model, b: Model) -> Model:
    """Where the test is open, the value is within half their distance of the mean of the branches."""
    mean = (a + b) * 0.5
    hull = Span(np.minimum(a.span.low, b.span.low), np.maximum(a.span.high, b.span.high))
    remainder = padded(mean.remainder + (a - b).span.size / 2)
    either = Model(a.basis, mean.terms, remainder, NO_VALUE.where(np.isnan(test.span.size), hull))
    return a.where(test.span.low >= 0, b.where(test.span.high < 0, either))
