"""The proof that a network meets a tolerance."""

from collections.abc import Mapping, Sequence

from provenet.core.deadline import NEVER, Deadline
from provenet.core.tolerance import OutputError, Tolerance
from provenet.fit.proof.problem import Attempt, Problem
from provenet.network import Network


def require_well_posed(problem: Problem, deadline: Deadline = NEVER) -> tuple[str, ...]:
    """Raise `DomainError` unless f has exactly one real value at each point of a domain that is not empty.

    Returns the caveats for the certificate. `prove` and `replay` rest on this, and do not repeat it.
    """
    raise NotImplementedError


def prove(problem: Problem, network: Network, tolerance: Tolerance, deadline: Deadline = NEVER) -> Attempt:
    """Prove the tolerance, the side and the shapes. The errors stated are about 1.3 times those measured, or less."""
    raise NotImplementedError


def replay(
    problem: Problem,
    network: Network,
    errors: Sequence[OutputError],
    partition: Mapping[str, str] | None = None,
    deadline: Deadline = NEVER,
) -> Attempt:
    """Prove stated errors again. The partition only saves time."""
    raise NotImplementedError
