"""The memory part f_2 of Yarotsky's network, with shapes of m = 3 steps (Figure 19, Proposition 2.8).

The T = 48 cells, the tolerances and the targets are ours. All targets have the Lipschitz constant 1. The one drawn is
the distance to 24 points, which bends within the cells; a smooth one would leave nothing to cache.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import provenet as pn
from provenet.experiments.drawing import THEORY, panels
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.presentation import listed

_CELLS, _STEPS, _SHOWN = 48, 3, 20
_POINTS = (np.arange(24) / 23 + 0.012 * np.sin(2.4 * np.arange(24))).round(4)
_UNIT = {"x": (0, 1)}


def run(setting: Setting) -> Findings:
    distances = ", ".join(f"abs(x - {point})" for point in _POINTS)
    network = pn.construct.cached_network(f"min({distances})", _UNIT, cells=_CELLS)
    x, fine = np.linspace(0, 1, 30 * _CELLS + 1), _CELLS * _STEPS
    f = _target(x)
    line = np.interp(x, x[::30], f[::30])
    # In units of 1 / (T m), in which a shape moves by -2, 0 or 2 at each step.
    rest, memory = fine * (f - line), fine * (network(x)[:, 0] - line)
    cells = np.lib.stride_tricks.sliding_window_view(memory[::10], _STEPS + 1)[::_STEPS]
    shapes, used, uses = np.unique(np.rint(cells / 2).astype(int) * 2, axis=0, return_inverse=True, return_counts=True)
    cached = np.allclose(cells, shapes[used.ravel()], atol=1e-6) and np.abs(np.diff(shapes)).max() <= 2
    # The network and the target are both linear between these.
    kinks = np.concatenate([x[::10], _POINTS, (_POINTS[1:] + _POINTS[:-1]) / 2]).clip(0, 1)
    error = fine * np.abs(network(kinks)[:, 0] - _target(kinks)).max()

    tolerances = (1e-2, 1e-3) if setting.quick else (1e-2, 1e-3, 1e-4, 1e-5)
    costs = [tol * _size(tol, setting) for tol in tolerances]

    figure, (left, middle, right) = panels(3, width_ratios=(3, 5, 3))
    for number, (shape, count) in enumerate(zip(shapes, uses, strict=True)):
        left.plot(np.linspace(0, 1, _STEPS + 1), shape / 5 + number, "o-", color=f"C{number}", markersize=3)
        left.annotate(f"{count} cells", (1.05, number), verticalalignment="center")
    left.set(xlabel="place in a cell", ylabel="shape", title="The cache", xlim=(-0.05, 1.5), xticks=(0, 0.5, 1))
    left.set_yticks(range(len(shapes)))
    shown = slice(30 * _SHOWN + 1)
    middle.plot(x[shown], rest[shown], label=r"$g = f - f_1$", **THEORY)
    for cell, number in enumerate(used.ravel()[:_SHOWN]):
        part = slice(30 * cell, 30 * cell + 31)
        middle.plot(x[part], memory[part], color=f"C{number}")
    middle.set(xlabel="x", ylabel="in units of 1 / (Tm)", title=f"$f_2$ on the first {_SHOWN} cells, by shape")
    middle.set_ylim(-2.5, 3.2)
    middle.legend(loc="upper right")
    right.semilogx(tolerances, costs, "o-")
    right.set(xlabel="tolerance", ylabel="size times tolerance", title="The saving grows", ylim=(0, None))

    rows = [{"x": at, "g_times_Tm": g, "f2_times_Tm": value} for at, g, value in zip(x, rest, memory, strict=True)]
    rows += [{"tolerance": tol, "size": round(cost / tol)} for tol, cost in zip(tolerances, costs, strict=True)]
    measured = f"{error:.2f} / (Tm), measured at all kinks"
    claims = [
        Claim(
            "The memory part repeats a few shapes of the set Gamma",
            cached and 1 < len(shapes) <= 3**_STEPS,
            "at most 3^m = 27",
            f"{len(shapes)} shapes on {_CELLS} cells",
            guaranteed=True,
        ),
        Claim("The error of our network is within the printed bound", error <= 1, "1 / (Tm)", measured),
        Claim(
            "The error is within the corrected bound", error <= 1.5, "corrected: 3 / (2Tm)", measured, guaranteed=True
        ),
        Claim(
            "The size grows more slowly than 1 / tolerance",
            bool((np.diff(costs) < 0).all()),
            "1 / (eps log(1 / eps))",
            f"size times eps is {listed(costs, '.1f')} at eps = {listed(tolerances, 'g')}; "
            f"times log(1 / eps), {listed((-np.log(tolerances) * costs).tolist(), '.0f')}",
        ),
    ]
    return Findings(figure, rows, claims)


def _target(x: NDArray[Any]) -> NDArray[Any]:
    return np.abs(x[:, None] - _POINTS).min(axis=1)


def _size(tol: float, setting: Setting) -> int:
    setting.progress(f"Building to {tol:g}")
    frequency = round(0.3 / tol)
    return pn.construct.cached_network(f"abs(sin({frequency}*x))/{frequency}", _UNIT, tol).size
