"""Enclosures of an expression and of its gradient on many boxes at once, in float64.

Arithmetic is rounded outward. NumPy's elementary functions carry no proof, so their values are widened by `ULPS`,
which a test holds against Arb. An end that is NaN means that nothing is known.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import accumulate
from operator import add, mul
from typing import Any

import numpy as np

from provenet.formula.enclosure import enclose
from provenet.formula.expression import Expr, nodes
from provenet.formula.functions import FUNCTIONS
from provenet.numerics.array_types import Floats
from provenet.numerics.spans import ULPS, Spans

_ONE = Spans.of(1)


def _monotone(name: str) -> Callable[[Spans], Spans]:
    return lambda x: Spans.hull(FUNCTIONS[name].sample(x.low), FUNCTIONS[name].sample(x.high), ulps=ULPS)


def _may_hold(x: Spans, phase: float, period: int) -> Any:
    """Whether x may hold (phase + k period) pi for an integer k."""
    first, last = (x.low / np.pi - phase) / period, (x.high / np.pi - phase) / period
    doubt = 2.0**-48 * (1 + np.abs(first) + np.abs(last))
    return ~(np.ceil(first - doubt) > last + doubt)


def _wave(name: str, crest: float) -> Callable[[Spans], Spans]:
    def spans(x: Spans) -> Spans:
        ends = _monotone(name)(x)
        return Spans(np.where(_may_hold(x, crest + 1, 2), -1, ends.low), np.where(_may_hold(x, crest, 2), 1, ends.high))

    return spans


def _sigmoid(x: Spans) -> Spans:
    return (_ONE + _exp(-x.clamp(-700, 700))) ** -1 + Spans(-1e-300, 1e-300)


_exp, _sqrt, _sinh = _monotone("exp"), _monotone("sqrt"), _monotone("sinh")
_sin, _cos = _wave("sin", 0.5), _wave("cos", 0)

# For each function, its values on x, and its slopes given x and those values y.
_RULES: dict[str, tuple[Callable[[Spans], Spans], Callable[[Spans, Spans], Spans]]] = {
    "exp": (_exp, lambda x, y: y),
    "log": (_monotone("log"), lambda x, y: x**-1),
    "sqrt": (_sqrt, lambda x, y: (y + y) ** -1),
    "sin": (_sin, lambda x, y: _cos(x)),
    "cos": (_cos, lambda x, y: -_sin(x)),
    "tan": (lambda x: _monotone("tan")(x).unless(_may_hold(x, 0.5, 1)), lambda x, y: _ONE + y**2),
    "asin": (_monotone("asin"), lambda x, y: _sqrt(_ONE + -(x**2)) ** -1),
    "acos": (_monotone("acos"), lambda x, y: -(_sqrt(_ONE + -(x**2)) ** -1)),
    "atan": (_monotone("atan"), lambda x, y: (_ONE + x**2) ** -1),
    "sinh": (_sinh, lambda x, y: _monotone("cosh")(abs(x))),
    "cosh": (lambda x: _monotone("cosh")(abs(x)), lambda x, y: _sinh(x)),
    "tanh": (_monotone("tanh"), lambda x, y: _ONE + -(y**2)),
    "erf": (_monotone("erf"), lambda x, y: _exp(-(x**2)) * Spans(1.1283791670955123, 1.1283791670955128)),
    "sigmoid": (_sigmoid, lambda x, y: y * (_ONE + -y)),
    "abs": (abs, lambda x, y: Spans(np.where(x.low >= 0, 1.0, -1.0), np.where(x.high < 0, -1.0, 1.0))),
}


class BatchedFormula:
    """Make it under `working_precision`; after that it needs no Arb, and threads may share it."""

    def __init__(self, expression: Expr) -> None:
        self._order = nodes(expression)
        self._constants: dict[Expr, Spans] = {}
        self._weights = {node: [Spans.of(each) for each in (*node.weights, node.value)] for node in self._order}
        for node in self._order:
            if not node.variables:
                self._constants[node] = Spans(*map(np.float64, enclose(node, {}).floats()))
        self.trusts_library = any(
            node.variables and (node.kind not in ("variable", "sum", "product", "max", "abs") or _has_powers(node))
            for node in self._order
        )
        self.cost = sum(1 + len(node.args) for node in self._order)

    def values(self, lower: Floats, upper: Floats) -> Spans:
        """Arrays of shape (boxes,), for boxes of shape (boxes, variables)."""
        root = self._all_values(lower, upper)[self._order[-1]]
        return Spans(*(np.broadcast_to(end, len(lower)) for end in (root.low, root.high)))

    def gradients(self, lower: Floats, upper: Floats) -> Spans:
        """Arrays of the boxes' shape, by reverse accumulation. They hold every difference quotient, also at kinks."""
        values, adjoints = self._all_values(lower, upper), {self._order[-1]: _ONE}
        result = Spans(np.zeros_like(lower), np.zeros_like(lower))
        for node in reversed(self._order):
            if node.kind == "variable":
                result.low[:, node.powers[0]], result.high[:, node.powers[0]] = adjoints[node].low, adjoints[node].high
            elif node.variables:
                slopes = self._slopes(node, [values[arg] for arg in node.args], values[node])
                for arg, slope in zip(node.args, slopes, strict=False):
                    term = adjoints[node] * slope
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
        return _RULES[node.kind][0](args[0])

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
        return [_RULES[node.kind][1](args[0], value)]


def _has_powers(node: Expr) -> bool:
    return node.kind == "product" and any(power != 1 for power in node.powers)
