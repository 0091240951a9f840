"""The check that an imported model agrees with its source at a few points."""

from collections.abc import Callable

import numpy as np

from provenet.core.errors import FileFormatError
from provenet.network import Layer, MaxPool, Network
from provenet.network.graph_model import GraphModel
from provenet.network.origin import Step, run_steps
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import TINY

Disturbance = Callable[[Floats], Floats]
# The source's outputs at the points. It applies the disturbance to its inputs, and to whatever else it can.
Source = Callable[[Floats, Disturbance], Floats]

_SCALES = (1.0, 0.1, 10.0, 1.0)


def require_agreement(
    network: Network | GraphModel,
    source: Source,
    *,
    precision: float = 1e-10,
    tiny: float = TINY,
    batch: int = 1,
) -> None:
    """Refuse a network that is off by more than relative errors of `precision` in either computation explain.

    The source underflows below `tiny`, and gets a multiple of `batch` points.
    """
    rng = np.random.default_rng(0)
    count = -(-len(_SCALES) // batch) * batch
    points = rng.normal(size=(count, network.inputs)) * np.resize(_SCALES, (count, 1))
    points[-1] = np.abs(points[-1]) % 1
    points = points.astype(np.float32).astype(np.float64)
    if isinstance(network, GraphModel):
        steps = network.origin.steps
    else:
        steps = tuple(Step(layer, (index - 1,)) for index, layer in enumerate(network.layers))
    precision = max([precision, *(_foreign_precision(_function(step)) for step in steps)])

    def disturb(values: Floats) -> Floats:
        return values * (1 + precision * rng.uniform(-1, 1, np.shape(values)))

    def evaluate(change: Disturbance) -> Floats:
        def apply(step: Step, read: Floats) -> Floats:
            x = step.apply(change(read))
            return x + (change(np.ones_like(x)) - 1) if getattr(_function(step), "foreign_cancels", False) else x

        return run_steps(steps, points, apply)

    with np.errstate(all="ignore"):
        expected, found = source(points, np.asarray), evaluate(np.asarray)
        if expected.shape != found.shape:
            raise FileFormatError(f"its import has {found.shape[1]} outputs for the source's {expected.shape[1]}")
        # Where an operator has left its domain, the two may spread NaN differently.
        usable = np.isfinite(expected) & (np.isfinite(found) | np.isfinite(expected).all(axis=1, keepdims=True))
        if not usable.any() and not (isinstance(network, GraphModel) and network.obstacles):
            raise FileFormatError("it gives no finite output at the points where its import is checked")
        errors = _largest(found - expected, usable)
        allowed = precision * _largest(expected, usable) + tiny
        # Where large terms cancel, the outputs say nothing of the rounding; how far a disturbance moves them does.
        for _ in range(4):
            if not (errors <= allowed).all():
                moved = np.abs(source(points, disturb) - expected) + np.abs(evaluate(disturb) - found)
                allowed = np.fmax(allowed, 10 * _largest(moved, usable))
    if not (errors <= allowed).all():
        raise FileFormatError(
            f"its import failed the self-check: the network differs from the source by {np.max(errors):.3g}"
        )


def _function(step: Step) -> object:
    rule = step.rule
    return rule.activation.operator if isinstance(rule, Layer) and not isinstance(rule, MaxPool) else rule


def _foreign_precision(function: object) -> float:
    """Exporters spell GELU with constants in float32."""
    return 1e-6 if getattr(function, "name", "") == "gelu_tanh" else getattr(function, "foreign_precision", 0.0)


def _largest(values: Floats, usable: np.ndarray) -> Floats:
    return np.abs(np.where(usable, values, 0)).max(axis=1)
