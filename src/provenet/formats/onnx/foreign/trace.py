"""The walk through a graph: each node's rule is applied to its operands, for a batch of one point."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import onnx
from onnx import NodeProto

from provenet.core import limits
from provenet.core.errors import FileFormatError, LimitError, ProvenetError
from provenet.core.text import first_few
from provenet.formats.onnx.foreign import constants
from provenet.formats.onnx.foreign.constant_rounding import ConstantRounding
from provenet.formats.onnx.foreign.element_types import ElementTypes
from provenet.formats.onnx.foreign.graph import Graph, described, name_of, operator_of
from provenet.formats.onnx.foreign.inputs import Input
from provenet.formats.onnx.foreign.integer_kernels import with_further_quantisation
from provenet.formats.onnx.foreign.neurons import Form, Neurons, Reads
from provenet.formats.onnx.foreign.node import FOLDED, Caveat, Node, Unsupported
from provenet.formats.onnx.foreign.operations import activated, applied
from provenet.formats.onnx.foreign.refusals import Faults, Refusal
from provenet.formats.onnx.foreign.rules import (
    arithmetic,
    attention,
    curves,
    einsum,
    nonlinear,
    normalising,
    products,
    quantising,
    rearranging,
    recurrent,
    resizing,
    sliding,
    transposed,
)
from provenet.formats.onnx.foreign.rules.spelled import MEANINGS, Spellings
from provenet.formats.onnx.foreign.signals import Signal, Value, as_signal, cast, charged, combined, doubted
from provenet.formats.onnx.foreign.tails import Output
from provenet.formats.onnx.foreign.tensors import PRECISIONS, WHOLE_TYPES
from provenet.network import Activation
from provenet.network.written import overflowing_past

RULES = rearranging.RULES | arithmetic.RULES | products.RULES | einsum.RULES | nonlinear.RULES | curves.RULES
RULES |= sliding.RULES | transposed.RULES | resizing.RULES | normalising.RULES | attention.RULES | recurrent.RULES
RULES |= quantising.RULES
# These give floats whatever they are given, so they are not for whole numbers. Some only pick a quantised value.
_FLOAT_RULES = RULES.keys() - rearranging.RULES.keys() - quantising.RULES.keys()
_PICKS = {"Clip", "Max", "MaxPool", "Min", "Relu"}
_MULTIPLY = {"BatchNormalization", "Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul", "Mul"}
_NAMED_NODES = 3


class Traced(NamedTuple):
    """`silenced` marks neurons that may meet only a factor of zero. Their NaN or infinity would still get through."""

    inputs: Neurons
    outputs: Form
    caveats: list[str]
    silenced: Reads


def trace(graph: Graph, inputs: Sequence[Input], outputs: Sequence[Output], batch: int, *, rounds: bool) -> Traced:
    """With `rounds`, forms carry their rounding, and become steps. Without, they are exact, and become layers."""
    names = [output.name for output in outputs]
    nodes, faults = graph.nodes_for(names), Faults(graph, inputs, names)
    walk = _Walk(graph, ElementTypes(graph, nodes), batch, faults, rounds)
    neurons, readers = walk.receive(inputs), _readers(nodes, names)
    with np.errstate(all="ignore"):
        for node in nodes:
            walk.visit(node, readers[node.output[0]])
        results = [walk.result(output) for output in outputs]
        faults.require_none()
        form = as_signal(combined(results, lambda *parts: np.concatenate([part.ravel() for part in parts]))).flat()
    caveats = _sentences(caveat for name in names for caveat in walk.caveats.get(name, ()))
    return Traced(neurons, form, caveats, walk.silenced)


def _readers(nodes: Sequence[NodeProto], outputs: Sequence[str]) -> dict[str, set[str]]:
    """The operators that read each value, directly or through casts, with "" for an output of the graph."""
    readers = defaultdict(set, {name: {""} for name in outputs})
    for node in reversed(nodes):
        operator = operator_of(node)
        for name in node.input:
            readers[name] |= readers[node.output[0]] if operator in ("Cast", "Identity") else {operator}
    return readers


class _Walk:
    def __init__(self, graph: Graph, types: ElementTypes, batch: int, faults: Faults, rounds: bool) -> None:
        self.values: dict[str, Value | Refusal] = {}
        self.caveats: dict[str, list[Caveat]] = {}
        self.silenced: Reads = {}
        self._graph, self._batch, self._faults, self._rounds = graph, batch, faults, rounds
        self._types, self._rounding = types, ConstantRounding(types)
        self._computed = 0
        self._spellings = Spellings(self.values, types)
        self._normalisations = normalising.SpelledNormalisation(graph, self.values, types)
        self._context = onnx.checker.C.CheckerContext()
        self._context.ir_version = onnx.IR_VERSION
        self._context.opset_imports = graph.opsets

    def receive(self, inputs: Sequence[Input]) -> Neurons:
        sizes = [math.prod(each.shape) for each in inputs]
        neurons = Neurons(sum(sizes))
        forms = {self._types[each.name]: neurons.values for each in inputs}
        for kind, form in forms.items() if self._rounds else ():
            forms[kind] = replace(form, roundoff=form.roundoff_in(PRECISIONS[kind]).received())
        for each, start, size in zip(inputs, np.cumsum([0, *sizes]), sizes, strict=False):
            self.values[each.name] = Signal(forms[self._types[each.name]], start + np.arange(size).reshape(each.shape))
        return neurons

    def result(self, output: Output) -> Value:
        if isinstance(value := self._value(output.name), Refusal):
            self._faults.add(value)
            return np.zeros(1)
        if not output.binary:
            return value
        if math.prod(value.shape) != 1:
            raise FileFormatError(f"its two-class output comes from {math.prod(value.shape)} logits, not from one")
        pair = as_signal(combined([np.zeros(1), value], lambda zero, z: np.append(zero, z)))
        return attention.softmax(pair, 0) if output.squashed else pair

    def visit(self, proto: NodeProto, readers: set[str]) -> None:
        operands = self._operands(proto)
        caveats = [caveat for name in proto.input for caveat in self.caveats.get(name, ())]
        refusals = [each for each in operands if isinstance(each, Refusal)]
        results: Sequence[Value | Refusal]
        try:
            if refusals:
                results = [self._passed_on(proto, refusals)]
            else:
                known = [each for each in operands if not isinstance(each, Refusal)]
                node = Node(proto, known, self._graph, self._types, readers, self._batch)
                results = self._apply(proto, node)
                caveats += node.caveats
        except Unsupported as reason:
            results = [_refusal(proto, str(reason))]
        except (
            ValueError,
            LookupError,
            TypeError,
            ArithmeticError,
            ProvenetError,
            onnx.checker.ValidationError,
        ) as error:
            # After a fault, the operands may be stand-ins.
            if not self._faults.found:
                if isinstance(error, LimitError):
                    raise LimitError(f"at {described(proto)}, {error}") from error
                raise FileFormatError(f"{described(proto)} is not valid: {' '.join(str(error).split())}") from error
            results = [Refusal(())]
        spare = results[0] if isinstance(results[0], Refusal) else _refusal(proto, "has only its first output read")
        for position, name in enumerate(proto.output):
            self.values[name] = results[position] if position < len(results) else spare
            self.caveats[name] = list(dict.fromkeys(caveats))
        self._spellings.follow(proto)
        self._recognise(proto)

    def _operands(self, proto: NodeProto) -> list[Value | Refusal | None]:
        """A refused operand that is no part of an activation is a fault, and something of its shape stands in."""
        weights = [self._graph.sparse_weight(proto, position) for position in range(len(proto.input))]
        if not proto.input or not isinstance(self.values.get(proto.input[0]), Signal | Refusal):
            weights = [None] * len(weights)
        names = [name for name, weight in zip(proto.input, weights, strict=True) if name and weight is None]
        if refused := {name: value for name in names if isinstance(value := self._value(name), Refusal)}:
            self._spellings.follow(proto)
            for name, refusal in refused.items() if not self._spellings.is_followed(proto.output[0]) else ():
                self._faults.add(refusal)
                self.values[name] = self._stand_in(name)
        return [
            self.values.get(name) if name and w is None else w for name, w in zip(proto.input, weights, strict=True)
        ]

    def _stand_in(self, name: str) -> Value | Refusal:
        if (sample := self._faults.sample(name)) is None or not 0 < sample.size <= limits.IMPORTED_VALUES:
            return Refusal(())
        return Signal.of(Neurons(sample.size).values, sample.shape) if name in self._types.variable else sample

    def _passed_on(self, proto: NodeProto, refusals: Sequence[Refusal]) -> Refusal:
        operator, reasons = operator_of(proto), [reason for each in refusals for reason in each.reasons]
        # After a value of unknown shape, an operator that spells some activation gets the benefit of the doubt.
        may_be_read = operator in (MEANINGS if not reasons else ()) or operator in RULES
        if not may_be_read and (proto.output[0] in self._types.variable or operator not in constants.RULES):
            reasons += _refusal(proto, "is not supported").reasons
        return Refusal(tuple(dict.fromkeys(reasons)))

    def _value(self, name: str) -> Value | Refusal:
        if name not in self.values:
            self.values[name] = self._graph.constant(name)
        return self.values[name]

    def _apply(self, proto: NodeProto, node: Node) -> list[Value]:
        operator = operator_of(proto)
        rule = (node.is_constant and constants.RULES.get(operator)) or RULES.get(operator)
        if rule is None:
            raise Unsupported("is not supported")
        # A Constant is left out, as the checker would look for its external data in the working folder.
        if operator != "Constant":
            onnx.checker.check_node(proto, self._context)
        if rule is RULES.get(operator) and operator in _FLOAT_RULES and node.operand_types[0] in WHOLE_TYPES:
            if operator not in _PICKS or not isinstance(node[0], Signal):
                raise Unsupported("is not supported for whole numbers")
            node.change_operands(lambda operand: operand if isinstance(operand, Signal) else operand.astype(float))
        doubt = self._rounding.doubt(proto, node)
        if doubt:
            node.change_operands(lambda operand: doubted(operand, doubt))
        results = rule(node)
        if self._rounds and operator in _MULTIPLY:
            self._note_silenced(node.operands[:2])
        if not isinstance(results, list):
            results = with_further_quantisation(self._graph, self.values, proto, node, results)
        if node.unread:
            raise Unsupported(f"has the attribute {min(map(str, node.unread))}, which is not supported")
        results = [self._settled(node, result) for result in (results if isinstance(results, list) else [results])]
        results = self._rounding.apply(proto, node, results)
        results = [doubted(result, doubt) for result in results] if doubt else results
        # A constant that is only passed on or rearranged was already in the file.
        stored = (
            max((math.prod(operand.shape) for operand in node.operands), default=math.inf) if node.is_constant else 0
        )
        self._computed += sum(size for result in results if (size := math.prod(result.shape)) > stored)
        if self._computed > limits.NETWORK_SIZE:
            raise LimitError(f"the graph has computed more than the limit of {limits.NETWORK_SIZE:,} values")
        return results

    def _note_silenced(self, factors: Sequence[Value]) -> None:
        if any(isinstance(each, np.ndarray) and not each.all() for each in factors):
            for signal in (each for each in factors if isinstance(each, Signal)):
                for group, marks in signal.form.read_by(np.unique(signal.index)).items():
                    self.silenced[group] = marks | self.silenced.get(group, False)

    def _settled(self, node: Node, value: Value) -> Value:
        """A signal that reads no neuron, and is not rounded, is a constant and may serve as a weight."""
        if not isinstance(value, Signal):
            return value
        form = value.form
        if not form.terms and not (form.roundoff and form.roundoff.rounds_constants):
            return np.asarray(form.bias[value.index])
        if self._rounds and form.roundoff is None and node.element_type in PRECISIONS:
            # An activation of constants, whose own rounding is said in a caveat.
            node.note()
            return replace(value, form=replace(form, roundoff=form.roundoff_in(PRECISIONS[node.element_type])))
        return value

    def _recognise(self, proto: NodeProto) -> None:
        name = proto.output[0]
        if (switch := self._spellings.switched_softplus(proto)) is not None:
            branch, threshold, beta = switch
            remark = Caveat("softplus", name_of(proto), f"is taken not to switch to x above {threshold:g}")
            smooth = self.values[branch]
            assert isinstance(smooth, Signal)
            self.values[name] = nonlinear.switching_above(threshold, smooth, beta)
            self.caveats[name].append(remark)
            return
        if not self._faults.found and (found := self._normalisations.match(proto)) is not None:
            self.values[name], self.caveats[name] = found.value, self.caveats.get(found.source, [])
            return
        if (match := self._spellings.match(name)) is None:
            return
        source = self.values[match.source]
        assert isinstance(source, Signal)
        source = cast(source, match.precision)
        amend = partial(overflowing_past, math.log) if match.takes_exp else None
        sigma = match.function
        value = activated(source, sigma, amend) if isinstance(sigma, Activation) else applied(sigma, source)
        value = arithmetic.times(charged(value, match.roundings) if match.roundings else value, match.factor)
        self.values[name] = cast(value, PRECISIONS.get(self._types[name], match.precision))
        # What was folded on the way from the source belongs to nodes that the activation replaces.
        before = self.caveats.get(match.source, [])
        self.caveats[name] = [caveat for caveat in self.caveats[name] if caveat in before or caveat.predicate != FOLDED]
        if match.remark:
            self.caveats[name].append(Caveat(sigma.name, name_of(proto), match.remark))


def _refusal(proto: NodeProto, predicate: str) -> Refusal:
    return Refusal((Caveat(operator_of(proto), name_of(proto), predicate),))


def _sentences(caveats: Iterable[Caveat]) -> list[str]:
    """One sentence for all the nodes of which the same is said."""
    nodes: dict[tuple[str, str], list[str]] = {}
    for caveat in dict.fromkeys(caveats):
        nodes.setdefault((caveat.subject, caveat.predicate), []).append(repr(caveat.node))
    sentences = []
    for (subject, predicate), names in nodes.items():
        place = f"node {names[0]}" if len(names) == 1 else f"nodes {first_few(names, _NAMED_NODES)}"
        sentences.append(f"the {subject} at {place} {predicate}")
    return sentences
