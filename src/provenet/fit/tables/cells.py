"""What the proof between the rows asks of an interpolant's cells, and what it knows of the network around them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import ClassVar, Generic, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np
import scipy
from numpy.typing import NDArray

from provenet.numerics.array_types import Floats

Indices: TypeAlias = NDArray[np.intp]
# The network in float64, on points along the last axis.
Evaluate: TypeAlias = Callable[[Floats], Floats]


class Curvature(NamedTuple):
    """Bounds on a polynomial that is close to the network on a box. The axes are box, output, and inputs.

    With inputs counted in `radius`, its Hessian is within `spread` of `hessian`, and its slopes are at most `slopes`.
    """

    radius: Floats
    hessian: Floats
    spread: Floats
    slopes: Floats


@dataclass(frozen=True, eq=False)
class Pieces:
    """Cells or parts of cells, along the first axis. `values` and `errors` have a row for each corner."""

    values: Floats
    errors: Floats

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, chosen: slice | Indices | NDArray[np.bool_]) -> Self:
        return type(self)(*(getattr(self, each.name)[chosen] for each in fields(self)))

    def joined(self, *others: Self) -> Self:
        parts = (self, *others)
        return type(self)(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(self)))


Part = TypeVar("Part", bound=Pieces)


@dataclass(frozen=True, eq=False)
class Interpolant(ABC):
    """A function through `values` at the distinct `points`. `words` say which it is and where; files hold them."""

    points: Floats = field(repr=False)
    values: Floats = field(repr=False)
    words: str

    # How many times its own error, as `gradients` give it, a fit may stray; and which quantile of that error is added.
    leeway: ClassVar[float] = 10.0
    typical: ClassVar[float] = 0.75

    @cached_property
    def spans(self) -> Floats:
        """Of the inputs, with 1 for a constant one."""
        return np.where((spans := np.ptp(self.points, axis=0)) > 0, spans, 1.0)

    @cached_property
    def _tree(self) -> "scipy.spatial.KDTree":
        return scipy.spatial.KDTree((self.points - self.points[0]) / self.spans, balanced_tree=False)

    def nearest(self, points: Floats, count: int) -> Indices:
        """So many nodes for each point, on the scale on which all inputs span the same."""
        # With many inputs, the exact neighbours take long to find.
        slack = 0.0 if len(self.spans) <= 4 else 1.0
        return np.asarray(self._tree.query((points - self.points[0]) / self.spans, range(1, count + 1), slack)[1])

    def _fitted_gradients(self, nodes: Indices, ends: Indices, others: Indices) -> Floats:
        """By least squares at each node, from the edges that lead from `nodes[ends]` to `others`."""
        steps = (self.points[others] - self.points[nodes[ends]]) / self.spans
        rises = self.values[others] - self.values[nodes[ends]]
        weighted = steps / np.maximum((steps**2).sum(axis=1, keepdims=True), 1e-200)
        normal, right = (
            np.array([[np.bincount(ends, a * b, len(nodes)) for b in part.T] for a in weighted.T]).transpose(2, 0, 1)
            for part in (steps, rises)
        )
        return np.linalg.solve(normal + 1e-7 * np.eye(len(self.spans)), right) / self.spans[:, None]

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> tuple[Indices, Floats]:
        """Random points between the nodes, each as a row of nodes and a row of their weights."""

    @abstractmethod
    def gradients(self, nodes: Indices) -> Floats:
        """An estimate at each of these nodes, with the axes node, input and output."""


class Cells(Interpolant, Generic[Part]):
    """An interpolant that is a mean of the corners on each cell, with weights that reproduce affine functions."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def in_order(self) -> Indices:
        """The cells, so that those that follow each other lie close together."""

    @abstractmethod
    def pieces(self, cells: Indices, errors: Floats) -> Part:
        """`errors` is the network less the values, at all nodes."""

    @abstractmethod
    def boxes(self, pieces: Part) -> tuple[Floats, Floats]: ...

    @abstractmethod
    def reach(self, pieces: Part, curvature: Curvature) -> Floats:
        """A bound on |polynomial - interpolant| on each piece, if `errors` were the polynomial's at the corners."""

    @abstractmethod
    def at_centres(self, pieces: Part, evaluate: Evaluate) -> Floats:
        """What `reach` tends to at the centre of each piece, as the piece shrinks."""

    @abstractmethod
    def halves(self, pieces: Part, evaluate: Evaluate) -> Part:
        """All first halves, then all second halves. A new corner and its value are rounded once."""


def nearby_order(points: Floats) -> Indices:
    """The order of the leaves of a k-d tree, on the scale on which all inputs span the same."""
    spans = np.ptp(points, axis=0)
    scaled = (points - points[0]) / np.where(spans > 0, spans, 1.0)
    return np.asarray(scipy.spatial.KDTree(scaled, compact_nodes=False).indices)
