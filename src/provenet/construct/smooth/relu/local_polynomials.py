"""For each node of a mesh, a polynomial of total degree k that follows the target on the support of the node's hat."""

import math
from typing import NamedTuple

import numpy as np

from provenet.construct.smooth.recipe import require_storable
from provenet.construct.smooth.relu.hats import Hats
from provenet.construct.targets.target import FormulaTarget, Index, Target, enclose_on, indices
from provenet.core.box import Box
from provenet.core.errors import LimitError
from provenet.numerics.array_types import Floats
from provenet.numerics.chebyshev import (
    along_each_axis,
    by_cell,
    chebyshev_nodes,
    chebyshev_transform,
    lebesgue,
    tensor_points,
)
from provenet.numerics.rounding import SAFETY, TINY, exact, gamma, nearest

_MOST_SAMPLES = 20_000_000


class Local(NamedTuple):
    """One row for each monomial in z = (x - centre) / radius and one column for each node; an error for each entry."""

    coefficients: Floats
    errors: Floats
    centres: list[Floats]
    radii: list[Floats]
    noise: float


def monomials(variables: int, order: int) -> list[Index]:
    return [index for degree in range(order + 1) for index in indices(variables, degree)]


def frame(box: Box) -> list[tuple[float, float]]:
    """For each axis, floats such that y = (x - middle) / half lies in [-1, 1]."""
    middles = [low / 2 + high / 2 for low, high in zip(box.lower, box.upper, strict=True)]
    return [
        (middle, math.nextafter(max(middle - low, high - middle), math.inf))
        for low, middle, high in zip(box.lower, middles, box.upper, strict=True)
    ]


def blending_error(f: Target, order: int, steps: list[float]) -> float:
    """How far the sum of hat times local polynomial is from f.

    Taylor polynomials sit at the nodes, where the hats are largest: the mean of (|x_i - node_i| / h_i)^p under the hats
    is at most max(2^-p, 1/8). A callable's polynomials come from a projection, whose norm multiplies the remainder.
    """
    remainder = f.remainder(order, steps)
    if not isinstance(f, FormulaTarget):
        return remainder * (1 + _projection_norm(len(f.box), order)) * SAFETY
    moduli = [f.modulus(index) for index in indices(len(f.box), order)]
    exponent = min((modulus.exponent for modulus in moduli if modulus is not None), default=0.0)
    return remainder * max(2.0 ** -(order + exponent), 1 / 8) * SAFETY


@np.errstate(over="ignore", invalid="ignore")
def global_coefficients(f: Target, hats: Hats, order: int) -> tuple[Floats, float]:
    """The local polynomials in the variable y of `frame`, and how far rounding can have moved one on its support."""
    local = _taylor(f, hats, order) if isinstance(f, FormulaTarget) else _projected(f, hats, order)
    powers = monomials(len(f.box), order)
    row = {index: place for place, index in enumerate(powers)}
    sides = list(zip(frame(f.box), local.centres, local.radii, strict=True))
    slopes = tensor_points([half / radius for (_, half), _, radius in sides]).T
    offsets = tensor_points([(middle - centre) / radius for (middle, _), centre, radius in sides]).T

    result, moved = np.zeros_like(local.coefficients), np.zeros(local.coefficients.shape[1])
    for beta, coefficient, error in zip(powers, local.coefficients, local.errors, strict=True):
        terms, reach = {(0,) * len(beta): coefficient}, np.ones_like(moved)
        for axis in (axis for axis, power in enumerate(beta) for _ in range(power)):  # times z = slope y + offset
            product: dict[Index, Floats] = {alpha: term * offsets[axis] for alpha, term in terms.items()}
            for alpha, term in terms.items():
                higher = (*alpha[:axis], alpha[axis] + 1, *alpha[axis + 1 :])
                product[higher] = product.get(higher, 0.0) + term * slopes[axis]
            terms, reach = product, reach * (slopes[axis] + np.abs(offsets[axis]))
        for alpha, term in terms.items():
            result[row[alpha]] += term
        moved += (error + gamma(4 * order + len(powers)) * np.abs(coefficient) + TINY) * reach
    require_storable(result)
    return result, (float(moved.max()) + local.noise) * SAFETY


def _taylor(f: FormulaTarget, hats: Hats, order: int) -> Local:
    points, rows = tensor_points(hats.axes), []
    for index in monomials(len(f.box), order):
        expression = f.derivative(index)
        if expression is None:
            raise ValueError("the formula has no such derivative")
        centres, radii = enclose_on(expression, points, points)
        factors = (exact(step) ** power / math.factorial(power) for step, power in zip(hats.steps, index, strict=True))
        scale = nearest(math.prod(factors))
        size = np.abs(centres) + radii
        rows.append((centres * scale, (radii + gamma(3) * size) * scale + size * TINY))
    coefficients, errors = np.stack(rows, axis=1)
    radii_of_axes = [np.full(len(nodes), step) for nodes, step in zip(hats.axes, hats.steps, strict=True)]
    return Local(coefficients, errors, list(hats.axes), radii_of_axes, 0.0)


def _projection_norm(variables: int, order: int) -> float:
    sizes = np.abs(chebyshev_transform(order + 1)).sum(axis=1) * SAFETY
    return float(sum(math.prod(sizes[power] for power in index) for index in monomials(variables, order)))


def _projected(f: Target, hats: Hats, order: int) -> Local:
    """Interpolate at Chebyshev points of each support, and keep the Chebyshev terms of total degree up to `order`.

    That map fixes the Taylor polynomial T at the support's centre, so it errs by its norm times |f - T|.
    """
    d, n, powers = len(f.box), order + 1, monomials(len(f.box), order)
    if (samples := math.prod(n * len(nodes) for nodes in hats.axes)) > _MOST_SAMPLES:
        raise LimitError(f"the function would be called at {samples:,} points, past the limit of {_MOST_SAMPLES:,}")
    centres, radii, axes, shift = [], [], [], 0.0
    for nodes in hats.axes:
        left, right = np.append(nodes[0], nodes[:-1]), np.append(nodes[1:], nodes[-1])
        centres.append(left / 2 + right / 2)
        radii.append(np.nextafter(np.maximum(centres[-1] - left, right - centres[-1]), np.inf))
        points = centres[-1][:, None] + radii[-1][:, None] * chebyshev_nodes(n)
        axes.append(np.clip(points, left[:, None], right[:, None]).ravel())
        shift = max(shift, gamma(4) * np.abs(nodes).max() / radii[-1].min() + 2.0**-48)
    values, errors = f.values(tensor_points(axes))
    table = by_cell(values, [len(nodes) for nodes in hats.axes], n)

    transform, to_powers = chebyshev_transform(n), np.zeros((n, n))
    for degree in range(n):
        to_powers[: degree + 1, degree] = np.polynomial.chebyshev.cheb2poly(np.eye(degree + 1)[degree])
    table = along_each_axis([transform] * d, table)
    series, at = np.array([table[index] for index in powers]), np.array(powers)
    change = to_powers[at[:, None], at[None, :]].prod(axis=2)

    # The points are floats, off by `shift` in z. By Markov's inequality that moves T by `drift` times its size.
    drift, largest = d * order**2 * shift, np.abs(values).max()
    if drift * lebesgue(n) ** d > 2.0**-10:
        raise LimitError("the cells are too narrow for float64 to sample them; ask for less accuracy")
    size = 2 * lebesgue(n) ** d * (largest + errors.max() + f.remainder(order, hats.steps))
    noise = _projection_norm(d, order) * (errors.max() + drift * size + d * (n + 8) * 2.0**-50 * largest)
    noise += gamma(len(powers)) * (np.abs(change) @ np.abs(series)).sum(axis=0).max()
    return Local(change @ series, np.zeros_like(series), centres, radii, float(noise))
