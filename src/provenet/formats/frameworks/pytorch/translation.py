"""Recorded steps in ONNX. Each is exported on operands of its own, and held against PyTorch on random ones.

The exporter mistranslates some arguments without a word. A comparison of whole networks misses that wherever an earlier
neuron is off, and a comparison of single steps does not.
"""

import io
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import onnx
import torch

from provenet.core.errors import ProvenetError
from provenet.formats.frameworks.pytorch.replay import Replay, Step, Variable, tensors_in
from provenet.formats.onnx.foreign.graph import Graph
from provenet.formats.onnx.foreign.reference import Reference
from provenet.operators.table import ACTIVATIONS

OPSET = 17
# The exporter stores these attributes in float32, even for a float64 module.
NARROWED = {"HardSigmoid": "slope", "BatchNormalization": "epsilon", "Gemm": "alpha or beta"}
NARROWED |= {
    "Celu": "alpha",
    "InstanceNormalization": "epsilon",
    "LayerNormalization": "epsilon",
    "Selu": "alpha or gamma",
}
NARROWED |= {
    node.operator: each.parameter_name for each in ACTIVATIONS.values() if (node := each.onnx_node) and node.parameter
}
# ONNX's evaluator, or PyTorch, has only a small absolute error in the tails of these.
_CURVED = {"Erf", "Exp", "LogSoftmax", "Sigmoid", "Softmax", "Softplus", "Tanh"}
_CURVED |= {"Celu", "GRU", "LSTM", "RNN", "Resize", "Selu"}
# Each is used with both signs. The largest crosses every clip, and 0 stands for small whole numbers, which tie.
_SCALES = (1.0, 1e30, 0.0, 10.0, 1e-3, 1e3, 1e6, 1e-12)
# A step with this many entries in its operands, or a product with weights, shows all that it does in a few draws.
_LARGE = 10_000
_PRODUCTS = {"Conv", "Gemm", "MatMul"}
_TYPES = {torch.float64: "DOUBLE", torch.float32: "FLOAT", torch.float16: "FLOAT16", torch.bfloat16: "BFLOAT16"}


class Translation:
    def __init__(self, replay: Replay, example: Any) -> None:
        self._replay, self._values = replay, replay.values(example)
        self._operands = {_operand(step, v): v for step in replay.steps for v in step.operands}
        try:
            self._bytes = self._exported(replay.steps)
        except Exception as error:
            raise ProvenetError(
                f"PyTorch cannot export it to ONNX ({self._failures() or first_line(error)})"
            ) from error

    def _exported(self, steps: list[Step]) -> bytes:
        buffer, operands = io.BytesIO(), {_operand(step, v): v for step in steps for v in step.operands}
        # The TorchScript exporter is quick and needs no other package. Its constant folding would round in float32.
        torch.onnx.export(
            _Apart(steps),
            tuple(self._values[variable].clone() for variable in operands.values()),
            buffer,
            input_names=list(operands),
            output_names=[_name(variable) for step in steps for variable in step.made.values()],
            opset_version=OPSET,
            do_constant_folding=False,
            dynamo=False,
        )
        return buffer.getvalue()

    def _failures(self) -> str:
        """The exporter stops at the first step that it lacks, so each is tried alone."""
        reasons: dict[str, str] = {}
        for step in (step for step in self._replay.steps if step.name not in reasons):
            try:
                self._exported([step])
            except Exception as error:
                reasons[step.name] = first_line(error)
        return "; ".join(f"the step {name}: {reason}" for name, reason in reasons.items())

    def joined(self) -> onnx.ModelProto:
        """The graph in which each step reads what the earlier ones made."""
        model = onnx.ModelProto.FromString(self._bytes)
        graph, x = model.graph, self._values[Variable(0)]
        names = {name: _name(variable) for name, variable in self._operands.items()}
        for node in graph.node:
            node.input[:] = [names.get(name, name) for name in node.input]
            # The exporter may note the paths of the caller's files, and this graph can be saved.
            node.ClearField("doc_string")
        # The reader knows an activation by nodes that follow each other directly.
        copies = {node.output[0]: node.input[0] for node in graph.node if node.op_type == "Identity"}
        for node in graph.node:
            while not copies.keys().isdisjoint(node.input):
                node.input[:] = [copies.get(name, name) for name in node.input]
        del graph.input[:], graph.output[:]
        element_type = getattr(onnx.TensorProto, _TYPES[x.dtype])
        graph.input.append(onnx.helper.make_tensor_value_info(_name(Variable(0)), element_type, x.shape))
        for each in self._replay.outputs:
            y = self._values[each]
            kind = getattr(onnx.TensorProto, _TYPES.get(y.dtype, "BOOL" if y.dtype == torch.bool else "INT64"))
            graph.output.append(onnx.helper.make_tensor_value_info(_name(each), kind, y.shape))
        _open_batch(model)
        return model

    def check(self) -> None:
        graph, generator = Graph(onnx.ModelProto.FromString(self._bytes), None), torch.Generator().manual_seed(0)
        for step in self._replay.steps:
            try:
                with np.errstate(all="ignore"):
                    fault = None if self._agrees(graph, step, generator) else "computes something else"
            # Neither PyTorch nor ONNX's evaluator has an exception of its own.
            except Exception as error:
                fault = f"cannot be checked ({first_line(error)})"
            if fault:
                raise ProvenetError(
                    f"PyTorch's ONNX export of its step {step.name} {fault}; write that step with other operations or "
                    "arguments"
                )

    def _agrees(self, graph: Graph, step: Step, generator: Any) -> bool:
        """Both sides compute in float64, so only the exporter's rounding of plain numbers sets them apart."""
        names = [_name(variable) for variable in step.made.values()]
        reference, nodes = Reference(graph, names), {node.op_type for node in graph.nodes_for(names)}
        recorded = {variable: self._values[variable] for variable in step.operands}
        tensors = [*recorded.values(), *(self._values[variable] for variable in step.made.values())]
        floats = [torch.finfo(tensor.dtype) for tensor in tensors if tensor.is_floating_point()]
        precision = max([1e-6 if nodes & {*NARROWED, *_CURVED} else 1e-12, *(8 * each.eps for each in floats)])
        precision = max(precision, reference.precision if reference.precision > 1e-6 else 0)
        # The rounding of an exponent counts |log y| times, and the draws go far beyond the type's range.
        precision *= 16 if "Pow" in nodes else 1
        tiny = max([precision * bool(nodes & _CURVED), *(each.tiny for each in floats)])
        count = 1 if nodes & _PRODUCTS else 3 if sum(map(torch.numel, recorded.values())) > _LARGE else None

        def eager(operands: dict[Variable, Any], disturbance: float = 0) -> list[Any]:
            results = step.run(operands, partial(_in_float64, disturbance=disturbance, generator=generator))
            return [result.double().cpu().numpy() for result in results]

        is_compared = False
        for operands in _draws(recorded, _SCALES[:count], generator):
            found = reference({_operand(step, v): value.numpy() for v, value in operands.items()}, np.asarray)
            for place, (ours, expected) in enumerate(zip(found, eager(operands), strict=True)):
                if ours.shape != expected.shape:
                    return False
                usable = np.isfinite(ours) & ~np.isinf(expected)
                is_compared |= usable.any() or not ours.size
                errors, allowed = np.abs(ours - expected)[usable], precision * np.abs(expected)[usable] + tiny
                # Where terms cancel, how far a disturbance moves the result says what rounding explains.
                for _ in range(16 * self._values[[*step.made.values()][place]].is_floating_point()):
                    if not (errors <= allowed).all():
                        allowed = np.fmax(allowed, np.abs(eager(operands, precision)[place] - expected)[usable])
                if not (errors <= allowed).all():
                    return False
        return is_compared


class _Apart(torch.nn.Module):
    """The steps side by side, so that the exporter cannot merge them, and each can be run alone."""

    def __init__(self, steps: list[Step]) -> None:
        super().__init__()
        self._steps = steps
        for number, tensor in enumerate(tensors_in(steps)):
            self.register_buffer(f"constant_{number}", tensor)

    def forward(self, *operands: Any) -> tuple[Any, ...]:
        # The exporter always turns on a log, which prints the whole graph to standard output if it fails.
        torch._C._jit_set_onnx_log_enabled(False)
        rest = iter(operands)
        return tuple(made for step in self._steps for made in step.run({v: next(rest) for v in step.operands}))


def _open_batch(model: onnx.ModelProto) -> None:
    """Leave the size of the batch open, so that a saved file takes any, unless the steps were recorded with it."""
    graph = model.graph
    shape = [dim.dim_value for dim in graph.input[0].type.tensor_type.shape.dim]
    points = np.random.default_rng(0).normal(size=(2, *shape))
    # ONNX's evaluator has no exception of its own.
    with suppress(Exception), np.errstate(all="ignore"):
        reference = Reference(Graph(model, None), [each.name for each in graph.output])
        *alone, together = (reference({graph.input[0].name: x}, np.asarray) for x in (*points, np.concatenate(points)))
        pairs = zip(map(np.concatenate, zip(*alone, strict=True)), together, strict=True)
        if all(len(b) == 2 and a.shape == b.shape and np.allclose(a, b, rtol=1e-9, atol=1e-12) for a, b in pairs):
            for value in (*graph.input, *graph.output):
                value.type.tensor_type.shape.dim[0].dim_param = "batch"
            del graph.value_info[:]


def _draws(recorded: dict[Variable, Any], scales: tuple[float, ...], generator: Any) -> Iterator[dict[Variable, Any]]:
    """Operands like the recorded ones. Whole numbers stay, as the reader takes them only if they are constant."""
    for scale in scales:
        noise = {v: torch.randn(like.shape, generator=generator).double() for v, like in recorded.items()}
        for sign in (1, -1):
            operands = {}
            for variable, like in recorded.items():
                x = sign * (scale * noise[variable] if scale else noise[variable].round())
                operands[variable] = (
                    x if like.is_floating_point() else x > 0 if like.dtype == torch.bool else like.cpu()
                )
            yield operands


def _in_float64(tensor: Any, disturbance: float, generator: Any) -> Any:
    copy = tensor.cpu().to(torch.float64 if tensor.is_floating_point() else tensor.dtype, copy=True)
    if disturbance and copy.is_floating_point():
        copy *= 1 + disturbance * torch.randn(copy.shape, generator=generator).double()
    return copy


def _name(variable: Variable) -> str:
    return f"value_{variable.number}"


def _operand(step: Step, variable: Variable) -> str:
    return f"{_name(variable)}_for_{_name(next(iter(step.made.values())))}"


def first_line(error: Exception) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)[:200]
