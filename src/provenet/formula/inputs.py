"""Formulas as callers give them, turned into text."""

import numbers
from collections.abc import Collection, Iterable
from itertools import pairwise
from typing import Any

from provenet.core.errors import FormulaError
from provenet.formula.from_sympy import is_sympy, require_plain_symbols, sympy_text
from provenet.formula.tokens import error_at, tokenize
from provenet.formula.vocabulary import is_constant


def formula_text(formula: Any, variables: Collection[str] = ()) -> str:
    """One text for a string, a SymPy expression, or a list or SymPy matrix of those.

    `variables` are the names that it will be parsed with. What may be meant as a variable never becomes a constant.
    """
    listed = isinstance(formula, list | tuple) or (is_sympy(formula) and isinstance(formula, Iterable))
    if getattr(formula, "is_Matrix", False):
        listed = hasattr(formula, "tolist")
    texts, parts = [], list(formula) if listed else [formula]
    for part in parts:
        if isinstance(part, str):
            if listed and not part.strip():
                raise FormulaError("one of the formulas is empty")
            texts.append(part)
        elif is_sympy(part):
            texts.append(sympy_text(part))
        elif isinstance(part, numbers.Real):
            texts.append(str(part))
        else:
            raise FormulaError(
                f"a formula is a string or a SymPy expression, or a list of those, not {type(part).__name__}; "
                "nothing can be proved about a function that can only be called"
            )
    require_plain_symbols(filter(is_sympy, parts), variables)
    text = "; ".join(texts)
    if any(isinstance(part, str) for part in parts):
        refuse_constants_named(text, variables, variables)
    return text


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

    >>> variables_in("e^t * sin(pi*y)"), variables_in("2*e")
    (('t', 'y'), ('e',))
    """
    pairs = pairwise(tokenize(formula_text(formula)))
    names = dict.fromkeys(name.text for name, after in pairs if name.kind == "name" and after.kind not in ("(", "["))
    return tuple(name for name in names if not is_constant(name)) or ("e",) * ("e" in names)
