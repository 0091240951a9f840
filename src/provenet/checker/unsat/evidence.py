"""The proof file, and the tests of its form. Whatever passes them is safe to use as hints."""

import numpy as np

from ..files import parse_safetensors
from ..outcome import expect

LEAF, INPUT_SPLIT, NEURON_SPLIT, CLAUSE_SPLIT = range(4)
CLAUSE_ROW, LOWER_ROW, UPPER_ROW = range(3)
TYPES = {"unsat_proof": "u4", "node_splits": "u1", "node_targets": "u4", "node_fresh": "u1"}
TYPES |= {"row_nodes": "u4", "row_kinds": "u1", "row_targets": "u4"}
for name, values in {"trim": "u1", "slope": "u1", "multiplier": "f4", "mixture": "f4"}.items():
    TYPES |= {f"{name}_counts": "u2", f"{name}_columns": "u2", f"{name}_values": values}


def spread(starts: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Owner i has the items from starts[i] up to starts[i + 1]. List those of the chosen, each with its owner's place.

    >>> spread(np.array([0, 2, 3, 5]), np.array([2, 0]))
    (array([0, 0, 1, 1]), array([3, 4, 0, 1]))
    """
    counts = starts[chosen + 1] - starts[chosen]
    places = np.repeat(np.arange(len(chosen)), counts)
    return places, np.arange(len(places)) + (starts[chosen] + counts - np.cumsum(counts))[places]


class Table:
    """A sparse table, with a line for each node or for each row."""

    def __init__(self, tensors: dict[str, np.ndarray], name: str, lines: int, width: int) -> None:
        counts, self.columns, self.values = (tensors[f"{name}_{part}"] for part in ("counts", "columns", "values"))
        fits = len(counts) == lines and counts.sum(dtype=np.int64) == len(self.columns) == len(self.values)
        expect(fits, f"the lengths of the proof's table {name} do not fit")
        expect(not len(self.columns) or int(self.columns.max()) < width, f"the proof's table {name} is too wide")
        expect(np.isfinite(self.values).all(), f"the proof's table {name} has a number that is not finite")
        self.starts = np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])

    def dense(self, lines: np.ndarray, width: int, missing: float = 0.0) -> np.ndarray:
        """The first columns of some lines, in float64."""
        places, items = spread(self.starts, lines)
        result = np.full((len(lines), width + 1), missing)
        result[places, np.minimum(self.columns[items], np.int64(width))] = self.values[items]
        return result[:, :width]


class Evidence:
    """The tree and the rows, for a model with so many inputs and neurons, and so many clauses in each case."""

    def __init__(self, content: bytes, inputs: int, neurons: int, clauses: list[int]) -> None:
        tensors, _ = parse_safetensors(content)
        header = tensors.get("unsat_proof", np.empty(0))
        expect(header.ndim == 1 and header[:1].tolist() == [1], "the file is not version 1 of a proof of unsat")
        expect(tensors.keys() == TYPES.keys(), f"the proof lacks, or adds, {sorted(tensors.keys() ^ TYPES.keys())}")
        for name, tensor in tensors.items():
            expect(tensor.dtype == TYPES[name] and tensor.ndim == 1, f"the proof's {name} has a wrong type or shape")
        expect(len(header) == 4 and header[1] <= 1, "the proof's header is damaged")
        sizes = f"{header[2]} cases and {header[3]} neurons, but these files have {len(clauses)} and {neurons}"
        expect(header[2:].tolist() == [len(clauses), neurons], f"the proof is for {sizes}")
        self.rounding = bool(header[1])
        self.splits, self.targets, fresh = (tensors[f"node_{part}"] for part in ("splits", "targets", "fresh"))
        owners, self.kinds, self.row_targets = (tensors[f"row_{part}"] for part in ("nodes", "kinds", "targets"))
        nodes, rows, roots = len(self.splits), len(owners), len(clauses)

        expect(len(self.targets) == nodes == len(fresh), "the proof's lists of nodes differ in length")
        expect(len(self.kinds) == rows == len(self.row_targets), "the proof's lists of rows differ in length")
        expect((self.splits <= CLAUSE_SPLIT).all() and (fresh <= 1).all(), "a node of the proof is of no known kind")
        expect((self.kinds <= UPPER_ROW).all(), "a row of the proof is of no known kind")
        self.trims = Table(tensors, "trim", nodes, 2 * inputs)
        self.slopes = Table(tensors, "slope", rows, neurons)
        self.multipliers = Table(tensors, "multiplier", rows, neurons)
        self.mixtures = Table(tensors, "mixture", rows, 2**16)
        expect((self.mixtures.values >= 0).all(), "a mixture of the proof has a negative weight")

        inner = self.splits != LEAF
        expect(nodes == roots + 2 * inner.sum(), "the proof's tree lacks a node, or has one too many")
        self.roots, self.fresh = roots, fresh == 1
        self.first_child = roots + 2 * (np.cumsum(inner) - inner)
        expect((self.first_child > np.arange(nodes))[inner].all(), "a child in the proof comes before its parent")
        expect(self.fresh[:roots].all(), "a root of the proof is not fresh")
        expect((owners < nodes).all() and (owners[:-1] <= owners[1:]).all(), "the proof's rows do not follow its nodes")
        self.row_starts = np.searchsorted(owners, np.arange(nodes + 1))

        ancestor = np.concatenate([np.arange(roots), np.repeat(np.flatnonzero(inner), 2)])
        while (ancestor >= roots).any():  # Each round doubles the distance, until all have reached their roots.
            ancestor = ancestor[ancestor]
        known = np.array(clauses, np.int64)[ancestor]
        exist = self.targets < np.choose(self.splits, [1, inputs, neurons, known])
        expect(exist.all(), "the proof splits an input, a neuron or a clause that does not exist")
        for_clause = self.kinds == CLAUSE_ROW
        exist = self.row_targets < np.where(for_clause, known[owners], neurons)
        expect(exist.all(), "the proof has a row for a neuron or a clause that does not exist")
        pairs = np.sort((owners.astype(np.int64) << 32 | self.row_targets)[for_clause])
        expect((pairs[:-1] < pairs[1:]).all(), "a node of the proof has two rows for one clause")
