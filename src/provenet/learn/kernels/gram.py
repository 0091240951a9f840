"""The Gram matrices and the rate of Theorem 3.1 of Faure and Draye."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from provenet.core.errors import ProvenetError
from provenet.core.options import whole_number
from provenet.core.progress import Progress
from provenet.learn.arguments import finite_rows
from provenet.learn.kernels.points import polar
from provenet.learn.kernels.tiles import MEMORY, spare_values
from provenet.learn.kernels.wide import nngp, ntk
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import Device, DeviceName, read_device


@dataclass(frozen=True, eq=False)
class GramMatrices:
    """K^(a) of the outer weights and K^(b) of the inner ones, and their least eigenvalues."""

    outer: Floats = field(repr=False)
    inner: Floats = field(repr=False)
    least_outer: float
    least_inner: float

    def rate(self, width: int) -> float:
        """r = width least_outer + least_inner. Under gradient flow, R(t) <= exp(-r t) R(0) if the width is enough.

        R is half of the mean square loss, and t is the step size times the number of steps, not that number itself
        as printed. The theorem's condition on the width has no constant, so this certifies nothing.
        """
        return whole_number(width, "width", least=1) * self.least_outer + self.least_inner


def gram_matrices(
    x: ArrayLike, *, memory: float = MEMORY, device: DeviceName | None = None, progress: Progress | None = None
) -> GramMatrices:
    """E[relu(b.x_i) relu(b.x_j)] / N and E[relu'(b.x_i) relu'(b.x_j)] x_i.x_j / N (equations 32 and 33).

    The N rows of x must have length one, and b is uniform on the unit sphere. The network is the sum of
    a_k relu(b_k . x), without biases, and starts from a_k = +-1 / sqrt(width). An eigenvalue lost in rounding is 0.

    >>> round(gram_matrices([[1, 0], [0, 1]]).rate(width=100), 4)
    8.7711
    """
    device, points = read_device(device), finite_rows(x, "x")
    (count, d), lengths = points.shape, polar(points)[0]
    if not np.allclose(lengths, 1, rtol=0, atol=1e-6):
        worst = int(np.argmax(np.abs(lengths - 1)))
        raise ProvenetError(f"Theorem 3.1 needs inputs of length 1, and row {worst} has {lengths[worst]:.7g}")
    spare_values(4 * count**2, memory, f"the Gram matrices of {count:,} points")
    # ReLU is homogeneous, so the sphere and N(0, I / d), which have the same second moment, give the same matrices.
    outer = nngp(points, memory=memory, device=device, progress=progress) / count
    inner = d * (ntk(points, bias_scale=0, memory=memory, device=device, progress=progress) / count - outer)
    return GramMatrices(outer, inner, _least_eigenvalue(outer, device), _least_eigenvalue(inner, device))


def _least_eigenvalue(matrix: Floats, device: Device) -> float:
    values = device.run(device.xp.linalg.eigvalsh, matrix)
    return float(values[0]) if values[0] > 4 * len(values) * math.ulp(1.0) * values[-1] else 0.0
