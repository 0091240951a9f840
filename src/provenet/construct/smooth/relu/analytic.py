"""Analytic functions at an exponential rate (Petersen and Zech, Remark 7.8; Opschoor, Schwab and Zech).

Chebyshev interpolants of an analytic function converge geometrically. The network makes the polynomials T_n by
doubling, with sawtooth products, and sums the series one variable at a time.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from flint import fmpq

from provenet.blocks.circuit import Circuit
from provenet.blocks.forms import ONE
from provenet.blocks.realise import realise
from provenet.blocks.value import Value, constant
from provenet.construct.smooth.recipe import Proved, Recipe
from provenet.construct.smooth.relu.arithmetic import combination, product_size, squared, times
from provenet.construct.smooth.relu.ellipse import ellipse_bound
from provenet.construct.smooth.request import (
    read_counts,
    read_few_variables,
    require_one,
    require_size,
    unknown_smoothness,
    within,
)
from provenet.construct.smooth.statement import certified
from provenet.construct.targets.target import Target, TargetSource
from provenet.core import limits
from provenet.core.box import Ranges
from provenet.core.errors import LimitError
from provenet.core.options import whole_number
from provenet.core.progress import Progress, silent
from provenet.network.network import Network
from provenet.numerics.array_types import Floats
from provenet.numerics.chebyshev import (
    MOST_SAMPLES,
    along_each_axis,
    chebyshev_nodes,
    chebyshev_transform,
    chebyshev_values,
    lebesgue,
    tensor_points,
)
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import SAFETY, TINY, exact, gamma, up

_RHOS = [1 + 2.0 ** (k / 2) for k in range(-14, 11)]
_MOST_POINTS = 2000
_NEED = "a bound on the function in a complex neighbourhood of the box"


@proof_arithmetic()
def analytic_network(
    target: TargetSource,
    /,
    on: Ranges,
    tol: float | None = None,
    *,
    degree: int | None = None,
    progress: Progress | None = None,
) -> Network:
    """A ReLU network of size N with an error of O(exp(-b N^(1/(d + 1)))), for an analytic function (Remark 7.8).

    The target must continue analytically to a neighbourhood of the box. That is proved for a formula; a `Smooth`
    states it with `radius`. Give `tol`, or the `degree` in each variable at which to cut the Chebyshev series.

    >>> network = analytic_network("1/(1 + 25*x^2)", on={"x": (-1, 1)}, tol=1e-6)
    >>> network.certificate.upper <= 1e-6
    True
    """
    require_one(tol, degree, "degree")
    f, progress = read_few_variables(target, on), progress or silent
    most = None if degree is None else whole_number(degree, "degree", 0, _MOST_POINTS)
    progress("Looking for the ellipses in which the target is analytic")
    ellipses = [_ellipses(f, axis) for axis in range(len(f.box))]
    if not all(ellipses) or f.modulus() is None:
        raise unknown_smoothness(f, _NEED)

    def expand(tail: float) -> tuple[dict[str, Any], Floats]:
        """Enough points that the interpolant is far closer than the network will be."""
        points, rhos = zip(*(min((_points(*pair, tail), pair[0]) for pair in found) for found in ellipses), strict=True)
        _require_samples(points)
        return {"points": list(points), "rhos": list(rhos)}, _interpolant(f, points)[0]

    def attempt(settings: dict[str, Any], c: Floats, allowance: float) -> tuple[Recipe, Proved]:
        c = c[tuple(slice(np.nonzero(c)[axis].max(initial=0) + 1) for axis in range(c.ndim))]
        allowance = max(allowance, 2.0**-56 * float(np.abs(c).sum()), TINY)
        recipe = Recipe("analytic", settings | {"allowance": allowance}, {"coefficients": c})
        return recipe, prove(f, recipe, progress)

    def for_budget(budget: float) -> tuple[Recipe, Proved]:
        settings, c = expand(budget * 2.0**-10 / 4 ** (len(f.box) - 1))
        sizes = np.sort(np.abs(c), axis=None)
        smallest = sizes[min(int(np.searchsorted(np.cumsum(sizes), 0.6 * budget)), c.size - 1)]
        return attempt(settings, np.where(np.abs(c) >= smallest, c, 0.0), 0.39 * budget)

    if most is None:
        return within(f, tol, for_budget)
    size = float(np.abs(f.values(tensor_points(_axes(f, [2] * len(f.box))))[0]).max())
    settings, c = expand(2.0**-52 * size + 1e-280)
    kept = c[(slice(most + 1),) * c.ndim]
    return certified(f, *attempt(settings, kept, float(np.abs(c).sum() - np.abs(kept).sum()) / 2))


def _ellipses(f: Target, axis: int) -> list[tuple[float, float]]:
    found = []
    for rho in _RHOS:
        if not (bound := ellipse_bound(f, axis, rho)) < 1e200:
            break
        found.append((rho, bound))
    return found


def _points(rho: float, bound: float, tail: float) -> int:
    return max(1, math.ceil((math.log(4 * bound / (rho - 1) + TINY) - math.log(tail + TINY)) / math.log(rho)) + 1)


def _require_samples(points: Sequence[int]) -> None:
    if max(points) > _MOST_POINTS or math.prod(points) > MOST_SAMPLES:
        raise LimitError(
            f"the series would need {' x '.join(map(str, points))} terms, past the limit of {_MOST_POINTS:,} in one "
            f"variable or {MOST_SAMPLES:,} in all; ask for less accuracy or narrow the ranges"
        )


def _axes(f: Target, points: Sequence[int]) -> list[Floats]:
    sides = zip(f.box.lower, f.box.upper, points, strict=True)
    return [np.clip(low / 2 + high / 2 + (high - low) / 2 * chebyshev_nodes(n), low, high) for low, high, n in sides]


def _interpolant(f: Target, points: Sequence[int]) -> tuple[Floats, float]:
    """Chebyshev coefficients, and how far their series is from the interpolant of f, judged by its residual."""
    values, radii = f.values(tensor_points(_axes(f, points)))
    values, modulus = values.reshape(points), f.modulus()
    c = along_each_axis([chebyshev_transform(n) for n in points], values)
    residual = np.abs(along_each_axis([chebyshev_values(n, n) for n in points], c) - values).max()
    evaluation = gamma(sum(n + 2 for n in points)) * np.abs(c).sum()
    moves = [gamma(8) * max(-low, high) + TINY for low, high in zip(f.box.lower, f.box.upper, strict=True)]
    noise = residual + evaluation + radii.max() + (modulus(moves) if modulus else math.inf)
    return c, float(noise * math.prod(map(lebesgue, points))) * SAFETY


def prove(f: Target, recipe: Recipe, progress: Progress) -> Proved:
    points, c = read_counts(recipe.settings["points"], "points", f.box), recipe.arrays["coefficients"]
    allowance, rhos = float(recipe.settings["allowance"]), list(map(float, recipe.settings["rhos"]))
    _require_samples(points)
    if c.ndim != len(points) or not c.size or not all(rho > 1 for rho in rhos) or not allowance > 0:
        raise ValueError("the series does not fit its box")
    products = sum(c.shape) + sum(int(c.any(axis=tuple(range(k, c.ndim))).sum()) for k in range(1, c.ndim))
    size = np.count_nonzero(c) + products * product_size(float(np.abs(c).sum()) / products, allowance / products)
    require_size(size, limits.BUILT_SIZE)

    # The coefficients are at most 2 M rho^-k, and each that n points miss is aliased once (Trefethen, Theorem 8.2).
    progress("Proving the error")
    tail, norm = 0.0, 1.0
    for axis, (n, rho) in enumerate(zip(points, rhos, strict=True)):
        tail += norm * 4 * ellipse_bound(f, axis, rho, effort=4) * (rho ** (1 - n) + TINY) / (rho - 1)
        norm *= lebesgue(n)
    full, noise = _interpolant(f, points)
    stored = np.pad(c, [(0, n - kept) for n, kept in zip(points, c.shape, strict=True)])
    dropped, changed = (float(np.abs(full - stored)[part].sum()) for part in (stored == 0, stored != 0))

    progress(f"Wiring about {products:,} products")
    circuit = Circuit([(exact(low), exact(high)) for low, high in zip(f.box.lower, f.box.upper, strict=True)])
    total = _series(circuit, c, exact(allowance))
    network, (in_circuit,) = realise(circuit, [total], "float64")
    return Proved(
        network,
        (tail + dropped * (1 + gamma(full.size)) + up(total.error)) * SAFETY,
        (noise + changed * (1 + gamma(full.size)) + in_circuit) * SAFETY,
        f"a Chebyshev series of degree {' x '.join(str(n - 1) for n in c.shape)} (Petersen and Zech, Remark 7.8)",
    )


def _series(circuit: Circuit, c: Floats, allowance: fmpq) -> Value:
    """The network for the series. Half the allowance goes to the polynomials T_n, and half to the other products."""
    sizes = {index: abs(exact(float(c[index]))) for index in map(tuple, np.argwhere(c).tolist())}
    polynomials = []
    for axis, x in enumerate(circuit.inputs):
        weights = [fmpq(0)] * c.shape[axis]
        for index, size in sizes.items():
            weights[index[axis]] += size
        y = combination([(2 / (x.high - x.low), x)], (x.low + x.high) / (x.low - x.high))
        polynomials.append(_polynomials(circuit, y, weights, allowance / (2 * c.ndim if c.ndim > 1 else 1)))
    products = len({index[:k] for index in sizes for k in range(1, c.ndim) if index[k - 1]})

    def nested(part: Floats, axis: int) -> Value:
        t = polynomials[axis]
        if part.ndim == 1:
            return combination((exact(weight), t[n]) for n, weight in enumerate(part.tolist()) if weight)
        inner = ((n, nested(rest, axis + 1)) for n, rest in enumerate(part) if rest.any())
        return combination(
            (ONE, times(circuit, t[n], sum_, allowance / (2 * products)) if n else sum_) for n, sum_ in inner
        )

    return nested(c, 0)


def _polynomials(circuit: Circuit, y: Value, weights: list[fmpq], allowance: fmpq) -> dict[int, Value]:
    """T_n(y) for each n with a weight, by T_2m = 2 T_m^2 - 1 and T_(2m+1) = 2 T_m T_(m+1) - y.

    An error in T_n reaches the output through its weight, and twice over through each factor that it is.
    """
    influence = list(weights)
    for n in range(len(weights) - 1, 1, -1):
        influence[n // 2] += 2 * influence[n]
        influence[n - n // 2] += 2 * influence[n]
    share = allowance / max(1, sum(weight > 0 for weight in influence[2:]))

    @cache
    def t(n: int) -> Value:
        if n < 2:
            return y if n else constant(ONE)
        own = min(share / (2 * influence[n]), fmpq(1, 16 * len(weights) ** 2))
        if n % 2:
            value = combination([(fmpq(2), times(circuit, t(n // 2), t(n // 2 + 1), own)), (-ONE, y)])
        else:
            value = combination([(fmpq(2), squared(circuit, t(n // 2), own))], -ONE)
        return circuit.pack(value.within(-ONE, ONE), readers=4)

    used = {n: t(n) for n, weight in enumerate(weights) if weight}
    if len(circuit.inputs) == 1:
        return used
    layer = max((value.form.layer for value in used.values()), default=0)
    return {n: value.with_form(circuit.align(value.form, layer)) for n, value in used.items()}
