"""`bounds` by branch and bound: the least and greatest value of each output of a network or a formula."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from provenet.analyze.bounds.domains import Domains, boxes
from provenet.analyze.extremes.ends import Ends
from provenet.analyze.extremes.formulas import FormulaFunction
from provenet.core.box import Box
from provenet.core.deadline import Deadline
from provenet.core.errors import LimitError
from provenet.core.printing import format_up
from provenet.core.progress import Progress
from provenet.core.warn import warn
from provenet.formula.domain import require_defined
from provenet.formula.from_sympy import is_sympy
from provenet.formula.inputs import formula_text
from provenet.formula.parser import FormulaSource, parse
from provenet.formula.ranges import one_step_inside, read_ranges
from provenet.formula.removable import without_removable_singularities
from provenet.formula.removable.rewrite import limits_taken
from provenet.numerics.array_types import Floats
from provenet.numerics.interval import Unbounded
from provenet.numerics.spans import ULPS
from provenet.workflows.build.sources import looks_like_a_file

Search = Callable[[Domains, Domains, Deadline], tuple[Ends, int]]


class Extremes(NamedTuple):
    """The fields of `Bounds` that a search gives."""

    lower: Floats
    upper: Floats
    least: Floats
    greatest: Floats
    argmin: Floats
    argmax: Floats
    branches: int
    stopped: str | None


class ReadFormula(NamedTuple):
    function: FormulaFunction
    outer: Box
    inner: Box
    names: tuple[str, ...]
    assumptions: tuple[str, ...]


def is_formula(source: Any) -> bool:
    """A text is a formula unless it names a file, or ends in a suffix as if it did."""
    if isinstance(source, str):
        return not (os.path.isfile(source) or looks_like_a_file(source))
    if isinstance(source, list | tuple | dict):
        parts = source.values() if isinstance(source, dict) else source
        return any(isinstance(part, str) or is_sympy(part) for part in parts)
    return is_sympy(source)


def read_formula(source: FormulaSource, on: Any, progress: Progress) -> ReadFormula:
    outer, inner = read_ranges(on, formula=source)
    written = parse(formula_text(source, outer.names), outer.names)
    parsed = without_removable_singularities(written, outer)
    caveats = require_defined(parsed.conditions, outer, one_step_inside(outer, "float64"), progress)
    try:
        function = FormulaFunction(parsed.outputs, len(outer))
    except Unbounded:
        raise LimitError("a constant of the formula is too large to enclose") from None
    trusted = [f"NumPy and SciPy compute the formula's functions and powers to within {ULPS} ulps"]
    assumptions = (*caveats, *limits_taken(written, parsed), *trusted * function.trusts_library)
    return ReadFormula(function, outer, inner, written.output_names(outer.names), assumptions)


def domain_of(box: Box) -> Domains:
    return boxes(box.lower, box.upper)


def close_in(search: Search, outer: Domains, inner: Domains, single: bool, deadline: Deadline) -> Extremes:
    """Each box in turn gets an equal share of the time that is left. There is a warning if a gap stays open."""
    found, branches, stopped = [], 0, None
    for index in range(len(outer)):
        own = deadline.within(deadline.remaining / (len(outer) - index))
        with np.errstate(all="ignore"):
            ends, count = search(outer[[index]], inner[[index]], own)
            stopped = stopped or (None if ends.within_gap else _cause(ends, own))
        found.append(ends)
        branches += count
    bound, attained, points = (
        np.array([getattr(each, name) for each in found]) for name in ("bound", "attained", "points")
    )
    if stopped:
        widest = float((attained - bound).max())
        how = f"only known to be within {format_up(widest, 2)} of the true extremes" if widest < np.inf else "infinite"
        warn(f"the bounds are {how}: {stopped}")
    halves = [half for array in (bound, attained, points) for half in np.split(array, 2, axis=1)]
    lower, upper, least, greatest, argmin, argmax = (half[0] if single else half for half in halves)
    return Extremes(lower, -upper, least, -greatest, argmin, argmax, branches, stopped)


def _cause(ends: Ends, deadline: Deadline) -> str:
    if not np.isfinite(ends.floor).all():
        return "a value may overflow, or be undefined, in the box"
    if deadline.remaining <= 0 or ((ends.bound < ends.enough).any() and deadline.remaining < deadline.elapsed):
        return "the time ran out"
    return "the rest is within rounding" if np.isfinite(ends.bound).all() else "no finite bound was found"
