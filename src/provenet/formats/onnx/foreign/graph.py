"""An ONNX graph, indexed by the names of its values, with its local functions written out."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import onnx
from numpy.typing import NDArray
from onnx import NodeProto, helper
from scipy import sparse

from provenet.core import limits
from provenet.core.errors import FileFormatError, LimitError
from provenet.core.text import listed
from provenet.formats.onnx.foreign.tensors import FLOAT_TYPES, read_sparse_matrix, read_tensor

# Before this opset, arithmetic did not broadcast as NumPy does.
_OLDEST_OPSET = 7


class Graph:
    def __init__(self, model: onnx.ModelProto, folder: Path | None, kept: Sequence[str | int] | None = None) -> None:
        """`kept` names the values that are to be its outputs, or gives their positions among the model's."""
        self.folder = folder
        self.opsets = _opsets(model)
        graph = _inlined(model).graph
        if len(graph.node) > limits.IMPORTED_NODES:
            raise LimitError(f"it has {len(graph.node):,} nodes; the limit is {limits.IMPORTED_NODES:,}")
        nodes = [part for node in graph.node for part in _unfused(node)]
        self.tensors = {tensor.name: tensor for tensor in graph.initializer}
        self.sparse_tensors = {tensor.values.name: tensor for tensor in graph.sparse_initializer}
        self._constants: dict[str, NDArray[Any]] = {}
        self._matrices = {name: read_sparse_matrix(tensor, folder) for name, tensor in self.sparse_tensors.items()}
        # An input that has an initializer is a weight with its value.
        self.inputs = [value for value in graph.input if value.name not in {*self.tensors, *self.sparse_tensors}]
        self.outputs = [value.name for value in graph.output]
        self.producers = {name: node for node in nodes for name in node.output if name}
        if kept is not None:
            self.outputs = [self._chosen(each) for each in kept]
        # A column of texts or whole numbers that the model never reads is no reason to refuse it.
        readers = nodes if kept is None else self.nodes_for(self.outputs)
        read = {*self.outputs, *(name for node in readers for name in node.input)}
        self.inputs = [v for v in self.inputs if v.name in read or v.type.tensor_type.elem_type in FLOAT_TYPES]
        names = [tensor.name for tensor in graph.initializer] + [value.name for value in self.inputs]
        names += [tensor.values.name for tensor in graph.sparse_initializer]
        for name, count in Counter(names + [name for node in nodes for name in node.output if name]).items():
            if count > 1:
                raise FileFormatError(f"it defines the value {name!r} more than once")
        if not self.inputs or not self.outputs:
            raise FileFormatError("its graph needs an input that is not a weight, and an output")

    def constant(self, name: str) -> NDArray[Any]:
        """The initializer of this name."""
        if name in self._matrices:
            if math.prod(shape := self._matrices[name].shape) > limits.NETWORK_SIZE:
                raise LimitError(
                    f"the constant {name!r} has the shape {list(shape)}; the limit is {limits.NETWORK_SIZE:,} values"
                )
            return self._matrices[name].toarray()
        if name not in self.tensors:
            raise FileFormatError(f"it uses the value {name!r}, which nothing defines")
        if name not in self._constants:
            self._constants[name] = read_tensor(self.tensors[name], self.folder)
        return self._constants[name]

    def sparse_weight(self, node: NodeProto, position: int) -> sparse.csr_array | None:
        """The operand, if it is the sparse weight of a product, which then need never be filled in."""
        is_weight = position == 1 and operator_of(node) in ("Gemm", "MatMul")
        return self._matrices.get(node.input[position]) if is_weight else None

    def _chosen(self, output: str | int) -> str:
        if isinstance(output, int) and -len(self.outputs) <= output < len(self.outputs):
            return self.outputs[output]
        if isinstance(output, str) and (output in self.producers or output in self.outputs):
            return output
        near = get_close_matches(output, [*self.producers]) if isinstance(output, str) else []
        raise FileFormatError(
            f"`outputs=` names {output!r}, which it does not have; its outputs, from position 0, are "
            f"{listed(self.outputs)}" + (f", and it also computes {listed(near)}" if near else "")
        )

    def nodes_for(self, names: Iterable[str]) -> list[NodeProto]:
        """The nodes that these values depend on, each after those that it reads."""
        sources: dict[str, Sequence[str]] = {}
        pending = list(names)
        while pending:
            if (name := pending.pop()) in self.producers and name not in sources:
                sources[name] = self.producers[name].input
                pending += sources[name]
        try:
            order = [self.producers[name] for name in TopologicalSorter(sources).static_order() if name in sources]
        except CycleError as error:
            raise FileFormatError("its graph has a cycle") from error
        return list({id(node): node for node in order}.values())


def operator_of(node: NodeProto) -> str:
    """The operator's name, with its domain unless that is the standard one."""
    return f"{node.op_type}" if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"


def name_of(node: NodeProto) -> str:
    return str(node.name or next(iter(node.output), ""))


def described(node: NodeProto) -> str:
    return f"the {operator_of(node)} node {name_of(node)!r}"


def _opsets(model: onnx.ModelProto) -> dict[str, int]:
    opsets = {"" if entry.domain == "ai.onnx" else str(entry.domain): entry.version for entry in model.opset_import}
    # The opsets follow the graph in a file, so this also catches one that lost its end.
    if "" not in opsets or not model.HasField("graph"):
        raise FileFormatError("it is cut short, or not an ONNX file")
    if opsets[""] < _OLDEST_OPSET:
        raise FileFormatError(f"it has opset {opsets['']}; export or convert it to opset {_OLDEST_OPSET} or later")
    if opsets[""] > (newest := onnx.defs.onnx_opset_version()):
        raise FileFormatError(f"it has opset {opsets['']}, and the onnx package knows up to {newest}; upgrade onnx")
    return {domain: min(max(version, 0), 2**31 - 1) for domain, version in opsets.items()}


def _inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    if not model.functions:
        return model
    from onnx import inliner

    calls: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for function in model.functions:
        if function.domain in ("", "ai.onnx", "ai.onnx.ml"):
            raise FileFormatError(f"its functions redefine {function.name} in a standard domain")
        calls.setdefault((function.domain, function.name), []).extend(_calls(function.node))
    try:
        # A few nested functions can stand for any number of nodes, so they are counted before they are written out.
        sizes: dict[tuple[str, str], int] = {}
        for key in TopologicalSorter(calls).static_order():
            sizes[key] = 1 + sum(sizes[called] for called in calls.get(key, ()))
        if sum(sizes.get(key, 1) for key in _calls(model.graph.node)) <= limits.IMPORTED_NODES:
            return inliner.inline_local_functions(model)
    except (ValueError, RuntimeError, onnx.checker.ValidationError) as error:
        raise FileFormatError("its functions call themselves, or cannot be written out") from error
    raise LimitError(f"its functions stand for more than the limit of {limits.IMPORTED_NODES:,} nodes")


def _calls(nodes: Iterable[NodeProto]) -> list[tuple[str, str]]:
    calls = []
    for node in nodes:
        calls.append((node.domain, node.op_type))
        calls += [call for each in node.attribute for graph in (each.g, *each.graphs) for call in _calls(graph.node)]
    return calls


def _unfused(node: NodeProto) -> list[NodeProto]:
    """onnxruntime's optimiser saves a Gemm or Conv with its activation as one node of its own."""
    attributes = {attribute.name: attribute for attribute in node.attribute}
    fused = operator_of(node) in ("com.microsoft.FusedGemm", "com.microsoft.FusedConv") and len(node.output) == 1
    if not fused or attributes.pop("activation", onnx.AttributeProto()).s not in (b"Relu", b"Tanh", b"Sigmoid"):
        return [node]
    sigma = next(attribute.s for attribute in node.attribute if attribute.name == "activation").decode()
    sums = f"{node.output[0]} before {sigma}"
    affine = NodeProto(op_type=node.op_type.removeprefix("Fused"), name=name_of(node), output=[sums])
    affine.input.extend(map(str, node.input))
    affine.attribute.extend(attributes.values())
    return [affine, helper.make_node(sigma, [sums], [str(node.output[0])], name=name_of(node))]
