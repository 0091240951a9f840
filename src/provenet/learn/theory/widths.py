"""The constants in Theorem 11.23 and Propositions 11.25 and 11.26 of Petersen and Zech, as their proofs give them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from provenet.core.errors import ProvenetError
from provenet.core.options import finite_number
from provenet.learn.arguments import finite_rows, finite_targets
from provenet.learn.kernels.wide import nngp
from provenet.network.activations import Activation, as_activation


class Distances(NamedTuple):
    """Bounds for all steps: on |w_k - w_0|, on the change of the kernel matrix, and on the gap to the linearisation."""

    weights: float
    kernel: float
    gap: float


def distances(m: int, error: float, low: float, U: float, L: float, slope: float, curvature: float) -> Distances:
    """Under Assumption 11.12 with lambda_min = `low`, for |E(w_0)| = `error` and a step of Theorem 11.13.

    The gap is at a point where Phi(x, .) has a gradient of norm `slope` at w_0, and is `curvature`-smooth. The book
    omits its proof. Split w_k - p_k along the rows of the first Jacobian J and across them. Across, only the change of
    the Jacobian moves w_k, while the errors fall geometrically. Along, J (w_k - p_k) is the difference of the errors
    but for a Taylor remainder, and that difference contracts by 1 - 2h lambda_min while the kernel's change drives it.
    """
    r = 2 * math.sqrt(m) * U * error / low
    jacobian, kernel = math.sqrt(m) * L * r, 2 * m * U * L * r
    across, along = 2 * jacobian * error / low, (kernel * error / low + jacobian * r / 2) / math.sqrt(low)
    return Distances(r, kernel, slope * (across + along) + curvature * r * r / 2)


@dataclass(frozen=True)
class WidthBounds:
    """With probability `confidence` over the start, this holds at each step for a width n of at least `width`.

    The weights move by at most `weights` / sqrt(n), the kernel matrix over n by `kernel` / sqrt(n), and on the unit
    ball the network is within `gap` / sqrt(n) of its linearisation. The summed loss is at most
    `first_loss` (1 - h n `eigenvalue` / 2)^2k, for a step h below `step` / n.
    """

    width: float
    weights: float
    kernel: float
    gap: float
    first_loss: float
    eigenvalue: float
    step: float
    confidence: float
    basis: str = "probabilistic"


def width_bounds(
    x: ArrayLike, y: ArrayLike, *, activation: str | Activation = "tanh", confidence: float = 0.9
) -> WidthBounds:
    """What the book's proofs promise before a network with LeCun's Gaussian weights is drawn, evaluated in float64.

    The widths are astronomical. `guarantee("11.23", risk)` bounds the same for a network that has been drawn, and
    applies from a few thousand neurons.

    >>> print(f"{width_bounds([[1, 0], [0, 1]], [1, -1]).width:.0e}")
    1e+16
    """
    points, sigma = finite_rows(x, "x"), as_activation(activation)
    targets, (m, d) = finite_targets(y, len(points)), points.shape
    if targets.size != m or not 0 < finite_number(confidence, "confidence") < 1:
        raise ProvenetError("give one target for each point, and a confidence strictly between 0 and 1")
    if math.isinf(sigma.operator.curvature):
        raise ProvenetError(f"Assumption 11.18 needs an activation with a Lipschitz derivative, unlike {sigma}")
    shape = abs(float(sigma.value(0.0))), sigma.lipschitz, sigma.operator.curvature
    R = max(1.0, *shape, float(np.abs(targets).max()), *(math.hypot(*row) for row in points))
    if R > 1e6:
        raise ProvenetError("the points and targets must have norms of at most 1e6; standardise them")
    limit = nngp(points, activation=sigma)
    eigenvalues = np.linalg.eigvalsh(limit)
    noise = 1e-10 * float(np.trace(limit))  # the kernel is a quadrature
    low, high, delta = float(eigenvalues[0]) - noise, float(eigenvalues[-1]) + noise, (1 - confidence) / 3
    if low <= 1e-30:
        raise ProvenetError("Assumption 11.18 needs a regular limit kernel; look for repeated, opposite or zero points")

    # Lemma 11.21. Its proof leaves a term out of each sum, but the constants stand: as |sigma'| <= R and |v| <= 3, the
    # gradient is at most (1 + 5 R + 6 R^2) sqrt(n), and each neuron's block of the Hessian at most 4 R + R^2 + 3 R^3.
    M = max(1 + 8 * R + 12 * R**2, R + 6 * R**2 + 6 * R**3)
    error = math.sqrt(m) * (math.sqrt((limit.diagonal().max() + noise) * m / delta) + R)  # Lemma 11.22
    found = distances(m, error, low / 2, M, M, M, M)  # with U = L = M sqrt(n), each is a multiple of 1 / sqrt(n)
    widths = (
        # Lemma 11.19: the outer weights' part of the kernel by Chebyshev's inequality, and the rest by its trace.
        (4 * m / low) ** 2 * (R * (1 + 3**0.25 * R / math.sqrt(d))) ** 4 / delta,
        4 * m * (4 * R**2 * (R**2 + 1) + 1) / low,
        3 * (d + 1) / delta,  # Lemma 11.20
        found.weights**2,
        (48 * m**1.5 * M**3 * error / low**2) ** 2,  # Assumption 11.12 (c)
    )
    return WidthBounds(max(widths), *found, error**2, low, 2 / (low + 4 * high), float(confidence))
