"""Derive a built network's certificate again, from its weights and what its proof is about."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

from provenet.core.certificate import Certificate
from provenet.core.errors import CheckError, FileFormatError, ProvenetError
from provenet.core.progress import Progress, silent
from provenet.formats.model_files import read_model
from provenet.formats.stored import StoredModel
from provenet.network.network import Network
from provenet.numerics.environment import proof_arithmetic
from provenet.workflows.build.built import Built
from provenet.workflows.check.claimed_names import require_claimed_names

# For each kind of trace, the module with `derive(network, progress) -> Certificate`, and perhaps with `findings`.
_PROVERS = {
    None: "workflows.check.formula_proof",
    "classifier": "construct.tables.classifier",
    "lipschitz": "construct.tables.lipschitz",
    "mesh": "construct.mesh",
    "pieces": "construct.max_min.network",
    "polyline": "construct.tables.pieces",
    "recorded": "construct.record",
    "shallow": "construct.tables.shallow",
    "theorem": "construct.smooth.replay",
}


@proof_arithmetic()
def recheck(
    model: Network | Built | StoredModel | str | os.PathLike[str],
    table: Any = None,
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
    with _malformed_proof():
        prover = _prover(network)
        require_claimed_names(network)
        if table is not None:
            from provenet.workflows.check.source_table import tied_to

            network = tied_to(network, table, decimal, header, progress)
        try:
            derived: Certificate = prover.derive(network, progress)
        except (CheckError, FileFormatError):
            raise
        except ProvenetError as error:
            raise CheckError(f"the stored proof cannot be replayed: {error}") from error
    assert network.proof is not None
    _compare(network.proof.stated, derived)
    return derived


def findings(network: Network) -> tuple[list[tuple[str, str]], dict[str, Any]]:
    """What a built network's proof establishes beside the error, as labelled lines and as JSON."""
    describe = getattr(_prover(network), "findings", None)
    return describe(network) if describe else ([], {})


def _network_in(model: Any) -> Network:
    if isinstance(model, str | os.PathLike):
        model = read_model(model)
    if isinstance(model, StoredModel) and model.network.proof is not None and not model.hash_matches:
        raise CheckError("the weights or the arithmetic were altered after the file was saved")
    network = model.network if isinstance(model, Built | StoredModel) else model
    if not isinstance(network, Network):
        raise ProvenetError(f"check takes a network, a result of build or a path, not {type(model).__name__}")
    return network


@contextmanager
def _malformed_proof() -> Iterator[None]:
    try:
        yield
    except ProvenetError:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise CheckError("the stored proof is malformed") from error


def _prover(network: Network) -> ModuleType:
    assert network.proof is not None
    kind = network.proof.trace.get("kind")
    if kind not in _PROVERS:
        raise FileFormatError(f"its proof is of the kind {kind!r}, which this provenet does not know; upgrade provenet")
    return import_module(f"provenet.{_PROVERS[kind]}")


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
