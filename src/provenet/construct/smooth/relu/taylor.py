"""C^{k,s} functions by Taylor polynomials and a partition of unity (Petersen and Zech, Theorem 7.7 and Remark 7.9).

The function is the theorem's: the sum over the nodes of hat times Taylor polynomial. The theorem spends a product on
each node. Collected by monomials instead, the sum is that of g_a(x) y^a over |a| <= k, where y is x scaled to
[-1, 1]^d and each g_a is a sum of hats. Only the monomials then need products, and the size loses its factor log N.
"""

import math
from collections.abc import Sequence

import numpy as np
from flint import fmpq
from scipy import sparse

from provenet.blocks.circuit import Circuit
from provenet.blocks.forms import ONE
from provenet.blocks.realise import realise
from provenet.blocks.value import Value
from provenet.construct.smooth.recipe import Proved, Recipe
from provenet.construct.smooth.relu.arithmetic import combination, product_size, times
from provenet.construct.smooth.relu.hats import Arrays, Hats, hats_size, node_count
from provenet.construct.smooth.relu.local_polynomials import blending_error, frame, global_coefficients, monomials
from provenet.construct.smooth.request import (
    choose_cells,
    read_counts,
    read_few_variables,
    require_one,
    require_size,
    unknown_smoothness,
    within,
)
from provenet.construct.smooth.statement import certified, stated_parts
from provenet.construct.targets.target import Index, StatedTarget, Target, TargetSource
from provenet.core import limits
from provenet.core.box import Ranges
from provenet.core.errors import LimitError
from provenet.core.options import read_tolerance, whole_number
from provenet.core.progress import Progress, silent
from provenet.network.layer import Layer
from provenet.network.network import Network
from provenet.numerics.array_types import Floats
from provenet.numerics.chebyshev import steps_of
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import SAFETY, TINY, exact, gamma, up

_MOST_ORDER, _MOST_CHOSEN_ORDER, _USUAL_ORDER = 10, 5, 3
_PRODUCTS_SHARE = 1 / 16


@proof_arithmetic()
def taylor_network(
    target: TargetSource,
    /,
    on: Ranges,
    tol: float | None = None,
    *,
    cells: int | Sequence[int] | None = None,
    order: int | None = None,
    progress: Progress | None = None,
) -> Network:
    """A ReLU network for a function whose derivatives of order k are Hölder with exponent s (Theorem 7.7).

    On N = `cells`^d cells the error is O(N^(-(k + s)/d)), the size O(N) and the depth O(log N). This is also
    a result of Yarotsky (Faure and Draye, Proposition 2.7). Give `tol` or `cells`. `order` is k: by default the stated
    one for a `Smooth`; for a formula, the one up to 5 that meets `tol` with the fewest weights, or with `cells` the
    highest up to 3 that the formula has.

    >>> network = taylor_network("sin(x + y)", on={"x": (0, 1), "y": (0, 1)}, cells=16, order=2)
    >>> network.certificate.upper < 1e-4
    True
    """
    require_one(tol, cells, "cells")
    f, progress = read_few_variables(target, on), progress or silent
    if tol is not None:
        read_tolerance(tol)
    if order is None and isinstance(f, StatedTarget) and f.stated.radius is None:
        order = f.stated.order
    if order is None:
        orders = _known_orders(f, range((_USUAL_ORDER if tol is None else _MOST_CHOSEN_ORDER) + 1), progress)
    else:
        orders = _known_orders(f, [whole_number(order, "order", 0, _MOST_ORDER)], progress)
    if not orders:
        raise unknown_smoothness(f, f"a Hölder constant of each derivative of order {order or 0}")

    def attempt(k: int, counts: Sequence[int], budget: float) -> tuple[Recipe, Proved]:
        require_size(_size(counts, k, budget))
        progress(f"Expanding the target at {node_count(counts):,.0f} nodes")
        coefficients, _ = global_coefficients(f, Hats.on(f.box, counts), k)
        allowance = max(budget * _PRODUCTS_SHARE / len(coefficients), 2.0**-56 * np.abs(coefficients).max(), TINY)
        settings = {"cells": list(counts), "order": k, "allowance": float(allowance)}
        recipe = Recipe("taylor", settings, {"coefficients": coefficients})
        return recipe, prove(f, recipe, progress)

    def for_budget(budget: float) -> tuple[Recipe, Proved]:
        def mesh(k: int) -> tuple[int, ...]:
            return choose_cells(lambda h: blending_error(f, k, h), f.box, budget * (1 - _PRODUCTS_SHARE))

        plans = sorted((_size(counts, k, budget), k, counts) for k in orders for counts in [mesh(k)])
        _, k, counts = plans[0]
        best = attempt(k, counts, budget)
        for _, lower, counts in plans[1:]:  # high powers of a fast function cancel, so a lower order rounds less
            if lower < k and stated_parts(best[1])[1] > budget / 2:
                try:
                    k, best = lower, min(best, attempt(lower, counts, budget), key=lambda pair: pair[1].rounding)
                except LimitError:
                    break
        return best

    if tol is not None:
        return within(f, tol, for_budget)
    counts = read_counts(cells, "cells", f.box)
    require_size(node_count(counts))
    return certified(f, *attempt(orders[-1], counts, blending_error(f, orders[-1], steps_of(f.box, counts))))


def _known_orders(f: Target, candidates: Sequence[int], progress: Progress) -> list[int]:
    known: list[int] = []
    for k in candidates:
        terms = math.comb(len(f.box) + k, k)
        if known and terms > 130:
            break
        require_size(hats_size([1] * len(f.box)) + terms * node_count([1] * len(f.box)))
        require_size(terms * product_size(1, 1), limits.BUILT_SIZE)
        progress(f"Bounding the derivatives of order {k + 1}")
        if math.isinf(f.remainder(k, steps_of(f.box, [1] * len(f.box)))):
            break
        known.append(k)
    return known


def _size(cells: Sequence[int], order: int, budget: float) -> float:
    terms = math.comb(len(cells) + order, order)
    products = (terms - 1) * product_size(1, max(budget * _PRODUCTS_SHARE / terms, TINY))
    return hats_size(cells) + terms * node_count(cells) + products


def prove(f: Target, recipe: Recipe, progress: Progress) -> Proved:
    cells, k = read_counts(recipe.settings["cells"], "cells", f.box), whole_number(recipe.settings["order"], "order", 0)
    require_size(_size(cells, whole_number(k, "order", 0, _MOST_ORDER), 1.0))
    progress("Proving the error")
    hats, powers = Hats.on(f.box, cells), monomials(len(cells), k)
    true, coefficient_error = global_coefficients(f, hats, k)
    c = recipe.arrays["coefficients"].reshape(true.shape)
    coefficient_error += float(np.abs(c - true).sum(axis=0).max())

    # The circuit reads neurons that hold g_a less its least value, and x less its lower end.
    least, most, sizes = c.min(axis=1).tolist(), c.max(axis=1).tolist(), np.abs(c).max(axis=1).tolist()
    errors = [hats.sum_error(size, size) for size in sizes]
    tops = [exact(high) - exact(low) + exact(error) for low, high, error in zip(least, most, errors, strict=True)]
    tops += [exact(high - low) for low, high in zip(f.box.lower, f.box.upper, strict=True)]
    circuit = Circuit([(fmpq(0), top) for top in tops])
    g = {a: combination([(ONE, circuit.inputs[row])], exact(least[row])) for row, a in enumerate(powers)}
    y = [
        combination([(1 / exact(half), x)], (exact(low) - exact(middle)) / exact(half))
        for x, low, (middle, half) in zip(circuit.inputs[len(powers) :], f.box.lower, frame(f.box), strict=True)
    ]
    total = _horner(circuit, g, y, powers[0], 0, exact(float(recipe.settings["allowance"])))
    tail, (in_circuit,) = realise(circuit, [total], "float64")

    # x - low is rounded once, which moves y by at most 2 u.
    fed = sum(error + sum(a) * gamma(3) * size for a, error, size in zip(powers, errors, sizes, strict=True))
    head = [Layer(weight, bias, "relu") for weight, bias in _sums_of_hats(hats, c, least)]
    return Proved(
        Network([*head, *tail.layers]),
        (blending_error(f, k, hats.steps) + up(total.error)) * SAFETY,
        (coefficient_error + fed + in_circuit) * SAFETY,
        f"polynomials of degree {k} blended on {' x '.join(map(str, cells))} cells (Petersen and Zech, Theorem 7.7)",
    )


def _horner(circuit: Circuit, g: dict[Index, Value], y: list[Value], a: Index, first: int, allowance: fmpq) -> Value:
    """The sum of g_b y^(b - a) over the indices b that exceed a only along the axes from `first` on."""
    parts = [(ONE, g[a])]
    for axis in range(first, len(y)):
        if (higher := (*a[:axis], a[axis] + 1, *a[axis + 1 :])) in g:
            parts.append((ONE, times(circuit, y[axis], _horner(circuit, g, y, higher, axis, allowance), allowance)))
    return combination(parts)


def _sums_of_hats(hats: Hats, coefficients: Floats, least: list[float]) -> Arrays:
    """The hats and then their sums. In each layer after the first, the last d neurons copy relu(x - low)."""
    first, *rest = hats.layers()
    d = len(hats.axes)
    arrays, carried = [first], np.cumsum([0, *(len(nodes) for nodes in hats.axes[:-1])])
    for weight, bias in [*rest, (sparse.csr_array(coefficients), -np.array(least))]:
        width = arrays[-1][0].shape[0]
        weight.resize((weight.shape[0], width))
        copies = sparse.csr_array((np.ones(d), carried, np.arange(d + 1)), shape=(d, width))
        arrays.append((sparse.vstack([weight, copies], format="csr"), np.append(bias, np.zeros(d))))
        carried = weight.shape[0] + np.arange(d)
    return arrays
