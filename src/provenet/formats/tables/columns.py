"""Which columns of a table are the targets and which the inputs, and whether a target holds class labels."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from provenet.core.errors import FileFormatError, ProvenetError
from provenet.core.table import Table, find_columns, folded
from provenet.core.text import listed
from provenet.formats.tables.numerals import DATE, MISSING, fault, is_numeral, is_truth, numbers

Columns = str | int | Sequence[str | int]

_POSITION = re.compile(r"[+-]?\d{1,9}")
# What pandas and R call the column of row numbers that they write before the data.
_ROW_NUMBERS = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__|\.\.\.\d+")
_AMOUNT = re.compile(r"[^\w<>≤≥]*\d|[A-Z]{3}\s+[+-]?\d")


def column_list(columns: Columns, what: str) -> list[str]:
    items = [columns] if isinstance(columns, str) or not hasattr(columns, "__iter__") else list(columns)
    texts = [str(item).strip() for item in items if item is not None]
    if not texts or not all(texts):
        raise ProvenetError(f"name the {what}, by header or by column number from 1")
    return texts


def pick_columns(table: Table, wanted: Sequence[str]) -> list[int]:
    """Columns by name, or by number from 1 (from -1 backwards). "a,b" is two columns unless one is called so."""
    known, width = set(map(folded, table.names or ())), len(table.columns)
    names = [part.strip() for name in wanted for part in ([name] if folded(name) in known else name.split(","))]
    named = list(dict.fromkeys(name for name in names if name and folded(name) in known))
    found = dict(zip(named, find_columns(table, named), strict=True))
    # Stray separators at the ends of the lines leave empty columns, which nobody counts.
    while width > 1 and table.is_blank(width - 1):
        width -= 1
    for name in (name for name in names if name not in found):
        if _POSITION.fullmatch(name) and 0 < abs(int(name)) <= width:
            found[name] = int(name) - 1 if int(name) > 0 else width + int(name)
        elif table.names and not _POSITION.fullmatch(name):
            raise FileFormatError(f"{table.source} has no column {name!r}; its header is {listed(table.names)}")
        else:
            cure = "" if table.names else " and no header; add one, or pass `header=True` if its first row is one"
            raise FileFormatError(f"{table.source} has columns 1 to {width}, but no column {name!r}{cure}")
    if len(set(found.values())) < len(names):
        raise ProvenetError(f"a column is named twice in {listed(names)}")
    return [found[name] for name in names]


def other_columns(table: Table, targets: Sequence[int]) -> list[int]:
    """Every column but the targets, the empty ones, the first ones of row numbers, and those of words or dates."""
    columns: list[int] = []
    for column in range(len(table.columns)):
        if column in targets or table.is_blank(column):
            continue
        if table.names and _ROW_NUMBERS.fullmatch(name := table.names[column]):
            if columns and not name.startswith("__"):
                cure = "name it, or choose with `inputs=`"
                raise FileFormatError(f"{table.source}: column {column + 1} has values but no name; {cure}")
            table.warn(f"column {column + 1} has no name, and is left out as the rows' labels")
        elif (kind := content(table, column)) in ("words", "dates"):
            holds = "no numbers" if kind == "words" else "dates or times"
            table.warn(f"column {table.label(column)} holds {holds}, and is left out")
        else:
            columns.append(column)
    return columns


def column_names(table: Table, inputs: Sequence[int], targets: Sequence[int]) -> list[str]:
    """The names of the inputs and then the targets. Columns without one are called x1, x2, ... and y."""
    header = table.names or ("",) * len(table.columns)
    names = [str(header[column]) or (f"x{k + 1}" if len(inputs) > 1 else "x") for k, column in enumerate(inputs)]
    names += [str(header[column]) or (f"y{k + 1}" if len(targets) > 1 else "y") for k, column in enumerate(targets)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise FileFormatError(f"{table.source} has several columns called {listed(twice)}; rename all but one")
    return names


def content(table: Table, column: int) -> str:
    """What a column holds: numbers, truth values, dates, amounts with a unit, or words.

    One word among numbers is a fault, and so is a missing value: neither makes a column of words.
    """
    cells = table.columns[column]
    if isinstance(cells, np.ndarray) or is_numeral(cells[0]) or any(map(is_numeral, set(cells))):
        return "numbers"
    if not (texts := [cell for cell in cells if not MISSING.fullmatch(cell)]):
        return "numbers"
    if 2 * sum(bool(DATE.fullmatch(text)) for text in texts) > len(texts):
        return "dates"
    if 2 * sum(bool(_AMOUNT.match(text)) for text in texts) > len(texts):
        return "amounts"
    return "truth" if is_truth(texts) else "words"


def class_labels(table: Table, column: int, decimal: str | None) -> tuple[NDArray[np.float64], tuple[str, ...]]:
    """The number of each row's class, and the classes: numbers in rising order, or else texts in alphabetical order."""
    cells = table.columns[column]
    if isinstance(cells, np.ndarray) or all(is_numeral(cell) and "%" not in cell for cell in set(cells)):
        values, indices = np.unique(numbers(table, [column], decimal)[:, 0], return_inverse=True)
        return indices.astype(np.float64), tuple(repr(value + 0.0).removesuffix(".0") for value in values.tolist())

    texts = [unicodedata.normalize("NFC", " ".join(cell.split())) for cell in cells]
    classes = sorted(set(texts))
    if gaps := [texts.index(text) for text in classes if MISSING.fullmatch(text)]:
        raise table.fault(min(gaps), column, fault(texts[min(gaps)]).replace("not a number but ", ""))
    spellings: dict[str, str] = {}
    for text in classes:
        if (other := spellings.setdefault(folded(text).rstrip(".,"), text)) != text:
            table.warn(f"{other!r} and {text!r} are taken as different classes")
    index = {text: float(number) for number, text in enumerate(classes)}
    return np.array([index[text] for text in texts]), tuple(classes)
