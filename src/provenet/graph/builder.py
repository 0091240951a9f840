"""Making a graph node by node, and lowering a network to one."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from provenet.core.errors import ProvenetError
from provenet.core.options import Arithmetic
from provenet.graph.composites import lower_composite
from provenet.graph.graph import INPUT, Graph
from provenet.graph.node import Node
from provenet.graph.operations import SharedOperands, SignKeeping, SmoothOperation, operation
from provenet.graph.signs import keeps_sign, never_negative
from provenet.graph.softmax import lower_softmax
from provenet.network import Layer, MaxPool, Network
from provenet.network.graph_model import GraphModel
from provenet.network.origin import Step
from provenet.network.rounding import Rounding
from provenet.network.softmax import Softmax
from provenet.numerics.array_types import Marks
from provenet.numerics.devices.device import CPU, Device
from provenet.operators.multivariate import max_pool
from provenet.operators.multivariate.base import Composite, PiecewiseLinear, Smooth
from provenet.operators.multivariate.curves import Curve
from provenet.operators.multivariate.maximum import Maximum

# Operands that are read so many times each get a node of their own, unless they are few.
_WORTH_SHARING, _FEW_OPERANDS = 2, 64


class Builder:
    """A value is a flat vector, known by a number: `INPUT`, or what a method returned.

    >>> from provenet.operators.multivariate.product import Product
    >>> build = Builder(inputs=1)
    >>> square = build.apply(Product(), INPUT, INPUT)
    >>> build.finish(build.sum([square, INPUT], [1, -1]))(np.array([[3.0]]))
    array([[6.]])
    """

    def __init__(self, inputs: int) -> None:
        self._lengths = {INPUT: inputs}
        self._nodes: list[Node] = []
        self._sources: list[tuple[int, ...]] = []
        self._caveats: list[str] = []
        self._signs = {INPUT: np.zeros(inputs, bool)}

    def layer(self, layer: Layer, *sources: int) -> int:
        """A layer or a pooling of the sources, side by side."""
        if not isinstance(layer, MaxPool):
            return self._add(Node(layer), sources)
        self._require_inputs(layer.inputs, sources)
        for pairs in max_pool.rounds(layer.windows):
            sources = (self.apply_at(Maximum(), pairs, *sources),)
        return sources[0]

    def apply(self, operator: PiecewiseLinear | Smooth, *operands: int) -> int:
        """The operator, entry by entry."""
        arity = operator.arity if isinstance(operator, Smooth) else len(operator.terms[0].weights)
        if len(operands) != arity:
            raise ProvenetError(f"{type(operator).__name__} takes {arity} operands, not {len(operands)}")
        return self.apply_at(operator, np.arange(arity * self._common_length(operands)), *operands)

    def apply_at(self, operator: PiecewiseLinear | Smooth, places: NDArray[np.int64], *sources: int) -> int:
        """The operator, with a row of `places` for each operand among the sources side by side."""
        distinct, among = np.unique(places, return_inverse=True)
        shared = isinstance(operator, Smooth) and places.size >= _WORTH_SHARING * len(distinct) + _FEW_OPERANDS
        if shared:
            copies = SharedOperands(Layer(self.picking(distinct, *sources), None, "identity"))
            places, sources = among, (self._add(copies, sources),)
        node = operation(operator, self.picking(places, *sources), shared)
        if isinstance(node, SmoothOperation) and isinstance(operator, Curve) and operator.domain[0] == 0:
            node.least[self._never_negative(sources)[places.ravel()]] = 0.0
        return self._add(node, sources)

    def picking(self, places: NDArray[np.int64], *sources: int) -> sparse.csr_array:
        """A row for each place, which picks that value from the sources side by side."""
        shape = places.size, sum(map(self.length, sources))
        return sparse.csr_array((np.ones(places.size), (np.arange(places.size), places.ravel())), shape)

    def node(self, node: Node, *sources: int) -> int:
        return self._add(node, sources)

    def sum(self, terms: Sequence[int], weights: Sequence[float] | None = None) -> int:
        unit = sparse.eye_array(self._common_length(terms))
        weight = sparse.hstack([each * unit for each in weights or [1.0] * len(terms)])
        return self.layer(Layer(weight, None, "identity"), *terms)

    def graph(self, graph: Graph, *sources: int) -> int:
        """A whole graph, with the sources side by side as its inputs."""
        self._caveats += graph.caveats
        places = {INPUT: sources}
        for index, (node, own) in enumerate(zip(graph.nodes, graph.sources, strict=True)):
            places[index] = (self._add(node, tuple(place for each in own for place in places[each])),)
        return len(self._nodes) - 1

    def rounds(self, value: int, rounding: Rounding | None) -> int:
        """Let the node of this value stand for a runtime's version of it, within `rounding`."""
        if rounding is None:
            return value
        if value == INPUT or self._nodes[value].rounding is not None:
            raise ProvenetError("only a node without a rounding can be given one")
        self._nodes[value] = self._nodes[value].rounded_as(rounding)
        return value

    def length(self, value: int) -> int:
        return self._lengths[value]

    def finish(self, *outputs: int, caveats: tuple[str, ...] = (), device: Device = CPU) -> Graph:
        """The graph whose outputs are these values, side by side. `caveats` are what it rests on."""
        last = self._nodes[-1] if self._nodes else None
        if outputs != (len(self._nodes) - 1,) or type(last) is not Node or last.bends.any():
            self.layer(
                Layer(sparse.eye_array(sum(self._lengths[each] for each in outputs)), None, "identity"), *outputs
            )
        caveats = tuple(dict.fromkeys([*self._caveats, *caveats]))
        return Graph.of(self._lengths[INPUT], self._nodes, self._sources, caveats, device)

    def _never_negative(self, sources: Sequence[int]) -> Marks:
        """It also lets copies of the inputs keep their signs, which only a box can tell."""
        for index in range(len(self._signs) - 1, len(self._nodes)):
            self._signs[index] = never_negative(self._nodes[index], [self._signs[s] for s in self._sources[index]])
        for index in set(sources) - {INPUT}:
            if type(node := self._nodes[index]) is Node and not node.bends.any() and keeps_sign(node).all():
                self._nodes[index] = SignKeeping(node.layer).rounded_as(node.rounding)
        return np.concatenate([self._signs[source] for source in sources])

    def _require_inputs(self, inputs: int, sources: tuple[int, ...]) -> None:
        if (given := sum(self._lengths[source] for source in sources)) != inputs:
            raise ProvenetError(f"a node with {inputs:,} inputs cannot read {given:,} values")

    def _add(self, node: Node, sources: tuple[int, ...]) -> int:
        self._require_inputs(node.inputs, sources)
        self._lengths[len(self._nodes)] = node.outputs
        self._nodes.append(node)
        self._sources.append(sources)
        return len(self._nodes) - 1

    def _common_length(self, values: Sequence[int]) -> int:
        if len(lengths := {self._lengths[value] for value in values}) != 1:
            raise ProvenetError(f"the operands must have one length, not {sorted(lengths)}")
        return lengths.pop()


def graph_of(network: Network | GraphModel, device: Device = CPU, arithmetic: Arithmetic = "exact") -> Graph:
    """The same function, exactly: the graph that the network came from, or else its layers in turn.

    A layer is one node, and a pooling one for each round of its tournament. With the `arithmetic` "model", the
    nodes of a model that runs in floats carry its rounding, and bounds on the graph hold for the runtime too.
    """
    build, values = Builder(network.inputs), {-1: INPUT}
    if isinstance(network, Network) and network.origin is None:
        steps = tuple(Step(layer, (index - 1,)) for index, layer in enumerate(network.layers))
    else:
        assert network.origin is not None
        steps = network.origin.steps
    for index, step in enumerate(steps):
        rule, places, read = step.rule, step.places, [values[source] for source in step.sources]
        rounding = step.rounding if arithmetic == "model" else None
        if isinstance(rule, Layer):
            values[index] = build.rounds(build.layer(rule, *read), rounding)
            continue
        assert places is not None
        if isinstance(rule, Softmax):
            values[index] = lower_softmax(build, rule, places, read, None if rounding is None else rounding.precision)
        elif isinstance(rule, Composite):
            values[index] = lower_composite(build, rule, places, read, rounding)
        else:
            values[index] = build.rounds(build.apply_at(rule, places, *read), rounding)
    return build.finish(values[len(steps) - 1], caveats=network.caveats, device=device)
