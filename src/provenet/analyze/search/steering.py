"""Clauses on a ReLU network with many unstable neurons: its condensed form proposes, and the graph confirms."""

from collections.abc import Sequence
from threading import get_ident
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.condensed import condense, unstable_neurons
from provenet.analyze.bounds.confirmation import Confirmation
from provenet.analyze.bounds.dual_ascent import Ascent, Effort, Probes, ascend
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.analyze.search.question import Question
from provenet.numerics.array_types import Floats

_THOROUGH = Effort(steps=40, first_rate=0.5, last_rate=0.02)


class Sums(NamedTuple):
    """Bounds on the sums of the neurons that were unstable on the whole domain. Parts have a row each."""

    lower: Floats
    upper: Floats

    @property
    def unstable(self) -> NDArray[np.bool_]:
        return (self.lower < 0) & (self.upper > 0)

    def repeated(self, count: int) -> "Sums":
        return Sums(np.tile(self.lower, (count, 1)), np.tile(self.upper, (count, 1)))


class Steering:
    """A mixture has a weight for each inequality of each clause. Row c of `mixtures` is an even one for clause c.

    Making this may raise `TooLarge`.
    """

    def __init__(self, question: Question, root: Sequence[Relaxation], clauses: NDArray[Any]) -> None:
        graph, domain = question.graph, question.domain
        objective = question.goal.objective(clauses, np.zeros(len(clauses), np.intp), root[-1], domain, graph.gamma)
        count, k = objective.constants.shape
        self.question, self.mixtures, self._root = question, np.eye(count).repeat(k, axis=1) / k, root
        self._values, self._constants = objective.values.reshape(count * k, -1), objective.constants.ravel()
        chosen = unstable_neurons(graph, root, question.needed)
        self.net = condense(graph, root, domain, chosen, self._values, self._constants, question.deadline)
        self.sums = Sums(*(self.net.of_chosen([getattr(each, end) for each in root]) for end in Sums._fields))
        self._confirmations: dict[int, Confirmation] = {}

    def propose(
        self, sums: Sums, parameters: Any, mixture: Any, effort: Effort, probes: Probes | None = None
    ) -> Ascent:
        self.question.deadline.check()
        return ascend(self.net, *sums, parameters, mixture, effort, probes)

    def confirm(self, sums: Sums, found: Ascent, probes: Probes | None = None) -> Floats:
        """The proved bounds. One on a mixture rules its clause out if it is positive."""
        if (thread := get_ident()) not in self._confirmations:
            question = self.question
            self._confirmations[thread] = Confirmation(question.graph, self._root, question.domain, self.net.chosen)
        mixture = found.mixture.astype(float)
        rows, constants = mixture @ self._values, mixture @ self._constants
        return self._confirmations[thread].bounds(rows, constants, *sums, found.parameters, probes)

    def bound(self, sums: Sums, mixtures: Floats) -> tuple[Ascent, Floats]:
        """Well tuned and proved bounds, starting from each of the mixtures."""
        each = sums.repeated(len(mixtures))
        found = self.propose(each, each.unstable & (each.upper > -each.lower), mixtures, _THOROUGH)
        return found, self.confirm(each, found)
