"""What was measured of a network that was fitted to a Python function. The file holds none of the samples."""

from dataclasses import replace
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from provenet.construct.claims.claim import Claim, Findings, malformed_proof
from provenet.construct.claims.findings import error_findings, joined, side_findings
from provenet.construct.claims.wording import Lines, box_and_size
from provenet.construct.tables.band import Band
from provenet.construct.tables.band_claim import rounding_words
from provenet.construct.tables.selection import holds_at, where_text
from provenet.core.certificate import Certificate
from provenet.core.errors import FileFormatError
from provenet.core.printing import format_up
from provenet.core.progress import Progress
from provenet.core.proof import Precision
from provenet.core.table import Data
from provenet.core.tolerance import OutputError
from provenet.fit.proof.rounding import RoundingErrors
from provenet.fit.statement import Statement
from provenet.fit.tables.at_rows import RowErrors
from provenet.network import Network
from provenet.numerics.array_types import Floats


class FunctionFitClaim(Claim):
    kind = "function-fit"
    precisions = get_args(Precision)

    @classmethod
    def save(cls, network: Network, statement: Statement, band: Band, samples: Data, errors: RowErrors) -> Network:
        precision, least = statement.precision, errors.least.max(axis=1)
        where = f" where {where_text(statement.where)}" * bool(statement.where)
        certificate = Certificate(
            quantity=f"max |network - f| over {len(samples.rows):,} samples of a Python function f{where}",
            lower=max(float(least.max()), 0.0),
            upper=float(errors.reach.max()),
            basis="measured",
            domain=statement.box,
            assumptions=RoundingErrors(network, precision).assumptions,
            method=f"samples at random and around the largest errors, and {rounding_words(precision)}",
            witness=tuple(samples.inputs[least.argmax()].tolist()),
        )
        outputs = band.output_errors(samples.target_names, errors.reach, samples.targets)
        entries = {"where": list(statement.where), "side": band.side, "outputs": [list(each[1:]) for each in outputs]}
        named = replace(network, output_names=samples.target_names)
        claim = cls(cls._saved(named, certificate, [("method", "fit to samples of a Python function")], entries))
        return cls(replace(named, proof=replace(claim.proof, precision=precision))).with_names_recorded()

    @property
    def where(self) -> tuple[str, ...]:
        with malformed_proof():
            return tuple(map(str, self._trace["where"]))

    def outside_domain(self, points: Floats) -> NDArray[np.bool_]:
        return ~holds_at(self.where, self.network.input_names or (), points)

    @property
    def domain_name(self) -> str:
        return f"the domain where {where_text(self.where)}"

    def output_errors(self, error: Certificate) -> tuple[OutputError, ...]:
        with malformed_proof():
            stated = zip(self.network.output_names or (), self._trace["outputs"], strict=True)
            return tuple(OutputError(name, *map(float, figures)) for name, figures in stated)

    def findings(self) -> Findings:
        return joined(
            error_findings(self.output_errors(self.proof.stated), "measured"),
            side_findings(self._trace["side"], "the function", "measured"),
            Findings([], {"method": "fit", "where": list(self.where)}),
        )

    def lines(self, error: Certificate) -> Lines:
        figure = [("error", error.quantity), ("", f"<= {format_up(error.upper)}, measured")]
        return [*box_and_size(self.network, error), *self.findings().lines, *figure]

    def _derive(self, progress: Progress) -> Certificate:
        raise FileFormatError(
            "this error was measured on a Python function, which the file does not hold, so nothing can be derived; "
            "check the network against a formula, or build from a table of the function"
        )
