"""Branch and bound on the operands of products, curves and staircases, and on kinks beside them (Shi et al. 2025).

A part is one clause on the points at which some sums keep to narrower bounds, which multipliers enforce. Unlike a
split at a kink, one of an operand also narrows all that is computed from it, so each part is propagated anew.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.propagation import propagate
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.analyze.bounds.tuning import Tuned, tune, usual_parameters
from provenet.analyze.search import neuron_split
from provenet.analyze.search.attack import offer
from provenet.analyze.search.goal import least_on_ranges
from provenet.analyze.search.multipliers import propose
from provenet.analyze.search.packed_sums import by_node, pack_sums, unpack_sums
from provenet.analyze.search.question import Question
from provenet.graph.graph import INPUT, Graph
from provenet.graph.node import Node
from provenet.graph.operations import Operation, ProductOperation, SharedOperands, SmoothOperation
from provenet.numerics.array_types import Floats
from provenet.numerics.branch_and_bound import Parts, select
from provenet.numerics.devices.device import host
from provenet.operators.multivariate.staircases import Staircase

_STEPS, _RATES = 12, (0.35, 0.05)
# On the side of a kink's arms, tuning has already recovered most of the gap.
_ARMS_SHARE = 0.1
_LARGEST_LEVEL = 2.0**50
_HALVINGS_PER_INPUT = 16
# A part gets a linear program after every so many splits, while enough of those succeed.
_PROGRAM_EVERY, _FIRST_PROGRAMS, _PROGRAMS_PER_PART, _PROGRAMS_PER_SUCCESS = 4, 20.0, 0.02, 5


def applies(graph: Graph) -> bool:
    return any(isinstance(node, SmoothOperation) for node in graph.nodes)


def has_staircases(graph: Graph) -> bool:
    return any(isinstance(node, SmoothOperation) and isinstance(node.operator, Staircase) for node in graph.nodes)


class Stalled(Exception):
    """However small a box across a jump, its bounds hold all values between the two sides. Only a split there helps."""


def until_stalled(step: Callable[[Parts], Parts], question: Question, varying: int) -> Any:
    """A step of a search on the inputs that gives up on very small boxes, and at half time."""

    def limited(parts: Parts) -> Parts:
        halves, deadline = step(parts), question.deadline
        too_deep = parts["depth"].max() > _HALVINGS_PER_INPUT * varying and len(halves["depth"])
        if too_deep or question.undecided or deadline.elapsed > deadline.remaining:
            raise Stalled
        return halves

    return limited


class OperandSplit:
    """The first parts of a search, and its step. The bounds run on the graph's device, and the choices on the host."""

    def __init__(self, question: Question, root: list[Relaxation]) -> None:
        self._question, self._root, self._origins = question, root, _origins(question.graph)
        self._programs_left = _FIRST_PROGRAMS

    def first_parts(self, clauses: Parts) -> Parts:
        """The whole domain, once for each "clause" and its settings."""
        parts = neuron_split.first_parts(self._root, clauses)
        return parts | {"split": np.zeros((len(parts["depth"]), self._question.graph.neurons), bool)}

    def step(self, parts: Parts) -> Parts:
        question, parts = self._question, host(parts)
        question.branches += len(parts["depth"])
        self._programs_left += _PROGRAMS_PER_PART * len(parts["depth"])
        layers, tuned, closed = question.graph.device.run(self._bounded, parts)
        parts = parts | neuron_split.settings(tuned) | {"sums": pack_sums(layers)}
        cuts = [_cuts(layer.node, layer.lower, layer.upper) for layer in layers]
        below, above = (np.hstack(side) for side in zip(*cuts, strict=True))
        divisible = (below < parts["sums"][:, 1]) & (parts["sums"][:, 0] < above)
        stuck = np.count_nonzero(divisible, axis=1) == 0
        for index in np.flatnonzero(
            ~closed & (stuck | (parts["depth"] % _PROGRAM_EVERY == _PROGRAM_EVERY - 1))
        ).tolist():
            if stuck[index] or self._programs_left > 0:
                closed[index] = self._closed_by_program(select(parts, [index]), [_of(each, index) for each in layers])
                self._programs_left += _PROGRAMS_PER_SUCCESS * closed[index] - 1
        if len(likeliest := np.flatnonzero(~closed)[np.argsort(tuned.bound[~closed])[:8]]):
            offer(question, question.domain.minimiser(tuned.rows[likeliest], np.zeros(len(likeliest), int)))
        if (stuck & ~closed).any():
            question.undecided = True

        kept = np.flatnonzero(~closed & ~stuck)
        costs = np.hstack([_costs(layer, weight) for layer, weight in zip(layers, tuned.weights, strict=True)])
        neurons, first = self._dearest(costs[kept], divisible[kept]), 2 * np.arange(len(kept))
        halves = select(parts, kept.repeat(2))
        halves["sums"][first, 1, neurons] = below[kept, neurons]
        halves["sums"][first + 1, 0, neurons] = above[kept, neurons]
        halves["split"][np.arange(2 * len(kept)), neurons.repeat(2)] = True
        halves["depth"] += 1
        return halves

    def _dearest(self, costs: Floats, divisible: NDArray[np.bool_]) -> NDArray[np.intp]:
        """A product's operand that is another neuron's value is split there, which narrows that neuron too."""
        scores, rows = np.zeros_like(costs), np.arange(len(costs))[:, None]
        np.add.at(
            scores, (rows, np.where(divisible[:, self._origins], self._origins, np.arange(costs.shape[1]))), costs
        )
        return np.where(divisible, scores, -1).argmax(axis=1)

    def _bounded(self, parts: Parts) -> tuple[list[Relaxation], Tuned, NDArray[np.bool_]]:
        question, graph = self._question, self._question.graph
        xp, domain, deadline = graph.device.xp, graph.device.put(question.domain), question.deadline
        domain_of = xp.arange(len(parts["depth"]))
        domains = domain[0 * domain_of]
        layers = propagate(graph, domains, steps=None, known=unpack_sums(graph, parts["sums"]), deadline=deadline)
        objective = question.goal.objective(parts["clause"], domain_of, layers[-1], domains, graph.gamma)
        options: dict[str, Any] = {
            "parameters": [xp.copy(each) for each in by_node(graph, parts["parameters"])],
            "splits": [xp.copy(each) for each in by_node(graph, parts["split"])],
            "mixture": parts["mixture"],
        }
        tuned = tune(
            graph, layers, domains, objective, domain_of, steps=_STEPS, rates=_RATES, deadline=deadline, **options
        )
        closed = (tuned.bound > 0) | (least_on_ranges(objective, domain_of, layers[-1], domains, graph.gamma) > 0)
        for layer in layers:
            closed = closed | xp.any(layer.lower > layer.upper, axis=1)
        return layers, tuned, closed

    def _closed_by_program(self, part: Parts, layers: list[Relaxation]) -> bool:
        """A narrow part needs its multipliers more exactly than a few steps find them."""
        question, graph, first = self._question, self._question.graph, np.zeros(1, np.intp)
        objective = question.goal.objective(part["clause"], first, layers[-1], question.domain, graph.gamma)
        unsplit = [
            replace(
                each, lower=np.where(split, whole.lower, each.lower), upper=np.where(split, whole.upper, each.upper)
            )
            for each, whole, split in zip(layers, self._root, by_node(graph, part["split"]), strict=True)
        ]
        proposal = propose(graph, layers, unsplit, objective, question.domain, question.deadline.remaining)
        if proposal is None:
            return False
        offer(question, proposal.point[None])
        parameters = usual_parameters(layers, first)
        for setting, multipliers in zip(parameters, by_node(graph, proposal.multipliers), strict=True):
            setting[0, 2] = multipliers
        options: dict[str, Any] = {"parameters": parameters, "mixture": proposal.mixture[None]}
        return bool(tune(graph, layers, question.domain, objective, first, steps=0, **options).bound[0] > 0)


def _of(layer: Relaxation, part: int) -> Relaxation:
    arrays: dict[str, Any] = {name: each[[part]] for name, each in vars(layer).items() if isinstance(each, np.ndarray)}
    return replace(layer, **arrays)


def _origins(graph: Graph) -> NDArray[np.intp]:
    """For each sum, the sum that is split in its stead."""
    starts = np.cumsum([0, *(node.width for node in graph.nodes)])
    origins = np.arange(starts[-1])

    def of_values(source: int) -> NDArray[np.intp]:
        node = None if source == INPUT else graph.nodes[source]
        if node is None or node.width != node.outputs or (node.kinked and not isinstance(node, SharedOperands)):
            return np.full(graph.length(source), -1)
        return np.where(node.bends | isinstance(node, SharedOperands), starts[source] + np.arange(node.width), -1)

    for index, node in enumerate(graph.nodes):
        if isinstance(node, ProductOperation):
            picks = node.operands.to_csr().tocoo()
            found = np.concatenate([of_values(source) for source in graph.sources[index]])[picks.col]
            origins[starts[index] + picks.row[found >= 0]] = found[found >= 0]
    return origins


def _cuts(node: Node, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """Where the lower half of each sum ends and the upper begins; NaN for one that there is no use in splitting.

    Beside a jump, the next float stands for the open end: the allowance for rounding in the lines and in a multiplier's
    term pays for the reals between.
    """
    below = above = np.where(node.unstable(lower, upper), lower / 2 + upper / 2, np.nan)
    if isinstance(node, SmoothOperation) and isinstance(stairs := node.operator, Staircase):
        level = np.floor(sum(stairs.range([lower], [upper])) / 2)
        jump = np.where(np.abs(below) < _LARGEST_LEVEL, stairs.jump_after(level), np.nan)
        risen = stairs.value([jump]) > level
        return np.where(risen, np.nextafter(jump, -np.inf), jump), np.where(risen, jump, np.nextafter(jump, np.inf))
    if node.jumps:
        return np.nextafter(0 * below, -np.inf), 0 * above
    if node.kinked and not isinstance(node, SharedOperands):
        return 0 * below, 0 * above
    return below, above


def _costs(layer: Relaxation, weight: Floats) -> Floats:
    """What each neuron's lines may cost the bound. Each operand of a product answers for all of it."""
    node, lower, upper = layer.node, layer.lower, layer.upper
    slopes, intercepts = layer.lines[:, :, -1, 0], layer.lines[:, :, -1, 1]
    middle = 0.0 if node.kinked or node.jumps else lower / 2 + upper / 2
    gap = (slopes[:, 1] - slopes[:, 0]) * middle + intercepts[:, 1] - intercepts[:, 0]
    if isinstance(node, Operation) and not node.kinked:
        gap = node.spread(node.gather(gap))
    if node.negative_slope is not None:
        weight = np.where((weight < 0) == (node.negative_slope < 1), weight, _ARMS_SHARE * weight)
    return np.nan_to_num(np.abs(weight * gap), posinf=0.0)
