"""A program that contains the graph of a formula, within a band of given widths around it.

Each step's own band holds that step's graph, so the program contains the formula's whatever the widths are. They only
bound how far from it a feasible point can be.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
from flint import fmpq

from provenet.blocks.forms import ONE, ZERO
from provenet.blocks.polyline import polyline
from provenet.compiler.plan.operation import Kind
from provenet.exporters.milp.curves import add_curves
from provenet.exporters.milp.parabolas import Parabolas, fit_parabolas
from provenet.exporters.milp.pieces import Knots, rectified
from provenet.exporters.milp.program import Program, Value, combination
from provenet.exporters.milp.steps import Step, Steps
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import exact, nearest

# The rest of a width is for the rounding of the program.
_USED = 0.995

# For a value, the steps that are curves of it, and their splines.
_Fits = dict[int, tuple[list[int], Parabolas]]


def add_formula(program: Program, inputs: Sequence[Value], steps: Steps, widths: Sequence[float]) -> list[Value]:
    """The outputs."""
    readers = _outputs_reading(steps)
    fits, values = _fitted(steps, readers, _USED * np.array(widths)), dict(enumerate(inputs))
    for index in sorted(readers):
        steps.enclosures.progress(f"Stating block {index + 1:,} of {len(steps.spans):,}")
        if (step := steps.steps.get(index)) is not None:
            args = [values[arg] for arg in step.args]
            value = values[index] if index in values else _RULES[step.kind](program, step, args)
            value = value.within(*map(exact, step.span))
            values[index] = program.held(value) if len(step.args) > 1 or len(value.terms) > 2 else value
            if step.factors:
                _add_envelope(program, values[index], *(values[factor] for factor in step.factors))
        if index in fits:
            curves, parabolas = fits[index]
            values.update(zip(curves, add_curves(program, values[index], parabolas), strict=True))
    return [values[k].within(*map(exact, span)) for k, span in zip(steps.outputs, steps.output_spans, strict=True)]


def _outputs_reading(steps: Steps) -> dict[int, Floats]:
    """For each value that is needed, 1 for the outputs that depend on it."""
    readers: dict[int, Floats] = defaultdict(lambda: np.zeros(len(steps.outputs)))
    for output, index in enumerate(steps.outputs):
        readers[index][output] = 1
    for index, step in reversed(steps.steps.items()):
        for arg in step.args if index in readers else ():
            readers[arg] = np.maximum(readers[arg], readers[index])
    return dict(readers)


def _fitted(steps: Steps, readers: dict[int, Floats], left: Floats) -> _Fits:
    """From the outputs down, as a spline's slope decides how narrow the band of its argument must be.

    A binary divides a width by four wherever it is spent, so each argument gets an equal share of what is left.
    """
    curves: dict[int, list[int]] = defaultdict(list)
    for index, each in steps.steps.items():
        if each.kind is Kind.FUNCTION and index in readers:
            curves[each.args[0]].append(index)
    users = {base: np.sum([readers[index] for index in group], axis=0) for base, group in curves.items()}
    waiting = sum((np.sign(each) for each in users.values()), np.zeros(len(left)))
    gains: dict[int, Floats] = defaultdict(lambda: np.zeros(len(left)))
    for output, index in enumerate(steps.outputs):
        gains[index][output] = 1

    fits: _Fits = {}
    for index in sorted(readers, reverse=True):
        if index in curves:
            steps.enclosures.progress(f"Fitting curve {len(fits) + 1:,} of {len(curves):,}")
            share = left / np.maximum(waiting * users[index], 1)
            widths = {k: np.min(share / gains[k], initial=np.inf, where=gains[k] > 0) for k in curves[index]}
            spreads = {k: steps.spans[k][1] - steps.spans[k][0] for k in curves[index]}
            low, high = steps.spans[index]
            bent = [k for k in curves[index] if spreads[k] > widths[k] and low < high]
            left = left - sum(gains[k] * spreads[k] for k in curves[index] if k not in bent)
            if bent:
                functions, goals = [steps.steps[k].function for k in bent], np.array([widths[k] for k in bent])
                fits[index] = bent, (fit := fit_parabolas(functions, (low, high), goals, steps.enclosures))
                left = left - fit.widths @ [gains[k] for k in bent]
                gains[index] = gains[index] + fit.slopes @ [gains[k] for k in bent]
            waiting -= np.sign(users[index])
        if (step := steps.steps.get(index)) is not None and step.kind is not Kind.FUNCTION:
            for arg, slope in zip(step.args, _slopes(step, steps), strict=True):
                gains[arg] = gains[arg] + slope * gains[index]
    return fits


def _slopes(step: Step, steps: Steps) -> list[float]:
    if step.kind is Kind.AFFINE:
        return [abs(nearest(weight)) for weight in _weights(step)]
    if step.kind in (Kind.KINKS, Kind.SCALING):
        return [nearest(polyline(step.function, *map(exact, steps.spans[step.args[0]])).lipschitz())]
    return [1.0] * len(step.args)


def _weights(step: Step) -> list[fmpq]:
    total = step.function
    pairs = [(total, ONE)] if total.kind == "variable" else zip(total.args, total.weights, strict=True)
    weights = {term.powers[0]: weight for term, weight in pairs}
    return [weights.get(position, ZERO) for position in range(len(step.args))]


def _affine(program: Program, step: Step, args: list[Value]) -> Value:
    return combination(zip(_weights(step), args, strict=True), step.function.value)


def _flat(program: Program, step: Step, args: list[Value]) -> Value:
    """An irrational constant, or a curve whose whole range is narrow enough."""
    low, high = map(exact, step.span)
    middle = (low + high) / 2
    return program.widened(combination([], middle), middle - low, high - middle)


def _kinks(program: Program, step: Step, args: list[Value]) -> Value:
    (u,) = args
    line = polyline(step.function, u.low, u.high)
    if line.bends:
        value = Knots(program, u, line.corners()[0]).value_of(line)
    else:
        value = combination([(line.slope, u)], line.start - line.slope * line.low)
    return program.widened(value, line.error, line.error)


def _maximum(program: Program, step: Step, args: list[Value]) -> Value:
    a, b = args
    excess = combination([(ONE, b), (-ONE, a)])
    positive = rectified(program, excess)
    total = combination([(ONE, a), (ONE, positive)])
    # What the rectifier adds to the width of its argument is its rounding.
    rounding = max(positive.width - excess.width, ZERO)
    return Value(total.terms, total.constant, total.low, total.high, max(a.width, b.width) + rounding)


def _add_envelope(program: Program, z: Value, a: Value, b: Value) -> None:
    """McCormick's four planes, the convex hull of z = ab: (a - p)(b - q) has one sign for each corner (p, q)."""
    for (i, p), (j, q) in product(enumerate((a.low, a.high)), enumerate((b.low, b.high))):
        sign = -ONE if i == j else ONE
        plane = combination([(sign, z), (-sign * q, a), (-sign * p, b)], sign * p * q)
        program.limit(plane.terms, -plane.constant)


_RULES: dict[Kind, Callable[[Program, Step, list[Value]], Value]] = {
    Kind.AFFINE: _affine,
    Kind.CONSTANT: _flat,
    Kind.FUNCTION: _flat,
    Kind.KINKS: _kinks,
    Kind.SCALING: _kinks,
    Kind.MAXIMUM: _maximum,
}
