"""A table of results as a file: where it may be, and how its lines are written."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from provenet.core.atomic import require_apart, require_ordinary
from provenet.core.errors import FileFormatError
from provenet.core.text import spreadsheet_text

Cells = Sequence[str | float | None]

_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def require_results_table_path(path: Path, inputs: Sequence[Path]) -> None:
    if path.suffix.lower() not in _SEPARATORS:
        raise FileFormatError(f"cannot write {path}: the name must end in .csv or .tsv")
    require_ordinary(path)
    require_apart([path, journal_of(path)], inputs)


def journal_of(table: Path) -> Path:
    return table.with_name(f"{table.name}.resume")


def result_row(path: Path, cells: Cells) -> bytes:
    """A line of a table, with the separator that the path's ending names."""
    texts = [spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in cells]
    # Quotes keep a text whole in a spreadsheet that splits at another separator than ours.
    risky = any(isinstance(cell, str) and set(cell) & set(",;\t\r") for cell in texts)
    line = io.StringIO()
    csv.writer(
        line,
        delimiter=_SEPARATORS[path.suffix.lower()],
        lineterminator="\n",
        quoting=csv.QUOTE_NONNUMERIC if risky else csv.QUOTE_MINIMAL,
    ).writerow(texts)
    return line.getvalue().encode(errors="backslashreplace")
