"""The decision boundary: further ReLU layers compare the outputs, so that each of their regions lies in one class."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from provenet.analyze.regions.partition import Partition, find_partition
from provenet.analyze.regions.program import Stage
from provenet.numerics.array_types import Floats, Integers


class Face(NamedTuple):
    """A convex part of the decision boundary, and the classes on its two sides, the lesser first."""

    vertices: Floats
    classes: tuple[int, int]


class Decisions(NamedTuple):
    """A refinement of the regions, and the class inside each of its cells."""

    partition: Partition
    classes: Integers


def faces_between(partition: Partition, classes: Integers) -> list[Face]:
    """The facets whose two regions are of different classes."""
    facets, pairs = partition.neighbours()
    differ = np.flatnonzero(classes[pairs[:, 0]] != classes[pairs[:, 1]])
    differ = differ[np.argsort(facets[differ, 0])]
    owners, firsts = np.unique(pairs[differ, 0], return_index=True)
    faces, groups = [], np.split(differ, firsts[1:])
    for owner, group, (cells, place) in zip(owners, groups, partition.shapes(owners), strict=False):
        vertices, touching = cells.vertices[cells.vertex_rows(place)], cells.touching(place)
        for pair in group:
            low, high = sorted(classes[pairs[pair]].tolist())
            on_facet = touching[facets[pair, 0] - partition.cells.starts[owner, 1]]
            faces.append(Face(vertices[on_facet], (low, high)))
    return faces


def decide(partition: Partition) -> Decisions:
    """The class is the first greatest output; for a single output, 1 where it is positive and 0 elsewhere.

    Each round of a tournament takes max(a, b) = a + relu(b - a), and b wins just where that neuron is active.
    """
    outputs = len(partition.stages[-1].bias)
    values = sparse.csr_array([[0.0], [1.0]] if outputs == 1 else sparse.identity(outputs))
    rounds = []
    while (count := values.shape[0]) > 1:
        holders, matches = (count + 1) // 2, count // 2
        weight = sparse.csr_array(sparse.vstack([values[::2], values[1::2] - values[: 2 * matches : 2]]))
        rounds.append(Stage(weight.sorted_indices(), np.zeros(count), (np.arange(count) < holders).astype(np.float64)))
        values = sparse.csr_array(sparse.hstack([sparse.identity(holders), sparse.eye(holders, matches)]))
    stages = [*partition.stages, *rounds, Stage(values, np.zeros(1), np.ones(1))]
    refined = find_partition(
        stages, partition.domain, None, lambda activity: partition.progress(f"Decision boundary: {activity.lower()}")
    )

    # From the final back to the first round, follow the winner.
    patterns, winners = refined.cells.patterns, np.zeros(len(refined), dtype=np.int64)
    end = sum(len(stage.bias) for stage in stages[:-1])
    for stage in reversed(rounds):
        count = len(stage.bias)
        played = winners < count // 2
        bits = np.where(played, end - count // 2 + winners, 0)
        winners = 2 * winners + (played & (patterns[np.arange(len(refined)), bits >> 3] >> (bits & 7) & 1))
        end -= count
    return Decisions(refined, winners)
