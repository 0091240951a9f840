"""A statement that is linear in its variables and its models' outputs, as a property of one graph.

The verifier then decides it, with its splits of neurons, its exact arithmetic and its bounds on close networks.
"""

from collections.abc import Sequence
from fractions import Fraction
from itertools import product
from typing import NamedTuple

import numpy as np
from flint import fmpq
from scipy import sparse

from provenet.analyze.statements.logic import Logic
from provenet.analyze.statements.subject import Subject
from provenet.core.property import Case, Clause, Constraint, Property
from provenet.formula.expression import ONE, Expr, variable
from provenet.formula.predicate import Predicate
from provenet.formula.statements.calls import Call
from provenet.graph.builder import Builder
from provenet.graph.graph import INPUT, Graph
from provenet.network import Layer
from provenet.numerics.rounding import as_fraction, exact, nearest

_MOST_CLAUSES = 20_000


class Linear(NamedTuple):
    """The property is the predicate's negation. Its first inputs are the statement's `variables`, the rest constants.

    If the graph is nothing but one model, `model` names it.
    """

    graph: Graph
    unwanted: Property
    variables: list[int]
    model: str | None


class _NotLinear(Exception):
    pass


def as_linear(subject: Subject, predicate: Predicate) -> Linear | None:
    try:
        return _lowered(subject, predicate)
    except _NotLinear:
        return None


def _lowered(subject: Subject, predicate: Predicate) -> Linear:
    atoms, sides = Logic(predicate).atoms, subject.variables.sides
    steps = subject.calls.needed(atoms)
    calls = {step: places for step, places in steps.items() if isinstance(step, Call) and len(step.jet) == 1}
    if len(calls) < len(steps):
        raise _NotLinear
    args = [each for call in calls for each in call.jet[0]]
    # In the order of the first call, which can then read the inputs as they are.
    variables = list(dict.fromkeys(k for each in (*args, *atoms) for k, _ in _terms(each) if k < len(sides))) or [0]
    # A constant that is no float is one more input, with that one value.
    constants = list(dict.fromkeys(each.value for each in args if not _is_float(each.value)))
    inputs = len(variables) + len(constants)
    columns = {k: column for column, k in enumerate(variables)}
    build, values, model = Builder(inputs), [INPUT], None
    for call, places in calls.items():
        width = inputs + len(columns) - len(variables)
        source = _arguments(build, call.jet[0], variables, constants, columns, values)
        values.append(build.graph(subject.graph(call), source))
        columns.update({k: width + offset for offset, k in enumerate(places)})
        model = call.model if source == INPUT and len(calls) == 1 else None
    graph = build.finish(*(values[1:] or values))

    def constraint(expression: Expr, strict: bool) -> Constraint:
        terms = sorted((columns[k], as_fraction(-weight)) for k, weight in _terms(expression))
        on_outputs = tuple((column - inputs, weight) for column, weight in terms if column >= inputs)
        return Constraint(
            tuple(terms[: len(terms) - len(on_outputs)]), on_outputs, as_fraction(-expression.value), strict
        )

    def clauses(part: Predicate) -> list[Clause]:
        if part.expression is not None:
            atom = constraint(part.expression, part.kind == ">")
            return [(atom,)] if atom.inputs or atom.outputs else [()] * atom.admits(atom.constant)
        options = list(map(clauses, part.parts))
        if (
            np.prod([float(len(each)) for each in options] if part.kind == "and" else [sum(map(len, options))])
            > _MOST_CLAUSES
        ):
            raise _NotLinear
        if part.kind == "or":
            return [clause for each in options for clause in each]
        return [tuple(atom for clause in chosen for atom in clause) for chosen in product(*options)]

    lower, upper = (_fractions([sides[k][end] for k in variables] + constants) for end in (0, 1))
    found = tuple(clauses(~predicate))
    return Linear(graph, Property(inputs, graph.outputs, (Case(lower, upper, found),) * bool(found)), variables, model)


def _arguments(
    build: Builder,
    args: Sequence[Expr],
    variables: list[int],
    constants: list[fmpq],
    columns: dict[int, int],
    values: list[int],
) -> int:
    """The value that holds them. `columns` says where each variable stands among the `values`, side by side."""
    if not constants and list(args) == list(map(variable, variables)):
        return INPUT
    entries = [(row, columns[k], weight) for row, each in enumerate(args) for k, weight in _terms(each)]
    entries += [
        (row, len(variables) + constants.index(each.value), ONE)
        for row, each in enumerate(args)
        if each.value in constants
    ]
    if not entries or not all(_is_float(weight) for _, _, weight in entries):
        raise _NotLinear
    rows, places, weights = zip(*entries, strict=True)
    matrix = sparse.csr_array(
        (list(map(nearest, weights)), (rows, places)), (len(args), sum(map(build.length, values)))
    )
    bias = [0.0 if each.value in constants else nearest(each.value) for each in args]
    return build.layer(Layer(matrix, bias, "identity"), *values)


def _terms(expression: Expr) -> list[tuple[int, fmpq]]:
    """Each variable with its weight. The constant is the expression's `value`."""
    if expression.kind == "variable":
        return [(expression.powers[0], ONE)]
    if expression.kind not in ("number", "sum") or any(arg.kind != "variable" for arg in expression.args):
        raise _NotLinear
    return sorted((arg.powers[0], weight) for weight, arg in zip(expression.weights, expression.args, strict=True))


def _is_float(number: fmpq) -> bool:
    return bool(abs(number) < 2**1000 and exact(nearest(number)) == number)


def _fractions(numbers: Sequence[fmpq]) -> tuple[Fraction, ...]:
    return tuple(map(as_fraction, numbers))
