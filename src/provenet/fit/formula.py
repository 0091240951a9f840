"""Fit a formula or an equation: samples go to the search, and the prover answers with a proof or with worse points."""

from dataclasses import dataclass, replace

import numpy as np

from provenet.core import limits
from provenet.core.deadline import Deadline, TimeUp
from provenet.core.errors import LimitError, ToleranceError
from provenet.core.tolerance import Tolerance
from provenet.fit.claim import FitClaim
from provenet.fit.obstacles import require_a_chance, require_enclosed, require_reachable
from provenet.fit.proof.problem import Attempt, Problem
from provenet.fit.proof.prove import prove, require_well_posed
from provenet.fit.proof.radicals import as_radical
from provenet.fit.refusal import refusal, with_constant
from provenet.fit.sampling import domain_points, points_around, values_at
from provenet.fit.search.task import Rejected, Samples, Task, Unreached
from provenet.fit.statement import Statement
from provenet.network.network import Network
from provenet.numerics.array_types import Floats

# The share of the tolerance that a fit may use on its samples. A proof in more inputs needs more room.
_AIMS = {1: 0.92, 2: 0.9, 3: 0.88, 4: 0.85}
_AIM_OTHERWISE = 0.75
_SAMPLES = {1: 3000, 2: 10_000}
_SAMPLES_OTHERWISE = 40_000
_WORSE_POINTS, _PROBES = 40, 256


@dataclass(frozen=True)
class Settings:
    """With `gives_up_early`, a fit that has next to no chance is not tried, as another method has a refusal ready."""

    activation: str = "isru"
    seed: int = 0
    max_depth: int | None = None
    gives_up_early: bool = False


def fit_formula(statement: Statement, tolerance: Tolerance, settings: Settings, deadline: Deadline) -> Network:
    """The smallest network found that is proved to meet the tolerance, with that proof. Needs `working_precision`."""
    problem, names = statement.problem(), statement.output_names()
    _require_within_limits(problem, names)
    try:
        caveats = require_well_posed(problem, deadline)
    except TimeUp:
        raise ToleranceError(
            "time ran out while proving that the function has a value everywhere; raise `timeout=`"
        ) from None
    rng, inputs = np.random.default_rng(settings.seed), len(problem.box)
    deadline.progress("Sampling")
    points = domain_points(problem, _SAMPLES.get(inputs, _SAMPLES_OTHERWISE), rng)
    samples = _samples(problem, tolerance, points)
    task = _task(problem, samples, settings)
    with np.errstate(all="ignore"):
        try:
            require_reachable(problem, tolerance, samples, names)
            if settings.gives_up_early:
                require_a_chance(problem, tolerance, samples)
        except ToleranceError as obstacle:
            raise with_constant(obstacle, task, tolerance, names) from None
        require_enclosed(problem, tolerance, points[:_PROBES])
    doubts: list[str] = []

    def judge(network: Network) -> Attempt | Rejected:
        deadline.progress(f"Proving a network of {network.size} weights")
        attempt = prove(problem, network, tolerance, deadline)
        if attempt.proved:
            return attempt
        if deadline.remaining <= 0:
            doubts[:] = [f"A network of {network.size} weights met it at all samples, but its proof was not finished"]
            raise TimeUp
        doubts[:] = [f"The last proof was left open: {attempt.reason}"] * (attempt.status == "undecided")
        if not len(attempt.worst):
            return Rejected()
        worse = _samples(problem, tolerance, points_around(problem, attempt.worst[:_WORSE_POINTS], rng))
        return Rejected(worse if len(worse.points) else None)

    # Numba is loaded only once the request is known to be sound.
    from provenet.fit.search.smallest import smallest_network

    try:
        found = smallest_network(task, judge, deadline)
    except Unreached as unreached:
        raise refusal(unreached, tolerance, names, "".join(f". {doubt}" for doubt in doubts)) from None
    return FitClaim.save(replace(found.network, output_names=names), statement, found.evidence, caveats)


def _task(problem: Problem, samples: Samples, settings: Settings) -> Task:
    assert problem.precision is not None
    inputs = len(problem.box)
    radicals = tuple(index for index, f in enumerate(problem.formula.outputs) if not problem.unknowns and as_radical(f))
    # A root that vanishes along a condition's boundary is too steep for any other proof.
    vanishes = any(
        (abs(samples.values[:, k]) < samples.allowed[:, k]).sum() > len(samples.points) / 50 for k in radicals
    )
    return Task(
        samples, problem.box, problem.shapes, problem.side, problem.precision, settings.activation, settings.seed,
        _AIMS.get(inputs, _AIM_OTHERWISE), settings.max_depth, radicals,
        only_radicals=vanishes and problem.where is not None and inputs > 1,
    )  # fmt: skip


def _samples(problem: Problem, tolerance: Tolerance, points: Floats) -> Samples:
    values = values_at(problem, points)
    usable = np.isfinite(values).all(axis=1)
    return Samples(points[usable], values[usable], tolerance.allowed(values[usable]))


def _require_within_limits(problem: Problem, outputs: tuple[str, ...]) -> None:
    for count, most, what in (
        (len(problem.box), limits.FIT_INPUTS, "inputs"),
        (len(outputs), limits.FIT_OUTPUTS, "outputs"),
    ):
        if count > most:
            raise LimitError(f"there are {count:,} {what}, past the limit of {most} for a fit")
