"""What is exported: a network, its box, and what is known of it in exact arithmetic."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from provenet.construct.claims.claim import Claim
from provenet.construct.claims.constructed import ConstructedClaim, RecordedClaim
from provenet.construct.claims.formula import CompiledClaim, FormulaClaim
from provenet.construct.claims.kinds import claim_of
from provenet.construct.claims.wording import Lines
from provenet.construct.tables.band_claim import BandClaim
from provenet.construct.tables.claim import TableClaim
from provenet.core.box import Box, Ranges
from provenet.core.certificate import Certificate
from provenet.core.errors import ProvenetError
from provenet.core.mesh import Mesh
from provenet.core.progress import Progress
from provenet.core.proof import Precision
from provenet.core.text import listed
from provenet.core.tolerance import OutputError
from provenet.formats.layered import in_layers
from provenet.formats.model_files import Model, OutputChoice
from provenet.formats.stored import LOGITS
from provenet.network import Network
from provenet.network.graph_model import GraphModel
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import working_precision
from provenet.workflows.boxes import network_boxes
from provenet.workflows.check.load import load
from provenet.workflows.check.recheck import recheck
from provenet.workflows.check.source_table import tied_to

if TYPE_CHECKING:
    from provenet.formats.tables.read import TableSource

# The lines of a claim that say what is approximated.
_OF_SOURCE = ("formula", "equation", "solve", "where", "limit")


@dataclass(frozen=True)
class Subject:
    """With an `error`, the exact network is within `outputs` of its source, and so is any evaluation in `precision`.

    `between` is the same against a table's interpolant, with a bound for each output. Without an `error`, the network
    is its own reference, in exact arithmetic and as its `origin` runs it.
    """

    network: Network
    box: Box
    lines: Lines
    error: Certificate | None = None
    outputs: tuple[OutputError, ...] = ()
    between: tuple[Certificate, tuple[float, ...]] | None = None
    precision: Precision | None = None
    side: str | None = None
    claim: Claim | None = None

    @property
    def mesh(self) -> Mesh | None:
        """The one whose interpolant the network is."""
        return getattr(self.claim, "mesh", None) if self._is_derived else None

    @property
    def _is_derived(self) -> bool:
        """Whether the weights are known to be those of the proof, so that its trace may stand for them."""
        return self.error is not None and self.error.basis == "proved"

    @property
    def is_about_rows(self) -> bool:
        """Whether the points that count need not be numbers of the code's type, as the rows of a table are not."""
        return isinstance(self.claim, TableClaim)

    @property
    def rows(self) -> tuple[Floats, Floats] | None:
        """The inputs and targets that a fit's `outputs` are about, if they are at hand."""
        return self.claim.known_rows() if isinstance(self.claim, BandClaim) and self._is_derived else None

    def realised(self, precision: Precision, progress: Progress) -> "Subject | None":
        """A compiled network with its weights rounded anew, since only its blocks bound their rounding tightly."""
        if not (isinstance(self.claim, CompiledClaim) and self._is_derived):
            return None
        if self.side or any(each.relative for each in self.outputs):
            return None
        from provenet.compiler.certify import certify
        from provenet.compiler.enclosures import Enclosures
        from provenet.compiler.reading import read_formula
        from provenet.compiler.trace import trace_from_json

        proof, box = self.claim.proof, self.claim.proof.certificate.domain
        assert box is not None
        with working_precision():
            trace = trace_from_json(proof.trace)
            formula = read_formula(trace.formula, trace.where, box, proof.precision, progress).formula
            network, bounds = certify(trace, formula, box, precision, Enclosures(progress))
        outputs = [OutputError(each.name, b.total, b.total, 0.0) for each, b in zip(self.outputs, bounds, strict=True)]
        return replace(self, network=network, outputs=tuple(outputs), precision=precision)

    def in_exact_arithmetic(self, progress: Progress) -> "Subject":
        """For code that does not run the layers, and so need not pay for their rounding in float32."""
        if self.precision in (None, "float64") or self.claim is None or self.error is None:
            return self
        if (
            getattr(self.claim, "kind", None) == "polyline"
            and not self.outputs[0].relative
            and self.error.approximation is not None
        ):
            miss = self.error.approximation
            return replace(self, outputs=(OutputError(self.outputs[0].name, miss, miss, 0.0),), precision=None)
        return self.realised("float64", progress) or self


def subject_of(
    model: Model, on: Ranges | None, table: "TableSource | None", outputs: OutputChoice | None, progress: Progress
) -> Subject:
    loaded = load(model, outputs=outputs)
    if isinstance(loaded, GraphModel) and loaded.ending is not None:
        raise ProvenetError(
            f"the model ends in a {loaded.ending.name}, which is not exported; "
            '`outputs="logits"` gives the values before it, of which the largest names the same class'
        )
    network = in_layers(loaded)
    lines: Lines = [("outputs", "the logits, before any final Softmax")] * (outputs in (LOGITS, [LOGITS]))
    error = network.certificate if table is None else _derived_from(network, table, progress)
    claim = claim_of(network) if error is not None else None
    if error is None or claim is None or not error.quantity.startswith(("sup |network", "sup (", "max |network")):
        if on is None and network.domain is None:
            raise ProvenetError("what is exported is proved on a box; give one, as in `on=(-1, 1)`")
        return Subject(network, _box(on, network, outer=True), lines)

    if table is not None:
        claim = tied_to(claim, table, None, None, progress)
    label, between, side = "", None, claim.side if isinstance(claim, FormulaClaim) else None
    for own, text in claim.lines(error):
        if (label := own or label) in _OF_SOURCE:
            lines.append((own, text))
    if isinstance(claim, TableClaim):
        source = "table" if claim.is_from_table and claim.fields is None else "mesh"
        lines.insert(0, (source, f"{listed(claim.target_names or ['y'])} from {listed(network.input_names or ())}"))
        if (figure := claim.between) is not None:
            stated = claim.stated_between if isinstance(claim, BandClaim) else None
            basis = "measured" if stated and stated.basis != "proved" else error.basis
            figure = replace(figure, basis=basis, assumptions=error.assumptions)
            between = figure, stated.upper if stated else (figure.upper,) * network.outputs
        side = claim.band.side if isinstance(claim, BandClaim) else None
    # The certificate of such a construction need not cover any rounding.
    precision = None if isinstance(claim, ConstructedClaim | RecordedClaim) else claim.proof.precision
    box = _box(on, network, outer=False)
    return Subject(network, box, lines, error, claim.output_errors(error), between, precision, side, claim)


def _derived_from(network: Network, table: "TableSource", progress: Progress) -> Certificate:
    derived = recheck(network, table, progress=progress)
    assert network.proof is not None
    return replace(network.proof.stated, method=derived.method)


def _box(on: Ranges | None, network: Network, *, outer: bool) -> Box:
    """The ranges that were asked for. A certificate says nothing beyond its own box."""
    around, within = network_boxes(on, network)
    if (own := network.domain) is None or outer:
        return around
    for index, (low, high) in enumerate(zip(within.lower, within.upper, strict=True)):
        if low < own.lower[index] or high > own.upper[index]:
            raise ProvenetError(
                f"`on=` goes beyond {own.described_sides()[index]}, for which the network was built; build it again "
                "on the wider range"
            )
    return Box(tuple(map(max, around.lower, own.lower)), tuple(map(min, around.upper, own.upper)), around.names)
