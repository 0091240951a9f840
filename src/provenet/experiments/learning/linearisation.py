"""One point and one parameter: a model near its linearisation (Figure 11.1), and one far from it (Figure 11.2).

The book gives no formulas. Ours are sums of a tanh(b w + c), with the start w = 0 and the target 1.
"""

from typing import Any

import numpy as np

import provenet as pn
from provenet.experiments.drawing import THEORY, panels
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.presentation import upward

# The terms (a, b, c) of each model.
_NEAR = [(10.0, 0.1, 0.0)]
_FAR = [(0.3, 2.0, 0.0), (-0.3, 2.0, -3.0), (0.45, 2.0, -7.0), (-0.45, 2.0, -11.0)]
_X, _Y = [1.0], [1.0]
_STEP_SIZE, _STEPS = 0.2, 60
# An upper bound on the second derivative of tanh.
_CURVATURE = 0.77


def run(setting: Setting) -> Findings:
    figure, axes = panels(2, 2, width=4.6, height=3.0)
    near, far = (pn.learn.Risk(_model(terms), _X, _Y) for terms in (_NEAR, _FAR))
    rows, ends = [], []
    for name, risk, pair, span in (("near", near, axes[:2], (-3, 7)), ("far", far, axes[2:], (-1, 7))):
        model, grid = risk.parameters, np.linspace(*span, 161)
        values = np.array([model.network([w])(_X).item() for w in grid])
        linear = np.array([pn.learn.linearised(model, _X, [w]).item() for w in grid])
        path = pn.learn.minimise(risk, model.vector, pn.learn.optimisers.GradientDescent(_STEP_SIZE), _STEPS)
        losses = [risk(w) for w in path]
        _draw(pair, name, grid, values, linear, path, losses)
        rows += [
            {"model": name, "w": w, "value": value, "linearised": line}
            for w, value, line in zip(grid, values, linear, strict=True)
        ]
        rows += [{"model": name, "w": w.item(), "step": k, "loss": losses[k]} for k, w in enumerate(path)]
        ends.append((losses[-1], abs(risk.gradient(path[-1]).item()), float(np.min((values - _Y) ** 2))))

    a, b, _ = np.abs(_NEAR).T
    constants = float(a @ b) * (1 + 1e-12), _CURVATURE * float(a @ b**2)
    curves = pn.learn.guarantee("11.13", near, step=_STEP_SIZE, constants=constants).run(_STEPS)
    loss, slope, least = ends[1]
    claims = [
        Claim(
            "Near its linearisation, the model descends as Theorem 11.13 says",
            all(curve.holds for curve in curves.values()),
            "a global minimiser is found",
            f"loss {ends[0][0]:.1e} after {_STEPS} steps, under the bound {upward(curves['f(w_k)'].bound[-1])}",
            guaranteed=True,
        ),
        Claim(
            "Far from it, the target is out of reach and descent stops at a local minimum",
            slope < 1e-3 and loss > 2 * least > 0.01,
            "neither need succeed",
            f"loss {loss:.2f}, where the least on the grid is {least:.3f}",
        ),
    ]
    return Findings(figure, rows, claims)


def _model(terms: list[tuple[float, float, float]]) -> Any:
    """Only the first weight is free, and at the input 1 it is what the frozen layers see."""
    a, b, c = np.transpose(terms)
    shape = pn.Network.from_arrays([(b[:, None], c), (a[None], [0.0])], "tanh")
    network = pn.Network((*pn.Network.from_arrays([([[0.0]], [0.0])]).layers, *shape.layers))
    return pn.learn.Parameters(network, frozen=[1, 2], biases=False)


def _draw(pair: Any, name: str, grid: Any, values: Any, linear: Any, path: Any, losses: list[float]) -> None:
    left, right = pair
    left.plot(grid, values, label="model")
    left.plot(grid, linear, label="linearisation at 0", **THEORY)
    left.axhline(_Y[0], color="C3", linewidth=1, label="target")
    left.set(title=f"Model {name} {'to' if name == 'near' else 'from'} its linearisation", xlabel="w", ylabel="output")
    right.plot(grid, (values - _Y) ** 2, label="model")
    right.plot(grid, (linear - _Y) ** 2, label="linearisation at 0", **THEORY)
    right.plot(path, losses, "o", color="C3", markersize=3, label="gradient descent")
    right.set(title="Its loss", xlabel="w", ylabel="squared error")
    if name == "far":
        left.set_ylim(-0.8, 2.6)
        right.set_ylim(-0.1, 2.8)
    left.legend(loc="upper left", fontsize="small")
    right.legend(loc="upper center" if name == "near" else "upper right", fontsize="small")
