"""A table of Taylor polynomials that provably follows a function of one variable over an interval.

On each cell, Arb gives the series at the centre and, as Lagrange's remainder, the next coefficient over the whole
cell. A cell is halved until its remainder is small, so no spike, however narrow, can hide between samples.
"""

import math
from collections.abc import Sequence
from functools import reduce
from operator import mul

import numpy as np
from flint import arb, arb_series

from provenet.core import limits
from provenet.core.errors import LimitError
from provenet.core.progress import Progress
from provenet.formula.cell_count import needs_more_than
from provenet.formula.descent import split_point
from provenet.formula.enclosure import chosen_branch, enclose_node, has_cases, needed_args
from provenet.formula.expression import Expr, nodes
from provenet.formula.piecewise import Piecewise, round_coefficients
from provenet.numerics.interval import Interval, Unbounded
from provenet.numerics.rounding import UNIT_ROUNDOFF
from provenet.operators.table import FUNCTIONS

TERMS = 9

# A table that has come to this share of the limit is worth an estimate of its whole length.
_LONG = 1 / 100

# The series at the centre of a cell, and the series over all of it.
Expansion = tuple[arb_series, arb_series]


def tabulate(function: Expr, low: float, high: float, goal: float, progress: Progress) -> Piecewise:
    """Follow `function` of variable 0 on [low, high] to within `goal`, or as closely as float64 allows.

    Raises `Unbounded` if the interval holds a pole, or a value past the range of floats.
    """
    order = nodes(function)
    most = limits.TAYLOR_CELLS / max(1, len(order) / 20)

    def attempt(left: float, right: float) -> tuple[list[float], float, float | None]:
        """The row and slack of a cell, and where to halve it if it is too wide."""
        try:
            balls = _expand(order, left, right)
            # A remainder that is far too large by itself saves rounding the row.
            is_wide = float(balls[TERMS].abs_upper()) > 2 * goal + 4 * UNIT_ROUNDOFF * abs(float(balls[0]))
            if is_wide and (middle := split_point(left, right)) is not None:
                return [], math.inf, middle
            row, slack = round_coefficients(balls, TERMS)
        except Unbounded:
            row, slack = [0.0], math.inf
        close = math.isfinite(slack) and slack <= goal + 2 * UNIT_ROUNDOFF * abs(row[0])
        return row, slack, None if close else split_point(left, right)

    edges, rows, slacks = [low], [], []
    pending = [high]
    while pending:
        row, slack, middle = attempt(edges[-1], pending[-1])
        if middle is not None:
            pending.append(middle)
            continue
        if not math.isfinite(slack):
            raise Unbounded
        edges.append(pending.pop())
        rows.append(row)
        slacks.append(slack)
        if len(rows) > most or (
            len(rows) == math.ceil(_LONG * most)
            and needs_more_than(most, function, low, high, lambda left, right: attempt(left, right)[2] is not None)
        ):
            raise LimitError(
                f"the formula varies too fast to follow within the limit of {limits.TAYLOR_CELLS:,} Taylor cells; "
                "narrow the ranges"
            )
        if len(rows) % 100 == 0:
            progress(f"Enclosing the formula, {len(rows):,} cells")
    return Piecewise(np.array(edges), np.array(rows), np.array(slacks))


def _expand(order: Sequence[Expr], left: float, right: float) -> list[arb]:
    """TERMS coefficients at the centre of the cell, then the remainder's, in a variable that runs over [-1, 1].

    A node that is not smooth on the cell becomes a constant ball that holds all its values there. For each point of
    the cell, the true value is then that of some smooth function of the family enclosed, so the bound still holds.
    """
    cell = Interval.of(left, right)
    radius = (arb(right) - left) / 2
    ranges: dict[Expr, Interval] = {}
    expansions: dict[Expr, Expansion] = {}
    for node in order:
        try:
            needed = needed_args(node, ranges)
            arg_ranges, args = [ranges[arg] for arg in needed], [expansions[arg] for arg in needed]
            ranges[node] = enclosure = enclose_node(node, arg_ranges, {0: cell})
        except Unbounded:
            if node is order[-1] or not has_cases(order):
                raise
            continue
        if node.kind == "variable":
            expansions[node] = _series(left + radius, radius), _series(cell.ball(), radius)
            continue
        expansion = None
        if node.variables and enclosure.low < enclosure.high:
            has_branches = node.kind in ("abs", "max", "where")
            expansion = _branch(node, arg_ranges, args) if has_branches else _smooth(node, args)
        if expansion is not None:
            balls = _with_remainder(*expansion)
            uncertain = sum(map(arb.rad, balls[:TERMS]), balls[TERMS].abs_upper())
            if uncertain < enclosure.high - enclosure.low:
                if node is order[-1]:
                    return balls
                span = _span(balls)
                ranges[node], expansions[node] = enclosure.meet(span), _sharpened(*expansion, span)
                continue
        expansions[node] = (_series(enclosure.ball()),) * 2
    return _with_remainder(*expansions[order[-1]])


def _series(*coefficients: arb) -> arb_series:
    return arb_series(list(coefficients), prec=TERMS + 1)


def _with_remainder(narrow: arb_series, wide: arb_series) -> list[arb]:
    if min(narrow.prec, wide.prec) <= TERMS:
        raise RuntimeError("flint.ctx.cap was lowered while a proof was under way")
    balls = narrow.coeffs()[:TERMS]  # without the zeros at the end
    return [*balls, *[arb(0)] * (TERMS - len(balls)), wide[TERMS]]


def _span(balls: list[arb]) -> Interval:
    reach = sum(map(arb.abs_upper, balls[1:]), arb(0))
    return Interval(balls[0] - reach, balls[0] + reach)


def _sharpened(narrow: arb_series, wide: arb_series, span: Interval) -> Expansion:
    """Use the polynomial's `span` as the value on the cell where terms cancel, as in x^2 - 2x + 1 near 1."""
    value = span.ball()
    if not 2 * value.rad() < wide[0].rad():
        return narrow, wide
    return narrow, _series(value, *wide.coeffs()[1:])


def _branch(node: Expr, ranges: list[Interval], expansions: list[Expansion]) -> Expansion | None:
    """The argument, or its negative, that the node equals on the whole cell."""
    if node.kind == "where":
        return None if (branch := chosen_branch(ranges[0])) is None else expansions[branch]
    if node.kind == "abs":
        ranges, expansions = [ranges[0], -ranges[0]], [expansions[0], (-expansions[0][0], -expansions[0][1])]
    leader = max(range(len(ranges)), key=lambda index: ranges[index].low + ranges[index].high)
    narrow, wide = expansions[leader]
    for index, (rival_narrow, rival_wide) in enumerate(expansions):
        if index != leader and ranges[index].high > ranges[leader].low:
            lead = _span(_with_remainder(narrow - rival_narrow, wide - rival_wide))
            if lead.low < 0:
                return None
    return narrow, wide


def _smooth(node: Expr, expansions: list[Expansion]) -> Expansion | None:
    wide = _series_of(node, [wide for _, wide in expansions])
    narrow = None if wide is None else _series_of(node, [narrow for narrow, _ in expansions])
    return None if narrow is None else (narrow, wide)


def _series_of(node: Expr, args: list[arb_series]) -> arb_series | None:
    """The series of a node, or None if it may fail to be analytic."""
    match node.kind:
        case "sum":
            result = sum((arg * weight for weight, arg in zip(node.weights, args, strict=True)), arb(node.value))
        case "product":
            if any(power < 0 and arg[0].contains(0) for arg, power in zip(args, node.powers, strict=True)):
                return None
            pairs = zip(args, node.powers, strict=True)
            result = reduce(mul, (_integer_power(arg if power > 0 else arg.inv(), abs(power)) for arg, power in pairs))
        case "power":
            result = (args[0].log() * args[1][0]).exp()
        case _:
            result = FUNCTIONS[node.kind].series(args[0])
    return result if all(map(arb.is_finite, result.coeffs())) else None


def _integer_power(base: arb_series, exponent: int) -> arb_series:
    """By squaring: the library's power takes a logarithm, which fails on a ball around zero."""
    result = base
    for bit in f"{exponent:b}"[1:]:
        result = result * result * base if bit == "1" else result * result
    return result
