"""Whether a network can meet a property, with the evidence if it cannot."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from provenet.analyze.evidence.cases import SortedCase
from provenet.analyze.evidence.input_tree import split_inputs
from provenet.analyze.evidence.model import ROOM, ChargedModel
from provenet.analyze.evidence.neuron_tree import split_neurons
from provenet.analyze.evidence.rules import NoRoom, bound_neurons
from provenet.analyze.evidence.task import Task
from provenet.analyze.search.closeness import TooClose
from provenet.analyze.search.decide import Search, decide
from provenet.analyze.search.goal import Goal
from provenet.analyze.search.prove import splits_inputs
from provenet.analyze.search.witness import Replay
from provenet.core.deadline import Deadline
from provenet.core.property import Property
from provenet.core.verdict import Verdict
from provenet.formats.unsat_proof import ProofTree
from provenet.graph.graph import Graph
from provenet.network.chain import Chain
from provenet.numerics.branch_and_bound import batch_size

_WORTHWHILE_SHARE = 0.1
_NO_MERGING = "the runtime moves no constant from one layer into the next where no Relu is between them"


def decide_with_evidence(
    graph: Graph,
    chain: Chain,
    prop: Property,
    cases: Sequence[SortedCase],
    rounding: bool,
    deadline: Deadline,
    threads: int,
) -> tuple[Verdict, ProofTree | None]:
    """`graph` and `chain` are one model, and `cases` those of `prop` in the file's order. Each "unsat" has a tree."""
    tree = ProofTree(len(cases), chain.neurons, rounding)
    search = partial(_Recording, model=ChargedModel.of(chain, rounding), cases=cases, tree=tree)
    verdict = decide(graph, prop, deadline, threads, search=search)
    if verdict.vacuous:
        # A checker knows nothing of contradictions, so they too need their trees.
        with np.errstate(all="ignore"):
            found = search(graph, None, threads).run([], deadline)
        verdict = replace(verdict if found.result == "unsat" else found, seconds=deadline.elapsed)
    if verdict.result != "unsat":
        return verdict, None
    if rounding and not all(layer.relu for layer in chain.layers[:-1]):
        verdict = replace(verdict, assumptions=(*verdict.assumptions, _NO_MERGING))
    return verdict, tree


@dataclass(kw_only=True)
class _Recording(Search):
    """The ordinary search's graph still judges witnesses. That search takes over to explain a failure."""

    model: ChargedModel
    cases: Sequence[SortedCase]
    tree: ProofTree

    def _verdict(self, deadline: Deadline) -> Verdict:
        self._attack_each(deadline)
        try:
            methods = {self._rule_out(root, deadline.within()) for root in range(len(self.cases))}
            return Verdict(result="unsat", method=", ".join(sorted(methods)))
        except (NoRoom, TooClose) as obstacle:
            cause = obstacle if isinstance(obstacle, NoRoom) else NoRoom()
        if self.left and (verdict := super()._verdict(deadline)).result != "unsat":
            return verdict
        return Verdict(result="unknown", method=f"{cause}; without `proof` it is unsat")

    def _rule_out(self, root: int, deadline: Deadline) -> str:
        (case, stated), model = self.cases[root], self.model
        question = self._question(model.graph, case, deadline, Replay(self.graph, stated, deadline).witness_near)
        self.case, clauses = stated, question.goal.clauses
        question.goal = Goal(replace(clauses, constants=clauses.constants - ROOM * abs(clauses.constants)))
        lengths = np.array([max(1, len(clause)) for clause in case.clauses])
        task = Task(model, question, lengths, self.tree, root, self.threads)

        deadline.progress(f"Bounding the neurons of case {root + 1:,} of {len(self.cases):,}")
        _, layers, in_range = bound_neurons(model, question.domain, deadline)
        if not in_range:
            raise NoRoom("the model's numbers on the box are too large for a proof file")
        size, every = batch_size(model.graph.neurons), np.arange(len(lengths))
        batches = np.split(every, every[size::size])
        is_open = np.concatenate(
            [task.clipped_as_usual(layers, question.domain, each, 0 * each)[0] for each in batches]
        )
        if not is_open.any():
            return "linear bounds"

        question.goal.ruled_out.update(np.flatnonzero(~is_open).tolist())
        living = [~layer.node.zero(layer.upper[0]) for layer in layers]
        kept = [np.flatnonzero(each) if each.any() else np.arange(1) for each in living]
        if sum(map(len, kept)) < (1 - _WORTHWHILE_SHARE) * model.graph.neurons:
            task = replace(task, model=model.restricted(kept))
            question.graph = task.model.graph
        try:
            if splits_inputs(question.domain, sum(layer.unstable.sum() for layer in layers)):
                split_inputs(task, is_open)
                return "branch and bound on the inputs"
            split_neurons(task, is_open)
            return "branch and bound on the neurons" if question.branches else "optimised linear bounds"
        finally:
            self.branches += question.branches
