"""What `provenet robustness` does: the radii of all rows of a data set, written as they come."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from provenet.core.atomic import require_apart
from provenet.core.box import Ranges
from provenet.core.deadline import Deadline
from provenet.core.errors import ProvenetError
from provenet.core.options import Arithmetic
from provenet.core.progress import Progress
from provenet.core.warn import warn
from provenet.formats.model_files import OutputChoice
from provenet.jobs.journal import fingerprint
from provenet.jobs.rows import Cells, require_results_table_path
from provenet.jobs.run import Executor, workers_of
from provenet.jobs.table import result_table
from provenet.jobs.worker import Failure
from provenet.numerics.array_types import Floats
from provenet.workflows.audit.data import TestReading
from provenet.workflows.audit.subject import Subject, read_subject
from provenet.workflows.robustness.blocks import enclose_blocks
from provenet.workflows.robustness.study import Robustness, Study, read_study
from provenet.workflows.train.data import files_read
from provenet.workflows.verify.instances import network_fingerprint

_COLUMNS = ("row", "label", "correct", "lower", "upper")


@dataclass(frozen=True, eq=False)
class DataSetRadii:
    """`found` is in the order of the data's rows, and keeps no examples. `reused` of them are from an earlier run."""

    found: Robustness
    labels: list[str]
    classes: tuple[str, ...]
    radii: Floats
    reused: int
    seconds: float


def robustness_of_data(
    model: Path,
    data: Path,
    reading: TestReading,
    on: Ranges | None,
    radius: Sequence[float] | None,
    output: Path | None,
    fresh: bool,
    executor: Executor | None,
    progress: Progress,
    *,
    norm: str,
    method: str,
    arithmetic: Arithmetic,
    outputs: OutputChoice | None,
    timeout: float | None,
    device: str,
) -> DataSetRadii:
    """The data and the box are the audit's."""
    clock = Deadline()
    if output is not None:
        require_results_table_path(output, [model, data])
        require_apart([output], [model, *files_read(data, reading.target)])
    workers = workers_of(executor)
    subject = read_subject(model, on, data, reading, radius, None, 0, progress, outputs=outputs, every_row=True)
    _require_classes(subject, data)
    _warn_of_notes(subject)
    assert subject.examples is not None and subject.examples.classes is not None
    labels = [subject.examples.classes[number] for number in subject.examples.y]
    study = read_study(
        subject.unnamed,
        subject.examples.x,
        subject.examples.y,
        on=subject.limits,
        max_radius=None if radius is None else float(subject.radii[-1]),
        threshold=subject.threshold,
        workers=workers,
        clock=clock,
        progress=progress,
        norm=norm,
        method=method,
        arithmetic=arithmetic,
        timeout=timeout,
        device=device,
    )
    task, count = study.task, len(labels)
    found, keys = study.nothing_known(examples=False), _keys(study)
    columns: tuple[np.ndarray, ...] = found.correct, found.lower, found.upper

    def take(block: int, record: list[list[Any]]) -> list[Cells]:
        rows = task.rows(block, count)
        for column, values in zip(columns, record, strict=True):
            column[rows] = values
        # Neither proved nor refuted: the row was not reached, or lies on the boundary.
        verdicts = np.where(found.correct[rows], "yes", np.where(found.upper[rows] == 0, "no", "unknown")).tolist()
        return [
            [row + 1, labels[row], verdict, lower, upper]
            for row, verdict, lower, upper in zip(rows.tolist(), verdicts, *record[1:], strict=True)
        ]

    with result_table(output, _COLUMNS, fresh) as table:
        reused, failed = {}, {}
        if table is not None:
            reused = {block: take(block, record) for block, key in enumerate(keys) if (record := table.earlier(key))}
            table.start(reused, count)
            for block in reused:
                found.reached[task.rows(block, count)] = True
        waiting = [block for block in task.blocks(count) if block not in reused]
        with closing(enclose_blocks(task, study.x, study.labels, waiting, workers, study.deadline)) as results:
            for block, part in results:
                if isinstance(part, Failure):
                    failed[block] = part
                    continue
                record = [each.tolist() for each in (part.correct, part.lower, part.upper)]
                cells = take(block, record)
                found.reached[task.rows(block, count)] = part.reached
                if table is not None:
                    table.add(block, cells, keys[block] if part.reached.all() else None, record)
        if table is not None:
            table.finish(complete=not failed)
    study.refuse(failed, "rows", first=1)
    return DataSetRadii(
        found, labels, subject.examples.classes, subject.radii, sum(map(len, reused.values())), clock.elapsed
    )


def _require_classes(subject: Subject, data: Path) -> None:
    assert subject.examples is not None
    if not subject.examples.classes:
        raise ProvenetError(
            f"the target of {data} holds amounts, and a robust radius is about classes; give `labels=True` if they "
            "are classes, or use provenet audit, which bounds how far the outputs move"
        )


def _warn_of_notes(subject: Subject) -> None:
    notes = [note for note in subject.notes if note not in subject.network.caveats]
    if subject.outside:
        notes.append(f"{subject.outside:,} row(s) lie outside the box, so changed inputs are not kept to it")
    made = "trained on" if subject.network.training else "built from"
    if subject.overlap.is_real:
        notes.append(f"the network was {made} about {subject.overlap.estimate:,} of these rows")
    elif subject.overlap.obstacle == "rounded":
        notes.append(f"the network was {made} some or all of these rows, saved with other digits")
    for note in notes:
        warn(note)


def _keys(study: Study) -> list[str]:
    task = study.task
    boxes = [ends.tobytes() for box in (task.within, task.inner) for ends in (box.lower, box.upper)]
    options = [task.norm, task.method, task.most, task.threshold, task.device, task.arithmetic, study.seconds]
    shared = fingerprint("robustness", network_fingerprint(task.network), *boxes, options)
    blocks = (task.rows(block, len(study.x)) for block in task.blocks(len(study.x)))
    return [fingerprint(shared, int(rows[0]), study.x[rows].tobytes(), study.labels[rows].tolist()) for rows in blocks]
