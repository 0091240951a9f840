"""The range of the outputs on the box, and the neurons that never switch there."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from provenet.analyze.bounds.coverage import arithmetic_of, exclusions_of
from provenet.analyze.bounds.domains import Domains, boxes
from provenet.analyze.bounds.jacobian import rounding_reach
from provenet.analyze.bounds.propagation import METHOD_STEPS, bound_rows, propagate
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.analyze.bounds.tuning import Objective
from provenet.analyze.extremes.ends import Ends
from provenet.analyze.extremes.networks import network_ends
from provenet.analyze.search.descent import descend, falling_rates
from provenet.core.certificate import Certificate
from provenet.core.deadline import NEVER, Deadline, TimeUp
from provenet.core.options import read_threads
from provenet.graph.graph import Graph
from provenet.graph.node import Node
from provenet.network import MaxPool, Network
from provenet.numerics.array_types import Floats
from provenet.numerics.branch_and_bound import batch_size
from provenet.workflows.audit.subject import Subject

_Sums = list[tuple[Floats, Floats]]

_MOST_CELLS = 1024
_GRID_WORK = 2e10
_SAMPLE_WORK = 2e9
# Past this, CROWN would only use up the time.
_MOST_WORK_PER_SECOND = 1e11


class _Found(NamedTuple):
    sums: _Sums
    rounding: Floats


@dataclass(frozen=True)
class Switching:
    """Of a layer's neurons with a kink: those proved to stay off or on in the box, and those seen to in a sample."""

    kinks: int
    dead: int
    active: int
    never_on: int
    never_off: int


@dataclass(frozen=True, eq=False)
class Ranges:
    """`outputs` enclose each output, and `reached` has the least and greatest value found, as a row for each.

    `layers` maps the numbers of the layers with kinks to their counts, measured on `sampled` points. `rounding` is
    how far a runtime's outputs can be from the exact ones.
    """

    outputs: tuple[Certificate, ...]
    reached: Floats
    layers: dict[int, Switching]
    sampled: int
    rounding: Floats
    exact: bool = False


def find_ranges(subject: Subject, deadline: Deadline) -> Ranges:
    deadline.progress("Bounding the outputs")
    (sums, rounding), method = _bound_sums(subject, deadline)
    layered, layer_sums, network = subject, sums, subject.network
    if isinstance(network, Network) and network.origin and not _runs_its_layers(network):
        # Neurons are counted by the network's layers, which are not the nodes of the graph that it came from.
        layered = replace(subject, network=network.exact())
        layer_sums = _bound_sums(layered, deadline)[0][0]
        least, most = widened(*layer_sums[-1], rounding)
        sums[-1] = np.fmax(sums[-1][0], least), np.fmin(sums[-1][1], most)
    outputs = tuple(
        Certificate(
            quantity=f"{'logit' if subject.logits else 'output'} {k}, {arithmetic_of(subject.graph)}",
            lower=float(low),
            upper=float(high),
            basis="proved",
            domain=subject.box,
            assumptions=(*subject.assumptions, *exclusions_of(subject.graph)),
            method=method,
        )
        for k, (low, high) in enumerate(zip(*sums[-1], strict=True))
    )
    points = subject.points(int(np.clip(_SAMPLE_WORK / subject.work, 32, 2000)))
    switching = _switching(layered, layer_sums, points) if isinstance(network, Network) else {}
    return Ranges(outputs, _reached(subject, points), switching, len(points), rounding)


def closed_in(subject: Subject, found: Ranges, deadline: Deadline) -> Ranges:
    """With the outputs' ends from branch and bound, where those are tighter."""
    if found.exact or not _suits_crown(subject, deadline):
        return found
    ends = ends_on_box(subject, subject.graph, deadline)
    (low, negated), (least, most) = np.split(ends.bound, 2), np.split(ends.attained, 2)
    outputs = tuple(
        replace(old, lower=max(old.lower, low), upper=min(old.upper, high), method="branch and bound")
        if low > old.lower or high < old.upper
        else old
        for old, low, high in zip(found.outputs, low.tolist(), (-negated).tolist(), strict=True)
    )
    reached = np.stack([np.fmin(found.reached[:, 0], least), np.fmax(found.reached[:, 1], -most)], axis=1)
    return replace(found, outputs=outputs, reached=reached)


def ends_on_box(subject: Subject, graph: Graph, deadline: Deadline) -> Ends:
    rows, (outer, inner) = np.eye(graph.outputs), (boxes(box.lower, box.upper) for box in (subject.box, subject.inner))
    return network_ends(graph, rows, None, read_threads(None), outer, inner, deadline)[0]


def _suits_crown(subject: Subject, deadline: Deadline) -> bool:
    return subject.work * subject.neurons <= deadline.remaining * _MOST_WORK_PER_SECOND


def widened(least: Floats, most: Floats, rounding: Floats) -> tuple[Floats, Floats]:
    """Bounds on a runtime's outputs, given those on the exact ones."""
    lower, upper = np.nextafter(least - rounding, -np.inf), np.nextafter(most + rounding, np.inf)
    return np.where(rounding == 0, least, lower), np.where(rounding == 0, most, upper)


def _runs_its_layers(network: Network) -> bool:
    assert network.origin is not None
    steps = [(step.rule, step.sources) for step in network.origin.steps]
    return steps == [(layer, (index - 1,)) for index, layer in enumerate(network.layers)]


def _bound_sums(subject: Subject, deadline: Deadline) -> tuple[_Found, str]:
    box, method = boxes(subject.box.lower, subject.box.upper), "intervals"
    layers = propagate(subject.graph, box, steps=None, deadline=NEVER)
    found = _Found([(layer.lower[0], layer.upper[0]) for layer in layers], _rounding(subject.graph, layers))
    with suppress(TimeUp):
        for name, cells, steps in _attempts(subject, box, deadline):
            deadline.progress(f"Bounding the outputs by {name}")
            found, method = _tightened(subject, cells, found.sums, steps, deadline), name
    return found, method


def _rounding(graph: Graph, layers: list[Relaxation]) -> Floats:
    """For each output, the most over the domains."""
    count = len(layers[0].lower)
    if not graph.precisions:
        return np.zeros(graph.outputs)
    rows, domain_of = np.tile(np.eye(graph.outputs), (count, 1)), np.arange(count).repeat(graph.outputs)
    return rounding_reach(graph, layers, rows, domain_of).reshape(count, -1).max(axis=0)


def _attempts(subject: Subject, box: Domains, deadline: Deadline) -> Iterator[tuple[str, Domains, int]]:
    if not _suits_crown(subject, deadline):
        return
    yield "CROWN", box, 0
    cells = min(_MOST_CELLS, _GRID_WORK / (subject.work * subject.neurons))
    side = int(cells ** (1 / max(1, len(subject.varying))) + 1e-9)
    if side > 1 and len(subject.varying):
        yield f"CROWN on {side ** len(subject.varying):,} parts of the box", _grid(box, subject.varying, side), 0
    elif cells > 20:
        yield "CROWN with tuned slopes", box, METHOD_STEPS["optimised"] or 0


def _grid(box: Domains, varying: np.ndarray, side: int) -> Domains:
    """Cells that cover the box: neighbours share the very same cut, and the outer cuts are the box's ends."""
    low, high, shares = box.lower[0, varying], box.upper[0, varying], np.linspace(0, 1, side + 1)[:, None]
    cuts = np.sort(np.clip(low * (1 - shares) + high * shares, low, high), axis=0)
    places, axes = np.array(list(product(range(side), repeat=len(varying)))), np.arange(len(varying))
    lower, upper = box.lower.repeat(len(places), axis=0), box.upper.repeat(len(places), axis=0)
    lower[:, varying], upper[:, varying] = cuts[places, axes], cuts[places + 1, axes]
    return Domains(lower, upper)


def _tightened(subject: Subject, cells: Domains, sums: _Sums, steps: int, deadline: Deadline) -> _Found:
    """The hull of every layer's bounds over the cells."""
    graph, outputs = subject.graph, subject.network.outputs
    rows = np.vstack([np.eye(outputs), -np.eye(outputs)])
    hull = [(np.full_like(low, np.inf), np.full_like(low, -np.inf)) for low, _ in sums]
    size, rounding = batch_size(subject.neurons + rows.size), np.zeros(outputs)
    for start in range(0, len(cells), size):
        part = cells[start : start + size]
        layers = propagate(graph, part, steps=steps, known=sums, deadline=deadline)
        domain_of = np.arange(len(part)).repeat(len(rows))
        least = bound_rows(
            graph, layers, part, np.tile(rows, (len(part), 1)), domain_of, np.zeros(len(domain_of)), 4 * steps, deadline
        )[0].reshape(len(part), 2, outputs)
        found, rounding = (
            [(layer.lower, layer.upper) for layer in layers],
            np.maximum(rounding, _rounding(graph, layers)),
        )
        found[-1] = np.maximum(found[-1][0], least[:, 0]), np.minimum(found[-1][1], -least[:, 1])
        hull = [
            (np.minimum(low, lower.min(axis=0)), np.maximum(high, upper.max(axis=0)))
            for (low, high), (lower, upper) in zip(hull, found, strict=True)
        ]
    both = [(np.fmax(new[0], old[0]), np.fmin(new[1], old[1])) for new, old in zip(hull, sums, strict=True)]
    return _Found(both, rounding)


def _reached(subject: Subject, points: Floats) -> Floats:
    """Sample the box, and push each output's extremes further along its gradient."""
    graph, box, outputs = subject.graph, boxes(subject.inner.lower, subject.inner.upper), subject.network.outputs
    x = box.project(points)
    values = graph(x)
    least, most = values.min(axis=0), values.max(axis=0)
    pushed = min(outputs, 16)
    x = x[np.concatenate([values.argmin(axis=0)[:pushed], values.argmax(axis=0)[:pushed]])]
    rows = np.vstack([np.eye(pushed, outputs), -np.eye(pushed, outputs)])
    rates = falling_rates(0.25, 0.008, int(np.clip(_SAMPLE_WORK / (2 * len(x) * subject.work), 2, 30)))
    for visit in descend(graph, box, Objective(rows[:, None], np.zeros((len(rows), 1))), x, rates):
        least, most = np.fmin(least, visit.outputs.min(axis=0)), np.fmax(most, visit.outputs.max(axis=0))
    return np.stack([least, most], axis=1)


def _switching(subject: Subject, sums: _Sums, points: Floats) -> dict[int, Switching]:
    graph, found = subject.graph, {}
    numbers = (number for number, layer in enumerate(subject.layered.layers) if not isinstance(layer, MaxPool))
    layers = (each for each in zip(graph.nodes, sums, graph.evaluate(points)[1], strict=True) if type(each[0]) is Node)
    for number, (node, (low, high), z) in zip(numbers, layers, strict=False):
        if node.layer.activation.negative_slope not in (None, 1):
            kinds = node.bends, high <= 0, (low >= 0) & (high > 0), z.max(axis=0) <= 0, z.min(axis=0) > 0
            found[number] = Switching(*(int((kind & node.bends).sum()) for kind in kinds))
    return found
