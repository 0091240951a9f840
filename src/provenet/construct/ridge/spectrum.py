"""A target as an average of waves, in plain floats: what Maurey's sampling draws from. Nothing here is proved."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from flint import arb
from numpy.polynomial.chebyshev import chebpts1

from provenet.construct.ridge.packets import Packet, Polynomial
from provenet.construct.targets.target import Target
from provenet.core.errors import LimitError
from provenet.numerics.array_types import Floats
from provenet.numerics.chebyshev import along_each_axis, tensor_points

# For each number of variables, the highest frequency of a numerical transform, in half periods across the box.
_HIGHEST = {1: 256, 2: 48, 3: 16}

# An extension may have a constant larger by this much for each unit that it comes closer to the target.
_WORTH = 100


@dataclass(frozen=True)
class Spectrum:
    """With y the input less the box's centre, f = affine . (y, 1) + the sum of amplitudes_j E cos(wave . (y, 1)).

    The wave is waves_j, plus g @ spreads[j] for a standard normal vector g if there is such an entry.
    """

    affine: Floats
    amplitudes: Floats
    waves: Floats
    spreads: dict[int, Floats] = field(default_factory=dict)

    def moments(self, order: int) -> Floats:
        """Each term's share of the Barron constant: its amplitude times the mean of |frequency|^order."""
        moments = np.linalg.norm(self.waves[:, :-1], axis=1) ** order
        for j, spread in self.spreads.items():
            moments[j] = _gaussian_moment(self.waves[j, :-1], spread[:, :-1], order)
        return np.abs(self.amplitudes) * moments

    def jet(self) -> Floats:
        """The gradient at the centre, and then the value."""
        phasors = self.amplitudes * np.exp(1j * self.waves[:, -1])
        frequencies = self.waves[:, :-1].astype(complex)
        for j, spread in self.spreads.items():
            phasors[j] *= np.exp(-spread[:, -1] @ spread[:, -1] / 2)
            frequencies[j] += 1j * spread[:, -1] @ spread[:, :-1]
        return self.affine + np.append(1j * phasors @ frequencies, phasors.sum()).real

    def draw(self, count: int, order: int, generator: np.random.Generator) -> Floats:
        """Waves with a density in proportion to |frequency|^order times the spectrum, all of positive amplitude."""
        moments = self.moments(order)
        chosen = generator.choice(len(moments), count, p=moments / moments.sum())
        waves = self.waves[chosen]
        for j in self.spreads.keys() & set(chosen.tolist()):
            waves[chosen == j] = _tilted(self.waves[j], self.spreads[j], int((chosen == j).sum()), order, generator)
        waves[:, -1] += np.pi * (self.amplitudes[chosen] < 0)
        return waves


def _gaussian_moment(mean: Floats, spread: Floats, order: int) -> float:
    square = float(mean @ mean + (spread**2).sum())
    if order == 2:
        return square
    # |w| is the integral of (1 - exp(-t |w|^2)) t^(-3/2) / (2 sqrt(pi)), and a Gaussian's mean of that is known.
    _, sizes, axes = np.linalg.svd(spread, full_matrices=False)
    along, t = (axes @ mean) ** 2, np.exp(np.arange(-60, 60, 0.25)) / square
    stretch = 2 * t[:, None] * sizes**2
    exponent = np.log1p(stretch).sum(axis=1) / 2 + t * (max(mean @ mean - along.sum(), 0) + (1 / (1 + stretch)) @ along)
    return float(-np.expm1(-exponent) @ t**-0.5) * 0.25 / (2 * np.sqrt(np.pi))


def _tilted(wave: Floats, spread: Floats, count: int, order: int, generator: np.random.Generator) -> Floats:
    """Rejection sampling, under a cap that a frequency passes with probability e^-40."""
    cap = np.linalg.norm(wave[:-1]) + np.linalg.norm(spread[:, :-1]) + 9 * np.linalg.norm(spread[:, :-1], 2)
    kept = np.empty((0, len(wave)))
    while len(kept) < count:
        tried = wave + generator.normal(size=(2 * count + 256, len(spread))) @ spread
        chances = (np.linalg.norm(tried[:, :-1], axis=1) / cap) ** order
        kept = np.vstack([kept, tried[generator.random(len(tried)) < chances]])
    return kept[:count]


def from_packets(affine: Polynomial, packets: list[Packet], centre: Floats) -> Spectrum:
    def row(form: Polynomial) -> Floats:
        entries = np.zeros(len(centre) + 1)
        for monomial, value in form.items():
            entries[monomial[0] if monomial else -1] = float(arb(value))
        entries[-1] += entries[:-1] @ centre
        return entries

    waves = np.array([row(packet.wave) for packet in packets]).reshape(-1, len(centre) + 1)
    spreads = {j: np.array([*map(row, packet.squares)]) for j, packet in enumerate(packets) if packet.squares}
    return Spectrum(row(affine), np.array([float(packet.amplitude) for packet in packets]), waves, spreads)


def from_samples(f: Target) -> Spectrum:
    """The Fourier series of a smooth periodic extension of f to a box twice as long, from values inside the box alone.

    Along each axis the extension is a smoothing spline: least squares with a penalty on the third derivative. The
    penalty is chosen among a few, since following a rough target too closely makes the constant explode.
    """
    d = len(f.box)
    if d not in _HIGHEST:
        raise LimitError(
            f"in more than {max(_HIGHEST)} variables the Fourier transform must be known: write the target as a sum "
            "of products of Gaussians such as exp(-x^2 - y^2) and of sines or cosines of affine functions"
        )
    lower, upper = np.array(f.box.lower), np.array(f.box.upper)
    centre, half = lower / 2 + upper / 2, upper / 2 - lower / 2
    k, t = np.arange(-_HIGHEST[d], _HIGHEST[d] + 1) * np.pi / 2, chebpts1(3 * _HIGHEST[d])
    points = tensor_points([t] * d)
    values, _ = f.values(np.clip(centre + half * points, lower, upper))
    plane = np.linalg.lstsq(design := np.column_stack([points, np.ones(len(points))]), values, rcond=None)[0]

    rest, size = (values - design @ plane).reshape((len(t),) * d), np.linalg.norm(tensor_points([k] * d), axis=1)
    basis, damping = np.exp(1j * np.outer(t, k)), (1 + k**2) ** -1.5
    left, sizes, right = np.linalg.svd(basis * damping, full_matrices=False)

    def cost(series: Any) -> float:
        return float(np.abs(series).ravel() @ size + _WORTH * np.abs(along_each_axis([basis] * d, series) - rest).max())

    filters = (sizes / (sizes**2 + len(t) * 10.0**-exponent) for exponent in range(4, 19, 2))
    solvers = (damping[:, None] * (right.conj().T * each) @ left.conj().T for each in filters)
    series = min((along_each_axis([solver] * d, rest) for solver in solvers), key=cost)
    waves = np.column_stack([tensor_points([k] * d) / half, np.angle(series).ravel()])
    return Spectrum(plane / np.append(half, 1), np.abs(series).ravel(), waves)
