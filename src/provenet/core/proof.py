"""What a built network carries with it, so that its certificate can be derived again."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from provenet.core.certificate import Basis, Certificate
from provenet.core.table import Data

# "float32-io" is a float64 body between casts; "float32" has float32 weights and arithmetic throughout.
Precision = Literal["float64", "float32-io", "float32"]

UNCHECKED = "the claim that came with the network is true: it has not been derived again, which provenet check does"


@dataclass(frozen=True, eq=False)
class Proof:
    """A certificate, the arithmetic that it holds for, and the JSON trace from which `check` replays it.

    Only those three are compared. `table` is the one that the network was built from in this process.
    A proof that was read from a file, or moved to another network, is `unchecked`: its certificate is assumed, and
    `stated_basis` is what it called itself. `derive` then gives the certificate that a network really has.
    `evidence` is the file's entry for the independent checker, which `save` adds.
    """

    certificate: Certificate
    precision: Precision
    trace: dict[str, Any] = field(repr=False)
    table: Data | None = field(default=None, repr=False)
    stated_basis: Basis | None = field(default=None, repr=False)
    derive: Callable[[Any], Certificate | None] | None = field(default=None, repr=False)
    evidence: dict[str, Any] | None = field(default=None, repr=False)
    _subject: object = field(default=None, init=False, repr=False)

    @property
    def stated(self) -> Certificate:
        """The claim as it was made, for saving and checking it. Nothing may rely on it."""
        certificate = self._without_row()
        if self.stated_basis is None:
            return certificate
        assumptions = tuple(text for text in certificate.assumptions if text != UNCHECKED)
        return replace(certificate, basis=self.stated_basis, assumptions=assumptions)

    def unchecked(self) -> "Proof":
        stated = self.stated
        basis: Basis = "measured" if stated.basis == "measured" else "assumed"
        assumed = replace(stated, basis=basis, assumptions=(*stated.assumptions, UNCHECKED))
        return replace(self, certificate=assumed, stated_basis=stated.basis)

    def about(self, subject: object) -> "Proof":
        """This proof for the first weights and names that it is given to, and an unchecked one for any others."""
        proof = self if self._subject is None or self._subject == subject else self.unchecked()
        object.__setattr__(proof, "_subject", subject)
        return proof

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Proof):
            return NotImplemented
        return (self.stated, self.precision, self.trace) == (other.stated, other.precision, other.trace)

    def __hash__(self) -> int:
        return hash((self.stated, self.precision))

    def __getstate__(self) -> dict[str, Any]:
        # A pickle is a saved file too, so the rows stay behind.
        return self.__dict__ | {"table": None, "certificate": self._without_row()}

    def _without_row(self) -> Certificate:
        """The witness of a claim about a table is one of its rows, and goes no further than the table does."""
        return self.certificate if self.table is None else replace(self.certificate, witness=None)
