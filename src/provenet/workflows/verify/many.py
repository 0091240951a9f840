"""Verifying a list of instances, a job for each row."""

import os
from collections import Counter
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from provenet.core.deadline import Deadline
from provenet.core.errors import ProvenetError
from provenet.core.options import Arithmetic, read_arithmetic, read_seconds
from provenet.core.progress import Progress, silent
from provenet.core.property import Property
from provenet.core.verdict import Verdict
from provenet.core.warn import warn
from provenet.formats.model_files import Model, OutputChoice
from provenet.formats.vnnlib.instances import Instance, read_instances
from provenet.formats.vnnlib.read import Text, parse_vnnlib
from provenet.formats.vnnlib.results import (
    exact_text,
    recorded_verdict,
    verdict_record,
)
from provenet.jobs.journal import fingerprint
from provenet.jobs.rows import Cells, require_results_table_path
from provenet.jobs.run import Executor, device_of_workers, run_jobs, workers_of
from provenet.jobs.table import old_table_withdrawn, result_table
from provenet.jobs.worker import Failure, Job
from provenet.numerics.devices.device import DeviceName
from provenet.numerics.environment import proof_arithmetic
from provenet.workflows.verify.instances import DEFAULT_TIMEOUT, Batch
from provenet.workflows.verify.networks import Loaded
from provenet.workflows.verify.one import verdict_on

_COLUMNS = (
    "onnx",
    "vnnlib",
    "timeout_s",
    "expected",
    "result",
    "seconds",
    "contradicts",
    "method",
    "witness",
    "covers",
)


@dataclass(frozen=True)
class Outcome:
    """A row's verdict within `timeout` seconds, perhaps `reused` from an interrupted run.

    If the row was `refused`, for a file that cannot be read, by the verifier or for killing its workers, the
    verdict's method says why.
    """

    instance: Instance
    timeout: float
    verdict: Verdict
    refused: bool = False
    reused: bool = False

    @property
    def contradicts(self) -> bool:
        return {self.verdict.result, self.instance.expected} == {"sat", "unsat"}


@proof_arithmetic()
def verify_all(
    instances: str | os.PathLike[str] | Iterable[tuple[Model | Mapping[str, Model], Property | str | os.PathLike[str]]],
    /,
    *,
    timeout: float | None = None,
    arithmetic: Arithmetic = "model",
    outputs: OutputChoice | None = None,
    output: str | os.PathLike[str] | None = None,
    fresh: bool = False,
    executor: Executor | None = None,
    device: DeviceName | None = None,
    progress: Progress | None = None,
) -> list[Verdict]:
    """The verdicts, in order, on the rows of a CSV list, or on pairs of a model and a property as `verify` takes them.

    Each gets its own time limit or 60 seconds, and at most `timeout`. They run on `executor`, which is any
    `concurrent.futures.Executor` or a Dask `Client`. The table `output` grows as they come, and an interrupted run
    with the same table resumes, unless `fresh` is set. A row that cannot be run is "unknown", with a warning.
    `arithmetic` and `outputs` are those of `verify`.

    >>> from concurrent.futures import ThreadPoolExecutor
    >>> from provenet import Network
    >>> absolute = Network.from_arrays([([[1], [-1]], [0, 0]), ([[1, 1]], [0])])
    >>> text = "(declare-const X_0 Real) (declare-const Y_0 Real) (assert (<= -1 X_0 2)) (assert (> Y_0 %d))"
    >>> with ThreadPoolExecutor(2) as pool:
    ...     [verdict.result for verdict in verify_all([(absolute, text % 1), (absolute, text % 2)], executor=pool)]
    ['sat', 'unsat']
    """
    table = None if output is None else Path(output)
    with without_old_verdicts(table, [Path(instances)] if isinstance(instances, str | os.PathLike) else []):
        rows, objects = (
            (read_instances(instances), {}) if isinstance(instances, str | os.PathLike) else _rows(instances)
        )
        limit = None if timeout is None else read_seconds(timeout)
        with closing(
            outcomes_of(rows, limit, table, fresh, executor, device, progress, objects, arithmetic, outputs)
        ) as coming:
            outcomes = sorted(coming, key=lambda outcome: outcome.instance.row)
    for outcome in outcomes:
        instance, verdict = outcome.instance, outcome.verdict
        faults = [verdict.method] if outcome.refused else list(verdict.remarks)
        for fault in faults + [f"{verdict.result} contradicts the expected answer"] * outcome.contradicts:
            warn(f"{instance.source}, row {instance.row}: {fault}")
    return [outcome.verdict for outcome in outcomes]


def without_old_verdicts(output: Path | None, inputs: Sequence[Path]) -> AbstractContextManager[None]:
    """Goes round a whole run, from before its list is read."""
    if output is None:
        return nullcontext()
    require_results_table_path(output, inputs)
    return old_table_withdrawn(output, _COLUMNS)


def outcomes_of(
    instances: Sequence[Instance],
    timeout: float | None,
    output: Path | None,
    fresh: bool,
    executor: Executor | None,
    device: DeviceName | None,
    progress: Progress | None,
    objects: Mapping[str, Any] | None = None,
    arithmetic: str = "model",
    outputs: OutputChoice | None = None,
) -> Generator[Outcome, None, None]:
    """One outcome for each instance, as they come. Each is in the table before it is yielded."""
    if output is not None:
        names = [(each, name) for each in instances for name in each.files]
        require_results_table_path(
            output, [*{path for each, name in names for path in (each.source, each.locate(name))}]
        )
    progress, workers = progress or silent, workers_of(executor)
    device, covered = device_of_workers(device, workers), read_arithmetic(arithmetic)
    batch = Batch(instances, progress, objects, outputs)
    limits = [min(filter(None, (each.timeout, timeout)), default=DEFAULT_TIMEOUT) for each in instances]
    keys = _keys(batch, limits, device, covered)

    def job_for(place: int) -> Job:
        return partial(_decide, *batch.values(instances[place]), limits[place], device, covered)

    with result_table(output, _COLUMNS, fresh) as table:
        done = {
            place: Outcome(each, limits[place], Verdict(result="unknown", method=batch.faults[each]), refused=True)
            for place, each in enumerate(instances)
            if each in batch.faults
        }
        if table is not None:
            for place, key in keys.items():
                if (record := table.earlier(key)) is not None:
                    done[place] = Outcome(instances[place], limits[place], recorded_verdict(record), reused=True)
                    batch.release(instances[place])
            table.start({place: [_cells(outcome)] for place, outcome in done.items()}, len(instances))
        yield from done.values()

        watch = Deadline(progress=lambda activity: progress(f"{len(done):,} of {len(instances):,} done; {activity}"))
        waiting = [place for place in range(len(instances)) if place not in done]
        with closing(run_jobs(waiting, job_for, workers, watch)) as results:
            for place, result in results:
                refused = isinstance(result, Failure)
                verdict = Verdict(result="unknown", method=result.reason) if refused else result
                done[place] = outcome = Outcome(instances[place], limits[place], verdict, refused)
                batch.release(instances[place])
                if table is not None:
                    table.add(place, [_cells(outcome)], None if refused else keys[place], verdict_record(verdict))
                yield outcome
        if table is not None:
            table.finish(complete=not any(outcome.refused for outcome in done.values()))


def _decide(
    network: Loaded | Mapping[str, Loaded],
    prop: Property | Text,
    timeout: float,
    device: str,
    arithmetic: Arithmetic,
    progress: Progress,
) -> Verdict:
    return verdict_on(network, prop, timeout=timeout, arithmetic=arithmetic, device=device, progress=progress)


def _keys(batch: Batch, limits: Sequence[float], device: str, arithmetic: Arithmetic) -> dict[int, str]:
    """Names and row numbers are no part of a key, so results outlast edits to the list. Equal rows are numbered."""
    keys, seen = {}, Counter[tuple[Any, ...]]()
    for place, (instance, limit) in enumerate(zip(batch.instances, limits, strict=True)):
        if instance not in batch.faults:
            question = (*batch.fingerprints(instance), float(limit), device, arithmetic)
            seen[question] += 1
            keys[place] = fingerprint("verify", *question, seen[question])
    return keys


def _rows(pairs: Any) -> tuple[list[Instance], dict[str, Any]]:
    """Pairs as the rows of a list, and the objects that some of its names stand for."""
    given = list(pairs) if isinstance(pairs, Iterable) else [pairs]
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in given):
        raise ProvenetError("the instances are the path of a CSV list, or pairs of a model and a property")
    objects: dict[str, Any] = {}
    models: dict[int, str] = {}
    rows = []

    def name_of(model: Any) -> str:
        if isinstance(model, str | os.PathLike):
            return os.path.abspath(model)
        objects[name := models.setdefault(id(model), f"network {len(models) + 1}")] = model
        return name

    for row, (model, prop) in enumerate(given, 1):
        named = tuple((name, name_of(each)) for name, each in model.items()) if isinstance(model, Mapping) else ()
        model_name = str(list(named)) if named else name_of(model)
        prop_name = f"property {row}"
        if isinstance(prop, str) and "(declare-" in prop.lower():
            objects[prop_name] = parse_vnnlib(prop, prop_name)
        elif isinstance(prop, str | os.PathLike):
            prop_name = os.path.abspath(prop)
        elif isinstance(prop, Property):
            objects[prop_name] = prop
        else:
            raise ProvenetError(f"a property is the path or the text of a VNN-LIB file, not {type(prop).__name__}")
        rows.append(Instance(Path("the list"), row, model_name, prop_name, named=named))
    return rows, objects


def _cells(outcome: Outcome) -> Cells:
    instance, verdict = outcome.instance, outcome.verdict
    witness = verdict.exact_witness
    return [
        instance.network,
        instance.prop,
        int(outcome.timeout) if outcome.timeout % 1 == 0 else outcome.timeout,
        instance.expected,
        verdict.result,
        round(verdict.seconds, 3),
        None if instance.expected is None else "yes" if outcome.contradicts else "no",
        "; ".join([verdict.method, *verdict.notes]),
        None if witness is None else "[" + " ".join(map(exact_text, witness)) + "]",
        verdict.covers,
    ]
