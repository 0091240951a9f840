"""Whether a network can meet a property."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.coverage import coverage_of, precision_names
from provenet.analyze.bounds.relaxation import assumptions_of
from provenet.analyze.difference.identical import without_cancelled
from provenet.analyze.search.attack import attack, improve
from provenet.analyze.search.closeness import TooClose
from provenet.analyze.search.exact import ExactSolver, Part
from provenet.analyze.search.goal import goal_of
from provenet.analyze.search.ordering import Ordering, Underflow, without_underflows
from provenet.analyze.search.prove import prove
from provenet.analyze.search.question import Found, Question
from provenet.analyze.search.screening import domains_of, pieces_of, screened, without_limits
from provenet.analyze.search.vacuity import Possible, possible_cases
from provenet.analyze.search.witness import Replay
from provenet.core.deadline import Deadline, TimeUp
from provenet.core.printing import format_up
from provenet.core.property import Case, Property
from provenet.core.verdict import Verdict
from provenet.graph.graph import Graph

_FIRST_ATTACK_EFFORT = 1e8
# More cases than the first number share the effort of so many. Beyond the second, screening's attack has to do.
_FULLY_ATTACKED, _MOST_ATTACKED = 8, 64
# Once no proof can be found, a witness is sought for so many seconds, or so many times as long as it took to see that.
_LAST_SECONDS, _LAST_FACTOR = 2.0, 3
_CONTRADICTION = "the assertions contradict each other"
TIMED_OUT = Verdict(result="timeout", method="the time ran out")


def decide(
    graph: Graph,
    prop: Property,
    deadline: Deadline,
    threads: int,
    ordering: Ordering | None = None,
    search: Callable[..., "Search"] | None = None,
) -> Verdict:
    """With an `ordering`, the property speaks of the Softmax of the graph's first outputs.

    `search` makes a subclass of `Search` to take its place.
    """
    verdict = TIMED_OUT
    with suppress(TimeUp):
        possible = possible_cases(prop, deadline)
        if possible.cases:
            cases = possible.cases if ordering is None else list(map(ordering.for_proof, possible.cases))
            with np.errstate(all="ignore"):
                verdict = (search or Search)(graph, ordering, threads).run(cases, deadline)
            verdict = replace(verdict, notes=_notes(prop, possible))
        else:
            cause = _CONTRADICTION if possible.impossible or not prop.emptiness else prop.emptiness
            verdict = Verdict(result="unsat", vacuous=True, method=f"no network can meet the property: {cause}")
    covers = verdict.covers or coverage_of(graph)
    return replace(verdict, covers=covers, assumptions=assumptions_of(graph), seconds=deadline.elapsed)


def _notes(prop: Property, possible: Possible) -> tuple[str, ...]:
    among = f"of the property's {prop.empty_boxes + sum(len(case.clauses) for case in prop.cases):,} alternatives"
    notes = {
        f"no network can meet {prop.empty_boxes:,} {among}: {prop.emptiness}": prop.empty_boxes,
        f"no network can meet {possible.impossible:,} {among}: {_CONTRADICTION}": possible.impossible,
        f"there was no time to decide whether any network can meet {possible.unsettled:,} {among}": possible.unsettled,
    }
    return tuple(note for note, count in notes.items() if count)


@dataclass
class Search:
    """`left` has the cases that are not ruled out yet, and `case` is the one in hand."""

    graph: Graph
    ordering: Ordering | None
    threads: int
    left: list[Case] = field(default_factory=list)
    case: Case = field(init=False)
    branches: int = 0
    obstacle: str = ""
    methods: set[str] = field(default_factory=set)

    def run(self, whole: Sequence[Case], deadline: Deadline) -> Verdict:
        self.left = [piece for case in whole for piece in pieces_of(case)]
        try:
            verdict = self._verdict(deadline)
        except Found as found:
            verdict = self._sat(found, deadline)
        except TimeUp:
            verdict = TIMED_OUT
        return replace(verdict, branches=self.branches)

    def _verdict(self, deadline: Deadline) -> Verdict:
        graph, whole = self.graph, self.left
        self.left = before = without_cancelled(graph, whole, domains_of(whole[:1]), deadline)
        self.methods.update(["equal outputs that cancel"] * (before != whole))
        if graph.precisions:
            self.left = without_limits(graph, self.left, deadline)
        if len(self.left) > 1:
            self.left = self._screened(deadline)
        if self.left != before:
            self.methods.add("linear bounds")
        self._attack_each(deadline)
        try:
            if self._prove_all(graph, deadline):
                return Verdict(result="unsat", method=", ".join(sorted(self.methods)))
        except TooClose as close:
            return self._within_rounding(close, deadline)
        if self.obstacle:
            return Verdict(result="unknown", method=self.obstacle)
        if graph.precisions:
            return self._within_rounding(None, deadline)
        return Verdict(result="unknown", method="the margin is within the rounding error of float64")

    def _attack_each(self, deadline: Deadline) -> None:
        """An easy witness in a late case should not wait for the proof of an early one."""
        for case in self.left[:_MOST_ATTACKED]:
            effort = _FIRST_ATTACK_EFFORT * min(1, _FULLY_ATTACKED / len(self.left))
            attack(self._question(self.graph, case, deadline), np.random.default_rng(0), effort)

    def _screened(self, deadline: Deadline) -> list[Case]:
        left: list[Case] = []
        for group in screened(self.graph, self.left, deadline, self.threads):
            left, self.branches = left + group.left, self.branches + group.branches
            self.methods.update(["branch and bound on the inputs"] * bool(group.branches))
            for case in group.suspects:
                attack(self._question(self.graph, case, deadline), np.random.default_rng(0), _FIRST_ATTACK_EFFORT)
        return left

    def _prove_all(self, graph: Graph, deadline: Deadline) -> bool:
        undecided: list[Case] = []
        try:
            while self.left:
                # Attacks take a share of the time that has passed, which must be that of this case alone.
                question = self._question(graph, self.left[0], deadline.within())
                try:
                    self.methods.add(prove(question, self.threads))
                finally:
                    self.branches += question.branches
                undecided += [self.left[0]] * question.undecided
                self.obstacle = self.obstacle or question.obstacle * question.undecided
                del self.left[0]
        finally:
            self.left = undecided + self.left
        return not self.left

    def _within_rounding(self, close: TooClose | None, deadline: Deadline) -> Verdict:
        """No proof covers the runtime. The exact function may still lead to a witness, or be proved to have none."""
        types, verdict = precision_names(self.graph), Verdict(result="unknown")
        if close is None:
            cause = f"the margin is within the rounding of {types}"
        elif not math.isfinite(close.allowance):
            cause = f"{types} may overflow in the box"
        elif any(isinstance(each, Underflow) for each in self.case.clauses[close.clause]):
            cause = f"two probabilities that are compared may both underflow in {types}"
        else:
            margin = close.margin + 0.0
            how = f"is {'missed' if margin > 0 else 'met'} by only {abs(margin):.2g}" if margin else "has no margin"
            how += " in the logits" * (self.ordering is not None and self.graph.outputs == self.ordering.classes)
            reach = format_up(close.allowance, 2) + " on the box" * (not close.point)
            cause = f"at one input the case {how}, and rounding in {types} may reach {reach}"
            verdict = replace(verdict, margin=margin, allowance=close.allowance)
        self.left = [case for case in map(without_underflows, self.left) if case.clauses]
        # The whole box's allowance may be far above a point's, so it is no sign that a witness would be a narrow one.
        hopeful = close is not None and not close.point
        last = deadline if hopeful else deadline.within(max(_LAST_SECONDS, _LAST_FACTOR * deadline.elapsed))
        with suppress(TimeUp):
            if self._prove_all(self.graph.exact(), last):
                return replace(verdict, method=f'{cause}; with `arithmetic="exact"` it is unsat')
        return replace(verdict, method=f'{cause}; `arithmetic="exact"` leaves rounding out')

    def _sat(self, found: Found, deadline: Deadline) -> Verdict:
        graph, witness, covers = self.graph, found.witness, ""
        # The clock must not cost a witness that is in hand.
        replay = Replay(graph, self._for_witness(self.case), Deadline())
        if graph.precisions and not replay.meets_surely(witness):
            try:
                question = self._question(graph, self.case, deadline, replay.sure_witness_near)
                improve(question, np.array([witness], np.float64))
                attack(question, np.random.default_rng(1), _FIRST_ATTACK_EFFORT)
            except Found as better:
                witness = better.witness
            except TimeUp:
                pass
            if witness is found.witness:
                covers = (
                    f"exact arithmetic, and replays in {precision_names(graph)} in three orders of summation; not "
                    "every order, since the witness is within the allowance for rounding"
                )
        outputs = tuple(graph(np.array([witness], np.float64))[0].tolist())
        return Verdict(result="sat", exact_witness=witness, outputs=outputs, method=found.method, covers=covers)

    def _for_witness(self, case: Case) -> Case:
        return case if self.ordering is None else self.ordering.for_witness(case)

    def _question(
        self, graph: Graph, case: Case, deadline: Deadline, witness_near: Callable[[Any], Any] | None = None
    ) -> Question:
        """Bounds are those of `graph`, but a witness must hold for the search's own."""
        deadline.check()
        self.case, solver_for = case, cache(partial(ExactSolver, case=case))
        near = witness_near or Replay(self.graph, self._for_witness(case), deadline).witness_near

        def settle(pruned: Graph, part: Part, clauses: NDArray[Any], within: Deadline) -> bool:
            if graph.precisions or not (solver := solver_for(pruned)).applies:
                return False
            point = solver.solve(part, [case.clauses[clause] for clause in clauses], within)
            if point is not None and (witness := near(point)) is not None:
                raise Found(witness, "exact arithmetic")
            return point is None

        goal = goal_of(case.clauses, graph.inputs, graph.outputs, deadline)
        return Question(graph, domains_of([case]), goal, lambda x: near(x.tolist()), deadline, settle)
