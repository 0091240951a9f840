"""The rule for Einsum of one or two operands."""

import math
from functools import partial
from typing import Any

import numpy as np

from provenet.formats.onnx.foreign.node import Node, Rule, Unsupported
from provenet.formats.onnx.foreign.rules.products import inner_products, places_of, weighted_sums
from provenet.formats.onnx.foreign.signals import Signal, Value, as_signal, finite, rearranged
from provenet.network.calculus.matrices import require_within_limits

# The labels of the axes that "..." stands for, counted from the last.
_ELLIPSIS = "9876543210"


def _labels(node: Node) -> tuple[list[str], str]:
    """Those of each operand, and those of the result."""
    given, arrow, kept = node.attribute("equation").replace(" ", "").partition("->")
    spelled = [
        labels.replace("...", _ELLIPSIS[len(_ELLIPSIS) - len(x.shape) + len(labels) - 3 :])
        for labels, x in zip(given.split(","), node.operands, strict=True)
    ]
    if not arrow:
        kept = "..." + "".join(sorted(each for each in given if each.isalpha() and given.count(each) == 1))
    if len(spelled) > 2 or any(len(set(labels)) < len(labels) for labels in spelled):
        raise Unsupported("has more than two operands, or takes a diagonal")
    return spelled, kept.replace("...", "".join(each for each in _ELLIPSIS if each in "".join(spelled)))


def _einsum(node: Node) -> Value:
    spelled, kept = _labels(node)
    operands = sorted(zip(spelled, node.operands, strict=True), key=lambda each: not isinstance(each[1], Signal))
    own = [dict(zip(labels, x.shape, strict=True)) for labels, x in operands]
    order = list(dict.fromkeys([*kept, *"".join(spelled)]))
    whole = [max(each.get(label, 0) for each in own) for label in order]
    if len(own) == 2 and any(own[0].get(label) != own[1].get(label) for label in order[len(kept) :]):
        raise Unsupported("sums one operand along an axis of its own; use ReduceSum for that")
    require_within_limits(math.prod(whole))

    def aligned(labels: str, values: Any) -> Any:
        """With the axes of the result, and then one for all that is summed."""
        padded = values.reshape(values.shape + (1,) * (len(order) - len(labels)))
        moved = np.moveaxis(padded, range(len(labels)), [order.index(label) for label in labels])
        return np.broadcast_to(moved, whole).reshape(*whole[: len(kept)], -1)

    (labels, x), *others = operands
    other = rearranged(others[0][1], partial(aligned, others[0][0])) if others else np.ones(1)
    if isinstance(other, Signal):
        return inner_products(as_signal(rearranged(x, partial(aligned, labels))), other)
    return weighted_sums(as_signal(x), aligned(labels, places_of(x)), finite(other))


RULES: dict[str, Rule] = {"Einsum": _einsum}
