"""What `pn.regions` returns."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from provenet.analyze.regions.cells import Cells
from provenet.analyze.regions.counting import piece_bounds
from provenet.analyze.regions.decisions import Decisions, Face, decide, faces_between
from provenet.analyze.regions.domain import Domain
from provenet.analyze.regions.extremes import extreme
from provenet.analyze.regions.partition import Partition, find_partition
from provenet.analyze.regions.pieces import piece_of_each_region
from provenet.analyze.regions.program import stages_of
from provenet.analyze.regions.steepest import steepest
from provenet.analyze.regions.volumes import volume
from provenet.core.certificate import Certificate
from provenet.core.errors import ProvenetError
from provenet.core.notebook import html_table
from provenet.core.options import norm_name, read_norm
from provenet.core.progress import Progress
from provenet.core.text import counted, first_few
from provenet.network.graph_model import GraphModel
from provenet.network.network import Network
from provenet.numerics.arguments import real_array
from provenet.numerics.array_types import Floats, Integers
from provenet.numerics.environment import proof_arithmetic

_EXACT_ARITHMETIC = "holds for the stored weights in exact arithmetic"


@dataclass(frozen=True, eq=False)
class Region:
    """A convex polytope in the domain's coordinates u, on which the network is `weight @ u + bias`.

    It is the hull of the rows of `vertices`, which run anticlockwise in two dimensions, and the set where
    `A @ u <= b` for `A, b = halfspaces`, with one row for each facet. The numbers are rounded to float64.
    """

    vertices: Floats
    weight: Floats
    bias: Floats
    _source: tuple[Partition, Cells, int] = field(repr=False)

    @property
    def halfspaces(self) -> tuple[Floats, Floats]:
        _, cells, place = self._source
        planes = cells.planes[cells.facet_rows(place)]
        return 0.0 - planes[:, 1:], planes[:, 0] + 0.0

    @property
    def pattern(self) -> tuple[NDArray[np.bool_], ...]:
        """For each hidden layer, which neurons pass their input on: those that are positive, or have no kink."""
        partition, cells, place = self._source
        ends = np.cumsum([len(stage.bias) for stage in partition.stages[:-1]], dtype=np.int64)
        return tuple(np.split(np.unpackbits(cells.patterns[place], bitorder="little").astype(bool), ends)[:-1])

    @cached_property
    def volume(self) -> float:
        """Its length, area or volume, as measured in the space of inputs."""
        partition, cells, place = self._source
        return volume(self.vertices, cells.touching(place)) * partition.domain.stretch


class Range(NamedTuple):
    minimum: Certificate
    maximum: Certificate


def output_labels(net: Network | GraphModel) -> list[str]:
    numbered = ["the output"] if net.outputs == 1 else [f"output {k}" for k in range(net.outputs)]
    return list(net.output_names or numbered)


class Regions:
    """The activation regions of a network on a convex domain, as made by `pn.regions`.

    `len()` counts them, exactly; indexing and iteration give each as a `Region`. All else is computed on first use.
    """

    def __init__(
        self, net: Network, domain: Domain, max_regions: int | None, report: Progress, set_aside: str | None = None
    ) -> None:
        self.partition = find_partition(stages_of(net), domain, max_regions, report)
        self.output_labels = output_labels(net)
        self.before_squash = f" before the final {set_aside}" if set_aside else ""
        self._assumptions = (_EXACT_ARITHMETIC, *net.caveats)
        if set_aside:
            self._assumptions += (f"the final {set_aside} is set aside",)

    def __len__(self) -> int:
        return len(self.partition)

    def __getitem__(self, index: SupportsIndex) -> Region:
        number = operator.index(index)
        if not -len(self) <= number < len(self):
            raise IndexError(f"there is no region {number}; there are {len(self):,}")
        [region] = self._regions(np.array([number % len(self)]))
        return region

    def __iter__(self) -> Iterator[Region]:
        return self._regions(np.arange(len(self)))

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'region')} on {self.partition.domain.description}>"

    def _repr_html_(self) -> str:
        # Only what is known already: the pieces or the range of a million regions would make a notebook wait.
        rows = [
            ("regions", f"{len(self):,}, counted exactly"),
            ("on", self.partition.domain.description),
            ("coordinates", first_few(self.coordinates, 10)),
            ("describes", first_few(self.output_labels, 10)),
            *(("caveat", text) for text in self._assumptions),
        ]
        return html_table(f"Linear regions{self.before_squash}", rows)

    @property
    def coordinates(self) -> tuple[str, ...]:
        """The names of the coordinates u: the inputs that vary, or t on a segment, or s and t on a slice."""
        return self.partition.domain.names

    def to_inputs(self, points: ArrayLike) -> Floats:
        """The network's inputs at a point, or at rows of points, given in the coordinates u."""
        u = real_array(points, "the points").astype(np.float64)
        if u.shape[-1:] != (len(self.coordinates),):
            raise ProvenetError(
                f"the points need the coordinates {', '.join(self.coordinates)}; they have shape {u.shape}"
            )
        return self.partition.domain.to_inputs(u)

    @cached_property
    def piece_labels(self) -> Integers:
        """For each region, the number of its piece."""
        labels = piece_of_each_region(self.partition)
        labels.setflags(write=False)
        return labels

    @property
    def pieces(self) -> int:
        """The count of Definition 6.1: regions that share a facet and have exactly the same map are one piece."""
        return int(self.piece_labels.max()) + 1

    @proof_arithmetic()
    def lipschitz(self, norm: float | str = 2) -> Certificate:
        """The least L with |f(x) - f(y)| <= L |x - y| for all inputs x and y of the domain.

        The norm, 1, 2 or "inf", is taken of the inputs and of the vector of outputs. On a segment, on a slice or
        with fixed inputs, only steps within the domain count. The witness is the centre of a steepest region.
        """
        p = read_norm(norm)
        quantity = f"Lipschitz constant{self.before_squash} in the {'Euclidean norm' if p == 2 else norm_name(p)}"
        return self._certificate(quantity, "the greatest slope", *steepest(self.partition, p))

    @proof_arithmetic()
    def range(self) -> tuple[Range, ...]:
        """For each output, its minimum and maximum. A witness is a vertex that takes the value, rounded to floats."""
        return self._range

    @proof_arithmetic()
    def boundary(self) -> list[Face]:
        """The decision boundary, as convex faces in the coordinates u with the classes on either side.

        The class is the first greatest output; for a single output, it is 1 where that is positive and 0 elsewhere.
        """
        return faces_between(*self.decisions)

    @proof_arithmetic()
    def piece_bounds(self) -> dict[str, Certificate]:
        """On a one-dimensional domain, what theory allows.

        "worst_case" is Theorem 6.3, (2 width)^depth for any weights, and "worst_case_by_layer" is the product of
        (neurons + 1) over the hidden layers. "expected" is Theorem 6.10, and "expected_by_neuron" is 1 + the first
        layer's neurons + the sum of the later neurons' bounds on their slopes. Only plain ReLU networks have these
        two. They are over biases redrawn uniformly from [-1/2, 1/2], so they do not limit the given network.
        """
        if len(self.coordinates) != 1:
            raise ProvenetError("Theorems 6.3 and 6.10 speak of segments, and this domain has more than one dimension")
        return piece_bounds(self.partition.stages, self.partition.domain)

    @cached_property
    def _range(self) -> tuple[Range, ...]:
        def certified(output: int, word: str, sign: int) -> Certificate:
            quantity = f"{word} of {self.output_labels[output]}{self.before_squash}"
            self.partition.progress(f"Finding the {quantity}")
            return self._certificate(quantity, f"the {word} at the vertices", *extreme(self.partition, output, sign))

        return tuple(
            Range(certified(k, "minimum", -1), certified(k, "maximum", 1)) for k in range(len(self.output_labels))
        )

    @cached_property
    def decisions(self) -> Decisions:
        return decide(self.partition)

    def _regions(self, indices: Integers) -> Iterator[Region]:
        for cells, place in self.partition.shapes(indices):
            vertices, maps = cells.vertices[cells.vertex_rows(place)], cells.maps[place]
            yield Region(vertices + 0.0, maps[:, 1:-1] + 0.0, maps[:, 0] + 0.0, (self.partition, cells, place))

    def _certificate(self, name: str, how: str, lower: float, upper: float, witness: tuple[float, ...]) -> Certificate:
        domain = self.partition.domain
        return Certificate(
            quantity=name if domain.box else f"{name}, on {domain.description}",
            lower=lower,
            upper=upper,
            basis="proved",
            domain=domain.box,
            assumptions=self._assumptions,
            method=f"{how} of all {len(self):,} linear regions",
            witness=witness,
        )
