"""A network's layers in fixed point. Each neuron has its own scale, a power of two, and is summed in 64 bits.

No sum can overflow, whatever it reads: the magnitudes of its weights add up to under 2^31, and its bias is under 2^62.
That it then fits 31 bits follows from the range of the computed sums, with all errors before it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenet.exporters.c.arithmetic import FIXED_BITS, Unbounded, fraction_bits
from provenet.exporters.c.code import Code, Constant, Target
from provenet.exporters.c.fixed_activations import FixedFunction, fixed_function
from provenet.exporters.c.float_activations import labels_of
from provenet.exporters.c.float_layers import argument_range
from provenet.exporters.c.steps import step_constants, step_details
from provenet.exporters.c.survey import as_stored, survey
from provenet.network import Layer, Network
from provenet.network.activations import IDENTITY
from provenet.network.evaluate.program import lay_out
from provenet.network.rounding import FLOAT64, Rounding
from provenet.numerics.spans import Spans

Bits = NDArray[np.int64]
# The share by which the scales first allow for more than the exact ranges, and how often they are widened.
_MARGIN, _ROUNDS = 2.0**-8, 4
_BIAS_BITS = 61


class _Quantised(NamedTuple):
    """`whole` has the integers, and `stored` is the layer that they stand for. A sum is shifted right by `shifts`."""

    whole: Layer
    stored: Layer
    shifts: Bits
    sum_bits: Bits


def fixed_layers(network: Network, target: Target) -> Code:
    labels = labels_of([IDENTITY, *(layer.activation for layer in network.layers)])
    sums = survey(network, [Rounding(FLOAT64)] * len(network.layers), target).sums
    for _ in range(_ROUNDS):
        allowed = [_widened(z) for z in sums]
        functions = {
            sigma: fixed_function(sigma, label, *argument_range(network, allowed, sigma))
            for sigma, label in labels.items()
            if sigma != IDENTITY
        }
        bits, layers, roundings = target.input_bits, list[_Quantised](), []
        for layer, z in zip(network.layers, allowed, strict=True):
            quantised, rounding, bits = _quantised(layer, functions.get(layer.activation), bits, z)
            roundings.append(as_stored(rounding, layer, quantised.stored, None if layers else target))
            layers.append(quantised)
        distance, sums, assumptions = survey(network, roundings, target)
        if all(((a.low <= z.low) & (z.high <= a.high)).all() for a, z in zip(allowed, sums, strict=True)):
            break
    else:
        raise Unbounded("its values are not proved to stay within their fixed-point scales")
    if np.abs(bits).max() > 120:
        raise Unbounded("an output has no fixed-point scale that a float can hold")

    program = lay_out([each.whole for each in layers], in_order=True)
    shifts = np.concatenate([each.shifts for each in layers])
    biases = [int(bias) + (1 << shift >> 1) for bias, shift in zip(program.steps.biases, shifts.tolist(), strict=True)]
    constants = [
        *step_constants(program),
        Constant.of_integers("weights", program.steps.weights if len(program.steps.weights) else [0], "Its weight."),
        Constant.of_integers("biases", biases, "Each step's bias, and half a unit so that the shift rounds.", 8),
        Constant.of_indices("shifts", shifts, "They bring each step's sum to the scale of its neuron."),
        *(each for function in functions.values() for each in function.constants),
    ]
    details = step_details(program, labels) | {"functions": list(functions.values())}
    return Code(
        "layers in fixed point", "fixed_steps", target.box, constants, details, distance.with_float_outputs(),
        program.slots, output_bits=tuple(bits.tolist()), assumptions=assumptions,
    )  # fmt: skip


def _widened(z: Spans) -> Spans:
    margin = _MARGIN * (z.high - z.low) + 2.0**-20 * abs(z).high + 2.0**-80
    return Spans(z.low - margin, z.high + margin)


def _quantised(layer: Layer, function: FixedFunction | None, bits: Bits, z: Spans) -> tuple[_Quantised, Rounding, Bits]:
    """For inputs with so many fraction `bits` and sums within z. Also gives the fraction bits of the values."""
    weight, bends = layer.weight.to_csr(), ~layer.identity
    rows = np.arange(layer.outputs).repeat(np.diff(weight.indptr))
    per_unit = np.ldexp(weight.data, -bits[weight.indices])
    mass = np.bincount(rows, np.abs(per_unit), layer.outputs)
    # The fraction bits of the sum before its shift, and after it.
    wanted = fraction_bits(abs(z).high)
    wide = np.minimum(FIXED_BITS - np.frexp(mass + 2.0**-400)[1], _BIAS_BITS - np.frexp(abs(layer.bias) + 2.0**-400)[1])
    narrow = np.minimum(wanted, wide)
    if function is not None:
        narrow = np.where(bends, function.argument_bits(narrow), narrow)
    wide = np.minimum(wide, narrow + _BIAS_BITS)
    if (wide < narrow).any() or (narrow > wanted).any():
        raise Unbounded(f"the sums before {layer.activation} cancel too much for 64 bits")

    whole, stored, bias = weight.copy(), weight.copy(), np.rint(np.ldexp(layer.bias, wide))
    whole.data = np.rint(np.ldexp(per_unit, wide[rows]))
    stored.data = np.ldexp(whole.data, bits[weight.indices] - wide[rows])
    assert np.bincount(rows, np.abs(whole.data), 1).max() < 2**31 and np.abs(bias).max() <= 2.0**_BIAS_BITS
    whole.eliminate_zeros()
    quantised = _Quantised(
        Layer(whole, bias, layer.activation, identity=layer.identity),
        Layer(stored, np.ldexp(bias, -wide), layer.activation, identity=layer.identity),
        wide - narrow,
        narrow,
    )
    offset = np.where(wide > narrow, np.ldexp(0.5, -narrow), 0.0)
    if function is None:
        return quantised, Rounding(FLOAT64, offset=offset), narrow
    value_bits, error = function.result(narrow)
    return quantised, Rounding(FLOAT64, offset=offset, values=error), np.where(bends, value_bits, narrow)
