"""The six bumps of Proposition 2.7 in one dimension, as ReLU networks (Figure 17).

The printed bump is 1 up to 1 / N from its centre and 0 from 2 / N on. Yarotsky's is a third as wide.
"""

import numpy as np

import provenet as pn
from provenet.experiments.drawing import THEORY, panels
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.presentation import downward, upward

_CELLS = 5


def run(setting: Setting) -> Findings:
    figure, axes = panels(2, width=5.0)
    x, rows, ranges = np.linspace(0, 1, 6 * _CELLS + 1), [], []
    for panel, (name, narrowing) in zip(axes, (("printed", 1), ("working", 3)), strict=True):
        bumps = [_bump(m, narrowing) for m in range(_CELLS + 1)]
        total = pn.network.linear_combination(bumps, [1] * len(bumps))
        [(least, most)] = pn.regions(total, on=(0, 1)).range()
        ranges.append((least.lower, most.upper))
        values = pn.network.parallel([*bumps, total])(x)
        panel.plot(x, values[:, :-1])
        panel.plot(x, values[:, -1], label="sum", **THEORY)
        title = f"{name.capitalize()}: flat up to 1 / {'N' if narrowing == 1 else '(3N)'} from the centre"
        panel.set(xlabel="x", ylabel=r"$\phi_m(x)$, m = 0 to 5", title=title, ylim=(-0.1, 3.2))
        panel.legend(loc="upper right" if narrowing > 1 else "center")
        names = [*(f"phi_{m}" for m in range(_CELLS + 1)), "sum"]
        rows += [
            {"setting": name, "x": at, **dict(zip(names, row, strict=True))} for at, row in zip(x, values, strict=True)
        ]

    printed, working = (f"the sum lies in [{downward(low)}, {upward(high)}], proved" for low, high in ranges)
    claims = [
        Claim("The printed bumps sum to 1", ranges[0] == (1, 1), "the sum is 1", printed),
        Claim("Bumps a third as wide sum to 1", ranges[1] == (1, 1), "the sum is 1", working, guaranteed=True),
    ]
    return Findings(figure, rows, claims)


def _bump(m: int, narrowing: int) -> pn.Network:
    """psi(narrowing (N x - m)), with whole weights, so that nothing is rounded."""
    hinges = np.full((4, 1), narrowing * _CELLS), np.array([2, 1, -1, -2]) - narrowing * m
    return pn.Network.from_arrays([hinges, ([[1, -1, -1, 1]], None)])
