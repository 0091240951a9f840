"""The report's sections in order, what was audited, and the summary for the terminal."""

import textwrap
from collections.abc import Callable
from pathlib import PurePath

from provenet.analyze.bounds.coverage import coverage_of
from provenet.analyze.bounds.relaxation import assumptions_of
from provenet.core.printing import format_inward, format_outward
from provenet.core.text import counted, first_few, one_line, shortened
from provenet.graph.builder import graph_of
from provenet.network import Network
from provenet.report.audit.data_sections import generalisation_section
from provenet.report.audit.input_section import inputs_section
from provenet.report.audit.network_sections import (
    lipschitz_section,
    network_section,
    range_section,
    regions_section,
    spectra_section,
)
from provenet.report.audit.robustness_section import robustness_section
from provenet.report.audit.statement import Section, Statement, class_rule
from provenet.report.audit.verdict_sections import comparison_section, statements_section
from provenet.workflows.audit.schedule import Results
from provenet.workflows.audit.subject import Subject
from provenet.workflows.pixels import units_text

_SECTIONS = (
    (statements_section, ()),
    (comparison_section, ("second model",)),
    (generalisation_section, ("generalisation", "a-priori bounds")),
    (robustness_section, ("robustness",)),
    (range_section, ("range", "tighter range")),
    (inputs_section, ("slopes",)),
    (lipschitz_section, ("Lipschitz constant",)),
    (regions_section, ("regions",)),
    (network_section, ()),
    (spectra_section, ("Hessian", "tangent kernel")),
)
_SOURCES = {
    "given": "",
    "certificate": ", from the file's certificate",
    "bytes": ", the range of a pixel",
    "data": ", taken from the test data",
}
_LISTED_SIDES = 6
_COLUMNS, _INDENT = 110, 9


def sections(results: Results) -> list[Section]:
    found = []
    for make, analyses in _SECTIONS:
        section = make(results)
        section.skipped = {name: results.skipped[name] for name in analyses if name in results.skipped}
        if section.statements or section.grids:
            found.append(section)
    return found


def findings(parts: list[Section]) -> list[tuple[str, Statement]]:
    """The leading statements with the keys of their sections. The a-priori bounds seldom tell much, and come last."""
    found = [(section.key, each) for section in parts for each in section.statements if each.topic and not each.loose]
    return sorted(found, key=lambda pair: pair[1].topic == "theory")


def too_loose(parts: list[Section]) -> str:
    """The one line for all bounds that are true but tell nothing, or no text if there are none."""
    found = [each.loose for section in parts for each in section.statements if each.topic and each.loose]
    return f"Too loose to act on: {'; '.join(found)}." * bool(found)


def facts(subject: Subject) -> list[tuple[str, str]]:
    network, examples = subject.network, subject.examples
    ends = f"{counted(network.inputs, 'input')}, {counted(network.outputs, 'output')}"
    ends += " (its logits, before the final Softmax)" * subject.logits
    shape = f"depth {network.depth:,}, width {network.width:,}" if isinstance(network, Network) else "a graph"
    lines = [
        ("network", f"{ends}, {shape}, size {network.size:,}"),
        ("box", _box(subject) + _SOURCES[subject.source]),
    ]
    if examples is not None:
        task = f"{len(examples.classes):,} classes" if examples.classes else "a regression"
        targets = f" for {shortened(', '.join(examples.target_names), 80)}" if examples.target_names else ""
        source = "" if examples.source == "the data" else f" of {PurePath(examples.source).name}"
        lines.append(("data", f"{counted(len(examples), 'row')}{source}, {task}{targets}"))
        if subject.pixels is not None:
            lines.append(("pixels", f"the bytes 0 to 255 are inputs {units_text(subject.pixels)}"))
        if subject.threshold is not None and examples.classes:
            lines.append(("class", class_rule(examples.classes, subject.threshold)))
    return lines


def covers(results: Results) -> str:
    subject = results.subject
    if not subject.graph.precisions:
        return coverage_of(subject.graph)
    parts = ["statements"] * bool(results.answers) + ["the difference"] * (results.second is not None) + ["range"]
    return f"for {', '.join(parts)} and robustness, {coverage_of(subject.graph)}. All else is about the exact function"


def trusted(results: Results) -> list[str]:
    """The fine print: what the proofs take for granted, such as the accuracy of a runtime's functions."""
    found = [*results.subject.assumptions, *(text for each in results.answers for text in each.assumptions)]
    if results.robustness is not None:
        found += results.robustness.assumptions
    if results.second is not None:
        found += assumptions_of(graph_of(results.second.network, arithmetic=results.subject.arithmetic))
    told = notes(results)
    return [text for text in dict.fromkeys(found) if text not in told]


def notes(results: Results) -> list[str]:
    """What the reader must know before trusting a number."""
    subject = results.subject
    found = [*subject.notes, *(text for each in results.answers for text in each.notes)]
    if results.robustness is not None:
        found += filter(None, [results.robustness.remark_on_rounding])
    found = list(dict.fromkeys(found))
    if subject.outside and subject.examples is not None:
        x = subject.examples.x
        low, high = format_outward(x.min(), x.max(), 4)
        found.append(
            f"{subject.outside:,} of {len(x):,} test rows lie outside the box (their values run from {low} to "
            f"{high}): accuracy and robustness count them, but range, slope and regions do not cover them"
        )
    if subject.source == "data":
        found.append(
            "the box is the least one around the test data, and new data may fall outside it; `on=` sets another"
        )
    made = "trained on" if subject.network.training else "built from"
    if subject.overlap.obstacle == "rounded":
        found.append(
            f"the network was {made} some or all of these rows, saved with other digits; they cannot be told from "
            "new ones, so nothing is said of new data"
        )
    elif subject.overlap.obstacle == "digest":
        found.append(
            "the network was built from a table of which it keeps only a digest; its rows cannot be told from new "
            "ones, so nothing is said of new data"
        )
    elif subject.left_out:
        verb = "was or may have been" if subject.overlap.false_share else "was"
        found.append(f"the network {verb} {made} {counted(subject.left_out, 'further row')}, left out here")
    elif subject.examples is not None and not subject.overlap.new.any():
        verb = "was" if subject.overlap.is_real else "may have been"
        found.append(f"the network {verb} {made} all of these rows, so they say nothing of new data")
    elif subject.examples is not None and not subject.overlap.checked:
        found.append("the model keeps no record of its training, so it is an assumption that these rows are new to it")
    return found


def skips(results: Results) -> list[tuple[str, str]]:
    """The analyses that were skipped for each reason."""
    reasons = dict.fromkeys(results.skipped.values())
    return [(", ".join(name for name, why in results.skipped.items() if why == each), each) for each in reasons]


def summary(results: Results, reword: Callable[[str], str] = str) -> str:
    """`reword` puts each text into the caller's terms."""
    lines, parts = facts(results.subject), sections(results)
    for _, each in findings(parts):
        lines += [(each.topic, f"{each.label}: {each.value} ({each.basis})"), ("", each.meaning)]
    lines += [("loose", too_loose(parts))]
    lines += [("note", note) for note in notes(results)]
    lines += [("skipped", f"{name}: {reason}") for name, reason in skips(results)]
    lines += [("covers", covers(results)), *(("trusts", text) for text in trusted(results))]
    wrapped = []
    for label, text in lines:
        wrapped += textwrap.wrap(
            one_line(reword(text)),
            _COLUMNS,
            initial_indent=f"{label:<{_INDENT}}",
            subsequent_indent=" " * _INDENT,
            break_on_hyphens=False,
        )
    return "\n".join(wrapped)


def _side(low: float, high: float) -> str:
    return "[{}, {}]".format(*format_inward(low, high))


def _box(subject: Subject) -> str:
    box = subject.box
    sides = [_side(low, high) for low, high in zip(box.lower, box.upper, strict=True)]
    if len(sides) > 2 and len(set(sides)) == 1:
        return f"every input in {sides[0]}"
    named = [f"{shortened(name)} in {side}" for name, side in zip(box.names, sides, strict=True)]
    return first_few(named, _LISTED_SIDES)
