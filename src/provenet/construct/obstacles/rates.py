"""Lower bounds for whole classes of functions: rates where the texts give no constant, and one with a constant."""

import math
from dataclasses import dataclass
from fractions import Fraction

from flint import arb, fmpq

from provenet.core import limits
from provenet.core.certificate import Certificate
from provenet.core.errors import LimitError
from provenet.core.options import positive, whole_number
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import down


@dataclass(frozen=True)
class Rate:
    """Under `hypothesis`, the size is at least c tol^-`exponent` / log(1/tol)^`logarithms`, for an unknown c > 0."""

    exponent: Fraction
    logarithms: int
    hypothesis: str
    source: str

    def __str__(self) -> str:
        loss = f" / log(1/tol)^{self.logarithms}" if self.logarithms else ""
        return f"size >= c tol^-({self.exponent}){loss} if {self.hypothesis} ({self.source})"


@proof_arithmetic()
def size_rates(*, dimension: int, smoothness: int, depth: int | None = None) -> dict[str, Rate]:
    """How fast the size must grow for an architecture to come within tol of all of the unit ball of C^k([0, 1]^d).

    The keys are "continuous", "any", "logarithmic_depth" and, given a number of hidden layers, "fixed_depth".
    None of these theorems gives its constant, so they say nothing about any one tolerance; `width_needed` does.

    >>> rates = size_rates(dimension=6, smoothness=2)
    >>> rates["continuous"].exponent, rates["any"].exponent
    (Fraction(3, 1), Fraction(3, 2))
    """
    ratio = Fraction(whole_number(dimension, "dimension", least=1), whole_number(smoothness, "smoothness", least=1))
    vapnik = "Petersen and Zech, Theorem 14.24"
    rates = {
        "continuous": Rate(
            ratio, 0, "the parameters depend continuously on the target", "DeVore; Faure and Draye, Theorem 1.4"
        ),
        "any": Rate(ratio / 2, 0, "the activation is ReLU", "Yarotsky; Faure and Draye, Proposition 2.9"),
        "logarithmic_depth": Rate(ratio, 2, "the activation is ReLU and the depth is O(log(1/tol))", vapnik),
    }
    if depth is not None:
        layers = whole_number(depth, "depth", least=1)
        hypothesis, curved = f"the activation is ReLU and the depth is {layers}", Fraction(1, 2 * layers)
        # One curved function is in every such ball, and for a very smooth class it is the harder demand.
        single = Rate(curved, 0, hypothesis, "Yarotsky; Faure and Draye, Proposition 2.10")
        rates["fixed_depth"] = single if curved >= ratio else Rate(ratio, 1, hypothesis, vapnik)
    return rates


@proof_arithmetic()
def kolmogorov_width(functions: int, *, dimension: int, constant: float = 1.0) -> Certificate:
    """How far some function with Barron constant `constant` is from the span of any n fixed functions.

    The distance is in L2 of the unit cube (Barron; Faure and Draye, Proposition 1.11). The waves of frequency 2 pi k
    are orthogonal there, and those with |k| <= K stay in the class when scaled to the norm C / (2 pi K sqrt 2). Of m
    orthonormal functions, one is at least sqrt(1 - n/m) from any span of n. This falls only like n^(-1/d).

    >>> round(kolmogorov_width(10**6, dimension=100).lower, 3)
    0.056
    """
    n, d = whole_number(functions, "functions", least=1), whole_number(dimension, "dimension", least=1)
    positive(constant, "constant")
    if d > limits.VARIABLES or n > 10**100:
        raise LimitError(f"the limits are dimension {limits.VARIABLES:,} and 1e100 functions")
    best = 0.0, 0, 0
    # The frequencies k with at most `active` nonzero entries, each at most `reach` in size.
    for active in range(1, min(d, n.bit_length() + 1) + 1):
        least = max(1.0, (n / math.comb(d, active)) ** (1 / active) / 2)
        for reach in {math.ceil(least * growth) for growth in (1, 1.1, 1.25, 1.5, 2)}:
            m = sum(math.comb(d, i) * (2 * reach) ** i for i in range(1, active + 1))
            if m > n:
                bound = float(constant) * arb(fmpq(m - n, 2 * m * active)).sqrt() / (2 * arb.pi() * reach)
                best = max(best, (down(bound), m, reach))
    return Certificate(
        quantity=f"Kolmogorov {n}-width in L2([0, 1]^{d}) of the functions with Barron constant <= {float(constant)!r}",
        lower=best[0],
        upper=math.inf,
        basis="proved",
        method=f"{best[1]:,} orthogonal waves of at most {best[2]:,} periods along any axis",
    )
