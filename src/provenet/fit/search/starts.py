"""Where a search starts: the scalings that are worth trying, and the kinds of body."""

from dataclasses import replace

import numpy as np

from provenet.fit.search.body import Body, random_body
from provenet.fit.search.pool import band
from provenet.fit.search.scaling import Axis, Scaling, logarithmic
from provenet.fit.search.task import Task

# The ratio within which roots bring the ends of an input, and of an output.
_INPUT_SPAN, _OUTPUT_SPAN = 2.0, 1.5
_MOST_ROOTS, _MOST_HINGES = 10, 64
_LADDER_SPAN = 20  # the ratio of an input's ends from which a ladder is tried


def plain_scaling(task: Task) -> Scaling:
    middles, _ = band(task.samples, task.side)
    inputs = tuple(_centred(Axis(*ends), task) for ends in zip(task.box.lower, task.box.upper, strict=True))
    return Scaling(inputs, tuple(Axis(float(column.min()), float(column.max())) for column in middles.T))


def _centred(axis: Axis, task: Task) -> Axis:
    """An input far from 0 has its centre taken off first, where folding that into a layer would cancel the digits."""
    spread = np.ptp(task.samples.values, axis=0) / task.samples.allowed.min(axis=0)
    if (
        task.max_depth == 1
        or axis.lower == axis.upper
        or axis.offset < 4
        or 100 * task.roundoff * axis.offset * spread.max() < 1
    ):
        return axis
    return replace(axis, origin=float(np.float32(axis.centre)) if task.precision == "float32" else axis.centre)


def rooted_scaling(task: Task) -> Scaling:
    """Roots on every input, and squares on every output, that can have them."""
    plain = plain_scaling(task)
    if task.activation != "isru":
        return plain
    middles, radii = band(task.samples, task.side)
    outputs = []
    for axis, middle, radius in zip(plain.outputs, middles.T, radii.T, strict=True):
        # Each squaring doubles the relative rounding error.
        finest = float((radius / np.maximum(abs(middle), radius)).min())
        most = int(np.clip(np.log2(finest / task.roundoff / 100), 0, _MOST_ROOTS))
        one_sign = axis.lower >= 0 or axis.upper <= 0
        outputs.append(
            logarithmic(axis.lower, axis.upper, _OUTPUT_SPAN, most) if one_sign and axis.lower < axis.upper else axis
        )
    return Scaling(tuple(_rooted(axis) for axis in plain.inputs), tuple(outputs))


def radical_scaling(task: Task) -> Scaling | None:
    """Plain, but for the outputs that are worth trying as roots."""
    plain = plain_scaling(task)
    outputs = tuple(
        replace(axis, roots=-1) if index in task.radicals and 0 <= axis.lower < axis.upper < 1e18 else axis
        for index, axis in enumerate(plain.outputs)
    )
    scaling = Scaling(plain.inputs, outputs)
    suits = task.activation == "isru" and not task.side and not task.shapes and fits_depth(task, scaling, 1)
    return scaling if suits and scaling != plain else None


def ladder_scaling(task: Task) -> Scaling | None:
    """ReLUs have no roots, and training does not find the kinks of an input that spans decades."""
    plain = plain_scaling(task)
    scaling = Scaling(tuple(_laddered(axis, task) for axis in plain.inputs), plain.outputs)
    suits = task.activation == "relu" and not task.hinge_shapes and fits_depth(task, scaling, 1)
    return scaling if suits and scaling != plain else None


def _laddered(axis: Axis, task: Task) -> Axis:
    """A piece h long misses the logarithm by h^2 / 8, which may take about a third of the tolerance."""
    if not (1e-30 < _LADDER_SPAN * axis.lower < axis.upper < 1e30):
        return axis
    spread = float((np.ptp(task.samples.values, axis=0) / np.median(task.samples.allowed, axis=0)).max())
    hinges = np.sqrt(np.log(axis.upper / axis.lower) * spread / 2.4)
    return Axis(axis.lower, axis.upper, hinges=int(np.clip(hinges, 3, _MOST_HINGES)))


def _rooted(axis: Axis) -> Axis:
    if axis.lower == axis.upper or axis.origin:
        return axis
    if axis.lower > 0 or axis.upper < 0:
        return logarithmic(axis.lower, axis.upper, _INPUT_SPAN, _MOST_ROOTS)
    if axis.lower < 0 < axis.upper:
        return axis
    # Much may happen near an end at 0, but a root's slope must stay finite there.
    return logarithmic(axis.lower, axis.upper, _INPUT_SPAN, 3, float(np.float32(-(axis.lower + axis.upper) / 256)))


def fits_depth(task: Task, scaling: Scaling, depth: int) -> bool:
    return task.max_depth is None or scaling.leading + depth + scaling.trailing <= task.max_depth


def first_bodies(task: Task, rng: np.random.Generator) -> list[Body]:
    """The smallest of each kind."""
    inputs, outputs, name = len(task.box), task.samples.values.shape[1], task.activation
    kinds = [((name,) * 2, 0), ((name,), 0), ((name,) * 3, 0)]
    if task.hinge_shapes:
        kinds = [((name,), 0)] * 3
    elif name == "relu":
        # A narrow layer of ReLUs goes dead in a region, and nothing that is added later sees that region again.
        shapes = [[2 * inputs + 4]] * 2 + [[inputs + 2] * 2] * 3
        return [random_body(inputs, widths, outputs, (name,) * len(widths), 0, rng) for widths in shapes]
    if name == "isru":
        kinds += [((name,) * 2, 1), ((name, "square"), 0), (("square",), 0), (("square",) * 2, 1)]
    return [random_body(inputs, [1 + passing] * len(names), outputs, names, passing, rng) for names, passing in kinds]
