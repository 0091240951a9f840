"""What the test data tell, in words."""

from decimal import ROUND_CEILING

import numpy as np

from provenet.analyze.generalisation.survey import Finding
from provenet.core.printing import format_radius
from provenet.core.text import counted
from provenet.report.audit.statement import (
    Grid,
    Section,
    Statement,
    about,
    at_most,
    between,
    percent,
    percent_between,
    share_at_least,
    share_at_most,
)
from provenet.workflows.audit.perturbation import Movement
from provenet.workflows.audit.risk import CONFIDENCE, HELD_OUT, Fit
from provenet.workflows.audit.schedule import Results
from provenet.workflows.audit.subject import Subject
from provenet.workflows.robustness.study import Robustness

_SURE = f"With {CONFIDENCE:.0%} confidence"
_METHODS = {"crown": "CROWN", "intervals": "intervals, since CROWN would not fit the budget"}


def robustness_section(results: Results) -> Section:
    section, subject = Section("robustness", "Robustness"), results.subject
    if results.robustness is not None:
        _of_classes(section, results, results.robustness)
    elif results.movement is not None:
        _of_amounts(section, results, results.movement)
    else:
        return section
    kept = "Changed inputs may leave the box." if subject.limits is None else "Changed inputs keep to the box."
    section.remarks.append(f"A radius is the most by which any one input changes, in the input's own units. {kept}")
    if subject.radii_from_data:
        section.remarks.append(
            "The radii are shares of the data's own extent, so they are not independent of the data, as an interval "
            "for new data needs. `on=` or `radius=` fixes them in advance."
        )
    sides = (np.array(subject.box.upper) - subject.box.lower)[subject.varying]
    if len(sides) and sides.max() > 10 * sides.min():
        section.remarks.append(
            f"The box's sides run from {about(sides.min())} to {about(sides.max())}, so one radius is a far larger "
            "change for some inputs than for others."
        )
    return section


def _of_classes(section: Section, results: Results, found: Robustness) -> None:
    radii, sample = results.subject.radii, _sample(results, len(found))
    certified, attacked = found.certified_accuracy(radii), found.attacked_accuracy(radii)
    lead = len(radii) // 2
    meaning = (
        f"Of {sample}, {round(certified[lead] * len(found)):,} keep their right class under every change of up to "
        f"{_reach(results, radii[lead])}; {round(attacked[lead] * len(found)):,} withstood an attack."
    )
    if missed := int((~found.reached).sum()):
        meaning += f" The time ran out before {missed:,} were reached; raise `budget=`."
    label = f"Certified accuracy at radius {format_radius(radii[lead])}"
    value = share_at_least(certified[lead], len(found))
    section.statements.append(Statement(label, value, "proved", meaning, "robust", _METHODS[found.method]))
    rows = [
        [format_radius(radius), share_at_least(low, len(found)), share_at_most(high, len(found))]
        for radius, low, high in zip(radii, certified, attacked, strict=True)
    ]
    columns = [("Radius", ""), ("Certified", "proved"), ("Under attack", "measured")]
    caption = f"The true robust accuracy on {sample} lies between the first two figures."
    if results.robust_accuracy:
        for row, interval in zip(rows, results.robust_accuracy, strict=True):
            row.append(percent_between(interval))
        columns.append(("On new data", "probabilistic"))
        caption += f" {_SURE}, for each radius by itself, that on new data lies in the last interval."
    section.grids.append(Grid(columns, rows, caption))


def _of_amounts(section: Section, results: Results, found: Movement) -> None:
    radii, sample = results.subject.radii, _sample(results, found.proved.shape[1])
    lead = len(radii) // 2
    meaning = (
        f"At {sample}, no change of up to {_reach(results, radii[lead])} moves an output further; "
        f"an attack moved one by {about(found.found[lead].max())}."
    )
    label, value = (
        f"Output change at radius {format_radius(radii[lead])}",
        f"at most {at_most(found.proved[lead].max(), 3)}",
    )
    section.statements.append(Statement(label, value, "proved", meaning, "robust"))
    rows = [
        [
            format_radius(radius),
            at_most(np.quantile(proved, 0.5, method="higher"), 3),
            at_most(proved.max(), 3),
            about(seen.max()),
        ]
        for radius, proved, seen in zip(radii, found.proved, found.found, strict=True)
    ]
    columns = [("Radius", ""), ("Half the points", "proved"), ("All points", "proved"), ("Attack", "measured")]
    section.grids.append(Grid(columns, rows, f"The most that any output moves within each radius of {sample}."))


def generalisation_section(results: Results) -> Section:
    section, subject = Section("generalisation", "Generalisation"), results.subject
    if subject.examples is None:
        return section
    if results.fit:
        section.statements += _held_out(results.fit, _sample(results, results.fit.rows), _premise(subject, results.fit))
        if results.fit.new:
            section.remarks.append(f"Every statement about new data assumes that {HELD_OUT}. {_checked(subject)}")
    if subject.training_size is None:
        section.remarks.append("The a-priori bounds need the number of training samples: add `training_size=`.")
    if findings := results.a_priori:
        samples = subject.training_size
        size = f"{samples:,} training samples"
        stated = [each for each in findings if each.certificate]
        vacuous = sum(each.vacuous for each in stated)
        verdict = "say nothing, as is usual" if vacuous == len(stated) else "limit the gap to the training error"
        meaning = f"With {size}, {'the' if vacuous in (0, len(stated)) else 'some'} textbook bounds {verdict}."
        if stated:
            value = f"{vacuous} of {len(stated)} vacuous"
            section.statements.append(Statement("A-priori bounds", value, "probabilistic", meaning, "theory"))
        columns = [("A-priori bound", ""), ("Gap", "probabilistic"), ("Meaning", "")]
        caption = f"The most by which the loss on new data differs from the training loss, for {size} in the box."
        caption += " Each bound has its confidence by itself, so the least of them has less."
        if subject.outside:
            caption += " For these bounds the box is widened to hold the test rows, so it is not fixed in advance."
        if not subject.examples.classes:
            caption += (
                " The range of the labels is taken from the test data, not fixed in advance as the bounds assume."
            )
        if subject.source == "data":
            caption += " The box is taken from the test data, not fixed in advance as the bounds assume."
        section.grids.append(Grid(columns, [_row(each) for each in findings], caption))
    return section


def _premise(subject: Subject, fit: Fit) -> str:
    if not subject.overlap.checked:
        return "assuming that the test rows were not trained on"
    return f"assuming that the {counted(fit.new, 'row')} which the model does not know as its own were not trained on"


def _checked(subject: Subject) -> str:
    if not subject.overlap.checked:
        return "The audit cannot check that."
    return (
        "The audit can refute that, but not prove it. Rows that the model knows as its own do not enter these "
        "statements, and a record of training also claims some new rows at random. A few old rows with changed numbers "
        "would go unnoticed."
    )


def _held_out(fit: Fit, sample: str, premise: str) -> list[Statement]:
    if fit.expected:
        meaning = f"{_SURE}, {premise}; {percent(fit.measured['accuracy'])} of {sample} are right."
        value = percent_between(fit.expected)
        return [Statement("Accuracy on new data", value, "probabilistic", meaning, "accuracy", fit.expected.method)]
    if "accuracy" in fit.measured:
        meaning = f"This is on {sample}, and says nothing of other points."
        return [Statement("Accuracy on these rows", percent(fit.measured["accuracy"]), "measured", meaning, "accuracy")]
    baseline = about(fit.measured["rmse_of_the_mean"])
    meaning = f"This is the typical error on {sample}; always answering their mean gives {baseline}."
    statements = [Statement("Root mean squared error", about(fit.measured["rmse"]), "measured", meaning, "error")]
    for number, (error, share) in enumerate(fit.tails):
        most = percent(share.upper, ROUND_CEILING)
        meaning = f"{_SURE}, at most {most} of new points have a larger error, {premise}."
        label = "Error on most new data" if number < len(fit.tails) - 1 else "Largest test error"
        statements.append(
            Statement(
                label, f"at most {at_most(error, 3)}", "probabilistic", meaning, "new data" * (not number), share.method
            )
        )
    if fit.capped_error:
        cap, mean = fit.capped_error
        meaning = f"{_SURE}, counting each error as at most {cap:g}, about the width of the proved output range."
        statements.append(Statement("Mean error on new data", between(mean), "probabilistic", meaning, "", mean.method))
    return statements


def _row(finding: Finding) -> list[str]:
    value = "" if finding.certificate is None else at_most(finding.certificate.upper, 3)
    if finding.certificate and finding.vacuous:
        value += ", vacuous"
    return [finding.name, value, finding.sentence]


def _sample(results: Results, count: int) -> str:
    assert results.subject.examples is not None
    whole = count == len(results.subject.examples)
    overlap = results.subject.overlap
    point = "given point" if overlap.obstacle else "test point" if overlap.new.any() else "training point"
    return f"the {counted(count, point)}" if whole else f"{count:,} random {point}s"


def _reach(results: Results, radius: float) -> str:
    """A finding is read without its section's remarks, so it must say itself which changes it leaves out."""
    return f"{format_radius(radius)} to each input" + " that stays in the box" * (results.subject.limits is not None)
