"""One reader for every table: data with targets for `build`, `audit` and `train`, and points for `eval`."""

import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.core.errors import FileFormatError, LimitError, ProvenetError, ProvenetWarning
from provenet.core.table import Data, Table, find_columns, listed
from provenet.formats.delimited import parse_delimited
from provenet.formats.numerals import numbers
from provenet.formats.reading import reading
from provenet.formats.table_columns import (
    Columns,
    class_labels,
    column_list,
    column_names,
    header_words,
    holds_labels,
    other_columns,
    pick_columns,
)
from provenet.formats.table_files import frame_table, read_npy, read_parquet, read_workbook

TEXT_BYTES = 500_000_000
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".npy", ".parquet", ".pq", ".xlsx", ".xlsm")


def read_data(
    source: Any,
    target: Columns,
    *,
    inputs: Columns | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    labels: bool | None = None,
    report: Callable[[str], None] = lambda _: None,
) -> Data:
    """The inputs and targets in a file (CSV, TSV, .xlsx, Parquet, .npy) or a pandas data frame.

    Columns are given by name or by number from 1, as a list or separated by commas. The inputs are all the other
    columns, unless `inputs` picks them. A target without a single number holds class labels; `labels=True` takes
    numbers as labels too, and `labels=False` demands numbers.

    >>> import pandas
    >>> data = read_data(pandas.DataFrame({"Length": [1.5, 4.0], "kind": ["short", "long"]}), "Kind")
    >>> data.input_names, data.classes, data.targets.tolist()
    (('Length',), ('long', 'short'), [[1.0], [0.0]])
    """
    wanted, picked = column_list(target, "target"), None if inputs is None else column_list(inputs, "inputs")
    if isinstance(source, str | os.PathLike):
        table = read_table(Path(source), header_words([*wanted, *(picked or ())]), report, header)
    elif is_frame(source):
        table = frame_table(source)
    else:
        raise ProvenetError(f"a table is a path or a pandas data frame, not {type(source).__name__}")

    targets = pick_columns(table, wanted)
    columns = other_columns(table, targets) if picked is None else pick_columns(table, picked)
    if not columns:
        raise FileFormatError(f"{table.source} has no column left for the inputs")
    if not set(columns).isdisjoint(targets):
        raise ProvenetError("a column cannot be both an input and a target")
    names, count = column_names(table, columns, targets), len(columns)

    if labels and len(targets) > 1:
        raise ProvenetError(f"class labels are one column, not {listed(names[count:])}")
    if labels or (labels is None and len(targets) == 1 and holds_labels(table, targets[0])):
        indices, classes = class_labels(table, targets[0], decimal)
        x, y = numbers(table, columns, decimal, report), indices[:, None]
    else:
        # Read together, so that one decimal mark serves the whole file.
        values, classes = numbers(table, [*columns, *targets], decimal, report), None
        x, y = np.ascontiguousarray(values[:, :count]), np.ascontiguousarray(values[:, count:])
    return Data(table.source, x, tuple(names[:count]), y, tuple(names[count:]), classes, table.rows, bool(table.names))


def is_frame(source: Any) -> bool:
    return any(kind.__name__ == "DataFrame" and kind.__module__.startswith("pandas") for kind in type(source).__mro__)


def read_table(
    path: Path, expected: Sequence[str] = (), report: Callable[[str], None] = lambda _: None, header: bool | None = None
) -> Table:
    """The table in a file. `expected` column names help to tell the header from a title."""
    suffix = path.suffix.lower()
    with reading(path):
        if suffix == ".npy":
            return read_npy(path)
        if suffix in (".parquet", ".pq"):
            return read_parquet(path)
        if suffix in (".xlsx", ".xlsm"):
            return read_workbook(path, expected, report, header)
        if path.stat().st_size > TEXT_BYTES:
            raise LimitError(f"{path} is past the limit of {TEXT_BYTES:,} bytes for text; save it as Parquet or .npy")
        try:
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            raise _not_text(path) from error
    if "\0" in text:
        raise _not_text(path)
    return parse_delimited(text, str(path), expected, report, header)


def read_points(
    path: Path,
    inputs: int,
    names: Sequence[str] | None = None,
    *,
    decimal: str | None = None,
    header: bool | None = None,
    report: Callable[[str], None] = lambda _: None,
) -> tuple[NDArray[np.float64], Sequence[int]]:
    """An array of shape (points, inputs), and the row of the file that each point comes from.

    Columns are matched by name where the file has a header and `names` are given, and otherwise by position.
    """
    table = read_table(path, names or (), report, header)
    columns = find_columns(table, names) if names and table.names else _by_position(table, inputs)
    return numbers(table, columns, decimal, report), table.rows


def _by_position(table: Table, inputs: int) -> list[int]:
    columns = list(range(len(table.columns)))
    # Stray separators leave empty columns, which hold nothing to lose.
    if len(columns) > inputs:
        columns = [column for column in columns if any(str(cell).strip() for cell in table.columns[column])]
    if len(columns) != inputs:
        cure = "without names to match, the two must agree"
        if table.separator == "," and len(columns) == 2 * inputs:
            cure += ". If the commas are decimal marks, add a header, and separate cells by semicolons"
        raise FileFormatError(
            f"{table.source} has {_counted(len(columns), 'column')} and the network has "
            f"{_counted(inputs, 'input')}: {cure}"
        )
    if table.names:
        header = listed([table.names[column] for column in columns])
        message = f"the network's inputs have no names, so the columns {header} are taken in that order"
        warnings.warn(message, ProvenetWarning, stacklevel=3)
    return columns


def _not_text(path: Path) -> FileFormatError:
    return FileFormatError(f"cannot read {path}: it is not UTF-8 text; save it as CSV in UTF-8, or as .xlsx")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
