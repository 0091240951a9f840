"""The local pool behind `--jobs`, on loky, whose workers are new interpreters that do not import the caller's script.

One death breaks all workers of an executor, without telling whose job it was. So each worker has its own executor.
"""

import os
import re
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from multiprocessing import resource_tracker
from typing import Any

from provenet.core.errors import ProvenetError
from provenet.core.threads import available_cores
from provenet.jobs.worker import become_worker

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)


class WorkerDied(Exception):
    """The process ended during a job. The text says how."""


class LocalPool(Executor):
    """Up to `size` processes, started when needed and replaced when they die. Shutting down kills them at once."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._environment = _environment(max(1, available_cores() // size))
        self._threads = ThreadPoolExecutor(size)
        self._workers: dict[int, Any] = {}
        self._lock = threading.Lock()
        self._closed = False

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Future[Any]:  # type: ignore[override]
        return self._threads.submit(self._on_own_worker, function, *arguments)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with self._lock:
            self._closed = True
            for worker in self._workers.values():
                worker.shutdown(kill_workers=True)
        self._threads.shutdown(cancel_futures=True)

    def _on_own_worker(self, function: Callable[..., Any], *arguments: Any) -> Any:
        from loky import ProcessPoolExecutor

        thread = threading.get_ident()
        try:
            with self._lock:
                if self._closed:
                    raise WorkerDied("the pool was shut down")
                if thread not in self._workers:
                    _block_interrupts()
                    self._workers[thread] = ProcessPoolExecutor(
                        1, initializer=become_worker, initargs=(os.getpid(),), env=self._environment
                    )
                future = self._workers[thread].submit(function, *arguments)
            error = future.exception()
        except BrokenExecutor as broken:
            error = broken
        except OSError as cause:
            raise ProvenetError(f"cannot start a worker: {cause.strerror or cause}; run fewer jobs at once") from cause
        if isinstance(error, BrokenExecutor):
            with self._lock:
                self._workers.pop(thread).shutdown()
            raise WorkerDied(_cause_of_death(str(error)))
        if error is None or isinstance(error, ProvenetError):
            return future.result()
        raise RuntimeError(f"a job failed in its worker: {error!r}") from error


def _block_interrupts() -> None:
    """A worker inherits the mask of the thread that starts it, so Ctrl-C does not reach it even while it starts."""
    if hasattr(signal, "pthread_sigmask"):
        resource_tracker.ensure_running()  # Later, loky would start it, which lifts the mask.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])


def _cause_of_death(message: str) -> str:
    """loky tells it only in its message, as in {SIGKILL(-9)}."""
    if found := re.search(r"\((-?)(\d+)\)}", message):
        return f"{'signal' if found[1] else 'exit status'} {found[2]}"
    return "an unknown cause"


def _environment(cores: int) -> dict[str, str]:
    """A lower limit on threads that the user has set stays. No module is taken from the current folder by chance."""
    given = [os.environ.get(name, "") for name in _THREAD_VARIABLES]
    limits = [int(text) if text.isdecimal() and int(text) else cores for text in given]
    # The other libraries fall back on OpenMP's variable, if theirs is not set.
    limits = [min(cores, limit if text else limits[0]) for text, limit in zip(given, limits, strict=True)]
    return dict(zip(_THREAD_VARIABLES, map(str, limits), strict=True), PYTHONSAFEPATH="1")
