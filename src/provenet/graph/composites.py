"""Quotients, powers, matrix products and normalisation, in nodes that the bounds know."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from provenet.graph.operations import InnerSums
from provenet.network import Layer, Sparse
from provenet.network.rounding import Allowance, Precision, Rounding, allowance, of_layer
from provenet.numerics.rounding import SAFETY, TINY
from provenet.operators.multivariate.base import Composite
from provenet.operators.multivariate.composites import InnerProduct, Quotient, RealPower, Standardise
from provenet.operators.multivariate.curves import curve
from provenet.operators.multivariate.product import Product

if TYPE_CHECKING:
    from provenet.graph.builder import Builder

Places = NDArray[np.int64]


def lower_composite(
    build: "Builder", rule: Composite, places: Places, sources: Sequence[int], rounding: Rounding | None
) -> int:
    """The node of its values. With a `rounding` they stand for a runtime's, and its `values` are charged on top."""
    value = _RULES[type(rule)](build, rule, places, list(sources), None if rounding is None else rounding.precision)
    if rounding is None or not any(map(np.any, rounding.values)):
        return value
    relative, of_argument, absolute = rounding.values
    further = Rounding(rounding.precision, relative + of_argument, None, absolute, trusted=rounding.trusted)
    return build.rounds(build.layer(Layer(sparse.eye_array(places.shape[1]), None, "identity"), value), further)


def _quotient(build: "Builder", _: Quotient, places: Places, read: list[int], precision: Precision | None) -> int:
    value = _times_curve(build, "reciprocal", places[0], places[1], read)
    if precision is None:
        return value
    # A runtime too may take the reciprocal first, and flush it.
    values = allowance("quotient", precision)[0]._replace(of_argument=max(precision.tiny, TINY))
    return build.rounds(value, Rounding(precision, values=values))


def _real_power(build: "Builder", _: RealPower, places: Places, read: list[int], precision: Precision | None) -> int:
    exponent = _times_curve(build, "log", places[1], places[0], read)
    value = build.apply(curve("exp"), exponent)
    if precision is None:
        return value
    values, words = allowance("pow", precision)
    return build.rounds(value, Rounding(precision, values=values, trusted=words))


def _times_curve(build: "Builder", name: str, factors: Places, arguments: Places, read: list[int]) -> int:
    distinct, among = np.unique(arguments, return_inverse=True)
    values = build.apply_at(curve(name), distinct[None], *read)
    return build.apply_at(Product(), np.stack([factors, sum(map(build.length, read)) + among]), *read, values)


def _inner_product(
    build: "Builder", rule: InnerProduct, places: Places, read: list[int], precision: Precision | None
) -> int:
    pairs = np.stack([places[: rule.terms].T.ravel(), places[rule.terms :].T.ravel()])
    total = Layer(_runs(places.shape[1], rule.terms), None, "identity")
    value = build.node(InnerSums(total), build.apply_at(Product(), pairs, *read))
    # A runtime may move a constant factor, or the division of a Softmax, across the sum.
    return build.rounds(value, None if precision is None else of_layer(total, precision, extra=5))


def _standardise(
    build: "Builder", rule: Standardise, places: Places, read: list[int], precision: Precision | None
) -> int:
    """The weights 1 / n are off by one rounding in float64, which the slack of every sum has room for."""
    n, count = rule.size, places.size
    runs, run_of, x = count // n, np.arange(count) // n, build.picking(places, *read)
    means = _runs(runs, n) / n
    mean = build.layer(Layer(means @ x * rule.centred, None, "identity"), *read)
    centred = build.layer(Layer(sparse.hstack([x, -_runs(runs, n).T]), None, "identity"), *read, mean)
    if precision is not None:
        # A sum of squares overflows long before its terms do.
        build.rounds(centred, Rounding(precision, largest_sum=math.sqrt(precision.largest / (8 * n))))
    variance = Layer(means, np.full(runs, rule.epsilon), "identity")
    scale = build.apply(curve("power", -0.5), build.layer(variance, build.apply(curve("power", 2), centred)))
    pairs = np.stack([np.arange(count), count + run_of])
    exact = build.apply_at(Product(math.sqrt(n - rule.centred) * SAFETY), pairs, centred, scale)
    if precision is None:
        return exact

    # A runtime may take the variance as mean(x^2) - mean^2, so it errs by a share 1 + q^2 of it, for q = mean * scale.
    # It may also subtract q after it has scaled. Flushing costs a share scale^2 of the variance.
    tiny, unit = max(precision.tiny, TINY), sparse.eye_array(runs)
    of_mean, of_variance = float(precision.growth(n + 8)), float(precision.growth(3 * n + 12))
    ratio = build.apply(Product(), mean, scale)
    squares = build.apply_at(curve("power", 2), np.arange(2 * runs)[None], ratio, scale)
    one = build.layer(Layer(sparse.csr_array((runs, 2 * runs)), np.ones(runs), "identity"), squares)
    gain = Sparse(sparse.hstack([of_variance * unit, 4 * (n + 1) * tiny * unit], format="csr"))
    build.rounds(one, Rounding(precision, of_variance, gain))
    correction = build.apply(curve("power", -0.5), one)
    eye, spread = sparse.eye_array(count), _runs(runs, n).T
    shifted = build.layer(Layer(sparse.hstack([eye, 0 * spread, 0 * spread]), None, "identity"), exact, ratio, scale)
    gain = Sparse(sparse.hstack([0 * eye, of_mean * spread, (n + 4) * tiny * spread], format="csr"))
    build.rounds(shifted, Rounding(precision, 0.0, gain, of_mean))
    values = Allowance(float(precision.growth(8)), 0.0, 2 * tiny)
    words = "the runtime's normalisation finds the mean and variance by sums or by Welford's updates"
    rounding = Rounding(precision, values=values, trusted=(words,))
    return build.rounds(build.apply_at(Product(), pairs, shifted, correction), rounding)


def _runs(count: int, length: int) -> sparse.csr_array:
    """A row that adds up each run of consecutive values."""
    return sparse.kron(sparse.eye_array(count), np.ones((1, length)), format="csr")


_RULES: dict[type[Composite], Callable[["Builder", Any, Places, list[int], Precision | None], int]] = {
    Quotient: _quotient,
    RealPower: _real_power,
    InnerProduct: _inner_product,
    Standardise: _standardise,
}
