"""The steps of an import: find the graph's ends, trace it, and check the result against it."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import scipy

from provenet.core.errors import FileFormatError, ProvenetError
from provenet.formats.agreement import Disturbance, Source, require_agreement
from provenet.formats.onnx.foreign.graph import Graph
from provenet.formats.onnx.foreign.inputs import Input, entry_names, input_notices, read_inputs
from provenet.formats.onnx.foreign.reference import Reference
from provenet.formats.onnx.foreign.schedule import schedule
from provenet.formats.onnx.foreign.source import kept_bytes
from provenet.formats.onnx.foreign.steps import steps_for
from provenet.formats.onnx.foreign.tails import Output, Tail, read_outputs, require_across_classes
from provenet.formats.onnx.foreign.trace import trace
from provenet.formats.stored import LOGITS, Outputs, StoredModel
from provenet.network import Network
from provenet.network.graph_model import GraphModel
from provenet.network.origin import Origin
from provenet.network.origin import Source as KeptSource
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import gradual_underflow

# An input at which roots, logarithms and quotients are likely to be defined.
_PLAIN = 0.5


@gradual_underflow()
def import_onnx(
    model: onnx.ModelProto, folder: Path | None, input_shape: Sequence[int] | None = None, kept: Outputs | None = None
) -> StoredModel:
    """The graph that the model runs, for the `kept` outputs. External data is looked for in `folder` alone."""
    graph = Graph(model, folder, None if kept == LOGITS else kept)
    inputs = read_inputs(graph, input_shape)
    outputs, tail = read_outputs(graph, logits=kept == LOGITS)
    found, notices = None, input_notices(inputs)
    if input_shape is None and (batch := _fixed_batch(inputs)) > 1:
        # Only the graph can tell a batch from an axis of one input: it must treat the rows alike and apart.
        with suppress(ProvenetError):
            found, inputs = _checked(graph, _rows(inputs), outputs, tail, batch), _rows(inputs)
            notices.append(f"the first axis of the input, of length {batch}, is read as a batch")
    if found is None:
        found = _checked(graph, inputs, outputs, tail, batch := 1)
        if input_shape is None and _mixes_open_axis(graph, inputs, outputs):
            notices.append("the open size of the input is read as 1, though the graph does not treat it as a batch")
    is_cut = kept is not None and (kept != LOGITS or bool(tail.nodes))
    shape = None if input_shape is None else tuple(input_shape)
    source = KeptSource(kept_bytes(model, graph, outputs if is_cut else None), shape, batch)
    found = replace(
        found,
        origin=replace(found.origin, source=source),
        input_names=entry_names(inputs),
        output_names=tail.classes if len(tail.classes or ()) == found.outputs else None,
        caveats=(*found.caveats, *tail.caveats(), *notices),
    )
    # Whoever asks for the logits need not be warned of them.
    if kept == LOGITS:
        return StoredModel(found, hash_matches=True, notices=tuple(notices))
    return StoredModel(found, hash_matches=True, set_aside=tail.operators, notices=(*tail.caveats(), *notices))


@gradual_underflow()
def with_layers(model: GraphModel) -> Network:
    """The same model as a chain of layers. It must have its source, and no obstacles."""
    source = model.origin.source
    assert source is not None
    graph = Graph(onnx.ModelProto.FromString(source.onnx), None)
    inputs = read_inputs(graph, source.input_shape)
    rows = _rows(inputs) if source.batch > 1 else inputs
    traced = trace(graph, rows, read_outputs(graph)[0], source.batch, rounds=False)
    layers = tuple(schedule(traced.inputs, traced.outputs))
    network = Network(
        layers,
        input_names=model.input_names,
        output_names=model.output_names,
        input_shape=model.input_shape,
        caveats=model.caveats,
        origin=replace(model.origin, layers=layers),
    )
    require_agreement(network.exact(), lambda points, disturb: model(disturb(points)))
    return network


def _rows(inputs: Sequence[Input]) -> list[Input]:
    return [Input(each.name, (1, *each.shape[1:]), each.shape[1:]) for each in inputs]


def _fixed_batch(inputs: Sequence[Input]) -> int:
    lengths = {each.shape[0] if len(each.shape) > 1 and each.point == each.shape else 1 for each in inputs}
    return lengths.pop() if len(lengths) == 1 else 1


def _mixes_open_axis(graph: Graph, inputs: Sequence[Input], outputs: Sequence[Output]) -> bool:
    """Whether, with the open size at 2, NaN in either half reaches every output, as it would not in a batch."""
    if all(each.open_axis is None for each in inputs):
        return False
    # Many graphs declare an open size and yet run only with 1. The evaluator has no exception of its own.
    with suppress(Exception), warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        reference = Reference(graph, [output.name for output in outputs])

        def is_undefined(*fillers: float) -> bool:
            feeds = {
                each.name: np.full(each.shape, _PLAIN)
                if each.open_axis is None
                else np.concatenate([np.full(each.shape, filler) for filler in fillers], each.open_axis)
                for each in inputs
            }
            return all(np.isnan(values).all() for values in reference(feeds, np.asarray))

        return (is_undefined(_PLAIN, np.nan) or is_undefined(np.nan, _PLAIN)) and not is_undefined(_PLAIN, _PLAIN)
    return False


def _checked(graph: Graph, inputs: Sequence[Input], outputs: Sequence[Output], tail: Tail, batch: int) -> GraphModel:
    traced = trace(graph, inputs, outputs, batch, rounds=True)
    with np.errstate(all="ignore"):
        origin = Origin(traced=steps_for(traced.inputs, traced.outputs, traced.silenced))
    shape = inputs[0].point if len(inputs) == 1 else None
    network = GraphModel(traced.inputs.size, origin, input_shape=shape, caveats=tuple(traced.caveats))
    starts = np.cumsum([math.prod(each.shape) for each in inputs])[:-1]

    def feeds(points: Floats) -> dict[str, Floats]:
        parts = zip(inputs, np.split(points, starts, axis=1), strict=True)
        return {each.name: x.reshape(each.shape if batch == 1 else (batch, *each.point)) for each, x in parts}

    def run(reference: Reference, points: Floats, disturb: Disturbance) -> Floats:
        columns = []
        for output, values in zip(outputs, reference(feeds(points), disturb), strict=True):
            scores = np.hstack([np.zeros((batch, int(output.binary))), values.reshape(batch, -1)])
            columns.append(scipy.special.softmax(scores, axis=1) if output.squashed else scores)
        return np.hstack(columns)

    def source(points: Floats, disturb: Disturbance) -> Floats:
        with _evaluating():
            return np.vstack([run(whole, rows, disturb) for rows in np.split(points, len(points) // batch)])

    with _evaluating():
        reference = Reference(graph, [node.input[0] for node in tail.comparisons])
        precision = (whole := Reference(graph, [output.name for output in outputs])).precision
        scores = reference(feeds(np.zeros((batch, network.inputs))), np.asarray)
    is_batched = batch > 1 or any(each.open_axis is not None for each in inputs)
    for node, values in zip(tail.comparisons, scores, strict=True):
        require_across_classes(graph, node, values.shape, batch if is_batched else None, kept=node in tail.kept)
    require_agreement(network, source, precision=precision, batch=batch)
    if batch > 1:
        _require_rows_apart(source, batch, network.inputs)
    return network


@contextmanager
def _evaluating() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            yield
    # The evaluator has no exception of its own.
    except Exception as error:
        reason = " ".join(str(error).split())[:200]
        raise FileFormatError(f"its import cannot be checked, as ONNX's own evaluator fails: {reason}") from error


def _require_rows_apart(source: Source, batch: int, inputs: int) -> None:
    """NaN shows a path from one row to another even where an inactive neuron hides it from sampling."""
    is_defined = ~np.isnan(source(np.full((batch, inputs), _PLAIN), np.asarray))
    for row in (0, -1):
        points = np.full((batch, inputs), np.nan)
        points[row] = _PLAIN
        if (np.isnan(source(points, np.asarray)[row]) & is_defined[row]).any():
            raise FileFormatError("the rows of its input are not a batch")
