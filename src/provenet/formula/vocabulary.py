"""The named functions, constants and operators of a formula: what each means, and what it needs of its arguments."""

from collections.abc import Iterator, Sequence

from flint import fmpq

from provenet.core import limits
from provenet.core.errors import LimitError
from provenet.formula.angle import atan2
from provenet.formula.definitions import DEFINITIONS, SPELLINGS
from provenet.formula.domain import Condition
from provenet.formula.enclosure import enclose
from provenet.formula.expression import PI, Expr, add, call, maximum, minimum, multiply, number
from provenet.formula.symbolic import Symbol
from provenet.numerics.interval import Interval, Unbounded
from provenet.operators.special.families import BESSEL
from provenet.operators.special.gamma import Polygamma
from provenet.operators.table import FUNCTIONS

CONSTANTS = {"pi": PI, "\u03c0": PI, "e": call("exp", number(1))}

ALIASES = {alias: name for name, function in FUNCTIONS.items() for alias in function.aliases}
ALIASES |= {alias: name for name, aliases in SPELLINGS.items() for alias in aliases.split()}

# The numbers of arguments that each function takes; none stands for two or more.
ARITY: dict[str, tuple[int, ...]] = dict.fromkeys([*FUNCTIONS, "log2", "log10", "relu"], (1,))
ARITY |= {"min": (), "max": (), "clip": (3,), "where": (), "lambertw": (1, 2)}
ARITY |= dict.fromkeys([*BESSEL, "polygamma", "atan2"], (2,))
for _name, _count in DEFINITIONS:
    ARITY[_name] = (*ARITY.get(_name, ()), _count)

# Names that are taken for functions wherever they stand. The others, such as gamma or y0, often name a quantity.
RESERVED = frozenset(
    "abs acos arccos arcsin arctan asin atan clip cos cosh elu erf exp gelu ln log log10 log2 max "  # noqa: SIM905
    "maximum min minimum mish relu sigmoid silu sin sinh softplus sqrt tan tanh where".split()
)


class BadArguments(ValueError):
    """Its text follows the name of the function."""


def is_constant(name: str) -> bool:
    """Whether the name stands for a number in a formula that has no variable of that name."""
    return name in CONSTANTS or name.lower() == "pi"


def function_named(name: str) -> str | None:
    function = ALIASES.get(name.lower(), name.lower())
    return function if function in ARITY else None


def definition_of(name: str, count: int) -> tuple[Sequence[str], str] | None:
    """The parameters and the formula of a function that stands for one."""
    return DEFINITIONS.get((name, count))


def apply_function(name: str, args: Sequence[Expr], source: str) -> tuple[Expr, list[Condition]]:
    """The value of a call, and what makes it real."""
    if len(args) not in (ARITY[name] or (max(2, len(args)),)):
        counts = " or ".join(("one", "two", "three")[count - 1] for count in sorted(ARITY[name])) or "two or more"
        wanted = f"{counts} argument{'s' * (counts != 'one')}{' (value, low, high)' * (name == 'clip')}"
        raise BadArguments(f"takes {wanted}, but has {len(args)}")
    match name:
        case "max":
            return maximum(args), []
        case "min":
            return minimum(args), []
        case "relu":
            return maximum([args[0], number(0)]), []
        case "clip":
            return minimum([maximum(args[:2]), args[2]]), []
        case "log2" | "log10":
            logarithm, conditions = apply_function("log", args, source)
            return multiply([(logarithm, 1), (call("log", number(int(name[3:]))), -1)]), conditions
        case "atan2":
            if (size := maximum(call("abs", arg) for arg in args)) == number(0):
                raise BadArguments("has no value at the origin")
            failure = "has no value, as both arguments are zero,"
            return atan2(*args), [Condition(size, "positive", source, failure, may_be_limit=False)]
        case "lambertw" if len(args) == 2:
            if args[1] not in (number(0), number(-1)):
                raise BadArguments("is real only on its branches 0 and -1")
            return apply_function("lambertw" if args[1] == number(0) else "lambertwm1", args[:1], source)
        case "polygamma":
            if (order := _order(args[0])) < 0 or order.q != 1:
                raise BadArguments("needs an order of 0, 1, 2, ...")
            return _call(Polygamma(int(order.p)).name, args[1], source)
    return _bessel(name, _order(args[0]), args[1], source) if name in BESSEL else _call(name, args[0], source)


def _order(order: Expr) -> fmpq:
    if order.kind != "number":
        raise BadArguments("takes its order first, and that must be a plain number, such as 2 or 1/3")
    if abs(order.value) > limits.FUNCTION_ORDER:
        raise LimitError(f"the order {order.value} of a function is past the limit of {limits.FUNCTION_ORDER}")
    return order.value


def _bessel(family: str, order: fmpq, x: Expr, source: str) -> tuple[Expr, list[Condition]]:
    """One of a negative order is a combination of two of the positive order."""
    own, conditions = _call(BESSEL[family](abs(order)).name, x, source)
    if order >= 0 or family == "besselk" or order.q == 1:
        return -own if order < 0 and family in ("besselj", "bessely") and order.p % 2 else own, conditions
    partner = {"besselj": "bessely", "bessely": "besselj", "besseli": "besselk"}[family]
    other, more = _bessel(partner, -order, x, source)
    sine, cosine = (Symbol(call(wave, add([(-order, PI)]))) for wave in ("sin", "cos"))
    if family == "besseli":
        value = Symbol(own) + 2 * Symbol(PI) ** -1 * sine * Symbol(other)
    else:
        value = cosine * Symbol(own) + (-sine if family == "besselj" else sine) * Symbol(other)
    return value.expression, conditions + more


def _call(name: str, x: Expr, source: str) -> tuple[Expr, list[Condition]]:
    needed = FUNCTIONS[name].requirements(Symbol(x))
    return call(name, x), [Condition(u.expression, needs, source, failure) for u, needs, failure in needed]


def division_condition(divisor: Expr, source: str) -> Condition:
    return Condition(divisor, "nonzero", source, "has a pole or is 0/0 (division by zero)")


def power_conditions(base: Expr, exponent: Expr, source: str) -> Iterator[Condition]:
    if exponent.kind == "number" and exponent.value.q == 1:
        if exponent.value < 0:
            yield division_condition(base, source)
    elif (span := _positive_constant(exponent)) is None:
        yield Condition(base, "positive", source, "needs a positive base, which it lacks")
    elif exponent.kind == "number" or span.low.ceil() > span.high:
        yield Condition(base, "nonnegative", source, "raises a negative number to a fractional power")
    else:
        whole = f", as in ^{span.low.ceil().unique_fmpz()}" if span.high - span.low < 1 and span.high < 1e6 else ""
        failure = f"has a base that may be negative and an exponent that may be whole; write that as a number{whole}"
        yield Condition(base, "never negative", source, failure)


def _positive_constant(expression: Expr) -> Interval | None:
    """Its enclosure, if it is shown to be one."""
    try:
        return span if not expression.variables and (span := enclose(expression, {})).low > 0 else None
    except Unbounded:
        return None
