"""The interpolant that is linear on each simplex of a mesh.

At the point with barycentric coordinates l, a quadratic with Hessian H lies below its interpolant by the sum of
l_a l_b e' H e / 2 over the edges e from corner a to corner b.
"""

from dataclasses import dataclass, field

import numpy as np

from provenet.fit.tables.cells import Cells, Curvature, Evaluate, Indices, Pieces, nearby_order
from provenet.numerics.array_types import Floats


@dataclass(frozen=True, eq=False)
class Corners(Pieces):
    corners: Floats


@dataclass(frozen=True, eq=False)
class Simplices(Cells[Corners]):
    """Each cell has two corners or more. They may span fewer dimensions than there are inputs."""

    cells: Indices = field(repr=False)

    def __len__(self) -> int:
        return len(self.cells)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Indices, Floats]:
        """A third of them by the cells' volume, for a large cell leaves the most room to swing."""
        some = self.cells[rng.permutation(len(self))[:count]]
        edges = (self.points[some[:, 1:]] - self.points[some[:, :1]]) / self.spans
        volumes = np.sqrt(np.abs(np.linalg.det(edges @ edges.transpose(0, 2, 1)))) + 1e-200
        chosen = np.resize(np.arange(len(some)), count - count // 3)
        chosen = np.append(chosen, rng.choice(len(some), count // 3, p=volumes / volumes.sum()))
        return some[chosen], rng.dirichlet(np.full(self.cells.shape[1], 0.7), count)

    def gradients(self, nodes: Indices) -> Floats:
        place = np.full(len(self.points), -1)
        place[nodes] = np.arange(len(nodes))
        cell, corner = np.nonzero(place[self.cells] >= 0)
        edges = np.unique(place[self.cells[cell, corner]][:, None] * len(self.points) + self.cells[cell])
        return self._fitted_gradients(nodes, *np.divmod(edges, len(self.points)))

    def in_order(self) -> Indices:
        return nearby_order(sum(self.points[column] for column in self.cells.T))  # type: ignore[arg-type]

    def pieces(self, cells: Indices, errors: Floats) -> Corners:
        nodes = self.cells[cells]
        return Corners(self.values[nodes], errors[nodes], self.points[nodes])

    def boxes(self, pieces: Corners) -> tuple[Floats, Floats]:
        return pieces.corners.min(axis=1), pieces.corners.max(axis=1)

    def reach(self, pieces: Corners, curvature: Curvature) -> Floats:
        """The quadratic part by the better of two bounds, of which one is by its Bernstein coefficients.

        Along each input the corners have a variance of at most h^2 / 4, which bounds the rest.
        """
        count = self.cells.shape[1]
        a, b = np.triu_indices(count, 1)
        edges = (pieces.corners[:, a] - pieces.corners[:, b]) / curvature.radius[:, None]
        bends = ((edges[:, None] @ curvature.hessian) * edges[:, None]).sum(axis=3).transpose(0, 2, 1)
        widths = np.abs(edges).max(axis=1)
        rest = np.einsum("nmij,ni,nj->nm", curvature.spread, widths, widths) / 8
        sides = []
        for errors, rises in ((pieces.errors, -bends), (-pieces.errors, bends)):
            highest = errors.max(axis=1)
            plain = highest + np.maximum(rises.max(axis=1), 0) * ((count - 1) / (4 * count))
            bernstein = ((errors[:, a] + errors[:, b]) / 2 + rises / 4).max(axis=1)
            sides.append(np.minimum(plain, np.maximum(highest, bernstein)))
        return np.asarray(np.maximum(*sides) + rest)

    def at_centres(self, pieces: Corners, evaluate: Evaluate) -> Floats:
        return np.abs(evaluate(pieces.corners.mean(axis=1)) - pieces.values.mean(axis=1))

    def halves(self, pieces: Corners, evaluate: Evaluate) -> Corners:
        """The longest edge is cut."""
        rows, ends = np.arange(len(pieces)), np.array(np.triu_indices(self.cells.shape[1], 1))
        edges = (pieces.corners[:, ends[0]] - pieces.corners[:, ends[1]]) / self.spans
        a, b = ends[:, (edges**2).sum(axis=2).argmax(axis=1)]
        middle, value = ((part[rows, a] + part[rows, b]) / 2 for part in (pieces.corners, pieces.values))
        both = pieces.joined(pieces)
        for part, new in ((both.corners, middle), (both.values, value), (both.errors, evaluate(middle) - value)):
            part[rows, a] = part[len(rows) + rows, b] = new
        return both
