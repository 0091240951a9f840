"""How the outputs depend on each input, for a model with few enough of both to read about them one by one."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from provenet.analyze.bounds.domains import boxes
from provenet.analyze.lipschitz.slopes import Slopes, enclose_slopes, gradients_at
from provenet.analyze.regions.partial_slopes import slope_ranges
from provenet.core.deadline import Deadline, TimeUp
from provenet.numerics.array_types import Floats
from provenet.workflows.audit.geometry import Whole
from provenet.workflows.audit.subject import Subject

_MOST_INPUTS, _MOST_OUTPUTS = 100, 10
_SAMPLE_WORK = 1e9


@dataclass(frozen=True, eq=False)
class Trends:
    """`slopes` has a row for each output or, if `margin` is set, one for the second class's lead over the first.

    `effects` are the mean sizes of the slopes at the test points, or else in the box, times the inputs' ranges.
    `rising` is the share of those points with a positive slope.
    """

    slopes: Slopes
    effects: Floats
    rising: Floats
    margin: bool


def find_trends(subject: Subject, whole: Whole | None, deadline: Deadline) -> Trends | None:
    outputs = subject.network.outputs
    if subject.image is not None or not 0 < len(subject.varying) <= _MOST_INPUTS or outputs > _MOST_OUTPUTS:
        return None
    deadline.progress("Bounding each input's slope")
    margin = outputs == 2 and (subject.logits or bool(subject.examples is not None and subject.examples.classes))
    rows = np.array([[-1.0, 1.0]]) if margin else np.eye(outputs)
    count = int(np.clip(_SAMPLE_WORK / (len(rows) * subject.work), 8, 1000))
    outer, inner = (boxes(box.lower, box.upper) for box in (subject.box, subject.inner))
    typical, uniform = subject.points(count), subject.uniform(count)
    # The steepest slopes of many inputs lie near corners, which uniform points miss.
    corners = np.where(uniform > inner.lower / 2 + inner.upper / 2, inner.upper, inner.lower)
    starts, known = [typical, uniform, corners], None
    if whole is not None and subject.graph.piecewise_linear:
        with suppress(TimeUp):
            lower, upper, steepest = slope_ranges(
                whole.regions.partition, rows, deadline.within(deadline.remaining / 2)
            )
            starts, known = [*starts, steepest], (lower, upper)
    slopes = enclose_slopes(subject.graph, rows, outer, inner, np.vstack(starts), deadline, known)
    seen = gradients_at(subject.graph, rows, typical)
    return Trends(slopes, np.abs(seen).mean(axis=0) * (inner.upper - inner.lower), (seen > 0).mean(axis=0), margin)
