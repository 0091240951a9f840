"""The order of the analyses and their shares of the budget. What is never skipped comes first."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from provenet.analyze.bounds.relaxation import assumptions_of
from provenet.analyze.generalisation.survey import Finding
from provenet.analyze.lipschitz.branching import MOST_BRANCHING_INPUTS
from provenet.analyze.lipschitz.enclosures import by_norms
from provenet.core.certificate import Certificate
from provenet.core.deadline import Deadline, TimeUp
from provenet.core.errors import ProvenetError, ProvenetWarning
from provenet.core.options import norm_name
from provenet.jobs.executors import Workers
from provenet.numerics.array_types import Floats
from provenet.workflows.audit import geometry, perturbation, risk, spectra, verdicts
from provenet.workflows.audit.ranges import Ranges, closed_in, find_ranges, widened
from provenet.workflows.audit.spectra import WORK_PER_SECOND
from provenet.workflows.audit.subject import Subject
from provenet.workflows.audit.trends import Trends, find_trends
from provenet.workflows.lipschitz import lipschitz
from provenet.workflows.prove.answer import Answer
from provenet.workflows.robustness.study import Robustness

_NORMS = ("2", "inf")
_QUICK_SECONDS = 0.25
_DRAWING_SECONDS = 6.0
_SHARE_FOR_POINTS = 0.5
# The folders of an absolute path, which may hold spaces.
_FOLDERS = re.compile(r"(?<![\w.:/\\])(?:[A-Za-z]:)?[/\\]+(?:[^\s/\\'\"][^/\\'\"\n]*[/\\]+)+")


@dataclass(eq=False)
class Results:
    """Filled in as the analyses end. `skipped` has the reason for each that did not."""

    subject: Subject
    budget: float
    seconds: float = 0.0
    second: verdicts.Second | None = None
    answers: list[Answer] = field(default_factory=list)
    comparison: verdicts.Comparison | None = None
    ranges: Ranges | None = None
    trends: Trends | None = None
    lipschitz: dict[str, Certificate] = field(default_factory=dict)
    fit: risk.Fit | None = None
    robustness: Robustness | None = None
    robust_accuracy: tuple[Certificate, ...] = ()
    movement: perturbation.Movement | None = None
    region_count: int | None = None
    view: geometry.View | None = None
    a_priori: list[Finding] = field(default_factory=list)
    hessian: spectra.Curvature | None = None
    kernel: Floats | None = None
    skipped: dict[str, str] = field(default_factory=dict)


def examine(
    subject: Subject,
    second: verdicts.Second | None,
    statements: Sequence[str],
    budget: float,
    clock: Deadline,
    workers: Workers | None,
    device: str,
) -> Results:
    """`clock` started with the audit. Some of the budget is left over for drawing the report.

    A classifier's robust radii are worked out on `workers` and `device`.
    """
    results = Results(subject, budget, second=second)
    deadline = clock.within(budget - clock.elapsed - min(_DRAWING_SECONDS, budget / 4))
    # Without a limit, the analyses that never end by themselves still need one.
    share = min(budget, 3600) / 20
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", ProvenetWarning)
        # A statement that cannot be read ends the audit, so it comes before the long work.
        results.answers = verdicts.decide(subject, second, statements, deadline.within(7 * share))
        if second is not None:
            with _attempt(results, "second model"):
                results.comparison = verdicts.compare(subject, second, deadline.within(3 * share))
        with _attempt(results, "range"):
            results.ranges = find_ranges(subject, deadline.within(2 * share))
        if subject.examples is not None:
            _on_data(results, deadline, workers, device)
        # With few inputs the regions may give the constant exactly, so the search waits for their outcome.
        few = len(subject.varying) <= MOST_BRANCHING_INPUTS
        if not few:
            _enclose_slopes(results, deadline, share)
        whole = None
        with _attempt(results, "regions"):
            deadline.check()
            _take_exact(results, whole := geometry.list_regions(subject, deadline, share))
        if few:
            _enclose_slopes(results, deadline, _QUICK_SECONDS)
        with _attempt(results, "tighter range"):
            if results.ranges is not None and deadline.remaining > 0:
                # With many inputs, splitting seldom gains much.
                seconds = min(5 * share if few else share, deadline.remaining / 2)
                results.ranges = closed_in(subject, results.ranges, deadline.within(seconds))
        with _attempt(results, "slopes"):
            results.trends = find_trends(subject, whole, deadline.within(min(share, deadline.remaining / 3)))
        if few and deadline.remaining > 2 * _QUICK_SECONDS:
            _enclose_slopes(results, deadline, share)
        if subject.examples is not None:
            with _attempt(results, "generalisation"):
                outputs = results.ranges.outputs if results.ranges else ()
                results.fit = results.fit and risk.with_mean_error(subject, results.fit, outputs)
        if subject.examples is not None and subject.training_size is not None:
            with _attempt(results, "a-priori bounds"):
                deadline.check()
                deadline.progress("Evaluating the a-priori bounds")
                results.a_priori = risk.a_priori(subject, results.lipschitz.get("inf"))
        if "regions" not in results.skipped:
            with _attempt(results, "regions"):
                results.view = geometry.find_view(subject, whole, deadline, 3 * share)
        with _attempt(results, "tangent kernel"):
            results.kernel = spectra.kernel_spectrum(subject, budget, deadline)
        if subject.examples is not None:
            with _attempt(results, "Hessian"):
                results.hessian = spectra.hessian_spectrum(subject, budget, deadline)
    results.seconds = clock.elapsed
    return results


@contextmanager
def _attempt(results: Results, name: str) -> Iterator[None]:
    try:
        yield
    except TimeUp:
        results.skipped[name] = f"it did not fit in its share of {results.budget:g} s; raise `budget=`"
    except ProvenetError as error:
        results.skipped[name] = _FOLDERS.sub("", str(error))
    except Exception as error:  # the other analyses are still worth their report
        results.skipped[name] = failure(error)


def failure(error: Exception) -> str:
    """Why a part of the report is missing, without the folders of this machine."""
    return f"it failed with {type(error).__name__}: {_FOLDERS.sub('', str(error))}"


def _on_data(results: Results, deadline: Deadline, workers: Workers | None, device: str) -> None:
    subject = results.subject
    assert subject.examples is not None
    with _attempt(results, "generalisation"):
        deadline.progress("Evaluating the test data")
        results.fit = risk.measure_fit(subject, results.budget)
    with _attempt(results, "robustness"):
        slots = workers.slots() if workers and subject.examples.classes else 1
        # It goes by the budget, since the time that is left depends on the test rows.
        plan = perturbation.plan(subject, min(results.budget, 1e9) * _SHARE_FOR_POINTS, slots, deadline)
        part = deadline.within(0.7 * deadline.remaining)
        if not subject.examples.classes:
            results.movement = perturbation.bound_movement(subject, plan, part)
            return
        results.robustness = found = perturbation.certify(subject, plan, part, workers, device)
        if (new := subject.overlap.new[: plan.points] & (np.arange(plan.points) >= plan.timed)).any():
            results.robust_accuracy = tuple(
                risk.robust_accuracy(subject, found, r, new) for r in subject.radii.tolist()
            )


def _enclose_slopes(results: Results, deadline: Deadline, seconds: float) -> None:
    subject = results.subject
    for norm in _NORMS:
        known = results.lipschitz.get(norm)
        if known and known.upper <= 1.02 * known.lower:
            continue
        with _attempt(results, "Lipschitz constant"):
            timeout = max(min(seconds, deadline.remaining / 4), 0.05)
            # The search's first round and one Jacobian cannot be cut short.
            least = (200 + 2 * subject.network.outputs) * subject.work / WORK_PER_SECOND
            if least > max(deadline.remaining / 4, _QUICK_SECONDS):
                found = _by_norms(subject, float(norm), deadline.within(timeout))
            else:
                found = lipschitz(
                    subject.network, subject.on, norm, method="jacobian", timeout=timeout, progress=deadline.progress
                )
            if known and known.lower > found.lower:
                found = replace(found, lower=known.lower, witness=known.witness)
            if known and known.upper < found.upper:
                found = replace(found, upper=known.upper, method=known.method)
            results.lipschitz[norm] = found


def _by_norms(subject: Subject, norm: float, deadline: Deadline) -> Certificate:
    deadline.progress("Bounding the layers' norms")
    return Certificate(
        quantity=f"Lipschitz constant in the {norm_name(norm)}, in exact arithmetic",
        lower=0.0,
        upper=by_norms(subject.graph, norm, deadline=deadline),
        basis="proved",
        domain=subject.box,
        assumptions=assumptions_of(subject.graph.exact()),
        method="the product of operator norms",
    )


def _take_exact(results: Results, whole: geometry.Whole | None) -> None:
    if whole is None:
        return
    results.region_count = len(whole.regions)
    results.lipschitz.update(zip(_NORMS, whole.lipschitz, strict=False))
    if whole.outputs and results.ranges:
        rounding = results.ranges.rounding
        ends = np.array([[low.lower, high.upper] for low, high in whole.outputs])
        least, most = widened(ends[:, 0], ends[:, 1], rounding)
        method = f"the vertices of {len(whole.regions):,} regions" + ", and a bound on rounding" * bool(rounding.any())
        outputs = tuple(
            replace(old, lower=max(old.lower, low), upper=min(old.upper, high), method=method)
            for old, low, high in zip(results.ranges.outputs, least.tolist(), most.tolist(), strict=True)
        )
        reached = np.array([[low.upper, high.lower] for low, high in whole.outputs])
        results.ranges = replace(results.ranges, outputs=outputs, reached=reached, exact=True)
