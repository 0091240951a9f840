"""Cholesky's method by blocks, in the matrix's own memory, for a tensor that fills most of its device.

PyTorch's own factorisation makes a second matrix. This one writes the lower triangle alone, so the upper one still
holds the matrix if the factor turns out to be of no use.
"""

from scipy.sparse.linalg import LinearOperator, onenormest

from provenet.numerics.devices.device import Array, device_of, namespace

# A block of columns is held this many times over.
COPIES = 3


def solve_in_place(G: Array, y: Array, block: int, cutoff: float) -> Array | None:
    """G^-1 y, or None unless G is positive definite with an estimated reciprocal condition number above `cutoff`.

    After None, the diagonal and the upper triangle of G are as they were.
    """
    device, n = device_of(G), len(G)
    blocks = [slice(start, min(start + block, n)) for start in range(0, n, block)]
    diagonal, norm = device.xp.copy(G.diagonal()), max(float(abs(G[rows]).sum(axis=1).max()) for rows in blocks)

    def inverse(v: Array) -> Array:
        return device.run(_solve, G, v.astype(float), blocks)

    operator = LinearOperator((n, n), inverse, inverse, dtype=float)
    # With one column, this is the estimate that LAPACK makes, and it draws no random numbers.
    if _factorise(G, blocks) and cutoff * norm * onenormest(operator, t=1) < 1:
        return _solve(G, y, blocks)
    G.diagonal()[:] = diagonal
    return None


def _factorise(G: Array, blocks: list[slice]) -> bool:
    xp = namespace(G)
    for here in blocks:
        start, size = here.start, here.stop - here.start
        column = G[start:, here] - G[start:, :start] @ G[here, :start].T
        corner, failed = xp.linalg.cholesky_ex(column[:size])
        if failed:
            return False
        G[here, here] = corner + xp.triu(G[here, here], k=1)
        G[here.stop :, here] = xp.linalg.solve_triangular(corner.T, column[size:], upper=True, left=False)
    return True


def _solve(G: Array, y: Array, blocks: list[slice]) -> Array:
    xp = namespace(G)
    x = xp.copy(y).reshape(len(y), -1)
    for here in blocks:
        rest = x[here] - G[here, : here.start] @ x[: here.start]
        x[here] = xp.linalg.solve_triangular(G[here, here], rest, upper=False)
    for here in reversed(blocks):
        rest = x[here] - G[here.stop :, here].T @ x[here.stop :]
        x[here] = xp.linalg.solve_triangular(G[here, here].T, rest, upper=True)
    return x.reshape(y.shape)
