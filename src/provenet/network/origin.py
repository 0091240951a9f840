"""The graph that an imported network came from, in which clips, maxima and minima are still operators."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenet.network.layer import Layer
from provenet.operators.multivariate.base import PiecewiseLinear


class Step(NamedTuple):
    """A layer or an operator that reads the values of earlier steps side by side; -1 stands for the inputs.

    An operator finds its operands among those values at `places`, which has a row for each operand.
    """

    rule: Layer | PiecewiseLinear
    sources: tuple[int, ...]
    places: NDArray[np.int64] | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Origin:
    """Steps whose last gives exactly the outputs of `layers`."""

    layers: tuple[Layer, ...]
    steps: tuple[Step, ...]

    def belongs_to(self, layers: tuple[Layer, ...]) -> bool:
        return list(map(id, layers)) == list(map(id, self.layers))
