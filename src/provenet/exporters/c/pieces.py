"""An activation as polynomials on cells, for code that calls no library. The expansions and errors are Arb's."""

from typing import NamedTuple

import numpy as np

from provenet.exporters.c.arithmetic import Unbounded
from provenet.network.activations import Activation
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY, TINY, gamma
from provenet.numerics.taylor.expansions import DEGREE, economised, expand, ranges
from provenet.numerics.taylor.model import centre_and_radius

_ODD = ("isru", "tanh", "arctan", "erf", "sin")
_MOST_CELLS, _MOST_HALVINGS = 4096, 200


class Pieces(NamedTuple):
    """On cell i, the function at centres[i] + radii[i] t is within errors[i] of sum_k coefficients[i, k] t^k.

    The cells are in order and leave no gap. Their radii are powers of two. If the function `is_odd`, they start at 0.
    """

    centres: Floats
    radii: Floats
    coefficients: Floats
    errors: Floats
    is_odd: bool

    @property
    def starts(self) -> Floats:
        return self.centres - self.radii

    @property
    def scales(self) -> Floats:
        """The larger of 1 and a lower bound on the function's magnitude on each cell."""
        sizes = np.abs(self.coefficients)
        return np.maximum(sizes[:, 0] / SAFETY - (sizes[:, 1:].sum(axis=1) + self.errors) * SAFETY, 1)


@np.errstate(all="ignore")
def pieces_of(sigma: Activation, low: float, high: float, degree: int, accuracy: float, finest: float = 0.0) -> Pieces:
    """Cells that cover [low, high], halved until they err by `accuracy` times their scale or are the `finest`."""
    is_odd, reach = sigma.name in _ODD, max(-low, high)
    if not reach < 2.0**100:
        raise Unbounded(f"the arguments of {sigma} are not proved to stay within any range")
    low, high = (0.0, reach) if is_odd else (low, high)
    radius = max(2.0 ** (int(np.frexp(reach)[1]) - 1), finest)
    centres = np.array([-radius, radius])
    done: list[list[Floats]] = []
    for _ in range(_MOST_HALVINGS):
        centres = centres[(centres + radius > low) & (centres - radius <= high)]
        if not len(centres):
            parts = [np.concatenate(part) for part in zip(*done, strict=True)]
            order = np.argsort(parts[0])
            return Pieces(parts[0][order], parts[1][order], parts[2][order], parts[3][order], is_odd)
        found = _on_cells(sigma, centres, np.full(len(centres), radius), degree)
        good = (found.errors <= accuracy * found.scales) | ((radius <= finest) & np.isfinite(found.errors))
        done.append([part[good] for part in found[:4]])
        radius /= 2
        centres = (centres[~good, None] + [-radius, radius]).ravel()
        if len(centres) + sum(len(each[0]) for each in done) > _MOST_CELLS or (len(centres) and radius < finest):
            break
    raise Unbounded(f"no table of {_MOST_CELLS:,} polynomials follows {sigma} from {low:.3g} to {high:.3g}")


def _on_cells(sigma: Activation, centres: Floats, radii: Floats, degree: int) -> Pieces:
    terms, errors, _ = expand(sigma.operator, centres, radii)
    matrix, costs = economised(degree)
    errors = (errors + (costs + gamma(DEGREE + 2) * np.abs(matrix).sum(axis=0)) @ np.abs(terms)) * SAFETY + TINY
    # Around a kink there is no series, and a constant serves.
    span = ranges(sigma.operator, centres - radii, centres + radii)
    level, spread = centre_and_radius(span.low, span.high)
    is_level = (spread < errors) | ~np.isfinite(errors)
    coefficients = np.where(is_level, level * np.eye(degree + 1, 1), matrix @ terms).T
    return Pieces(centres, radii, coefficients, np.where(is_level, spread, errors), False)
