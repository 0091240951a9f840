"""A time limit that long computations look at between their steps, and through which they report progress."""

import math

from provenet.core.clock import CLOCK
from provenet.core.progress import Progress, silent


class TimeUp(Exception):
    """Raised by `Deadline.check`. Whoever set the deadline catches it."""


class Deadline:
    """Time spent on compiling does not count."""

    def __init__(
        self, seconds: float = math.inf, progress: Progress | None = None, outer: "Deadline | None" = None
    ) -> None:
        self.start = CLOCK.now()
        self.progress = progress or silent
        self._end = self.start + seconds
        self._outer = outer

    @property
    def elapsed(self) -> float:
        return CLOCK.now() - self.start

    @property
    def remaining(self) -> float:
        return min(self._end - CLOCK.now(), self._outer.remaining if self._outer else math.inf)

    def check(self) -> None:
        if self.remaining <= 0:
            raise TimeUp

    def watch(self, activity: str) -> None:
        """The `progress` for work that takes no deadline, which is then stopped at its next report."""
        self.check()
        self.progress(activity)

    def within(self, seconds: float = math.inf) -> "Deadline":
        """A deadline for a part of the work."""
        return Deadline(seconds, self.progress, self)


NEVER = Deadline()
