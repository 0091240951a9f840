"""The search: grow until the samples are met, prune, and show the smallest candidates to the judge."""

import math
from typing import Generic

import numpy as np
from threadpoolctl import threadpool_limits

from provenet.core.deadline import Deadline, TimeUp
from provenet.fit.search.candidate import Candidate
from provenet.fit.search.crew import Crew
from provenet.fit.search.pool import Pool, band
from provenet.fit.search.pruning import prune
from provenet.fit.search.race import Race
from provenet.fit.search.scaling import Scaling
from provenet.fit.search.simple import constant_network
from provenet.fit.search.task import Evidence, Found, Judge, Rejected, Samples, Task, Unreached
from provenet.network.network import Network

_POOL = 12_000
_REFITS = 6
_PRUNE = 3.0


def smallest_network(task: Task, judge: Judge[Evidence], deadline: Deadline) -> Found[Evidence]:
    """The smallest network found that the judge accepts, or else `Unreached`.

    The result depends on the task alone, unless the deadline cuts the search short.
    """
    # BLAS on several threads would sum in another order.
    with threadpool_limits(1, "blas"), np.errstate(all="ignore"):
        return _Search(task, judge, deadline).run()


class _Search(Generic[Evidence]):
    def __init__(self, task: Task, judge: Judge[Evidence], deadline: Deadline) -> None:
        self.task, self.judge, self.deadline, self.aim = task, judge, deadline, task.aim
        rng = np.random.default_rng(task.seed)
        rows = rng.permutation(len(task.samples.points))[:_POOL]
        self.samples = Samples(*(part[rows] for part in task.samples))
        self.misshapen = np.zeros((0, len(task.box)))
        self._pools: dict[Scaling, Pool] = {}
        # The last part of the time is kept for the judge.
        self.crew = Crew(deadline.within(0.8 * deadline.remaining))
        self.race = Race(task, self._pool, self.crew, rng)

    def run(self) -> Found[Evidence]:
        constant, share = constant_network(self.task)
        try:
            if share <= 1 and not isinstance(evidence := self.judge(constant), Rejected):
                return Found(constant, evidence)
            self.race.start()
            while not (reason := self.race.stalled()):
                self.race.advance(self.aim)
                if any(runner.meets(self.aim) for runner in self.race.runners) and (found := self._finish()):
                    return found
        except TimeUp:
            reason = "time ran out"
        raise Unreached(reason, min(1.25 * max(self.race.least_error / self.aim, 1), 1.01 * max(share, 1)))

    def _pool(self, scaling: Scaling) -> Pool:
        if scaling not in self._pools:
            self._pools[scaling] = Pool.of(self.task, self.samples, scaling, self.misshapen)
        return self._pools[scaling]

    def _finish(self) -> Found[Evidence] | None:
        aim, race = self.aim, self.race
        chains = [[runner.fork()] for runner in race.runners if runner.meets(aim)][:4]
        if len(chains) == 1:
            chains.append([chains[0][0].fork()])
        budget = max(_PRUNE, race.work) / len(chains)
        try:
            self.crew.each(
                lambda chain: prune(chain[0], aim, budget, chain),
                chains,
                lambda: f"Pruning, down to {min(chain[-1].size for chain in chains)} weights",
            )
        except TimeUp:
            pass
        ranked = sorted((each for chain in chains for each in chain), key=lambda each: (each.size, each.error))
        self.crew.deadline = self.deadline
        while ranked:
            if found := self._present(ranked[0]):
                return found
            ranked = [each for each in ranked if each.size >= 1.06 * ranked[0].size + 1]
        for runner in race.runners:
            self._refresh(runner)
        return None

    def _present(self, candidate: Candidate) -> Found[Evidence] | None:
        """Show the candidate to the judge, and fit it again to what comes back."""
        for _ in range(_REFITS):
            self._refresh(candidate)
            if not candidate.meets(self.aim):
                self.deadline.progress(f"Fitting {candidate.size} weights to the worst points")
                candidate.train(4, 2, 15, self.aim)
                if not candidate.polish(self.aim, patience=2):
                    return None
            network = candidate.pool.scaling.network(candidate.body, self.task.box, self.task.precision == "float32")
            verdict = self._missed(candidate) or self.judge(network)
            if not isinstance(verdict, Rejected):
                return Found(network, verdict)
            self._learn(verdict, candidate)
        return None

    def _missed(self, candidate: Candidate) -> Rejected | None:
        """The worst of the samples that are not in the pool, if they miss the aim."""
        samples = self.task.samples
        if len(samples.points) <= _POOL:
            return None
        scaling = candidate.pool.scaling
        targets, units = scaling.band(*band(samples, self.task.side))
        errors = (abs(candidate.body(scaling.features(samples.points)) - targets) * units).max(axis=0)
        if errors.max() + candidate.rounding <= (1 + 3 * self.aim) / 4:
            return None
        rows = np.argsort(-errors, kind="stable")[:4000]
        rows = rows[errors[rows] > 0.9 * candidate.misfit]
        return Rejected(Samples(*(part[np.r_[rows[:200], rows[200::10]]] for part in samples)))

    def _learn(self, verdict: Rejected, candidate: Candidate) -> None:
        self._pools.clear()
        if verdict.worse is not None:
            self.samples = self.samples.joined(verdict.worse)
        if verdict.misshapen is not None:
            self.misshapen = np.concatenate([self.misshapen, verdict.misshapen])
        self._refresh(candidate)
        if candidate.meets(self.aim):
            # The judge sees more than the samples show.
            self.aim = 0.93 * min(self.aim, max(candidate.error, 0.8 * self.aim))

    def _refresh(self, candidate: Candidate) -> None:
        if (pool := self._pool(candidate.pool.scaling)) is not candidate.pool:
            candidate.pool = pool
            candidate.assess()
