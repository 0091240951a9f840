"""C^k functions by tensor-product B-splines in a network (Petersen and Zech, Theorems 4.3 and 4.9).

The coefficients are fitted by least squares, and the error is proved afterwards from samples in each cell. The
B-splines share their truncated powers, so the sum is rewritten in those, exactly. Its weights are then the jumps of the
last derivative, which are small for a smooth target, and nothing cancels far from a B-spline's support.
"""

import math
from collections.abc import Sequence

import numpy as np
from flint import fmpq
from scipy import sparse
from scipy.sparse.linalg import splu

from provenet.construct.smooth.recipe import Proved, Recipe
from provenet.construct.smooth.request import (
    choose_cells,
    read_counts,
    read_few_variables,
    require_one,
    require_size,
    unknown_smoothness,
    within,
)
from provenet.construct.smooth.splines.cardinal import MOST_ORDER, MOST_POWER, cardinal_weights
from provenet.construct.smooth.splines.truncated_powers import predicted_size, spline_sum
from provenet.construct.smooth.statement import certified
from provenet.construct.targets.target import Target, TargetSource
from provenet.core import limits
from provenet.core.box import Ranges
from provenet.core.options import read_tolerance, whole_number
from provenet.core.progress import Progress, silent
from provenet.network.network import Network
from provenet.numerics.array_types import Floats
from provenet.numerics.chebyshev import Samples, chebyshev_nodes, steps_of, tensor_points
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import SAFETY, TINY, exact, gamma, nearest

# A spline with simple knots errs more than the interpolant on each cell does. This only steers the first attempt.
_EXPECTED = 4.0
_TIGHT = 1e-7


@proof_arithmetic()
def spline_network(
    target: TargetSource,
    /,
    on: Ranges,
    tol: float | None = None,
    *,
    cells: int | Sequence[int] | None = None,
    order: int | None = None,
    power: int = 2,
    progress: Progress | None = None,
) -> Network:
    """A network with the activation relu(z)^`power`, of size O(N) and error O(N^(-k/d)) for f in C^k (Theorem 4.9).

    It holds a spline of `order` n >= k on N = `cells`^d cells. The activation is sigmoidal of order q = `power` >= 2,
    and the depth is at most ceil(log2 d) + max(1, ceil(log_q(n - 1))). Give `tol` or `cells`. By default n is the
    target's smoothness up to 4 (6 for a `tol` under 1e-7), and above q: for n <= q the emulation is not exact.

    >>> network = spline_network("sin(6*x)", on={"x": (0, 1)}, tol=1e-8)
    >>> network.depth, str(network.layers[0].activation), network.certificate.upper <= 1e-8
    (3, 'relu_power(2)', True)
    """
    require_one(tol, cells, "cells")
    f, progress, q = read_few_variables(target, on), progress or silent, whole_number(power, "power", 2, MOST_POWER)
    progress("Bounding the smoothness of the target")
    highest = 4 if tol is None or read_tolerance(tol) >= _TIGHT else 6
    n = max(q + 1, _usual_order(f, highest)) if order is None else whole_number(order, "order", 2, MOST_ORDER)
    if math.isinf(f.interpolation_error(steps_of(f.box, [1] * len(f.box)), n)):
        raise unknown_smoothness(f, f"a Hölder constant of the derivatives of an order below {n}")

    def attempt(counts: tuple[int, ...]) -> tuple[Recipe, Proved]:
        require_size(predicted_size([count + n - 1 for count in counts], n - 1, q), limits.BUILT_SIZE)
        progress(f"Fitting a spline on {math.prod(counts):,} cells")
        table = _sampled(f, Samples(f.box, counts, n))[0]
        for count in counts:
            basis = _basis(count, n)
            fitted = splu(sparse.csc_array(basis.T @ basis)).solve(basis.T @ table.reshape(len(table), -1))
            table = np.moveaxis(fitted.reshape(-1, *table.shape[1:]), 0, -1)
        recipe = Recipe("spline", {"order": n, "power": q}, {"coefficients": table})
        return recipe, prove(f, recipe, progress)

    def for_budget(budget: float) -> tuple[Recipe, Proved]:
        return attempt(choose_cells(lambda h: _EXPECTED * f.interpolation_error(h, n), f.box, budget))

    return certified(f, *attempt(read_counts(cells, "cells", f.box))) if tol is None else within(f, tol, for_budget)


def _usual_order(f: Target, highest: int) -> int:
    along = [
        [tuple(k * (i == axis) for i in range(len(f.box))) for axis in range(len(f.box))] for k in range(MOST_ORDER)
    ]
    known = (k + 1 for k in (*reversed(range(highest)), *range(highest, MOST_ORDER)) if all(map(f.modulus, along[k])))
    return next(known, 2)


def _sampled(f: Target, samples: Samples) -> tuple[Floats, float]:
    values, radii = f.values(tensor_points(samples.axes()))
    return values.reshape([samples.n * count for count in samples.cells]), float(radii.max())


def _basis(cells: int, n: int) -> sparse.csr_array:
    """The B-splines S_n(t - i + n - 1), in columns i, at the sample points t of [0, cells]."""
    weights = cardinal_weights(n)
    local = [
        [nearest(sum(w * (t + k - j) ** (n - 1) for j, w in enumerate(weights[: k + 1]))) for k in reversed(range(n))]
        for t in ((1 + exact(node)) / 2 for node in chebyshev_nodes(n).tolist())
    ]
    columns = np.arange(cells).repeat(n)[:, None] + np.arange(n)
    return sparse.csr_array((np.tile(np.ravel(local), cells), columns.ravel(), n * np.arange(n * cells + 1)))


def prove(f: Target, recipe: Recipe, progress: Progress) -> Proved:
    n = whole_number(recipe.settings["order"], "order", 2, MOST_ORDER)
    q = whole_number(recipe.settings["power"], "power", 2, MOST_POWER)
    c = recipe.arrays["coefficients"]
    cells = read_counts([count - n + 1 for count in c.shape], "cells", f.box)
    require_size(predicted_size(c.shape, n - 1, q), limits.BUILT_SIZE)

    # The spline is its own interpolant on each cell. B-splines sum to 1, and its slope is at most that of c.
    progress("Proving the error")
    samples, spline = Samples(f.box, cells, n), c
    values, noise = _sampled(f, samples)
    for axis, (count, shift) in enumerate(zip(cells, samples.shifts, strict=True)):
        spline = np.moveaxis((_basis(count, n) @ spline.reshape(len(spline), -1)).reshape(-1, *spline.shape[1:]), 0, -1)
        noise += shift * np.abs(np.diff(c, axis=axis)).max() + gamma(n + 2) * np.abs(c).max() + TINY
    distance = f.interpolation_error(samples.steps, n) + samples.interpolant_size(values - spline)

    progress("Wiring the spline")
    weights = np.frompyfunc(exact, 1, 1)(c)
    for count in cells:  # by (4.1.1), the weights of the truncated powers are the n-th differences
        padded = np.concatenate([np.full((n, *weights.shape[1:]), fmpq(0), dtype=object), weights])
        weights = np.moveaxis(np.diff(padded, n, axis=0) * (fmpq(count, 2) ** (n - 1) / math.factorial(n - 1)), 0, -1)
    knots = [[fmpq(2 * j - count, count) for j in range(1 - n, count)] for count in cells]
    description = f"B-splines of order {n} on {' x '.join(map(str, cells))} cells (Petersen and Zech, Theorem 4.9)"
    wired = spline_sum(f.box, knots, weights, n - 1, q, description)
    return wired._replace(
        approximation=(distance + wired.approximation) * SAFETY,
        rounding=(samples.amplified(noise) + wired.rounding) * SAFETY,
    )
