"""A network of ReLUs or leaky ReLUs in a program, with proved bounds on its sums as the constants.

A stable neuron takes no binary. Neurons whose sums are affine in one another are polylines of one argument.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from flint import fmpq

from provenet.analyze.bounds.domains import boxes
from provenet.analyze.bounds.propagation import METHOD_STEPS, bound_outputs, propagate
from provenet.blocks.forms import ONE, ZERO
from provenet.blocks.polyline import Polyline
from provenet.core.box import Box
from provenet.core.deadline import Deadline
from provenet.core.errors import LimitError
from provenet.core.progress import Progress
from provenet.exporters.c.code import Target
from provenet.exporters.c.survey import survey_graph
from provenet.exporters.milp.pieces import Knots, rectified
from provenet.exporters.milp.program import Program, Value, combination, require_size
from provenet.graph.graph import INPUT, Graph
from provenet.graph.node import Node
from provenet.network import Layer, Network
from provenet.numerics.devices.device import CPU
from provenet.numerics.rounding import exact
from provenet.numerics.spans import Spans

# In products of a neuron and a weight: the largest network whose bounds are tuned, and the largest that gets lines.
_TUNED, _LINES = 2**28, 2**34
# In products of a weight and a piece: the most that is spent to find all pieces of a network of one input.
_TRACED = 2**22


@dataclass(frozen=True)
class _Hinge:
    """A neuron that is a polyline on shared knots."""

    knots: Knots
    line: Polyline


def add_network(
    program: Program, inputs: Sequence[Value], network: Network, box: Box, progress: Progress
) -> list[Value]:
    """The outputs."""
    require_size(network.size)
    if len(inputs) == 1 and (lines := _traced(network, inputs[0], progress)) is not None:
        knots = _shared_knots(program, inputs[0], lines)
        return [knots.value_of(line) for line in lines]
    values: list[Value | _Hinge] = list(inputs)
    for number, (layer, spans) in enumerate(zip(network.layers, _sum_ranges(network, box, progress), strict=True)):
        sums = []
        for (row, bias), low, high in zip(_rows(layer), spans.low.tolist(), spans.high.tolist(), strict=True):
            progress(f"Stating layer {number + 1} of {len(network.layers)}")
            sums.append(
                _sum([(weight, values[column]) for column, weight in row], bias).within(exact(low), exact(high))
            )
        if number + 1 < len(network.layers):
            values = _activated(program, sums, _negative_slopes(layer))
    return sums


def _rows(layer: Layer) -> Iterator[tuple[list[tuple[int, fmpq]], fmpq]]:
    matrix = layer.weight.to_csr()
    for start, stop, bias in zip(matrix.indptr, matrix.indptr[1:], layer.bias.tolist(), strict=False):
        weights = map(exact, matrix.data[start:stop].tolist())
        yield list(zip(matrix.indices[start:stop].tolist(), weights, strict=True)), exact(bias)


def _negative_slopes(layer: Layer) -> list[fmpq]:
    slope = layer.activation.negative_slope
    return [ONE if is_identity or slope is None else exact(slope) for is_identity in layer.identity.tolist()]


def _sum(parts: Sequence[tuple[fmpq, Value | _Hinge]], bias: fmpq) -> Value:
    hinges: dict[Knots, list[tuple[fmpq, Polyline]]] = defaultdict(list)
    plain = [(weight, value) for weight, value in parts if isinstance(value, Value)]
    for weight, value in parts:
        if isinstance(value, _Hinge):
            hinges[value.knots].append((weight, value.line))
    plain += [(ONE, knots.value_of(_level(lines[0][1], ZERO).plus(lines))) for knots, lines in hinges.items()]
    return combination(plain, bias)


def _activated(program: Program, sums: list[Value], slopes: list[fmpq]) -> list[Value | _Hinge]:
    groups: dict[frozenset[tuple[int, fmpq]], list[int]] = defaultdict(list)
    values: dict[int, Value | _Hinge] = {}
    for index, (z, slope) in enumerate(zip(sums, slopes, strict=True)):
        if z.low < 0 < z.high and slope != 1 and z.terms:
            scale = z.terms[min(z.terms)]
            groups[frozenset((column, weight / scale) for column, weight in z.terms.items())].append(index)
        else:
            value = z if slope == 1 else rectified(program, z, slope)
            values[index] = program.held(value) if len(value.terms) > 2 else value
    for first, *others in groups.values():
        u, column = sums[first], min(sums[first].terms)
        if not others:
            values[first] = rectified(program, u, slopes[first])
            continue
        lines = {}
        for index in (first, *others):
            ratio = sums[index].terms[column] / u.terms[column]
            line = Polyline(u.low, u.high, sums[index].constant + ratio * (u.low - u.constant), ratio, {})
            lines[index] = _rectified_line(line, slopes[index])
        knots = _shared_knots(program, u, list(lines.values()))
        values.update({index: _Hinge(knots, line) for index, line in lines.items()})
    return [values[index] for index in range(len(sums))]


def _level(like: Polyline, height: fmpq) -> Polyline:
    return Polyline(like.low, like.high, height, ZERO, {})


def _rectified_line(line: Polyline, negative_slope: fmpq) -> Polyline:
    return _level(line, ZERO).plus([(negative_slope, line), (1 - negative_slope, line.relu())])


def _shared_knots(program: Program, argument: Value, lines: Sequence[Polyline]) -> Knots:
    inner = sorted({knot for line in lines for knot in line.bends})
    return Knots(program, argument, [argument.low, *inner, argument.high])


def _traced(network: Network, x: Value, progress: Progress) -> list[Polyline] | None:
    """The outputs of a network of one input, unless they have too many pieces."""
    if x.low == x.high:
        return None
    lines, work = [Polyline(x.low, x.high, x.low, ONE, {})], 0
    for layer in network.layers:
        progress("Finding the pieces")
        work += int(np.sum(np.array([1 + len(line.bends) for line in lines])[layer.weight.to_csr().indices]))
        if work > _TRACED or max(len(line.bends) for line in lines) > 16 * sum(each.outputs for each in network.layers):
            return None
        sums = (_level(lines[0], bias).plus((weight, lines[k]) for k, weight in row) for row, bias in _rows(layer))
        lines = list(map(_rectified_line, sums, _negative_slopes(layer)))
    return lines


@np.errstate(all="ignore")
def _sum_ranges(network: Network, box: Box, progress: Progress) -> list[Spans]:
    """For each layer: by lines on many cells of the box, and then by tuned lines on all of it."""
    sources = [(INPUT,), *((index,) for index in range(len(network.layers) - 1))]
    graph = Graph.of(network.inputs, list(map(Node, network.layers)), sources, (), CPU)
    ranges, cost = survey_graph(graph, Target(box, "float64", False, progress)).sums, graph.neurons * graph.size
    if cost <= _LINES:
        progress("Tightening the bounds")
        domains, deadline = boxes(box.lower, box.upper), Deadline(progress=progress)
        steps = METHOD_STEPS["optimised" if cost <= _TUNED else "crown"]
        known = [(each.low[None], each.high[None]) for each in ranges]
        layers = propagate(graph, domains, steps=steps, known=known, deadline=deadline)
        ranges = [Spans(layer.lower[0], layer.upper[0]) for layer in layers]
        rows = np.vstack([np.eye(graph.outputs), -np.eye(graph.outputs)])
        zeros = np.zeros(len(rows), int), np.zeros(len(rows))
        low, negated = np.split(bound_outputs(graph, domains, rows, *zeros, steps=steps, deadline=deadline), 2)
        ranges[-1] = Spans(np.fmax(ranges[-1].low, low), np.fmin(ranges[-1].high, -negated))
    if not all(np.isfinite([each.low, each.high]).all() for each in ranges):
        raise LimitError("the network's sums cannot be bounded in float64 on this box; narrow `on=`")
    return ranges
