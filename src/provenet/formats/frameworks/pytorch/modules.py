"""A PyTorch module as a network: one eager call is recorded, and its steps go through PyTorch's ONNX exporter."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
import torch

from provenet.core.errors import ProvenetError
from provenet.formats.agreement import Disturbance, require_agreement
from provenet.formats.frameworks.pytorch.batches import BATCH, in_a_batch
from provenet.formats.frameworks.pytorch.programs import Program, is_exported
from provenet.formats.frameworks.pytorch.replay import tensors_in
from provenet.formats.frameworks.pytorch.state import borrowed
from provenet.formats.frameworks.pytorch.translation import NARROWED, OPSET, Translation, first_line
from provenet.formats.frameworks.pytorch.watch import Watch
from provenet.formats.onnx.foreign import import_onnx
from provenet.formats.onnx.foreign.node import NUMBERS_IN_FLOAT32, SWITCHES_ABOVE
from provenet.formats.onnx.foreign.signals import require_room
from provenet.formats.stored import Outputs, StoredModel
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import flushes_subnormals, gradual_underflow

# Where the exporter keeps its rules, in recent and in earlier releases.
_REGISTRIES = ("torch.onnx._internal.torchscript_exporter.registration", "torch.onnx._internal.registration")


class _FailedCallError(ProvenetError):
    """The module raised an error of its own, so it computes nothing in that mode or for that batch."""


def import_torch(module: Any, input_shape: Sequence[int] | None, outputs: Outputs | None = None) -> StoredModel:
    module = Program(module) if is_exported(module) else module
    tensors = [*module.parameters(), *module.buffers()]
    if any(torch.nn.parameter.is_lazy(tensor) or tensor.is_meta for tensor in tensors):
        raise ProvenetError("some of its parameters have no values yet; run it once, or load its weights")
    shape = (1, *(_evident_shape(module) if input_shape is None else input_shape))
    require_room(shape)
    like = next((tensor for tensor in tensors if tensor.is_floating_point()), torch.zeros(1))
    example = torch.zeros(
        shape, dtype=module.input_dtype if isinstance(module, Program) else like.dtype, device=like.device
    )
    is_flushing = flushes_subnormals()
    with gradual_underflow(), warnings.catch_warnings(action="ignore"), torch.no_grad(), borrowed(module, like.device):
        watch = _watched(module, example)
        # NaN marks whatever the input reaches unseen: through another thread, or through state kept between calls.
        if not all(watch.replay.is_same(_watched(module, x).replay) for x in (example + torch.nan, example)):
            raise ProvenetError(
                "its forward takes other steps or constants from one call to the next, so no graph describes it"
            )
        if is_flushing and any(map(_holds_subnormals, tensors_in(watch.replay))):
            raise ProvenetError(
                "it has subnormal weights, which count as zero only while torch.set_flush_denormal is on; turn that "
                "off, or set them to zero"
            )
        _require_own_symbolics(watch.operators)
        _require_same_in_every_mode(module, example, watch)
        translation = Translation(watch.replay, example)
        model = translation.joined()
        for node in _narrowed(model, example.dtype == torch.float64):
            # In narrower types, the rule for the node allows for this.
            node.doc_string = NUMBERS_IN_FLOAT32 if example.dtype == torch.float64 else ""
        for node in (node for node in model.graph.node if node.op_type == "Softplus"):
            node.doc_string = f"{SWITCHES_ABOVE}{watch.least_softplus_threshold!r}"
        stored = import_onnx(model, None, kept=outputs)
        translation.check()
        notices = _check_whole(module, example, watch, stored if outputs is None else _whole(model))
    nodes = _narrowed(model, example.dtype == torch.float64)
    narrowed = (f"the {NARROWED[node.op_type]} of {node.op_type} was rounded to float32" for node in nodes)
    caveats = (*stored.model.caveats, *watch.caveats, *narrowed, *notices)
    return replace(stored, model=replace(stored.model, caveats=caveats), notices=(*stored.notices, *notices))


def _whole(model: onnx.ModelProto) -> StoredModel | None:
    """All of the module's outputs, to compare with, unless it is one that was left out that cannot be read."""
    try:
        return import_onnx(model, folder=None)
    except ProvenetError:
        return None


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
        raise _FailedCallError(
            f"it fails on an input of shape {tuple(example.shape)}, in which the 1 is the batch; check input_shape "
            f"({first_line(error)})"
        ) from error
    if watch.fault:
        raise ProvenetError(f"its forward {watch.fault}")
    if not watch.replay.outputs:
        raise ProvenetError("its forward must return a tensor, or a tuple, list or dictionary of tensors")
    return watch


def _require_same_in_every_mode(module: Any, example: Any, watch: Watch) -> None:
    for mode, is_inference, requires_grad in (
        ("with gradients enabled", False, False),
        ("for an input that requires a gradient", False, True),
        ("in inference mode", True, False),
    ):
        # Leaving inference mode enables gradients.
        with suppress(_FailedCallError), torch.inference_mode(is_inference):
            if not watch.replay.is_same(_watched(module, example.clone().requires_grad_(requires_grad)).replay):
                raise ProvenetError(
                    f"its forward takes other steps or constants {mode} than under no_grad, so no graph describes it"
                )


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
            symbolic = group and group.get(OPSET)
            if symbolic and not getattr(symbolic, "__module__", "").startswith("torch."):
                raise ProvenetError(
                    f"a custom symbolic is registered for aten::{name}, so PyTorch would export something else in its "
                    "place; remove it with torch.onnx.unregister_custom_op_symbolic"
                )


def _narrowed(model: onnx.ModelProto, is_double: bool) -> Iterator[onnx.NodeProto]:
    for node in model.graph.node:
        is_plain = node.op_type == "Gemm" and all(each.f == 1 for each in node.attribute if each.type == each.FLOAT)
        # The slope of 1/6 is no parameter of the module, so it is rounded in any precision.
        if node.op_type in NARROWED and not is_plain and (is_double or node.op_type == "HardSigmoid"):
            yield node


def _check_whole(module: Any, example: Any, watch: Watch, stored: StoredModel | None) -> list[str]:
    """Compare with the module itself, for a point alone and in a batch. The result is what to tell the user."""
    functions, notices = [module], []
    with suppress(_FailedCallError):
        batched = _watched(module, torch.cat([example] * BATCH))
        if function := in_a_batch(module, example, watch.replay, batched.replay):
            functions.append(function)
        else:
            notices.append("it is read for a batch of one point, as a larger batch gives no outputs for each point")
    # A label cannot be compared with the scores that stand for it.
    if stored is not None and not stored.set_aside:
        for function in functions:
            _compare(function, example, stored)
    return notices


def _compare(module: Any, example: Any, stored: StoredModel) -> None:
    def source(points: Floats, disturb: Disturbance) -> Floats:
        rows = []
        for point in disturb(points):
            outputs = tensors_in(module(torch.tensor(point).to(example).reshape(example.shape)))
            rows.append(np.concatenate([output.double().cpu().numpy().ravel() for output in outputs]))
        return np.array(rows)

    floats = torch.finfo(example.dtype)
    # x * sigmoid(x) is lost once the sigmoid underflows, which is a little above the least normal number.
    tiny = floats.tiny / floats.eps if floats.bits > 16 else floats.tiny
    require_agreement(stored.model, source, precision=max(1e-5, 10 * floats.eps), tiny=tiny)
