"""Work shared among threads that live for one call, so that a fork finds none of them."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event, Lock

_SHARE: ContextVar[int | None] = ContextVar("cores", default=None)


@contextmanager
def using_cores(count: int) -> Iterator[None]:
    """Give a job that runs beside others its share: within the block, this thread sees `count` cores."""
    token = _SHARE.set(count)
    try:
        yield
    finally:
        _SHARE.reset(token)


def available_cores() -> int:
    if (share := _SHARE.get()) is not None:
        return share
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def share_out(tasks: range, new_worker: Callable[[], Callable[[int], None]], threads: int) -> None:
    """Do each task once. Every thread makes a worker of its own; an error or Ctrl-C stops all after their task."""
    waiting, lock, stopped = iter(tasks), Lock(), Event()

    def next_task() -> int | None:
        with lock:
            return None if stopped.is_set() else next(waiting, None)

    def work() -> None:
        try:
            worker = new_worker()
            while (task := next_task()) is not None:
                worker(task)
        finally:
            stopped.set()

    others = min(threads, len(tasks)) - 1
    if others < 1:
        work()
        return
    with ThreadPoolExecutor(others) as pool:
        try:
            results = [pool.submit(work) for _ in range(others)]
            work()
        finally:
            stopped.set()
        for result in results:
            result.result()
