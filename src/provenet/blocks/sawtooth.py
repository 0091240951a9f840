"""Squares and products from sawtooth functions (Petersen and Zech, 7.1 to 7.3, after Yarotsky).

A layer may fold its interval into k parts instead of two. The numbers k are the radices, and their product M is the
number of equal pieces on which the square is interpolated.
"""

import math
from dataclasses import dataclass

from flint import fmpq

from provenet.blocks.block import Block
from provenet.blocks.circuit import Circuit, require_size
from provenet.blocks.forms import ONE, ZERO, Form, combine
from provenet.blocks.value import Value
from provenet.formula.expression import Expr, multiply, variable

Radices = tuple[int, ...]

MOST_FOLDS = 64


def square_error(width: fmpq, radices: Radices) -> fmpq:
    """On a piece of length h the best line misses x^2 by h^2 / 8.

    >>> square_error(fmpq(1), (2, 2, 2))
    1/512
    """
    return (width / math.prod(radices)) ** 2 / 8


def _arch(circuit: Circuit, t: Form, radices: Radices) -> tuple[Form, Form, list[int]]:
    """For t in [0, 1], the interpolant of t(1 - t) on M pieces, t again as the first layer holds it, and the folds.

    With the tooth z that runs from 0 to 1 and back on k pieces, t(1 - t) = its interpolant + z(1 - z) / k^2.
    """
    if len(radices) > MOST_FOLDS or min(radices, default=2) < 2:
        raise ValueError("radices out of range")
    require_size(sum(radices))
    parts, folds, again, scale, pending = [], [], t, ONE, ZERO
    for index, radix in enumerate(radices):
        knots = [fmpq(k, radix) for k in range(radix + 1)]
        tooth, arch = [fmpq(k % 2) for k in range(radix + 1)], [knot * (1 - knot) for knot in knots]
        t, carried, interpolant = circuit.hinges(t, knots, [tooth, knots, arch])
        folds.append(circuit.newest)
        again = again if index else carried
        parts.append((pending, carried))
        # With two pieces the interpolant is z/4, and the next layer holds z in a single neuron.
        deferred = radix == 2 and index + 1 < len(radices)
        pending = scale / 4 if deferred else ZERO
        parts.append((ZERO if deferred else scale, interpolant))
        scale = scale / radix**2
    return combine(parts), again, folds


def square(circuit: Circuit, u: Value, radices: Radices, pack: bool) -> Value:
    """u^2 = low^2 + (low + high)(u - low) - width^2 t(1 - t), where t = (u - low) / width."""
    low, high, width = u.low, u.high, u.high - u.low
    own = square_error(width, radices)
    form, folds = Form(constant=low**2), list[int]()
    if width:
        source = circuit.pack(u, radices[0]) if pack and radices else u
        arch, t, folds = _arch(circuit, combine([(1 / width, source.form)], -low / width), radices)
        form = combine([((low + high) * width, t), (-(width**2), arch)], low**2 - own)
    least = max(low, -high, ZERO) ** 2
    value = Value(form, least - own, u.magnitude**2 - own, own + (2 * u.magnitude + u.error) * u.error)
    return value.by("square", low=low, high=high, folds=folds)


def product_error(first_width: fmpq, second_width: fmpq, radices: Radices) -> fmpq:
    """The two squares err in the same direction, so their difference errs no more than one of them."""
    return first_width * second_width / (4 * math.prod(radices) ** 2)


def product(circuit: Circuit, a: Value, b: Value, radices: Radices, pack: bool) -> Value:
    """With a and b scaled to s and t in [0, 1], p = (s + t)/2 and q = (s - t + 1)/2, st = p - 1/4 - p(1-p) + q(1-q)."""
    a_width, b_width = a.high - a.low, b.high - b.low
    own = product_error(a_width, b_width, radices)
    p_folds = q_folds = list[int]()
    if own == 0:
        form = combine([(b.low, a.form)] if a_width else [(a.low, b.form)])
    else:
        sources = [circuit.pack(v, 2 * radices[0]) if pack and radices else v for v in (a, b)]
        layer = max(v.form.layer for v in sources)
        s, t = (
            combine([(1 / (v.high - v.low), circuit.align(v.form, layer))], v.low / (v.low - v.high)) for v in sources
        )
        half = fmpq(1, 2)
        p_arch, p, p_folds = _arch(circuit, combine([(half, s), (half, t)]), radices)
        q_arch, q, q_folds = _arch(circuit, combine([(half, s), (-half, t)], half), radices)
        s, t = combine([(ONE, p), (ONE, q)], -half), combine([(ONE, p), (-ONE, q)], half)
        st = combine([(ONE, p), (-ONE, p_arch), (ONE, q_arch)], -half / 2)
        form = combine([(a_width * b_width, st), (a_width * b.low, s), (b_width * a.low, t)], a.low * b.low)
    corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
    inherited = a.magnitude * b.error + b.magnitude * a.error + a.error * b.error
    value = Value(form, min(corners) - own, max(corners) + own, own + inherited)
    return value.by("product", ranges=[[a.low, a.high], [b.low, b.high]], folds=[p_folds, q_folds])


@dataclass(frozen=True)
class Square(Block):
    kind = "square"
    radices: Radices
    pack: bool

    def meaning(self) -> Expr:
        return multiply([(variable(0), 2)])

    def emit(self, circuit: Circuit, *args: Value) -> Value:
        (u,) = args
        return square(circuit, u, self.radices, self.pack)


@dataclass(frozen=True)
class Product(Block):
    kind = "product"
    radices: Radices
    pack: bool

    def meaning(self) -> Expr:
        return multiply([(variable(0), 1), (variable(1), 1)])

    def emit(self, circuit: Circuit, *args: Value) -> Value:
        a, b = args
        return product(circuit, a, b, self.radices, self.pack)
