"""A VNN-LIB 1.0 property, multiplied out into alternatives of linear inequalities in exact rationals."""

import itertools
import re
from collections.abc import Iterator
from fractions import Fraction

from ..outcome import CannotJudge, expect

MOST_ALTERNATIVES = 100_000
MOST_COMPARISONS = 10_000_000
MOST_DEPTH = 200
MOST_DIGITS = 2_000
MOST_BITS = 20_000
TOKEN = re.compile(r";[^\r\n]*|[()]|[^ \t\r\n();]+")
DECIMAL = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e([+-]?[0-9]+))?")
SKIPPED = ("set-logic", "check-sat", "get-model", "exit")

Expression = str | list["Expression"]
# The nonzero coefficients of a linear function. Its variables are numbered through the inputs and then the outputs.
Linear = dict[int, Fraction]
CONSTANT = -1
# The inequalities that hold together, by their places in `Property.inequalities`.
Alternative = tuple[int, ...]


class Property:
    """It is met where, for one of the `alternatives`, all its `inequalities` are at most 0.

    A strict inequality with variables counts as a weak one, which more points meet.
    """

    def __init__(self, text: str, inputs: int, outputs: int) -> None:
        names = [f"x_{i}" for i in range(inputs)] + [f"y_{i}" for i in range(outputs)]
        self._variables = {name: place for place, name in enumerate(names)}
        self._written = 0
        self.inequalities: list[Linear] = []
        declared, assertions, ended = [], [], False
        for command in _commands(text):
            match command:
                case ["declare-const", str(name), "real"]:
                    declared.append(name)
                case ["assert", condition]:
                    expect(not ended, "the property has an assertion after check-sat or exit, where it does not count")
                    assertions.append(condition)
                case [str(word), *_] if word in SKIPPED:
                    ended |= word in ("check-sat", "exit")
                case _:
                    raise CannotJudge(f"the property's command {_show(command)} is not covered")
        wanted = f"the model's {inputs} inputs X_i and {outputs} outputs Y_i"
        expect(sorted(declared) == sorted(names), f"the property must declare exactly {wanted}")
        self.alternatives = self._all([self._condition(assertion) for assertion in assertions])

    def _condition(self, expression: Expression) -> list[Alternative]:
        match expression:
            case ["and", *parts] if parts:
                return self._all([self._condition(part) for part in parts])
            case ["or", *parts] if parts:
                alternatives = [alternative for part in parts for alternative in self._condition(part)]
                self._spend(len(alternatives), len(alternatives))
                return alternatives
            case [str(relation), *terms] if relation in ("<=", "<", ">=", ">", "=") and len(terms) > 1:
                pairs = list(itertools.pairwise(map(self._term, terms)))
                ordered = [] if ">" in relation else pairs
                ordered = ordered + ([] if "<" in relation else [(right, left) for left, right in pairs])
                return self._all([self._at_most(left, right, strict="=" not in relation) for left, right in ordered])
        raise CannotJudge(f"the property's condition {_show(expression)} is not covered")

    def _all(self, conditions: list[list[Alternative]]) -> list[Alternative]:
        """Each way to take one alternative of every condition."""
        if not all(conditions):
            return []
        count = 1
        for condition in conditions:
            count = min(count * len(condition), MOST_ALTERNATIVES + 1)
        self._spend(count, sum(count // len(each) * sum(len(one) or 1 for one in each) for each in conditions))
        return [tuple(itertools.chain.from_iterable(choice)) for choice in itertools.product(*conditions)]

    def _spend(self, alternatives: int, comparisons: int) -> None:
        self._written += comparisons
        expect(alternatives <= MOST_ALTERNATIVES, f"the property has more than {MOST_ALTERNATIVES:,} alternatives")
        expect(self._written <= MOST_COMPARISONS, f"the property multiplies out to over {MOST_COMPARISONS:,} parts")

    def _at_most(self, left: Linear, right: Linear, strict: bool) -> list[Alternative]:
        difference = _sum([left, _scaled(right, Fraction(-1))])
        if _is_constant(difference):
            value = difference.get(CONSTANT, 0)
            return [()] if value < 0 or (value == 0 and not strict) else []
        self.inequalities.append(difference)
        return [(len(self.inequalities) - 1,)]

    def _term(self, expression: Expression) -> Linear:
        match expression:
            case str(word):
                return {self._variables[word]: Fraction(1)} if word in self._variables else _number(word)
            case ["+", *terms] if terms:
                return _sum([self._term(term) for term in terms])
            case ["-", term]:
                return _scaled(self._term(term), Fraction(-1))
            case ["-", first, *terms]:
                return _sum([self._term(first), *(_scaled(self._term(term), Fraction(-1)) for term in terms)])
            case ["*", *terms] if terms:
                return _product([self._term(term) for term in terms])
            case ["/", first, *terms] if terms:
                divisor = _product([self._term(term) for term in terms])
                expect(divisor.keys() == {CONSTANT}, "the property divides by zero or by a variable")
                return _scaled(self._term(first), 1 / divisor[CONSTANT])
        raise CannotJudge(f"the property's term {_show(expression)} is not covered")


def _commands(text: str) -> Iterator[Expression]:
    lists: list[list[Expression]] = []  # Those still open, the innermost last.
    for token in map(re.Match.group, TOKEN.finditer(text.lower())):
        if token == "(":
            expect(len(lists) < MOST_DEPTH, f"the property nests more than {MOST_DEPTH} parentheses")
            lists.append([])
        elif token == ")":
            expect(lists, "the property closes a parenthesis that is not open")
            closed = lists.pop()
            if lists:
                lists[-1].append(closed)
            else:
                yield closed
        elif token[0] != ";":
            expect("|" not in token and '"' not in token, "the property has quoted text")
            expect(lists, "the property has text outside parentheses")
            lists[-1].append(token)
    expect(not lists, "the property leaves a parenthesis open")


def _show(expression: Expression) -> str:
    if isinstance(expression, str):
        return expression[:60]
    return f"({' '.join(part[:60] if isinstance(part, str) else '(...)' for part in expression[:4])})"


def _number(word: str) -> Linear:
    expect(len(word) <= MOST_DIGITS, f"the property has a word of more than {MOST_DIGITS:,} characters")
    if not (decimal := DECIMAL.fullmatch(word)):
        raise CannotJudge(f"the property's word {_show(word)} is neither a variable of the model nor a decimal")
    expect(abs(int(decimal[1] or 0)) <= MOST_DIGITS, f"the property has an exponent beyond {MOST_DIGITS:,}")
    return _scaled({CONSTANT: Fraction(1)}, Fraction(word))


def _is_constant(function: Linear) -> bool:
    return function.keys() <= {CONSTANT}


def _short(number: Fraction) -> Fraction:
    bits = max(number.numerator.bit_length(), number.denominator.bit_length())
    expect(bits <= MOST_BITS, "the property's arithmetic gives a number that is too long")
    return number


def _scaled(function: Linear, factor: Fraction) -> Linear:
    return {variable: _short(value * factor) for variable, value in function.items() if factor}


def _sum(functions: list[Linear]) -> Linear:
    total: Linear = {}
    for function in functions:
        for variable, value in function.items():
            total[variable] = _short(total[variable] + value) if variable in total else value
    return {variable: value for variable, value in total.items() if value}


def _product(functions: list[Linear]) -> Linear:
    *constants, last = sorted(functions, key=_is_constant, reverse=True)
    factor = Fraction(1)
    for function in constants:
        expect(_is_constant(function), "the property multiplies two variables")
        factor = _short(factor * function.get(CONSTANT, 0))
    return _scaled(last, factor)
