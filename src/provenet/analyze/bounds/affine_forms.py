"""Affine forms in symbols that lie in [-1, 1], and their linear maps. These are on the host."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from provenet.analyze.bounds.loops import PAD
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY

_MOST_NUMBERS = 2**26
# Squares and products of these do not overflow.
LARGEST = 2.0**100
_FEWEST_ALIKE = 4


class NoForms(Exception):
    """The forms would not fit in memory, or the graph may overflow or leave an operator's domain."""


@dataclass(frozen=True)
class AffineForms:
    """Value i is within `remainder[i]` of `centre[i] + (generators + fresh)[i] . symbols`.

    `fresh` has the newest symbols, each of which counts for one value; both leave out the symbols that come later.
    `radius` bounds the magnitude of that product.
    """

    centre: Floats
    generators: Floats
    remainder: Floats
    radius: Floats
    fresh: sparse.csr_array

    @classmethod
    def of(cls, centre: Floats, generators: Floats, remainder: Floats) -> "AffineForms":
        radius = np.array([np.abs(row).sum() for row in generators]) * (1 + 2.0**-52 * (generators.shape[1] + 2))
        forms = cls(centre, generators, remainder, radius, sparse.csr_array((len(centre), 0)))
        if not forms.size.max() <= LARGEST:
            raise NoForms
        return forms

    @property
    def symbols(self) -> int:
        return max(self.generators.shape[1], self.fresh.shape[1])

    @property
    def size(self) -> Floats:
        return (np.abs(self.centre) + self.radius + self.remainder) * SAFETY

    @property
    def reach(self) -> Floats:
        return (self.radius + self.remainder) * SAFETY

    def ends(self) -> tuple[Floats, Floats]:
        """As bounds on one domain."""
        reach = self.reach
        return np.nextafter(self.centre - reach, -np.inf)[None], np.nextafter(self.centre + reach, np.inf)[None]

    def __getitem__(self, chosen: NDArray[np.intp]) -> "AffineForms":
        return AffineForms(**{name: each[chosen] for name, each in vars(self).items()})

    def with_symbols(self, first: int, chosen: NDArray[np.bool_]) -> "AffineForms":
        """The chosen remainders as fresh symbols, numbered from `first`. There must be no others yet."""
        values = np.flatnonzero(chosen)
        shape, moved = (len(chosen), first + len(values)), np.where(chosen, self.remainder, 0.0)
        fresh = sparse.csr_array((moved[values], (values, np.arange(first, shape[1]))), shape)
        radius, remainder = (self.radius + moved) * SAFETY, self.remainder - moved
        return AffineForms(self.centre, self.generators, remainder, radius, fresh) if len(values) else self


def mapped(weight: sparse.csr_array, bias: Floats, read: list[AffineForms], gamma: float) -> AffineForms:
    """The forms of weight x + bias, for x the values side by side. They have no `fresh` symbols."""
    starts = list(accumulate((len(each.centre) for each in read), initial=0))
    parts = [(part, x) for a, b, x in zip(starts, starts[1:], read, strict=False) if (part := weight[:, a:b]).nnz]
    generators = room_for(weight.shape[0], max((x.symbols for _, x in parts), default=0))
    for part, x in parts:
        add_product(generators[:, : x.generators.shape[1]], part, x.generators)
        entries = (part @ x.fresh).tocoo()
        generators[entries.row, entries.col] += entries.data
    centre, remainder, size = (
        np.concatenate(each) for each in zip(*((x.centre, x.remainder, x.size) for x in read), strict=True)
    )
    magnitudes = abs(weight)
    rounding = gamma * (magnitudes @ size + np.abs(bias)) + PAD
    return AffineForms.of(weight @ centre + bias, generators, (magnitudes @ remainder + rounding) * (1 + gamma))


def room_for(values: int, symbols: int) -> Floats:
    if values * symbols > _MOST_NUMBERS:
        raise NoForms
    return np.zeros((values, symbols))


def add_product(total: Floats, weight: sparse.csr_array, generators: Floats) -> None:
    """Rows that read the same values, as those of one token do, make a dense product."""
    if not total.size:
        return
    starts, left = weight.indptr, np.diff(weight.indptr) > 0
    patterns: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(np.diff(starts) >= _FEWEST_ALIKE).tolist():
        patterns.setdefault(weight.indices[starts[row] : starts[row + 1]].tobytes(), []).append(row)
    for rows in (np.array(rows) for rows in patterns.values() if len(rows) >= _FEWEST_ALIKE):
        columns = weight.indices[starts[rows[0]] : starts[rows[0] + 1]]
        block = weight.data[starts[rows][:, None] + np.arange(len(columns))]
        total[_as_slice(rows)] += block @ generators[_as_slice(columns)]
        left[rows] = False
    # One row at a time stays in the cache.
    for row in np.flatnonzero(left).tolist():
        span = slice(starts[row], starts[row + 1])
        for entry, column in zip(weight.data[span].tolist(), weight.indices[span].tolist(), strict=True):
            total[row] += generators[column] if entry == 1 else entry * generators[column]


def _as_slice(places: NDArray[np.intp]) -> NDArray[np.intp] | slice:
    """Evenly spaced rows need no copy."""
    steps = np.diff(places)
    return slice(places[0], places[-1] + 1, steps[0]) if steps[0] > 0 and (steps == steps[0]).all() else places
