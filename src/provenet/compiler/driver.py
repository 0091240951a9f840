"""Compile a formula to its tolerance, or say why not and which tolerance can be met."""

import numpy as np

from provenet.compiler.allowance import Allowance, find_allowance
from provenet.compiler.attainable import least_allowance
from provenet.compiler.enclosures import Enclosures
from provenet.compiler.errors import CannotCompile
from provenet.compiler.obstacles import find_obstacle
from provenet.compiler.request import Compiled, Request
from provenet.compiler.smallest import smallest
from provenet.compiler.trials import Trials
from provenet.core.errors import LimitError, ToleranceError
from provenet.core.printing import format_exact
from provenet.core.tolerance import Tolerance
from provenet.formula.cases import may_jump
from provenet.formula.expression import nodes

__all__ = ["Request", "allowance_for", "compile_formula", "compile_within"]

# Where a relative tolerance allows this many times more error in some places than in others, a fit may do better.
_UNEVEN = 30

_WHOLE_BOX = "the compiler follows the formula on the whole box"


def compile_formula(request: Request, tolerance: float, enclosures: Enclosures) -> Compiled:
    """To one absolute tolerance for all outputs."""
    return compile_within(request, Allowance.uniform(tolerance, len(request.formula.outputs)), enclosures)


def allowance_for(request: Request, tolerance: Tolerance, enclosures: Enclosures) -> Allowance:
    allowance = find_allowance(tolerance, request.formula.outputs, request.box, enclosures)
    for name, error in zip(request.names, allowance.errors, strict=True):
        if not error > 0:
            raise CannotCompile(f"{name} may be 0 in the box, where `rtol=` alone allows no error; add `tol=`")
    return allowance


@np.errstate(all="ignore")  # a plan is only a proposal, and one that overflowed fails its proof
def compile_within(request: Request, allowance: Allowance, enclosures: Enclosures) -> Compiled:
    """Raises `CannotCompile` where only the compiler's constructions are to blame."""
    if request.shapes and len(request.box) > 1:
        raise CannotCompile("the compiler proves a `shape=` for a formula of one input only")
    if obstacle := find_obstacle(request, allowance.tolerance):
        raise _refusal(request, allowance, obstacle.reason, min(obstacle.factor, 1e300), enclosures)
    try:
        return smallest(request, allowance.errors, enclosures)
    except LimitError as error:
        if request.where is None:
            raise
        raise CannotCompile(f"{_WHOLE_BOX}, and {error}") from None
    except ToleranceError:
        if request.where is not None and any(map(may_jump, request.formula.outputs)):
            raise CannotCompile(f"{_WHOLE_BOX}, where its cases do not meet closely enough") from None
    most = allowance.tolerance.allowed(request.some_values()).max(axis=0)
    for name, least, uneven in zip(request.names, allowance.errors, most / _UNEVEN, strict=True):
        if uneven > least:
            raise CannotCompile(
                f"the compiler would hold {name} to {least:.2g} everywhere, the least error that `rtol=` allows, "
                f"and that is under its rounding floor in {request.precision}"
            )
    uniform = allowance.tolerance.uniform
    asked = allowance.tolerance.arguments(request.names) if uniform is None else format_exact(uniform)
    problem = f"the tolerance {asked} is under the rounding floor of this network in {request.precision}"
    if any(map(may_jump, request.formula.outputs)):
        problem += ", or too near the jumps between its cases"
    raise _refusal(request, allowance, problem, 1.0, enclosures)


def _refusal(request: Request, asked: Allowance, problem: str, factor: float, enclosures: Enclosures) -> ToleranceError:
    """Nothing under `factor` times the tolerance is tried. The error has an `attainable` if that is one number."""
    trials = Trials(len(nodes(*request.formula.outputs)), enclosures.progress)
    if (least := least_allowance(request, asked, factor * asked.level, trials)) is None:
        advice = "raise it, or narrow" if trials.abandoned else "no larger one that was tried works, so narrow"
        return ToleranceError(f"{problem}; {advice} or rescale the ranges")
    tolerance = least.tolerance
    words = tolerance.arguments(request.names) if tolerance.uniform is None else f"{least.level:g}"
    is_one_number = not least.is_by_output and not (tolerance.absolute[0] and tolerance.relative[0])
    attainable = least.level if is_one_number else None
    if untried := [each for each in trials.abandoned if each < least.level / 3 and is_one_number]:
        advice = f"{words} is attainable, and {max(untried):g} or less may be, but takes longer to try"
        return ToleranceError(f"{problem}; {advice}", attainable)
    return ToleranceError(f"{problem}; the best attainable tolerance is about {words}", attainable)
