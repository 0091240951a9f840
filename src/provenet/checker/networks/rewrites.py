"""Identities that lead from the formula as it is written to one that has the same value wherever that has one."""

from collections.abc import Callable
from typing import Any

from flint import fmpq

from ..formula.expression import ONE, Expression, apply, multiple, nodes, product, replace, total
from ..formula.intervals import Interval
from ..formula.parser import expression
from ..outcome import expect, require
from .covers import Cover, at_least
from .fields import items, record, text, texts, whole

MOST_REWRITES = 1_000

Bound = tuple[Expression, int, bool]  # The expression is at least the number, or above it if the flag is set.
Identity = tuple[Expression, Expression, list[Bound]]  # Left and right are equal where the bounds hold.


def _first_case(args: list[Expression], _: dict[str, Any]) -> Identity:
    t, a, b = items(args, "the list of arguments", 3)
    return apply("case", t, a, b), a, [(t, 0, False)]


def _second_case(args: list[Expression], _: dict[str, Any]) -> Identity:
    t, a, b = items(args, "the list of arguments", 3)
    return apply("case", t, a, b), b, [(-t, 0, True)]


def _logarithms(args: list[Expression], entry: dict[str, Any]) -> Identity:
    rest, *factors = args
    powers = [whole(p, "a power") for p in items(entry.get("powers"), "the list of powers", len(factors))]
    left = product([(rest, 1), *zip(factors, powers, strict=True)])
    exponent = total((p, apply("log", a)) for a, p in zip(factors, powers, strict=True))
    return left, rest * apply("exp", exponent), [(a, 0, True) for a in factors]


def _cosines(args: list[Expression], _: dict[str, Any]) -> Identity:
    r, p, k, a, b, t = items(args, "the list of arguments", 6)
    cos, sin = apply("cos", t), apply("sin", t)
    left = r + p * a**2 + p * k * a * b * cos * 2 + p * k**2 * b**2
    right = r + p * (a + k * b * cos) ** 2 + p * k**2 * (b * sin) ** 2
    require(_needs(*args) <= _needs(left), "an argument may have no value where the root has one")
    return _root(left), _root(right), []


def _small_factors(args: list[Expression], entry: dict[str, Any]) -> Identity:
    length = _root(total((1, _root(-apply("log", a)) ** 2) for a in args))
    right = apply(_inverse_of(entry), apply("exp", -(length**2)))
    return _of_product(args, entry), right, [bound for a in args for bound in [(a, 0, True), (-a, -1, False)]]


def _half_angle(args: list[Expression], entry: dict[str, Any]) -> Identity:
    """asin u = 2 asin((q - p) / 2), where p and q are the roots of 1 - u and 1 + u."""
    (p, q), *others = [(_root(ONE - a), _root(ONE + a)) for a in args]
    for p2, q2 in others:
        p, q = _root(((p * q2) ** 2 + (q * p2) ** 2) / 2), _root(((q * q2) ** 2 + (p * p2) ** 2) / 2)
    angle = apply("asin", (q - p) / 2) * 2
    right = angle if _inverse_of(entry) == "asin" else apply("asin", ONE) - angle
    return _of_product(args, entry), right, [(side, -1, False) for a in args for side in (a, -a)]


def _sine(args: list[Expression], _: dict[str, Any]) -> Identity:
    (a,) = items(args, "the list of arguments", 1)
    return apply("sin", a), a * apply("sinc", a), []


def _exponential(args: list[Expression], _: dict[str, Any]) -> Identity:
    (a,) = items(args, "the list of arguments", 1)
    return apply("exp", a), a * apply("exprel", a) + 1, []


def _logarithm(args: list[Expression], _: dict[str, Any]) -> Identity:
    (a,) = items(args, "the list of arguments", 1)
    return apply("log", a + 1), a * apply("logrel", a), [(a, -1, True)]


def _multiplied(args: list[Expression], _: dict[str, Any]) -> Identity:
    d, *terms = args
    left = total((1, t) for t in terms)
    require(_needs(*terms) <= _needs(left), "a term may have no value where the sum has one")
    return left, total((1, d * t) for t in terms) / d, [(apply("abs", d), 0, True)]


def _needs(*roots: Expression) -> set[Expression]:
    """Calls and reciprocals. The roots have values just where all of these do."""
    reached, found = set(roots), set[Expression]()
    for node in reversed(nodes(*roots)):
        if node not in reached:
            continue
        reached.update(node.args[:1] if node.op == "case" else node.args)
        if node.op == "product":
            found.update(arg**-1 for arg, power in zip(node.args, node.data, strict=True) if power < 0)
        elif node.op != "sum" and node.args:
            found.add(node)
    return found


def _root(square: Expression) -> Expression:
    return apply("sqrt", square)


def _inverse_of(entry: dict[str, Any]) -> str:
    require(entry.get("function") in ("asin", "acos"), "the function of a rewrite is neither asin nor acos")
    return entry["function"]


def _of_product(args: list[Expression], entry: dict[str, Any]) -> Expression:
    return apply(_inverse_of(entry), product((a, 1) for a in args))


IDENTITIES: dict[str, Callable[[list[Expression], dict[str, Any]], Identity]] = {
    "first case": _first_case,
    "second case": _second_case,
    "logarithms": _logarithms,
    "cosines": _cosines,
    "small factors": _small_factors,
    "half angle": _half_angle,
    "sine": _sine,
    "exponential": _exponential,
    "logarithm": _logarithm,
    "multiplied": _multiplied,
}


def rewritten(outputs: list[Expression], rewrites: list[Any], box: list[Interval], cover: Cover) -> list[Expression]:
    expect(len(rewrites) <= MOST_REWRITES, f"the evidence has more than {MOST_REWRITES:,} rewrites")
    for k, entry in enumerate(rewrites):
        name = text(record(entry, "a rewrite").get("identity"), "the identity")
        args = [expression(arg, len(box)) for arg in texts(entry.get("args"), "the list of arguments")]
        require(name in IDENTITIES and args, f"rewrite {k} is not known, or has no arguments")
        left, right, bounds = IDENTITIES[name](args, entry)
        for i, (g, least, strict) in enumerate(bounds):
            at_least(cover, f"rewrite {k} {i}", g, box, fmpq(least), strict)
        c, node = multiple(left) if left.op == "sum" and len(left.args) == 1 and not left.data[0] else (fmpq(1), left)
        require(node.op != "number", f"rewrite {k} would replace a number")
        outputs = [replace(output, {node: right / c}) for output in outputs]
    return outputs
