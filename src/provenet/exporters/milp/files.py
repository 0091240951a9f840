"""A program as the text of an LP file or a free MPS file, with names that no reader takes for anything else."""

import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence

from provenet.exporters.milp.program import Program

_KEYWORDS = """
bin binaries binary bound bounds columns csection delayedrows end endata free gen gencons general generals indicators
int integer integers lazy lazycons marker max maximise maximize maximum min minimise minimize minimum modelcuts name
objname objsense pwlnam pwlobj pwlcon qcmatrix qmatrix qsection quadobj ranges rhs rows semi semis sets sos st subject
such user usercuts
"""
# What a reader of numbers would start on: 1e5 after a coefficient, inf in inflow, nan in nano.
_NUMERIC = re.compile(r"\d|e\d|inf|nan", re.IGNORECASE)
_LONGEST_NAME, _LINE = 100, 110


def variable_names(names: Iterable[str]) -> list[str]:
    """Each as it is, if it can be. The program's other names have a full stop, and these never do.

    >>> variable_names(["T", "flow rate", "flow_rate", "end", "e1", "inflow", "2nd", "T", "°"])
    ['T', 'flow_rate_2', 'flow_rate', '_end', '_e1', '_inflow', '_2nd', 'T_2', 'v']
    """
    given = list(names)
    plain, found = list(map(_plain, given)), dict[int, str]()
    taken: set[str] = set()
    for index in sorted(range(len(given)), key=lambda index: plain[index] != given[index]):
        name, count = plain[index], 1
        while name in taken:
            name = f"{plain[index]}_{(count := count + 1)}"
        taken.add(name)
        found[index] = name
    return [found[index] for index in range(len(given))]


def _plain(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    name = "_".join(re.findall(r"\w+", letters))[:_LONGEST_NAME] or "v"
    return f"_{name}" if _NUMERIC.match(name) or name.lower() in _KEYWORDS.split() else name


def _column_names(program: Program, named: Sequence[str]) -> dict[int, str]:
    """The inputs and outputs come first."""
    names = dict(zip([*program.inputs, *program.outputs], named, strict=True))
    for index, column in enumerate(program.columns):
        names.setdefault(index, f"{'b' if column.is_binary else 'v'}.{index}")
    return names


def _comments(mark: str, texts: Iterable[str]) -> Iterator[str]:
    for text in texts:
        printable = "".join(c if " " <= c <= "~" else " " if c.isspace() else "?" for c in text)
        yield from (f"{mark} {line}" for line in textwrap.wrap(printable, _LINE, subsequent_indent="  "))


def _number(value: float) -> str:
    """The shortest decimal that reads as this float, which is the one that `Program` allows for."""
    return repr(value + 0.0).removesuffix(".0")


def _wrapped(words: Iterable[str]) -> Iterator[str]:
    line = ""
    for word in words:
        if line and len(line) + len(word) > _LINE:
            yield line
            line = ""
        line += f" {word}"
    yield line


def lp_lines(program: Program, named: Sequence[str], comments: Iterable[str]) -> Iterator[str]:
    names = _column_names(program, named)
    yield from _comments("\\", comments)
    yield "Minimize"
    # Readers number the variables as they meet them.
    yield from _wrapped(["r.objective:", *(f"+ 0 {name}" for name in named)])
    yield "Subject To"
    for index, row in enumerate(program.rows):
        terms = (f"{'-' if w < 0 else '+'} {_number(abs(w))} {names[column]}" for column, w in row.terms.items())
        yield from _wrapped([f"r.{index}:", *terms, f"{row.sense} {_number(row.side)}"])
    yield "Bounds"
    for index, name in names.items():
        low, high, is_binary = program.columns[index]
        if not is_binary:
            yield f" {_number(low)} <= {name} <= {_number(high)}"
    if program.binaries:
        yield "Binaries"
        yield from _wrapped(name for index, name in names.items() if program.columns[index].is_binary)
    yield "End"


def mps_lines(program: Program, named: Sequence[str], comments: Iterable[str]) -> Iterator[str]:
    names = _column_names(program, named)
    entries: dict[int, list[tuple[str, float]]] = {index: [] for index in names}
    for number, row in enumerate(program.rows):
        for column, weight in row.terms.items():
            entries[column].append((f"r.{number}", weight))
    yield from _comments("*", comments)
    yield from ("NAME          provenet", "ROWS", " N  r.objective")
    yield from (f" {'E' if row.sense == '=' else 'L'}  r.{number}" for number, row in enumerate(program.rows))
    yield "COLUMNS"
    for is_binary in (False, True)[: 1 + bool(program.binaries)]:
        yield from [_fields("", "m.start", "'MARKER'", "'INTORG'")] * is_binary
        for index, name in names.items():
            if program.columns[index].is_binary == is_binary:
                yield from (_fields("", name, row, _number(w)) for row, w in entries[index] or [("r.objective", 0.0)])
        yield from [_fields("", "m.end", "'MARKER'", "'INTEND'")] * is_binary
    yield "RHS"
    yield from (_fields("", "m.sides", f"r.{k}", _number(row.side)) for k, row in enumerate(program.rows) if row.side)
    yield "BOUNDS"
    for index, name in names.items():
        low, high, _ = program.columns[index]
        yield from (_fields(kind, "m.bounds", name, _number(end)) for kind, end in (("LO", low), ("UP", high)))
    yield "ENDATA"


def _fields(kind: str, first: str, second: str, third: str) -> str:
    """In the columns of the fixed format as far as they fit, since some readers guess the format from each line."""
    return f" {kind:<2} {first:<8}  {second:<8}  {third}"


WRITERS: dict[str, Callable[[Program, Sequence[str], Iterable[str]], Iterator[str]]] = {
    ".lp": lp_lines,
    ".mps": mps_lines,
}
