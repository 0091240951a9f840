"""Softmax in nodes that the bounds know, and what its rounding does to the order of the classes.

With s_i = z_i - log sum_{j != i} exp(z_j), probability i is sigmoid(s_i) and its logarithm -softplus(-s_i). The sums
come from a tree of log(exp(a) + exp(b)) = a + softplus(b - a), so they depend on differences of logits alone.

A runtime is trusted to subtract the largest logit, to take exp within its allowance, and to divide by the total.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from provenet.graph.node import Node
from provenet.network import Layer, Sparse
from provenet.network.rounding import Allowance, Precision, Rounding, allowance
from provenet.network.softmax import Softmax
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import namespace
from provenet.numerics.rounding import SAFETY, TINY
from provenet.numerics.spans import ALLOWANCE

if TYPE_CHECKING:
    from provenet.graph.builder import Builder

# For each run of classes, a row of whole weights on the sources and on the tree's neurons.
_Form: TypeAlias = sparse.csr_array


class Leads(Node):
    """The node whose sums are the s_i, or for logarithms their negatives. Each moves one way with each logit."""

    def __init__(self, layer: Layer, logits: sparse.csr_array, rule: Softmax) -> None:
        super().__init__(layer)
        self.logits, self.rule = Sparse(logits), rule

    def narrowed(self, read: tuple[Floats, Floats], lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """Intervals through the tree would forget that."""
        xp, n = namespace(lower), self.rule.classes
        low, high = (self.logits.apply(end).reshape(-1, n) for end in read)
        pad = (n + 4) * ALLOWANCE * (1 + xp.max(xp.maximum(abs(low), abs(high)), axis=1, keepdims=True))
        least, most = (
            each.reshape(lower.shape) for each in (low - _rivals(high, TINY) - pad, high - _rivals(low, -TINY) + pad)
        )
        if self.errors is not None:
            sizes = xp.maximum(abs(read[0]), abs(read[1]))
            error = self.errors.of_sums(sizes, self.magnitudes.apply(sizes)) * SAFETY
            least, most = least - error, most + error
        least, most = (-most, -least) if self.rule.log else (least, most)
        ends = xp.where(least > lower, least, lower), xp.where(most < upper, most, upper)
        return xp.ascontiguousarray(ends[0]), xp.ascontiguousarray(ends[1])


def _rivals(z: Floats, underflow: float) -> Floats:
    """log sum_{j != i} exp(z_j) for each i of each row. The sums from either end need no subtraction."""
    xp = namespace(z)
    largest, none = xp.max(z, axis=1, keepdims=True), xp.zeros((len(z), 1))
    powers = xp.exp(z - largest)
    before = xp.hstack([none, powers[:, :-1]]).cumsum(axis=1)
    after = xp.flip(xp.hstack([none, xp.flip(powers[:, 1:], axis=1)]).cumsum(axis=1), axis=1)
    return largest + xp.log(xp.maximum(before + after + underflow, 0.0))


def lower_softmax(
    build: "Builder", rule: Softmax, places: NDArray[np.int64], sources: Sequence[int], precision: Precision | None
) -> int:
    """The node of its values. With a `precision`, they stand for a runtime's."""
    n, read = rule.classes, list(sources)
    runs, length = places.size // n, sum(map(build.length, read))
    if n == 1:
        return build.layer(Layer(sparse.csr_array((runs, length)), np.full(runs, 1.0 - rule.log), "identity"), *read)
    picks = sparse.eye_array(length + 3 * places.size, format="csr")

    def merged(pairs: list[tuple[_Form, _Form]]) -> list[_Form]:
        nonlocal length
        gaps = sparse.vstack([b - a for a, b in pairs], format="csr")[:, :length]
        read.append(build.layer(Layer(gaps, None, "softplus"), *read))
        first, length = length, length + runs * len(pairs)
        return [a + picks[first + runs * k : first + runs * (k + 1)] for k, (a, _) in enumerate(pairs)]

    def others(forms: list[_Form]) -> list[_Form]:
        if len(forms) == 2:
            return forms[::-1]
        even = len(forms) // 2 * 2
        outer = others(merged(list(zip(forms[:even:2], forms[1::2], strict=True))) + forms[even:])
        return merged([(outer[k // 2], forms[k ^ 1]) for k in range(even)]) + outer[even // 2 :]

    logits = [picks[column] for column in places.reshape(runs, n).T]
    leads = sparse.vstack([z - rest for z, rest in zip(logits, others(logits), strict=True)], format="csr")
    leads = leads[np.arange(places.size).reshape(n, runs).T.ravel()][:, :length]
    layer = Layer(-leads, None, "softplus") if rule.log else Layer(leads, None, "sigmoid")
    node = Leads(layer, picks[places.ravel()][:, :length], rule)
    value = build.rounds(build.node(node, *read), None if precision is None else _rounding(rule, precision))
    return build.layer(Layer(-sparse.eye_array(places.size), None, "identity"), value) if rule.log else value


def _rounding(rule: Softmax, precision: Precision) -> Rounding:
    """Casting the logits and subtracting the largest move s_i. The rest is an error in the value."""
    n, unit, exp = rule.classes, precision.unit, _exp_error(precision)
    # Both exponentials, the total, a reciprocal and a product; and the terms of the total that are flushed.
    share = math.expm1(2 * (exp + unit) + (n + 2) * unit + n * precision.tiny) * SAFETY
    values = Allowance(share, 0.0, 2 * max(precision.tiny, TINY) + _sigmoid_error(rule, precision))
    if rule.log:
        values = Allowance(exp + 3 * unit, 0.0, share + exp * (1 + math.log(n)))
    return Rounding(precision, 3 * unit, None, 4 * unit * math.log(n), values, trusted=_trusted(rule, precision))


def underflow_depth(classes: int, precision: Precision) -> float:
    """A class whose logit is no further than this below the largest has a probability well clear of underflow."""
    return max(1.0, math.log(precision.unit / (classes * max(precision.tiny, TINY))))


def with_ties(logits: Rounding, rule: Softmax, depth: float) -> Rounding:
    """The rounding of the logits, widened so that the runtime's outputs compare as some such logits do.

    That holds for two classes of which the greater logit is within `depth` of the largest.
    """
    precision, n = logits.precision, rule.classes
    steps = 3 + (3 if rule.log else 1) * depth + 2 * math.log(n) * rule.log
    share = _exp_error(precision) + steps * precision.unit + n * max(precision.tiny, TINY) * math.exp(depth)
    share += 2.1 * _sigmoid_error(rule, precision)
    margin = -math.log1p(-share) * SAFETY if share < 1 else math.inf
    return replace(logits, offset=logits.offset + margin, trusted=(*logits.trusted, *_trusted(rule, precision)))


def _exp_error(precision: Precision) -> float:
    return float(allowance("exp", precision)[0].relative)


def _sigmoid_error(rule: Softmax, precision: Precision) -> float:
    """Two classes may be spelled as 1 - sigmoid(z) and sigmoid(z), whose error is absolute."""
    return float(allowance("sigmoid", precision)[0].absolute) + precision.unit if rule == Softmax(2) else 0.0


def _trusted(rule: Softmax, precision: Precision) -> tuple[str, ...]:
    functions = ("exp", "log") if rule.log else ("exp", "sigmoid") if rule.classes == 2 else ("exp",)
    words = (each for name in functions for each in allowance(name, precision)[1])
    return f"the runtime's {rule.name} subtracts the largest logit first", *words
