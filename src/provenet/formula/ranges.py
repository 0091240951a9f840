"""The one reader of `on=`: ranges, in any spelling, become boxes.

Each reader gives two: the least box of floats around the ranges, on which to prove, and the greatest within them, in
which to seek witnesses.
"""

import math
import numbers
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from flint import fmpq

from provenet.core import limits
from provenet.core.box import Box, Ranges
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.mesh import coordinate_names
from provenet.core.printing import format_exact
from provenet.core.proof import Precision
from provenet.core.text import listed, shortened
from provenet.formula.domain import require_defined
from provenet.formula.enclosure import enclose
from provenet.formula.from_sympy import is_sympy
from provenet.formula.inputs import formula_text, variables_in
from provenet.formula.parser import parse
from provenet.formula.tokens import NAME
from provenet.numerics.environment import working_precision
from provenet.numerics.interval import Interval, Unbounded
from provenet.numerics.rounding import down, exact, up

_NO_VARIABLES = Box((), (), ())
_LARGEST = 1e150  # its square is still a float
_FOR_INPUTS = "give one range for all inputs, as in `on=(-1, 1)`, or one for each"

Sides = list[tuple[str | None, Any]]


def listed_ranges(on: Ranges | None) -> Sides:
    """Each range with its name, if it has one. The ends are not read yet.

    >>> listed_ranges(["0:1", "y=-pi:pi"]), listed_ranges((0, "pi"))
    ([(None, '0:1'), ('y', '-pi:pi')], [(None, [0, 'pi'])])
    """
    if on is None:
        return []
    if isinstance(on, Box):
        return list(zip(on.names, zip(on.lower, on.upper, strict=True), strict=True))
    if isinstance(on, Mapping):
        return [(str(name), ends) for name, ends in on.items()]
    if not isinstance(given := _plain(on), Iterable):
        raise ProvenetError(f"a range has two ends, and {on!r} is not one: {_FOR_INPUTS}")
    items = [given] if isinstance(given, str) else list(map(_plain, given))
    if len(items) == 2 and not any(map(_is_range, items)):
        return [(None, items)]
    sides: Sides = []
    for item in items:
        name, equals, ends = item.partition("=") if isinstance(item, str) else ("", "", "")
        sides.append((name.strip(), ends) if equals else (None, item))
    return sides


@working_precision()
def read_ranges(
    on: Ranges | None, precision: Precision = "float64", formula: object = "x", unknowns: Collection[str] = ()
) -> tuple[Box, Box]:
    """The boxes for a formula, whose inputs are in the order of the ranges.

    A range needs no name if only one of the formula's variables can be meant. If it has none, the inputs are x, y, z.
    The `unknowns` of an equation have their ranges elsewhere.

    >>> print(read_ranges(["0:1", "y=-2:2"], formula="y*t")[0])
    t in [0, 1], y in [-2, 2]
    """
    if not (sides := listed_ranges(on)):
        raise ProvenetError('give each variable a range, as in `on="x=0:1"`')
    if len(sides) > limits.VARIABLES:
        raise LimitError(f"there are {len(sides):,} variables, past the limit of {limits.VARIABLES:,}")
    labels = [name for name, _ in sides]
    variables = [name for name in variables_in(formula) if name not in unknowns] if None in labels else []
    names = _variable_names(labels, variables)
    for name in names:
        if not re.fullmatch(NAME, name) or name in ("pi", "\u03c0"):
            raise ProvenetError(f"{shortened(name)!r} cannot name a variable; use a name such as x, x1 or speed")
    return _boxes(names, [read_side(name, ends, precision) for name, (_, ends) in zip(names, sides, strict=True)])


@working_precision()
def read_input_ranges(on: Ranges | None, names: Sequence[str], *, named: bool) -> tuple[Box, Box]:
    """The boxes for inputs whose number and order are fixed, as a network's are. One unnamed range serves them all.

    Ranges go by name if they bear all the `names`, and else in order. Other names may label the inputs unless those
    are `named` already.

    >>> print(read_input_ranges({"v": (2, 3), "u": "0:1"}, ("u", "v"), named=True)[0])
    u in [0, 1], v in [2, 3]
    """
    own, sides = tuple(names), listed_ranges(on)
    labels = [name for name, _ in sides]
    if not sides:
        raise ProvenetError(f"the inputs need ranges: {_FOR_INPUTS}")
    if labels == [None]:
        return _boxes(own, [read_side(own[0] if len(own) == 1 else "the inputs", sides[0][1])] * len(own))
    if len(sides) != len(own):
        raise ProvenetError(f"the network has {len(own):,} inputs, but there are {len(sides):,} ranges; {_FOR_INPUTS}")
    if set(labels) == set(own) and len(set(own)) == len(own):
        by_name = dict(sides)
        return _boxes(own, [read_side(name, by_name[name]) for name in own])
    names = tuple(label or name for label, name in zip(labels, own, strict=True))
    if named and names != own:
        raise ProvenetError(
            f"the network's inputs are {listed(own)}; name each range so, or give them in order unnamed"
        )
    _require_distinct(names)
    return _boxes(names, [read_side(name, ends) for name, (_, ends) in zip(names, sides, strict=True)])


def read_side(name: str, ends: Any, precision: Precision = "float64") -> tuple[float, float, float, float]:
    """The ends of one range rounded outward, then inward."""
    first, last = _two_ends(ends, name)
    first, last = (float(end) if type(end) is int and abs(end) <= 2**53 else end for end in (first, last))
    # An image has thousands of sides, which are mostly floats already.
    if precision == "float64" and type(first) is type(last) is float and -_LARGEST <= first <= last <= _LARGEST:
        return (first + 0.0, last + 0.0) * 2
    low, high = _enclose_end(first, name), _enclose_end(last, name)
    if low.low > high.high:
        ends_text = f"{format_exact(float(low.low))} is above {format_exact(float(high.high))}"
        raise ProvenetError(f"the range of {name} is reversed: {ends_text}; write the lower end first")
    outer = _towards(down(low.low), -1, precision), _towards(up(high.high), 1, precision)
    inner = _towards(up(low.high), 1, precision), _towards(down(high.low), -1, precision)
    if not max(map(abs, outer)) <= _LARGEST:
        raise LimitError(f"the range of {name} is past the limit of {_LARGEST:g} (3e+38 in float32)")
    return (*outer, *(inner if inner[0] <= inner[1] else outer))


def read_exact_side(name: str, ends: Any) -> tuple[fmpq, fmpq, fmpq, fmpq]:
    """As `read_side`, but an end that is a rational number stays as it is. The inner ends may be reversed."""
    read_side(name, ends)
    (low, inner_low), (inner_high, high) = (_rationals_around(end, name) for end in _two_ends(ends, name))
    return low, high, inner_low, inner_high


def _rationals_around(end: Any, name: str) -> tuple[fmpq, fmpq]:
    if not is_sympy(end) and isinstance(end, numbers.Real | Decimal):
        return (_ratio(end),) * 2
    if (constant := parse(formula_text(end), ()).outputs[0]).kind == "number":
        return constant.value, constant.value
    low, high = _enclose_end(end, name).floats()
    return exact(low), exact(high)


def _ratio(end: Any) -> fmpq:
    ratio = (end.numerator, end.denominator) if isinstance(end, numbers.Rational) else end.as_integer_ratio()
    return fmpq(*map(int, ratio))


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


def _variable_names(labels: list[str | None], variables: Sequence[str]) -> tuple[str, ...]:
    unnamed, free = labels.count(None), [name for name in variables if name not in labels]
    # Nothing says in which order several variables come, and e may be the constant.
    if unnamed and variables and (unnamed > 1 or len(free) != 1 or free == ["e"]):
        raise ProvenetError(
            f"it is not clear which variable a range without a name is for; "
            f'name each, in the order of the inputs, as in `on="{(free or variables)[0]}=0:1"`'
        )
    defaults = free * len(labels) if variables else coordinate_names(len(labels))
    names = tuple(defaults[k] if label is None else label for k, label in enumerate(labels))
    _require_distinct(names)
    return names


def _require_distinct(names: tuple[str, ...]) -> None:
    if len(set(names)) < len(names):
        raise ProvenetError(f"{shortened(Counter(names).most_common(1)[0][0])} has two ranges")


def _boxes(names: tuple[str, ...], sides: list[tuple[float, float, float, float]]) -> tuple[Box, Box]:
    lower, upper, inner_lower, inner_upper = zip(*sides, strict=True)
    return Box(lower, upper, names), Box(inner_lower, inner_upper, names)


def _plain(given: Any) -> Any:
    """An array, a tensor or a data frame as lists of numbers."""
    return np.asarray(given).tolist() if hasattr(given, "__array__") else given


def _is_range(item: object) -> bool:
    return ":" in item or "=" in item if isinstance(item, str) else isinstance(item, Iterable)


def _towards(value: float, direction: int, precision: Precision) -> float:
    """The nearest number on one side of `value` that the network's inputs can hold."""
    if precision == "float64":
        return value
    with np.errstate(over="ignore"):
        single = np.float32(value)
        wrong_side = (float(single) - value) * direction < 0
        return float(np.nextafter(single, np.float32(direction * np.inf)) if wrong_side else single)


def _two_ends(ends: Any, name: str) -> list[Any]:
    ends = _plain(ends)
    pair = ends.split(":") if isinstance(ends, str) else list(map(_plain, ends)) if isinstance(ends, Iterable) else []
    if len(pair) != 2 or any(isinstance(end, str) and not end.strip() for end in pair):
        example = f"{name}=0:1" if isinstance(ends, str) else "(0, 1)"
        raise ProvenetError(f"the range of {name} needs a lower and an upper end, as in {example}")
    return pair


def _enclose_end(end: Any, name: str) -> Interval:
    if str(end).strip().lower().lstrip("+-") in ("inf", "infinity", "oo", "\u221e", "nan"):
        raise ProvenetError(f"the range of {name} must be finite: nothing can be proved on the whole line")
    if not is_sympy(end) and isinstance(end, numbers.Real | Decimal):
        return Interval.of(_ratio(end))
    try:
        constant = parse(formula_text(end), ())
        require_defined(constant.conditions, _NO_VARIABLES, _NO_VARIABLES)
        (expression,) = constant.outputs
        return enclose(expression, {})
    except ProvenetError as error:
        raise type(error)(f"in the range of {name}, whose ends must be constants: {error}") from error
    except (ValueError, Unbounded):
        raise ProvenetError(f"an end of the range of {name} is not one finite number") from None
