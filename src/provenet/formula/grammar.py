"""Recursive descent over the tokens of one part of a formula. Nothing is ever passed to eval."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple, TypeVar

from flint import fmpq, fmpz

from provenet.core import limits
from provenet.core.errors import FormulaError, LimitError
from provenet.core.text import shortened
from provenet.formula import syntax_errors, vocabulary
from provenet.formula.domain import Condition
from provenet.formula.expression import ONE, Expr, add, call, multiply, number, power
from provenet.formula.predicate import Predicate, all_of, any_of
from provenet.formula.tokens import CLOSING, COMPARISONS, Token, error_at, tokenize

_Read = TypeVar("_Read")


class Term(NamedTuple):
    """What a name stands for. Its conditions apply wherever the name is read."""

    expression: Expr
    conditions: tuple[Condition, ...] = ()


class Reader:
    """Reads `tokens` of `text`, and notes the `conditions` under which what it has read is real."""

    def __init__(self, text: str, tokens: Sequence[Token], scope: Mapping[str, Term]) -> None:
        self.text, self.tokens, self.scope = text, tokens, scope
        self.position = self.nesting = 0
        self.conditions: list[Condition] = []
        self.tests = _starts_of_tests(tokens)

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    def accept(self, *kinds: str) -> Token | None:
        if self.next.kind not in kinds or self.position == len(self.tokens) - 1:
            return None
        self.position += 1
        return self.tokens[self.position - 1]

    def accept_word(self, word: str) -> Token | None:
        """A keyword or its symbol."""
        return self.accept("name") if self.next.text == word and word not in self.scope else self.accept(word)

    def excerpt(self, first: Token) -> str:
        return shortened(self.text[first.start : min(self.tokens[self.position - 1].end, first.start + 100)])

    def finish(self) -> None:
        if self.position < len(self.tokens) - 1:
            raise self.unexpected()

    def unexpected(self) -> FormulaError:
        return syntax_errors.unexpected(self.text, self.tokens, self.position)

    @contextmanager
    def nested(self) -> Iterator[None]:
        self.nesting += 1
        if self.nesting > limits.FORMULA_NESTING + 1:
            raise LimitError(f"the formula nests deeper than the limit of {limits.FORMULA_NESTING} levels")
        yield
        self.nesting -= 1

    def note(self, conditions: Iterable[Condition]) -> None:
        self.conditions.extend(conditions)
        if len(self.conditions) > limits.FORMULA_CHARACTERS:
            raise LimitError(f"written out, the formula is past the limit of {limits.FORMULA_CHARACTERS:,} characters")

    def under(self, guards: Sequence[Predicate], read: Callable[[], _Read]) -> _Read:
        """Read something that is evaluated only where all the `guards` hold."""
        first, result = len(self.conditions), read()
        for index, condition in enumerate(self.conditions[first:] if guards else (), first):
            guard = all_of([*guards, condition.guard] if condition.guard else guards)
            self.conditions[index] = replace(condition, guard=guard)
        return result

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
                self.note([vocabulary.division_condition(factors[-1][0], self.excerpt(first))])
        return multiply(factors) if len(factors) > 1 else factors[0][0]

    def signed_power(self) -> Expr:
        """-x^2 is -(x^2), and x^y^z is x^(y^z)."""
        with self.nested():
            negative = False
            while sign := self.accept("+", "-"):
                negative ^= sign.kind == "-"
            first = self.next
            result = self.atom()
            if operator := self.accept("^", "superscript"):
                exponent = self.signed_power() if operator.kind == "^" else number(_literal(operator))
                self.note(vocabulary.power_conditions(result, exponent, self.excerpt(first)))
                try:
                    result = power(result, exponent)
                except ZeroDivisionError:
                    raise error_at(self.text, operator.start, "division by zero") from None
        return -result if negative else result

    def atom(self) -> Expr:
        if token := self.accept("number"):
            return number(_literal(token))
        if token := self.accept(*CLOSING):
            inner = self.sum()
            self.close(token)
            return inner
        if not (token := self.accept("name")):
            raise self.unexpected()
        function = vocabulary.function_named(token.text)
        if function and (opening := self.accept(*CLOSING)):
            if token.text in self.scope and token.text.lower() not in vocabulary.RESERVED:
                raise syntax_errors.variable_called(self.text, token, function)
            if function != "where":
                return self.call(token, function, opening)
            with self.nested():  # it counts twice, as its tests take twice the stack
                return self.cases(token, opening)
        if term := self.scope.get(token.text):
            self.note(term.conditions)
            return term.expression
        if vocabulary.is_constant(token.text):
            return vocabulary.CONSTANTS[token.text.lower()]
        raise syntax_errors.unknown(self.text, token, self.next, self.scope)

    def close(self, opening: Token) -> None:
        if self.next.kind == "end":
            raise error_at(self.text, opening.start, f"unclosed '{opening.kind}'")
        if not self.accept(CLOSING[opening.kind]):
            raise self.unexpected()

    def call(self, token: Token, function: str, opening: Token) -> Expr:
        args = [self.sum()]
        while self.accept(","):
            args.append(self.sum())
        self.close(opening)
        try:
            if definition := vocabulary.definition_of(function, len(args)):
                return self.written_out(*definition, args, self.excerpt(token))
            result, conditions = vocabulary.apply_function(function, args, self.excerpt(token))
        except vocabulary.BadArguments as error:
            raise error_at(self.text, token.start, f"{token.text} {error}") from None
        self.note(conditions)
        return result

    def written_out(self, parameters: Sequence[str], body: str, args: Sequence[Expr], source: str) -> Expr:
        inner = Reader(body, tokenize(body), dict(zip(parameters, map(Term, args), strict=True)))
        try:
            result = inner.sum()
        except FormulaError as error:
            raise vocabulary.BadArguments(f"has no value here ({str(error).partition(' at position')[0]})") from None
        self.note(replace(condition, source=source) for condition in inner.conditions)
        return result

    def cases(self, token: Token, opening: Token) -> Expr:
        """where(test, value, test, value, ..., value): the first test that holds decides."""
        cases: list[tuple[Predicate, Expr]] = []
        failed: list[Predicate] = []
        while self.position in self.tests:
            test = self.under(failed, self.disjunction)
            self.comma(token)
            cases.append((test, self.under([*failed, test], self.sum)))
            self.comma(token)
            failed.append(~test)
        if not cases:
            raise syntax_errors.incomplete_cases(self.text, token)
        result = self.under(failed, self.sum)
        self.close(opening)
        for test, value in reversed(cases):
            result = test.select(value, result)
        return result

    def comma(self, function: Token) -> None:
        if self.next.kind in CLOSING.values():
            raise syntax_errors.incomplete_cases(self.text, function)
        if not self.accept(","):
            raise self.unexpected()

    def disjunction(self) -> Predicate:
        """As in C, what follows an "or" or an "and" has to be real only where it is reached."""
        options = [self.conjunction()]
        failed: list[Predicate] = []
        while self.accept_word("or"):
            failed.append(~options[-1])
            options.append(self.under(failed, self.conjunction))
        return any_of(options)

    def conjunction(self) -> Predicate:
        needs = [self.negation()]
        while self.accept_word("and"):
            needs.append(self.under(needs, self.negation))
        return all_of(needs)

    def negation(self) -> Predicate:
        negated = False
        while self.accept_word("not"):
            negated = not negated
        if self.next.kind in CLOSING and self.position + 1 in self.tests and (opening := self.accept(*CLOSING)):
            with self.nested():
                result = self.disjunction()
            self.close(opening)
        else:
            result = self.chain()
        return ~result if negated else result

    def chain(self) -> Predicate:
        links: list[Predicate] = []
        left = self.sum()
        while relation := self.accept(*COMPARISONS):
            right = self.under(links, self.sum)
            links.append(comparison(left, relation.kind, right))
            left = right
        if not links:
            raise syntax_errors.no_comparison(self.text, self.tokens, self.position)
        return all_of(links)


def comparison(left: Expr, relation: str, right: Expr) -> Predicate:
    excess = add([(ONE, left), (-ONE, right)])
    if relation in ("==", "!="):
        differs = Predicate(">", call("abs", excess))
        return differs if relation == "!=" else ~differs
    return Predicate(">=" if "=" in relation else ">", excess if ">" in relation else -excess)


def _starts_of_tests(tokens: Sequence[Token]) -> set[int]:
    """The first positions of the arguments and bracketed stretches that compare something, outside any call."""
    found, starts = set[int](), [0]
    for index, token in enumerate(tokens):
        if token.kind in CLOSING:
            starts.append(index + 1)
        elif token.kind in CLOSING.values() and len(starts) > 1:
            start = starts.pop()
            is_group = tokens[start - 1].kind in CLOSING and not (
                start > 1 and vocabulary.function_named(tokens[start - 2].text)
            )
            if start in found and is_group:
                found.add(starts[-1])
        elif token.kind == ",":
            starts[-1] = index + 1
        elif token.kind in (*COMPARISONS, "="):
            found.add(starts[-1])
    return found


def _literal(token: Token) -> fmpq:
    mantissa, _, exponent = token.text.lower().partition("e")
    whole, _, decimals = mantissa.partition(".")
    if len(exponent) > 7 or 4 * (len(mantissa) + abs(int(exponent or 0))) > limits.CONSTANT_BITS:
        raise LimitError(f"the number {shortened(token.text)} is past the limit of {limits.CONSTANT_BITS:,} bits")
    return fmpz(whole + decimals) * fmpq(10) ** (int(exponent or 0) - len(decimals))
