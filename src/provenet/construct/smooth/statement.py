"""From a proved recipe to a network that carries its certificate."""

import math

import numpy as np

from provenet.construct.claims.theorem import TheoremClaim
from provenet.construct.smooth.recipe import Proved, Recipe, recipe_to_json
from provenet.construct.targets.target import Target
from provenet.core.certificate import Certificate
from provenet.core.errors import ProvenetError, ToleranceError
from provenet.core.printing import format_down, format_exact, format_up
from provenet.core.text import shortened
from provenet.network.evaluate.by_layers import evaluate_by_layers
from provenet.network.network import Network
from provenet.numerics.rounding import SAFETY

# A certificate states more than was proved, so that it still follows where the libraries round differently.
HEADROOM = 1 + 2.0**-6
_ROUNDING_HEADROOM = 1.25

# The search for a witness evaluates about this many weights in each of its rounds.
_WORK, _ROUNDS = 2e7, 5


def stated_parts(proved: Proved) -> tuple[float, float]:
    """The approximation and rounding errors with their headroom."""
    return _with_headroom(proved.approximation, proved.rounding)


def stated_total(approximation: float, rounding: float) -> float:
    return sum(_with_headroom(approximation, rounding)) * SAFETY


def _with_headroom(approximation: float, rounding: float) -> tuple[float, float]:
    parts = HEADROOM * approximation + rounding / 8, _ROUNDING_HEADROOM * rounding
    return parts if math.isfinite(sum(parts)) else (math.inf, math.inf)


def summary(target: Target, proved: Proved) -> list[list[str]]:
    return [["formula", shortened((proved.subject or target.name).strip(), 200)], ["method", proved.description]]


def certified(target: Target, recipe: Recipe, proved: Proved) -> Network:
    approximation, rounding = stated_parts(proved)
    if math.isinf(rounding):
        raise ToleranceError("the numbers in this network are too large for any bound on its rounding error")
    witness = _find_witness(proved.network, target)
    # Another platform's evaluation may lie on the far side of the same function.
    lower = attained(target, proved.network, witness, 2 * rounding)
    certificate = state(target, proved, approximation, rounding, witness, lower)
    if lower > certificate.upper:
        place = ", ".join(f"{name} = {format_exact(x)}" for name, x in zip(target.box.names, witness, strict=True))
        found = f"the error at {place} is {format_down(lower)}, above the bound {format_up(certificate.upper)}"
        if target.basis == "assumed":
            raise ProvenetError(f"the function is not as smooth as stated: {found} that would follow")
        raise RuntimeError(f"{found}; this is a fault in provenet")
    return TheoremClaim.save(target, recipe_to_json(recipe), proved, certificate, summary(target, proved))


def state(
    target: Target, proved: Proved, approximation: float, rounding: float, witness: tuple[float, ...], lower: float
) -> Certificate:
    # `check` compares the quantity, method and assumptions with those in a saved file, so their words must stay.
    return Certificate(
        quantity=f"sup |network - f|, where f = {proved.subject or target.name}",
        lower=lower,
        upper=float((approximation + rounding) * SAFETY),
        basis=target.basis,
        domain=target.box,
        assumptions=(*target.assumptions, *proved.caveats),
        method=f"{proved.description}, with evaluation in float64 in any order of summation",
        witness=witness,
        approximation=float(approximation),
        rounding=float(rounding),
    )


def attained(target: Target, network: Network, point: tuple[float, ...], rounding: float) -> float:
    """An error that every evaluation reaches at the point: any two are within twice the rounding of each other."""
    if any(layer.activation.operator.shape.jumps for layer in network.layers):
        return 0.0
    (value,), (radius,) = target.values(np.array([point]))
    found = abs(evaluate_by_layers(network, np.array([point]))[0, 0] - value) / SAFETY
    return max(0.0, float((found - (radius + 2 * rounding) * SAFETY) / SAFETY))


def _find_witness(network: Network, target: Target) -> tuple[float, ...]:
    generator = np.random.default_rng(0)
    lower, upper = np.array(target.inner.lower), np.array(target.inner.upper)
    shape = int(np.clip(_WORK / (network.size + 1), 16, 2048)), len(lower)
    points = lower + (upper - lower) * generator.uniform(-0.02, 1.02, shape)
    for turn in range(_ROUNDS):
        points = np.clip(points, lower, upper)
        errors = np.abs(evaluate_by_layers(network, points)[:, 0] - target.sample(points))
        best = points[np.argmax(np.nan_to_num(errors, nan=-1.0))]
        reach = (upper - lower) * 10.0 ** generator.uniform(-3 - turn, -1, (shape[0], 1))
        points = np.vstack([best, best + reach * generator.normal(size=shape)])
    return tuple(best.tolist())
