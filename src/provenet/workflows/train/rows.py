"""Which rows a network has had: the split into training and held-out rows, and the record that it keeps of both."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from provenet.core.errors import ProvenetError
from provenet.core.options import finite_number
from provenet.network.training_record import RowFilter, TrainingRecord, row_keys
from provenet.workflows.pixels import pixel_units
from provenet.workflows.train.data import Examples

_LEAST_ROWS, _SHARE, _MOST_HELD_OUT = 25, 0.2, 5000
_UNLIKELY = 1e-3


@dataclass(frozen=True, eq=False)
class Overlap:
    """The rows that are `new` for certain. Of the others, a `false_share` of all new rows are so too."""

    new: NDArray[np.bool_]
    false_share: float = 0.0

    @property
    def is_real(self) -> bool:
        """Whether more rows are claimed than chance explains."""
        claimed = int((~self.new).sum())
        return claimed > 0 and bool(bdtrc(claimed - 1, len(self.new), self.false_share) < _UNLIKELY)

    @property
    def estimate(self) -> int:
        """About how many rows the network has had."""
        return len(self.new) - round(int(self.new.sum()) / (1 - self.false_share)) if self.new.any() else len(self.new)


def overlap(filters: Sequence[RowFilter], examples: Examples) -> Overlap:
    @cache
    def keys(with_targets: bool) -> NDArray[np.uint64]:
        return row_keys(examples.x, _amounts(examples) if with_targets else None)

    new, passed = np.ones(len(examples), bool), 1.0
    for each in filters:
        new &= ~each.claims(keys(each.with_targets))
        passed *= 1 - each.false_share
    return Overlap(new, 1 - passed)


def overlap_with(record: TrainingRecord | None, examples: Examples) -> Overlap:
    """The held-out rows count too, since they chose the epoch."""
    return overlap(() if record is None else (*record.fitted, *record.held_out), examples)


def repeats(examples: Examples, of: Examples) -> NDArray[np.bool_]:
    """Which rows are also in `of`, to the precision of float32."""
    return np.isin(_keys(examples)[:, 0], _keys(of)[:, 0])


def record_of(training: Examples, held_out: Examples | None, earlier: TrainingRecord | None) -> TrainingRecord:
    """The record of a run that goes on from an `earlier` one."""

    def extended(filters: tuple[RowFilter, ...], rows: Examples | None) -> tuple[RowFilter, ...]:
        # Rows that are claimed already need no second filter, which would only claim more false ones.
        if rows is None or not (new := overlap(filters, rows).new).any():
            return filters
        return (*filters, RowFilter.of(_keys(rows)[new], with_targets=rows.classes is None))

    fitted = extended(earlier.fitted if earlier else (), training)
    judged = extended(earlier.held_out if earlier else (), held_out)
    distinct = len(_groups(training.x if training.classes else np.hstack([training.x, training.y]))[0])
    pixels = (earlier and earlier.pixels) or pixel_units(training)
    return TrainingRecord(distinct, training.classes, pixels, fitted, judged)


def split(
    examples: Examples, holdout: float | None, random: np.random.Generator, earlier: TrainingRecord | None = None
) -> tuple[Examples, Examples | None]:
    """The rows to train on, and those held out. Each class gives its share, and keeps at least one row.

    Rows with the same inputs stay on one side, and those that an `earlier` run was fitted to stay in training.
    """
    if holdout is not None and not 0 <= finite_number(holdout, "the held-out share") < 1:
        raise ProvenetError(f"the held-out share must be at least 0 and less than 1, not {holdout!r}")
    if holdout == 0:
        return examples, None
    firsts, group = _groups(examples.x)
    if holdout is None and len(firsts) < _LEAST_ROWS:
        return examples, None
    share = min(_SHARE, _MOST_HELD_OUT / len(examples)) if holdout is None else float(holdout)
    strata = examples.y[firsts] if examples.classes else np.zeros(len(firsts), int)
    order = random.permutation(len(firsts))
    order = order[np.argsort(strata[order], kind="stable")]
    # A row that makes up much of the data would take all of the share and more.
    order = order[np.bincount(group)[order] <= max(1, share * len(examples))]
    count = max(1, round(share * len(order)))
    held = np.isin(group, _spread(order, strata, count))
    if earlier is not None and overlap(earlier.fitted, examples.take(held)).is_real:
        known = group[~overlap(earlier.fitted, examples).new]
        held = np.isin(group, _spread(order[~np.isin(order, known)], strata, count))
    return (examples.take(~held), examples.take(held)) if held.any() else (examples, None)


def _spread(order: NDArray[np.intp], strata: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    """Up to `count` groups, evenly from the order, but never all of a stratum."""
    if not (count := min(count, len(order))):
        return order
    chosen = order[((np.arange(count) + 0.5) * len(order) / count).astype(int)]
    emptied = np.bincount(strata[chosen], minlength=strata.max() + 1) == np.bincount(strata)
    leads = np.diff(strata[chosen], prepend=-1) != 0
    return chosen[~(leads & emptied[strata[chosen]])]


def _groups(x: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first of each set of equal rows, in their order, and the number of each row's set."""
    # Adding zero turns -0.0 into 0.0.
    rows = np.ascontiguousarray(x + 0.0 if x.dtype.kind == "f" else x)
    _, firsts, inverse = np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_index=True, return_inverse=True)
    return np.sort(firsts), np.argsort(np.argsort(firsts))[inverse]


def _keys(examples: Examples) -> NDArray[np.uint64]:
    """A class adds nothing to the inputs that it belongs to, but a second measurement at the same inputs is new."""
    return row_keys(examples.x, None if examples.classes else examples.y)


def _amounts(examples: Examples) -> NDArray[Any]:
    """The targets as `train` had them, even if they have since been read as classes."""
    if examples.classes is None:
        return np.asarray(examples.y)
    with suppress(ValueError):
        return np.array([[float(name)] for name in examples.classes])[examples.y]
    return np.asarray(examples.y[:, None])
