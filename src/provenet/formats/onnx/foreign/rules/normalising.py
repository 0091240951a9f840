"""Rules for the operators that normalise by statistics of the input itself."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from onnx import NodeProto, TensorProto

from provenet.formats.onnx.foreign.element_types import ElementTypes
from provenet.formats.onnx.foreign.graph import Graph, operator_of
from provenet.formats.onnx.foreign.node import Node, Rule, Unsupported
from provenet.formats.onnx.foreign.operations import applied_along
from provenet.formats.onnx.foreign.rules.arithmetic import along_channels, multiplied, plus
from provenet.formats.onnx.foreign.signals import Signal, Value, as_signal, broadcast_shape, cast, charged, doubted
from provenet.formats.onnx.foreign.tensors import PRECISIONS
from provenet.network.rounding import FLOAT32, Precision
from provenet.operators.multivariate.composites import Standardise

_EPSILON = float(np.float32(1e-5))
# A runtime may round epsilon otherwise, and fold the scale into the reciprocal of the root and the mean into the bias.
_FOLDED_ROUNDINGS = 3


def _standardised(x: Value, axes: Sequence[int], epsilon: float, *, centred: bool = True) -> Value:
    size = math.prod(x.shape[axis] for axis in axes)
    return applied_along(Standardise(size, epsilon, centred), as_signal(x), axes)


def _stashed(node: Node) -> Value:
    """The operand, in the type that its statistics are taken in."""
    if (kind := node.attribute("stash_type", TensorProto.FLOAT)) not in PRECISIONS:
        raise Unsupported("takes its statistics in a type that is no float")
    return cast(node[0], PRECISIONS[kind])


def _scaled_and_shifted(node: Node, y: Value, scale: Value, bias: Value | None) -> Value:
    if broadcast_shape([y, scale, *([] if bias is None else [bias])]) != y.shape:
        raise ValueError(f"its scale or bias does not fit a tensor of shape {list(y.shape)}")
    y = multiplied(cast(y, PRECISIONS[node.element_type]), scale)
    return charged(y if bias is None else plus(y, bias), _FOLDED_ROUNDINGS)


def _layer_normalization(node: Node) -> Value:
    x = _stashed(node)
    axes = range(normalize_axis_index(node.attribute("axis", -1), len(x.shape)), len(x.shape))
    y = _standardised(x, axes, node.attribute("epsilon", _EPSILON), centred=node.operator == "LayerNormalization")
    return _scaled_and_shifted(node, y, node[1], node.optional(2))


def _instance_normalization(node: Node) -> Value:
    y = _standardised(node[0], range(2, len(node[0].shape)), node.attribute("epsilon", _EPSILON))
    return _scaled_and_shifted(node, y, along_channels(node.constant(1), y), along_channels(node.constant(2), y))


def _group_normalization(node: Node) -> Value:
    x, groups = as_signal(_stashed(node)), node.attribute("num_groups")
    if groups < 1 or x.shape[1] % groups:
        raise ValueError(f"{x.shape[1]} channels do not make {groups} groups")
    grouped = Signal(x.form, x.index.reshape(x.shape[0], groups, -1))
    y = as_signal(_standardised(grouped, [2], node.attribute("epsilon", _EPSILON)))
    # Before opset 21, a whole group had one scale and one bias.
    repeats = x.shape[1] // groups if node.opset < 21 else 1
    scale, bias = (along_channels(np.repeat(node.constant(position), repeats), x) for position in (1, 2))
    return _scaled_and_shifted(node, Signal(y.form, y.index.reshape(x.shape)), scale, bias)


class Normalised(NamedTuple):
    source: str
    value: Value


class _Mean(NamedTuple):
    operand: str
    axes: tuple[int, ...]


class SpelledNormalisation:
    """d / Sqrt(ReduceMean(d^2) + epsilon), where d may be x - ReduceMean(x).

    onnxruntime fuses these nodes into a kernel with a formula of its own, so they are judged as one operator.
    """

    def __init__(self, graph: Graph, values: Mapping[str, Any], types: ElementTypes) -> None:
        self._graph, self._values, self._types = graph, values, types
        self._precisions: set[Precision] = set()

    def match(self, node: NodeProto) -> Normalised | None:
        """What the node gives, if it is the last of such a spelling."""
        if operator_of(node) not in ("Div", "Mul") or not isinstance(self._values[node.output[0]], Signal):
            return None
        self._precisions = set()
        for top, root in self._fractions(node):
            for variance, epsilon in self._orders(self._made(root, "Sqrt"), "Add"):
                mean, floor = self._mean(variance), self._number(epsilon)
                base = mean and self._base_of_square(mean.operand)
                if mean and base and floor is not None and floor >= 0 and self._is_same(top, base):
                    return self._standardised(base, mean.axes, floor, node.output[0])
        return None

    def _standardised(self, name: str, axes: tuple[int, ...], epsilon: float, result: str) -> Normalised:
        difference = self._made(name, "Sub")
        is_centred = difference is not None and self._mean(difference[1]) == (self._bare(difference[0]), axes)
        x = self._values[source := self._bare(difference[0] if difference and is_centred else name)]
        coarsest = max(self._precisions, key=lambda each: each.unit)
        y = _standardised(cast(x, coarsest), axes, epsilon, centred=is_centred)
        # The kernel holds epsilon in float32.
        y = y if float(np.float32(epsilon)) == epsilon else doubted(y, FLOAT32.unit)
        return Normalised(source, charged(cast(y, PRECISIONS[self._types[result]]), _FOLDED_ROUNDINGS))

    def _fractions(self, node: NodeProto) -> list[tuple[str, str]]:
        a, b = node.input
        if operator_of(node) == "Div":
            return [(a, b)]
        pairs = [(top, self._inverted(factor)) for top, factor in ((a, b), (b, a))]
        return [(top, bottom) for top, bottom in pairs if bottom]

    def _inverted(self, name: str) -> str | None:
        if (operands := self._made(name, "Div")) and self._number(operands[0]) == 1:
            return operands[1]
        return next(iter(self._made(name, "Reciprocal") or ()), None)

    def _orders(self, operands: Sequence[str] | None, operator: str) -> list[Sequence[str]]:
        found = operands and self._made(operands[0], operator)
        return [found, found[::-1]] if found else []

    def _base_of_square(self, name: str) -> str | None:
        if (operands := self._made(name, "Pow")) and self._number(operands[1]) == 2:
            return operands[0]
        return operands[0] if (operands := self._made(name, "Mul")) and self._is_same(*operands) else None

    def _is_same(self, *names: str) -> bool:
        """Exporters may take the difference from the mean twice."""
        first, second = ([*map(self._bare, self._made(name, "Sub") or [name])] for name in names)
        return first == second

    def _mean(self, name: str) -> _Mean | None:
        if (operands := self._made(name, "ReduceMean")) is None:
            return None
        x, attributes = self._values[operands[0]], self._graph.producers[self._bare(name)].attribute
        given = next((each.ints for each in attributes if each.name == "axes"), None)
        axes = self._values[operands[1]].ravel().tolist() if len(operands) > 1 and operands[1] else given
        if not axes or not isinstance(x, Signal) or len(self._values[name].shape) != len(x.shape):
            return None
        return _Mean(self._bare(operands[0]), tuple(sorted(normalize_axis_tuple(list(axes), len(x.shape)))))

    def _number(self, name: str) -> float | None:
        value = self._values.get(name)
        return float(value.item()) if isinstance(value, np.ndarray) and value.size == 1 and value.ndim < 2 else None

    def _made(self, name: str, operator: str) -> list[str] | None:
        """The operands of the node that makes this value, if it is such a node."""
        node = self._graph.producers.get(self._bare(name))
        return list(node.input) if node is not None and operator_of(node) == operator else None

    def _bare(self, name: str) -> str:
        """The value before any casts between floats, whose types are noted."""
        while self._types[name] in PRECISIONS:
            self._precisions.add(PRECISIONS[self._types[name]])
            node = self._graph.producers.get(name)
            if node is None or operator_of(node) not in ("Cast", "Identity"):
                break
            name = node.input[0]
        return name


RULES: dict[str, Rule] = {
    "GroupNormalization": _group_normalization,
    "InstanceNormalization": _instance_normalization,
    "LayerNormalization": _layer_normalization,
    "RMSNormalization": _layer_normalization,
}
