"""A program of `torch.export` as an ordinary module."""

from typing import Any

import torch

from provenet.core.errors import ProvenetError


class Program(torch.nn.Module):
    """It runs in the mode that it was exported in, and without its checks of the size of the batch."""

    def __init__(self, exported: Any) -> None:
        super().__init__()
        self.steps = exported if isinstance(exported, torch.nn.Module) else exported.module()
        examples = [node.meta.get("val") for node in self.steps.graph.nodes if node.op == "placeholder"]
        if len(examples) != 1 or not isinstance(example := examples[0], torch.Tensor):
            raise ProvenetError("it takes other arguments than one tensor; export it to ONNX with torch.onnx.export")
        self.input_dtype = example.dtype
        if all(isinstance(length, int) for length in example.shape[1:]):
            self.provenet_input_shape = tuple(example.shape[1:])

    def train(self, mode: bool = True) -> "Program":
        return self

    def forward(self, x: Any) -> Any:
        return _Unguarded(self.steps).run(x, enable_io_processing=False)


class _Unguarded(torch.fx.Interpreter):
    def call_module(self, target: Any, args: Any, kwargs: Any) -> Any:
        return None if target == "_guards_fn" else super().call_module(target, args, kwargs)


def is_exported(model: Any) -> bool:
    """Whether it is an `ExportedProgram`, or the module of one."""
    return not isinstance(model, torch.nn.Module) or hasattr(model, "range_constraints")
