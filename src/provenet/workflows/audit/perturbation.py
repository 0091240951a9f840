"""What small changes to the test points do: to a classifier's choice, or to the outputs of a regression."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from provenet.analyze.bounds.domains import balls
from provenet.analyze.bounds.tuning import Objective
from provenet.analyze.search.descent import descend
from provenet.core.deadline import Deadline, TimeUp
from provenet.jobs.run import Executor
from provenet.numerics.array_types import Floats
from provenet.workflows.audit.subject import Subject
from provenet.workflows.bounds import bounds
from provenet.workflows.boxes import limits_for
from provenet.workflows.robustness.study import Robustness, robustness

LEAST_POINTS, _MOST_POINTS = 100, 500
# Neurons times `Subject.work`, summed over the points, that a second of bisection with CROWN gets through.
_WORK_PER_SECOND = 2e9


@dataclass(frozen=True, eq=False)
class Movement:
    """For each radius and point, how far any output can move: at most `proved`, and by `found` in an attack."""

    proved: Floats
    found: Floats


def certify(subject: Subject, budget: float, deadline: Deadline, executor: Executor | None, device: str) -> Robustness:
    assert subject.examples is not None
    count, method = _plan(subject, budget)
    points = subject.points(count)
    # Attacks look further than the largest radius, but a proof past it would be of no use.
    return robustness(
        subject.unnamed,
        points,
        subject.examples.y[: len(points)],
        threshold=subject.threshold,
        arithmetic=subject.arithmetic,
        on=subject.limits,
        method=method,
        max_radius=float(subject.radii[-1]),
        timeout=max(deadline.remaining, 1.0),
        executor=executor,
        device=device,
        progress=deadline.progress,
    )


def bound_movement(subject: Subject, budget: float, deadline: Deadline) -> Movement:
    count, method = _plan(subject, budget)
    x = subject.points(count)

    def watch(activity: str) -> None:
        deadline.check()
        deadline.progress(activity)

    enclose = partial(bounds, subject.network, around=x, arithmetic=subject.arithmetic)
    # Intervals would multiply a runtime's rounding by the weights' magnitudes in every layer.
    at = enclose(radius=0, method=method if subject.graph.precisions else "intervals")

    def reach(radius: float, method: str) -> Floats:
        progress = deadline.progress if method == "intervals" else watch
        near = enclose(subject.limits, radius=radius, method=method, progress=progress)
        furthest = np.maximum(near.upper - at.lower, at.upper - near.lower).max(axis=1)
        return np.nextafter(np.nan_to_num(furthest, nan=np.inf, posinf=np.inf), np.inf)

    proved = np.array([reach(radius, "intervals") for radius in subject.radii])
    found = np.maximum.accumulate([_attacked(subject, x, radius) for radius in subject.radii])
    with suppress(TimeUp):
        for row, radius in enumerate(subject.radii if method == "crown" else ()):
            proved[row] = np.minimum(proved[row], reach(radius, method))
    return Movement(proved, found)


def _plan(subject: Subject, budget: float) -> tuple[int, str]:
    """The number of points is fixed before any is looked at; the intervals on accuracy rest on that."""
    affordable = min(budget, 1e9) / 3 * _WORK_PER_SECOND / (subject.neurons * subject.work)
    count = int(np.clip(affordable // 100 * 100, LEAST_POINTS, _MOST_POINTS))
    return count, "crown" if affordable > 3 else "intervals"


def _attacked(subject: Subject, x: Floats, radius: float) -> Floats:
    """One step each way along the sign of the gradient, for the first few outputs."""
    graph, (count, outputs) = subject.graph, (len(x), subject.network.outputs)
    near = balls(x, np.full(count, radius), np.inf, limits_for(subject.limits, subject.network))
    units, moved = np.eye(min(outputs, 4), outputs), np.zeros(count)
    for row in (*units, *-units):
        start, end = descend(graph, near, Objective(np.tile(row, (count, 1, 1)), np.zeros((count, 1))), x, [1.0])
        moved = np.fmax(moved, np.abs(end.outputs - start.outputs).max(axis=1))
    return moved
