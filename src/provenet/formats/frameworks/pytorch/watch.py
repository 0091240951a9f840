"""One eager call of a PyTorch module, recorded step by step and watched for what no graph describes."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from provenet.formats.frameworks.pytorch.replay import Replay, Step, Variable, mapped, tensors_in
from provenet.formats.frameworks.pytorch.spellings import SPELLINGS, with_epsilon

# Through these, a tensor's numbers reach Python or decide a shape, and the exporter takes them for constants.
_ESCAPES = {"__bool__", "__float__", "__int__", "__index__", "__array__", "__contains__", "is_nonzero"}
_ESCAPES |= {"__complex__", "__dlpack__", "item", "tolist", "numpy", "equal", "allclose", "apply_", "map_"}
_ESCAPES |= {"nonzero", "argwhere", "masked_select", "unique", "unique_consecutive", "bincount", "_local_scalar_dense"}
# These read the tensors in a list as plain numbers.
_CONSTRUCTORS = {"tensor", "as_tensor", "asarray", "new_tensor", "new"}
# The exporter takes what these return for a constant.
_UNTRACED = {"data", "__deepcopy__"}
# These read a tensor's memory, which holds more than its entries and in another order.
_BY_ADDRESS = {"as_strided", "as_strided_", "as_strided_copy", "as_strided_scatter", "set_", "resize_", "resize_as_"}
_SOFTPLUS_THRESHOLD = 20
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
_CURE = ", so an exported graph would not describe it; use tensor operations that return new tensors"


class Watch:
    """`fault` is the first step that no graph would show; it continues "its forward ..."."""

    def __init__(self, example: Any) -> None:
        self.fault: str | None = None
        self.caveats: list[str] = []
        self.least_softplus_threshold = math.inf
        self.replay = Replay([], [])
        # The names of the functions and kernels that worked on what depends on the input.
        self.operators: set[str] = set()
        # The tensors are kept, so that their ids are not given out again.
        self._seen = {id(example): example}
        self._variables, self._numbers = {id(example): Variable(0)}, count(1)
        self._spans = {id(example): _span(example)}
        # Tensors whose values the graph would have wrong. That is a fault only once they are used.
        self._lost: dict[int, str] = {}
        self._is_in_step = self._has_written = False

    def call(self, module: Any) -> None:
        # Fused TorchScript kernels would pass unseen.
        with torch.jit.optimized_execution(False), _Functions(self), _Kernels(self):
            outputs = module(next(iter(self._seen.values())))
        self._meet(outputs := tensors_in(outputs))
        self._use(outputs)
        for tensor in outputs:
            self.replay.outputs.append(output := Variable(next(self._numbers)))
            self.replay.steps.append(Step("output", torch.clone, ((self._reference(tensor),), {}), {0: output}))
        self.replay = self.replay.pruned()

    def function(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if self._is_in_step:
            return function(*args, **kwargs)
        with self._stepping():
            return self._step(function, args, kwargs)

    def kernel(self, kernel: Any, args: Any, kwargs: Any) -> Any:
        """A kernel is part of a step, or a step of its own if TorchScript or C++ calls it."""
        name = _name(kernel)
        self._has_written |= kernel._schema.is_mutable
        # Inference mode leaves composite kernels whole, which every other mode has taken apart by now.
        if not self._is_in_step and torch.is_inference_mode_enabled() and _is_composite(kernel):
            with torch._C.DisableTorchFunction(), _Kernels(self):
                return kernel._op_dk(_COMPOSITE, *args, **kwargs)
        if _draws(kernel, args, kwargs):
            self._note(f"draws random numbers in evaluation mode, with {name}, so it is no function of its input")
        if self._depend(tensors_in([args, kwargs])):
            self.operators.add(name)
            if kernel.namespace not in ("aten", "prim"):
                self._note(f"calls the custom operator {kernel}, whose code cannot be read")
            if name in _ESCAPES:
                self._note(f"takes numbers that depend on the input out of a tensor{_CURE}")
        return self.function(kernel, args, kwargs)

    @contextmanager
    def _stepping(self) -> Iterator[None]:
        self._is_in_step, self._has_written = True, False
        try:
            yield
        finally:
            self._is_in_step = False

    def _step(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        operands = tensors_in([args, kwargs])
        self._meet(operands)
        if not self._depend(operands):
            result = function(*args, **kwargs)
            self._seen.update((id(tensor), tensor) for tensor in operands + tensors_in(result))
            return result
        name = _name(function)
        self._inspect(name, operands, args, kwargs)
        references = {id(tensor): self._reference(tensor) for tensor in operands}
        arguments = mapped(lambda leaf: references.get(id(leaf), leaf), (args, kwargs))
        versions = [_version(tensor) for tensor in operands]
        result = function(*args, **kwargs)
        results = tensors_in(result)
        self._seen.update((id(tensor), tensor) for tensor in operands + results)
        if name == "data" and not results:
            self._note(f"assigns to .data{_CURE}")
        if name in _UNTRACED:
            self._lost.update((id(tensor), f"computes with the result of .{name}") for tensor in results)
        # Without a version counter, or below the level that keeps it, the name betrays a write.
        target = operands[0] if name == "__setitem__" or (name.endswith("_") and not name.endswith("__")) else None
        written = [
            tensor
            for tensor, version in zip(operands, versions, strict=True)
            if version != _version(tensor)
            or (version is None and tensor is result and self._has_written)
            or tensor is target
        ]
        if not (results or written):
            return result

        self._use(operands)
        made = set(map(id, results + written))
        places = {place: self._variable(t) for place, t in enumerate(results + operands) if id(t) in made}
        if name in SPELLINGS:
            function, places = SPELLINGS[name], {0: self._variable(results[0])}
            self._lost.update((id(tensor), f"computes with a further result of {name}") for tensor in results[1:])
            if name == "rms_norm":
                arguments = with_epsilon(arguments[0], arguments[1], results[0].dtype)
        if any(not tensor.untyped_storage().resizable() for tensor in written):
            self._note(f"writes into the memory of a NumPy array{_CURE}")
        self.replay.steps.append(Step(name, torch.detach if name in _UNTRACED else function, arguments, places))
        for tensor in written:
            for other in self._seen.values():
                if other is not tensor and _overlap(tensor, other):
                    self._variable(other)
                    self._lost[id(other)] = f"changes a tensor in place, with {name}, and reads it through another view"
        return result

    def _inspect(self, name: str, operands: list[Any], args: Any, kwargs: Any) -> None:
        self.operators.add(name)
        if name == "softplus":
            threshold = args[2] if len(args) > 2 else kwargs.get("threshold", _SOFTPLUS_THRESHOLD)
            self.caveats += [f"softplus is taken not to switch to x above {threshold:g}"] * (threshold < math.inf)
            self.least_softplus_threshold = min(self.least_softplus_threshold, float(threshold))
        masked = self._depend([tensor for tensor in operands[1:] if tensor.dtype == torch.bool])
        is_search = name == "where" and len(args) + len(kwargs) == 1
        lists = [each for each in (*args, *kwargs.values()) if isinstance(each, list | tuple)]
        is_listing = name in _CONSTRUCTORS and self._depend(tensors_in(lists))
        if name in _ESCAPES or is_search or is_listing or (masked and name in ("__getitem__", "index")):
            self._note(f"takes numbers that depend on the input out of a tensor, with {name}{_CURE}")
        if name in _BY_ADDRESS:
            self._note(f"reads a tensor by its place in memory, with {name}{_CURE}")
        if torch.is_autocast_enabled(operands[0].device.type):
            self._note("runs under autocast, which rounds its weights to a narrower type; turn that off")

    def _meet(self, tensors: list[Any]) -> None:
        """`Parameter(y)`, `copy(y)` and DLPack make a new tensor on the memory of y, and take no step to do so."""
        spans = self._spans.items()
        for tensor in tensors:
            if id(tensor) in self._seen:
                continue
            self._seen[id(tensor)] = tensor
            start, end = _span(tensor)
            if any(low < end and start < high and _overlap(tensor, self._seen[key]) for key, (low, high) in spans):
                self._variable(tensor)
                self._lost[id(tensor)] = "wraps the memory of a value that depends on the input in a new tensor"

    def _depend(self, tensors: list[Any]) -> bool:
        return any(id(tensor) in self._variables for tensor in tensors)

    def _variable(self, tensor: Any) -> Variable:
        self._variables[id(tensor)], self._spans[id(tensor)] = Variable(next(self._numbers)), _span(tensor)
        return self._variables[id(tensor)]

    def _reference(self, tensor: Any) -> Any:
        return self._variables.get(id(tensor)) or tensor.detach().clone()

    def _use(self, tensors: list[Any]) -> None:
        for tensor in tensors:
            if id(tensor) in self._lost:
                self._note(self._lost[id(tensor)] + _CURE)

    def _note(self, fault: str) -> None:
        self.fault = self.fault or fault


class _Functions(TorchFunctionMode):
    def __init__(self, watch: Watch) -> None:
        super().__init__()
        self._watch = watch

    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._watch.function(function, args, kwargs or {})


class _Kernels(TorchDispatchMode):
    def __init__(self, watch: Watch) -> None:
        super().__init__()
        self._watch = watch

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise the first kernel imports PyTorch's compiler, which takes seconds."""
        return False

    def __torch_dispatch__(self, kernel: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._watch.kernel(kernel, args, kwargs or {})


def _is_composite(kernel: Any) -> bool:
    name = kernel.name()
    return torch._C._dispatch_has_kernel(name) and torch._C._dispatch_has_kernel_for_dispatch_key(name, _COMPOSITE)


def _draws(kernel: Any, args: Any, kwargs: Any) -> bool:
    """Dropout and its kin are tagged as random even where an argument turns them off."""
    if torch.Tag.nondeterministic_seeded not in kernel.tags:
        return False
    defaults = {each.name: each.default_value for each in kernel._schema.arguments}
    given = defaults | dict(zip(defaults, args, strict=False)) | kwargs
    return all(given.get(switch, True) for switch in ("train", "training", "dropout_p"))


def _name(function: Any) -> str:
    """The function's name, or that of the property which it gets or sets."""
    name = getattr(function, "__name__", "").partition(".")[0]
    return getattr(function.__self__, "__name__", name) if name in ("__get__", "__set__") else name


def _version(tensor: Any) -> int | None:
    return None if tensor.is_inference() else tensor._version


def _span(tensor: Any) -> tuple[int, int]:
    """The addresses of its memory."""
    if tensor.layout != torch.strided:
        return 0, 0
    storage = tensor.untyped_storage()
    return storage.data_ptr(), storage.data_ptr() + storage.nbytes()


def _overlap(a: Any, b: Any) -> bool:
    spans = [_span(a), _span(b)]
    if max(start for start, _ in spans) >= min(end for _, end in spans):
        return False
    if spans[0] != spans[1] or a.element_size() != b.element_size():
        return True
    marks = torch.zeros(a.untyped_storage().nbytes() // a.element_size(), dtype=torch.bool)
    marks.as_strided(a.shape, a.stride(), a.storage_offset()).fill_(True)
    return bool(marks.as_strided(b.shape, b.stride(), b.storage_offset()).any())
