"""SymPy expressions written out as formula text, so that they meet the same parser and checks as typed ones."""

import re
from collections.abc import Collection, Iterable
from typing import Any

from provenet.core import limits
from provenet.core.errors import FormulaError, LimitError
from provenet.core.text import shortened
from provenet.core.traversal import post_order
from provenet.formula.syntax_errors import advice_on
from provenet.formula.tokens import NAME
from provenet.formula.vocabulary import ARITY, RESERVED, is_constant

# SymPy's classes whose names, in lower case, are not ours.
_RENAMED = {"gamma": "tgamma", "ceiling": "ceil"}
_CONNECTIVES = {"And": " and ", "Or": " or "}
_LITERALS = {"Pi": "pi", "Exp1": "exp(1)", "BooleanTrue": "0 <= 1", "BooleanFalse": "1 <= 0"}


def is_sympy(value: object) -> bool:
    return any((base.__module__ or "").startswith("sympy.") for base in type(value).__mro__)


def require_plain_symbols(expressions: Iterable[Any], variables: Collection[str]) -> None:
    """Text keeps only the name of a symbol, so refuse those for which the name would mean something else."""
    symbols = {symbol for expression in expressions for symbol in expression.free_symbols}
    seen = set()
    for name in sorted(map(str, symbols)):
        if name in seen:
            raise FormulaError(
                f"two different SymPy symbols are named {name}, as happens when their assumptions differ; "
                "use one symbol, or rename the other"
            )
        seen.add(name)
        if name in variables:
            continue
        if is_constant(name):
            cure = "give it a range, or use sympy.E" if name == "e" else "rename it, or use sympy.pi"
            raise FormulaError(f"the SymPy symbol {name} is a variable without a range; {cure} for the constant")
        if name.lower() in RESERVED:
            raise FormulaError(f"the SymPy symbol {name} is a variable without a range; give it one")


def sympy_text(expression: Any) -> str:
    """A Float that holds a Python float counts as the shortest decimal for it, as if that had been typed."""
    if not hasattr(expression, "is_Symbol"):
        raise FormulaError(f"a SymPy {type(expression).__name__} is not an expression")
    if getattr(expression, "rel_op", None) == "==":
        return " = ".join(map(_written_out, expression.args))
    return _written_out(expression)


def _written_out(expression: Any) -> str:
    texts: dict[Any, str] = {}
    # Keyed by identity: SymPy's own equality would merge 1/2 with 0.5, and recurses.
    objects = {id(expression): expression}

    def children(key: int) -> list[int]:
        objects.update((id(arg), arg) for arg in objects[key].args)
        return [id(arg) for arg in objects[key].args]

    for key in post_order([id(expression)], children):
        node = objects[key]
        texts[key] = _text(node, [texts[id(arg)] for arg in node.args])
        if len(texts[key]) > limits.FORMULA_CHARACTERS:
            raise LimitError(f"written out, the formula is past the limit of {limits.FORMULA_CHARACTERS:,} characters")
    return texts[id(expression)]


def _text(node: Any, args: list[str]) -> str:
    kind = type(node).__name__
    if node.is_Symbol and re.fullmatch(NAME, node.name) and kind != "Dummy":
        return str(node.name)
    if node.is_Rational:
        from flint import fmpq

        return str(fmpq(node.p, node.q))
    if node.is_Float:
        return repr(float(node)) if node == type(node)(float(node)) else str(node)
    if kind in _LITERALS:
        return _LITERALS[kind]
    if node.is_Add:
        return " + ".join(args).replace(" + -", " - ")
    if node.is_Mul:
        return "*".join(f"({text})" if arg.is_Add else text for arg, text in zip(node.args, args, strict=True))
    if node.is_Pow:
        return "^".join(text if re.fullmatch(r"[\w.]+", text) else f"({text})" for text in args)
    if _is_sympys_own(node) and (text := _logic(node, args) or _call(node, args)):
        return text
    problem = f"the SymPy {kind} {shortened(str(node))} is not supported in a formula"
    if node.is_Symbol:
        raise FormulaError(f"{problem}; use a Symbol with a name such as x, x1 or speed")
    raise FormulaError(f"{problem}: {advice_on(kind)}" if node.is_Function and _is_sympys_own(node) else problem)


def _logic(node: Any, args: list[str]) -> str | None:
    kind = type(node).__name__
    if node.is_Relational:
        return f"{args[0]} {node.rel_op} {args[1]}"
    if kind in _CONNECTIVES:
        return _CONNECTIVES[kind].join(f"({text})" for text in args)
    match kind:
        case "Not":
            return f"not ({args[0]})"
        case "ITE":
            return f"({args[0]}) and ({args[1]}) or not ({args[0]}) and ({args[2]})"
        case "ExprCondPair":
            return args[0] if type(node.cond).__name__ == "BooleanTrue" else f"{args[1]}, {args[0]}"
        case "Piecewise" if type(node.args[-1].cond).__name__ != "BooleanTrue":
            raise FormulaError("a Piecewise needs a value everywhere; give its last case the condition True")
        case "Piecewise":
            return f"where({', '.join(args)})" if len(args) > 1 else f"({args[0]})"
    return None


def _call(node: Any, args: list[str]) -> str | None:
    kind = type(node).__name__
    name = _RENAMED.get(kind, kind.lower())
    if kind == "loggamma":  # which is not real for negative numbers, where C's is the logarithm of |gamma|
        return f"(lgamma({args[0]}) + 0*log({args[0]}))"
    return f"{name}({', '.join(args)})" if name in ARITY else None


def _is_sympys_own(node: Any) -> bool:
    """Function("sin") is not the sine, and has no module."""
    return (type(node).__module__ or "").startswith("sympy.")
