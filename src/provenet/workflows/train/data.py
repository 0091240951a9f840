"""What `train` learns from and `audit` tests on: arrays, a table or IDX files become examples."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from provenet.core.errors import FileFormatError, ProvenetError
from provenet.core.progress import Progress
from provenet.core.table import Table, find_columns, folded
from provenet.core.text import listed
from provenet.core.warn import warn
from provenet.formats.tables.columns import Columns
from provenet.formats.tables.idx import is_idx, labels_beside, read_idx
from provenet.formats.tables.read import is_frame, read_data
from provenet.numerics.arguments import real_array

# Up to this many distinct whole numbers, each in a few rows, look like class labels.
_FEW, _ROWS_EACH = 20, 5


@dataclass(frozen=True, eq=False)
class Examples:
    """`x` has a row for each point, in the type that it came in, and one point had the shape `shape`.

    `y` is float64 with a column for each target, or with `classes` the number of each point's class. For a table,
    `columns` picks the same targets and inputs from another one.
    """

    source: str
    x: Any
    y: Any
    shape: tuple[int, ...]
    input_names: tuple[str, ...] | None = None
    target_names: tuple[str, ...] | None = None
    classes: tuple[str, ...] | None = None
    columns: tuple[Any, Any] | None = None

    def __len__(self) -> int:
        return len(self.x)

    def take(self, rows: Any) -> "Examples":
        return replace(self, x=self.x[rows], y=self.y[rows])


@dataclass(frozen=True)
class Reading:
    """The caller's choices on how data are read. None leaves one open."""

    inputs: Columns | None = None
    decimal: str | None = None
    header: bool | None = None
    labels: bool | None = None


def read_examples(x: Any, y: Any, reading: Reading, progress: Progress) -> Examples:
    """Numbers in a table or an array are amounts, unless `reading` says otherwise."""
    if isinstance(x, str | os.PathLike):
        progress(f"Reading {os.fspath(x)}")
    from_idx, labels = isinstance(x, str | os.PathLike) and is_idx(Path(x)), reading.labels
    if not from_idx and (isinstance(x, str | os.PathLike) or (is_frame(x) and _names_columns(x, y))):
        return _from_table(x, y, reading, progress)
    if any(choice is not None for choice in (reading.inputs, reading.decimal, reading.header)):
        raise ProvenetError("inputs, decimal and header apply only to a table whose target column is named")
    return _from_idx(Path(x), y, labels) if from_idx else _from_arrays(x, y, labels, "the data")


def files_read(data: Any, target: Any = None) -> list[Any]:
    """The data and, for IDX files, their labels. What is no path stays in the list."""
    if isinstance(data, tuple | list) and len(data) == 2 and isinstance(data[0], str | os.PathLike):
        data, target = data
    if not isinstance(data, str | os.PathLike) or not is_idx(Path(data)):
        return [data]
    return [data, *(target if isinstance(target, list) else [labels_beside(Path(data)) if target is None else target])]


def by_name(points: Any, names: Sequence[str] | None) -> Any:
    """The named columns of a data frame, in that order. Other points are taken as they are."""
    if not names or not is_frame(points) or (header := _column_names(points)) is None:
        return points
    return points.iloc[:, find_columns(Table("the data frame", header, (), ()), names)]


def class_name(label: object) -> str:
    return repr(label + 0.0).removesuffix(".0") if isinstance(label, float) else str(label)


def matched(examples: Examples, input_names: Sequence[str] | None, classes: Sequence[str] | None) -> Examples:
    """The examples with the given columns and classes, in these orders."""
    if input_names and examples.input_names and tuple(input_names) != examples.input_names:
        order = find_columns(Table(examples.source, examples.input_names, (), ()), input_names)
        examples = replace(examples, x=examples.x[:, order], input_names=tuple(input_names), shape=(len(order),))
    if classes and examples.classes:
        numbers = {name: number for number, name in enumerate(classes)}
        if strays := [name for name in examples.classes if name not in numbers]:
            raise ProvenetError(
                f"{examples.source} has the class {listed(strays)}; the network's are {listed(classes)}"
            )
        y = np.array([numbers[name] for name in examples.classes])[examples.y]
        examples = replace(examples, y=y, classes=tuple(classes))
    return examples


def with_targets_in_order(examples: Examples, output_names: Sequence[str] | None) -> Examples:
    """Amounts go to the outputs that bear their names."""
    theirs = examples.target_names
    if examples.classes or not output_names or not theirs:
        return examples
    if sorted(map(folded, output_names)) != sorted(map(folded, theirs)):
        return examples
    order = find_columns(Table(examples.source, theirs, (), ()), output_names)
    return replace(examples, y=examples.y[:, order], target_names=tuple(output_names))


def _names_columns(frame: Any, y: Any) -> bool:
    if isinstance(y, list | tuple):
        return bool(y) and all(isinstance(name, str) for name in y) and (len(y) != len(frame) or set(y) <= set(frame))
    return y is None or isinstance(y, str | int)


def _from_table(source: Any, target: Any, reading: Reading, progress: Progress) -> Examples:
    if hasattr(target, "dtype") and target.dtype.kind == "f":
        raise ProvenetError("with a table in a file, y names its target column; it cannot be an array")
    data = read_data(source, target, **vars(reading), progress=progress)
    y = data.targets[:, 0].astype(np.intp) if data.classes else data.targets
    columns = (data.target_names, data.input_names) if data.named else (target, reading.inputs)
    examples = Examples(data.source, data.inputs, y, data.inputs.shape[1:], classes=data.classes, columns=columns)
    return replace(examples, input_names=data.input_names, target_names=data.target_names) if data.named else examples


def _from_idx(images: Path, target: Any, labels: bool | None) -> Examples:
    x = read_idx(images)
    if isinstance(target, list) and len(target) == 1 and isinstance(target[0], str):
        target = target[0]
    if target is None and (target := labels_beside(images)) is None:
        raise FileFormatError(f"found no labels beside {images}; name their IDX file as the target")
    y = read_idx(Path(target)) if isinstance(target, str | os.PathLike) else np.asarray(target)
    if labels is None and y.ndim == 1 and y.dtype.kind in "iu":
        labels = True
    return _from_arrays(x, y, labels, str(images))


def _from_arrays(x: Any, y: Any, labels: bool | None, source: str) -> Examples:
    if y is None or isinstance(y, str):
        raise ProvenetError("give y, with a target or a class label for each row of x")
    if np.ma.is_masked(x) or np.ma.is_masked(y):
        raise ProvenetError("the data has masked entries; leave those rows out")
    input_names, target_names = _column_names(x), _column_names(y)
    if is_frame(x) and (texts := [str(name) for name, kind in x.dtypes.items() if kind.kind not in "biuf"]):
        raise ProvenetError(f"the columns {listed(texts)} do not hold numbers; encode them, or leave them out")
    points = real_array(_plain(x), "x")
    if not points.ndim or not points.size:
        raise ProvenetError(f"x must have a row for each point, and some of each; its shape is {points.shape}")
    shape, points = points.shape[1:] or (1,), _finite(points.reshape(len(points), -1), source, "inputs")
    try:
        values = np.asarray(_plain(y))
    except ValueError as error:
        raise ProvenetError("y must be a rectangular array") from error
    if values.ndim not in (1, 2) or len(values) != len(points) or not values.size:
        raise ProvenetError(f"{source} has {len(points):,} points, but its targets have the shape {values.shape}")
    values = values.reshape(len(points), -1)
    if labels is None:
        categories = str(getattr(y, "dtype", "")) == "category"
        words = values.dtype.kind in "bUS" or (values.dtype == object and any(isinstance(v, str) for v in values.flat))
        labels = categories or (words and values.shape[1] == 1)
    if labels:
        return classified(Examples(source, points, values, shape, input_names, target_names))
    targets = _finite(real_array(values, "y").astype(np.float64), source, "targets")
    return Examples(source, points, targets, shape, input_names, target_names)


def _plain(values: Any) -> Any:
    if hasattr(values, "detach"):
        return values.detach().cpu().numpy()
    return values.toarray() if hasattr(values, "toarray") and np.prod(values.shape) <= 1e8 else values


def _column_names(values: Any) -> tuple[str, ...] | None:
    names = list(values.columns) if is_frame(values) else [getattr(values, "name", None)]
    # Without names, pandas numbers the columns from 0. Other numbers, such as wavelengths, are names.
    if is_frame(values) and not set(names) <= set(range(len(names) + 1)):
        names = list(map(str, names))
    if not all(isinstance(name, str) for name in names):
        return None
    if len(set(names)) < len(names):
        raise ProvenetError(f"the columns {listed(names)} repeat a name; rename all but one")  # type: ignore[arg-type]
    return tuple(names)  # type: ignore[arg-type]


def _finite(values: Any, source: str, what: str) -> Any:
    if values.dtype.kind == "f" and not (good := np.isfinite(values).all(axis=1)).all():
        raise ProvenetError(f"{source}: the {what} hold NaN or infinity, first in row {good.argmin()} (counted from 0)")
    return values


def classified(examples: Examples) -> Examples:
    if examples.y.shape[1] > 1:
        raise ProvenetError(f"class labels are one column, not {examples.y.shape[1]}")
    try:
        values, y = np.unique(examples.y[:, 0], return_inverse=True)
        if any(value is None or value != value for value in values.tolist()):
            raise TypeError
    except TypeError as error:
        raise ProvenetError("the labels must be all numbers or all texts, and none may be missing") from error
    return replace(examples, y=y, classes=tuple(map(class_name, values.tolist())))


def with_guessed_classes(examples: Examples) -> Examples:
    """Take the numbers 0, 1, ..., K - 1 for classes, and point out other targets that may be."""
    if examples.classes or examples.y.shape[1] > 1 or (examples.y % 1).any():
        return examples
    values = np.unique(examples.y)
    if not 2 <= len(values) <= min(_FEW, len(examples) / _ROWS_EACH):
        return examples
    if values[0] == 0 and values[-1] == len(values) - 1:
        warn(f"the target holds only 0 to {len(values) - 1}, taken as classes; for amounts, pass `labels=False`")
        return classified(examples)
    warn(f"the target holds only {len(values)} whole numbers, taken as amounts; for classes, pass `labels=True`")
    return examples
