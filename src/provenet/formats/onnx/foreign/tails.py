"""A classifier's tail: the operators that turn scores into a label, which are set aside, and its Softmax."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from onnx import NodeProto, TensorProto, helper

from provenet.core.errors import FileFormatError
from provenet.formats.onnx.foreign.element_types import ElementTypes
from provenet.formats.onnx.foreign.graph import Graph, described, operator_of
from provenet.formats.onnx.foreign.tensors import FLOAT_TYPES, read_tensor

_PROBABILITIES = {"Softmax", "LogSoftmax"}
_BINARIZER, _ZIP_MAP = "ai.onnx.ml.Binarizer", "ai.onnx.ml.ZipMap"
_LABELS = {"ArgMax", _BINARIZER}
_PACKAGING = {"Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze"}
_LOOKUPS = {"ai.onnx.ml.ArrayFeatureExtractor", "Gather"}


class Output(NamedTuple):
    """A value of the graph. If it is `binary`, it is the logit of the second class, and that of the first is 0.

    The output is then that pair, or if it is `squashed` their Softmax.
    """

    name: str
    binary: bool = False
    squashed: bool = False


class Tail(NamedTuple):
    """The nodes that are set aside, the table of classes in which a label is looked up, and any Softmax that stays."""

    nodes: tuple[NodeProto, ...] = ()
    classes: tuple[str, ...] | None = None
    kept: tuple[NodeProto, ...] = ()

    @property
    def operators(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(str(node.op_type) for node in self.nodes))

    @property
    def comparisons(self) -> list[NodeProto]:
        """The nodes that weigh entries against each other along an axis."""
        return [node for node in (*self.nodes, *self.kept) if operator_of(node) in (*_PROBABILITIES, "ArgMax")]

    def caveats(self) -> list[str]:
        probabilities = [name for name in self.operators if name in (*_PROBABILITIES, "Sigmoid")]
        caveats = [f"the final {name} is set aside, so outputs are logits" for name in probabilities]
        if len(probabilities) < len(self.operators):
            caveats.append("the classifier's label output is set aside, so outputs are scores for the classes")
        return caveats


class _Head(NamedTuple):
    """One output of the graph: its `scores` before any label, and its `logits` before any Softmax too."""

    scores: Output
    logits: Output
    labels: tuple[NodeProto, ...]
    softmax: tuple[NodeProto, ...]
    classes: tuple[str, ...] | None

    @property
    def is_label(self) -> bool:
        return any(operator_of(node) in _LABELS for node in self.labels)


def read_outputs(graph: Graph, *, logits: bool = False) -> tuple[list[Output], Tail]:
    """The values that the model is to compute, and what is set aside behind them: labels, and for `logits` more."""
    classifier = any(operator_of(node) in (*_LABELS, _ZIP_MAP) for node in graph.nodes_for(graph.outputs))
    heads = [_peeled(graph, name, classifier) for name in graph.outputs]
    # A label that no other output passes through is a head of its own, and its scores take its place.
    scored = [head.logits.name for head in heads if not head.is_label]
    passed = {name for node in graph.nodes_for(scored) for name in node.output}
    own = [head for head in heads if not head.is_label or not _is_passed(graph, head.logits.name, scored, passed)]
    outputs = [head.logits if logits else head.scores for head in own]
    nodes = tuple(node for head in heads for node in (*head.labels, *head.softmax * logits))
    kept = () if logits else tuple(node for head in own for node in head.softmax)
    if not nodes:
        return outputs, Tail(kept=kept)
    outputs, tables = list(dict.fromkeys(outputs)), {head.classes for head in heads if head.classes}
    return outputs, Tail(nodes, tables.pop() if len(tables) == len(outputs) == 1 else None, kept)


def require_across_classes(graph: Graph, node: NodeProto, shape: Sequence[int], batch: int | None, kept: bool) -> None:
    """Refuse a Softmax or ArgMax along the batch, or unless it is `kept`, across only some of one point's scores.

    `shape` is that of its operand when the graph runs on `batch` points; None stands for a graph without a batch.
    """
    flattens = operator_of(node) != "ArgMax" and graph.opsets[""] < 13
    default = 0 if operator_of(node) == "ArgMax" else 1 if flattens else -1
    axis = next((each.i for each in node.attribute if each.name == "axis"), default)
    axis += len(shape) * (axis < 0)
    compared = math.prod(shape[axis : None if flattens else axis + 1])
    if axis == 0 and len(shape) > 1 and shape[0] == (batch or 1) and (batch or compared == 1):
        fault = "runs along the batch axis"
    elif not kept and not 1 < compared == math.prod(shape) // (batch or 1):
        fault = f"runs along axis {axis} of a tensor of shape {list(shape)}"
    else:
        return
    raise FileFormatError(
        f"{described(node)} {fault}, not across all the classes of one input; correct its axis, or keep the value "
        f'before it with `outputs="{node.input[0]}"`'
    )


def _peeled(graph: Graph, name: str, classifier: bool) -> _Head:
    """Walk back from an output. Packaging comes off only together with what it packages."""
    node, classes = _behind(graph, name, label=True), None
    if node is not None and operator_of(node) in _LOOKUPS and len(node.input) == 2:
        index = _behind(graph, node.input[1], label=True)
        if index is not None and operator_of(index) in _LABELS:
            node, classes = index, _classes(graph, node)
    labels: tuple[NodeProto, ...] = ()
    if node is not None and operator_of(node) in (*_LABELS, _ZIP_MAP):
        name, labels = node.input[0], (node,)
    node = _behind(graph, name)
    if labels and operator_of(labels[0]) == _BINARIZER:
        _require_usual_threshold(labels[0], 0.5 if node is not None and operator_of(node) == "Sigmoid" else 0.0)
    if node is not None and operator_of(node) in _PROBABILITIES:
        return _Head(Output(name), Output(node.input[0]), labels, (node,), classes)
    if node is not None and classifier and (sigmoid := _binary_sigmoid(graph, node)) is not None:
        z = sigmoid.input[0]
        types = ElementTypes(graph, graph.nodes_for([name]))
        scores = Output(z, binary=True, squashed=True) if types[z] == types[name] else Output(name)
        return _Head(scores, Output(z, binary=True), labels, (sigmoid,), classes)
    return _Head(Output(name), Output(name), labels, (), classes)


def _behind(graph: Graph, name: str, label: bool = False) -> NodeProto | None:
    """The node that makes this value, looking through packaging. Only a label survives a Cast to whole numbers."""
    while (node := graph.producers.get(name)) is not None and node.input:
        truncates = not label and any(each.name == "to" and each.i not in FLOAT_TYPES for each in node.attribute)
        if truncates or operator_of(node) not in _PACKAGING:
            return node
        name = node.input[0]
    return None


def _is_passed(graph: Graph, name: str, scored: Sequence[str], passed: set[str]) -> bool:
    node = _behind(graph, name)
    return name in scored or (node is not None and not passed.isdisjoint(node.output))


def _classes(graph: Graph, lookup: NodeProto) -> tuple[str, ...]:
    """The entries of a table of classes: a stored list of different texts or whole numbers."""
    table = graph.tensors.get(lookup.input[0])
    if (maker := graph.producers.get(lookup.input[0])) is not None and operator_of(maker) == "Constant":
        table = next((each.t for each in maker.attribute if each.name == "value"), None)
    if table is not None and len(table.dims) == 1:
        if table.data_type == TensorProto.STRING:
            classes = [text.decode(errors="replace") for text in table.string_data]
        else:
            numbers = read_tensor(table, graph.folder).tolist()
            classes = [str(n if isinstance(n, bool) else int(n)) for n in numbers if n % 1 == 0]
        if len(set(classes)) == table.dims[0]:
            return tuple(classes)
    raise FileFormatError(
        f"{described(lookup)} picks one of the values {lookup.input[0]!r}, which are not a stored list of classes, "
        "by an index that depends on the input; no network computes such a switch"
    )


def _require_usual_threshold(binarizer: NodeProto, usual: float) -> None:
    threshold = next((each.f for each in binarizer.attribute if each.name == "threshold"), 0.0)
    if threshold != usual:
        raise FileFormatError(
            f"{described(binarizer)} has the threshold {threshold:g}, which would be lost if it were set aside; export "
            "the model without it"
        )


def _binary_sigmoid(graph: Graph, node: NodeProto) -> NodeProto | None:
    """The Sigmoid in Concat(1 - Sigmoid(z), Sigmoid(z)), which is how skl2onnx spells the Softmax of (0, z)."""
    if operator_of(node) != "Concat" or len(node.input) != 2:
        return None
    if [helper.get_attribute_value(each) for each in node.attribute] not in ([1], [-1]):
        return None
    rest, sigmoid = (graph.producers.get(name) for name in node.input)
    if rest is None or sigmoid is None or (operator_of(rest), operator_of(sigmoid)) != ("Sub", "Sigmoid"):
        return None
    if rest.input[1:] != [node.input[1]] or len(sigmoid.input) != 1 or rest.input[0] not in graph.tensors:
        return None
    return sigmoid if graph.constant(rest.input[0]).ravel().tolist() == [1] else None
