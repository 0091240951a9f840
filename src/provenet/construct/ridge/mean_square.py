"""A confidence interval for the mean square error of a network (Maurer and Pontil's empirical Bernstein bound)."""

import math
from dataclasses import dataclass

import numpy as np

from provenet.construct.ridge.one_layer import library_caveats, range_and_rounding
from provenet.construct.targets.target import Target
from provenet.construct.targets.variation import value_range, values_near
from provenet.core.box import Box
from provenet.core.certificate import Certificate
from provenet.formats.stored import weights_hash
from provenet.network import Network
from provenet.network.evaluate.by_layers import evaluate_by_layers
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import TINY, gamma

_POINTS_AT_ONCE = 1 << 14
_MARGIN = 1 + 1e-6  # for the rounding of sums of up to 2^30 nonnegative terms


@dataclass(frozen=True)
class Uniform:
    """The uniform distribution on a box, or on the largest ball at its centre."""

    box: Box
    ball: bool

    @property
    def centre(self) -> Floats:
        return np.array(self.box.lower) / 2 + np.array(self.box.upper) / 2

    @property
    def radius(self) -> float:
        half = np.array(self.box.upper) / 2 - np.array(self.box.lower) / 2
        return float(half.min()) if self.ball else math.hypot(*half)

    @property
    def drift(self) -> Floats:
        """How far along each axis a drawn float can be from the uniform real point that it stands for."""
        return 4 * gamma(len(self.box) + 2) * np.maximum(np.abs(self.box.lower), np.abs(self.box.upper)) + TINY

    def draw(self, count: int, generator: np.random.Generator) -> Floats:
        d = len(self.box)
        if self.ball:
            # The first d coordinates of a uniform point on the sphere in d + 2 dimensions.
            g = generator.normal(size=(count, d + 2))
            x = self.centre + self.radius * g[:, :d] / np.linalg.norm(g, axis=1, keepdims=True)
        else:
            x = generator.uniform(self.box.lower, self.box.upper, (count, d))
        return np.clip(x, self.box.lower, self.box.upper)


def mean_square_error(network: Network, f: Target, measure: Uniform, n: int, confidence: float) -> Certificate:
    """The weights' hash seeds the n points. So `check` draws them again, and no network can be fitted to them."""
    generator = np.random.default_rng(int(weights_hash(network), 16))
    (least, most, rounding), (low, high) = range_and_rounding(network, f.box), value_range(f)
    reach = max(most - low, high - least)
    squares, noise, enclosed = np.empty(n), 0.0, values_near(f, measure.drift)
    for start in range(0, n, _POINTS_AT_ONCE):
        x = measure.draw(min(_POINTS_AT_ONCE, n - start), generator)
        values, radii = enclosed(x)
        squares[start : start + len(x)] = (evaluate_by_layers(network, x)[:, 0] - values) ** 2
        noise = max(noise, float(radii.max()))

    logarithm, mean = math.log(4 / (1 - confidence)), float(squares.mean())
    # Each square is this close to the exact one, and the exact one to that of any other float64 evaluation.
    # The drift moves the network by no more than four times its rounding.
    square_error = (noise + 6 * rounding) * (2 * reach + noise + 6 * rounding) + 2.0**-40 * reach**2
    deviation = _deviation(squares) + 2 * square_error
    half_width = (
        deviation * math.sqrt(2 * logarithm / n) + 7 * reach**2 * logarithm / (3 * (n - 1)) + square_error + TINY
    )
    where = "the largest ball in the box" if measure.ball else "the box"
    return Certificate(
        quantity=f"mean of (network - f)^2 over {where}, where f = {f.name}",
        lower=max(mean / _MARGIN - half_width * _MARGIN, 0.0),
        upper=min(mean + half_width, reach**2 + TINY) * _MARGIN,
        basis="probabilistic",
        domain=f.box,
        assumptions=(
            f"holds with confidence {confidence!r}, if NumPy's generator gives independent uniform points",
            *f.assumptions,
            *library_caveats(network),
        ),
        method=f"the empirical Bernstein bound on {n:,} fresh points, whose mean is {mean:.3g}",
    )


def _deviation(values: Floats) -> float:
    scale = float(values.max()) or 1.0  # so that no square overflows or vanishes
    return scale * float((values / scale).std(ddof=1))
