"""Moduli of continuity, as sums of Hölder terms, and the calculus that proves one for an expression."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from provenet.core.box import Box
from provenet.core.traversal import post_order
from provenet.formula.derivative import NotDifferentiable, outer_slope
from provenet.formula.enclosure import enclose
from provenet.formula.expression import Expr, call, variable
from provenet.formula.extent import greatest, magnitude, steepest
from provenet.numerics.environment import working_precision
from provenet.numerics.rounding import SAFETY, TINY, up
from provenet.operators.table import FUNCTIONS


class Term(NamedTuple):
    """`constant` times the Euclidean length of a step along `axes`, to the power `exponent` in (0, 1]."""

    constant: float
    axes: tuple[int, ...]
    exponent: float

    def at(self, steps: Sequence[float]) -> float:
        length = math.hypot(*(steps[axis] for axis in self.axes))
        return self.constant * (length**self.exponent + TINY) * SAFETY + TINY


@dataclass(frozen=True)
class Modulus:
    """|g(x) - g(y)| <= modulus(steps), for all x and y in a box with |x_i - y_i| <= steps_i.

    >>> round(Modulus((Term(2.0, (0, 1), 1.0),))([3, 4]), 6)
    10.0
    """

    terms: tuple[Term, ...]

    def __call__(self, steps: Sequence[float]) -> float:
        return sum(term.at(steps) for term in self.terms) * SAFETY

    @property
    def exponent(self) -> float:
        """The Hölder exponent."""
        return min((term.exponent for term in self.terms), default=1.0)


def prove_modulus(expression: Expr, box: Box) -> Modulus | None:
    """Lipschitz constants axis by axis where they exist. Roots pass a modulus on by |a^p - b^p| <= |a - b|^p.

    >>> from provenet.formula.parser import parse
    >>> prove_modulus(parse("sin(abs(x)^0.25)", ["x"]).outputs[0], Box((-1.0,), (1.0,), ("x",))).exponent
    0.25
    """
    terms: list[Term] = []
    for axis in sorted(expression.variables):
        terms += [Term(constant, (axis,), exponent) for exponent, constant in _along(expression, axis, box).items()]
    return Modulus(tuple(terms)) if all(math.isfinite(term.constant) for term in terms) else None


def _along(expression: Expr, axis: int, box: Box) -> dict[float, float]:
    """The constant that goes with each exponent."""
    slopes: dict[Expr, float] = {}

    def rough_args(node: Expr) -> list[Expr]:
        if node not in slopes:
            slopes[node] = steepest(node, axis, box)
        return [] if math.isfinite(slopes[node]) else [arg for arg in node.args if axis in arg.variables]

    moduli: dict[Expr, dict[float, float]] = {}
    for node in post_order([expression], rough_args):
        moduli[node] = total = {1.0: slopes[node]} if math.isfinite(slopes[node]) else {}
        for index, arg in enumerate(node.args):
            if not math.isfinite(slopes[node]) and axis in arg.variables:
                factor, root = _passes_on(node, index, box)
                for exponent, constant in moduli[arg].items():
                    # SAFETY covers a product of exponents that is off by an ulp, on steps from 2^-1074 to 2^1024.
                    scaled = factor * (constant + TINY) ** root * SAFETY
                    total[exponent * root] = (total.get(exponent * root, 0.0) + scaled) * SAFETY + TINY
    return moduli[expression]


def _passes_on(node: Expr, index: int, box: Box) -> tuple[float, float]:
    """K and p such that the node moves by at most K t^p when its argument moves by t."""
    arg = node.args[index]
    match node.kind:
        case "sum":
            return up(abs(node.weights[index])), 1.0
        case "max":
            return 1.0, 1.0
        case "where":
            return math.inf, 1.0
        case "product":
            others = (pair for place, pair in enumerate(zip(node.args, node.powers, strict=True)) if place != index)
            size = abs(node.powers[index]) * _power_bound(arg, node.powers[index] - 1, box)
            for base, exponent in others:  # a large factor may follow an underflow
                size = size * _power_bound(base, exponent, box) + TINY
            return size * SAFETY, 1.0
        case "power":
            with working_precision():
                low, high = enclose(node.args[1], {}).floats()
            if not high - low <= 2.0**-50 * abs(high):  # SAFETY covers no more
                return math.inf, 1.0
            if low > 0 and high < 1:
                return 1.0, high
            return max(-low, high) * max(_power_bound(arg, p - 1, box) for p in (low, high)) * SAFETY, 1.0
    if holder := FUNCTIONS[node.kind].holder:
        return holder
    reach = Box((-greatest(-arg, box),), (greatest(arg, box),), ("u",)) if magnitude(arg, box) < math.inf else None
    try:
        return (magnitude(outer_slope(call(node.kind, variable(0)), reach), reach) if reach else math.inf), 1.0
    except NotDifferentiable:
        return math.inf, 1.0


def _power_bound(base: Expr, exponent: float, box: Box) -> float:
    """A bound on |base|^exponent. For a negative exponent the base must keep one sign."""
    size = magnitude(base, box) if exponent >= 0 else max(-greatest(base, box), -greatest(-base, box), 0.0)
    try:
        return float(size**exponent) * SAFETY + TINY
    except (OverflowError, ZeroDivisionError):
        return math.inf
