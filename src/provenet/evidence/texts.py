"""Expressions and rationals, as the evidence spells them."""

import math
from collections.abc import Mapping
from typing import Any

from flint import fmpq

from provenet.formula.expression import Expr, nodes
from provenet.numerics.rounding import exact, nearest

# The checker's names for the divided differences that it knows.
QUOTIENTS = {"sin[1,1]": "sinc", "exp[1,1]": "exprel", "log1p[1,1]": "logrel"}


def as_json(value: Any) -> Any:
    """
    >>> as_json({"of": [fmpq(1, 3), 0, fmpq(-5, 4), 1, fmpq(2)]})
    {'of': ['1/3', 0, -1.25, 1, 2]}
    """
    if isinstance(value, fmpq):
        if not math.isfinite(near := nearest(value)) or exact(near) != value:
            return str(value)
        return int(near) if value.q == 1 and abs(near) < 2**53 else near
    if isinstance(value, Expr):
        return as_text(value)
    if isinstance(value, Mapping):
        return {key: as_json(item) for key, item in value.items()}
    return list(map(as_json, value)) if isinstance(value, list | tuple) else value


def as_text(root: Expr) -> str:
    """In the formula language, with a term for each inner node, so that nothing is written twice.

    >>> from provenet.formula.parser import parse
    >>> as_text(parse("exp(-x^2)", "x").outputs[0])
    't0 = v0^(2); t1 = (0) + (-1)*t0; exp(t1)'
    """
    names: dict[Expr, str] = {}
    parts = list[str]()
    for node in nodes(root):
        names[node] = _spelled(node, [names[arg] for arg in node.args])
        if node.args and node != root:
            parts.append(f"t{len(parts)} = {names[node]}")
            names[node] = f"t{len(parts) - 1}"
    return "; ".join([*parts, names[root]])


def _spelled(node: Expr, args: list[str]) -> str:
    match node.kind:
        case "pi":
            return "pi"
        case "variable":
            return f"v{node.powers[0]}"
        case "number" | "sum":
            return " + ".join([f"({node.value})", *(f"({w})*{a}" for w, a in zip(node.weights, args, strict=True))])
        case "product":
            return "*".join(f"{arg}^({power})" for arg, power in zip(args, node.powers, strict=True))
        case "power":
            return "^".join(args)
        case "where":
            return f"where({args[0]} >= 0, {args[1]}, {args[2]})"
    return f"{QUOTIENTS.get(node.kind, node.kind)}({', '.join(args)})"
