"""Measured against predicted rates of approximation: what the experiments on the theorems share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import provenet as pn
from provenet.experiments.drawing import THEORY, logarithmic, panels
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.presentation import fitted_exponent, listed

# The theorems are asymptotic, so an exponent fitted to a few networks may fall short by this share.
SLACK = 0.1


@dataclass(frozen=True)
class Step:
    """One network of a sequence. `n` is the theorem's N."""

    n: float
    size: int
    depth: int
    measured: float
    certificate: pn.Certificate

    @classmethod
    def of(cls, network: pn.Network, x: NDArray[np.float64], y: NDArray[np.float64], n: float | None = None) -> "Step":
        """Without `n`, the size is taken to be N log N."""
        assert network.certificate is not None
        n = network.size / np.log(network.size) if n is None else n
        return cls(n, network.size, network.depth, float(np.abs(network(x)[:, 0] - y).max()), network.certificate)


@dataclass(frozen=True)
class Series:
    """Networks for one target, whose error should fall like N^-`predicted`."""

    label: str
    predicted: float
    steps: Sequence[Step]

    def exponent(self, of: Callable[[Step], float]) -> float:
        return fitted_exponent([step.n for step in self.steps], [of(step) for step in self.steps])


def cube(dimension: int) -> dict[str, tuple[int, int]]:
    return {f"x{i}": (-1, 1) for i in range(dimension)}


def cube_points(dimension: int, setting: Setting) -> NDArray[np.float64]:
    """Random points of [-1, 1]^d, and its centre, where the rough targets are roughest."""
    random = np.random.default_rng(setting.seed)
    return np.vstack([np.zeros(dimension), random.uniform(-1, 1, (1000 if setting.quick else 5000, dimension))])


def linear_size(series: Sequence[Series]) -> Claim:
    growth = [each.exponent(lambda step: step.size) for each in series]
    return Claim("The size is at most linear in N", max(growth) <= 1 + SLACK, "exponent 1", listed(growth))


def findings(series: Sequence[Series], rate: str, n_means: str, *others: Claim) -> Findings:
    """`rate` is the printed exponent in symbols, and `n_means` says what N counts."""
    steps = [step for each in series for step in each.steps]
    basis = " or ".join(sorted({step.certificate.basis for step in steps}))
    predicted = [each.predicted for each in series]
    measured = [-each.exponent(lambda step: step.measured) for each in series]
    bounded = [-each.exponent(lambda step: step.certificate.upper) for each in series]
    ratios = [step.measured / step.certificate.upper for step in steps]
    claims = [
        Claim(
            f"The error falls with the exponent {rate}, less at most {SLACK:.0%}",
            bool(np.all(np.array([measured, bounded]) >= (1 - SLACK) * np.array(predicted))),
            listed(predicted),
            f"measured {listed(measured)}; of the {basis} bound {listed(bounded)}",
        ),
        Claim(
            "No measured error is above its bound",
            all(ratio <= 1 for ratio in ratios),
            "a bound without its constant",
            f"{min(ratios):.2g} to {max(ratios):.2g} of the {basis} bound",
            guaranteed=True,
        ),
        *others,
    ]
    rows = [
        {"target": each.label, "predicted_exponent": each.predicted, "N": step.n, "size": step.size}
        | {"depth": step.depth, "measured_error": step.measured, "bound": step.certificate.upper}
        | {"basis": step.certificate.basis}
        for each in series
        for step in each.steps
    ]
    return Findings(_draw(series, measured, basis, n_means), rows, claims)


def _draw(series: Sequence[Series], exponents: Sequence[float], basis: str, n_means: str) -> Any:
    figure, (axes,) = panels(width=8.5, height=4)
    for number, (each, exponent) in enumerate(zip(series, exponents, strict=True)):
        n, bounds = np.array([(step.n, step.certificate.upper) for step in each.steps]).T
        label = f"{each.label}\nexponent {exponent:.2f}, predicted {each.predicted:.2f}"
        axes.plot(n, [step.measured for step in each.steps], "o-", color=f"C{number}", label=label)
        axes.plot(n, bounds, "v", color=f"C{number}", fillstyle="none")
        axes.plot(n, bounds[-1] * (n / n[-1]) ** -each.predicted, **THEORY)
    axes.plot([], [], "ko-", label="measured error")
    axes.plot([], [], "kv", fillstyle="none", label=f"{basis} bound")
    axes.plot([], [], label="predicted slope", **THEORY)
    axes.set(xlabel=f"N, {n_means}", ylabel="largest error")
    logarithmic(axes)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, labelspacing=0.8)
    return figure
