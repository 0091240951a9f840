"""The greater of two values (Petersen and Zech, Lemma 5.10)."""

from collections.abc import Sequence

from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import namespace
from provenet.operators.multivariate.base import PiecewiseLinear, Term


class Maximum(PiecewiseLinear):
    """max(a, b) = a + relu(b - a). Bounds on the difference see what the two have in common."""

    name = "maximum"
    terms = (Term(1, (1, 0), kinked=False), Term(1, (-1, 1)))

    def range(self, lower: Sequence[Floats], upper: Sequence[Floats]) -> tuple[Floats, Floats]:
        xp = namespace(lower[0])
        return xp.maximum(*lower), xp.maximum(*upper)
