"""Tables that are not text: .npy, Parquet, Excel workbooks and pandas data frames."""

import numbers
import warnings
import zipfile
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from tokenize import TokenError
from types import ModuleType
from typing import Any

import numpy as np

from provenet.core.errors import FileFormatError, ProvenetError, ProvenetWarning
from provenet.core.table import Table, holds_names, listed, require_size
from provenet.formats.headers import SAMPLE_ROWS, Row, find_header, is_comment, warn_of_skipped

WORKBOOK_BYTES = 1_000_000_000  # unpacked

_ROWS_BETWEEN_REPORTS = 10_000


def read_npy(path: Path) -> Table:
    try:
        # Mapping checks the declared shape against the file's length before any memory is spent, and never unpickles.
        stored = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, OverflowError, TokenError) as error:
        raise FileFormatError(f"cannot read {path}: it is not a whole .npy file of numbers ({error})") from error
    if stored.ndim == 0 or stored.size == 0 or stored.itemsize == 0:
        raise FileFormatError(f"{path} holds no rows of numbers")
    names = stored.dtype.names
    require_size(str(path), len(stored), len(names) if names else stored.size // len(stored))
    columns = [stored[name] for name in names] if names else list(stored.reshape(len(stored), -1).T)
    if any(column.dtype.kind not in "fiub" or column.ndim != 1 for column in columns):
        raise FileFormatError(f"cannot read {path}: it holds {stored.dtype}, not real numbers")
    floats = tuple(np.array(column, dtype=np.float64) for column in columns)
    return Table(str(path), names, floats, range(1, len(stored) + 1))


def read_parquet(path: Path) -> Table:
    arrow, parquet = _extra("pyarrow", path), _extra("pyarrow.parquet", path)
    try:
        with parquet.ParquetFile(path) as file:
            require_size(str(path), file.metadata.num_rows, file.metadata.num_columns)
            frame = file.read().to_pandas(ignore_metadata=True)
    except ProvenetError:
        raise
    except (arrow.ArrowException, ValueError) as error:
        raise FileFormatError(f"cannot read {path}: it is not a whole Parquet file ({error})") from error
    return frame_table(frame, str(path))


def frame_table(frame: Any, source: str = "the data frame") -> Table:
    """The columns of a data frame, its rows counted from 1. An index counts as a column if it has a name."""
    if len(frame) == 0 or len(frame.columns) == 0:
        raise FileFormatError(f"{source} holds no rows of numbers")
    require_size(source, *frame.shape)
    named = [(name, frame.index.get_level_values(k)) for k, name in enumerate(frame.index.names) if name is not None]
    series = [*((name, level) for name, level in named if name not in frame.columns), *frame.items()]
    names = tuple(str(name).strip() for name, _ in series)
    return Table(source, names, tuple(_frame_column(column) for _, column in series), range(1, len(frame) + 1))


def _frame_column(series: Any) -> Any:
    missing = np.asarray(series.isna())
    if series.dtype.kind == "b" and not missing.any():
        return series.to_numpy(dtype=bool)
    if series.dtype.kind in "fiu":
        return series.to_numpy(dtype=np.float64, na_value=np.nan)
    return np.array(["" if gap else _cell(value) for gap, value in zip(missing, series, strict=True)], dtype=object)


def read_workbook(path: Path, expected: Sequence[str], report: Callable[[str], None], headed: bool | None) -> Table:
    """The sheet whose header has the expected names, or else the first that is not empty."""
    openpyxl = _extra("openpyxl", path)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > WORKBOOK_BYTES:
                raise FileFormatError(f"{path} unpacks to more than {WORKBOOK_BYTES:,} bytes; save it as CSV")
        with warnings.catch_warnings(action="ignore", category=UserWarning), path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            heads = {sheet.title: _sheet_rows(sheet, str(path), report, SAMPLE_ROWS) for sheet in book.worksheets}
            filled = [title for title, rows in heads.items() if rows]
            fitting = [title for title in filled if any(holds_names(_texts(r), expected) for _, r in heads[title])]
            sheets = fitting or filled
            rows = _sheet_rows(book[sheets[0]], str(path), report, None) if sheets else []
    except (ProvenetError, MemoryError, PermissionError):
        raise
    except Exception as error:  # A damaged workbook surfaces as whatever the zip and XML readers happen to raise.
        raise FileFormatError(f"cannot read {path}: it is not a whole Excel workbook ({error})") from error
    if len(sheets) > 1:
        message = f"{path}: read the sheet {sheets[0]!r}, and not {listed(sheets[1:])}"
        warnings.warn(message, ProvenetWarning, stacklevel=2)
    return _sheet_table(rows, str(path), expected, headed)


def _sheet_table(
    rows: list[tuple[int, list[str | float]]], source: str, expected: Sequence[str], headed: bool | None
) -> Table:
    sample = [Row(line, _texts(cells)) for line, cells in rows[:SAMPLE_ROWS]]
    header, first = find_header(sample, expected, source, headed)
    body = {line: cells for line, cells in rows if line >= first and not is_comment([str(cells[0])])}
    if not body:
        raise FileFormatError(f"{source} holds no rows of numbers")
    warn_of_skipped(source, [line for line, _ in rows if line not in body and line != (header and header.line)])
    width = max(len(header.cells) if header else 0, *map(len, body.values()))
    names = (*header.cells, *[""] * (width - len(header.cells))) if header else None
    columns = np.array([cells + [""] * (width - len(cells)) for cells in body.values()], dtype=object).T
    return Table(source, names, tuple(columns), list(body))


def _texts(cells: list[str | float]) -> list[str]:
    return [cell if isinstance(cell, str) else repr(cell).removesuffix(".0") for cell in cells]


def _sheet_rows(
    sheet: Any, source: str, report: Callable[[str], None], most: int | None
) -> list[tuple[int, list[str | float]]]:
    # Some programs declare a smaller sheet than they write, which would cut rows off.
    sheet.reset_dimensions()
    rows, width = [], 0
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = ["" if value is None else _cell(value) for value in values]
        while cells and cells[-1] == "":
            cells.pop()
        if cells:
            rows.append((number, cells))
            width = max(width, len(cells))
            require_size(source, len(rows), width)
        if len(rows) == most:
            break
        if number % _ROWS_BETWEEN_REPORTS == 0:
            report(f"Reading row {number:,}")
    return rows


def _cell(value: Any) -> str | float:
    """A number stays a number, so that no decimal mark of the texts beside it can change it."""
    if isinstance(value, numbers.Number) and not isinstance(value, bool | complex | np.complexfloating):
        try:
            return float(value)  # type: ignore[arg-type]
        except OverflowError:
            return np.inf
    return str(value).strip()


def _extra(module: str, path: Path) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise FileFormatError(
            f"reading {path} needs {module.partition('.')[0]}: pip install 'provenet[tables]', or save it as CSV"
        ) from error
