"""What to say of a formula that cannot be read. A function is never matched by likeness: erfi is not erf."""

import re
from collections.abc import Collection, Sequence

from provenet.core.errors import FormulaError
from provenet.core.text import shortened
from provenet.formula.tokens import CLOSING, COMPARISONS, Token, error_at
from provenet.formula.vocabulary import ARITY, RESERVED, function_named

_HINTS = {
    "or": "write abs(x) for an absolute value",
    "=": "a part has at most one =, and a test of equality is written ==",
    "\\": "write plain text, not LaTeX: sqrt(x), (a)/(b)",
    ".": "a number has one decimal point, and a function no prefix such as np.",
    "%": "write mod(x, y) or fmod(x, y) for a remainder",
    **dict.fromkeys((*COMPARISONS, "?"), "a comparison is no number; choose by it, as in where(x > 0, a, b)"),
}


def unexpected(text: str, tokens: Sequence[Token], position: int) -> FormulaError:
    token = tokens[position]
    if token.kind == "end" and not token.text:
        return error_at(text, token.start, "the formula ends too early", "a number or name is missing")
    if token.text == "if":
        return error_at(text, token.start, "unexpected 'if'", "write where(x > 0, a, b) for a if x > 0 else b")
    if position and token.kind in ("name", "number", *CLOSING):
        written = f"{shortened(tokens[position - 1].text)}*{shortened(token.text)}"
        other = ", or ; between parts" * ("\n" in text[tokens[position - 1].end : token.start])
        return error_at(text, token.start, "missing operator", f"write {written} for a product{other}")
    return error_at(text, token.start, f"unexpected {shortened(token.text)!r}", _HINTS.get(token.kind, ""))


def unknown(text: str, token: Token, after: Token, known: Collection[str]) -> FormulaError:
    name = shortened(token.text)
    if name.lower() in RESERVED:
        hint = f"write {name}(x)^2 for a power" if after.kind in ("^", "superscript") else f"write {name}(x)"
        return error_at(text, token.start, f"{name} lacks its parentheses", hint)
    if after.kind == "(":
        return error_at(text, token.start, f"unknown function '{name}'", advice_on(name))
    hint = f"if it is a variable, give it a range, such as {name}=0:1"
    if after.kind == ".":
        hint = _HINTS["."]
    elif len(name) > 1 and all(letter in known for letter in name):
        hint = f"write {'*'.join(name)} for a product"
    elif close := [other for other in known if other.lower() == name.lower()]:
        hint = f"did you mean {close[0]}? Letter case counts"
    return error_at(text, token.start, f"unknown name '{name}'", hint)


def advice_on(name: str) -> str:
    """The end of a message that refuses the function `name`."""
    if function_named(undoubled := re.sub(r"([a-z])\1", r"\1", name.lower())) and undoubled != name.lower():
        return f"did you mean {undoubled}?"
    return f"it is not available; the functions are {', '.join(sorted(ARITY))}"


def variable_called(text: str, token: Token, function: str) -> FormulaError:
    name = token.text
    other = function if function != name else name.upper()
    hint = f"it is also your variable; write {name}*(...) for a product, or {other}(...) for the function"
    return error_at(text, token.start, f"ambiguous name '{name}'", hint)


def incomplete_cases(text: str, token: Token) -> FormulaError:
    hint = "give a comparison, the value where it holds, and the value elsewhere, as in where(x > 0, a, b)"
    return error_at(text, token.start, f"{token.text} lacks an argument", hint)


def no_comparison(text: str, tokens: Sequence[Token], position: int) -> FormulaError:
    token = tokens[position]
    if token.kind in ("name", "number", *CLOSING) and token.text not in ("and", "or"):
        return unexpected(text, tokens, position)
    return error_at(text, token.start, "a comparison is missing", "use <, <=, >, >=, == or !=, as in a + b >= c")


def equation_without_unknown(text: str, tokens: Sequence[Token], sign: Token) -> FormulaError:
    hint = 'to solve it, name the unknown and the range of its root, as in `solve="y=0:1"`'
    if tokens[0].kind == "name" and tokens[1].kind == "(" and not function_named(tokens[0].text):
        hint = f"name an output without its arguments, as in {shortened(tokens[0].text)} = ..."
    return error_at(text, sign.start, "the left side of this equation is no plain name", hint)
