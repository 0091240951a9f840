"""A value held between two limits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from provenet.core.errors import ProvenetError
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import namespace
from provenet.operators.multivariate.base import PiecewiseLinear, Term


@dataclass(frozen=True)
class Clip(PiecewiseLinear):
    """clip(x) = x + relu(least - x) - relu(x - most). An infinite limit has no term."""

    name = "clip"
    least: float = -math.inf
    most: float = math.inf

    def __post_init__(self) -> None:
        if not self.least <= self.most or self.least == math.inf or self.most == -math.inf:
            raise ProvenetError(f"no number lies between the limits {self.least} and {self.most} of a clip")

    @property
    def terms(self) -> tuple[Term, ...]:
        kinks = Term(1, (-1,), self.least), Term(-1, (1,), -self.most)
        return Term(1, (1,), kinked=False), *(term for term in kinks if math.isfinite(term.constant))

    def range(self, lower: Sequence[Floats], upper: Sequence[Floats]) -> tuple[Floats, Floats]:
        xp = namespace(lower[0])
        return xp.clip(lower[0], self.least, self.most), xp.clip(upper[0], self.least, self.most)
