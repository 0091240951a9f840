"""Formulas as callers give them, turned into text."""

import numbers
import re
from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise
from typing import Any

from provenet.core.errors import FormulaError
from provenet.core.text import shortened
from provenet.formula.from_sympy import is_sympy, require_plain_symbols, sympy_text
from provenet.formula.parts import cut_into_parts
from provenet.formula.tokens import CLOSING, KEYWORDS, NAME, error_at, tokenize
from provenet.formula.vocabulary import is_constant


def formula_text(formula: Any, variables: Collection[str] = ()) -> str:
    """One text for a string, a SymPy expression, or a list, a SymPy matrix or a dictionary of those.

    `variables` are the names that it will be parsed with. What may be meant as a variable never becomes a constant.
    """
    listed = isinstance(formula, list | tuple) or (is_sympy(formula) and isinstance(formula, Iterable))
    if getattr(formula, "is_Matrix", False):
        listed = hasattr(formula, "tolist")
    entries = [
        entry
        for item in (list(formula) if listed else [formula])
        for entry in (item.items() if isinstance(item, Mapping) else [(None, item)])
    ]
    text = "; ".join(_entry_text(name, part, alone=not listed and name is None) for name, part in entries)
    if expressions := [part for _, part in entries if is_sympy(part)]:
        require_plain_symbols(expressions, variables)
    if any(isinstance(part, str) for _, part in entries):
        refuse_constants_named(text, variables, variables)
    return text


def condition_texts(where: Any, variables: Collection[str]) -> tuple[str, ...]:
    """A text for each condition of a domain, which is given as None, as one, or as several."""
    several = isinstance(where, Iterable) and not isinstance(where, str)
    parts = () if where is None else where if several else [where]
    return tuple(formula_text(part, variables).strip() for part in parts)


def _entry_text(name: object, part: object, *, alone: bool) -> str:
    if isinstance(part, str):
        if not (alone or part.strip()):
            raise FormulaError("one of the formulas is empty")
        text = part
    elif is_sympy(part):
        text = sympy_text(part)
    elif isinstance(part, numbers.Real):
        text = str(part)
    else:
        raise FormulaError(
            "a formula is a string or a SymPy expression, or a list or dictionary of those, "
            f"not {type(part).__name__}; nothing can be proved about a function that can only be called"
        )
    if name is None:
        return text
    if not re.fullmatch(NAME, str(name)):
        raise FormulaError(f"{shortened(str(name))!r} cannot name a term or an output; use a name such as T or area")
    first, *others = cut_into_parts(text)
    if others or first.name:
        raise FormulaError(f"the entry {shortened(str(name))} must be one expression; give each part its own entry")
    return f"{name} = {text}"


def refuse_constants_named(text: str, names: Collection[str], variables: Collection[str]) -> None:
    """Refuse e or pi as a constant where it may be a slip for one of `names` that the text does not read, such as E."""
    tokens = [token for token in tokenize(text) if token.kind == "name"]
    read = {token.text for token in tokens}.intersection(variables)
    unread = {name.lower(): name for name in names if name not in read}
    for token in tokens:
        if is_constant(token.text) and token.text not in variables and token.text.lower() in unread:
            constant = "exp(1)" if token.text == "e" else "acos(-1)"
            hint = f"it is not your {unread[token.text.lower()]} here; write {constant} if you mean the constant"
            raise error_at(text, token.start, f"ambiguous name '{token.text}'", hint)


def variables_in(formula: object) -> tuple[str, ...]:
    """The names that a formula reads as variables. A lone e is one, as a range may be meant for it.

    >>> variables_in("e^t * sin(pi*y)"), variables_in("2*e"), variables_in("L = log(a); T = 1/L")
    (('t', 'y'), ('e',), ('a',))
    """
    text = formula_text(formula)
    parts = cut_into_parts(text) if text.strip() else []
    taken = {*KEYWORDS, *(part.name.text for part in parts if part.name)}
    pairs = (pair for part in parts for pair in pairwise(part.tokens))
    read = [name.text for name, after in pairs if name.kind == "name" and after.kind not in CLOSING]
    names = dict.fromkeys(name for name in read if name not in taken)
    return tuple(name for name in names if not is_constant(name)) or ("e",) * ("e" in names)
