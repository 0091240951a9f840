"""Cutting a formula into tokens, and pointing at a place in it."""

import re
from dataclasses import dataclass

from provenet.core import limits
from provenet.core.errors import FormulaError, LimitError
from provenet.core.text import one_line

_SUPERSCRIPTS = "\u2070\u00b9\u00b2\u00b3\u2074\u2075\u2076\u2077\u2078\u2079"
_PLAIN_EXPONENT = str.maketrans(_SUPERSCRIPTS + "\u207b", "0123456789-")
NAME = rf"[^\W\d{_SUPERSCRIPTS}][^\W{_SUPERSCRIPTS}]*"

_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+\u2212]?[0-9]+)?)
    |(?P<superscript>\u207b?[{_SUPERSCRIPTS}]+)
    |(?P<name>{NAME})
    |(?P<symbol>\*\*|\.[*/^]|[<>=!~]=|&&|\|\||\S)""",
    re.VERBOSE,
)

# Spellings from word processors and MATLAB.
_SYMBOLS = {"**": "^", ".^": "^", ".*": "*", "./": "/", "\u2212": "-", "\u2013": "-", "\u00f7": "/"}
_SYMBOLS |= dict.fromkeys("\u00d7\u00b7\u22c5", "*")
_SYMBOLS |= {"\u2264": "<=", "\u2265": ">=", "\u2260": "!=", "~=": "!="}
_SYMBOLS |= {"&&": "and", "&": "and", "||": "or", "|": "or", "!": "not", "~": "not"}

CLOSING = {"(": ")", "[": "]", "{": "}"}
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
KEYWORDS = ("and", "or", "not")

_CONTEXT = 35


@dataclass(frozen=True)
class Token:
    """`kind` is "number", "name", "superscript", "end" or the symbol itself."""

    kind: str
    text: str
    start: int
    end: int


def tokenize(text: str) -> list[Token]:
    if len(text) > limits.FORMULA_CHARACTERS:
        raise LimitError(f"the formula has {len(text):,} characters, past the limit of {limits.FORMULA_CHARACTERS:,}")
    tokens = []
    for match in _TOKEN.finditer(text):
        kind, word = str(match.lastgroup), match.group()
        if kind == "symbol":
            kind = _SYMBOLS.get(word, word)
        elif kind != "name":
            word = word.translate(_PLAIN_EXPONENT).replace("\u2212", "-")
        tokens.append(Token(kind, word, *match.span()))
    return [*tokens, Token("end", "", len(text.rstrip()), len(text))]


def error_at(text: str, position: int, problem: str, hint: str = "") -> FormulaError:
    """An error that shows the formula with a caret under `position`."""
    first, last = max(0, position - _CONTEXT), position + _CONTEXT
    before = ("..." if first else "") + one_line(text[first:position])
    after = one_line(text[position:last]) + ("..." if last < len(text) else "")
    message = f"{problem} at position {position + 1}" + (f": {hint}" if hint else "")
    return FormulaError(f"{message}\n  {before}{after}\n  {' ' * len(before)}^")
