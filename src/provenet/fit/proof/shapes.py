"""The signs of a network's first and second derivatives along an input, in exact arithmetic."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from provenet.analyze.bounds.network_models import NetworkModels, batch_for, network_models, slope_range
from provenet.core.box import Box
from provenet.core.deadline import NEVER, Deadline, TimeUp
from provenet.core.shapes import Shape
from provenet.fit.proof.partition import Judgement, Partition, Stuck, scattered
from provenet.fit.proof.problem import Attempt
from provenet.fit.proof.region import Region
from provenet.formula.predicate import Predicate
from provenet.network import Layer, Network
from provenet.numerics.array_types import Floats, Marks
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.spans import Spans
from provenet.numerics.taylor.composition import Derivative, by_series
from provenet.numerics.taylor.model import TaylorModel, capped
from provenet.operators.activation import ActivationFunction

_SAMPLES, _WORST, _CELLS = 2048, 64, 300_000
# Below this share of the network's values, a difference may be rounding.
_NOISE = 1e-12


@proof_arithmetic()
@np.errstate(all="ignore")
def prove_shapes(
    network: Network,
    box: Box,
    shapes: Sequence[Shape],
    where: Predicate | None = None,
    deadline: Deadline = NEVER,
    partition: Mapping[str, str] | None = None,
) -> Attempt:
    """Each shape holds along every segment of the domain that is parallel to its input. `partition` is a hint.

    >>> bowl, side = Network.from_arrays([([[1]], [0]), ([[1]], [0])], "square"), Box((-1.0,), (1.0,), ("x",))
    >>> prove_shapes(bowl, side, [Shape(0, 0, 2, 1)]).status, prove_shapes(bowl, side, [Shape(0, 0, 1, 1)]).reason
    ('proved', 'the network is not increasing in x')
    """
    if not shapes:
        return Attempt("proved")
    region, cells = Region(where), Partition(box, (partition or {}).get("shapes"))
    doubted = [shapes[0]]

    def test(points: Floats, steps: Floats) -> None:
        for shape in shapes:
            if len(wrong := _violations(network, shape, points, steps[:, shape.input], box, region)):
                raise _Violated(shape, wrong[:_WORST])

    def judge(lower: Floats, upper: Floats) -> Judgement:
        placement, models = region.place(lower, upper), network_models(network, lower, upper)
        derivatives = _Derivatives(network, models, max(shape.order for shape in shapes))
        closed, scores, priority = np.ones(len(lower), bool), np.zeros(lower.T.shape), np.zeros(len(lower))
        for shape in shapes:
            model, signs = derivatives.of(shape)
            bound = placement.least(model).bound
            holds = (bound >= 0) | ~signs.negative | placement.outside
            doubted[:] = doubted if holds.all() else [shape]
            blame = capped(model.blame + 0.1 * model.radius * (models.shares + placement.shares))
            scores += np.where(holds, 0.0, np.nan_to_num(blame / blame.sum(axis=0)))
            closed, priority = closed & holds, np.minimum(priority, np.where(holds, 0, model.coefficients[0]))
        test((lower / 2 + upper / 2)[~closed], (upper / 2 - lower / 2)[~closed])
        return Judgement(closed, scores.T, priority)

    try:
        points = scattered(box, _SAMPLES)
        widths = np.subtract(box.upper, box.lower) + 0 * points
        test(points, 1e-3 * np.where(np.multiply(box.lower, box.upper) > 0, np.minimum(widths, abs(points)), widths))
        cells.refine(judge, max(batch_for(network) // 2, 8), deadline, "Proving the shape", _CELLS)
    except _Violated as violated:
        return Attempt("refuted", violated.points, f"the network is not {_words(violated.shape, box)}")
    except Stuck as stuck:
        return Attempt("undecided", stuck.points[:_WORST], f"the network may not be {_words(doubted[0], box)}")
    except TimeUp:
        return Attempt("undecided", np.empty((0, len(box))), "the time ran out")
    return Attempt("proved", partition={"shapes": cells.text()}, cells=cells.cells)


class _Violated(Exception):
    def __init__(self, shape: Shape, points: Floats) -> None:
        self.shape, self.points = shape, points


def _words(shape: Shape, box: Box) -> str:
    return f"{shape.word} in {box.names[shape.input]}"


def _violations(network: Network, shape: Shape, points: Floats, steps: Floats, box: Box, region: Region) -> Floats:
    """The points around which a difference has the wrong sign, the worst first."""
    low, high, trio = box.lower[shape.input], box.upper[shape.input], np.stack([points] * 3)
    middle = np.clip(points[:, shape.input], low + steps, high - steps)
    trio[..., shape.input] = np.clip([middle - steps, middle, middle + steps], low, high)
    values = flat = trio.reshape(-1, len(box))
    for layer in network.layers[:-1]:
        values = layer.apply(values)
    last = network.layers[-1]
    size = np.abs(values) @ np.abs(last.weight.to_dense()[shape.output]) + abs(last.bias[shape.output])
    values, gaps = last.apply(values)[:, shape.output].reshape(3, -1), np.diff(trio[..., shape.input], axis=0)
    slopes = np.diff(values, axis=0) / gaps
    found = shape.sign * (slopes.mean(axis=0) if shape.order == 1 else slopes[1] - slopes[0])
    wrong = found < -_NOISE * size.reshape(3, -1).max(axis=0) / gaps.min(axis=0)
    wrong = np.flatnonzero(wrong & region.holds_at(flat).reshape(3, -1).all(axis=0))
    return np.asarray(trio[1, wrong[np.argsort(found[wrong])]])


class _Signs(NamedTuple):
    """Which signs a derivative may have. They stay exact where it is zero, infinite, or a kink's point mass."""

    positive: Marks
    negative: Marks

    def plus(self, other: "_Signs") -> "_Signs":
        return _Signs(self.positive | other.positive, self.negative | other.negative)

    def times(self, other: "_Signs") -> "_Signs":
        (a, b), (c, d) = self, other
        return _Signs(a & c | b & d, a & d | b & c)

    def through(self, weight: Floats) -> "_Signs":
        up, down = weight > 0, weight < 0
        return _Signs(up @ self.positive | down @ self.negative, up @ self.negative | down @ self.positive)

    def within(self, model: TaylorModel) -> "_Signs":
        return _Signs(self.positive & ~(model.range.high <= 0), self.negative & ~(model.range.low >= 0))


_Known = tuple[TaylorModel, _Signs]


class _Derivatives:
    """Forward differentiation: with y = sigma(z), y' = sigma'(z) z' and y'' = sigma''(z) z'^2 + sigma'(z) z''."""

    def __init__(self, network: Network, models: NetworkModels, order: int) -> None:
        self._layers, self._inputs, self._order = network.layers, models.inputs, order
        self._outer = [_outer(layer, z, order) for layer, z in zip(network.layers, models.sums, strict=True)]
        self._along: dict[int, list[_Known]] = {}

    def of(self, shape: Shape) -> _Known:
        """The derivative, of shape (cells,), with the sign at which the shape needs it not to be negative."""
        if shape.input not in self._along:
            self._along[shape.input] = self._differentiate(shape.input)
        model, (positive, negative) = self._along[shape.input][shape.order - 1]
        model, positive, negative = model[shape.output], positive[shape.output], negative[shape.output]
        return (model, _Signs(positive, negative)) if shape.sign > 0 else (-model, _Signs(negative, positive))

    def _differentiate(self, axis: int) -> list[_Known]:
        unit = np.zeros(self._inputs.remainder.shape)
        unit[axis] = 1
        found = [_of_spans(Spans(each, each), self._inputs) for each in (unit, 0 * unit)[: self._order]]
        for layer, outer in zip(self._layers, self._outer, strict=True):
            weight = layer.weight.to_dense()
            sums = [(model.affine(weight, 0 * layer.bias), signs.through(weight)) for model, signs in found]
            found = inner = [(model, signs.within(model)) for model, signs in sums]
            if outer:
                found = [_product(outer[0], each) for each in inner]
            if len(outer) == 2:
                (model, signs), never = inner[0], np.zeros_like(inner[0][1].positive)
                bend = _product(outer[1], (model * model, _Signs(signs.positive | signs.negative, never)))
                found[1] = found[1][0] + bend[0], found[1][1].plus(bend[1])
        return found


def _product(first: _Known, second: _Known) -> _Known:
    model, signs = first[0] * second[0], first[1].times(second[1])
    vanishes = ~(signs.positive | signs.negative)
    return (_of_spans(Spans(*np.zeros((2, *vanishes.shape))), model)[0].where(vanishes, model), signs)


def _of_spans(span: Spans, like: TaylorModel, shares: Floats | None = None) -> _Known:
    return TaylorModel.of_spans(span, like.basis, shares), _Signs(~(span.high <= 0), ~(span.low >= 0))


def _outer(layer: Layer, z: TaylorModel, order: int) -> list[_Known]:
    """sigma' and, for order 2, sigma'' of each neuron. A layer without an activation has none."""
    sigma, skips, found = layer.activation.operator, layer.identity[:, None], []
    if sigma.negative_slope == 1:
        return []
    function = Derivative(sigma)
    for span, skipped in zip((slope_range(sigma, z.range), _bends(sigma, z.range))[:order], (1.0, 0.0), strict=False):
        model, signs = _of_spans(
            Spans(np.where(skips, skipped, span.low), np.where(skips, skipped, span.high)), z, z.shares
        )
        if sigma.negative_slope is None:
            model = model.where(skips, model.or_sharper(by_series(function, z)[0]))
        found.append((model, signs.within(model)))
        function = Derivative(function)
    return found


def _bends(sigma: ActivationFunction, z: Spans) -> Spans:
    """A rough range of the second derivative. A kink makes it infinite."""
    zero = np.zeros(z.low.shape)
    if sigma.negative_slope is not None:
        mass = np.where((z.low > 0) | (z.high < 0), 0.0, np.inf)
        return Spans(zero, mass) if sigma.negative_slope < 1 else Spans(-mass, zero)
    if sigma.name == "square":
        return Spans(zero + 2, zero + 2)
    if sigma.name == "sqrt":
        return Spans(np.where(z.high < 0, 0.0, -np.inf), np.where((z.low > 0) | (z.high < 0), 0.0, np.inf))
    return Spans(zero - sigma.curvature, zero + sigma.curvature)
