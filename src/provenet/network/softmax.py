"""Softmax and its logarithm as a step of a model."""

from collections.abc import Sequence
from dataclasses import dataclass

from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import namespace


@dataclass(frozen=True)
class Softmax:
    """exp(z) / sum(exp(z)), or with `log` its logarithm, within each run of `classes` consecutive entries.

    >>> import numpy as np
    >>> Softmax(2).value([np.array([[0.0, 0.0, 1000.0, 0.0]])])
    array([[0.5, 0.5, 1. , 0. ]])
    """

    classes: int
    log: bool = False

    @property
    def name(self) -> str:
        """As ONNX and PyTorch call it."""
        return "LogSoftmax" if self.log else "Softmax"

    def value(self, operands: Sequence[Floats]) -> Floats:
        xp, z = namespace(operands[0]), operands[0].reshape(-1, self.classes)
        z = z - xp.amax(z, axis=1)[:, None]
        powers = xp.exp(z)
        totals = xp.sum(powers, axis=1)[:, None]
        return (z - xp.log(totals) if self.log else powers / totals).reshape(operands[0].shape)
