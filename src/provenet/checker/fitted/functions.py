"""Functions of Taylor models, by a polynomial that is near the function on the span of its argument.

The interpolant at n of Chebyshev's nodes is off by at most 2^(1 - n) times Taylor's coefficient n somewhere. Its
Chebyshev series is then cut off after the models' order. Arb works that out for any function, one span at a time.
On a quick try, NumPy does so for the `ALGEBRAIC` ones, on all spans at once but with fewer digits.
"""

from collections.abc import Callable
from functools import cache, lru_cache, partial, reduce
from itertools import zip_longest
from operator import mul

import numpy as np
from flint import arb, arb_mat, arb_series, ctx

from ..formula.functions import image, real_power
from ..formula.intervals import BITS, Interval, Unbounded
from ..formula.series import coefficient, series_of, series_terms
from .models import Model
from .spans import Span, padded

NODES = 10
Function = str | Interval  # A name, or the exponent of a real power.
# The function, and a and d for which its Taylor coefficient 10 is at most |a / d^10| in size. For the root, that has
# the factor binomial(1/2, 10). The slope of isru generates Gegenbauer's C(9, 3/2), which is at most 55 in size.
ALGEBRAIC: dict[Function, tuple[Callable[[Span], Span], Callable[[Span], tuple[Span, Span]]]] = {
    "inverse": (Span.inverse, lambda z: (z.inverse(), z)),
    "sqrt": (Span.root, lambda z: (z.root() * 0.0093, z)),
    "isru": (Span.isru, lambda z: ((z.square() + 1).inverse() * 5.5, (z.square() + 1).root())),
}


def composed(function: Function, z: Model, span: Span | None = None) -> Model:
    """The function of z. Its `span` comes from Arb, unless it is given."""
    # Spans are rounded outward to a few bits of their width, so that many cells share one polynomial.
    bits = 1 if z.basis.quick and z.basis.order <= 2 else 4
    width = np.maximum(z.span.high - z.span.low, np.maximum(z.span.size * 2.0**-40, 2.0**-500))
    step = np.ldexp(1.0, np.frexp(width)[1] - bits)
    low, high = (np.floor(z.span.low / step) * step), (np.ceil(z.span.high / step) * step)
    wider = Span(np.minimum(low, z.span.low), np.maximum(high, z.span.high))
    source = _by_numpy if z.basis.quick and function in ALGEBRAIC else _by_arb
    found = _shared(partial(source, function, z.basis.order), wider)
    if span is None:
        span = image_of(function, wider.where(np.isfinite(found[0]), z.span))
    middle, radius = wider.ball()
    return ((z - middle) * Span.of(radius).inverse()).polynomial(found[1:], found[0], span)


def image_of(function: Function, z: Span) -> Span:
    return Span(*_shared(lambda z: _one_by_one(partial(_image, function), z.low, z.high, 2), z))


def _shared(rule: Callable[[Span], np.ndarray], z: Span) -> np.ndarray:
    """The results of a rule along a new first axis. It sees each distinct span once."""
    ends = np.stack([z.low, z.high], axis=-1).astype(float, order="C")
    distinct, places = np.unique(ends.view(complex).ravel(), return_inverse=True)
    return rule(Span(distinct.real, distinct.imag)).take(places.reshape(ends.shape[:-1]), axis=1)


def _one_by_one(rule: Callable[[float, float], list[float]], a: np.ndarray, b: np.ndarray, count: int) -> np.ndarray:
    """The `count` results of a rule for each pair, as a column. They are NaN if it has none."""
    table = np.full((count, len(a)), np.nan)
    for k in np.flatnonzero(np.isfinite(a) & np.isfinite(b)):
        table[:, k] = rule(float(a[k]), float(b[k])) or np.nan
    return table


@lru_cache(2**16)
def _image(function: Function, low: float, high: float) -> list[float]:
    x = Interval.of(low, high)
    try:
        found = Span.of(image(function, x) if isinstance(function, str) else real_power(x, function))
    except Unbounded:
        return []
    return [found.low, found.high]


def _by_numpy(function: Function, degree: int, z: Span) -> np.ndarray:
    """A bound on the error, and then the coefficients in v, for the function at middle + radius v with |v| <= 1."""
    (values_at, sizes), (middle, radius) = ALGEBRAIC[function], z.ball()
    nodes, matrix, slack = _chebyshev_in_floats(degree)
    values = values_at(nodes * radius + middle)
    exact = values.mapped(matrix).widened(padded(slack @ values.size))
    coefficients, radii = exact[: degree + 1].ball()
    a, d = sizes(Span.of(middle).widened(radius))
    last = reduce(mul, [d.inverse() * radius] * NODES, a).size
    error = last / 2 ** (NODES - 1) + radii.sum(axis=0) + exact[degree + 1 :].size.sum(axis=0)
    return np.vstack([padded(error), coefficients])


def _by_arb(function: Function, degree: int, z: Span) -> np.ndarray:
    """As `_by_numpy`."""
    return _one_by_one(partial(_polynomial, function, degree), *z.ball(), degree + 2)


@lru_cache(2**16)
def _polynomial(function: Function, degree: int, *ball: float) -> list[float]:
    (middle, radius), (nodes, matrix) = map(arb, ball), _chebyshev(degree)
    try:
        with series_terms(NODES + 1):
            parts = [middle + radius * arb(centre, 0.25) for centre in (-0.75, -0.25, 0.25, 0.75)]
            last = [coefficient(_series(function, arb_series([part, radius], NODES + 1)), NODES) for part in parts]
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


@cache
def _chebyshev_in_floats(degree: int) -> tuple[Span, np.ndarray, np.ndarray]:
    """The nodes as a column, the middles of the matrix's entries, and their radii."""
    nodes, matrix = _chebyshev(degree)
    with ctx.workprec(BITS):
        ends = Span.of_all([Interval.around(ball) for ball in nodes + matrix.entries()])
    middles, radii = ends[NODES:].ball()
    return ends[:NODES, None], middles.reshape(NODES, NODES), radii.reshape(NODES, NODES)


def inverse(z: Model) -> Model:
    return composed("inverse", z, z.span.inverse())


def root(z: Model) -> Model:
    """The square root of the positive part."""
    return composed("sqrt", z, z.span.root())
