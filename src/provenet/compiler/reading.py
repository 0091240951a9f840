"""From a formula as it was typed to the one that a trace computes. `build` and `check` both start here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from provenet.core.box import Box
from provenet.core.progress import Progress
from provenet.core.proof import Precision
from provenet.formula.cases import greatest_by_balls, without_decided_cases
from provenet.formula.domain import Condition, require_defined
from provenet.formula.parser import Formula, parse, parse_domain
from provenet.formula.predicate import Predicate, all_of
from provenet.formula.ranges import one_step_inside
from provenet.formula.removable import without_removable_singularities


@dataclass(frozen=True)
class Reading:
    """The `formula` has a value wherever `where` holds, with these `caveats`."""

    formula: Formula
    where: Predicate | None
    caveats: tuple[str, ...]


def read_formula(
    source: str | Formula, where: Sequence[str], box: Box, precision: Precision, progress: Progress
) -> Reading:
    """Raises `DomainError` at a place where the formula has no value. Call it under `working_precision`."""
    written = parse(source, box.names) if isinstance(source, str) else source
    domain = parse_domain(where, box.names, written.text)
    formula = without_removable_singularities(written, box)
    if domain is not None:
        conditions = (*domain.conditions, *(_within(domain, each) for each in formula.conditions))
        formula = replace(formula, conditions=conditions)
    caveats = require_defined(formula.conditions, box, one_step_inside(box, precision), progress)
    outputs = tuple(without_decided_cases(output, box, greatest_by_balls) for output in formula.outputs)
    return Reading(replace(formula, outputs=outputs), domain, caveats)


def _within(domain: Predicate, condition: Condition) -> Condition:
    return replace(condition, guard=all_of([domain, condition.guard]) if condition.guard else domain)
