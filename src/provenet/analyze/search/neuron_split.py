"""Branch and bound on the neurons, for domains in which many inputs vary.

A part is one clause on the points at which some neurons' sums keep to narrower bounds. It inherits its parent's
parameters, so a few steps suffice to tune them again. A batch stays on the device from its bounds to its halves.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.relaxation import Range, Relaxation, relax
from provenet.analyze.bounds.tuning import Tuned, tune, usual_parameters
from provenet.analyze.search.attack import offer
from provenet.analyze.search.exact import Part
from provenet.analyze.search.multipliers import propose
from provenet.analyze.search.packed_sums import by_node, pack_sums, unpack_sums
from provenet.analyze.search.question import Question
from provenet.numerics.array_types import Floats
from provenet.numerics.branch_and_bound import Parts, select
from provenet.numerics.devices.device import device_of, host, namespace
from provenet.numerics.rounding import TINY

_STEPS = 8
_RATES = (0.35, 0.08)
_TRIALS = 3


def settings(tuned: Tuned) -> Parts:
    xp = namespace(tuned.bound)
    parameters = (
        np.concatenate(tuned.parameters, axis=2, dtype=np.float32) if xp is np else xp.concat(tuned.parameters, axis=2)
    )
    return {"parameters": parameters, "mixture": tuned.mixture, "priority": tuned.bound}


def first_parts(root: list[Relaxation], clauses: Parts) -> Parts:
    """The whole domain, once for each "clause" and its `settings`."""
    count = len(clauses["clause"])
    return clauses | {"sums": pack_sums(root).repeat(count, axis=0), "depth": np.zeros(count, int)}


def step(question: Question, root: list[Relaxation], parts: Parts) -> Parts:
    question.branches += len(parts["depth"])
    device = question.graph.device
    xp, placed, parts = device.xp, device.put(root), device.put(parts)
    layers, tuned = bounded(question, placed, parts, _STEPS)
    alive = xp.flatnonzero(~(tuned.bound > 0))
    parts = select(parts | settings(tuned), alive)
    if not len(alive):
        return host(parts)
    likeliest = alive[xp.argsort(parts["priority"])[:8]]
    offer(question, question.domain.minimiser(host(tuned.rows[likeliest]), np.zeros(len(likeliest), int)))

    scores = xp.hstack([split_scores(layer, weight) for layer, weight in zip(layers, tuned.weights, strict=True)])[
        alive
    ]
    linear = xp.max(scores, axis=1) < 0
    finished = host(select(parts, linear))
    for index in range(len(finished["depth"])):
        _finish(question, root, select(finished, [index]))
    parts, scores = select(parts, ~linear), scores[~linear]
    return host(halves_at(question, parts, best_neurons(question, placed, parts, scores)) if len(scores) else parts)


def step_towards(question: Question, root: list[Relaxation], parts: Parts, enough: Floats) -> tuple[Parts, Parts]:
    """The parts whose bound is enough for their clause, or that cannot be split; and the halves of the others.

    Each one's "priority" is a proved bound on it.
    """
    device = question.graph.device
    xp, root, parts, enough = device.xp, device.put(root), device.put(parts), device.put(enough)
    layers, tuned = bounded(question, root, parts, _STEPS)
    parts = parts | settings(tuned) | {"priority": xp.maximum(parts["priority"], tuned.bound)}
    scores = xp.hstack([split_scores(layer, weight) for layer, weight in zip(layers, tuned.weights, strict=True)])
    closed = (parts["priority"] >= enough[parts["clause"]]) | (xp.max(scores, axis=1) < 0)
    others, scores = select(parts, ~closed), scores[~closed]
    halves = halves_at(question, others, best_neurons(question, root, others, scores)) if len(scores) else others
    return host(select(parts, closed)), host(halves)


def bounded(
    question: Question, root: list[Relaxation], parts: Parts, steps: int, keep_best: bool = False
) -> tuple[list[Relaxation], Tuned]:
    """The parts' own lines, and their bounds after so many more steps."""
    graph, count = question.graph, len(parts["depth"])
    xp, domain = namespace(parts["depth"]), device_of(parts["depth"]).put(question.domain)
    layers = []
    for whole, sums in zip(root, unpack_sums(graph, parts["sums"]), strict=True):
        question.deadline.check()
        lower, upper = map(xp.ascontiguousarray, sums)
        layers.append(relax(whole.node, lower, upper, xp.repeat(whole.slack, count, axis=0), graph.gamma))
    splits = _splits(root, [(layer.lower, layer.upper) for layer in layers])
    parameters = [xp.copy(each) for each in by_node(graph, parts["parameters"])]
    domain_of = xp.arange(count)
    objective = question.goal.objective(parts["clause"], domain_of, layers[-1], domain, graph.gamma)
    options: dict[str, Any] = {"parameters": parameters, "mixture": parts["mixture"], "splits": splits, "rates": _RATES}
    options["keep_best"] = keep_best
    return layers, tune(graph, layers, domain, objective, domain_of, steps=steps, deadline=question.deadline, **options)


def split_scores(layer: Relaxation, weight: Floats) -> Floats:
    """What each neuron's lines may cost the bound; negative for one that cannot be split."""
    xp, node, lower, upper = namespace(weight), layer.node, layer.lower, layer.upper
    cut = _cuts(node.kinked or node.jumps, lower, upper)
    slopes, intercepts = layer.lines[:, :, -1, 0], layer.lines[:, :, -1, 1]
    gap = (slopes[:, 1] - slopes[:, 0]) * cut + intercepts[:, 1] - intercepts[:, 0]
    if node.negative_slope is not None:
        # On the side of the arms, tuning has already recovered most of it.
        weight = xp.where((weight < 0) == (node.negative_slope < 1), weight, 0.1 * weight)
    divisible = node.unstable(lower, upper) & (node.jumps | ((lower < cut) & (cut < upper)))
    return xp.where(divisible, xp.nan_to_num(xp.abs(weight * gap)), -1)


def _cuts(kinked: Any, lower: Floats, upper: Floats) -> Floats:
    return namespace(lower).where(kinked, 0, lower / 2 + upper / 2)


def best_neurons(question: Question, root: list[Relaxation], parts: Parts, scores: Floats) -> NDArray[Any]:
    """Of each part's likeliest neurons, the one whose halves gain most at once (De Palma et al. 2021)."""
    xp = namespace(scores)
    every, trials = xp.arange(len(scores)), min(_TRIALS, scores.shape[1])
    candidates = xp.argpartition(-scores, trials - 1, axis=1)[:, :trials]
    gains = xp.empty(candidates.shape)
    for trial, neurons in enumerate(candidates.T):
        _, tuned = bounded(question, root, halves_at(question, parts, neurons), 0)
        gain = tuned.bound.reshape(-1, 2).sum(axis=1)
        gains[:, trial] = xp.where(scores[every, neurons] < 0, -np.inf, xp.nan_to_num(gain))
    return candidates[every, gains.argmax(axis=1)]


def halves_at(question: Question, parts: Parts, neurons: NDArray[Any]) -> Parts:
    xp, nodes = namespace(neurons), question.graph.nodes
    jumps = xp.concat([xp.full(node.width, node.jumps, bool) for node in nodes])
    kinked = jumps | xp.concat([xp.full(node.width, node.kinked, bool) for node in nodes])
    every = xp.arange(len(neurons))
    cuts = _cuts(kinked[neurons], *parts["sums"][every, :, neurons].T)
    halves = select(parts, xp.repeat(every, 2))
    # Below a jump, -TINY stands for z < 0: a multiplier's slack pays for the gap, and exact arithmetic reads it so.
    halves["sums"][2 * every, 1, neurons] = xp.where(jumps[neurons], -TINY, cuts)
    halves["sums"][2 * every + 1, 0, neurons] = cuts
    halves["depth"] += 1
    return halves


def _splits(root: list[Relaxation], sums: list[Range]) -> list[NDArray[np.bool_]]:
    return [(lower > whole.lower) | (upper < whole.upper) for (lower, upper), whole in zip(sums, root, strict=True)]


def _closed_by_program(question: Question, root: list[Relaxation], part: Parts) -> bool:
    """Whether a linear program's multipliers rule one part out."""
    domain, graph = question.domain, question.graph
    part = part | {"parameters": part["parameters"].astype(np.float32)}
    layers, _ = bounded(question, root, part, 0)
    objective = question.goal.objective(part["clause"], np.zeros(1, int), layers[-1], domain, graph.gamma)
    if (proposal := propose(graph, layers, root, objective, domain, question.deadline.remaining)) is not None:
        offer(question, proposal.point[None])
        part["parameters"] = np.concatenate(usual_parameters(layers, np.zeros(1, int)), axis=2)
        part["parameters"][0, 2], part["mixture"][0] = proposal.multipliers, proposal.mixture
    # The program knows only the box, so in a ball the steps have to go on.
    return bool(bounded(question, root, part, 0 if domain.centre is None else 20 * _STEPS)[1].bound[0] > 0)


def _finish(question: Question, root: list[Relaxation], part: Parts) -> None:
    """Decide a part with nothing left to split: by a linear program's multipliers, or else in exact arithmetic."""
    if _closed_by_program(question, root, part):
        return
    domain, graph, sums = question.domain, question.graph, unpack_sums(question.graph, part["sums"][0])
    exact = Part(domain.lower[0], domain.upper[0], sums, [each[0] for each in _splits(root, sums)])
    if not question.settle(graph, exact, part["clause"], question.deadline):
        question.undecided = True
