"""The open parts of a branch-and-bound search, and the threads that work them off."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Condition
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from provenet.core.deadline import Deadline, TimeUp
from provenet.numerics.devices.device import CPU, Device

# Arrays with one row for each part. "priority" says which go first, the lowest, and "depth" counts the splits.
Parts = dict[str, NDArray[Any]]

# Past this, the deepest parts go first. Past twice this the batches shrink, to a single part at three times.
MEMORY_BYTES = 2**28
_MOST_PARTS = 50_000
# The frontier stays on the host, and holds so many times more to keep a GPU's batches full.
_ACCELERATOR_ROOM = 8
# While one thread waits for the device, another keeps the books. More would only hold more of its memory.
_DEVICE_THREADS = 2


def batch_size(numbers_each: int, device: Device = CPU) -> int:
    """Enough parts to outweigh the interpreter, and few enough to stay in the cache, or in a few GB of a GPU."""
    numbers, most = (2**22, 2**14) if device.accelerated else (2**17, 512)
    return int(np.clip(numbers // numbers_each, 4, most))


def select(parts: Parts, chosen: Any) -> Parts:
    return {name: column[chosen] for name, column in parts.items()}


def joined(batches: list[Parts]) -> Parts:
    return {name: np.concatenate([each[name] for each in batches]) for name in batches[0]}


def bytes_each(parts: Parts) -> int:
    return sum(column[:1].nbytes for column in parts.values())


class Frontier:
    def __init__(self, parts: Parts, device: Device = CPU) -> None:
        self.device = device
        self._store = select(parts, slice(0))
        self._used = np.zeros(0, bool)
        self._room = min(_MOST_PARTS, MEMORY_BYTES // max(1, bytes_each(parts)))
        self._room *= _ACCELERATOR_ROOM if device.accelerated else 1
        self.count = 0
        self.push(parts)

    def push(self, parts: Parts) -> None:
        count = len(parts["depth"])
        if self.count + count > len(self._used):
            more = max(count, len(self._used) // 2)
            self._used = np.append(self._used, np.zeros(more, bool))
            for name, column in self._store.items():
                self._store[name] = np.concatenate([column, np.empty((more, *column.shape[1:]), column.dtype)])
        slots = np.flatnonzero(~self._used)[:count]
        for name, column in parts.items():
            self._store[name][slots] = column
        self._used[slots] = True
        self.count += count

    def pop(self, count: int) -> Parts:
        slots = np.flatnonzero(self._used)
        count = max(1, min(count, count * (3 * self._room - len(slots)) // max(1, self._room)))
        if len(slots) > count:
            order = self._store["priority"][slots] if len(slots) <= self._room else -self._store["depth"][slots]
            slots = slots[np.argpartition(order, count)[:count]]
        self._used[slots] = False
        self.count -= len(slots)
        return select(self._store, slots)

    def column(self, name: str) -> NDArray[Any]:
        return self._store[name][self._used]


def work_off(frontier: Frontier, step: Callable[[Parts], Parts], batch: int, threads: int, deadline: Deadline) -> None:
    """Replace parts by what `step` makes of them until none is left. An exception stops all threads, and is raised.

    Parts that were under way then are back in the frontier.
    """
    threads = min(threads, _DEVICE_THREADS) if frontier.device.accelerated else threads
    changed = Condition()
    busy = 0
    failures: list[BaseException] = []

    def work() -> None:
        nonlocal busy
        while True:
            with changed:
                while busy and not frontier.count and not failures:
                    changed.wait()
                if failures or not frontier.count:
                    return
                # A few parts are not worth sharing out.
                parts = frontier.pop(min(batch, max(batch // 8, -(-frontier.count // (threads - busy)))))
                busy += 1
            try:
                deadline.check()
                with np.errstate(all="ignore"):
                    parts = step(parts)
            except BaseException as failure:
                failures.append(failure)
            finally:
                with changed:
                    frontier.push(parts)
                    busy -= 1
                    changed.notify_all()

    def work_or_fail() -> None:
        # An interrupt, or a store that cannot grow, must not leave the other threads waiting.
        try:
            work()
        except BaseException as failure:
            with changed:
                failures.append(failure)
                changed.notify_all()

    with threadpool_limits(1, "blas"), ThreadPoolExecutor(max(1, threads - 1)) as pool:
        others = [pool.submit(work_or_fail) for _ in range(threads - 1)]
        work_or_fail()
        for other in others:
            other.result()
    if failures:
        raise next((failure for failure in failures if not isinstance(failure, TimeUp)), failures[0])
