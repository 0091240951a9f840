"""Theorem 5.22: ReLU networks of a fixed depth approximate s-Hölder functions like N^(-s/d).

The text has no experiment. The targets are ours: sums of |x_i|^s, with the cusp inside a cell.
"""

import numpy as np

import provenet as pn
from provenet.experiments.approximation.rates import Series, Step, cube, cube_points, findings, linear_size
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.presentation import listed

# d, s, and the cells on each side, which are odd.
_CASES = (
    (2, 1.0, (5, 9, 17, 33, 65, 129)),
    (1, 0.5, (9, 33, 129, 513, 2049, 8193)),
    (1, 1.0, (9, 33, 129, 513, 2049, 8193)),
    (3, 1.0, (3, 5, 9, 17, 25)),
)


def run(setting: Setting) -> Findings:
    series = []
    for d, s, meshes in _CASES[: 2 if setting.quick else None]:
        label = f"sum of |xᵢ|^s, s = {s:g}, d = {d}"
        setting.progress(label)
        x, formula = cube_points(d, setting), " + ".join(f"abs({name})^{s:g}" for name in cube(d))
        steps = [
            Step.of(pn.construct.grid_network(formula, cube(d), cells=m), x, np.sum(abs(x) ** s, axis=1), m**d)
            for m in meshes[: 3 if setting.quick else None]
        ]
        series.append(Series(label, s / d, steps))
    depths = [sorted({step.depth for step in each.steps}) for each in series]
    fixed_depth = Claim(
        "The depth does not grow with N",
        all(len(each) == 1 for each in depths),
        "a constant C(d)",
        f"depths {'; '.join(listed(each, 'd') for each in depths)}",
        guaranteed=True,
    )
    return findings(series, "s/d", "the number of cells", linear_size(series), fixed_depth)
