"""The places where jobs can run, behind one interface: how many at once, and what a job's loss means."""

import pickle
import secrets
from collections.abc import Iterable
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from typing import Any, NamedTuple

from provenet.core.errors import ProvenetError
from provenet.core.threads import available_cores
from provenet.core.warn import warn
from provenet.jobs.pool import LocalPool, WorkerDied
from provenet.jobs.worker import ABANDONED, Job, packed

_MOST_DEATHS = 3
# An executor that does not tell its size may span many machines.
_CAPACITY_IF_UNKNOWN = 64


class Loss(NamedTuple):
    """A job's worker died. The job is given up with `reason`, or else sent again, perhaps with no other beside it."""

    reason: str | None = None
    alone: bool = False


class Workers:
    """An executor for the length of one run. The caller's own is never shut down."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._substitute: LocalPool | None = None
        self._run = secrets.token_hex(8)
        sizes = (getattr(executor, name, None) for name in ("size", "_max_workers", "num_workers"))
        self._size = next((size for size in sizes if isinstance(size, int) and size > 0), None)

    def slots(self) -> int:
        """How many jobs run at once."""
        return self._size or available_cores()

    def capacity(self) -> int:
        """How many jobs may be under way. Each holds its own copy of a network."""
        return self._size or _CAPACITY_IF_UNKNOWN

    def submit(self, job: Job) -> Future[Any]:
        content = packed(job, self._run, max(1, available_cores() // self.slots()))
        try:
            return (self._substitute or self._executor).submit(pickle.loads, content)
        except BrokenExecutor as error:
            return self._replacement(error).submit(pickle.loads, content)
        except RuntimeError as error:
            raise ProvenetError(f"the executor takes no jobs: {error}") from error

    def loss(self, error: BaseException, losses: int) -> Loss | None:
        """What an error means for a job that has now been lost so many times. None if it is no loss of a worker."""
        if isinstance(error, BrokenExecutor):
            self._replacement(error)
            return Loss()
        if isinstance(error, WorkerDied):
            return Loss(f"its worker died {losses} times, last with {error}" if losses >= _MOST_DEATHS else None)
        return None

    def close(self, unfinished: Iterable[Future[Any]]) -> None:
        for future in unfinished:
            ABANDONED.add(self._run)
            future.cancel()
        if self._substitute is not None:
            self._substitute.shutdown()
            self._substitute = None

    def _replacement(self, error: BaseException) -> LocalPool:
        if not isinstance(self._executor, ProcessPoolExecutor):
            raise ProvenetError(f"the executor is broken: {error}") from error
        if self._substitute is None:
            warn("a worker died, which broke the process pool; the remaining jobs run in new processes")
            self._substitute = LocalPool(self.slots())
        return self._substitute
