"""What every kind of proof can do. Only its class knows the entries of the trace in which a proof is saved."""

import base64
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from provenet.construct.claims.wording import Lines, attained_lines, box_and_size, error_parts
from provenet.core.box import Box
from provenet.core.certificate import Certificate
from provenet.core.errors import CheckError, FileFormatError, ProvenetError
from provenet.core.printing import format_up
from provenet.core.progress import Progress, silent
from provenet.core.proof import Precision, Proof
from provenet.core.table import Data
from provenet.core.tolerance import OutputError
from provenet.network import Layer, Network
from provenet.numerics.array_types import Floats


class Findings(NamedTuple):
    """What a proof establishes beside the error."""

    lines: Lines
    json: dict[str, Any]


class Claim(ABC):
    """A network's proof, read as one of its kind. Until `check` has passed, nothing that it says may be relied on."""

    kind: ClassVar[str]
    version: ClassVar[int] = 1
    precisions: ClassVar[tuple[Precision, ...]] = ("float64",)
    # Whether the largest output names a class.
    classifies: ClassVar[bool] = False
    # A formula fixes its names, so a list of them in its trace must not count.
    records_names: ClassVar[bool] = True

    def __init__(self, network: Network) -> None:
        assert network.proof is not None
        self.network, self.proof, self._trace = network, network.proof, network.proof.trace

    @classmethod
    def _saved(
        cls,
        network: Network,
        certificate: Certificate,
        summary: Sequence[Sequence[str]],
        entries: dict[str, Any],
        table: Data | None = None,
    ) -> Network:
        trace = {"kind": cls.kind, "version": cls.version, "summary": [list(line) for line in summary], **entries}
        return replace(network, proof=Proof(certificate, "float64", trace, table))

    def with_summary(self, summary: Lines, output_names: Sequence[str]) -> Network:
        """For a construction that serves another, which knows where the data came from and what they are called."""
        proof = self._amended(summary=[list(line) for line in summary])
        return replace(self.network, output_names=tuple(output_names), proof=proof)

    def with_names_recorded(self) -> Network:
        """The network with its names written into its proof, as `check` cannot derive the user's names again."""
        return replace(self.network, proof=self._amended(names=self._names()))

    def check(self, progress: Progress = silent) -> Certificate:
        """The certificate that follows from the weights, which may be weaker than the stated one.

        Raises `CheckError` if the network is not the one that the proof is about, and `FileFormatError` if this
        provenet cannot tell, or not from the network alone.
        """
        with malformed_proof():
            self.require_claimed_network()
            try:
                return self._derive(progress)
            except (CheckError, FileFormatError):
                raise
            except ProvenetError as error:
                raise CheckError(f"the stored proof cannot be replayed: {error}") from error

    def require_claimed_network(self) -> None:
        """The names of the inputs and outputs say what is computed from what, so they are part of the claim."""
        if (version := self._trace["version"]) not in range(1, self.version + 1):
            raise FileFormatError(f"its proof has version {version!r}, which needs a newer provenet; upgrade")
        if self.proof.precision not in self.precisions:
            raise CheckError("a proof of this kind is one for float64")
        box = self.proof.certificate.domain
        if box is not None and box.names != self.network.input_names:
            raise CheckError("the inputs of the network are not the variables of its certificate")
        recorded = self.records_names and "names" in self._trace
        if not (self._trace["names"] == self._names() if recorded else self._gives_its_names()):
            raise CheckError("the names of the inputs or outputs are not those that the proof is about")

    @abstractmethod
    def _derive(self, progress: Progress) -> Certificate: ...

    def _gives_its_names(self) -> bool:
        """Whether the names are those that the construction gives, for a proof that does not list them."""
        return True

    @property
    def is_from_table(self) -> bool:
        return False

    def outside_domain(self, points: Floats) -> NDArray[np.bool_]:
        """Which points the certificate would not cover even within its box."""
        return np.zeros(len(points), bool)

    @property
    def domain_name(self) -> str:
        """What those points lie outside of."""
        return "the mesh, where nothing is interpolated"

    @property
    def summary(self) -> Lines:
        """Where the network came from. Anyone can edit these words, so they are shown only when it is built."""
        return [(label, text) for label, text in self._trace.get("summary", [])]

    def output_errors(self, error: Certificate) -> tuple[OutputError, ...]:
        """What `error`, a certificate of this claim, says of each output."""
        names = self.network.output_names or [f"y{index}" for index in range(self.network.outputs)]
        return tuple(OutputError(name, error.upper, error.upper, 0.0) for name in names)

    def findings(self) -> Findings:
        return Findings([], {})

    def lines(self, error: Certificate) -> Lines:
        """What is claimed, in words."""
        return [
            *box_and_size(self.network, error),
            *self.findings().lines,
            ("error", error.quantity),
            ("", f"<= {format_up(error.upper)}, {error.basis}{error_parts(error)}"),
            *(attained_lines(error) if error.lower > 0 else []),
            *(("assumed" if error.basis == "assumed" else "caveat", text) for text in error.assumptions),
        ]

    def _require_layers(self, layers: Sequence[Layer]) -> None:
        if len(layers) != len(self.network.layers):
            depths = f"depth {self.network.depth}, but its proof is about depth {len(layers) - 1}"
            raise CheckError(f"the weights are not those of the proof: the network has {depths}")
        for index, (theirs, ours) in enumerate(zip(self.network.layers, layers, strict=True)):
            if theirs != ours:
                raise CheckError(f"the weights of layer {index} are not those that the proof is about")

    def _as_stated(self, derived: Certificate) -> Certificate:
        """With each figure as it was stated, where that follows."""
        stated = self.proof.stated
        parts = {name: getattr(derived, name) for name in ("upper", "approximation", "rounding")}
        figures: dict[str, Any] = {
            k: max(own, getattr(stated, k) or 0.0) for k, own in parts.items() if own is not None
        }
        return replace(derived, lower=min(derived.lower, stated.lower), **figures)

    def _witness_in(self, box: Box) -> tuple[float, ...]:
        witness = self.proof.certificate.witness
        if witness is None or not all(a <= x <= b for a, x, b in zip(box.lower, witness, box.upper, strict=True)):
            raise CheckError("the point at which the error is said to be attained lies outside the box")
        return witness

    def _names(self) -> dict[str, list[str]]:
        return {"inputs": list(self.network.input_names or ()), "outputs": list(self.network.output_names or ())}

    def _amended(self, **entries: object) -> Proof:
        return replace(self.proof, trace=self._trace | entries)


@contextmanager
def malformed_proof() -> Iterator[None]:
    try:
        yield
    except ProvenetError:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise CheckError("the stored proof is malformed") from error


def pack(values: ArrayLike, dtype: str = "<f8") -> str:
    """An array as a trace holds it."""
    return base64.b64encode(np.asarray(values, dtype).tobytes()).decode("ascii")


def unpack(text: str, dtype: str = "<f8") -> NDArray[Any]:
    return np.frombuffer(base64.b64decode(text, validate=True), dtype)
