"""The branch-and-bound driver: it keeps the open parts, and hands the best of them, in batches, to a step.

A step bounds its parts, closes those that are settled, and returns the pieces of the rest. Searches minimise, so one
for a maximum negates its bounds. In one thread and without a deadline, a search takes the same course everywhere.
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Condition, get_ident
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from provenet.core.deadline import NEVER, Deadline, TimeUp
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import CPU, Device, device_of, host, namespace

# Arrays with one row for each part. "priority" says which go first, the lowest, and "depth" counts the splits.
# A part that is a box has "lower" and "upper".
Parts: TypeAlias = dict[str, NDArray[Any]]

# Past this, the deepest parts go first. Past twice this the batches shrink, to a single part at three times.
MEMORY_BYTES = 2**28
_MOST_PARTS = 50_000
# The frontier holds up to so many times more to keep a GPU's batches full: once for each so many bytes that it has.
_ACCELERATOR_FACTOR, _BYTES_PER_FACTOR = 8, 2**32
# A step holds some hundred numbers for each of its parts' own, and two steps are to leave most of a GPU free.
_BYTES_PER_NUMBER, _MOST_ON_ACCELERATOR = 2**12, 2**16
# The host chooses the next parts by these columns. The others stay on the device on which the steps leave them.
_ORDERING = ("priority", "depth")
# While one thread waits for the device, another keeps the books. More would only hold more of its memory.
_DEVICE_THREADS = 2


def batch_size(numbers_each: int, device: Device = CPU) -> int:
    """Enough parts to outweigh the interpreter, and few enough to stay in the cache, or in a share of a GPU."""
    numbers, most = (device.memory // _BYTES_PER_NUMBER, _MOST_ON_ACCELERATOR) if device.accelerated else (2**17, 512)
    return int(np.clip(numbers // numbers_each, 4, most))


def select(parts: Parts, chosen: Any) -> Parts:
    return {name: column[chosen] for name, column in parts.items()}


def joined(batches: list[Parts]) -> Parts:
    return {name: np.concatenate([each[name] for each in batches]) for name in batches[0]}


def divisible(parts: Parts) -> NDArray[np.bool_]:
    """The sides of the boxes that have a float inside."""
    middle = parts["lower"] / 2 + parts["upper"] / 2
    return (parts["lower"] < middle) & (middle < parts["upper"])


def halve(parts: Parts, scores: Floats) -> Parts:
    """Cut each box across the divisible side with the highest score."""
    xp = namespace(scores)
    every, axes = xp.arange(len(scores)), xp.where(divisible(parts), xp.nan_to_num(scores), -1).argmax(axis=1)
    cuts = parts["lower"][every, axes] / 2 + parts["upper"][every, axes] / 2
    halves = select(parts, xp.repeat(every, 2))
    halves["upper"][2 * every, axes] = halves["lower"][2 * every + 1, axes] = cuts
    return halves


class Frontier:
    """The open parts. Of equal priorities the newest goes first, which homes in on one pole and not on all."""

    def __init__(self, parts: Parts, capacity: int) -> None:
        self._capacity, self._pushed = capacity, 0
        self._store, self._device = host(select(parts, slice(0))), CPU
        # For each slot, how many parts had been pushed with the one in it, or 0 if it is free.
        self._serials = np.zeros(0, int)
        self.count = 0
        self.push(parts)

    @property
    def least(self) -> float:
        priorities = self._store["priority"]
        return priorities.item(priorities.argmin()) if self.count else math.inf

    def push(self, parts: Parts) -> None:
        count = len(parts["depth"])
        if self.count + count > len(self._serials):
            more = max(count, len(self._serials) // 2)
            for name, column in self._store.items():
                self._store[name] = _lengthened(column, more)
            self._store["priority"][-more:] = math.inf
            self._serials = np.append(self._serials, np.zeros(more, int))
        slots = (self._serials == 0).nonzero()[0][:count] if self.count else slice(count)
        if self._device is CPU and all(type(column) is np.ndarray for column in parts.values()):
            for name, column in parts.items():
                self._store[name][slots] = column
        else:
            self._place(parts, slots)
        self._serials[slots] = np.arange(self._pushed + 1, self._pushed + count + 1)
        self._pushed += count
        self.count += count

    def pop(self, count: int) -> Parts:
        count = max(1, min(count, count * (3 * self._capacity - self.count) // max(1, self._capacity)))
        is_open = self._serials > 0
        if self.count <= count:
            slots = is_open.nonzero()[0]
        else:
            order = self._store["priority"]
            if self.count > self._capacity:
                # With the serials in it, the many parts of one depth need no sorting.
                order = np.where(is_open, -self._store["depth"] - self._serials / (self._pushed + 1), math.inf)
            last = order[order.argmin()] if count == 1 else np.partition(order, count - 1)[count - 1]
            slots = (is_open & ~(order > last)).nonzero()[0]
            if len(slots) > count:
                slots = slots[np.lexsort((-self._serials[slots], order[slots]))[:count]]
        if self._device is CPU:
            parts = {name: column.take(slots, axis=0) for name, column in self._store.items()}
        else:
            there = self._device.put(slots)
            parts = {name: column[slots if name in _ORDERING else there] for name, column in self._store.items()}
        self._serials[slots], self._store["priority"][slots] = 0, math.inf
        self.count -= len(slots)
        return parts

    def _place(self, parts: Parts, slots: Any) -> None:
        if self._device is CPU:
            device = next(each for each in map(device_of, parts.values()) if each.uses_torch)
            self._store |= device.put({name: column for name, column in self._store.items() if name not in _ORDERING})
            self._device = device
        there = self._device.put(slots)
        for name, column in parts.items():
            if name in _ORDERING:
                self._store[name][slots] = host(column)
            else:
                self._store[name][there] = self._device.put(column)


def _lengthened(column: Any, more: int) -> Any:
    shape = (len(column) + more, *column.shape[1:])
    longer = np.empty(shape, column.dtype) if isinstance(column, np.ndarray) else column.new_empty(shape)
    longer[: len(column)] = column
    return longer


class BranchAndBound:
    """A search that can be stopped and resumed. The first parts have "priority" -inf and "depth" 0 unless given.

    Where each priority is a lower bound on its part, `bound` is one on the whole domain at all times.

    >>> search = BranchAndBound({"lower": np.array([[0.0]]), "upper": np.array([[1.0]])})
    >>> def step(parts):  # of x^2 - x
    ...     parts["priority"] = (parts["lower"] ** 2 - parts["upper"])[:, 0]
    ...     parts = search.close(parts, parts["priority"] > -0.26)
    ...     return halve(parts, parts["upper"] - parts["lower"])
    >>> search.run(step, batch=64)
    >>> -0.26 < search.bound <= -0.25
    True
    """

    def __init__(self, parts: Parts, device: Device = CPU) -> None:
        count = len(next(iter(parts.values())))
        parts = {"depth": np.zeros(count, int)} | parts
        priority = parts.get("priority", np.full(count, -math.inf))
        parts["priority"] = priority if priority.dtype.kind == "f" else priority.astype(float)
        capacity = min(_MOST_PARTS, MEMORY_BYTES // max(1, sum(column[:1].nbytes for column in parts.values())))
        if device.accelerated:
            capacity *= int(np.clip(device.memory // _BYTES_PER_FACTOR, 1, _ACCELERATOR_FACTOR))
        self.frontier = Frontier(parts, capacity)
        # The least priority of a closed part, and the number of parts that steps have finished with.
        self.closed_bound, self.examined = math.inf, 0
        self._device, self._changed = device, Condition()
        self._under_way: dict[int, Parts] = {}
        self._failures: list[BaseException] = []

    @property
    def bound(self) -> float:
        """The least priority of all parts: open, under way and closed."""
        with self._changed:
            least = [self.frontier.least, self.closed_bound]
            for parts in self._under_way.values():
                least.append(parts["priority"].item(parts["priority"].argmin()))
        return -math.inf if any(map(math.isnan, least)) else float(min(least))

    def close(self, parts: Parts, closed: NDArray[np.bool_]) -> Parts:
        """Count the closed parts' priorities in `bound`, and return the other parts."""
        with self._changed:
            self.closed_bound = float(parts["priority"][closed].min(initial=self.closed_bound))
        return {name: column.compress(~closed, axis=0) for name, column in parts.items()}

    def run(
        self,
        step: Callable[[Parts], Parts],
        *,
        batch: int = 1,
        threads: int | None = None,
        deadline: Deadline = NEVER,
        done: Callable[[], bool] = lambda: False,
        status: Callable[[], str] | None = None,
    ) -> None:
        """Replace parts by what `step` makes of them, until none is left or `done()`. `status()` is the progress shown.

        An exception, such as `TimeUp`, stops all threads and is raised. Parts that were under way are then open again.
        With `threads` BLAS is held to one thread each, which takes a millisecond to arrange.
        """
        self._failures = []
        for thread in list(self._under_way):  # left by a failure of the frontier itself
            self.frontier.push(self._under_way[thread])
            del self._under_way[thread]
        workers = min(threads or 1, _DEVICE_THREADS) if self._device.accelerated else threads or 1

        def advance(parts: Parts) -> Parts:
            deadline.check()
            if status is not None:
                deadline.progress(status())
            return step(parts)

        def work() -> None:
            # An interrupt, or a store that cannot grow, must not leave the other threads waiting.
            try:
                with np.errstate(all="ignore"):
                    self._work(advance, batch, workers, done)
            except BaseException as failure:
                with self._changed:
                    self._failures.append(failure)
                    self._changed.notify_all()

        if threads is None:
            work()
        else:
            from threadpoolctl import threadpool_limits

            with threadpool_limits(1, "blas"), ThreadPoolExecutor(max(1, workers - 1)) as pool:
                for _ in range(workers - 1):
                    pool.submit(work)
                work()
        if self._failures:
            raise next((each for each in self._failures if not isinstance(each, TimeUp)), self._failures[0])

    def _work(self, step: Callable[[Parts], Parts], batch: int, workers: int, done: Callable[[], bool]) -> None:
        frontier, under_way, thread = self.frontier, self._under_way, get_ident()
        while True:
            with self._changed:
                while under_way and not frontier.count and not self._failures:
                    self._changed.wait()
                if self._failures or not frontier.count or done():
                    return
                # A few parts are not worth sharing out.
                share = max(batch // 8, -(-frontier.count // (workers - len(under_way))))
                parts = under_way[thread] = frontier.pop(min(batch, share))
            finished = 0
            try:
                parts, finished = step(dict(parts)), len(parts["depth"])
            except BaseException as failure:
                self._failures.append(failure)
            with self._changed:
                frontier.push(parts)
                del under_way[thread]
                self.examined += finished
                self._changed.notify_all()
