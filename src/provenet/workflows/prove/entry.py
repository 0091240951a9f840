"""Prove a statement in which networks are functions, or find a point at which it is false."""

from collections.abc import Mapping, Sequence

import numpy as np

from provenet.analyze.bounds.coverage import EXACT, coverage_of, precision_names
from provenet.analyze.bounds.relaxation import assumptions_of
from provenet.analyze.statements.subject import Sampler
from provenet.analyze.statements.witness import Point
from provenet.core.box import Ranges
from provenet.core.deadline import Deadline, TimeUp
from provenet.core.errors import DomainError
from provenet.core.options import Arithmetic, read_arithmetic, read_seconds
from provenet.core.progress import Progress
from provenet.core.warn import warn
from provenet.formats.model_files import Model, OutputChoice
from provenet.formula.statements.calls import Call
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.interval import Unbounded
from provenet.numerics.rounding import as_fraction, nearest
from provenet.numerics.spans import ULPS
from provenet.workflows.prove.answer import Answer, described
from provenet.workflows.prove.checks import notes_on_calls, require_points, require_real, with_finite_calls
from provenet.workflows.prove.methods import Finding, settle
from provenet.workflows.prove.problem import Problem, read_problem

_LIBRARY = f"NumPy and SciPy compute the statement's powers and functions to within {ULPS} ulps"


def prove(
    statement: str,
    /,
    models: Mapping[str, Model] | None = None,
    on: Ranges | None = None,
    *,
    where: str | Sequence[str] | None = None,
    arithmetic: Arithmetic = "model",
    outputs: OutputChoice | None = None,
    timeout: float = 60,
    progress: Progress | None = None,
) -> Answer:
    """Decide whether the statement holds at all points of the ranges `on` that meet the conditions `where`.

    It compares formulas, joined by and, or and not. `models` gives the networks that it calls, by name, as anything
    that `load` takes. In it, `diff(f(x, y), x)` is a derivative, `f(x, y)[1]` one of several outputs, and parts such
    as `V(a, b) = a^2 + b^2;` define names. A variable with a list of ranges is a vector.

    For a model that runs in floats, the answer holds in exact arithmetic and in the model's own precision, unless
    `arithmetic` is "exact". Formulas and derivatives are always exact. `outputs` picks the models' tensors, as for
    `load`. Each of the answer's `notes` is also a warning.

    >>> from provenet import Network
    >>> absolute = Network.from_arrays([([[1], [-1]], [0, 0]), ([[1, 1]], [0])])
    >>> prove("f(x) >= sin(x)^2 - 0.01", {"f": absolute}, on={"x": (-2, 2)}).result
    'holds'
    >>> prove("f(x) < 2", {"f": absolute}, on={"x": (-1, 2)}).witness
    {'x': 2.0}
    """
    answer = answer_to(
        statement, models, on, where=where, arithmetic=arithmetic, outputs=outputs, timeout=timeout, progress=progress
    )
    for note in answer.notes:
        warn(note)
    return answer


@proof_arithmetic()
def answer_to(
    statement: str,
    /,
    models: Mapping[str, Model] | None = None,
    on: Ranges | None = None,
    *,
    where: str | Sequence[str] | None = None,
    arithmetic: Arithmetic = "model",
    outputs: OutputChoice | None = None,
    timeout: float = 60,
    progress: Progress | None = None,
) -> Answer:
    """`prove` without the warnings, for callers that show the notes themselves."""
    deadline = Deadline(seconds := read_seconds(timeout), progress)
    problem = read_problem(statement, models, on, where, read_arithmetic(arithmetic), outputs, seconds)
    found, caveats, notes = Finding("timeout"), tuple[str, ...](), list[str]()
    try:
        caveats, excuse = require_real(problem, deadline)
        require_points(problem, deadline)
        notes += notes_on_calls(problem, deadline)
        claim = problem.wherever_asked(problem.statement.claim)
        found = with_finite_calls(problem, settle(problem, claim, deadline, excuse), deadline)
    except TimeUp:
        pass
    except Unbounded:  # behind a condition that is never met
        raise DomainError("a constant in the statement has no finite value") from None
    variables, condition = problem.statement.variables, problem.statement.where
    graphs = [problem.subject.graph(step) for step in _calls(problem)]
    trusted = [each for graph in graphs for each in assumptions_of(graph)] + [_LIBRARY] * found.trusts_library
    point = found.point if found.result == "fails" else None
    return Answer(
        result=found.result,
        statement=problem.statement.text,
        domain=described(variables) + ("" if condition is None else f", where {condition.text}"),
        exact_witness=None if point is None else variables.by_name(list(map(as_fraction, point))),
        values={} if point is None else _values(problem, point),
        method=found.method,
        covers=_covers(problem, found),
        assumptions=tuple(dict.fromkeys([*caveats, *trusted])),
        notes=tuple(notes),
        seconds=deadline.elapsed,
        problem=problem,
    )


def _calls(problem: Problem) -> list[Call]:
    """Those on which the answer rests."""
    statement = problem.statement
    predicates = [statement.claim, *([statement.where] if statement.where else [])]
    steps = statement.calls.needed(atom for each in predicates for atom, _ in each.atoms())
    return [step for step in steps if isinstance(step, Call)]


def _covers(problem: Problem, found: Finding) -> str:
    calls = _calls(problem)
    graphs = sorted(map(problem.subject.graph, calls), key=lambda graph: not graph.precisions)
    if not graphs:
        return EXACT
    types = " and ".join(dict.fromkeys(filter(None, map(precision_names, graphs))))
    if found.replayed:
        return (
            f"{EXACT}, and replays in {types} in three orders of summation; not every order, since the witness is "
            "within the allowance for rounding"
        )
    covered = coverage_of(graphs[0]).replace(precision_names(graphs[0]), types, bool(types))
    return covered + ". Derivatives are those of the exact function" * (
        bool(types) and any(len(c.jet) > 1 for c in calls)
    )


def _values(problem: Problem, point: Point) -> dict[str, float | tuple[float, ...]]:
    shown = problem.statement.shown
    expressions = [each for entries in shown.values() for each in entries]
    values = iter(
        Sampler(problem.subject, expressions)(np.array([list(map(nearest, point))]))[0].tolist() if shown else ()
    )
    rows = {text: tuple(next(values) + 0.0 for _ in entries) for text, entries in shown.items()}
    return {text: row if len(row) > 1 else row[0] for text, row in rows.items()}
