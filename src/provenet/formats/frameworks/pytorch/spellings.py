"""Steps that PyTorch's exporter lacks, in terms that it has."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch


class _OnnxCurve(torch.autograd.Function):
    """A function that has the same name in PyTorch and in ONNX."""

    @staticmethod
    def forward(_: Any, name: str, x: Any) -> Any:
        return getattr(torch, name)(x)

    @staticmethod
    def symbolic(graph: Any, name: str, x: Any) -> Any:
        return graph.op(name.capitalize(), x).setType(x.type())


def _curve(name: str, input: Any) -> Any:
    return _OnnxCurve.apply(name, input)


def with_epsilon(args: Any, kwargs: Any, dtype: Any) -> Any:
    """The default of `rms_norm` goes by the type that PyTorch sums in, and steps are checked in another."""
    given = args[3] if len(args) > 3 else kwargs.get("eps")
    default = torch.finfo(torch.promote_types(dtype, torch.float32)).eps
    return args[:3], kwargs | {"eps": default if given is None else given}


def _rms_norm(input: Any, normalized_shape: Any, weight: Any = None, *, eps: float) -> Any:
    squares = (input * input).mean(list(range(-len(normalized_shape), 0)), keepdim=True)
    y = input / (squares + eps).sqrt()
    return y if weight is None else y * weight


# Most are kernels that TorchScript or an exported program reaches, which it knows by the functions that call them.
SPELLINGS: dict[str, Callable[..., Any]] = {
    "_softmax": lambda x, axis, _: x.softmax(axis),
    "_log_softmax": lambda x, axis, _: x.log_softmax(axis),
    "_adaptive_avg_pool2d": torch.nn.functional.adaptive_avg_pool2d,
    "_unsafe_view": torch.reshape,
    "_to_copy": lambda x, dtype=None, **_: x.to(dtype or x.dtype, copy=True),
    "_prelu_kernel": lambda x, slopes: x.prelu(slopes.flatten()),
    "native_batch_norm": lambda *operands: torch.batch_norm(*operands, False),
    "_native_batch_norm_legit_no_training": lambda *given: torch.batch_norm(*given[:5], False, *given[5:], False),
    "native_layer_norm": torch.nn.functional.layer_norm,
    "native_group_norm": lambda x, weight, bias, *sizes: torch.group_norm(x, sizes[3], weight, bias, sizes[4]),
    "rms_norm": _rms_norm,
    "expm1": lambda input: input.exp() - 1,
    "mT": lambda x: x.transpose(-1, -2),
    **{name: partial(_curve, name) for name in ("acosh", "asinh", "atanh", "cosh", "sinh")},
    # A caveat says that the threshold is dropped. From 40 on, it makes no difference in float64.
    "softplus": lambda input, beta=1, threshold=None: torch.nn.functional.softplus(input, beta, 40),
}
