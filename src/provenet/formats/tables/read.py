"""One reader for every table: data with targets for `build`, `audit` and `train`, and points for `eval`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import NDArray

from provenet.core.errors import FileFormatError, ProvenetError
from provenet.core.progress import Progress, silent
from provenet.core.table import Data, Table, find_columns, holds_names
from provenet.core.text import counted, listed
from provenet.formats.reading import reading
from provenet.formats.tables.binary import frame_table, read_matlab, read_npy, read_parquet, read_workbook
from provenet.formats.tables.columns import (
    Columns,
    class_labels,
    column_list,
    column_names,
    content,
    other_columns,
    pick_columns,
)
from provenet.formats.tables.delimited import read_delimited
from provenet.formats.tables.maps import unfold_map
from provenet.formats.tables.numerals import fault, numbers

if TYPE_CHECKING:
    import pandas

TableSource: TypeAlias = "str | os.PathLike[str] | pandas.DataFrame"

_READERS = {".npy": read_npy, ".mat": read_matlab, ".parquet": read_parquet, ".pq": read_parquet}
_WORKBOOKS = (".xlsx", ".xlsm")
_UNREAD = (".xls", ".xlsb", ".ods", ".numbers", ".zip", ".zst", ".rds", ".rda", ".rdata", ".feather", ".pkl", ".json")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *_READERS, *_WORKBOOKS)


def read_data(
    source: TableSource,
    target: Columns | None,
    *,
    inputs: Columns | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    labels: bool | None = None,
    progress: Progress = silent,
) -> Data:
    """The inputs and targets in a file (CSV, TSV, .xlsx, Parquet, .mat, .npy) or a pandas data frame.

    Columns are given by name or by number from 1, as a list or separated by commas. The inputs are all the other
    columns, unless `inputs` picks them. A target without a single number holds class labels; `labels=True` takes
    numbers as labels too, and `labels=False` demands numbers. A look-up map needs no `target`: its axes are the inputs.

    >>> import pandas
    >>> data = read_data(pandas.DataFrame({"Length": [1.5, 4.0], "kind": ["short", "long"]}), "Kind")
    >>> data.input_names, data.classes, data.targets.tolist()
    (('Length',), ('long', 'short'), [[1.0], [0.0]])
    """
    wanted = [] if target is None else column_list(target, "target")
    picked = None if inputs is None else column_list(inputs, "inputs")
    if isinstance(source, str | os.PathLike):
        table = read_table(Path(source), [*wanted, *(picked or ())], progress, header, decimal)
    elif is_frame(source):
        table = frame_table(source)
    else:
        raise ProvenetError(f"a table is a path or a pandas data frame, not {type(source).__name__}")
    if unfolded := unfold_map(table, wanted, decimal, header):
        table, wanted = unfolded, ["-1"]
    elif not wanted:
        choice = listed(table.names) if table.names else f"columns 1 to {len(table.columns)}"
        raise ProvenetError(f"name the column to compute with `target=`; {table.source} has {choice}")

    targets = pick_columns(table, wanted)
    columns = other_columns(table, targets) if picked is None else pick_columns(table, picked)
    if not columns:
        raise FileFormatError(f"{table.source} has no column left for the inputs")
    if not set(columns).isdisjoint(targets):
        raise ProvenetError("a column cannot be both an input and a target")
    names, count = column_names(table, columns, targets), len(columns)
    if labels and len(targets) > 1:
        raise ProvenetError(f"class labels are one column, not {listed(names[count:])}")

    kind = content(table, targets[0]) if labels is None and len(targets) == 1 else None
    if kind in ("amounts", "dates"):
        raise table.fault(0, targets[0], f"{fault(table.columns[targets[0]][0])}; for class labels, pass `labels=True`")
    if labels or kind in ("words", "truth"):
        indices, classes = class_labels(table, targets[0], decimal)
        x, y = numbers(table, columns, decimal, progress), indices[:, None]
    else:
        values, classes = numbers(table, [*columns, *targets], decimal, progress), None
        x, y = values[:, :count], values[:, count:]
        if len(x) > 4 and values[-1].all() and np.allclose(values[-1] / len(x), (values[:-1] / len(x)).sum(0), atol=0):
            table.warn(f"row {table.rows[-1]} holds the sums of the rows above it; if it is their total, remove it")
    x, y = np.ascontiguousarray(x), np.ascontiguousarray(y)
    return Data(table.source, x, tuple(names[:count]), y, tuple(names[count:]), classes, table.rows, bool(table.names))


def read_points(
    path: Path,
    inputs: int,
    names: Sequence[str] | None = None,
    *,
    decimal: str | None = None,
    header: bool | None = None,
    progress: Progress = silent,
) -> tuple[NDArray[np.float64], Sequence[int]]:
    """An array of shape (points, inputs), and the row of the file that each point comes from.

    Columns are matched by name where the file has a header and `names` are given, and otherwise by position.
    """
    table = read_table(path, names or (), progress, header, decimal)
    first = [str(cells[0]).removesuffix(".0") for cells in table.columns]
    if names and not table.names and header is None and table.separator and holds_names(first, names):
        cure = "say which with `header=True` or `header=False`"
        raise FileFormatError(f"{path}, row {table.rows[0]}: {listed(first)} may be a point or the names; {cure}")
    columns = find_columns(table, names) if names and table.names else _by_position(table, inputs)
    return np.ascontiguousarray(numbers(table, columns, decimal, progress)), table.rows


def is_frame(source: object) -> "TypeGuard[pandas.DataFrame]":
    return any(kind.__name__ == "DataFrame" and kind.__module__.startswith("pandas") for kind in type(source).__mro__)


def read_table(
    path: Path,
    expected: Sequence[str] = (),
    progress: Progress = silent,
    header: bool | None = None,
    decimal: str | None = None,
) -> Table:
    """The table in a file. `expected` column names help to tell the header from a title."""
    suffix = path.suffix.lower()
    with reading(path):
        if suffix in _UNREAD:
            cure = "save the table as CSV or .xlsx"
            raise FileFormatError(f"cannot read {path}: the format {suffix} is not read; {cure}")
        if suffix in _WORKBOOKS:
            return read_workbook(path, expected, header, progress)
        if suffix in _READERS:
            return _READERS[suffix](path)
        return read_delimited(path, expected, header, decimal, progress)


def _by_position(table: Table, inputs: int) -> list[int]:
    columns = list(range(len(table.columns)))
    if len(columns) > inputs:
        columns = other_columns(table, ())
    if len(columns) != inputs:
        cure = "without names to match, the two must agree"
        if table.separator == "," and len(columns) == 2 * inputs:
            cure += ". If the commas are decimal marks, add a header, and separate cells by semicolons"
        found, wanted = counted(len(columns), "column"), counted(inputs, "input")
        raise FileFormatError(f"{table.source} has {found} and the network has {wanted}: {cure}")
    if table.names and inputs > 1:
        header = listed([table.names[column] for column in columns])
        table.warn(f"the network's inputs have no names, so the columns {header} are taken in that order")
    return columns
