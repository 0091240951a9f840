"""Tables in text. The csv module splits the rows, and NumPy's faster reader takes over where they are regular."""

import bz2
import csv
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from provenet.core.errors import FileFormatError, LimitError
from provenet.core.progress import Progress
from provenet.core.table import Table, require_size
from provenet.formats.reading import reading
from provenet.formats.tables.headers import SAMPLE_ROWS, Layout, Row, find_layout, is_aside, separator_fit, tabulate
from provenet.formats.tables.numerals import is_numeral, shown_mark

TEXT_BYTES = 500_000_000

# In order of preference. The comma comes late as it may be a decimal mark; " " stands for any run of blanks.
_SEPARATORS = ("\t", ";", "|", ",", " ")
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# Between blanks, a name keeps its unit and parameters: COMSOL writes T (K) @ t=0.
_WORD = re.compile(r'"([^"]*)"|(\S+(?: \([^()]*\)| \[[^][]*\])?(?: @ \S+(?:, \S+)*)?)')


def read_lines(path: Path, fit: Callable[[list[Row], str], Any]) -> tuple[list[str], str]:
    """A file's lines, and the separator that a first line `sep=;` names or else that gives the rows of best `fit`."""
    with reading(path), _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
        try:
            content = b"" if path.stat().st_size > TEXT_BYTES else file.read(TEXT_BYTES + 1)
        except (EOFError, zlib.error, lzma.LZMAError) as error:
            raise FileFormatError(f"cannot read {path}: it is cut short or damaged ({error})") from error
        if max(len(content), path.stat().st_size) > TEXT_BYTES:
            raise LimitError(f"{path} is past the limit of {TEXT_BYTES:,} bytes for text; save it as Parquet or .npy")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise FileFormatError(f"cannot read {path}: it is not UTF-8 text; save it as CSV in UTF-8")
    lines = (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text).rstrip().split("\n")
    if declared := re.fullmatch(r'"?sep=(.)"?', lines[0]):
        return ["", *lines[1:]], declared[1]
    return lines, max(_SEPARATORS, key=lambda separator: fit(_sample(lines, separator), separator))


def split_rows(lines: Sequence[str], separator: str, source: str) -> Iterator[Row]:
    """The rows that are not blank, each with the line on which it starts."""
    if separator == " ":
        words = ([quoted or bare for quoted, bare in _WORD.findall(line)] for line in lines)
        yield from (Row(line, cells) for line, cells in enumerate(words, 1) if any(cells))
        return
    # Were the reader not strict, a quote left open would swallow the rows after it. But it refuses harmless blanks too.
    padding = re.compile(rf'" +(?={re.escape(separator)}|$)')
    tidy = (padding.sub('"', line) + "\n" for line in lines)
    reader, line = csv.reader(tidy, delimiter=separator, skipinitialspace=True, strict=True), 1
    try:
        for row in reader:
            if any(cells := list(map(str.strip, row))):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise FileFormatError(f"{source}, row {line}: {error}; is a quotation mark left open?") from error


def read_delimited(
    path: Path, expected: Sequence[str], header: bool | None, decimal: str | None, progress: Progress
) -> Table:
    lines, separator = read_lines(path, lambda sample, separator: separator_fit(sample, separator, expected))
    sample = _sample(lines, separator)
    quoted = bool(sample) and lines[sample[-1].line - 1].startswith('"')
    layout = find_layout(str(path), sample, expected, header, separator, quoted)
    require_size(layout.source, len(lines), layout.width)
    if decimal != "," and (table := _regular(lines, sample, layout)):
        return table
    return tabulate(layout, split_rows(lines, separator, layout.source), progress)


def _sample(lines: Sequence[str], separator: str) -> list[Row]:
    sample: list[Row] = []
    # Quotes that a wrong separator cannot match only end its sample; with the right one the full pass reports them.
    with suppress(FileFormatError):
        sample.extend(islice(split_rows(lines, separator, ""), SAMPLE_ROWS))
    return sample


def _regular(lines: Sequence[str], sample: list[Row], layout: Layout) -> Table | None:
    """A long table of plain numbers and words, with a row on every line. Any other is left to `tabulate`."""
    body, first = lines[layout.first - 1 :], [row.cells for row in sample if row.line >= layout.first]
    if len(sample) < SAMPLE_ROWS or not first or len(first[0]) != layout.width:
        return None
    if layout.separator != "," and any("." in line for line in body) and shown_mark(first[0] + first[-1]) != ".":
        return None
    if layout.separator != " " and any(f'{layout.separator} "' in line for line in body if '"' in line):
        return None
    kinds = np.dtype([("", float if is_numeral(cell) else object) for cell in first[0]])
    try:
        delimiter = None if layout.separator == " " else layout.separator
        read = np.loadtxt(body, kinds, delimiter=delimiter, comments=None, quotechar='"', ndmin=1)
    except ValueError:
        return None
    fields = [read[name] for name in kinds.names or ()]
    columns = [list(map(str.strip, field)) if field.dtype == object else field for field in fields]
    words = [cells for cells in columns if isinstance(cells, list)]
    if len(read) < len(body) or any(not cells[-1] or any(map(is_aside, set(cells))) for cells in words):
        return None
    skipped = [row for row in sample if row.line < layout.first]
    return layout.table(columns, range(layout.first, layout.first + len(body)), skipped)
