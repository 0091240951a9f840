"""PyTorch held to the rules of a GPU, also on the processor.

Tensors on the processor mix silently with NumPy arrays, and one that is made without a device is in the right place by
luck. Here either is an error, as are float32 and the operations whose rounding the proofs do not cover.
"""

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

_MAKERS = {"tensor", "as_tensor", "asarray", "empty", "zeros", "ones", "full", "arange", "linspace", "eye"}
_PRODUCTS = {"matmul", "__matmul__", "mm", "bmm", "addmm_"}
_WAITS = {"numpy", "item", "tolist", "nonzero", "__bool__", "__float__", "__int__", "__index__"}


def _leaves(value):
    if isinstance(value, list | tuple | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _leaves(each)
    else:
        yield value


class Strict(TorchFunctionMode):
    """Counts the multiplications in matrix products, and the times that the host would wait for a GPU."""

    def __init__(self):
        super().__init__()
        self.multiplications = self.waits = self.largest_download = 0
        self.storages = {}

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        assert not name.startswith(("__array", "conv", "fft")), f"{name} was called on a tensor"
        if name in _MAKERS:
            assert kwargs.get("device") is not None, f"{name} made a tensor without a device"
        else:
            assert not any(isinstance(each, np.ndarray) for each in _leaves((args, kwargs))), f"{name} got an array"
        if name == "numpy":
            assert kwargs.get("force"), "numpy() fails on a GPU unless it is forced"
            self.largest_download = max(self.largest_download, args[0].numel())
        result = function(*args, **kwargs)
        for each in _leaves(result):
            if isinstance(each, torch.Tensor) and each.is_floating_point():
                assert each.dtype == torch.float64, f"{name} gave {each.dtype}"
                if each.layout == torch.strided:
                    self.storages[each.untyped_storage().data_ptr()] = each.untyped_storage().nbytes()
        self.waits += name in _WAITS
        if name in _PRODUCTS:
            self.multiplications += result.numel() * args[-1].shape[0 if args[-1].ndim == 1 else -2]
        if name == "linalg_cholesky_ex":
            self.multiplications += len(args[0]) ** 3 // 6
        return result
