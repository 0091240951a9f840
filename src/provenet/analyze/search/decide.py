"""Whether a network can meet a property."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.relaxation import assumptions_of
from provenet.analyze.search.attack import attack
from provenet.analyze.search.exact import ExactSolver, Part
from provenet.analyze.search.goal import goal_of
from provenet.analyze.search.prove import prove
from provenet.analyze.search.question import Found, Question
from provenet.analyze.search.screening import domains_of, pieces_of, screened
from provenet.analyze.search.vacuity import Possible, possible_cases
from provenet.analyze.search.witness import Replay
from provenet.core.deadline import Deadline, TimeUp
from provenet.core.property import Case, Property
from provenet.core.verdict import Verdict
from provenet.graph.graph import Graph

_FIRST_ATTACK_EFFORT = 1e8
# More cases than this share the effort of so many.
_FULLY_ATTACKED = 8
_SCREENING_SHARE = 0.25
_CONTRADICTION = "the assertions contradict each other"
TIMED_OUT = Verdict(result="timeout", method="the time ran out")


def decide(graph: Graph, prop: Property, deadline: Deadline, threads: int) -> Verdict:
    try:
        possible = possible_cases(prop, deadline)
    except TimeUp:
        return replace(TIMED_OUT, assumptions=assumptions_of(graph), seconds=deadline.elapsed)
    if possible.cases:
        verdict = replace(_search(graph, possible.cases, deadline, threads), notes=_notes(prop, possible))
    else:
        cause = _CONTRADICTION if possible.impossible or not prop.emptiness else prop.emptiness
        verdict = Verdict(result="unsat", vacuous=True, method=f"no network can meet the property: {cause}")
    return replace(verdict, assumptions=assumptions_of(graph), seconds=deadline.elapsed)


def _notes(prop: Property, possible: Possible) -> tuple[str, ...]:
    among = f"of the property's {prop.empty_boxes + sum(len(case.clauses) for case in prop.cases):,} alternatives"
    notes = {
        f"no network can meet {prop.empty_boxes:,} {among}: {prop.emptiness}": prop.empty_boxes,
        f"no network can meet {possible.impossible:,} {among}: {_CONTRADICTION}": possible.impossible,
        f"there was no time to decide whether any network can meet {possible.unsettled:,} {among}": possible.unsettled,
    }
    return tuple(note for note, count in notes.items() if count)


def _search(graph: Graph, whole: Sequence[Case], deadline: Deadline, threads: int) -> Verdict:
    cases = [piece for case in whole for piece in pieces_of(case)]
    branches, undecided, methods = 0, False, set()
    try:
        with np.errstate(all="ignore"):
            if len(cases) > 1:
                before, cases = cases, screened(graph, cases, deadline.within(_SCREENING_SHARE * deadline.remaining))
                if cases != before:
                    methods.add("linear bounds")
            # An easy witness in a late case should not wait for the proof of an early one.
            for case in cases:
                effort = _FIRST_ATTACK_EFFORT * min(1, _FULLY_ATTACKED / len(cases))
                attack(_question(graph, case, deadline), np.random.default_rng(0), effort)
            for case in cases:
                # Attacks take a share of the time that has passed, which must be that of this case alone.
                question = _question(graph, case, deadline.within())
                try:
                    methods.add(prove(question, threads))
                finally:
                    branches += question.branches
                undecided |= question.undecided
    except Found as found:
        with np.errstate(all="ignore"):
            outputs = graph(np.array([found.witness], np.float64))[0]
        verdict = Verdict(
            result="sat", exact_witness=found.witness, outputs=tuple(outputs.tolist()), method=found.method
        )
    except TimeUp:
        verdict = TIMED_OUT
    else:
        verdict = Verdict(result="unsat", method=", ".join(sorted(methods)))
        if undecided:
            verdict = Verdict(result="unknown", method="the margin is within the rounding error of float64")
    return replace(verdict, branches=branches)


def _question(graph: Graph, case: Case, deadline: Deadline) -> Question:
    deadline.check()
    domain = domains_of([case])
    replay, solver_for = Replay(graph, case, deadline), cache(partial(ExactSolver, case=case))

    def settle(pruned: Graph, part: Part, clauses: NDArray[Any], within: Deadline) -> bool:
        solver = solver_for(pruned)
        if not solver.applies:
            return False
        point = solver.solve(part, [case.clauses[clause] for clause in clauses], within)
        if point is not None and (witness := replay.witness_near(point)) is not None:
            raise Found(witness, "exact arithmetic")
        return point is None

    goal = goal_of(case.clauses, graph.inputs, graph.outputs, deadline)
    return Question(graph, domain, goal, lambda x: replay.witness_near(x.tolist()), deadline, settle)
