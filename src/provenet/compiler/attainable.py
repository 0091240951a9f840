"""The least tolerance that a refusal can offer. Each is one for which a build has succeeded."""

import math
from contextlib import suppress

import numpy as np

from provenet.compiler.allowance import Allowance
from provenet.compiler.constant import compile_constant, least_constant_errors, output_spans
from provenet.compiler.enclosures import Enclosures
from provenet.compiler.request import Compiled, Request
from provenet.compiler.smallest import LARGE, smallest
from provenet.compiler.trials import Trials
from provenet.core.errors import ToleranceError


def least_allowance(request: Request, asked: Allowance, failed: float, trials: Trials) -> Allowance | None:
    """In proportion to the one `asked` for, and within a factor of 1.5 of a level that fails or is abandoned.

    Trials of a large network are slow, so for those the search ends within a factor of about 3. It starts above the
    level `failed`, and never ends above that of a constant.
    """

    def attempt(allowance: Allowance) -> Compiled | None:
        if max(allowance.tolerance.relative) >= 1:
            return None
        return trials.run(allowance.level, lambda store: smallest(request, allowance.errors, store, first_only=True))

    spacing = request.unit * np.abs(request.some_values()).max(axis=0)
    failed, factor = max(failed, asked.level_for(spacing.tolist()) / 16), 4.0
    flat, constant = asked.level_for(least_constant_errors(request)), None
    while True:
        good = asked.at(failed * factor)
        # Its ranges take a search, so the constant waits until it may be the best.
        if good.level >= flat:
            flat, constant = math.inf, _constant(request, asked, Enclosures(trials.progress))
        if constant is not None and good.level >= constant[0].level:
            good, best = constant
            break
        if (found := attempt(good)) is not None:
            best = found
            break
        failed, factor = good.level, min(factor**2, 1e20)
        if failed > 1e150:
            return None
    while good.level > 1.5 * max(failed, worthwhile := _worthwhile(request, good, best)):
        middle = asked.at(max(math.sqrt(good.level) * math.sqrt(failed), worthwhile))
        if compiled := attempt(middle):
            good, best = middle, compiled
        else:
            failed = middle.level
    # Of outputs with tolerances of their own, only some may be to blame.
    if asked.is_by_output:
        for output in range(len(asked.floors)):
            if attempt(kept := good.with_output_of(asked, output)):
                good = kept
    return good


def _constant(request: Request, asked: Allowance, enclosures: Enclosures) -> tuple[Allowance, Compiled] | None:
    spans = output_spans(request, enclosures)
    errors = [(high - low) / 2 + request.unit * max(-low, high) for low, high in spans]
    if not 0 < (level := asked.level_for(errors) * (2 if request.side else 1)) < 1e150:
        return None
    for growth in (1.0001, 1.01, 8.0):
        if max((allowance := asked.at(growth * level, digits=3)).tolerance.relative) < 1:
            with suppress(ToleranceError):
                return allowance, compile_constant(request, allowance.errors, enclosures)
    return None


def _worthwhile(request: Request, allowance: Allowance, compiled: Compiled) -> float:
    """The least level that is worth a trial, judging by the rounding of the network for this allowance."""
    if compiled.network.size <= LARGE:
        return 0.0
    rounding = allowance.level_for([bound.rounding for bound in compiled.bounds]) * (2 if request.side else 1)
    if request.max_depth == 1 or request.shapes:
        # Rounding grows with the pieces, like tolerance^(-1/2). Here it takes an eighth of the tolerance.
        return (8 * rounding) ** (2 / 3) * allowance.level ** (1 / 3)  # type: ignore[no-any-return]
    return 1.3 * rounding
