"""The walk over a case's tree: clipping the clauses, trimming the box, and closing or splitting (steps 2 to 4)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..outcome import Rejected, expect
from ..rounding import down, float_above, float_below, up
from .bounds import TINY, Context, Lines, backward, batches, bound_neurons, least_value, magnitude
from .cases import Case
from .evidence import CLAUSE_ROW, CLAUSE_SPLIT, INPUT_SPLIT, LEAF, NEURON_SPLIT, Evidence, spread

MOST_WAITING_BYTES = 2**31


@dataclass
class Nodes:
    """A batch. Each run of a node has L <= x <= U, lower <= z <= upper and |z - W h - b| <= error for each neuron, and
    meets one of the clauses that are open."""

    numbers: np.ndarray
    L: np.ndarray
    U: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    error: np.ndarray
    open: np.ndarray

    def take(self, places: np.ndarray) -> "Nodes":
        return Nodes(*(array[places] for array in vars(self).values()))

    def nbytes(self) -> int:
        return sum(array.nbytes for array in vars(self).values())


def refute(context: Context, root: int, case: Case) -> Iterator[int]:
    """Show that the case has no run, or raise `Rejected`. On the way, yield the size of each batch that is done."""
    evidence, last = context.evidence, context.layers[-1]
    # Shorter clauses are filled up with 0 <= 0. `_clip_clauses` pays for the rounding of these numbers.
    clauses = np.zeros((len(case.clauses), max(1, *map(len, case.clauses)), len(last.b) + 1))
    for k, clause in enumerate(case.clauses):
        for place, inequality in enumerate(clause):
            clauses[k, place] = [float_below(number) if number else 0.0 for number in inequality]
    L, U = np.array([[*map(float_below, case.lower)]]), np.array([[*map(float_above, case.upper)]])
    infinite = np.full((1, last.neurons.stop), np.inf)
    waiting = [Nodes(np.array([root]), L, U, -infinite, infinite, infinite.copy(), np.ones((1, len(clauses)), bool))]
    waiting_bytes = waiting[0].nbytes()
    while waiting:
        nodes = waiting.pop()
        waiting_bytes -= nodes.nbytes()
        if (fresh := evidence.fresh[nodes.numbers]).any():
            old = nodes.take(fresh)
            new = bound_neurons(context, old.numbers, old.L, old.U, old.lower, old.upper)
            nodes.lower[fresh], nodes.upper[fresh], nodes.error[fresh] = new
        trims, width = evidence.trims.dense(nodes.numbers, 2 * L.size) / 256, nodes.U - nodes.L
        trimmed = nodes.L + trims[:, 0::2] * width, nodes.U - trims[:, 1::2] * width
        _clip_clauses(context, clauses, nodes, *trimmed)
        nodes.L, nodes.U = trimmed
        children = _split(evidence, nodes)
        for part in batches(len(children.numbers), L.size + infinite.size + len(clauses)):
            waiting.append(children.take(np.arange(len(children.numbers))[part]))
        waiting_bytes += children.nbytes()
        expect(waiting_bytes <= MOST_WAITING_BYTES, "the proof's tree is too deep and wide to hold in memory")
        yield len(nodes.numbers)


def _clip_clauses(context: Context, clauses: np.ndarray, nodes: Nodes, L: np.ndarray, U: np.ndarray) -> None:
    """Close the clauses that no run meets, and show that runs meet the others only within the trimmed boxes L, U."""
    evidence, gamma, last = context.evidence, context.gamma, context.layers[-1]
    spans = [layer.neurons for layer in context.layers]
    lines = [Lines(nodes.lower[:, span], nodes.upper[:, span], nodes.error[:, span], gamma) for span in spans]
    largest_y = magnitude(lines[-1].lower, lines[-1].upper)
    owners, rows = spread(evidence.row_starts, nodes.numbers)
    for_clause = evidence.kinds[rows] == CLAUSE_ROW
    row_of = np.full(nodes.open.shape, -1)
    row_of[owners[for_clause], evidence.row_targets[rows[for_clause]]] = rows[for_clause]

    all_nodes, all_clauses = np.nonzero(nodes.open)
    longest = clauses.shape[1]
    for part in batches(len(all_nodes), L.shape[1] + last.neurons.stop + clauses[0].size):
        node, k = all_nodes[part], all_clauses[part]
        low, high, still_open = nodes.L[node], nodes.U[node], np.ones(len(node), bool)
        fresh, row = evidence.fresh[nodes.numbers[node]], row_of[node, k]
        for turn in range(longest + 1):  # Each inequality, and then the row's mixture of them.
            mixed = turn == longest
            if not len(i := np.flatnonzero(still_open & (row >= 0 if mixed else fresh))):
                continue
            if mixed:
                terms = evidence.mixtures.dense(row[i], longest)[:, :, None] * clauses[k[i]]
            else:
                terms = clauses[k[i], turn][:, None]
            g, size = terms.sum(axis=1), np.abs(terms).sum(axis=1)
            t = g[:, -1] - gamma * (np.vecdot(size[:, :-1], largest_y[node[i]]) + size[:, -1]) - TINY
            a, t = backward(context, lines, node[i], g[:, :-1], t, row[i] if mixed else None)
            v = least_value(a, t, low[i], high[i], gamma)
            still_open[i[v > 0]] = False
            low[i], high[i] = _clip(a, v, low[i], high[i])
        nodes.open[node, k] = still_open
        outside = still_open & ~((L[node] <= low) & (high <= U[node])).all(axis=1)
        if outside.any():
            number, clause = nodes.numbers[node[outside][0]], k[outside][0]
            raise Rejected(f"node {number} of the proof trims away inputs that may meet clause {clause}")


def _clip(a: np.ndarray, v: np.ndarray, L: np.ndarray, U: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The part of a box where a function with the weights a, and at least v on the box, may be at most 0."""
    reach = up(-v[:, None] / np.abs(a))
    return np.where(a < 0, np.fmax(L, down(U - reach)), L), np.where(a > 0, np.fmin(U, up(L + reach)), U)


def _split(evidence: Evidence, nodes: Nodes) -> Nodes:
    """Step 4: the children of those nodes that still have an open clause, which must not be leaves."""
    parents = np.flatnonzero(nodes.open.any(axis=1))
    numbers = nodes.numbers[parents]
    if len(leaves := np.flatnonzero(evidence.splits[numbers] == LEAF)):
        clause = nodes.open[parents[leaves[0]]].argmax()
        raise Rejected(f"node {numbers[leaves[0]]} of the proof is a leaf, but does not rule out clause {clause}")
    children = nodes.take(np.repeat(parents, 2))
    children.numbers = (evidence.first_child[numbers, None] + [0, 1]).ravel()

    def split_by(kind: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        chosen = np.flatnonzero(evidence.splits[numbers] == kind)
        return 2 * chosen, 2 * chosen + 1, evidence.targets[numbers[chosen]]

    first, second, j = split_by(INPUT_SPLIT)
    children.U[first, j] = children.L[second, j] = children.L[first, j] / 2 + children.U[first, j] / 2
    first, second, i = split_by(NEURON_SPLIT)
    children.upper[first, i] = np.minimum(children.upper[first, i], 0)
    children.lower[second, i] = np.maximum(children.lower[second, i], 0)
    first, second, k = split_by(CLAUSE_SPLIT)
    children.open[first] &= np.arange(children.open.shape[1]) == k[:, None]
    children.open[second, k] = False
    return children
