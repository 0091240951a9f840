"""Compositional functions (Petersen and Zech, Proposition 8.5): one network for each vertex, joined along the edges.

Vertex j is approximated to within delta_j on the ranges of its arguments, each widened by the error that it may
have. The errors then obey e_j <= delta_j + the sum over its arguments i of Lip_ji e_i.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

from provenet.compiler.driver import Request, compile_formula
from provenet.compiler.enclosures import Enclosures
from provenet.compiler.trace import Trace
from provenet.construct.claims.constructed import HEADROOM
from provenet.construct.smooth.relu.taylor import taylor_network
from provenet.construct.structured.graph_claim import CompositionalClaim, Vertex, graph_certificate
from provenet.construct.structured.wiring import wire
from provenet.construct.targets.target import Smooth, TargetSource, read_target
from provenet.construct.targets.variation import continuity, value_range
from provenet.core.box import Box, Ranges
from provenet.core.errors import ProvenetError, ToleranceError
from provenet.core.options import read_tolerance
from provenet.core.printing import format_up
from provenet.core.progress import silent
from provenet.formula.inputs import formula_text, refuse_constants_named, variables_in
from provenet.formula.parser import FormulaSource, parse
from provenet.formula.ranges import read_ranges
from provenet.formula.tokens import NAME, tokenize
from provenet.network import Network
from provenet.numerics.environment import proof_arithmetic

# A formula, or a function with the names of its arguments.
Definition: TypeAlias = "FormulaSource | tuple[Smooth, str | Sequence[str]]"


@proof_arithmetic()
def compositional_network(graph: Mapping[str, Definition], /, on: Ranges, tol: float) -> Network:
    """A ReLU network within `tol` of the last vertex of a graph, whose size is set by the vertices' own dimensions.

    `graph` maps each name to a formula in the inputs and the earlier names, or to a pair of a `Smooth` function and
    the names of its arguments. A vertex must be defined a little, at most `tol`, beyond the ranges that it reads.

    >>> graph = {"u": "sin(a*b)", "v": "exp(c - d)", "w": "u*v"}
    >>> network = compositional_network(graph, on=dict.fromkeys("abcd", (0, 1)), tol=1e-4)
    >>> network.certificate.upper <= 1e-4, network([1, 1, 0.5, 0.5]).round(3)
    (True, array([0.841]))
    """
    tolerance = read_tolerance(tol)
    box, _ = read_ranges(on, formula=_inputs_of(graph))
    vertices = _read_graph(graph, box, tolerance)
    budgets = _budgets(vertices, len(box))

    networks, traces, errors = [], [], [0.0] * len(box)
    for vertex, delta in zip(vertices, budgets, strict=True):
        with _blaming(vertex.name):
            network, own, trace = _approximate(vertex, delta)
        networks.append((network, vertex.args))
        traces.append(trace)
        errors.append(vertex.error(own, errors))
        if not errors[-1] <= vertex.margin:
            raise ToleranceError(
                f"the errors up to the vertex {vertex.name} add up to {format_up(errors[-1])}; raise tol"
            )
    widest = max(len(vertex.args) for vertex in vertices)
    summary = [("construction", f"a graph; vertices: {len(vertices):,}, most arguments of one: {widest:,}")]
    certificate = graph_certificate(box, vertices, min(errors[-1] * HEADROOM, tolerance))
    entries = CompositionalClaim.entries(vertices, traces)
    return CompositionalClaim.save(wire(len(box), networks), certificate, summary, box.names, **entries)


def _inputs_of(graph: Mapping[str, Definition]) -> list[str]:
    """The names that the formulas read and no vertex has, which a range without a name may be for."""
    texts = [entry for entry in graph.values() if isinstance(entry, str)] if isinstance(graph, Mapping) else []
    return [name for text in texts for name in variables_in(text) if name not in graph]


def _read_graph(graph: Mapping[str, Definition], box: Box, tol: float) -> list[Vertex]:
    if not isinstance(graph, Mapping) or not graph:
        raise ProvenetError('give the graph as a dictionary of vertices, as in {"u": "x*y", "v": "sin(u) + z"}')
    ranges = dict(zip(box.names, zip(box.lower, box.upper, strict=True), strict=True))
    vertices: list[Vertex] = []
    for name, entry in graph.items():
        if not (isinstance(name, str) and re.fullmatch(NAME, name)) or name in (*ranges, "pi", "\u03c0"):
            raise ProvenetError(f"{name!r} cannot name a vertex; use a new name such as u or h1")
        known = list(ranges)
        with _blaming(name):
            given, names = _read_entry(entry, known, list(graph))
            f = read_target(given, {arg: ranges[arg] for arg in names})
            args = [known.index(arg) for arg in names]
            low, high = value_range(f)
            margin = tol if len(vertices) + 1 == len(graph) else min(tol, _modest_margin(low, high))
            ranges[name] = math.nextafter(low - margin, -math.inf), math.nextafter(high + margin, math.inf)
            modulus = continuity(f) if max(args) >= len(box) else None
            vertices.append(Vertex(name, given, args, f, modulus, margin, ranges[name]))
    read = {arg for vertex in vertices for arg in vertex.args}
    for number, vertex in enumerate(vertices[:-1], len(box)):
        if number not in read:
            raise ProvenetError(f"no vertex reads {vertex.name}; only the last one, {vertices[-1].name}, is the output")
    return vertices


def _modest_margin(low: float, high: float) -> float:
    """A small vertex that was widened by all of `tol` could take its readers far from the values that they see."""
    margin = max((high - low) / 16, max(-low, high) / 1024)
    return margin if margin > 1e-100 else math.inf


def _read_entry(entry: Definition, known: list[str], vertices: list[str]) -> tuple[TargetSource, list[str]]:
    """A vertex's function, and the names of its arguments."""
    if isinstance(entry, tuple | list) and len(entry) == 2 and isinstance(entry[0], Smooth):
        names: list[Any] = list(entry[1]) if isinstance(entry[1], tuple | list) else [entry[1]]
        if not names or not all(name in known and names.count(name) == 1 for name in names):
            raise ProvenetError(f"its arguments must be different inputs or earlier vertices, not {entry[1]!r}")
        return entry[0], names
    if isinstance(entry, Smooth):
        raise ProvenetError('say what the function reads, as in (Smooth(...), ["x", "u"])')
    text = formula_text(entry, known)
    if isinstance(entry, str):
        refuse_constants_named(text, [name for name in vertices if name == "e"], known)
    parse(text, known)
    words = {text[token.start : token.end] for token in tokenize(text)}
    return text, [name for name in known if name in words] or known[:1]


def _budgets(vertices: list[Vertex], inputs: int) -> list[float]:
    """The delta_j. Each e_j must stay within its vertex's margin, and leave room at its readers."""
    behind = [0] * inputs  # about how many vertices lead to each, so that a chain shares its allowance evenly
    for count, vertex in enumerate(vertices, 1):
        behind.append(min(1 + sum(behind[arg] for arg in vertex.args), count))
    allowed, budgets = [0.0] * inputs + [0.999 * vertex.margin for vertex in vertices], []
    for j, vertex in reversed(list(enumerate(vertices, inputs))):
        budgets.append(allowed[j] / behind[j])
        share = (allowed[j] - budgets[-1]) / max(sum(behind[arg] for arg in vertex.args), 1)
        for axis, arg in enumerate(vertex.args):
            if arg >= inputs and vertex.modulus is not None:
                terms = [term for term in vertex.modulus.terms if axis in term.axes and term.constant > 0]
                for term in terms:
                    room = min(share * behind[arg] / (len(terms) * term.constant), allowed[arg] ** term.exponent)
                    allowed[arg] = min(allowed[arg], room ** (1 / term.exponent))
    return budgets[::-1]


def _approximate(vertex: Vertex, delta: float) -> tuple[Network, float, Trace | None]:
    f = vertex.f
    if not delta > 1e-300:
        raise ToleranceError("the later vertices magnify its error beyond what float64 can meet; raise tol")
    if f.expression is None:
        network = taylor_network(vertex.given, f.box, delta)
        assert network.certificate is not None
        return network, network.certificate.upper, None
    request = Request(vertex.formula, f.box, "float64", None, None)
    compiled = compile_formula(request, delta, Enclosures(silent))
    return compiled.network, compiled.bounds[0].total, compiled.trace


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except ProvenetError as error:
        raise type(error)(f"at the vertex {name}: {error}") from error
