"""What the commands that run many jobs share: their options, the executor behind them, and progress."""

import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated, Any, TypeVar

from provenet.cli.signatures import Option
from provenet.cli.terminal import showing_progress
from provenet.core.errors import ProvenetError
from provenet.core.progress import Progress
from provenet.core.text import counted
from provenet.core.warn import warn

T = TypeVar("T")

JobsOption = Annotated[int | None, Option(metavar="N", help="Run N jobs at once, in processes that share the cores.")]
SchedulerOption = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run the jobs on the Dask cluster with this scheduler.")
]
FreshFlag = Annotated[bool, Option("--fresh", help="Do not resume an interrupted run.")]
DeviceOption = Annotated[str, Option(metavar="NAME", help="cpu, or through PyTorch cuda or cuda:N.")]


@contextmanager
def executor_for(jobs: int | None, scheduler: str | None) -> Iterator[Any]:
    """The executor that the options ask for, or None. No process of ours outlives the block."""
    if jobs is not None and scheduler is not None:
        raise ProvenetError("give --jobs or --scheduler, not both: a cluster runs a job on each thread of its workers")
    if scheduler is not None:
        from provenet.jobs.cluster import connected

        with connected(scheduler) as client:
            yield client
    elif jobs is not None:
        from provenet.core.threads import available_cores
        from provenet.jobs.pool import LocalPool

        if jobs < 1:
            raise ProvenetError(f"--jobs must be at least 1, not {jobs}")
        if jobs > (cores := available_cores()):
            warn(f"{jobs:,} jobs share {counted(cores, 'core')}, so each does less in its time")
        with LocalPool(jobs) as pool:
            yield pool
    else:
        yield None


def for_each(start: Callable[[Progress], Generator[T, None, None]], take: Callable[[T], None]) -> None:
    """Pass on the results of a run as they come, and show its progress in between.

    The spinner ends before `take` prints, since it would draw standard output onto its own stream.
    """
    shown: list[Progress] = []
    with closing(start(lambda activity: shown[0](activity))) as results:
        while True:
            with showing_progress() as progress:
                shown[:] = [progress]
                result = next(results, None)
            if result is None:
                return
            take(result)


def print_interruption(when: str, output: Path | None) -> None:
    advice = "with -o, a run can be resumed" if output is None else "the same command resumes"
    print(f"interrupted{when}; {advice}", file=sys.stderr)
