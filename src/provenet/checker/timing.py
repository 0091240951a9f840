"""A limit on processor time. Each part of a file has a limit on its size, but the work on those parts multiplies."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .outcome import expect

# The seconds allowed, and the readings of the wall clock and of this thread's clock at which they may have run out.
_LIMIT = ContextVar("limit", default=(math.inf, math.inf, math.inf))


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    expect(seconds > 0, "the seconds must be a positive number")
    token = _LIMIT.set((seconds, time.monotonic() + seconds, time.thread_time() + seconds))
    try:
        yield
    finally:
        _LIMIT.reset(token)


def keep_time() -> None:
    """Each loop whose length a file can multiply calls this."""
    seconds, wall, own = _LIMIT.get()
    if time.monotonic() > wall:  # This clock is the cheaper one to read.
        expect(time.thread_time() <= own, f"the check takes more than the {seconds:g} seconds that are allowed")
