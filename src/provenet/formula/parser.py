"""A recursive-descent parser for formulas as people type them. Nothing is ever passed to eval."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from flint import fmpq, fmpz

from provenet.core import limits
from provenet.core.errors import FormulaError, LimitError
from provenet.core.text import shortened
from provenet.formula import vocabulary
from provenet.formula.domain import Condition
from provenet.formula.expression import ONE, Expr, add, multiply, number, power, variable
from provenet.formula.missing_functions import advice_on
from provenet.formula.tokens import Token, error_at, tokenize

if TYPE_CHECKING:
    from sympy import Basic, MatrixBase

# A formula as callers give it: text, a number, a SymPy expression or matrix, or a list with one entry for each output.
FormulaSource: TypeAlias = "str | float | Basic | MatrixBase | Sequence[str | float | Basic]"

_CLOSING = {"(": ")", "[": "]", "{": "}"}

_HINTS = {
    "|": "write abs(x) for an absolute value",
    "=": "give only the right-hand side",
    "\\": "write plain text, not LaTeX: sqrt(x), (a)/(b)",
    ".": "a number has one decimal point, and a function no prefix such as np.",
    **dict.fromkeys("<>?", "comparisons are discontinuous; build cases from min, max, abs, relu or clip"),
}


@dataclass(frozen=True)
class Formula:
    """A parsed formula. `conditions` are noted before simplification, so that x/x keeps its pole."""

    text: str
    sources: tuple[str, ...]
    outputs: tuple[Expr, ...]
    conditions: tuple[Condition, ...]


def parse(text: str, names: Sequence[str]) -> Formula:
    """Read one or more outputs, separated by semicolons or commas, in the variables `names`.

    >>> parse("0.1*x + 0.2*x", ["x"]).outputs == parse("3*x/10", ["x"]).outputs
    True
    """
    return _Parser(text, names).formula()


class _Parser:
    def __init__(self, text: str, names: Sequence[str]) -> None:
        self.text = text
        self.tokens = tokenize(text)
        self.indices = {name: index for index, name in enumerate(names)}
        self.position = 0
        self.nesting = 0
        self.conditions: list[Condition] = []

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    def take(self) -> Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def accept(self, *kinds: str) -> Token | None:
        return self.take() if self.next.kind in kinds else None

    def source(self, first: Token) -> str:
        return self.text[first.start : self.tokens[self.position - 1].end]

    def excerpt(self, first: Token) -> str:
        return shortened(self.text[first.start : min(self.tokens[self.position - 1].end, first.start + 100)])

    def formula(self) -> Formula:
        if self.next.kind == "end":
            raise FormulaError("the formula is empty")
        listed = self.accept("[", "(") if self._is_bracketed_list() else None
        closing = _CLOSING[listed.kind] if listed else "end"
        sources, outputs = [], []
        while True:
            first = self.next
            outputs.append(self.sum())
            sources.append(self.source(first))
            self._refuse_decimal_comma()
            if not self.accept(";", ",") or self.next.kind == closing:
                break
        if self.next.kind != closing:
            raise self.unexpected()
        if len(outputs) > limits.VARIABLES:
            raise LimitError(f"the formula has {len(outputs):,} outputs, past the limit of {limits.VARIABLES:,}")
        return Formula(self.text, tuple(sources), tuple(outputs), tuple(self.conditions))

    def _is_bracketed_list(self) -> bool:
        level = 0
        for token in self.tokens[:-2]:
            level += (token.kind in _CLOSING) - (token.kind in _CLOSING.values())
            if level <= 0:
                return False
        return (self.next.kind, self.tokens[-2].kind) in (("[", "]"), ("(", ")"))

    def _refuse_decimal_comma(self) -> None:
        if self.next.kind != ",":
            return
        before, comma, after = self.tokens[self.position - 1 : self.position + 2]
        if before.kind == after.kind == "number" and after.start - before.end == 1:
            hint = "write decimals as 0.5, and separate outputs with ;"
            raise error_at(self.text, comma.start, "ambiguous comma", hint)

    def sum(self) -> Expr:
        terms = [(ONE, self.product())]
        while sign := self.accept("+", "-"):
            terms.append((ONE if sign.kind == "+" else -ONE, self.product()))
        return add(terms) if len(terms) > 1 else terms[0][1]

    def product(self) -> Expr:
        first = self.next
        factors = [(self.signed_power(), 1)]
        while operator := self.accept("*", "/"):
            factors.append((self.signed_power(), 1 if operator.kind == "*" else -1))
            if operator.kind == "/":
                if factors[-1][0] == number(0):
                    raise error_at(self.text, operator.start, "division by zero")
                self.conditions.append(vocabulary.division_condition(factors[-1][0], self.excerpt(first)))
        return multiply(factors) if len(factors) > 1 else factors[0][0]

    def signed_power(self) -> Expr:
        """-x^2 is -(x^2), and x^y^z is x^(y^z)."""
        self.nesting += 1
        if self.nesting > limits.FORMULA_NESTING + 1:
            raise LimitError(f"the formula nests deeper than the limit of {limits.FORMULA_NESTING} levels")
        negative = False
        while sign := self.accept("+", "-"):
            negative ^= sign.kind == "-"
        first = self.next
        result = self.atom()
        if operator := self.accept("^", "superscript"):
            exponent = self.signed_power() if operator.kind == "^" else number(self.literal(operator))
            self.conditions.extend(vocabulary.power_conditions(result, exponent, self.excerpt(first)))
            try:
                result = power(result, exponent)
            except ZeroDivisionError:
                raise error_at(self.text, operator.start, "division by zero") from None
        self.nesting -= 1
        return -result if negative else result

    def atom(self) -> Expr:
        if token := self.accept("number"):
            return number(self.literal(token))
        if token := self.accept(*_CLOSING):
            inner = self.sum()
            self.close(token)
            return inner
        if token := self.accept("name"):
            return self.named(token)
        if self.next.kind == "end":
            raise error_at(self.text, self.next.start, "the formula ends too early", "a number or name is missing")
        raise self.unexpected()

    def literal(self, token: Token) -> fmpq:
        mantissa, _, exponent = token.text.lower().partition("e")
        whole, _, decimals = mantissa.partition(".")
        if len(exponent) > 7 or 4 * (len(mantissa) + abs(int(exponent or 0))) > limits.CONSTANT_BITS:
            raise LimitError(f"the number {shortened(token.text)} is past the limit of {limits.CONSTANT_BITS:,} bits")
        return fmpz(whole + decimals) * fmpq(10) ** (int(exponent or 0) - len(decimals))

    def close(self, opening: Token) -> None:
        if self.next.kind == "end":
            raise error_at(self.text, opening.start, f"unclosed '{opening.kind}'")
        if not self.accept(_CLOSING[opening.kind]):
            raise self.unexpected()

    def named(self, token: Token) -> Expr:
        name = token.text
        function = vocabulary.ALIASES.get(name.lower(), name.lower())
        if function in vocabulary.ARITY and (opening := self.accept(*_CLOSING)):
            return self.call(token, function, opening)
        if name in self.indices:
            return variable(self.indices[name])
        if vocabulary.is_constant(name):
            return vocabulary.CONSTANTS[name.lower()]
        if function in vocabulary.ARITY:
            hint = f"write {name}(x)^2 for a power" if self.next.kind in ("^", "superscript") else f"write {name}(x)"
            raise error_at(self.text, token.start, f"{name} lacks its parentheses", hint)
        raise self.unknown(token)

    def call(self, token: Token, function: str, opening: Token) -> Expr:
        args = [self.sum()]
        while self.accept(","):
            args.append(self.sum())
        self.close(opening)
        arity = vocabulary.ARITY[function]
        if len(args) != (arity or max(2, len(args))):
            wanted = {1: "one argument", 3: "three arguments (value, low, high)", None: "two or more arguments"}[arity]
            raise error_at(self.text, token.start, f"{token.text} takes {wanted}, but has {len(args)}")
        self.conditions.extend(vocabulary.function_conditions(function, args[0], self.excerpt(token)))
        return vocabulary.apply_function(function, args)

    def unknown(self, token: Token) -> FormulaError:
        name = shortened(token.text)
        if self.next.kind in (".", "=") or any(other.kind == "=" for other in self.tokens):
            return error_at(
                self.text, token.start, f"unknown name '{name}'", _HINTS["." if self.next.kind == "." else "="]
            )
        if self.next.kind == "(":
            return error_at(self.text, token.start, f"unknown function '{name}'", advice_on(name))
        hint = f"if it is a variable, give it a range, such as {name}=0:1"
        if len(name) > 1 and all(letter in self.indices for letter in name):
            hint = f"write {'*'.join(name)} for a product"
        elif close := [other for other in self.indices if other.lower() == name.lower()]:
            hint = f"did you mean {close[0]}? Letter case counts"
        return error_at(self.text, token.start, f"unknown name '{name}'", hint)

    def unexpected(self) -> FormulaError:
        token = self.next
        if self.position and token.kind in ("name", "number", *_CLOSING):
            written = f"{shortened(self.tokens[self.position - 1].text)}*{shortened(token.text)}"
            return error_at(self.text, token.start, "missing operator", f"write {written} for a product")
        return error_at(self.text, token.start, f"unexpected {shortened(token.text)!r}", _HINTS.get(token.kind, ""))
