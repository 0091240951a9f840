"""Gradient descent on a model that is linear in its parameters, in closed form (Petersen and Zech, section 11.5)."""

import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from provenet.core.errors import ProvenetError
from provenet.core.options import positive
from provenet.core.progress import Progress
from provenet.learn.arguments import finite_rows
from provenet.learn.kernels.tiles import spare_values
from provenet.numerics.arguments import real_array
from provenet.numerics.array_types import Floats


class Spread(Protocol):
    """The covariance of each output over the random starts, and its diagonal."""

    def covariance(self, x: Floats, z: Floats | None) -> Floats: ...

    def variance(self, x: Floats) -> Floats: ...


class LinearModel(Protocol):
    """A tangent kernel, and the mean of the outputs at the start, as one column.

    If the kernel couples the outputs, both have a row for each output of each point.
    """

    @property
    def spread(self) -> Spread | None: ...

    def tangent(self, x: Floats, z: Floats | None) -> Floats: ...

    def start(self, x: Floats) -> Floats: ...


@dataclass(frozen=True, repr=False, eq=False)
class Forecast:
    """What gradient descent on the mean square loss does to a linearised or an infinitely wide network.

    With m points, step size h and tangent kernel Theta, each step multiplies the errors at the data by
    B = I - (2h / m) Theta(X, X). This is Remark 11.24 with B^j in place of B^k inside its sum. After k steps the
    output at z has moved by -T(z) (the first errors), where T(z) = Theta(z, X) Theta(X, X)^+ (I - B^k).

    `eigenvalues` are those of Theta(X, X), falling. Descent converges for step sizes below `step_limit`.
    """

    step_size: float
    step_limit: float
    flow: bool
    eigenvalues: Floats
    _eigenvectors: Floats
    _errors: Floats
    _prior: Floats | None
    _model: LinearModel
    _x: Floats
    _target_shape: tuple[int, ...]
    _memory: float

    def loss(self, steps: ArrayLike) -> Floats:
        """The mean square loss after each number of `steps`; for a wide network, its mean over the starts."""
        counts = self._counts(steps)
        energy = (self._errors**2).sum(axis=1)
        if self._prior is not None:
            energy += self._errors.shape[1] * np.maximum(np.diag(self._prior), 0)
        losses = [energy @ self._decay(k)[0] ** 2 for k in counts.ravel()]
        return np.reshape(losses, counts.shape) / len(self._x)

    def mean(self, z: ArrayLike, steps: float = math.inf) -> Floats:
        """The expected outputs at the rows of z, in the shape of y. By default training has converged."""
        points, transfer = self._transfer(z, steps)
        return (self._model.start(points) - transfer @ self._errors).reshape(len(points), *self._target_shape)

    def variance(self, z: ArrayLike, steps: float = math.inf) -> Floats:
        """The variance of each output over the starts, of shape (n,). It is zero for a given network."""
        points, T = self._transfer(z, steps)
        if self._prior is None or (spread := self._model.spread) is None:
            return np.zeros(len(points))
        K_zx = spread.covariance(points, self._x) @ self._eigenvectors
        return np.maximum(spread.variance(points) + (T * (T @ self._prior - 2 * K_zx)).sum(axis=1), 0)

    def covariance(self, z: ArrayLike, steps: float = math.inf) -> Floats:
        """K(z, z) - T K(X, z) - K(z, X) T' + T K(X, X) T' for each output, where K is the covariance at the start.

        This is the posterior of a Gaussian process only at convergence and if Theta is a multiple of K. Rounding
        can leave negative eigenvalues, which are set to zero.
        """
        points, T = self._transfer(z, steps)
        spare_values(5 * len(points) ** 2, self._memory, f"a covariance between {len(points):,} points")
        if self._prior is None or (spread := self._model.spread) is None:
            return np.zeros((len(points), len(points)))
        half = T @ (T @ self._prior / 2 - spread.covariance(points, self._x) @ self._eigenvectors).T
        values, vectors = np.linalg.eigh(spread.covariance(points, None) + half + half.T)
        root = vectors * np.sqrt(np.maximum(values, 0))
        return root @ root.T

    def _transfer(self, z: ArrayLike, steps: float) -> tuple[Floats, Floats]:
        """The points, and T(z) in the basis of the eigenvectors."""
        points, k = finite_rows(z, "z", self._x.shape[1]), self._counts(steps)
        if k.ndim:
            raise ProvenetError("steps must be one number here; only `loss` takes several")
        rows = len(points) * len(self.eigenvalues) // len(self._x)
        spare_values(5 * rows * len(self.eigenvalues), self._memory, f"a forecast at {len(points):,} points")
        positive = self.eigenvalues > 0
        # Along an eigenvalue that is lost in rounding, a short run still moves at its first speed.
        time = 2 * self.step_size / len(self._x) * float(k)
        gain = np.full(len(positive), time if time * _noise(self.eigenvalues) < 1e-3 else 0.0)
        gain[positive] = self._decay(float(k))[1][positive] / self.eigenvalues[positive]
        return points, self._model.tangent(points, self._x) @ self._eigenvectors * gain

    def _decay(self, k: float) -> tuple[Floats, Floats]:
        """The eigenvalues of B^k and of I - B^k, each to full relative precision."""
        rates = 2 * self.step_size / len(self._x) * self.eigenvalues
        if k == 0 or k == math.inf:
            done = np.where(rates > 0, float(k > 0), 0.0)
            return 1 - done, done
        swings = (rates >= 1) & (not self.flow)
        exponent = k * (-rates if self.flow else np.log1p(-np.where(swings, 0, rates)))
        power = np.where(swings, 1 - rates, 0.0) ** k
        return np.where(swings, power, np.exp(exponent)), np.where(swings, 1 - power, -np.expm1(exponent))

    def _counts(self, steps: ArrayLike) -> Any:
        counts = real_array(steps, "steps").astype(np.float64)
        if not (counts >= 0).all() or not (self.flow or (counts == np.floor(counts)).all()):
            raise ProvenetError(f"steps must be {'' if self.flow else 'whole '}numbers from 0 to math.inf")
        return counts

    def __repr__(self) -> str:
        return f"Forecast(points={len(self._x)}, step_size={self.step_size:.6g}, step_limit={self.step_limit:.6g})"


def solve(
    model: LinearModel,
    x: Floats,
    y: Floats,
    *,
    step_size: float | None,
    flow: bool,
    memory: float,
    progress: Progress,
) -> Forecast:
    if step_size is not None:
        positive(step_size, "step_size")
    start = model.start(x)
    spare_values(6 * len(start) ** 2, memory, f"a forecast from {len(start):,} targets")
    kernel = model.tangent(x, None)
    progress("Diagonalising the kernel")
    values, vectors = np.linalg.eigh(kernel)
    values, vectors = values[::-1], np.ascontiguousarray(vectors[:, ::-1])
    values = np.where(values > _noise(values), values, 0.0)
    limit = len(x) / float(values[0]) if values[0] else math.inf
    if step_size is None:
        step_size = limit / 2 if values[0] else 1.0
    if step_size >= limit and not flow:
        raise ProvenetError(f"descent does not converge with step_size={step_size:g}; it must be below {limit:.6g}")
    errors = vectors.T @ (start - y.reshape(len(start), -1))
    prior = vectors.T @ model.spread.covariance(x, None) @ vectors if model.spread else None
    return Forecast(
        float(step_size), limit, bool(flow), values, vectors, errors, prior, model, x.copy(), y.shape[1:], memory
    )


def _noise(eigenvalues: Floats) -> float:
    return float(4 * len(eigenvalues) * np.finfo(float).eps * max(eigenvalues[0], 0))
