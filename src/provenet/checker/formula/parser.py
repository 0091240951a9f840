"""Whole texts: their parts, terms, outputs, conditions and equations."""

from collections.abc import Sequence

from ..outcome import expect
from .expression import ONE, ZERO, Expression, variable
from .grammar import BRACKETS, MOST_CHARACTERS, NAME, NUMBER, as_condition, as_value, constant, parse_part, tokens_of


class Text:
    """A text in the named variables. It may read the terms of an `outer` text in the same variables.

    >>> text = Text("r = x + 1; u = 2*r; r", ["x"])
    >>> [name for name, _ in text.outputs()], text.outputs()[0][1] is expression("2 + x + x", ["x"])
    (['u', 'r'], True)
    """

    def __init__(self, text: str, variables: Sequence[str], outer: "Text | None" = None):
        self.variables = {name: variable(position) for position, name in enumerate(variables)}
        self.values: dict[str, Expression] = dict(outer.values if outer else self.variables)
        self.parts: list[tuple[str | None, list[str]]] = []
        self.definitions: dict[str, list[str]] = {}
        self.read: set[str] = set()
        for part in _split(tokens_of(text), lines="=" in text):
            name = part[0] if part[1:2] == ["="] and NAME.fullmatch(part[0]) and part[0] not in self.variables else None
            self.parts.append((name, part[2:] if name else part))
            if name:
                fresh = name not in self.definitions and name not in self.values and not constant(name)
                expect(fresh, f"a formula defines {name}, which has a meaning already")
                self.definitions[name] = part[2:]
        self.open: set[str] = set()
        self.size = 0  # Terms that extend each other's sums would take quadratic time.
        for name in self.definitions:
            self._term(name)

    def _term(self, name: str) -> Expression | None:
        if name in self.definitions and name not in self.values:
            expect(name not in self.open, f"a formula defines {name} by itself")
            self.open.add(name)
            self.values[name] = as_value(parse_part(self.definitions[name], self._look_up))
            self.size += len(self.values[name].args)
            expect(self.size <= MOST_CHARACTERS, f"a formula's terms have more than {MOST_CHARACTERS:,} parts in all")
        return self.values.get(name)

    def _look_up(self, name: str) -> Expression | None:
        self.read.add(name)
        return self._term(name)

    def outputs(self) -> list[tuple[str | None, Expression]]:
        """The outputs in order, each with the name of its term if it has one."""
        values = [self.values[name] if name else as_value(parse_part(part, self._look_up)) for name, part in self.parts]
        return [
            (name or (part[0] if len(part) == 1 and part[0] in self.definitions else None), value)
            for (name, part), value in zip(self.parts, values, strict=True)
            if name not in self.read
        ]

    def conditions(self) -> list[Expression]:
        """For each condition, the expression that is 1 where it holds and 0 elsewhere."""
        found = [as_condition(parse_part(part, self._look_up))(ONE, ZERO) for name, part in self.parts if not name]
        expect(found, "the text of a condition has none")
        return found

    def equation(self) -> Expression:
        """The left side less the right one."""
        parts = [part for name, part in self.parts if not name]
        signs = [i for part in parts for i, token in enumerate(part) if token == "="]
        signs = signs or [i for part in parts for i, token in enumerate(part) if token == "=="]
        expect(len(parts) == len(signs) == 1, "the text is not one equation")
        left, right = parts[0][: signs[0]], parts[0][signs[0] + 1 :]
        return as_value(parse_part(left, self._look_up)) - as_value(parse_part(right, self._look_up))


def expression(text: str, variables: Sequence[str] | int) -> Expression:
    """The one output of a text. A count of variables stands for the names v0, v1 and so on."""
    outputs = Text(text, [f"v{i}" for i in range(variables)] if isinstance(variables, int) else variables).outputs()
    expect(len(outputs) == 1, "a formula has several outputs in the place of one")
    return outputs[0][1]


def _split(tokens: list[str], lines: bool) -> list[list[str]]:
    """The parts, without line breaks. With `lines`, a line break may end a part."""
    words: list[tuple[str, int, bool]] = []  # Each token, the brackets around it, and whether it starts a line.
    depth, broken = 0, False
    for token in tokens:
        depth -= token in BRACKETS.values()
        if token != "\n":
            words.append((token, depth, broken))
        depth, broken = depth + (token in BRACKETS), token == "\n"
    outside = [token for token, depth, _ in words if depth <= 0]
    wrapped = outside in (["(", ")"], ["[", "]"])
    parts: list[list[str]] = [[]]
    for token, depth, broken in words[1:-1] if wrapped else words:
        if depth == wrapped and token in (";", ","):
            parts.append([])
        elif depth == wrapped and lines and broken and parts[-1] and _between_parts(parts[-1][-1], token):
            parts.append([token])
        else:
            parts[-1].append(token)
    parts = parts if parts[-1] else parts[:-1]
    expect(parts and all(parts), "a formula has an empty part")
    return parts


def _between_parts(before: str, after: str) -> bool:
    ends = before in BRACKETS.values() or NAME.fullmatch(before) or NUMBER.fullmatch(before)
    starts = NAME.fullmatch(after) or NUMBER.fullmatch(after)
    return bool(ends and starts) and before not in ("and", "or", "not") and after not in ("and", "or")
