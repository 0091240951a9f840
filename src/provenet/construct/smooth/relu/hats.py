"""The hat functions of the Kuhn triangulation of a tensor mesh, as ReLU layers, and their rounding.

Let a_i and b_i be the distances of x above and below a node along axis i, in units of the adjoining cell. The node's
hat is relu(1 - max a_i - max b_i). The hats sum to one and reproduce affine maps, and no factor d! enters their size.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from provenet.core.box import Box
from provenet.core.errors import LimitError
from provenet.network.calculus.matrices import selection
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY, TINY, gamma

Arrays = list[tuple[sparse.csr_array, Floats]]


@dataclass(frozen=True)
class Hats:
    """The nodes along each axis. They are floats, so the cells are equal only up to rounding."""

    axes: tuple[Floats, ...]

    @staticmethod
    def on(box: Box, cells: Sequence[int]) -> "Hats":
        sides = zip(box.names, box.lower, box.upper, cells, strict=True)
        return Hats(tuple(even_nodes(name, low, high, count) for name, low, high, count in sides))

    @property
    def steps(self) -> list[float]:
        """The longest side of a cell along each axis."""
        return [float(np.diff(nodes).max()) * SAFETY for nodes in self.axes]

    @property
    def error(self) -> float:
        """How far a computed hat is from the true one.

        Before the last layer every error is relative: 3 roundings for a distance, and 11 for each maximum, since
        relu(s) + relu(t - s) takes sums of two and four terms of one size. The last sum, of five terms, adds 5. So
        the argument 1 - m of the hat is off by at most rho (1 + m), and the computed hat is 0 unless m < 1 + 3 rho.
        """
        rho = gamma(9 + 11 * (len(self.axes) - 1).bit_length())
        return rho * (2 + 3 * rho) * SAFETY

    def sum_error(self, largest: float, bias: float = 0.0) -> float:
        """The rounding of a sum of hats with weights up to `largest`. At most 3^d hats are not exactly 0."""
        active = math.prod(min(3, len(nodes)) for nodes in self.axes)
        drift = active * self.error
        return (largest * drift + gamma(active + 1) * (largest * (1 + drift) + abs(bias))) * SAFETY + active * TINY

    def layers(self) -> Arrays:
        """2 + ceil(log2 d) layers, the last of which holds the hats in C order.

        The first starts with relu(x - node) for the nodes of each axis in turn.
        """
        sizes = [len(nodes) for nodes in self.axes]
        pick = selection(np.repeat(np.arange(len(sizes)), sizes), len(sizes))
        everything = np.concatenate(self.axes)
        arrays = [(sparse.vstack([pick, -pick], format="csr"), np.concatenate([-everything, everything]))]
        gaps = [np.diff(nodes) for nodes in self.axes]
        units = [np.append(gap, gap[-1]) for gap in gaps] + [np.append(gap[0], gap) for gap in gaps]
        distances = _split(sparse.diags_array(1 / np.concatenate(units), format="csr"), sizes * 2)
        above, below = distances[: len(sizes)], distances[len(sizes) :]
        while len(above) > 1:
            pairs = [side[start : start + 2] for side in (above, below) for start in range(0, len(side), 2)]
            neurons, readers = zip(*map(_maximum, pairs), strict=True)
            weight = sparse.vstack(neurons, format="csr")
            arrays.append((weight, np.zeros(weight.shape[0])))
            maxima = _split(sparse.block_diag(readers, format="csr"), [reader.shape[0] for reader in readers])
            above, below = maxima[: len(maxima) // 2], maxima[len(maxima) // 2 :]
        return [*arrays, (-(above[0] + below[0]), np.ones(math.prod(sizes)))]


def hats_size(cells: Sequence[int]) -> float:
    """A bound on the size of `Hats.layers`."""
    groups = [(min(count + 1, 1e200), 1) for count in cells]
    size = 4.0 * sum(nodes for nodes, _ in groups)
    while len(groups) > 1:
        joined = []
        for (m, first), *rest in (groups[start : start + 2] for start in range(0, len(groups), 2)):
            size += 2 * (m * first + sum(float(m) * n * (first + second) for n, second in rest))
            joined.append((float(m) * rest[0][0], 2) if rest else (m, 1))
        groups = joined
    return size + groups[0][0] * (2 * groups[0][1] + 1)


def node_count(cells: Sequence[int]) -> float:
    return math.prod(float(min(count + 1, 1e200)) for count in cells)


def even_nodes(name: str, low: float, high: float, cells: int) -> Floats:
    nodes = low + (high - low) * (np.arange(cells + 1) / cells)
    nodes[-1] = high
    gaps = np.diff(nodes)
    if not gaps.min() > max(gaps.max() / 2, 1e-100):
        raise LimitError(f"the range of {name} is too narrow for float64 to divide it into {cells:,} equal cells")
    return nodes


def _maximum(groups: list[sparse.csr_array]) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Neurons for max(s, t) = relu(s) + relu(t - s), for each s and t of two groups, and the rows that read them."""
    if len(groups) == 1:
        return groups[0], sparse.eye_array(groups[0].shape[0], format="csr")
    first, second = groups
    s, t = np.divmod(np.arange(first.shape[0] * second.shape[0]), second.shape[0])
    reader = sparse.hstack([selection(s, first.shape[0]), sparse.eye_array(len(s), format="csr")], format="csr")
    return sparse.vstack([first, second[t] - first[s]], format="csr"), reader


def _split(matrix: sparse.csr_array, sizes: Sequence[int]) -> list[sparse.csr_array]:
    return [sparse.csr_array(matrix[stop - size : stop]) for size, stop in zip(sizes, np.cumsum(sizes), strict=True)]
