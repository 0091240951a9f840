"""The walk through a graph: each node's rule is applied to its operands, for a batch of one point."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import onnx
from onnx import NodeProto

from provenet.core import limits
from provenet.core.errors import FileFormatError, LimitError
from provenet.formats.onnx.foreign import constants, fusion
from provenet.formats.onnx.foreign.constant_rounding import ConstantRounding
from provenet.formats.onnx.foreign.element_types import ElementTypes
from provenet.formats.onnx.foreign.graph import Graph, described, name_of, operator_of
from provenet.formats.onnx.foreign.inputs import Input
from provenet.formats.onnx.foreign.neurons import Neurons
from provenet.formats.onnx.foreign.node import FOLDED, Caveat, Node, Unsupported
from provenet.formats.onnx.foreign.operations import steps_with_operators
from provenet.formats.onnx.foreign.rules import arithmetic, nonlinear, products, rearranging, sliding
from provenet.formats.onnx.foreign.rules.spelled import Spellings
from provenet.formats.onnx.foreign.schedule import schedule
from provenet.formats.onnx.foreign.signals import Signal, Value, as_signal, combined
from provenet.formats.onnx.foreign.tails import Output
from provenet.network import Network
from provenet.network.origin import Origin

RULES = rearranging.RULES | arithmetic.RULES | products.RULES | sliding.RULES | nonlinear.RULES
# These give floats whatever they are given, so they are not for whole numbers.
_FLOAT_RULES = RULES.keys() - rearranging.RULES.keys()
_NAMED_NODES = 3


class _Refusal(NamedTuple):
    """A value that no rule gives. It is an error only if no later node makes an activation of it."""

    reason: str


def trace(graph: Graph, inputs: Sequence[Input], outputs: Sequence[Output], batch: int = 1) -> Network:
    sizes = [math.prod(each.shape) for each in inputs]
    neurons = Neurons(sum(sizes))
    nodes = graph.nodes_for(output.name for output in outputs)
    walk = _Walk(graph, ElementTypes(graph, nodes), batch)
    for each, start, size in zip(inputs, np.cumsum([0, *sizes]), sizes, strict=False):
        walk.values[each.name] = Signal(neurons.values, start + np.arange(size).reshape(each.shape))
    with np.errstate(all="ignore"):
        for node in nodes:
            walk.visit(node)
        results = [part for output in outputs for part in walk.result(output)]
        joined = combined(results, lambda *parts: np.concatenate([part.ravel() for part in parts]))
        form = as_signal(joined).flat()
        layers = tuple(schedule(neurons, form))
        steps = steps_with_operators(neurons, form)
    caveats = [caveat for output in outputs for caveat in walk.caveats.get(output.name, ())]
    return Network(
        layers,
        input_shape=inputs[0].point if len(inputs) == 1 else None,
        caveats=_sentences(caveats),
        origin=Origin(layers, steps) if steps else None,
    )


class _Walk:
    def __init__(self, graph: Graph, types: ElementTypes, batch: int) -> None:
        self.values: dict[str, Value | _Refusal] = {}
        self.caveats: dict[str, list[Caveat]] = {}
        self._graph, self._batch = graph, batch
        self._types, self._rounding = types, ConstantRounding(types)
        self._computed = 0
        self._spellings = Spellings(self.values)
        self._context = onnx.checker.C.CheckerContext()
        self._context.ir_version = onnx.IR_VERSION
        self._context.opset_imports = graph.opsets

    def result(self, output: Output) -> list[Value]:
        if isinstance(value := self._value(output.name), _Refusal):
            raise FileFormatError(value.reason)
        if output.binary and math.prod(value.shape) != 1:
            raise FileFormatError(f"its two-class output comes from {math.prod(value.shape)} logits, not from one")
        return [Signal.of(fusion.constant(np.zeros(1)), [1]), value] if output.binary else [value]

    def visit(self, proto: NodeProto) -> None:
        label = described(proto)
        operands = [self._value(name) if name else None for name in proto.input]
        caveats = [caveat for name in proto.input for caveat in self.caveats.get(name, ())]
        results: Sequence[Value | _Refusal] = [each for each in operands if isinstance(each, _Refusal)][:1]
        try:
            if not results:
                known = [each for each in operands if not isinstance(each, _Refusal)]
                node = Node(proto, known, self._graph, self._types[proto.output[0]], self._batch)
                results = self._apply(proto, node)
                caveats += node.caveats
        except Unsupported as reason:
            results = [_Refusal(f"{label} {reason}")]
        except LimitError as error:
            raise LimitError(f"at {label}, {error}") from error
        except (ValueError, LookupError, TypeError, ArithmeticError, onnx.checker.ValidationError) as error:
            raise FileFormatError(f"{label} is not valid: {' '.join(str(error).split())}") from error
        spare = results[0] if isinstance(results[0], _Refusal) else _Refusal(f"{label} has only its first output read")
        for position, name in enumerate(proto.output):
            self.values[name] = results[position] if position < len(results) else spare
            self.caveats[name] = list(dict.fromkeys(caveats))
        self._spellings.follow(proto)
        self._recognise(proto)

    def _value(self, name: str) -> Value | _Refusal:
        if name not in self.values:
            self.values[name] = self._graph.constant(name)
        return self.values[name]

    def _apply(self, proto: NodeProto, node: Node) -> list[Value]:
        operator = operator_of(proto)
        rule = (node.is_constant and constants.RULES.get(operator)) or RULES.get(operator)
        if rule is None:
            last = " here: it is set aside only at the end of a graph" if "Softmax" in operator else ""
            raise Unsupported(f"is not supported{last}")
        # A Constant is left out, as the checker would look for its external data in the working folder.
        if operator != "Constant":
            onnx.checker.check_node(proto, self._context)
        if rule is RULES.get(operator) and operator in _FLOAT_RULES and _is_whole(node[0]):
            raise Unsupported("is not supported for whole numbers")
        results = rule(node)
        if node.unread:
            raise Unsupported(f"has the attribute {min(map(str, node.unread))}, which is not supported")
        results = [_settled(result) for result in (results if isinstance(results, list) else [results])]
        results = self._rounding.apply(proto, node, results)
        # A constant that is only passed on or rearranged was already in the file.
        stored = (
            max((math.prod(operand.shape) for operand in node.operands), default=math.inf) if node.is_constant else 0
        )
        self._computed += sum(size for result in results if (size := math.prod(result.shape)) > stored)
        if self._computed > limits.NETWORK_SIZE:
            raise LimitError(f"the graph has computed more than the limit of {limits.NETWORK_SIZE:,} values")
        return results

    def _recognise(self, proto: NodeProto) -> None:
        name = proto.output[0]
        if (switch := self._spellings.switched_softplus(proto)) is not None:
            branch, threshold = switch
            remark = Caveat("softplus", name_of(proto), f"is taken not to switch to x above {threshold:g}")
            self.values[name], self.caveats[name] = self.values[branch], [*self.caveats[name], remark]
            return
        if (match := self._spellings.match(name, isinstance(self.values[name], _Refusal))) is None:
            return
        source = self.values[match.source]
        assert isinstance(source, Signal)
        self.values[name] = arithmetic.times(nonlinear.activated(source, match.activation), match.factor)
        # What was folded on the way from the source belongs to nodes that the activation replaces.
        before = self.caveats.get(match.source, [])
        self.caveats[name] = [caveat for caveat in self.caveats[name] if caveat in before or caveat.predicate != FOLDED]
        if match.remark:
            self.caveats[name].append(Caveat(match.activation.name, name_of(proto), match.remark))


def _is_whole(value: Value) -> bool:
    return not isinstance(value, Signal) and value.dtype.kind != "f"


def _settled(value: Value) -> Value:
    """A signal that reads no neuron is a constant, and may serve as a weight."""
    return np.asarray(value.form.bias[value.index]) if isinstance(value, Signal) and not value.form.terms else value


def _sentences(caveats: Iterable[Caveat]) -> list[str]:
    """One sentence for all the nodes of which the same is said."""
    nodes: dict[tuple[str, str], list[str]] = {}
    for caveat in dict.fromkeys(caveats):
        nodes.setdefault((caveat.subject, caveat.predicate), []).append(repr(caveat.node))
    sentences = []
    for (subject, predicate), names in nodes.items():
        rest = f" and {len(names) - _NAMED_NODES} more" if len(names) > _NAMED_NODES else ""
        place = f"node {names[0]}" if len(names) == 1 else f"nodes {', '.join(names[:_NAMED_NODES])}{rest}"
        sentences.append(f"the {subject} at {place} {predicate}")
    return sentences
