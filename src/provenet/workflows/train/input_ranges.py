"""Where a network's inputs lay in training, and whether other data lie there too."""

import numpy as np

from provenet.core.printing import format_outward
from provenet.core.warn import warn
from provenet.network.training_record import TrainingRecord
from provenet.workflows.train.data import Examples

_HUGE = 1e300
# Data that span less than this share of every range are in smaller units, if there are enough rows to tell.
_NARROW, _ENOUGH_ROWS = 1 / 12, 20


def ranges_of(examples: Examples, earlier: TrainingRecord | None, *, together: bool) -> tuple[tuple[float, float], ...]:
    """The range of each input, or of all `together`, widened to round numbers since its ends are cells of the data."""
    ends = np.clip(_ends(examples, together), -_HUGE, _HUGE)
    step = np.exp2(np.frexp(np.where(ends[0] < ends[1], ends[1] - ends[0], abs(ends[1])))[1].clip(-1000) - 4.0)
    low, high = np.floor(ends[0] / step) * step, np.ceil(ends[1] / step) * step
    if earlier is not None:
        before = np.array(earlier.ranges).T
        low, high = np.minimum(low, before[0]), np.maximum(high, before[1])
    return tuple(zip(low.tolist(), high.tolist(), strict=True))


def warn_of_other_ranges(record: TrainingRecord, examples: Examples) -> None:
    """Other units show as rows a whole range away, as most rows outside the range, or as all rows in a corner of it."""
    (low, high), x = np.array(record.ranges).T, examples.x
    ends, width = _ends(examples, len(low) < x.shape[1]), high - low
    # A constant input had no say in the training, and later rows have later numbers.
    counts = width > 0
    if len(low) == x.shape[1]:
        counts[[k for each in record.fitted for k in each.key.skipped]] = False
    odd = (ends[0] < low - width) | (ends[1] > high + width)
    if len(x) >= _ENOUGH_ROWS:
        odd |= (((x < low) | (x > high)).mean(axis=0) > 0.5).reshape(len(low), -1).any(axis=1)
        odd |= (ends[1] / 2 - ends[0] / 2 < _NARROW / 2 * width)[counts].all()
    if (odd := np.flatnonzero(odd & counts)).size:
        k = int(odd[0])
        name = repr(examples.input_names[k]) if examples.input_names else str(k + 1)
        what = "the inputs run" if len(low) < x.shape[1] else f"input {name} runs"
        found, known = (" to ".join(format_outward(a, b, 4)) for a, b in (ends[:, k], record.ranges[k]))
        others = f" (and {len(odd) - 1:,} more differ too)" * (len(odd) > 1)
        warn(f"in {examples.source} {what} from {found}, but in training from about {known}{others}; check the units")


def _ends(examples: Examples, together: bool) -> np.ndarray:
    axis = None if together else 0
    return np.array([examples.x.min(axis=axis), examples.x.max(axis=axis)], np.float64).reshape(2, -1)
