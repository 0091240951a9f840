"""What has to be so for a statement to mean what it says: it is real, its domain has points, its calls make sense."""

from collections.abc import Iterator
from contextlib import suppress

from provenet.analyze.statements.finite import finite_values
from provenet.core.deadline import Deadline, TimeUp
from provenet.core.errors import DomainError, LimitError, ProvenetError
from provenet.core.text import listed, shortened
from provenet.formula.domain import Condition, require_defined
from provenet.formula.expression import ONE, Expr, add
from provenet.formula.predicate import Predicate, all_of, any_of
from provenet.formula.rational import Ends, enclose_exactly
from provenet.formula.statements.calls import Call
from provenet.formula.statements.cases import with_plain_atoms
from provenet.formula.statements.reader import NO_VALUE
from provenet.numerics.rounding import exact
from provenet.workflows.prove.methods import Finding, by_cells, place, settle
from provenet.workflows.prove.problem import Problem

# A question on the side gets this share of the time that is left.
_SIDE_SHARE = 0.1
_ADVICE = "keep away from there, by `on=` or `where=`"


def require_real(problem: Problem, deadline: Deadline) -> tuple[tuple[str, ...], Predicate | None]:
    """Raise `DomainError` at a pole, or where the statement has no real value.

    Returns a caveat for each root whose argument may dip below zero, and the predicate that one of those does.
    """
    variables = problem.subject.variables
    conditions = [each for each in problem.statement.conditions if each.failure != NO_VALUE]
    plain = [each for each in conditions if _last_variable(each) < len(variables)]
    caveats = [
        caveat.replace("the bound holds", "it is proved")
        for caveat in require_defined(plain, variables.box, variables.inner_box, deadline.watch)
    ]
    for condition in dict.fromkeys(each for each in conditions if _last_variable(each) >= len(variables)):
        deadline.watch(f"Checking that {condition.source} is defined")
        found = _located(problem, _as_predicate(condition), deadline)
        if found.result == "timeout":
            raise TimeUp
        if found.result == "unknown" and condition.needs == "nonnegative":
            caveats.append(f"it is proved wherever {condition.source} is real")
        elif found.result != "holds":
            raise DomainError(f"{condition.source} {condition.failure}{_where(problem, found)}; {_ADVICE}")
    roots = [~_as_predicate(each) for each in conditions if each.needs == "nonnegative"]
    return tuple(caveats), any_of(roots) if caveats else None


def with_finite_calls(problem: Problem, found: Finding, deadline: Deadline) -> Finding:
    """What was `found`, unless a model may give infinity or NaN where it is read. A sine or a maximum hides that."""
    if found.result != "holds" and not (found.result == "unknown" and found.point):
        return found
    finite = finite_values(problem.narrowed, deadline)
    calls = [each for each in problem.statement.conditions if each.failure == NO_VALUE]
    if not (doubtful := [each for each in dict.fromkeys(calls) if not each.expression.variables <= finite]):
        return found
    other, allowed = Finding("timeout"), deadline if found.result == "holds" else _side_time(deadline)
    with suppress(TimeUp):
        other = _located(problem, all_of(map(_as_predicate, doubtful)), allowed)
    if other.result in ("holds", "timeout"):
        return other if (found.result, other.result) == ("holds", "timeout") else found
    sources = shortened(" or ".join(dict.fromkeys(each.source for each in doubtful)))
    near = f" near {point}" if other.point and (point := place(problem.subject, other.point)) else ""
    return Finding("unknown", f"{sources} {NO_VALUE}{near}; {_ADVICE}")


def require_points(problem: Problem, deadline: Deadline) -> None:
    """Of no points, anything holds."""
    if (where := problem.statement.where) is not None and _aside(
        problem, with_plain_atoms(~where), deadline
    ).result == "holds":
        raise ProvenetError(
            f"no point of the ranges meets the condition {shortened(where.text)}, so there is nothing to prove"
        )


def notes_on_calls(problem: Problem, deadline: Deadline) -> Iterator[str]:
    """For calls that may leave the box for which their network was built, or seem to mix up its inputs."""
    subject, noted = problem.subject, set[str]()
    sides = {k: (side.low, side.high) for k, side in enumerate(problem.narrowed.variables.sides)}
    steps = {places.start: step for step, places in subject.calls.places.items()}
    made = (each for each in problem.statement.conditions if each.failure == NO_VALUE)
    for call, guard in dict.fromkeys((steps[min(each.expression.variables)], each.guard) for each in made):
        if not isinstance(call, Call) or call.model in noted:
            continue
        model, args = problem.models[call.model], call.jet[0]
        given = [
            subject.variables.names[k] for each in args if each.kind == "variable" and (k := each.powers[0]) in sides
        ]
        if model.input_names and sorted(given) == sorted(model.input_names) and tuple(given) != model.input_names:
            noted.add(call.model)
            yield f"{call.model} takes {listed(model.input_names)} in that order, but is called with {listed(given)}"
        if (box := model.domain) is None:
            continue
        for k, arg in enumerate(args):
            limits = [add([(ONE, arg)], -exact(box.lower[k])), add([(-ONE, arg)], exact(box.upper[k]))]
            needs = [Predicate(">=", each) for each in limits if not _is_nonnegative(each, sides)]
            inside = all_of(needs) if guard is None else any_of([~guard, all_of(needs)])
            if needs and (found := _aside(problem, problem.wherever_asked(inside), deadline)).result != "holds":
                noted.add(call.model)
                how = "is" if found.result == "fails" else "may be"
                where = f" at {place(subject, found.point)}" if found.point and found.result == "fails" else ""
                yield (
                    f"{call.model} was built for {box.described_sides()[k]}, and {how} called outside that{where}; "
                    "there the result is about its weights, and says nothing of the function that they stand for"
                )
                break


def _where(problem: Problem, found: Finding) -> str:
    point = "" if found.point is None else place(problem.subject, found.point)
    if found.result == "fails":
        return f" at {point}" * bool(point)
    return f" near {point}" * bool(point) + ", or comes too close to tell"


def _is_nonnegative(expression: Expr, sides: dict[int, Ends]) -> bool:
    return (ends := enclose_exactly(expression, sides)) is not None and ends[0] >= 0


def _aside(problem: Problem, predicate: Predicate, deadline: Deadline) -> Finding:
    with suppress(TimeUp, LimitError):
        return settle(problem, predicate, _side_time(deadline))
    return Finding("timeout")


def _side_time(deadline: Deadline) -> Deadline:
    return deadline.within(_SIDE_SHARE * min(deadline.remaining, 600))


def _located(problem: Problem, predicate: Predicate, deadline: Deadline) -> Finding:
    """Where the verifier cannot tell, it does not say where, and it gives up on a box in which a value is missing."""
    found = settle(problem, predicate, deadline)
    if found.result == "unknown" and found.point is None:
        with suppress(LimitError):
            return by_cells(problem.narrowed, predicate, deadline)
    return found


def _last_variable(condition: Condition) -> int:
    return max([0, *condition.expression.variables, *(condition.guard.variables if condition.guard else ())])


def _as_predicate(condition: Condition) -> Predicate:
    u = condition.expression
    if condition.needs == "nonzero":
        need = any_of([Predicate(">", u), Predicate(">", -u)])
    else:
        need = Predicate(">" if condition.needs == "positive" else ">=", u)
    return with_plain_atoms(any_of([~condition.guard, need]) if condition.guard else need)
