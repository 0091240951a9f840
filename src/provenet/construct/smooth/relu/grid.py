"""Hölder functions by linear interpolation on a uniform mesh (Petersen and Zech, Theorem 5.22)."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from provenet.construct.smooth.recipe import Proved, Recipe
from provenet.construct.smooth.relu.hats import Hats, hats_size, node_count
from provenet.construct.smooth.request import (
    choose_cells,
    read_counts,
    read_few_variables,
    require_one,
    require_size,
    unknown_smoothness,
    within,
)
from provenet.construct.smooth.statement import certified
from provenet.construct.targets.target import Target, TargetSource
from provenet.core.box import Ranges
from provenet.core.progress import Progress, silent
from provenet.network.network import Network
from provenet.numerics.chebyshev import steps_of, tensor_points
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import SAFETY


@proof_arithmetic()
def grid_network(
    target: TargetSource,
    /,
    on: Ranges,
    tol: float | None = None,
    *,
    cells: int | Sequence[int] | None = None,
    progress: Progress | None = None,
) -> Network:
    """The ReLU network that interpolates a Hölder function on a uniform simplicial mesh (Theorem 5.22).

    If |f(x) - f(y)| <= C |x - y|^s, then `cells` = M on each side of the unit cube gives an error of at most
    C (sqrt(d) / 2M)^s, which is sharp. A Hölder gradient is used too, and gives up to M^-2. The depth is
    2 + ceil(log2 d), and the size at most 8 d (M + 1)^d. Give `tol` or `cells`.

    >>> network = grid_network("sqrt(abs(x)) + y", on={"x": (-1, 1), "y": (0, 1)}, tol=0.1)
    >>> network.depth, network.certificate.basis, network.certificate.upper <= 0.1
    (3, 'proved', True)
    """
    require_one(tol, cells, "cells")
    f, progress = read_few_variables(target, on), progress or silent
    progress("Bounding the smoothness of the target")
    if math.isinf(interpolation_error(f, steps_of(f.box, [1] * len(f.box)))):
        raise unknown_smoothness(f, "a Hölder constant of the function or of its gradient")

    def attempt(counts: Sequence[int]) -> tuple[Recipe, Proved]:
        require_size(hats_size(counts) + node_count(counts))
        values, _ = f.values(tensor_points(Hats.on(f.box, counts).axes))
        recipe = Recipe("grid", {"cells": list(counts)}, {"values": values})
        return recipe, prove(f, recipe, progress)

    if tol is None:
        return certified(f, *attempt(read_counts(cells, "cells", f.box)))
    return within(f, tol, lambda budget: attempt(choose_cells(lambda h: interpolation_error(f, h), f.box, budget)))


def interpolation_error(f: Target, steps: Sequence[float]) -> float:
    """The error of linear interpolation on cells with these sides.

    The hats at x are the law of a random node v with mean x, and the mean of (v_i - x_i)^2 is at most (h_i / 2)^2.
    The error is the mean of a Taylor remainder of order 0 or 1 at v, and Jensen's inequality puts h / 2 into that.
    """
    return min(f.remainder(order, [step / 2 for step in steps]) for order in (0, 1))


def prove(f: Target, recipe: Recipe, progress: Progress) -> Proved:
    cells = read_counts(recipe.settings["cells"], "cells", f.box)
    require_size(hats_size(cells) + node_count(cells))
    progress(f"Interpolating at {node_count(cells):,.0f} nodes")
    hats = Hats.on(f.box, cells)
    true, radii = f.values(tensor_points(hats.axes))
    values = recipe.arrays["values"].reshape(true.shape)
    at_nodes = (np.abs(values - true) + radii).max()
    return Proved(
        Network.from_arrays([*hats.layers(), (sparse.csr_array(values[None]), np.zeros(1))]),
        interpolation_error(f, hats.steps),
        (at_nodes + hats.sum_error(np.abs(values).max())) * SAFETY,
        f"linear interpolation on {' x '.join(map(str, cells))} cells (Petersen and Zech, Theorem 5.22)",
    )
