"""Functions of Taylor models. Arb gives a polynomial that is near the function on the span of its argument."""

from collections.abc import Callable
from functools import cache, lru_cache
from itertools import zip_longest

import numpy as np
from flint import arb, arb_mat, arb_series, ctx

from ..formula.functions import image, real_power
from ..formula.intervals import BITS, Interval, Unbounded
from ..formula.series import series_of, series_terms
from .models import Model
from .spans import Span, padded

NODES = 10
Function = str | Interval  # A name, or the exponent of a real power.


def composed(function: Function, z: Model, span: Span | None = None) -> Model:
    """The function of z. Its `span` comes from Arb too, unless it is given."""
    # Spans are rounded outward to a few bits of their width, so that many cells share one polynomial.
    width = np.maximum(z.span.high - z.span.low, np.maximum(z.span.size * 2.0**-40, 2.0**-500))
    step = np.ldexp(1.0, np.frexp(width)[1] - 4)
    low, high = (np.floor(z.span.low / step) * step), (np.ceil(z.span.high / step) * step)
    wider = Span(np.minimum(low, z.span.low), np.maximum(high, z.span.high))
    order = z.basis.order
    found = _each(lambda *ends: _polynomial(function, order, *ends), wider, order + 2)
    if span is None:
        span = image_of(function, wider.where(np.isfinite(found[0]), z.span))
    middle, radius = wider.ball()
    return ((z - middle) * Span.of(radius).inverse()).polynomial(found[1:], found[0], span)


def image_of(function: Function, z: Span) -> Span:
    return Span(*_each(lambda *ends: _image(function, *ends), z, 2))


def _each(rule: Callable[[float, float], list[float]], z: Span, count: int) -> np.ndarray:
    """The `count` results of a rule for each distinct span, along a new first axis. They are NaN if it has none."""
    ends = np.stack([z.low, z.high], axis=-1).astype(float, order="C")
    distinct, places = np.unique(ends.view(complex).ravel(), return_inverse=True)
    table = np.full((len(distinct), count), np.nan)
    for k in np.flatnonzero(np.isfinite(distinct)):
        table[k] = rule(float(distinct[k].real), float(distinct[k].imag)) or np.nan
    return table.T[:, places.reshape(ends.shape[:-1])]


@lru_cache(2**16)
def _image(function: Function, low: float, high: float) -> list[float]:
    x = Interval.of(low, high)
    try:
        found = Span.of(image(function, x) if isinstance(function, str) else real_power(x, function))
    except Unbounded:
        return []
    return [found.low, found.high]


@lru_cache(2**16)
def _polynomial(function: Function, degree: int, low: float, high: float) -> list[float]:
    """A bound on the error, and then the coefficients in v, for the function at middle + radius v with |v| <= 1.

    The interpolant at n of Chebyshev's nodes is off by at most 2^(1 - n) times Taylor's coefficient n somewhere. Its
    Chebyshev series is then cut off after the degree.
    """
    middle, radius = (arb(float(part)) for part in Span(low, high).ball())
    nodes, matrix = _chebyshev(degree)
    try:
        with series_terms(NODES + 1):
            parts = [middle + radius * arb(centre, 0.25) for centre in (-0.75, -0.25, 0.25, 0.75)]
            last = [_series(function, arb_series([part, radius], NODES + 1))[NODES] for part in parts]
            values = [[_series(function, arb_series([middle + radius * node], 1))[0]] for node in nodes]
    except Unbounded:
        return []
    exact = (matrix * arb_mat(values)).entries()
    coefficients = [float(c) for c in exact[: degree + 1]]
    error = max(term.abs_upper() for term in last) / 2 ** (NODES - 1)
    error += sum(abs(c - near) for c, near in zip_longest(exact, coefficients, fillvalue=0))
    return [float(padded(float(error.upper()))), *coefficients]


def _series(function: Function, s: arb_series) -> arb_series:
    """It is `Unbounded` unless the function is analytic on the ball s[0]."""
    if isinstance(function, Interval):
        return series_of("exp", series_of("log", s) * function.ball())
    if function == "floor":
        raise Unbounded
    return s * series_of("rsqrt", s * s + 1) if function == "isru" else series_of(function, s)


@cache
def _chebyshev(degree: int) -> tuple[list[arb], arb_mat]:
    """The nodes, and the matrix from values at them to coefficients: of v^k up to the degree, and then of T_k(v)."""
    with ctx.workprec(BITS):
        nodes = [(arb(2 * k + 1) / (2 * NODES)).cos_pi() for k in range(NODES)]
        basis = [[node**k if k <= degree else node.chebyshev_t(k) for k in range(NODES)] for node in nodes]
        return nodes, arb_mat(basis).inv()


def inverse(z: Model) -> Model:
    return composed("inverse", z, z.span.inverse())


def root(z: Model) -> Model:
    """The square root of the positive part."""
    return composed("sqrt", z, z.span.root())
