"""Domains on which an operand may leave its operator's domain. The model has no value there, so no proof can hold."""

import numpy as np

from provenet.analyze.bounds.relaxation import Relaxation
from provenet.analyze.search.question import Question
from provenet.graph.operations import SmoothOperation

_SAMPLES = 256
_NUMBERS_AT_ONCE = 2**21


def first_undefined(root: list[Relaxation]) -> int | None:
    """The first node whose bounds leave its domain while all before it are finite."""
    for index, layer in enumerate(root):
        if not np.isfinite(layer.slack).all():
            break
        if (undefined := layer.undefined()) is not None and undefined.any():
            return index
    return None


def seen_undefined(question: Question, index: int) -> bool:
    """Whether that shows already between the operand's values at sampled points, and is no fault of the bounds."""
    graph, domain, rng = question.graph, question.domain, np.random.default_rng(0)
    shares = rng.random((int(np.clip(_NUMBERS_AT_ONCE // graph.neurons, 4, _SAMPLES)), graph.inputs))
    shares[::2], shares[0], shares[1], shares[2] = shares[::2].round(), 0, 0.5, 1
    node, points = graph.nodes[index], domain.project(domain.lower * (1 - shares) + domain.upper * shares)
    assert isinstance(node, SmoothOperation)
    operands = graph.evaluate(points)[1][index]
    return not np.isfinite(node.operator.range([operands.min(axis=0)], [operands.max(axis=0)])).all()


def obstacle(question: Question, index: int) -> str:
    node = question.graph.nodes[index]
    assert isinstance(node, SmoothOperation)
    if node.operator.name == "reciprocal":
        return "the model may divide by zero in the box"
    return f"the model's {node.operator.name} may have no finite value somewhere in the box"
