"""The grammar of one part of a formula, by recursive descent."""

import re
from collections.abc import Callable, Sequence
from functools import reduce

from flint import fmpq, fmpz

from ..outcome import CannotJudge, expect
from .expression import MOST_BITS, PI, E, Expression, apply, number, product, total
from .vocabulary import DEFINED, PRIMITIVE, SYNONYMS

# A condition takes A and B, and gives the expression that is A where it holds and B elsewhere.
Condition = Callable[[Expression, Expression], Expression]
Parsed = Expression | Condition

MOST_CHARACTERS = 200_000
MOST_NESTING = 100
NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
NAME = re.compile(r"[^\W\d⁰¹²³⁴-⁹][^\W⁰¹²³⁴-⁹]*")
TOKEN = re.compile(rf"{NUMBER.pattern}|{NAME.pattern}|\*\*|&&|\|\||[<>=!]=|[^ \t\r]")
SPELLINGS = {"**": "^", "&&": "and", "&": "and", "||": "or", "|": "or", "!": "not"}
BRACKETS = {"(": ")", "[": "]", "{": "}"}
RELATIONS: dict[str, Callable[[Expression, Expression], Expression]] = {
    ">=": lambda a, b: a - b,
    "<=": lambda a, b: b - a,
    "==": lambda a, b: -apply("abs", a - b),
}
OPPOSITES = {"<": ">=", ">": "<=", "!=": "=="}


def tokens_of(text: str) -> list[str]:
    """Numbers, names, operators and line breaks. Any other character is a token that no rule accepts."""
    expect(len(text) <= MOST_CHARACTERS, f"a formula has more than {MOST_CHARACTERS:,} characters")
    return [SPELLINGS.get(token, token) for token in TOKEN.findall(text)]


def constant(name: str) -> Expression | None:
    return E if name == "e" else PI if name.lower() == "pi" or name == "π" else None


def as_value(parsed: Parsed) -> Expression:
    if not isinstance(parsed, Expression):
        raise CannotJudge("a formula has a condition in the place of a value")
    return parsed


def as_condition(parsed: Parsed) -> Condition:
    if isinstance(parsed, Expression):
        raise CannotJudge("a formula has a value in the place of a condition")
    return parsed


def parse_part(tokens: Sequence[str], look_up: Callable[[str], Expression | None]) -> Parsed:
    """A value or a condition. `look_up` gives the variables and the terms by name."""
    reader = _Reader(tokens, look_up)
    parsed = reader.either()
    reader.skip("")
    return parsed


class _Reader:
    def __init__(self, tokens: Sequence[str], look_up: Callable[[str], Expression | None]):
        self.left = ["", *reversed(tokens)]
        self.look_up = look_up
        self.nesting = 0

    def take(self, *wanted: str) -> str | None:
        return self.left.pop() if self.left[-1] in wanted else None

    def skip(self, wanted: str) -> None:
        found = self.left.pop()
        expect(found == wanted, f"a formula has {found or 'its end'!r} in the place of {wanted or 'its end'!r}")

    def either(self) -> Parsed:
        choices = [self.both()]
        while self.take("or"):
            choices.append(self.both())
        if len(choices) == 1:
            return choices[0]
        return _negated(_all_of([_negated(as_condition(choice)) for choice in choices]))

    def both(self) -> Parsed:
        parts = [self.comparison()]
        while self.take("and"):
            parts.append(self.comparison())
        return parts[0] if len(parts) == 1 else _all_of([as_condition(part) for part in parts])

    def comparison(self) -> Parsed:
        negations = 0
        while self.take("not"):
            negations += 1
        parsed, tests = self.sum(), []
        while relation := self.take(*RELATIONS, *OPPOSITES):
            left, parsed = parsed, self.sum()
            tests.append(_test(relation, as_value(left), as_value(parsed)))
        parsed = _all_of(tests) if tests else parsed
        if not negations:
            return parsed
        return _negated(as_condition(parsed)) if negations % 2 else as_condition(parsed)

    def sum(self) -> Parsed:
        terms = [(1, self.product())]
        while sign := self.take("+", "-"):
            terms.append((1 if sign == "+" else -1, self.product()))
        return terms[0][1] if len(terms) == 1 else total((sign, as_value(term)) for sign, term in terms)

    def product(self) -> Parsed:
        factors = [(self.signed(), 1)]
        while sign := self.take("*", "/"):
            factors.append((self.signed(), 1 if sign == "*" else -1))
        return factors[0][0] if len(factors) == 1 else product((as_value(factor), p) for factor, p in factors)

    def signed(self) -> Parsed:
        expect(self.nesting <= MOST_NESTING, f"a formula has more than {MOST_NESTING} levels of nesting")
        self.nesting += 1
        signs = []
        while sign := self.take("+", "-"):
            signs.append(sign)
        parsed = self.atom()
        if self.take("^"):
            parsed = as_value(parsed) ** as_value(self.signed())
        self.nesting -= 1
        return total([((-1) ** signs.count("-"), as_value(parsed))]) if signs else parsed

    def atom(self) -> Parsed:
        if opening := self.take(*BRACKETS):
            parsed = self.either()
            self.skip(BRACKETS[opening])
            return parsed
        token = self.left.pop()
        if NUMBER.fullmatch(token):
            return number(_decimal(token))
        expect(NAME.fullmatch(token), f"a formula has {token or 'its end'!r} in the place of a value")
        if opening := self.take(*BRACKETS):
            args = [self.either()]
            while self.take(","):
                args.append(self.either())
            self.skip(BRACKETS[opening])
            return _call(SYNONYMS.get(token.lower(), token.lower()), args)
        if (known := self.look_up(token) or constant(token)) is None:
            raise CannotJudge(f"a formula has the unknown name {token!r}")
        return known


def _decimal(token: str) -> fmpq:
    digits, _, exponent = token.lower().partition("e")
    whole, _, fraction = digits.partition(".")
    expect(len(exponent) <= 6 and abs(int(exponent or 0)) + len(digits) <= MOST_BITS, "a number has too many digits")
    return fmpz(whole + fraction) * fmpq(10) ** (int(exponent or 0) - len(fraction))


def _test(relation: str, left: Expression, right: Expression) -> Condition:
    if relation in OPPOSITES:
        return _negated(_test(OPPOSITES[relation], left, right))
    return lambda a, b: apply("case", RELATIONS[relation](left, right), a, b)


def _negated(condition: Condition) -> Condition:
    return lambda a, b: condition(b, a)


def _all_of(conditions: list[Condition]) -> Condition:
    return lambda a, b: reduce(lambda rest, condition: condition(rest, b), reversed(conditions), a)


def _call(name: str, parsed: list[Parsed]) -> Expression:
    if name == "where" and len(parsed) >= 3 and len(parsed) % 2:
        result = as_value(parsed.pop())
        while parsed:
            value, condition = as_value(parsed.pop()), as_condition(parsed.pop())
            result = condition(value, result)
        return result
    args = [as_value(arg) for arg in parsed]
    if name in ("max", "min") and len(args) >= 2:
        return apply("max", *args) if name == "max" else -apply("max", *(-arg for arg in args))
    if name in PRIMITIVE and len(args) == 1:
        return apply(name, *args)
    expect((name, len(args)) in DEFINED, f"the function {name} of {len(args)} arguments is not covered")
    return as_value(parse_part(tokens_of(DEFINED[name, len(args)]), dict(zip("xyz", args, strict=False)).get))
