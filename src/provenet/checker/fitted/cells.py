"""A network on cells, and the tests on cells that all fits share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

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
    """A test in two tries, of which the first is cheaper. A cell must pass one of them."""

    quick: Test
    thorough: Test

    def __call__(self, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        margins = self.quick(lower, upper)
        left = ~(margins >= 0)
        margins[left] = np.fmax(margins[left], self.thorough(lower[left], upper[left]))
        return margins


def in_batches(network: Network, test: Callable[[Model], np.ndarray], kept: int, *, narrow: bool = False) -> Test:
    """A test of the inputs' models, in bounded memory. Beside the network's, it keeps so many models for each cell.

    Cells that are likely to be `narrow` get models of order 2 first.
    """
    widths = [network.inputs, *(len(layer.bias) for layer in network.layers)]
    models = max(*widths, (sum(widths) + kept) // 8)

    @np.errstate(all="ignore")
    def batched(lower: np.ndarray, upper: np.ndarray, **choices: Any) -> np.ndarray:
        count = max(1, COEFFICIENTS // (models * monomials(network.inputs, **choices).count))
        parts = (slice(k, k + count) for k in range(0, len(lower), count))
        return np.concatenate([np.zeros(0), *(test(Model.inputs(lower[at], upper[at], **choices)) for at in parts)])

    quick: Test = partial(batched, quick=True)
    if narrow:
        quick = Retried(partial(batched, quick=True, most_order=2), quick).__call__  # To a builder, these are one try.
    return Retried(quick, batched)


def on_domain(network: Network, conditions: Sequence[Expression], margins: Margins, *formulas: Expression) -> Test:
    """A cell passes if some condition fails on all of it, or if no margin is negative. Those read the formulas."""

    def test(x: Model) -> np.ndarray:
        cells = Cells(network, x)
        return np.where(excluded(conditions, cells.variables), 0.0, np.min(margins(cells), axis=0))

    return in_batches(network, test, len(nodes(*conditions, *formulas)))
