"""A network on cells, and the tests on cells that all fits share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ..formula.expression import Expression, nodes
from ..networks.covers import Test
from ..networks.layers import Network
from .activations import forward
from .expressions import excluded
from .models import Model
from .monomials import monomials
from .runs import rounding

COEFFICIENTS = 2**19  # About so many are worked on at once.


class Cells:
    """The exact network on some cells, from the models `x` of its inputs."""

    def __init__(self, network: Network, x: Model):
        self.network, self.x, self.layers = network, x, forward(network, x)
        self.variables = [x[i] for i in range(network.inputs)]
        self.outputs = self.layers[-1][1]

    @cached_property
    def rounding(self) -> np.ndarray:
        return rounding(self.network, self.x.span, [(z.span, v.span) for z, v in self.layers])


Margins = Callable[[Cells], list[np.ndarray]]


@dataclass(frozen=True)
class Retried:
    """A test in two tries, which differ in the polynomials that `composed` takes. A cell must pass one of them."""

    quick: Test
    thorough: Test

    def __call__(self, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        margins = self.quick(lower, upper)
        left = ~(margins >= 0)
        margins[left] = np.fmax(margins[left], self.thorough(lower[left], upper[left]))
        return margins


def in_batches(network: Network, test: Callable[[Model], np.ndarray], kept: int) -> Test:
    """A test of the inputs' models, in bounded memory. Beside the network's, it keeps so many models for each cell."""
    widths = [network.inputs, *(len(layer.bias) for layer in network.layers)]
    count = max(1, COEFFICIENTS // (max(*widths, (sum(widths) + kept) // 8) * monomials(network.inputs).count))

    @np.errstate(all="ignore")
    def batched(quick: bool, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        parts = (Model.inputs(lower[k : k + count], upper[k : k + count], quick) for k in range(0, len(lower), count))
        return np.concatenate([np.zeros(0), *map(test, parts)])

    return Retried(partial(batched, True), partial(batched, False))


def on_domain(network: Network, conditions: Sequence[Expression], margins: Margins, *formulas: Expression) -> Test:
    """A cell passes if some condition fails on all of it, or if no margin is negative. Those read the formulas."""

    def test(x: Model) -> np.ndarray:
        cells = Cells(network, x)
        return np.where(excluded(conditions, cells.variables), 0.0, np.min(margins(cells), axis=0))

    return in_batches(network, test, len(nodes(*conditions, *formulas)))
