"""Tables in text: which character separates the cells, and what they hold."""

import csv
import re
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from provenet.core.errors import FileFormatError
from provenet.core.table import Table, require_size
from provenet.formats.headers import (
    SAMPLE_ROWS,
    Row,
    find_header,
    is_comment,
    named_header,
    usual_width,
    warn_of_skipped,
)
from provenet.formats.numerals import is_numeral

# In order of preference. The comma comes late as it may be a decimal mark; " " stands for any run of blanks.
_SEPARATORS = ("\t", ";", "|", ",", " ")
_SAMPLE_CELLS = 100
_ROWS_BETWEEN_REPORTS = 100_000
_LINE = re.compile(r".*\n|.+")
_SEPARATOR_LINE = re.compile(r"\"?sep=(.)\"?$", re.MULTILINE)


def parse_delimited(
    text: str, source: str, expected: Sequence[str], report: Callable[[str], None], headed: bool | None
) -> Table:
    """Split `text` into columns. A row that holds all the `expected` names is the header, wherever it stands."""
    if declared := _SEPARATOR_LINE.match(text):
        separator, text = declared[1], text[declared.end() :]
    else:
        separator = max(_SEPARATORS, key=lambda separator: _fit(text, separator, expected))

    sample = _sample(text, separator)
    header, first_line = find_header(sample, expected, source, headed)
    names = _names(header.cells, separator) if header else None
    width = len(names) if names else usual_width(sample)
    require_size(source, text.count("\n"), width)

    lines: Sequence[int]
    if plain := _plain_cells(text, separator, first_line, width):
        cells, lines = plain, range(first_line, first_line + len(plain) // width)
        others = [row.line for row in sample if row.line < first_line]
    else:
        cells, lines, others = _cells(text, separator, first_line, width, source, report)
    if not lines:
        raise FileFormatError(f"{source} holds no rows of numbers")
    warn_of_skipped(source, [line for line in others if header is None or line != header.line])
    return Table(source, names, tuple(cells[column::width] for column in range(width)), lines, separator)


def _plain_cells(text: str, separator: str, first_line: int, width: int) -> list[str]:
    """The cells of a table whose data have no quotes, comments, blank rows or ragged ends; otherwise none."""
    body = "".join(text.split("\n", first_line - 1)[first_line - 1 :]).rstrip("\n")
    if separator == " " or not body or '"' in body or "#" in body:
        return []
    if {line.count(separator) for line in body.split("\n")} != {width - 1}:
        return []
    if re.search(rf"\n[\s{re.escape(separator)}]*(\n|$)", f"\n{body}"):
        return []
    return body.replace("\n", separator).split(separator)


def _cells(
    text: str, separator: str, first_line: int, width: int, source: str, report: Callable[[str], None]
) -> tuple[list[str], Sequence[int], list[int]]:
    """The cells of the data, the lines of their rows, and the lines of all other rows."""
    cells: list[str] = []
    lines, others = array("q"), []
    for line, row in _rows(text, separator, source):
        if line < first_line or (row[0].startswith("#") and is_comment(row)):
            others.append(line)
            continue
        cells += row if len(row) == width else _fitted(row, width, separator, f"{source}, row {line}")
        lines.append(line)
        if len(lines) % _ROWS_BETWEEN_REPORTS == 0:
            report(f"Reading row {line:,}")
    return cells, lines, others


def _rows(text: str, separator: str, source: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with the line on which it starts."""
    lines: Iterator[str] = (line[0] for line in _LINE.finditer(text))
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    elif '" ' in text:
        # Blanks after a closing quote are harmless, but the strict reader refuses them.
        padding = re.compile(rf'" +(?={re.escape(separator)}|$)')
        lines = (padding.sub('"', line) for line in lines)
    # Were it not strict, a quote left open would swallow the rows after it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if "".join(row).strip():
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise FileFormatError(f"{source}, row {line}: {error}; is a quotation mark left open?") from error


def _sample(text: str, separator: str) -> list[Row]:
    sample = []
    # Quotes that a wrong separator cannot match only end its sample; with the right one the full pass reports them.
    with suppress(FileFormatError):
        for line, cells in islice(_rows(text, separator, ""), SAMPLE_ROWS):
            sample.append(Row(line, cells))
    return sample


def _fit(text: str, separator: str, expected: Sequence[str]) -> tuple[int, float, bool]:
    """How well a separator explains the text: by the header, then by the share of each row that reads as numbers."""
    sample = _sample(text, separator)
    header, width = named_header(sample, expected), usual_width(sample)
    heads_data = header is not None and len(_names(header.cells, separator)) == width
    # Between blanks, any word of a title or of a longer name would pass for the header.
    if separator == " " and not heads_data:
        header = None
    share = 0.0
    for row in sample:
        if header is None or row.line > header.line:
            cells = [(len("".join(cell.split())), is_numeral(cell)) for cell in row.cells[:_SAMPLE_CELLS]]
            share += sum(size for size, numeral in cells if numeral) / max(1, sum(size for size, _ in cells))
    rank = 2 if heads_data and width > 1 and separator != " " else int(header is not None)
    # "1,5" is two cells, unless a header of one name stands above it.
    return rank, share, header is None and width > 1


def _names(cells: list[str], separator: str) -> tuple[str, ...]:
    """The header's names, without the "#" that NumPy and gnuplot put before them."""
    if separator == " " and cells[0] == "#" and len(cells) > 1:
        cells = cells[1:]
    return tuple(cell.strip() for cell in [cells[0].lstrip("#"), *cells[1:]])


def _fitted(row: list[str], width: int, separator: str, place: str) -> list[str]:
    """A row with the empty cells at its end added or removed. Between blanks there is no telling which is missing."""
    if "".join(row[width:]).strip() or separator == " ":
        hint = "; with decimal commas, separate cells by semicolons" if separator == "," else ""
        raise FileFormatError(f"{place}: expected {width} cells but found {len(row)}{hint}")
    return (row + [""] * width)[:width]
