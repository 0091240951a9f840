"""Operators that are no activations. A graph has a step for each; layers spell the piecewise linear ones in ReLUs."""

from dataclasses import replace
from functools import partial, reduce

import numpy as np

from provenet.formats.onnx.foreign import fusion
from provenet.formats.onnx.foreign.neurons import Form, Neurons
from provenet.formats.onnx.foreign.signals import Signal, Value, entrywise
from provenet.network.activations import RELU
from provenet.network.origin import Operator
from provenet.operators.multivariate.base import PiecewiseLinear, Term


def applied(operator: Operator, *operands: Value) -> Signal:
    """The operator of the broadcast operands, entry by entry. `rounding.allowance` knows its rounding by its name."""
    return entrywise(partial(applied_to_forms, operator), *operands)


def applied_to_forms(operator: Operator, *operands: Form) -> Form:
    # A clip must end exactly at its limit, so nothing is folded into its operands with rounding.
    if isinstance(operator, PiecewiseLinear) and all(operand.roundoff is None for operand in operands):
        return _spelled(operator, [replace(each, rounded=False) if each.rounded else each for each in operands])
    picks = fusion.stacked([operand.held() for operand in operands])
    places = np.arange(len(picks)).reshape(len(operands), -1).T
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
