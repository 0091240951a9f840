"""Division with remainder by a factor t: the calculus of divided differences, with a rule for each operator.

Every rule is an identity on the whole box. One that needs a quantity to be positive or nonzero proves that first.
"""

from collections.abc import Callable
from typing import NamedTuple

from flint import fmpq

from provenet.core.box import Box
from provenet.core.traversal import post_order
from provenet.formula.domain import Need, holds
from provenet.formula.expression import PI, Expr, add, call, multiply, nodes, number
from provenet.formula.removable.algebra import (
    NOUGHT,
    UNIT,
    evaluated,
    is_zero,
    minus,
    over,
    plus,
    raised,
    times,
    with_args,
)
from provenet.formula.removable.zeros import Zero
from provenet.operators.limits import DividedDifference
from provenet.operators.table import FUNCTIONS

MOST_ORDER, _MOST_POWER, _GROWTH = 12, 64, 100


class NoRule(Exception):
    """No identity is known that does what was asked."""


class Split(NamedTuple):
    """An expression as `remainder` + t `quotient`. The remainder is its value where t = 0."""

    remainder: Expr
    quotient: Expr


class Division:
    def __init__(self, zero: Zero, box: Box) -> None:
        self.t, self.box = zero.t, box
        self._variables = frozenset[int]().union(*(leaf.variables for leaf, _, _ in zero.leaves))
        self._splits: dict[Expr, Split | None] = {leaf: Split(start, slope) for leaf, start, slope in zero.leaves}

    def concerns(self, node: Expr) -> bool:
        return not self._variables.isdisjoint(node.variables)

    def split(self, root: Expr) -> Split | None:
        for node in post_order(
            [root], lambda node: () if node in self._splits or not self.concerns(node) else node.args
        ):
            if node not in self._splits:
                try:
                    self._splits[node] = self._split(node) if self.concerns(node) else Split(node, NOUGHT)
                except (NoRule, ZeroDivisionError):
                    self._splits[node] = None
        return self._splits[root]

    def divided(self, expression: Expr) -> Expr | None:
        """The expression over t, if that leaves no remainder."""
        split = self.split(expression)
        return split.quotient if split and split.quotient != NOUGHT and is_zero(split.remainder) else None

    def factored(self, expression: Expr) -> tuple[int, Expr]:
        """The largest n that is found, and the r, with expression = t^n r."""
        if expression.kind == "sum" and len(expression.args) == 1 and expression.value == 0:
            order, rest = self.factored(expression.args[0])
            return order, add([(expression.weights[0], rest)])
        if expression.kind == "product":
            pairs = zip(expression.args, expression.powers, strict=True)
            parts = [(*(self.factored(arg) if power > 0 else (0, arg)), power) for arg, power in pairs]
            if order := sum(order * power for order, _, power in parts):
                return order, multiply((rest, power) for _, rest, power in parts)
        order = 0
        most_nodes = _GROWTH * len(nodes(expression))
        while (quotient := self.divided(expression)) is not None:
            order, expression = order + 1, quotient
            if order > MOST_ORDER or len(nodes(expression)) > most_nodes:  # it may be zero all around
                raise NoRule
        return order, expression

    def require(self, expression: Expr, needs: Need) -> None:
        if not holds(expression, needs, self.box):
            raise NoRule

    def _split(self, node: Expr) -> Split:
        if node.kind == "product":
            return self._product(node)
        args = [self._known(arg) for arg in node.args]
        if all(arg.quotient == NOUGHT for arg in args):
            return Split(node, NOUGHT)
        remainders = [arg.remainder for arg in args]
        if node.kind == "sum":
            return Split(with_args(node, remainders), add(zip(node.weights, (a.quotient for a in args), strict=True)))
        if node.kind in _SPELLED:
            if node.kind == "power":
                self.require(node.args[0], "positive")
            quotient = self._known(_SPELLED[node.kind](*node.args)).quotient
        elif len(args) == 1:
            quotient = times(args[0].quotient, self._difference_quotient(node, remainders[0]))
        else:
            raise NoRule
        return Split(evaluated(with_args(node, remainders)), quotient)

    def _known(self, node: Expr) -> Split:
        if (split := self.split(node)) is None:
            raise NoRule
        return split

    def _product(self, node: Expr) -> Split:
        factors = list(zip(node.args, node.powers, strict=True))
        for index, (base, power) in enumerate(factors):
            if power > 0 and (quotient := self.divided(base)) is not None:
                others = factors[:index] + factors[index + 1 :]
                return Split(NOUGHT, times(quotient, raised(base, power - 1), multiply(others)))
        # u v - u0 v0 = (u - u0) v + u0 (v - v0)
        remainder, quotient = UNIT, NOUGHT
        for base, power in factors:
            part = self._power(base, power)
            quotient = plus(times(quotient, raised(base, power)), times(remainder, part.quotient))
            remainder = times(remainder, part.remainder)
        return Split(remainder, quotient)

    def _power(self, u: Expr, power: int) -> Split:
        u0, u1 = self._known(u)
        if u1 == NOUGHT:
            return Split(raised(u, power), NOUGHT)
        if (n := abs(power)) > _MOST_POWER:
            raise NoRule
        quotient = times(u1, plus(*(times(raised(u, k), raised(u0, n - 1 - k)) for k in range(n))))
        if power < 0:
            self.require(u0, "nonzero")
            quotient = -times(quotient, raised(u, power), raised(u0, power))
        return Split(raised(u0, power), quotient)

    def _difference_quotient(self, node: Expr, u0: Expr) -> Expr:
        """(g(u) - g(u0)) / (u - u0), for the node g(u)."""
        u, step = node.args[0], minus(node.args[0], u0)

        def at(function: str) -> Expr:
            return evaluated(call(function, u0))

        match node.kind:
            case "exp":
                return times(at("exp"), _quotient("exp", step))
            case "sin" | "sinh":
                even = node.kind.replace("sin", "cos")
                return plus(times(at(node.kind), _quotient(even, step)), times(at(even), _quotient(node.kind, step)))
            case "cos" | "cosh":
                odd = node.kind.replace("cos", "sin")
                slope = at(odd) if odd == "sinh" else -at(odd)
                return plus(times(at(node.kind), _quotient(node.kind, step)), times(slope, _quotient(odd, step)))
            case "log":
                self.require(u, "positive")
                self.require(u0, "positive")
                return over(_quotient("log1p", minus(over(u, u0), UNIT)), u0)
            case "sqrt" | "cbrt":
                if node.kind == "sqrt":
                    self.require(u, "never negative")
                self.require(u0, "positive")
                root = at(node.kind)
                if node.kind == "sqrt":
                    return over(UNIT, plus(node, root))
                return over(UNIT, plus(raised(node, 2), times(node, root), raised(root, 2)))
            case "atan" if not is_zero(u0):
                self.require(scale := plus(UNIT, times(u, u0)), "positive")
                return over(_quotient("atan", over(step, scale)), scale)
        if is_zero(u0):
            if node.kind in ("atan", "asin"):
                return _quotient(node.kind, u)
            if node.kind == "erf":
                return over(times(number(2), _quotient("gauss", u)), call("sqrt", PI))
            if isinstance(function := FUNCTIONS[node.kind], DividedDifference) and function.repeats == 1:
                return _quotient(function.of, u, function.zeros + 1)
        raise NoRule


def _quotient(germ: str, u: Expr, zeros: int = 1) -> Expr:
    return call(DividedDifference(germ, zeros).name, u)


def _log1p(u: Expr) -> Expr:
    return call("log", plus(UNIT, u))


# Functions that are divided in terms of others.
_SPELLED: dict[str, Callable[..., Expr]] = {
    "power": lambda u, p: call("exp", times(p, call("log", u))),
    "tan": lambda u: over(call("sin", u), call("cos", u)),
    "tanh": lambda u: over(call("sinh", u), call("cosh", u)),
    "sigmoid": lambda u: over(UNIT, plus(UNIT, call("exp", -u))),
    "softplus": lambda u: _log1p(call("exp", u)),
    "silu": lambda u: times(u, call("sigmoid", u)),
    "expm1": lambda u: minus(call("exp", u), UNIT),
    "log1p": _log1p,
    "erfc": lambda u: minus(UNIT, call("erf", u)),
    "asinh": lambda u: call("log", plus(u, call("sqrt", plus(UNIT, raised(u, 2))))),
    "atanh": lambda u: add([(fmpq(1, 2), _log1p(u)), (fmpq(-1, 2), _log1p(-u))]),
}
