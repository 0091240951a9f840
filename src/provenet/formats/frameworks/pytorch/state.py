"""A module is borrowed to run eagerly in evaluation mode, and handed back as it was."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch


@contextmanager
def borrowed(module: Any, device: Any) -> Iterator[None]:
    """`train` and `forward` are the caller's code: they may merge weights, freeze parts, count or draw at random."""
    parts = list(module.modules())
    modes = [part.training for part in parts]
    held = [value for part in parts for value in (vars(part), *vars(part).values())]
    tensors = {id(each): each for each in (*module.parameters(), *module.buffers(), *held) if torch.is_tensor(each)}
    with ExitStack() as undo:
        undo.enter_context(torch.random.fork_rng(devices=[device] * (device.type == "cuda")))
        if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
            undo.enter_context(torch.compiler.set_stance("force_eager"))
        for container in held:
            if isinstance(container, dict | list | set):
                undo.callback(_refill, container, _entries(container))
        for tensor in tensors.values():
            undo.callback(_restorer(tensor))
        undo.callback(_set_modes, parts, modes)
        module.eval()
        yield


def _set_modes(parts: list[Any], modes: list[bool]) -> None:
    """An override of `train` gets to undo what it keeps elsewhere. Parents come first, as they set their children."""
    for part, mode in zip(parts, modes, strict=True):
        if part.training != mode:
            part.train(mode)
    for part, mode in zip(parts, modes, strict=True):
        part.training = mode


def _entries(container: Any) -> list[Any]:
    return [each for pair in container.items() for each in pair] if isinstance(container, dict) else list(container)


def _refill(container: Any, entries: list[Any]) -> None:
    # Some containers cannot be written to, and those have not changed.
    if list(map(id, _entries(container))) == list(map(id, entries)):
        return
    container.clear()
    if isinstance(container, list):
        container.extend(entries)
    else:
        container.update(
            dict(zip(entries[::2], entries[1::2], strict=True)) if isinstance(container, dict) else entries
        )


def _restorer(tensor: Any) -> Callable[[], None]:
    memory, values, requires_grad = tensor.data, tensor.detach().clone(), tensor.requires_grad

    def restore() -> None:
        if tensor.layout == torch.strided:
            if (tensor.data_ptr(), tensor.shape, tensor.dtype) != (memory.data_ptr(), memory.shape, memory.dtype):
                tensor.data = memory
            if not same_values(memory, values):
                memory.copy_(values)
        # Writing to a buffer while gradients are on ties it to the input's graph.
        if not (requires_grad or tensor.is_leaf):
            tensor.detach_()
        if tensor.requires_grad != requires_grad:
            tensor.requires_grad = requires_grad

    return restore


def same_values(a: Any, b: Any) -> bool:
    a, b = a.to_dense(), b.to_dense()
    if (a.shape, a.dtype) != (b.shape, b.dtype):
        return False
    return torch.equal(a, b) or bool(((a == b) | ((a != a) & (b != b))).all())
