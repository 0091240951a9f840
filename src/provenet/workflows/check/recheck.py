"""Derive a built network's certificate again, from its weights and what its proof is about."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard

from provenet.construct.claims.claim import Claim, malformed_proof
from provenet.construct.claims.kinds import claim_of
from provenet.core.certificate import Certificate
from provenet.core.errors import CheckError, ProvenetError
from provenet.core.progress import Progress, silent
from provenet.formats.model_files import Model, read_model
from provenet.formats.reading import present, unpacked
from provenet.formats.stored import StoredModel
from provenet.network.network import Network
from provenet.numerics.environment import proof_arithmetic
from provenet.workflows.build.built import Built

if TYPE_CHECKING:
    from provenet.formats.tables.read import TableSource

_FIGURES = {"between": "the figure between the rows", "fewest": "the fewest pieces"}


@proof_arithmetic()
def recheck(
    model: Model | StoredModel,
    table: "TableSource | None" = None,
    /,
    *,
    decimal: str | None = None,
    header: bool | None = None,
    progress: Progress | None = None,
    file: str | os.PathLike[str] | None = None,
) -> Certificate:
    """The certificate that follows from a built network or the file that holds one, and from its table if it has one.

    Nothing that is stored with the network is trusted. Raises `CheckError` if the weights, the names or the table are
    not those that the proof is about, or if the stored certificate claims more than can be derived.

    The library derives it, and then the independent checker judges the model's `file`, if it can.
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
    return replace(derived, checked_by=_second_opinion(claim, model if _is_path(model) else file, progress))


def _second_opinion(claim: Claim, file: str | os.PathLike[str] | None, progress: Progress) -> str:
    """Who has checked the claim. A checker that is only weaker fails no file, but one that refutes the claim does."""
    from provenet.evidence.judging import is_covered, judge
    from provenet.formats.native import encode_native

    if not is_covered(claim):
        return "the library alone; the independent checker has no rules for this kind of proof"
    if file is None:
        content = encode_native(claim.network)[0]
    else:
        with unpacked(present(Path(file))) as stream:
            content = stream.read()
    found = judge(claim, content, progress, may_derive=file is not None)
    if found.refutes:
        raise CheckError(f"the independent checker refutes the claim: {found.obstacle}")
    if found.obstacle:
        return f"the library alone; the independent checker did not confirm it: {found.obstacle}"
    words = "the independent checker and the library"
    words += ", on evidence that was derived now" * (found.entry is not None)
    return words + "".join(f"; {_FIGURES[name]} by the library alone" for name in found.unchecked)


def _is_path(model: object) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(model, str | os.PathLike)


def _network_in(model: object) -> Network:
    if _is_path(model):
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
