"""A small checker of provenet's proofs, which shares no code with the library and never searches.

Its folder runs alone: copy it out as `checker`, and run `python -m checker`. Each check returns the `Claim` that
follows from the files, or raises `Rejected` or `CannotJudge`.
"""

from .networks.check import check_network
from .outcome import CannotJudge, Claim, Refuted, Rejected
from .unsat.check import check_unsat

__all__ = ["CannotJudge", "Claim", "Refuted", "Rejected", "check_network", "check_unsat"]
