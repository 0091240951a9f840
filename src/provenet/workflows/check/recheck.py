"""Derive a built network's certificate again, from its weights and what its proof is about."""

import os
from typing import TYPE_CHECKING

from provenet.construct.claims.claim import malformed_proof
from provenet.construct.claims.kinds import claim_of
from provenet.core.certificate import Certificate
from provenet.core.errors import CheckError, ProvenetError
from provenet.core.progress import Progress, silent
from provenet.formats.model_files import Model, read_model
from provenet.formats.stored import StoredModel
from provenet.network.network import Network
from provenet.numerics.environment import proof_arithmetic
from provenet.workflows.build.built import Built

if TYPE_CHECKING:
    from provenet.formats.tables.read import TableSource


@proof_arithmetic()
def recheck(
    model: Model | StoredModel,
    table: "TableSource | None" = None,
    /,
    *,
    decimal: str | None = None,
    header: bool | None = None,
    progress: Progress | None = None,
) -> Certificate:
    """The certificate that follows from a built network or the file that holds one, and from its table if it has one.

    Nothing that is stored with the network is trusted. Raises `CheckError` if the weights, the names or the table are
    not those that the proof is about, or if the stored certificate claims more than can be derived.
    """
    network, progress = _network_in(model), progress or silent
    if network.proof is None:
        raise ProvenetError("this network carries no certificate to check; those that build makes do")
    claim = claim_of(network)
    if table is not None:
        from provenet.workflows.check.source_table import tied_to

        with malformed_proof():
            claim.require_claimed_network()
            claim = tied_to(claim, table, decimal, header, progress)
    derived = claim.check(progress)
    _compare(claim.proof.stated, derived)
    return derived


def _network_in(model: object) -> Network:
    if isinstance(model, str | os.PathLike):
        model = read_model(model)
    if isinstance(model, StoredModel) and model.network.proof is not None and not model.hash_matches:
        raise CheckError("the weights or the arithmetic were altered after the file was saved")
    network = model.network if isinstance(model, Built | StoredModel) else model
    if not isinstance(network, Network):
        raise ProvenetError(f"check takes a network, a result of build or a path, not {type(model).__name__}")
    return network


def _compare(stated: Certificate, derived: Certificate) -> None:
    if stated.quantity != derived.quantity or not set(derived.assumptions) <= set(stated.assumptions):
        raise CheckError("the certificate speaks of another function, or with fewer caveats, than its proof")
    if stated.basis != derived.basis:
        raise CheckError(f"the certificate calls its bound {stated.basis}, but it is {derived.basis}")
    if stated.domain != derived.domain or stated.witness not in (None, derived.witness):
        raise CheckError("the certificate speaks of another box, or another worst point, than its proof")
    for name, label in (
        ("upper", "error bound"),
        ("approximation", "approximation error"),
        ("rounding", "rounding error"),
    ):
        claimed, proved = getattr(stated, name), getattr(derived, name)
        if (claimed is None) != (proved is None):
            raise CheckError(f"the certificate and its proof do not agree on whether there is a separate {label}")
        if claimed is not None and not claimed >= proved:
            raise CheckError(f"the stated {label} {claimed!r} is below the {proved!r} that can be proved")
    if not stated.lower <= derived.lower:
        raise CheckError(f"the error at the stated point is {derived.lower!r}, not the stated {stated.lower!r}")
