"""Labelled lines for the terminal, and a network and its claim as JSON."""

from typing import TYPE_CHECKING, Any

from provenet.cli.flags import with_flags
from provenet.core.certificate import Certificate, certificate_to_json
from provenet.core.text import one_line

if TYPE_CHECKING:
    from provenet.construct.claims.claim import Claim
    from provenet.network import Network
    from provenet.network.graph_model import GraphModel


def network_json(network: "Network | GraphModel") -> dict[str, Any]:
    """A model that is no chain of layers has null for its depth and width."""
    return {name: getattr(network, name, None) for name in ("depth", "width", "size", "inputs", "outputs")}


def claim_json(claim: "Claim", error: Certificate) -> dict[str, Any]:
    return {"network": network_json(claim.network), "error": certificate_to_json(error), **claim.findings().json}


def print_lines(lines: list[tuple[str, str]]) -> None:
    for label, text in lines:
        print(one_line(f"{label:<8} {with_flags(text)}"))
