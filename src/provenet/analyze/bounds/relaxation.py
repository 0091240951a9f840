"""A layer between two lines for each neuron, and the backward pass through such layers (CROWN; Zhang et al. 2018).

The pass keeps one claim true in exact arithmetic: on the whole domain, the objective is at least
`rows . values + total`, for the floats that it holds. Each step lowers `total` by more than its own rounding.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds import curves, loops
from provenet.analyze.bounds.array_loops import loops_for
from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.stages import Stage
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import Movable, namespace


@dataclass(frozen=True)
class Relaxation(Movable):
    """One layer on a batch of domains.

    `lower` and `upper` bound the sums z. `slack` is gamma (|W| |x| + |b|): for a weight a on z, |a| slack covers
    the rounding of a W and a b. `lines` has the shape (domains, 2, choices + 1, 2, neurons): below or above, which
    line, slope or intercept. Any mixture of the choices is valid too. The last line is the usual one, and `places`
    says where among the choices it lies, from 0 to 1; it is None for kinks.
    """

    stage: Stage
    lower: Floats
    upper: Floats
    slack: Floats
    lines: Floats
    places: Floats | None

    def noise(self, weights: Floats, owners: NDArray[Any]) -> Floats:
        """About how much of each row's bound is this layer's allowance for rounding."""
        allowance = 0 if self.places is None else 2 * curves.ALLOWANCE
        return (abs(weights) * (self.slack[owners] + allowance)).sum(axis=1)

    def usual_places(self, owners: NDArray[Any]) -> NDArray[Any]:
        """Shape (rows, 2, neurons), or one that broadcasts to it."""
        if self.places is not None:
            return self.places[owners]
        return (self.upper > -self.lower)[owners, None]


def relax(stage: Stage, lower: Floats, upper: Floats, slack: Floats, gamma: float) -> Relaxation:
    xp, (count, width) = namespace(lower), lower.shape
    if stage.leak is not None:
        lines = xp.empty((count, 2, 3, 2, width))
        loops_for(lower).kink_lines(lower, upper, stage.leak, gamma, lines)
        return Relaxation(stage, lower, upper, slack, lines, None)
    flat, places = curves.curve_lines(stage.layer.activation, lower.ravel(), upper.ravel(), gamma)
    lines = xp.ascontiguousarray(xp.moveaxis(flat.reshape(*flat.shape[:3], count, width), 3, 0))
    if stage.layer.identity.any():
        lines = xp.where(stage.bends, lines, xp.asarray([[1.0], [0.0]]))
    return Relaxation(stage, lower, upper, slack, lines, xp.moveaxis(places.reshape(2, count, width), 1, 0))


def back_substitute(layers: Sequence[Relaxation], rows: Floats, owners: NDArray[Any], total: Floats) -> Floats:
    """Turn weights on the last layer's values into weights on the inputs. It overwrites `rows` and adds to `total`."""
    for layer in reversed(layers):
        loops_for(rows).substitute(rows, owners, layer.lines, layer.stage.bias, layer.slack, total)
        rows = layer.stage.pull_back(rows)
    return rows


def conclude(domains: Domains, rows: Floats, owners: NDArray[Any], total: Floats, gamma: float) -> Floats:
    """A lower bound on `rows . x + total`, or minus infinity after an overflow."""
    xp = namespace(rows)
    least = domains.minimum(rows, owners if len(domains) > 1 else xp.zeros_like(owners), gamma)
    bound = xp.nextafter(total + least - loops.PAD, -np.inf)
    return xp.where(xp.isfinite(total + least), bound, -np.inf)
