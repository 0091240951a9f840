"""Wide arctan networks before and after training, beside the Gaussian processes that they tend to (Figure 11.3).

The three data points are ours. The printed step 1/n is too long for the book's summed loss; the working one is 1/(3n),
which is 1/n on the mean loss.
"""

from typing import Any

import numpy as np
from scipy.special import chdtri

import provenet as pn
from provenet.experiments.drawing import THEORY, panels
from provenet.experiments.experiment import Claim, Findings, Setting

_X, _Y = np.array([-2.0, 0.0, 2.0]), np.array([0.5, -0.5, 1.0])
_GRID = np.linspace(-4, 4, 65)
_WIDTH, _WEIGHT_VARIANCE, _BIAS_VARIANCE = 250, 3.0, 2.0
_FITTED = 1e-4
# The steps of which the loss is drawn.
_EARLY = 150
# Mean and variance are tested on all the grid but the data, where the limit has no variance to compare with.
_TESTED = ~np.isin(_GRID, _X)
_STANDARD_ERRORS, _TAIL = 4, 3e-5


def run(setting: Setting) -> Findings:
    seeds, steps = setting.seeds(80, 12), _EARLY if setting.quick else 1000
    starts = [_initial(seed) for seed in seeds]
    trained, working, printed = [], [], []
    for number, start in enumerate(starts, 1):
        setting.progress(f"gaussian-process: network {number} of {len(starts)}")
        network, losses = _train(start, 1 / _WIDTH, steps)
        trained.append(network)
        working.append(losses)
        printed.append(_train(start, len(_X) / _WIDTH, steps)[1])
    limit = pn.learn.wide_forecast(
        _X,
        _Y,
        step_size=1,
        activation="arctan",
        parameterisation="lecun",
        weight_variance=_WEIGHT_VARIANCE,
        bias_variance=_BIAS_VARIANCE,
    )

    figure, axes = panels(3, height=3.8)
    rows: list[dict[str, Any]] = []
    claims = []
    for ax, stage, networks, k in ((axes[0], "before", starts, 0), (axes[1], "after", trained, steps)):
        outputs = np.array([network(_GRID).ravel() for network in networks])
        mean, variance = limit.mean(_GRID, k), limit.variance(_GRID, k)
        _draw_networks(ax, outputs, mean, variance)
        claims.append(_agreement(stage, outputs[:, _TESTED], mean[_TESTED], variance[_TESTED]))
        columns = zip(_GRID, outputs.mean(axis=0), outputs.var(axis=0, ddof=1), mean, variance, strict=True)
        names = ("x", "mean", "variance", "limit_mean", "limit_variance")
        rows += [{"stage": f"{stage} training"} | dict(zip(names, each, strict=True)) for each in columns]
    axes[0].set_title(f"{len(starts)} networks at the start")
    axes[1].set_title(f"After {steps} steps of the working size")
    axes[1].plot(_X, _Y, "o", color="C3", label="data")
    axes[1].legend(loc="upper center", fontsize="small")

    fitted = []
    for label, colour, curves in (("printed step 1/n", "C1", printed), ("working step 1/(3n)", "C2", working)):
        axes[2].plot(_recorded(steps), np.clip(curves, 1e-30, None).T, color=colour, linewidth=0.5, alpha=0.5)
        axes[2].plot([], [], color=colour, label=label)
        fitted.append(sum(curve[-1] < _FITTED for curve in curves))
        rows += [{"stage": label, "seed": seed, "loss": curve[-1]} for seed, curve in zip(seeds, curves, strict=True)]
    axes[2].set(title="The loss in the first steps", xlabel="step", ylabel="mean square loss", yscale="log")
    axes[2].set(xlim=(0, _EARLY), ylim=(1e-12, 1e12))
    axes[2].legend(loc="upper right", fontsize="small")
    outcomes = [f"{count} of {len(seeds)} networks reach a loss below {_FITTED:g} in {steps} steps" for count in fitted]
    claims += [
        Claim("With the printed step 1/n they interpolate", fitted[0] == len(seeds), "they do", outcomes[0]),
        Claim("With the step 1/(3n) they interpolate", fitted[1] == len(seeds), "no variance at the data", outcomes[1]),
    ]
    return Findings(figure, rows, claims)


def _initial(seed: int) -> Any:
    """The initialisation (11.5.11)."""
    random = np.random.default_rng(seed)
    return pn.Network.from_arrays(
        [
            (random.normal(0, (_WEIGHT_VARIANCE / d) ** 0.5, (n, d)), random.normal(0, _BIAS_VARIANCE**0.5, n))
            for n, d in ((_WIDTH, 1), (1, _WIDTH))
        ],
        "arctan",
    )


def _recorded(steps: int) -> Any:
    return np.union1d(np.arange(0, _EARLY + 1, 10), [steps])


def _train(start: Any, step_size: float, steps: int) -> tuple[Any, list[float]]:
    """The last network and the recorded losses. A run is given up, with infinite losses, once it passes 1e12."""
    risk, rule = pn.learn.Risk(start, _X, _Y), pn.learn.optimisers.GradientDescent(step_size)
    w = risk.parameters.vector
    losses = [risk(w)]
    for stretch in np.diff(_recorded(steps)):
        if losses[-1] > 1e12:
            losses.append(np.inf)
            continue
        try:
            w = pn.learn.minimise(risk, w, rule, int(stretch))[-1]
            with np.errstate(over="ignore"):
                losses.append(risk(w))
        except pn.learn.DivergenceError:
            losses.append(np.inf)
    return risk.parameters.network(w), losses


def _agreement(stage: str, outputs: Any, mean: Any, variance: Any) -> Claim:
    """Whether the sample's means and variances are those of so many draws from the limit."""
    count = len(outputs)
    offset = float(np.max(np.abs(outputs.mean(axis=0) - mean) / np.sqrt(variance / count)))
    ratios = outputs.var(axis=0, ddof=1) / variance
    low, high = chdtri(count - 1, [1 - _TAIL, _TAIL]) / (count - 1)
    return Claim(
        f"{stage.capitalize()} training, mean and variance are those of the limiting Gaussian process: "
        f"within {_STANDARD_ERRORS} standard errors, and {low:.2f} to {high:.2f} times as large",
        offset < _STANDARD_ERRORS and low < ratios.min() and ratios.max() < high,
        "mean zero" if stage == "before" else "more variance away from the data",
        f"means within {offset:.1f} standard errors; variances {ratios.min():.2f} to {ratios.max():.2f} of the limit's",
    )


def _draw_networks(ax: Any, outputs: Any, mean: Any, variance: Any) -> None:
    ax.plot(_GRID, outputs.T, color="0.6", linewidth=0.4)
    ax.plot(_GRID, outputs.mean(axis=0), color="C0", linewidth=2, label="mean of the networks")
    ax.plot(_GRID, mean, label="limit: mean, ± 2 deviations", **THEORY)
    ax.plot(_GRID, mean[:, None] + np.outer(np.sqrt(variance), [-2, 2]), **THEORY)
    ax.set(xlabel="x", ylabel="output")
    ax.margins(y=0.15)
