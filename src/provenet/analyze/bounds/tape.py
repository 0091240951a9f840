"""What a pass of zonotopes did at each node, from which the form of any one sum is found again, backward.

Going forward, most errors must stay intervals, which grow with the weights' magnitudes in every layer. Going backward
each is a symbol of its own, at the cost of one pass for each sum that is asked for.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from provenet.analyze.bounds.affine_forms import AffineForms
from provenet.analyze.bounds.loops import PAD
from provenet.graph.graph import Graph
from provenet.numerics.array_types import Floats

# A bound for one sum alone ties it to no other, so it must be this much less to be worth it.
_WORTH_ALONE = 0.8


class Bilinear(NamedTuple):
    """Value i has the term (generators[left[i]] . symbols) . (generators[right[i]] . symbols)."""

    operands: AffineForms
    left: NDArray[np.intp]
    right: NDArray[np.intp]

    def weighted(self, rows: Floats, gamma: float) -> Floats:
        """Bounds on those terms' sums with these weights. What one operand multiplies is added first, and cancels."""
        left, right = sorted((self.left.ravel(), self.right.ravel()), key=lambda each: len(np.unique(each)))
        x, order, total = self.operands, np.argsort(left, stable=True), np.zeros(len(rows))
        for terms in np.split(order, np.flatnonzero(np.diff(left[order])) + 1):
            weights, others = rows[:, terms // self.left.shape[1]], right[terms]
            if len(used := np.flatnonzero(weights.any(axis=1))):
                weights = weights[used]
                reach = np.abs(weights @ x.generators[others]).sum(axis=1) + gamma * (
                    np.abs(weights) @ x.radius[others]
                )
                total[used] += x.radius[left[terms[0]]] * reach
        return total * (1 + gamma + 2.0**-52 * x.symbols) + PAD


class Stage(NamedTuple):
    """A node's values leave their centres by `slopes` times what it reads does, plus `errors` times symbols.

    Those are numbered from `first`. `spill` bounds the magnitudes of that first product's terms, added up.
    """

    slopes: sparse.csr_array
    errors: sparse.csr_array
    first: int
    spill: Floats
    bilinear: Bilinear | None


@dataclass
class Tape:
    """The first symbols are the inputs', which leave their centres by `radius` times them."""

    graph: Graph
    radius: Floats

    def __post_init__(self) -> None:
        self.symbols = len(self.radius)
        self._stages: dict[int, Stage] = {}

    def record(
        self, index: int, slopes: sparse.csr_array, errors: sparse.csr_array, reach: Floats, bilinear: Bilinear | None
    ) -> None:
        """`reach` bounds how far each value that the node reads is from its centre."""
        self._stages[index] = Stage(slopes, errors, self.symbols, abs(slopes) @ reach, bilinear)
        self.symbols += errors.shape[1]

    def forms(self, head: Graph, rows: Floats, centre: Floats, remainder: Floats) -> AffineForms:
        """Of sums that are within `remainder` of `centre` plus `rows` times how far the head's outputs leave theirs."""
        generators, remainder, gamma = np.zeros((len(rows), self.symbols)), remainder.copy(), self.graph.gamma

        def through(index: int, weights: Floats) -> Floats:
            if (stage := self._stages.get(index)) is None:
                return weights  # products, for which their sums have answered
            own, sizes = weights @ stage.errors, np.abs(weights)
            remainder[:] += gamma * (sizes @ (stage.spill + abs(stage.errors).sum(axis=1))) + PAD
            if stage.bilinear is not None:
                # The last errors are those terms.
                squares, joint = own[:, -weights.shape[1] :], stage.bilinear.weighted(weights, gamma)
                alone = joint < _WORTH_ALONE * np.abs(squares).sum(axis=1)
                squares[alone], remainder[alone] = 0.0, remainder[alone] + joint[alone]
            generators[:, stage.first : stage.first + own.shape[1]] = own
            return weights @ stage.slopes

        on_inputs = generators[:, : len(self.radius)]
        on_inputs[:] = head.backward(rows, through) * self.radius
        return AffineForms.of(centre, generators, (remainder + gamma * np.abs(on_inputs).sum(axis=1)) * (1 + gamma))
