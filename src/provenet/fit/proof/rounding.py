"""How far a network, as it is evaluated, can be from the exact network.

Each neuron's rounding is a small extra input. By the mean value theorem it reaches an output times a sensitivity, a sum
of products of weights and slopes, which is enclosed on each cell by a pass backward.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, TypeAlias

import numpy as np

from provenet.analyze.bounds.network_models import NetworkModels, batch_for, network_models, slope_range
from provenet.core.box import Box
from provenet.core.deadline import NEVER, Deadline
from provenet.core.errors import ProvenetError
from provenet.core.proof import Precision
from provenet.fit.proof.partition import Judgement, Partition, Stuck, scattered
from provenet.network import Layer, Network
from provenet.network.rounding import FLOAT32, FLOAT64, Rounding, of_layer
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import gamma
from provenet.numerics.spans import Spans
from provenet.numerics.taylor.model import centre_and_radius, outward

# A precision, or what each layer may lose. For fixed point, those are absolute errors: `offset` and `values.absolute`.
Arithmetic: TypeAlias = Precision | Sequence[Rounding]

_GAP, _SAMPLES, _EFFORT = 0.2, 512, 4096


class _Charges(NamedTuple):
    """For each neuron and cell: the errors that enter before and after the activation, its slope, and its argument."""

    sums: Floats
    values: Floats
    slopes: Spans
    computed_sums: Spans


class RoundingErrors:
    """Bounds on |evaluated network - exact network| at inputs that the arithmetic holds exactly.

    A precision covers any order of summation, fused or not, and subnormal numbers flushed or not. `assumptions` names
    the allowances for a runtime's functions; isru, sqrt, square and relu need none.
    """

    def __init__(self, network: Network, arithmetic: Arithmetic) -> None:
        self._network, self._is_ieee = network, isinstance(arithmetic, str)
        self._narrows, self._rough = arithmetic == "float32-io", arithmetic in ("float64", "float32-io")
        if isinstance(arithmetic, str):
            precision = FLOAT32 if arithmetic == "float32" else FLOAT64
            arrays = [each for layer in network.layers for each in (layer.weight.to_dense(), layer.bias)]
            if precision is FLOAT32 and not all(np.array_equal(precision.nearest(each), each) for each in arrays):
                raise ProvenetError("the weights of a network that runs in float32 must be float32 numbers")
            arithmetic = [of_layer(layer, precision) for layer in network.layers]
        self._steps = list(zip(network.layers, arithmetic, strict=True))
        self.assumptions = tuple(dict.fromkeys(words for step in arithmetic for words in step.trusted))

    def on_cells(self, models: NetworkModels) -> Floats:
        """Of shape (outputs, cells). It is infinite where an overflow was not ruled out."""
        return self._on_ranges([each.range for each in models.sums], [each.range for each in models.values])

    def computed_sums(self, models: NetworkModels) -> list[Spans]:
        """For each layer, the range of the sums as they are evaluated, of shape (neurons, cells)."""
        charges, _, _ = self._forward([each.range for each in models.sums], [each.range for each in models.values])
        return [charge.computed_sums for charge in charges]

    def near(self, points: Floats) -> Floats:
        """About what `on_cells` tends to at these points. It is not proved."""
        sums, values = [], [points.T]
        for layer, _ in self._steps:
            sums.append(layer.weight.to_dense() @ values[-1] + layer.bias[:, None])
            values.append(layer.activate(sums[-1].T).T)
        return self._on_ranges([Spans(z, z) for z in sums], [Spans(y, y) for y in values])

    @np.errstate(all="ignore")
    def _forward(self, sums: Sequence[Spans], values: Sequence[Spans]) -> tuple[list[_Charges], Floats, np.ndarray]:
        """Through |W|, which is too loose for the outputs, but shows where the computed sums can lie."""
        drift, finite, charges = np.zeros_like(values[0].low), np.ones(values[0].low.shape[1], bool), []
        for (layer, step), x, z, y in zip(self._steps, values, sums, values[1:], strict=False):
            charge, drift, fits = self._charges(layer, step, abs(x).high + drift, drift, z, y)
            charges.append(charge)
            finite &= fits
        return charges, drift, finite

    @np.errstate(all="ignore")
    def _on_ranges(self, sums: Sequence[Spans], values: Sequence[Spans]) -> Floats:
        charges, drift, finite = self._forward(sums, values)
        outputs, cells = drift.shape
        centre = np.broadcast_to(np.eye(outputs)[..., None], (outputs, outputs, cells))
        radius, total = np.zeros(centre.shape), np.zeros((outputs, cells))
        for (layer, _), charge in zip(self._steps[::-1], charges[::-1], strict=True):
            total += ((np.abs(centre) + radius) * charge.values).sum(axis=1)
            slope, doubt = centre_and_radius(charge.slopes.low, charge.slopes.high)
            radius = outward(radius * (np.abs(slope) + doubt) + np.abs(centre) * (doubt + gamma(2) * np.abs(slope)))
            centre = centre * slope
            total += ((np.abs(centre) + radius) * charge.sums).sum(axis=1)
            weight = layer.weight.to_dense().T
            radius = outward(np.abs(weight) @ (radius + gamma(layer.outputs + 1) * np.abs(centre)))
            centre = weight @ centre
        total = np.fmin(outward(total), drift)
        if self._narrows:
            size = outward(abs(values[-1]).high + total)
            total, finite = outward(total + FLOAT32.unit * size + FLOAT32.tiny), finite & (size < FLOAT32.largest)
        return np.where(finite & (total >= 0), total, np.inf)

    def _charges(
        self, layer: Layer, step: Rounding, inputs: Floats, drift: Floats, z: Spans, y: Spans
    ) -> tuple[_Charges, Floats, np.ndarray]:
        """Also how far the values can drift, and on which cells nothing overflows. `inputs` bounds those computed."""
        weight, factor, bends = np.abs(layer.weight.to_dense()), _column(step.factor), ~layer.identity[:, None]
        terms, moved = outward(weight @ inputs + np.abs(layer.bias)[:, None]), outward(weight @ drift)
        lost = factor * terms
        if self._is_ieee:
            lost = np.fmin(lost, _lost_in_sums(weight, layer.bias, inputs, terms, abs(z).high + moved, step))
        lost = lost + _column(step.offset) + (0.0 if step.gain is None else step.gain.to_dense() @ inputs)
        if self._narrows and layer is self._steps[0][0]:
            lost = lost + 2 * FLOAT32.tiny * weight.sum(axis=1, keepdims=True)  # A cast may flush an input.
        lost = outward(lost)
        moved = outward(moved + lost)
        z, sigma = Spans.hull(z.low - moved, z.high + moved), layer.activation.operator
        slopes = slope_range(sigma, z, self._rough)
        change = outward(abs(slopes).high * moved)
        jumps = np.zeros_like(change)
        if sigma.holder:
            # Near the foot of a root, what came before is charged here in full, and passes no further by a slope.
            most = outward(sigma.holder[0] * (np.sqrt(moved) if sigma.holder[1] == 0.5 else np.maximum(moved, 1)))
            steep = ~(change <= most)
            jumps, change = np.where(steep, most, 0.0), np.where(steep, most, change)
            slopes = Spans(np.where(steep, 0.0, slopes.low), np.where(steep, 0.0, slopes.high))
        size, argument = np.fmin(abs(y).high + change, _largest(sigma.image)), abs(z).high
        relative, of_argument, absolute = map(_column, step.values)
        own = outward(relative * size + of_argument * argument + absolute)
        fits = outward(np.maximum(terms + lost, np.where(bends, size + own, 0.0))) < step.largest
        fits = (fits & (~bends | (argument <= step.largest_sum))).all(axis=0)
        slopes = Spans(np.where(bends, slopes.low, 1.0), np.where(bends, slopes.high, 1.0))
        charges = _Charges(lost, np.where(bends, own + jumps, 0.0), slopes, z)
        return charges, np.where(bends, outward(change + own), moved), fits & (inputs <= step.largest_input).all(axis=0)


@proof_arithmetic()
def rounding_bound(network: Network, box: Box, arithmetic: Arithmetic, deadline: Deadline = NEVER) -> Floats:
    """For each output, a bound on |evaluated network - exact network| on the box. It is infinite if it may overflow.

    >>> network = Network.from_arrays([([[3], [-2]], [0, 1]), ([[1, 1]], [0])], "isru")
    >>> 1e-7 < rounding_bound(network, Box((-1.0,), (1.0,), ("x",)), "float32").item() < 1e-6
    True
    """
    errors, partition = RoundingErrors(network, arithmetic), Partition(box)
    goal, bound = (1 + _GAP) * errors.near(scattered(box, _SAMPLES)).max(axis=1), np.zeros(network.outputs)
    effort = _EFFORT if len(box) <= 12 else 1

    def judge(lower: Floats, upper: Floats) -> Judgement:
        nonlocal bound
        models = network_models(network, lower, upper, order=2 if len(box) <= 12 else 1)
        found = errors.on_cells(models)
        excess = (found / goal[:, None]).max(axis=0)
        closed = (excess <= 1) | (partition.cells >= effort)
        bound = np.maximum(bound, found[:, closed].max(axis=1, initial=0))
        return Judgement(closed, models.shares.T, -excess)

    with suppress(Stuck):
        if np.isfinite(goal).all():
            partition.refine(judge, batch_for(network), deadline, "Bounding the rounding")
            return bound
    with np.errstate(all="ignore"):
        return errors.on_cells(network_models(network, np.array([box.lower]), np.array([box.upper]), order=1))[:, 0]


def _lost_in_sums(weight: Floats, bias: Floats, inputs: Floats, terms: Floats, total: Floats, step: Rounding) -> Floats:
    """The roundings one by one, for sums whose `terms` add up to at most `total` with their signs.

    A product with a power of two is exact. The last addition gives the total, and any other at most the positive terms
    or the negative ones. So taking a nearby constant off an input costs next to nothing.
    """
    additions = _column(np.count_nonzero(weight, axis=1) + (bias != 0) - 1)
    products = np.where(np.frexp(weight)[0] == 0.5, 0.0, weight) @ inputs
    rounded = products + (additions > 0) * total + np.maximum(additions - 1, 0) * (terms + total) / 2
    # Each of those has earlier errors in it, and may be rounded to a wider type first.
    return np.asarray(step.precision.unit * rounded * (1 + 2 * _column(step.factor) + 2.0**-10))


def _column(values: Floats | float) -> Floats:
    return np.reshape(values, (-1, 1))


def _largest(image: tuple[int, int | None] | None) -> float:
    return np.inf if image is None or image[1] is None else max(-image[0], image[1])
