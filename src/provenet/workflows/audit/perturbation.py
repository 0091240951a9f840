"""What small changes to the test points do: to a classifier's choice, or to the outputs of a regression."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.propagation import METHOD_STEPS, bound_outputs
from provenet.analyze.bounds.tuning import Objective
from provenet.analyze.robustness.radii import scaled_boxes
from provenet.analyze.search.descent import descend
from provenet.core.deadline import NEVER, Deadline, TimeUp
from provenet.jobs.executors import Workers
from provenet.numerics.array_types import Floats
from provenet.numerics.branch_and_bound import batch_size
from provenet.workflows.audit.subject import Subject
from provenet.workflows.boxes import limits_for
from provenet.workflows.robustness.study import Robustness, radii_of, read_study

# Few sizes, so that most runs on one machine take the same points.
_SIZES = (10, 20, 30, 50, 70, 100, 150, 200, 300, 500)
_WITH_INTERVALS, _MOST_TIMED = 100, 3
# A point's class, attack and given radii take as long as so many passes of CROWN.
_PASSES = 4.5
# Neurons times `Subject.work`, summed over the points, that any machine gets through in a second.
_WORK_PER_SECOND = 2e9


class Plan(NamedTuple):
    """The first `points` rows get `method`. Their number depends on the first `timed` of them, and on no others."""

    points: int
    method: str
    timed: int = 0


@dataclass(frozen=True, eq=False)
class Movement:
    """For each radius and point, how far any output can move: at most `proved`, and by `found` in an attack."""

    proved: Floats
    found: Floats


def plan(subject: Subject, seconds: float, workers: int, deadline: Deadline) -> Plan:
    """As many points as CROWN gets through in so many seconds, going by its time on a few.

    Stopping by the clock would favour the points that are quick to prove, so the number is fixed beforehand.
    """
    assert subject.examples is not None
    most = min(len(subject.examples), _SIZES[-1])
    if most * subject.neurons * subject.work <= seconds * _WORK_PER_SECOND:
        return Plan(most, "crown")
    deadline.progress("Timing the proof for one point")
    pilot, fastest, timed = deadline.within(seconds / _SIZES[0]), np.inf, 0
    with suppress(TimeUp):
        for x in subject.points(_MOST_TIMED):
            timed, start = timed + 1, pilot.elapsed
            _enclose(subject, x[None], subject.radii[len(subject.radii) // 2], "crown", pilot)
            fastest = min(fastest, pilot.elapsed - start)
    if fastest == np.inf:
        count, method = _WITH_INTERVALS, "intervals"
    else:
        count, method = max(n for n in _SIZES if n == _SIZES[0] or n * _PASSES * fastest <= seconds * workers), "crown"
    return Plan(min(count, most), method, timed if most > _SIZES[0] else 0)


def certify(subject: Subject, plan: Plan, deadline: Deadline, workers: Workers | None, device: str) -> Robustness:
    assert subject.examples is not None
    # Attacks look further than the largest radius, but a proof past it would be of no use.
    study = read_study(
        subject.unnamed,
        subject.points(plan.points),
        subject.examples.y[: plan.points],
        norm="inf",
        threshold=subject.threshold,
        arithmetic=subject.arithmetic,
        on=subject.limits,
        method=plan.method,
        max_radius=float(subject.radii[-1]),
        timeout=max(deadline.remaining, 1.0),
        workers=workers,
        device=device,
        progress=deadline.progress,
    )
    task = replace(study.task, scales=subject.scales, first=tuple(subject.radii.tolist()))
    return radii_of(replace(study, task=task), workers)


def bound_movement(subject: Subject, plan: Plan, deadline: Deadline) -> Movement:
    x, radii = subject.points(plan.points), subject.radii
    # Intervals would multiply a runtime's rounding by the weights' magnitudes in every layer.
    at = _enclose(subject, x, 0, plan.method if subject.graph.precisions else "intervals", NEVER)

    def reach(radius: float, method: str, deadline: Deadline) -> Floats:
        deadline.progress(f"Bounding the outputs within {radius:g} of each point")
        near = _enclose(subject, x, radius, method, deadline)
        furthest = -(near + at[:, ::-1]).min(axis=(1, 2))
        return np.nextafter(np.nan_to_num(furthest, nan=np.inf, posinf=np.inf), np.inf)

    proved = np.array([reach(radius, "intervals", NEVER) for radius in radii])
    found = np.maximum.accumulate([_attacked(subject, x, radius) for radius in radii])
    with suppress(TimeUp):
        # The middle radius leads the report.
        for row in np.argsort(abs(np.arange(len(radii)) - len(radii) // 2)) if plan.method == "crown" else ():
            proved[row] = np.minimum(proved[row], reach(radii[row], plan.method, deadline))
    return Movement(np.minimum.accumulate(proved[::-1])[::-1], found)


def _around(subject: Subject, x: Floats, radius: float) -> Domains:
    scales = np.ones(x.shape[1]) if subject.scales is None else subject.scales
    return scaled_boxes(x, np.full(len(x), radius), scales, limits_for(subject.limits, subject.network))


def _enclose(subject: Subject, x: Floats, radius: float, method: str, deadline: Deadline) -> Floats:
    """Lower bounds on the outputs and on their negatives near each point, in the shape (points, 2, outputs)."""
    graph, near = subject.graph, _around(subject, x, radius)
    rows, found = np.vstack([np.eye(graph.outputs), -np.eye(graph.outputs)]), []
    size = batch_size(graph.neurons + graph.inputs + rows.size)
    for part in (near[start : start + size] for start in range(0, len(x), size)):
        weights, domain_of = np.tile(rows, (len(part), 1)), np.arange(len(part)).repeat(len(rows))
        total, steps = np.zeros(len(weights)), METHOD_STEPS[method]
        found.append(bound_outputs(graph, part, weights, domain_of, total, steps=steps, deadline=deadline))
    return np.concatenate(found).reshape(len(x), 2, -1)


def _attacked(subject: Subject, x: Floats, radius: float) -> Floats:
    """One step each way along the sign of the gradient, for the first few outputs."""
    graph, (count, outputs) = subject.graph, (len(x), subject.network.outputs)
    near = _around(subject, x, radius)
    units, moved = np.eye(min(outputs, 4), outputs), np.zeros(count)
    for row in (*units, *-units):
        start, end = descend(graph, near, Objective(np.tile(row, (count, 1, 1)), np.zeros((count, 1))), x, [1.0])
        moved = np.fmax(moved, np.abs(end.outputs - start.outputs).max(axis=1))
    return moved
