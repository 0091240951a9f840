"""The VC dimension of piecewise linear networks, and the bounds that follow from one (Theorems 14.20 to 14.23)."""

from collections.abc import Sequence
from dataclasses import dataclass

from flint import arb, fmpq

from provenet.analyze.generalisation.architecture import EXACT, FIXED, LayerClass, network_class
from provenet.analyze.generalisation.arguments import checked_network
from provenet.analyze.generalisation.bound import GeneralisationBound
from provenet.analyze.generalisation.losses import ZERO_ONE
from provenet.core.certificate import Certificate
from provenet.core.errors import ProvenetError
from provenet.core.options import whole_number
from provenet.network.graph_model import refuse_graphs
from provenet.network.network import Network
from provenet.network.pooling import MaxPool
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import down, up


@proof_arithmetic()
def vc_dimension(network: Network) -> Certificate:
    """Theorem 14.23 with a constant: Theorem 7 of Bartlett, Harvey, Liaw and Mehrabian (JMLR 20(63), 2019).

    Let W_i count the parameters of layers 1 to i, of which there are t. With S = sum W_i and R = sum i d_i, the
    classifiers of this architecture have VC dimension at most t + S log2(4eR log2(2eR)). The activations must be
    linear on each side of 0. With several outputs it is the dimension of the sets of pairs (x, y) that the greatest
    output gets wrong, which is what Theorem 14.20 needs.

    >>> import numpy as np
    >>> vc_dimension(Network.from_arrays([(np.ones((4, 2)), None), (np.ones((1, 4)), None)])).upper
    244.0
    """
    layers, _ = network_class(checked_network(network), pruned=False)
    return Certificate(
        quantity="VC dimension of the classifiers with this architecture",
        lower=1.0,
        upper=up(fmpq(_dimension(layers))),
        basis="proved",
        method="Theorem 7 of Bartlett, Harvey, Liaw and Mehrabian",
    )


def _dimension(layers: Sequence[LayerClass]) -> int:
    """Their proof counts the sign patterns of one polynomial in the parameters for each unit, of degree at most i.

    So shared weights and identity neurons change nothing, K outputs need the K - 1 differences from the label's,
    and a pooling window needs the difference of each pair in it, at the degree of the layer before.
    """
    t = W = S = R = degree = 0
    for each in layers:
        layer, units = each.layer, each.layer.outputs
        if isinstance(layer, MaxPool):
            window = layer.windows.shape[1]
            units *= window * (window - 1) // 2
        elif layer.activation.negative_slope is not None or layer.activation.name == "heaviside":
            W, degree = W + each.parameters, degree + 1
        else:
            raise ProvenetError(f"the VC bound needs a piecewise linear activation, and {layer.activation} is not one")
        if W and units:
            t, S, R = t + 1, S + W, R + degree * units
    return dimension_bound(t, S, R)


def dimension_bound(t: int, S: int, R: int) -> int:
    """The formula in `vc_dimension`, rounded down."""
    # Their last step needs 2eR >= 16, and a larger R only weakens the count.
    r, log2 = 2 * arb.const_e() * max(R, 3), arb(2).log()
    return int((t + S * (2 * r * r.log() / log2).log() / log2).upper().floor().upper().unique_fmpz())


@dataclass(frozen=True)
class _Growth:
    """Theorem 14.20 for VC dimension at most k."""

    k: int

    def gap(self, m: int, t: arb) -> arb:
        if m < self.k:
            return arb(1)
        return (2 * self.k * (1 + (arb(m) / self.k).log()) / m).sqrt() + (t / (2 * m)).sqrt()

    def samples(self, gap: arb, t: arb) -> arb:
        few, enough = self.k, 2 * self.k
        while not self.gap(enough, t) <= gap:
            few, enough = enough, 2 * enough
        while enough - few > max(1, enough >> 50):
            middle = (few + enough) // 2
            few, enough = (few, middle) if self.gap(middle, t) <= gap else (middle, enough)
        return arb(enough)


@proof_arithmetic()
def vc_bound(hypotheses: int | Network) -> GeneralisationBound:
    """For the 0-1 loss and m >= k, the gap is at most sqrt(2k log(em/k) / m) + sqrt(log(2/delta) / 2m).

    This is Theorem 14.20, corrected. `hypotheses` is a bound k on the VC dimension of a class that was fixed before
    the samples were drawn, or a trained network that meets the hypotheses of `vc_dimension`.

    >>> round(vc_bound(3).gap(10_000).upper, 4), vc_bound(1000).gap(368).upper
    (0.0875, 1.0)
    """
    refuse_graphs("a generalisation bound", hypotheses)
    if isinstance(hypotheses, Network):
        layers, cost = network_class(hypotheses)
        k, assumptions = _dimension(layers), [FIXED, EXACT]
    else:
        k = whole_number(hypotheses, "the VC dimension, unless it is a Network,", least=1)
        cost = arb(0)
        assumptions = [f"the class was fixed before the samples were drawn, and has VC dimension at most {k:,}"]
    method = f"VC dimension at most {k:,} (Theorem 14.20)"
    return GeneralisationBound(method, ZERO_ONE, ((_Growth(k), cost),), tuple(assumptions))


@proof_arithmetic()
def vc_lower_bound(dimension: int, samples: int) -> Certificate:
    """No bound can be better than this: some distribution has a gap of sqrt(k / 1280 m) with probability 1/64.

    That is Corollary 14.22, and twice the number is the excess risk that no learner avoids (Theorem 14.21).
    `dimension` is the VC dimension k or less, so not the upper bound from `vc_dimension`. It needs k >= 2 and
    m > 12.8 k.

    >>> round(vc_lower_bound(100, 10_000).lower, 5)
    0.0028
    """
    k, m = whole_number(dimension, "dimension", least=2), whole_number(samples, "samples", least=1)
    if 5 * m <= 64 * k:
        raise ProvenetError(f"the lower bound needs more than 12.8 samples for each dimension: {64 * k // 5 + 1:,}")
    return Certificate(
        quantity="gap in the 0-1 loss that the worst distribution reaches with probability 1/64",
        lower=down((arb(k) / (1280 * m)).sqrt()),
        upper=1.0,
        basis="assumed",
        assumptions=(f"the class has VC dimension at least {k:,}", "Theorem 14.21 holds for m > 12.8 k"),
        method="Corollary 14.22",
    )
