"""The proof file of an `unsat` (docs/proof-format.md): collecting a tree as a search grows it, and writing it."""

from enum import IntEnum
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from provenet.core.atomic import replacing, require_ordinary
from provenet.core.errors import FileFormatError, LimitError
from provenet.formats.reading import reading

VERSION, MOST_BYTES = 1, 2**30

Indices = NDArray[np.integer]
_VALUE_TYPES = {"trim": np.uint8, "slope": np.uint8, "multiplier": np.float32, "mixture": np.float32}
_HEADER_BYTES = 4096
_OTHER_SUFFIXES = (".onnx", ".vnnlib", ".smt2", ".gz", ".csv", ".tsv")


class Split(IntEnum):
    NONE, INPUT, NEURON, CLAUSE = range(4)


class RowKind(IntEnum):
    CLAUSE, LOWER, UPPER = range(3)


class Entries(NamedTuple):
    """Of a sparse table."""

    lines: Indices
    columns: Indices
    values: NDArray[Any]

    @classmethod
    def of(cls, dense: NDArray[Any], present: NDArray[np.bool_], names: Indices | None = None) -> "Entries":
        """`names` has the file's number for each column."""
        lines, columns = np.nonzero(present)
        return cls(lines, columns if names is None else names[columns], dense[lines, columns])


class Rows(NamedTuple):
    """Line i of each of the `tables` belongs to row i."""

    kinds: Any
    targets: Indices
    tables: dict[str, Entries]


class ProofTree:
    """It starts with a fresh root for each case. A node is a leaf until it is split. Threads may share it."""

    def __init__(self, cases: int, neurons: int, rounding: bool) -> None:
        self._header = np.array([VERSION, rounding, cases, neurons], np.uint32)
        self._cases, self._nodes, self._rows, self._bytes, self._lock = cases, cases, 0, 0, Lock()
        # Columns of: the node, its split, its target, its first child, and whether the children are fresh.
        self._splits = [np.zeros((5, 0), np.uint32)]
        self._row_heads = [np.zeros((3, 0), np.uint32)]
        self._tables = {name: [_compact(name, Entries(*np.zeros((3, 0), int)))] for name in _VALUE_TYPES}

    def split(self, nodes: Indices, kind: Split, targets: Indices, trims: Entries | None = None) -> Indices:
        """The two children of each node, side by side. Those of a split input are fresh."""
        with self._lock:
            children = np.arange(self._nodes, self._nodes + 2 * len(nodes))
            self._nodes += len(children)
            self._bytes += 8 * len(children)
            columns = np.broadcast_arrays(nodes, kind, targets, children[::2], kind is Split.INPUT)
            self._splits.append(np.array(columns, np.uint32))
            if trims is not None:
                self._add("trim", trims._replace(lines=nodes[trims.lines]))
        return children

    def add_rows(self, nodes: Indices | int, rows: Rows) -> None:
        with self._lock:
            self._row_heads.append(np.array(np.broadcast_arrays(nodes, rows.kinds, rows.targets), np.uint32))
            self._bytes += 15 * len(rows.targets)
            for name, entries in rows.tables.items():
                self._add(name, entries._replace(lines=self._rows + entries.lines))
            self._rows += len(rows.targets)

    def write(self, path: Path) -> None:
        content = safetensors.numpy.save(self._tensors())
        with replacing(path) as scratch:
            scratch.write_bytes(content)

    def _add(self, name: str, entries: Entries) -> None:
        self._tables[name].append(entries := _compact(name, entries))
        self._bytes += entries.columns.nbytes + entries.values.nbytes
        if self._bytes + 8 * self._cases + _HEADER_BYTES > MOST_BYTES:
            raise LimitError(f"the proof would pass the limit of {MOST_BYTES:,} bytes; split the property")

    def _tensors(self) -> dict[str, NDArray[Any]]:
        parents, *of_parents = np.hstack(self._splits)
        kinds, targets, children, renews = columns = np.zeros((4, self._nodes), np.uint32)
        columns[:, parents] = of_parents
        # Level by level, the children stand in the order of their parents.
        levels = [np.arange(self._cases)]
        while len(split := levels[-1][kinds[levels[-1]] > 0]):
            levels.append((children[split, None] + np.arange(2)).ravel())
        order = np.concatenate(levels)
        places = np.argsort(order)
        fresh = np.concatenate([np.ones(self._cases), renews[order[kinds[order] > 0]].repeat(2)])
        row_nodes, row_kinds, row_targets = np.hstack(self._row_heads)
        row_order = np.argsort(places[row_nodes], stable=True)
        tensors = {
            "unsat_proof": self._header,
            "node_splits": kinds[order].astype(np.uint8),
            "node_targets": targets[order],
            "node_fresh": fresh.astype(np.uint8),
            "row_nodes": places[row_nodes[row_order]].astype(np.uint32),
            "row_kinds": row_kinds[row_order].astype(np.uint8),
            "row_targets": row_targets[row_order],
        }
        row_places = np.argsort(row_order)
        for name, batches in self._tables.items():
            lines, columns, values = map(np.concatenate, zip(*batches, strict=True))
            line_places = places if name == "trim" else row_places
            by_line = np.argsort(lines := line_places[lines], stable=True)
            tensors[f"{name}_counts"] = np.bincount(lines, minlength=len(line_places)).astype(np.uint16)
            tensors[f"{name}_columns"], tensors[f"{name}_values"] = columns[by_line], values[by_line]
        return tensors


def _compact(name: str, entries: Entries) -> Entries:
    lines, columns, values = entries
    return Entries(lines.astype(np.uint32), columns.astype(np.uint16), values.astype(_VALUE_TYPES[name]))


def is_proof(path: Path) -> bool:
    """Whether the file starts as a proof does."""
    with reading(path), path.open("rb") as stream:
        start = stream.read(_HEADER_BYTES)
    return start[8:9] == b"{" and b'"unsat_proof":{' in start[: 8 + int.from_bytes(start[:8], "little")]


def withdraw_proof(path: Path) -> None:
    """Remove an earlier proof, which could pass for that of a run that finds none. Any other file is refused."""
    require_ordinary(path)
    if path.exists() and path.stat().st_size:
        if not is_proof(path):
            raise FileFormatError(
                f"cannot write {path}: a proof would replace another kind of file; choose another name"
            )
    elif path.suffix.lower() in _OTHER_SUFFIXES:
        raise FileFormatError(
            f"cannot write {path}: a proof is no {path.suffix} file; choose a name such as unsat.proof"
        )
    path.resolve().unlink(missing_ok=True)
