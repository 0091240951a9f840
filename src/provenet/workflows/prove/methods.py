"""Deciding a predicate by the method that suits it."""

from typing import NamedTuple

import numpy as np
from flint import fmpq

from provenet.analyze.bounds.coverage import precision_names
from provenet.analyze.search.decide import decide
from provenet.analyze.statements.differences import with_differences
from provenet.analyze.statements.linear import Linear, as_linear
from provenet.analyze.statements.search import Result, Search
from provenet.analyze.statements.subject import Subject, has_taylor_models
from provenet.analyze.statements.witness import Point, Witnesses
from provenet.core.deadline import Deadline
from provenet.core.options import read_threads
from provenet.core.text import counted, first_few
from provenet.core.verdict import Verdict
from provenet.formats.vnnlib.results import exact_text
from provenet.formula.predicate import Predicate
from provenet.formula.statements.calls import Kink
from provenet.numerics.rounding import as_fraction, exact, nearest
from provenet.workflows.prove.problem import Problem
from provenet.workflows.verify.one import verdict_on

# Up to here, Taylor models of smooth networks need far fewer cells than lines do.
_FEW_VARIABLES = 6
_RESULTS: dict[str, Result] = {"unsat": "holds", "sat": "fails", "unknown": "unknown", "timeout": "timeout"}
_TIMED_OUT = "the time ran out"


class Finding(NamedTuple):
    """`point` is the counterexample, or where the search was stuck. One that is `replayed` fails only narrowly."""

    result: Result
    method: str = _TIMED_OUT
    point: Point | None = None
    replayed: bool = False
    trusts_library: bool = False


def settle(problem: Problem, predicate: Predicate, deadline: Deadline, excuse: Predicate | None = None) -> Finding:
    """`excuse` holds where the predicate is not real, unless it is so everywhere."""
    subject, atoms = problem.narrowed, [atom for atom, _ in predicate.atoms()]
    if excuse is not None or (linear := as_linear(subject, predicate)) is None:
        return by_cells(subject, predicate, deadline, excuse)
    graphs, on_cells = subject.graphs_in(atoms), None
    is_curved = not linear.graph.piecewise_linear and all(map(has_taylor_models, graphs))
    if is_curved and len(subject.varying(atoms)) <= _FEW_VARIABLES:
        on_cells = by_cells(subject, predicate, deadline)
        if on_cells.result != "unknown":
            return on_cells
    verdict = _verdict(problem, linear, deadline)
    point = None if verdict.exact_witness is None else [side.inner_low for side in subject.variables.sides]
    if point is not None:
        for k, value in zip(linear.variables, verdict.exact_witness or (), strict=False):
            point[k] = exact(value)
        if not _within_ranges(subject, point):
            return on_cells or by_cells(subject, predicate, deadline)
        # One with few digits is easier to read and to try out.
        shorter = Witnesses(subject, predicate, Deadline()).near(np.array(list(map(nearest, point))), 0.0)
        if shorter.outcome == "fails":
            return Finding("fails", verdict.method, shorter.point)
    if on_cells is not None and verdict.result not in ("sat", "unsat"):
        return on_cells
    method = "the comparisons alone decide it" if verdict.vacuous else verdict.method
    method = method.replace("it is unsat", "it holds").replace("the case is missed", "it holds")
    method = method.replace("the case is met", "it fails").replace("the case", "it")
    return Finding(
        _RESULTS[verdict.result], method, None if point is None else tuple(point), "replays" in verdict.covers
    )


def place(subject: Subject, point: Point) -> str:
    pairs = zip(subject.variables.names, point, strict=False)
    return first_few([f"{name} = {coordinate_text(value)}" for name, value in pairs if name], 6)


def coordinate_text(value: fmpq) -> str:
    """A float in the fewest digits that read back as it, and any other number as it is."""
    fraction = as_fraction(value)
    return repr(float(fraction)).removesuffix(".0") if float(fraction) == fraction else exact_text(fraction)


def by_cells(subject: Subject, predicate: Predicate, deadline: Deadline, excuse: Predicate | None = None) -> Finding:
    search = Search(*with_differences(subject, predicate), deadline, excuse)
    outcome, enclosures = search.run(), search.cells.enclosures
    if outcome.result == "holds":
        method = f"enclosures on {counted(outcome.cells, 'cell')}"
    elif outcome.result == "fails":
        method = "a search, confirmed by an enclosure at the point"
    elif outcome.point is None:
        method = f"{_TIMED_OUT} after {counted(outcome.cells, 'cell')}"
    elif outcome.cause == "rounding":
        graphs = subject.graphs_in(atom for atom, _ in predicate.atoms())
        types = " and ".join(dict.fromkeys(filter(None, map(precision_names, graphs))))
        method = (
            f"at {place(subject, outcome.point)} the margin is within the rounding of {types}; "
            '`arithmetic="exact"` leaves rounding out'
        )
    else:
        where = place(subject, outcome.point)
        steps = subject.calls.needed(atom for atom, _ in predicate.atoms())
        kink = ", or a slope jumps" * any(isinstance(step, Kink) or len(step.jet) > 1 for step in steps)
        method = f"{f'near {where} ' * bool(where)}two sides are too close to tell apart{kink}; try a small margin"
    return Finding(
        outcome.result,
        method,
        outcome.point,
        outcome.cause == "replays",
        enclosures.trusts_library or search.witnesses.trusts_library,
    )


def _verdict(problem: Problem, linear: Linear, deadline: Deadline) -> Verdict:
    deadline.check()
    if linear.model is None:
        return decide(linear.graph, linear.unwanted, deadline, read_threads(None))
    # The verifier knows more of one whole model, such as the logits before its Softmax.
    return verdict_on(
        problem.models[linear.model],
        linear.unwanted,
        timeout=max(deadline.remaining, 1e-9),
        arithmetic="model" if linear.graph.precisions else "exact",
        device=None,
        progress=deadline.progress,
    )


def _within_ranges(subject: Subject, point: list[fmpq]) -> bool:
    """The verifier is given rational ends, which lie just beyond an end such as pi."""
    return all(side.inner_low <= x <= side.inner_high for x, side in zip(point, subject.variables.sides, strict=True))
