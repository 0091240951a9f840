"""Running many experiments, a job for each, and keeping their files as they come."""

import os
import threading
from collections.abc import Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from provenet.core.deadline import Deadline
from provenet.core.errors import ProvenetError
from provenet.core.options import whole_number
from provenet.core.progress import Progress, silent
from provenet.core.warn import warn
from provenet.experiments import running
from provenet.experiments.catalogue import EXPERIMENTS, experiment_named
from provenet.experiments.experiment import Digits, Experiment, Setting
from provenet.experiments.folder import Folder
from provenet.experiments.running import Reproduced
from provenet.jobs.journal import fingerprint
from provenet.jobs.run import Executor, run_jobs, workers_of
from provenet.jobs.worker import Failure, Job

# Matplotlib, and the precision of ball arithmetic, are one for a process, so its threads take turns.
_TURN = threading.Lock()


class Ending(NamedTuple):
    """An experiment's `result`, perhaps `reused` from an interrupted run; or the reason why there is none."""

    name: str
    result: Reproduced | None = None
    reused: bool = False
    skipped: str | None = None
    failed: str | None = None


def reproduce(
    names: str | Iterable[str] | None = None,
    /,
    *,
    quick: bool = False,
    seed: int = 0,
    data: str | os.PathLike[str] | None = None,
    download: bool = False,
    output: str | os.PathLike[str] | None = None,
    fresh: bool = False,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> dict[str, Reproduced]:
    """Run the named experiments of the two texts, or all, and give each one's claims and files by its name.

    `data` is the folder of MNIST, and `download` fetches the files that it, or the user's cache, lacks. They run on
    `executor`, which is any `concurrent.futures.Executor` or a Dask `Client`. The folder `output` gets the files as
    they come, and an interrupted run into the same folder resumes, unless `fresh` is set. An experiment that is
    skipped, or cannot be run, is left out with a warning.
    """
    chosen = experiments_named(names)
    setting = Setting(bool(quick), whole_number(seed, "the seed", least=0))
    source, folder = (None if path is None else Path(path) for path in (data, output))
    run = endings_of(chosen, names is None, setting, source, download, folder, fresh, executor, progress or silent)
    with closing(run):
        endings = {ending.name: ending for ending in run}
    for ending in endings.values():
        if ending.result is None:
            warn(f"{ending.name} is left out: {ending.skipped or ending.failed}")
    return {each.name: result for each in chosen if (result := endings[each.name].result)}


def experiments_named(names: str | Iterable[str] | None) -> list[Experiment]:
    if names is None:
        return list(EXPERIMENTS.values())
    given = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not all(isinstance(name, str) for name in given):
        raise ProvenetError("give the name of an experiment, or a list of names, or none for all")
    return list(dict.fromkeys(map(experiment_named, given)))


def endings_of(
    chosen: Sequence[Experiment],
    every: bool,
    setting: Setting,
    data: Path | None,
    download: bool,
    output: Path | None,
    fresh: bool,
    executor: Executor | None,
    progress: Progress,
) -> Generator[Ending, None, None]:
    """One ending for each experiment, as they come. Its files are in the folder before it is yielded."""
    workers = workers_of(executor)
    obstacles = {each: _obstacle(each, setting.quick and every, data is not None or download) for each in chosen}
    runnable = [each for each in chosen if not obstacles[each]]
    mnist = _read_mnist(data, download, progress) if any(each.needs_mnist for each in runnable) else None
    digits = mnist and fingerprint(*(array.tobytes() for array in mnist))
    keys = {
        each.name: fingerprint(
            "reproduce", each.name, setting.quick, setting.seed, digits if each.needs_mnist else None
        )
        for each in runnable
    }

    def job_for(experiment: Experiment) -> Job:
        return partial(_run, experiment, replace(setting, mnist=mnist if experiment.needs_mnist else None))

    with ExitStack() as stack:
        folder = stack.enter_context(Folder(output, keys, fresh)) if output is not None and runnable else None
        reused = folder.earlier() if folder else {}
        yield from (Ending(name, result, reused=True) for name, result in reused.items())
        done = len(reused)
        watch = Deadline(progress=lambda activity: progress(f"{done} of {len(runnable)} done; {activity}"))
        waiting = [each for each in runnable if each.name not in reused]
        for each, result in stack.enter_context(closing(run_jobs(waiting, job_for, workers, watch))):
            done += 1
            if isinstance(result, _Skipped):
                keys.pop(each.name)
                yield Ending(each.name, skipped=result.reason)
            elif isinstance(result, Failure):
                yield Ending(each.name, failed=result.reason)
            else:
                if folder:
                    folder.add(result)
                yield Ending(each.name, result)
        if folder:
            folder.finish()
    yield from (Ending(each.name, skipped=reason) for each, reason in obstacles.items() if reason)


class _Skipped(NamedTuple):
    reason: str


def _run(experiment: Experiment, setting: Setting, progress: Progress) -> Reproduced | _Skipped:
    if experiment.needs_torch and find_spec("torch") is None:
        return _Skipped("it needs PyTorch: install provenet[torch]")
    with _TURN:
        progress(experiment.name)
        return running.reproduce(
            experiment, replace(setting, progress=lambda now: progress(f"{experiment.name}: {now}"))
        )


def _obstacle(experiment: Experiment, all_quickly: bool, has_data: bool) -> str | None:
    if experiment.needs_mnist and not has_data:
        return "it needs MNIST: give `data=` or `download=True`"
    if experiment.needs_mnist and all_quickly:
        return "a quick run of all experiments leaves MNIST out"
    return None


def _read_mnist(data: Path | None, download: bool, progress: Progress) -> Digits:
    from provenet.experiments.digits import read_digits

    return read_digits(data, download, progress)
