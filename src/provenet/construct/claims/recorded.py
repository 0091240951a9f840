"""A certificate that a construction proved as it went, and that cannot be derived again."""

from collections.abc import Sequence
from dataclasses import replace

from provenet.construct.claims.claim import Claim
from provenet.core.certificate import Certificate
from provenet.core.errors import FileFormatError
from provenet.core.progress import Progress
from provenet.network import Network


class RecordedClaim(Claim):
    kind = "recorded"

    def _derive(self, progress: Progress) -> Certificate:
        raise FileFormatError(
            "this certificate was recorded when the network was constructed, and cannot be derived again from the "
            "weights; run the construction again, or check the network against a formula"
        )


def with_certificate(
    network: Network, certificate: Certificate, summary: Sequence[tuple[str, str]], names: Sequence[str]
) -> Network:
    named = replace(network, input_names=tuple(names))
    return RecordedClaim(RecordedClaim._saved(named, certificate, summary, {})).with_names_recorded()
