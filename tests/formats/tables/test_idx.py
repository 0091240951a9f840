import gzip
import struct

import numpy as np
import pytest

from provenet import FileFormatError, LimitError
from provenet.formats.tables.idx import is_idx, labels_beside, read_idx


def header(code, *shape):
    return struct.pack(f">HBB{len(shape)}I", 0, code, len(shape), *shape)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(("code", "dtype"), [(8, "u1"), (9, "i1"), (11, ">i2"), (12, ">i4"), (13, ">f4"), (14, ">f8")])
def test_every_type_with_or_without_gzip(tmp_path, pack, code, dtype):
    values = np.arange(24).reshape(2, 3, 4).astype(dtype)
    (path := tmp_path / "any name").write_bytes(pack(header(code, 2, 3, 4) + values.tobytes()))
    assert is_idx(path) and np.array_equal(read_idx(path), values) and read_idx(path).dtype.isnative


@pytest.mark.parametrize(
    ("content", "error", "message"),
    [
        (b"", FileFormatError, "empty"),
        (b"x,y\n1,2\n", FileFormatError, "does not start"),
        (header(7, 1) + b"\0", FileFormatError, "does not start"),
        (header(8), FileFormatError, "0 axes"),
        (header(8, 2, 2)[:9], FileFormatError, "inside its header"),
        (header(8, 0, 5), FileFormatError, "no values"),
        (header(8, 2, 2) + b"123", FileFormatError, "3 of the 4 bytes"),
        (header(8, 2, 2) + b"12345", FileFormatError, "goes on"),
        (header(14, 10**8), FileFormatError, "cut short"),
        (header(8, *[2**32 - 1] * 3), LimitError, "past the limit"),
        (gzip.compress(header(8, 200) + bytes(range(200)))[:-20], FileFormatError, "gzip"),
        (gzip.compress(header(8, 2) + b"12")[:-8] + bytes(8), FileFormatError, "gzip"),
    ],
    ids=range(12),
)
def test_refusals(tmp_path, content, error, message):
    (path := tmp_path / "bad-idx3-ubyte").write_bytes(content)
    with pytest.raises(error, match=message):
        read_idx(path)


def test_a_table_is_not_taken_for_idx(tmp_path):
    (path := tmp_path / "idx.csv").write_text("x,y\n1,2\n")
    assert not is_idx(path) and not is_idx(tmp_path / "absent.csv") and is_idx(tmp_path / "absent-idx3-ubyte.gz")


def test_mnist(data):
    images = data / "mnist" / "t10k-images-idx3-ubyte.gz"
    assert read_idx(images).shape == (10_000, 28, 28)
    assert read_idx(labels_beside(images))[:5].tolist() == [7, 2, 1, 0, 4]
