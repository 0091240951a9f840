"""Choose a block for one operation: a rule for each kind that is carried out exactly, and one for each that is not."""

import math
from collections.abc import Callable

from provenet.blocks.affine import Affine, Flat
from provenet.blocks.block import Span
from provenet.blocks.kinks import Kinks, Maximum
from provenet.blocks.norm import Norm, relative_error
from provenet.blocks.polyline import polyline
from provenet.blocks.sawtooth import MOST_FOLDS, Product, Radices, Square
from provenet.blocks.wave import Wave
from provenet.compiler.plan.choice import SAWTOOTH_MARGINAL_SIZE, Choice, Specification
from provenet.compiler.plan.folds import choose_radices
from provenet.compiler.plan.operation import Kind
from provenet.compiler.plan.univariate.candidates import choose_function
from provenet.numerics.rounding import exact, nearest

# Errors in its argument widen the range that a block has to cover.
_WIDENING = 1.002


def choose_approximate(spec: Specification, tolerance: float) -> Choice:
    low, high = spec.span
    if high - low <= 2 * tolerance or not any(_widths(spec)):
        flat = Flat(spec.operation.function, low, high)
        return Choice(flat, (high - low) / 2, (0.0,) * len(spec.arg_spans), marginal_size=1.0)
    return APPROXIMATE[spec.operation.kind](spec, tolerance)


def _affine(spec: Specification) -> Choice:
    function = spec.operation.function
    weights = {term.powers[0]: weight for weight, term in zip(function.weights, function.args, strict=True)}
    slopes = tuple(abs(nearest(weights[k])) if weights else 1.0 for k in range(len(spec.arg_spans)))
    return Choice(Affine(function), 0.0, slopes)


def _offset(spec: Specification) -> Choice:
    block = spec.operation.offset
    assert block is not None
    return Choice(block, 0.0, tuple(abs(nearest(weight)) for weight in block.weights()[:3]))


def _kinks(spec: Specification) -> Choice:
    function = spec.operation.function
    slope = polyline(function, *map(exact, spec.arg_spans[0])).lipschitz()
    return Choice(Kinks(function, spec.options.max_depth != 1), 0.0, (max(1.0, nearest(slope)),))


def _square(spec: Specification, tolerance: float) -> Choice:
    (width,) = _widths(spec)
    radices, pack, error, marginal_size = _sawtooth(width * width / 8, tolerance, spec)
    return Choice(Square(radices, pack), error, (2 * _magnitude(spec.arg_spans[0]),), marginal_size)


def _product(spec: Specification, tolerance: float) -> Choice:
    radices, pack, error, marginal_size = _sawtooth(math.prod(_widths(spec)) / 4, tolerance, spec)
    return Choice(Product(radices, pack), error, _product_slopes(spec), 2 * marginal_size)


def _sawtooth(unfolded_error: float, tolerance: float, spec: Specification) -> tuple[Radices, bool, float, float]:
    """Its radices, whether a layer is left to pack its argument, its error and its marginal size."""
    layers = spec.options.max_depth
    radices = choose_radices(math.sqrt(unfolded_error / tolerance), layers, spec.options.fan_in)
    marginal_size = max(SAWTOOTH_MARGINAL_SIZE, 1.5 * max(radices, default=0) / max(1, len(radices)))
    return radices, layers is None or len(radices) < layers, unfolded_error / math.prod(radices) ** 2, marginal_size


def _norm(spec: Specification, tolerance: float) -> Choice:
    function, arg_spans = spec.operation.function, spec.arg_spans
    total = function.args[0]
    weights = {term.args[0].powers[0]: weight for weight, term in zip(total.weights, total.args, strict=True)}
    slopes = tuple(math.sqrt(nearest(weights[k])) for k in range(len(arg_spans)))
    sides = [slope * _magnitude(span) for slope, span in zip(slopes, arg_spans, strict=True)]
    joins = len(sides) - (total.value == 0)
    reach = _WIDENING * joins * math.hypot(*sides, math.sqrt(nearest(total.value)))
    errors = [reach * nearest(relative_error(rounds)) for rounds in range(MOST_FOLDS + 1)]
    rounds = min(sum(error > tolerance for error in errors), MOST_FOLDS)
    return Choice(Norm(function, rounds), errors[rounds], slopes, joins * SAWTOOTH_MARGINAL_SIZE)


def _widths(spec: Specification) -> list[float]:
    return [(high - low) * _WIDENING for low, high in spec.arg_spans]


def _product_slopes(spec: Specification) -> tuple[float, ...]:
    return tuple(map(_magnitude, spec.arg_spans[::-1]))


def _magnitude(span: Span) -> float:
    return max(-span[0], span[1])


EXACT: dict[Kind, Callable[[Specification], Choice]] = {
    Kind.AFFINE: _affine,
    Kind.CONSTANT: lambda spec: Choice(Flat(spec.operation.function, *spec.span), 0.0, ()),
    Kind.SCALING: lambda spec: Choice(Product((), pack=False), 0.0, _product_slopes(spec)),
    Kind.OFFSET: _offset,
    Kind.KINKS: _kinks,
    Kind.MAXIMUM: lambda spec: Choice(Maximum(), 0.0, (1.0, 1.0)),
    Kind.WAVE: lambda spec: Choice(Wave(sine=spec.operation.function.args[0].kind == "sin"), 0.0, (1.0,)),
}

APPROXIMATE: dict[Kind, Callable[[Specification, float], Choice]] = {
    Kind.SQUARE: _square,
    Kind.PRODUCT: _product,
    Kind.NORM: _norm,
    Kind.FUNCTION: choose_function,
}

# The layers that a kind's block takes whatever the tolerance. The other kinds can trade depth for width.
FIXED_DEPTH = {Kind.AFFINE: 0, Kind.CONSTANT: 0, Kind.SCALING: 0, Kind.OFFSET: 0, Kind.KINKS: 1, Kind.MAXIMUM: 1}
