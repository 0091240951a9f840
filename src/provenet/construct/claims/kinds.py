"""From the kind that a trace names to its class. A new kind is a subclass of `Claim` and a line here."""

from pkgutil import resolve_name

from provenet.construct.claims.claim import Claim
from provenet.core.certificate import Certificate
from provenet.core.errors import FileFormatError
from provenet.core.progress import Progress
from provenet.network import Network

# Each is loaded when it is needed, since some bring Numba. The compiler's traces name no kind.
KINDS = {
    None: "provenet.construct.claims.formula:CompiledClaim",
    "barron": "provenet.construct.ridge.maurey:BarronClaim",
    "classifier": "provenet.construct.tables.lipschitz.classifier:ClassifierClaim",
    "compositional": "provenet.construct.structured.graph_claim:CompositionalClaim",
    "fit": "provenet.fit.claim:FitClaim",
    "function-fit": "provenet.fit.functions.claim:FunctionFitClaim",
    "lipschitz": "provenet.construct.tables.lipschitz.reconstruction:LipschitzClaim",
    "manifold": "provenet.construct.structured.gluing:ManifoldClaim",
    "mesh": "provenet.construct.mesh.claim:MeshClaim",
    "mhaskar": "provenet.construct.ridge.fixed_weights:MhaskarClaim",
    "pieces": "provenet.construct.max_min.network:MaxMinClaim",
    "polyline": "provenet.construct.tables.pieces.claim:PolylineClaim",
    "recorded": "provenet.construct.claims.constructed:RecordedClaim",
    "shallow": "provenet.construct.tables.shallow:ShallowClaim",
    "step": "provenet.construct.obstacles.steps:StepClaim",
    "table-fit": "provenet.fit.tables.claim:TableFitClaim",
    "theorem": "provenet.construct.claims.theorem:TheoremClaim",
}


def claim_of(network: Network) -> Claim:
    """The claim of a network that has a proof."""
    assert network.proof is not None
    kind = network.proof.trace.get("kind")
    found: type[Claim] = resolve_name(KINDS[kind]) if isinstance(kind, str | None) and kind in KINDS else _UnknownClaim
    return found(network)


class _UnknownClaim(Claim):
    """That of a later release. Its network can be used, but not checked."""

    def require_claimed_network(self) -> None:
        raise self._refusal()

    def _derive(self, progress: Progress) -> Certificate:
        raise self._refusal()

    def _refusal(self) -> FileFormatError:
        kind = self._trace["kind"]
        return FileFormatError(
            f"its proof is of the kind {kind!r}, which this provenet does not know; upgrade provenet"
        )
