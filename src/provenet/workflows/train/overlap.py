"""Which rows of some data a network has had, in training or as the table that it was built from."""

from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import scipy
from numpy.typing import NDArray

from provenet.network import Network
from provenet.network.training_record import RowFilter, RowKey, TrainingRecord
from provenet.workflows.train.data import Examples

if TYPE_CHECKING:
    from provenet.construct.tables.claim import TableClaim

# With fewer distinct rows, none is held out unless that is asked for.
LEAST_ROWS = 25
_UNLIKELY = 1e-3
# A grid is this many halvings finer than one in which only this share of the rows have no cell of their own.
_FINER, _CROWDED, _MOST_HALVINGS = 4, 1 / 16, 24
# More than the share of new rows that then fall into a cell with an old one, even between evenly spaced ones.
_NEIGHBOURS = 1 / 12
_FEW_COLUMNS, _SAMPLED_ROWS = (16, 64, 256), 500


@dataclass(frozen=True, eq=False)
class Overlap:
    """The rows that nothing speaks against being `new`. A `false_share` of all new rows are not among them.

    None counts as new if old rows cannot be told from the others. The `obstacle` to that is "rounded" if old rows came
    back with changed digits, and "digest" if the network keeps no more than that of its table.
    """

    new: NDArray[np.bool_]
    false_share: float = 0.0
    obstacle: Literal["rounded", "digest"] | None = None
    checked: bool = True

    @property
    def is_real(self) -> bool:
        """Whether more rows are claimed than chance explains."""
        return self.obstacle is None and _beyond_chance(~self.new, self.false_share)

    @property
    def estimate(self) -> int:
        """About how many rows the network has had."""
        return len(self.new) - round(int(self.new.sum()) / (1 - self.false_share)) if self.new.any() else len(self.new)


def overlap_with(network: Network, examples: Examples) -> Overlap:
    if network.training is not None:
        return recorded(network.training, examples)
    if _table_claim(network) is None:
        return Overlap(np.ones(len(examples), bool), checked=False)
    if (table := table_of(network)) is None:
        # Another digest would prove nothing: a part of the table has one too.
        return Overlap(np.zeros(len(examples), bool), obstacle="digest")
    return repeated(table, examples)


def table_of(network: Network) -> Examples | None:
    """The rows that the network was built from, if it has them."""
    if (claim := _table_claim(network)) is None or (rows := claim.known_rows()) is None:
        return None
    x, y = rows
    return Examples("its table", x, y[:, 0].astype(np.intp) if claim.classes else y, x.shape[1:], classes=claim.classes)


def recorded(record: TrainingRecord, examples: Examples, *, held_out: bool = True) -> Overlap:
    """The `held_out` rows count too, since they chose the epoch."""
    same, false_same = claimed((*record.fitted, *record.held_out), examples)
    near, false_near = claimed(record.cells, examples)
    if _are_rounded(examples, same, near, false_near):
        return Overlap(np.zeros(len(examples), bool), obstacle="rounded")
    if not held_out:
        same, false_same = claimed(record.fitted, examples)
    return Overlap(~(same & near), false_same * false_near)


def repeated(known: Examples, examples: Examples) -> Overlap:
    """The overlap with rows that are at hand."""
    key = key_for(known)
    same, near = (np.isin(keys(k, examples)[:, 0], keys(k, known)[:, 0]) for k in (key, on_grid(key, known)))
    if _are_rounded(examples, same, near, 0.0):
        return Overlap(np.zeros(len(examples), bool), obstacle="rounded")
    return Overlap(~same)


def claimed(filters: Sequence[RowFilter], examples: Examples) -> tuple[NDArray[np.bool_], float]:
    """The rows that any of the filters claims, and the chance of that for a new row."""
    known = {key: keys(key, examples) for key in {each.key for each in filters}}
    rows, passed = np.zeros(len(examples), bool), 1.0
    for each in filters:
        rows |= each.claims(known[each.key])
        passed *= 1 - each.false_share
    return rows, 1 - passed


def keys(key: RowKey, examples: Examples) -> NDArray[np.uint64]:
    return key.of(examples.x, _amounts(examples))


def key_for(examples: Examples) -> RowKey:
    """A class adds nothing to the inputs that it belongs to, but a second measurement at the same inputs is new."""
    return RowKey(examples.classes is None, counters(examples))


def counters(examples: Examples) -> tuple[int, ...]:
    """The inputs that only number the rows: whole, never twice the same, and not needed to tell the targets."""
    x, y = examples.x, _amounts(examples)
    whole = np.flatnonzero(((x[:LEAST_ROWS] % 1) == 0).all(axis=0) & (x.max(axis=0) / 2 >= len(x) / 2 - 1))
    found = tuple(int(k) for k in whole if not (x[:, k] % 1).any() and len(np.unique(x[:, k])) == len(x))
    if not 0 < len(found) < x.shape[1]:
        return ()
    by_inputs, by_rows = (distinct(RowKey(with_targets, found), x, y) for with_targets in (False, True))
    return found if by_inputs >= LEAST_ROWS and by_rows <= 1.1 * by_inputs else ()


def on_grid(key: RowKey, examples: Examples) -> RowKey:
    """The key with cells as large as they can be, if new rows are seldom to fall into those of these rows."""
    x, y = examples.x, _amounts(examples)
    key = _on_few_columns(key, x, y)
    ends = np.array([(part.min(axis=0), part.max(axis=0)) for part in key.values(x, y)], np.float64)
    low, high = ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)
    powers = np.frexp(np.where(low < high, high - low, abs(high)))[1] - 2
    enough = (1 - _CROWDED / 2) * distinct(key, x, y)

    def halved(times: int) -> RowKey:
        return replace(key, grid=tuple((powers - times).tolist()))

    def separates(times: int) -> bool:
        return distinct(halved(times), x, y) >= enough

    return halved(_FINER + (0 if separates(0) else bisect_left(range(_MOST_HALVINGS), True, lo=1, key=separates)))


def distinct(key: RowKey, x: NDArray[Any], y: NDArray[Any]) -> int:
    """How many rows the key tells apart, by a quick hash."""
    sums = []
    for part in key.values(x, y):
        weights = np.random.default_rng(0).integers(2**64, size=part.shape[1], dtype=np.uint64)
        sums.append(part.view("<u4") @ weights)
    return len(np.unique(np.concatenate(sums)))


def _on_few_columns(key: RowKey, x: NDArray[Any], y: NDArray[Any]) -> RowKey:
    """Each column is a chance for rounding to move a row to another cell, so the most varied ones must do."""
    if x.shape[1] <= _FEW_COLUMNS[0]:
        return key
    sample = np.sort(x[:: max(1, len(x) // _SAMPLED_ROWS)], axis=0)
    order = np.argsort(-(sample[1:] != sample[:-1]).sum(axis=0), kind="stable").tolist()
    enough = 0.99 * distinct(key, x, y)
    trials = (replace(key, skipped=tuple(sorted({*key.skipped, *order[count:]}))) for count in _FEW_COLUMNS)
    return next((trial for trial in trials if distinct(trial, x, y) >= enough), key)


def _table_claim(network: Network) -> "TableClaim | None":
    if network.proof is None:
        return None
    from provenet.construct.claims.kinds import claim_of
    from provenet.construct.tables.claim import TableClaim

    return claim if isinstance(claim := claim_of(network), TableClaim) else None


def _are_rounded(examples: Examples, same: NDArray[np.bool_], near: NDArray[np.bool_], false_near: float) -> bool:
    """Whether too many of the rows that are not the `same` as an old one are `near` one."""
    chance = 1 - (1 - false_near) * (1 - _NEIGHBOURS)
    if not _beyond_chance(near[~same], chance):
        return False
    # Copies of one row are no more evidence than the row.
    firsts = np.unique(keys(RowKey(examples.classes is None), examples)[:, 0], return_index=True)[1]
    return _beyond_chance(near[firsts[~same[firsts]]], chance)


def _beyond_chance(hits: NDArray[np.bool_], chance: float) -> bool:
    return bool(hits.any() and scipy.special.bdtrc(int(hits.sum()) - 1, len(hits), chance) < _UNLIKELY)


def _amounts(examples: Examples) -> NDArray[Any]:
    """The targets as the network had them, even if they have since been read as classes."""
    if examples.classes is None:
        return np.asarray(examples.y)
    with suppress(ValueError):
        return np.array([[float(name)] for name in examples.classes])[examples.y]
    return np.asarray(examples.y[:, None])
