"""The identities by which a checker gets from a formula as it is written to the one that was built."""

from collections.abc import Iterator
from typing import Any

from provenet.compiler.identities import IDENTITIES, Rewrite
from provenet.compiler.trace import Trace
from provenet.core.box import Box
from provenet.core.errors import ProvenetError
from provenet.evidence.texts import QUOTIENTS
from provenet.formula.cases import greatest_by_balls, is_nonnegative
from provenet.formula.expression import Expr, add, multiply, nodes, number
from provenet.formula.parser import parse
from provenet.formula.removable import without_removable_singularities
from provenet.formula.removable.algebra import substituted

_Entries = list[dict[str, Any]]
_IDENTITY_OF = {"sinc": "sine", "exprel": "exponential", "logrel": "logarithm"}


def limit_rewrites(text: str, box: Box) -> tuple[tuple[Expr, ...], _Entries]:
    """The outputs with their limits at 0/0, and the rewrites after which the normal form should cancel those."""
    written = parse(text, box.names)
    outputs = without_removable_singularities(written, box).outputs
    entries = [entry for node in reversed(nodes(*outputs)) for entry in _divided_out(node)]
    return outputs, entries


def _divided_out(node: Expr) -> Iterator[dict[str, Any]]:
    if node.kind not in QUOTIENTS:
        if "[" in node.kind or node.kind == "xlogx":
            raise ProvenetError("the checker has no rule for this limit, or for this special function")
        return
    (a,) = node.args
    yield {"identity": _IDENTITY_OF[QUOTIENTS[node.kind]], "args": [a]}
    # Only over its denominator does x/y - 1 cancel against x - y.
    below = {(base, -n) for term in a.args if term.kind == "product" for base, n in _factors(term) if n < 0}
    if a.kind == "sum" and a.value and len(below) == 1:
        terms = [add([pair]) for pair in zip(a.weights, a.args, strict=True)]
        yield {"identity": "multiplied", "args": [multiply(below), number(a.value), *terms]}


def _factors(product: Expr) -> Iterator[tuple[Expr, int]]:
    return zip(product.args, product.powers, strict=True)


def compiler_rewrites(trace: Trace, box: Box) -> _Entries:
    """Outer nodes come first, so that each is still as it was written when its turn comes."""
    outputs, entries = limit_rewrites(trace.formula, box)
    for rule in (_decided_case, *(IDENTITIES[name] for name in trace.identities)):
        present = set(order := nodes(*outputs))
        for node in reversed(order):
            if node in present and (found := rule(node, list(node.args), box)):
                outputs = tuple(substituted(output, node, found.result) for output in outputs)
                present = set(nodes(*outputs))
                entries.append(found.entry)
    return entries


def _decided_case(node: Expr, args: list[Expr], box: Box) -> Rewrite | None:
    if node.kind == "where":
        if is_nonnegative(args[0], box, greatest=greatest_by_balls):
            return Rewrite(args[1], {"identity": "first case", "args": args})
        if is_nonnegative(-args[0], box, strictly=True, greatest=greatest_by_balls):
            return Rewrite(args[2], {"identity": "second case", "args": args})
    return None
