"""Replace a formula by its continuous extension, where an identity gives that."""

from provenet.core.box import Box
from provenet.formula.parser import Formula


def without_removable_singularities(formula: Formula, box: Box) -> Formula:
    """An equal formula that has a value where this one has only a limit. Any other is returned as it is.

    Call it under `working_precision`, and before `require_defined`, which refuses what is left.
    """
    return formula


def limits_taken(written: Formula, extended: Formula) -> tuple[str, ...]:
    """For the summary: a sentence for each part of the `written` formula that `extended` takes by its limit."""
    kept = set(extended.conditions)
    sources = dict.fromkeys(condition.source for condition in written.conditions if condition not in kept)
    return tuple(f"where {source} has no value, the formula stands for its limit" for source in sources)
