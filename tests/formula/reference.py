"""The meaning of a formula by Python's own parser and mpmath, which share nothing with provenet."""

import ast
import operator
from fractions import Fraction

import mpmath

mp = mpmath.mp.clone()
mp.prec = 400

FUNCTIONS = {
    name: getattr(mp, name)
    for name in "exp log log10 sqrt sin cos tan asin acos atan sinh cosh tanh erf sigmoid".split()  # noqa: SIM905
}
FUNCTIONS |= {name: getattr(mp, name) for name in "log1p expm1 erfc asinh acosh atanh digamma lambertw".split()}  # noqa: SIM905
FUNCTIONS |= {
    "log2": lambda x: mp.log(x, 2),
    "softplus": lambda x: mp.log1p(mp.exp(x)),
    "silu": lambda x: x / (1 + mp.exp(-x)),
    "gelu": lambda x: x * mp.ncdf(x),
    "mish": lambda x: x * mp.tanh(mp.log1p(mp.exp(x))),
    "elu": lambda x: x if x > 0 else mp.expm1(x),
    "cbrt": lambda x: mp.cbrt(x) if x.real >= 0 else -mp.cbrt(-x),
    "floor": lambda x: mp.floor(x.real),
    "tgamma": mp.gamma,
    "lgamma": lambda x: mp.loggamma(x) if x.real > 0 else mp.log(abs(mp.gamma(x))),
    "lambertwm1": lambda x: mp.lambertw(x, -1),
    "sign": mp.sign,
    "atan2": mp.atan2,
    "abs": abs,
    "min": min,
    "max": max,
    "relu": lambda x: max(x, mp.zero),
    "clip": lambda x, low, high: min(max(x, low), high),
}

# Ranges without a pole, for the functions that are not real and finite on all of [-1, 1].
SIDES = {
    "acosh(x)": (1.0, 3.0),
    "atanh(x)": (-0.99, 0.99),
    "log1p(x)": (-0.99, 1.0),
    "lambertw(x)": (-0.36, 2.0),
    "lambertwm1(x)": (-0.36, -0.01),
    **dict.fromkeys(("tgamma(x)", "lgamma(x)", "digamma(x)"), (0.05, 3.0)),
}

_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


class NotReal(ArithmeticError):
    pass


def real(number):
    """A float, a Fraction or an fmpq as an mpmath number."""
    if isinstance(number, float | int | mp.mpf):
        return mp.mpf(number)
    return mp.mpf(int(number.numerator)) / int(number.denominator)


def reference(text, names="x"):
    """The formula as a function of one number for each name. It raises ArithmeticError where there is no value."""
    source = text.replace("^", "**")

    def applied(function, nodes):
        parts = [closure(node) for node in nodes]

        def value(scope):
            result = function(*(part(scope) for part in parts))
            if isinstance(result, mp.mpc) or not mp.isfinite(result):
                raise NotReal(text)
            return result

        return value

    def closure(node):
        match node:
            case ast.Constant():
                constant = real(Fraction(ast.get_source_segment(source, node)))
                return lambda scope: constant
            case ast.Name():
                return lambda scope: scope[node.id]
            case ast.UnaryOp(op=ast.USub()):
                return applied(operator.neg, [node.operand])
            case ast.BinOp():
                return applied(_OPERATORS[type(node.op)], [node.left, node.right])
            case ast.Compare(ops=[comparison]):
                return applied(_OPERATORS[type(comparison)], [node.left, *node.comparators])
            case ast.BoolOp():
                tests, join = list(map(closure, node.values)), all if isinstance(node.op, ast.And) else any
                return lambda scope: join(test(scope) for test in tests)
            case ast.Call(func=ast.Name(id="where")):
                test, then, otherwise = map(closure, node.args)
                return lambda scope: (then if test(scope) else otherwise)(scope)
        return applied(FUNCTIONS[node.func.id], node.args)

    root, constants = closure(ast.parse(source, mode="eval").body), {"pi": +mp.pi, "e": +mp.e}
    return lambda *point: root(constants | dict(zip(names, map(real, point), strict=True)))
