"""The answer to the question whether a statement holds, as a value, in words and as JSON."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import groupby
from typing import Any

from provenet.analyze.statements.search import Result
from provenet.core.notebook import html_table
from provenet.core.printing import format_inward
from provenet.core.text import first_few
from provenet.formats.vnnlib.results import exact_text
from provenet.formula.statements.variables import Variables
from provenet.numerics.rounding import exact
from provenet.workflows.prove.methods import coordinate_text
from provenet.workflows.prove.problem import Problem

_MEANINGS = {
    "holds": "proved on the whole domain",
    "fails": "it is false at the witness",
    "unknown": "neither proved nor refuted",
    "timeout": "neither proved nor refuted in time; a larger `timeout=` may decide it",
}
_LISTED = 10


@dataclass(frozen=True, kw_only=True)
class Answer:
    """The `result` "holds" is a proof, and "fails" comes with a point at which the statement is false.

    Both hold in the arithmetic that `covers` names, under `assumptions`. An answer is true only if it `holds`.
    `exact_witness` is that point, by the names of the variables, with a tuple for a vector, and `witness` has the
    floats nearest to it. `values` are those of the statement's sides, terms and calls there, by their texts.
    `method` says what decided the question, or why nothing did. `notes` tell if a built network is called outside
    its box.
    """

    result: Result
    statement: str
    domain: str
    exact_witness: Mapping[str, Fraction | tuple[Fraction, ...]] | None = None
    values: Mapping[str, float | tuple[float, ...]] = field(default_factory=dict)
    method: str
    covers: str
    assumptions: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    seconds: float
    problem: Problem = field(repr=False, compare=False)

    @property
    def holds(self) -> bool:
        return self.result == "holds"

    def __bool__(self) -> bool:
        return self.holds

    @property
    def witness(self) -> dict[str, float | tuple[float, ...]] | None:
        if self.exact_witness is None:
            return None
        return {
            name: tuple(map(float, x)) if isinstance(x, tuple) else float(x) for name, x in self.exact_witness.items()
        }

    def __str__(self) -> str:
        return "\n".join(f"{label:<8} {text}" for label, text in self.lines())

    def _repr_html_(self) -> str:
        return html_table(self.statement, self.lines())

    def lines(self) -> list[tuple[str, str]]:
        """Labels and texts for a terminal or a report."""
        lines = [("result", f"{self.result} ({_MEANINGS[self.result]})")] + [("domain", self.domain)] * bool(
            self.domain
        )
        if self.exact_witness:
            coordinates = [
                _equation(name, x, lambda x: coordinate_text(exact(x))) for name, x in self.exact_witness.items()
            ]
            lines.append(("witness", first_few(coordinates, 2 * _LISTED)))
        values = [_equation(text, value, "{:.7g}".format) for text, value in self.values.items()]
        lines += [("" if k else "values", text) for k, text in enumerate(values[-_LISTED:])]
        lines += [("method", self.method), ("covers", self.covers), ("time", f"{self.seconds:.2f} s")]
        return lines + [("note", note) for note in self.notes] + [("caveat", caveat) for caveat in self.assumptions]

    def to_json(self) -> dict[str, Any]:
        """`exact_witness` has texts, which are decimals or quotients."""
        texts = {
            name: list(map(exact_text, x)) if isinstance(x, tuple) else exact_text(x)
            for name, x in (self.exact_witness or {}).items()
        }
        found = {name: getattr(self, name) for name in ("result", "statement", "domain", "witness")}
        found["exact_witness"] = None if self.exact_witness is None else texts
        return found | {
            name: getattr(self, name) for name in ("values", "method", "covers", "assumptions", "notes", "seconds")
        }


def described(variables: Variables) -> str:
    """The ranges, rounded inward. Neighbouring entries of a vector that share a range stand together."""
    box, words = variables.box, list[str]()
    for name, at in variables.places.items():
        start = 0
        for (low, high), group in groupby((box.lower[k], box.upper[k]) for k in ([at] if isinstance(at, int) else at)):
            stop = start + len(list(group))
            entries = "" if isinstance(at, int) else f"[{start}:{stop}]" if stop > start + 1 else f"[{start}]"
            words.append(f"{name}{entries} in [{', '.join(format_inward(low, high))}]")
            start = stop
    return first_few(words, _LISTED)


def _equation(name: str, value: Any, text: Callable[[Any], str]) -> str:
    return f"{name} = " + (
        f"[{first_few(list(map(text, value)), _LISTED)}]" if isinstance(value, tuple) else text(value)
    )
