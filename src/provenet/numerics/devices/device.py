"""Where arrays live: in NumPy, or in PyTorch on some device.

Array code follows its arguments. It asks `namespace` for NumPy's functions or their likes in PyTorch, so a caller
chooses the device by putting the arguments there.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar, Union

import numpy as np

from provenet.core.errors import LimitError, ProvenetError

if TYPE_CHECKING:
    import torch

# An array of NumPy or a tensor of PyTorch.
Array: TypeAlias = Any
T = TypeVar("T")


@dataclass(frozen=True)
class Device:
    """`name` is "cpu" for NumPy, "torch:cpu" for PyTorch on the processor, or PyTorch's name of an accelerator."""

    name: str

    def __str__(self) -> str:
        return self.name

    @property
    def uses_torch(self) -> bool:
        return self.name != "cpu"

    @property
    def accelerated(self) -> bool:
        """Whether batches should fill a GPU rather than a processor's cache."""
        return not self.name.endswith("cpu")

    @property
    def memory(self) -> int:
        """The bytes by which an accelerator's batches are sized: all that it has, so that a search is repeatable."""
        return self.xp.memory

    @property
    def xp(self) -> Any:
        """The array functions. New arrays are float64 and on this device."""
        if not self.uses_torch:
            return np
        from provenet.numerics.devices.torch_arrays import arrays_on

        return arrays_on(self.name.removeprefix("torch:"))

    def put(self, value: T) -> T:
        """`value` with its arrays on this device, also those in lists, tuples, dictionaries and `Movable`s."""
        given: Any = value
        if isinstance(given, Movable):
            given = given.on(self)
        elif type(given) in (list, tuple):
            given = type(given)(map(self.put, given))
        elif type(given) is dict:
            given = {name: self.put(each) for name, each in given.items()}
        elif _is_tensor(given) and not self.uses_torch:
            given = given.numpy(force=True)
        elif self.uses_torch and isinstance(given, np.ndarray):
            given = self.xp.asarray(given)
        return given

    def run(self, function: Callable[..., T], /, *arguments: Any, **options: Any) -> T:
        """Call `function` with its arrays on this device, and bring the result to the host."""
        if not self.uses_torch:
            return function(*arguments, **options)
        with self.in_use():
            return host(function(*self.put(arguments), **self.put(options)))

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Report a full device as a limit."""
        try:
            yield
        except RuntimeError as error:
            if not (self.uses_torch and is_out_of_memory(error)):
                raise
            raise LimitError(f"the device {self} ran out of memory; free some, or use the device cpu") from error


CPU = Device("cpu")

# What `device=` takes: a name such as "cpu" or "cuda:1", or a device of PyTorch.
DeviceName: TypeAlias = Union[str, Device, "torch.device"]


class Movable:
    """Something that holds arrays. As it stands, this moves the fields of a dataclass."""

    def on(self, device: Device) -> Self:
        return replace(self, **device.put(vars(self)))  # type: ignore[type-var]


class Copies:
    """A constant array, which goes to each device once."""

    def __init__(self, array: Any) -> None:
        self._array = array
        self._copies: dict[Device, Array] = {}

    def beside(self, other: Array) -> Array:
        if not _is_tensor(other):
            return self._array
        if (device := device_of(other)) not in self._copies:
            self._copies[device] = device.xp.asarray(self._array)
        return self._copies[device]


def read_device(device: DeviceName | None, *, float64: bool = True) -> Device:
    """The device that a caller names, once it is known to be there and, if so asked, to compute in float64.

    >>> read_device(None), read_device("CPU").xp is np
    (Device(name='cpu'), True)
    """
    if device is None:
        return CPU
    name = str(device).strip().lower()
    if name == "cpu":
        return Device("torch:cpu") if type(device).__module__ == "torch" else CPU
    kind, _, number = name.partition(":")
    if name != "torch:cpu" and not (kind in ("cpu", "cuda", "mps") and (name == kind or number.isdecimal())):
        others = "cuda, cuda:N" if float64 else "cuda, cuda:N, mps"
        raise ProvenetError(f"unknown device {name!r}; choose cpu, {others} or torch:cpu")
    if kind == "mps" and float64:
        raise ProvenetError(f"the device {name!r} has no float64, which this needs; use the device cpu")
    if find_spec("torch") is None:
        raise ProvenetError(
            f"the device {name!r} needs PyTorch; install it with pip install 'provenet[torch]', or use the device cpu"
        )
    from provenet.numerics.devices.torch_arrays import require_float64, require_present

    found = Device(require_present(name))
    if float64:
        with found.in_use():
            require_float64(found.xp, name)
    return found


def device_of(array: Array) -> Device:
    if not _is_tensor(array):
        return CPU
    return _named(array.device)


@cache
def _named(device: "torch.device") -> Device:
    return Device("torch:cpu" if device.type == "cpu" else str(device))


def namespace(array: Array) -> Any:
    return np if type(array) is np.ndarray else device_of(array).xp


def host(value: T) -> T:
    """`value` with its arrays in NumPy."""
    return CPU.put(value)


def minimum_at(target: Array, index: Array, values: Array) -> None:
    """Lower the rows `index` of `target`, which may repeat, to the rows of `values`."""
    if type(target) is np.ndarray:
        np.minimum.at(target, index, values)
    else:
        target.scatter_reduce_(0, index.reshape(-1, *[1] * (values.ndim - 1)).expand_as(values), values, "amin")


def is_out_of_memory(error: RuntimeError) -> bool:
    """Only PyTorch's allocator has an error of its own. CUDA and its libraries also allocate, as they start."""
    said = any(words in str(error) for words in ("out of memory", "_ALLOC_FAILED"))
    return said or isinstance(error, getattr(sys.modules.get("torch"), "OutOfMemoryError", ()))


def _is_tensor(value: Any) -> bool:
    # Another thread may be halfway through importing PyTorch.
    return type(value) is not np.ndarray and isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))
