"""What a proof records because `check` cannot derive it again: the user's names, and for some the whole claim."""

from collections.abc import Sequence
from dataclasses import replace

from provenet.core.box import Box
from provenet.core.certificate import Certificate
from provenet.core.errors import FileFormatError
from provenet.core.progress import Progress
from provenet.core.proof import Proof
from provenet.network import Network


def with_certificate(
    network: Network, certificate: Certificate, summary: Sequence[tuple[str, str]], names: Sequence[str]
) -> Network:
    trace = {"kind": "recorded", "version": 1, "summary": [list(line) for line in summary]}
    return with_names_recorded(replace(network, input_names=tuple(names), proof=Proof(certificate, "float64", trace)))


def with_names_recorded(network: Network) -> Network:
    """The network with its names written into its proof, so that they are part of the claim."""
    assert network.proof is not None
    return replace(network, proof=replace(network.proof, trace=network.proof.trace | {"names": names_of(network)}))


def names_of(network: Network) -> dict[str, list[str]]:
    return {"inputs": list(network.input_names or ()), "outputs": list(network.output_names or ())}


def spelled_out(box: Box) -> str:
    """A box for the words of a claim. Its usual text rounds the ends, which could claim more than was proved."""
    sides = zip(box.names, box.lower, box.upper, strict=True)
    return ", ".join(f"{name} in [{low!r}, {high!r}]" for name, low, high in sides)


def derive(network: Network, progress: Progress) -> Certificate:
    raise FileFormatError(
        "this certificate was recorded when the network was constructed, and cannot be derived again from the "
        "weights; run the construction again, or check the network against a formula"
    )
