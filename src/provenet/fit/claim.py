"""The claim about a fitted formula or equation. `check` proves it again from the weights, whatever made them."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, get_args

import numpy as np
from numpy.typing import NDArray

from provenet.construct.claims.claim import Findings, malformed_proof
from provenet.construct.claims.findings import error_findings, joined, shape_findings, side_findings
from provenet.construct.claims.formula import FormulaClaim
from provenet.construct.claims.wording import Lines, attained_lines, box_and_size
from provenet.core.box import box_from_json, box_to_json
from provenet.core.certificate import Certificate
from provenet.core.deadline import Deadline
from provenet.core.errors import CheckError
from provenet.core.printing import format_up
from provenet.core.progress import Progress
from provenet.core.proof import Precision, Proof
from provenet.core.shapes import Shape
from provenet.core.text import shortened
from provenet.core.tolerance import OutputError
from provenet.fit.statement import Statement
from provenet.network.network import Network
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import working_precision

if TYPE_CHECKING:
    from provenet.fit.proof.problem import Attempt

# `check` compares these words with those in a saved file, so they must stay as they are.
_QUANTITY = {
    None: "sup |network - f|",
    "above": "sup (network - f), with network >= f",
    "below": "sup (f - network), with network <= f",
}
_ARITHMETIC = {"float64": "float64", "float32-io": "float64 between float32 inputs and outputs", "float32": "float32"}
_ACTIVATIONS = {"identity", "isru", "relu", "sqrt", "square", "tanh"}


class FitClaim(FormulaClaim):
    kind = "fit"
    records_names = False
    precisions = get_args(Precision)

    @classmethod
    def save(cls, network: Network, statement: Statement, attempt: "Attempt", caveats: tuple[str, ...]) -> Network:
        kinds = dict.fromkeys(layer.activation.name for layer in network.layers if layer.activation.name != "identity")
        trace = {
            "kind": cls.kind,
            "version": cls.version,
            "summary": [
                ["method", f"fit, with layers of {', '.join(kinds)}" if kinds else "fit, with no hidden layer"]
            ],
            "formula": statement.formula,
            "unknowns": statement.unknowns and box_to_json(statement.unknowns),
            "where": list(statement.where),
            "shapes": [list(shape) for shape in statement.shapes],
            "side": statement.side,
            "errors": [[error.upper, error.absolute, error.relative] for error in attempt.errors],
            "partition": attempt.partition,
        }
        error = _certificate(
            statement, attempt.errors, (*caveats, *attempt.assumptions), attempt.witness, attempt.lower
        )
        return replace(network, proof=Proof(error, statement.precision, trace))

    @cached_property
    def statement(self) -> Statement:
        trace = self._trace
        with malformed_proof():
            unknowns = None if trace["unknowns"] is None else box_from_json(trace["unknowns"])
            shapes = tuple(Shape(*map(int, shape)) for shape in trace["shapes"])
            sound = isinstance(self.formula, str) and self.side in _QUANTITY
            if not sound or not all(self._is_shape(shape) for shape in shapes):
                raise CheckError("the stored proof is malformed")
            where = tuple(map(str, trace["where"]))
            return Statement(self.formula, self.box, self.proof.precision, unknowns, where, shapes, trace["side"])

    def output_errors(self, error: Certificate) -> tuple[OutputError, ...]:
        with malformed_proof():
            named = zip(self.network.output_names or (), self._trace["errors"], strict=True)
            return tuple(OutputError(name, *map(float, bounds)) for name, bounds in named)

    def outside_domain(self, points: Floats) -> NDArray[np.bool_]:
        if not self.statement.where:
            return super().outside_domain(points)
        with working_precision():
            where = self.statement.problem().where
            assert where is not None
            return ~where.holds_at(points)

    @property
    def domain_name(self) -> str:
        return f"the domain where {shortened(' and '.join(self.statement.where), 80)}"

    def findings(self) -> Findings:
        statement, error = self.statement, self.proof.stated
        subject = "the formula" if statement.unknowns is None else "the root"
        stated = {"method": "fit", "where": list(statement.where), "solve": self._trace["unknowns"]}
        return joined(
            error_findings(self.output_errors(error), error.basis),
            side_findings(statement.side, subject),
            shape_findings(statement.shapes, statement.box.names, self.network.output_names or ()),
            Findings([], stated),
        )

    def lines(self, error: Certificate) -> Lines:
        statement = self.statement
        box, size = box_and_size(self.network, error)
        roots = "" if statement.unknowns is None else f"{statement.unknowns}, proved to hold one root and no other"
        with working_precision():
            limits = statement.limits()
        domain = "the whole domain" if statement.where else "the whole box"
        return [
            ("equation" if roots else "formula", shortened(self.formula.strip(), 200)),
            *[("solve", roots)] * bool(roots),
            box,
            *(("" if index else "where", shortened(text, 200)) for index, text in enumerate(statement.where)),
            size,
            ("error", f"<= {format_up(error.upper)}, proved on {domain}, {statement.precision} rounding included"),
            *(attained_lines(error) if error.lower > 0 else []),
            *self.findings().lines,
            *(("limit", text) for text in limits),
            *(("caveat", text) for text in error.assumptions),
        ]

    def _is_shape(self, shape: Shape) -> bool:
        places = shape.output in range(self.network.outputs) and shape.input in range(self.network.inputs)
        return places and shape.order in (1, 2) and shape.sign in (1, -1)

    def _gives_its_names(self) -> bool:
        with working_precision():
            return self.network.output_names == self.statement.output_names()

    def _derive(self, progress: Progress) -> Certificate:
        from provenet.fit.proof.prove import attained_error, replay, require_well_posed

        statement, stated, deadline = self.statement, self.proof.stated, Deadline(progress=progress)
        errors = self.output_errors(stated)
        if others := {layer.activation.name for layer in self.network.layers} - _ACTIVATIONS:
            raise CheckError(f"a fit has no layers of {min(others)}")
        if not all(0 <= bound < np.inf for error in errors for bound in error[1:]):
            raise CheckError("the stored proof is malformed")
        with working_precision():
            problem = statement.problem()
            caveats = require_well_posed(problem, deadline)
            witness = None if stated.witness is None else self._witness_in(statement.box)
            lower = 0.0 if witness is None else attained_error(problem, self.network, witness)
            if lower > max(error.upper for error in errors):
                raise CheckError(f"the error at the stated point is {lower!r}, above the stated bound")
            attempt = replay(problem, self.network, errors, self._trace["partition"], deadline)
            if not attempt.proved:
                raise CheckError(f"the stated error does not follow from the weights: {attempt.reason}")
        return _certificate(statement, errors, (*caveats, *attempt.assumptions), witness, lower)


def _certificate(
    statement: Statement,
    errors: tuple[OutputError, ...],
    caveats: tuple[str, ...],
    witness: tuple[float, ...] | None,
    lower: float,
) -> Certificate:
    arithmetic = _ARITHMETIC[statement.precision]
    return Certificate(
        quantity=f"{_QUANTITY[statement.side]}, where {statement.subject}",
        lower=lower,
        upper=max(error.upper for error in errors),
        basis="proved",
        domain=statement.box,
        assumptions=tuple(dict.fromkeys(caveats)),
        method=f"Taylor models on a partition, with evaluation in {arithmetic} in any order of summation",
        witness=witness,
    )
