"""Mhaskar's network: only the outer weights depend on the target, and linearly (Faure and Draye, Theorem 1.9).

The proof gets each monomial as a difference quotient of sigmoid(b . x + 1) in b, which float64 cannot follow beyond
the first few. Least squares on a grid of b takes its place, and the error is proved afterwards.
"""

import math

import numpy as np
from flint import fmpz
from numpy.polynomial.chebyshev import chebpts1

from provenet.construct.claims.constructed import HEADROOM, ConstructedClaim
from provenet.construct.ridge.one_layer import library_caveats, range_and_rounding
from provenet.construct.smooth.statement import attained
from provenet.construct.targets.distance import Approximant, Enclosure, sup_distance
from provenet.construct.targets.target import Target, TargetSource, read_target
from provenet.core.box import Ranges
from provenet.core.certificate import Certificate
from provenet.core.errors import CheckError, LimitError, ProvenetError
from provenet.core.options import finite_number, whole_number
from provenet.core.progress import Progress
from provenet.network import Network, activation
from provenet.network.evaluate.by_layers import evaluate_by_layers
from provenet.numerics.chebyshev import tensor_points
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import SAFETY, TINY

MOST_NEURONS, MOST_VARIABLES = 1_600, 4

# Smaller singular values would buy less accuracy than their large weights lose to rounding.
_CUTOFF = 1e-10


@proof_arithmetic()
def mhaskar_network(target: TargetSource, /, on: Ranges, neurons: int, *, spacing: float = 1.0) -> Network:
    """The sum of a_i sigmoid(b_i . t + 1), where t is the input scaled to [-1, 1]^d, with a bound on its sup error.

    The b_i are the largest cubic grid of at most `neurons` points, `spacing` apart around 0. They are the same for
    all targets, and the a_i are linear in the target, so this is a continuous choice in the sense of DeVore's bound.
    With n neurons the error falls like n^(-k/d) for a target in C^k, until float64 can tell no more of them apart.

    >>> network = mhaskar_network("sin(3*x)", on={"x": (-1, 1)}, neurons=21)
    >>> network.depth, network.width, network.certificate.upper < 1e-3
    (1, 21, True)
    """
    count, f = whole_number(neurons, "neurons", least=1), read_target(target, on)
    if not 0 < finite_number(spacing, "spacing") <= 100:
        raise ProvenetError(f"spacing must be above 0 and at most 100, not {spacing!r}")
    d = len(f.box)
    if count > MOST_NEURONS or d > MOST_VARIABLES:
        raise LimitError(
            f"the network would have {count:,} neurons in {d:,} variables; the limits are {MOST_NEURONS:,} and "
            f"{MOST_VARIABLES}. For more variables, see barron_network"
        )
    n = int(fmpz(count).root(d))
    lower, upper = np.array(f.box.lower), np.array(f.box.upper)
    centre, half = lower / 2 + upper / 2, upper / 2 - lower / 2
    if half.min() < 1e-290:
        raise LimitError("a range is so short that the inner weights would overflow; rescale the variables")

    b = tensor_points([spacing * (np.arange(n) - (n - 1) / 2)] * d)
    t = tensor_points([chebpts1(max(math.ceil(1.5 * n), round(1000 ** (1 / d))))] * d)
    values, _ = f.values(np.clip(centre + half * t, lower, upper))
    a = np.linalg.lstsq(activation("sigmoid").value(t @ b.T + 1), values, rcond=_CUTOFF)[0]
    w = b / half
    network = Network.from_arrays([(w, 1 - w @ centre), (a[None], None)], "sigmoid")

    error, rounding = _distance(f, network)
    approximation = error.upper * HEADROOM + rounding / 8
    least = attained(f, network, error.witness, 2 * rounding)
    certificate = _certificate(f, network, Enclosure(least, approximation, error.witness), rounding * HEADROOM)
    summary = [("construction", f"Mhaskar's network, with outer weights of total size {np.abs(a).sum():.3g}")]
    return MhaskarClaim.save(network, certificate, summary, f.box.names, formulas=[f.expression and f.name])


class MhaskarClaim(ConstructedClaim):
    """The bound follows from the weights, whatever they are."""

    kind = "mhaskar"

    def _derive(self, progress: Progress) -> Certificate:
        self._require_one_layer("sigmoid")
        f, network = self._target(self._trace["formulas"][0], self.proof.certificate.domain), self.network
        if network.width > MOST_NEURONS or network.inputs > MOST_VARIABLES:
            raise CheckError("the network is larger than one of Mhaskar's can be")
        (error, rounding), witness = _distance(f, network), self._witness_in(f.box)
        lower = attained(f, network, witness, rounding)
        return _certificate(f, network, Enclosure(lower, error.upper, witness), rounding)


def _distance(f: Target, network: Network) -> tuple[Enclosure, float]:
    """That of the exact network, and what rounding can add."""
    w, (a,) = (layer.weight.to_dense() for layer in network.layers)

    def derivative(axis: int, order: int) -> float:
        # Cauchy's estimate: the sigmoid is at most 1 in size within pi/2 of the real line.
        with np.errstate(over="ignore"):
            return float(np.abs(a) @ (np.abs(w[:, axis] / 1.57) ** order + TINY)) * math.factorial(order) * SAFETY

    _, _, rounding = range_and_rounding(network, f.box)
    g = Approximant(lambda x: evaluate_by_layers(network, x)[:, 0], rounding, derivative, cost=len(a))
    return sup_distance(f, g), rounding


def _certificate(f: Target, network: Network, error: Enclosure, rounding: float) -> Certificate:
    return Certificate(
        quantity=f"sup |network - f|, where f = {f.name}",
        lower=error.lower,
        upper=math.nextafter(error.upper + rounding, math.inf),
        basis=f.basis,
        domain=f.box,
        assumptions=(*f.assumptions, *library_caveats(network)),
        method="comparison at Chebyshev points cell by cell, with evaluation in float64 in any order of summation",
        witness=error.witness,
        approximation=error.upper,
        rounding=rounding,
    )
