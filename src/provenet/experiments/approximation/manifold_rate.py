"""Proposition 8.7: on a manifold of dimension m the rate is N^(-(k+s)/m), whatever the dimension d around it.

The text has no experiment. Ours takes closed curves and a curved sheet, with charts that are affine, so k + s = 2.
"""

import numpy as np

import provenet as pn
from provenet.experiments.approximation.rates import Series, Step, cube_points, findings
from provenet.experiments.experiment import Findings, Setting


def run(setting: Setting) -> Findings:
    if setting.quick:
        series = [_curve(3, (1e-1, 1e-2), setting)]
    else:
        series = [*(_curve(d, (1e-1, 1e-2, 1e-3, 2e-4), setting) for d in (3, 10)), _sheet(setting)]
    return findings(series, "(k + s)/m", "the size over its logarithm")


def _curve(d: int, tolerances: tuple[float, ...], setting: Setting) -> Series:
    embedding = {f"x{i}": f"cos(t + {i})/2 + sin(2*t + {i * i})/8" for i in range(d)}
    t, i, steps = np.pi * (1 + cube_points(1, setting)), np.arange(d), []
    x = np.cos(t + i) / 2 + np.sin(2 * t + i * i) / 8
    for tol in tolerances:
        setting.progress(f"a curve in {d} dimensions, to {tol:g}")
        network = pn.construct.manifold_network("sin(t)^2", {"t": (0, "2*pi")}, tol, embedding=embedding, degree=1)
        steps.append(Step.of(network, x, np.sin(t[:, 0]) ** 2))
    return Series(f"curve, m = 1, d = {d}", 2, steps)


def _sheet(setting: Setting) -> Series:
    embedding, on = {"a": "u", "b": "v", "c": "u*v/4", "d": "u^2/4", "e": "v^2/4"}, dict.fromkeys("uv", (-1, 1))
    (u, v), steps = cube_points(2, setting).T, []
    x = np.column_stack([u, v, u * v / 4, u**2 / 4, v**2 / 4])
    for tol in (1e-1, 3e-2, 1e-2):
        setting.progress(f"a sheet in 5 dimensions, to {tol:g}")
        network = pn.construct.manifold_network("sin(u)*cos(v)", on, tol, embedding=embedding, degree=1)
        steps.append(Step.of(network, x, np.sin(u) * np.cos(v)))
    return Series("sheet, m = 2, d = 5", 1, steps)
