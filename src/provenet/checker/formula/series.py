"""Taylor's theorem for an expression in one variable, with Arb's power series."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from math import prod
from threading import RLock

from flint import arb, arb_poly, arb_series, ctx

from ..outcome import expect
from .enclosures import Ranges, contenders, deciding, ranges_of
from .expression import Expression
from .intervals import Interval, Unbounded

DEGREE = 8
TERMS = DEGREE + 2
_CAP_LOCK = RLock()  # The cap is one setting for all threads.


@contextmanager
def series_terms(count: int) -> Iterator[None]:
    """Let Arb keep at least this many terms of each series."""
    with _CAP_LOCK:
        before, ctx.cap = ctx.cap, max(ctx.cap, count)
        try:
            yield
        finally:
            ctx.cap = before


def coefficient(s: arb_series, k: int) -> arb:
    """Arb itself would give 0 for one that it has cut off."""
    expect(k < s.prec, "another thread lowered flint.ctx.cap during the check")
    return s[k]


def _sign(s: arb_series) -> int:
    if not (s[0] > 0 or s[0] < 0):
        raise Unbounded
    return 1 if s[0] > 0 else -1


def _positive(s: arb_series) -> arb_series:
    return s * _sign(s)


def _inverse(s: arb_series) -> arb_series:
    return _positive(s).inv() * _sign(s)


def _by_slope(s: arb_series, value: arb, slope: arb_series) -> arb_series:
    return (s.derivative() * slope).integral() + value


def _secant(h: Callable[[arb_series], arb_series], s: arb_series) -> arb_series:
    """h(s) / s, where h(0) = 0. By Hermite and Genocchi, coefficient k is h's k + 1 somewhere between 0 and s[0]."""
    n = min(s.prec, ctx.cap)
    x = arb_series([s[0], 1], n)
    with series_terms(n + 1):
        between = h(arb_series([s[0].union(arb(0)), 1], n + 1))
    terms = [coefficient(between, k + 1) for k in range(n)]
    if s[0] > 0 or s[0] < 0:
        quotient = _finite(h(x) * _inverse(x))
        pairs = ((term, coefficient(quotient, k)) for k, term in enumerate(terms))
        terms = [term if term.is_finite() and term.rad() < other.rad() else other for term, other in pairs]
    step = arb_series([0, *s.coeffs()[1:]], n)
    return reduce(lambda value, term: value * step + term, reversed(terms), arb_series([], n))


_SERIES: dict[str, Callable[[arb_series], arb_series]] = {
    "inverse": _inverse,
    "abs": _positive,
    "sinc": lambda s: _secant(arb_series.sin, s),
    "exprel": lambda s: _secant(lambda x: x.exp() - 1, s),
    "logrel": lambda s: _secant(lambda x: (x + 1).log(), s),
    "cbrt": lambda s: (_positive(s).log() / 3).exp() * _sign(s),
    "sinh": lambda s: (s.exp() - (-s).exp()) / 2,
    "cosh": lambda s: (s.exp() + (-s).exp()) / 2,
    "tanh": lambda s: 2 * _inverse(1 + (-2 * s).exp()) - 1 if s[0].mid() > 0 else 1 - 2 * _inverse(1 + (2 * s).exp()),
    "asinh": lambda s: _by_slope(s, s[0].asinh(), (s * s + 1).rsqrt()),
    "acosh": lambda s: _by_slope(s, s[0].acosh(), ((s - 1) * (s + 1)).rsqrt()),
    "atanh": lambda s: ((1 + s).log() - (1 - s).log()) / 2,
    "lgamma": lambda s: s.lgamma() if s[0] > 0 else _positive(s.gamma()).log(),
}


def series_of(name: str, s: arb_series) -> arb_series:
    """A function other than `floor`, or "inverse", of a series. It is `Unbounded` unless analytic on the ball s[0]."""
    return _finite(_SERIES[name](s) if name in _SERIES else getattr(s, name)())


def _finite(s: arb_series) -> arb_series:
    if not all(term.is_finite() for term in s.coeffs()):
        raise Unbounded
    return s


def _series(node: Expression, ranges: Ranges, known: dict[Expression, arb_series]) -> arb_series:
    chosen = contenders(node, ranges) if node.op == "max" else deciding(node, ranges)
    args = [known[arg] for arg in chosen]
    match node.op:
        case "sum":
            return sum((arg * arb(w) for arg, w in zip(args, node.data[1:], strict=True)), arb(node.data[0]))
        case "product":
            return prod((arg if p > 0 else _inverse(arg)) ** abs(p) for arg, p in zip(args, node.data, strict=True))
        case "power":
            return (series_of("log", args[0]) * args[1]).exp()
        case "max" | "case" if len(args) == 1:
            return args[0]
        case "abs" if ranges[node.args[0]].low >= 0 or ranges[node.args[0]].high <= 0:
            return args[0] if ranges[node.args[0]].low >= 0 else -args[0]
        case "max" | "case" | "abs" | "floor":
            raise Unbounded
    return series_of(node.op, args[0])


def taylor(order: list[Expression], cell: Interval) -> arb_poly | None:
    """Balls for coefficients, such that at each x of [-1, 1] the polynomial holds the last node at middle + radius * x.

    A node that may not be analytic is taken as a constant ball that holds all its values. At each point the expression
    then agrees with an analytic member of the enclosed family, and Lagrange's remainder holds for each member.
    """
    ranges, root = ranges_of(order, [cell]), order[-1]
    if root not in ranges:
        return None
    middle, radius = arb((cell.low + cell.high) / 2), arb(cell.width / 2)
    at_middle: dict[Expression, arb_series] = {}
    on_cell: dict[Expression, arb_series] = {}
    with series_terms(TERMS):
        for node in ranges:
            pair = [arb_series([ranges[node].ball()], TERMS)] * 2
            if node.op == "variable":
                pair = [arb_series([middle, radius], TERMS), arb_series([cell.ball(), radius], TERMS)]
            elif node.variables:
                with suppress(Unbounded):
                    pair = [_finite(_series(node, ranges, known)) for known in (at_middle, on_cell)]
            at_middle[node], on_cell[node] = pair
        remainder = on_cell[root][DEGREE + 1].abs_upper()
        if remainder > arb(ranges[root].width) or min(at_middle[root].prec, on_cell[root].prec) < TERMS:
            return arb_poly([ranges[root].ball()])
        return arb_poly([at_middle[root][k] for k in range(DEGREE + 1)]) + arb(0, remainder)
