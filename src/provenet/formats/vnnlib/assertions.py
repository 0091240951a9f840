"""What an assertion means: linear inequalities joined by "and" and "or", with every "not" pushed into them."""

import sys
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import combinations, pairwise
from typing import NamedTuple

from provenet.core.errors import LimitError
from provenet.core.limits import CONSTANT_BITS
from provenet.core.property import Constraint
from provenet.formats.vnnlib.syntax import Fault, Group, numeral, shown
from provenet.formats.vnnlib.variables import Variable, Variables

DISTINCT_TERMS = 100

_ORDERS = ("<=", "<", ">=", ">")
_EQUAL, _DISTINCT = ("=", "=="), ("distinct", "!=")
_LARGEST = int(sys.float_info.max)
_ZERO, _ONE = Fraction(0), Fraction(1)

# The weight of each variable, and under None the constant. No entry is zero.
Linear = dict[Variable | None, Fraction]


class Bound(NamedTuple):
    """One end of the closed range of an input. `ratio` is the value again, in a form that is quick to hash."""

    end: int
    ratio: tuple[int, int]
    value: Fraction

    @classmethod
    def at(cls, position: int, is_upper: bool, value: Fraction) -> "Bound":
        return cls(end_of(position, is_upper), value.as_integer_ratio(), value)

    @property
    def position(self) -> int:
        return self.end // 2

    @property
    def is_upper(self) -> bool:
        return bool(self.end % 2)


def end_of(position: int, is_upper: bool) -> int:
    return 2 * position + is_upper


class Bounds(tuple[Bound, ...]):
    """All of them hold."""

    __slots__ = ()


class Junction(NamedTuple):
    """All of the parts, or else any of them. So without parts it is true, or else false."""

    needs_all: bool
    parts: list["Condition"]


Condition = Bounds | Constraint | Junction


def conjuncts(condition: Condition) -> Iterator[Condition]:
    if isinstance(condition, Junction) and (condition.needs_all or len(condition.parts) == 1):
        for part in condition.parts:
            yield from conjuncts(part)
    else:
        yield condition


def condition(
    item: Group | str, variables: Variables, line: int, watch: Callable[[], None], holds: bool = True
) -> Condition:
    """The condition under which `item` is true, or false if not `holds`."""
    if isinstance(item, str):
        if item.lower() not in ("true", "false"):
            raise Fault(line, f"expected a condition such as (<= X_0 1), not {shown(item)}")
        return Junction((item.lower() == "true") == holds, [])
    head, operands, line = item.head, item[1:], item.line
    if head in _ORDERS or head in _EQUAL or head in _DISTINCT:
        _require_operands(item, 2)
        bound = _plain_bound(item, variables) if holds else None
        return _comparison(item, variables, holds, watch) if bound is None else Bounds([bound])
    watch()
    if head in ("and", "or"):
        # SMT-LIB wants operands, and a generator that wrote none has probably lost them.
        _require_operands(item, 1)
        if head == "and" and holds:
            return _conjunction(item, variables, watch)
        return Junction((head == "and") == holds, [condition(part, variables, line, watch, holds) for part in operands])
    if head == "=>":
        _require_operands(item, 2)
        premises = [condition(part, variables, line, watch, not holds) for part in operands[:-1]]
        return Junction(not holds, [*premises, condition(operands[-1], variables, line, watch, holds)])
    if head == "not":
        if len(operands) != 1:
            raise Fault(line, f"'not' takes one condition, but has {len(operands)}")
        return condition(operands[0], variables, line, watch, not holds)
    known = "<=, <, >=, >, =, distinct, and, or, not or =>"
    raise Fault(line, f"{shown(item)} is not a supported condition; it must start with {known}")


def _conjunction(item: Group, variables: Variables, watch: Callable[[], None]) -> Junction:
    bounds, parts = [], []
    for part in item[1:]:
        if isinstance(part, Group) and (bound := part.meaning or _plain_bound(part, variables)):
            bounds.append(bound)
        else:
            parts.append(condition(part, variables, item.line, watch))
    return Junction(True, [Bounds(bounds), *parts] if bounds else parts)


def _plain_bound(item: Group, variables: Variables) -> Bound | None:
    """Nearly all of a large file is (<= X_7 0.5), which needs no arithmetic."""
    if item.meaning is None and len(item) == 3:
        head, name, number = item
        if (head == "<=" or head == ">=") and isinstance(name, str) and isinstance(number, str):
            variable, value = variables.find(name, item.line), numeral(number, item.line)
            if variable is not None and not variable.is_output and value is not None:
                item.meaning = Bound.at(variable.position, head == "<=", in_range(value, item.line))
    return item.meaning


def _comparison(item: Group, variables: Variables, holds: bool, watch: Callable[[], None]) -> Condition:
    """A chain compares neighbours, except that "distinct" compares all pairs."""
    head, line = item.head, item.line
    if head in _DISTINCT and len(item) - 1 > DISTINCT_TERMS:
        raise Fault(line, f"'{head}' has more than {DISTINCT_TERMS} operands", LimitError)
    terms = [_linear(operand, variables, line) for operand in item[1:]]
    parts: list[Condition] = []
    for left, right in combinations(terms, 2) if head in _DISTINCT else pairwise(terms):
        watch()
        if head in _ORDERS:
            small, large = (left, right) if head.startswith("<") == holds else (right, left)
            parts.append(_inequality(small, large, line, strict=head.endswith("=") != holds))
        else:
            equal = (head in _EQUAL) == holds
            sides = [_inequality(a, b, line, strict=not equal) for a, b in ((left, right), (right, left))]
            parts.append(Junction(equal, sides))
    return Junction(holds, parts)


def _inequality(small: Linear, large: Linear, line: int, *, strict: bool) -> Condition:
    difference = dict(small)
    _add(difference, large, line, subtract=True)
    constant = in_range(difference.pop(None, _ZERO), line)
    weights = sorted((variable, in_range(weight, line)) for variable, weight in difference.items() if variable)
    inputs = tuple((variable.position, weight) for variable, weight in weights if not variable.is_output)
    outputs = tuple((variable.position, weight) for variable, weight in weights if variable.is_output)
    return with_bound(Constraint(inputs, outputs, constant, strict), line)


def with_bound(constraint: Constraint, line: int) -> Condition:
    """One on a single input goes into the box, which is where the search looks for it."""
    inputs, outputs, constant = constraint.inputs, constraint.outputs, constraint.constant
    if not inputs and not outputs:
        return Junction(constraint.admits(constant), [])
    if outputs or len(inputs) > 1:
        return constraint
    position, weight = inputs[0]
    bound = Bounds([Bound.at(position, weight > 0, in_range(-constant / weight, line))])
    # A box is closed, so it cannot say that its end is left out.
    return Junction(True, [bound, constraint]) if constraint.strict else bound


def _linear(item: Group | str, variables: Variables, line: int) -> Linear:
    if isinstance(item, str):
        if (value := numeral(item, line)) is not None:
            return {None: value} if value else {}
        if (variable := variables.find(item, line)) is not None:
            return {variable: _ONE}
        raise Fault(line, f"{shown(item)} is neither a finite decimal number nor a variable declared above")
    head, line = item.head, item.line
    if head not in ("+", "-", "*", "/"):
        raise Fault(line, f"{shown(item)} is not a linear term; only +, -, * and / are supported")
    _require_operands(item, 2 if head == "/" else 1)
    total, *others = [_linear(operand, variables, line) for operand in item[1:]]
    if head == "-" and not others:
        return _scaled(total, -_ONE, line)
    if head in ("+", "-"):
        for other in others:
            _add(total, other, line, subtract=head == "-")
        return total
    factor = _ONE
    for other in others:
        if head == "*" and not _is_constant(other):
            total, other = other, total
        if not _is_constant(other):
            what = "a product of variables" if head == "*" else "a division by a variable"
            raise Fault(line, f"{what} is not linear, and only linear properties are supported")
        if head == "/" and not other:
            raise Fault(line, "this divides by zero")
        factor = _short(factor * other.get(None, _ZERO) if head == "*" else factor / other[None], line)
    return _scaled(total, factor, line)


def _is_constant(term: Linear) -> bool:
    return len(term) == (None in term)


def _add(total: Linear, other: Linear, line: int, *, subtract: bool) -> None:
    for key, weight in other.items():
        signed = -weight if subtract else weight
        total[key] = _short(total[key] + signed, line) if key in total else signed
        if not total[key]:
            del total[key]


def _scaled(term: Linear, factor: Fraction, line: int) -> Linear:
    return {key: _short(weight * factor, line) for key, weight in term.items()} if factor else {}


def _short(value: Fraction, line: int) -> Fraction:
    if max(value.numerator.bit_length(), value.denominator.bit_length()) > CONSTANT_BITS:
        raise Fault(line, f"a number here needs more than {CONSTANT_BITS:,} bits", LimitError)
    return value


def in_range(value: Fraction, line: int) -> Fraction:
    if value.numerator.bit_length() > 1000 and abs(value) > _LARGEST:
        raise Fault(line, "a number here is beyond 1.8e308, the range of float64", LimitError)
    return value


def _require_operands(item: Group, least: int) -> None:
    if len(item) <= least:
        wanted = "an operand" if least == 1 else "two operands"
        raise Fault(item.line, f"'{item.head}' needs at least {wanted}, but has {len(item) - 1}")
