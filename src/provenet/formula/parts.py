"""Cutting a formula into its parts, which may bear names, and ordering those so that each follows what it reads."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from provenet.core.errors import FormulaError
from provenet.core.text import shortened
from provenet.formula import vocabulary
from provenet.formula.tokens import CLOSING, KEYWORDS, Token, error_at, tokenize

_OPERAND_ENDS = ("name", "number", "superscript", *CLOSING.values())


@dataclass(frozen=True)
class Part:
    """`tokens` follow the name and its "=", and close with the one that ends the part."""

    name: Token | None
    tokens: Sequence[Token]
    source: str

    def reads(self) -> Iterator[str]:
        """The names in it that are not called."""
        pairs = pairwise(self.tokens)
        return (name.text for name, after in pairs if name.kind == "name" and not _is_call(name, after))


def _is_call(name: Token, after: Token) -> bool:
    return after.kind in CLOSING and vocabulary.function_named(name.text) is not None


def cut_into_parts(text: str, unknowns: Collection[str] = ()) -> list[Part]:
    """Parts end at a semicolon, a comma, or a line break after which no formula could go on.

    A part that starts with `name =` bears that name, unless it is one of the `unknowns`: then it is an equation.
    """
    tokens = _without_list_brackets(tokenize(text))
    if len(tokens) == 1 and not text.strip():
        raise FormulaError("the formula is empty")
    parts, start, level = list[Part](), 0, 0
    # Without names or statements, a new line may as well be a factor that lacks its *.
    has_lines = any(token.kind == "=" for token in tokens)
    for index, token in enumerate(tokens):
        if token.kind == "end" or (level <= 0 and token.kind in (";", ",")):
            _refuse_decimal_comma(text, tokens[max(index - 1, 0) : index + 2])
            if token.kind != "end" or start < index or not parts:
                parts.append(_part(text, tokens[start : index + 1], unknowns))
            start = index + 1
        elif has_lines and level <= 0 and start < index and _starts_a_line(text, tokens, index):
            parts.append(_part(text, [*tokens[start:index], Token(";", ";", token.start, token.start)], unknowns))
            start = index
        level += (token.kind in CLOSING) - (token.kind in CLOSING.values())
    return parts


def _without_list_brackets(tokens: list[Token]) -> list[Token]:
    level = 0
    for token in tokens[:-2]:
        level += (token.kind in CLOSING) - (token.kind in CLOSING.values())
        if level <= 0:
            return tokens
    if len(tokens) > 3 and (tokens[0].kind, tokens[-2].kind) in (("[", "]"), ("(", ")")):
        return [*tokens[1:-2], Token("end", tokens[-2].text, tokens[-2].start, tokens[-2].end)]
    return tokens


def _starts_a_line(text: str, tokens: Sequence[Token], index: int) -> bool:
    before, token = tokens[index - 1 : index + 1]
    if "\n" not in text[before.end : token.start] or before.kind not in _OPERAND_ENDS:
        return False
    if before.text in KEYWORDS or token.text in ("and", "or"):
        return False
    if token.kind in CLOSING:  # it may be a call, or a factor that lacks its *
        end = text.find("\n", token.start)
        return not _is_call(before, token) and " = " in text[token.start : None if end < 0 else end]
    return token.kind in ("name", "number")


def _refuse_decimal_comma(text: str, three: Sequence[Token]) -> None:
    if [token.kind for token in three] == ["number", ",", "number"] and three[2].start - three[0].end == 1:
        raise error_at(text, three[1].start, "ambiguous comma", "write decimals as 0.5, and separate outputs with ;")


def _part(text: str, tokens: Sequence[Token], unknowns: Collection[str]) -> Part:
    source = text[tokens[0].start : tokens[-2].end] if len(tokens) > 1 else ""
    if [token.kind for token in tokens[:2]] == ["name", "="] and tokens[0].text not in unknowns:
        return Part(tokens[0], tokens[2:], source)
    return Part(None, tokens, source)


def named_parts(text: str, parts: Sequence[Part], inputs: Collection[str]) -> dict[str, Part]:
    """The parts that bear names, each after those that it reads."""
    named: dict[str, Part] = {}
    for part in parts:
        if part.name is not None:
            if clash := _clash(part, named, inputs):
                raise error_at(text, part.name.start, f"'{shortened(part.name.text)}' {clash[0]}", clash[1])
            named[part.name.text] = part
    graph = {name: [other for other in part.reads() if other in named] for name, part in named.items()}
    try:
        return {name: named[name] for name in TopologicalSorter(graph).static_order()}
    except CycleError as error:
        name, *between = error.args[1][:0:-1]
        problem = f"{shortened(name)} is defined by itself" + f", through {shortened(', '.join(between))}," * bool(
            between
        )
        hint = f'if this is an equation for it, say where its root lies, as in `solve="{name}=0:1"`'
        raise error_at(text, named[name].tokens[0].start, problem, hint) from None


def _clash(part: Part, named: Collection[str], inputs: Collection[str]) -> tuple[str, str] | None:
    name, rename = part.name.text if part.name else "", "give the term or output another name"
    if name in named:
        return "is defined twice", "a name stands for one value, so number them, as in T1 and T2"
    if name in inputs:
        return "is an input", f"{rename}, or take away its range. For an equation, give the unknown's range in `solve=`"
    if vocabulary.is_constant(name):
        return "is a constant", rename
    if name in vocabulary.RESERVED or name in KEYWORDS:
        return "is a function or a keyword", rename
    return None
