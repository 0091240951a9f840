"""The ONNX model that an import keeps of its source, to be saved and to be read again for its layers or its logits."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from provenet.formats.onnx.foreign.element_types import ElementTypes
from provenet.formats.onnx.foreign.graph import Graph
from provenet.formats.onnx.foreign.tails import Output
from provenet.formats.onnx.foreign.tensors import embed
from provenet.formats.stored import is_own_key


def kept_bytes(model: onnx.ModelProto, graph: Graph, outputs: Sequence[Output] | None) -> bytes:
    """The model with its external data and without our metadata; with `outputs`, only what computes those."""
    kept = _cut(model, graph, outputs) if outputs is not None else model
    is_external = any(tensor.data_location == TensorProto.EXTERNAL for tensor in _tensors(kept))
    if is_external or any(is_own_key(str(entry.key)) for entry in kept.metadata_props):
        whole, kept = kept, onnx.ModelProto()
        kept.CopyFrom(whole)
        del kept.metadata_props[:]
        kept.metadata_props.extend(entry for entry in whole.metadata_props if not is_own_key(str(entry.key)))
        for tensor in _tensors(kept):
            embed(tensor, graph.folder)
    return kept.SerializeToString()


def _tensors(model: onnx.ModelProto) -> list[TensorProto]:
    nodes = [*model.graph.node, *(node for function in model.functions for node in function.node)]
    parts = [part for each in model.graph.sparse_initializer for part in (each.values, each.indices)]
    return [*model.graph.initializer, *parts, *(each.t for node in nodes for each in node.attribute)]


def _cut(model: onnx.ModelProto, graph: Graph, outputs: Sequence[Output]) -> onnx.ModelProto:
    nodes = graph.nodes_for(output.name for output in outputs)
    types, read = ElementTypes(graph, nodes), {name for node in nodes for name in node.input}
    read |= {output.name for output in outputs}
    tensors, declared = [tensor for name, tensor in graph.tensors.items() if name in read], []
    for output in outputs:
        name = output.name
        if output.binary:
            pair = np.array([[0, 1]], helper.tensor_dtype_to_np_dtype(types[name]))
            tensors.append(numpy_helper.from_array(pair, f"zero and one for {name}"))
            nodes.append(helper.make_node("MatMul", [name, tensors[-1].name], [name := f"zero and {name}"]))
        declared.append(helper.make_tensor_value_info(name, types[output.name], None))
    matrices = [tensor for name, tensor in graph.sparse_tensors.items() if name in read]
    cut = helper.make_graph(nodes, model.graph.name, graph.inputs, declared, tensors, sparse_initializer=matrices)
    # Before IR version 4, every initializer had to be an input too.
    kept = helper.make_model(cut, opset_imports=model.opset_import, ir_version=max(model.ir_version, 4))
    return onnx.shape_inference.infer_shapes(kept)
