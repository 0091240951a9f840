"""Minimum-norm fits of the Runge function at 18 points, by up to 40 draws from a Gaussian process (section 15.1.2).

The book names no kernel, and warns that the curves depend on it. We try four. The fits that are drawn are those of the
first seed with the rough kernel, exp(-2r) at the distance r.
"""

from typing import Any

import numpy as np

import provenet as pn
from provenet.experiments.drawing import THEORY, panels
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.presentation import listed, tally

_POINTS, _FEATURES, _SHOWN = 18, 40, (2, 15, 18, 40)
_SIZES = np.arange(1, _FEATURES + 1)
_BETWEEN = 12
_GRID, _DATA = np.linspace(-1, 1, (_POINTS - 1) * _BETWEEN + 1), slice(None, None, _BETWEEN)
_RUNGE = 1 / (1 + 25 * _GRID**2)
_DISTANCES = np.abs(_GRID[:, None] - _GRID)
_KERNELS = {"exp(-2r)": np.exp(-2 * _DISTANCES)} | {
    f"a Gaussian of length {length}": np.exp(-((_DISTANCES / length) ** 2) / 2) for length in (0.1, 0.2, 0.5)
}


def run(setting: Setting) -> Findings:
    seeds = setting.seeds(400, 50)
    figure, axes = panels(3, 2, height=3.1)
    rows, claims, peaks, falling = [], [], [], []
    for number, (name, kernel) in enumerate(_KERNELS.items()):
        setting.progress(f"features from {name}")
        variances, directions = np.linalg.eigh(kernel)
        # The symmetric root does not depend on the signs of the eigenvectors.
        root = directions * np.sqrt(variances.clip(0)) @ directions.T
        errors, norms = np.empty((2, len(seeds), _FEATURES))
        for row, seed in enumerate(seeds):
            features = root @ np.random.default_rng(seed).normal(size=(len(_GRID), _FEATURES))
            weights = [pn.learn.minimum_norm(features[_DATA, :n], _RUNGE[_DATA]) for n in _SIZES]
            fits = np.array([features[:, : len(w)] @ w for w in weights])
            squares = (fits - _RUNGE) ** 2
            errors[row] = np.sqrt((squares[:, 1:] + squares[:, :-1]).mean(axis=1))
            norms[row] = [np.linalg.norm(w) for w in weights]
            if not number and not row:
                _draw_fits(axes, features, fits)
        _draw_spread(axes[3], errors, name)
        _draw_spread(axes[4], norms, name)
        error, norm = np.median(errors, axis=0), np.median(norms, axis=0)
        claims.append(_descends_twice(name, errors))
        peaks.append(_SIZES[norm.argmax()])
        falling.append((np.diff(norms[:, _POINTS - 1 :]) <= 1e-6 * norms[:, _POINTS:]).all(axis=1))
        rows += [
            {"kernel": name, "features": n, "draws": len(seeds), "median_error": e, "median_norm": w}
            for n, e, w in zip(_SIZES, error, norm, strict=True)
        ]
    for ax, quantity in ((axes[3], "L² error"), (axes[4], "norm of the coefficients")):
        ax.axvline(_POINTS, label="interpolation threshold", **THEORY)
        ax.set(xlabel="features n", ylabel=quantity, yscale="log")
    axes[5].axis("off")
    title = f"Median and middle half of {len(seeds)} draws"
    axes[5].legend(*axes[4].get_legend_handles_labels(), loc="center", frameon=False, title=title)
    claims += [
        Claim(
            "With every kernel, the median norm of the coefficients peaks at the threshold",
            set(peaks) == {_POINTS},
            "a peak at 18",
            f"peaks at {listed(peaks, 'd')}",
        ),
        Claim(
            "Past the threshold the norm never rises",
            bool(np.all(falling)),
            "Proposition 15.1",
            f"in {tally(falling)} draws",
            guaranteed=True,
        ),
    ]
    return Findings(figure, rows, claims)


def _descends_twice(kernel: str, errors: Any) -> Claim:
    def in_printed_order(curves: Any) -> Any:
        at_2, at_15, at_18, at_40 = curves.T[np.subtract(_SHOWN, 1)]
        return (at_40 < at_15) & (at_15 < np.minimum(at_2, at_18))

    median = np.median(errors, axis=0)
    dip = int(median[:_POINTS].argmin())
    peak = dip + int(median[dip:].argmax()) + 1
    return Claim(
        f"With {kernel} as the kernel, the median error peaks at the threshold and has the printed order",
        peak == _POINTS and in_printed_order(median),
        "15 beats 2 and 18; 40 is best",
        f"{listed(median[np.subtract(_SHOWN, 1)].tolist(), '.2g')} at n = {listed(_SHOWN, 'd')}; "
        f"the printed order in {tally(in_printed_order(errors))} draws",
    )


def _draw_fits(axes: Any, features: Any, fits: Any) -> None:
    axes[0].plot(_GRID, features, linewidth=0.4)
    axes[0].set(title=f"The {_FEATURES} features of one draw", xlabel="x", ylabel="value")
    for ax, sizes, title in ((axes[1], _SHOWN[:2], "Too few to interpolate"), (axes[2], _SHOWN[2:], "Interpolating")):
        for n in sizes:
            ax.plot(_GRID, fits[n - 1], linewidth=1, label=f"n = {n}")
        ax.plot(_GRID, _RUNGE, label="Runge", **THEORY)
        ax.plot(_GRID[_DATA], _RUNGE[_DATA], "o", color="C3", markersize=3)
        low, high = ax.get_ylim()
        ax.set(title=title, xlabel="x", ylabel="value", ylim=(low, high + (high - low) / 6))
        ax.legend(loc="upper center", ncols=3, fontsize="small", columnspacing=1)


def _draw_spread(ax: Any, values: Any, kernel: str) -> None:
    low, median, high = np.quantile(values, [0.25, 0.5, 0.75], axis=0)
    ax.plot(_SIZES, median, label=kernel)
    ax.fill_between(_SIZES, low, high, alpha=0.2, linewidth=0)
