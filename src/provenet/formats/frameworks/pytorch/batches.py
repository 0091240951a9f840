"""A module is read for one point. In a batch it must do the same to each point, whatever the others are."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch

from provenet.core.errors import ProvenetError
from provenet.formats.frameworks.pytorch.replay import Replay, Variable, leaves, tensors_in

BATCH = 3
# These only move entries or make room for them, and may be told the size of the batch.
_MOVES = {"view", "_unsafe_view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze", "expand", "broadcast_to"}
_MOVES |= {"repeat", "tile", "__getitem__", "select", "slice", "narrow", "unbind", "split", "chunk", "stack", "cat"}
_MOVES |= {"new_zeros", "new_ones", "new_full", "new_empty", "clone", "contiguous"}


def in_a_batch(module: Any, example: Any, alone: Replay, batched: Replay) -> Callable[[Any], Any] | None:
    """What the module makes of a point in a batch, or None if a batch gives no outputs for each of its points."""
    shapes = [output.shape for output in tensors_in(module(example.clone()))]

    def rows(points: Any) -> Any:
        outputs = tensors_in(module(points.clone()))
        if [output.numel() for output in outputs] != [BATCH * shape.numel() for shape in shapes]:
            return None
        return torch.cat([_rows(output, shape) for output, shape in zip(outputs, shapes, strict=True)], 1)

    points = torch.randn(BATCH, *example.shape[1:], generator=torch.Generator().manual_seed(0)).to(example)
    if (expected := rows(points)) is None:
        return None
    once, repeated = _arithmetic(alone), _arithmetic(batched)
    for step in once | repeated:
        # A loop over the points takes some steps again for each further point.
        if repeated[step] not in range(once[step], BATCH * once[step] + 1, BATCH - 1):
            raise ProvenetError(
                f"its step {step[0]} changes with the size of the batch, so it is no function of one point"
            )
    # NaN passes through a neuron that is off, and large numbers through a comparison.
    for factor in (torch.nan, 1e4, -1e4):
        for row in (0, -1):
            others = points * factor
            others[row] = points[row]
            if not torch.allclose(rows(others)[row], expected[row], equal_nan=True):
                raise ProvenetError(
                    "the points of a batch affect each other's outputs, so it is no function of one point; check the "
                    "axes that its forward works along"
                )
    return lambda point: rows(torch.cat([point] * BATCH))[:1]


def _rows(output: Any, alone: Any) -> Any:
    """One row for each point. The batch axis is the one that has grown, or else the first."""
    grown = [axis for axis, length in enumerate(alone) if output.dim() == len(alone) and output.shape[axis] != length]
    return output.movedim(grown[0] if grown else 0, 0).reshape(BATCH, -1).double()


def _arithmetic(replay: Replay) -> Counter[tuple[str, ...]]:
    """How often each step occurs. Constants are known by their range, as they may be repeated for each point."""

    def summary(leaf: Any) -> str:
        if torch.is_tensor(leaf):
            return repr([bound.item() for bound in leaf.to_dense().aminmax()] if leaf.numel() else [])
        return "x" if isinstance(leaf, Variable) else repr(leaf)

    steps = [step for step in replay.steps if step.name not in _MOVES]
    return Counter((step.name, *map(summary, leaves(step.arguments))) for step in steps)
