"""A question about a graph with matrix products, put as one about a small ReLU network.

On the box, everything but the unstable kinks is linear in the symbols of `zonotopes`. Those become the inputs of a
network that has only these kinks. It takes every value that the graph does, so a proof for it is one for the graph.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from provenet.analyze.bounds.affine_forms import AffineForms, NoForms
from provenet.analyze.bounds.domains import Domains, boxes
from provenet.analyze.bounds.tuning import Objective
from provenet.analyze.bounds.zonotopes import Zonotopes
from provenet.analyze.search.closeness import TooClose
from provenet.analyze.search.goal import Goal
from provenet.analyze.search.question import Question
from provenet.graph.builder import Builder
from provenet.graph.graph import INPUT, Graph
from provenet.graph.operations import InnerSums
from provenet.network import Layer
from provenet.network.rounding import FLOAT64, Rounding
from provenet.numerics.array_types import Floats

# The least symbols, which together have this share of all weight, count as mere error.
_NEGLIGIBLE = 0.02


class TooCoarse(Exception):
    """The small network meets the goal where the graph does not."""


def ruled_out(question: Question, prove: Callable[[Question], str]) -> bool:
    """Whether this way applies, and `prove` rules the goal out on the small network."""
    if question.domain.centre is not None or not any(isinstance(node, InnerSums) for node in question.graph.nodes):
        return False
    question.deadline.progress("Bounding the matrix products")
    with suppress(NoForms, TooCoarse, TooClose):
        if (small := linearised(question)) is None:
            return True
        try:
            prove(small)
        finally:
            question.branches += small.branches
        return not small.undecided
    return False


def linearised(question: Question) -> Question | None:
    """None if the forms alone rule the goal out. Raises `NoForms`, and the question may raise `TooCoarse`."""
    graph, goal = question.graph, question.goal
    zonotopes = Zonotopes(graph, question.domain, question.deadline)
    outputs, clauses = zonotopes.run(), np.arange(len(goal))
    ends: Any = Domains(*outputs.ends())
    objective = goal.objective(clauses, 0 * clauses, ends, question.domain, graph.gamma)
    count, k = objective.constants.shape
    excess = _excess(zonotopes, outputs, objective, graph)
    is_open = ~(excess.ends()[0].reshape(count, k) > 0).any(axis=1)
    if not is_open.any():
        return None
    excess = excess[np.flatnonzero(is_open.repeat(k))]

    free = _free_symbols(zonotopes, excess)
    build, read = Builder(len(free)), [INPUT]
    for index, kinks in enumerate(zonotopes.kinks):
        sums = _add_sums(build, zonotopes, index, kinks.sums, free, read)
        read += [sums, build.layer(Layer(sparse.eye_array(len(kinks.symbols)), None, kinks.activation), sums)]
    small = build.finish(_add_sums(build, zonotopes, len(zonotopes.kinks), excess, free, read), device=graph.device)

    def confirm(symbols: Floats) -> Any:
        chosen = np.zeros(zonotopes.tape.symbols)
        chosen[free] = symbols
        point = zonotopes.inputs.centre + zonotopes.inputs.radius * chosen[: graph.inputs]
        if (witness := question.confirm(question.domain.project(point[None])[0])) is None:
            raise TooCoarse
        return witness

    each = Objective(np.eye(small.outputs).reshape(-1, k, small.outputs), np.zeros((is_open.sum(), k)))
    box = boxes(-np.ones(len(free)), np.ones(len(free)))
    return Question(small, box, Goal(each), confirm, question.deadline)


def _excess(zonotopes: Zonotopes, outputs: AffineForms, objective: Objective, graph: Graph) -> AffineForms:
    """The forms of all inequalities of all clauses."""
    x, rows, constants = zonotopes.inputs, objective.values.reshape(-1, graph.outputs), objective.constants.ravel()
    on_inputs = np.zeros((len(rows), graph.inputs)) if objective.inputs is None else objective.inputs
    rows = np.hstack([rows, on_inputs.reshape(len(rows), -1)])
    centre, size = np.append(outputs.centre, x.centre), np.append(outputs.size, x.size)
    rounding = graph.gamma * (np.abs(rows) @ size + np.abs(constants))
    return zonotopes.tape.forms(replace(graph, sinks=(*graph.sinks, INPUT)), rows, rows @ centre + constants, rounding)


def _free_symbols(zonotopes: Zonotopes, excess: AffineForms) -> np.ndarray:
    weights = np.zeros(zonotopes.tape.symbols)
    for forms in (*(kinks.sums for kinks in zonotopes.kinks), excess):
        shares = np.abs(forms.generators) / (forms.radius[:, None] + 1e-300)
        weights[: shares.shape[1]] += shares.mean(axis=0)
    for kinks in zonotopes.kinks:
        weights[kinks.symbols] = -1
    order = np.argsort(weights)[(weights < 0).sum() :]
    return np.sort(order[np.cumsum(weights[order]) >= _NEGLIGIBLE * weights[order].sum()])


def _add_sums(
    build: Builder, zonotopes: Zonotopes, known: int, forms: AffineForms, free: np.ndarray, read: list[int]
) -> int:
    """A node for the forms, in which the symbols of the first `known` kinks give way to their sums and values."""
    generators = np.zeros((len(forms.centre), zonotopes.tape.symbols))
    generators[:, : forms.generators.shape[1]] = forms.generators
    weights, bias, size = [generators[:, free]], forms.centre, forms.size
    generators[:, free] = 0
    for kinks in zonotopes.kinks[:known]:
        on_values = generators[:, kinks.symbols] / kinks.reach
        weights += [-on_values * kinks.slope, on_values]
        bias = bias - on_values @ kinks.middle
        size = size + np.abs(on_values) @ (np.abs(kinks.slope) * kinks.sums.size + np.abs(kinks.middle) + kinks.reach)
        generators[:, kinks.symbols] = 0
    rounding = 2.0**-51 * (zonotopes.tape.symbols + 8)
    error = (forms.remainder + np.abs(generators).sum(axis=1)) * (1 + rounding) + rounding * size
    node = build.layer(Layer(np.hstack(weights), bias, "identity"), *read)
    return build.rounds(node, Rounding(FLOAT64, offset=error))
