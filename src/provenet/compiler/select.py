"""Choose a block for one operation, given its tolerance."""

import math
from collections.abc import Sequence

from provenet.blocks.affine import Affine, Flat
from provenet.blocks.block import Span
from provenet.blocks.kinks import Kinks, Maximum
from provenet.blocks.norm import Norm, relative_error
from provenet.blocks.polyline import polyline
from provenet.blocks.sawtooth import MOST_FOLDS, Product, Square
from provenet.blocks.wave import Wave
from provenet.compiler.choice import SAWTOOTH_APPETITE, Choice, Room
from provenet.compiler.decompose import Operation
from provenet.compiler.enclosures import Enclosures
from provenet.compiler.folds import choose_radices
from provenet.compiler.univariate import choose_function
from provenet.formula.expression import Expr
from provenet.numerics.rounding import exact, nearest

# Errors in its argument widen the range that a block has to cover.
_WIDENING = 1.002


def choose_exact(operation: Operation, arg_spans: Sequence[Span], span: Span, room: Room) -> Choice:
    function = operation.function
    if offset := operation.offset:
        return Choice(offset, 0.0, tuple(abs(nearest(weight)) for weight in offset.weights()[:3]))
    match operation.kind:
        case "constant":
            return Choice(Flat(function, *span), 0.0, ())
        case "maximum":
            return Choice(Maximum(), 0.0, (1.0, 1.0))
        case "wave":
            return Choice(Wave(sine=function.args[0].kind == "sin"), 0.0, (1.0,))
        case "kinks":
            slope = polyline(function, *map(exact, arg_spans[0])).lipschitz()
            return Choice(Kinks(function, room.layers != 1), 0.0, (max(1.0, nearest(slope)),))
        case "product":
            return Choice(Product((), pack=False), 0.0, tuple(map(_magnitude, arg_spans[::-1])))
    weights = {term.powers[0]: weight for weight, term in zip(function.weights, function.args, strict=True)}
    return Choice(
        Affine(function), 0.0, tuple(abs(nearest(weights[k])) if weights else 1.0 for k in range(len(arg_spans)))
    )


def choose_approximate(
    operation: Operation,
    arg_spans: Sequence[Span],
    span: Span,
    tolerance: float,
    room: Room,
    unit: float,
    enclosures: Enclosures,
) -> Choice:
    function, widths = operation.function, [(high - low) * _WIDENING for low, high in arg_spans]
    if span[1] - span[0] <= 2 * tolerance or not any(widths):
        return Choice(Flat(function, *span), (span[1] - span[0]) / 2, (0.0,) * len(arg_spans), appetite=1.0)
    if operation.kind == "function":
        return choose_function(function, arg_spans[0], tolerance, room, unit, enclosures)
    if operation.kind == "norm":
        return _choose_norm(function, arg_spans, tolerance)

    is_square = operation.kind == "square"
    unfolded = widths[0] * widths[-1] / (8 if is_square else 4)
    radices = choose_radices(math.sqrt(unfolded / tolerance), room.layers, room.fan_in)
    pack = room.layers is None or len(radices) < room.layers
    error = unfolded / math.prod(radices) ** 2
    appetite = max(SAWTOOTH_APPETITE, 1.5 * max(radices, default=0) / max(1, len(radices)))
    if is_square:
        return Choice(Square(radices, pack), error, (2 * _magnitude(arg_spans[0]),), appetite)
    return Choice(Product(radices, pack), error, tuple(map(_magnitude, arg_spans[::-1])), 2 * appetite)


def _choose_norm(function: Expr, arg_spans: Sequence[Span], tolerance: float) -> Choice:
    total = function.args[0]
    weights = {term.args[0].powers[0]: weight for weight, term in zip(total.weights, total.args, strict=True)}
    slopes = tuple(math.sqrt(nearest(weights[k])) for k in range(len(arg_spans)))
    sides = [slope * _magnitude(span) for slope, span in zip(slopes, arg_spans, strict=True)]
    joins = len(sides) - (total.value == 0)
    reach = _WIDENING * joins * math.hypot(*sides, math.sqrt(nearest(total.value)))
    errors = [reach * nearest(relative_error(rounds)) for rounds in range(MOST_FOLDS + 1)]
    rounds = min(sum(error > tolerance for error in errors), MOST_FOLDS)
    return Choice(Norm(function, rounds), errors[rounds], slopes, joins * SAWTOOTH_APPETITE)


def _magnitude(span: Span) -> float:
    return max(-span[0], span[1])
