"""NumPy's functions for the tensors of one device. Import it late, as PyTorch is optional.

array-api-compat supplies most of them. Those here close its gaps: PyTorch makes float32 on the processor unless it is
told otherwise, and many of its functions take no Python number, or round one to float32.
"""

import math
import os
import warnings
from functools import cache, lru_cache
from threading import Lock
from typing import Any

import numpy as np
import torch
from array_api_compat import torch as standard
from scipy import sparse

from provenet.core.errors import ProvenetError

_TYPES = {float: torch.float64, int: torch.int64, bool: torch.bool}
# The filters of warnings belong to all threads.
_FILTERING = Lock()


class TorchArrays:
    def __init__(self, device: str) -> None:
        self.device = torch.device(device)
        self.memory = torch.cuda.get_device_properties(device).total_memory if self.device.type == "cuda" else 2**34
        # Each new tensor costs a GPU a launch, and the same few constants come all the time.
        self._constant = lru_cache(256)(lambda bits: self.asarray(float.fromhex(bits)))

    def __getattr__(self, name: str) -> Any:
        return getattr(standard, name)

    def asarray(self, values: Any) -> Any:
        """A copy on the device, in which floats are float64 and whole numbers int64. A sparse matrix stays sparse."""
        if sparse.issparse(values):
            parts = map(self.asarray, (values.indptr, values.indices, values.data))
            with _FILTERING, warnings.catch_warnings(action="ignore"):  # that the format is new
                return torch.sparse_csr_tensor(*parts, values.shape, device=self.device, check_invariants=False)
        array = np.asarray(values)
        kind = {"f": float, "b": bool}.get(array.dtype.kind, int)
        array = array.copy() if min(array.strides, default=0) < 0 else array
        return torch.tensor(array, dtype=_TYPES[kind], device=self.device).contiguous()

    def empty(self, shape: Any, dtype: type = float) -> Any:
        return torch.empty(shape, dtype=_TYPES[dtype], device=self.device)

    def full(self, shape: Any, value: float, dtype: type = float) -> Any:
        return torch.full((shape,) if isinstance(shape, int) else shape, value, dtype=_TYPES[dtype], device=self.device)

    def zeros(self, shape: Any, dtype: type = float) -> Any:
        return self.full(shape, 0, dtype)

    def ones(self, shape: Any, dtype: type = float) -> Any:
        return self.full(shape, 1, dtype)

    def arange(self, *ends: int) -> Any:
        return torch.arange(*ends, device=self.device)

    def linspace(self, first: Any, last: Any, count: int) -> Any:
        """Rows from one vector to another, which are both kept exactly."""
        shares = self.astype(self.arange(1, count - 1), float)[:, None] / (count - 1)
        return torch.vstack([first, first + shares * (last - first), last])

    def astype(self, x: Any, dtype: type) -> Any:
        return x.to(_TYPES[dtype])

    def copy(self, x: Any) -> Any:
        return x.clone(memory_format=torch.contiguous_format)

    def ascontiguousarray(self, x: Any) -> Any:
        return x.contiguous()

    def flatnonzero(self, x: Any) -> Any:
        return torch.nonzero(x.reshape(-1))[:, 0]

    def repeat(self, x: Any, times: int, axis: int = 0) -> Any:
        return torch.repeat_interleave(x, times, dim=axis)

    def argpartition(self, x: Any, kth: int, axis: int) -> Any:
        """Only the places up to `kth`."""
        return torch.topk(x, kth + 1, dim=axis, largest=False).indices

    def where(self, condition: Any, x: Any, y: Any) -> Any:
        condition = self.full((), condition, bool) if isinstance(condition, bool) else condition
        return torch.where(condition, self._tensor(x), self._tensor(y))

    def maximum(self, x: Any, y: Any) -> Any:
        return torch.maximum(self._tensor(x), self._tensor(y))

    def minimum(self, x: Any, y: Any) -> Any:
        return torch.minimum(self._tensor(x), self._tensor(y))

    def clip(self, x: Any, lower: Any, upper: Any) -> Any:
        """As in NumPy, NaN in any argument gives NaN."""
        return self.minimum(self.maximum(x, lower), upper)

    def nextafter(self, x: Any, towards: float) -> Any:
        return torch.nextafter(x, self._tensor(towards))

    def heaviside(self, x: Any, at_zero: float) -> Any:
        return self.where(x > 0, 1.0, self.where(x < 0, 0.0, self.where(x == 0, at_zero, x)))

    def _tensor(self, value: Any) -> Any:
        return self._constant(float(value).hex()) if isinstance(value, int | float) else value


arrays_on = cache(TorchArrays)


def require_present(name: str) -> str:
    """The full name of a device that is there."""
    kind, _, number = name.removeprefix("torch:").partition(":")
    counts = {"cpu": lambda: 1, "cuda": torch.cuda.device_count, "mps": lambda: int(torch.backends.mps.is_available())}
    reason = None
    if int(number or 0) >= (count := counts[kind]()):
        reason = f"it sees {count or 'no'} such device{'' if count < 2 else 's'}"
        if kind == "cuda" and not torch.backends.cuda.is_built():
            reason = "it was built without CUDA"
    elif kind == "cuda":
        try:
            # The current device is a setting of each thread, so a search needs the number.
            name = str(torch.zeros(1, device=f"cuda:{int(number)}" if number else "cuda").device)
        except RuntimeError as error:
            reason = str(error).partition("\n")[0]
    if reason is not None:
        raise ProvenetError(f"PyTorch {torch.__version__} cannot use the device {name!r}: {reason}; try the device cpu")
    return "torch:cpu" if kind == "cpu" else name


def require_float64(xp: TorchArrays, name: str) -> None:
    """Refuse a matrix product that is seen to drop digits or subnormals, or to skip a product with zero."""
    if xp.device.type == "cuda" and os.environ.get("CUBLAS_EMULATE_DOUBLE_PRECISION", "0") not in ("", "0"):
        raise ProvenetError(f"the device {name!r} would emulate float64; unset CUBLAS_EMULATE_DOUBLE_PRECISION")
    column, row = np.array([[1 + 2.0**-52], [2.0**-1073], [math.inf]]), np.array([[1.0, 0.0]])
    product = (xp.asarray(np.pad(column, [(0, 0), (0, 1)])) @ xp.asarray(row.repeat(2, axis=0))).numpy(force=True)
    # A processor that flushes subnormals also compares them equal to zero, so the bits are compared.
    if product[:2, 0].view(np.int64).tolist() != [0x3FF0000000000001, 2] or not np.isnan(product[2, 1]):
        raise ProvenetError(f"the device {name!r} does not compute in IEEE float64 with gradual underflow")
