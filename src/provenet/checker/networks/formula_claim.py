"""The claim that a network is near a formula: its words, its names, and its witness."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from flint import fmpq

from ..formula.enclosures import enclose, outside_a_domain
from ..formula.expression import Expression, nodes
from ..formula.intervals import Interval, exact
from ..formula.parser import Text
from ..outcome import Claim, insist, require
from .covers import Cover
from .fields import items, numbers, text, texts
from .rewrites import rewritten
from .saved import Errors, Saved, Shapes, read_side

HEADS = {
    None: "sup |network - f|",
    "above": "sup (network - f), with network >= f",
    "below": "sup (f - network), with network <= f",
}


@dataclass(frozen=True)
class FunctionClaim:
    """What is claimed of a function f, which `function` names in the words of the quantity."""

    saved: Saved
    function: str
    where: list[str]
    conditions: list[Expression]  # Each is 1 where it holds, and 0 elsewhere.
    errors: Errors
    side: str | None
    shapes: Shapes
    witness: list[float] | None  # A point of the domain.
    continuous: bool = False  # The bound is proved for a continuous function that extends f, and so at its limits.

    def stated(self) -> Claim:
        saved = self.saved
        lines = [*saved.network_lines(), ("Function", self.function), *(("Where", part) for part in self.where)]
        lines += saved.bound_lines(self.errors, self.side, self.shapes)
        if self.shapes and self.where:
            lines.append(("Shapes hold", "along each segment of the domain, and not across a gap in it"))
        if saved.lower and self.witness:
            place = ", ".join(f"{name} = {x!r}" for name, x in zip(saved.input_names, self.witness, strict=True))
            lines.append(("Reached", f"an error of at least {saved.lower!r} at {place}"))
        elif saved.lower:
            lines.append(("Not checked", "the file's lower bound, whose witness lies just beyond where f has a value"))
        statement = f"the network is within {saved.upper!r} of f, at each point of the domain where f has a value"
        return Claim(statement + " or a limit" * self.continuous, tuple(lines))


def function_claim(saved: Saved, function: str, terms: Text | None = None) -> FunctionClaim:
    """Read the claim, and check its words. Its conditions may read the `terms`."""
    side, where = read_side(saved.trace.get("side")), texts(saved.listed("where"), "the list of conditions")
    points = ", on the points where " + " and ".join(f"({part})" for part in where) if where else ""
    insist(saved.quantity == f"{HEADS[side]}, where {function}{points}", "the quantity does not state what is proved")
    conditions = [condition for part in where for condition in Text(part, saved.input_names, terms).conditions()]
    witness = None
    if saved.lower:
        witness = numbers(saved.witness, "the witness", len(saved.box))
        point = [Interval.of(x) for x in witness]
        insist(all(x in edge for x, edge in zip(point, saved.box, strict=True)), "the witness lies outside the box")
        holds = all(enclose(condition, point) == Interval.of(1) for condition in conditions)
        insist(holds, "the conditions are not shown to hold at the witness")
    return FunctionClaim(saved, function, where, conditions, saved.errors(), side, saved.shapes(), witness)


def formula_claim(saved: Saved, cover: Cover | None = None) -> tuple[FunctionClaim, list[Expression]]:
    """The claim about a formula, and its outputs after the rewrites. It remains to bound the error against those."""
    formula = text(saved.trace.get("formula"), "the formula")
    parsed = Text(formula, saved.input_names)
    names, outputs = zip(*parsed.outputs(), strict=True)
    insist(_are_named(names, saved.output_names), "the names of the outputs are not those of the formula")
    claim = function_claim(saved, f"f = {formula}", parsed)
    values = saved.network.at(claim.witness) if claim.witness else []
    _reaches_lower(claim, values, outputs)  # A false claim is called so even in a file without evidence.
    rewrites = items(saved.evidence().get("rewrites", []), "the list of rewrites")
    final = rewritten(list(outputs), rewrites, saved.box, cover or saved.cover())
    require(_reaches_lower(claim, values, final), "the error at the witness is not shown to reach the lower bound")
    if claim.witness and any(outside_a_domain(f, list(map(Interval.of, claim.witness)), fmpq(0)) for f in outputs):
        claim = replace(claim, witness=None)
    return replace(claim, continuous=all(node.op not in ("case", "floor") for node in nodes(*final))), final


def _are_named(names: Sequence[str | None], stated: list[str]) -> bool:
    if any(names):
        return stated == [name or f"y{k}" for k, name in enumerate(names)]
    ends = [""] if len(names) == 1 else [str(k + 1) for k in range(len(names))]
    return len(stated) == len(ends) and all(map(re.fullmatch, (f"f_*{end}" for end in ends), stated))


def _reaches_lower(claim: FunctionClaim, values: list[Interval], outputs: Sequence[Expression]) -> bool:
    """Whether the error at the witness, where the network has these values, is shown to be at least `lower`."""
    if not claim.witness:
        return True
    point, reached = [Interval.of(x) for x in claim.witness], False
    for output, y, (upper, a, rho) in zip(outputs, values, claim.errors, strict=True):
        f = enclose(output, point)
        insist(not outside_a_domain(output, point, fmpq(1, 2**20)), "the formula has no value at the witness")
        if f is not None:
            error, allowed = y - f, min(exact(upper), exact(a) + exact(rho) * f.size)
            insist(abs(error).low <= allowed, "the error at the witness is above the stated bound")
            wrong_side = {None: False, "above": error.high < 0, "below": error.low > 0}[claim.side]
            insist(not wrong_side, f"the network is not {claim.side} the formula at the witness")
            reached |= abs(error).low >= exact(claim.saved.lower)
    return reached
