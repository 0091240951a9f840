"""The search: grow until the samples are met, prune, and show the smallest candidates to the judge."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Generic

import numpy as np
from threadpoolctl import threadpool_limits

from provenet.core.deadline import Deadline, TimeUp
from provenet.fit.search.candidate import Candidate
from provenet.fit.search.constant import best_constant, constant_factor
from provenet.fit.search.crew import Crew
from provenet.fit.search.pool import Pool, band
from provenet.fit.search.pruning import prune
from provenet.fit.search.race import Race
from provenet.fit.search.scaling import Scaling
from provenet.fit.search.starts import ladder_scaling, plain_scaling, radical_scaling
from provenet.fit.search.task import TIME_RAN_OUT, Evidence, Found, Judge, Rejected, Task, Unreached
from provenet.fit.search.trials import best_scalings

_POOL = 12_000  # of more samples, the others are looked at only before the judge is asked
_REFITS = 6
# Each chain of pruning may take this share of the work of growth, which counts as no less and no more than these.
_PRUNING_SHARE, _LEAST_WORK, _MOST_WORK = 0.7, 0.4, 5.0
_FOR_TRAINING = 0.8  # of the time; the rest is kept for the judge


def smallest_network(task: Task, judge: Judge[Evidence], deadline: Deadline) -> Found[Evidence]:
    """The smallest network found that the judge accepts, or else `Unreached`.

    The result depends on the task alone, unless the deadline cuts the search short.
    """
    # BLAS on several threads would sum in another order.
    with threadpool_limits(1, "blas"), np.errstate(all="ignore"):
        # A tolerance far below rounding would overflow the loss, and the search should still tell what it reaches.
        _, values, allowed = task.samples
        relief = max(float(np.nan_to_num(2.0**-53 * abs(values) / allowed).max()), 1.0)
        try:
            eased = replace(task, samples=task.samples._replace(allowed=relief * allowed))
            return _Search(eased, judge, deadline).run()
        except Unreached as unreached:
            raise Unreached(unreached.reason, relief * unreached.factor) from None


class _Search(Generic[Evidence]):
    def __init__(self, task: Task, judge: Judge[Evidence], deadline: Deadline) -> None:
        self.task, self.judge, self.deadline, self.aim = task, judge, deadline, task.aim
        rng = np.random.default_rng(task.seed)
        self.samples = task.samples.take(rng.permutation(len(task.samples.points))[:_POOL])
        self.misshapen = np.zeros((0, len(task.box)))
        self._pools: dict[Scaling, Pool] = {}
        self._training = deadline.within(_FOR_TRAINING * deadline.remaining)
        self.crew = Crew(self._training)
        self.race = Race(task, self._pool, self.crew, rng)

    def run(self) -> Found[Evidence]:
        race, margin, earlier = self.race, 1.25, math.inf
        try:
            if found := self._constant() or self._affine(plain_scaling(self.task)):
                return found
            for scalings in self._heats():
                earlier = min(earlier, race.least_error)
                race.start(scalings)
                for scaling in scalings:
                    if scaling.size and (found := self._affine(scaling)):
                        return found
                while not (reason := race.stalled()):
                    race.advance(self.aim)
                    if found := self._finish(race.runners):
                        return found
        except TimeUp:
            # A second try must get there in time for the proof.
            reason, margin = TIME_RAN_OUT, 2.0
        constant = constant_factor(self.task, self.task.samples.joined(self.samples))
        reached = min(earlier, race.least_error) / self.aim
        assert reason is not None
        raise Unreached(reason, min(margin * max(reached, 1), constant))

    def _heats(self) -> Iterator[list[Scaling]]:
        """The scalings of each race. Ladders take so many weights that they get their turn only if the others fail."""
        task, radical = self.task, radical_scaling(self.task)
        if radical and task.only_radicals:
            yield [radical]
        else:
            yield [*filter(None, [radical]), *best_scalings(task, self._pool, self.crew, self.race.rng)]
        if ladder := ladder_scaling(task):
            yield [ladder]

    def _pool(self, scaling: Scaling) -> Pool:
        if scaling not in self._pools:
            self._pools[scaling] = Pool.of(self.task, self.samples, scaling, self.misshapen)
        return self._pools[scaling]

    def _constant(self) -> Found[Evidence] | None:
        for _ in range(_REFITS):
            if best_constant(self.task, self.samples)[1] > 1:
                break
            network, share = best_constant(self.task, self.task.samples.joined(self.samples))
            if share > 1:
                break
            if not isinstance(verdict := self.judge(network), Rejected):
                return Found(network, verdict)
            if verdict.worse is None:
                break
            self._learn(verdict)
        return None

    def _affine(self, scaling: Scaling) -> Found[Evidence] | None:
        return self._finish([self.race.affine(scaling, self.aim)])

    def _finish(self, runners: list[Candidate]) -> Found[Evidence] | None:
        if not (ranked := self._pruned([runner for runner in runners if runner.meets(self.aim)])):
            return None
        self.crew.deadline = self.deadline
        while ranked:
            if found := self._present(ranked[0]):
                return found
            # Those of about the same size would fail alike.
            ranked = [each for each in ranked if each.size >= 1.06 * ranked[0].size + 1]
        self.crew.deadline = self._training
        for runner in self.race.runners:
            self._refresh(runner)
        if self.race.laps:
            self.race.restate()
        return None

    def _pruned(self, runners: list[Candidate]) -> list[Candidate]:
        """All that meet the aim on the way down from the best two, the smallest first."""
        chains, aim = [[runner.fork()] for runner in (runners * 2)[:2]], self.aim
        budget = float(np.clip(self.race.work, _LEAST_WORK, _MOST_WORK)) * _PRUNING_SHARE
        with suppress(TimeUp):
            self.crew.each(
                lambda chain: prune(chain[0], aim, budget, chain),
                chains,
                max((runner.body.size for runner in runners[:2]), default=0),
                lambda: f"Pruning, down to {min(chain[-1].size for chain in chains)} weights",
            )
        ranked = [*(each for chain in chains for each in chain), *(each.fork() for each in runners[2:])]
        return sorted(ranked, key=lambda each: (each.size, each.error))

    def _present(self, candidate: Candidate) -> Found[Evidence] | None:
        """Show the candidate to the judge, and fit it again to what comes back."""
        for _ in range(_REFITS):
            self._refresh(candidate)
            if not candidate.meets(self.aim):
                self.deadline.progress(f"Fitting {candidate.size} weights to the worst points")
                candidate.train(4, 2, 15, self.aim)
                if not candidate.polish(self.aim, patience=2):
                    return None
            network = candidate.pool.network(candidate.body)
            verdict = self._missed(candidate) or self.judge(network)
            if not isinstance(verdict, Rejected):
                return Found(network, verdict)
            self._learn(verdict)
            self._refresh(candidate)
            if candidate.meets(self.aim):
                # The judge sees more than the samples show.
                self.aim = 0.93 * min(self.aim, max(candidate.error, 0.8 * self.aim))
        return None

    def _missed(self, candidate: Candidate) -> Rejected | None:
        """The worst of the samples that are not in the pool, if they miss the aim."""
        samples, scaling = self.task.samples, candidate.pool.scaling
        if len(samples.points) <= _POOL:
            return None
        targets, units = scaling.band(*band(samples, self.task.side))
        errors = (abs(candidate.body(scaling.features(samples.points)) - targets) * units).max(axis=0)
        if errors.max() + candidate.rounding <= (1 + 3 * self.aim) / 4:
            return None
        rows = np.flatnonzero(errors > 0.9 * candidate.misfit)
        rows = rows[np.argsort(-errors[rows], kind="stable")]
        return Rejected(samples.take(np.r_[rows[:400], rows[400 :: 1 + len(rows) // 400]]))

    def _learn(self, verdict: Rejected) -> None:
        self._pools.clear()
        if verdict.worse is not None:
            self.samples = self.samples.joined(verdict.worse)
        if verdict.misshapen is not None:
            self.misshapen = np.concatenate([self.misshapen, verdict.misshapen])

    def _refresh(self, candidate: Candidate) -> None:
        if (pool := self._pool(candidate.pool.scaling)) is not candidate.pool:
            candidate.pool = pool
            candidate.assess()
