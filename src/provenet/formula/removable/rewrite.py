"""Replace a formula by its continuous extension, where an identity gives that.

The new formula equals the old one wherever that has a value, and those points are dense. Under its own conditions it
is continuous, so elsewhere it is the limit. `check` derives it again and compares it with a saved trace: a later
version may rewrite more formulas, but none of these differently.
"""

from contextlib import suppress

from provenet.core.box import Box
from provenet.core.errors import LimitError
from provenet.formula.domain import Condition, Need, holds
from provenet.formula.expression import Expr
from provenet.formula.parser import Formula
from provenet.formula.removable.division import Division, NoRule
from provenet.formula.removable.logarithms import logarithm_parts, without_logarithms
from provenet.formula.removable.poles import without_poles
from provenet.formula.removable.zeros import may_vanish, zeros_of

_MOST_FACTORS = 200


def without_removable_singularities(formula: Formula, box: Box) -> Formula:
    """An equal formula that has a value where this one has only a limit. Any other is returned as it is.

    Call it under `working_precision`, and before `require_defined`, which refuses what is left.

    >>> from provenet.formula.parser import parse
    >>> extended = without_removable_singularities(parse("(x^2 - 1)/(x - 1)", ["x"]), Box((0.0,), (2.0,), ("x",)))
    >>> extended.outputs == parse("x + 1", ["x"]).outputs
    True
    """
    settled: set[Condition] = set()
    used: set[tuple[Expr, Need]] = set()
    for _ in range(_MOST_FACTORS):
        for condition in formula.conditions:
            if condition not in settled and (extended := _extension(formula, condition, box, used)):
                formula = extended
                break
            settled.add(condition)
        else:
            break
    return formula


def _extension(formula: Formula, condition: Condition, box: Box, used: set[tuple[Expr, Need]]) -> Formula | None:
    """The formula without one factor by which the condition fails. Each is `used` once, so the rewriting ends."""
    u, needs = condition.expression, condition.needs
    if needs not in ("nonzero", "positive") or not u.variables or not may_vanish(u, box) or holds(u, needs, box):
        return None
    for zero in zeros_of(u, formula.outputs, box):
        if (zero.t, needs) in used:
            continue
        division = Division(zero, box)
        with suppress(NoRule, LimitError, ZeroDivisionError):
            if needs == "nonzero":
                extended = without_poles(formula, division)
            elif logarithm_parts(u, division)[1]:
                extended = without_logarithms(formula, division)
            else:
                continue
            if condition not in extended.conditions:
                used.add((zero.t, needs))
                return extended
    return None


def limits_taken(written: Formula, extended: Formula) -> tuple[str, ...]:
    """For the summary: a sentence for each part of the `written` formula that `extended` takes by its limit."""
    kept = set(extended.conditions)
    sources = dict.fromkeys(condition.source for condition in written.conditions if condition not in kept)
    return tuple(f"where {source} has no value, the formula stands for its limit" for source in sources)
