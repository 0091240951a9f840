"""The logits of a model that ends in a Softmax, on which its classes are compared."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from provenet.core.options import Arithmetic
from provenet.graph.builder import Builder, graph_of
from provenet.graph.graph import INPUT, Graph
from provenet.graph.softmax import lower_softmax, with_ties
from provenet.network import Layer, Network
from provenet.network.graph_model import GraphModel
from provenet.network.rounding import Precision, Rounding
from provenet.network.softmax import Softmax
from provenet.numerics.devices.device import Device


def ending_of(model: Network | GraphModel) -> Softmax | None:
    return model.ending if isinstance(model, GraphModel) else None


def ending_precision(model: GraphModel, arithmetic: Arithmetic) -> Precision | None:
    """That of the final Softmax, if its rounding is to be covered."""
    rounding = model.origin.steps[-1].rounding
    return rounding.precision if rounding is not None and arithmetic == "model" else None


def graph_of_scores(model: Network | GraphModel, device: Device, arithmetic: Arithmetic, depth: float = 0.0) -> Graph:
    """The outputs, or for a final Softmax the logits with the margin in which its rounding may tie or swap them.

    The margin serves classes whose logits are within `depth` of the largest; 0 is enough to tell which class wins.
    """
    if not isinstance(model, GraphModel) or model.ending is None:
        return graph_of(model, device, arithmetic)
    graph, precision = graph_of(model.before_ending(), device, arithmetic), ending_precision(model, arithmetic)
    if precision is None:
        return graph
    *nodes, last = graph.nodes
    if last.rounding is not None and last.rounding.precision == precision:
        return replace(graph, nodes=(*nodes, last.rounded_as(with_ties(last.rounding, model.ending, depth))))
    build = Builder(graph.inputs)
    return build.finish(_tied(build, build.graph(graph, INPUT), model.ending, precision, depth), device=device)


def graph_of_both(model: GraphModel, device: Device, arithmetic: Arithmetic, depth: float) -> Graph:
    """Those scores, and after them the model's own outputs."""
    assert model.ending is not None
    build, precision = Builder(model.inputs), ending_precision(model, arithmetic)
    logits = build.graph(graph_of(model.before_ending(), device, arithmetic), INPUT)
    scores = logits if precision is None else _tied(build, logits, model.ending, precision, depth)
    outputs = lower_softmax(build, model.ending, np.arange(model.outputs), [logits], precision)
    return build.finish(scores, outputs, device=device)


def _tied(build: Builder, logits: int, rule: Softmax, precision: Precision, depth: float) -> int:
    copy = build.layer(Layer(sparse.eye_array(rule.classes), None, "identity"), logits)
    return build.rounds(copy, with_ties(Rounding(precision, precision.unit, None, precision.tiny), rule, depth))
