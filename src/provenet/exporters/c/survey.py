"""How far a network with given roundings can be from the exact one, and where its computed sums lie, cell by cell.

Small smooth networks go through the Taylor models of the fits, and all others through the backward linear bounds.
"""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from scipy import sparse

from provenet.analyze.bounds.domains import boxes
from provenet.analyze.bounds.jacobian import rounding_reach
from provenet.analyze.bounds.propagation import propagate
from provenet.analyze.bounds.relaxation import assumptions_of
from provenet.core.box import Box
from provenet.core.deadline import Deadline
from provenet.exporters.c.code import Distance, Target
from provenet.fit.proof.network_models import network_models
from provenet.fit.proof.partition import cut_points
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
# In products of a neuron and a weight: what all cells may cost, and past which one cell gets intervals alone.
_EFFORT, _INTERVALS_ONLY = 2**27, 2**31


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
    cost, found = graph.neurons * graph.size + 1, []
    edges, lower, upper = _cells(target.box, min(_MOST_CUTS - 2, int(np.log2(max(_EFFORT // cost, 1)))))
    deadline = Deadline(progress=target.progress)
    for start in range(0, len(lower), _BATCH):
        target.progress(f"Bounding the rounding, {100 * start // len(lower)}%")
        domains = boxes(lower[start : start + _BATCH], upper[start : start + _BATCH])
        layers = propagate(graph, domains, steps=None if cost > _INTERVALS_ONLY else 0, deadline=deadline)
        rows, domain_of = np.tile(np.eye(graph.outputs), (len(domains), 1)), np.arange(len(domains))
        errors = rounding_reach(graph, layers, rows, domain_of.repeat(graph.outputs)).reshape(len(domains), -1).T
        sums = [Spans(layer.lower.T, layer.upper.T) for layer in layers]
        found.append((errors, sums[-1], sums))
    return _joined(found, edges, assumptions_of(graph))


def _by_taylor_models(network: Network, roundings: Sequence[Rounding], target: Target) -> Survey:
    errors, found = RoundingErrors(network, roundings), []
    edges, lower, upper = _cells(target.box, _MOST_CUTS)
    for start in range(0, len(lower), _BATCH):
        target.progress(f"Bounding the rounding, {100 * start // len(lower)}%")
        models = network_models(network, lower[start : start + _BATCH], upper[start : start + _BATCH], order=2)
        found.append((errors.on_cells(models), models.outputs.range, errors.computed_sums(models)))
    return _joined(found, edges, ())


def _joined(
    batches: list[tuple[Floats, Spans, list[Spans]]], edges: list[Floats], assumptions: tuple[str, ...]
) -> Survey:
    errors, outputs, sums = zip(*batches, strict=True)
    sizes = [abs(each) for each in outputs]
    floors = np.nan_to_num(np.hstack([each.low for each in sizes]))
    ranges = [
        Spans(np.hstack([each.low for each in layer]).min(axis=1), np.hstack([each.high for each in layer]).max(axis=1))
        for layer in zip(*sums, strict=True)
    ]
    return Survey(
        Distance(np.hstack(errors), floors, np.hstack([each.high for each in sizes]), edges), ranges, assumptions
    )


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
    weight, room = stored.weight.to_csr(), (1 + float(np.max(rounding.factor))) * SAFETY
    gain, offset = abs(layer.weight.to_csr() - weight), np.abs(layer.bias - stored.bias)
    flushed = sparse.csr_array(weight.shape) if rounding.gain is None else rounding.gain.to_csr()
    gain = gain + flushed
    if target is not None:
        gain, offset = gain + target.input_share * abs(weight), offset + abs(weight) @ target.input_step
    return Rounding(**vars(rounding) | {"gain": Sparse(gain * room), "offset": offset * room + rounding.offset})
