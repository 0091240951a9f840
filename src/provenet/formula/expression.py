"""The expression graph, kept in a normal form.

Sums, products and maxima are flat and sorted, and rational factors move outward. An expression that is cut into
parts and put together again is therefore equal to the original, which is how a trace is tied to its formula.
Saved traces rest on this: the normal form may identify more expressions in future, but never fewer.
The digests fix the order of arguments, and with it the order of neurons, so they must not change either.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import blake2b
from typing import Any

from flint import fmpq

from provenet.core import limits
from provenet.core.errors import LimitError
from provenet.core.traversal import post_order

ZERO, ONE = fmpq(0), fmpq(1)


@dataclass(frozen=True, eq=False, slots=True)
class Expr:
    """A node. Build one with the functions of this module, which keep the normal form.

    kind       meaning
    number     `value`
    pi         the constant
    variable   input number `powers[0]`
    sum        `value` + sum of `weights[i] * args[i]`
    product    product of `args[i] ** powers[i]`
    power      `args[0] ** args[1]`, for a constant exponent that is no integer
    max        the largest of `args`
    where      `args[1]` where `args[0] >= 0`, and `args[2]` elsewhere. It may jump. A branch is real where it is read
    any other  the function of that name at `args[0]`
    """

    kind: str
    args: tuple["Expr", ...] = field(repr=False)
    weights: tuple[fmpq, ...]
    powers: tuple[int, ...]
    value: fmpq
    variables: frozenset[int]
    digest: bytes = field(repr=False)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __neg__(self) -> "Expr":
        return add([(-ONE, self)])


def _node(
    kind: str,
    args: Sequence[Expr] = (),
    weights: Sequence[fmpq] = (),
    powers: Sequence[int] = (),
    value: fmpq = ZERO,
) -> Expr:
    _require_bits(max(rational.height_bits() for rational in (value, *weights)))
    header = f"{kind}|{','.join(map(str, weights))}|{','.join(map(str, powers))}|{value}|"
    digest = blake2b(header.encode() + b"".join(arg.digest for arg in args), digest_size=32).digest()
    variables = frozenset(powers) if kind == "variable" else frozenset().union(*(arg.variables for arg in args))
    return Expr(kind, tuple(args), tuple(weights), tuple(powers), value, variables, digest)


def _require_bits(bits: int) -> None:
    if bits > limits.CONSTANT_BITS:
        raise LimitError(f"a constant of the formula needs more than the limit of {limits.CONSTANT_BITS:,} bits")


def _sorted(nodes: Iterable[Expr]) -> list[Expr]:
    return sorted(nodes, key=lambda node: node.digest)


PI = _node("pi")


def number(value: fmpq | int) -> Expr:
    return _node("number", value=fmpq(value))


@lru_cache(maxsize=256)
def variable(index: int) -> Expr:
    return _node("variable", powers=(index,))


def add(terms: Iterable[tuple[fmpq, Expr]], offset: fmpq = ZERO) -> Expr:
    """`offset` plus the weighted sum of `terms`."""
    weights: dict[Expr, fmpq] = {}
    for weight, term in terms:
        if term.kind in ("number", "sum"):
            offset = offset + weight * term.value
            _require_bits(offset.height_bits())
            for inner_weight, inner in zip(term.weights, term.args, strict=True):
                weights[inner] = weights.get(inner, ZERO) + weight * inner_weight
        else:
            weights[term] = weights.get(term, ZERO) + weight
    args = _sorted(term for term, weight in weights.items() if weight != 0)
    if not args:
        return number(offset)
    if len(args) == 1 and offset == 0 and weights[args[0]] == 1:
        return args[0]
    return _node("sum", args, [weights[arg] for arg in args], value=offset)


def split_scale(node: Expr) -> tuple[fmpq, Expr]:
    """Write a node as a rational times a node that is the same for all its multiples."""
    if node.kind == "number":
        return node.value, number(1)
    if node.kind != "sum":
        return ONE, node
    scale = max(abs(rational) for rational in (node.value, *node.weights))
    scale = scale if node.weights[0] > 0 else -scale
    return scale, add([(1 / scale, node)])


def multiply(factors: Iterable[tuple[Expr, int]]) -> Expr:
    """The product of `factors`, each to its integer power. Raises ZeroDivisionError for 1/0."""
    scale, powers = ONE, dict[Expr, int]()
    for factor, exponent in factors:
        factor_scale, factor = split_scale(factor)
        if factor_scale == 0 and exponent < 0:
            raise ZeroDivisionError
        _require_bits(scale.height_bits() + (factor_scale.height_bits() - 1) * abs(exponent))
        if abs(exponent) > limits.CONSTANT_BITS and factor.kind == "number":
            exponent = 2 + exponent % 2  # the base is 0, 1 or -1
        _require_exponent(exponent if factor.kind != "number" else 0)
        scale *= factor_scale**exponent
        if factor.kind != "number":
            parts = zip(factor.args, factor.powers, strict=True) if factor.kind == "product" else [(factor, 1)]
            for base, inner in parts:
                powers[base] = powers.get(base, 0) + inner * exponent
    args = _sorted(base for base, exponent in powers.items() if exponent)
    if not args:
        return number(scale)
    _require_exponent(max(map(abs, powers.values())))
    if len(args) == 1 and powers[args[0]] == 1:
        return add([(scale, args[0])])
    return add([(scale, _node("product", args, powers=[powers[arg] for arg in args]))])


def _require_exponent(exponent: int) -> None:
    if abs(exponent) > limits.INTEGER_EXPONENT:
        raise LimitError(f"an integer exponent of the formula is past the limit of {limits.INTEGER_EXPONENT:,}")


def power(base: Expr, exponent: Expr) -> Expr:
    if exponent.kind == "number" and exponent.value.q == 1:
        return multiply([(base, int(exponent.value.p))])
    if base == call("exp", number(1)):
        return call("exp", exponent)
    if exponent.variables:
        return call("exp", multiply([(exponent, 1), (call("log", base), 1)]))
    if exponent == number(fmpq(1, 2)):
        return call("sqrt", base)
    return _node("power", (base, exponent))


def maximum(args: Iterable[Expr]) -> Expr:
    flat = {inner for arg in args for inner in (arg.args if arg.kind == "max" else (arg,))}
    numbers = sorted((arg for arg in flat if arg.kind == "number"), key=lambda arg: arg.value)
    kept = _sorted(flat.difference(numbers[:-1]))
    return kept[0] if len(kept) == 1 else _node("max", kept)


def minimum(args: Iterable[Expr]) -> Expr:
    return -maximum(-arg for arg in args)


def where(test: Expr, then: Expr, otherwise: Expr) -> Expr:
    """`then` where test >= 0, and `otherwise` where test < 0."""
    if test.kind == "number" or then == otherwise:
        return otherwise if test.value < 0 else then
    return _node("where", (add([(1 / abs(split_scale(test)[0]), test)]), then, otherwise))


def call(function: str, arg: Expr) -> Expr:
    if function == "abs" and arg.kind == "number":
        return number(abs(arg.value))
    if function == "floor" and arg.kind == "number":
        return number(arg.value.floor())
    if function == "cos" and arg.kind == "acos" and arg.args[0].kind in ("sin", "cos"):
        return arg.args[0]  # ties a folded wave to its formula
    return _node(function, (arg,))


def rebuild(kind: str, args: Sequence[Expr], weights: Sequence[fmpq], powers: Sequence[int], value: fmpq) -> Expr:
    """The normal form of a node given by its fields."""
    match kind:
        case "number":
            return number(value)
        case "pi":
            return PI
        case "variable":
            return variable(*powers)
        case "sum":
            return add(zip(weights, args, strict=True), value)
        case "product":
            return multiply(zip(args, powers, strict=True))
        case "power":
            return power(*args)
        case "max":
            return maximum(args)
        case "where":
            return where(*args)
    return call(kind, *args)


def nodes(*roots: Expr) -> list[Expr]:
    """All distinct subexpressions, each after its arguments."""
    return post_order(roots, lambda node: node.args)


def replace(root: Expr, replacement: Callable[[Expr], Expr | None]) -> Expr:
    """Put `replacement(node)` for each outermost node for which it is not None."""
    done: dict[Expr, Expr] = {}

    def open_args(node: Expr) -> tuple[Expr, ...]:
        if (new := replacement(node)) is None:
            return node.args
        done[node] = new
        return ()

    for node in post_order([root], open_args):
        if node not in done:
            done[node] = rebuild(node.kind, [done[arg] for arg in node.args], node.weights, node.powers, node.value)
    return done[root]


def substitute(root: Expr, values: Mapping[int, Expr] | Sequence[Expr]) -> Expr:
    return replace(root, lambda node: values[node.powers[0]] if node.kind == "variable" else None)


def expression_to_json(root: Expr) -> list[Any]:
    index = {node: position for position, node in enumerate(nodes(root))}
    return [
        [node.kind, [index[arg] for arg in node.args], list(map(str, node.weights)), list(node.powers), str(node.value)]
        for node in index
    ]


def expression_from_json(rows: list[Any]) -> Expr:
    built: list[Expr] = []
    for kind, args, weights, powers, value in rows:
        fields = [fmpq(str(weight)) for weight in weights], list(map(int, powers)), fmpq(str(value))
        built.append(rebuild(str(kind), [built[arg] for arg in args], *fields))
    return built[-1]
