"""The answer to the question whether a network can meet a property."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from typing import Literal

from provenet.core.notebook import html_table
from provenet.core.printing import format_exact
from provenet.core.property import Tensor
from provenet.core.text import first_few

Result = Literal["sat", "unsat", "unknown", "timeout"]
_VACUOUS = "vacuous: this says nothing about the network; correct the property"
_MEANINGS = {
    "unsat": "proved: the case that the property describes never occurs",
    "sat": "the case that the property describes occurs at the witness",
    "unknown": "neither proved nor refuted",
    "timeout": "neither proved nor refuted in time; a larger `timeout=` may decide it",
}


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """The result "unsat" is a proof that the unwanted case never occurs; "sat" comes with an input at which it does.

    Both hold in the arithmetic that `covers` names, under `assumptions`. `exact_witness` is that input, replayed and
    inside the property's box; `witness` holds the floats nearest to it, which are equal to it wherever the property
    admits a float. `outputs` are the network's there. `method` says what decided the question, or why nothing did,
    and `branches` counts the parts of the search.

    An "unknown" has a `margin` if some input misses the case by that little in exact arithmetic, while the model's
    rounding may move it by `allowance`. A negative margin meets the case, but too narrowly to hold in a runtime.

    An "unsat" is `vacuous` if the property's assertions contradict each other, so that it says nothing about the
    network. `notes` tell if only some of its alternatives do, or if it leaves the box that the network was built for.

    For a property in VNN-LIB 2.0, `assignment` has the witness and the outputs by the names of its `tensors`.
    """

    result: Result
    exact_witness: tuple[Fraction, ...] | None = None
    outputs: tuple[float, ...] | None = None
    method: str = ""
    assumptions: tuple[str, ...] = ()
    seconds: float = 0.0
    branches: int = 0
    vacuous: bool = False
    notes: tuple[str, ...] = ()
    covers: str = ""
    margin: float | None = None
    allowance: float | None = None
    tensors: tuple[Tensor, ...] = ()

    @property
    def assignment(self) -> dict[str, tuple[Fraction | float, ...]] | None:
        """The entries of each tensor, in C order."""
        if self.exact_witness is None or not self.tensors:
            return None
        inputs, outputs = iter(self.exact_witness), iter(self.outputs or ())
        return {
            each.name: each.default or tuple(islice(inputs if each.role == "input" else outputs, each.size))
            for each in self.tensors
        }

    @property
    def remarks(self) -> tuple[str, ...]:
        """What someone who looks at `result` alone would miss."""
        return (self.method, *self.notes) if self.vacuous else self.notes

    @property
    def witness(self) -> tuple[float, ...] | None:
        return None if self.exact_witness is None else tuple(map(float, self.exact_witness))

    @property
    def headline(self) -> str:
        """The result, and what it means."""
        return f"{self.result} ({_VACUOUS if self.vacuous else _MEANINGS[self.result]})"

    def _repr_html_(self) -> str:
        points = {"witness": self.witness, "outputs": self.outputs}
        rows = [(label, first_few(list(map(format_exact, point or ())), 10)) for label, point in points.items()]
        rows += [("method", self.method), ("covers", "" if self.vacuous else self.covers)]
        rows += [("time", f"{self.seconds:.2f} s"), *(("note", note) for note in self.notes)]
        return html_table(self.headline, rows + [("caveat", text) for text in self.assumptions])
