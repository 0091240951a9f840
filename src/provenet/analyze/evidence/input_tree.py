"""Branch and bound on the inputs, with a node of the proof for each part."""

from functools import partial

import numpy as np

from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.jacobian import gradient_magnitudes
from provenet.analyze.bounds.tuning import tune
from provenet.analyze.evidence.rules import Hints, NoRoom, bound_neurons, clip
from provenet.analyze.evidence.task import Task
from provenet.analyze.search.attack import offer
from provenet.analyze.search.packed_sums import pack_sums, unpack_sums, whole_box
from provenet.analyze.search.prove import branch
from provenet.formats.unsat_proof import Entries, Split
from provenet.numerics.array_types import Floats
from provenet.numerics.branch_and_bound import Parts, divisible, halve, select

_STEPS, _RATES, _TRIM_STEPS = 3, (0.5, 0.2), 256


def split_inputs(task: Task, is_open: np.ndarray) -> None:
    question, is_open = task.question, is_open.copy()
    if (task.lengths[is_open] > 1).any():
        root = bound_neurons(task.model, question.domain, question.deadline).roomy
        task.close_at_root(closing := task.round_mixtures(root, np.flatnonzero(is_open)))
        is_open[closing.closed] = False
    first = whole_box(task.model.graph, question.domain) | {"open": is_open[None], "node": np.array([task.root])}
    branch(question, first, partial(_step, task), task.threads)


def _step(task: Task, parts: Parts) -> Parts:
    question, graph, boxes = task.question, task.model.graph, Domains(parts["lower"], parts["upper"])
    question.branches += len(boxes)
    layers = bound_neurons(task.model, boxes, question.deadline, unpack_sums(graph, parts["sums"])).roomy
    domain_of, clauses = map(np.ascontiguousarray, np.nonzero(parts["open"]))
    is_open, clipped, objective, bounds = task.clipped_as_usual(layers, boxes, clauses, domain_of)
    if not len(alive := np.flatnonzero(is_open)):
        return select(parts, slice(0))

    domain_of, clauses, clipped, objective = domain_of[alive], clauses[alive], clipped[alive], objective[alive]
    count = bounds.shape[1]
    mixture = 0.2 / count + 0.8 * (np.arange(count) == bounds[alive].argmax(axis=1)[:, None])
    problem = graph, layers, clipped, objective, domain_of
    tuned = tune(*problem, steps=_STEPS, rates=_RATES, mixture=mixture, own_domains=True, keep_best=True)
    hints = Hints.of(*problem, tuned.parameters, task.without_repeats(tuned.mixture, clauses), own_domains=True)
    bound, rows = hints.tuned.bound, hints.tuned.rows
    is_open, left = clip(clipped, bound[:, None], rows[:, None], np.ones(len(bound)), graph.gamma)
    helps = ~is_open | ((left.lower > clipped.lower) | (left.upper < clipped.upper)).any(axis=1)
    task.record(parts["node"][domain_of], clauses, hints, np.flatnonzero(helps))
    if not len(alive := np.flatnonzero(is_open)):
        return select(parts, slice(0))

    # The worst clause of each box leads the search for a witness and for an axis.
    order = alive[np.argsort(bound[alive], stable=True)]
    kept, firsts = np.unique(domain_of[order], return_index=True)
    worst, still_open = order[firsts], np.zeros_like(parts["open"])
    still_open[domain_of[alive], clauses[alive]] = True
    starts = np.searchsorted(domain_of[alive], kept)
    hull = Domains(np.minimum.reduceat(left.lower[alive], starts), np.maximum.reduceat(left.upper[alive], starts))
    trims, trimmed = _trimmed(boxes[kept], hull)
    corners = np.where(rows[worst] >= 0, left.lower[worst], left.upper[worst])
    excess = offer(question, np.vstack([corners, trimmed.lower / 2 + trimmed.upper / 2]))
    parts = select(parts | {"sums": pack_sums(layers), "open": still_open, "depth": parts["depth"] + 1}, kept)
    parts |= {"lower": trimmed.lower, "upper": trimmed.upper, "priority": np.minimum(*excess.reshape(2, -1))}
    if not divisible(parts).any(axis=1).all():
        raise NoRoom

    slopes = gradient_magnitudes(graph, layers, hints.tuned.weights[-1][worst], kept) + abs(rows[worst]) / 100
    halves = halve(parts, slopes * (trimmed.upper - trimmed.lower))
    axes = (halves["upper"][::2] < trimmed.upper).argmax(axis=1)
    return halves | {"node": task.tree.split(parts["node"], Split.INPUT, axes, Entries.of(trims, trims > 0))}


def _trimmed(boxes: Domains, hull: Domains) -> tuple[Floats, Domains]:
    """Step 3: the largest trims that keep the hull, as columns of their table, and the boxes that they leave."""
    widths = boxes.upper - boxes.lower

    def inward(end: Floats, limit: Floats) -> tuple[Floats, Floats]:
        steps = np.clip(np.floor(np.nan_to_num(_TRIM_STEPS * (limit - end) / widths)), 0, _TRIM_STEPS - 1)
        steps = np.where(end + steps / _TRIM_STEPS * widths <= limit, steps, 0)
        return steps, end + steps / _TRIM_STEPS * widths

    (below, lower), (above, negated_upper) = inward(boxes.lower, hull.lower), inward(-boxes.upper, -hull.upper)
    return np.stack([below, above], axis=2).reshape(len(boxes), -1), Domains(lower, -negated_upper)
