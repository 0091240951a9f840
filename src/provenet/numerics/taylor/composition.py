"""Functions of Taylor models."""

from dataclasses import dataclass

import numpy as np
from flint import arb_series

from provenet.numerics.array_types import Floats
from provenet.numerics.interval import Interval, Unbounded
from provenet.numerics.rounding import SAFETY, TINY, gamma
from provenet.numerics.spans import Spans
from provenet.numerics.taylor.basis import weighted
from provenet.numerics.taylor.expansions import DEGREE, Function, economised, expand, ranges
from provenet.numerics.taylor.model import TaylorModel, capped, centre_and_radius, outward

# Where an expansion errs by this share of its variation, a plain interval may be the better.
_POOR = 0.25


def compose(function: Function, x: TaylorModel) -> TaylorModel:
    """The function of x: by its series where it is analytic on x's range, and else by its range."""
    smooth, poor = by_series(function, x)
    if not poor.any():
        return smooth
    span, low, high = x.range, np.full(poor.shape, -np.inf), np.full(poor.shape, np.inf)
    found = ranges(function, span.low[poor], span.high[poor])
    low[poor], high[poor] = found.low, found.high
    return smooth.or_sharper(TaylorModel.of_spans(Spans(low, high), x.basis, x.shares))


def by_series(function: Function, x: TaylorModel) -> tuple[TaylorModel, np.ndarray]:
    """The model, and where it is poor. With x = centre + radius v, it is a polynomial in v."""
    basis, shape, radius = x.basis, x.remainder.shape, x.radius
    expansion = expand(function, x.coefficients[0].ravel(), radius.ravel())
    terms = expansion.coefficients.reshape(DEGREE + 1, *shape)
    matrix, costs = economised(basis.order)
    sizes, terms = np.abs(terms), weighted(matrix, terms)
    own = expansion.error.reshape(shape) + weighted(costs + gamma(DEGREE + 2) * np.abs(matrix).sum(axis=0), sizes)
    poor = ~(own <= _POOR * sizes[1:].sum(axis=0) + 2.0**-36 * sizes[0])
    sizes = np.abs(terms)

    v = x.coefficients / radius
    v[0] = 0
    norms = x.norms / radius
    coefficients = np.zeros((basis.starts[min(basis.degree_of(v), 1) * basis.order + 1], *shape))
    coefficients[: len(v)] = v * terms[1]
    power, power_norms, dropped = v, norms, np.zeros(shape)
    for j in range(2, basis.order + 1 if len(v) > 1 else 0):
        # v^j is within `dropped` of `power`, as |v| <= 1.
        if j * basis.degree_of(v) > basis.order:
            dropped = dropped + basis.truncated(power_norms, norms)
        power = basis.product(power, v, (j - 1, 1))
        first = basis.starts[j]
        if basis.degree_of(v) > 1 and j < basis.order:
            power_norms = basis.norms(np.abs(power))
        coefficients[first : len(power)] += terms[j] * power[first:]
        own = own + sizes[j] * dropped
    coefficients[0] = terms[0]

    slope = weighted(np.arange(basis.order + 1.0), sizes)
    remainder = outward(own + slope * (x.remainder / radius + basis.rounding))
    blame = capped(own) * x.shares + capped(slope / radius * x.blame)
    return TaylorModel(basis, coefficients, remainder, blame), poor


def slopes(function: Function, span: Spans) -> Spans:
    """The range of the derivative. It is not finite where the function may fail to be analytic."""
    centre, radius = centre_and_radius(span.low, span.high)
    # The slope is read from a difference, which must not underflow.
    radius = np.maximum(radius, np.abs(centre) * 2.0**-40 + 2.0**-400)
    terms, _, error = expand(function, centre.ravel(), radius.ravel())
    spread = outward(weighted(np.arange(2.0, DEGREE + 1), np.abs(terms[2:])) + error)
    span = Spans.hull(terms[1] - spread, terms[1] + spread)
    return Spans.hull(span.low.reshape(radius.shape) / radius, span.high.reshape(radius.shape) / radius)


def hinge(x: TaylorModel, left_slope: float = 0.0) -> TaylorModel:
    """x where it is positive, and else `left_slope` x.

    Across the kink, max(x, 0) lies between s x and a parallel line, for any s in [0, 1].
    """
    low, high, bend = x.range.low, x.range.high, 1 - left_slope
    kinked = ~((low >= 0) | (high <= 0))
    share = np.where(kinked, np.clip(high / (high - low), 0, 1), low >= 0)
    gap = np.where(kinked, outward(np.maximum(-share * low, (1 - share) * high)) / 2, 0.0)
    error = abs(bend) * gap * SAFETY + (gamma(4) * (1 + 2 * abs(left_slope)) if left_slope else 0) * (
        x.size + x.remainder
    )
    return (x.scaled(left_slope + bend * share) + bend * gap).widened(error, x.shares)


def square_root(x: TaylorModel, smooth: TaylorModel, never_negative: bool = False) -> TaylorModel:
    """sqrt(max(x, 0)) between two lines, where that beats the model `smooth`.

    With `never_negative` it holds only at the points where x >= 0. For any s > 0, sqrt(x) - s x is concave there and at
    most 1 / 4s.
    """
    span = x.range
    low, high = np.maximum(span.low, 0), np.maximum(span.high, TINY)
    roots = np.sqrt(low), np.sqrt(high)
    slope = 1 / (roots[0] + roots[1])
    least = np.minimum(roots[0] - slope * low, roots[1] - slope * high) - gamma(8) * roots[1]
    most = np.maximum(0.25 / slope, 0.0 if never_negative else -slope * span.low) * SAFETY
    line = x.scaled(slope) + TaylorModel.of_spans(Spans(least, most), x.basis, x.shares)
    level = TaylorModel.of_spans(Spans.hull(*roots), x.basis, x.shares)
    return smooth.or_sharper(line).or_sharper(level)


def either(first: TaylorModel, second: TaylorModel, shares: Floats | None = None) -> TaylorModel:
    """Any function that lies between the two at each point."""
    gap = (first - second).range
    return (first + second).scaled(0.5).widened(np.maximum(-gap.low, gap.high) / 2, shares)


@dataclass(frozen=True)
class Derivative:
    """That of a function, where the function is analytic."""

    function: Function

    def series(self, x: arb_series) -> arb_series:
        """For an x of degree one."""
        longer = arb_series([x[0], x[1]], prec=x.prec + 1)
        series = self.function.series(longer)
        if not series[0].is_finite():
            raise Unbounded
        return series.derivative() / x[1]

    def interval(self, x: Interval) -> Interval:
        raise Unbounded
