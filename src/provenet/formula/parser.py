"""Formulas, equations and predicates as people type them, with their named terms and outputs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias

from provenet.core import limits
from provenet.core.box import numbered_names
from provenet.core.errors import FormulaError, LimitError
from provenet.core.text import shortened
from provenet.formula import syntax_errors
from provenet.formula.domain import Condition
from provenet.formula.expression import ONE, Expr, add, variable
from provenet.formula.grammar import Reader, Term
from provenet.formula.parts import Part, cut_into_parts, named_parts
from provenet.formula.predicate import Predicate, all_of
from provenet.formula.tokens import CLOSING, Token, error_at

if TYPE_CHECKING:
    from sympy import Basic, MatrixBase

# A formula as callers give it: text, a number, a SymPy expression or matrix, a list with one entry for each part, or
# a dictionary from names to their formulas.
FormulaSource: TypeAlias = (
    "str | float | Basic | MatrixBase | Sequence[str | float | Basic] | Mapping[str, str | float | Basic]"
)


@dataclass(frozen=True)
class Formula:
    """A parsed formula. `conditions` are noted before simplification, so that x/x keeps its pole.

    `names` are those of the outputs, or None if none has one. Named terms are written into the outputs.
    """

    text: str
    sources: tuple[str, ...]
    outputs: tuple[Expr, ...]
    conditions: tuple[Condition, ...]
    names: tuple[str, ...] | None = None

    def output_names(self, inputs: Iterable[str]) -> tuple[str, ...]:
        """Its own, or else f, or f1, f2, ..., with underscores after the f to keep clear of the names of `inputs`."""
        stem, taken = "f", {name.lower() for name in inputs}
        while not taken.isdisjoint(numbered := numbered_names(stem, len(self.outputs))):
            stem += "_"
        return self.names or numbered


def parse(text: str, names: Sequence[str]) -> Formula:
    """Read one or more outputs in the variables `names`.

    A named part that another one reads is a term, and no output. A part that is only its name makes it one as well.

    >>> parse("0.1*x + 0.2*x", ["x"]).outputs == parse("3*x/10", ["x"]).outputs
    True
    >>> parse("r = hypot(x, y); u = x/r; y/r; r", ["x", "y"]).names
    ('u', 'y1', 'r')
    """
    parts = cut_into_parts(text)
    for part in parts:
        if part.name is None and (sign := _equals_sign(part.tokens)):
            raise syntax_errors.equation_without_unknown(text, part.tokens, sign)
    scope, read = _scope(text, parts, names), {name for part in parts for name in part.reads()}
    results = [part for part in parts if part.name is None or part.name.text not in read]
    terms = [_term(text, part, scope) if part.name is None else scope[part.name.text] for part in results]
    return replace(_formula(text, results, terms), names=_output_names(results, scope, names))


def parse_equation(text: str, names: Sequence[str]) -> Formula:
    """Read equations LEFT = RIGHT, as the outputs LEFT - RIGHT. `names` are the inputs and the unknowns.

    >>> parse_equation("s = sin(E); E - e*s = M", ["M", "e", "E"]).outputs == parse("E - e*sin(E) - M", "MeE").outputs
    True
    """
    parts = cut_into_parts(text, names)
    scope, equations, terms = _scope(text, parts, names), _unnamed(text, parts), []
    for part in equations:
        reader = Reader(text, part.tokens, scope)
        left = reader.sum()
        if not reader.accept("=", "=="):
            reader.finish()
            raise error_at(
                text, reader.next.start, "an equation is needed", "write it as LEFT = RIGHT, or end with = 0"
            )
        terms.append(Term(add([(ONE, left), (-ONE, reader.sum())]), tuple(reader.conditions)))
        reader.finish()
    return _formula(text, equations, terms)


def parse_predicate(text: str, names: Sequence[str], formula: str | None = None) -> Predicate:
    """Read a condition on the variables `names`. Several parts must all hold. It may read the names of `formula`.

    >>> parse_predicate("0 <= x <= 1", ["x"]) == parse_predicate("not (x < 0 or x > 1)", ["x"])
    True
    """
    if not text.strip():
        raise FormulaError("the condition is empty")
    parts = cut_into_parts(text, names)
    outer = None if formula is None else _scope(formula, cut_into_parts(formula, names), names)
    scope, found = _scope(text, parts, names, outer), list[Predicate]()
    for part in _unnamed(text, parts):
        reader = Reader(text, part.tokens, scope)
        predicate = reader.under(found, reader.disjunction)
        reader.finish()
        found.append(replace(predicate, conditions=tuple(reader.conditions)))
    return replace(all_of(found), text=text.strip())


def parse_domain(texts: Sequence[str], names: Sequence[str], formula: str | None = None) -> Predicate | None:
    """The condition that all the `texts` hold, or None if there are none."""
    return all_of(parse_predicate(text, names, formula) for text in texts) if texts else None


def _scope(
    text: str, parts: Sequence[Part], names: Sequence[str], outer: Mapping[str, Term] | None = None
) -> dict[str, Term]:
    scope = dict(outer) if outer else {name: Term(variable(index)) for index, name in enumerate(names)}
    for name, part in named_parts(text, parts, scope).items():
        expression, conditions = _term(text, part, scope)
        scope[name] = Term(expression, tuple({id(each): each for each in conditions}.values()))
    return scope


def _term(text: str, part: Part, scope: Mapping[str, Term]) -> Term:
    reader = Reader(text, part.tokens, scope)
    expression = reader.sum()
    reader.finish()
    return Term(expression, tuple(reader.conditions))


def _formula(text: str, parts: Sequence[Part], terms: Sequence[Term]) -> Formula:
    if len(terms) > limits.VARIABLES:
        raise LimitError(f"the formula has {len(terms):,} outputs, past the limit of {limits.VARIABLES:,}")
    conditions = tuple(condition for term in terms for condition in term.conditions)
    return Formula(text, tuple(part.source for part in parts), tuple(term.expression for term in terms), conditions)


def _equals_sign(tokens: Iterable[Token]) -> Token | None:
    level = 0
    for token in tokens:
        level += (token.kind in CLOSING) - (token.kind in CLOSING.values())
        if token.kind == "=" and level == 0:
            return token
    return None


def _unnamed(text: str, parts: Sequence[Part]) -> list[Part]:
    """The parts that state something. The others are there to be read, so one that is not is a slip."""
    read = {name for part in parts for name in part.reads()}
    for part in parts:
        if part.name is not None and part.name.text not in read:
            name = shortened(part.name.text)
            raise error_at(
                text, part.name.start, f"nothing reads the term {name}", "if it is a variable, give it a range"
            )
    return [part for part in parts if part.name is None]


def _output_names(parts: Sequence[Part], scope: Mapping[str, Term], inputs: Sequence[str]) -> tuple[str, ...] | None:
    terms = scope.keys() - set(inputs)
    given = [part.name.text if part.name else part.source if part.source in terms else None for part in parts]
    if not any(given):
        return None
    names = tuple(name or f"y{index}" for index, name in enumerate(given))
    seen = set(inputs)
    for name in names:
        if name in seen:
            problem = "names an input and an output" if name in inputs else "names two outputs"
            raise FormulaError(f"{shortened(name)} {problem}; give each output a name of its own, as in area = x*y")
        seen.add(name)
    return names
