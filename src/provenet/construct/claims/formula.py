"""Claims about a formula, and that of the compiler, which is derived again from its trace and the weights."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING, get_args

import numpy as np
from numpy.typing import NDArray

from provenet.construct.claims.claim import Claim, Findings, malformed_proof
from provenet.construct.claims.findings import error_findings, joined, shape_findings, side_findings
from provenet.construct.claims.wording import Lines, attained_lines, box_and_size, error_parts
from provenet.core.box import Box, numbered_names
from provenet.core.certificate import Certificate
from provenet.core.errors import CheckError, ProvenetError
from provenet.core.printing import format_up
from provenet.core.progress import Progress
from provenet.core.proof import Precision, Proof
from provenet.core.shapes import Shape
from provenet.core.text import shortened
from provenet.core.tolerance import OutputError
from provenet.network import Network
from provenet.numerics.array_types import Floats

if TYPE_CHECKING:
    from provenet.compiler.trace import Trace


class FormulaClaim(Claim):
    """The network is near a formula on a box, and its error is attained at a stated point."""

    @property
    def formula(self) -> str:
        text: str = self._trace["formula"]
        return text

    @property
    def side(self) -> str | None:
        """Whether the network stays "above" or "below" the formula."""
        side: str | None = self._trace["side"]
        return side

    @property
    def box(self) -> Box:
        if (box := self.proof.certificate.domain) is None:
            raise CheckError("the inputs of the network are not the variables of its certificate")
        return box

    def _gives_its_names(self) -> bool:
        """They are f, or f1, f2, ..., with underscores after the f to keep clear of an input's name."""
        inputs, outputs = self.network.input_names or (), self.network.output_names or ()
        stem = outputs[0].rstrip("1") if outputs else ""
        crowded = any(name.lower().startswith("f") for name in inputs)
        return bool(re.fullmatch("f_*" if crowded else "f", stem)) and outputs == numbered_names(stem, len(outputs))


class CompiledClaim(FormulaClaim):
    """Evaluating a network asks for its claim too, so the compiler is loaded only where it is needed."""

    version = 2
    records_names = False
    precisions = get_args(Precision)

    @classmethod
    def save(cls, network: Network, error: Certificate, precision: Precision, trace: "Trace") -> Network:
        from provenet.compiler.trace import trace_to_json

        assert error.domain is not None
        return replace(network, input_names=error.domain.names, proof=Proof(error, precision, trace_to_json(trace)))

    @property
    def where(self) -> tuple[str, ...]:
        """The conditions that cut the domain out of the box."""
        with malformed_proof():
            return tuple(map(str, self._trace.get("where", ())))

    def output_errors(self, error: Certificate) -> tuple[OutputError, ...]:
        if not self._trace.get("errors"):
            return super().output_errors(error)
        with malformed_proof():
            named = zip(self.network.output_names or (), self._trace["errors"], strict=True)
            return tuple(OutputError(name, *map(float, bounds)) for name, bounds in named)

    def outside_domain(self, points: Floats) -> NDArray[np.bool_]:
        if self.where:
            from provenet.formula.parser import parse_domain

            if where := parse_domain(self.where, self.box.names, self.formula):
                return ~where.holds_at(points)
        return super().outside_domain(points)

    @property
    def domain_name(self) -> str:
        return f"the domain where {shortened(' and '.join(self.where), 80)}"

    def findings(self) -> Findings:
        error, network = self.proof.stated, self.network
        with malformed_proof():
            shapes = [Shape(*map(int, shape)) for shape in self._trace.get("shapes", ())]
            return joined(
                error_findings(self.output_errors(error), error.basis),
                side_findings(self.side, "the formula"),
                shape_findings(shapes, network.input_names or (), network.output_names or ()),
                Findings([], {"where": list(self.where)} if self.where else {}),
            )

    def lines(self, error: Certificate) -> Lines:
        from provenet.formula.parser import parse
        from provenet.formula.removable import limits_taken, without_removable_singularities
        from provenet.numerics.environment import working_precision

        with working_precision():
            written = parse(self.formula, self.box.names)
            limits = limits_taken(written, without_removable_singularities(written, self.box))
        *box, size = box_and_size(self.network, error)
        domain = "domain" if self.where else "box"
        return [
            ("formula", shortened(self.formula.strip(), 200)),
            *box,
            *(("" if index else "where", shortened(text, 200)) for index, text in enumerate(self.where)),
            size,
            ("error", f"<= {format_up(error.upper)}, proved on the whole {domain}{error_parts(error)}"),
            *attained_lines(error),
            *self.findings().lines,
            *(("limit", text) for text in limits),
            *(("caveat", caveat) for caveat in error.assumptions),
        ]

    def _gives_its_names(self) -> bool:
        if self._trace["version"] == 1:
            return super()._gives_its_names()
        from provenet.formula.parser import parse

        inputs = self.box.names
        try:
            return self.network.output_names == parse(self.formula, inputs).output_names(inputs)
        except ProvenetError as error:
            raise CheckError(f"the stored proof cannot be replayed: {error}") from error

    def _derive(self, progress: Progress) -> Certificate:
        from provenet.compiler.allowance import verify_errors
        from provenet.compiler.certify import certify
        from provenet.compiler.enclosures import Enclosures
        from provenet.compiler.reading import read_formula
        from provenet.compiler.shapes import has_shapes
        from provenet.compiler.statement import reaches, state
        from provenet.compiler.trace import trace_from_json
        from provenet.compiler.witness import attained_error
        from provenet.numerics.environment import working_precision

        box, precision, enclosures = self.box, self.proof.precision, Enclosures(progress)
        with working_precision():
            trace, witness = trace_from_json(self._trace), self._witness_in(box)
            reading = read_formula(trace.formula, trace.where, box, precision, progress)
            outputs = reading.formula.outputs
            expected, bounds = certify(trace, reading.formula, box, precision, enclosures)
            self._require_layers(expected.layers)
            verify_errors(trace, [upper for upper, _, _ in reaches(trace, bounds)], outputs, box, enclosures)
            if not has_shapes(expected, box, trace.shapes):
                raise CheckError("the network does not have the shape that its proof claims")
            attained = attained_error(self.network, outputs, witness, reading.where)
            return state(trace, bounds, box, precision, reading.caveats, witness, attained)
