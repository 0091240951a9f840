"""Enclosures of a call of a network, or of its derivative, from those of the arguments."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from provenet.analyze.bounds.domains import Domains, boxes
from provenet.analyze.bounds.jacobian import rounding_reach
from provenet.analyze.bounds.propagation import bound_rows, last_inputs, propagate
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.analyze.difference.paired import relax_pairs
from provenet.analyze.difference.pairs import Twins, twins_of
from provenet.analyze.statements.jets import through_graph
from provenet.analyze.statements.slopes import Slopes, unit_rows
from provenet.analyze.statements.subject import has_taylor_models
from provenet.core.deadline import Deadline
from provenet.graph.graph import Graph
from provenet.numerics.array_types import Floats, Integers
from provenet.numerics.rounding import TINY, gamma
from provenet.numerics.spans import Spans
from provenet.numerics.taylor.basis import weighted
from provenet.numerics.taylor.model import TaylorModel, capped, centre_and_radius, outward

# An argument that is not known stands at zero, and its results are thrown away.
_LARGEST = 2.0**400


class Enclosure(NamedTuple):
    """Two enclosures of the same values: a model of shape (values, cells), and ranges of shape (cells, values)."""

    model: TaylorModel
    span: Spans

    def met(self) -> "Enclosure":
        """With the model's own ranges taken into account. A model that is worse than the ranges gives way to them."""
        own, span = self.model.range, self.span.unless(np.isnan(self.span.low) | np.isnan(self.span.high))
        span = span.meet(Spans(own.low.T, own.high.T))
        level = TaylorModel.of_spans(Spans(span.low.T, span.high.T), self.model.basis, self.model.shares)
        return Enclosure(self.model.or_sharper(level), span)


class Arguments:
    """What the calls of one graph on the same arguments share."""

    def __init__(self, graph: Graph, args: Enclosure, deadline: Deadline) -> None:
        self.graph, self.model, self.deadline = graph, args.model, deadline
        self.lost = ~(abs(args.span).high < _LARGEST).all(axis=1, keepdims=True)
        self.domains = boxes(*(np.where(self.lost, 0.0, end) for end in (args.span.low, args.span.high)))

    @cached_property
    def layers(self) -> list[Relaxation]:
        smooth = has_taylor_models(self.graph) and self.model.basis.order > 1
        return propagate(self.graph, self.domains, steps=None if smooth else 0, deadline=self.deadline)

    @cached_property
    def shares(self) -> Floats:
        """About how much each variable moves the neurons that bend on the cell, of shape (variables, 1, cells)."""

        def through(index: int, rows: Floats) -> Floats:
            node, (least, most) = self.graph.nodes[index], self.layers[index].slope_range(slice(None))
            steepest, weights = np.maximum(abs(least), abs(most)), abs(node.spread(rows[: len(least)]))
            bent = abs(node.spread(rows[len(least) :])) * steepest + weights * (most - least)
            return node.pull_back_magnitudes(np.vstack([weights * steepest, bent]))

        ones = np.ones((len(self.domains), self.graph.outputs))
        plain, bent = np.vsplit(capped(self.graph.backward(np.vstack([ones, 0 * ones]), through)), 2)
        moves = capped(weighted(1.0 * self.model.basis.exponents.T, self.model.magnitudes) + self.model.blame)
        found = capped(np.einsum("vic,ci->vc", moves, bent + plain / 1024))
        return np.asarray(found / (found.sum(axis=0) + TINY))[:, None]


class NetworkEnclosures:
    """Small smooth graphs get Taylor models, and all others planes or intervals on the box around their arguments."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._smooth = graph, has_taylor_models(graph)
        self._twins: list[Twins | None] = []

    @cached_property
    def _slopes(self) -> Slopes:
        return Slopes(self._graph)

    def __call__(self, args: Arguments, changes: Sequence[Enclosure], outputs: Integers) -> Enclosure:
        """`changes` are the rest of the call's jet."""
        basis, shape = args.model.basis, (len(args.domains), len(outputs))
        span = Spans(np.full(shape, -np.inf), np.full(shape, np.inf))
        if len(changes) == 1:
            span = self._slopes.along(args.layers, changes[0].span, outputs)
        if self._smooth and (basis.order > 1 or len(changes) > 1):
            model = through_graph(self._graph, [args.model, *(each.model for each in changes)])[outputs]
            if self._graph.precisions:
                rows, box_of = unit_rows(outputs, self._graph.outputs, shape[0]), np.arange(shape[0]).repeat(shape[1])
                model = model.widened(
                    rounding_reach(self._graph, args.layers, rows, box_of).reshape(shape).T, model.shares
                )
        elif changes:
            direction = changes[0].model
            shares = args.shares + (direction.shares * (direction.radius > 2.0**-40 * direction.size)).mean(1)[:, None]
            model = TaylorModel.of_spans(Spans(span.low.T, span.high.T), basis, shares)
        else:
            model, span = self._between_planes(args, outputs)
        return Enclosure(model.widened(np.where(args.lost.T, np.inf, 0.0)), span.unless(args.lost)).met()

    def _between_planes(self, args: Arguments, outputs: Integers) -> Enclosure:
        graph, count = self._graph, len(args.domains)
        rows, box_of = unit_rows(outputs, graph.outputs, count), np.arange(count).repeat(len(outputs))
        below, above = (
            bound_rows(graph, args.layers, args.domains, sign * rows, box_of, np.zeros(len(rows))) for sign in (1, -1)
        )
        model, span = _between(args, below, above)
        own = _output_ranges(args)
        span = span.meet(Spans(own.low[:, outputs], own.high[:, outputs]))
        # They are sought on the first cell, which is the whole domain.
        self._twins = self._twins or [twins_of(graph, args.domains)]
        if (twins := self._twins[0]) is not None:
            paired = relax_pairs(twins, args.domains, args.layers, args.deadline)
            other = _between(args, *(paired.bound_rows(sign * rows, box_of, np.zeros(len(rows))) for sign in (1, -1)))
            model, span = model.or_sharper(other.model), span.meet(other.span)
        return Enclosure(model, span)


def _between(args: Arguments, below: tuple[Floats, Floats], above: tuple[Floats, Floats]) -> Enclosure:
    """Values whose linear bounds are `below`, and those of their negatives `above`, each as from `bound_rows`."""
    count, x = len(args.domains), args.model
    (least, rising), (most, falling) = (
        (b.reshape(count, -1), s.reshape(count, -1, s.shape[1])) for b, s in (below, above)
    )
    slopes = rising / 2 - falling / 2
    low, high = _offset(args.domains, least, rising, slopes), -_offset(args.domains, most, falling, -slopes)
    # The values are slopes . (x - the box's lower corner), plus something from `low` to `high`.
    centre, radius = centre_and_radius(low.T, high.T)
    x, sizes = x - args.domains.lower.T, np.abs(slopes)
    remainder = np.einsum("coi,ic->oc", sizes, x.remainder + gamma(slopes.shape[2] + 2) * x.size)
    coefficients = np.einsum("coi,kic->koc", slopes, x.coefficients)
    blame = np.einsum("coi,vic->voc", sizes, x.blame) + args.shares * capped(radius)
    model = TaylorModel(x.basis, coefficients, outward(remainder + radius), blame) + centre
    return Enclosure(model, Spans(least, -most))


def _offset(domains: Domains, least: Floats, own: Floats, slopes: Floats) -> Floats:
    """A lower bound on the values less `slopes` . (x - lower corner), where they grow by `own` from `least`."""
    widths = (domains.upper - domains.lower)[:, None]
    at_ends = np.maximum(-own, 0.0) * widths, (np.maximum(own, 0.0) - slopes) * widths
    rounding = gamma(own.shape[2] + 8) * (((abs(own) + abs(slopes)) * widths).sum(axis=2) + abs(least))
    return np.asarray(least + np.minimum(*at_ends).sum(axis=2) - outward(rounding))


def _output_ranges(args: Arguments) -> Spans:
    """Where the last node only passes on the values of a final ReLU or clip, their limits stay exact."""
    last = args.layers[-1]
    weight, square = last.node.layer.weight, (last.node.layer.weight.size,) * 2
    is_plain = last.node.errors is None and not last.node.bias.any() and weight.shape == square
    if not (is_plain and (weight.to_csr().diagonal() == 1).all()):
        return Spans(last.lower, last.upper)
    read = last_inputs(args.graph, args.domains, args.deadline)
    return Spans(last.lower, last.upper).meet(Spans(read.lower, read.upper))
