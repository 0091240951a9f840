"""Networks of one size that tend to a step, which no network is (Petersen and Zech, Propositions 13.12 and 13.14)."""

from dataclasses import replace

import numpy as np
from flint import arb

from provenet.analyze.bounds import curves
from provenet.construct.claims.constructed import ConstructedClaim
from provenet.construct.obstacles.parameters import unit_cube
from provenet.core.certificate import Certificate
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import finite_number, whole_number
from provenet.core.progress import Progress
from provenet.network import Activation, Network
from provenet.network.activations import as_activation
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import SAFETY, TINY, down, up

_NEAR, _CELLS = 16, 2**15


@proof_arithmetic()
def step_network(n: int, /, activation: str | Activation = "relu", *, norm: float = 2) -> Network:
    """Term n of a sequence of networks with two neurons at most, whose limit in L^norm([-1, 1]) is a step.

    For an activation s with different slopes at its two ends, it is s(n x + 1) - s(n x), and the step runs between
    those slopes. For a bounded one it is s(n x). The certificate encloses the distance to the step, which falls
    like n^(-1/norm). The weight n grows, as it must in any such sequence (Proposition 13.14).

    >>> round(step_network(100).certificate.upper, 5)
    0.05774
    """
    network, found = _term(n, as_activation(activation), norm)
    # Sums in floats differ a little between platforms.
    room = 1 + 2.0**-30 * bool(found.assumptions)
    certificate = replace(found, lower=found.lower / room, upper=found.upper * room)
    summary = [("construction", f"term {n:,} of a sequence that tends to a step (Proposition 13.12)")]
    return StepClaim.save(network, certificate, summary, ("x",), n=int(n), norm=float(norm))


class StepClaim(ConstructedClaim):
    kind = "step"

    def _derive(self, progress: Progress) -> Certificate:
        network, certificate = _term(self._trace["n"], self.network.layers[0].activation, self._trace["norm"])
        self._require_layers(network.layers)
        return certificate


def _term(n: int, sigma: Activation, norm: float) -> tuple[Network, Certificate]:
    n, p = whole_number(n, "n", least=1), finite_number(norm, "norm")
    if not 1 <= p <= 16:
        raise ProvenetError(f"norm must lie between 1 and 16, not {norm!r}; in the sup norm there is no limit")
    if n > 2**50:
        raise LimitError("n is past the limit of 2^50, near which float64 cannot tell n x + 1 from n x")
    slope = sigma.negative_slope
    if slope == 1 or sigma.lipschitz == np.inf:
        raise ProvenetError(f"the activation must be Lipschitz continuous and not affine, unlike {sigma}")
    levels = sigma.operator.levels  # a bounded activation has one slope at both ends, so a difference would vanish
    arrays = [([[n]], [0]), ([[1]], [0])] if levels else [([[n], [n]], [1, 0]), ([[1, -1]], [0])]
    left, right = levels or (slope or 0.0, 1.0)

    space = f"L^{p!r}".removesuffix(".0")
    # In z = n x, a leaky ReLU's network is a ramp on [-1, 0], and equals the step elsewhere.
    ramp = abs(1 - arb(slope or 0.0)) ** p / (arb(p) + 1)
    least, most = _integral(sigma, n, p, left, right) if slope is None else (ramp, ramp)
    lower, upper = ((arb(total) / n) ** (1 / arb(p)) if total else arb(0) for total in (down(least), up(most)))
    certificate = Certificate(
        quantity=f"{space} norm of network - f in exact arithmetic, where f = {left!r} for x < 0, else {right!r}",
        lower=max(down(lower), 0.0),
        upper=up(upper),
        basis="proved",
        domain=unit_cube(1),
        assumptions=(curves.allowance_caveat([sigma.name]),) if slope is None else (),
        method="upper and lower sums" if slope is None else "in closed form",
    )
    return Network.from_arrays(arrays, sigma), certificate


def _integral(sigma: Activation, n: int, p: float, left: float, right: float) -> tuple[arb, arb]:
    """Lower and upper sums for the integral of |network - step|^p over z = n x in [-n, n]."""
    # Every edge has few enough bits that adding 1, or taking a difference, is exact.
    edges = np.linspace(0, min(n, _NEAR), _CELLS + 1)
    if n > _NEAR:
        edges = np.union1d(edges, np.minimum(np.round(np.geomspace(_NEAR, n + 1, _CELLS) * 4) / 4, n))
    edges = np.union1d(-edges, edges)
    a, b = edges[:-1], edges[1:]
    low, high = _term_range(sigma, a, b)
    step = np.where(a < 0, left, right)
    least, most = np.maximum(np.maximum(low - step, step - high), 0), np.maximum(high - step, step - low)
    return arb(max((b - a) @ least**p / SAFETY - TINY, 0.0)), arb((b - a) @ most**p * SAFETY + TINY)


def _term_range(sigma: Activation, a: Floats, b: Floats) -> tuple[Floats, Floats]:
    here = sigma.operator.value_range(a, b)
    if sigma.operator.levels:
        return here
    # s(z + 1) - s(z) is a difference of values, and also a slope; far out, the slope is the sharper of the two.
    ahead, slope = sigma.operator.value_range(a + 1, b + 1), curves.slope_range(sigma, a, b + 1)
    low, high = np.nextafter(ahead[0] - here[1], -np.inf), np.nextafter(ahead[1] - here[0], np.inf)
    return np.maximum(low, slope[0]), np.minimum(high, slope[1])
