"""A formula and a network that both end in a square root, compared by their squares.

Where a root's argument vanishes along a slanted boundary, as in Heron's formula, no polynomial follows the root. But
for A, B, a >= 0, B <= A + a follows from B^2 <= A^2 + 2 a A + a^2, in which a chord bounds the one rough term.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from provenet.analyze.bounds.network_models import NetworkModels
from provenet.core.errors import LimitError
from provenet.fit.proof.margin import Margin
from provenet.formula.expression import Expr, multiply, number, split_scale
from provenet.formula.taylor_models import FormulaModels
from provenet.network import Network
from provenet.numerics.array_types import Floats
from provenet.numerics.taylor.model import TaylorModel


class Radical(NamedTuple):
    """An expression that is a `factor` times square roots, and its `square` without them."""

    square: Expr
    factor: Expr


def as_radical(expression: Expr) -> Radical | None:
    """
    >>> from provenet.formula.parser import parse
    >>> root, square, factor = parse("3*y*sqrt(x); 9*y^2*x; 3*y", "xy").outputs
    >>> as_radical(root) == (square, factor), as_radical(square)
    (True, None)
    """
    scale, node = split_scale(expression)
    parts = list(zip(node.args, node.powers, strict=True)) if node.kind == "product" else [(node, 1)]
    roots = [(base, power) for base, power in parts if base.kind == "sqrt" and base.variables and power > 0]
    others = [(number(scale), 1), *(part for part in parts if part not in roots)]
    try:
        square = multiply([*((root.args[0], power) for root, power in roots), *((base, 2 * n) for base, n in others)])
    except LimitError:
        return None
    return Radical(square, multiply(others)) if roots else None


class SquaredMargins:
    """For an output that is `weight` times the root of one `neuron` of the last hidden layer."""

    def __init__(self, radical: Radical, neuron: int, weight: float, never_negative: Collection[Expr]) -> None:
        self._models, self._neuron, self._weight = FormulaModels(radical, never_negative), neuron, weight

    @classmethod
    def of(cls, f: Expr, network: Network, output: int, never_negative: Collection[Expr]) -> "SquaredMargins | None":
        *hidden, last = network.layers
        if not hidden or (hidden[-1].activation.name, last.activation.name) != ("sqrt", "identity"):
            return None
        row = last.weight.to_dense()[output]
        neuron = int(row.argmax())
        is_root = np.count_nonzero(row) == 1 and row[neuron] > 0 and not hidden[-1].identity[neuron]
        if not is_root or last.bias[output] or not 1e-150 < row[neuron] < 1e150 or not (radical := as_radical(f)):
            return None
        return cls(radical, neuron, float(row[neuron]), never_negative)

    def __call__(
        self, models: NetworkModels, f: TaylorModel, y: TaylorModel, room: Floats, relative: float
    ) -> list[Margin]:
        """That y <= f + room + relative |f|, and that f <= y + room + relative |f|."""
        square, factor = self._models(models.inputs.rows())
        # This is y^2 where it is positive, and elsewhere y is 0.
        radicand = models.sums[-2][self._neuron].scaled(self._weight**2)
        above = _headroom(f.scaled(1 + relative), square.scaled((1 + relative) ** 2), room, radicand)
        below = _headroom(y, radicand, room, square.scaled((1 - relative) ** 2))
        return [Margin(above, (room >= 0) & (factor.range.low >= 0)), Margin(below, room >= 0)]


def _headroom(root: TaylorModel, square: TaylorModel, room: Floats, other: TaylorModel) -> TaylorModel:
    """A function that is at most (root + room)^2 - other, where root = sqrt(max(square, 0))."""
    low, high = square.range.low, np.maximum(square.range.high, 0)
    # Any slope up to 1 / sqrt(high) will do. It fades where the square is so small that its negative values matter.
    chord = square.scaled(0.999 * np.sqrt(high) / (high + 25 * room**2 + 1e-300))
    smooth = square - other + room**2 * (1 - 2.0**-50)
    return smooth.where(smooth.range.low > 0, smooth + root.where(low > high / 16, chord).scaled(2 * room))
