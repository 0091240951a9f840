"""Objectives with the constants that the convergence theorems ask for."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import finite_number, not_negative, positive, whole_number
from provenet.core.table import TABLE_CELLS
from provenet.learn.training.affine_maps import DenseMap, chunks
from provenet.learn.training.backpropagation import Risk, forward
from provenet.learn.training.parameters import Parameters
from provenet.network.network import Network
from provenet.numerics.arguments import real_array
from provenet.numerics.array_types import Floats


@dataclass(frozen=True, eq=False)
class Objective:
    """A function f of a vector w, its gradient or a subgradient, and what is known of it. None means unknown.

    `smoothness` is the L of Definition 10.2. `convexity` is the mu of Definition 10.13, or 0 if f is merely convex.
    `pl` is the mu of the Polyak-Lojasiewicz inequality (10.1.19), and `lipschitz` a Lipschitz constant of f itself.
    `floor` is a lower bound on f. If f is a mean of `points` terms, `gradient(w, rows)` takes a mini-batch of them, and
    `second_moment(r)` bounds the mean squared norm of one term's gradient where |w| <= r.

    >>> f = Objective.least_squares([[2, 0], [0, 1]], [2, 3])
    >>> round(f.smoothness, 9), round(f.convexity, 9), f.minimiser
    (4.0, 1.0, array([1., 3.]))
    """

    value: Callable[[Floats], float] = field(repr=False)
    gradient: Callable[..., Floats] = field(repr=False)
    _: KW_ONLY
    smoothness: float | None = None
    convexity: float | None = None
    pl: float | None = None
    lipschitz: float | None = None
    quadratic: bool = False
    minimiser: ArrayLike | None = field(default=None, repr=False)
    floor: float | None = None
    points: int | None = None
    second_moment: Callable[[float], float] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not callable(self.value) or not callable(self.gradient):
            raise ProvenetError("an Objective takes two functions of w: its value and its gradient")
        checks = {"smoothness": positive, "convexity": not_negative, "pl": positive, "lipschitz": positive}
        for name, check in {**checks, "floor": finite_number}.items():
            if getattr(self, name) is not None:
                object.__setattr__(self, name, check(getattr(self, name), name))
        if self.points is not None:
            whole_number(self.points, "points", least=1)
        if self.smoothness is not None and (mu := max(self.convexity or 0, self.pl or 0)) > self.smoothness:
            raise ProvenetError(f"mu = {mu:g} exceeds L = {self.smoothness:g}; no function has both constants")

    def __call__(self, w: Floats) -> float:
        return self.value(w)

    @classmethod
    def least_squares(cls, x: ArrayLike, y: ArrayLike, *, ridge: float = 0.0) -> "Objective":
        """The mean of (x_i . w - y_i)^2, plus ridge |w|^2 / 2. For an intercept, append a column of ones to x."""
        return cls.of(_linear_risk(x, y, "square"), ridge=ridge)

    @classmethod
    def logistic(cls, x: ArrayLike, y: ArrayLike, *, ridge: float = 0.0) -> "Objective":
        """The mean cross-entropy of the logit x_i . w for labels 0 and 1, plus ridge |w|^2 / 2.

        >>> f = Objective.logistic([[2.0], [-2.0]], [1, 0], ridge=0.5)
        >>> round(f.smoothness, 9), f.convexity
        (1.5, 0.5)
        """
        return cls.of(_linear_risk(x, y, "cross_entropy"), ridge=ridge)

    @classmethod
    def of(cls, risk: Risk, *, ridge: float = 0.0) -> "Objective":
        """`risk` plus ridge |w|^2 / 2, for a network that is linear in w: only its dense last layer is free.

        With singular values s of the m rows of features that enter that layer, the square loss has L and mu equal to
        2 s^2 / m at the two ends, and cross-entropy has L = s^2 / 4m for one logit and s^2 / 2m for several.
        """
        ridge, h, m = not_negative(ridge, "the ridge"), _features(risk), len(risk.x)
        outputs = risk.parameters.start.outputs
        left, s, right = np.linalg.svd(h, full_matrices=False)
        if not (s[0] or ridge):
            raise ProvenetError("every feature is zero, so the objective is constant")
        top, lengths = (s[0] + _noise(h, s)) ** 2 / m, np.linalg.norm(h, axis=1)

        known: dict[str, Any]
        if risk.loss.name == "square":
            rank, smallest, solution = _least_squares(h, risk.y, left, s, right)
            least = np.nextafter(2 * smallest**2 / m + ridge, 0)
            if ridge:
                s, left, right = s[:rank], left[:, :rank], right[:rank]
                solution = (right.T * (s / (s**2 + ridge * m / 2))) @ (left.T @ risk.y)
            inputs, sizes = risk.parameters.start.layers[-1].inputs, np.linalg.norm(risk.y, axis=1)
            convexity = least if rank == h.shape[1] else ridge
            known = {
                "smoothness": np.nextafter(2 * top + ridge, np.inf),
                "convexity": convexity,
                "pl": convexity or least,
                "quadratic": True,
                "minimiser": np.concatenate([solution[:inputs].T.ravel(), solution[inputs:].ravel()]),
                "second_moment": lambda r: float(np.mean((2 * lengths * (lengths * r + sizes) + ridge * r) ** 2)),
            }
        else:
            # A vector of probabilities is at most this far from a label's.
            reach = 1.0 if outputs == 1 else 2**0.5
            known = {
                "smoothness": np.nextafter(top * (0.25 if outputs == 1 else 0.5) + ridge, np.inf),
                "convexity": ridge,
                "lipschitz": None if ridge else reach * lengths.mean(),
                "second_moment": lambda r: float(np.mean((reach * lengths + ridge * r) ** 2)),
            }
        return cls(
            lambda w: risk(w) + ridge / 2 * float(np.dot(w, w)),
            lambda w, rows=None: risk.gradient(w, rows) + ridge * np.asarray(w),
            floor=0.0,
            points=m,
            **known,
        )


def _noise(h: Floats, s: Floats) -> float:
    """Singular values are known to about this much, so the constants are moved outwards by it."""
    return float(s[0]) * max(h.shape) * 2.0**-52


def _least_squares(h: Floats, y: Floats, left: Floats, s: Floats, right: Floats) -> tuple[int, float, Floats]:
    """From the SVD of h: its rank, a lower bound on its least positive singular value, and a w with least |h w - y|."""
    rank, units = int((s > 2 * _noise(h, s)).sum()), np.ones(h.shape[1])
    if 0 < rank < len(s):
        # Beside a large column, such as a time stamp, a small one looks like rounding until both are scaled.
        sizes = np.abs(h).max(axis=0)
        sizes[sizes == 0] = sizes.max()
        scaled = np.linalg.svd(h / sizes, full_matrices=False)
        if (found := int((2 * _noise(h, scaled.S) < scaled.S).sum())) > rank:
            (left, s, right), rank, units = scaled, found, sizes
    smallest = float((s[rank - 1] - _noise(h, s)) * units.min()) if rank else 0.0
    return rank, smallest, (right[:rank].T / s[:rank]) @ (left[:, :rank].T @ y) / units[:, None]


def is_linear(parameters: Parameters) -> bool:
    """Whether w is just the weights of a dense last layer, and perhaps its biases."""
    *hidden, last = parameters.blocks
    assert last is not None
    if any(block and block.free for block in hidden) or not isinstance(last.map, DenseMap):
        return False
    return bool(last.free) and not parameters.start.shared and parameters.parameterisation == "standard"


def _features(risk: Risk) -> Floats:
    """What the last layer sees, with a column of ones if its biases are free."""
    if not (isinstance(risk, Risk) and risk.loss.name in ("square", "cross_entropy") and is_linear(risk.parameters)):
        raise ProvenetError(
            "L and mu are computed for a Risk with the square or cross-entropy loss in which only a dense, unshared "
            "last layer is free, under the standard parameterisation; freeze the others, or state the constants"
        )
    parameters, last = risk.parameters, risk.parameters.start.layers[-1]
    if len(risk.x) * last.inputs > TABLE_CELLS:
        raise LimitError(f"the features would hold more than the limit of {TABLE_CELLS:,} values")
    w, parts = parameters.vector, chunks(len(risk.x), parameters.neurons)
    h = np.concatenate([forward(parameters, w, risk.x[part]).inputs[-1] for part in parts])
    if parameters.size > last.inputs * last.outputs:
        return np.hstack([h, np.ones((len(h), 1))])
    if last.bias.any():
        raise ProvenetError("the last layer's biases must be free or zero; subtract them from the targets")
    return h


def _linear_risk(x: ArrayLike, y: ArrayLike, loss: str) -> Risk:
    rows = real_array(x, "x")
    if rows.ndim not in (1, 2) or not rows.size:
        raise ProvenetError(f"x must have shape (rows, columns), and some of each; not {rows.shape}")
    blank = Network.from_arrays([(np.zeros((1, rows[0].size)), None)])
    return Risk(Parameters(blank, biases=False), rows, y, loss)
