"""Least squares of minimum norm, with and without a kernel (Petersen and Zech, sections 11.1 and 11.2)."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from provenet.core.errors import ProvenetError
from provenet.core.options import finite_number, whole_number
from provenet.core.progress import silent
from provenet.learn.arguments import finite_rows, finite_targets
from provenet.learn.kernels.points import squared_distances
from provenet.learn.kernels.tiles import ACCELERATOR_SIDE, fill, spare_values, tile_side
from provenet.learn.kernels.wide import wide_limit_of
from provenet.numerics.arguments import real_array
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import CPU, Array, Device, device_of, host, namespace

# A name, or a function from two arrays of rows to their matrix.
Kernel: TypeAlias = str | Callable[[Floats, Floats], ArrayLike]

_SIDE = 512
_EPSILON = float(np.finfo(float).eps)

# Example 11.10. The arguments are two sets of points, the constant c and the degree.
_KERNELS: dict[str, Callable[[Array, Array, float, int], Array]] = {
    "polynomial": lambda x, z, c, degree: (x @ z.T + c) ** degree,
    "rbf": lambda x, z, c, _: namespace(x).exp(-c * squared_distances(x, z)),
    "laplace": lambda x, z, c, _: namespace(x).exp(-c * namespace(x).sqrt(squared_distances(x, z))),
}


def minimum_norm(x: ArrayLike, y: ArrayLike, *, start: ArrayLike | None = None) -> Floats:
    """Among the minimisers of |x w - y|^2, the one nearest to `start`, by default to zero (Proposition 11.2).

    Gradient descent from `start` tends to it for every step size below 1 / s_max(x)^2, which is twice the range of
    Theorem 11.3. Singular values below max(x.shape) eps s_max count as zero.

    >>> minimum_norm([[1, 1]], [2]).round(12).tolist(), minimum_norm([[1, 1]], [2], start=[3, 0]).round(12).tolist()
    ([1.0, 1.0], [2.5, -0.5])
    """
    A = finite_rows(x, "x")
    targets = finite_targets(y, len(A))
    shape = (A.shape[1], *targets.shape[1:])
    w = np.zeros(shape) if start is None else real_array(start, "start")
    if w.shape != shape or not np.isfinite(w).all():
        raise ProvenetError(f"start must hold finite numbers in the shape {shape}")
    return w + np.linalg.lstsq(A, targets - A @ w)[0]


def kernel_matrix(
    kernel: Kernel, x: Floats, z: Floats | None, *, c: float, degree: int, memory: float, device: Device = CPU
) -> Array:
    """K(x_i, z_j) on `device`, for a kernel's name, or for a function of two sets of points. z of None is x.

    A caller's own function gets NumPy arrays, a tile at a time.
    """
    if device.uses_torch and (wide := wide_limit_of(kernel)):
        return wide[0].matrix(x, z, tangent=wide[1], memory=memory, progress=silent, device=device, into=device)
    right = x if z is None else z
    spare = spare_values(len(x) * len(right), memory, f"a kernel between {len(x):,} and {len(right):,} points")
    side = tile_side(spare, 8, 2 * x.shape[1], ACCELERATOR_SIDE if device.accelerated else _SIDE)
    function, place = (_checked(kernel), CPU) if callable(kernel) else (_named(kernel, c, degree), device)

    def tile(rows: slice, columns: slice) -> Array:
        return function(*place.put((x[rows, :], right[columns, :])))

    return fill(device.xp.empty((len(x), len(right))), tile, side, symmetric=z is None)


def _named(name: Any, c: float, degree: int) -> Callable[[Array, Array], Array]:
    if not isinstance(name, str) or name not in _KERNELS:
        raise ProvenetError(f"unknown kernel {name!r}; choose from {', '.join(_KERNELS)}, or pass a function of x, z")
    if finite_number(c, "c") < 0 or (c == 0 and name != "polynomial"):
        raise ProvenetError(f"c must be positive, or zero for the polynomial kernel, not {c!r}")
    whole_number(degree, "degree", least=1)
    return lambda x, z: _KERNELS[name](x, z, c, degree)


def _checked(kernel: Callable[[Floats, Floats], ArrayLike]) -> Callable[[Floats, Floats], Floats]:
    def function(x: Floats, z: Floats) -> Floats:
        values = real_array(kernel(x, z), "the kernel's result").astype(np.float64, copy=False)
        if values.shape != (len(x), len(z)) or np.isnan(values).any():
            raise ProvenetError(f"the kernel must give numbers in the shape {(len(x), len(z))}, one for each pair")
        return values

    return function


def representer_coefficients(gram: Callable[[], Array], y: Floats, ridge: float, memory: float) -> Floats:
    """The shortest alpha that minimises |(G + ridge I) alpha - y| (Proposition 11.9), where `gram` makes a new G."""
    n = len(y)
    cutoff = 4 * n * _EPSILON

    def with_ridge() -> Array:
        G = gram()
        diagonal = namespace(G).arange(n)
        G[diagonal, diagonal] += float(ridge)
        return G

    G = with_ridge()
    device = device_of(G)
    targets = device.put(y)
    alpha = _solve_in_place(G, targets, cutoff) if device.uses_torch else _solve_by_lapack(G, y, cutoff)
    if alpha is not None:
        return host(alpha)
    spare_values(5 * n * n, memory, f"the nearly singular kernel matrix of {n:,} points", "add a ridge")
    if device.uses_torch:
        G = with_ridge()
    values, vectors = device.xp.linalg.eigh(G)
    if values[0] < -1e-6 * abs(values[-1]):
        raise ProvenetError(f"this is no kernel: its matrix has the negative eigenvalue {float(values[0]):.3g}")
    kept = values > cutoff * values[-1]
    return host(vectors[:, kept] / values[kept] @ (vectors[:, kept].T @ targets))


def _solve_by_lapack(G: Floats, y: Floats, cutoff: float) -> Floats | None:
    """G^-1 y, or None unless G is positive definite with an estimated reciprocal condition number above `cutoff`."""
    from scipy.linalg import lapack

    factor, failed = lapack.dpotrf(G)
    usable = not failed and lapack.dpocon(factor, np.abs(G).sum(axis=0).max())[0] > cutoff
    return lapack.dpotrs(factor, y)[0] if usable else None


def _solve_in_place(G: Array, y: Array, cutoff: float) -> Array | None:
    """The same for a tensor that fills most of its device. G is overwritten."""
    from scipy.sparse.linalg import LinearOperator, onenormest

    device, n = device_of(G), len(G)
    linalg = device.xp.linalg
    norm = float(linalg.vector_norm(G, ord=1, axis=1).max())
    # PyTorch makes no second matrix if the output is stored by columns, as the transpose is.
    L, failed = linalg.cholesky_ex(G.mT, out=(G.mT, device.xp.zeros((), int).int()))

    def solve(b: Array) -> Array:
        half = linalg.solve_triangular(L, b.reshape(n, -1), upper=False)
        return linalg.solve_triangular(L.mT, half, upper=True).reshape(b.shape)

    def solve_on_host(b: Floats) -> Floats:
        return device.run(solve, b.astype(float))

    inverse = LinearOperator((n, n), solve_on_host, solve_on_host, dtype=float)
    # With one column, this is the estimate that LAPACK makes, and it draws no random numbers.
    return solve(y) if not failed and cutoff * norm * onenormest(inverse, t=1) < 1 else None
