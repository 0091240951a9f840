"""IDX files, the format of MNIST: two zero bytes, a type, a rank, the big-endian sizes, and then the values."""

import gzip
import math
import re
import zlib
from io import BufferedIOBase
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.core.errors import FileFormatError, LimitError
from provenet.core.table import TABLE_CELLS
from provenet.formats.reading import reading

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_MOST_AXES = 8
_PIECE = 2**22
_NAME = re.compile(
    r"(^|[-._])idx\d?([-._]|$)(?!.*\.(csv|tsv|txt|npy|parquet|pq|xls[xm])$)|-ubyte(\.gz)?$", re.IGNORECASE
)


def is_idx(path: Path) -> bool:
    """Whether a file starts as an IDX file does, compressed or not. One that cannot be read is judged by its name."""
    try:
        if path.is_file():
            with _opened(path) as stream:
                return _has_magic(stream.read(4))
    except (OSError, EOFError, zlib.error):
        pass
    return bool(_NAME.search(path.name))


def read_idx(path: Path) -> NDArray[Any]:
    """The array in an IDX file, with or without gzip, in the file's own type."""
    with reading(path):
        try:
            with _opened(path) as stream:
                return _array(stream, path)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise FileFormatError(f"cannot read {path}: the gzip data is cut short or damaged ({error})") from error


def labels_beside(images: Path) -> Path | None:
    """The labels that MNIST's naming pairs with a file of images, if they are there."""
    name = re.sub(r"idx\d", "idx1", images.name.replace("images", "labels"))
    stem = name.removesuffix(".gz")
    candidates = [images.with_name(each) for each in (name, stem, f"{stem}.gz")] if "images" in images.name else []
    return next((path for path in candidates if path.is_file()), None)


def _opened(path: Path) -> BufferedIOBase:
    with path.open("rb") as stream:
        compressed = stream.read(2) == b"\x1f\x8b"
    return gzip.open(path) if compressed else path.open("rb")


def _has_magic(head: bytes) -> bool:
    return len(head) == 4 and head[:2] == b"\0\0" and head[2] in _TYPES


def _array(stream: BufferedIOBase, path: Path) -> NDArray[Any]:
    head = stream.read(4)
    if not _has_magic(head):
        raise FileFormatError(f"cannot read {path}: it does not start as an IDX file does")
    dtype, rank = np.dtype(_TYPES[head[2]]), head[3]
    if not 1 <= rank <= _MOST_AXES:
        raise FileFormatError(f"cannot read {path}: its header declares {rank} axes, and 1 to {_MOST_AXES} are read")
    if len(sizes := stream.read(4 * rank)) < 4 * rank:
        raise FileFormatError(f"cannot read {path}: it is cut short inside its header")
    shape = tuple(np.frombuffer(sizes, ">u4").tolist())
    if 0 in shape:
        raise FileFormatError(f"cannot read {path}: its shape {shape} holds no values")
    if math.prod(shape) > TABLE_CELLS:
        raise LimitError(f"{path} declares the shape {shape}, past the limit of {TABLE_CELLS:,} values")

    # Read in pieces, so that memory is spent on what the file holds and not on what its header claims.
    expected, content = math.prod(shape) * dtype.itemsize, bytearray()
    while len(content) < expected and (piece := stream.read(min(_PIECE, expected - len(content)))):
        content += piece
    if len(content) < expected:
        raise FileFormatError(
            f"cannot read {path}: it is cut short, with {len(content):,} of the {expected:,} bytes of shape {shape}"
        )
    if stream.read(1):
        raise FileFormatError(f"cannot read {path}: it goes on after the {expected:,} bytes of shape {shape}")
    return np.frombuffer(content, dtype).astype(dtype.newbyteorder("="), copy=False).reshape(shape)
