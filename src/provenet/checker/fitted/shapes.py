"""That a network rises, falls or bends one way along an input, from models of its derivatives."""

import numpy as np
from flint import fmpq

from ..formula.expression import Expression
from ..formula.intervals import Interval
from ..networks.covers import Cover
from ..networks.layers import Layer, Network
from ..networks.saved import Shapes
from .activations import SLOPES
from .cells import Cells, on_domain
from .functions import composed, inverse
from .models import Model
from .spans import Span


def check_shapes(network: Network, shapes: Shapes, box: Span, conditions: list[Expression], cover: Cover) -> None:
    wanted = sorted({shape for shape in shapes if box.low[shape[1]] < box.high[shape[1]]})

    def margins(cells: Cells) -> list[np.ndarray]:
        rates = [_rates(layer, z, v) for layer, (z, v) in zip(network.layers, cells.layers, strict=True)]
        found = {i: _derivatives(cells, rates, i) for i in {shape[1] for shape in wanted}}
        return [(found[i][order - 1].span[output] * sign).low for output, i, order, sign in wanted]

    if wanted:
        cover("shapes", box.low[None], box.high[None], on_domain(network, conditions, margins))


def _derivatives(cells: Cells, rates: list[tuple[Model, Model]], position: int) -> tuple[Model, Model]:
    """The first and the second of each output."""
    along = np.zeros(cells.x.remainder.shape)
    along[position] = 1
    first, second = cells.x.constant(Span.of(along)), cells.x.constant(Span.of(0 * along))
    for layer, (slope, bend) in zip(cells.network.layers, rates, strict=True):
        first, second = first.mapped(layer.weight), second.mapped(layer.weight)
        first, second = slope * first, bend * first.square() + slope * second
    return first, second


def _rates(layer: Layer, z: Model, v: Model) -> tuple[Model, Model]:
    """The activation's first two derivatives. A kink counts on both cells at whose common face it lies."""
    zeros = np.zeros(z.remainder.shape)
    one, zero = z.constant(Span.of(zeros + 1)), z.constant(Span.of(zeros))
    positive, negative, slopes = z.span.low > 0, z.span.high < 0, SLOPES[layer.activation](z.span)
    match layer.activation:
        case "relu":
            slope, bend = z.constant(slopes), z.constant(Span(zeros, np.where(positive | negative, 0.0, np.inf)))
        case "square":
            slope, bend = z * 2.0, one * 2.0
        case "sqrt":  # Its slope jumps up where z comes from below 0, and falls from there on.
            slope = (inverse(v) * 0.5).where(positive, z.constant(slopes))
            foot = Span(zeros - np.inf, np.where((z.span.low == 0) & (z.span.high > 0), 0.0, np.inf))
            bend = (slope.square() * slope * -2.0).where(positive, zero.where(negative, z.constant(foot)))
        case "isru":
            share = composed(Interval.of(fmpq(-1, 2)), z.square() + 1.0)
            slope = (share.square() * share) & slopes
            bend = slope * share * v * -3.0
        case "tanh":
            slope = (one - v.square()) & slopes
            bend = slope * v * -2.0
        case _:
            slope, bend = one, zero
    return one.where(layer.skips[:, None], slope), zero.where(layer.skips[:, None], bend)
