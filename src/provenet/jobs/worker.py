"""What happens where a job runs. Nothing heavy is imported here, so a new worker can still limit its threads."""

import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from provenet.core.errors import ProvenetError
from provenet.core.progress import Progress
from provenet.jobs.process_settings import set_for_a_job

# A job is a value that can be pickled. It is called with a function to report its progress to.
Job = Callable[[Progress], Any]

# The package is loaded before its modules, and an import of it would count as one of the layers above.
VERSION: str = sys.modules["provenet"].__version__
# The runs that were interrupted, for the jobs that they left on threads of this process.
ABANDONED: set[str] = set()

_SECONDS_BETWEEN_LOOKS = 0.2


@dataclass(frozen=True)
class Failure:
    """In place of the result of a job that was refused, ran out of memory, or kept killing its worker."""

    reason: str


class _Unwanted(BaseException):
    """Ends a job from within its progress report. No handler of ordinary errors may take it for one."""


@dataclass(frozen=True)
class Call:
    """Once pickled, it is the function's result that is read back."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments


def packed(job: Job, run: str, cores: int) -> bytes:
    """Bytes for which `pickle.loads` does the job and gives its result.

    An executor thus gets a built-in function and plain bytes, and a Dask scheduler needs no provenet to pass them on.
    """
    return pickle.dumps(Call(_perform, (VERSION, run, cores, pickle.dumps(job))))


def attempt(job: Job, progress: Progress) -> Any:
    try:
        return job(progress)
    except ProvenetError as error:
        return Failure(str(error))
    except MemoryError:
        return Failure("it ran out of memory")


def become_worker(parent: int) -> None:
    """The start of a process of the local pool."""
    import psutil

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends us
    os.dup2(2, 1)  # what a job prints must not get into the parent's JSON

    def end_with_parent() -> None:
        # loky's workers outlive a parent that is killed. A thread that waits on a pipe for that instead would deadlock
        # NumPy's import on Windows.
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_SECONDS_BETWEEN_LOOKS)
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _perform(version: str, run: str, cores: int, content: bytes) -> Any:
    # A worker may have joined its cluster after the others were checked.
    if version != VERSION:
        raise ProvenetError(f"a worker has provenet {VERSION}, not {version}; install the same on all")
    from provenet.core.threads import using_cores

    cancelled = _dask_cancellation()

    def progress(activity: str) -> None:
        if run in ABANDONED or cancelled():
            raise _Unwanted

    job = pickle.loads(content)
    with suppress(_Unwanted), using_cores(cores), set_for_a_job(cores):
        return attempt(job, progress)
    return Failure("it was cancelled")


def _dask_cancellation() -> Callable[[], bool]:
    """Dask cannot stop a task that has started, so the task has to look whether its client still wants it."""
    with suppress(KeyError, ValueError, AttributeError):
        worker = sys.modules["distributed"].get_worker()
        task = worker.state.tasks[worker.get_current_task()]
        return lambda: bool(task.state == "cancelled")
    return lambda: False
