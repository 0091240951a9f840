"""Trial builds that share a budget of work, so that a refusal does not wait long for its advice."""

from collections.abc import Callable
from typing import TypeVar

from provenet.compiler.enclosures import Enclosures
from provenet.compiler.errors import CannotCompile
from provenet.core.errors import LimitError, ToleranceError
from provenet.core.progress import Progress

Result = TypeVar("Result")

# Work is counted, never timed, so that results repeat. A formula of more nodes gets more in proportion.
_WORK, _NODES = 2e6, 20


class _OutOfWork(Exception):
    pass


class _Metered(Enclosures):
    def __init__(self, progress: Progress, allowed: float) -> None:
        super().__init__(progress)
        self.allowed, self.spent = allowed, 0.0

    def spend(self, work: float) -> None:
        if self.spent + work > self.allowed:
            raise _OutOfWork
        self.spent += work


class Trials:
    """`abandoned` holds the tolerances whose trials were too much work, and of which nothing is known."""

    def __init__(self, nodes: int, progress: Progress) -> None:
        self._left, self.progress = _WORK * max(1, nodes / _NODES), progress
        self._least = self._left / 30
        self.abandoned: list[float] = []

    def run(self, tolerance: float, build: Callable[[Enclosures], Result]) -> Result | None:
        """A trial may take half of the work that is left, and there is always enough for a small network."""
        activity = f"Looking for the least tolerance, now at {tolerance:g}"
        # A fresh store, so that a build at this tolerance repeats the trial exactly.
        store = _Metered(lambda _: self.progress(activity), max(self._left / 2, self._least))
        try:
            return build(store)
        except _OutOfWork:
            self.abandoned.append(tolerance)
        except (ToleranceError, LimitError, CannotCompile):
            pass
        finally:
            self._left -= store.spent
        return None
