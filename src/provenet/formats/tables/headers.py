"""Which rows of a text or a sheet are the header and the data, and which are titles, units, comments and totals."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise, product
from typing import Any, NamedTuple

from provenet.core.errors import FileFormatError
from provenet.core.progress import Progress
from provenet.core.table import Table, holds_names
from provenet.core.text import first_few, listed
from provenet.formats.tables.numerals import MISSING, is_numeral, is_truth, read_numeral, readings

SAMPLE_ROWS = 100

_SAMPLE_CELLS = 30
_ROWS_BETWEEN_REPORTS = 10_000
# A bare "#" will not do: a spreadsheet writes #N/A where a number is missing.
_COMMENT = re.compile(r"[#%](\s|$)")
_TOTAL = re.compile(r"(?i)((grand |sub-? ?)?total(s|e|es)?|sum(me|a)?|gesamt(summe)?)\W*")
_STATISTIC = re.compile(
    r"(?i)(all|overall|mean|average|avg|median|mittelwert|moyenne|st\.? ?d\.? ?(d?ev)?|count|min|max)\W*"
)
_UNIT = re.compile(r"|-+|[\[(].*[\])]|.*[/°%^].*|[kmMcµμn]?([msgAVWNKJlL]|Pa|Hz|bar|Nm|Wh|mol)[23²³]?|deg.*|rpm|h|min")


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


class Layout(NamedTuple):
    """`first` is the line on which the data begin, and `separator` is None for a sheet."""

    source: str
    separator: str | None
    header: Row | None
    names: tuple[str, ...] | None
    first: int
    width: int

    def table(self, columns: Iterable[Any], lines: Sequence[int], skipped: Iterable[Row]) -> Table:
        table = Table(self.source, self.names, tuple(columns), lines, self.separator)
        if rows := sorted(row for row in skipped if row != self.header):
            shown = first_few([str(row.line) for row in rows], 5)
            starts = listed([" ".join(row.filled) for row in rows[:2]])
            table.warn(f"skipped row{'s' * (len(rows) > 1)} {shown} as title, units, comment or total: {starts}")
        return table


def find_layout(
    source: str,
    sample: list[Row],
    expected: Sequence[str],
    headed: bool | None,
    separator: str | None = None,
    quoted: bool = False,
) -> Layout:
    """The layout that the first rows show. A row that holds all the `expected` names is the header."""
    width = _usual_width(sample)
    data = [row for row in sample if _is_data(row, width)]
    header = None
    if headed is not False:
        header = _named_header(sample, expected, width) or _header_by_look(sample, data, width)
        header = header or (data[0] if headed and data else None)
    if header is None:
        if headed is None and len(data) > 1:
            _doubt_numbers_as_names(source, data)
        return Layout(source, separator, None, None, data[0].line if data else 1, width)

    names, below = _names(header, sample, separator), [row for row in sample if row.line > header.line]
    while below[1:] and not any(map(_is_value, below[0].filled)) and any(row.line > below[0].line for row in data):
        below.pop(0)  # units, or a rule
    # R's write.table gives the rows' names no cell in the header. They are quoted, count, or are words.
    if separator and below and all(len(row.cells) == len(names) + 1 and row.cells[-1] for row in below):
        labels = [row.cells[0] for row in below]
        counts = separator != "," and labels == [str(k + 1) for k in range(len(labels))]
        if quoted or counts or not any(map(is_numeral, labels)) or (separator == " " and is_axis(names)):
            names = ("", *names)
    return Layout(source, separator, header, names, below[0].line if below else header.line + 1, len(names))


def tabulate(layout: Layout, rows: Iterable[Row], progress: Progress) -> Table:
    body: list[Row] = []
    skipped: list[Row] = []
    repeated = layout.header and layout.header.cells if not any(map(is_numeral, layout.names or ())) else None
    for row in rows:
        aside = row.line < layout.first or _COMMENT.match(row.cells[0]) or row.cells == repeated
        (skipped if aside else body).append(row)
        if row.line % _ROWS_BETWEEN_REPORTS == 0:
            progress(f"Reading row {row.line:,}")
    # A word that heads several rows is a class, and no summary.
    starts = [row.cells[0] or row.filled[0] for row in body]
    counts = Counter(starts)
    while len(body) > 1 and layout.width > 1 and _is_footer(body[-1]) and counts[starts[len(body) - 1]] == 1:
        skipped.append(body.pop())
    if _ends_in_bare_total(body):
        skipped.append(body.pop())
    totals = {word for word in counts if _TOTAL.fullmatch(word) and (counts[word] == 1 or word[:3].lower() == "sub")}
    skipped += [row for row, start in zip(body, starts, strict=False) if start in totals]
    if not (body := [row for row, start in zip(body, starts, strict=False) if start not in totals]):
        raise FileFormatError(f"{layout.source} holds no rows of numbers")
    cells = [cell for row in body for cell in _fitted(row, layout)]
    return layout.table((cells[k :: layout.width] for k in range(layout.width)), [row.line for row in body], skipped)


def separator_fit(sample: list[Row], separator: str, expected: Sequence[str]) -> tuple[int, float, bool]:
    """How well a separator explains the text: by the header, then by the share of each row that reads as numbers."""
    width = _usual_width(sample)
    header = _named_header(sample, expected, width)
    heads_data = header is not None and len(_names(header, sample, separator)) in (width, width - (separator == " "))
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


def is_aside(cell: str) -> bool:
    """Whether a row that starts so may be no row of data."""
    return bool(_COMMENT.match(cell) or _TOTAL.fullmatch(cell) or _STATISTIC.fullmatch(cell))


def is_axis(cells: Sequence[str]) -> bool:
    """Whether the cells are two or more numbers that only rise or only fall."""
    values = [readings(cell) for cell in cells]
    lines = ([value[mark] for value in values] for mark in ".," if all(mark in value for value in values))
    return any({(b > a) - (b < a) for a, b in pairwise(line)} in ({1}, {-1}) for line in lines)


def _named_header(sample: list[Row], expected: Sequence[str], width: int) -> Row | None:
    """The row with all the expected names. A title may mention them too, so it is the last one before the numbers."""
    position = re.compile(r"\s*[+-]?\d{1,9}\s*")
    names = [n for n in expected if not all(position.fullmatch(p) and int(p) <= max(99, width) for p in n.split(","))]
    header, widest = None, 0
    for row in sample if names else ():
        filled = row.filled
        has_numbers = any(map(is_numeral, filled))
        if header and has_numbers and len(filled) <= len(header.filled):
            break
        # A row of data may hold such a name as a label, but then a row as wide stands above it.
        if (not has_numbers or len(filled) > widest) and holds_names(filled, names):
            header = row
        widest = max(widest, len(filled) * (row.cells[0][:1] != "%"))
    return header


def _header_by_look(sample: list[Row], data: list[Row], width: int) -> Row | None:
    """The row of words above the data and their units, or a first row of an axis beside a word or a gap."""
    if len(data) > 1 and is_axis([cell for cell in data[0].cells if is_numeral(cell)]):
        pairs = [(cell, under) for cell, under in zip(data[0].cells, data[1].cells, strict=False) if under]
        words = [cell for cell, under in pairs if is_numeral(under) and not _is_value(cell) and not cell[0].isdigit()]
        has_gap = len(data[0].cells) == width - 1 or [k for k, (cell, _) in enumerate(pairs) if not cell] == [0]
        if words or has_gap:
            return data[0]
    above = [row for row in sample if not data or row.line < data[0].line]
    while above[1:] and all(map(_UNIT.fullmatch, above[-1].cells)) and len(above[-2].filled) >= max(2, width - 1):
        above.pop()
    return above[-1] if above and len(above[-1].filled) >= min(2, width) else None


def _doubt_numbers_as_names(source: str, data: list[Row]) -> None:
    """Pandas numbers its columns from 0. Years and wavelengths are an axis unlike the row below it."""
    cells = data[0].cells
    first, second = ([min(readings(cell).values()) for cell in row.cells if is_numeral(cell)] for row in data[:2])
    steps = [{b - a for a, b in pairwise(row)} for row in (first, second)]
    is_unlike = (len(steps[0]) == 1 and steps[0] != steps[1]) or min(first, default=0) > 2 * max(second, default=0)
    is_scale = min(first, default=0) >= 100 and (len(first) > 2 or all(1900 < year < 2100 for year in first))
    # "0,1" is a common first point, so it takes a table of fractions to make it a header.
    all_fractions = not any(cell.lstrip("-").isdecimal() for row in data[1:] for cell in row.cells[:2])
    is_pandas = cells == list(map(str, range(len(cells)))) and (len(cells) > 2 or all_fractions)
    if (is_pandas or (is_scale and is_unlike)) and is_axis(list(filter(is_numeral, cells))):
        raise FileFormatError(
            f"{source}, row {data[0].line}: {listed(cells)} may be data, or the names of the columns as pandas "
            "and spreadsheets write them; say which with `header=True` or `header=False`"
        )


def _names(header: Row, sample: list[Row], separator: str | None) -> tuple[str, ...]:
    """The header's names, without the "#" or "%" that NumPy, gnuplot, MATLAB and COMSOL put before them."""
    is_commented = separator == " " or (header != sample[0] and sample[0].cells[0].startswith("%"))
    first = header.cells[0].lstrip("#%" if is_commented else "#").strip()
    return tuple(header.cells[1:] if separator == " " and header.cells[0] and not first else [first, *header.cells[1:]])


def _is_value(cell: str) -> bool:
    return is_numeral(cell) or bool(MISSING.fullmatch(cell)) or is_truth([cell])


def _is_data(row: Row, width: int) -> bool:
    is_full = len(row.cells) >= width and not row.cells[0].startswith(("#", "%"))
    return (is_full and any(map(is_numeral, row.cells))) or all(map(_is_value, row.filled))


def _is_footer(row: Row) -> bool:
    start = row.filled[0]
    return (is_aside(start) and start != "Max") or not any(_is_value(cell) or cell[0].isdigit() for cell in row.filled)


def _ends_in_bare_total(body: list[Row]) -> bool:
    """Whether the last row alone has no label, and holds the sum of a column, as far as printed digits can."""
    if len(body) < 3 or body[-1].cells[0] or any(_is_value(row.cells[0]) for row in body[:-1]):
        return False
    columns = product(range(1, len(body[-1].cells)), ".,")
    values = ([read_numeral(row.cell(column), mark) for row in body] for column, mark in columns)
    return any(abs(sum(above) - last) < 0.01 * abs(last) for *above, last in values)


def _usual_width(sample: list[Row]) -> int:
    widths = Counter(
        len(row.cells) for row in sample if not _COMMENT.match(row.cells[0]) and any(map(is_numeral, row.cells))
    )
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _fitted(row: Row, layout: Layout) -> list[str]:
    """A row with the empty cells at its end added or removed. Between blanks there is no telling which is missing."""
    if len(row.cells) != layout.width and (any(row.cells[layout.width :]) or layout.separator == " "):
        hint = "; with decimal commas, separate cells by semicolons" if layout.separator == "," else ""
        found = f"expected {layout.width} cells but found {len(row.cells)}"
        raise FileFormatError(f"{layout.source}, row {row.line}: {found}{hint}")
    return (row.cells + [""] * (layout.width - len(row.cells)))[: layout.width]
