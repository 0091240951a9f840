"""The choices that a caller leaves open: batch size, number of epochs, step size and its schedule."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from provenet.core.errors import ProvenetError
from provenet.learn.optimisers import AdaGrad, Adam, GradientDescent, HeavyBall, Nesterov, RMSProp, Rule, Step
from provenet.learn.training.backpropagation import Risk
from provenet.learn.training.fitting import Fit
from provenet.learn.training.parameters import Parameters

# Each rule with its default step: for the adaptive ones times 1 / sqrt(fan-in), for the others over the curvature.
RULES: dict[str, tuple[Callable[[Step], Rule], float]] = {
    "adam": (Adam, 0.08),
    "gd": (GradientDescent, 1.0),
    "sgd": (GradientDescent, 1.0),
    "heavy_ball": (HeavyBall, 0.3),
    "nesterov": (Nesterov, 0.3),
    "adagrad": (AdaGrad, 0.4),
    "rmsprop": (RMSProp, 0.04),
}
_ADAPTIVE = ("adam", "adagrad", "rmsprop")

_STEPS, _LEAST_EPOCHS, _MOST_EPOCHS = 12_000, 3, 3000
# Multiplications in all forward passes of a run that has no stated length: a minute or two on one core.
_WORK = 4e11


def rule_name(given: Any) -> str:
    name = str(given).strip().lower().replace("-", "_")
    name = {"momentum": "heavy_ball", "gradient_descent": "gd"}.get(name, name)
    if not isinstance(given, str) or name not in RULES:
        raise ProvenetError(f"unknown optimiser {given!r}; choose from {', '.join(RULES)}")
    return name


def default_batch(points: int) -> int:
    return min(points, 64 if points <= 10_000 else 128)


def default_epochs(parameters: Parameters, points: int, batch: int) -> int:
    steps = min(_STEPS, _WORK / (batch * products(parameters)))
    return min(max(math.ceil(steps / math.ceil(points / batch)), _LEAST_EPOCHS), _MOST_EPOCHS)


def products(parameters: Parameters) -> float:
    """The multiplications of a forward pass at one point."""
    maps = [block.map for block in parameters.blocks if block]
    return sum(each.layer.outputs * float(np.mean(each.fan_in)) for each in maps if len(each.weights)) or 1.0


def default_step(name: str, parameters: Parameters, curvature: Callable[[], float]) -> float:
    factor = RULES[name][1]
    if name not in _ADAPTIVE:
        return factor / curvature()
    fan_in = max(np.max(block.map.fan_in, initial=64) for block in parameters.blocks if block)
    return factor / math.sqrt(fan_in)


def first_ridge(risk: Risk, epochs: int) -> float:
    """The weight decay of a classifier that could learn its rows by heart, and takes too long to train twice."""
    roomy = 4 * risk.parameters.size >= risk.points
    return _ridge_for_classes(risk) if risk.loss.name != "square" and roomy and not _is_short(risk, epochs) else 0.0


def second_ridge(risk: Risk, epochs: int, first: Fit) -> float:
    """A weight decay that is worth a second run, if the first was short and learnt its rows by heart; else 0.

    For amounts it is that of a normal prior on the weights: it grows with the noise and falls with the rows.
    """
    by_heart = first.ending in ("finished", "stalled") and first.training[-1] < first.least / 3
    if not (by_heart and _is_short(risk, epochs)):
        return 0.0
    return 30 * first.least / risk.points if risk.loss.name == "square" else _ridge_for_classes(risk)


def _ridge_for_classes(risk: Risk) -> float:
    return 0.1 / math.sqrt(risk.points)


def _is_short(risk: Risk, epochs: int) -> bool:
    return epochs * risk.points * products(risk.parameters) <= _WORK / 20


def cosine(peak: float, steps: int) -> Callable[[int], float]:
    """A rise over the first 2% of the steps, at most 300, and half a cosine wave down to nearly 0."""
    rise = min(0.02 * steps, 300)
    return lambda k: peak * min(1.0, (k + 1) / rise) * (1 + math.cos(math.pi * k / steps)) / 2


def sharpness(risk: Any, w: Any, rows: Any) -> float:
    """An estimate of the Hessian's largest eigenvalue, by power iteration on differences of gradients.

    The differences are long enough to survive float32 and to smooth over the kinks of ReLU.
    """
    length = 1e-2 * max(1.0, float(w @ w) ** 0.5 / 10)
    with np.errstate(all="ignore"):
        v = at_w = risk.value_and_gradient(w, rows)[1]
        norm = float(v @ v) ** 0.5
        for _ in range(12):
            if not 0 < norm < math.inf:
                return 1.0
            v = risk.value_and_gradient(w + length / norm * v, rows)[1] - at_w
            norm = float(v @ v) ** 0.5
    return max(norm / length, 1.0) if norm < math.inf else 1.0
