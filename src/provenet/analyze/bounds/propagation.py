"""Bounds on every neuron, layer by layer: by intervals (Algorithm 2), and then by lines where that can help."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds import loops
from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.receptive import sees_patches, tighten_on_patches
from provenet.analyze.bounds.relaxation import Relaxation, back_substitute, conclude, relax
from provenet.analyze.bounds.stages import Stage, Stages
from provenet.analyze.bounds.tuning import Objective, tune
from provenet.core.deadline import NEVER, Deadline
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import device_of, namespace

Known = Sequence[tuple[Floats, Floats]]

METHOD_STEPS = {"intervals": None, "crown": 0, "optimised": 25}

# Rows go through the layers in chunks of about this many numbers, which stay in the cache.
_NUMBERS_AT_ONCE = 2**16
_FEWEST_ROWS = 64
# On a GPU, the numbers of all layers count, as tuning keeps ten arrays of that size.
_ACCELERATOR_NUMBERS = 2**25


def propagate(
    stages: Stages,
    domains: Domains,
    *,
    steps: int | None = 0,
    known: Known | None = None,
    deadline: Deadline = NEVER,
) -> list[Relaxation]:
    """Relax all layers. Unstable neurons get intervals if `steps` is None, else lines that are tuned so many steps.

    `known` bounds on each layer's sums, such as those of a larger domain, are kept where they are tighter. The
    outputs get intervals only; `bound_rows` does better.
    """
    layers: list[Relaxation] = []
    xp, least, most = namespace(domains.lower), domains.lower, domains.upper
    for index, stage in enumerate(stages.beside(least)):
        deadline.check()
        lower, upper, slack = _intervals(stage, least, most, stages.gamma)
        if known is not None:
            lower, upper = xp.maximum(lower, known[index][0]), xp.minimum(upper, known[index][1])
        # On a box, intervals are exact for the first layer.
        if (index > 0 and steps is not None) or (index == 0 and domains.centre is not None):
            wanted = stage.unstable(lower, upper) if index else xp.ones(lower.shape, bool)
            _tighten(stages, layers, domains, wanted, lower, upper, slack, 0, deadline)
            if steps and index:
                _tighten(stages, layers, domains, stage.unstable(lower, upper), lower, upper, slack, steps, deadline)
        layers.append(relax(stage, lower, upper, slack, stages.gamma))
        least, most = stage.value_range(lower, upper)
    return layers


def bound_rows(
    stages: Stages,
    layers: Sequence[Relaxation],
    domains: Domains,
    rows: Floats,
    owners: NDArray[Any],
    total: Floats,
    steps: int = 0,
    deadline: Deadline = NEVER,
) -> tuple[Floats, Floats]:
    """Lower bounds on `rows . values + total` for the last of `layers`, and the weights on the inputs that gave them.

    A total that is not zero must allow for the rounding of the sums that it enters: gamma times its size.
    """
    xp = namespace(rows)
    bounds, slopes = xp.empty(len(rows)), xp.empty((len(rows), domains.lower.shape[1]))
    for part in _chunks(rows, stages):
        deadline.check()
        if steps:
            objective = Objective(rows[part, None], total[part, None])
            tuned = tune(layers, domains, objective, owners[part], stages.gamma, steps=steps, deadline=deadline)
            bounds[part], slopes[part] = tuned.bound, tuned.rows
        else:
            gained = xp.copy(total[part])
            slopes[part] = back_substitute(layers, xp.copy(rows[part]), owners[part], gained)
            bounds[part] = conclude(domains, slopes[part], owners[part], gained, stages.gamma)
    return bounds, slopes


def bound_outputs(
    stages: Stages,
    domains: Domains,
    rows: Floats,
    owners: NDArray[Any],
    total: Floats,
    *,
    steps: int | None,
    deadline: Deadline = NEVER,
) -> Floats:
    """Lower bounds on `rows . outputs + total`, by the method of `METHOD_STEPS` and all cheaper ones."""
    layers = propagate(stages, domains, steps=None, deadline=deadline)
    bounds = _from_last_ranges(stages, layers, domains, rows, owners, total)
    for effort in [] if steps is None else sorted({0, steps}):
        known = [(layer.lower, layer.upper) for layer in layers]
        layers = propagate(stages, domains, steps=effort, known=known, deadline=deadline)
        by_lines, _ = bound_rows(stages, layers, domains, rows, owners, total, 4 * effort, deadline)
        by_ranges = _from_last_ranges(stages, layers, domains, rows, owners, total)
        bounds = reduce(namespace(rows).maximum, [bounds, by_lines, by_ranges])
    return bounds


def enclose_at(stages: Stages, domains: Domains) -> tuple[Floats, Floats]:
    """The outputs on boxes so small that intervals leave next to no neuron unstable."""
    *before, last = propagate(stages, domains, steps=None)
    xp = namespace(last.lower)
    lower, upper = xp.copy(last.lower), xp.copy(last.upper)
    _tighten(stages, before, domains, xp.ones(lower.shape, bool), lower, upper, last.slack, 0, NEVER)
    return lower, upper


def _from_last_ranges(
    stages: Stages, layers: Sequence[Relaxation], domains: Domains, rows: Floats, owners: NDArray[Any], total: Floats
) -> Floats:
    if len(layers) > 1:
        domains = Domains(*layers[-2].stage.value_range(layers[-2].lower, layers[-2].upper))
    return bound_rows(stages, layers[-1:], domains, rows, owners, total)[0]


def _chunks(rows: Floats, stages: Stages) -> list[slice]:
    step = max(_FEWEST_ROWS, _NUMBERS_AT_ONCE // stages.widest)
    if device_of(rows).accelerated:
        step = max(2, _ACCELERATOR_NUMBERS // (stages.network.inputs + stages.neurons))
    return [slice(start, start + step) for start in range(0, len(rows), step)]


def _intervals(stage: Stage, least: Floats, most: Floats, gamma: float) -> tuple[Floats, Floats, Floats]:
    xp = namespace(least)
    magnitude = xp.maximum(xp.abs(least), xp.abs(most))
    centre, reach = stage.sums(least / 2 + most / 2), stage.magnitudes.apply(most / 2 - least / 2)
    scale = stage.magnitudes.apply(magnitude) + xp.abs(stage.bias)
    # Halving a subnormal number may lose its last bit, which a large weight would magnify.
    slack = xp.ascontiguousarray(gamma * scale + (loops.PAD + stage.underflow))
    lower, upper = xp.ascontiguousarray(centre - (reach + slack)), xp.ascontiguousarray(centre + (reach + slack))
    if not xp.maximum(magnitude.max(), scale.max()) <= loops.HUGE:
        lost = ~((xp.max(magnitude, axis=1) <= loops.HUGE) & (xp.max(scale, axis=1) <= loops.HUGE))
        lower[lost], upper[lost], slack[lost] = -np.inf, np.inf, np.inf
    return lower, upper, slack


def _tighten(
    stages: Stages,
    before: Sequence[Relaxation],
    domains: Domains,
    wanted: NDArray[np.bool_],
    lower: Floats,
    upper: Floats,
    slack: Floats,
    steps: int,
    deadline: Deadline,
) -> None:
    if not steps and isinstance(lower, np.ndarray) and sees_patches(stages, len(before)):
        tighten_on_patches(stages, before, domains, wanted, lower, upper, slack, deadline)
        return
    xp, stage = namespace(lower), stages.layers[len(before)].on(device_of(lower))
    all_owners, all_neurons = xp.nonzero(wanted)
    for part in _chunks(all_owners, stages):
        owners, neurons = all_owners[part], all_neurons[part]
        rows, bias, error = stage.rows(neurons), stage.bias[neurons], slack[owners, neurons]
        # Both signs of a neuron stand side by side, so that they find their lines in the cache.
        signed = xp.stack([rows, -rows], axis=1).reshape(2 * len(rows), -1)
        total = xp.stack([bias - error, -bias - error], axis=1).ravel()
        bounds, _ = bound_rows(stages, before, domains, signed, xp.repeat(owners, 2), total, steps, deadline)
        lower[owners, neurons] = xp.maximum(lower[owners, neurons], bounds[::2])
        upper[owners, neurons] = xp.minimum(upper[owners, neurons], -bounds[1::2])
