"""Intervals that hold a graph's derivatives along given directions, on boxes.

A forward pass keeps signs exactly, so a slope that is zero behind dead neurons, or a sum of products that are not
negative, is proved to be so. A backward pass through the neurons' middle slopes then lets paths cancel.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from provenet.analyze.bounds.loops import PAD
from provenet.analyze.bounds.relaxation import Curves, Relaxation
from provenet.graph.graph import Graph
from provenet.graph.node import Node
from provenet.graph.operations import Operation
from provenet.numerics.array_types import Floats, Integers, Marks
from provenet.numerics.rounding import gamma
from provenet.numerics.spans import Spans
from provenet.numerics.taylor.model import centre_and_radius, outward
from provenet.operators.multivariate.clip import Clip
from provenet.operators.multivariate.maximum import Maximum
from provenet.operators.multivariate.minimum import Minimum

_DENSE_ENTRIES = 2**18
_FEW_KINKS, _SPLIT_KINKS, _MOST_NEURONS_FOR_CASES = 8, 4, 2**12


class SignedMap:
    """A matrix, applied to intervals that have a row for each box."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        rising, falling = matrix.maximum(0), (-matrix).maximum(0)
        # It takes lower bounds on x and on -x to those on the image and on its negative.
        both: Any = sparse.block_array([[rising, falling], [falling, rising]], format="csr").T
        self._both = both.toarray() if both.shape[0] * both.shape[1] <= _DENSE_ENTRIES else both
        self._rounding = gamma(2 * matrix.shape[1] + 4)

    def __call__(self, x: Spans) -> Spans:
        ends = np.hstack([x.low, -x.high])
        least = ends @ self._both - outward(self._rounding * (np.abs(ends) @ self._both))
        least = np.where((1.0 * ~(ends >= 0)) @ self._both == 0, np.fmax(least, 0.0), least)
        low, negated = np.hsplit(least, 2)
        return Spans(low, -negated)


class Slopes:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._sums = [SignedMap(node.weight.to_csr()) for node in graph.nodes]
        self._gathers = {
            index: SignedMap(sparse.hstack([sign * sparse.eye_array(node.outputs) for sign in node.signs], "csr"))
            for index, node in enumerate(graph.nodes)
            if isinstance(node, Operation)
        }

    def along(self, layers: Sequence[Relaxation], directions: Spans, outputs: Integers) -> Spans:
        """Of shape (boxes, outputs). At a kink they hold the slopes of all pieces that meet there."""
        slopes = list(map(_slope_range, layers))
        found = self._along(slopes, directions, outputs)
        kinks = [(each.low < each.high) & node.kinked for each, node in zip(slopes, self._graph.nodes, strict=True)]
        counts = np.array([each.sum(axis=1) for each in kinks])
        few = np.flatnonzero(((counts > 0).sum(axis=0) > 1) & (counts.sum(axis=0) <= _FEW_KINKS))
        if len(few) and self._graph.neurons <= _MOST_NEURONS_FOR_CASES:
            chosen = [_rows(each, few) for each in (*slopes, directions)]
            sharper = _rows(found, few).meet(self._by_cases(chosen[:-1], np.hstack(kinks)[few], chosen[-1], outputs))
            found.low[few], found.high[few] = sharper.low, sharper.high
        return found.unless(~np.isfinite(layers[-1].slack[:, outputs]))

    def _by_cases(self, slopes: list[Spans], kinks: Marks, directions: Spans, outputs: Integers) -> Spans:
        """Where kinks of several layers meet, no box is small enough for the passes, so the last few take each side.

        A derivative is linear in each neuron's slope, so its extremes are among these cases.
        """
        cases, box_of = 2**_SPLIT_KINKS, np.arange(len(kinks)).repeat(2**_SPLIT_KINKS)
        rank = (kinks[:, ::-1].cumsum(axis=1)[:, ::-1] - 1)[box_of]
        split, joint = kinks[box_of] & (rank < _SPLIT_KINKS), _rows(_side_by_side(slopes), box_of)
        is_upper = (np.arange(len(box_of))[:, None] % cases >> np.clip(rank, 0, _SPLIT_KINKS)) % 2 == 1
        ends = np.where(split & is_upper, joint.high, joint.low), np.where(split & ~is_upper, joint.low, joint.high)
        cuts = np.cumsum([node.width for node in self._graph.nodes])[:-1]
        each = self._along(
            list(map(Spans, *(np.hsplit(end, cuts) for end in ends))), _rows(directions, box_of), outputs
        )
        shape = len(kinks), cases, len(outputs)
        return Spans(each.low.reshape(shape).min(axis=1), each.high.reshape(shape).max(axis=1))

    def _along(self, slopes: list[Spans], directions: Spans, outputs: Integers) -> Spans:
        sizes = list[tuple[Floats, Floats]]()

        def forward(index: int, read: Spans) -> Spans:
            sums = self._sums[index](read)
            sizes.append((abs(read).high, abs(sums).high))
            terms = _signed_product(slopes[index], sums)
            return (
                _within_operands(self._graph.nodes[index], read, self._gathers[index](terms))
                if index in self._gathers
                else terms
            )

        signed = self._graph.forward(directions, forward, _side_by_side)
        centred = self._backward(slopes, sizes, directions, outputs)
        return centred.meet(Spans(signed.low[:, outputs], signed.high[:, outputs]))

    def _backward(
        self, slopes: list[Spans], sizes: list[tuple[Floats, Floats]], directions: Spans, outputs: Integers
    ) -> Spans:
        """A neuron whose slope is m + r adds r times the derivative of its sum to what the slope m would give."""
        graph, count = self._graph, len(directions.low)
        box_of, error = np.arange(count).repeat(len(outputs)), np.zeros(count * len(outputs))

        def through(index: int, rows: Floats) -> Floats:
            nonlocal error
            node, (read, sums) = graph.nodes[index], sizes[index]
            middle, radius = centre_and_radius(slopes[index].low, slopes[index].high)
            scale, rows = node.magnitudes.apply(read) + PAD, node.spread(rows)
            lost = radius * sums + 2 * graph.gamma * np.abs(middle) * scale + PAD
            underflow = PAD * (1 + scale.sum(axis=1) + read.sum(axis=1))
            error = error + (np.abs(rows) * lost[box_of]).sum(axis=1) + underflow[box_of]
            return node.pull_back(rows * middle[box_of])

        rows = graph.backward(unit_rows(outputs, graph.outputs, count), through)
        middle, radius = (each[box_of] for each in centre_and_radius(directions.low, directions.high))
        error = outward(error + (np.abs(rows) * (radius + graph.gamma * np.abs(middle))).sum(axis=1))
        centre, error = (rows * middle).sum(axis=1).reshape(count, -1), error.reshape(count, -1) * (1 + graph.gamma)
        return Spans.hull(centre - error, centre + error)


def unit_rows(outputs: Integers, length: int, boxes: int) -> Floats:
    """For each box in turn, a row that picks each of the outputs."""
    return np.tile(1.0 * (outputs[:, None] == np.arange(length)), (boxes, 1))


def _slope_range(layer: Relaxation) -> Spans:
    low, high = layer.slope_range(slice(None))
    rises = isinstance(layer, Curves) and layer.node.layer.activation.operator.shape.minimum == -np.inf
    return Spans(np.maximum(low, 0.0) if rises else low, high)


def _within_operands(node: Node, read: Spans, values: Spans) -> Spans:
    """A maximum, a minimum or a clip changes as one of its operands does, or not at all. Its terms hide that."""
    if not (isinstance(node, Operation) and isinstance(node.operator, Maximum | Minimum | Clip)):
        return values
    lows, highs = (node.blocks(node.operands.apply(end)) for end in (read.low, read.high))
    rest = [np.zeros_like(values.low)] * isinstance(node.operator, Clip)
    return values.meet(Spans(np.min(lows + rest, axis=0), np.max(highs + rest, axis=0)))


def _signed_product(a: Spans, b: Spans) -> Spans:
    product, (a_falls, b_falls), (a_rises, b_rises) = (
        a * b,
        (~(x.low >= 0) for x in (a, b)),
        (~(x.high <= 0) for x in (a, b)),
    )
    low = np.where((a_falls & b_rises) | (a_rises & b_falls), product.low, np.fmax(product.low, 0.0))
    return Spans(low, np.where((a_rises & b_rises) | (a_falls & b_falls), product.high, np.fmin(product.high, 0.0)))


def _rows(x: Spans, chosen: Any) -> Spans:
    return Spans(x.low[chosen], x.high[chosen])


def _side_by_side(parts: list[Spans]) -> Spans:
    return Spans(np.hstack([each.low for each in parts]), np.hstack([each.high for each in parts]))
