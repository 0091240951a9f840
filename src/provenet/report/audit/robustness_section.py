"""What small changes to the test points do, in words."""

from decimal import ROUND_FLOOR

import numpy as np

from provenet.core.text import counted
from provenet.report.audit.data_sections import SURE, radius_text, sample_text
from provenet.report.audit.statement import (
    Grid,
    Section,
    Statement,
    about,
    at_most,
    percent,
    percent_between,
    share_at_least,
    share_at_most,
)
from provenet.workflows.audit.perturbation import Movement
from provenet.workflows.audit.schedule import Results
from provenet.workflows.audit.subject import Subject
from provenet.workflows.robustness.study import Robustness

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
    units = "in the input's own units" if subject.scales is None else "as a share of that input's range in the box"
    section.remarks.append(f"A radius is the most by which any one input changes, {units}. {kept}")
    if subject.radii_from_data:
        section.remarks.append(
            "The radii are shares of the data's own extent, so they are not independent of the data, as an interval "
            "for new data needs. `on=` or `radius=` fixes them in advance."
        )
    sides = (np.array(subject.box.upper) - subject.box.lower)[subject.varying]
    if subject.scales is None and len(sides) and sides.max() > 10 * sides.min():
        section.remarks.append(
            f"The box's sides run from {about(sides.min())} to {about(sides.max())}, so one radius is a far larger "
            "change for some inputs than for others. Without `radius=`, each is scaled by its own."
        )
    return section


def _of_classes(section: Section, results: Results, found: Robustness) -> None:
    subject, count = results.subject, len(found)
    radii, sample = subject.radii, sample_text(results, count)
    certified, attacked = found.certified_accuracy(radii), found.attacked_accuracy(radii)
    lead = len(radii) // 2
    kept, withstood = round(certified[lead] * count), round(attacked[lead] * count)
    meaning = (
        f"Of {sample}, {kept:,} keep their right class under every change of up to {_reach(subject, radii[lead])}; "
        f"{withstood:,} withstood an attack."
    )
    if results.robust_accuracy and not subject.radii_from_data:
        least = percent(results.robust_accuracy[lead].lower, ROUND_FLOOR)
        meaning += f" {SURE}, at least {least} of new points are as safe, if these were not trained on."
    if missed := int((~found.reached).sum()):
        meaning += f" The time ran out before {missed:,} were reached; raise `budget=`."
    radius = radius_text(subject, radii[lead])
    value = f"at least {share_at_least(certified[lead], count)} of {counted(count, 'point')}"
    loose = f"certified accuracy at radius {radius} ({kept:,} of {count:,} points; {withstood:,} withstood an attack)"
    label, loose = f"Certified accuracy at radius {radius}", loose * (withstood > 10 * kept + 3)
    section.statements.append(Statement(label, value, "proved", meaning, "robust", _METHODS[found.method], loose))
    rows = [
        [radius_text(subject, radius), share_at_least(low, count), share_at_most(high, count)]
        for radius, low, high in zip(radii, certified, attacked, strict=True)
    ]
    columns = [("Radius", ""), ("At least", "proved"), ("Under attack", "measured")]
    caption = f"The true robust accuracy on {sample} lies between the first two figures."
    if results.robust_accuracy:
        for row, interval in zip(rows, results.robust_accuracy, strict=True):
            row.append(percent_between(interval))
        columns.append(("On new data", "probabilistic"))
        caption += f" {SURE}, for each radius by itself, that on new data lies in the last interval."
    section.grids.append(Grid(columns, rows, caption))


def _of_amounts(section: Section, results: Results, found: Movement) -> None:
    subject = results.subject
    radii, sample = subject.radii, sample_text(results, found.proved.shape[1])
    lead = len(radii) // 2
    proved, seen, radius = found.proved[lead].max(), found.found[lead].max(), radius_text(subject, radii[lead])
    meaning = (
        f"At {sample}, no change of up to {_reach(subject, radii[lead])} moves an output further; "
        f"an attack moved one by {about(seen)}."
    )
    value = f"at most {at_most(proved, 3)}"
    loose = f"the output change at radius {radius} ({value}; {about(seen)} found)" * bool(proved > 20 * seen > 0)
    section.statements.append(
        Statement(f"Output change at radius {radius}", value, "proved", meaning, "robust", "", loose)
    )
    rows = [
        [
            radius_text(subject, radius),
            at_most(np.quantile(proved, 0.5, method="higher"), 3),
            at_most(proved.max(), 3),
            about(seen.max()),
        ]
        for radius, proved, seen in zip(radii, found.proved, found.found, strict=True)
    ]
    columns = [("Radius", ""), ("Half the points", "proved"), ("All points", "proved"), ("Attack", "measured")]
    section.grids.append(Grid(columns, rows, f"The most that any output moves within each radius of {sample}."))


def _reach(subject: Subject, radius: float) -> str:
    """A finding is read without its section's remarks, so it must say itself which changes it leaves out."""
    each = "to each input" if subject.scales is None else "of each input's range"
    return f"{radius_text(subject, radius)} {each}" + " that stays in the box" * (subject.limits is not None)
