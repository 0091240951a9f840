"""What a graph has that no rule reads. The walk goes on past each such node, so that one refusal lists them all."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from provenet.core.errors import FileFormatError
from provenet.core.text import first_few
from provenet.formats.onnx.foreign.graph import Graph
from provenet.formats.onnx.foreign.inputs import Input
from provenet.formats.onnx.foreign.node import Caveat
from provenet.formats.onnx.foreign.reference import values_in

_NAMED_NODES = 3


class Refusal(NamedTuple):
    """A value that no rule gives. It is a fault only if no later node makes an activation of it."""

    reasons: tuple[Caveat, ...]


class Faults:
    def __init__(self, graph: Graph, inputs: Sequence[Input], outputs: Sequence[str]) -> None:
        self.found: dict[Caveat, None] = {}
        self._graph, self._inputs, self._outputs = graph, inputs, outputs
        self._samples: Mapping[str, Any] | None = None

    def add(self, refusal: Refusal) -> None:
        self.found |= dict.fromkeys(refusal.reasons)

    def sample(self, name: str) -> Any:
        """The value at one point, by whose shape the walk can go on, or None if even that is not known."""
        if self._samples is None:
            feeds = {each.name: np.zeros(each.shape) for each in self._inputs}
            self._samples = values_in(self._graph, self._outputs, feeds)
        return self._samples.get(name)

    def require_none(self) -> None:
        nodes: dict[tuple[str, str], list[str]] = {}
        for operator, node, predicate in self.found:
            nodes.setdefault((operator, predicate), []).append(repr(node))
        sentences = [
            f"the {operator} node {names[0]} {predicate}"
            + f" (likewise {first_few(names[1:], _NAMED_NODES - 1)})" * (len(names) > 1)
            for (operator, predicate), names in nodes.items()
        ]
        if sentences:
            raise FileFormatError("; ".join(sentences))
