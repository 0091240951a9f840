"""Operators that are no activations. A graph has a step for each; layers spell the piecewise linear ones in ReLUs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np
from numpy.typing import NDArray

from provenet.formats.onnx.foreign import fusion
from provenet.formats.onnx.foreign.neurons import Amendment, Form, Neurons
from provenet.formats.onnx.foreign.signals import Signal, Value, as_signal, broadcast_shape, entrywise, order_of
from provenet.network import Activation
from provenet.network.activations import RELU
from provenet.network.calculus.matrices import require_within_limits
from provenet.network.origin import Operator
from provenet.operators.multivariate.base import PiecewiseLinear, Term


def activated(x: Value, sigma: Activation, amend: Amendment | None = None) -> Signal:
    return entrywise(lambda form: form.activated(sigma, amend), x)


def applied(operator: Operator, *operands: Value) -> Signal:
    """The operator of the broadcast operands, entry by entry. An entry that is broadcast stays one value."""
    if isinstance(operator, PiecewiseLinear):
        return entrywise(partial(applied_to_forms, operator), *operands)
    shape, signals = broadcast_shape(operands), [as_signal(operand) for operand in operands]
    index = order_of(signals[0], shape)
    order = np.argsort(index.ravel())
    columns = [Signal(each.form, np.broadcast_to(each.index, shape).ravel()[order, None]) for each in signals]
    return Signal(gathered(operator, columns), index)


def applied_along(operator: Operator, x: Signal, axes: Sequence[int]) -> Signal:
    """An operator that works within runs of entries, with a run along these axes."""
    last = range(-len(axes), 0)
    index = np.moveaxis(x.index, axes, last)
    values = gathered(operator, [Signal(x.form, index.reshape(-1, 1))])
    return Signal(values, np.moveaxis(Signal.of(values, index.shape).index, last, axes))


def gathered(operator: Operator, operands: Sequence[Signal]) -> Form:
    """A value for each row of these matrices, whose columns side by side are the operator's operands."""
    require_within_limits(sum(each.index.size for each in operands))
    held = {each.form: each.form.held() for each in operands}
    starts = dict(zip(held, np.cumsum([0, *map(len, held)]), strict=False))
    places = np.hstack([each.index + starts[each.form] for each in operands])
    return _operated(operator, list(held.values()), places)


def applied_to_forms(operator: PiecewiseLinear, *operands: Form) -> Form:
    # A clip must end exactly at its limit, so nothing is folded into its operands with rounding.
    if all(operand.roundoff is None for operand in operands):
        return _spelled(operator, [replace(each, rounded=False) if each.rounded else each for each in operands])
    places = np.arange(sum(map(len, operands))).reshape(len(operands), -1).T
    return _operated(operator, [operand.held() for operand in operands], places)


def _operated(operator: Operator, held: Sequence[Form], places: NDArray[np.int64]) -> Form:
    picks = fusion.stacked(held)
    return Neurons(len(places), picks, windows=places, depth=picks.depth + 1, operator=operator).values


def _spelled(operator: PiecewiseLinear, operands: list[Form]) -> Form:
    def argument(term: Term) -> Form:
        parts = [fusion.scaled(each, weight) for each, weight in zip(operands, term.weights, strict=True) if weight]
        if np.any(term.constant):
            parts.append(fusion.constant(np.broadcast_to(term.constant, len(operands[0])).astype(np.float64)))
        return reduce(fusion.added, parts)

    # The kinks come first, so that they read the operands' own sums and share a layer with what holds those.
    kinks = [(term.sign, argument(term).activated(RELU)) for term in operator.terms if term.kinked]
    straight = [(term.sign, argument(term).held()) for term in operator.terms if not term.kinked]
    return reduce(fusion.added, [fusion.scaled(form, sign) for sign, form in straight + kinks])
