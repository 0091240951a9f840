"""Each convergence theorem of chapter 10 beside runs of its method. The book has no such figure; the problems are ours.

They are random, with 40 points and 5 unknowns: ridge logistic regression, least squares for the heavy ball, and the
distance to a point in the 1-norm for subgradient descent. The picture and the rows show the first seed.
"""

from textwrap import fill
from typing import Any

import numpy as np

import provenet as pn
from provenet.experiments.drawing import THEORY, panels
from provenet.experiments.experiment import Claim, Findings, Setting

_POINTS, _UNKNOWNS = 40, 5
# A title, a claim, the printed rates, and the theorems.
_GROUPS = (
    (
        "Sublinear rates",
        "Descent stays under the bounds of 10.7, 10.11 and the corrected 10.32",
        "1/k; about 1/√k for subgradients",
        ("10.7", "10.11", "10.32"),
    ),
    (
        "Linear rates",
        "Gradient descent stays under the bounds of 10.14, 10.15 and 10.17",
        "(1 - 1/κ)^k or better",
        ("10.14", "10.15", "10.17"),
    ),
    (
        "With momentum",
        "Nesterov's method and the heavy ball stay under their bounds, the latter with a factor 1 + 2k",
        "about (1 - 1/√κ)^k",
        ("10.25", "heavy_ball"),
    ),
    ("Stochastic, mean of runs", "Projected SGD stays under the bounds of 10.20", "4γ/(μ²k)", ("10.20",)),  # noqa: RUF001
)


def run(setting: Setting) -> Findings:
    seeds, steps, repeats = setting.seeds(10, 3), 30 if setting.quick else 150, 3 if setting.quick else 20
    figure, axes = panels(2, 2, width=5.8)
    rows, claims = [], []
    for ax, (title, claim, printed, theorems) in zip(axes, _GROUPS, strict=True):
        curves: list[Any] = []
        for seed in seeds:
            setting.progress(f"convergence-bounds: {title.lower()}, seed {seed}")
            for theorem in theorems:
                promise = pn.learn.guarantee(theorem, _problem(theorem, seed), np.ones(_UNKNOWNS))
                found = promise.run(steps, repeats=repeats, seed=seed)
                curves += found.values()
                if seed == seeds[0]:
                    quantity, curve = next(iter(found.items()))
                    name = "Heavy ball" if theorem == "heavy_ball" else promise.theorem
                    _draw(ax, f"{name}\n{fill(quantity, 18)}", curve)
                    rows += [
                        {"theorem": promise.theorem, "quantity": quantity, "step": k, "observed": seen, "bound": bound}
                        for k, (seen, bound) in enumerate(zip(curve.observed, curve.bound, strict=True))
                    ]
        ax.plot([], [], label="bound", **THEORY)
        ax.set(title=title, xlabel="step k", ylabel="quantity in the legend", yscale="log")
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small", frameon=False)
        ax.minorticks_off()
        held, nearest = sum(curve.holds for curve in curves), max(map(_nearest_approach, curves))
        obtained = f"{held} of {len(curves)} curves; at most {nearest:.2g} of the bound"
        claims.append(Claim(claim, held == len(curves), printed, obtained, guaranteed=True))
    return Findings(figure, rows, claims)


def _problem(theorem: str, seed: int) -> Any:
    random = np.random.default_rng(seed)
    x, truth = random.normal(size=(_POINTS, _UNKNOWNS)) * np.geomspace(0.3, 2, _UNKNOWNS), random.normal(size=_UNKNOWNS)
    y = x @ truth + random.normal(size=_POINTS)
    if theorem == "heavy_ball":
        return pn.learn.Objective.least_squares(x, y)
    if theorem == "10.32":
        return pn.learn.Objective(
            lambda w: float(np.abs(w - truth).sum()),
            lambda w: np.sign(w - truth),
            convexity=0,
            lipschitz=_UNKNOWNS**0.5,
            minimiser=truth,
        )
    return pn.learn.Objective.logistic(x, y > 0, ridge=0.05)


def _nearest_approach(curve: Any) -> float:
    """Step 0 is left out, as many bounds start as equalities, and so is what is lost in rounding."""
    return float(np.max((curve.observed - curve.resolution)[1:] / curve.bound[1:]))


def _draw(ax: Any, label: str, curve: Any) -> None:
    floor = max(curve.resolution, 1e-15)
    (line,) = ax.plot(np.where(curve.observed > floor, curve.observed, np.nan), label=label)
    ax.plot(np.where(curve.bound > floor, curve.bound, np.nan), **THEORY | {"color": line.get_color()})
