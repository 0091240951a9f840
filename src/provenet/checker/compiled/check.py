"""The claim of a compiled network, from its circuit, its steps and its rewrites."""

from typing import Any

import numpy as np

from ..formula.expression import Expression
from ..formula.intervals import Interval, above, exact
from ..networks.covers import Cover, at_least
from ..networks.fields import index, items, rational, record
from ..networks.formula_claim import formula_claim
from ..networks.polylines import layer_polylines
from ..networks.saved import SHAPES, Saved, Shapes
from ..outcome import Claim, expect, require
from .circuit import Circuit
from .steps import Value, run_steps

MOST_STEPS = 10_000


def check_compiled(saved: Saved, rows: np.ndarray | None, cover: Cover | None) -> Claim:
    expect(rows is None, "the network was built from a formula, and needs no table")
    claim, outputs = formula_claim(saved, cover)
    evidence, cover = saved.evidence(), cover or saved.cover()
    steps = items(evidence.get("steps"), "the list of steps")
    expect(len(steps) <= MOST_STEPS, f"the evidence has more than {MOST_STEPS:,} steps")
    entries = items(evidence.get("outputs"), "the list of outputs", len(outputs))

    circuit = Circuit(saved.network, saved.box, evidence.get("groups"))
    values = run_steps(circuit, cover, saved.box, steps)
    circuit.take(len(circuit.entries))
    for k, (f, entry, (upper, a, rho)) in enumerate(zip(outputs, entries, claim.errors, strict=True)):
        error = _error(circuit, values, k, f, record(entry, "an output"))
        proved = f"the error of {saved.output_names[k]} is only shown to be at most {above(error.size)!r}"
        require(error.size <= exact(upper), f"{proved}, not {upper!r}")
        if floor := rational(entry.get("floor"), "the floor"):
            at_least(cover, f"floor {k}", f if floor > 0 else -f, saved.box, abs(floor))
        require(error.size <= exact(a) + exact(rho) * abs(floor), f"{proved}, not {a!r} + {rho!r} |f|")
        on_side = {None: True, "above": error.low >= 0, "below": error.high <= 0}[claim.side]
        require(on_side, f"{saved.output_names[k]} is not shown to stay {claim.side} the formula")
    if claim.shapes:
        _check_shapes(saved, claim.shapes)
    return claim.stated()


def _error(circuit: Circuit, values: list[Value], k: int, f: Expression, entry: dict[str, Any]) -> Interval:
    """An interval that holds output k less f, on the whole box and in any run."""
    value, source = (
        values[index(entry.get("value"), "an output's value", len(values))],
        circuit.read(entry.get("source")),
    )
    require(value.meaning is f, f"the steps do not compute output {k} of the formula")
    shift = source.form - value.estimate.form
    require(not shift.weights, f"the circuit does not give the value of output {k}")
    rounding = circuit.neurons.output(k, source.row, source.range.size, source.drift)
    return Interval.of(shift.constant).widened(value.estimate.error + rounding)


def _check_shapes(saved: Saved, shapes: Shapes) -> None:
    require(saved.network.inputs == 1 and len(saved.network.layers) <= 2, "a shape needs one input and one layer")
    lines, (side,) = layer_polylines(saved.network)[-1], saved.box
    for output, _, order, sign in set(shapes) if side.width else ():
        line = lines[output]
        first, last = sum(knot <= side.low for knot, _ in line.kinks), sum(knot < side.high for knot, _ in line.kinks)
        rates = line.lines[first : last + 1] if order == 1 else line.kinks[first:last]
        require(
            all(sign * rate >= 0 for _, rate in rates), f"{saved.output_names[output]} is not {SHAPES[order, sign]}"
        )
