"""That an equation g(x, y) = 0 has one root y in its range, and that the network is near it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from flint import fmpq

from ..formula import expression
from ..formula.enclosures import enclose, lower_bound, margin, ranges_of, slope_of
from ..formula.expression import Expression, nodes, number, variable
from ..formula.intervals import Interval, exact
from ..formula.parser import Text
from ..networks.covers import Cover, Test
from ..networks.fields import numbers, record, text, texts, whole
from ..networks.formula_claim import FunctionClaim, function_claim
from ..networks.saved import Saved
from ..outcome import expect, insist, require
from .cells import Cells, Margins, on_domain
from .expressions import models_of
from .spans import Span

ZERO = fmpq(0)


def check_equation(saved: Saved, cover: Cover | None) -> FunctionClaim:
    unknowns, formula = record(saved.trace["unknowns"], "the unknowns"), text(saved.trace.get("formula"), "the formula")
    names = texts(unknowns.get("names"), "the list of unknowns")
    insist(names == saved.output_names and names[0] not in saved.input_names, "the unknowns are not the outputs")
    expect(len(names) == 1, "the checker does not cover several equations")
    (low,), (high,) = (numbers(unknowns.get(end), f"the unknown's {end} end", 1) for end in ("lower", "upper"))
    require(low <= high, "the range of the unknown is empty")
    claim = function_claim(saved, f"f is the root of {formula} with {names[0]} in [{low!r}, {high!r}]")
    g = Text(formula, [*saved.input_names, *names]).equation()
    sign = whole(saved.evidence().get("sign"), "the sign", -1, 1)
    require(sign, "the sign is 0")
    g, cover = g * sign, cover or saved.cover()
    require(_reaches_lower(claim, g, Interval.of(low, high)), "the error at the witness does not reach the lower bound")

    lower, upper = np.array([saved.box_lower]), np.array([saved.box_upper])
    for name, end, side in (("low end", low, -g), ("high end", high, g)):
        at_end = expression.replace(side, {variable(len(saved.box)): number(exact(end))})
        cover(name, lower, upper, _cell_by_cell(claim, _not_negative(at_end)))
    cover("rising", np.c_[lower, low], np.c_[upper, high], _cell_by_cell(claim, _rises_through_zero(g)))
    cover("error", lower, upper, on_domain(saved.network, claim.conditions, _near_root(claim, g, low, high), g))
    return replace(claim, function=f"{claim.function}; there is never more than one")


def _reaches_lower(claim: FunctionClaim, g: Expression, ends: Interval) -> bool:
    """The root is not above a y at which g >= 0, nor below one at which g <= 0."""
    if not claim.witness:
        return True
    point, (value,) = [Interval.of(x) for x in claim.witness], claim.saved.network.at(claim.witness)
    under, over = value - exact(claim.saved.lower), value + exact(claim.saved.lower)
    signs = [enclose(side, [*point, y]) for side, y in ((g, under), (-g, over)) if y in ends]
    return under.low >= ends.high or over.high <= ends.low or any(found and found.low >= 0 for found in signs)


def _cell_by_cell(claim: FunctionClaim, rule: Callable[[dict[int, Interval]], float]) -> Test:
    def one(low: list[float], high: list[float]) -> float:
        cell = dict(enumerate(map(Interval.of, low, high)))
        fails = any(enclose(condition, cell) == Interval.of(0) for condition in claim.conditions)
        return 0.0 if fails else rule(cell)

    return lambda lower, upper: np.array(list(map(one, lower.tolist(), upper.tolist())))


def _not_negative(g: Expression, strict: bool = False) -> Callable[[dict[int, Interval]], float]:
    order = nodes(g)
    return lambda cell: margin(lower_bound(order, cell, ZERO), ZERO, strict)


def _rises_through_zero(g: Expression) -> Callable[[dict[int, Interval]], float]:
    order, above_zero, below_zero = nodes(g), _not_negative(g, True), _not_negative(-g, True)

    def rule(cell: dict[int, Interval]) -> float:
        slope = slope_of(order, ranges_of(order, cell), len(cell) - 1)
        rises = margin(slope.low if slope else None, ZERO, strict=True)
        return rises if rises >= 0 else max(rises, above_zero(cell), below_zero(cell))

    return rule


def _near_root(claim: FunctionClaim, g: Expression, low: float, high: float) -> Margins:
    ((upper, a, rho),) = claim.errors

    def margins(cells: Cells) -> list[np.ndarray]:
        y, rounding, found = cells.outputs[0], cells.rounding[0], []
        # The sign is 1 for U, which the root must not be above, and -1 for L.
        for sign, side in ((1.0, "above"), (-1.0, "below")):
            room, share = (0.0, 0.0) if claim.side == side else (a if rho else min(a, upper), rho)
            limit = (y + (Span.of(room) - rounding) * sign) * (Span.of(1.0) - sign * share * y.span.sign).inverse()
            (value,) = models_of([g], [*cells.variables, limit])
            outward, near, far = (limit.span.low, low, high) if sign > 0 else (-limit.span.high, -high, -low)
            inside = np.where(outward >= near, (value.span * sign).low, -np.inf)
            found.append(np.where(outward >= far, 0.0, np.where(inside == 0, -5e-324, inside)))
        if rho:
            found.append(((Span.of(1.0) - rho) * upper - a - (Span.of(y.span.size) + rounding) * rho).low)
        return found

    return margins
