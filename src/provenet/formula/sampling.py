"""Plain float64 values of expressions, for pictures and for proposing points. Nothing here is proved."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from provenet.formula.expression import Expr, nodes
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import nearest
from provenet.operators.table import FUNCTIONS

_VALUES_AT_ONCE = 1 << 22


def sample(expressions: Sequence[Expr], points: Floats) -> Floats:
    """Values of shape (points, expressions) at points of shape (points, variables)."""
    order = nodes(*expressions)
    result = np.empty((len(points), len(expressions)))
    step = max(1, _VALUES_AT_ONCE // len(order))
    with np.errstate(all="ignore"):
        for start in range(0, len(points), step):
            chunk = points[start : start + step]
            values: dict[Expr, Floats] = {}
            for node in order:
                values[node] = _sample_node(node, [values[arg] for arg in node.args], chunk)
            for column, expression in enumerate(expressions):
                result[start : start + step, column] = values[expression]
    return result


def _sample_node(node: Expr, args: list[Floats], points: Floats) -> Floats:
    match node.kind:
        case "variable":
            return points[:, node.powers[0]]
        case "pi":
            return np.array(np.pi)
        case "number" | "sum":
            terms = (nearest(weight) * arg for weight, arg in zip(node.weights, args, strict=True))
            return reduce(np.add, terms, np.array(nearest(node.value)))
        case "product":
            return reduce(np.multiply, (arg**power for arg, power in zip(args, node.powers, strict=True)))
        case "power":
            return np.maximum(args[0], 0) ** args[1]
        case "max":
            return reduce(np.maximum, args)
        case "where":
            return np.where(args[0] >= 0, args[1], np.where(args[0] < 0, args[2], np.nan))
    return FUNCTIONS[node.kind].value(args[0])
