"""Lipschitz functions of one variable with cached shapes (Yarotsky 2017; Faure and Draye, Proposition 2.8).

Interpolate f on T cells. What is left on a cell is rounded, at m - 1 inner points, to one of fewer than 3^m shapes.
Each shape is stored once, and costs two weights wherever it is used.

Two sums of hats run through a shape with no jump between cells. Let U sum the hats at the right ends of the cells that
use a shape, and D those at the left ends. If these cells lie three apart, min((m - r) U, r D) is a tent with its peak
at r / m on each of them, and 0 elsewhere. These span the shapes.
"""

import math

import numpy as np
from scipy import sparse

from provenet.construct.smooth.recipe import Proved, Recipe
from provenet.construct.smooth.relu.grid import interpolation_error
from provenet.construct.smooth.relu.hats import Arrays, Hats
from provenet.construct.smooth.request import read_few_variables, require_one, require_size, unknown_smoothness, within
from provenet.construct.smooth.statement import certified
from provenet.construct.targets.target import Target, TargetSource
from provenet.core.box import Ranges
from provenet.core.errors import ProvenetError
from provenet.core.options import whole_number
from provenet.core.progress import Progress, silent
from provenet.formula.modulus import Modulus
from provenet.network.network import Network
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import SAFETY, TINY, gamma

_MOST_STEPS = 12


@proof_arithmetic()
def cached_network(
    target: TargetSource,
    /,
    on: Ranges,
    tol: float | None = None,
    *,
    cells: int | None = None,
    progress: Progress | None = None,
) -> Network:
    """Yarotsky's ReLU network of size O(1 / (tol log(1 / tol))) for a Lipschitz function of one variable.

    With Lipschitz constant 1 on [0, 1], T = `cells` and m near log_3(T) / 2, the error is at most 3 / (2 T m) and the
    size at most 10 (T + 1) + 9 m 3^m + 3. There are four hidden layers, within the depth 6 of Yarotsky's
    result. The wiring depends on the target, which is how it beats DeVore's bound.

    >>> network = cached_network("abs(sin(9*x))/9", on={"x": (0, 1)}, tol=1e-3)
    >>> network.depth, network.certificate.upper <= 1e-3
    (4, True)
    """
    require_one(tol, cells, "cells")
    f, progress = read_few_variables(target, on), progress or silent
    rise = _lipschitz(f)([f.box.upper[0] - f.box.lower[0]])

    def attempt(coarse: int, m: int) -> tuple[Recipe, Proved]:
        require_size(_size(coarse, m))
        fine, _ = _fine_values(f, Hats.on(f.box, [coarse]).axes[0], m)
        values = np.append(fine[:, 0], fine[-1, -1])
        # What is left is 2-Lipschitz, so with this unit a shape moves by -1, 0 or 1 at each step.
        unit = max(2 * rise / (coarse * m), 2.0**-44 * float(np.abs(values).max()), 1e-280)
        shapes = np.floor((fine - _lines(values, m)) / unit + 0.5)[:, 1:-1]
        recipe = Recipe("cached", {"unit": unit}, {"values": values, "shapes": shapes})
        return recipe, prove(f, recipe, progress)

    def for_budget(budget: float) -> tuple[Recipe, Proved]:
        fine = min(1.5 * rise / budget, 1e200)
        return attempt(max(1, math.ceil(fine / _steps(fine))), _steps(fine))

    if tol is not None:
        return within(f, tol, for_budget)
    coarse = whole_number(cells, "cells", 1)
    return certified(f, *attempt(coarse, _steps(coarse * _steps(coarse))))


def _steps(fine_cells: float) -> int:
    """With half the logarithm, the cache grows like the square root of the rest."""
    return min(max(2, math.ceil(math.log(max(fine_cells, 2), 3) / 2)), _MOST_STEPS)


def _size(coarse: int, m: int) -> float:
    return 10 * (coarse + 1) + 3 * m * min(3 ** (m + 1), coarse) + 3


def _lipschitz(f: Target) -> Modulus:
    if len(f.box) != 1:
        raise ProvenetError(
            f"the cached network is for functions of one variable, not {len(f.box)}; try grid or taylor"
        )
    modulus = f.modulus()
    if modulus is None or modulus.exponent < 1:
        raise unknown_smoothness(f, "a Lipschitz constant")
    return modulus


def _lines(values: Floats, m: int) -> Floats:
    share = np.arange(m + 1) / m
    return values[:-1, None] * share[::-1] + values[1:, None] * share


def _fine_values(f: Target, nodes: Floats, m: int) -> tuple[Floats, float]:
    """f at the m + 1 equally spaced points of each cell, which are not floats, and a bound on the error."""
    points = np.clip(_lines(nodes, m), nodes[0], nodes[-1])
    values, radii = f.values(points.reshape(-1, 1))
    return values.reshape(points.shape), radii.max() + _lipschitz(f)([gamma(4) * np.abs(nodes).max() + TINY])


def prove(f: Target, recipe: Recipe, progress: Progress) -> Proved:
    values, inner, unit = recipe.arrays["values"], recipe.arrays["shapes"], float(recipe.settings["unit"])
    coarse, m = len(inner), inner.shape[1] + 1
    if values.shape != (coarse + 1,) or not (unit > 0 and 2 <= m <= _MOST_STEPS and (inner == np.rint(inner)).all()):
        raise ValueError("the shapes do not fit the cells")
    if np.abs(inner).max() > 2**40:
        raise ProvenetError("the function is not as smooth as stated: its values change too fast")
    progress(f"Caching the shapes of {coarse:,} cells")
    hats, shapes = Hats.on(f.box, [coarse]), np.pad(inner, ((0, 0), (1, 1)))
    shift = float(np.abs(values).max())
    cache, mass = _cache(values, shapes, unit, shift)

    # The exact network is linear between the fine points, so it is the interpolant of f there, up to `at_nodes`.
    fine, value_error = _fine_values(f, hats.axes[0], m)
    at_nodes = np.abs(_lines(values, m) + unit * shapes - fine).max()
    value_error += gamma(8) * (shift + unit * np.abs(shapes).max() + np.abs(fine).max())
    approximation = at_nodes + interpolation_error(f, [hats.steps[0] / m])

    # U and D each copy one computed hat. Three hats are not 0, so at most six shapes and 6 m + 2 terms are in play.
    line = hats.sum_error(shift, shift)
    tents = 6 * mass * (hats.error + gamma(2) * (1 + hats.error))
    last = gamma(6 * m + 4) * (3 * shift + line + 6 * mass + tents)
    return Proved(
        Network.from_arrays([*hats.layers(), *cache]),
        approximation * SAFETY,
        (value_error + line + tents + last) * SAFETY + TINY,
        f"{coarse} cells with cached shapes of {m} steps (Faure and Draye, Proposition 2.8)",
    )


def _cache(values: Floats, shapes: Floats, unit: float, shift: float) -> tuple[Arrays, float]:
    """The layers after the hats, and the most that the terms of one shape add up to in size.

    The first neuron of each layer carries the interpolant on the coarse cells, plus `shift`.
    """
    m, used = shapes.shape[1] - 1, np.flatnonzero(shapes.any(axis=1))
    # A shape's digits and the cell's place modulo 3 name its copy. Adding 0.0 gives -0.0 the bytes of 0.0.
    copies, copy_of = np.unique(np.column_stack([shapes[used] + 0.0, used % 3]), axis=0, return_inverse=True)
    copies, count = copies[:, :-1], len(copies)
    ends = np.concatenate([copy_of.ravel(), count + copy_of.ravel()]), np.concatenate([used + 1, used])
    gather = sparse.csr_array((np.ones(2 * len(used)), ends), shape=(2 * count, len(values)))
    third = sparse.vstack([sparse.csr_array(values[None]), gather], format="csr")

    # A shape is the sum over r of -(second difference at r) ((m - r) U - relu((m - r) U - r D)). The terms in U alone
    # add up to m shape[1] U, which is the neuron for r = 0.
    bends = np.column_stack([copies[:, 1], np.diff(copies, 2, axis=1)])
    copy, r = np.nonzero(bends)
    rows = 1 + np.arange(len(r))
    places = np.concatenate([[0], rows, rows]), np.concatenate([[0], 1 + copy, 1 + count + copy])
    fourth = sparse.csr_array((np.concatenate([[1.0], m - r, -r]), places), shape=(1 + len(r), 1 + 2 * count))
    output = np.append(1.0, unit * bends[copy, r])
    arrays = [
        (third, np.append(shift, np.zeros(2 * count))),
        (fourth, np.zeros(1 + len(r))),
        (sparse.csr_array(output[None]), np.array([-shift])),
    ]
    return arrays, unit * m * float(np.abs(bends).sum(axis=1).max(initial=0))
