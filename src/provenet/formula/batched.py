"""Enclosures of an expression and of its gradient on many boxes at once, in float64."""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import accumulate, repeat
from operator import add, mul
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from provenet.formula.enclosure import enclose, has_cases
from provenet.formula.expression import Expr, nodes
from provenet.numerics.array_types import Floats
from provenet.numerics.interval import Unbounded
from provenet.numerics.spans import Spans
from provenet.operators.table import FUNCTIONS

_ONE = Spans.of(1)
_Boxes: TypeAlias = bool | NDArray[np.bool_]


class BatchedFormula:
    """Make it under `working_precision`; after that it needs no Arb, and threads may share it."""

    def __init__(self, expression: Expr) -> None:
        self._order = nodes(expression)
        self._constants: dict[Expr, Spans] = {}
        self._weights = {node: [Spans.of(each) for each in (*node.weights, node.value)] for node in self._order}
        for node in self._order:
            if not node.variables:
                try:
                    self._constants[node] = Spans(*map(np.float64, enclose(node, {}).floats()))
                except Unbounded:
                    if not has_cases(self._order):
                        raise
                    # Its branch may never be read.
                    self._constants[node] = Spans(np.float64("nan"), np.float64("nan"))
        self.trusts_library = any(
            node.variables
            and (node.kind not in ("variable", "sum", "product", "max", "abs", "where") or _has_powers(node))
            for node in self._order
        )
        self.cost = sum(1 + len(node.args) for node in self._order)

    def values(self, lower: Floats, upper: Floats) -> Spans:
        """Arrays of shape (boxes,), for boxes of shape (boxes, variables)."""
        root = self._all_values(lower, upper)[self._order[-1]]
        return Spans(*(np.broadcast_to(end, len(lower)) for end in (root.low, root.high)))

    def gradients(self, lower: Floats, upper: Floats) -> Spans:
        """Arrays of the boxes' shape, by reverse accumulation. They hold every difference quotient, also at kinks.

        They are NaN along an axis where the expression may jump.
        """
        values, adjoints = self._all_values(lower, upper), {self._order[-1]: _ONE}
        # The boxes on which a node is read, if not all. Elsewhere its slopes may be NaN, and must not count.
        read: dict[Expr, _Boxes] = {self._order[-1]: True}
        result = Spans(np.zeros_like(lower), np.zeros_like(lower))
        for node in reversed(self._order):
            if node.kind == "variable":
                result.low[:, node.powers[0]], result.high[:, node.powers[0]] = adjoints[node].low, adjoints[node].high
            elif node.variables:
                slopes = self._slopes(node, [values[arg] for arg in node.args], values[node])
                needed: Iterable[_Boxes] = _needed(values[node.args[0]]) if node.kind == "where" else repeat(True)
                for arg, slope, boxes in zip(node.args, slopes, needed, strict=False):
                    term, boxes = adjoints[node] * slope, read[node] & boxes
                    if boxes is not True:
                        term = Spans(np.where(boxes, term.low, 0.0), np.where(boxes, term.high, 0.0))
                    read[arg] = read.get(arg, False) | boxes
                    adjoints[arg] = adjoints[arg] + term if arg in adjoints else term
        return result

    def _all_values(self, lower: Floats, upper: Floats) -> dict[Expr, Spans]:
        values = dict(self._constants)
        for node in self._order:
            if node.kind == "variable":
                values[node] = Spans(lower[:, node.powers[0]], upper[:, node.powers[0]])
            elif node.variables:
                values[node] = self._value(node, [values[arg] for arg in node.args])
        return values

    def _value(self, node: Expr, args: Sequence[Spans]) -> Spans:
        match node.kind:
            case "sum":
                return reduce(add, map(mul, self._weights[node], args), self._weights[node][-1])
            case "product":
                return reduce(mul, (arg**power for arg, power in zip(args, node.powers, strict=True)))
            case "power":
                return args[0].real_power(args[1])
            case "max":
                return Spans(reduce(np.maximum, (a.low for a in args)), reduce(np.maximum, (a.high for a in args)))
            case "where":
                (open_, first, _), (_, a, b) = _needed(args[0]), args
                low, high = np.where(first, a.low, b.low), np.where(first, a.high, b.high)
                return Spans(
                    np.where(open_, np.minimum(low, b.low), low), np.where(open_, np.maximum(high, b.high), high)
                )
        return FUNCTIONS[node.kind].spans(args[0])

    def _slopes(self, node: Expr, args: Sequence[Spans], value: Spans) -> list[Spans]:
        match node.kind:
            case "sum":
                return self._weights[node]
            case "product":
                factors = [arg**power for arg, power in zip(args, node.powers, strict=True)]
                before = accumulate(factors[:-1], mul, initial=_ONE)
                after = reversed(list(accumulate(factors[:0:-1], mul, initial=_ONE)))
                return [
                    left * right * arg ** (power - 1) * Spans(float(power), float(power))
                    for arg, power, left, right in zip(args, node.powers, before, after, strict=True)
                ]
            case "power":
                return [args[1] * args[0].real_power(args[1] - _ONE)]
            case "max":
                rivals = [~(arg.high < value.low) for arg in args]
                alone = reduce(add, (1.0 * rival for rival in rivals)) == 1
                return [Spans(1.0 * (rival & alone), 1.0 * rival) for rival in rivals]
            case "where":
                share = Spans(np.where(_needed(args[0])[0], 0.0, 1.0), 1.0)
                return [Spans(np.nan, np.nan), share, share]
        return [FUNCTIONS[node.kind].slope(args[0], value)]


def _needed(test: Spans) -> tuple[NDArray[np.bool_], ...]:
    """The boxes on which a "where" node depends on its test, on its first branch and on its second."""
    first, second = ~np.less(test.high, 0), ~np.greater_equal(test.low, 0)
    return first & second, first, second


def _has_powers(node: Expr) -> bool:
    return node.kind == "product" and any(power != 1 for power in node.powers)
