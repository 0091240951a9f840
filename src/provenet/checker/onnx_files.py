"""Reading ONNX, and refusing whatever two runtimes might read in different ways."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf import empty_pb2
from google.protobuf.message import DecodeError
from onnx import AttributeProto, TensorProto

from .outcome import CannotJudge, expect

MOST_ENTRIES = 2**26
TYPES: dict[int, str] = {TensorProto.FLOAT: "<f4", TensorProto.DOUBLE: "<f8", TensorProto.FLOAT16: "<f2"}
TYPES |= {TensorProto.INT32: "<i4", TensorProto.INT64: "<i8", TensorProto.BOOL: "?"}
KINDS = {int: AttributeProto.INT, float: AttributeProto.FLOAT, bytes: AttributeProto.STRING, list: AttributeProto.INTS}
KINDS |= {TensorProto: AttributeProto.TENSOR}


def parse_onnx(content: bytes) -> onnx.ModelProto:
    """A model of standard operators alone, in which each name has one definition."""
    expect(content[4:8] != b"ORTM", "the model bears the mark of onnxruntime's own format")
    try:
        model = onnx.ModelProto.FromString(content)
    except (DecodeError, ValueError) as error:
        raise CannotJudge(f"the model is not valid ONNX: {error}") from None
    graph = model.graph
    expect(graph.node, "the model is not ONNX, or has no nodes")
    expect(not model.functions, "the model defines functions of its own")
    expect(not graph.sparse_initializer, "the model has sparse tensors")
    for node in graph.node:
        expect(node.domain in ("", "ai.onnx"), f"{node.op_type} is of the domain {node.domain}")
    stored = [tensor.name for tensor in graph.initializer]
    listed = set(stored)  # Old files list their stored tensors among the inputs too.
    names = stored + [value.name for value in graph.input if value.name not in listed]
    names += [name for node in graph.node for name in node.output if name]
    expect("" not in names and len(set(names)) == len(names), "the model has an empty name, or defines a name twice")
    return model


def is_protobuf(content: bytes) -> bool:
    """Whether the bytes are a run of fields, as they must be for any version of ONNX to read them."""
    try:
        empty_pb2.Empty.FromString(content)
    except DecodeError:
        return False
    return True


def opset(model: onnx.ModelProto) -> int:
    """The version of the standard operators."""
    versions = {entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")}
    expect(len(versions) == 1, "the model does not name one opset")
    version = versions.pop()
    expect(7 <= version <= onnx.defs.onnx_opset_version(), f"opset {version} is not covered")
    return version


def attributes(node: onnx.NodeProto, **defaults: Any) -> dict[str, Any]:
    """A node's attributes. Each must be among the defaults, and of its default's type: one of `KINDS`."""
    given = {}
    for attribute in node.attribute:
        name = attribute.name
        known = name in defaults and name not in given and attribute.type == KINDS[type(defaults[name])]
        expect(known and not attribute.ref_attr_name, f"the attribute {name} of {node.op_type} is not covered")
        given[name] = onnx.helper.get_attribute_value(attribute)
    return defaults | given


def tensor_values(tensor: TensorProto, folder: Path) -> np.ndarray:
    """A stored tensor, in its own type and not tested for being finite. `folder` is that of the model."""
    label = f"the tensor {tensor.name}"
    expect(tensor.data_type in TYPES, f"{label} has a type that is not covered")
    expect(len(tensor.dims) <= 16 and min(tensor.dims, default=0) >= 0, f"{label} has no valid shape")
    count, dtype = math.prod(tensor.dims), np.dtype(TYPES[tensor.data_type])
    expect(count <= MOST_ENTRIES, f"{label} has more than {MOST_ENTRIES:,} entries")
    stores = [field.name for field, _ in tensor.ListFields() if field.name.endswith("_data")]
    outside = tensor.data_location == TensorProto.EXTERNAL
    expect(stores == ["external_data"] if outside else len(stores) <= 1, f"{label} has its values in two places")
    try:
        if outside:
            values = np.frombuffer(_external_bytes(tensor, folder, count * dtype.itemsize), dtype).reshape(tensor.dims)
        else:
            values = onnx.numpy_helper.to_array(tensor)
    except (OSError, ValueError, TypeError, OverflowError, RuntimeError) as error:
        raise CannotJudge(f"{label} cannot be read: {error}") from None
    if tensor.data_type == TensorProto.BOOL:  # NumPy takes 256 for false, and onnxruntime for true.
        plain = set(tensor.int32_data) <= {0, 1} and values.view("u1").max(initial=0) <= 1
        expect(plain, f"{label} has a truth value that is neither 0 nor 1")
    return values


def _external_bytes(tensor: TensorProto, folder: Path, size: int) -> bytes:
    keys = {entry.key: entry.value for entry in tensor.external_data}
    path = (folder / keys.get("location", "")).resolve()
    expect(path.is_relative_to(folder.resolve()), f"the tensor {tensor.name} lies outside the model's folder")
    expect(path.is_file(), f"{path}, which holds the tensor {tensor.name}, is not a file")
    plain = len(keys) == len(tensor.external_data) and keys.keys() <= {"location", "offset", "length", "checksum"}
    expect(plain and int(keys.get("length", size)) == size, f"the tensor {tensor.name} has no valid place in {path}")
    with path.open("rb") as stream:
        stream.seek(int(keys.get("offset", 0)))
        return stream.read(size)
