"""How far each input may move before a classifier changes its mind."""

import math
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from provenet.analyze.bounds.coverage import EXACT, arithmetic_of, coverage_of, exclusions_of
from provenet.analyze.bounds.domains import boxes
from provenet.analyze.bounds.propagation import METHOD_STEPS
from provenet.analyze.bounds.relaxation import assumptions_of
from provenet.analyze.robustness.radii import hidden_constant, points_at_once
from provenet.core.box import Box, Ranges
from provenet.core.certificate import Basis, Certificate
from provenet.core.deadline import Deadline
from provenet.core.errors import ProvenetError
from provenet.core.options import (
    Arithmetic,
    norm_name,
    positive,
    read_arithmetic,
    read_method,
    read_norm,
    read_seconds,
    read_threads,
)
from provenet.core.printing import format_exact
from provenet.core.progress import Progress
from provenet.core.warn import warn
from provenet.formats.model_files import Model, as_model
from provenet.graph.logits import graph_of_scores
from provenet.jobs.executors import Workers
from provenet.jobs.run import Executor, device_of_workers, workers_of
from provenet.jobs.worker import Failure
from provenet.network import Network
from provenet.numerics.arguments import frozen_parameters
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import CPU, Device, DeviceName
from provenet.numerics.environment import proof_arithmetic
from provenet.workflows.boxes import analysed_on, limits_for, network_boxes, points_for
from provenet.workflows.robustness.blocks import OWN_CLASS, Enclosures, Task, enclose, enclose_blocks
from provenet.workflows.robustness.classes import class_numbers, read_threshold
from provenet.workflows.train.data import by_name

_METHODS = ("global", "local", *METHOD_STEPS, "branch")
# A block is the least that a job can get, so those of the slow methods are small.
_LARGEST_BLOCKS = {"optimised": 64, "branch": 16}


@dataclass(frozen=True, eq=False)
class Robustness:
    """For each point, an enclosure of the distance to the nearest input at which its class does not win outright.

    Within `lower` the class is proved to win. At `examples`, within `upper`, it is proved to lose; where no example
    was found they are NaN and infinite. Both bounds are zero for a point that is misclassified. A point that was
    not `reached` in time has the bounds 0 and infinity, and does not count as `correct`. With one output, the class is
    1 above `threshold`. `covers` names the arithmetic in which the class wins; the examples are proved in exact
    arithmetic. A point whose class rounding may change is `too_close`, and does not count as `correct` either.
    The audit of a table has `scales`: its radii count each input's change in multiples of that input's own.
    """

    lower: Floats = field(repr=False)
    upper: Floats = field(repr=False)
    examples: Floats = field(repr=False)
    correct: NDArray[np.bool_] = field(repr=False)
    norm: float
    method: str
    basis: Basis
    assumptions: tuple[str, ...]
    domain: Box | None = field(repr=False)
    reached: NDArray[np.bool_] = field(repr=False, kw_only=True)
    threshold: float | None = field(default=None, kw_only=True)
    covers: str = field(default="", kw_only=True)
    scales: Floats | None = field(default=None, repr=False, kw_only=True)
    _arithmetic: str = field(default=f"in {EXACT}", repr=False, kw_only=True)
    _exclusions: tuple[str, ...] = field(default=(), repr=False, kw_only=True)

    def __len__(self) -> int:
        return len(self.lower)

    @property
    def too_close(self) -> NDArray[np.bool_]:
        """The points that were reached, and are proved neither right nor wrong: they tie, but for rounding."""
        return self.reached & ~self.correct & (self.upper > 0)

    @property
    def remark_on_rounding(self) -> str:
        """What the model's precision costs the accuracy, or nothing if it costs no point."""
        if not (self._exclusions and (count := int(self.too_close.sum()))):
            return ""
        return (
            f"rounding may change the class of {count:,} of the {len(self):,} points, so nothing is proved of "
            f'{"it" if count == 1 else "them"}; `arithmetic="exact"` leaves rounding out'
        )

    def certificate(self, point: int = 0) -> Certificate:
        found = np.isfinite(self.upper[point])
        where = "" if self.threshold is None else f" at the threshold {format_exact(self.threshold)}"
        where += ", as a share of each input's range" * (self.scales is not None)
        return Certificate(
            quantity=f"robust radius of point {point} in the {norm_name(self.norm)}{where}, {self._arithmetic}",
            lower=float(self.lower[point]),
            upper=float(self.upper[point]),
            basis=self.basis,
            domain=self.domain,
            assumptions=(*self.assumptions, *self._exclusions),
            method=self.method,
            witness=tuple(self.examples[point].tolist()) if found else None,
        )

    def certified_accuracy(self, radius: ArrayLike) -> Floats:
        """The share of the points that are proved to be classified correctly within each radius."""
        return (self.correct & (self.lower >= frozen_parameters(radius, "the radius")[..., None])).mean(axis=-1)

    def attacked_accuracy(self, radius: ArrayLike) -> Floats:
        """The share with no known example within each radius. The true robust accuracy lies between the two."""
        return (self.upper > frozen_parameters(radius, "the radius")[..., None]).mean(axis=-1)


@proof_arithmetic()
def robustness(
    model: Model,
    points: ArrayLike,
    /,
    labels: ArrayLike | None = None,
    *,
    norm: float | str = "inf",
    on: Ranges | None = None,
    method: str = "crown",
    max_radius: float | None = None,
    threshold: float | None = None,
    arithmetic: Arithmetic = "model",
    timeout: float | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
    device: "DeviceName | None" = None,
    progress: Progress | None = None,
) -> Robustness:
    """Enclose the robust radius of each point, among the inputs of the box `on` if that is given.

    The class is the largest output. With one output it is 1 above `threshold` and 0 (or -1) below. The threshold is
    1/2 after a final sigmoid and 0 for a classifier from `train`; for any other network it must be given. `labels` are
    numbers of outputs, or the network's names for its classes; without them, each point's class is the one that the
    network gives it. The columns of a data frame are matched by name.

    The radius is proved by `method`: "global" (Proposition 16.10), "local" (Theorem 16.13), "intervals", "crown",
    "optimised" or "branch" (branch and bound). Radii past `max_radius` are not tried. After `timeout` seconds the
    enclosures so far are returned; "branch" gets 60 unless told otherwise, and the others as long as they need.

    For a model that runs in floats the radii hold in its own precision too, unless `arithmetic` is "exact". After a
    final Softmax they come from the logits, with room for the ties that its rounding makes.

    Blocks of points run on `executor`, which is any `concurrent.futures.Executor` or a Dask `Client`. With `device`,
    such as "cuda", the bounds are worked out there.

    >>> from provenet import Network
    >>> diamond = Network.from_arrays([([[1, 0], [-1, 0], [0, 1], [0, -1]], None), ([[-1, -1, -1, -1]], [1])])
    >>> found = robustness(diamond, [[0.2, 0.1]], threshold=0, method="branch")
    >>> found.lower.round(2), found.upper.round(2), found.certified_accuracy([0.3, 0.4])
    (array([0.35]), array([0.35]), array([1., 0.]))
    """
    workers = workers_of(executor)
    study = read_study(
        model,
        points,
        labels,
        norm=norm,
        on=on,
        method=method,
        max_radius=max_radius,
        threshold=threshold,
        arithmetic=arithmetic,
        timeout=timeout,
        threads=threads,
        workers=workers,
        device=device,
        progress=progress,
    )
    return radii_of(study, workers)


def radii_of(study: "Study", workers: Workers | None) -> Robustness:
    task, x, found = study.task, study.x, study.nothing_known()
    if workers is None:
        found = replace(found, **enclose(task, x, study.labels, study.deadline)._asdict())
    else:
        failed = {}
        with closing(enclose_blocks(task, x, study.labels, task.blocks(len(x)), workers, study.deadline)) as results:
            for block, part in results:
                if isinstance(part, Failure):
                    failed[block] = part
                    continue
                for name, values in part._asdict().items():
                    getattr(found, name)[task.rows(block, len(x))] = values
        study.refuse(failed, "points", first=0)
    if missed := int((~found.reached).sum()):
        message = f"the time ran out before {missed:,} of the {len(x):,} points were reached; raise the timeout"
        warn(message)
    if found.remark_on_rounding:
        warn(found.remark_on_rounding)
    return found


@dataclass(frozen=True, eq=False)
class Study:
    """The arguments of `robustness`, checked. `seconds` is the time limit, and `deadline` has started."""

    task: Task
    x: Floats
    labels: np.ndarray
    domain: Box | None
    assumptions: tuple[str, ...]
    covers: str
    arithmetic: str
    exclusions: tuple[str, ...]
    seconds: float
    deadline: Deadline

    def nothing_known(self, *, examples: bool = True) -> Robustness:
        task, unknown = self.task, Enclosures.unknown(self.x if examples else self.x[:, :0])
        return Robustness(
            **unknown._asdict(),
            norm=task.norm,
            method=task.method,
            basis="proved",
            assumptions=self.assumptions,
            domain=self.domain,
            threshold=task.threshold,
            covers=self.covers,
            scales=task.scales,
            _arithmetic=self.arithmetic,
            _exclusions=self.exclusions,
        )

    def refuse(self, failed: Mapping[int, Failure], noun: str, first: int) -> None:
        """One error for the blocks whose jobs failed. The points are numbered from `first`."""
        if failed:
            rows = self.task.rows(min(failed), len(self.x)) + first
            more = sum(len(self.task.rows(block, len(self.x))) for block in failed) - len(rows)
            which = f"{noun} {rows[0]:,} to {rows[-1]:,}" + (f" and {more:,} more" if more else "")
            raise ProvenetError(f"{which} have no radii: {failed[min(failed)].reason}")


def read_study(
    model: Model,
    points: ArrayLike,
    labels: ArrayLike | None,
    *,
    norm: float | str,
    on: Ranges | None,
    method: str,
    max_radius: float | None,
    threshold: float | None = None,
    arithmetic: Arithmetic = "model",
    timeout: float | None,
    threads: int | None = None,
    workers: Workers | None,
    device: "DeviceName | None",
    progress: Progress | None,
    clock: Deadline | None = None,
) -> Study:
    """`clock` started when the caller did, if that was earlier."""
    clock = clock or Deadline()
    network, method, norm = as_model(model), read_method(method, _METHODS), read_norm(norm)
    threads, device = threads if threads is None else read_threads(threads), Device(device_of_workers(device, workers))
    seconds = read_seconds((60 if method == "branch" else math.inf) if timeout is None else timeout)
    deadline = Deadline(seconds - clock.elapsed, progress)
    if max_radius is not None:
        positive(max_radius, "max_radius")
    within = limits_for(on, network)
    if on is not None:
        network = analysed_on(network, within.lower, within.upper)
    x, arithmetic = points_for(by_name(points, network.input_names), network, within)[0], read_arithmetic(arithmetic)
    graph = graph_of_scores(network, CPU, arithmetic)
    threshold = read_threshold(network, threshold)
    classes = np.full(len(x), OWN_CLASS) if labels is None else class_numbers(network, labels, len(x))
    domain, inner = None, within
    if on is not None:
        domain, box = network_boxes(on, network)
        inner = boxes(box.lower, box.upper)
    with np.errstate(all="ignore"):
        whole = np.linalg.norm(np.minimum(within.upper - within.lower, 1e3 * (1 + np.abs(x).max())), norm, axis=1)[0]
        hidden = math.inf if method in ("local", "intervals") else hidden_constant(graph, norm, deadline)
    # The device is only named here: it may exist on the workers alone.
    there = replace(graph, device=device)
    block = points_at_once(there)
    if not device.accelerated:
        block = min(block, _LARGEST_BLOCKS.get(method, block))
    most = float(max_radius or whole)
    bare = replace(network, proof=None, training=None) if isinstance(network, Network) else network
    task = Task(bare, norm, within, inner, method, most, hidden, threshold, block, threads, device.name, arithmetic)
    grounds = assumptions_of(there), coverage_of(graph), arithmetic_of(graph), exclusions_of(graph)
    return Study(task, x, classes, domain, *grounds, seconds, deadline)
