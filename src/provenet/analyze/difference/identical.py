"""Outputs that are the very same function in exact arithmetic, as those of a network and its copy are.

No bound in floats can show that a difference is zero. So the values are numbered: two get one number if they apply the
same activation to the same exact sum of earlier numbers.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import chain

import numpy as np

from provenet.analyze.bounds.domains import Domains
from provenet.analyze.difference.pairs import LARGEST_GRAPH, points_around
from provenet.core.deadline import Deadline
from provenet.core.property import Case, Constraint
from provenet.graph.graph import Graph
from provenet.graph.operations import Operation, SmoothOperation

_ZERO = -1
_NEARLY_EQUAL = 1e-9


def without_cancelled(graph: Graph, cases: Sequence[Case], box: Domains, deadline: Deadline) -> list[Case]:
    """The cases less the clauses that fail since equal outputs cancel in a constraint. They are sought around `box`.

    Two runs of a model may round differently, and what is undefined does not cancel.
    """
    if (
        graph.precisions
        or graph.neurons > LARGEST_GRAPH
        or any(isinstance(node, SmoothOperation) for node in graph.nodes)
    ):
        return list(cases)
    outputs = graph(points_around(box)).T
    ordered = np.vstack([outputs, 0 * outputs[0]])
    ordered = ordered[np.argsort(ordered.sum(axis=1))]
    if not (np.abs(np.diff(ordered, axis=0)) <= _NEARLY_EQUAL * (1 + np.abs(ordered[1:]))).all(axis=1).any():
        return list(cases)
    numbers = _numbers(graph, deadline)

    def fails(each: Constraint) -> bool:
        cancels = not each.inputs and not _gathered((numbers[index], weight) for index, weight in each.outputs)
        return cancels and not each.admits(each.constant)

    kept = (replace(case, clauses=tuple(c for c in case.clauses if not any(map(fails, c)))) for case in cases)
    return [case for case in kept if case.clauses]


def _numbers(graph: Graph, deadline: Deadline) -> list[int]:
    """One for each output."""
    known: dict[Hashable, int] = {}

    def number(key: Hashable) -> int:
        return known.setdefault(key, graph.inputs + len(known))

    def of_sum(terms: tuple[tuple[int, float | Fraction], ...], bias: float) -> int:
        if not bias and (not terms or (len(terms) == 1 and terms[0][1] == 1)):
            return terms[0][0] if terms else _ZERO
        return number((terms, bias))

    def through(index: int, read: list[int]) -> list[int]:
        node = graph.nodes[index]
        weight, sources, found = node.weight.to_csr(), np.array(read), []
        for row, (bias, bends) in enumerate(zip(node.bias.tolist(), node.bends.tolist(), strict=True)):
            deadline.check()
            own = slice(*weight.indptr[row : row + 2])
            z = of_sum(
                _gathered(zip(sources[weight.indices[own]].tolist(), weight.data[own].tolist(), strict=True)), bias
            )
            found.append(number((node.layer.activation, z)) if bends else z)
        if not isinstance(node, Operation):
            return found
        values = np.reshape(found, (len(node.signs), -1)).T.tolist()
        return [of_sum(_gathered(zip(terms, node.signs, strict=True)), 0.0) for terms in values]

    return graph.forward(list(range(graph.inputs)), through, lambda parts: [*chain(*parts)])


def _gathered(terms: Iterable[tuple[int, float | Fraction]]) -> tuple[tuple[int, float | Fraction], ...]:
    """One exact weight for each number that counts, in order."""
    weights: dict[int, float | Fraction] = {}
    for number, weight in terms:
        weights[number] = Fraction(weights[number]) + Fraction(weight) if number in weights else weight
    return tuple(sorted((number, weight) for number, weight in weights.items() if weight and number != _ZERO))
