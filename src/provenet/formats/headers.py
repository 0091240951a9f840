"""Which of a table's first rows is the header, and where the data begin."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from provenet.core.errors import ProvenetWarning
from provenet.core.table import holds_names
from provenet.formats.numerals import is_numeral

SAMPLE_ROWS = 100


class Row(NamedTuple):
    line: int
    cells: list[str]


def find_header(sample: list[Row], expected: Sequence[str], source: str, headed: bool | None) -> tuple[Row | None, int]:
    """The header, if there is one, and the first line of data."""
    if headed is False:
        return None, next(_data_rows(sample), Row(1, [])).line
    if header := named_header(sample, expected) or _header_by_look(sample):
        return header, header.line + 1
    first = next(_data_rows(sample), Row(1, []))
    if headed:
        return first, first.line + 1
    if len(first.cells) > 1 and first.cells == [str(column) for column in range(len(first.cells))]:
        message = f"{source}: row {first.line} is read as data; if it is the header that pandas writes, remove it"
        warnings.warn(message, ProvenetWarning, stacklevel=3)
    return None, first.line


def named_header(sample: list[Row], expected: Sequence[str]) -> Row | None:
    """The row with all the expected names. A title may mention them too, so it is the last one before the numbers."""
    header, widest = None, 0
    for row in sample if expected else ():
        numerals = [is_numeral(cell) for cell in row.cells if cell.strip()]
        if header and any(numerals) and len(numerals) <= sum(bool(cell.strip()) for cell in header.cells):
            break
        # A row of data may hold such a name as a label, but then a row as wide stands above it.
        if holds_names(row.cells, expected) and not all(numerals) and (not any(numerals) or len(numerals) > widest):
            header = row
        widest = max(widest, len(numerals))
    return header


def warn_of_skipped(source: str, lines: Sequence[int]) -> None:
    if lines:
        shown = ", ".join(map(str, lines[:5])) + (f" and {len(lines) - 5:,} more" if len(lines) > 5 else "")
        noun = "row" if len(lines) == 1 else "rows"
        warnings.warn(f"{source}: skipped {noun} {shown} as title or comment", ProvenetWarning, stacklevel=3)


def is_comment(row: list[str]) -> bool:
    """A bare "#" will not do: a spreadsheet writes #N/A where a number is missing."""
    return row[0] == "#" or row[0].startswith("# ")


def _header_by_look(sample: list[Row]) -> Row | None:
    """The row of words just above the data, unless it is narrower than they are, as a title is."""
    first_line = next((row.line for row in _data_rows(sample)), None)
    above = [row for row in sample if first_line is None or row.line < first_line]
    if above and sum(bool(cell.strip()) for cell in above[-1].cells) >= min(2, usual_width(sample)):
        return above[-1]
    return None


def _data_rows(sample: list[Row]) -> Iterator[Row]:
    width = usual_width(sample)
    for row in sample:
        numerals = [is_numeral(cell) for cell in row.cells if cell.strip()]
        if all(numerals) or (any(numerals) and len(row.cells) >= width and not row.cells[0].startswith("#")):
            yield row


def usual_width(sample: list[Row]) -> int:
    widths = Counter(len(row.cells) for row in sample if any(map(is_numeral, row.cells)))
    return max(widths, key=lambda width: (widths[width], width), default=1)
