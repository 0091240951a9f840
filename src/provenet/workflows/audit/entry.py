"""`audit` and what it returns."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from numpy.typing import ArrayLike

from provenet.core.box import Ranges
from provenet.core.certificate import Certificate
from provenet.core.deadline import Deadline
from provenet.core.errors import ProvenetError
from provenet.core.options import Arithmetic, read_arithmetic, read_seconds
from provenet.core.progress import Progress
from provenet.formats.model_files import Model, OutputChoice
from provenet.formats.tables.columns import Columns
from provenet.formats.tables.read import TableSource
from provenet.jobs.run import Executor, device_of_workers, workers_of
from provenet.network import Network
from provenet.network.graph_model import GraphModel
from provenet.numerics.devices.device import DeviceName
from provenet.numerics.environment import proof_arithmetic
from provenet.workflows.audit.data import TestReading
from provenet.workflows.audit.schedule import Results, examine
from provenet.workflows.audit.subject import read_subject
from provenet.workflows.audit.verdicts import read_second
from provenet.workflows.prove.answer import Answer
from provenet.workflows.robustness.study import Robustness


class Audit:
    """The findings of `audit`. Printing gives a summary, `save` the whole report, and a notebook shows the report.

    An attribute is None or empty if its analysis does not apply, or is in `skipped`.
    """

    def __init__(self, results: Results) -> None:
        self.results = results

    @property
    def network(self) -> Network | GraphModel:
        return self.results.subject.network

    @property
    def range(self) -> tuple[Certificate, ...]:
        """An enclosure of each output on the box."""
        return self.results.ranges.outputs if self.results.ranges else ()

    @property
    def lipschitz(self) -> Certificate | None:
        """The Lipschitz constant on the box, in the Euclidean norm."""
        return self.results.lipschitz.get("2")

    @property
    def robustness(self) -> Robustness | None:
        """For a classifier, the robust radii of a random sample of the test points."""
        return self.results.robustness

    @property
    def answers(self) -> tuple[Answer, ...]:
        """One for each statement of `prove`."""
        return tuple(self.results.answers)

    @property
    def difference(self) -> Certificate | None:
        """The most by which an output differs from the `second` model's on the box."""
        return self.results.comparison.distance if self.results.comparison else None

    @property
    def skipped(self) -> Mapping[str, str]:
        """The reason for each analysis that gave nothing."""
        return dict(self.results.skipped)

    def to_json(self) -> dict[str, Any]:
        """What `provenet audit --json` prints. A bound that is not finite is None."""
        return _report().as_json(self.results)

    def save(self, path: str | os.PathLike[str], *, images: bool = False) -> None:
        """Write the report as one HTML file, which fetches nothing and appears whole or not at all.

        It holds no test data, unless `images` asks for a few test images beside their adversarial examples.
        """
        _report().write_page(self.results, Path(path), with_images=images)

    def __str__(self) -> str:
        return _report().summary(self.results)

    def __repr__(self) -> str:
        return f"<audit of {self.network!r}>"

    def _repr_html_(self) -> str:
        return _report().framed_page(self.results)


def _report() -> ModuleType:
    """The one import against the layers, declared in pyproject.toml: `report` reads an audit, which shows itself."""
    from provenet.report import audit

    return audit


@proof_arithmetic()
def audit(
    model: Model,
    /,
    on: Ranges | None = None,
    *,
    data: "TableSource | ArrayLike | tuple[ArrayLike, ArrayLike] | None" = None,
    target: Columns | os.PathLike[str] | ArrayLike | None = None,
    inputs: Columns | None = None,
    labels: bool | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    classes: str | Sequence[str | float] | None = None,
    threshold: float | None = None,
    pixels: str | tuple[float, float] | None = None,
    radius: ArrayLike | None = None,
    training_size: int | None = None,
    prove: str | Sequence[str] | None = None,
    second: Model | None = None,
    arithmetic: Arithmetic = "model",
    outputs: OutputChoice | None = None,
    budget: float = 60,
    seed: int = 0,
    executor: Executor | None = None,
    device: DeviceName | None = None,
    progress: Progress | None = None,
) -> Audit:
    """Everything that can be found out about a network on the box `on` within `budget` seconds.

    `data` are test data: a table with the column `target`, an IDX file of images, or a pair (x, y). They are read as
    by `train`, and add accuracy, robustness at each `radius` and generalisation. Without `on`, the box is that of the
    network's certificate, or else that of the data. `seed` picks the subsets of the data.

    A network from `train` knows the rest, and which rows it has had. For another, `pixels` are the inputs that the
    bytes 0 and 255 of an image stand for, `classes` name the class of each output, `threshold` is where the class of a
    lone output changes, and `training_size` is the number of samples that the a-priori bounds need.
    `executor` and `device` are passed to `robustness`, for a classifier with data.

    `prove` adds the answer to each statement, as `pn.prove` gives it on the box. In it the model is f, the `second`
    model g, and x stands for all inputs, which also go by their names. A `second` model adds its largest difference.

    Ranges and robustness hold in the model's own precision too, unless `arithmetic` is "exact". A model that ends in a
    Softmax is audited by its logits, unless the data's targets are amounts. `outputs` picks tensors, as for `load`.

    >>> absolute = Network.from_arrays([([[1], [-1]], [0, 0]), ([[1, 1]], [0])])
    >>> found = audit(absolute, on=(-1, 2))
    >>> round(found.lipschitz.lower, 6), round(found.range[0].upper, 6), found.lipschitz.basis
    (1.0, 2.0, 'proved')
    """
    budget, clock = read_seconds(budget), Deadline(progress=progress)
    workers, arithmetic = workers_of(executor), read_arithmetic(arithmetic)
    device = device_of_workers(device, workers)
    statements: list[Any] = [] if prove is None else list(prove) if isinstance(prove, list | tuple) else [prove]
    if not all(isinstance(each, str) for each in statements):
        raise ProvenetError('`prove=` takes statements as text, such as "f(x) >= 0"')
    reading = TestReading(target, inputs, decimal, header, labels, classes, threshold, pixels)
    subject = read_subject(model, on, data, reading, radius, training_size, seed, clock.progress, arithmetic, outputs)
    other = None if second is None else read_second(subject, second, outputs)
    if isinstance(second, str | os.PathLike):
        subject = replace(subject, files=(*subject.files, os.fspath(second)))
    return Audit(examine(subject, other, statements, budget, clock, workers, device))
