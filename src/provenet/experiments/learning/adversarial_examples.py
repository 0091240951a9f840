"""Adversarial examples off the data (Example 16.6) and among them (Example 16.7), for the truth sign(x₁) in the plane.

The angles, the overshoot and the Gaussian data are ours. Example 16.6 prints w = a w̄ + (1 - a) v as a unit vector,
which it is not; the working one has √(1 - a²) in place of 1 - a.
"""

from typing import Any

import numpy as np
from scipy.special import erf

import provenet as pn
from provenet.experiments.drawing import THEORY, panels
from provenet.experiments.experiment import Claim, Findings, Setting

_ALPHA, _ANGLE, _OVERSHOOT = 0.3, 0.5, 1e-3
_TRUTH = np.array([1.0, 0.0])
# The chance that sampling alone refutes the predicted shares.
_CHANCE = 1e-4


def run(setting: Setting) -> Findings:
    figure, (off, among, shares) = panels(3, height=4.2)
    rows: list[dict[str, Any]] = []
    on_line = np.outer([k / 8 for k in range(-8, 9) if k], _TRUTH)
    working, printed = np.array([_ALPHA, (1 - _ALPHA**2) ** 0.5]), np.array([_ALPHA, 1 - _ALPHA])
    examples, lengths = _attack(working, on_line, rows, "16.6, working")
    printed_lengths = _attack(printed, on_line, rows, "16.6, printed")[1]
    _draw(off, working, on_line, examples, 1.15)
    off.plot(
        [-1.15, 1.15], np.array([1.15, -1.15]) * printed[0] / printed[1], ":", color="C1", label="printed classifier"
    )
    off.set_title("Data on a line, none misclassified")

    setting.progress("adversarial-examples: Gaussian data")
    points = np.concatenate([np.random.default_rng(seed).normal(size=(40, 2)) for seed in setting.seeds(50, 5)])
    tilted = np.array([np.cos(_ANGLE), np.sin(_ANGLE)])
    examples, distances = _attack(tilted, points, rows, "16.7")
    _draw(among, tilted, points[:80], examples[:80], 2.8)
    among.set_title("Data everywhere, some misclassified")
    figure.legend(*off.get_legend_handles_labels(), loc="outside lower center", ncols=5, fontsize="small")

    # The step is normal to the classifier's boundary, and on half of that boundary the true class stays.
    radii = np.linspace(_OVERSHOOT, 2.5, 101)
    share, predicted = (distances <= radii[:, None]).mean(axis=1), erf((radii - _OVERSHOOT) / 2**0.5) / 2
    shares.plot(radii, share, label=f"{len(points):,} points")
    shares.plot(radii, predicted, label="predicted", **THEORY)
    shares.set(
        title="How many of those have an example", xlabel="perturbation δ", ylabel="share, by Theorem 16.4's step"
    )
    shares.legend(loc="lower right", fontsize="small")

    promised, miss = _ALPHA + _OVERSHOOT, float(np.abs(share - predicted).max())
    claims = [
        Claim(
            "With a unit w, a perfect classifier has an adversarial example near every point",
            lengths.max() <= promised + 1e-12,
            f"within {promised:g}",
            f"{np.isfinite(lengths).sum()} of {len(lengths)} points, within {lengths.max():.3f}",
            guaranteed=True,
        ),
        Claim(
            "With the w that Example 16.6 prints, the examples are as near",
            printed_lengths.max() <= promised + 1e-12,
            f"norm 1; examples within {promised:g}",
            f"norm {np.linalg.norm(printed):.3f}; up to {printed_lengths.max():.3f} away",
        ),
        Claim(
            "With data everywhere, the predicted share has an example within each distance",
            # The inequality of Dvoretzky, Kiefer and Wolfowitz.
            miss < np.sqrt(np.log(2 / _CHANCE) / (2 * len(points))),
            "a positive share",
            f"{(distances <= 0.25).mean():.1%} within 0.25; all shares within {miss:.3f} of the prediction",
        ),
    ]
    return Findings(figure, rows, claims)


def _attack(w: Any, points: Any, rows: list[dict[str, Any]], name: str) -> tuple[Any, Any]:
    """Each point's example and its distance, which are NaN and infinite if the step gives none. Adds to `rows`."""
    classifier, truth = (pn.Network.from_arrays([(normal[None], None)]) for normal in (w, _TRUTH))
    examples = np.full_like(points, np.nan)
    for example, point in zip(examples, points, strict=True):
        try:
            example[:] = pn.analyze.adversarial_example(classifier, point, _OVERSHOOT, truth=truth)
        except pn.ProvenetError:
            continue
    distances = np.nan_to_num(np.linalg.norm(examples - points, axis=1), nan=np.inf)
    rows += [
        {"example": name, "x1": x[0], "x2": x[1], "distance": far} for x, far in zip(points, distances, strict=True)
    ]
    return examples, distances


def _draw(ax: Any, w: Any, points: Any, examples: Any, reach: float) -> None:
    ends = np.array([-reach, reach])
    ax.axvline(0, label="true boundary", **THEORY)
    ax.plot(ends, -ends * w[0] / w[1], color="C1", linewidth=1, label="classifier's boundary")
    ax.plot(*np.stack([points, examples]).transpose(2, 0, 1), color="0.7", linewidth=0.6)
    ax.plot(*points.T, "o", color="C0", markersize=3, label="data")
    ax.plot(*examples.T, "x", color="C3", markersize=4, label="adversarial example")
    ax.set(xlabel="x₁", ylabel="x₂", xlim=ends, ylim=ends, aspect="equal")
