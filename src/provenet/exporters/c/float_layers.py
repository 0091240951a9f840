"""A network's layers in floating point: as statements, as dense matrices, or as a list of sparse steps."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from provenet.exporters.c.arithmetic import Real, Unbounded, body_type
from provenet.exporters.c.code import Code, Constant, Target
from provenet.exporters.c.float_activations import AS_IN_RUNTIMES, Function, function_for, labels_of, needs_range
from provenet.exporters.c.steps import step_constants, step_details
from provenet.exporters.c.survey import as_stored, survey
from provenet.network import Layer, Network
from provenet.network.activations import Activation
from provenet.network.evaluate.program import lay_out
from provenet.network.rounding import FLOAT64, Rounding, of_layer
from provenet.numerics.spans import Spans

# Up to these sizes, each neuron is a statement. Loops would be slower on a microcontroller, and harder to read.
_WRITTEN_WEIGHTS, _WRITTEN_NEURONS = 160, 64
_DENSE_DEPTH = 24
# An activation's table reaches this much beyond its exact arguments, for the rounding on the way there.
_MARGIN = 1 / 64


def runs_as_proved(network: Network) -> bool:
    return all(layer.activation.name in AS_IN_RUNTIMES for layer in network.layers)


def float_layers(network: Network, target: Target, *, is_covered: bool = False) -> Code:
    """If the code `is_covered` by the network's certificate, the weights stay as they are and nothing is bounded."""
    real = body_type(target.precision)
    layers = network.layers if is_covered else [_in_type(layer, real) for layer in network.layers]
    functions = _functions(network, real, target)
    distance, assumptions = None, tuple[str, ...]()
    if not is_covered:
        roundings = []
        for index, (layer, stored) in enumerate(zip(network.layers, layers, strict=True)):
            own = replace(of_layer(stored, real.precision), values=functions[layer.activation].error, trusted=())
            roundings.append(as_stored(own, layer, stored, None if index else target))
        distance, sums, assumptions = survey(network, roundings, target)
        for sigma, function in functions.items():
            low, high = argument_range(network, sums, sigma)
            if needs_range(sigma) and not function.low <= low <= high <= function.high:
                raise Unbounded(f"rounding may take the arguments of {sigma} out of its table")
        distance = distance.with_float_outputs() if target.precision == "float32-io" else distance

    neurons, entries = sum(layer.outputs for layer in layers), sum(layer.outputs * layer.inputs for layer in layers)
    if network.size <= _WRITTEN_WEIGHTS and neurons <= _WRITTEN_NEURONS:
        form = _statements
    elif entries <= 2 * network.size and len(layers) <= _DENSE_DEPTH and not any(x.identity.any() for x in layers):
        form = _matrices
    else:
        form = _steps
    code = form(layers, functions, real, target)
    applied = {layer.activation for layer in layers if form is _steps or not layer.identity.all()}
    used = [function for sigma, function in functions.items() if sigma in applied and function.kind != "identity"]
    return replace(
        code,
        constants=[*code.constants, *(each for function in used for each in function.constants)],
        details=code.details | {"functions": used},
        distance=distance,
        assumptions=assumptions,
    )


def argument_range(network: Network, sums: Sequence[Spans], sigma: Activation) -> tuple[float, float]:
    """Of all neurons that apply this activation."""
    spans = [(z, ~layer.identity) for layer, z in zip(network.layers, sums, strict=False) if layer.activation == sigma]
    ends = np.concatenate([end[bends] for z, bends in spans for end in (z.low, z.high)])
    return (float(ends.min()), float(ends.max())) if len(ends) else (0.0, 0.0)


def _in_type(layer: Layer, real: Real) -> Layer:
    weight = layer.weight.to_csr().copy()
    weight.data = real.stored(weight.data)
    weight.eliminate_zeros()
    return Layer(weight, real.stored(layer.bias), layer.activation, identity=layer.identity)


def _functions(network: Network, real: Real, target: Target) -> dict[Activation, Function]:
    labels, functions = labels_of([layer.activation for layer in network.layers]), {}
    sums = (
        survey(network, [Rounding(FLOAT64)] * len(network.layers), target).sums if any(map(needs_range, labels)) else []
    )
    for sigma, label in labels.items():
        low, high = argument_range(network, sums, sigma) if needs_range(sigma) else (0.0, 0.0)
        margin = _MARGIN * (high - low) + 2.0**-12 * max(-low, high) + 2.0**-60
        functions[sigma] = function_for(sigma, label, real, low - margin, high + margin)
    return functions


def _statements(layers: Sequence[Layer], functions: Mapping[Activation, Function], real: Real, target: Target) -> Code:
    written, numbers = [], 0
    for layer in layers:
        label, neurons = functions[layer.activation].label, []
        for row, bias, skips in zip(layer.weight.to_dense().tolist(), layer.bias.tolist(), layer.identity, strict=True):
            terms = [(weight, source) for source, weight in enumerate(row) if weight]
            neurons.append({"bias": bias, "terms": terms, "function": None if skips or label == "identity" else label})
            numbers += bool(bias) + sum(abs(weight) != 1 for weight, _ in terms)
        written.append({"activation": layer.activation.name, "neurons": neurons})
    values = layers[0].inputs + sum(layer.outputs for layer in layers)
    form = "a statement for each neuron"
    return Code(form, "statements", target.box, [], {"layers": written}, None, values, numbers * real.size)


def _matrices(layers: Sequence[Layer], functions: Mapping[Activation, Function], real: Real, target: Target) -> Code:
    constants: list[Constant] = []
    written: list[dict[str, Any]] = []
    for number, layer in enumerate(layers, 1):
        remark = f"Layer {number}: for each of its {layer.inputs} inputs, the weights to its {layer.outputs} neurons."
        constants.append(Constant.of_reals(f"weights{number}", layer.weight.to_dense().T, real, remark))
        constants.append(Constant.of_reals(f"biases{number}", layer.bias, real, ""))
        label = functions[layer.activation].label
        written.append({"inputs": layer.inputs, "outputs": layer.outputs, "function": label != "identity" and label})
    widths = [layers[0].inputs, *(layer.outputs for layer in layers)]
    banks = max(widths[0::2]), max(widths[1::2])
    return Code(
        "dense layers", "matrices", target.box, constants, {"layers": written, "banks": banks}, None, sum(banks)
    )


def _steps(layers: Sequence[Layer], functions: Mapping[Activation, Function], real: Real, target: Target) -> Code:
    program = lay_out(layers)
    weights = program.steps.weights if len(program.steps.weights) else np.zeros(1)
    constants = [
        *step_constants(program),
        Constant.of_reals("weights", weights, real, "Its weight."),
        Constant.of_reals("biases", program.steps.biases, real, "Each step's bias."),
    ]
    details = step_details(program, {sigma: function.label for sigma, function in functions.items()})
    return Code("sparse layers", "steps", target.box, constants, details, None, program.slots)
