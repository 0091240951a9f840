"""The steps of an import: find the graph's ends, trace it, and check the network against it."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx

from provenet.core.errors import FileFormatError, ProvenetError
from provenet.formats.agreement import Disturbance, Source, require_agreement
from provenet.formats.onnx.foreign.graph import Graph
from provenet.formats.onnx.foreign.inputs import Input, entry_names, input_notices, read_inputs
from provenet.formats.onnx.foreign.reference import Reference
from provenet.formats.onnx.foreign.tails import Output, Tail, read_outputs, require_across_classes
from provenet.formats.onnx.foreign.trace import trace
from provenet.formats.stored import StoredModel
from provenet.network import Network
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import gradual_underflow


@gradual_underflow()
def import_onnx(model: onnx.ModelProto, folder: Path | None, input_shape: Sequence[int] | None = None) -> StoredModel:
    """The network that the graph computes. External data is looked for in `folder` alone."""
    graph = Graph(model, folder)
    inputs = read_inputs(graph, input_shape)
    outputs, tail = read_outputs(graph)
    network, notices = None, tail.caveats() + input_notices(inputs)
    if input_shape is None and (batch := _fixed_batch(inputs)) > 1:
        # Only the graph can tell a batch from an axis of one input: it must treat the rows alike and apart.
        with suppress(ProvenetError):
            rows = [Input(each.name, (1, *each.shape[1:]), each.shape[1:]) for each in inputs]
            network, inputs = _checked(graph, rows, outputs, tail, batch), rows
            notices.append(f"the first axis of the input, of length {batch}, is read as a batch")
    if network is None:
        network = _checked(graph, inputs, outputs, tail, batch=1)
        if input_shape is None and _mixes_open_axis(graph, inputs, outputs):
            notices.append("the open size of the input is read as 1, though the graph does not treat it as a batch")
    network = replace(
        network,
        input_names=entry_names(inputs),
        output_names=tail.classes if len(tail.classes or ()) == network.outputs else None,
        caveats=(*network.caveats, *notices),
    )
    return StoredModel(network, hash_matches=True, set_aside=tail.operators, notices=tuple(notices))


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
        for fillers in ((0.0, np.nan), (np.nan, 0.0)):
            feeds = {
                each.name: np.zeros(each.shape)
                if each.open_axis is None
                else np.concatenate([np.full(each.shape, filler) for filler in fillers], each.open_axis)
                for each in inputs
            }
            if all(np.isnan(values).all() for values in reference(feeds, np.asarray)):
                return True
    return False


def _checked(graph: Graph, inputs: Sequence[Input], outputs: Sequence[Output], tail: Tail, batch: int) -> Network:
    network = trace(graph, inputs, outputs, batch)
    starts = np.cumsum([math.prod(each.shape) for each in inputs])[:-1]

    def feeds(points: Floats) -> dict[str, Floats]:
        parts = zip(inputs, np.split(points, starts, axis=1), strict=True)
        return {each.name: x.reshape(each.shape if batch == 1 else (batch, *each.point)) for each, x in parts}

    def run(reference: Reference, points: Floats, disturb: Disturbance) -> Floats:
        columns = []
        for output, values in zip(outputs, reference(feeds(points), disturb), strict=True):
            columns += [np.zeros((batch, 1))] * output.binary + [values.reshape(batch, -1)]
        return np.hstack(columns)

    def source(points: Floats, disturb: Disturbance) -> Floats:
        with _evaluating():
            reference = Reference(graph, [output.name for output in outputs])
            return np.vstack([run(reference, rows, disturb) for rows in np.split(points, len(points) // batch)])

    with _evaluating():
        reference = Reference(graph, [node.input[0] for node in tail.comparisons])
        scores = reference(feeds(np.zeros((batch, network.inputs))), np.asarray)
    is_batched = batch > 1 or any(each.open_axis is not None for each in inputs)
    for node, values in zip(tail.comparisons, scores, strict=True):
        require_across_classes(graph, node, values.shape, batch if is_batched else None)
    require_agreement(network, source, batch=batch)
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
    for row in (0, -1):
        points = np.full((batch, inputs), np.nan)
        points[row] = 0
        if np.isnan(source(points, np.asarray)[row]).any():
            raise FileFormatError("the rows of its input are not a batch")
