"""Taking weights and neurons out of a candidate that meets the tolerance, for as long as it goes on doing so.

The weights that go are those of least saliency (Hassibi and Stork's Optimal Brain Surgeon). They are pressed to zero
while training goes on, as one step along the quadratic model would leave the curved valley of good fits.
"""

import numpy as np
from numpy.typing import NDArray

from provenet.fit.search.candidate import Candidate

_TRUST = 100  # times the weights' decay, which holds the quadratic model's steps back
_FAILS = 4  # single weights in a row that cannot be spared


def prune(candidate: Candidate, aim: float, budget: float, kept: list[Candidate]) -> None:
    """Append ever smaller candidates that meet the aim to `kept`, within so much work."""
    count, failures = max(candidate.body.size // 10, 1), 0
    spared: set[int] = set()
    while budget > 0 and failures < _FAILS:
        trial = candidate.fork()
        victims = _least_salient(trial, count, spared)
        if not victims:
            return
        smaller = _remove(trial, np.array(victims), aim)
        budget -= trial.work
        if smaller:
            candidate, spared, failures = trial, set(), 0
            kept.append(trial)
            count = min(count + (trial.error < 0.9 * aim), max(trial.body.size // 8, 1))
        elif count > 1:
            count //= 2
        else:
            spared.update(victims)
            failures += 1


def _least_salient(candidate: Candidate, count: int, spared: set[int]) -> list[int]:
    body, descent = candidate.body, candidate.descent(2)
    matrix, weights = descent.curvature(), body.weights.copy()
    # Without this, the model would trust moves of any length along flat directions.
    decay = descent.objective.decay
    matrix += np.diag(decay + _TRUST * decay.min() + 1e-14 * matrix.trace())
    inverse = np.linalg.inv(matrix)
    sources, targets, layers = body.wiring.sources, body.wiring.targets, body.wiring.layers
    # The biases of the first and last layers come back when the scalings are folded in.
    free = (sources != layers[0].reads.start) & (sources != layers[-1].reads.start)
    free[list(spared)] = False
    # The only weight that reads a neuron takes that neuron's own weights with it.
    victims: list[int] = []
    alive = np.ones(body.size, bool)
    saved = 0
    while saved < count and free.any():
        readers = np.bincount(sources[alive], minlength=body.wiring.nodes)
        terms = np.bincount(targets[alive], minlength=body.wiring.nodes)
        gains = 1 + np.where(readers[sources] == 1, terms[sources], 0)
        saliency = np.where(free, weights**2 / np.maximum(inverse.diagonal(), 1e-300) / gains, np.inf)
        victim = int(saliency.argmin())
        column = inverse[:, victim] / max(inverse[victim, victim], 1e-300)
        weights -= weights[victim] * column
        inverse -= np.outer(column, inverse[victim])
        free[victim] = alive[victim] = False
        victims.append(victim)
        saved += gains[victim]
        if gains[victim] > 1:
            free[targets == sources[victim]] = False
    return victims


def _remove(candidate: Candidate, victims: NDArray[np.int64], aim: float) -> bool:
    """Whether the candidate meets the aim again without these weights."""
    body, pressure = candidate.body, np.zeros(candidate.body.size)
    for strength in (0.3, 10.0, 1e3):
        pressure[victims] = strength / (body.weights[victims] ** 2 + 1e-8)
        candidate.descend(candidate.descent(2, pressure), 8)
        if candidate.body.size != body.size:
            return False
    weights = candidate.body.weights.copy()
    weights[victims] = 0
    candidate.body = candidate.body.with_weights(weights).tidied()
    if not all(candidate.body.widths):
        return False
    candidate.assess()
    if not candidate.meets(aim):
        candidate.train(2 if candidate.error > 2 * aim else 4, 2, 15, aim)
    return candidate.polish(aim)
