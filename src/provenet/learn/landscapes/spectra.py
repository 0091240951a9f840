"""What is known of a Hessian's spectrum: some eigenvalues, or the density of all. Nothing here is proved."""

import math
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from provenet.core.options import positive
from provenet.learn.landscapes.lanczos import Operator, coefficients
from provenet.numerics.arguments import real_array
from provenet.numerics.array_types import Floats


@dataclass(frozen=True, eq=False)
class Eigenvalues:
    """`values` run inwards from one end of the spectrum, and `vectors` has a unit row for each.

    `residuals[i]` is |H v_i - values[i] v_i|, from one more product in float64. Up to the rounding in that product,
    H has an eigenvalue that near to values[i]. That none further out was missed rests on a random start, unless
    `method` is "dense".
    """

    values: Floats
    residuals: Floats
    vectors: Floats = field(repr=False)
    converged: bool
    method: str


@dataclass(frozen=True, repr=False, eq=False)
class SpectralDensity:
    """The share of the `size` eigenvalues near each point: the measure with `weights` at the rising `nodes`.

    If `method` is "dense", the nodes are the eigenvalues. Otherwise it is a sample, and the weights are noisy.
    """

    nodes: Floats
    weights: Floats
    size: int
    method: str

    def __call__(self, t: ArrayLike, width: float | None = None) -> Floats:
        """The measure smoothed by a Gaussian whose deviation is `width`, by default 1/200 of the nodes' range."""
        if width is None:
            width = (float(np.ptp(self.nodes)) or abs(float(self.nodes[0])) or 1.0) / 200
        width, points = positive(width, "width"), real_array(t, "t")
        total = np.zeros(points.shape)
        for node, weight in zip(self.nodes, self.weights, strict=True):
            total += weight * np.exp(-(((points - node) / width) ** 2) / 2)
        return total / (width * math.sqrt(2 * math.pi))

    def __repr__(self) -> str:
        extent = f"from {self.nodes[0]:.4g} to {self.nodes[-1]:.4g}"
        return f"SpectralDensity({self.size:,} eigenvalues {extent}, method={self.method!r})"


def sampled_density(
    operator: Operator, size: int, probes: int, steps: int, random: np.random.Generator
) -> SpectralDensity:
    """Stochastic Lanczos quadrature: the Gauss rule for the spectral measure of each of some vectors of signs."""
    from scipy.linalg import eigh_tridiagonal

    nodes, weights = [], []
    for _ in range(probes):
        v = random.choice([-1.0, 1.0], size) / math.sqrt(size)
        diagonal, beside = np.array(list(islice(coefficients(operator, v), steps))).T
        values, vectors = eigh_tridiagonal(diagonal, beside[:-1])
        nodes.append(values)
        weights.append(vectors[0] ** 2 / probes)
    order = np.argsort(np.concatenate(nodes))
    return SpectralDensity(np.concatenate(nodes)[order], np.concatenate(weights)[order], size, "lanczos")
