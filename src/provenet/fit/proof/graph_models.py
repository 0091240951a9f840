"""Taylor models of a smooth graph that is no chain of layers, and the rounding that a runtime may add to it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from provenet.analyze.bounds.network_models import NetworkModels, is_smooth, layer_values, slope_range
from provenet.formula.taylor_models import constant_power
from provenet.graph.graph import Graph
from provenet.graph.node import Node
from provenet.graph.operations import Operation
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import exact, gamma
from provenet.numerics.spans import ULPS, Spans
from provenet.numerics.taylor.basis import basis_for
from provenet.numerics.taylor.composition import by_series
from provenet.numerics.taylor.model import TaylorModel, centre_and_radius, outward
from provenet.operators.multivariate.curves import Curve, Power
from provenet.operators.multivariate.product import Product
from provenet.operators.table import FUNCTIONS

_HIGHEST_BY_PRODUCTS = 64


def has_models(node: Node) -> bool:
    if not isinstance(node, Operation):
        return is_smooth(node.layer)
    rule = node.operator
    return isinstance(rule, Product | Power) or (isinstance(rule, Curve) and rule.name in FUNCTIONS)


@np.errstate(all="ignore")
def graph_models(graph: Graph, lower: Floats, upper: Floats, order: int | None = None) -> NetworkModels:
    """As `network_models`, with the `values` of the inputs and of each node. Nothing is known near a domain's end."""
    sums, values = [], [TaylorModel.of_cells(lower, upper, basis_for(graph.inputs, order))]

    def rule(index: int, read: TaylorModel) -> TaylorModel:
        node = graph.nodes[index]
        sums.append(z := read.affine(node.layer.weight.to_dense(), node.layer.bias))
        values.append(_operated(node, z) if isinstance(node, Operation) else layer_values(node.layer, z))
        return values[-1]

    graph.forward(values[0], rule, lambda parts: TaylorModel.stack([row for part in parts for row in part.rows()]))
    return NetworkModels(sums, values)


def _operated(node: Operation, z: TaylorModel) -> TaylorModel:
    rule = node.operator
    if isinstance(rule, Product):
        return z[: node.outputs] * z[node.outputs :]
    if isinstance(rule, Power) and rule.exponent in range(1, _HIGHEST_BY_PRODUCTS + 1):
        return z ** int(rule.exponent)
    return by_series(constant_power(exact(rule.exponent)) if isinstance(rule, Power) else FUNCTIONS[rule.name], z)[0]


class _Charges(NamedTuple):
    """With a row for each cell: the errors that enter a node's sums and its values, and the slopes between them."""

    sums: Floats
    values: Floats
    slopes: Spans


class GraphRounding:
    """What `RoundingErrors` is for a chain of layers."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.assumptions = tuple(
            dict.fromkeys(w for node in graph.nodes if node.rounding for w in node.rounding.trusted)
        )
        if any(isinstance(node, Operation) and node.operator.trusted for node in graph.nodes):
            self.assumptions += (f"NumPy and SciPy compute the slopes of the model's functions to within {ULPS} ulps",)

    def on_cells(self, models: NetworkModels) -> Floats:
        """Of shape (outputs, cells). It is infinite where an overflow was not ruled out."""
        sums, values = ([Spans(each.range.low.T, each.range.high.T) for each in part] for part in models)
        return self._on_ranges(sums, values)

    def near(self, points: Floats) -> Floats:
        """About what `on_cells` tends to at these points. It is not proved."""
        sums = self._graph.evaluate(points)[1]
        values = [points, *(node.values(z) for node, z in zip(self._graph.nodes, sums, strict=True))]
        return self._on_ranges([Spans(z, z) for z in sums], [Spans(y, y) for y in values])

    @np.errstate(all="ignore")
    def _on_ranges(self, sums: Sequence[Spans], values: Sequence[Spans]) -> Floats:
        graph, cells, charges = self._graph, len(values[0].low), list[_Charges]()

        def forward(index: int, read: Floats) -> Floats:
            size = abs(values[index + 1]).high
            charge, sizes, drift = _charged(graph.nodes[index], read[0], read[1], sums[index], size)
            charges.append(charge)
            return np.stack([sizes, drift])

        start = np.stack([abs(values[0]).high, np.zeros_like(values[0].low)])
        graph.forward(start, forward, lambda parts: np.concatenate(parts, axis=2))
        totals = np.array([self._reaching(np.tile(unit, (cells, 1)), charges) for unit in np.eye(graph.outputs)])
        return np.where(totals >= 0, outward(totals), np.inf)

    def _reaching(self, output: Floats, charges: list[_Charges]) -> Floats:
        """Each error times an enclosure of the output's sensitivity to it."""
        total = np.zeros(len(output))

        def backward(index: int, after: _Rows) -> _Rows:
            nonlocal total
            node, charge = self._graph.nodes[index], charges[index]
            total = total + (abs(after).high * charge.values).sum(axis=1)
            rows = Spans(node.spread(after.low), node.spread(after.high)) * charge.slopes
            total = total + (abs(rows).high * charge.sums).sum(axis=1)
            centre, radius = centre_and_radius(rows.low, rows.high)
            radius = outward(node.pull_back_magnitudes(radius + gamma(node.width + 2) * np.abs(centre)))
            centre = node.pull_back(centre)
            return _Rows(centre - radius, centre + radius) + Spans.of(0)

        self._graph.backward(_Rows(output, output), backward)
        return total


class _Rows(Spans):
    """What a walk backward needs of them."""

    def __getitem__(self, columns: tuple[slice, slice]) -> "_Rows":
        return _Rows(self.low[columns], self.high[columns])

    def __add__(self, other: Spans) -> "_Rows":
        total = super().__add__(other)
        return _Rows(total.low, total.high)


def _charged(node: Node, inputs: Floats, drift: Floats, z: Spans, size: Floats) -> tuple[_Charges, Floats, Floats]:
    """Also bounds on the computed values and on their drift, given those for what the node reads."""
    errors, terms = node.errors, outward(node.magnitudes.apply(inputs) + np.abs(node.bias))
    lost = np.zeros_like(terms) if errors is None else outward(errors.of_sums(inputs, terms))
    moved = outward(node.magnitudes.apply(drift) + lost)
    z = Spans.hull(z.low - moved, z.high + moved)
    if isinstance(node, Operation):
        slopes = Spans(*map(np.hstack, node.operator.slope_range(node.blocks(z.low), node.blocks(z.high))))
    else:
        slopes = slope_range(node.layer.activation.operator, z)
        slopes = Spans(*(np.where(node.layer.identity, 1.0, end) for end in (slopes.low, slopes.high)))
    change, own = outward(node.by_value(abs(slopes).high * moved)), np.zeros_like(size)
    if errors is not None:
        if errors.values is not None:
            own = outward(errors.of_values(size + change, node.by_value(abs(z).high)))
        fits = ~errors.may_overflow(inputs, terms + lost) & (outward(size + change + own) < errors.largest).all(axis=1)
        own[~fits] = np.inf
    return _Charges(lost, own, slopes), outward(size + change + own), outward(change + own)
