"""Lists of verification problems in the form of VNN-COMP: network, property, and perhaps a time limit and an answer."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from provenet.core.errors import FileFormatError
from provenet.core.table import folded
from provenet.core.text import listed
from provenet.core.warn import warn
from provenet.formats.reading import present
from provenet.formats.tables.delimited import read_lines, split_rows
from provenet.formats.tables.headers import Row
from provenet.formats.tables.numerals import readings

Answer = Literal["sat", "unsat"]

_NETWORK = re.compile(r"\.(onnx|safetensors)(\.gz)?$", re.IGNORECASE)
# VNN-COMP 2026 gives several networks as [('f', 'a.onnx'), ('g', 'b.onnx')].
_PAIR = re.compile(r"""\(\s*(['"])([\w-]+)\1\s*,\s*(['"])([^'"]+)\3\s*\)""")
_PAIRS = re.compile(r"""\[\s*\(.*\.(onnx|safetensors)(\.gz)?['"]\s*\)[\s,]*\]$""", re.IGNORECASE)
_PROPERTY = re.compile(r"\.(vnnlib|smt2)(\.gz)?$", re.IGNORECASE)
_ANY_PROPERTY = re.compile(r"\.(vnnlib|smt2)", re.IGNORECASE)
_LIMIT_NAME = re.compile(r"(timeout|timelimit|limit)(in)?(s|secs?|seconds)?")
_EXPECTED_NAME = re.compile(r"expected(result|answer|verdict)?|groundtruth")
_SECONDS = re.compile(r"\s*(s|secs?|seconds?)$", re.IGNORECASE)
_BLANKS = ("", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null")
_ANSWERS: dict[str, Answer | None] = {"sat": "sat", "violated": "sat", "unsat": "unsat", "holds": "unsat"}
_ANSWERS |= dict.fromkeys(("unknown", "timeout", *_BLANKS))


@dataclass(frozen=True)
class Instance:
    """One row. `network` and `prop` are the paths as the list writes them, and `row` is the line an editor shows.

    Where `network` is a list of names and files, `named` has those.
    """

    source: Path
    row: int
    network: str
    prop: str
    timeout: float | None = None
    expected: Answer | None = None
    named: tuple[tuple[str, str], ...] = ()

    @property
    def files(self) -> list[str]:
        """The networks, then the property."""
        return [*([file for _, file in self.named] or [self.network]), self.prop]

    def locate(self, name: str) -> Path:
        """The file that the list means by a name. A list made on Windows separates folders by backslashes."""
        path = present(self.source.parent / name)
        return path if os.path.exists(path) else present(self.source.parent / name.replace("\\", "/"))


def read_instances(path: str | os.PathLike[str]) -> list[Instance]:
    """The rows of a list, with or without a header. The files that they name are not opened."""
    path = Path(path)
    lines, separator = read_lines(path, lambda sample, _: sum(map(_names_both, sample)))
    rows: list[Row] = []
    model = None
    for row in split_rows(lines, separator, str(path)):
        if any(_ANY_PROPERTY.search(cell.partition("\n")[2]) for cell in row.cells):
            raise FileFormatError(f"{path}, row {row.line}: a quotation mark is left open, and hides the rows after it")
        # NumPy puts "#" before a header, so above the first instance only a row that names files is a comment.
        if not (row.cells[0].startswith("#") and (model or _names_both(row))):
            rows.append(row)
            model = model or (row if _names_both(row) else None)
    if model is None:
        raise FileFormatError(f"{path} is not a list of instances: no row is like model.onnx,property.vnnlib,60")
    network, prop = _find(model, _NETWORK), _find(model, _PROPERTY)
    assert network is not None and prop is not None
    # A first row with one name mistyped is still data, and must not pass for a header.
    start = next(k for k, row in enumerate(rows) if _is_data(row, network, prop))
    above, rows = rows[:start], rows[start:]
    header = next((row for row in reversed(above) if row.cell(network) and row.cell(prop)), None)
    if skipped := [str(row.line) for row in above if row is not header]:
        warn(f"{path}: skipped {'row' if len(skipped) == 1 else 'rows'} {', '.join(skipped[:5])} as title")
    limit, expected = _by_name(header, (network, prop), path) if header else _by_position(rows, max(network, prop))
    width = len(header.cells) if header else max(network, prop, limit or 0, expected or 0) + 1

    instances = []
    for row in rows:
        place = f"{path}, row {row.line}"
        if header and row.cells == header.cells:
            continue  # lists that were joined end to end
        if extra := [cell for cell in row.cells[width:] if cell]:
            raise FileFormatError(f"{place}: {listed(extra)} stands after the last column; a header can name more")
        for column, what in ((network, "network"), (prop, "property")):
            if not row.cell(column):
                raise FileFormatError(f"{place}: column {column + 1} names no {what}; fill it in, or remove the row")
        seconds, answer = _seconds(row.cell(limit), separator, place), _answer(row.cell(expected), place)
        named = _named(row.cell(network), place)
        instances.append(Instance(path, row.line, row.cell(network), row.cell(prop), seconds, answer, named))
    return instances


def _named(cell: str, place: str) -> tuple[tuple[str, str], ...]:
    if not _PAIRS.match(cell):
        return ()
    named = tuple((match[2], match[4]) for match in _PAIR.finditer(cell))
    if _PAIR.sub("", cell).strip("[], ") or len(dict(named)) < len(named):
        raise FileFormatError(f"{place}: several networks are written as in [('f', 'a.onnx'), ('g', 'b.onnx')]")
    return named


def _find(row: Row, suffix: re.Pattern[str]) -> int | None:
    found = (suffix.search(cell) or (suffix is _NETWORK and _PAIRS.match(cell)) for cell in row.cells)
    return next((column for column, match in enumerate(found) if match), None)


def _names_both(row: Row) -> bool:
    return _find(row, _NETWORK) is not None and _find(row, _PROPERTY) is not None


def _is_data(row: Row, network: int, prop: int) -> bool:
    if not any(row.cells[1:]) and " " in row.cells[0]:
        return False  # a title, such as "Properties of model.onnx"
    both_paths = all(re.search(r"\w[./\\]\w", row.cell(column)) for column in (network, prop))
    return _find(row, _NETWORK) is not None or _find(row, _PROPERTY) is not None or (both_paths and not _has_names(row))


def _has_names(row: Row) -> bool:
    return any(_LIMIT_NAME.fullmatch(name) or _EXPECTED_NAME.fullmatch(name) for name in map(_bare, row.cells))


def _by_name(header: Row, files: Sequence[int], path: Path) -> tuple[int | None, int | None]:
    names = {column: cell for column, cell in enumerate(header.cells) if column not in files and cell}
    found = []
    for pattern, what in ((_LIMIT_NAME, "the time limit"), (_EXPECTED_NAME, "the expected answer")):
        columns = [column for column, name in names.items() if pattern.fullmatch(_bare(name))]
        if len(columns) > 1:
            both = listed([names[column] for column in columns])
            raise FileFormatError(f"{path}, row {header.line}: each of {both} could be {what}; rename all but one")
        found.append(columns[0] if columns else None)
    # With both columns found, no other can be one of them under an unknown name.
    if None in found and (others := [name for column, name in names.items() if column not in found]):
        warn(f"{path}: ignored {listed(others)}; a time limit is headed 'timeout', and a known answer 'expected'")
    return found[0], found[1]


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", folded(name))


def _by_position(rows: list[Row], last_file: int) -> tuple[int | None, int | None]:
    """After the files come the time limit and the answer, of which the limit may be left out."""
    third, fourth = last_file + 1, last_file + 2
    cells = {row.cell(third).lower() for row in rows}
    if cells <= _ANSWERS.keys() and not cells <= set(_BLANKS):
        return None, third
    return third, fourth


def _seconds(cell: str, separator: str, place: str) -> float | None:
    if cell.lower() in _BLANKS:
        return None
    choices = sorted(set(readings(_SECONDS.sub("", cell)).values()))
    if len(choices) > 1 and ("," in cell or separator != ","):
        low, high = choices
        raise FileFormatError(f"{place}: the time limit {cell!r} may be {low:g} or {high:g}; write one of these")
    if not choices or not 0 < choices[0] < math.inf or "%" in cell:
        raise FileFormatError(f"{place}: the time limit {cell[:40]!r} is not a positive number of seconds")
    return choices[0]


def _answer(cell: str, place: str) -> Answer | None:
    if cell.lower() not in _ANSWERS:
        raise FileFormatError(f"{place}: the expected answer {cell[:40]!r} is not sat, unsat or unknown")
    return _ANSWERS[cell.lower()]
