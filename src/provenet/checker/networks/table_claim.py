"""The claim that a network is near the rows of a table: its digest, its words and its bounds."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from flint import fmpq

from ..formula.intervals import exact
from ..outcome import CannotJudge, Claim, expect, insist, require
from .fields import numbers, record, text, texts
from .saved import Errors, Line, Saved, Shapes, read_side

ROW_TO_ROW = "which is linear from row to row"
INTERPOLANTS = {
    "multilinear or that of the mesh method, on the whole grid": "mesh",
    "multilinear or linear on any simplices of each cell, on the whole grid": "simplices",
}


@dataclass(frozen=True)
class Between:
    """Each output is within its `upper` of an interpolant, whose `kind` is "multilinear", "mesh" or "simplices"."""

    upper: list[float]
    kind: str
    interpolant: str
    axes: list[np.ndarray]
    targets: np.ndarray  # Those of the first row at each point of the grid, in the order of the rows.
    means: dict[int, list[fmpq]]  # They stand in for the targets at each point that has several rows.


@dataclass(frozen=True)
class TableClaim:
    saved: Saved
    rows: np.ndarray  # Sorted, with the inputs and then the targets.
    errors: Errors
    band: list[tuple[float, float]]  # One more a and rho for each output, or none.
    side: str | None
    shapes: Shapes
    between: Between | None  # It is there only if it must be checked.

    def limits(self) -> list[list[tuple[int, float, float]]]:
        """For each output, all (sign, a, rho) with sign * (y - f) <= a + rho |f| at each row."""
        one_side = {None: [], "above": [(-1, 0.0, 0.0)], "below": [(1, 0.0, 0.0)]}[self.side]
        pairs = [{(upper, 0.0), (a, rho), *self.band[k : k + 1]} for k, (upper, a, rho) in enumerate(self.errors)]
        return [[(sign, a, rho) for a, rho in sorted(found) for sign in (1, -1)] + one_side for found in pairs]

    def stated(self, more: Sequence[Line] = ()) -> Claim:
        saved, names = self.saved, self.saved.output_names
        lines = [*saved.network_lines(), ("Table", f"f is the target in {len(self.rows):,} rows")]
        lines += [("Chosen by", part) for part in texts(saved.listed("where"), "the list of conditions")]
        lines.append(("SHA-256", digest(self.rows, saved.network.inputs)))
        lines += [("Band", f"{y} within {a!r} + {rho!r} |f|") for y, (a, rho) in zip(names, self.band, strict=False)]
        if between := self.between:
            bounds = ", ".join(f"{y} within {upper!r}" for y, upper in zip(names, between.upper, strict=True))
            lines.append(("Between", f"{bounds} of the interpolant, {between.interpolant}"))
        lines += [*more, *saved.bound_lines(self.errors, self.side, self.shapes)]
        lines += [("Reached", f"an error of at least {saved.lower!r} at some row")] if saved.lower else []
        remarks = ["fewest"] if self.between else ["between", "fewest"]
        unchecked = tuple(key for key in remarks if saved.trace.get(key) is not None)
        lines += [("Not checked", f"the file's figure `{key}`") for key in unchecked]
        return Claim(f"the network is within {saved.upper!r} of the table, at each row", tuple(lines), unchecked)


def in_order(rows: np.ndarray) -> np.ndarray:
    return rows[np.lexsort(rows.T[::-1])] + 0.0


def digest(rows: np.ndarray, inputs: int) -> str:
    """That of rows which are `in_order`."""
    head = f"[{inputs}, {rows.shape[1] - inputs}, null]\n"
    return hashlib.sha256(head.encode() + rows.astype("<f8").tobytes()).hexdigest()


def table_claim(saved: Saved, rows: np.ndarray | None, own_rows: bool = False) -> TableClaim:
    """Read the claim, and check that it is about these rows. The file's `own_rows` need no digest."""
    trace, inputs, outputs = saved.trace, saved.input_names, saved.output_names
    expect(trace.get("cells_sha256") is None, "a fit to a mesh is not covered")
    if rows is None:
        raise CannotJudge("the network was fitted to a table, which must be given after it")
    expect(rows.ndim == 2 and rows.shape[1] == len(inputs + outputs), "the table's columns are not the network's")
    expect(len(rows) and np.isfinite(rows).all(), "the table has no rows, or a number that is not finite")
    rows = in_order(rows.astype(float))
    same = own_rows or digest(rows, len(inputs)) == trace.get("table_sha256")
    expect(same or not saved.listed("where"), "the rows that the conditions choose here are not those of the fit")
    insist(same, "the table is not the one that the network was fitted to")

    named = trace.get("names") in (None, {"inputs": inputs, "outputs": outputs})
    insist(named and trace.get("target_names") in (None, outputs), "the network's names are not the table's")
    points = rows[:, : len(inputs)]
    insist(np.all((points >= saved.box_lower) & (points <= saved.box_upper)), "a row lies outside the domain")
    target, count = outputs[0] if len(outputs) == 1 else "target", f"{len(rows):,} row" + "s" * (len(rows) > 1)
    quantity = f"max |network - {target}| over the {count} of the table"
    insist(saved.quantity == quantity, "the quantity does not state what is proved")

    band, side = [], None
    if trace.get("band") is not None:
        entry = record(trace["band"], "the band")
        absolute, relative = (
            numbers(entry.get(key), f"the band's {key}", len(outputs)) for key in ("absolute", "relative")
        )
        band, side = list(zip(absolute, relative, strict=True)), read_side(entry.get("side"))
        require(min(absolute + relative) >= 0, "the band is negative")
    return TableClaim(saved, rows, saved.errors("outputs"), band, side, saved.shapes(), _between(saved, rows))


def _between(saved: Saved, rows: np.ndarray) -> Between | None:
    if saved.trace.get("between") is None:
        return None
    entry, inputs = record(saved.trace["between"], "the entry between"), saved.network.inputs
    words = text(entry.get("interpolant"), "the interpolant")
    words, kind = (ROW_TO_ROW, "multilinear") if words.startswith(ROW_TO_ROW) else (words, INTERPOLANTS.get(words))
    if entry.get("basis") != "proved" or kind is None:
        return None
    axes = [np.unique(column) for column in rows.T[:inputs]]
    starts = np.flatnonzero(np.r_[True, (rows[1:, :inputs] != rows[:-1, :inputs]).any(axis=1), True])
    insist(len(starts) - 1 == math.prod(map(len, axes)), "the rows are not all the points of a grid")
    insist(kind != "multilinear" or sum(len(axis) > 1 for axis in axes) <= 1, "more than one input varies")
    groups = {at: rows[starts[at] : starts[at + 1], inputs:] for at in np.flatnonzero(np.diff(starts) > 1).tolist()}
    means = {at: [sum(map(exact, ys), fmpq(0)) / len(ys) for ys in group.T.tolist()] for at, group in groups.items()}
    upper = numbers(entry.get("upper"), "the bound between rows", saved.network.outputs)
    return Between(upper, kind, words, axes, rows[starts[:-1], inputs:], means)
