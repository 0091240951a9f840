"""Targets with values from mpmath, and the error of a network against them."""

from fractions import Fraction
from typing import Any, NamedTuple

import mpmath as mp
import numpy as np

from provenet.network import evaluate_exactly
from provenet.network.evaluate.by_layers import evaluate_by_layers

LINE, SQUARE = {"x": (-1, 1)}, {"x": (0, 2), "y": (-1, 0.5)}


class Case(NamedTuple):
    formula: str
    on: dict
    value: Any


WAVE = Case("exp(x)*cos(3*x)", LINE, lambda x: mp.exp(x) * mp.cos(3 * x))
RUNGE = Case("1/(1 + 25*x^2)", LINE, lambda x: 1 / (1 + 25 * x**2))
FAR = Case("log(x)", {"x": (1000, 1300)}, mp.log)
CUSP = Case("sqrt(abs(x - 1/3))", LINE, lambda x: mp.sqrt(abs(x - mp.mpf(1) / 3)))
BUMP = Case("sin(x)*exp(-y^2)", SQUARE, lambda x, y: mp.sin(x) * mp.exp(-(y**2)))
RATIO = Case("x*y/(3 + x + y)", SQUARE, lambda x, y: x * y / (3 + x + y))
CUBE = Case("exp(x*y - z)", {"x": (0, 1), "y": (0, 1), "z": (0, 1)}, lambda x, y, z: mp.exp(x * y - z))


def points_of(network, count):
    """Random points, a tenth of whose coordinates lie on the faces, and the witness."""
    box = network.certificate.domain
    lower, upper = np.array(box.lower), np.array(box.upper)
    shares = np.random.default_rng(7).uniform(-0.05, 1.05, (count, len(box)))
    return np.vstack([np.clip(lower + (upper - lower) * shares, lower, upper), network.certificate.witness])


def error_of(network, value, points=None, count=400):
    """The largest error of float64 evaluation at the points, itself computed with 200 bits."""
    points = points_of(network, count) if points is None else np.asarray(points, dtype=float)
    with mp.workprec(200):
        outputs = evaluate_by_layers(network, points)[:, 0].tolist()
        return max(abs(y - value(*map(mp.mpf, x))) for x, y in zip(points.tolist(), outputs, strict=True))


def assert_sound_and_tight(network, value, tol=None, slack=10):
    certificate, error = network.certificate, error_of(network, value)
    assert certificate.lower <= error <= certificate.upper <= slack * error
    assert certificate.approximation + certificate.rounding <= certificate.upper
    assert tol is None or certificate.upper <= tol


def rounding_of(network, count=12):
    """How far float64 evaluation is from exact evaluation of the same weights."""
    points = points_of(network, count)
    floats = evaluate_by_layers(network, points)[:, 0].tolist()
    return max(abs(Fraction(y) - evaluate_exactly(network, x)[0]) for x, y in zip(points.tolist(), floats, strict=True))


def slope(xs, ys):
    return np.polyfit(np.log(np.array(xs, dtype=float)), np.log(np.array(ys, dtype=float)), 1)[0]
