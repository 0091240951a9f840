"""Independent jobs, here or on an executor: each gives one result, whatever happens to the workers."""

import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent import futures
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import closing
from functools import partial
from typing import Any, Generic, NamedTuple, Protocol, TypeAlias, TypeVar

from provenet.core.deadline import Deadline
from provenet.core.errors import ProvenetError
from provenet.core.progress import Progress
from provenet.jobs.cluster import DaskWorkers
from provenet.jobs.executors import Workers
from provenet.jobs.worker import Failure, Job, attempt
from provenet.numerics.devices.device import DeviceName, read_device

Key = TypeVar("Key")

_SECONDS_BETWEEN_LOOKS = 0.25


class DaskClient(Protocol):
    """A `distributed.Client`, which need not be installed."""

    def get_executor(self) -> futures.Executor: ...


Executor: TypeAlias = futures.Executor | DaskClient


class _Ticket(NamedTuple, Generic[Key]):
    key: Key
    losses: int = 0
    alone: bool = False


def workers_of(executor: Executor | None) -> Workers | None:
    """Check an `executor` argument. None stands for this thread."""
    if executor is None:
        return None

    def is_a(module: str, name: str) -> bool:
        # An object of a package exists only if that is loaded, so Dask need not be imported to ask.
        return isinstance(executor, getattr(sys.modules.get(module), name, ()))

    dask: Any = executor
    if is_a("distributed", "Client"):
        return DaskWorkers(dask, dask.get_executor())
    if is_a("distributed.cfexecutor", "ClientExecutor"):
        return DaskWorkers(dask._client, dask)
    if not isinstance(executor, futures.Executor):
        raise ProvenetError(
            f"executor must be a concurrent.futures.Executor or a Dask Client, not {type(executor).__name__}"
        )
    return Workers(executor)


def device_of_workers(device: DeviceName | None, workers: Workers | None) -> str:
    """The device's full name. It must be there where the jobs run, and need not be here."""
    if workers is None or device is None or (isinstance(device, str) and device == "cpu"):
        return read_device(device).name
    with closing(run_jobs([0], lambda _: partial(_device_name, device), workers, Deadline())) as results:
        ((_, found),) = results
    if isinstance(found, Failure):
        raise ProvenetError(f"on a worker: {found.reason}")
    return str(found)


def run_jobs(
    keys: Iterable[Key], job_for: Callable[[Key], Job], workers: Workers | None, deadline: Deadline
) -> Generator[tuple[Key, Any], None, None]:
    """Yield each key once, as its job ends, with the result or a `Failure`. Closing this stops the jobs.

    A job is made only when there is room for it, and again if its worker dies. Keys whose jobs are still with the
    workers at the deadline, or were not sent by then, are left out.
    """
    if workers is None:
        for key in keys:
            yield key, attempt(lambda progress: job_for(key)(progress), deadline.progress)  # noqa: B023
        return
    new = map(_Ticket, keys)
    again: deque[_Ticket[Key]] = deque()
    running: dict[Future[Any], _Ticket[Key]] = {}
    try:
        while deadline.remaining > 0:
            while len(running) < workers.capacity():
                if running and any(ticket.alone for ticket in (*running.values(), *again)):
                    break
                if (ticket := again.popleft() if again else next(new, None)) is None:
                    break
                try:
                    job = job_for(ticket.key)
                except ProvenetError as refusal:
                    yield ticket.key, Failure(str(refusal))
                else:
                    running[workers.submit(job)] = ticket
            if not running:
                return
            deadline.progress(f"{len(running):,} running")
            wait(running, _SECONDS_BETWEEN_LOOKS, FIRST_COMPLETED)
            # Results go before errors, since an error may end the run.
            for future in sorted(filter(Future.done, running), key=lambda future: _error(future) is not None):
                ticket = running.pop(future)
                if (error := _error(future)) is None:
                    yield ticket.key, future.result()
                elif (loss := workers.loss(error, ticket.losses + 1)) is None:
                    raise error
                elif loss.reason:
                    yield ticket.key, Failure(loss.reason)
                else:
                    again.append(_Ticket(ticket.key, ticket.losses + 1, loss.alone))
    finally:
        workers.close(running)


def _device_name(device: DeviceName, progress: Progress) -> str:
    return read_device(device).name


def _error(future: Future[Any]) -> BaseException | None:
    return CancelledError() if future.cancelled() else future.exception()
