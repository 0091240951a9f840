"""Fields of a Gmsh file, put on the right nodes.

A file may list its nodes in one order and each field in another. meshio drops the node numbers of both.
"""

import re
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

_FORMAT = re.compile(rb"\$MeshFormat\s+(\S+)\s+([01])\s+(\d+)")


def align_fields(mesh: Any, content: bytes) -> list[str]:
    """Reorder the fields that meshio read from `content`, in place. Returns remarks for the user."""
    sections = _sections(content, b"NodeData")
    header = _FORMAT.search(content)
    if not sections or header is None:
        return []
    version, binary = header[1].decode(), header[2] == b"1"
    # In binary files meshio insists on the numbers 1 to n for fields, and in version 2 for nodes too.
    counted = np.arange(1, len(mesh.points) + 1)
    if binary and version.startswith("2"):
        nodes = counted
    else:
        nodes = _node_numbers(_Numbers(_sections(content, b"Nodes")[-1], binary), version, f"u{header[3].decode()}")

    fields = [_name_and_rows(section) for section in sections]
    for name, rows in dict(fields).items():
        values = mesh.point_data[name]
        numbers = counted if binary else _Numbers(rows, False).take("f8", len(values) + values.size)
        numbers = numbers.reshape(len(values), -1)[:, 0]
        order = np.argsort(numbers)
        if not np.array_equal(numbers[order], np.sort(nodes)):
            raise ValueError(f"the field {name} is not given once at each node")
        mesh.point_data[name] = values[order[np.searchsorted(numbers[order], nodes)]]
    steps = Counter(name for name, _ in fields)
    return [f"has {count:,} steps of {name!r}; the last is used" for name, count in steps.items() if count > 1]


class _Numbers:
    """The numbers of a section, taken in turn."""

    def __init__(self, section: bytes, binary: bool) -> None:
        self._bytes, self._at = section, 0
        self._parsed = None if binary else np.fromstring(section, sep=" ")

    def take(self, kind: str, count: int) -> NDArray[Any]:
        if self._parsed is None:
            taken = np.frombuffer(self._bytes, kind, count, self._at)
            self._at += taken.nbytes
            return taken
        self._at += count
        return self._parsed[self._at - count : self._at]

    def numbered_points(self, count: int) -> NDArray[Any]:
        """The numbers of so many nodes that are each followed by three coordinates."""
        return self.take("i4,(3,)f8", count)["f0"] if self._parsed is None else self.take("f8", 4 * count)[::4]


def _node_numbers(numbers: _Numbers, version: str, size: str) -> NDArray[np.int64]:
    if version.startswith("2"):
        return numbers.numbered_points(int(numbers.take(size, 1)[0])).astype(np.int64)
    old, blocks = version == "4.0", []
    size = "L" if old else size
    for _ in range(int(numbers.take(size, 2 if old else 4)[0])):
        numbers.take("i4", 3)
        count = int(numbers.take(size, 1)[0])
        if old:
            blocks.append(numbers.numbered_points(count))
        else:
            blocks.append(numbers.take(size, count))
            numbers.take("f8", 3 * count)
    return np.concatenate(blocks).astype(np.int64)


def _name_and_rows(section: bytes) -> tuple[str, bytes]:
    """Three counted lists of tags come before the rows, and the first tag is the name."""
    name = section.split(b"\n", 2)[1].decode().strip().replace('"', "")
    for _ in range(3):
        count, section = section.split(b"\n", 1)
        section = section.split(b"\n", int(count))[-1]
    return name, section


def _sections(content: bytes, name: bytes) -> list[bytes]:
    return re.findall(rb"(?s)\$%b[ \t\r]*\n(.*?)\$End%b" % (name, name), content)
