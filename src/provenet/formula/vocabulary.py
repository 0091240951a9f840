"""The named functions, constants and operators of a formula: what each means, and what it needs of its arguments."""

from collections.abc import Iterator, Sequence

from provenet.formula.domain import Condition
from provenet.formula.enclosure import enclose
from provenet.formula.expression import PI, Expr, call, maximum, minimum, multiply, number
from provenet.formula.symbolic import Symbol
from provenet.numerics.interval import Interval, Unbounded
from provenet.operators.table import FUNCTIONS

CONSTANTS = {"pi": PI, "\u03c0": PI, "e": call("exp", number(1))}

ALIASES = {alias: name for name, function in FUNCTIONS.items() for alias in function.aliases}
ALIASES |= {"minimum": "min", "maximum": "max"}

# The number of arguments; None stands for two or more.
ARITY: dict[str, int | None] = dict.fromkeys([*FUNCTIONS, "log2", "log10", "relu"], 1)
ARITY |= {"min": None, "max": None, "clip": 3}


def is_constant(name: str) -> bool:
    """Whether the name stands for a number in a formula that has no variable of that name."""
    return name in CONSTANTS or name.lower() == "pi"


def apply_function(name: str, args: Sequence[Expr]) -> Expr:
    match name:
        case "max":
            return maximum(args)
        case "min":
            return minimum(args)
        case "relu":
            return maximum([args[0], number(0)])
        case "clip":
            return minimum([maximum(args[:2]), args[2]])
        case "log2" | "log10":
            return multiply([(call("log", args[0]), 1), (call("log", number(int(name[3:]))), -1)])
    return call(name, args[0])


def function_conditions(name: str, arg: Expr, source: str) -> Iterator[Condition]:
    if function := FUNCTIONS.get("log" if name in ("log2", "log10") else name):
        for quantity, needs, failure in function.requirements(Symbol(arg)):
            yield Condition(quantity.expression, needs, source, failure)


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
