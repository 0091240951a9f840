"""Which rows a network has had: the split into training and held-out rows, and the record that it keeps of both."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.core.errors import ProvenetError
from provenet.core.options import finite_number
from provenet.core.warn import warn
from provenet.network.training_record import RowFilter, RowKey, TrainingRecord
from provenet.workflows.pixels import pixel_units
from provenet.workflows.train.data import Examples
from provenet.workflows.train.input_ranges import ranges_of
from provenet.workflows.train.overlap import LEAST_ROWS, claimed, counters, key_for, keys, on_grid, recorded

_SHARE, _MOST_HELD_OUT = 0.2, 5000
# The two filters of rows claim a quarter of all other rows, and that of cells a quarter of those. So trying candidates
# leaves a sixteenth of them, and a sixteenth of new test rows is lost: one cannot fall without the other.
_ROW_PROBES, _CELL_PROBES = 3, 2


def record_of(
    examples: Examples, training: Examples, held_out: Examples | None, earlier: TrainingRecord | None
) -> TrainingRecord:
    """The record of a run that split the examples so, and goes on from an `earlier` one."""

    def extended(filters: tuple[RowFilter, ...], rows: Examples | None, by: RowKey) -> tuple[RowFilter, ...]:
        # Rows that are claimed already need no second filter, which would only claim more false ones.
        if rows is None or (known := claimed(filters, rows)[0]).all():
            return filters
        return (*filters, RowFilter.of(by, keys(by, rows)[~known], _CELL_PROBES if by.grid else _ROW_PROBES))

    key = key_for(examples)
    fitted = extended(earlier.fitted if earlier else (), training, key)
    judged = extended(earlier.held_out if earlier else (), held_out, key)
    cells = extended(earlier.cells if earlier else (), examples, on_grid(key, examples))
    x = np.delete(training.x, key.skipped, axis=1) if key.skipped else training.x
    rows = len(_groups(x if training.classes else np.hstack([x, training.y]))[0])
    pixels = (earlier and earlier.pixels) or pixel_units(examples)
    ranges = ranges_of(examples, earlier, together=pixels is not None)
    return TrainingRecord(rows, training.classes, pixels, ranges, fitted, judged, cells)


def split(
    examples: Examples, holdout: float | None, random: np.random.Generator, earlier: TrainingRecord | None = None
) -> tuple[Examples, Examples | None]:
    """The rows to train on, and those held out. Each class gives its share, and keeps at least one row.

    Rows with the same inputs, apart from their numbers, stay on one side. Those that an `earlier` run was fitted to
    stay in training.
    """
    if holdout is not None and not 0 <= finite_number(holdout, "the held-out share") < 1:
        raise ProvenetError(f"the held-out share must be at least 0 and less than 1, not {holdout!r}")
    if holdout == 0:
        return examples, None
    numbering = counters(examples)
    firsts, group = _groups(np.delete(examples.x, numbering, axis=1) if numbering else examples.x)
    if holdout is None and len(firsts) < LEAST_ROWS:
        return examples, None
    share = min(_SHARE, _MOST_HELD_OUT / len(examples)) if holdout is None else float(holdout)
    strata = examples.y[firsts] if examples.classes else np.zeros(len(firsts), int)
    order = random.permutation(len(firsts))
    order = order[np.argsort(strata[order], kind="stable")]
    # A row that makes up much of the data would take all of the share and more.
    order = order[np.bincount(group)[order] <= max(1, share * len(examples))]
    count = max(1, round(share * len(order)))
    held = np.isin(group, _spread(order, strata, count))
    if earlier is not None:
        fitted = recorded(earlier, examples, held_out=False)
        if fitted.obstacle:
            warn(f"{examples.source} holds rows of the earlier training with changed digits, so none is held out")
            return examples, None
        if replace(fitted, new=fitted.new[held]).is_real:
            held = np.isin(group, _spread(order[~np.isin(order, group[~fitted.new])], strata, count))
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
