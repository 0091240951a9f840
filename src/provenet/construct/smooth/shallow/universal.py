"""Universal approximation with one hidden layer, or any number (Petersen and Zech, Theorem 3.8 and Corollary 3.17).

The theorem's proof is not constructive, so the network is found by a fit and its error proved afterwards. For more
depth, the output passes through further layers that each approximate the identity.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from provenet.construct.smooth.curved import allowance_caveat
from provenet.construct.smooth.quotients.identity import Carrier
from provenet.construct.smooth.quotients.steps import read_activation, stored_activation
from provenet.construct.smooth.recipe import Proved, Recipe
from provenet.construct.smooth.request import read_counts, read_few_variables, require_size, within
from provenet.construct.smooth.shallow import tabulated
from provenet.construct.smooth.shallow.fit import MOST_NEURONS, fits
from provenet.construct.smooth.shallow.hinges import Hidden
from provenet.construct.smooth.shallow.ridges import Ridges, distance, plan_samples, require_smoothness
from provenet.construct.targets.target import Target, TargetSource
from provenet.core import limits
from provenet.core.box import Ranges
from provenet.core.errors import LimitError, ToleranceError
from provenet.core.options import whole_number
from provenet.core.printing import format_up
from provenet.core.progress import Progress, silent
from provenet.network.activations import Activation
from provenet.network.network import Network
from provenet.numerics.chebyshev import Samples
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import SAFETY

_Plan = tuple[dict[str, Any], dict[str, Any], float]  # settings, arrays, and about how large the output gets


@proof_arithmetic()
def shallow_network(
    target: TargetSource,
    /,
    on: Ranges,
    tol: float,
    *,
    activation: str | Activation = "relu",
    depth: int = 1,
    progress: Progress | None = None,
) -> Network:
    """A network with `depth` hidden layers that is within `tol` of a continuous function (Theorem 3.8, Corollary 3.17).

    The activation is any that is no polynomial; with "sigmoid" this is Cybenko's theorem. The certificate needs a
    Hölder constant of the target or of its derivatives. The theorem gives no size: on a smooth target a smooth
    activation needs a few dozen neurons for each direction, a ReLU O(tol^-1/2) and the step function O(1/tol).

    >>> network = shallow_network("exp(x)*cos(3*x)", on={"x": (-1, 1)}, tol=1e-6, activation="tanh")
    >>> network.depth, network.width < 50, network.certificate.upper <= 1e-6
    (1, True, True)
    """
    f, progress, sigma = read_few_variables(target, on), progress or silent, read_activation(activation)
    layers = whole_number(depth, "depth", 1, limits.NETWORK_DEPTH - 1)
    progress("Bounding the smoothness of the target")

    def attempt(budget: float) -> tuple[Recipe, Proved]:
        for settings, arrays, size in _plans(
            f, sigma, budget * (1 if _is_kinked(sigma) or layers == 1 else 0.6), progress
        ):
            settings |= {"activation": [sigma.name, sigma.parameter], "depth": layers}
            if layers > 1 and sigma.name != "heaviside":
                carriers = Carrier.candidates(sigma, 2 * (size + budget))
                settings["scale"] = min(carriers, key=lambda c: sum(c.errors(size + budget, layers - 1))).scale
            recipe = Recipe("shallow", settings, arrays)
            proved = prove(f, recipe, progress)
            # A larger error means that the fit's own points missed something, and more neurons come with more points.
            if proved.approximation <= budget or proved.rounding > budget / 2 or "samples" not in settings:
                return recipe, proved
        raise AssertionError("the plans end with a refusal")

    return within(f, tol, attempt)


def _is_kinked(sigma: Activation) -> bool:
    return sigma.negative_slope is not None or sigma.name == "heaviside"


def _plans(f: Target, sigma: Activation, budget: float, progress: Progress) -> Iterator[_Plan]:
    kinked = _is_kinked(sigma)
    if kinked and len(f.box) == 1:
        arrays = tabulated.plan_line(f, sigma, budget)
        yield {}, arrays, float(np.abs(arrays["values"]).max())
        return
    require_smoothness(f)
    goal, unseen = (0.4, 0.2) if kinked else (0.5, 0.35)  # shares of the budget; the rest is for hinges, or to spare
    plan_samples(f, None, unseen * budget)  # refuses at once if no fit could be proved
    best, stalled, goal = math.inf, 0, goal * budget
    for ridges, directions, error in fits(f, None if kinked else sigma, goal, progress):
        stalled = stalled + 1 if best / 2 < error < 2.0**-30 * np.abs(ridges.outer).sum() else 0
        best = min(best, error)
        if error <= goal or stalled > 2:
            samples = plan_samples(f, ridges, unseen * max(budget, 2 * error, ridges.rounding))
            size = float(
                np.abs(ridges(np.random.default_rng(0).uniform(f.box.lower, f.box.upper, (4096, len(f.box))))).max()
            )
            settings: dict[str, Any] = {"samples": list(samples.cells), "points": samples.n}
            if kinked:
                more, arrays = tabulated.plan_profiles(
                    ridges, directions, sigma, max(0.8 * budget - 1.5 * error, 0.2 * budget)
                )
                yield settings | more, arrays, size
            else:
                arrays = {"inner": ridges.inner, "biases": ridges.biases, "outer": ridges.outer}
                yield settings | {"constant": ridges.constant}, arrays, size
    reached = f"; the best fit erred by {format_up(best, 2)}" if math.isfinite(best) else ""
    raise ToleranceError(
        f"no sum of up to {MOST_NEURONS:,} ridge functions is proved to be close enough{reached}; "
        "raise the tolerance or choose another method"
    )


def prove(f: Target, recipe: Recipe, progress: Progress) -> Proved:
    sigma, settings, arrays = stored_activation(recipe), recipe.settings, recipe.arrays
    layers = whole_number(settings["depth"], "depth", 1, limits.NETWORK_DEPTH - 1)
    caveats: tuple[str, ...] = ()
    if _is_kinked(sigma) and len(f.box) == 1:
        hidden, approximation, size = tabulated.prove_line(f, sigma, recipe)
        noise = 0.0
    else:
        samples = Samples(
            f.box, read_counts(settings["samples"], "samples", f.box), whole_number(settings["points"], "n", 2, 8)
        )
        if _is_kinked(sigma):
            ridges, (hidden, error) = (
                tabulated.stored_cosines(f.box, recipe),
                tabulated.prove_profiles(f.box, sigma, recipe),
            )
        else:
            ridges = Ridges(
                f.box, sigma, arrays["inner"], arrays["biases"], arrays["outer"], float(settings["constant"])
            )
            hidden, error = Hidden(ridges.inner, ridges.biases, ridges.outer, ridges.constant, ridges.rounding), 0.0
        approximation, noise, size = distance(f, ridges, samples, progress)
        approximation, size = approximation + error, size + error
        caveats = (allowance_caveat("cos" if ridges.sigma is None else sigma.name),)
    network, errors = _deepened(hidden, sigma, layers, settings.get("scale"), (size + hidden.rounding) * SAFETY)
    source = "Theorem 3.8" if layers == 1 else "Corollary 3.17"
    return Proved(
        network,
        (approximation + errors[0]) * SAFETY,
        (noise + hidden.rounding + errors[1]) * SAFETY,
        f"{len(hidden.outer)} neurons of {sigma} in the first layer (Petersen and Zech, {source})",
        caveats,
    )


def _deepened(
    hidden: Hidden, sigma: Activation, layers: int, scale: Any, size: float
) -> tuple[Network, tuple[float, float]]:
    """The network, and the approximation and rounding that the further layers add."""
    first, n = (hidden.inner, hidden.biases), len(hidden.outer)
    if layers == 1 or sigma.name == "heaviside":  # a step cannot carry a number, but it copies a 0 or a 1 exactly
        require_size(hidden.inner.size + 2 * n * layers)
        copies = [(sparse.eye_array(n, format="csr"), np.full(n, -0.5))] * (layers - 1)
        return Network.from_arrays([first, *copies, (hidden.outer[None], [hidden.constant])], sigma), (0.0, 0.0)
    carrier = Carrier(sigma, float(scale))
    (weight, bias), between, last = carrier.lines()
    if np.abs(hidden.outer[hidden.outer != 0]).min(initial=1.0) * weight < 1e-290:
        raise LimitError("the target is too small for float64 to carry it through more layers; scale it up")
    entry = hidden.outer[None] * weight, [hidden.constant * weight + bias]
    rest = [([[w]], [b]) for w, b in [*[between] * (layers - 2), last]]
    return Network.from_arrays([first, entry, *rest], sigma), carrier.errors(size, layers - 1, n)
