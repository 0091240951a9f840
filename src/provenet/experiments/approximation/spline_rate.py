"""Theorem 4.9: networks with the activation relu(z)^2 approximate C^k functions like N^(-k/d).

The text has no experiment. The targets are ours: |x|^3 has no more than three bounded derivatives, and for the sines
the splines' order n sets the rate.
"""

import numpy as np

import provenet as pn
from provenet.experiments.approximation.rates import Series, Step, cube, cube_points, findings, linear_size
from provenet.experiments.experiment import Findings, Setting

# The label, the formula and its values, d, k, n, and the cells on each side.
_CASES = (
    ("sin 3x, k = n = 3", "sin(3*x0)", lambda x: np.sin(3 * x), 1, 3, 3, (8, 16, 32, 64, 128, 256)),
    (
        "sin 3x cos 2y, k = n = 4",
        "sin(3*x0)*cos(2*x1)",
        lambda x, y: np.sin(3 * x) * np.cos(2 * y),
        2,
        4,
        4,
        (8, 12, 16, 32, 64),
    ),
    ("sin 3x, k = n = 5", "sin(3*x0)", lambda x: np.sin(3 * x), 1, 5, 5, (8, 16, 32, 64)),
    ("|x|³, k = 3, n = 4", "abs(x0)^3", lambda x: abs(x) ** 3, 1, 3, 4, (5, 15, 45, 135, 405)),
)


def run(setting: Setting) -> Findings:
    series = []
    for label, formula, f, d, k, n, meshes in _CASES[: 2 if setting.quick else None]:
        setting.progress(label)
        x = cube_points(d, setting)
        steps = [
            Step.of(pn.construct.spline_network(formula, cube(d), cells=m, order=n), x, f(*x.T), m**d)
            for m in meshes[: 3 if setting.quick else None]
        ]
        series.append(Series(label, k / d, steps))
    return findings(series, "k/d", "the number of cells", linear_size(series))
