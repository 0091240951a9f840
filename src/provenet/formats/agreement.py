"""The check that an imported network agrees with its source at a few points."""

from collections.abc import Callable

import numpy as np

from provenet.core.errors import FileFormatError
from provenet.network import MaxPool, Network
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import TINY

Disturbance = Callable[[Floats], Floats]
# The source's outputs at the points. It applies the disturbance to its inputs, and to whatever else it can.
Source = Callable[[Floats, Disturbance], Floats]

_SCALES = (1.0, 0.1, 10.0, 1.0)


def require_agreement(
    network: Network,
    source: Source,
    *,
    precision: float = 1e-10,
    tiny: float = TINY,
    batch: int = 1,
    finish: Callable[[Floats], Floats] = np.asarray,
) -> None:
    """Refuse a network that is off by more than relative errors of `precision` in either computation explain.

    The source underflows below `tiny`, and gets a multiple of `batch` points. `finish` is a last stage of it that the
    network leaves out.
    """
    rng = np.random.default_rng(0)
    count = -(-len(_SCALES) // batch) * batch
    points = rng.normal(size=(count, network.inputs)) * np.resize(_SCALES, (count, 1))
    points[-1] = np.abs(points[-1]) % 1
    points = points.astype(np.float32).astype(np.float64)
    operators = [layer.activation.operator for layer in network.layers if not isinstance(layer, MaxPool)]
    precision = max([precision, *(each.foreign_precision for each in operators)])

    def disturb(values: Floats) -> Floats:
        return values * (1 + precision * rng.uniform(-1, 1, np.shape(values)))

    def evaluate(change: Disturbance) -> Floats:
        x = points
        for layer in network.layers:
            x = layer.apply(change(x))
            if not isinstance(layer, MaxPool) and layer.activation.operator.foreign_cancels:
                x = x + (change(np.ones_like(x)) - 1)
        return finish(x)

    with np.errstate(all="ignore"):
        expected, found = source(points, np.asarray), evaluate(np.asarray)
        if expected.shape != found.shape:
            raise FileFormatError(f"its import has {found.shape[1]} outputs for the source's {expected.shape[1]}")
        usable = np.isfinite(expected)
        if not usable.any():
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


def _largest(values: Floats, usable: np.ndarray) -> Floats:
    return np.abs(np.where(usable, values, 0)).max(axis=1)
