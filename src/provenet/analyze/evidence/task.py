"""One case of a property, for which a search is to leave evidence."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.analyze.bounds.tuning import Objective
from provenet.analyze.evidence.model import ChargedModel
from provenet.analyze.evidence.rules import Hints, clip
from provenet.analyze.search.input_split import bound_each
from provenet.analyze.search.question import Question
from provenet.formats.unsat_proof import ProofTree, RowKind, Rows
from provenet.numerics.array_types import Floats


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

    def without_repeats(self, mixture: Floats, clauses: NDArray[Any]) -> Floats:
        """A goal pads a short clause by repeating its inequalities. Their weights go to the first of each."""
        if (self.lengths == mixture.shape[1]).all():
            return mixture
        own, places = np.zeros_like(mixture), np.arange(mixture.shape[1]) % self.lengths[clauses, None]
        np.add.at(own, (np.arange(len(mixture))[:, None], places), mixture)
        return own

    def record(self, nodes: Any, clauses: NDArray[Any], hints: Hints, chosen: NDArray[np.intp]) -> None:
        """The chosen rows of the hints, each for its node and clause."""
        if len(chosen):
            tables = hints.tables(chosen, self.model.names)
            self.tree.add_rows(nodes[chosen], Rows(RowKind.CLAUSE, clauses[chosen], tables))
