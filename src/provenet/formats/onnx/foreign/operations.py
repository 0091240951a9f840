"""The groups of neurons as a graph, with each clip, maximum and minimum in place of the ReLUs that spell it."""

from graphlib import TopologicalSorter
from typing import TypeAlias

import numpy as np
from scipy import sparse

from provenet.formats.onnx.foreign import fusion
from provenet.formats.onnx.foreign.exactness import Matrix, exact_product, exact_sum
from provenet.formats.onnx.foreign.neurons import Form, Neurons, SpelledOperation
from provenet.formats.onnx.foreign.schedule import affine_layer, needed, pooling_layer
from provenet.network import Conv
from provenet.network.origin import Step
from provenet.operators.multivariate.clip import Clip

Terms: TypeAlias = dict[Neurons, Matrix]


def steps_with_operators(inputs: Neurons, outputs: Form) -> tuple[Step, ...]:
    """A step for each group that the outputs need, or none at all if no operator is spelled."""
    last = Neurons(len(outputs), outputs)
    groups = _in_order(last)
    if not any(group.spells for group in groups):
        return ()
    rewriting = _Rewriting(inputs)
    for group in groups:
        rewriting.add(group)
    members, reads = needed(rewriting.groups[last])
    members[inputs] = np.arange(inputs.size)
    numbers, steps = {inputs: -1}, list[Step]()
    for group in sorted(reads, key=lambda group: group.depth):
        layout = {source: members[source] for source in reads[group] or [inputs]}
        sources, rows, operator = tuple(numbers[source] for source in layout), members[group], group.operator
        numbers[group] = len(steps)
        if group.windows is None:
            steps.append(Step(affine_layer(layout, {group: rows}, {}), sources))
            continue
        pool = pooling_layer(layout, {group: rows}, {})
        if isinstance(operator, Clip):
            operator = Clip(np.take(operator.least, rows), np.take(operator.most, rows))
        steps.append(Step(pool, sources) if operator is None else Step(operator, sources, pool.windows.T))
    return tuple(steps)


def _in_order(last: Neurons) -> list[Neurons]:
    sources: dict[Neurons, list[Neurons]] = {}
    waiting = [last]
    while waiting:
        if (group := waiting.pop()) not in sources:
            forms = [group.sums, *(form for each in group.spells for form in (each.value, *each.operands))]
            sources[group] = [source for form in forms if form for source in form.terms if source is not group]
            waiting += sources[group]
    return list(TopologicalSorter(sources).static_order())


class _Rewriting:
    """The twin of each group, and for one that spells an operation also a group with the operator's values."""

    def __init__(self, inputs: Neurons) -> None:
        self.groups = {inputs: inputs}
        self._operations: dict[Neurons, tuple[int, Neurons]] = {}

    def add(self, group: Neurons) -> None:
        if group.sums is None:
            return
        sums = self._form(group.sums) if group.windows is None else self._form(group.sums).held()
        self.groups[group] = Neurons(group.size, sums, group.activation, group.windows, sums.depth + 1)
        for each in group.spells:
            operands = fusion.stacked([self._form(operand).held() for operand in each.operands])
            places = np.arange(len(operands)).reshape(-1, group.size).T
            values = Neurons(group.size, operands, windows=places, depth=operands.depth + 1, operator=each.operator)
            self._operations[group] = len(self.groups), values

    def _form(self, form: Form) -> Form:
        old, new, reads = dict(form.terms), {}, {self.groups[group]: marks for group, marks in form.reads.items()}
        # The latest goes first, since a clip takes in the maximum that it is spelled with.
        for kinks in sorted(old.keys() & self._operations.keys(), key=lambda each: -self._operations[each][0]):
            if kinks in old and (found := _factored(old, kinks, kinks.spells[0])) is not None:
                values = self._operations[kinks][1]
                new[values], old = found
                reads[values] = kinks.spells[0].value.terms[kinks] @ form.reads[kinks] != 0
        return Form({self.groups[group]: term for group, term in old.items()} | new, form.bias, reads=reads)


def _factored(terms: Terms, kinks: Neurons, operation: SpelledOperation) -> tuple[Matrix, Terms] | None:
    """The terms as a matrix on the operation's value plus what is left, or None if that would round."""
    spelling = operation.value.terms
    if any(group not in terms or isinstance(terms[group], Conv) for group in spelling):
        return None
    # The value has each of its kinks once, with a sign, so the transpose is the inverse.
    matrix, left = terms[kinks] @ sparse.csr_array(spelling[kinks].T), dict(terms)
    for group, picks in spelling.items():
        product = exact_product(matrix, picks)
        rest = None if product is None else exact_sum(sparse.csr_array(terms[group]), -sparse.csr_array(product))
        if rest is None:
            return None
        left[group] = rest
    return matrix, {group: term for group, term in left.items() if group not in spelling or term.count_nonzero()}
