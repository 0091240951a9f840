"""Adding neurons to a candidate, each where it helps most."""

import numpy as np

from provenet.fit.search.body import Body
from provenet.fit.search.candidate import Candidate
from provenet.numerics.array_types import Floats

_STAGES = 4


def grow(candidate: Candidate, size: float, aim: float) -> None:
    """Widen the candidate to about so many weights, and train it."""
    body, before = candidate.body, candidate.body.size
    errors = candidate.errors
    chances = (errors / max(errors.max(), 1e-300)) ** 2 + 1e-9
    while True:
        layer = int(np.argmin(body.widths))
        wider = body.with_neuron(layer, _new_row(candidate, body, layer, chances / chances.sum()))
        if body.size > before and (body.size + wider.size) / 2 + candidate.pool.scaling.size > size:
            break
        body = wider
    candidate.body, candidate.damping = body, max(candidate.damping, 1e-6)
    candidate.assess()
    candidate.descend(candidate.descent(1), 20)
    candidate.assess()
    candidate.train(2, _STAGES, aim=aim)
    candidate.polish(aim)


def _new_row(candidate: Candidate, body: Body, layer: int, chances: Floats) -> Floats:
    """A neuron that bends at a point with a large error."""
    pool, rng = candidate.pool, candidate.rng
    rows = np.r_[rng.choice(len(pool), p=chances), : min(len(pool), 64)]
    seen = body.hidden(layer, pool.take(rows)[0])
    direction = rng.normal(size=len(seen))
    direction *= rng.lognormal(0, 0.5) / max(float((direction @ seen).std()), 0.2 * float(np.linalg.norm(direction)))
    return np.r_[rng.normal(0, 0.1) - direction @ seen[:, 0], direction]
