"""The hidden layer of a shallow network whose activation has a kink or a jump.

In one variable it interpolates the target. In more, the target is first a sum of cosines along a few directions, as in
the proof of Hornik, Stinchcombe and White, and the layer interpolates the profile of each direction.
"""

import math
from typing import Any

import numpy as np

from provenet.construct.smooth.recipe import Recipe
from provenet.construct.smooth.relu.grid import interpolation_error
from provenet.construct.smooth.relu.hats import even_nodes
from provenet.construct.smooth.request import choose_cells, require_size, unknown_smoothness
from provenet.construct.smooth.shallow.hinges import Hidden, Profile, Waves, hinge_layer
from provenet.construct.smooth.shallow.ridges import Ridges
from provenet.construct.targets.target import Target
from provenet.core.box import Box
from provenet.network.activations import Activation
from provenet.numerics.array_types import Floats
from provenet.numerics.chebyshev import steps_of
from provenet.numerics.rounding import SAFETY, down, exact, up


def _error_on_line(f: Target, sigma: Activation, step: float, drift: float = 0.0) -> float:
    return f.remainder(0, [step / 2 + drift]) if sigma.negative_slope is None else interpolation_error(f, [step])


def plan_line(f: Target, sigma: Activation, budget: float) -> dict[str, Floats]:
    if math.isinf(_error_on_line(f, sigma, steps_of(f.box, [1])[0])):
        raise unknown_smoothness(f, "a Hölder constant of the function, or for a ReLU of its derivative")
    (cells,) = choose_cells(lambda steps: _error_on_line(f, sigma, steps[0]), f.box, budget)
    require_size(3 * cells + 1)
    return {"values": f.values(even_nodes(f.box.names[0], f.box.lower[0], f.box.upper[0], cells)[:, None])[0]}


def prove_line(f: Target, sigma: Activation, recipe: Recipe) -> tuple[Hidden, float, float]:
    """The layer, its approximation error, and a bound on its size."""
    values = recipe.arrays["values"]
    profile = Profile(np.ones(1), even_nodes(f.box.names[0], f.box.lower[0], f.box.upper[0], len(values) - 1), values)
    true, radii = f.values(profile.knots[:, None])
    hidden = hinge_layer([profile], sigma, f.box, 0.0)
    hidden = hidden._replace(rounding=hidden.rounding + float((np.abs(true - values) + radii).max()))
    return hidden, _error_on_line(f, sigma, profile.step, profile.drift(f.box)), float(np.abs(values).max())


def plan_profiles(
    cosines: Ridges, directions: Floats, sigma: Activation, budget: float
) -> tuple[dict[str, Any], dict[str, Floats]]:
    """The settings and arrays that hold the cosines and their tables, with knots shared out to make them fewest."""
    shape = len(directions), -1
    frequencies = np.abs(cosines.inner).sum(axis=1).reshape(shape) / np.abs(directions).sum(axis=1)[:, None]
    table = np.stack([cosines.outer.reshape(shape), frequencies, cosines.biases.reshape(shape)], axis=1)
    k = 1 if sigma.negative_slope is None else 2
    spans = [_span(direction, cosines.box) for direction in directions]
    # With m cells a profile errs by cost / m^k.
    costs = np.array(
        [Waves(*w).largest(k, a, b) * (b - a) ** k / (2, 8)[k - 1] for w, (a, b) in zip(table, spans, strict=True)]
    )
    shares = costs ** (1 / (k + 1))
    counts = np.ceil(shares * (shares.sum() / budget) ** (1 / k)).clip(1)
    require_size(float(counts.sum()) * (len(cosines.box) + 2))
    cells = counts.astype(int).tolist()
    values = [Waves(*w).at(even_nodes("a ridge", *span, m))[0] for w, span, m in zip(table, spans, cells, strict=True)]
    arrays = {"directions": directions, "waves": table, "values": np.concatenate(values)}
    return {"knots": [m + 1 for m in cells], "constant": cosines.constant}, arrays


def stored_cosines(box: Box, recipe: Recipe) -> Ridges:
    amplitudes, frequencies, phases = recipe.arrays["waves"].transpose(1, 0, 2)
    inner = (frequencies[:, :, None] * recipe.arrays["directions"][:, None]).reshape(-1, len(box))
    return Ridges(box, None, inner, phases.ravel(), amplitudes.ravel(), float(recipe.settings["constant"]))


def prove_profiles(box: Box, sigma: Activation, recipe: Recipe) -> tuple[Hidden, float]:
    """The layer, and how far it is from the cosines before rounding."""
    tables = np.split(recipe.arrays["values"], np.cumsum(recipe.settings["knots"])[:-1])
    profiles, error, noise = [], 0.0, 0.0
    for direction, row, values in zip(recipe.arrays["directions"], recipe.arrays["waves"], tables, strict=True):
        waves, (low, high) = Waves(*row), _span(direction, box)
        profile = Profile(direction, even_nodes("a ridge", low, high, len(values) - 1), values)
        true, value_error = waves.at(profile.knots)
        noise += float(np.abs(true - values).max()) + value_error
        if sigma.negative_slope is None:
            error += waves.largest(1, low, high) * (profile.step / 2 + profile.drift(box))
        else:
            error += waves.largest(2, low, high) * profile.step**2 / 8
        profiles.append(profile)
    hidden = hinge_layer(profiles, sigma, box, float(recipe.settings["constant"]))
    return hidden._replace(rounding=hidden.rounding + noise), error * SAFETY


def _span(direction: Floats, box: Box) -> tuple[float, float]:
    sides = zip(direction.tolist(), box.lower, box.upper, strict=True)
    lows, highs = zip(*(sorted([exact(w) * exact(low), exact(w) * exact(high)]) for w, low, high in sides), strict=True)
    return down(sum(lows)), up(sum(highs))
