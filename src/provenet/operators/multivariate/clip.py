"""A value held between two limits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from provenet.core.errors import ProvenetError
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import namespace
from provenet.operators.multivariate.base import PiecewiseLinear, Term


@dataclass(frozen=True)
class Clip(PiecewiseLinear):
    """clip(x) = x + relu(least - x) - relu(x - most). An infinite limit has no term.

    A limit is one number or one for each entry, and then all finite or all infinite.
    """

    name = "clip"
    least: float | Floats = -math.inf
    most: float | Floats = math.inf

    def __post_init__(self) -> None:
        if not np.all((self.least <= self.most) & (self.least < math.inf) & (self.most > -math.inf)):
            raise ProvenetError(f"no number lies between the limits {self.least} and {self.most} of a clip")

    @property
    def terms(self) -> tuple[Term, ...]:
        raised = [Term(1, (1,), kinked=False), Term(1, (-1,), self.least)] if np.any(self.least) else [Term(1, (1,))]
        return tuple(term for term in (*raised, Term(-1, (1,), -self.most)) if np.isfinite(term.constant).any())

    def range(self, lower: Sequence[Floats], upper: Sequence[Floats]) -> tuple[Floats, Floats]:
        xp = namespace(lower[0])
        least, most = (xp.asarray(np.array(limit, float, ndmin=1)) for limit in (self.least, self.most))
        return xp.minimum(xp.maximum(lower[0], least), most), xp.minimum(xp.maximum(upper[0], least), most)
