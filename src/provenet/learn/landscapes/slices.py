"""The risk on a plane of parameters (Petersen and Zech, section 12.1)."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import finite_number, positive, whole_number
from provenet.core.progress import Progress, silent
from provenet.learn.kernels.linearisation import vector_of
from provenet.learn.kernels.tiles import MEMORY
from provenet.learn.training.backpropagation import Risk
from provenet.learn.training.initialisation import generator
from provenet.learn.training.parameters import Parameters
from provenet.network.network import Network
from provenet.numerics.array_types import Floats

_MOST_RESOLUTION = 1001
_MOST_STORED = MEMORY // 8 // 4


@dataclass(frozen=True, repr=False, eq=False)
class Slice:
    """`losses[i, j]` is the mean loss at origin + alphas[i] directions[0] + betas[j] directions[1], as in (12.1.1).

    `kind` is "random", "trajectory" or "minima". `marks` has the coordinates of the networks that the plane was made
    from, and `mark_losses` their own losses. A trajectory is only projected on the plane, and `explained` is the share
    of its variance along each direction. A loss that overflows is infinite.
    """

    kind: str
    loss: str
    alphas: Floats
    betas: Floats
    losses: Floats
    origin: Floats
    directions: Floats
    marks: Floats
    mark_losses: Floats
    explained: tuple[float, float] | None
    _parameters: Parameters

    def network(self, alpha: float, beta: float) -> Network:
        """The network at a point of the plane."""
        place = np.array([finite_number(alpha, "alpha"), finite_number(beta, "beta")])
        return self._parameters.network(self.origin + place @ self.directions)

    def __repr__(self) -> str:
        extent = f"from {self.losses.min():.4g} to {self.losses.max():.4g}"
        return f"Slice({self.kind}, {len(self.alphas)} x {len(self.betas)} losses {extent})"


def random_slice(
    model: Network | Parameters,
    x: ArrayLike,
    y: ArrayLike,
    loss: str = "square",
    *,
    radius: float = 1.0,
    resolution: int = 31,
    seed: int = 0,
    progress: Progress | None = None,
) -> Slice:
    """The plane through `model` along two Gaussian directions, with coordinates from -radius to radius.

    In a direction, the weights of each neuron or filter have the norm of its own weights, and the biases stay fixed
    (the filter normalisation of Li et al.). Scaling a ReLU layer up and the next one down then changes nothing.

    >>> line = Network.from_arrays([([[2.0]], [0.0])])
    >>> random_slice(line, x=[1.0], y=[2.0], resolution=3).losses[:, 1].tolist()
    [4.0, 0.0, 4.0]
    """
    risk, random = Risk(model, x, y, loss), generator(seed)
    axis, w = positive(radius, "radius") * _axis(-1, 1, resolution), risk.parameters.vector
    directions = np.array([_filter_normalised(risk.parameters, random) for _ in range(2)])
    if not directions.any():
        raise ProvenetError("the directions take their lengths from the free weights, and these are all zero")
    return _sampled("random", risk, w, directions, (axis, axis.copy()), np.zeros((1, 2)), w[None], None, progress)


def trajectory_slice(
    model: Network | Parameters,
    x: ArrayLike,
    y: ArrayLike,
    loss: str = "square",
    *,
    trajectory: Iterable[Network | ArrayLike],
    resolution: int = 31,
    progress: Progress | None = None,
) -> Slice:
    """The plane nearest in mean square to a trajectory: through its mean, along its two principal components.

    `trajectory` lists at least three networks of the architecture of `model`, or vectors of its parameters. The
    directions are orthonormal.

    >>> line = Network.from_arrays([([[0.0]], [0.0])])
    >>> found = trajectory_slice(line, [1.0], [2.0], trajectory=[[-3, 0], [0, 3], [3, 0]])
    >>> [round(share, 12) for share in found.explained]
    [0.75, 0.25]
    """
    risk, unit = Risk(model, x, y, loss), _axis(-1, 1, resolution)
    points = _vectors(risk.parameters, trajectory, "the trajectory")
    if len(points) < 3 or risk.parameters.size < 2 or (points == points[0]).all():
        raise ProvenetError("a trajectory needs at least three points, not all equal, of at least two parameters")
    origin = points.mean(axis=0)
    _, lengths, components = np.linalg.svd(points - origin, full_matrices=False)
    marks = (points - origin) @ components[:2].T
    # The trajectory ends to the right of its start and above it, whatever signs the SVD chose.
    signs = np.where(marks[-1] >= marks[0], 1.0, -1.0)
    marks *= signs
    low, high = marks.min(axis=0), marks.max(axis=0)
    reach = 0.7 * np.maximum(high - low, (high - low)[0] / 10)
    alphas, betas = (low + high)[:, None] / 2 + reach[:, None] * unit
    shares = (lengths / lengths[0]) ** 2
    explained = float(shares[0] / shares.sum()), float(shares[1] / shares.sum())
    directions = signs[:, None] * components[:2]
    return _sampled("trajectory", risk, origin, directions, (alphas, betas), marks, points, explained, progress)


def minima_slice(
    networks: Iterable[Network],
    x: ArrayLike,
    y: ArrayLike,
    loss: str = "square",
    *,
    resolution: int = 41,
    progress: Progress | None = None,
) -> Slice:
    """The plane with three networks of one architecture at (0, 0), (1, 0) and (0, 1), drawn from -0.5 to 1.5.

    They need not be minima. They are points of the grid if `resolution` is one more than a multiple of four.

    >>> lines = [Network.from_arrays([([[w]], [b])]) for w, b in [(2, 0), (0, 2), (0, 0)]]
    >>> minima_slice(lines, x=[1.0], y=[2.0]).mark_losses.tolist()
    [0.0, 0.0, 4.0]
    """
    three = list(networks) if isinstance(networks, Iterable) else []
    if len(three) != 3 or not all(isinstance(network, Network) for network in three):
        raise ProvenetError("minima_slice takes a list of three networks")
    risk, axis = Risk(three[0], x, y, loss), _axis(-0.5, 1.5, resolution)
    points = _vectors(risk.parameters, three, "the networks")
    directions = points[1:] - points[0]
    if np.linalg.matrix_rank(directions) < 2:
        raise ProvenetError("the three networks lie on one line, so they span no plane; train them from other seeds")
    marks = np.array([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]])
    return _sampled("minima", risk, points[0].copy(), directions, (axis, axis.copy()), marks, points, None, progress)


def _axis(low: float, high: float, resolution: int) -> Floats:
    if whole_number(resolution, "resolution", least=2) > _MOST_RESOLUTION:
        raise LimitError(f"the resolution is {resolution:,}; the limit is {_MOST_RESOLUTION:,} points on each axis")
    return low + (high - low) * np.arange(resolution) / (resolution - 1)


def _vectors(parameters: Parameters, given: Any, what: str) -> Floats:
    if not isinstance(given, Iterable):
        raise ProvenetError(f"{what} must be a list of networks or of vectors of parameters")
    rows = []
    for each in given:
        rows.append(np.array(vector_of(parameters, each)))
        if len(rows) * (parameters.size + 16) > _MOST_STORED:
            raise LimitError(f"{what} would hold more than the limit of {_MOST_STORED:,} numbers; keep fewer steps")
    return np.array(rows)


def _filter_normalised(parameters: Parameters, random: np.random.Generator) -> Floats:
    direction = np.zeros(len(parameters.stored(parameters.vector)))
    for block in filter(None, parameters.blocks):
        # However a weight is stored, a filter is a run of fan_in numbers.
        share = np.broadcast_to(1 / np.asarray(block.map.fan_in), block.map.weights.shape)
        filters = (np.cumsum(share) - share / 2).astype(int)
        drawn = random.standard_normal(len(filters))
        ratios = np.bincount(filters, block.map.weights**2) / np.bincount(filters, drawn**2)
        direction[block.weights] = drawn * np.sqrt(ratios)[filters]
    return parameters.chosen(direction)


def _sampled(
    kind: str,
    risk: Risk,
    origin: Floats,
    directions: Floats,
    axes: tuple[Floats, Floats],
    marks: Floats,
    marked: Floats,
    explained: tuple[float, float] | None,
    progress: Progress | None,
) -> Slice:
    (alphas, betas), report = axes, progress or silent
    losses = np.empty((len(alphas), len(betas)))
    with np.errstate(all="ignore"):
        for done, (i, j) in enumerate(np.ndindex(losses.shape)):
            report(f"Sampling the slice: point {done + 1:,} of {losses.size:,}")
            losses[i, j] = risk(origin + np.array([alphas[i], betas[j]]) @ directions)
        own = np.array([risk(w) for w in marked])
    losses[np.isnan(losses)], own[np.isnan(own)] = np.inf, np.inf
    return Slice(kind, risk.loss.name, *axes, losses, origin, directions, marks, own, explained, risk.parameters)
