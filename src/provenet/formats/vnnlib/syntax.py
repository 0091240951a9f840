"""The surface of VNN-LIB: parentheses, words and exact numerals, each with the line it stands on.

The `vnnlib` package cannot replace this: at 1.0.2 it reads neither version 1.0, nor `1e-5`, nor `initialized`.
"""

import re
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any
from urllib.parse import quote, unquote

from provenet.core.errors import FileFormatError, LimitError, ProvenetError

NESTING = 200
NUMERAL_CHARACTERS = 2_000  # enough for every digit of any float64
EXPONENT = 2_000

_COMMENT_OR_QUOTE = re.compile(r';[^\n]*|"[^"]*"|\|[^|]*\|')
# An element such as X[0, 1] is one word, blanks and all.
_WORD = re.compile(r"[^\s\[]++\s*+\[[^\[\]]*+\]|\S+")
_NUMERAL = re.compile(r"([+-]?)(?=\.?\d)(\d*)\.?(\d*)(?:[eE]([+-]?\d+))?", re.ASCII)
_SHOWN_CHARACTERS = 40
_REMEMBERED_LEAVES = 2**16


class Group(list["Group | str"]):
    """What stands between a parenthesis and its partner. `line` is where it opens.

    A large file repeats a few innermost groups a million times. Each is then one object, with the line where it first
    stands and a place for its `meaning`.
    """

    __slots__ = ("line", "meaning")
    line: int
    meaning: Any

    @property
    def head(self) -> str:
        """The operator or command in lower case; empty if the group does not start with a word."""
        return self[0].lower() if self and isinstance(self[0], str) else ""


class Fault(Exception):
    """Something wrong at a line. The reader turns it into an error of the given kind that also names the file."""

    def __init__(self, line: int, message: str, kind: type[ProvenetError] = FileFormatError) -> None:
        super().__init__(f"line {line}: {message}")
        self.kind = kind


def commands(text: str, watch: Callable[[], None] = lambda: None) -> Iterator[Group]:
    """The outermost groups of a text, without its comments.

    >>> list(commands("(assert (<= X[0, 1] 2)) ; why"))
    [['assert', ['<=', 'X[0, 1]', '2']]]
    """
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    text = _COMMENT_OR_QUOTE.sub(_blanked, text)
    words = _WORD.findall if "[" in text else str.split
    before, *chunks = text.split("(")
    _require_blank(before, 1)
    line = 1 + before.count("\n")
    stack: list[Group] = []
    leaves: dict[str, Group] = {}
    for count, chunk in enumerate(chunks):
        if not count % 1024:
            watch()
        if chunk in leaves and 0 < len(stack) < NESTING:
            stack[-1].append(leaves[chunk])
            line += chunk.count("\n")
            continue
        inside, *after = chunk.split(")")
        group = Group(words(inside))
        group.line, group.meaning = line, None
        if stack:
            stack[-1].append(group)
            if len(after) == 1 and not after[0].strip() and len(leaves) < _REMEMBERED_LEAVES:
                leaves[chunk] = group
        stack.append(group)
        if len(stack) > NESTING:
            message = f"parentheses nest more than {NESTING} deep from here; is one left open?"
            raise Fault(stack[0].line, message, LimitError)
        line += inside.count("\n")
        for rest in after:
            if not stack:
                raise Fault(line, "this ')' closes nothing")
            closed = stack.pop()
            if not stack:
                yield closed
            if rest:
                if stack:
                    stack[-1].extend(words(rest))
                elif not rest.isspace():
                    _require_blank(rest, line)
                line += rest.count("\n")
    if stack:
        raise Fault(stack[0].line, "the '(' that opens here is never closed")


def numeral(word: str, line: int) -> Fraction | None:
    """The exact value of a decimal numeral, or None if the word is none.

    >>> numeral("-1.5e-1", line=1)
    Fraction(-3, 20)
    """
    if not (match := _NUMERAL.fullmatch(word)):
        return None
    if len(word) > NUMERAL_CHARACTERS:
        raise Fault(line, f"the number {shown(word)} has more than {NUMERAL_CHARACTERS:,} characters", LimitError)
    sign, whole, part, exponent = match.groups()
    power = int(exponent) if exponent else 0
    if abs(power) > EXPONENT:
        raise Fault(line, f"the exponent of {shown(word)} is outside -{EXPONENT} to {EXPONENT}", LimitError)
    digits, power = int(sign + whole + part), power - len(part)
    return Fraction(digits, 10**-power) if power < 0 else Fraction(digits * 10**power)


def unquoted(word: str) -> str | None:
    """The text between the quotes, if the word has any."""
    return unquote(word[1:-1]) if len(word) > 1 and word[0] == word[-1] == '"' else None


def shown(item: Group | str) -> str:
    """A word, or the start of a group, as a message quotes it."""
    if isinstance(item, Group):
        item = "()" if not item else f"({item[0]} ...)" if item.head else "((...) ...)"
    return repr(item if len(item) <= _SHOWN_CHARACTERS else item[:_SHOWN_CHARACTERS] + "...")


def _blanked(match: re.Match[str]) -> str:
    """Quoted text becomes one word without parentheses. Its line ends stay, to keep the count."""
    text = match[0]
    return "" if text[0] == ";" else f' "{quote(text[1:-1], errors="replace")}" ' + "\n" * text.count("\n")


def _require_blank(text: str, line: int) -> None:
    if stray := text.lstrip():
        line += text.count("\n", 0, len(text) - len(stray))
        if stray[0] == ")":
            raise Fault(line, "this ')' closes nothing")
        word = shown(stray.split(maxsplit=1)[0])
        raise Fault(line, f"{word} stands outside all parentheses; VNN-LIB has commands such as (assert ...) here")
