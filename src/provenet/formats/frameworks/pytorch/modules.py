"""A PyTorch module as a network: one eager call is recorded, and the record goes through PyTorch's ONNX exporter."""

import io
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import onnx
import torch
from scipy.special import log_softmax, softmax

from provenet.core.errors import ProvenetError
from provenet.formats.agreement import Disturbance, require_agreement
from provenet.formats.frameworks.pytorch.replay import tensors_in
from provenet.formats.frameworks.pytorch.state import borrowed
from provenet.formats.frameworks.pytorch.watch import Watch
from provenet.formats.onnx.foreign import import_onnx
from provenet.formats.onnx.foreign.signals import require_room
from provenet.formats.stored import StoredModel
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import flushes_subnormals, gradual_underflow
from provenet.operators.table import ACTIVATIONS

_OPSET = 17
# Where the exporter keeps its rules, in recent and in earlier releases.
_REGISTRIES = ("torch.onnx._internal.torchscript_exporter.registration", "torch.onnx._internal.registration")
# The exporter stores these attributes in float32, even for a float64 module.
_NARROWED = {"HardSigmoid": "slope", "BatchNormalization": "epsilon", "Gemm": "alpha or beta"} | {
    node.operator: each.parameter_name for each in ACTIVATIONS.values() if (node := each.onnx_node) and node.parameter
}
_TAILS: dict[tuple[str, ...], Callable[[Floats], Floats]] = {
    ("Softmax",): partial(softmax, axis=1),
    ("LogSoftmax",): partial(log_softmax, axis=1),
}


def import_torch(module: Any, input_shape: Sequence[int] | None) -> StoredModel:
    tensors = [*module.parameters(), *module.buffers()]
    if any(torch.nn.parameter.is_lazy(tensor) or tensor.is_meta for tensor in tensors):
        raise ProvenetError("some of its parameters have no values yet; run it once, or load its weights")
    shape = (1, *(_evident_shape(module) if input_shape is None else input_shape))
    require_room(shape)
    like = next((tensor for tensor in tensors if tensor.is_floating_point()), torch.zeros(1))
    example = torch.zeros(shape, dtype=like.dtype, device=like.device)
    is_flushing = flushes_subnormals()
    with gradual_underflow(), warnings.catch_warnings(action="ignore"), torch.no_grad(), borrowed(module, like.device):
        watch = _watched(module, example)
        # NaN marks whatever the input reaches unseen: through another thread, or through state kept between calls.
        if not all(watch.replay.is_same(_watched(module, x).replay) for x in (example + torch.nan, example)):
            raise ProvenetError(
                "its forward takes other steps or constants from one call to the next, so no graph describes it"
            )
        if is_flushing and any(map(_holds_subnormals, watch.replay.constants)):
            raise ProvenetError(
                "it has subnormal weights, which count as zero only while torch.set_flush_denormal is on; turn that "
                "off, or set them to zero"
            )
        _require_own_symbolics(watch.operators)
        model = _exported(watch.replay, example)
        stored = import_onnx(model, folder=None)
        _check(module, example, stored)
    caveats = (*stored.network.caveats, *watch.caveats, *_narrowed(model, like.dtype == torch.float64))
    return replace(stored, network=replace(stored.network, caveats=caveats))


def _evident_shape(module: Any) -> tuple[int, ...]:
    """The input shape of a module that begins with a Linear layer, or that `Network.to_torch` made."""
    if hasattr(module, "provenet_input_shape"):
        return module.provenet_input_shape
    first = next((each for each in module.modules() if list(each.parameters(recurse=False))), None)
    if not isinstance(first, torch.nn.Linear) or not first.in_features:
        raise ProvenetError(
            "give pn.load the shape of one input, without the batch axis, as in input_shape=(1, 28, 28)"
        )
    return (first.in_features,)


def _watched(module: Any, example: Any) -> Watch:
    """The record of one call, unless no graph describes it."""
    watch = Watch(example.clone())
    try:
        watch.call(module)
    # The module is the caller's code, and may raise anything.
    except Exception as error:
        raise ProvenetError(
            f"it fails on an input of shape {tuple(example.shape)}, in which the 1 is the batch; check input_shape "
            f"({_first_line(error)})"
        ) from error
    if watch.fault:
        raise ProvenetError(f"its forward {watch.fault}")
    if not watch.replay.outputs:
        raise ProvenetError("its forward must return a tensor, or a tuple, list or dictionary of tensors")
    return watch


def _holds_subnormals(tensor: Any) -> bool:
    if not tensor.is_floating_point():
        return False
    sizes = tensor.to_dense().abs()
    return bool(((sizes > 0) & (sizes < torch.finfo(tensor.dtype).tiny)).any())


def _require_own_symbolics(operators: set[str]) -> None:
    """`register_custom_op_symbolic` changes what the exporter writes for an operator, in the whole process."""
    for registration in filter(None, map(sys.modules.get, _REGISTRIES)):
        for name in sorted({operator.strip("_") for operator in operators}):
            group = registration.registry.get_function_group(f"aten::{name}")
            symbolic = group and group.get(_OPSET)
            if symbolic and not getattr(symbolic, "__module__", "").startswith("torch."):
                raise ProvenetError(
                    f"a custom symbolic is registered for aten::{name}, so PyTorch would export something else in its "
                    "place; remove it with torch.onnx.unregister_custom_op_symbolic"
                )


def _narrowed(model: onnx.ModelProto, is_double: bool) -> Iterator[str]:
    for node in model.graph.node:
        is_plain = node.op_type == "Gemm" and all(each.f == 1 for each in node.attribute if each.type == each.FLOAT)
        # The slope of 1/6 is no parameter of the module, so it is rounded in any precision.
        if node.op_type in _NARROWED and not is_plain and (is_double or node.op_type == "HardSigmoid"):
            yield f"the {_NARROWED[node.op_type]} of {node.op_type} was rounded to float32"


def _exported(module: Any, example: Any) -> onnx.ModelProto:
    """The TorchScript exporter is quick and needs no other package. Its constant folding would round in float32."""
    buffer = io.BytesIO()
    try:
        torch.onnx.export(
            module, (example.clone(),), buffer, opset_version=_OPSET, do_constant_folding=False, dynamo=False
        )
    except Exception as error:
        raise ProvenetError(f"PyTorch cannot export it to ONNX ({_first_line(error)})") from error
    return onnx.ModelProto.FromString(buffer.getvalue())


def _check(module: Any, example: Any, stored: StoredModel) -> None:
    """Compare with the module itself, unless more was set aside than a Softmax over all of its outputs."""
    shapes = [tuple(output.shape) for output in tensors_in(module(example.clone()))]
    if stored.set_aside and (stored.set_aside not in _TAILS or shapes != [(1, stored.network.outputs)]):
        return

    def source(points: Floats, disturb: Disturbance) -> Floats:
        rows = []
        for point in disturb(points):
            outputs = tensors_in(module(torch.tensor(point).to(example).reshape(example.shape)))
            rows.append(np.concatenate([output.double().cpu().numpy().ravel() for output in outputs]))
        return np.array(rows)

    floats, finish = torch.finfo(example.dtype), _TAILS.get(stored.set_aside, np.asarray)
    # x * sigmoid(x) is lost once the sigmoid underflows, which is a little above the least normal number.
    tiny = floats.tiny / floats.eps if floats.bits > 16 else floats.tiny
    require_agreement(stored.network, source, precision=max(1e-5, 10 * floats.eps), tiny=tiny, finish=finish)


def _first_line(error: Exception) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)[:200]
