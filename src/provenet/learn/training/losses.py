"""Loss functions. Outputs have shape (points, outputs), and a loss gives one number for each point."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from provenet.core.errors import ProvenetError
from provenet.numerics.arguments import real_array
from provenet.numerics.array_types import Floats


class Loss(ABC):
    name: str

    @abstractmethod
    def targets(self, y: ArrayLike, points: int, outputs: int) -> Any:
        """`y`, checked, in the form that the other methods take."""

    @abstractmethod
    def values(self, outputs: Floats, y: Any) -> Floats: ...

    @abstractmethod
    def with_derivatives(self, outputs: Floats, y: Any) -> tuple[Floats, Floats]:
        """The values, and a new array of their derivatives by the outputs."""

    @abstractmethod
    def curvature(self, outputs: Floats, v: Floats) -> Floats:
        """Each point's Hessian by the outputs, applied to its row of `v`."""


class Square(Loss):
    """|Phi(x) - y|^2, without a factor 1/2.

    >>> Square().values(np.array([[1.0, 2.0]]), np.array([[0.0, 0.0]]))
    array([5.])
    """

    name = "square"

    def targets(self, y: ArrayLike, points: int, outputs: int) -> Floats:
        array = real_array(y, "the targets").astype(np.float64, copy=False)
        if array.shape != (points, outputs) and (outputs > 1 or array.shape != (points,)):
            raise ProvenetError(f"the targets must have shape ({points}, {outputs}), not {array.shape}")
        if not np.isfinite(array).all():
            raise ProvenetError("the targets hold NaN or infinity")
        return array.reshape(points, outputs)

    def values(self, outputs: Floats, y: Floats) -> Floats:
        return self.with_derivatives(outputs, y)[0]

    def with_derivatives(self, outputs: Floats, y: Floats) -> tuple[Floats, Floats]:
        error = outputs - y
        return np.einsum("ij,ij->i", error, error), 2 * error

    def curvature(self, outputs: Floats, v: Floats) -> Floats:
        return 2 * v


class _OfClasses(Loss):
    """The outputs are logits and y is the number of the class. One output z stands for the two logits (0, z)."""

    def targets(self, y: ArrayLike, points: int, outputs: int) -> Any:
        array, classes = real_array(y, "the labels"), max(outputs, 2)
        if array.shape not in ((points,), (points, 1)):
            raise ProvenetError(f"the labels must have shape ({points},), one class for each point, not {array.shape}")
        if not np.isin(array, np.arange(classes)).all():
            raise ProvenetError(f"for {outputs} output(s), each label must be a whole number from 0 to {classes - 1}")
        return array.reshape(points).astype(np.intp)


class CrossEntropy(_OfClasses):
    """-log softmax(Phi(x))_y. Equation 43 of Faure and Draye omits the label, and so punishes a correct answer.

    >>> CrossEntropy().values(np.array([[1000.0, 0.0], [0.0, 0.0]]), np.array([1, 1])).round(4).tolist()
    [1000.0, 0.6931]
    """

    name = "cross_entropy"

    def values(self, outputs: Floats, y: Any) -> Floats:
        return self.with_derivatives(outputs, y)[0]

    def with_derivatives(self, outputs: Floats, y: Any) -> tuple[Floats, Floats]:
        shifted, p, total = _softmax(outputs)
        label = np.arange(len(y)), y
        p[label] -= 1
        return np.log(total) - shifted[label], p[:, -outputs.shape[1] :]

    def curvature(self, outputs: Floats, v: Floats) -> Floats:
        p = _softmax(outputs)[1][:, -outputs.shape[1] :]
        return p * (v - (p * v).sum(axis=1, keepdims=True))


class ZeroOne(_OfClasses):
    """1 unless the label's logit is greater than every other. A tie counts as a mistake.

    >>> ZeroOne().values(np.array([[2.0], [0.0], [-1.0]]), np.array([1, 1, 1]))
    array([0., 1., 1.])
    """

    name = "zero_one"

    def values(self, outputs: Floats, y: Any) -> Floats:
        logits = _logits(outputs)
        beaten = logits < logits[np.arange(len(y)), y][:, None]
        return (beaten.sum(axis=1) < logits.shape[1] - 1).astype(np.float64)

    def with_derivatives(self, outputs: Floats, y: Any) -> tuple[Floats, Floats]:
        raise ProvenetError(_FLAT)

    def curvature(self, outputs: Floats, v: Floats) -> Floats:
        raise ProvenetError(_FLAT)


_FLAT = "the 0-1 loss is piecewise constant, so its derivatives say nothing; use loss='cross_entropy'"
LOSSES = {loss.name: loss for loss in (Square(), CrossEntropy(), ZeroOne())}


def as_loss(given: str | Loss) -> Loss:
    if isinstance(given, Loss):
        return given
    if not isinstance(given, str) or given.replace("-", "_") not in LOSSES:
        raise ProvenetError(f"unknown loss {given!r}; choose from {', '.join(LOSSES)}")
    return LOSSES[given.replace("-", "_")]


def _logits(outputs: Floats) -> Floats:
    return outputs if outputs.shape[1] > 1 else np.hstack([np.zeros_like(outputs), outputs])


def _softmax(outputs: Floats) -> tuple[Floats, Floats, Floats]:
    """The logits less their greatest, so that nothing overflows; the probabilities; and the sum that divides them."""
    logits = _logits(outputs)
    shifted = logits - logits.max(axis=1, keepdims=True)
    p = np.exp(shifted)
    total = p.sum(axis=1)
    p /= total[:, None]
    return shifted, p, total
