"""Claims about a formula, and that of the compiler, which is derived again from its trace and the weights."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING, get_args

from provenet.construct.claims.claim import Claim
from provenet.construct.claims.wording import Lines, attained_lines, box_and_size, error_parts
from provenet.core.box import Box, numbered_names
from provenet.core.certificate import Certificate
from provenet.core.errors import CheckError
from provenet.core.printing import format_up
from provenet.core.progress import Progress
from provenet.core.proof import Precision, Proof
from provenet.core.text import shortened
from provenet.network import Network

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

    def _box(self) -> Box:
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
    precisions = get_args(Precision)

    @classmethod
    def save(cls, network: Network, error: Certificate, precision: Precision, trace: "Trace") -> Network:
        from provenet.compiler.trace import trace_to_json

        assert error.domain is not None
        stem, taken = "f", {name.lower() for name in error.domain.names}
        while not taken.isdisjoint(outputs := numbered_names(stem, network.outputs)):
            stem += "_"
        proof = Proof(error, precision, trace_to_json(trace))
        return replace(network, input_names=error.domain.names, output_names=outputs, proof=proof)

    def lines(self, error: Certificate) -> Lines:
        side = self.side
        return [
            ("formula", shortened(self.formula.strip(), 200)),
            *box_and_size(self.network, error),
            ("error", f"<= {format_up(error.upper)}, proved on the whole box{error_parts(error)}"),
            *attained_lines(error),
            *[("side", f"never {'below' if side == 'above' else 'above'} the formula, proved")] * bool(side),
            *(("caveat", caveat) for caveat in error.assumptions),
        ]

    def _derive(self, progress: Progress) -> Certificate:
        # Evaluating a network asks for its claim too, and should not wait for the compiler to load.
        from provenet.compiler.certify import certify
        from provenet.compiler.enclosures import Enclosures
        from provenet.compiler.statement import state
        from provenet.compiler.trace import trace_from_json
        from provenet.compiler.witness import attained_error
        from provenet.formula.domain import require_defined
        from provenet.formula.parser import parse
        from provenet.formula.ranges import one_step_inside
        from provenet.numerics.environment import working_precision

        box, precision = self._box(), self.proof.precision
        with working_precision():
            trace, witness = trace_from_json(self._trace), self._witness_in(box)
            formula = parse(trace.formula, box.names)
            caveats = require_defined(formula.conditions, box, one_step_inside(box, precision), progress)
            expected, bounds = certify(trace, formula, box, precision, Enclosures(progress))
            self._require_layers(expected.layers)
            attained = attained_error(self.network, formula.outputs, witness)
            return state(trace, bounds, box, precision, caveats, witness, attained)
