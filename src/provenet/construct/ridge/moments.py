"""The Barron constant (Petersen and Zech, section 8.1 and Exercises 8.8 to 8.10)."""

import numpy as np
from flint import arb, fmpq

from provenet.construct.ridge.packets import NoClosedForm, Packet, Polynomial, as_packets
from provenet.construct.ridge.spectrum import Spectrum, from_packets, from_samples
from provenet.construct.targets.target import Target, TargetSource, read_target
from provenet.core.box import Ranges
from provenet.core.certificate import Certificate
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import whole_number
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import down, up


@proof_arithmetic()
def barron_constant(target: TargetSource, /, on: Ranges, *, order: int = 1) -> Certificate:
    """The integral of |w|^order over the Fourier transform of the target, with w the angular frequency.

    Order 1 is the constant C_f of Theorem 8.1, for sigmoids; order 2 is that of Klusowski and Barron, for ReLU. An
    affine part counts as the limit of long waves: its slope for order 1, and nothing for order 2.

    It is "proved" for sums of products of Gaussians and of sines and cosines of affine functions, in any dimension.
    For any other target in up to three variables it is "measured", on one smooth extension from the box.

    >>> constant = barron_constant("exp(-(x^2 + y^2)/2)", on={"x": (-1, 1), "y": (-1, 1)})
    >>> constant.basis, round(constant.lower, 6), round(constant.upper, 6)
    ('proved', 1.253314, 1.253314)
    """
    if not 1 <= whole_number(order, "order", least=0) <= 2:
        raise ProvenetError(f"order must be 1 or 2, not {order!r}")
    return analyse(read_target(target, on), int(order))[1]


@np.errstate(all="ignore")
def analyse(f: Target, order: int) -> tuple[Spectrum, Certificate]:
    try:
        if f.expression is None:
            raise NoClosedForm
        affine, packets = as_packets(f.expression)
    except NoClosedForm:
        spectrum = from_samples(f)
        value = float(spectrum.moments(order).sum() + (order == 1) * np.linalg.norm(spectrum.affine[:-1]))
        _require_small(value)
        method = f"a Fourier series of {len(spectrum.waves):,} terms for one smooth extension from the box"
        return spectrum, Certificate(
            quantity=f"the Barron constant of order {order} of one extension of f from the box, where f = {f.name}",
            lower=value,
            upper=value,
            basis="measured",
            domain=f.box,
            method=method,
        )
    moments = [_moment(packet, order) for packet in packets]
    slope = _square(affine).sqrt() if order == 1 else arb(0)
    total = sum((moment for moment, _ in moments), slope)
    _require_small(up(total))
    # Packets can cancel in part, so their sum is only an upper bound.
    exact = len(moments) <= 1 and all(sharp for _, sharp in moments)
    spectrum = from_packets(affine, packets, np.array(f.box.lower) / 2 + np.array(f.box.upper) / 2)
    return spectrum, Certificate(
        # Another extension from the box may have a smaller constant, so the lower bound is about this one only.
        quantity=f"the Barron constant of order {order} of f on all of R^{len(f.box)}, where f = {f.name}",
        lower=max(down(total), 0.0) if exact else 0.0,
        upper=up(total),
        basis="proved",
        domain=f.box,
        method="closed forms for Gaussians and waves, added up",
    )


def _require_small(constant: float) -> None:
    if not constant < 1e75:
        raise LimitError("the Barron constant is past the limit of 1e75; rescale the target")


def _moment(packet: Packet, order: int) -> tuple[arb, bool]:
    """A bound on one packet's constant, and whether it is attained."""
    frequency, spreads = _square(packet.wave), [_square(form) for form in packet.squares]
    amplitude, second = abs(packet.amplitude), sum(spreads, frequency)
    alone = frequency > 0 if not spreads else not packet.wave
    if order == 2 or not spreads:
        return amplitude * (second if order == 2 else second.sqrt()), bool(alone)
    if frequency == 0 and all(sum(map(len, form)) == 1 for form in packet.squares):
        # Along the axes and equally wide, |w| has a chi distribution (Exercise 8.10); unequal widths only lower it.
        n, widest = len(spreads), max(spread.upper() for spread in spreads)
        chi = arb(2).sqrt() * arb(fmpq(n + 1, 2)).gamma() / arb(fmpq(n, 2)).gamma()
        if all(spread > widest * (1 - 2.0**-50) for spread in spreads):
            return amplitude * chi * widest.union(widest * (1 - 2.0**-50)).sqrt(), bool(alone)
    return amplitude * second.sqrt(), False  # by Jensen's inequality


def _square(form: Polynomial) -> arb:
    """The squared length of an affine form's gradient, as a ball that does not reach below zero."""
    total = sum((arb(value) * value for monomial, value in form.items() if monomial), arb(0))
    return total.nonnegative_part()
