"""Claims of the constructions that prove their own figure: a step, Mhaskar's, Barron's, a graph, a manifold."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from provenet.construct.claims.claim import Claim
from provenet.construct.claims.wording import Lines
from provenet.construct.targets.target import FormulaTarget, require_sides
from provenet.core.box import Box
from provenet.core.certificate import Certificate
from provenet.core.errors import CheckError, FileFormatError
from provenet.core.progress import Progress, silent
from provenet.network import Network

# A certificate states this multiple of what was proved, so that it follows where the libraries round differently.
HEADROOM = 1 + 2.0**-12


class ConstructedClaim(Claim):
    """Its trace holds what `_derive` needs beside the weights."""

    @classmethod
    def save(
        cls, network: Network, certificate: Certificate, summary: Lines, names: Sequence[str], **entries: Any
    ) -> Network:
        """Among the `formulas`, None stands for a Python function. That cannot be stored, so nothing is derived."""
        named = replace(network, input_names=tuple(names))
        kind, entries = (RecordedClaim, {}) if None in entries.get("formulas", ()) else (cls, entries)
        return kind(kind._saved(named, certificate, summary, entries)).with_names_recorded()

    def check(self, progress: Progress = silent) -> Certificate:
        return self._as_stated(super().check(progress))

    def _target(self, text: object, box: Box | None) -> FormulaTarget:
        if box is None or not isinstance(text, str):
            raise CheckError("the stored proof is malformed")
        require_sides(box)
        return FormulaTarget(text, box, box)

    def _require_one_layer(self, *activations: str) -> None:
        layers = self.network.layers
        plain = len(layers) == 2 and not any(layer.identity.any() for layer in layers) and self.network.outputs == 1
        if not (plain and layers[0].activation.name in activations and layers[1].activation.name == "identity"):
            raise CheckError(f"the proof is about one hidden layer of {' or '.join(activations)}, and one output")


class RecordedClaim(Claim):
    """That of a Python function, or of a file from before these constructions kept their recipes."""

    kind = "recorded"

    def _derive(self, progress: Progress) -> Certificate:
        raise FileFormatError(
            "this certificate was recorded when the network was constructed, and cannot be derived again from the "
            "weights; run the construction again, or check the network against a formula"
        )
