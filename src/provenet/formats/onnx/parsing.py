"""An ONNX file as a message. A large matrix that is mostly zeros becomes a sparse one on the way, piece by piece.

Protobuf's own parser holds a file twice over, which for a lattice network is gigabytes of zeros. So the fields that
lead to the weights are walked here, by protobuf's wire format, and all else is left to its parser.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, TensorProto, helper, numpy_helper

from provenet.core import limits
from provenet.core.errors import FileFormatError, LimitError
from provenet.formats.reading import is_packed, unpacked

_VARINT, _LENGTH_DELIMITED, _FIXED_BYTES = 0, 2, {1: 8, 5: 4}
_CHUNK_BYTES = 2**22
# A matrix stays sparse if it has at least so many bytes, and at least so many entries for each that is not zero.
_LARGE_BYTES, _ENTRIES_PER_NONZERO = 2**20, 16
_DATA_FIELDS = {
    TensorProto.FLOAT: (TensorProto.RAW_DATA_FIELD_NUMBER, TensorProto.FLOAT_DATA_FIELD_NUMBER),
    TensorProto.DOUBLE: (TensorProto.RAW_DATA_FIELD_NUMBER, TensorProto.DOUBLE_DATA_FIELD_NUMBER),
}
_TOO_LARGE = "is larger than the 2 GiB that an ONNX file can hold"


def parse_onnx(path: Path) -> ModelProto:
    """Unlike onnx.load, this never follows a reference to another file."""
    if path.stat().st_size > limits.ONNX_BYTES:
        raise LimitError(f"it {_TOO_LARGE}")
    with _decoding():
        with unpacked(path) as file:
            model = _model(_Stream(file, packed=is_packed(path)))
        # provenet's own reader takes nothing but what was written.
        if model.graph.sparse_initializer and any(each.key == "provenet.storage" for each in model.metadata_props):
            with unpacked(path) as file:
                return ModelProto.FromString(file.read(limits.ONNX_BYTES))
    return model


def parse_bytes(content: bytes) -> ModelProto:
    with _decoding():
        return ModelProto.FromString(content)


def stored_values(tensor: TensorProto) -> np.ndarray:
    """Readers differ on odd truth values: 256 is false in NumPy, and true in onnxruntime."""
    if tensor.data_type == TensorProto.BOOL and not {*tensor.int32_data, *tensor.raw_data} <= {0, 1}:
        raise FileFormatError(f"the constant {tensor.name!r} has a truth value that is neither 0 nor 1")
    return numpy_helper.to_array(tensor)


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except (DecodeError, UnicodeDecodeError) as error:
        raise FileFormatError("it is cut short, or not an ONNX file") from error


class _Stream:
    def __init__(self, file: IO[bytes], packed: bool) -> None:
        self._file, self._packed, self.position = file, packed, 0

    def read(self, count: int) -> bytes:
        self._require_room(count)
        content = b"".join(self._file.read(size) for size in _pieces(count))
        if len(content) < count:
            raise DecodeError
        self.position += count
        return content

    def fields(self, end: int | None) -> Iterator[tuple[int, bytes, int]]:
        """Each field's number, its bytes so far, and the length of the rest, which the caller must read."""
        while end is None or self.position < end:
            if not (first := self._file.read(1)) and end is None:
                return
            self.position += len(first)
            head, tag = self._varint(first)
            if (kind := tag & 7) in (_VARINT, _LENGTH_DELIMITED):
                more, number = self._varint(self.read(1))
                head, length = head + more, number if kind == _LENGTH_DELIMITED else 0
            elif kind in _FIXED_BYTES:
                head, length = head + self.read(_FIXED_BYTES[kind]), 0
            else:
                raise DecodeError
            self._require_room(length)
            if not tag >> 3 or (end is not None and self.position + length > end):
                raise DecodeError
            yield tag >> 3, head, length

    def _varint(self, content: bytes) -> tuple[bytes, int]:
        while not content or content[-1] & 128:
            if len(content) == 10:
                raise DecodeError
            content += self.read(1)
        return content, sum((byte & 127) << 7 * place for place, byte in enumerate(content))

    def _require_room(self, count: int) -> None:
        if self.position + count > limits.UNPACKED_MODEL_BYTES:
            raise LimitError(f"unpacked, it {_TOO_LARGE}") if self._packed else DecodeError


def _pieces(count: int) -> Iterator[int]:
    return (min(_CHUNK_BYTES, count - start) for start in range(0, count, _CHUNK_BYTES))


def _model(stream: _Stream) -> ModelProto:
    model = ModelProto()
    for number, head, length in stream.fields(None):
        if number != ModelProto.GRAPH_FIELD_NUMBER or length < _LARGE_BYTES:
            model.MergeFromString(head + stream.read(length))
            continue
        for field, start, size in stream.fields(stream.position + length):
            if field == GraphProto.INITIALIZER_FIELD_NUMBER and size >= _LARGE_BYTES:
                _add_initializer(stream, size, model.graph)
            else:
                model.graph.MergeFromString(start + stream.read(size))
    return model


def _add_initializer(stream: _Stream, length: int, graph: GraphProto) -> None:
    tensor, parts, nonzeros = TensorProto(), list[bytes](), None
    for number, head, size in stream.fields(stream.position + length):
        if size < _LARGE_BYTES:
            parts.append(head + stream.read(size))
            continue
        tensor = TensorProto.FromString(b"".join(parts))
        if nonzeros is None and len(tensor.dims) == 2 and number in _DATA_FIELDS.get(tensor.data_type, ()):
            kind = helper.tensor_dtype_to_np_dtype(tensor.data_type).newbyteorder("<")
            if min(tensor.dims) > 0 and tensor.dims[0] * tensor.dims[1] * kind.itemsize == size:
                found = _nonzeros(stream, size, kind)
                nonzeros, parts = (None, [*parts, head, found]) if isinstance(found, bytes) else (found, parts)
                continue
        parts += [head, stream.read(size)]
    if nonzeros is None:
        graph.initializer.add().MergeFromString(b"".join(parts))
        return
    whole = TensorProto.FromString(b"".join(parts))
    if whole != TensorProto(dims=tensor.dims, data_type=tensor.data_type, **_labels(whole)):
        raise FileFormatError(f"the constant {whole.name!r} holds its data twice")
    places, values = nonzeros
    stored = numpy_helper.from_array(values, whole.name), numpy_helper.from_array(places)
    graph.sparse_initializer.append(helper.make_sparse_tensor(*stored, whole.dims))


def _labels(tensor: TensorProto) -> dict[str, Any]:
    """The fields that have no bearing on its values."""
    names = ("name", "doc_string", "metadata_props", *["data_location"] * (tensor.data_location == TensorProto.DEFAULT))
    return {field.name: value for field, value in tensor.ListFields() if field.name in names}


def _nonzeros(stream: _Stream, size: int, kind: np.dtype) -> tuple[np.ndarray, np.ndarray] | bytes:
    """The places and values of the entries that are not zero, or if there are many, all the bytes."""
    places, values, start, count = list[np.ndarray](), list[np.ndarray](), 0, 0
    for piece in _pieces(size):
        entries = np.frombuffer(stream.read(piece), kind)
        found = np.flatnonzero(entries != 0)
        if (count := count + len(found)) * _ENTRIES_PER_NONZERO * kind.itemsize > size:
            before = np.zeros(start, kind)
            for where, what in zip(places, values, strict=True):
                before[where] = what
            return b"".join([before.data, entries.data, stream.read(size - start * kind.itemsize - piece)])
        places.append(found.astype(np.int64) + start)
        values.append(entries[found])
        start += len(entries)
    return np.concatenate(places), np.concatenate(values)
