"""Numbers as people write them: with a decimal point or comma, grouped thousands, a percent sign or Fortran's D."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import SupportsFloat

import numpy as np
from numpy.typing import NDArray

from provenet.core.errors import FileFormatError
from provenet.core.progress import Progress, silent
from provenet.core.table import Table

MISSING = re.compile(r"|NA|(?i:#.*[!?]|#?n/a|<na>|nan|nat|null|<missing>|<undefined>)")
DATE = re.compile(
    r"(?i)\d{1,4}([-/.])\d\d?\1\d{1,4}\b.*|\d{4}-(\d\d|[qw]\d+)|.*\d:\d\d.*"
    r"|\d\d?\.?[- ](jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*"
)

_MARK_NAMES = {".": "point", ",": "comma"}
_OTHER_MARK = {".": ",", ",": "."}
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{other} \u00a0\u202f\u2009'\u2019])\d{{3}}(\1\d{{3}})*([{mark}]\d*)?")
    for mark, other in _OTHER_MARK.items()
}
_DOUBTFUL = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}\s?%?")
# Fortran writes D for E, and no letter at all before an exponent of three digits.
_FORTRAN = re.compile(r"([+-]?\d*[.,]\d*)(?:[dD]([+-]?\d+)|([+-]\d{3}))")
_TRUTH = {"true": 1.0, "false": 0.0}


class StoredNumber(str):
    """A number that its file holds as one, so that no decimal mark of the texts beside it can change it."""


def stored_number(value: SupportsFloat) -> StoredNumber:
    return StoredNumber(value if isinstance(value, int) else repr(float(value)).removesuffix(".0"))


def read_numeral(text: str, mark: str) -> float:
    """The float nearest to a numeral whose decimal mark is `mark`, or NaN if the text is none.

    >>> read_numeral("1.234,5", ","), read_numeral("1,234", "."), read_numeral("1,5", "."), read_numeral("7 %", ".")
    (1234.5, 1234.0, nan, 0.07)
    """
    if isinstance(text, StoredNumber):
        return float(text)
    text, scale = text.replace("\u2212", "-"), ""
    if text.endswith("%"):
        text, scale = text[:-1].rstrip(), "e-2"
    if grouped := _GROUPED[mark].fullmatch(text):
        text = text.replace(grouped[1], "")
    elif fortran := _FORTRAN.fullmatch(text):
        text = f"{fortran[1]}e{fortran[2] or fortran[3]}"
    try:  # Python would read the label 1_2 as twelve.
        return math.nan if _OTHER_MARK[mark] in text or "_" in text else float(text.replace(mark, ".") + scale)
    except ValueError:
        return math.nan


def readings(text: str) -> dict[str, float]:
    """What a text is worth with each decimal mark that makes a number of it."""
    return {mark: value for mark in _MARK_NAMES if not math.isnan(value := read_numeral(text, mark))}


@lru_cache(maxsize=1024)
def is_numeral(text: str) -> bool:
    return any(not math.isnan(read_numeral(text, mark)) for mark in _MARK_NAMES)


def is_truth(cells: Sequence[str]) -> bool:
    return all(cell.lower() in _TRUTH for cell in cells)


def shown_mark(cells: Sequence[str]) -> str | None:
    """The decimal mark of the first cell that can be read in one way only."""
    marks = (readings(cell) for cell in cells if "." in cell or "," in cell)
    return next((min(mark) for mark in marks if len(mark) == 1), None)


def numbers(
    table: Table, columns: Sequence[int], decimal: str | None = None, progress: Progress = silent
) -> NDArray[np.float64]:
    """The given columns as finite floats, one row per row of the table. Any other cell is refused by its place."""
    if decimal is not None and decimal not in _MARK_NAMES:
        raise FileFormatError(f"the decimal mark must be '.' or ',', not {decimal!r}")
    shown = [None if isinstance(cells, np.ndarray) else shown_mark(cells) for cells in table.columns]
    values = np.empty((len(columns), len(table.rows)))
    for position, column in enumerate(columns):
        if isinstance(cells := table.columns[column], np.ndarray):
            values[position] = cells
        else:
            progress(f"Reading column {position + 1} of {len(columns)}")
            values[position] = _read_column(table, column, decimal or _decimal_mark(table, column, shown))

    if (faulty := ~np.isfinite(values)).any():
        row, position = divmod(int(faulty.T.argmax()), len(columns))
        others = int(faulty.sum()) - 1
        more = f" (and {others:,} more {'cell holds' if others == 1 else 'cells hold'} no number)" if others else ""
        raise table.fault(row, columns[position], fault(table.columns[columns[position]][row]) + more)
    return values.T


def fault(cell: str | float) -> str:
    """Why a cell is not a number."""
    if not (text := str(cell)) or (text == "nan" and not isinstance(cell, str)):
        return "the cell is empty" + " or NaN" * bool(text)
    if marks := readings(text):
        if any(map(math.isinf, marks.values())):
            return f"{text[:40]!r} is not a finite float64 number"
        return f"{text[:40]!r} is not a number with a decimal {_MARK_NAMES[_OTHER_MARK[min(marks)]]}, as the others are"
    kind = "a missing value" if MISSING.fullmatch(text) else "a date or time" if DATE.fullmatch(text) else None
    return f"{text[:40]!r} is not a number" + (f" but {kind}" if kind else "")


def _read_column(table: Table, column: int, mark: str) -> Sequence[float]:
    cells = table.columns[column]
    if is_truth(cells):
        return [_TRUTH[cell.lower()] for cell in cells]
    joined = "".join(cells)
    if _OTHER_MARK[mark] not in joined and "_" not in joined:
        with suppress(ValueError):
            return [float(cell.replace(",", ".")) for cell in cells]
    if percent := "%" in joined and next((cell for cell in cells if cell.endswith("%") and is_numeral(cell)), None):
        if (row := next((k for k, c in enumerate(cells) if "%" not in c and read_numeral(c, mark) ** 2 > 0), -1)) >= 0:
            raise table.fault(row, column, f"{cells[row]!r} has no % and {percent!r} has one; write them all alike")
        table.warn(f"{percent!r} in column {table.label(column)} is read as {read_numeral(percent, mark):g}")
    return [read_numeral(cell, mark) for cell in cells]


def _decimal_mark(table: Table, column: int, shown: Sequence[str | None]) -> str:
    """The mark that the column shows, or else the file's. A cell such as 1.250 that it leaves in doubt is refused."""
    cells, own = table.columns[column], shown[column]
    marks = {own} if own else {mark for mark in shown if mark}
    # Semicolons separate cells where the comma is the decimal mark.
    mark = min(marks, default="," if table.separator == ";" else ".")
    texts = [cell for cell in cells if not isinstance(cell, StoredNumber)]
    doubtful = [cell for cell in texts if not (own and own in cell) and _DOUBTFUL.fullmatch(cell)]
    if not doubtful:
        return mark
    grouped = [cell for cell in doubtful if mark not in cell]
    if own:
        settled = any(_OTHER_MARK[own] in cell and not _DOUBTFUL.fullmatch(cell) for cell in texts)
    elif marks or grouped or table.separator == ",":
        settled = len(marks) == 1 if marks else not grouped
    else:
        # What prints 1.900 as a fraction prints 950.000, and not 950.
        whole = [cell for cell in texts if cell.isdecimal()]
        settled = not whole or (max(map(len, whole)) < 3 and not any(cell.endswith("0") for cell in doubtful))
    cell = (grouped or doubtful)[0]
    if not settled:
        both = " or ".join(f"{value:g}" for value in readings(cell).values())
        cure = 'name the decimal mark with `decimal="."` or `decimal=","`'
        raise table.fault(cells.index(cell), column, f"{cell!r} may be {both}, and no other cell tells; {cure}")
    if not own and (grouped or (not marks and table.separator in ("\t", ";"))):
        value = read_numeral(cell, mark)
        table.warn(f"{cell!r} in column {table.label(column)} is read as {value:g}; `decimal=` names the decimal mark")
    return mark
