"""Saving a network together with the evidence that the independent checker needs."""

import os
from contextlib import suppress
from dataclasses import replace

from provenet.construct.claims.claim import malformed_proof
from provenet.construct.claims.kinds import claim_of
from provenet.core.errors import ProvenetError
from provenet.core.progress import Progress, silent
from provenet.formats import model_files
from provenet.formats.model_files import Savable
from provenet.network import Network
from provenet.numerics.environment import proof_arithmetic


def save(model: Savable, path: str | os.PathLike[str], *, dense: bool = False, progress: Progress | None = None) -> str:
    """Write a model, or the result of `build`, with its names and proof, and say in which form.

    The path ends in .onnx or .safetensors, and the file appears whole or not at all. With `dense`, an ONNX file has
    every layer as a Gemm, however wide. An imported model is written as its own graph, in its own precision; save
    `network.exact()` for its layers in float64.

    A compiled or fitted network also gets the evidence for `python -m provenet.checker`, which takes about as long as
    a check.
    """
    network = getattr(model, "network", model)
    if isinstance(network, Network) and network.proof and "packed" not in (network.proof.evidence or {}):
        model_files.require_model_path(path)
        # A proof that is past all use is saved as it is, and fails `check`.
        with suppress(ProvenetError), malformed_proof():
            model = _with_evidence(network, progress or silent)
    return model_files.save(model, path, dense=dense)


@proof_arithmetic()
def _with_evidence(network: Network, progress: Progress) -> Network:
    from provenet.construct.tables.claim import TableClaim
    from provenet.evidence.judging import judge_anew, needs_evidence
    from provenet.formats.native import encode_native

    claim = claim_of(network)
    if not needs_evidence(claim) or (isinstance(claim, TableClaim) and claim.known_rows() is None):
        return network
    entry = judge_anew(claim, encode_native(network)[0], progress).entry
    return replace(network, proof=replace(claim.proof, evidence=entry))
