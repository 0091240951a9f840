"""One hidden layer for a target that may jump, with its error in L^p (Petersen and Zech, Corollary 3.18).

The proof passes through a continuous function and is not constructive. So ramps of all steepnesses are picked greedily
where the error is large, their heights are fitted by least squares, and the error is proved afterwards.
"""

import math
from collections.abc import Iterator

import numpy as np
from flint import arb
from scipy.spatial import KDTree

from provenet.construct.ridge.approximation import Approximation
from provenet.construct.ridge.lp_distance import Cells, error_power, refined
from provenet.construct.ridge.one_layer import library_caveats
from provenet.construct.smooth.quotients.steps import read_activation
from provenet.construct.targets.target import Target, read_target
from provenet.core.box import Ranges
from provenet.core.certificate import Certificate
from provenet.core.errors import LimitError, ProvenetError, ToleranceError
from provenet.core.options import finite_number, read_tolerance, whole_number
from provenet.core.progress import Progress, silent
from provenet.formula.batched import BatchedFormula
from provenet.formula.parser import FormulaSource
from provenet.network import Activation, Network
from provenet.network.evaluate.by_layers import evaluate_by_layers
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import down, up

MOST_VARIABLES, MOST_RAMPS = 3, 500

_POINTS, _CANDIDATES, _RIDGE = 2048, 128, 1e-13
_MOST_PRODUCTS, _MOST_CELLS = 3 * 10**7, 500_000  # cells times neurons in a proof


@proof_arithmetic()
def lp_network(
    target: FormulaSource,
    /,
    on: Ranges,
    tol: float,
    *,
    norm: float = 2,
    activation: str | Activation = "relu",
    seed: int = 0,
    progress: Progress | None = None,
) -> Approximation:
    """One hidden layer whose distance in L^norm of the box to a bounded formula is proved to be at most `tol`.

    The formula may jump, where no network follows it in the sup norm. The distance is that of exact arithmetic, and
    the integral is not divided by the volume. The activation is any but a polynomial or a power of ReLU. One variable
    allows small tolerances. In two or three, a curved jump leaves about a fifth of its height in L^2.

    >>> found = lp_network("where(x < 1/3, x, 2)", on={"x": (0, 1)}, tol=0.02)
    >>> found.network.depth, found.error.basis, found.error.upper <= 0.02
    (1, 'proved', True)
    """
    f, sigma, progress = read_target(target, on), read_activation(activation), progress or silent
    tolerance, p, box = read_tolerance(tol), finite_number(norm, "norm"), f.box
    random = np.random.default_rng(whole_number(seed, "seed", least=0))
    if not 1 <= p <= 16:
        raise ProvenetError(f"norm must lie between 1 and 16, not {norm!r}; for the sup norm use `shallow_network`")
    if f.expression is None or sigma.name == "relu_power":
        raise ProvenetError("this construction takes a formula, and no power of ReLU; `shallow_network` takes both")
    if len(box) > MOST_VARIABLES:
        raise LimitError(f"{len(box)} variables are past the limit of {MOST_VARIABLES}")
    volume = math.prod((arb(high) - low for low, high in zip(box.lower, box.upper, strict=True)), start=arb(1))
    # In units of `scale`, the error is within the tolerance if the mean of its power is at most 1.
    formula, scale = BatchedFormula(f.expression), down(tolerance / volume ** (1 / arb(p)))
    if not 1e-100 < scale < 1e100:
        raise LimitError("the tolerance for each unit of volume is past the limits of 1e-100 and 1e100; rescale")

    def settled(cells: Cells) -> bool:
        low, high = cells.means(box)
        return low > 1 or (high <= 1 and high <= max(1.3**p * low, 0.5**p))

    best, goal = math.inf, 0.8
    for network, measured in _fits(f, formula, sigma, p, random, progress):
        best = min(best, measured)
        if measured > goal * scale:
            continue
        progress(f"Proving the error of {network.width:,} neurons")
        most_cells = min(_MOST_CELLS, _MOST_PRODUCTS // network.width)
        cells = refined(error_power(formula, network, p, scale), box, most_cells, settled)
        low, high = cells.means(box)
        if high > 1:
            goal = 0.8 * measured / scale
            continue
        lower, upper = (scale * (arb(mean) * volume) ** (1 / arb(p)) if mean else arb(0) for mean in (low, high))
        certificate = Certificate(
            quantity=f"L^{p:g} norm of network - f in exact arithmetic, where f = {f.name}",
            lower=max(down(lower), 0.0),
            upper=min(up(upper), tolerance),
            basis="proved",
            domain=box,
            assumptions=(*f.assumptions, *library_caveats(network)),
            method=f"upper and lower sums on {len(cells.lower):,} cells",
        )
        return Approximation(network, certificate, measured * tolerance / scale)
    raise ToleranceError(
        f"no sum of up to {MOST_RAMPS} ramps is proved to be close enough; the best fit erred by about "
        f"{best * tolerance / scale:.2g} on a sample. Raise the tolerance or lower the norm"
    )


def _fits(
    f: Target, formula: BatchedFormula, sigma: Activation, p: float, random: np.random.Generator, progress: Progress
) -> Iterator[tuple[Network, float]]:
    """Ever wider networks, each with the p-mean of its error on fresh points."""
    lower, upper, shares = _quadrature(f, formula)
    origin, sides, d = np.array(f.box.lower), np.subtract(f.box.upper, f.box.lower), len(f.box)
    fineness = ((upper - lower) / sides).max(axis=1)
    inner, x = np.zeros((0, d + 1)), random.uniform(lower, upper)
    y = f.sample(x)
    residual, root = y - shares @ y, np.sqrt(shares)[:, None]
    while len(inner) < MOST_RAMPS:
        progress(f"Fitting: {len(inner):,} ramps")
        wanted, unit = 1 + len(inner) // 8, (x - origin) / sides
        offered = _candidates(unit, residual, shares, fineness, max(_CANDIDATES, 4 * wanted), random)
        offered[:, :-1] /= sides
        offered[:, -1] -= offered[:, :-1] @ origin
        known = root * np.column_stack([np.ones(len(x)), _ramps(sigma, inner, x)])
        chosen = _most_useful(known, root * _ramps(sigma, offered, x), root[:, 0] * y, wanted)
        inner = np.vstack([inner, offered[chosen]])
        known = np.column_stack([known, root * _ramps(sigma, offered[chosen], x)])
        network = _assembled(sigma, inner, _solved(known, root[:, 0] * y), f.box.names)
        x = random.uniform(lower, upper)
        y = f.sample(x)
        residual = y - evaluate_by_layers(network, x)[:, 0]
        largest = float(np.abs(residual).max()) or 1.0
        yield network, largest * float(shares @ np.abs(residual / largest) ** p) ** (1 / p)


def _quadrature(f: Target, formula: BatchedFormula) -> tuple[Floats, Floats, Floats]:
    """Cells and their shares of the volume. None is large, and they are small where the target varies or jumps."""
    sides = np.subtract(f.box.upper, f.box.lower)
    values, radii = f.values(np.random.default_rng(0).uniform(f.inner.lower, f.inner.upper, (256, len(sides))))
    height = float(np.ptp(values) + radii.max()) + 1e-100

    def variation(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        with np.errstate(all="ignore"):
            spans, size = formula.values(lower, upper), ((upper - lower) / sides).max(axis=1)
            swing = np.fmin((spans.high - spans.low) / height, 1) + 2 * size
        # In one variable this makes the cells shrink far faster at a jump than elsewhere.
        return np.zeros(len(lower)), swing**2 / (size if len(sides) == 1 else 1) * (size > 2.0**-36)

    cells = refined(variation, f.box, _POINTS if len(sides) == 1 else 4 * _POINTS, lambda _: False)
    return cells.lower, cells.upper, cells.shares(f.box)


def _candidates(
    x: Floats, residual: Floats, shares: Floats, fineness: Floats, count: int, random: np.random.Generator
) -> Floats:
    """Rows (w, b) of ramps through points of the unit cube with much error, across the error's slope there."""
    chance = shares * (residual / (np.abs(residual).max() or 1)) ** 2 + 1e-300
    anchors = random.choice(len(x), count, p=chance / chance.sum())
    near = KDTree(x).query(x[anchors], min(24, len(x)))[1].reshape(count, -1)
    offsets, rises = x[near] - x[near].mean(axis=1, keepdims=True), residual[near, None]
    normals = (np.linalg.pinv(offsets) @ rises)[..., 0]
    normals[::3] = random.normal(size=normals[::3].shape)
    normals[1::8] = np.eye(x.shape[1])[random.integers(x.shape[1], size=len(normals[1::8]))]
    normals[~normals.any(axis=1)] = 1
    normals /= np.abs(normals).max(axis=1, keepdims=True)
    w = normals * (fineness[anchors] ** -random.uniform(-0.05, 1, count))[:, None]
    return np.column_stack([w, -np.sum(w * x[anchors], axis=1)])


def _is_bounded(sigma: Activation) -> bool:
    return sigma.operator.levels is not None or sigma.operator.shape.jumps


def _ramps(sigma: Activation, inner: Floats, x: Floats) -> Floats:
    """A bounded activation is a ramp. For any other, sigma(z + 1) - sigma(z - 1) is (Proposition 13.12)."""
    z = x @ inner[:, :-1].T + inner[:, -1]
    return sigma.value(z) if _is_bounded(sigma) else sigma.value(z + 1) - sigma.value(z - 1)


def _assembled(sigma: Activation, inner: Floats, heights: Floats, names: tuple[str, ...]) -> Network:
    w, b, outer = inner[:, :-1], inner[:, -1], heights[1:]
    if not _is_bounded(sigma):
        w, b, outer = np.vstack([w, w]), np.append(b + 1, b - 1), np.append(outer, -outer)
    return Network(Network.from_arrays([(w, b), (outer[None], heights[:1])], sigma).layers, input_names=names)


def _solved(features: Floats, values: Floats) -> Floats:
    gram = features.T @ features
    return np.asarray(np.linalg.solve(gram + _RIDGE * np.trace(gram) * np.eye(len(gram)), features.T @ values), float)


def _most_useful(known: Floats, offered: Floats, values: Floats, count: int) -> list[int]:
    """Orthogonal least squares: each choice is the column that takes most off the residual."""
    rest = np.column_stack([offered, values])
    rest -= known @ _solved(known, rest)
    gram, floor, chosen = rest.T @ rest, 1e-12 * np.square(offered).sum(axis=0) + 1e-300, list[int]()
    for _ in range(count):
        lengths = np.maximum(gram.diagonal()[:-1], 0) + floor
        gains = gram[-1, :-1] ** 2 / lengths
        gains[chosen] = -1
        chosen.append(j := int(gains.argmax()))
        gram = gram - np.outer(gram[j], gram[j] / lengths[j])
    return chosen
