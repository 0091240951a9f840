"""An imported model as a chain of layers, which is built only for what needs one."""

from dataclasses import replace

from provenet.core.errors import LimitError
from provenet.core.warn import warn
from provenet.formats.stored import LOGITS, Outputs, StoredModel
from provenet.network import Network
from provenet.network.graph_model import GraphModel


def in_layers(model: Network | GraphModel) -> Network:
    """The model's layers, or with a warning those before its final Softmax."""
    if isinstance(model, Network):
        return model
    if model.origin.source is None or model.before_ending().obstacles:
        raise model.lacks_layers("what was asked")
    if model.ending is not None:
        warn(f"the model ends in a {model.ending.name}, and what needs layers works on its logits")
        logits = with_outputs(model, LOGITS).model
        assert isinstance(logits, GraphModel)
        # A Softmax that is followed by more than a change of shape cannot be taken off.
        if logits.obstacles:
            raise logits.lacks_layers("what was asked")
        model = logits
    from provenet.formats.onnx.foreign import with_layers

    return with_layers(model)


def in_layers_if_any(model: Network | GraphModel) -> Network | GraphModel:
    """The same outputs: a `Network`, if layers can give them within the limits."""
    if isinstance(model, Network) or model.obstacles or model.origin.source is None:
        return model
    try:
        return in_layers(model)
    except LimitError as error:
        warn(f"the model has only its graph, since in layers {error}")
        return model


def with_outputs(model: Network | GraphModel, outputs: Outputs) -> StoredModel:
    """An imported model, read again from its source for other outputs."""
    import onnx

    from provenet.formats.onnx.foreign import import_onnx

    assert model.origin is not None and model.origin.source is not None
    source = model.origin.source
    stored = import_onnx(onnx.ModelProto.FromString(source.onnx), None, source.input_shape, outputs)
    found = stored.model
    names = model.output_names if outputs == LOGITS and model.outputs == found.outputs else found.output_names
    if model.inputs == found.inputs:
        found = replace(found, input_names=model.input_names, input_shape=model.input_shape)
    return StoredModel(replace(found, output_names=names, caveats=(*model.caveats, *found.caveats)), hash_matches=True)
