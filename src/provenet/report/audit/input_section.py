"""How each input moves the outputs, in words."""

import numpy as np

from provenet.core.box import Box
from provenet.core.printing import format_inward
from provenet.core.text import first_few, shortened
from provenet.report.audit.network_sections import output_names
from provenet.report.audit.statement import Grid, Section, Statement, about, at_least, at_most, first_rows, percent
from provenet.workflows.audit.schedule import Results
from provenet.workflows.audit.trends import Trends

_CELLS = {"rises": "never falls", "falls": "never rises", "constant": "has no effect", "neither": "rises and falls"}
_PHRASES = {"rises": "never falls with", "falls": "never rises with", "constant": "does not depend on"}


def inputs_section(results: Results) -> Section:
    section, found, subject = Section("inputs", "Each input's effect"), results.trends, results.subject
    if found is None:
        return section
    names, rows = [shortened(name, 40) for name in subject.box.names], row_names(results)
    where = "in the box" if subject.examples is None else "in the test data"
    # A single logit among many says little of the class.
    leads = len(rows) == 1 or (
        len(rows) <= 3 and not (subject.logits or (subject.examples and subject.examples.classes))
    )
    for row, output in enumerate(rows):
        axes = sorted(subject.varying.tolist(), key=lambda axis: -found.effects[row, axis])
        if leads:
            section.statements.append(_monotone(found, row, axes, names, output, len(rows) > 1))
        if len(rows) == 1 and len(axes) > 3 and found.effects[row, axes[0]] > 0:
            first = [names[axis] for axis in axes[:3]]
            meaning = (
                f"Across its range, {first[0]} would move {output} by about {about(found.effects[row, axes[0]], 2)}"
            )
            meaning += f", going by its mean slope {where}."
            section.statements.append(
                Statement("Inputs that matter most", ", ".join(first), "measured", meaning, "inputs")
            )
        columns = [("Input", ""), ("Range", ""), ("As it rises, the output", "proved"), ("Slope", "proved")]
        columns += [("Slopes seen", "measured"), ("Rises at", "measured"), ("Effect", "measured")]
        cells = [[names[axis], _side(subject.box, axis), *_cells(found, row, axis)] for axis in axes]
        section.grids.append(first_rows(Grid(columns, cells, f"For {output}, by falling effect.")))
    section.remarks.append(
        "A slope is the output's change for each unit of one input while the others stay as they are, anywhere in the "
        f"box. The last columns are for points {where}: the share with a positive slope, and the slope's mean size "
        "times the input's range."
    )
    return section


def row_names(results: Results) -> list[str]:
    subject, names = results.subject, output_names(results.subject.network)
    if subject.examples is not None and subject.examples.classes and len(names) > 1:
        names = [f"class {shortened(name)}" for name in subject.examples.classes]
    elif subject.examples is not None and subject.examples.target_names and not subject.examples.classes:
        names = [f"the predicted {shortened(name)}" for name in subject.examples.target_names]
    return [f"the lead of {names[1]} over {names[0]}"] if results.trends and results.trends.margin else names


def _monotone(found: Trends, row: int, axes: list[int], names: list[str], output: str, several: bool) -> Statement:
    trends = {axis: found.slopes.trend(row, axis) for axis in axes}

    def those(trend: str) -> str:
        return first_few([names[axis] for axis in axes if trends[axis] == trend], 8 if trend in _PHRASES else 3)

    parts = [f"{phrase} {those(trend)}" for trend, phrase in _PHRASES.items() if those(trend)]
    parts += [f"both rises and falls with {those('neither')}"] * bool(those("neither"))
    meaning = f"In the box, {output} {'; '.join(parts)}. " * bool(parts)
    meaning += f"Nothing is proved for {those('undecided')}." * bool(those("undecided"))
    count, label = sum(trend in _PHRASES for trend in trends.values()), "Monotone inputs" + f" for {output}" * several
    if not those("undecided"):
        return Statement(label, f"{count or 'none'} of {len(axes)}", "proved", meaning.strip(), "inputs")
    if count:
        return Statement(label, f"at least {count} of {len(axes)}", "proved", meaning, "inputs")
    return Statement(label, "none proved", "undecided", meaning, "inputs")


def _cells(found: Trends, row: int, axis: int) -> list[str]:
    slopes = found.slopes
    low, high, least, most = (each[row, axis] for each in (slopes.lower, slopes.upper, slopes.least, slopes.greatest))
    hint = "; no fall seen" if least >= 0 else "; no rise seen" if most <= 0 else ""
    proved = f"{at_least(low, 3)} to {at_most(high, 3)}" if np.isfinite(high - low) else "no bound"
    trend = _CELLS.get(slopes.trend(row, axis), f"undecided{hint}")
    rising, effect = percent(found.rising[row, axis]), about(found.effects[row, axis], 2)
    return [trend, proved, f"{about(least)} to {about(most)}", rising, effect]


def _side(box: Box, axis: int) -> str:
    return "{} to {}".format(*format_inward(box.lower[axis], box.upper[axis]))
