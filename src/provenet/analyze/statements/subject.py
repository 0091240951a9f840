"""The variables, calls and graphs that a statement's expressions speak of, and their values in plain floats."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from provenet.analyze.bounds.network_models import is_smooth
from provenet.core.deadline import NEVER, Deadline
from provenet.formula.expression import Expr
from provenet.formula.sampling import sample
from provenet.formula.statements.calls import Call, Calls, Kink, Signature
from provenet.formula.statements.variables import Variables
from provenet.graph.graph import Graph
from provenet.graph.operations import Operation
from provenet.numerics.array_types import Floats
from provenet.operators.multivariate.staircases import Staircase

_WIDEST_FOR_MODELS = 512
# The step of the difference quotient that stands in for a second derivative.
_STEP = 2.0**-16


def has_taylor_models(graph: Graph) -> bool:
    plain = all(not isinstance(node, Operation) and is_smooth(node.layer) for node in graph.nodes)
    return plain and graph.widest <= _WIDEST_FOR_MODELS


def signature_of(graph: Graph, function: str) -> Signature:
    jumps = any(node.jumps or isinstance(getattr(node, "operator", None), Staircase) for node in graph.nodes)
    order = 0 if jumps else 2 if has_taylor_models(graph) else 1
    return Signature(graph.inputs, graph.outputs, order, bool(graph.precisions), function)


@dataclass(frozen=True)
class Subject:
    """Each model has a graph as it runs, and an exact one."""

    variables: Variables
    calls: Calls
    graphs: Mapping[str, Graph]
    exact_graphs: Mapping[str, Graph]

    def graph(self, call: Call) -> Graph:
        return (self.graphs if call.rounds else self.exact_graphs)[call.model]

    def graphs_in(self, expressions: Iterable[Expr]) -> list[Graph]:
        return [self.graph(step) for step in self.calls.needed(expressions) if isinstance(step, Call)]

    def exact(self) -> "Subject":
        return replace(self, graphs=self.exact_graphs)

    def varying(self, expressions: Iterable[Expr]) -> list[int]:
        """The statement's own variables that they read, and that have more than one value."""
        read = self.calls.reached(expressions)
        return [k for k, side in enumerate(self.variables.sides) if k in read and side.inner_low < side.inner_high]


class Sampler:
    """For proposing points and for pictures. Nothing here is proved."""

    def __init__(self, subject: Subject, expressions: Sequence[Expr], deadline: Deadline = NEVER) -> None:
        self._subject, self._expressions, self._deadline = subject, expressions, deadline
        self._steps = subject.calls.needed(expressions)
        self.cost = len(subject.calls) + sum(graph.size for graph in subject.graphs_in(expressions))

    def __call__(self, points: Floats) -> Floats:
        """Of shape (points, expressions)."""
        return sample(self._expressions, self.all_variables(points))

    @np.errstate(all="ignore")
    def all_variables(self, points: Floats, run: Callable[[Graph, Floats], Floats] = Graph.__call__) -> Floats:
        """The points, with a column for each value of a call. `run` gives the outputs of a graph."""
        values = np.zeros((len(points), len(self._subject.calls)))
        values[:, : points.shape[1]] = points
        for step, places in self._steps.items():
            self._deadline.check()
            read = sample(step.reads, values)
            if isinstance(step, Kink):
                values[:, places] = read > 0
                continue
            graph, (x, *others) = self._subject.graph(step), np.hsplit(read, len(step.jet))
            if len(others) < 2:
                values[:, places] = _slopes(graph, x, others[0]) if others else run(graph, x)
            else:
                by_a, by_b, by_both = others
                ahead, behind = (_slopes(graph, x + h * by_b, by_a + h * by_both) for h in (_STEP, -_STEP))
                values[:, places] = (ahead - behind) / (2 * _STEP)
        return values


def _slopes(graph: Graph, x: Floats, directions: Floats) -> Floats:
    sums = graph.evaluate(x)[1]
    return graph.derivative([node.slope(z) for node, z in zip(graph.nodes, sums, strict=True)], directions)
