"""A network on boxes: a polynomial that is close to it, the curvature of that, and what rounding adds."""

from functools import cache
from typing import NamedTuple

import numpy as np

from provenet.analyze.bounds.network_models import batch_for, network_models
from provenet.core.proof import Precision
from provenet.fit.proof.rounding import RoundingErrors
from provenet.fit.tables.cells import Curvature
from provenet.network import Network
from provenet.network.evaluate.by_layers import evaluate_by_layers
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY, TINY
from provenet.numerics.taylor.basis import Basis, basis_for, weighted
from provenet.numerics.taylor.model import TaylorModel, centre_and_radius

# This share of a Hessian's entries covers the rounding of the few sums and products in which they are used.
_HESSIAN_ROUNDING = 1e-12


class OnBoxes(NamedTuple):
    """With a row for each box and a column for each output.

    The exact network is within `remainder` of the polynomial. Evaluating it adds at most `ours` in float64, and
    `theirs` in its own precision.
    """

    curvature: Curvature
    remainder: Floats
    ours: Floats
    theirs: Floats


class Enclosure:
    def __init__(self, network: Network, precision: Precision) -> None:
        self._network, self._ours = network, RoundingErrors(network, "float64")
        self._theirs = self._ours if precision == "float64" else RoundingErrors(network, precision)
        self._basis = basis_for(network.inputs, 4 if network.inputs <= 6 else 3)

    @property
    def cost(self) -> int:
        """About proportional to the time that a box takes."""
        return (len(self._basis) + 10) * (sum(layer.outputs for layer in self._network.layers) + 4)

    def on(self, lower: Floats, upper: Floats) -> OnBoxes:
        step, parts = 2 * batch_for(self._network), []
        for start in range(0, len(lower), step):
            models = network_models(self._network, lower[start:][:step], upper[start:][:step], self._basis.order)
            ours = self._ours.on_cells(models).T
            theirs = ours if self._theirs is self._ours else self._theirs.on_cells(models).T
            parts.append((*_derivatives(models.outputs), models.outputs.remainder.T, ours, theirs))
        hessian, spread, slopes, *rest = map(np.concatenate, zip(*parts, strict=True))
        # An input that is constant has no extent in any cell, so its radius does not matter.
        radius = centre_and_radius(lower, upper)[1]
        return OnBoxes(Curvature(np.where(radius > 0, radius, 1.0), hessian, spread, slopes), *rest)


def evaluate(network: Network, points: Floats) -> Floats:
    """In float64, on points along the last axis."""
    return evaluate_by_layers(network, points.reshape(-1, network.inputs)).reshape(*points.shape[:-1], network.outputs)


def _derivatives(model: TaylorModel) -> tuple[Floats, Floats, Floats]:
    """The Hessian of the polynomial at the centre, how far it can be from that, and a bound on the gradient."""
    basis, factors = model.basis, _second_derivatives(model.basis)
    hessian = weighted(factors * (basis.degrees == 2), model.coefficients)
    spread = weighted(factors * (basis.degrees > 2), model.magnitudes) * SAFETY + _HESSIAN_ROUNDING * np.abs(hessian)
    slopes = weighted(1.0 * basis.exponents.T, model.magnitudes) * SAFETY + TINY
    return hessian.T, spread.T + TINY, slopes.T


@cache
def _second_derivatives(basis: Basis) -> Floats:
    """The factor that each monomial gets from the derivative by each two variables."""
    powers = basis.exponents.T
    return np.asarray(powers[:, None] * (powers - np.eye(basis.variables)[:, :, None]))
