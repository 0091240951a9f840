"""Expressions in normal form. Each form is built once, so two expressions are the same if they are one object."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

from flint import fmpq

from ..outcome import expect
from ..timing import keep_time

MOST_BITS = 20_000
MOST_POWER = 1_000
MOST_ARGUMENTS = 2_000


@dataclass(frozen=True, eq=False, repr=False)
class Expression:
    """A node. The operators + - * / ** build others.

    | `op`       | `args`  | `data`                          |
    | "number"   |         | the rational                    |
    | "variable" |         | its position                    |
    | "pi"       |         |                                 |
    | "sum"      | terms   | the constant, then the weights  |
    | "product"  | factors | their whole powers              |
    | "max"      | several |                                 |
    | "case"     | t, A, B | (A where t >= 0, B elsewhere)   |
    | "power"    | a, b    | (b reads no variable)           |
    | a function | one     |                                 |
    """

    op: str
    args: tuple["Expression", ...]
    data: tuple[Any, ...]
    variables: frozenset[int]
    rank: bytes  # Puts arguments in an order that is the same in every run. Nothing else relies on it.

    def __add__(self, other: "Operand") -> "Expression":
        return total([(1, self), (1, other)])

    def __sub__(self, other: "Operand") -> "Expression":
        return total([(1, self), (-1, other)])

    def __neg__(self) -> "Expression":
        return total([(-1, self)])

    def __mul__(self, other: "Operand") -> "Expression":
        return product([(self, 1), (other, 1)])

    def __truediv__(self, other: "Operand") -> "Expression":
        return product([(self, 1), (other, -1)])

    def __pow__(self, other: "Operand") -> "Expression":
        return apply("power", self, _lift(other))


Operand: TypeAlias = Expression | fmpq | int
_BUILT: WeakValueDictionary[tuple, Expression] = WeakValueDictionary()


def _node(op: str, args: Sequence[Expression] = (), data: Sequence[Any] = ()) -> Expression:
    keep_time()
    expect(len(args) <= MOST_ARGUMENTS, f"a formula has a {op} of more than {MOST_ARGUMENTS:,} parts")
    expect(all(fmpq(q).height_bits() <= MOST_BITS for q in data), f"a number has more than {MOST_BITS:,} bits")
    head = " ".join([op, *map(str, data)])
    rank = hashlib.sha256(head.encode() + b"".join(arg.rank for arg in args)).digest()
    variables = frozenset(data) if op == "variable" else frozenset().union(*(arg.variables for arg in args))
    return _BUILT.setdefault((head, *map(id, args)), Expression(op, tuple(args), tuple(data), variables, rank))


def number(value: fmpq | int) -> Expression:
    return _node("number", data=[fmpq(value)])


def variable(position: int) -> Expression:
    return _node("variable", data=[position])


def _lift(operand: Operand) -> Expression:
    return operand if isinstance(operand, Expression) else number(operand)


def _ordered(nodes: Iterable[Expression]) -> list[Expression]:
    return sorted(nodes, key=lambda node: node.rank)


def total(terms: Iterable[tuple[fmpq | int, Operand]]) -> Expression:
    """The sum of weight * term."""
    constant, weights = fmpq(0), dict[Expression, fmpq]()
    for weight, operand in terms:
        keep_time()
        term = _lift(operand)
        merged = term.op in ("number", "sum")
        constant += weight * term.data[0] if merged else 0
        for part, share in zip(term.args, term.data[1:], strict=True) if merged else [(term, 1)]:
            weights[part] = weights.get(part, fmpq(0)) + weight * share
        expect(constant.height_bits() <= MOST_BITS, f"a number has more than {MOST_BITS:,} bits")
    kept = _ordered(term for term in weights if weights[term] != 0)
    if not kept:
        return number(constant)
    if constant == 0 and len(kept) == 1 and weights[kept[0]] == 1:
        return kept[0]
    return _node("sum", kept, [constant, *(weights[term] for term in kept)])


def multiple(node: Expression) -> tuple[fmpq, Expression]:
    """The node as c * t, with one t for all its rational multiples."""
    if node.op == "number":
        return node.data[0], ONE
    return (node.data[1], total([(1 / node.data[1], node)])) if node.op == "sum" else (fmpq(1), node)


def product(factors: Iterable[tuple[Operand, int]]) -> Expression:
    """The product of factor ^ power."""
    weight, powers = fmpq(1), dict[Expression, int]()
    for operand, power in factors:
        c, factor = multiple(_lift(operand))
        expect(c != 0 or power >= 0, "a formula divides by zero")
        expect(abs(power) <= MOST_POWER, f"a formula has a power above {MOST_POWER:,}")
        bits = max(weight.height_bits(), (c.height_bits() - 1) * abs(power))
        expect(bits <= MOST_BITS, f"a number has more than {MOST_BITS:,} bits")
        weight *= c**power
        for part, inner in zip(factor.args, factor.data, strict=True) if factor.op == "product" else [(factor, 1)]:
            powers[part] = powers.get(part, 0) + inner * power
    kept = _ordered(factor for factor in powers if powers[factor] != 0 and factor is not ONE)
    data = [powers[factor] for factor in kept]
    expect(all(abs(power) <= MOST_POWER for power in data), f"a formula has a power above {MOST_POWER:,}")
    return total([(weight, ONE if not kept else kept[0] if data == [1] else _node("product", kept, data))])


def _maximum(*args: Expression) -> Expression:
    parts = {part for arg in args for part in (arg.args if arg.op == "max" else [arg])}
    numbers = sorted((part for part in parts if part.op == "number"), key=lambda part: part.data[0])
    kept = _ordered(parts - set(numbers[:-1]))
    return kept[0] if len(kept) == 1 else _node("max", kept)


def _case(test: Expression, first: Expression, second: Expression) -> Expression:
    if test.op == "number" or first is second:
        return second if test.op == "number" and test.data[0] < 0 else first
    return _node("case", [test / abs(multiple(test)[0]), first, second])


def _power(base: Expression, exponent: Expression) -> Expression:
    if exponent.op == "number" and exponent.data[0].q == 1:
        return product([(base, int(exponent.data[0].p))])
    if base is E:
        return apply("exp", exponent)
    if exponent.variables:
        return apply("exp", exponent * apply("log", base))
    return apply("sqrt", base) if exponent is number(fmpq(1, 2)) else _node("power", [base, exponent])


_RULES: dict[str, Callable[..., Expression]] = {"max": _maximum, "case": _case, "power": _power}


def apply(op: str, *args: Expression) -> Expression:
    """A function, "max", "case" or "power" of the arguments."""
    if op in _RULES:
        return _RULES[op](*args)
    (arg,) = args
    if op in ("abs", "floor") and arg.op == "number":
        return number(abs(arg.data[0]) if op == "abs" else arg.data[0].floor())
    if op == "cos" and arg.op == "acos" and arg.args[0].op in ("sin", "cos"):
        return arg.args[0]
    return _node(op, args)


def nodes(*roots: Expression) -> list[Expression]:
    """All nodes of the expressions, once each, and each after its arguments."""
    done: dict[Expression, None] = {}
    waiting = list(roots)
    while waiting:
        if missing := [arg for arg in waiting[-1].args if arg not in done]:
            waiting += missing
        else:
            done[waiting.pop()] = None
    return list(done)


def replace(root: Expression, new: dict[Expression, Expression]) -> Expression:
    """The expression with some nodes replaced, all at once, and those above them built again."""
    built = dict(new)
    for node in nodes(root):
        if node in built:
            continue
        args = [built[arg] for arg in node.args]
        if args == list(node.args):
            built[node] = node
        elif node.op == "sum":
            built[node] = total(zip(node.data, [ONE, *args], strict=True))
        else:
            built[node] = product(zip(args, node.data, strict=True)) if node.op == "product" else apply(node.op, *args)
    return built[root]


def substitute(root: Expression, arguments: Sequence[Expression]) -> Expression:
    """The expression at the arguments, which take the places of its variables."""
    return replace(root, {variable(position): arguments[position] for position in root.variables})


ZERO, ONE, PI = number(0), number(1), _node("pi")
E = _node("exp", [ONE])
