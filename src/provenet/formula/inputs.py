"""Formulas and ranges as callers give them, turned into text and boxes."""

import math
import numbers
import re
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
from flint import fmpq

from provenet.core import limits
from provenet.core.box import Box
from provenet.core.errors import FormulaError, LimitError, ProvenetError
from provenet.core.printing import format_exact
from provenet.core.proof import Precision
from provenet.core.text import shortened
from provenet.formula.domain import require_defined
from provenet.formula.enclosure import enclose
from provenet.formula.from_sympy import is_sympy, require_plain_symbols, sympy_text
from provenet.formula.parser import parse
from provenet.formula.tokens import NAME, error_at, tokenize
from provenet.formula.vocabulary import is_constant
from provenet.numerics.interval import Interval, Unbounded
from provenet.numerics.rounding import down, up

_NO_VARIABLES = Box((), (), ())
_LARGEST = 1e150  # its square is still a float


def formula_text(formula: Any, variables: Collection[str] = ()) -> str:
    """One text for a string, a SymPy expression, or a list or SymPy matrix of those.

    `variables` are the names that it will be parsed with. What may be meant as a variable never becomes a constant.
    """
    listed = isinstance(formula, list | tuple) or (is_sympy(formula) and isinstance(formula, Iterable))
    if getattr(formula, "is_Matrix", False):
        listed = hasattr(formula, "tolist")
    texts, parts = [], list(formula) if listed else [formula]
    for part in parts:
        if isinstance(part, str):
            if listed and not part.strip():
                raise FormulaError("one of the formulas is empty")
            texts.append(part)
        elif is_sympy(part):
            texts.append(sympy_text(part))
        elif isinstance(part, numbers.Real):
            texts.append(str(part))
        else:
            raise FormulaError(
                f"a formula is a string or a SymPy expression, or a list of those, not {type(part).__name__}; "
                "nothing can be proved about a function that can only be called"
            )
    require_plain_symbols(filter(is_sympy, parts), variables)
    text = "; ".join(texts)
    if any(isinstance(part, str) for part in parts):
        refuse_constants_named(text, variables, variables)
    return text


def refuse_constants_named(text: str, names: Collection[str], variables: Collection[str]) -> None:
    """Refuse e or pi as a constant where it may be a slip for one of `names` that the text does not read, such as E."""
    tokens = [token for token in tokenize(text) if token.kind == "name"]
    read = {token.text for token in tokens}.intersection(variables)
    unread = {name.lower(): name for name in names if name not in read}
    for token in tokens:
        if is_constant(token.text) and token.text not in variables and token.text.lower() in unread:
            constant = "exp(1)" if token.text == "e" else "acos(-1)"
            hint = f"it is not your {unread[token.text.lower()]} here; write {constant} if you mean the constant"
            raise error_at(text, token.start, f"ambiguous name '{token.text}'", hint)


def read_ranges(on: Any, precision: Precision) -> tuple[Box, Box]:
    """The least box of floats around the given ranges, and the greatest within them (if there is a float within)."""
    if isinstance(on, Box):
        on = dict(zip(on.names, zip(on.lower, on.upper, strict=True), strict=True))
    if not isinstance(on, Mapping) or not on:
        raise ProvenetError('give each variable a range, as in on={"x": (0, 1), "y": ("-pi", "pi")}')
    if len(on) > limits.VARIABLES:
        raise LimitError(f"there are {len(on):,} variables, past the limit of {limits.VARIABLES:,}")
    names = tuple(map(str, on))
    if len(set(names)) < len(names):
        raise ProvenetError("a variable has two ranges")
    sides = []
    for name, ends in zip(names, on.values(), strict=True):
        if not re.fullmatch(NAME, name) or name in ("pi", "\u03c0"):
            raise ProvenetError(f"{shortened(name)!r} cannot name a variable; use a name such as x, x1 or speed")
        sides.append(read_side(name, ends, precision))
    lower, upper, inner_lower, inner_upper = zip(*sides, strict=True)
    return Box(lower, upper, names), Box(inner_lower, inner_upper, names)


def read_side(name: str, ends: Any, precision: Precision) -> tuple[float, float, float, float]:
    """The ends of one range rounded outward, then inward."""
    low, high = (_enclose_end(end, name) for end in _two_ends(ends, name))
    if low.low > high.high:
        ends_text = f"{format_exact(float(low.low))} is above {format_exact(float(high.high))}"
        raise ProvenetError(f"the range of {name} is reversed: {ends_text}; write the lower end first")
    outer = _towards(down(low.low), -1, precision), _towards(up(high.high), 1, precision)
    inner = _towards(up(low.high), 1, precision), _towards(down(high.low), -1, precision)
    if not max(map(abs, outer)) <= _LARGEST:
        raise LimitError(f"the range of {name} is past the limit of {_LARGEST:g} (3e+38 in float32)")
    return (*outer, *(inner if inner[0] <= inner[1] else outer))


def one_step_inside(box: Box, precision: Precision) -> Box:
    """A box within any ranges that were rounded outward to `box`."""
    sides = []
    for low, high in zip(box.lower, box.upper, strict=True):
        inner = _towards(math.nextafter(low, high), 1, precision), _towards(math.nextafter(high, low), -1, precision)
        sides.append(inner if inner[0] <= inner[1] else (low, high))
    lower, upper = zip(*sides, strict=True)
    return Box(lower, upper, box.names)


def as_typed(inner: Box) -> Box:
    """The box less one float at each end that may have been rounded, as Python's 0.3 is but 16777215 is not."""

    def end(x: float, other: float) -> float:
        return x if Decimal(repr(x)) == Decimal(x) else math.nextafter(x, other)

    sides = [sorted((end(low, high), end(high, low))) for low, high in zip(inner.lower, inner.upper, strict=True)]
    lower, upper = zip(*sides, strict=True)
    return Box(lower, upper, inner.names)


def _towards(value: float, direction: int, precision: Precision) -> float:
    """The nearest number on one side of `value` that the network's inputs can hold."""
    if precision == "float64":
        return value
    with np.errstate(over="ignore"):
        single = np.float32(value)
        wrong_side = (float(single) - value) * direction < 0
        return float(np.nextafter(single, np.float32(direction * np.inf)) if wrong_side else single)


def _two_ends(ends: Any, name: str) -> list[Any]:
    pair = ends.split(":") if isinstance(ends, str) else list(ends) if isinstance(ends, Iterable) else []
    if len(pair) != 2 or any(isinstance(end, str) and not end.strip() for end in pair):
        example = f"{name}=0:1" if isinstance(ends, str) else "(0, 1)"
        raise ProvenetError(f"the range of {name} needs a lower and an upper end, as in {example}")
    return pair


def _enclose_end(end: Any, name: str) -> Interval:
    if str(end).strip().lower().lstrip("+-") in ("inf", "infinity", "oo", "\u221e", "nan"):
        raise ProvenetError(f"the range of {name} must be finite: no network follows a formula on the whole line")
    if not is_sympy(end) and isinstance(end, numbers.Real | Decimal):
        ratio = (end.numerator, end.denominator) if isinstance(end, numbers.Rational) else end.as_integer_ratio()  # type: ignore[union-attr]
        return Interval.of(fmpq(*map(int, ratio)))
    try:
        constant = parse(formula_text(end), ())
        require_defined(constant.conditions, _NO_VARIABLES, _NO_VARIABLES)
        (expression,) = constant.outputs
        return enclose(expression, {})
    except ProvenetError as error:
        raise type(error)(f"in the range of {name}, whose ends must be constants: {error}") from error
    except (ValueError, Unbounded):
        raise ProvenetError(f"an end of the range of {name} is not one finite number") from None
