"""Activations that an exporter has spelled out in several nodes, such as x * Sigmoid(x)."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from onnx import NodeProto

from provenet.core import limits
from provenet.core.errors import ProvenetError
from provenet.formats.onnx.foreign.element_types import ElementTypes
from provenet.formats.onnx.foreign.expressions import (
    GELU_TANH,
    ONE,
    RELU,
    Expression,
    X,
    at_least,
    call,
    erf,
    expression,
    monomial_of,
    power,
    tanh,
    where,
)
from provenet.formats.onnx.foreign.graph import operator_of
from provenet.formats.onnx.foreign.rules.nonlinear import PLAIN_ACTIVATIONS
from provenet.formats.onnx.foreign.signals import Signal
from provenet.formats.onnx.foreign.tensors import PRECISIONS
from provenet.network import Activation, activation
from provenet.network.rounding import FLOAT64, Precision
from provenet.operators.multivariate.base import Smooth
from provenet.operators.multivariate.curves import curve
from provenet.operators.table import ACTIVATIONS

# No spelling has more nodes or terms than this, so longer chains are not followed.
_LONGEST = 16


# An activation, an expression that spells it, and a remark if that holds only nearly.
_Candidate = tuple[Activation | Smooth, Expression, str | None]


class Match(NamedTuple):
    """A value is `factor` times an activation of the value `source`, with a remark if that holds only nearly.

    `precision` is the coarsest in which any of its nodes works. One that `takes_exp` of its argument overflows. Its
    nodes round so many more `roundings` than the function's own allowance says.
    """

    source: str
    function: Activation | Smooth
    factor: float
    remark: str | None
    precision: Precision
    takes_exp: bool
    roundings: int


def _function(name: str) -> Callable[[Expression], Expression]:
    return lambda argument: call(name, argument)


def _power(base: Expression, exponent: Expression) -> Expression | None:
    q = exponent.multiple_of(ONE)
    return power(base, int(q)) if q is not None and q.denominator == 1 and 1 <= q <= limits.INTEGER_EXPONENT else None


def _maximum(a: Expression, b: Expression) -> Expression | None:
    return call("relu", a + b) if not (a.terms and b.terms) else None


MEANINGS: dict[str, tuple[int, Callable[..., Expression | None]]] = {
    **{operator: (1, _function(name)) for operator, name in PLAIN_ACTIVATIONS.items()},
    **{operator: (1, _function(operator.lower())) for operator in ("Abs", "Exp", "Log", "Sqrt")},
    "Add": (2, lambda a, b: a + b),
    "Cast": (1, lambda a: a),
    "Div": (2, lambda a, b: a / b),
    "Erf": (1, erf),
    "Greater": (2, lambda a, b: ONE - at_least(b, a)),
    "GreaterOrEqual": (2, at_least),
    "Identity": (1, lambda a: a),
    "Less": (2, lambda a, b: ONE - at_least(a, b)),
    "LessOrEqual": (2, lambda a, b: at_least(b, a)),
    "Max": (2, _maximum),
    "Mul": (2, lambda a, b: a * b),
    "Neg": (1, lambda a: -a),
    "Not": (1, lambda a: ONE - a),
    "Pow": (2, _power),
    "Reciprocal": (1, lambda a: ONE / a),
    "Sub": (2, lambda a, b: a - b),
    "Tanh": (1, tanh),
    "Where": (3, where),
}


def _written_out(sigma: Activation) -> list[_Candidate]:
    return [(sigma, each, sigma.operator.written_out_remark) for each in sigma.operator.written_out(X, call)]


_SPELLED = [activation(name) for name, each in ACTIVATIONS.items() if each.written_out(X, call)]
_SMOOTH = [candidate for sigma in _SPELLED if sigma.parameter is None for candidate in _written_out(sigma)]

# How fitted networks are written. The root is that of the positive part.
_SMOOTH += [
    (activation("isru"), X / call("sqrt", X * X + 1), None),
    (activation("sqrt"), call("sqrt", RELU), None),
    (curve("gelu_tanh"), X * (GELU_TANH + 1) / 2, "is taken to have the exact sqrt(2 / pi) and 0.044715"),
    (curve("softsign"), X / (call("abs", X) + 1), None),
]
_SQUARE: _Candidate = activation("square"), X * X, None
# The roundings that the allowance of each covers, for those that have no room to spare.
_COVERED = {"isru": 5, "leaky_relu": 2, "relu": 0, "softsign": 2, "sqrt": 2, "square": 1}
_ROUNDINGS = {"Add": 1, "Div": 1, "Mul": 1, "Pow": 2, "Reciprocal": 1, "Sqrt": 1, "Sub": 1}
# A function with one of these in it has no layers, unless it is an activation.
_WITHOUT_LAYERS = {"Erf", "Exp", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Log", "Pow", "Reciprocal", "Sqrt"}


class _Path(NamedTuple):
    """The nodes from a source to a value: the longest chain, their types, and the roundings that a term can meet.

    `scalings` has 1 if a constant factor enlarges some term, and -1 if one shrinks some. Once a product has met both,
    its range is `hidden`: the result no longer shows what underflowed or overflowed on the way.
    """

    length: int = 0
    precisions: frozenset[Precision] = frozenset()
    roundings: int = 0
    lacks_layers: bool = False
    takes_exp: bool = False
    scalings: frozenset[int] = frozenset()
    hidden: bool = False


class Spellings:
    """Follows the nodes that work entry by entry, and knows each result as a function of the signals before it."""

    def __init__(self, values: Mapping[str, Any], types: ElementTypes) -> None:
        self._values, self._types = values, types
        self._functions: dict[str, dict[str, Expression]] = {}
        self._paths: dict[tuple[str, str], _Path] = {}

    def follow(self, node: NodeProto) -> None:
        count, meaning = MEANINGS.get(operator_of(node), (None, None))
        if meaning is None or len(node.input) != count or len(node.output) != 1 or not _keeps_meaning(node):
            return
        found = self._functions[node.output[0]] = {}
        for source in dict.fromkeys(source for name in node.input for source in self._sources(name)):
            operands = [self._operand(name, source) for name in node.input]
            path = self._path(node, source, operands)
            followed = None not in operands and path.length <= _LONGEST and not _cancels(operator_of(node), operands)
            result = meaning(*operands) if followed else None
            if result is not None and len(result.terms) <= _LONGEST and _is_tame(result):
                found[source], self._paths[node.output[0], source] = result, path

    def is_followed(self, name: str) -> bool:
        """Whether the value may yet be part of an activation."""
        return bool(self._functions.get(name))

    def match(self, name: str) -> Match | None:
        """A smooth activation also replaces a value that the rules gave in layers, as they spend more on it."""
        functions, trials = self._functions.get(name, {}), []
        sources = [source for source in functions if not self._paths[name, source].hidden]
        for source in sources:
            function = functions[source]
            others = _piecewise(function) + _with_parameter(function) if self._paths[name, source].lacks_layers else []
            trials += [(source, candidate) for candidate in _SMOOTH + others]
        # The square of a ReLU is a power of it.
        for source, (sigma, spelling, remark) in [*trials, *((source, _SQUARE) for source in sources)]:
            if (factor := functions[source].multiple_of(spelling)) and _is_float(factor):
                if isinstance(sigma, Activation) and sigma.parameter is None and sigma.name != "square":
                    functions[source] = call(sigma.name, X) * factor
                path = self._paths[name, source]
                coarsest = max(path.precisions, key=lambda each: each.unit, default=FLOAT64)
                extra = max(path.roundings - _COVERED.get(sigma.name, path.roundings), 0)
                return Match(source, sigma, float(factor), remark, coarsest, path.takes_exp, extra)
        return None

    def _path(self, node: NodeProto, source: str, operands: Sequence[Expression | None]) -> _Path:
        operator, before = operator_of(node), [self._paths.get((name, source), _Path()) for name in node.input]
        own = {PRECISIONS[self._types[name]] for name in (*node.input, *node.output) if self._types[name] in PRECISIONS}
        computed = [not isinstance(self._values.get(name), np.ndarray) for name in node.input]
        is_nonlinear = (operator == "Mul" and all(computed)) or (operator == "Div" and computed[1])
        # A Where drops the branch that overflows, and tanh takes infinity to its limit.
        passes_exp = operator not in ("Tanh", "Where") and any(each.takes_exp for each in before)
        scalings = _scalings(operator, operands).union(*(each.scalings for each in before))
        return _Path(
            1 + max(each.length for each in before),
            frozenset(own).union(*(each.precisions for each in before)),
            _ROUNDINGS.get(operator, 0) + sum(each.roundings for each in before) * (1 + (operator == "Pow")),
            is_nonlinear or operator in _WITHOUT_LAYERS or any(each.lacks_layers for each in before),
            passes_exp or (operator == "Exp" and operands[0] == X),
            scalings,
            (operator in ("Div", "Mul") and len(scalings) > 1) or any(each.hidden for each in before),
        )

    def switched_softplus(self, node: NodeProto) -> tuple[str, float, float] | None:
        """The value s and the numbers t and b in PyTorch's Where(b x > t, x, s), where s is softplus(b x) / b."""
        if operator_of(node) != "Where":
            return None
        for source, function in self._functions.get(node.output[0], {}).items():
            for monomial, _ in function.terms:
                for step in (argument for (name, argument), _ in monomial if name == "heaviside"):
                    threshold, beta = (dict(step.terms).get(monomial_of(atom), Fraction(0)) for atom in (ONE, X))
                    if not (_is_float(threshold) and threshold > 0 > beta):
                        continue
                    smooth = call("softplus", X * -beta) / -beta
                    if function == where(at_least(expression(threshold), X * -beta), smooth, X):
                        for branch in node.input[1:]:
                            if isinstance(self._values[branch], Signal) and self._operand(branch, source) == smooth:
                                self._functions[node.output[0]][source] = smooth
                                return branch, float(threshold), float(-beta)
        return None

    def _sources(self, name: str) -> list[str]:
        return [name] * isinstance(self._values.get(name), Signal) + list(self._functions.get(name, ()))

    def _operand(self, name: str, source: str) -> Expression | None:
        value, shape = self._values.get(name), self._values[source].shape
        if not isinstance(value, np.ndarray):
            return X if name == source else self._functions.get(name, {}).get(source)
        fits = value.ndim <= len(shape) and all(
            n in (1, m) for n, m in zip(value.shape[::-1], shape[::-1], strict=False)
        )
        if fits and value.size and np.isfinite(value.flat[0]) and (value == value.flat[0]).all():
            return expression(value.flat[0].item())
        return None


def _scalings(operator: str, operands: Sequence[Expression | None]) -> frozenset[int]:
    scaled = operands if operator in ("Div", "Mul") else []
    factors = [abs(Fraction(each.multiple_of(ONE) or 1)) if each else Fraction(1) for each in scaled]
    ways = (1, -1 if operator == "Div" else 1)
    return frozenset(way if factor > 1 else -way for factor, way in zip(factors, ways, strict=False) if factor != 1)


def _keeps_meaning(node: NodeProto) -> bool:
    """Only a Cast has attributes here, and one to whole numbers is not the identity."""
    return all(node.op_type == "Cast" and (each.name != "to" or each.i in PRECISIONS) for each in node.attribute)


def _cancels(operator: str, operands: Sequence[Any]) -> bool:
    """Terms that cancel leave their rounding behind, which the allowance of an activation does not cover."""
    if operator not in ("Add", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Sub"):
        return False
    first, sign = dict(operands[0].terms), 1 if operator == "Add" else -1
    return any(sign * c * first.get(monomial, 0) < 0 for monomial, c in operands[1].terms)


def _is_tame(function: Expression) -> bool:
    """Repeated squaring would make the numbers grow without bound."""
    return all(c.numerator.bit_length() + c.denominator.bit_length() < limits.CONSTANT_BITS for _, c in function.terms)


def _is_float(number: Fraction) -> bool:
    return abs(number) < 2**1023 and float(number) == number


def _piecewise(function: Expression) -> list[_Candidate]:
    candidates: list[_Candidate] = [(activation("heaviside"), call("heaviside", X), None)]
    for q in {n for monomial, _ in function.terms for _, n in monomial if 1 < n <= limits.INTEGER_EXPONENT}:
        candidates.append((activation("relu_power", q), power(RELU, q), None))
    slope = dict(function.terms).get(monomial_of(X), Fraction(0))
    if _is_float(slope):
        sigma = activation("leaky_relu", float(slope)) if slope else activation("relu")
        candidates.append((sigma, X * slope + RELU * (1 - slope), None))
    return candidates


def _with_parameter(function: Expression) -> list[_Candidate]:
    """A parameter shows as one of the coefficients."""
    candidates: list[_Candidate] = []
    for name in (sigma.name for sigma in _SPELLED if sigma.parameter is not None):
        for parameter in sorted({c for _, c in function.terms if _is_float(c)}):
            with suppress(ProvenetError):
                candidates += _written_out(activation(name, float(parameter)))
    return candidates
