"""The mean of |f - g|^2 for two networks in exact arithmetic: over given rows, or over a distribution on a box."""

import math

import numpy as np

from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.propagation import bound_outputs
from provenet.construct.ridge.mean_square import Uniform
from provenet.core.box import Box
from provenet.core.certificate import Certificate
from provenet.core.errors import LimitError
from provenet.core.progress import Progress
from provenet.graph.builder import graph_of
from provenet.graph.composition import difference
from provenet.network import Network
from provenet.network.calculus.lowering import without_pooling
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY, TINY, gamma
from provenet.numerics.spans import Spans

_VALUES_AT_ONCE = 1 << 17
_MARGIN = 1 + 1e-6  # for the rounding of sums of up to 2^30 nonnegative terms
_SQUARE = "mean of |network - original|^2"


def mean_on_rows(f: Network, g: Network, rows: Floats, progress: Progress) -> tuple[Certificate, float]:
    """An enclosure, and its middle."""
    low, high = _squares(f, g, rows, np.zeros(f.inputs), progress)
    certificate = Certificate(
        quantity=f"{_SQUARE} over the {len(rows):,} given rows, in exact arithmetic",
        lower=max(float(low.mean()) / _MARGIN - TINY, 0.0),
        upper=float(high.mean()) * _MARGIN + TINY,
        basis="proved",
        method="intervals at each row",
    )
    return certificate, float(low.mean() + high.mean()) / 2


def mean_over_distribution(
    f: Network,
    g: Network,
    box: Box,
    points: int | Floats,
    confidence: float,
    random: np.random.Generator,
    progress: Progress,
) -> tuple[Certificate, float]:
    """The empirical Bernstein bound and the sample's mean: from so many uniform points, or from held-out rows."""
    if isinstance(points, int):
        uniform, step = Uniform(box, ball=False), max(1, 2**22 // f.inputs)
        batches = (uniform.draw(min(step, points - start), random) for start in range(0, points, step))
        low, high = np.hstack([_squares(f, g, x, uniform.drift, progress) for x in batches])
        where, given = "the box", "NumPy's generator gives independent uniform points"
    else:
        low, high = _squares(f, g, points, np.zeros(f.inputs), progress)
        where, given = (
            "new rows",
            "the rows are independent draws from a distribution on the box, unseen by the original",
        )
    progress("Bounding the difference on the box")
    n, most, logarithm = len(low), _greatest_square(f, g, box), math.log(4 / (1 - confidence))
    # The deviation is a seminorm, so that of the true squares is within the intervals' widths of that of their ends.
    scale = float(high.max())
    deviation = scale * float((high / scale).std(ddof=1)) + 2 * float((high - low).max()) + 2.0**-40 * scale
    half_width = (deviation * math.sqrt(2 * logarithm / n) + 7 * most * logarithm / (3 * (n - 1))) * _MARGIN + TINY
    mean = float(low.mean() + high.mean()) / 2
    certificate = Certificate(
        quantity=f"{_SQUARE} over {where}, in exact arithmetic",
        lower=max(float(low.mean()) / _MARGIN - half_width, 0.0),
        upper=min(float(high.mean()) * _MARGIN + half_width, most),
        basis="probabilistic",
        domain=box,
        assumptions=(f"holds with confidence {confidence!r}, if {given}",),
        method=f"the empirical Bernstein bound on {n:,} fresh points, whose mean is {mean:.3g}",
    )
    return certificate, mean


def _greatest_square(f: Network, g: Network, box: Box) -> float:
    graph, unit = difference(graph_of(f), graph_of(g)), np.eye(f.outputs)
    domains, zeros = Domains(np.array([box.lower]), np.array([box.upper])), np.zeros(2 * f.outputs)
    with np.errstate(all="ignore"):
        ends = bound_outputs(graph, domains, np.vstack([unit, -unit]), zeros.astype(int), zeros, steps=0)
        most = float(np.square(np.abs(ends).reshape(2, -1).max(axis=0)).sum()) * _MARGIN + TINY
    return most if most < math.inf else math.inf


def _squares(f: Network, g: Network, x: Floats, drift: Floats, progress: Progress) -> Floats:
    """Lower and upper bounds on |f - g|^2 within `drift` of each point, as two rows."""
    networks = [without_pooling(each) for each in (f, g)]
    magnitudes = [[layer.weight.abs() for layer in each.layers] for each in networks]
    squares, step = np.empty((2, len(x))), max(16, _VALUES_AT_ONCE // max(f.width, f.inputs))

    def outputs(which: int, centre: Floats) -> Spans:
        radius = np.broadcast_to(drift, centre.shape)
        for layer, magnitude in zip(networks[which].layers, magnitudes[which], strict=True):
            share, z = gamma(layer.inputs + 4), layer.weight.apply(centre) + layer.bias
            radius = (magnitude.apply(radius + share * np.abs(centre)) + share * np.abs(layer.bias)) * _MARGIN + TINY
            # The four spare roundings of `share` cover the two sums below.
            low, high = layer.activation.operator.value_range(z - radius, z + radius)
            if layer.identity.any():
                low, high = np.where(layer.identity, z - radius, low), np.where(layer.identity, z + radius, high)
            centre, radius = low, (high - low) * SAFETY
        return Spans(low, high)

    with np.errstate(all="ignore"):
        for start in range(0, len(x), step):
            progress(f"Comparing the networks: point {start:,} of {len(x):,}")
            gap = abs(outputs(0, x[start : start + step]) - outputs(1, x[start : start + step]))
            squares[:, start : start + step] = np.square([gap.low, gap.high]).sum(axis=2)
    if not squares.max() < 1e150:
        raise LimitError("the networks' values pass the limit of 1e75; rescale them or their inputs")
    return np.array([np.maximum(squares[0] / _MARGIN - TINY, 0), squares[1] * _MARGIN + TINY])
