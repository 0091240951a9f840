"""One neuron that approximates any function, with an activation that lists all polynomials (Proposition 3.19).

On [2i, 2i + 1] the activation is polynomial number i, and in between it is linear. The bits of i after its leading
one are Elias gamma codes: of a scale s, then of integers c_0, c_1, ... They stand for the sum of
c_k 2^-s T_k(2t - 1), and such sums are dense in C([0, 1]). Bits left over are ignored; below 2, i stands for zero.
"""

import math
import numbers
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebval
from numpy.typing import ArrayLike
from scipy.fft import dct

from provenet.construct.targets.distance import Approximant, sup_distance
from provenet.construct.targets.target import Target, TargetSource, read_target
from provenet.core import limits
from provenet.core.box import Ranges
from provenet.core.certificate import Certificate
from provenet.core.errors import LimitError, ProvenetError, ToleranceError
from provenet.core.options import read_tolerance
from provenet.core.printing import format_up
from provenet.network.points import as_batch
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import SAFETY, TINY, UNIT_ROUNDOFF, gamma

MOST_TERMS = 2048


@dataclass(frozen=True)
class SuperexpressiveNeuron:
    """x -> activation(weight x + bias), with exact rational parameters. The activation is the same for every target.

    It is not a `Network` and cannot be saved as one: the bias spells out a polynomial, and once it has more than 52
    bits, a float64 sum with it forgets x. A call evaluates in rationals and rounds once, at the end.
    """

    weight: Fraction
    bias: Fraction = field(repr=False)
    certificate: Certificate = field(repr=False)

    @staticmethod
    def activation(z: Fraction | float) -> Fraction:
        """The continuous function of Proposition 3.19, exactly."""
        if not (isinstance(z, numbers.Rational) or (isinstance(z, float) and math.isfinite(z))):
            raise ProvenetError(f"the activation takes one finite number, not {z!r}")
        i, t = divmod(Fraction(z), 2)
        if t <= 1:
            return _polynomial(i, t)
        return (2 - t) * _polynomial(i, Fraction(1)) + (t - 1) * _polynomial(i + 1, Fraction(0))

    def __call__(self, points: ArrayLike) -> Floats:
        """Values in the shapes that a `Network` gives."""
        batch, single = as_batch(points, 1)
        if not np.isfinite(batch).all():
            raise ProvenetError("the points must be finite")
        values = np.array([float(self.activation(self.weight * Fraction(x) + self.bias)) for x in batch[:, 0].tolist()])
        return values if single else values[:, None]


@proof_arithmetic()
def superexpressive_neuron(target: TargetSource, /, on: Ranges, tol: float) -> SuperexpressiveNeuron:
    """A single neuron within `tol` of a function of one variable (Petersen and Zech, Proposition 3.19).

    >>> neuron = superexpressive_neuron("sin(2*pi*x)", on={"x": (0, 1)}, tol=1e-6)
    >>> neuron.certificate.upper <= 1e-6, int(neuron.bias).bit_length() > 52
    (True, True)
    >>> neuron([0.25]).round(5)
    array([[1.]])
    """
    tolerance, f = read_tolerance(tol), read_target(target, on)
    if len(f.box) != 1:
        raise ProvenetError(f"one neuron takes one variable, not {len(f.box)}; for two, see kolmogorov_superposition")
    a, b = Fraction(f.box.lower[0]), Fraction(f.box.upper[0])
    reached = math.inf
    for share in (1 / 2, 1 / 8):
        scale, integers = _fit(f, share * tolerance)
        c = np.ldexp(np.array(integers, dtype=float), -scale)
        lower, approximation, witness = sup_distance(f, _series(c, float(a), float(b)))
        rounding = UNIT_ROUNDOFF * float(np.abs(c).sum()) * SAFETY + TINY
        reached = min(reached, upper := (approximation + rounding) * SAFETY)
        if upper <= tolerance:
            certificate = Certificate(
                quantity=f"sup |neuron - f|, where f = {f.name}",
                lower=lower,
                upper=upper,
                basis=f.basis,
                domain=f.box,
                assumptions=f.assumptions,
                method=f"a polynomial of degree {len(c) - 1}, compared with f at Chebyshev points cell by cell",
                witness=witness,
                approximation=approximation,
                rounding=rounding,
            )
            return SuperexpressiveNeuron(1 / (b - a), 2 * _encode(scale, integers) - a / (b - a), certificate)
    raise ToleranceError(
        f"the error can only be proved to be below {format_up(reached)}, not {tolerance:g}, "
        "given float64 and the smoothness of the target; raise `tol=`"
    )


def _fit(f: Target, goal: float) -> tuple[int, list[int]]:
    """The shortest rounded Chebyshev series that seems to be within `goal`."""
    (a,), (b,) = f.box.lower, f.box.upper
    n = 16 * MOST_TERMS
    values, _ = f.values(np.clip(a / 2 + b / 2 + (b - a) / 2 * chebpts1(n)[::-1], a, b)[:, None])
    c = dct(values) / n  # twice the true constant term

    def error(terms: int) -> float:
        return float(np.abs(dct(c[:terms], type=3, n=n) / 2 - values).max())

    goal = max(goal, 2.0**-46 * float(np.abs(values).max()), 1e-200)
    terms = 1
    while error(terms) > goal:
        if terms == MOST_TERMS:
            raise LimitError(
                f"a polynomial of the highest degree, {MOST_TERMS - 1:,}, is still off by {error(terms):.1e}; "
                "raise `tol=`"
            )
        terms = min(math.ceil(1.1 * terms), MOST_TERMS)
    scale = max(0, math.ceil(math.log2(2 * terms / goal)))
    return scale, [round(math.ldexp(value, scale)) for value in (c[0] / 2, *c[1:terms])]


def _series(c: Floats, a: float, b: float) -> Approximant:
    k = np.arange(len(c), dtype=float)

    def derivative(axis: int, order: int) -> float:
        # T_k and its derivatives are largest at 1.
        with np.errstate(all="ignore"):
            at_one = math.prod(np.maximum(k**2 - j**2, 0) / (2 * j + 1) * (2 / (b - a)) for j in range(order))
            return float(np.abs(c) @ (at_one + TINY * (k >= order))) * SAFETY

    # Clenshaw's k-th partial sum is at most sum_j (j - k + 1) |c_j|, and its rounding acts as a change of c_k.
    # The variable is off by 5 roundings, which the slope k^2 of T_k passes on.
    noise = gamma(16) * float(np.abs(c) @ (k + 2) ** 2) + TINY

    def values(x: Floats) -> Floats:
        return np.asarray(chebval(np.clip(((x[:, 0] - a) - (b - x[:, 0])) / (b - a), -1, 1), c), dtype=np.float64)

    return Approximant(values, noise, derivative, cost=len(c) // 4 + 1)


def _encode(scale: int, integers: list[int]) -> int:
    positives = [scale + 1, *(2 * c if c > 0 else 1 - 2 * c for c in integers)]
    return int("1" + "".join(f"{n:0{2 * n.bit_length() - 1}b}" for n in positives), 2)


def _decode(i: int) -> tuple[int, list[int]]:
    bits, start, positives = f"{max(i, 0):b}", 1, []
    while (one := bits.find("1", start)) >= 0 and (stop := 2 * one - start + 1) <= len(bits):
        positives.append(int(bits[one:stop], 2))
        start = stop
    return (positives[0] - 1 if positives else 0), [-(n // 2) if n % 2 else n // 2 for n in positives[1:]]


def _polynomial(i: int, t: Fraction) -> Fraction:
    scale, integers = _decode(i)
    if scale > limits.CONSTANT_BITS:
        raise LimitError(f"the activation's value there has more than the limit of {limits.CONSTANT_BITS:,} bits")
    # With 2t - 1 = p/q, the numbers q^k T_k are integers, so that only the result is reduced.
    p, q = (2 * t - 1).as_integer_ratio()
    total, this, following = 0, 1, p
    for c in integers:
        total, this, following = total * q + c * this, following, 2 * p * following - q * q * this
    return Fraction(total * q, q ** len(integers) << scale)
