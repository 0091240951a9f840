"""The range of each function of one argument on an interval, and that of its slope."""

from collections.abc import Callable

from flint import arb, fmpq

from .intervals import Interval, Unbounded, hull

ONE, UNIT = Interval.of(1), Interval.of(-1, 1)
# Where the argument is clamped to: the least and the greatest value, if there is one.
DOMAINS = {"sqrt": (0, None), "asin": (-1, 1), "acos": (-1, 1), "acosh": (1, None)}
# Each is monotone on the one interval on which it has a value. Elsewhere Arb gives no finite ball.
MONOTONE = {"exp", "log", "sqrt", "asin", "acos", "atan", "sinh", "tanh", "asinh", "acosh", "atanh", "erf", "lambertw"}


def image(name: str, x: Interval) -> Interval:
    """The range of a function, with its argument clamped. It raises `Unbounded` at a pole or a logarithm of 0."""
    if name in DOMAINS:
        x = clamped(x, *DOMAINS[name])
    if name in MONOTONE:
        found = _at_ends(getattr(arb, name), x)
        if name in ("tanh", "erf"):
            return found & UNIT
        return clamped(found, 0, None) if name in ("exp", "sqrt", "acos", "acosh") else found
    return _IMAGES[name](x)


def clamped(x: Interval, least: int, most: int | None) -> Interval:
    return Interval.of(*(max(least, end if most is None else min(end, most)) for end in (x.low, x.high)))


def real_power(base: Interval, exponent: Interval) -> Interval:
    """It is monotone in each argument, so its extremes lie at corners.

    A negative base has a power if the exponent is whole, as sqrt(4) is. So it is clamped only where that is ruled out.
    """
    if exponent.low > 0 and (base.low >= 0 or exponent.low.ceil() > exponent.high):
        base = clamped(base, 0, None)
    elif base.low <= 0:
        raise Unbounded
    corners = [(a, b) for a in {base.low, base.high} for b in {exponent.low, exponent.high}]
    found = hull(Interval.of(a) if a in (0, 1) else Interval.around(arb(a) ** arb(b)) for a, b in corners)
    return clamped(found, 0, None)


def _at_ends(function: Callable[[arb], arb], x: Interval) -> Interval:
    return hull(Interval.around(function(arb(end))) for end in ((x.low,) if x.low == x.high else (x.low, x.high)))


def _may_meet(x: Interval, phase: fmpq, period: int) -> bool:
    """Whether (phase + k * period) * pi may lie in x for a whole k."""
    turns = _at_ends(lambda end: (end / arb.pi() - phase) / period, x)
    return bool(turns.low.ceil() <= turns.high)


def _wave(function: Callable[[arb], arb], peak: fmpq, x: Interval) -> Interval:
    extremes = [Interval.of(value) for value, phase in ((1, peak), (-1, peak + 1)) if _may_meet(x, phase, 2)]
    return hull([_at_ends(function, x), *extremes]) & UNIT


def _tan(x: Interval) -> Interval:
    if _may_meet(x, fmpq(1, 2), 1):
        raise Unbounded
    return _at_ends(arb.tan, x)


def _cbrt(x: Interval) -> Interval:
    return _at_ends(lambda end: end if end.is_zero() else end.sgn() * abs(end).root(3), x)


def _sinc(x: Interval) -> Interval:
    """It is even, and falls on [0, 4]."""
    x = abs(x)
    near = [_at_ends(arb.sinc, clamped(x, 0, 4))] if x.low <= 4 else []
    far = [image("sin", clamped(x, 4, None)) * clamped(x, 4, None) ** -1] if x.high > 4 else []
    return hull(near + far) & UNIT


def _secant(rise: Callable[[arb], arb], x: Interval) -> Interval:
    """rise(x) / x, and 1 at 0. For a convex or concave function that is monotone."""
    return _at_ends(lambda end: arb(1) if end.is_zero() else rise(end) / end, x)


def _secant_slope(x: Interval, y: Interval, rate: Interval, bend: Callable[[Interval], Interval]) -> Interval:
    """The slope of y = (h(x) - h(0)) / x, given h' and h''. It is half of h'' at some point between 0 and x."""
    near = bend(Interval.of(0, x.low, x.high)) * fmpq(1, 2)
    return near if 0 in x else near & ((rate - y) * x**-1)


def _digamma(x: Interval) -> Interval:
    """It increases between its poles, which are those of gamma."""
    if x.low.ceil() <= min(x.high, 0):
        raise Unbounded
    return _at_ends(arb.digamma, x)


def _lgamma(x: Interval) -> Interval:
    """It is convex between poles: below its greater end, and above its tangents."""
    slope = _digamma(x)
    ends = _at_ends(lambda end: end.lgamma() if end > 0 else abs(end.gamma()).log(), x)
    return Interval(ends.low + slope.low * x.width, ends.high) if 0 in slope else ends


def _gamma(x: Interval) -> Interval:
    if 0 not in _digamma(x):
        return _at_ends(arb.gamma, x)
    return image("exp", _lgamma(x)) * (1 if x.low > 0 or x.low.floor() % 2 == 0 else -1)


_IMAGES: dict[str, Callable[[Interval], Interval]] = {
    "abs": abs,
    "floor": lambda x: Interval.of(x.low.floor(), x.high.floor()),
    "cbrt": _cbrt,
    "sin": lambda x: _wave(arb.sin, fmpq(1, 2), x),
    "cos": lambda x: _wave(arb.cos, fmpq(0), x),
    "tan": _tan,
    "sinc": _sinc,
    "exprel": lambda x: _secant(arb.expm1, x),
    "logrel": lambda x: _secant(arb.log1p, x),
    "cosh": lambda x: clamped(_at_ends(arb.cosh, abs(x)), 1, None),
    "gamma": _gamma,
    "lgamma": _lgamma,
}


def _flat(y: Interval) -> Interval:
    if y.width:
        raise Unbounded
    return Interval.of(0)


# The slope on x, where the function's range is y. Where a clamp may act, each divides by an interval that holds 0.
SLOPES: dict[str, Callable[[Interval, Interval], Interval]] = {
    "abs": lambda x, y: ONE if x.low >= 0 else -ONE if x.high <= 0 else UNIT,
    "floor": lambda x, y: _flat(y),
    "exp": lambda x, y: y,
    "log": lambda x, y: x**-1,
    "sqrt": lambda x, y: (y * 2) ** -1,
    "cbrt": lambda x, y: (y**2 * 3) ** -1,
    "sin": lambda x, y: image("cos", x),
    "cos": lambda x, y: -image("sin", x),
    "tan": lambda x, y: y**2 + 1,
    "sinc": lambda x, y: _secant_slope(x, y, image("cos", x), lambda t: -image("sin", t)),
    "exprel": lambda x, y: _secant_slope(x, y, image("exp", x), lambda t: image("exp", t)),
    "logrel": lambda x, y: _secant_slope(x, y, (x + 1) ** -1, lambda t: -((t + 1) ** -2)),
    "asin": lambda x, y: image("sqrt", ONE - x**2) ** -1,
    "acos": lambda x, y: -(image("sqrt", ONE - x**2) ** -1),
    "atan": lambda x, y: (x**2 + 1) ** -1,
    "sinh": lambda x, y: image("cosh", x),
    "cosh": lambda x, y: image("sinh", x),
    "tanh": lambda x, y: ONE - y**2,
    "asinh": lambda x, y: image("cosh", y) ** -1,
    "acosh": lambda x, y: image("sinh", y) ** -1,
    "atanh": lambda x, y: (ONE - x**2) ** -1,
    "erf": lambda x, y: image("exp", -(x**2)) * Interval.around(2 / arb.pi().sqrt()),
    "gamma": lambda x, y: y * _digamma(x),
    "lgamma": lambda x, y: _digamma(x),
    "lambertw": lambda x, y: (image("exp", y) * (y + 1)) ** -1,
}
