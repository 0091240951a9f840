"""The constants of an ONNX file as arrays, from the file itself or from files beside it."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import SparseTensorProto, TensorProto, helper
from scipy import sparse

from provenet.core import limits
from provenet.core.errors import FileFormatError, LimitError
from provenet.formats.onnx.parsing import stored_values
from provenet.network.rounding import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, Precision

PRECISIONS: dict[int, Precision] = {
    TensorProto.FLOAT: FLOAT32,
    TensorProto.DOUBLE: FLOAT64,
    TensorProto.FLOAT16: FLOAT16,
    TensorProto.BFLOAT16: BFLOAT16,
}
FLOAT_TYPES = set(PRECISIONS)
WHOLE_TYPES = {TensorProto.BOOL, TensorProto.INT8, TensorProto.INT16, TensorProto.INT32, TensorProto.INT64}
WHOLE_TYPES |= {TensorProto.UINT8, TensorProto.UINT16, TensorProto.UINT32, TensorProto.UINT64}


def read_tensor(tensor: TensorProto, folder: Path | None) -> NDArray[Any]:
    """Floats of any width come as float64, which holds them exactly."""
    label = f"the constant {tensor.name!r}"
    if tensor.data_type not in FLOAT_TYPES | WHOLE_TYPES:
        raise FileFormatError(f"{label} is of the type {type_name(tensor.data_type)}, which is not supported")
    count = math.prod(tensor.dims)
    needed = count * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
    if min(tensor.dims, default=0) < 0 or math.prod(max(length, 1) for length in tensor.dims) > limits.NETWORK_SIZE:
        raise LimitError(f"{label} declares the shape {list(tensor.dims)}; the limit is {limits.NETWORK_SIZE:,} values")
    if tensor.data_location == TensorProto.EXTERNAL:
        content = _external_bytes(tensor, folder, needed, label)
        tensor = TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=content)
    listed = len(getattr(tensor, helper.tensor_dtype_to_field(tensor.data_type)))
    if (len(tensor.raw_data), listed) not in ((needed, 0), (0, count)) or tensor.HasField("segment"):
        raise FileFormatError(f"{label} declares the shape {list(tensor.dims)}, which its data does not fill")
    if listed and tensor.HasField("raw_data"):
        raise FileFormatError(f"{label} holds its data twice")
    values = stored_values(tensor)
    with np.errstate(invalid="ignore"):
        return values.astype(np.float64) if tensor.data_type in FLOAT_TYPES else values


def read_sparse_matrix(tensor: SparseTensorProto, folder: Path | None) -> sparse.csr_array:
    label, shape = f"the sparse constant {tensor.values.name!r}", tuple(tensor.dims)
    if len(shape) != 2 or tensor.values.data_type not in FLOAT_TYPES:
        raise FileFormatError(f"{label} is not a matrix of floats, which is the one kind of sparse_initializer read")
    if min(shape) < 1 or max(shape) > limits.IMPORTED_VALUES:
        raise LimitError(f"{label} declares the shape {list(shape)}; the limit is {limits.IMPORTED_VALUES:,} a side")
    values, places = read_tensor(tensor.values, folder), read_tensor(tensor.indices, folder)
    try:
        flat = places if places.ndim == 1 else np.ravel_multi_index(tuple(places.T), shape)
        if (np.diff(flat) <= 0).any():
            raise ValueError("they do not ascend")
        return sparse.csr_array((values, np.unravel_index(flat, shape)), shape=shape)
    except (TypeError, ValueError) as error:
        raise FileFormatError(f"{label} has indices out of range, out of order or repeated") from error


def embed(tensor: TensorProto, folder: Path | None) -> None:
    """Move any external data into the tensor."""
    if tensor.data_location == TensorProto.EXTERNAL:
        needed = math.prod(tensor.dims) * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        tensor.raw_data = _external_bytes(tensor, folder, needed, f"the constant {tensor.name!r}")
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")


def type_name(data_type: int) -> str:
    if data_type in (TensorProto.FLOAT, TensorProto.DOUBLE):
        return helper.tensor_dtype_to_np_dtype(data_type).name
    known = data_type in TensorProto.DataType.values()
    return TensorProto.DataType.Name(data_type).lower() if known else str(data_type)  # type: ignore[arg-type]


def _external_bytes(tensor: TensorProto, folder: Path | None, needed: int, label: str) -> bytes:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    if folder is None:
        raise FileFormatError(f"{label} is stored in the file {location!r}; load the model by its path")
    try:
        offset, length = int(entries.get("offset", 0)), int(entries.get("length", needed))
        path = (folder / location).resolve()
    except (TypeError, ValueError, RuntimeError) as error:
        raise FileFormatError(f"{label} has a damaged reference to external data") from error
    if not path.is_relative_to(folder.resolve()):
        raise FileFormatError(f"{label} is stored in {location!r}, which is outside the model's folder")
    if not path.is_file():
        raise FileFormatError(f"{label} is stored in {location!r}, which is missing; keep it beside the model")
    if length != needed or not 0 <= offset <= path.stat().st_size - needed:
        raise FileFormatError(f"{label} does not fit its place in {location!r}, which may be cut short")
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(needed)
