"""The models that a property speaks of: matched with its declarations, and joined into one."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from provenet.core.errors import ProvenetError
from provenet.core.property import Interface, Property, Tensor
from provenet.core.text import counted, listed
from provenet.formats.layered import with_outputs
from provenet.network import Layer, Network
from provenet.network.graph_model import GraphModel
from provenet.network.origin import Origin, Step

Loaded = Network | GraphModel


class Subject(NamedTuple):
    """`model` has the property's inputs and outputs. `tensors` are the declared ones, with their defaults."""

    model: Loaded
    tensors: tuple[Tensor, ...] = ()
    notes: tuple[str, ...] = ()


def subject_of(prop: Property, models: Loaded | Mapping[str, Loaded]) -> Subject:
    if not prop.networks:
        if isinstance(models, Mapping) and len(models) != 1:
            raise ProvenetError(f"the property declares no networks by name, so it takes one, not {len(models)}")
        model = next(iter(models.values())) if isinstance(models, Mapping) else models
        if (prop.inputs, prop.outputs) != (model.inputs, model.outputs):
            raise ProvenetError(
                f"the property has {prop.inputs:,} inputs and {prop.outputs:,} outputs, "
                f"but the network has {model.inputs:,} and {model.outputs:,}"
            )
        return Subject(model)
    named = _by_name(prop.networks, models)
    parts = [_matched(network, named[network.equal_to or network.name]) for network in prop.networks]
    if len(parts) == 1:
        return parts[0]
    assert prop.variables is not None
    return Subject(
        _side_by_side([part.model for part in parts], np.array(prop.variables)),
        tuple(tensor for part in parts for tensor in part.tensors),
        tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def _by_name(networks: Sequence[Interface], models: Loaded | Mapping[str, Loaded]) -> Mapping[str, Loaded]:
    needed = [network.name for network in networks if network.equal_to is None]
    if not isinstance(models, Mapping):
        if len(needed) > 1:
            raise ProvenetError(f"the property declares the networks {listed(needed)}; give each a model by its name")
        return {needed[0]: models}
    if strangers := [name for name in models if all(name != network.name for network in networks)]:
        raise ProvenetError(f"the property declares no network {listed(strangers)}, only {listed(needed)}")
    if missing := [name for name in needed if name not in models]:
        raise ProvenetError(f"no model is given for the network {listed(missing)}")
    # The competition's lists name the file twice.
    for name, twin in ((network.name, network.equal_to) for network in networks if network.name in models):
        if twin is not None and models[name] is not models[twin] and models[name] != models[twin]:
            raise ProvenetError(f"the network {name} is declared equal to {twin}, but is given another model")
    return models


def _matched(network: Interface, model: Loaded) -> Subject:
    source = model.origin.source if model.origin else None
    if source is None:
        _require_layers_to_match(network, model)
        return Subject(model, network.tensors, _type_notes(network, model))
    from provenet.formats.onnx.signature import Signature

    signature, declared = Signature(source), [each for each in network.tensors if each.role == "output"]
    _require_tensors(network, "input", network.inputs, signature.inputs)
    _require_tensors(network, "output", declared, outputs := signature.outputs)
    if hidden := [each for each in network.tensors if each.role == "hidden"]:
        for tensor in hidden:
            if not signature.computes(tensor.onnx_name or ""):
                raise ProvenetError(f"the model of {network.name} computes no tensor {tensor.onnx_name!r}")
        ports = iter(outputs)
        names = [str(each.onnx_name) if each.role == "hidden" else next(ports).name for each in network.outputs]
        model = with_outputs(model, tuple(names)).model
        assert model.origin is not None and model.origin.source is not None
        _require_tensors(network, "hidden or output", network.outputs, Signature(model.origin.source).outputs)
    _require_sizes(network, model)
    defaults = iter(signature.defaults if any(each.initialized for each in network.tensors) else ())

    def with_default(tensor: Tensor) -> Tensor:
        for values in defaults:
            if _same_shape(values.shape, tensor.shape):
                return replace(tensor, default=tuple(values.ravel().tolist()))
        raise _no_default(network, tensor)

    tensors = tuple(with_default(each) if each.initialized else each for each in network.tensors)
    return Subject(model, tensors, _type_notes(network, model))


def _require_layers_to_match(network: Interface, model: Loaded) -> None:
    for tensor in network.tensors:
        if tensor.role == "hidden":
            raise ProvenetError(f"{tensor.name} is a hidden tensor, and only an imported model has named ones")
        if tensor.initialized:
            raise _no_default(network, tensor)
    _require_tensors(network, "input", network.inputs, [("", (1, *(model.input_shape or (model.inputs,))))])
    _require_tensors(network, "output", network.outputs, [("", (1, model.outputs))])


def _require_tensors(
    network: Interface, side: str, declared: Sequence[Tensor], found: Sequence[tuple[str, tuple[int, ...]]]
) -> None:
    if len(declared) != len(found):
        shapes = ", ".join(f"{name} {list(shape)}".strip() for name, shape in found[:10])
        cure = ". An input with a default value is declared `initialized`, or left out"
        raise ProvenetError(
            f"{network.name} is declared with {counted(len(declared), f'{side} tensor')}, but its model has "
            f"{len(found)}: {shapes}" + cure * (side == "input" and len(declared) > len(found))
        )
    for tensor, (name, shape) in zip(declared, found, strict=True):
        if len(found) > 1 and tensor.onnx_name not in (None, name):
            raise ProvenetError(
                f"{tensor.name} is called {tensor.onnx_name!r}, but stands in the place of {name!r}; declare the "
                "tensors in the model's order"
            )
        if not _same_shape(tensor.shape, shape):
            raise ProvenetError(
                f"{tensor.name} is declared with the shape {list(tensor.shape)}, but in the model it has {list(shape)}"
            )


def _require_sizes(network: Interface, model: Loaded) -> None:
    sizes = [sum(math.prod(each.shape) for each in side) for side in (network.inputs, network.outputs)]
    if sizes != [model.inputs, model.outputs]:
        raise ProvenetError(
            f"{network.name} is declared with {sizes[0]:,} inputs and {sizes[1]:,} outputs, but its model has "
            f"{model.inputs:,} and {model.outputs:,}"
        )


def _same_shape(first: Sequence[int], second: Sequence[int]) -> bool:
    """Axes of length 1 move no entry, and the competition's files leave them out."""
    return [length for length in first if length != 1] == [length for length in second if length != 1]


def _no_default(network: Interface, tensor: Tensor) -> ProvenetError:
    return ProvenetError(
        f"{tensor.name} is declared initialized, but the model of {network.name} has no input of the shape "
        f"{list(tensor.shape)} with a default value"
    )


def _type_notes(network: Interface, model: Loaded) -> tuple[str, ...]:
    types = {each.element_type for each in network.tensors if not each.initialized} - {"real"}
    runs_in = model.origin.precisions if model.origin else ()
    other = f", and the model does not run in {' or '.join(sorted(types - {*runs_in}))}"
    note = f"the property declares {' and '.join(sorted(types))}, but its own numbers and sums are taken exactly"
    return (note + other * (not types <= {*runs_in}),) if types else ()


def _side_by_side(models: Sequence[Loaded], variables: NDArray[np.int64]) -> GraphModel:
    """Each model reads its own run of `variables`."""
    inputs, steps, lasts = int(variables.max()) + 1, list[Step](), []
    for model, own in zip(models, np.split(variables, np.cumsum([each.inputs for each in models])[:-1]), strict=True):
        steps.append(Step(Layer(sparse.eye_array(inputs, format="csr")[own], None, "identity"), (-1,)))
        start = len(steps)
        steps += [step._replace(sources=tuple(start + each for each in step.sources)) for step in _steps_of(model)]
        lasts.append(len(steps) - 1)
    steps.append(Step(Layer(sparse.eye_array(sum(each.outputs for each in models)), None, "identity"), tuple(lasts)))
    caveats = dict.fromkeys(caveat for model in models for caveat in model.caveats)
    return GraphModel(inputs, Origin(traced=tuple(steps)), caveats=tuple(caveats))


def _steps_of(model: Loaded) -> Sequence[Step]:
    if model.origin is not None:
        return model.origin.steps
    assert isinstance(model, Network)
    return [Step(layer, (index - 1,)) for index, layer in enumerate(model.layers)]
