"""Tables that are not text: .npy, MATLAB, Parquet, Excel workbooks and pandas data frames."""

import numbers
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from provenet.core.errors import FileFormatError, ProvenetError
from provenet.core.progress import Progress
from provenet.core.table import Table, holds_names, require_size
from provenet.core.text import listed
from provenet.formats.tables.headers import SAMPLE_ROWS, Row, find_layout, tabulate
from provenet.formats.tables.numerals import StoredNumber, stored_number

WORKBOOK_BYTES = 1_000_000_000  # unpacked


def read_npy(path: Path) -> Table:
    # Mapping checks the declared shape against the file's length before any memory is spent, and never unpickles.
    with _parsing(path, ".npy file of numbers"):
        stored = np.lib.format.open_memmap(path, mode="r")
    if stored.ndim == 0 or stored.size == 0 or stored.itemsize == 0:
        raise FileFormatError(f"{path} holds no rows of numbers")
    names = stored.dtype.names
    require_size(str(path), len(stored), len(names) if names else stored.size // len(stored))
    columns = [stored[name] for name in names] if names else list(stored.reshape(len(stored), -1).T)
    if any(column.dtype.kind not in "fiub" or column.ndim != 1 for column in columns):
        raise FileFormatError(f"cannot read {path}: it holds {stored.dtype}, not real numbers")
    return Table(str(path), names, tuple(np.array(column, float) for column in columns), range(1, len(stored) + 1))


def read_matlab(path: Path) -> Table:
    """A column for each vector and X_1, X_2, ... for a matrix X, also within a struct. A lone matrix has no names."""
    from scipy import io

    with _parsing(path, "MATLAB file"), path.open("rb") as file:
        if io.matlab.matfile_version(file)[0] == 2:
            raise FileFormatError(f"cannot read {path}: it is a MATLAB v7.3 (HDF5) file; save it with the option -v7")
        stored = io.loadmat(file, simplify_cells=True)
    variables: dict[str, Any] = {}
    for name, value in stored.items():
        fields = value if isinstance(value, dict) else {} if name.startswith("__") else {name: value}
        variables |= {f"{name}.{field}" if field in variables else field: np.asarray(v) for field, v in fields.items()}
    arrays = {name: a for name, a in variables.items() if a.dtype.kind in "fiubUO" and a.ndim in (1, 2) and a.size}
    arrays = _grid_points(arrays)
    if len({len(array) for array in arrays.values()}) != 1:
        found = listed([f"{name} {array.shape}" for name, array in arrays.items()]) or "no array of numbers"
        raise FileFormatError(
            f"cannot read {path}: this MATLAB file holds {found}; save vectors and matrices with equally many rows, "
            "and a table object with writetable"
        )
    require_size(str(path), 1, sum(array.size for array in arrays.values()))
    columns = {
        name if array.ndim == 1 else f"{name}_{k + 1}": _column(column)
        for name, array in arrays.items()
        for k, column in enumerate(array.reshape(len(array), -1).T)
    }
    rows = range(1, len(next(iter(arrays.values()))) + 1)
    table = Table(str(path), None if len(arrays) == 1 < len(columns) else tuple(columns), (*columns.values(),), rows)
    if others := [name for name in variables if name not in arrays]:
        table.warn(f"left out {listed(others)}: only vectors and matrices of real numbers or words are read")
    return table


def _grid_points(arrays: dict[str, Any]) -> dict[str, Any]:
    """A vector each for the matrices of meshgrid, or for a matrix and two axes of its two lengths."""
    shapes = {a.shape for a in arrays.values() if a.ndim == 2}
    lengths = [len(a) for a in arrays.values() if a.ndim == 1]
    if len(shapes) != 1 or len(arrays) < 3:
        return arrays
    (shape,) = shapes
    is_meshgrid = not lengths and any((a == a[0]).all() for a in arrays.values())
    if not (is_meshgrid or (shape[0] != shape[1] and sorted(lengths) == sorted(shape))):
        return arrays
    return {
        name: np.broadcast_to(a[:, None] if a.shape == shape[:1] else a, shape).ravel() for name, a in arrays.items()
    }


def read_parquet(path: Path) -> Table:
    with _parsing(path, "Parquet file"):
        import pyarrow  # type: ignore[import]
        from pyarrow import parquet

        with parquet.ParquetFile(pyarrow.OSFile(str(path))) as file:
            require_size(str(path), file.metadata.num_rows, file.metadata.num_columns)
            return frame_table(file.read().to_pandas(), str(path))


def frame_table(frame: Any, source: str = "the data frame") -> Table:
    """The columns of a data frame, its rows counted from 1. An index counts as a column if it has a name."""
    if len(frame) == 0 or len(frame.columns) == 0:
        raise FileFormatError(f"{source} holds no rows of numbers")
    require_size(source, *frame.shape)
    named = [(name, frame.index.get_level_values(k)) for k, name in enumerate(frame.index.names) if name is not None]
    series = [*((name, level) for name, level in named if name not in frame.columns), *frame.items()]
    columns = [
        cells.to_numpy(dtype=float, na_value=np.nan)
        if cells.dtype.kind in "fiu"
        else ["" if gap else _cell(value) for gap, value in zip(cells.isna(), cells, strict=True)]
        for _, cells in series
    ]
    names = tuple(StoredNumber(name) if isinstance(name, float) else str(name).strip() for name, _ in series)
    return Table(source, names, tuple(columns), range(1, len(frame) + 1))


def read_workbook(path: Path, expected: Sequence[str], header: bool | None, progress: Progress) -> Table:
    """The sheet whose header has the expected names, or else the first that is not empty."""
    with _parsing(path, "Excel workbook"), path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        import openpyxl  # type: ignore[import]

        if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > WORKBOOK_BYTES:
            raise FileFormatError(f"{path} unpacks to more than {WORKBOOK_BYTES:,} bytes; save it as CSV")
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        heads = {sheet.title: list(islice(_rows(sheet, path, progress), SAMPLE_ROWS)) for sheet in book.worksheets}
        fitting = [title for title, rows in heads.items() if any(holds_names(row.cells, expected) for row in rows)]
        sheets = fitting or [title for title, rows in heads.items() if rows]
        rows = list(_rows(book[sheets[0]], path, progress)) if sheets else []
    width = max((len(row.cells) for row in rows), default=0)
    rows = [Row(line, cells + [""] * (width - len(cells))) for line, cells in rows]
    table = tabulate(find_layout(str(path), rows[:SAMPLE_ROWS], expected, header), rows, progress)
    if len(sheets) > 1:
        table.warn(f"read the sheet {sheets[0]!r}, and not {listed(sheets[1:])}")
    return table


def _rows(sheet: Any, path: Path, progress: Progress) -> Iterator[Row]:
    # Some programs declare a smaller sheet than they write, which would cut rows off.
    sheet.reset_dimensions()
    count = width = 0
    for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = ["" if value is None else _cell(value) for value in values]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            require_size(str(path), count := count + 1, width := max(width, len(cells)))
            yield Row(line, cells)
        if line % 10_000 == 0:
            progress(f"Reading row {line:,}")


def _column(values: Any) -> Any:
    return values.astype(float) if values.dtype.kind in "fiub" else list(map(_cell, values))


def _cell(value: Any) -> str:
    if isinstance(value, numbers.Number) and not isinstance(value, bool | complex | np.complexfloating):
        return stored_number(value)  # type: ignore[arg-type]
    return str(value).strip()


@contextmanager
def _parsing(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (ProvenetError, MemoryError, PermissionError):
        raise
    except ImportError as error:
        raise FileFormatError(
            f"reading {path} needs {error.name}: pip install 'provenet[tables]', or save it as CSV"
        ) from error
    except Exception as error:  # A damaged file surfaces as whatever the library's parsers happen to raise.
        raise FileFormatError(f"cannot read {path}: it is not a whole {kind} ({error})") from error
