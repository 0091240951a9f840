"""The ends of a network of many inputs: the verifier proves ever closer thresholds, or finds better points."""

import numpy as np

from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.tuning import Objective
from provenet.analyze.extremes.ends import Ends
from provenet.analyze.search.closeness import TooClose
from provenet.analyze.search.goal import Goal
from provenet.analyze.search.prove import prove
from provenet.analyze.search.question import Found, Question
from provenet.core.deadline import Deadline, TimeUp
from provenet.graph.graph import Graph
from provenet.numerics.array_types import Floats

# A threshold leaves this share of what lies between an end's bound and its best value. After a failure it leaves more.
_BOLDEST, _MOST_TIMID = 1 / 8, 0.9


def raise_thresholds(ends: Ends, graph: Graph, rows: Floats, outer: Domains, deadline: Deadline, threads: int) -> int:
    """Raise `ends.bound` on the box `outer`, and return the number of parts that it took."""
    shares, branches = np.full(len(ends), _BOLDEST), 0
    while deadline.remaining > 0:
        enough = ends.enough
        chosen = np.flatnonzero((ends.bound < enough) & np.isfinite(ends.bound) & (shares < _MOST_TIMID))
        if not len(chosen):
            break
        thresholds = np.minimum(enough, ends.attained - shares * (ends.attained - ends.bound))[chosen]
        goal, before = Goal(Objective(rows[chosen, None], -thresholds[:, None])), ends.attained.copy()
        question = Question(graph, outer, goal, lambda point: point, deadline.within(0.6 * deadline.remaining))
        proved, failed = np.zeros(len(chosen), bool), np.ones(len(chosen), bool)
        try:
            prove(question, threads)
            proved[:] = not question.undecided
        except Found as found:
            ends.offer(found.witness[None])
            failed[:] = not (ends.attained < before).any()
        except TooClose as close:
            failed = np.arange(len(chosen)) == close.clause
        except TimeUp:
            pass
        proved[list(goal.ruled_out)] = True
        ends.bound[chosen[proved]] = np.maximum(ends.bound[chosen], thresholds)[proved]
        shares[chosen[failed & ~proved]] **= 0.5
        branches += question.branches
    return branches
