"""The clock that time limits go by. It stands still while Numba compiles, which is done once and cannot be stopped."""

from threading import Lock
from time import monotonic


class Clock:
    """Seconds from an arbitrary start. Pauses may nest, and overlap on several threads."""

    def __init__(self) -> None:
        self._lock, self._pauses = Lock(), 0
        # The seconds left out so far, and the start of the present pause. One value, so reading needs no lock.
        self._state: tuple[float, float | None] = (0.0, None)

    def now(self) -> float:
        left_out, paused_at = self._state
        return (monotonic() if paused_at is None else paused_at) - left_out

    def pause(self) -> None:
        with self._lock:
            self._pauses += 1
            if self._pauses == 1:
                self._state = self._state[0], monotonic()

    def resume(self) -> None:
        with self._lock:
            self._pauses = max(0, self._pauses - 1)
            left_out, paused_at = self._state
            if not self._pauses and paused_at is not None:
                self._state = left_out + monotonic() - paused_at, None


CLOCK = Clock()
