"""The elementary functions, each with its rules for intervals, derivatives, Taylor series and plain floats.

sqrt, asin and acos clamp their argument into their domain. That changes nothing where a formula is real, and lets
an enclosure that strays just outside go on. Whether the formula is real is decided in `provenet.formula.domain`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from flint import arb, arb_series
from numpy.typing import NDArray

from provenet.numerics.interval import Interval, Unbounded

_ONE = Interval.of(1)


@dataclass(frozen=True)
class Function:
    """`slope(x, y)` encloses the derivative on x, given the enclosure y of the value there.

    `series` may give coefficients that are not finite, and does so wherever the function is not analytic.
    """

    interval: Callable[[Interval], Interval]
    slope: Callable[[Interval, Interval], Interval]
    series: Callable[[arb_series], arb_series]
    sample: Callable[[NDArray[np.float64]], NDArray[np.float64]]


def _monotone(function: Callable[[arb], arb]) -> Callable[[Interval], Interval]:
    return lambda x: Interval.hull(function(x.low), function(x.high))


def _may_contain(x: Interval, phase: float, period: int) -> bool:
    """Whether x may hold (phase + k period) pi for an integer k."""
    first, last = ((end / arb.pi() - phase) / period for end in (x.low, x.high))
    return not first.lower().ceil() > last.upper()


def _wave(function: Callable[[arb], arb], crest: float) -> Callable[[Interval], Interval]:
    def enclose(x: Interval) -> Interval:
        extremes = [arb(value) for value, phase in ((1, crest), (-1, crest + 1)) if _may_contain(x, phase, 2)]
        return Interval.hull(function(x.low), function(x.high), *extremes).clamp(-1, 1)

    return enclose


def _tan(x: Interval) -> Interval:
    if _may_contain(x, 0.5, 1):
        raise Unbounded
    return Interval.hull(x.low.tan(), x.high.tan())


def _exp(x: Interval) -> Interval:
    return Interval(x.low.exp(), x.high.exp()).clamp(0)


def _sqrt(x: Interval) -> Interval:
    return _monotone(arb.sqrt)(x.clamp(0))


def _sigmoid(x: arb) -> arb:
    return 1 / (1 + (-x).exp()) if x >= 0 else x.exp() / (1 + x.exp())


def _sigmoid_series(x: arb_series) -> arb_series:
    # The exponential of a wide ball is usable only where it is small.
    return (1 + (-x).exp()).inv() if x[0].mid() >= 0 else 1 - (1 + x.exp()).inv()


def _sign(x: Interval) -> Interval:
    return _ONE if x.low >= 0 else -_ONE if x.high <= 0 else Interval.of(-1, 1)


def _sample_erf(x: NDArray[np.float64]) -> NDArray[np.float64]:
    from scipy.special import erf

    return erf(x)


_sin, _cos = _wave(arb.sin, 0.5), _wave(arb.cos, 0)
_sinh = _monotone(arb.sinh)


def _cosh(x: Interval) -> Interval:
    return _monotone(arb.cosh)(abs(x))


FUNCTIONS = {
    "exp": Function(_exp, lambda x, y: y, arb_series.exp, np.exp),
    "log": Function(_monotone(arb.log), lambda x, y: x**-1, arb_series.log, np.log),
    "sqrt": Function(_sqrt, lambda x, y: y.scaled(2) ** -1, arb_series.sqrt, lambda x: np.sqrt(np.maximum(x, 0))),
    "sin": Function(_sin, lambda x, y: _cos(x), arb_series.sin, np.sin),
    "cos": Function(_cos, lambda x, y: -_sin(x), arb_series.cos, np.cos),
    "tan": Function(_tan, lambda x, y: _ONE + y**2, arb_series.tan, np.tan),
    "asin": Function(
        lambda x: _monotone(arb.asin)(x.clamp(-1, 1)),
        lambda x, y: _sqrt(_ONE - x**2) ** -1,
        arb_series.asin,
        lambda x: np.arcsin(np.clip(x, -1, 1)),
    ),
    "acos": Function(
        lambda x: _monotone(arb.acos)(x.clamp(-1, 1)),
        lambda x, y: -(_sqrt(_ONE - x**2) ** -1),
        arb_series.acos,
        lambda x: np.arccos(np.clip(x, -1, 1)),
    ),
    "atan": Function(_monotone(arb.atan), lambda x, y: (_ONE + x**2) ** -1, arb_series.atan, np.arctan),
    "sinh": Function(_sinh, lambda x, y: _cosh(x), lambda x: (x.exp() - (-x).exp()) / 2, np.sinh),
    "cosh": Function(_cosh, lambda x, y: _sinh(x), lambda x: (x.exp() + (-x).exp()) / 2, np.cosh),
    "tanh": Function(
        lambda x: _monotone(arb.tanh)(x).clamp(-1, 1),
        lambda x, y: _ONE - y**2,
        lambda x: 2 * _sigmoid_series(2 * x) - 1,
        np.tanh,
    ),
    "erf": Function(
        lambda x: _monotone(arb.erf)(x).clamp(-1, 1),
        lambda x, y: _exp(-(x**2)) * Interval.of(2 / arb.const_sqrt_pi()),
        arb_series.erf,
        _sample_erf,
    ),
    "sigmoid": Function(
        lambda x: _monotone(_sigmoid)(x).clamp(0, 1),
        lambda x, y: y * (_ONE - y),
        _sigmoid_series,
        lambda x: (1 + np.tanh(x / 2)) / 2,
    ),
    "abs": Function(abs, lambda x, y: _sign(x), lambda x: x * arb.nan(), np.abs),
}
