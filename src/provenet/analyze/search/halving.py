"""Parts that are boxes, which hand the bounds on their neurons' sums down to their halves."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.relaxation import Relaxation
from provenet.analyze.bounds.stages import Stages
from provenet.analyze.search.frontier import Parts, select
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import namespace


def pack_sums(layers: list[Relaxation]) -> Floats:
    """The bounds of all layers in one array of shape (parts, 2, neurons)."""
    xp = namespace(layers[0].lower)
    return xp.stack([xp.hstack([each.lower for each in layers]), xp.hstack([each.upper for each in layers])], axis=1)


def unpack_sums(stages: Stages, sums: Floats) -> list[tuple[Floats, Floats]]:
    return [(piece[..., 0, :], piece[..., 1, :]) for piece in by_layer(stages, sums)]


def by_layer(stages: Stages, values: Floats) -> list[Floats]:
    """Views of an array whose last axis runs over all neurons."""
    ends = accumulate((stage.width for stage in stages.layers), initial=0)
    return [values[..., start:stop] for start, stop in pairwise(ends)]


def divisible(parts: Parts) -> NDArray[Any]:
    """The sides that have a float inside."""
    middle = parts["lower"] / 2 + parts["upper"] / 2
    return (parts["lower"] < middle) & (middle < parts["upper"])


def halve(parts: Parts, scores: Floats) -> Parts:
    """Cut each box across the divisible side with the highest score."""
    every, axes = np.arange(len(scores)), np.where(divisible(parts), np.nan_to_num(scores), -1).argmax(axis=1)
    cuts = parts["lower"][every, axes] / 2 + parts["upper"][every, axes] / 2
    halves = select(parts, every.repeat(2))
    halves["upper"][2 * every, axes] = halves["lower"][2 * every + 1, axes] = cuts
    return halves
