"""Robust radii in blocks of points. Blocks are fixed in advance, so who works on which makes no difference."""

import math
import time
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.propagation import METHOD_STEPS
from provenet.analyze.robustness.adversarial import Classes, is_adversarial, least_at
from provenet.analyze.robustness.radii import Radii
from provenet.core.deadline import Deadline, TimeUp
from provenet.core.options import Arithmetic, read_threads
from provenet.core.progress import Progress
from provenet.graph.logits import graph_of_scores
from provenet.jobs.executors import Workers
from provenet.jobs.run import run_jobs
from provenet.jobs.worker import Failure, Job
from provenet.network import Network
from provenet.network.graph_model import GraphModel
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import read_device
from provenet.workflows.robustness.classes import chosen_classes

# A time limit is cut into at most so many turns for each worker, none shorter than this: a short turn proves nothing.
_MOST_TURNS, _SECONDS_EACH_TURN = 16, 10.0
_SECONDS_OF_GRACE = 3.0
# Even when the time is up, points are classified for so long, so that a short limit gives more than nothing.
_SECONDS_TO_CLASSIFY = 1.0
# The label of a point that keeps the class which the network gives it.
OWN_CLASS = -1


@dataclass(frozen=True, eq=False)
class Task:
    """What all points share. No radius past `most` is tried. `hidden` is that of `by_global_constant`, or inf.

    `scales` are those of `Radii`, and the radii `first` those of its `enlarge`.
    """

    network: Network | GraphModel
    norm: float
    within: Domains
    inner: Domains
    method: str
    most: float
    hidden: float
    threshold: float | None
    block: int
    threads: int | None
    device: str
    arithmetic: Arithmetic
    scales: Floats | None = None
    first: tuple[float, ...] = ()

    def rows(self, block: int, count: int) -> NDArray[np.intp]:
        return np.arange(block * self.block, min((block + 1) * self.block, count))

    def blocks(self, count: int) -> range:
        return range(-(-count // self.block))


class Enclosures(NamedTuple):
    lower: Floats
    upper: Floats
    examples: Floats
    correct: NDArray[np.bool_]
    reached: NDArray[np.bool_]

    @classmethod
    def unknown(cls, x: Floats) -> "Enclosures":
        count = len(x)
        return cls(np.zeros(count), np.full(count, np.inf), np.full_like(x, np.nan), *np.zeros((2, count), bool))


def enclose(task: Task, x: Floats, labels: np.ndarray, deadline: Deadline) -> Enclosures:
    device, found = read_device(task.device), Enclosures.unknown(x)
    graph = graph_of_scores(task.network, device, task.arithmetic)
    margins = Classes(labels.copy(), task.network.outputs, task.threshold)
    least = np.full((len(x), max(1, task.network.outputs - 1)), -np.inf)
    ends = found.lower, found.upper, found.examples
    radii = Radii(graph, x, margins, task.norm, task.within, task.inner, *ends, task.block, least, task.scales)
    classifying = Deadline(max(deadline.remaining, _SECONDS_TO_CLASSIFY))
    with np.errstate(all="ignore"), device.in_use():
        for part in radii.batches(np.arange(len(x))):
            if part[0] and classifying.remaining <= 0:
                break
            deadline.progress(f"Classifying point {part[0] + 1:,} of {len(x):,}")
            if (labels[part] == OWN_CLASS).any():
                margins.labels[part] = chosen_classes(graph(x[part]), task.threshold)
            least[part] = least_at(graph, x[part], margins[part])
            found.reached[part], found.correct[part] = True, least[part].min(axis=1) > 0
            if len(unproved := part[~found.correct[part]]):
                wrong = unproved[is_adversarial(graph, x[unproved], margins[unproved])]
                radii.upper[wrong], radii.examples[wrong] = 0, x[wrong]
            if task.hidden < math.inf:
                radii.by_global_constant(part, task.hidden)
        attacking = deadline.within(deadline.remaining / 3)
        with suppress(TimeUp):
            for part in radii.batches(np.flatnonzero(found.reached & (found.upper > 0))):
                attacking.check()
                deadline.progress(f"Attacking point {part[0] + 1:,} of {len(x):,}")
                radii.attack(part, attacking)
        _prove(radii, task, deadline)
    return found


def enclose_blocks(
    task: Task, x: Floats, labels: np.ndarray, blocks: Sequence[int], workers: Workers | None, deadline: Deadline
) -> Generator[tuple[int, Enclosures | Failure], None, None]:
    """Each block once, as its job ends. The time that is left is shared evenly among the jobs that are left."""
    slots, seconds = workers.slots() if workers else 1, deadline.remaining
    size = 1
    if seconds < math.inf:
        size = math.ceil(len(blocks) / (slots * int(np.clip(seconds // _SECONDS_EACH_TURN, 1, _MOST_TURNS)))) or 1
    groups = [tuple(blocks[start : start + size]) for start in range(0, len(blocks), size)]
    unsent, unanswered = set(groups), dict.fromkeys(groups)
    done = len(x) - sum(len(task.rows(block, len(x))) for block in blocks)

    def rows_of(group: tuple[int, ...]) -> np.ndarray:
        return np.concatenate([task.rows(block, len(x)) for block in group])

    def job_for(group: tuple[int, ...]) -> Job:
        unsent.discard(group)
        share, rows = deadline.remaining / (len(unsent) // slots + 1), rows_of(group)
        return partial(_job, task, x[rows], labels[rows], share, time.time())

    def split(group: tuple[int, ...], found: Enclosures | Failure) -> list[tuple[int, Enclosures | Failure]]:
        cuts = [slice(place * task.block, (place + 1) * task.block) for place in range(len(group))]
        parts = [found if isinstance(found, Failure) else Enclosures._make(each[cut] for each in found) for cut in cuts]
        return list(zip(group, parts, strict=True))

    patience = Deadline(
        1.1 * max(seconds, 0) + _SECONDS_OF_GRACE,
        lambda activity: deadline.progress(f"{done:,} of {len(x):,} points done; {activity}"),
    )
    with closing(run_jobs(groups, job_for, workers, patience)) as results:
        for group, found in results:
            del unanswered[group]
            done += len(rows_of(group))
            yield from split(group, found)
    # Workers that are busy or stuck must not hold up the answer, so these points get what needs no time.
    last_call, here = Deadline(_SECONDS_TO_CLASSIFY), replace(task, device="cpu")
    for block in (block for group in unanswered for block in group):
        rows, in_time = task.rows(block, len(x)), last_call.remaining > 0
        yield block, enclose(here, x[rows], labels[rows], Deadline(0)) if in_time else Enclosures.unknown(x[rows])


def _job(task: Task, x: Floats, labels: np.ndarray, seconds: float, sent: float, progress: Progress) -> Enclosures:
    # Starting a worker uses up time too. Two machines' clocks may differ, so no more than half is taken off.
    waited = max(0, min(time.time() - sent, seconds / 2))
    return enclose(task, x, labels, Deadline(seconds - waited, progress))


def _prove(radii: Radii, task: Task, deadline: Deadline) -> None:
    method, most = task.method, task.most
    if method == "local":
        radii.enlarge(radii.by_local_constant, most, deadline)
    elif method == "intervals":
        radii.enlarge(radii.by_bounds(None), most, deadline, task.first)
    elif method != "global":
        # Each cheaper method gives the next a start, and leaves something to show if time runs out.
        radii.enlarge(radii.by_bounds(0), most, deadline, task.first)
        if method == "branch":
            radii.enlarge(radii.by_branching(read_threads(task.threads)), most, deadline)
        elif method != "crown":
            radii.enlarge(radii.by_bounds(METHOD_STEPS[method]), most, deadline)
