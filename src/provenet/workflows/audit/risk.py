"""What the test data tell about new data, and what the a-priori bounds tell without them."""

from dataclasses import dataclass, field, replace

import numpy as np

from provenet.analyze.generalisation.holdout import held_out
from provenet.analyze.generalisation.survey import Finding, survey
from provenet.core.certificate import Certificate
from provenet.core.errors import ProvenetError
from provenet.core.printing import format_down, format_up
from provenet.numerics.array_types import Floats
from provenet.workflows.audit.subject import Subject
from provenet.workflows.robustness.classes import chosen_classes, evaluated
from provenet.workflows.robustness.study import Robustness

CONFIDENCE = 0.95
HELD_OUT = "the test rows were not used in training, and are drawn independently from the distribution of new data"
_SURE = f"with {CONFIDENCE:.0%} confidence"
_WORK_PER_SECOND = 2e10


@dataclass(frozen=True)
class ClassFit:
    """Of the `rows` of class `number`, so many are `right`. The class that most are `taken_for` has `mistakes`."""

    number: int
    rows: int
    right: int
    taken_for: int | None
    mistakes: int
    expected: Certificate | None


@dataclass(frozen=True)
class Fit:
    """Figures on `rows` random rows: `measured` ones, and from the `new` rows among them, `expected` ones for new data.

    For a regression, each of `tails` is an error and a bound on the share of new points with a larger one.
    `capped_error` is a cap, and the expectation of the errors cut down to it. `errors` are those of the new rows.
    """

    rows: int
    new: int
    measured: dict[str, float]
    expected: Certificate | None = None
    tails: tuple[tuple[float, Certificate], ...] = ()
    capped_error: tuple[float, Certificate] | None = None
    classes: tuple[ClassFit, ...] = ()
    errors: Floats | None = field(default=None, repr=False, compare=False)


def measure_fit(subject: Subject, budget: float) -> Fit:
    assert subject.examples is not None
    examples = subject.examples.take(slice(int(max(200, min(budget, 1e9) / 10 * _WORK_PER_SECOND / subject.work))))
    outputs, rows = evaluated(subject.network, examples.x), len(examples)
    if not np.isfinite(outputs).all():
        raise ProvenetError("the network's outputs overflow float64 on the test data")
    new = subject.overlap.new[:rows]
    count = int(new.sum())
    if examples.classes:
        chosen = chosen_classes(outputs, subject.threshold)
        right = chosen == examples.y
        expected = _share(right[new], "accuracy on new data") if count else None
        return Fit(rows, count, {"accuracy": float(right.mean())}, expected, classes=_by_class(examples.y, chosen, new))

    errors = np.abs(outputs - examples.y).max(axis=1)
    measured = {"rmse": float(np.sqrt(np.mean((outputs - examples.y) ** 2))), "max_error": float(errors.max())}
    measured["rmse_of_the_mean"] = float(np.sqrt(examples.y.var(axis=0).mean()))
    if not count:
        return Fit(rows, count, measured)
    errors = np.sort(errors[new])
    tails = []
    # The rank is fixed in advance, so the binomial bound holds although the data give the threshold (Wilks 1941).
    for above in sorted({count // 20, 0}, reverse=True):
        error = float(errors[-1 - above])
        share = _share(np.arange(count) < above, f"share of new points with an error above {error!r}")
        tails.append((error, replace(share, lower=0.0, method=f"an order statistic; {share.method}")))
    return Fit(rows, count, measured, tails=tuple(tails), errors=errors)


def with_mean_error(subject: Subject, fit: Fit, outputs_within: tuple[Certificate, ...]) -> Fit:
    """Hoeffding's inequality needs a range for the loss that the test rows had no say in."""
    cap = float(f"{max((each.upper - each.lower for each in outputs_within), default=0):.2g}")
    if fit.errors is None or subject.source == "data" or not 0 < cap < 1e100:
        return fit
    mean = held_out(np.minimum(fit.errors, cap), confidence=CONFIDENCE, loss_range=(0, cap), method="hoeffding")
    return replace(
        fit, capped_error=(cap, replace(mean, quantity=f"mean of min(|error|, {cap!r}) on new data, {_SURE}"))
    )


def _by_class(labels: np.ndarray, chosen: np.ndarray, new: np.ndarray) -> tuple[ClassFit, ...]:
    found = []
    for number in np.unique(labels).tolist():
        own = labels == number
        wrong = np.bincount(chosen[own & (chosen != number)], minlength=1)
        right = chosen[own & new] == number
        expected = _share(right, f"accuracy on new data of class {number}") if len(right) else None
        taken_for, rows = int(wrong.argmax()) if wrong.any() else None, int(own.sum())
        found.append(ClassFit(number, rows, rows - int(wrong.sum()), taken_for, int(wrong.max()), expected))
    return tuple(found)


def robust_accuracy(subject: Subject, found: Robustness, radius: float, new: np.ndarray) -> Certificate:
    """From the points marked `new`, whose number was fixed without them.

    A certified point is robust and an attacked one is not, however the time was shared out among the points.
    """
    within = "in the max norm" if subject.scales is None else "of each input's range"
    quantity = f"share of new points that are classified correctly within {radius!r} {within}"
    quantity += ", among the inputs of the box" * (subject.limits is not None)
    low = _share((found.correct & (found.lower >= radius))[new], quantity)
    chosen = ("the radius was fixed without regard to the test rows",) * subject.radii_from_data
    assumptions = (*low.assumptions, *chosen, *found.assumptions)
    return replace(low, upper=_share(found.upper[new] > radius, quantity).upper, assumptions=assumptions)


def a_priori(subject: Subject, lipschitz: Certificate | None) -> list[Finding]:
    assert subject.examples is not None and subject.training_size is not None
    classes, y = subject.examples.classes, subject.examples.y
    box, x = subject.box, subject.examples.x
    if subject.outside:
        # The bounds speak of data in the box, and the Lipschitz constant is not known on a wider one.
        ends = np.minimum(box.lower, x.min(axis=0)), np.maximum(box.upper, x.max(axis=0))
        box, lipschitz = replace(box, lower=tuple(ends[0].tolist()), upper=tuple(ends[1].tolist())), None
    return survey(
        # The margin of a lone output is its distance from the threshold.
        subject.layered - subject.threshold if subject.threshold else subject.layered,
        samples=subject.training_size,
        box=box,
        task="classification" if classes else "regression",
        label_range=None if classes else (float(format_down(y.min())), float(format_up(y.max()))),
        lipschitz=lipschitz,
        confidence=CONFIDENCE,
    )


def _share(events: np.ndarray, quantity: str) -> Certificate:
    found = held_out(events.astype(float), confidence=CONFIDENCE)
    return replace(found, quantity=f"{quantity}, {_SURE}")
