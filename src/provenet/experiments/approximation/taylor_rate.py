"""Theorem 7.7: deep ReLU networks approximate C^(k,s) functions like N^(-(k+s)/d).

The text has no experiment. The targets are ours: sums of |x_i|^(k + 1/2), with the rough point inside a cell.
"""

from collections.abc import Sequence

import numpy as np

import provenet as pn
from provenet.experiments.approximation.rates import SLACK, Series, Step, cube, cube_points, findings, linear_size
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.presentation import fitted_exponent, listed

# d, k, and the cells on each side, which are odd.
_CASES = (
    (1, 2, (5, 15, 45, 135, 405)),
    (2, 2, (5, 9, 17, 45, 135)),
    (1, 1, (5, 15, 45, 135, 405, 1215)),
    (1, 3, (5, 15, 45, 135)),
)


def run(setting: Setting) -> Findings:
    series = []
    for d, k, meshes in _CASES[: 2 if setting.quick else None]:
        power = k + 0.5
        label = f"sum of |xᵢ|^{power}, d = {d}"
        setting.progress(label)
        x, formula = cube_points(d, setting), " + ".join(f"abs({name})^{power}" for name in cube(d))
        y = np.sum(abs(x) ** power, axis=1)
        steps = [
            Step.of(pn.construct.taylor_network(formula, cube(d), cells=m, order=k), x, y, m**d)
            for m in meshes[: 3 if setting.quick else None]
        ]
        series.append(Series(label, power / d, steps))
    return findings(series, "(k + s)/d", "the number of cells", linear_size(series), _logarithmic_depth(series))


def _logarithmic_depth(series: Sequence[Series]) -> Claim:
    growth = [
        fitted_exponent([np.log(step.n) for step in each.steps], [step.depth for step in each.steps]) for each in series
    ]
    return Claim("The depth is at most linear in log N", max(growth) <= 1 + SLACK, "exponent 1", listed(growth))
