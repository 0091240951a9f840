"""Groups of neurons as the steps of a graph, each with its rounding."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from provenet.formats.onnx.foreign.neurons import Form, Neurons, Reads
from provenet.formats.onnx.foreign.schedule import affine_layer, needed, pooling_layer
from provenet.network import Layer, Sparse
from provenet.network.calculus.matrices import require_within_limits
from provenet.network.origin import Step
from provenet.network.rounding import Rounding, of_operator, with_activation
from provenet.network.softmax import Softmax
from provenet.network.written import within_range
from provenet.operators.multivariate.clip import Clip


def steps_for(inputs: Neurons, outputs: Form, silenced: Reads) -> tuple[Step, ...]:
    """A step for each group that the outputs need. The last is affine, or a Softmax.

    The `silenced` neurons keep their steps too, so that no bound is finite where one of them may not be.
    """
    last = _last(outputs, max((group.depth for group in silenced), default=0))
    members, reads = needed(last)
    if not all(_are_among(marks, members.get(group)) for group, marks in silenced.items() if group.sums is not None):
        members, reads = needed(last, silenced)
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
            rounding = _of_layer(group, layer, rows, folded[group])
            if group.gain is not None and rounding is not None:
                ((source, columns),) = layout.items()
                rounding = replace(rounding, gain=Sparse(group.gain.terms[source][rows][:, columns]))
            steps.append(Step(layer, sources, None, rounding))
            require_within_limits(size := size + layer.size)
            continue
        pool, operator = pooling_layer(layout, {group: rows}, {}), group.operator
        if isinstance(operator, Clip):
            limits = (np.broadcast_to(limit, group.size)[rows] for limit in (operator.least, operator.most))
            operator = Clip(*limits)
        if operator is None:
            steps.append(Step(pool, sources))
        else:
            steps.append(
                Step(operator, sources, pool.windows.T, group.precision and of_operator(operator, group.precision))
            )
    return tuple(steps)


def _are_among(marks: NDArray[np.bool_], members: NDArray[np.int64] | None) -> bool:
    return members is not None and marks[members].sum() == marks.sum()


def _last(outputs: Form, deeper_than: int) -> Neurons:
    if len(outputs.terms) == 1 and outputs.is_plain() and outputs.depth > deeper_than:
        ((group, term),) = outputs.terms.items()
        if isinstance(group.operator, Softmax) and np.array_equal(term.indices, np.arange(group.size)):
            return group
    return Neurons(len(outputs), outputs, depth=max(outputs.depth, deeper_than) + 1)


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
    is_rounded = group.sums.roundoff.rounds and (np.any(rounding.factor) or np.any(rounding.offset))
    return rounding if is_rounded or any(rounding.values) or group.gain is not None else None
