"""The grammar of formulas, with models, definitions, derivatives and vectors.

An expression is a number. So a stretch that holds vectors is read again for each entry, and there a vector stands for
that entry of it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeVar

from provenet.core import limits
from provenet.core.errors import FormulaError, LimitError
from provenet.core.text import counted, shortened
from provenet.formula import syntax_errors, vocabulary
from provenet.formula.domain import Condition
from provenet.formula.expression import ONE, Expr, add, call, maximum, minimum, multiply, variable
from provenet.formula.grammar import Reader, Term, comparison
from provenet.formula.predicate import Predicate, all_of
from provenet.formula.statements.calls import Calls, NoDerivative
from provenet.formula.statements.variables import Variables
from provenet.formula.tokens import CLOSING, COMPARISONS, Token, error_at

_Read = TypeVar("_Read")

_REDUCTIONS: dict[str, Callable[[Sequence[Expr]], Expr]] = {
    "sum": lambda entries: add((ONE, each) for each in entries),
    "norm": lambda entries: call("sqrt", add((ONE, multiply([(each, 2)])) for each in entries)),
    "max": maximum,
    "min": minimum,
}
OWN_FUNCTIONS = ("diff", *_REDUCTIONS)
# What goes wrong if a call's condition fails. Bounds are infinite for all outputs or for none, so one stands for all.
NO_VALUE, _LARGEST_OUTPUT = "may overflow or have no value", ONE * 10**100


class Definition(NamedTuple):
    """A named term, or with `parameters` a function. Its `tokens` are of `text`."""

    text: str
    tokens: Sequence[Token]
    parameters: tuple[str, ...] | None


class Lengthened(Exception):
    """A model takes a variable as a vector of this length, so all must be read again."""

    def __init__(self, name: str, length: int) -> None:
        self.name, self.length = name, length


class _Value(NamedTuple):
    entries: Sequence[Expr]
    conditions: Sequence[Condition] = ()


@dataclass
class Context:
    """What the readers of one statement share. `compared` and `shown` are those of a `Statement`.

    `doubts` are errors unless a variable turns out to be a vector. `settled` variables cannot become longer.
    """

    variables: Variables
    calls: Calls
    definitions: dict[str, Definition]
    settled: set[str]
    compared: dict[str, list[Expr]] = field(default_factory=dict)
    shown: dict[str, list[Expr]] = field(default_factory=dict)
    doubts: list[FormulaError] = field(default_factory=list)
    values: dict[tuple[str, tuple[tuple[Expr, ...], ...]], _Value] = field(default_factory=dict)
    reading: set[str] = field(default_factory=set)
    steps: int = 0


@dataclass
class _Entry:
    index: int = 0
    length: int = 1


class StatementReader(Reader):
    """`arguments` are those of the definition that it reads."""

    def __init__(
        self, text: str, tokens: Sequence[Token], context: Context, arguments: Mapping[str, Sequence[Expr]] = {}
    ) -> None:
        # The names are there for the messages. Their values come from `_named`.
        names = [*context.variables.places, *context.definitions, *arguments]
        super().__init__(text, tokens, dict.fromkeys(names, Term(variable(0))))
        self._context, self._arguments = context, arguments
        self._entry: _Entry | None = None
        self._known: dict[int, tuple[_Value, int]] = {}

    def each(self, read: Callable[[], _Read]) -> list[_Read]:
        """What `read` gives for each entry of the vectors that it meets."""
        start, outer, entry = self.position, self._entry, _Entry()
        self._entry = entry
        found = [read()]
        for index in range(1, entry.length):
            self.position, entry.index = start, index
            found.append(read())
        self._entry = outer
        return found

    def chain(self) -> Predicate:
        """A comparison of vectors holds if it does for all entries. Within where(...) it is that of one."""
        if self._entry is not None:
            return super().chain()
        sides: dict[int, tuple[str, list[Expr]]] = {}

        def side() -> Expr:
            start, first, value = self.position, self.next, self.sum()
            sides.setdefault(start, (self.excerpt(first), []))[1].append(value)
            return value

        def links() -> Predicate:
            found, left = list[Predicate](), side()
            while relation := self.accept(*COMPARISONS):
                right = self.under(found, side)
                found.append(comparison(left, relation.kind, right))
                left = right
            if not found:
                raise syntax_errors.no_comparison(self.text, self.tokens, self.position)
            return all_of(found)

        result = all_of(self.each(links))
        for source, values in sides.values():
            self._context.compared[source] = values[:1] if len(set(values)) == 1 else values
            self._show(source, self._context.compared[source])
        return result

    def atom(self) -> Expr:
        start, token = self.position, self.next
        self._context.steps += 1
        if self._context.steps > limits.FORMULA_CHARACTERS:
            raise LimitError(f"written out, the statement is past the limit of {limits.FORMULA_CHARACTERS:,} terms")
        if start not in self._known:
            if token.kind != "name" or (read := self._reader_of(token, self.tokens[start + 1])) is None:
                return super().atom()
            self.position, first = start + 1, len(self.conditions)
            entries = self._indexed(token, read())
            self._known[start] = _Value(entries, self.conditions[first:]), self.position
            del self.conditions[first:]
        (entries, conditions), self.position = self._known[start]
        assert self._entry is not None
        self.note(conditions)
        if len(entries) > 1 and self._entry.length not in (1, len(entries)):
            problem = f"{self.excerpt(token)} has {len(entries):,} entries, beside a vector of {self._entry.length:,},"
            raise error_at(self.text, token.start, problem)
        self._entry.length = max(self._entry.length, len(entries))
        return entries[self._entry.index if len(entries) > 1 else 0]

    def _reader_of(self, token: Token, after: Token) -> Callable[[], Sequence[Expr]] | None:
        """What reads the rest of an atom that starts with this name, unless it is one of plain formulas."""
        name, context = token.text, self._context
        if after.kind == "(":
            if name in context.calls.signatures:
                return partial(self._model, token)
            if name in context.definitions and context.definitions[name].parameters is not None:
                return lambda: self.defined(token, self._listed())
            if name == "diff":
                return partial(self._derivative, token)
            if name in _REDUCTIONS and (name not in ("max", "min") or self._has_one_argument()):
                return partial(self._reduced, token)
            if vocabulary.function_named(name):
                return None
            if name not in self.scope:
                hint = f'if it is a network, give its file, as in `models="{shortened(name)}=model.onnx"`'
                raise error_at(self.text, token.start, f"unknown function '{shortened(name)}'", hint)
        if name in self.scope:
            return partial(self._named, token)
        if name in context.calls.signatures:
            raise error_at(self.text, token.start, f"{name} lacks its parentheses", f"write {name}(x)")
        return None

    def _reduced(self, token: Token) -> Sequence[Expr]:
        """Elsewhere the number in norm(x, 1) or sum(x, 0) is an order or an axis. As an entry it would mislead."""
        args = self._listed()
        is_constant = not any(each.variables for each in args[-1])
        if len(args) > 1 and is_constant and self.tokens[self.position - 2].text not in self._arguments:
            hint = "norm(x) is the 2-norm, sum(abs(x)) the 1-norm and max(abs(x)) the max norm"
            problem = f"{token.text} takes no order and no axis"
            raise error_at(self.text, token.start, problem, hint if token.text == "norm" else "write sum(x)")
        return [_REDUCTIONS[token.text]([each for vector in args for each in vector])]

    def _has_one_argument(self) -> bool:
        level = 0
        for token in self.tokens[self.position + 1 :]:
            level += (token.kind in CLOSING) - (token.kind in CLOSING.values())
            if level == 0 or (level == 1 and token.kind == ","):
                return level == 0
        return False

    def _listed(self) -> list[list[Expr]]:
        """The arguments of a call, each with its entries."""
        opening = self.accept("(")
        assert opening is not None
        with self.nested():
            args = [self.each(self.sum)]
            while self.accept(","):
                args.append(self.each(self.sum))
        self.close(opening)
        return args

    def _named(self, token: Token) -> Sequence[Expr]:
        if token.text in self._arguments:
            return self._arguments[token.text]
        if (at := self._context.variables.places.get(token.text)) is not None:
            return [variable(at)] if isinstance(at, int) else [variable(index) for index in at]
        return self.defined(token, [])

    def defined(self, token: Token, args: list[list[Expr]]) -> Sequence[Expr]:
        context, name = self._context, token.text
        text, tokens, parameters = context.definitions[name]
        if len(args) != len(parameters or ()):
            wanted = counted(len(parameters or ()), "argument")
            raise error_at(self.text, token.start, f"{name} takes {wanted}, but has {len(args)}")
        if (key := (name, tuple(map(tuple, args)))) not in context.values:
            if name in context.reading:
                raise error_at(self.text, token.start, f"{name} is defined by itself")
            context.reading.add(name)
            inner = StatementReader(text, tokens, context, dict(zip(parameters or (), args, strict=True)))
            inner.nesting = self.nesting + 1
            found = inner.each(inner.sum)
            inner.finish()
            context.reading.remove(name)
            context.values[key] = _Value(found, list({id(each): each for each in inner.conditions}.values()))
        entries, conditions = context.values[key]
        self.note(conditions)
        self._show(self.excerpt(token) if args else name, entries)
        return entries

    def _model(self, token: Token) -> Sequence[Expr]:
        context, args = self._context, self._listed()
        inputs, flat = context.calls.signatures[token.text].inputs, [each for vector in args for each in vector]
        if len(args) == 1 and inputs > 1:
            self._settle_lengths(token, flat, inputs)
        if len(flat) != inputs:
            problem = f"{token.text} takes {counted(inputs, 'input')}, but is given {len(flat):,}"
            context.doubts.append(error_at(self.text, token.start, problem))
            flat = (flat * inputs)[:inputs]
        outputs = context.calls.of_model(token.text, flat)
        room = add([(-ONE, call("abs", outputs[0]))], _LARGEST_OUTPUT)
        self.note([Condition(room, "positive", self.excerpt(token), NO_VALUE)])
        self._show(self.excerpt(token), outputs)
        return outputs

    def _settle_lengths(self, model: Token, argument: Sequence[Expr], inputs: int) -> None:
        """A variable that is a model's whole argument is a vector. One that is only part of it may or may not be."""
        context, read = self._context, frozenset[int]().union(*(each.variables for each in argument))
        for name, at in context.variables.places.items():
            entries = [at] if isinstance(at, int) else at
            is_short = name not in context.settled and len(argument) == len(entries) < inputs
            if is_short and list(argument) == list(map(variable, entries)):
                raise Lengthened(name, inputs)
            if isinstance(at, int) and at in read:
                hint = f'give its range as `on="{name}[0:{inputs}]=0:1"` for a vector, or `on="{name}[0]=0:1"` for one'
                problem = f"it is not clear whether {name} is a vector or one number"
                context.doubts.append(error_at(self.text, model.start, problem, hint))

    def _derivative(self, token: Token) -> Sequence[Expr]:
        start, calls = self.position, self._context.calls
        entries, *axes = self._listed()
        source, pairs = (
            self.excerpt(token),
            zip(self.tokens[start : self.position], self.tokens[start + 1 :], strict=False),
        )
        plain = all(each.kind == "variable" and each.powers[0] < calls.variables for axis in axes for each in axis)
        # Two parameters may stand for one variable, and the derivative by that is another.
        by_parameter = self._arguments and [name.text for comma, name in pairs if comma.kind == ","][-len(axes) :]
        if not axes or not plain or any(name in self._arguments for name in by_parameter or ()):
            hint = "give an expression and variables that have ranges, as in diff(f(x), x) or diff(f(x), x, x)"
            raise error_at(self.text, token.start, "diff lacks a variable", hint)
        for axis in axes:
            if len(entries) > 1 and len(axis) > 1:
                hint = "pick an entry of one, as in diff(f(x)[0], x) or diff(f(x), x[0])"
                raise error_at(self.text, token.start, "diff has two vectors", hint)
            try:
                found = [calls.derivative(each, by.powers[0], source) for each in entries for by in axis]
            except NoDerivative as reason:
                raise error_at(self.text, token.start, "there is no derivative", str(reason)) from None
            entries = [slope for slope, _ in found]
            self.note(condition for _, conditions in found for condition in conditions)
        self._show(source, entries)
        return entries

    def _indexed(self, token: Token, entries: Sequence[Expr]) -> Sequence[Expr]:
        """One entry, as in x[2], or those from one up to another, as in x[0:2]."""
        source = self.excerpt(token)
        if not (opening := self.accept("[")):
            return entries
        first = self._index(0 if self.next.kind == ":" else None)
        stop = self._index(len(entries) if self.next.kind == "]" else None) if self.accept(":") else first + 1
        self.close(opening)
        if not first < stop <= len(entries):
            hint = f"its entries are numbered from 0 to {len(entries) - 1}"
            if len(entries) == 1 and source in self._context.variables.places:
                hint = f'it is one number; for a vector, say how long it is, as in `on="{source}[0:4]=0:1"`'
            self._context.doubts.append(error_at(self.text, opening.start, f"{source} has no such entry", hint))
        return entries[first:stop] or entries[:1]

    def _index(self, default: int | None) -> int:
        if default is not None:
            return default
        if not (token := self.accept("number")) or not token.text.isdecimal() or len(token.text) > 9:
            raise error_at(self.text, (token or self.next).start, "an index is needed", "write 0, 1, 2 and so on")
        return int(token.text)

    def _show(self, source: str, entries: Sequence[Expr]) -> None:
        is_worth_it = source not in self._context.variables.names and source not in self._context.variables.places
        if is_worth_it and not self._arguments and any(each.variables for each in entries):
            self._context.shown.setdefault(source, list(entries))
