"""Bounds on the costliest neurons over just the points that may meet a clause (Kotha et al. 2023).

That narrows their lines, which leaves fewer such points, and so on. Often no split is needed after a few rounds.
"""

import numpy as np

from provenet.analyze.bounds.dual_ascent import Ascent, Effort, Probes
from provenet.analyze.search.steering import Steering, Sums
from provenet.core.threads import share_out
from provenet.numerics.array_types import Floats

_EFFORT = Effort(steps=6, first_rate=0.5, last_rate=0.15)
_NEURONS_AT_ONCE = 32
# The neurons that are probed have this share of what all lines cost the bound.
_SHARE = 0.85


def probed(steering: Steering, sums: Sums, found: Ascent, mixture: Floats, threads: int) -> Sums:
    """Narrower bounds for the neurons that cost the rows of `found` most. If they cross, no point is left.

    They hold where the `mixture`'s clause is met, or on the whole domain if it is zero.
    """
    lower, upper = narrower = Sums(sums.lower.copy(), sums.upper.copy())
    costs = np.where(sums.unstable, np.nan_to_num(abs(found.weights).sum(axis=0) * lower * upper / (lower - upper)), 0)
    order = np.argsort(-costs)[: np.count_nonzero(costs)]
    # In the order of the nodes, so that each gains from those before it.
    neurons = np.sort(order[: np.searchsorted(costs[order].cumsum(), _SHARE * costs.sum()) + 1])

    def probe(start: int) -> None:
        chosen = neurons[start : start + _NEURONS_AT_ONCE]
        probes, now = Probes(chosen.repeat(2), np.tile([1, -1], len(chosen))), narrower.repeated(2 * len(chosen))
        if (now.lower > now.upper).any():
            return
        steering.question.deadline.progress(f"Probing neuron {start + 1:,} of {len(neurons):,}")
        parameters = np.where(now.unstable == sums.unstable, found.parameters[0], 0)
        with np.errstate(all="ignore"):
            proposal = steering.propose(
                now, parameters, np.outer((upper - lower)[probes.neurons], mixture), _EFFORT, probes
            )
            least = steering.confirm(now, proposal, probes)
        lower[chosen], upper[chosen] = np.maximum(lower[chosen], least[::2]), np.minimum(upper[chosen], -least[1::2])

    share_out(range(0, len(neurons), _NEURONS_AT_ONCE), lambda: probe, threads)
    return narrower
