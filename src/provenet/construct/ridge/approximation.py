"""A network with an error in the mean, which no file keeps."""

from dataclasses import dataclass

from provenet.core.certificate import Certificate
from provenet.core.printing import format_up
from provenet.network import Network


@dataclass(frozen=True)
class Approximation:
    """A network, and a bound on its `error` in the mean. It says nothing of any one input, so it is not saved.

    `measured` is the same quantity on a sample. After Maurey's sampling, `expected` is the mean square error of a
    random draw by Lemma 8.3, measured on the points that were fitted; there the network is no worse.
    """

    network: Network
    error: Certificate
    measured: float
    expected: float | None = None

    def __repr__(self) -> str:
        bound = f"error <= {format_up(self.error.upper)} ({self.error.basis})"
        return f"Approximation({self.network!r}, {bound}, measured={self.measured:.3g})"
