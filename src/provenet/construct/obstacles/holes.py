"""A witness that the ReLU networks of one architecture are not convex (Petersen and Zech, 13.7 and 13.9).

Each hidden layer but the last folds its interval d_l times. The last layers of k networks share out the k d_L
hinges of one more fold, so their mean is a zigzag with k d_1 ... d_L flanks. A function that is nearer to the zigzag
than half its height crosses the middle level on every flank, and needs as many pieces. But the architecture has at
most (d_1 + 1) ... (d_L + 1) (Theorem 6.3), which is fewer if k is large enough.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from provenet.construct.obstacles.parameters import Architecture, read_architecture, unit_cube
from provenet.core.certificate import Certificate
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import finite_number
from provenet.network import Network
from provenet.numerics.array_types import Floats, Integers
from provenet.numerics.environment import proof_arithmetic

MOST_NETWORKS = 10_000
MOST_PARAMETERS = 50_000_000


@dataclass(frozen=True)
class Hole:
    """`networks` share an architecture; `mean`, their average, is wider, and `distance` away from all of its kind."""

    networks: tuple[Network, ...]
    mean: Network
    distance: Certificate


@proof_arithmetic()
def nonconvexity_witness(architecture: Architecture, /, radius: float = 0.5) -> Hole:
    """ReLU networks of an architecture whose average is at least `radius` from every network of that architecture.

    So the set is not convex (Corollary 13.7), nor ε-convex for any ε (Theorem 13.9). `architecture` is a network or
    sizes such as (2, 8, 8, 1). The distance is the sup norm on [-1, 1]^d, and is `radius` rounded up to a power of
    two, which keeps the weights exact.

    >>> found = nonconvexity_witness((1, 4, 4, 1), radius=8)
    >>> len(found.networks), found.distance.lower
    (2, 8.0)
    """
    d, *widths, outputs = sizes = read_architecture(architecture)
    if not widths or outputs != 1:
        raise ProvenetError(f"the architecture needs a hidden layer and one output, but it is {sizes}")
    if not 1e-100 <= finite_number(radius, "radius") <= 1e100:
        raise ProvenetError(f"radius must lie between 1e-100 and 1e100, not {radius!r}")
    mantissa, exponent = math.frexp(radius)
    half = float(radius) if mantissa == 0.5 else 2.0**exponent
    most_pieces = math.prod(width + 1 for width in widths)
    k = most_pieces // math.prod(widths) + 1
    parameters = k * sum((before + 1) * after for before, after in pairwise(sizes))
    if k > MOST_NETWORKS or parameters > MOST_PARAMETERS:
        raise LimitError(
            f"the witness would be 2^{math.log2(k):.1f} networks with 2^{math.log2(parameters):.1f} parameters in all; "
            f"the limits are {MOST_NETWORKS:,} and {MOST_PARAMETERS:,}"
        )

    # t = row . (the layer before) + offset runs over [0, 1].
    row, offset, folds = np.eye(1, d)[0] / 2, 0.5, []
    for width in widths[:-1]:
        folds.append(_hinges(row, offset, width, np.arange(width)))
        row, offset = _zigzag(width), 0.0
    flanks = k * widths[-1]

    def network(hinges: Integers, scale: int) -> Network:
        last = (scale * 2 * half * _zigzag(flanks)[None, hinges], None)
        return Network.from_arrays([*folds, _hinges(row, offset, flanks, hinges), last])

    distance = Certificate(
        quantity=f"least sup |mean - g| over all ReLU networks g with sizes {sizes}, in exact arithmetic",
        lower=half,
        upper=half,  # a constant is that close
        basis="proved",
        domain=unit_cube(d),
        method="the mean has more flanks than the architecture has pieces",
    )
    shares = np.arange(flanks).reshape(k, -1)
    return Hole(tuple(network(share, k) for share in shares), network(shares.ravel(), 1), distance)


def _hinges(row: Floats, offset: float, flanks: int, knots: Integers) -> tuple[Floats, Floats]:
    """The neurons relu(flanks t - j), for j in `knots`."""
    return np.tile(flanks * row, (len(knots), 1)), flanks * offset - knots.astype(np.float64)


def _zigzag(flanks: int) -> Floats:
    """The weights on those neurons that make j mod 2 at t = j / flanks."""
    return np.append(1.0, 2 * (-1.0) ** np.arange(1, flanks))
