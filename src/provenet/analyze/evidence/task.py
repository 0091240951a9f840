"""One case of a property, for which a search is to leave evidence."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.analyze.bounds.tuning import Objective, usual_parameters
from provenet.analyze.evidence.model import ChargedModel
from provenet.analyze.evidence.rules import Hints, clip
from provenet.analyze.search.input_split import bound_each
from provenet.analyze.search.question import Question
from provenet.formats.unsat_proof import ProofTree, RowKind, Rows
from provenet.numerics.array_types import Floats


class Closing(NamedTuple):
    """Hints for some clauses at the root. Those with a positive bound close theirs."""

    clauses: NDArray[Any]
    hints: Hints

    @property
    def closed(self) -> NDArray[Any]:
        return self.clauses[self.hints.tuned.bound > 0]


@dataclass(frozen=True)
class Task:
    """The question is on the model's graph. `root` is its node of the tree, and `lengths` are its clauses' own."""

    model: ChargedModel
    question: Question
    lengths: NDArray[np.intp]
    tree: ProofTree
    root: int
    threads: int

    def objective(self, layers: list[Relaxation], boxes: Domains, clauses: Any, domain_of: Any) -> Objective:
        return self.question.goal.objective(clauses, domain_of, layers[-1], boxes, self.model.graph.gamma)

    def clipped_as_usual(
        self, layers: list[Relaxation], boxes: Domains, clauses: NDArray[Any], domain_of: NDArray[Any]
    ) -> tuple[NDArray[np.bool_], Domains, Objective, Floats]:
        """What a fresh node does unasked: the clauses that stay open, their boxes, and their inequalities' bounds."""
        graph, objective = self.model.graph, self.objective(layers, boxes, clauses, domain_of)
        bounds, slopes = bound_each(graph, layers, boxes, objective, domain_of)
        return *clip(boxes[domain_of], bounds, slopes, self.lengths[clauses], graph.gamma), objective, bounds

    def round_mixtures(self, layers: list[Relaxation], clauses: NDArray[Any]) -> Closing:
        """Hints for the clauses of several inequalities: a mixture in which the outputs cancel, or else an even one.

        Gradient steps never find either exactly, and splits may not make up for that.
        """
        goal, box = self.question.goal.clauses, self.question.domain
        clauses = clauses[self.lengths[clauses] > 1]
        mixtures, first = np.zeros((len(clauses), goal.constants.shape[1])), np.zeros(len(clauses), np.intp)
        for mixture, clause, length in zip(mixtures, clauses, self.lengths[clauses], strict=True):
            self.question.deadline.check()
            mixture[:length] = _round_mixture(goal.values[clause, :length], goal.constants[clause, :length])
        problem = self.model.graph, layers, box, self.objective(layers, box, clauses, first), first
        return Closing(clauses, Hints.of(*problem, usual_parameters(layers, first), mixtures))

    def without_repeats(self, mixture: Floats, clauses: NDArray[Any]) -> Floats:
        """A goal pads a short clause by repeating its inequalities. Their weights go to the first of each."""
        if (self.lengths == mixture.shape[1]).all():
            return mixture
        own, places = np.zeros_like(mixture), np.arange(mixture.shape[1]) % self.lengths[clauses, None]
        np.add.at(own, (np.arange(len(mixture))[:, None], places), mixture)
        return own

    def close_at_root(self, closing: Closing) -> None:
        clauses, hints = closing
        self.record(np.full(len(clauses), self.root), clauses, hints, np.flatnonzero(hints.tuned.bound > 0))
        self.question.goal.ruled_out.update(closing.closed.tolist())

    def record(self, nodes: Any, clauses: NDArray[Any], hints: Hints, chosen: NDArray[np.intp]) -> None:
        """The chosen rows of the hints, each for its node and clause."""
        if len(chosen):
            tables = hints.tables(chosen, self.model.names)
            self.tree.add_rows(nodes[chosen], Rows(RowKind.CLAUSE, clauses[chosen], tables))


def _round_mixture(weights: Floats, constants: Floats) -> Floats:
    if np.linalg.matrix_rank(weights) < len(weights):
        from scipy.optimize import linprog

        equations = np.vstack([weights.T, np.ones(len(weights))])
        solution = linprog(-constants, A_eq=equations, b_eq=np.arange(len(equations)) == len(weights.T))
        if solution.success and solution.fun < 0:
            return np.maximum(solution.x, 0)
    return np.ones(len(weights))
