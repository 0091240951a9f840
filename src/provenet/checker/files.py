"""Reading bytes and safetensors within limits of size."""

import gzip
import json
import zlib
from pathlib import Path

import numpy as np
import safetensors

from .outcome import CannotJudge, expect

MOST_BYTES = 2**30
TYPES = {"F16": "<f2", "F32": "<f4", "F64": "<f8", "U8": "u1", "U16": "<u2", "U32": "<u4", "U64": "<u8"}
TYPES |= {"I8": "i1", "I16": "<i2", "I32": "<i4", "I64": "<i8", "BOOL": "?"}


def read_bytes(path: Path, most: int = MOST_BYTES) -> bytes:
    """A file's content, unpacked if its name ends in `.gz`."""
    try:
        expect(path.is_file(), f"{path} is not a file")
        expect(path.stat().st_size <= most, f"{path} has more than {most:,} bytes")
        if path.suffix.lower() != ".gz":
            return path.read_bytes()
        with gzip.open(path) as stream:
            size = 0
            while piece := stream.read(2**20):  # Measure first, so that a refusal costs no memory.
                size += len(piece)
                expect(size <= most, f"{path} unpacks to more than {most:,} bytes")
            stream.seek(0)
            return stream.read(size)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise CannotJudge(f"{path} cannot be read: {error}") from None


def parse_safetensors(content: bytes) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """The tensors, which are read-only, and the metadata of a safetensors file."""
    try:
        entries = safetensors.deserialize(content)
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        tensors = {}
        for name, entry in entries:
            expect(entry["dtype"] in TYPES, f"the tensor {name} has the unknown type {entry['dtype']}")
            tensors[name] = np.frombuffer(bytes(entry["data"]), TYPES[entry["dtype"]]).reshape(entry["shape"])
    except (safetensors.SafetensorError, ValueError, OverflowError, RecursionError) as error:
        raise CannotJudge(f"the file is not valid safetensors: {error}") from None
    return tensors, header.get("__metadata__") or {}
