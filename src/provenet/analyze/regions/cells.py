"""Regions in flat arrays, as the search delivers them."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from provenet.analyze.regions.digits import rationals
from provenet.analyze.regions.workspace import WORD, Output
from provenet.numerics.array_types import Floats, Integers


@dataclass(frozen=True, eq=False)
class Cells:
    """The first four arrays have a row for each region; `counts` says how many rows it has in the others."""

    patterns: NDArray[np.uint8]  # a bit for each hidden neuron
    maps: Floats  # for each output, the coefficients of (1, u) and then their error, as in `forms`
    extremes: Floats  # for each output, proved bounds on its least and its greatest value
    counts: Integers  # of vertices, facets and digits
    vertices: Floats
    incidence: Integers  # for each vertex, the slots of its facets as bits
    facets: Integers  # the slot, and a key that the region on the other side gives this facet too
    planes: Floats  # for each facet, the coefficients of (1, u) in a form that is positive inside
    digits: Integers

    def __len__(self) -> int:
        return len(self.maps)

    @cached_property
    def starts(self) -> Integers:
        return np.vstack([np.zeros((1, 3), dtype=np.int64), np.cumsum(self.counts, axis=0)])

    def vertex_rows(self, region: int) -> slice:
        return slice(self.starts[region, 0], self.starts[region + 1, 0])

    def facet_rows(self, region: int) -> slice:
        return slice(self.starts[region, 1], self.starts[region + 1, 1])

    def digits_of(self, region: int) -> Integers:
        return self.digits[self.starts[region, 2] : self.starts[region + 1, 2]]

    def touching(self, region: int) -> NDArray[np.bool_]:
        """For each facet of a region, which of its vertices lie on it."""
        words, bits = np.divmod(self.facets[self.facet_rows(region), 0], WORD)
        return (self.incidence[self.vertex_rows(region)][:, words] >> bits & 1).T.astype(bool)

    def exactly(self, region: int) -> tuple[list[list[fmpq]], list[list[fmpq]]]:
        """For each output its coefficients of (1, u), and the vertices; each if the search was asked for them."""
        numbers, outputs, n = rationals(self.digits_of(region)), self.maps.shape[1], self.maps.shape[2] - 1
        rows = [numbers[start : start + n] for start in range(0, len(numbers), n)]
        return rows[:outputs], [[x / w for x in scaled] for w, *scaled in rows[outputs:]]

    def without_shapes(self) -> "Cells":
        return replace(self, **{name: getattr(self, name)[:0] for name in ("vertices", "incidence", "planes")})


def take_cells(output: Output) -> Cells:
    """Copy the finished regions, and empty the output."""
    regions, vertices, facets, digits = output.used.tolist()
    output.used[:] = 0
    lengths = [regions] * 3 + [vertices] * 2 + [facets] * 2 + [digits]
    rest: list[Any] = list(output[1:-1])
    patterns = np.packbits(output.patterns[:regions], axis=1, bitorder="little")
    return Cells(patterns, *(array[:length].copy() for array, length in zip(rest, lengths, strict=True)))


class Collector:
    """Joins batches in arrays that grow in place, so that no region is ever held twice."""

    def __init__(self) -> None:
        self._arrays: dict[str, NDArray[Any]] = {}
        self._rows = dict.fromkeys((field.name for field in fields(Cells)), 0)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._arrays.values())

    def add(self, cells: Cells) -> None:
        for name, start in self._rows.items():
            part = getattr(cells, name)
            array, end = self._arrays.setdefault(name, part[:0].copy()), start + len(part)
            if array.shape[1:] != part.shape[1:]:
                # The search has made room for more facets.
                array = self._arrays[name] = np.pad(array, ((0, 0), (0, part.shape[1] - array.shape[1])))
            if end > len(array):
                array.resize((end + end // 8, *array.shape[1:]), refcheck=False)
            array[start:end], self._rows[name] = part, end

    def cells(self) -> Cells:
        return Cells(**{name: self._arrays[name][:rows] for name, rows in self._rows.items()})
