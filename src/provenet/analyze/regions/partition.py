"""All regions of a network on a domain, held in arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from provenet.analyze.regions.cells import Cells, Collector
from provenet.analyze.regions.domain import Domain
from provenet.analyze.regions.output import ROUNDED, WALL
from provenet.analyze.regions.program import Program, Stage, new_program
from provenet.analyze.regions.sweep import sweep
from provenet.core.errors import LimitError
from provenet.core.progress import Progress
from provenet.numerics.array_types import Integers

MOST_BYTES = 2**33

# Beyond this a region has dozens of vertices, and finding them again is cheaper than keeping them.
_MOST_DIMENSIONS_WITH_SHAPES = 3

_CURE = "take a smaller domain, a slice or a segment"


@dataclass(frozen=True, eq=False)
class Partition:
    stages: Sequence[Stage]
    domain: Domain
    program: Program
    cells: Cells
    progress: Progress

    def __len__(self) -> int:
        return len(self.cells)

    def visit(self, indices: Integers, detail: int = ROUNDED) -> Iterator[tuple[Integers, Cells]]:
        """The regions with the given increasing indices, found again: batches, each with its indices."""
        done = 0
        for cells in sweep(self.program, self.domain, self.progress, self.cells.patterns[indices], detail):
            yield indices[done : done + len(cells)], cells
            done += len(cells)

    def one(self, index: int, detail: int) -> Cells:
        [found] = [cells for _, cells in self.visit(np.array([index]), detail) if len(cells)]
        return found

    def shapes(self, indices: Integers) -> Iterator[tuple[Cells, int]]:
        """For each of the increasing indices, cells that hold the region with its vertices, and its place in them."""
        if len(self.cells.vertices):
            yield from ((self.cells, int(index)) for index in indices)
        else:
            yield from ((cells, place) for _, cells in self.visit(indices) for place in range(len(cells)))

    def neighbours(self) -> tuple[Integers, Integers]:
        """The pairs of regions that share a facet: as rows of `cells.facets`, and as regions, the earlier one first.

        The regions form a polyhedral complex, so an inner facet belongs whole to exactly two of them. Both see the
        same signs of all neurons on it, and its key is a hash of those. Twins thus always have equal keys; if no key
        occurs more than twice, equal keys are twins. Otherwise the search is run again with another hash.
        """
        keys, seed = self.cells.facets[:, 1], 0
        while True:
            order = np.argsort(keys)[np.count_nonzero(keys == WALL) :]
            ordered = keys[order]
            if not np.array_equal(ordered[::2], ordered[1::2]):
                raise AssertionError("an inner facet has no twin")
            if np.diff(ordered[::2]).all():
                facets = np.sort(order.reshape(-1, 2), axis=1)
                return facets, np.repeat(np.arange(len(self)), self.cells.counts[:, 1])[facets]
            seed += 1
            again = sweep(new_program(self.stages, self.domain, seed), self.domain, self.progress)
            keys = np.concatenate([cells.facets[:, 1] for cells in again])


def find_partition(stages: Sequence[Stage], domain: Domain, max_regions: int | None, progress: Progress) -> Partition:
    program = new_program(stages, domain)
    held, count = Collector(), 0
    for cells in sweep(program, domain, progress):
        held.add(cells if domain.dimension <= _MOST_DIMENSIONS_WITH_SHAPES else cells.without_shapes())
        count += len(cells)
        if max_regions is not None and count > max_regions:
            raise LimitError(
                f"the network has more than {max_regions:,} regions on {domain.description}; "
                f"raise `max_regions=`, or {_CURE}"
            )
        if held.nbytes > MOST_BYTES:
            raise LimitError(f"the first {count:,} regions fill the {MOST_BYTES >> 30} GiB allowed; {_CURE}")
        if not np.isfinite(cells.extremes).all():
            raise LimitError(f"the network's values or slopes overflow float64 on {domain.description}")
        progress(f"Found {count:,} regions")
    return Partition(stages, domain, program, held.cells(), progress)
