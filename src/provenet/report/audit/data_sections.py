"""What the test data tell, in words."""

from decimal import ROUND_CEILING

from provenet.analyze.generalisation.survey import Finding
from provenet.core.printing import format_radius
from provenet.core.text import counted, shortened
from provenet.report.audit.statement import (
    Grid,
    Section,
    Statement,
    about,
    at_most,
    between,
    first_rows,
    percent,
    percent_between,
)
from provenet.workflows.audit.risk import CONFIDENCE, HELD_OUT, Fit
from provenet.workflows.audit.schedule import Results
from provenet.workflows.audit.subject import Subject

SURE = f"With {CONFIDENCE:.0%} confidence"


def generalisation_section(results: Results) -> Section:
    section, subject = Section("generalisation", "Accuracy"), results.subject
    if subject.examples is None:
        return section
    if results.fit:
        section.statements += _held_out(
            results.fit, sample_text(results, results.fit.rows), _premise(subject, results.fit)
        )
        if results.fit.classes:
            _by_class(section, results, results.fit)
        if results.fit.new:
            section.remarks.append(f"Every statement about new data assumes that {HELD_OUT}. {_checked(subject)}")
    if subject.training_size is None:
        section.remarks.append("The a-priori bounds need the number of training samples: add `training_size=`.")
    if findings := results.a_priori:
        samples = subject.training_size
        size = f"{samples:,} training samples"
        stated = [each for each in findings if each.certificate]
        vacuous = sum(each.vacuous for each in stated)
        if stated:
            verdict = "say nothing, as is usual" if vacuous == len(stated) else "limit the gap to the training error"
            meaning = f"With {size}, {'the' if vacuous in (0, len(stated)) else 'some'} textbook bounds {verdict}."
            value, loose = (
                f"{len(stated) - vacuous or 'none'} of {len(stated)} tell something",
                "the a-priori bounds" * (vacuous == len(stated)),
            )
            section.statements.append(
                Statement("A-priori bounds", value, "probabilistic", meaning, "theory", "", loose)
            )
        if vacuous == len(stated):
            return section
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
        section.grids.append(Grid(columns, [_row(each) for each in stated if not each.vacuous], caption))
    return section


def _by_class(section: Section, results: Results, fit: Fit) -> None:
    examples, robust = results.subject.examples, results.robustness
    assert examples is not None and examples.classes is not None
    names, ordered = (
        [shortened(name, 40) for name in examples.classes],
        sorted(fit.classes, key=lambda c: c.right / c.rows),
    )
    if len(ordered) > 1 and (worst := ordered[0]).taken_for is not None:
        meaning = f"Of its {counted(worst.rows, 'row')}, {worst.rows - worst.right:,} went wrong"
        meaning += f", {worst.mistakes:,} as class {names[worst.taken_for]}."
        value = f"{percent(worst.right / worst.rows)} right"
        section.statements.append(
            Statement(f"Weakest class, {names[worst.number]}", value, "measured", meaning, "classes")
        )
    columns = [("Class", ""), ("Rows", ""), ("Right", "measured"), ("Most often taken for", "measured")]
    rows = [
        [
            names[each.number],
            f"{each.rows:,}",
            percent(each.right / each.rows),
            "" if each.taken_for is None else f"{names[each.taken_for]} ({counted(each.mistakes, 'row')})",
            *([percent_between(each.expected) if each.expected else ""] if fit.new else []),
        ]
        for each in ordered
    ]
    columns += [("On new data", "probabilistic")] * bool(fit.new)
    caption = "Accuracy by class, the weakest first." + f" {SURE} for each class by itself." * bool(fit.new)
    if robust is not None:
        radius, labels = results.subject.radii[len(results.subject.radii) // 2], examples.y[: len(robust)]
        certified = robust.correct & (robust.lower >= radius)
        for row, each in zip(rows, ordered, strict=True):
            own = certified[labels == each.number]
            row.append(f"{own.sum():,} of {len(own):,}" if len(own) else "")
        columns.append((f"Certified at {radius_text(results.subject, radius)}", "proved"))
    section.grids.append(first_rows(Grid(columns, rows, caption)))


def radius_text(subject: Subject, radius: float) -> str:
    return format_radius(radius) if subject.scales is None else f"{100 * radius:g}%"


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
        meaning = f"{SURE}, {premise}; {percent(fit.measured['accuracy'])} of {sample} are right."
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
        meaning = f"{SURE}, at most {most} of new points have a larger error, {premise}."
        label = "Error on most new data" if number < len(fit.tails) - 1 else "Largest test error"
        statements.append(
            Statement(
                label, f"at most {at_most(error, 3)}", "probabilistic", meaning, "new data" * (not number), share.method
            )
        )
    if fit.capped_error:
        cap, mean = fit.capped_error
        meaning = f"{SURE}, counting each error as at most {cap:g}, about the width of the proved output range."
        statements.append(Statement("Mean error on new data", between(mean), "probabilistic", meaning, "", mean.method))
    return statements


def _row(finding: Finding) -> list[str]:
    value = "" if finding.certificate is None else at_most(finding.certificate.upper, 3)
    return [finding.name, value, finding.sentence]


def sample_text(results: Results, count: int) -> str:
    assert results.subject.examples is not None
    whole = count == len(results.subject.examples)
    overlap = results.subject.overlap
    point = "given point" if overlap.obstacle else "test point" if overlap.new.any() else "training point"
    return f"the {counted(count, point)}" if whole else f"{count:,} random {point}s"
