"""A path from any wide enough shallow network down to a global minimum (Petersen and Zech, Proposition 12.4)."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from provenet.core.errors import ProvenetError
from provenet.core.options import finite_number
from provenet.core.progress import Progress, silent
from provenet.learn.kernels.points import nonzero
from provenet.learn.kernels.tiles import MEMORY, spare_values
from provenet.learn.training.backpropagation import Risk
from provenet.learn.training.initialisation import generator
from provenet.learn.training.parameters import Parameters
from provenet.network.layer import Layer
from provenet.network.network import Network
from provenet.network.pooling import MaxPool
from provenet.network.weights.matrices import Dense
from provenet.numerics.array_types import Floats

# A neuron whose values lie this near to the span of the others' counts as their combination. A larger share disturbs
# the first leg more, and a smaller one makes the last leg worse conditioned; the first that works is taken.
_DEPENDENT = (1e-12, 1e-10, 1e-8)
# The share of the first loss by which the path may rise, or miss the least loss.
_SLACK = 1e-7


@dataclass(frozen=True, eq=False)
class DescendingPath:
    """Three straight legs between four `corners`, which `path(t)` passes at t = 0, 1/3, 2/3 and 1.

    `losses` are measured at the corners. On each leg the outputs are affine in t, so the loss is convex there.
    `least_loss` is the least that any function has, which is zero unless equal inputs have different targets.
    """

    corners: tuple[Network, ...] = field(repr=False)
    losses: Floats
    least_loss: float

    def __call__(self, t: float) -> Network:
        if not 0 <= finite_number(t, "t") <= 1:
            raise ProvenetError(f"t must lie between 0 and 1, not {t!r}")
        leg = min(int(3 * t), 2)
        start, end, s = Parameters(self.corners[leg]), Parameters(self.corners[leg + 1]).vector, 3 * t - leg
        return start.network(end if s == 1 else start.vector + s * (end - start.vector))


def descending_path(
    network: Network,
    x: ArrayLike,
    y: ArrayLike,
    *,
    seed: int = 0,
    memory: float = MEMORY,
    progress: Progress | None = None,
) -> DescendingPath:
    """A path of parameters from `network` to a global minimum of the mean square loss, along which it never rises.

    The network must have one dense hidden layer, with an activation that is no polynomial and at least as many
    neurons as there are distinct inputs. First, neurons whose values are combinations of the others' hand over their
    outer weights. Second, they move, unheard, until the values have full rank. Third, the outer weights go straight to
    a least-squares fit. Where float64 cannot follow this to 1e-7 of the first loss, the request is refused.

    >>> dead = Network.from_arrays([([[0], [0]], [-1, -1]), ([[1, 1]], [0])])
    >>> descending_path(dead, x=[0, 1], y=[1, 3]).losses.round(12).tolist()
    [5.0, 5.0, 5.0, 0.0]
    """
    _require_shallow(network)
    risk, random, progress = Risk(network, x, y), generator(seed), progress or silent
    points, groups, counts = np.unique(risk.x, axis=0, return_inverse=True, return_counts=True)
    if len(points) > network.width:
        raise ProvenetError(
            f"Proposition 12.4 needs a neuron for each of the {len(points):,} distinct inputs, "
            f"and the network has {network.width:,}"
        )
    spare_values(len(points) * (6 * network.width + 12 * len(points)), memory, f"a path for {len(points):,} points")
    means = np.zeros((len(points), network.outputs))
    np.add.at(means, groups, risk.y / counts[groups, None])
    least = float(((risk.y - means[groups]) ** 2).sum(axis=1).mean())
    with np.errstate(all="ignore"):
        slack = _SLACK * risk(risk.parameters.vector) + 1e-20 * float((risk.y**2).mean())
    if not np.isfinite(slack):
        raise ProvenetError("the loss overflows float64; scale down the data or the weights")
    for attempt, dependent in enumerate(_DEPENDENT):
        progress(f"Replacing dependent neurons: attempt {attempt + 1} of at most {len(_DEPENDENT)}")
        corners = _corners(network, points, means, dependent, random)
        losses = np.array([risk(Parameters(corner).vector) for corner in corners])
        if np.abs(losses[1:3] - losses[0]).max() <= slack and losses[3] <= least + slack:
            return DescendingPath(corners, losses, least)
    raise ProvenetError(
        "the neurons' values are too nearly dependent for float64 to follow the path; use more neurons or fewer points"
    )


def _require_shallow(network: Any) -> None:
    if not isinstance(network, Network) or network.depth != 1 or isinstance(network.layers[0], MaxPool):
        raise ProvenetError("Proposition 12.4 needs a Network with exactly one hidden layer")
    hidden = network.layers[0]
    if network.shared or hidden.identity.any() or not all(isinstance(each.weight, Dense) for each in network.layers):
        raise ProvenetError("Proposition 12.4 needs dense layers, without shared weights or identity neurons")
    if hidden.activation.negative_slope == 1:
        raise ProvenetError(f"Proposition 12.4 needs an activation that is no polynomial, not {hidden.activation}")


def _corners(
    network: Network, x: Floats, y: Floats, dependent: float, random: np.random.Generator
) -> tuple[Network, ...]:
    from scipy.linalg import qr, solve_triangular

    hidden, outer = network.layers
    V = hidden.apply(x)
    lengths = nonzero(np.linalg.norm(V, axis=0))
    Q, R, order = qr(V / lengths, mode="economic", pivoting=True)
    rank = int(np.count_nonzero(np.abs(np.diag(R)) > dependent))
    # Spare neurons beyond the missing rank are moved too, which conditions the last leg better.
    moving = len(x) if rank < len(x) or abs(R[-1, len(x) - 1]) < 1e-4 else 0
    kept, freed = order[:rank], order[rank : rank + moving]

    silent = outer.weight.to_dense().copy()
    if rank and len(freed):
        combinations = solve_triangular(R[:rank, :rank], R[:rank, rank : rank + len(freed)])
        silent[:, kept] += (silent[:, freed] * lengths[freed]) @ combinations.T / lengths[kept]
    silent[:, freed] = 0

    W, b = hidden.weight.to_dense().copy(), hidden.bias.copy()
    if len(freed):
        candidates = _steep_neurons(hidden, x, random)
        new = candidates.apply(x)
        new /= nonzero(np.linalg.norm(new, axis=0))
        # What the kept neurons reach only with huge weights is still worth having.
        firm = Q[:, : np.count_nonzero(np.abs(np.diag(R)) > 1e-4)] if len(freed) == len(x) else Q[:, :rank]
        chosen = qr(new - firm @ (firm.T @ new), mode="r", pivoting=True)[1][: len(freed)]
        W[freed], b[freed] = candidates.weight.to_dense()[chosen], candidates.bias[chosen]
    moved = Layer(W, b, hidden.activation)

    V = moved.apply(x)
    lengths = nonzero(np.linalg.norm(V, axis=0))
    fitted = silent + np.linalg.lstsq(V / lengths, y - V @ silent.T - outer.bias)[0].T / lengths
    stages = [(hidden, outer.weight), (hidden, silent), (moved, silent), (moved, fitted)]
    return tuple(
        replace(network, layers=(first, Layer(weight, outer.bias, outer.activation)), proof=None)
        for first, weight in stages
    )


def _steep_neurons(hidden: Layer, x: Floats, random: np.random.Generator) -> Layer:
    """Along a line that separates the points, a neuron that switches on just before each, from either side.

    The values of one side form a nearly triangular matrix, so they span everything.
    """
    lines = random.standard_normal((16, x.shape[1])) / nonzero(np.ptp(x, axis=0))
    line = max(lines, key=lambda u: np.diff(np.sort(x @ u)).min(initial=np.inf))
    weights, biases = [], []
    for u in (line, -line):
        t = np.sort(x @ u)
        gaps = nonzero(np.diff(t, prepend=t[0] - max(np.ptp(t), 1.0)))
        weights.append(8 / gaps[:, None] * u)
        biases.append(4 - 8 * t / gaps)
    return Layer(np.concatenate(weights), np.concatenate(biases), hidden.activation)
