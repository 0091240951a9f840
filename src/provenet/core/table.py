"""Columns as they stand in a file, and how a name picks one of them."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from provenet.core.errors import FileFormatError, LimitError
from provenet.core.text import listed
from provenet.core.warn import warn

TABLE_CELLS = 100_000_000


@dataclass(frozen=True, eq=False)
class Table:
    """Equally long columns, each a list of texts or an array of numbers.

    Texts become numbers only when a column is asked for, so that labels may stand beside the data. `names` is None
    without a header. `rows` gives each row the number that an editor shows, and `separator` is the one of a text file.
    """

    source: str
    names: tuple[str, ...] | None
    columns: tuple[Any, ...] = field(repr=False)
    rows: Sequence[int] = field(repr=False)
    separator: str | None = None

    def label(self, column: int) -> str:
        return repr(self.names[column]) if self.names and self.names[column] else str(column + 1)

    def is_blank(self, column: int) -> bool:
        """Whether a column has neither a name nor a value, as those that stray separators leave."""
        cells = self.columns[column]
        return not (self.names and self.names[column]) and isinstance(cells, list) and not any(cells)

    def fault(self, row: int, column: int, cause: str) -> FileFormatError:
        return FileFormatError(f"{self.source}, row {self.rows[row]}, column {self.label(column)}: {cause}")

    def warn(self, message: str) -> None:
        warn(f"{self.source}: {message}")


@dataclass(frozen=True, eq=False)
class Data:
    """Inputs of shape (rows, inputs) and targets of shape (rows, targets), both finite float64.

    With `classes`, there is one target, which holds the index of each row's class. `rows` numbers the rows as their
    source does. `named` is False if the source has no header, and the names were made up.
    """

    source: str
    inputs: Any = field(repr=False)
    input_names: tuple[str, ...]
    targets: Any = field(repr=False)
    target_names: tuple[str, ...]
    classes: tuple[str, ...] | None
    rows: Sequence[int] = field(repr=False)
    named: bool = True


def require_size(source: str, rows: int, columns: int) -> None:
    if rows * columns > TABLE_CELLS:
        raise LimitError(f"{source} has more than {TABLE_CELLS:,} cells; split it")


def holds_names(cells: Iterable[str], wanted: Sequence[str]) -> bool:
    """Whether a row has every wanted name. One with commas may also be a list of names."""
    present = {folded(name) for cell in cells for name in (cell, cell.lstrip("#%"))}
    return all(folded(name) in present or present.issuperset(map(folded, name.split(","))) for name in wanted)


def folded(name: str) -> str:
    """A name without its letter case, its spaces, and the apostrophe that marks text in a spreadsheet.

    >>> folded(" Wind Speed ")
    'windspeed'
    """
    return "".join(unicodedata.normalize("NFKC", name).casefold().split()).removeprefix("'")


def find_columns(table: Table, wanted: Sequence[str]) -> list[int]:
    """The column of each wanted name: the one spelled exactly so, or else the one that differs in case or spaces."""
    names = table.names or ()
    alike: dict[str, list[int]] = {}
    for column, name in enumerate(names):
        alike.setdefault(folded(name), []).append(column)

    missing = [name for name in wanted if folded(name) not in alike]
    if missing:
        raise FileFormatError(
            f"{table.source} has no column {listed(missing)}; its header is {listed(names)}. "
            "Rename the columns, or remove the header to take them in order"
        )

    taken_by: dict[int, str] = {}
    for name in wanted:
        candidates = alike[folded(name)]
        candidates = [column for column in candidates if names[column] == name] or candidates
        if len(candidates) > 1:
            numbers = " and ".join(str(column + 1) for column in candidates)
            raise FileFormatError(f"{table.source}: columns {numbers} could each be {name!r}; rename all but one")
        column = candidates[0]
        if column in taken_by:
            raise FileFormatError(
                f"{table.source}: column {names[column]!r} could be {taken_by[column]!r} or {name!r}; "
                "give each a column with exactly its name"
            )
        taken_by[column] = name
    return list(taken_by)
