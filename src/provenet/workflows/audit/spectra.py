"""The spectra of the loss's Hessian and of the tangent kernel, on a few points. All of it is measured."""

from dataclasses import dataclass

import numpy as np

from provenet.core.deadline import Deadline, TimeUp
from provenet.learn.kernels.empirical import empirical_ntk
from provenet.learn.landscapes.hessian import Hessian
from provenet.learn.landscapes.spectra import SpectralDensity
from provenet.numerics.array_types import Floats
from provenet.workflows.audit.subject import Subject
from provenet.workflows.robustness.classes import before_sigmoid

_PROBES, _STEPS = 3, 32
_FEWEST_POINTS, _MOST_POINTS = 8, 200
# In the units of `Subject.work`, and on the slow side.
WORK_PER_SECOND = 3e9


@dataclass(frozen=True, eq=False)
class Curvature:
    density: SpectralDensity
    loss: str
    points: int


def hessian_spectrum(subject: Subject, budget: float, deadline: Deadline) -> Curvature:
    assert subject.examples is not None
    x = _points(subject, 6 * _PROBES * _STEPS, budget, deadline)
    network, y = subject.layered, subject.examples.y[: len(x)]
    loss = "cross_entropy" if subject.examples.classes else "square"
    if subject.threshold:
        # Cross-entropy takes a logit. Any other score is compared with the classes 0 and 1.
        logit = before_sigmoid(network)
        network, y, loss = (network, y[:, None] * 1.0, "square") if logit is None else (logit, y, loss)
    hessian = Hessian(network, x, y, loss, progress=deadline.watch)
    return Curvature(hessian.density(probes=_PROBES, steps=_STEPS, seed=subject.seed), loss, len(x))


def kernel_spectrum(subject: Subject, budget: float, deadline: Deadline) -> Floats:
    """The eigenvalues, falling, of the first output's kernel matrix over the number of points."""
    x = _points(subject, 40, budget, deadline)
    kernel = empirical_ntk(subject.layered, x, output=0, memory=2**30, progress=deadline.watch)
    return np.maximum(np.linalg.eigvalsh(kernel / len(x))[::-1], 0)


def _points(subject: Subject, evaluations: int, budget: float, deadline: Deadline) -> Floats:
    seconds_each = evaluations * subject.work / WORK_PER_SECOND
    count = int(np.clip(budget / 10 / seconds_each, _FEWEST_POINTS, _MOST_POINTS))
    if count * seconds_each > 2 * deadline.remaining:
        raise TimeUp
    return subject.points(count)
