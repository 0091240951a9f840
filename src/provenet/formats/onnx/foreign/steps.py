"""Groups of neurons as the steps of a graph, each with its rounding."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from provenet.formats.onnx.foreign.neurons import Form, Neurons
from provenet.formats.onnx.foreign.schedule import affine_layer, needed, pooling_layer
from provenet.network import Layer
from provenet.network.calculus.matrices import require_within_limits
from provenet.network.origin import Operator, Step
from provenet.network.rounding import Allowance, Precision, Rounding, allowance, with_activation
from provenet.network.softmax import Softmax
from provenet.network.written import within_range
from provenet.operators.multivariate.base import PiecewiseLinear
from provenet.operators.multivariate.clip import Clip


def steps_for(inputs: Neurons, outputs: Form) -> tuple[Step, ...]:
    """A step for each group that the outputs need. The last is affine, or a Softmax."""
    members, reads = needed(_last(outputs))
    members[inputs] = np.arange(inputs.size)
    groups = sorted(reads, key=lambda group: group.depth)
    numbers, folded = {inputs: -1}, _folded(groups)
    steps, size = list[Step](), 0
    for group in groups:
        layout = {source: members[source] for source in reads[group] or [inputs]}
        sources, rows = tuple(numbers[source] for source in layout), members[group]
        numbers[group] = len(steps)
        if group.windows is None:
            layer = affine_layer(layout, {group: rows}, {})
            steps.append(Step(layer, sources, None, _of_layer(group, layer, rows, folded[group])))
            require_within_limits(size := size + layer.size)
            continue
        pool, operator = pooling_layer(layout, {group: rows}, {}), group.operator
        if isinstance(operator, Clip):
            limits = (np.broadcast_to(limit, group.size)[rows] for limit in (operator.least, operator.most))
            operator = Clip(*limits)
        if operator is None:
            steps.append(Step(pool, sources))
        else:
            steps.append(Step(operator, sources, pool.windows.T, _of_operator(operator, group.precision)))
    return tuple(steps)


def _last(outputs: Form) -> Neurons:
    if len(outputs.terms) == 1 and outputs.is_plain():
        ((group, term),) = outputs.terms.items()
        if isinstance(group.operator, Softmax) and np.array_equal(term.indices, np.arange(group.size)):
            return group
    return Neurons(len(outputs), outputs, depth=outputs.depth + 1)


def _folded(groups: Sequence[Neurons]) -> dict[Neurons, float]:
    """For identity neurons, the units of the later entrywise operations that a runtime may fold into their weights."""
    folded: dict[Neurons, float] = defaultdict(float)
    for group in reversed(groups):
        if group.sums is not None and group.sums.roundoff is not None and group.windows is None:
            for source in (source for source in group.sums.terms if source.holds):
                folded[source] = max(folded[source], group.sums.roundoff.entrywise + folded[group])
    return folded


def _of_layer(group: Neurons, layer: Layer, rows: NDArray[np.int64], folded: float) -> Rounding | None:
    assert group.sums is not None
    if group.sums.roundoff is None:
        return None
    rounding = within_range(with_activation(group.sums.roundoff.of_step(layer, rows, folded), group.activation), layer)
    rounding = group.amend(rounding) if group.amend else rounding
    return rounding if group.sums.roundoff.rounds or any(rounding.values) else None


def _of_operator(operator: Operator, precision: Precision | None) -> Rounding | None:
    if isinstance(operator, PiecewiseLinear) or precision is None:
        return None
    if not isinstance(operator, Softmax):
        values, trusted = allowance(operator.name, precision)
        return Rounding(precision, values=values, trusted=trusted)
    values, trusted = allowance("log_softmax" if operator.log else "softmax", precision)
    # The sum of the powers rounds as any other does.
    summed = float(precision.growth(operator.classes + 1))
    relative, absolute = values.relative + summed * (not operator.log), values.absolute + summed * operator.log
    return Rounding(precision, values=Allowance(relative, values.of_argument, absolute), trusted=trusted)
