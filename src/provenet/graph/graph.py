"""A directed acyclic graph of nodes, and the two walks over it. What happens at a node is up to the caller."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar

from provenet.graph.node import Node
from provenet.network.rounding import Precision
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import CPU, Device, device_of, namespace
from provenet.numerics.rounding import gamma

# The number by which a node reads the graph's inputs.
INPUT = -1
T = TypeVar("T")


def side_by_side(arrays: Sequence[Floats]) -> Floats:
    return namespace(arrays[0]).hstack(list(arrays))


@dataclass(frozen=True, eq=False)
class Graph:
    """Node i reads the values of the earlier nodes `sources[i]`, side by side. The outputs are those of `sinks`.

    A whole graph ends in an affine node, its one sink. No node has more than `widest` sums or inputs, and `gamma`
    bounds the relative rounding error of any one sum that the bounds form. Bounds are worked out where their domains
    lie; `device` is where an analysis is to put those.
    """

    inputs: int
    nodes: tuple[Node, ...]
    sources: tuple[tuple[int, ...], ...]
    sinks: tuple[int, ...]
    widest: int
    gamma: float
    caveats: tuple[str, ...] = ()
    device: Device = CPU

    @classmethod
    def of(
        cls,
        inputs: int,
        nodes: Sequence[Node],
        sources: Sequence[tuple[int, ...]],
        caveats: tuple[str, ...],
        device: Device,
    ) -> "Graph":
        widest = max(inputs, *(max(node.width, node.inputs) for node in nodes))
        # A node adds at most five terms for each neuron to a bound, and each edge is one more addition.
        rounding = gamma(5 * widest + sum(map(len, sources)) + 16)
        return cls(inputs, tuple(nodes), tuple(sources), (len(nodes) - 1,), widest, rounding, caveats, device)

    @cached_property
    def outputs(self) -> int:
        return sum(map(self.length, self.sinks))

    @cached_property
    def neurons(self) -> int:
        return sum(node.width for node in self.nodes)

    @cached_property
    def size(self) -> int:
        """The number of nonzero weights and biases."""
        return sum(node.layer.size for node in self.nodes)

    @cached_property
    def precisions(self) -> tuple[Precision, ...]:
        """Those whose rounding the bounds cover, the coarsest first. A graph that is taken exactly has none."""
        found = {node.rounding.precision for node in self.nodes if node.rounding is not None}
        return tuple(sorted(found, key=lambda each: -each.unit))

    @property
    def piecewise_linear(self) -> bool:
        return all(node.kinked for node in self.nodes)

    def length(self, source: int) -> int:
        return self.inputs if source == INPUT else self.nodes[source].outputs

    def before(self, index: int) -> "Graph":
        """The graph whose outputs are what that node reads."""
        return replace(self, nodes=self.nodes[:index], sources=self.sources[:index], sinks=self.sources[index])

    def exact(self) -> "Graph":
        """The same function without a runtime's rounding."""
        return replace(self, nodes=tuple(node.rounded_as(None) for node in self.nodes)) if self.precisions else self

    def beside(self, array: Floats) -> list[Node]:
        """The nodes on the device of `array`."""
        device = device_of(array)
        return [node.on(device) for node in self.nodes]

    def forward(self, start: T, rule: Callable[[int, T], T], join: Callable[[list[Any]], Any] = side_by_side) -> T:
        """Carry something from the inputs to the outputs. `rule(i, read)` gives it for the values of node i."""
        held = {INPUT: start}

        def read(sources: tuple[int, ...]) -> T:
            return held[sources[0]] if len(sources) == 1 else join([held[source] for source in sources])

        for index, sources in enumerate(self.sources):
            held[index] = rule(index, read(sources))
            for source in sources:
                if self._last_readers[source] == index:
                    held.pop(source, None)
        return read(self.sinks)

    def backward(self, start: T, rule: Callable[[int, T], T]) -> T:
        """Carry weights from the outputs to the inputs. `rule(i, weights)` takes them from node i to what it reads.

        Weights are rows, or anything else that has `[:, columns]` and `+`. A node that leads to no output is left out.
        """
        held: dict[int, Any] = {}

        def hand_out(weights: Any, sources: tuple[int, ...]) -> None:
            first = 0
            for source in sources:
                share = weights
                if len(sources) > 1:
                    share, first = weights[:, first : first + self.length(source)], first + self.length(source)
                held[source] = held[source] + share if source in held else share

        hand_out(start, self.sinks)
        for index in reversed(range(len(self.nodes))):
            if index in held:
                hand_out(rule(index, held.pop(index)), self.sources[index])
        return held[INPUT]

    def evaluate(self, x: Floats) -> tuple[Floats, list[Floats]]:
        """The outputs at the points and each node's sums, in plain floats."""
        nodes, sums = self.beside(x), []

        def values(index: int, read: Floats) -> Floats:
            sums.append(nodes[index].sums(read))
            return nodes[index].values(sums[-1])

        return self.forward(x, values), sums

    def __call__(self, x: Floats) -> Floats:
        return self.evaluate(x)[0]

    def evaluate_exactly(self, x: Sequence[Fraction], watch: Callable[[], None] = lambda: None) -> Sequence[Fraction]:
        """The outputs at one point. `watch` is called for each neuron, and may raise to end the work."""
        return self.forward(x, lambda i, read: self.nodes[i].exact_values(read, watch), lambda each: [*chain(*each)])

    def gradient(self, sums: list[Floats], rows: Floats) -> Floats:
        """The gradient of rows . outputs at each point that gave these sums, in plain floats."""
        nodes = self.beside(rows)
        return self.backward(rows, lambda i, rows: nodes[i].pull_back(nodes[i].spread(rows) * nodes[i].slope(sums[i])))

    def derivative(self, slopes: list[Floats], directions: Floats) -> Floats:
        """How the outputs change along a direction for each point, given each node's `slope` there."""
        nodes = self.beside(directions)
        return self.forward(directions, lambda i, read: nodes[i].gather(nodes[i].weight.apply(read) * slopes[i]))

    @cached_property
    def _last_readers(self) -> dict[int, int]:
        return {source: index for index, sources in enumerate((*self.sources, self.sinks)) for source in sources}
