"""How far a network with given roundings can be from the exact one, and where its computed sums lie, cell by cell.

Small smooth networks go through the Taylor models of the fits, and all others through the backward linear bounds.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from scipy import sparse

from provenet.analyze.bounds.domains import boxes
from provenet.analyze.bounds.jacobian import rounding_reach
from provenet.analyze.bounds.network_models import network_models
from provenet.analyze.bounds.propagation import propagate
from provenet.analyze.bounds.relaxation import assumptions_of
from provenet.core.box import Box
from provenet.core.deadline import Deadline
from provenet.exporters.c.code import Distance, Target
from provenet.fit.proof.partition import Judgement, Partition, Stuck, cut_points, scattered
from provenet.fit.proof.rounding import RoundingErrors
from provenet.graph.builder import Builder
from provenet.graph.graph import INPUT, Graph
from provenet.network import Layer, Network, Sparse
from provenet.network.rounding import Rounding
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY
from provenet.numerics.spans import Spans

_MOST_CUTS, _CUTS_PER_SIDE, _BATCH = 11, 8, 256
# Past so many inputs, a few thousand cells are no better than the whole box.
_FEW_INPUTS = 12
_TAYLOR_WIDTH, _TAYLOR_NEURONS, _TAYLOR_OUTPUTS = 128, 400, 16
# In products of a neuron and a weight: what the first cells may cost; the later ones; and one with linear bounds.
_EFFORT, _REFINING_EFFORT, _INTERVALS_ONLY = 2**29, 2**35, 2**34
# A bound is refined until it is so many times that at single points, or this share of the values.
_GAP, _NEGLIGIBLE, _SAMPLES, _MOST_REFINED = 8, 2e-5, 64, 2**13

# For some cells: the errors and the range of each output, and the ranges of each layer's sums.
_Batch = tuple[Floats, Spans, list[Spans]]
_OnCells = Callable[[Floats, Floats], _Batch]


class Survey(NamedTuple):
    """`sums` has the range of each layer's computed sums on the whole box."""

    distance: Distance
    sums: list[Spans]
    assumptions: tuple[str, ...] = ()


@np.errstate(all="ignore")
def survey(network: Network, roundings: Sequence[Rounding], target: Target) -> Survey:
    widths = [layer.outputs for layer in network.layers]
    is_small = network.inputs <= _FEW_INPUTS and max(widths) <= _TAYLOR_WIDTH and sum(widths) <= _TAYLOR_NEURONS
    is_curved = any(layer.activation.negative_slope is None for layer in network.layers)
    if is_small and is_curved and network.outputs <= _TAYLOR_OUTPUTS:
        found = _by_taylor_models(network, roundings, target)
        # They know no slope where an activation is not analytic, as at the foot of a power of ReLU.
        if np.isfinite(found.distance.errors).all():
            return found
    builder, value = Builder(network.inputs), INPUT
    for layer, rounding in zip(network.layers, roundings, strict=True):
        value = builder.rounds(builder.layer(layer, value), rounding)
    return survey_graph(builder.finish(value), target)


@np.errstate(all="ignore")
def survey_graph(graph: Graph, target: Target) -> Survey:
    cost, deadline = graph.neurons * graph.size + 1, Deadline(progress=target.progress)

    def on_cells(lower: Floats, upper: Floats) -> _Batch:
        domains = boxes(lower, upper)
        layers = propagate(graph, domains, steps=None if cost > _INTERVALS_ONLY else 0, deadline=deadline)
        rows, domain_of = np.tile(np.eye(graph.outputs), (len(domains), 1)), np.arange(len(domains))
        errors = rounding_reach(graph, layers, rows, domain_of.repeat(graph.outputs)).reshape(len(domains), -1).T
        sums = [Spans(layer.lower.T, layer.upper.T) for layer in layers]
        return errors, sums[-1], sums

    found = _on_grid(on_cells, target, min(_MOST_CUTS - 2, int(np.log2(max(_EFFORT // cost, 1)))))
    if graph.inputs <= _FEW_INPUTS and (cells := min(_REFINING_EFFORT // cost, _MOST_REFINED)) > _BATCH:
        errors = found.distance.errors
        refined = _refined(on_cells, graph, target.box, errors.max(axis=1), cells, deadline)
        found = found._replace(distance=found.distance._replace(errors=np.fmin(errors, refined[:, None])))
    return found._replace(assumptions=assumptions_of(graph))


def _refined(on_cells: _OnCells, graph: Graph, box: Box, known: Floats, cells: int, deadline: Deadline) -> Floats:
    """A bound for each output, from cutting the worst cells first. It is worth its time where many neurons switch."""
    points = scattered(box, _SAMPLES)
    at_points, outputs, _ = on_cells(points, points)
    goal = np.maximum(_GAP * at_points.max(axis=1), _NEGLIGIBLE * abs(outputs).high.max(axis=1))
    if not (known > goal).any():
        return known
    partition, bound = Partition(box), np.zeros(graph.outputs)
    influence = graph.nodes[0].magnitudes.to_csr().sum(axis=0) if graph.nodes[0].inputs == len(box) else 1.0

    def judge(lower: Floats, upper: Floats) -> Judgement:
        errors = on_cells(lower, upper)[0]
        excess = (errors / goal[:, None]).max(axis=0)
        closed = (excess <= 1) | (partition.cells >= cells)
        np.maximum(bound, errors[:, closed].max(axis=1, initial=0), out=bound)
        return Judgement(closed, (upper - lower) * influence, -excess)

    try:
        partition.refine(judge, _BATCH // 4, deadline, "Tightening the bound on the rounding")
    except Stuck:
        return known
    return bound


def _by_taylor_models(network: Network, roundings: Sequence[Rounding], target: Target) -> Survey:
    errors = RoundingErrors(network, roundings)

    def on_cells(lower: Floats, upper: Floats) -> _Batch:
        models = network_models(network, lower, upper, order=2)
        return errors.on_cells(models), models.outputs.range, errors.computed_sums(models)

    return _on_grid(on_cells, target, _MOST_CUTS)


def _on_grid(on_cells: _OnCells, target: Target, cuts: int) -> Survey:
    (edges, lower, upper), batches = _cells(target.box, cuts), []
    for start in range(0, len(lower), _BATCH):
        target.progress(f"Bounding the rounding, {100 * start // len(lower)}%")
        batches.append(on_cells(lower[start : start + _BATCH], upper[start : start + _BATCH]))
    errors, outputs, sums = zip(*batches, strict=True)
    sizes = [abs(each) for each in outputs]
    floors = np.nan_to_num(np.hstack([each.low for each in sizes]))
    ranges = [
        Spans(np.hstack([each.low for each in layer]).min(axis=1), np.hstack([each.high for each in layer]).max(axis=1))
        for layer in zip(*sums, strict=True)
    ]
    return Survey(Distance(np.hstack(errors), floors, np.hstack([each.high for each in sizes]), edges), ranges)


def _cells(box: Box, cuts: int) -> tuple[list[Floats], Floats, Floats]:
    """The box is halved along one input after the other. Gives the edges along each, and the corners of the cells."""
    edges = [np.array(ends) for ends in zip(box.lower, box.upper, strict=True)]
    sides = np.flatnonzero(np.less(box.lower, box.upper))
    for axis in np.resize(sides, min(cuts, _CUTS_PER_SIDE * len(sides))) if 0 < len(sides) <= _FEW_INPUTS else ():
        edges[axis] = np.sort(np.append(edges[axis], cut_points(edges[axis][:-1], edges[axis][1:])))
    corners = np.array(list(product(*map(pairwise, edges))))
    return edges, corners[:, :, 0], corners[:, :, 1]


def as_stored(rounding: Rounding, layer: Layer, stored: Layer, target: Target | None) -> Rounding:
    """The `rounding` of a `stored` layer, as one of the layer that it is near. A `target` adds that of the inputs."""
    weight = stored.weight.to_csr()
    # Each of the layer's weights takes `per_term` off the factor while its input is zero, also one that is not stored.
    dropped = np.diff(layer.weight.to_csr().indptr) - np.diff(weight.indptr)
    factor = (rounding.factor + rounding.per_term * dropped) * SAFETY
    room = (1 + float(factor.max())) * SAFETY
    gain, offset = abs(layer.weight.to_csr() - weight), np.abs(layer.bias - stored.bias)
    flushed = sparse.csr_array(weight.shape) if rounding.gain is None else rounding.gain.to_csr()
    gain = gain + flushed
    if target is not None:
        gain, offset = gain + target.input_share * abs(weight), offset + abs(weight) @ target.input_step
    return replace(rounding, factor=factor, gain=Sparse(gain * room), offset=offset * room + rounding.offset)
