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

# A threshold leaves a share of what lies between an end's bound and its best value. A proof costs exponentially more
# as that shrinks, so the share is squared after one that took little of the time left, and rooted after a long one.
_FIRST, _BOLDEST, _MOST_TIMID = 0.5, 1 / 256, 0.98
_QUICK, _LONG, _LONGEST = 0.03, 0.2, 0.7


def raise_thresholds(ends: Ends, graph: Graph, rows: Floats, outer: Domains, deadline: Deadline, threads: int) -> int:
    """Raise `ends.bound` on the box `outer`, and return the number of parts that it took."""
    shares, branches = np.full(len(ends), _FIRST), 0
    while (left := deadline.remaining) > 0:
        enough = ends.enough
        chosen = np.flatnonzero((ends.bound < enough) & np.isfinite(ends.bound) & (shares < _MOST_TIMID))
        if not len(chosen):
            break
        thresholds = np.minimum(enough, ends.attained - shares * (ends.attained - ends.bound))[chosen]
        goal, before = Goal(Objective(rows[chosen, None], -thresholds[:, None])), ends.attained.copy()
        question = Question(graph, outer, goal, lambda point: point, deadline.within(_LONGEST * left))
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
        spent = question.deadline.elapsed / left
        power = np.where(proved, 2 if spent < _QUICK else 1 if spent < _LONG else 0.5, np.where(failed, 0.5, 1))
        shares[chosen] = np.maximum(shares[chosen] ** power, _BOLDEST)
        branches += question.branches
    return branches
