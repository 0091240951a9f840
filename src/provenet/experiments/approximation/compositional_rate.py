"""Proposition 8.5: a composition of functions of m variables has the rate N^(-(k+s)/m), whatever the dimension d.

The text has no experiment. Ours takes binary trees with sin(a + b)/2 at each vertex, so m = 2. Each is given as a
Python function in C^(2,1): as a formula it would be compiled, and beat every power of N. Its smoothness is therefore
stated, and the bounds are `assumed`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import provenet as pn
from provenet.experiments.approximation.rates import Series, Step, cube, cube_points, findings
from provenet.experiments.experiment import Findings, Setting

_ORDER = 2


def _vertex(a: NDArray[np.float64], b: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.sin(a + b) / 2


def run(setting: Setting) -> Findings:
    dimensions, tolerances = ((3,), (1e-1, 3e-3)) if setting.quick else ((3, 5, 8), (1e-1, 3e-2, 1e-2, 3e-3, 1e-3))
    series = []
    for d in dimensions:
        x, steps = cube_points(d, setting), []
        graph, y = _tree(x)
        for tol in tolerances:
            setting.progress(f"{d} inputs, to {tol:g}")
            steps.append(Step.of(pn.construct.compositional_network(graph, cube(d), tol), x, y))
        label = f"d = {d}, where Theorem 7.7 gives {(_ORDER + 1) / d:.2f}"
        series.append(Series(label, (_ORDER + 1) / 2, steps))
    return findings(series, "(k + s)/m", "the size over its logarithm")


def _tree(x: NDArray[np.float64]) -> tuple[dict[str, Any], NDArray[np.float64]]:
    """The graph, and its values at the points."""
    # Each derivative of the vertex has a gradient of length at most sqrt(2)/2.
    smooth = pn.construct.Smooth(_vertex, constant=0.71, order=_ORDER)
    graph: dict[str, Any] = {}
    waiting = list(zip(cube(x.shape[1]), x.T, strict=True))
    while len(waiting) > 1:
        (left, a), (right, b), *waiting = waiting
        name = f"v{len(graph)}"
        graph[name] = (smooth, [left, right])
        waiting.append((name, _vertex(a, b)))
    return graph, waiting[0][1]
