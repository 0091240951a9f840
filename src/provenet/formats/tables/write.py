"""Writing numbers so that they read back bit for bit."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from provenet.core.atomic import replacing, require_writable
from provenet.core.errors import FileFormatError
from provenet.core.progress import Progress, silent
from provenet.core.text import spreadsheet_text
from provenet.formats.tables.numerals import is_numeral

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
_CELLS_AT_ONCE = 200_000


def require_table_path(path: Path) -> None:
    if path.suffix.lower() not in (*_SEPARATORS, ".npy"):
        raise FileFormatError(f"cannot write {path}: the name must end in .csv, .tsv, .txt or .npy")
    require_writable(path)


def write_table(
    path: Path,
    names: Sequence[str],
    values: NDArray[np.float64],
    progress: Progress = silent,
    labels: Sequence[str] | None = None,
) -> None:
    """Write the file whole or not at all, in the format that its suffix names. A .npy file holds the numbers only."""
    require_table_path(path)
    with replacing(path) as scratch:
        if path.suffix.lower() == ".npy":
            with scratch.open("wb") as binary:
                # np.save would write past Python's file object, and lose the error of a full disk.
                values = np.ascontiguousarray(values)
                np.lib.format.write_array_header_1_0(binary, np.lib.format.header_data_from_array_1_0(values))
                binary.write(values.data)
        else:
            with scratch.open("w", encoding="utf-8", newline="") as text:
                write_rows(text, names, values, _SEPARATORS[path.suffix.lower()], progress, labels)


def write_rows(
    stream: TextIO,
    names: Sequence[str],
    values: NDArray[np.float64],
    separator: str = ",",
    progress: Progress = silent,
    labels: Sequence[str] | None = None,
) -> None:
    """A header, then each row with the shortest numerals that read back as the same floats.

    With `labels`, the last name is theirs, and each row ends in its label.
    """
    stream.write(separator.join(map(_cell, names)) + "\n")
    row_format = separator.join(["%r"] * values.shape[1] + ["%s"] * (labels is not None)) + "\n"
    cells = {label: _cell(label) for label in set(labels or ())}
    quoted = [cells[label] for label in labels or ()]
    step = max(1, _CELLS_AT_ONCE // len(names))
    for start in range(0, len(values), step):
        progress(f"Writing row {start + 1:,} of {len(values):,}")
        chunk: NDArray[Any] = values[start : start + step]
        if labels is not None:
            chunk = np.column_stack([chunk.astype(object), np.array(quoted[start : start + step], dtype=object)])
        stream.write(row_format * len(chunk) % tuple(chunk.ravel().tolist()))


def _cell(text: str) -> str:
    """Quotes keep a spreadsheet from splitting a text at a semicolon."""
    text = text if is_numeral(text) else spreadsheet_text(text)
    return '"' + text.replace('"', '""') + '"' if set(text) & set(',;\t\r\n"') else text
