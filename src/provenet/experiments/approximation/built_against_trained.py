"""Built against trained networks of equal size, each with a proved enclosure of its largest error.

Neither text has this experiment. Training gets exact values on a grid with at least four points for each weight, at
least as many weights as the built network, and the best of several runs; `training.py` describes them. A built network
is a ReLU network. Its rivals are a ReLU and a tanh network, at every size.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import provenet as pn
from provenet.experiments.approximation.training import trained_networks
from provenet.experiments.drawing import logarithmic, panels
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.presentation import downward, span, upward

_BUILT, _RELU, _TANH = "built, ReLU", "trained, ReLU", "trained, tanh"
_TOLERANCES = (1e-1, 1e-2, 1e-3, 1e-4)
_Contest = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class _Target:
    formula: str
    f: Callable[..., NDArray[np.float64]]
    on: dict[str, tuple[float, float]]

    def sample(self, points: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        sides = [np.linspace(*ends, int(np.ceil(points ** (1 / len(self.on))))) for ends in self.on.values()]
        x = np.stack(np.meshgrid(*sides), axis=-1).reshape(-1, len(self.on))
        return x, self.f(*x.T)


_CURVE = _Target("sin(3*x)*exp(-x^2)", lambda x: np.sin(3 * x) * np.exp(-(x**2)), {"x": (-2, 2)})
_SURFACE = _Target("sin(x)*exp(-y^2)", lambda x, y: np.sin(x) * np.exp(-(y**2)), {"x": (0, 3), "y": (-1, 1)})


def run(setting: Setting) -> Findings:
    targets = (_CURVE,) if setting.quick else (_CURVE, _SURFACE)
    contests = [
        [_contest(target, tol, setting) for tol in ((3e-2, 1e-3) if setting.quick else _TOLERANCES)]
        for target in targets
    ]
    rows = [row for each in contests for contest in each for row in contest.values()]
    ratios = [row["measured_error"] / row["upper"] for row in rows]
    sound = Claim(
        "No measured error is above its proved bound",
        max(ratios) <= 1,
        "not in the texts",
        f"{span(ratios)} of it",
        guaranteed=True,
    )
    races = [_built_wins(each, rival) for rival in (_RELU, _TANH) for each in contests]
    return Findings(_draw(targets, rows), rows, [*races, sound])


def _built_wins(contests: list[_Contest], rival: str) -> Claim:
    pairs = [(each[_BUILT], each[rival]) for each in contests]
    return Claim(
        f"For {pairs[0][0]['target']}, the built network beats the best {rival.replace(',', '')} network at every size",
        all(built["upper"] < trained["lower"] for built, trained in pairs),
        "not in the texts",
        "proved " + "; ".join(f"at size {built['size']}, {_winner(built, trained)}" for built, trained in pairs),
    )


def _winner(built: dict[str, Any], trained: dict[str, Any]) -> str:
    for name, one, other in (("built", built, trained), ("trained", trained, built)):
        if one["upper"] < other["lower"]:
            return f"{name} wins, {upward(one['upper'])} against {downward(other['lower'])}"
    return f"no winner, both within {upward(max(built['upper'], trained['upper']))}"


def _contest(target: _Target, tol: float, setting: Setting) -> _Contest:
    built = pn.build(target.formula, target.on, tol)
    entrants, size = {_BUILT: (built.network, built.error)}, built.network.size
    (x, y), known = target.sample(10_000), target.sample(max(200, 4 * size))
    for name, activation in ((_RELU, "relu"), (_TANH, "tanh")):
        setting.progress(f"{target.formula}: training {size} weights with {activation}")
        trained = [
            network
            for seed in setting.seeds(2, 1)
            for network in trained_networks(*known, size, activation, seed, setting.quick)
        ]
        best = min(trained, key=lambda network: _largest_error(network, x, y))
        # A tiny error is dear to enclose tightly, and half the built network's settles the contest.
        enough = built.error.lower / 2
        goal = enough if _largest_error(best, x, y) < enough / 2 else None
        entrants[name] = best, pn.check(best, target.formula, on=target.on, gap=0.1, tol=goal, timeout=600)
    return {
        name: {"target": target.formula, "network": name, "size": network.size, "depth": network.depth}
        | {"width": network.width, "lower": error.lower, "upper": error.upper, "basis": error.basis}
        | {"measured_error": _largest_error(network, x, y)}
        for name, (network, error) in entrants.items()
    }


def _largest_error(network: pn.Network, x: NDArray[np.float64], y: NDArray[np.float64]) -> float:
    return float(np.abs(network(x)[:, 0] - y).max())


def _draw(targets: tuple[_Target, ...], rows: list[dict[str, Any]]) -> Any:
    figure, axes = panels(len(targets), width=5.8, height=4)
    for panel, target in zip(axes, targets, strict=True):
        for name in (_BUILT, _RELU, _TANH):
            own = [row for row in rows if (row["target"], row["network"]) == (target.formula, name)]
            keys = ("size", "lower", "upper", "measured_error")
            sizes, lower, upper, measured = ([row[key] for row in own] for key in keys)
            (line,) = panel.plot(sizes, measured, "o-", markersize=4, label=name)
            panel.fill_between(sizes, lower, upper, color=line.get_color(), alpha=0.2, linewidth=0)
        panel.fill_between([], [], color="0.8", label="proved enclosure")
        panel.set(title=target.formula, xlabel="size: nonzero weights and biases", ylabel="largest error, measured")
        logarithmic(panel, x=False)
        panel.legend(loc="upper right")
    return figure
