"""The claim of a compositional network, which is derived again from the compiler's trace of each vertex."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from provenet.compiler.certify import certify
from provenet.compiler.enclosures import Enclosures
from provenet.compiler.trace import Trace, trace_from_json, trace_to_json
from provenet.construct.claims.constructed import ConstructedClaim
from provenet.construct.claims.wording import spelled_out
from provenet.construct.structured.wiring import wire
from provenet.construct.targets.target import Target, TargetSource, read_target
from provenet.construct.targets.variation import continuity, value_range
from provenet.core.box import Box
from provenet.core.certificate import Certificate
from provenet.core.errors import CheckError
from provenet.core.progress import Progress
from provenet.formula.modulus import Modulus
from provenet.formula.parser import Formula
from provenet.numerics.environment import working_precision
from provenet.numerics.rounding import SAFETY, TINY, exact


@dataclass(frozen=True)
class Vertex:
    """`f` is `given` on the widened ranges of `args`. It has no `modulus` if those are all inputs, which are exact.

    Its own range is widened by `margin` to the `span` that its readers take, so its error must stay within that.
    """

    name: str
    given: TargetSource
    args: list[int]
    f: Target
    modulus: Modulus | None
    margin: float
    span: tuple[float, float]

    @property
    def formula(self) -> Formula:
        assert self.f.expression is not None
        return Formula(self.f.name, (self.f.name,), (self.f.expression,), ())

    def error(self, own: float, errors: Sequence[float]) -> float:
        """From that of its own network, and those of the values before it."""
        passed_on = 0.0 if self.modulus is None else self.modulus([errors[arg] for arg in self.args])
        return (own + passed_on) * SAFETY + TINY


class CompositionalClaim(ConstructedClaim):
    kind = "compositional"

    @staticmethod
    def entries(vertices: Sequence[Vertex], traces: Sequence[Trace | None]) -> dict[str, Any]:
        stored = [
            {"name": v.name, "args": v.args, "span": list(v.span), "trace": trace and trace_to_json(trace)}
            for v, trace in zip(vertices, traces, strict=True)
        ]
        return {"formulas": [vertex.f.expression and vertex.f.name for vertex in vertices], "vertices": stored}

    def _derive(self, progress: Progress) -> Certificate:
        if (box := self.proof.certificate.domain) is None:
            raise CheckError("the stored proof is malformed")
        names, spans = list(box.names), list(zip(box.lower, box.upper, strict=True))
        vertices, networks, errors = list[Vertex](), [], [0.0] * len(box)
        for text, entry in zip(self._trace["formulas"], self._trace["vertices"], strict=True):
            name, args, (low, high) = str(entry["name"]), list(map(int, entry["args"])), map(float, entry["span"])
            trace = trace_from_json(entry["trace"])
            is_new = name.isidentifier() and name not in names
            if not is_new or min(args) < 0 or len(set(args)) < len(args) or trace.side or not isinstance(text, str):
                raise CheckError("the stored proof is malformed")
            f = read_target(text, {names[arg]: spans[arg] for arg in args})
            vertex = Vertex(name, text, args, f, continuity(f) if max(args) >= len(box) else None, 0.0, (low, high))
            with working_precision():
                network, (bound,) = certify(trace, vertex.formula, f.box, "float64", Enclosures(progress))
            errors.append(error := vertex.error(bound.total, errors))
            least, most = map(exact, value_range(f))
            is_read = len(vertices) + 1 < len(self._trace["vertices"])
            if is_read and not exact(low) + exact(error) <= least <= most <= exact(high) - exact(error):
                raise CheckError(f"the vertex {name} may leave the range on which its readers were built")
            names.append(name)
            spans.append(vertex.span)
            vertices.append(vertex)
            networks.append((network, args))
        if set(range(len(box), len(names) - 1)).difference(*(vertex.args for vertex in vertices)):
            raise CheckError("the stored proof is malformed")
        self._require_layers(wire(len(box), networks).layers)
        return graph_certificate(box, vertices, errors[-1])


def graph_certificate(box: Box, vertices: Sequence[Vertex], upper: float) -> Certificate:
    assumptions = []
    for vertex in vertices:
        # A vertex's box is wider than the values that reach it, and its smoothness is trusted on all of it.
        place = f"at {vertex.name}, whose box is {spelled_out(vertex.f.box)}"
        assumptions += [each if "NumPy" in each else f"{place}: {each}" for each in vertex.f.assumptions]
    definitions = "; ".join(
        f"{v.name} = {v.f.name}" + ("" if v.f.expression else f" of {', '.join(v.f.box.names)}") for v in vertices
    )
    return Certificate(
        quantity=f"sup |network - {vertices[-1].name}|, where {definitions}",
        lower=0.0,
        upper=upper,
        basis="proved" if all(vertex.f.basis == "proved" for vertex in vertices) else "assumed",
        domain=box,
        assumptions=tuple(dict.fromkeys(assumptions)),
        method="a bound for each vertex, with evaluation in float64 in any order of summation, passed along the edges",
    )
