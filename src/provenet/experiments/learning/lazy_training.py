"""As the width grows, the weights and the kernel stay put, and the network follows its linearisation.

These are Theorem 11.23 and Propositions 11.25 and 11.26. The data are ours: three orthogonal points, at which the limit
kernel of tanh is λ times the identity. The step h = 2λ/n is admissible, and makes the printed factor of 11.23 zero.
Kernel and gap fall much faster than the propositions promise, as the changes of single neurons cancel. The bounds
are those of the proofs, with the constants of each drawn network, and with those that the book fixes before the draw.
"""

from itertools import product
from typing import Any

import numpy as np

import provenet as pn
from provenet.experiments.drawing import THEORY, logarithmic, panels
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.learning.widths import SLOPE_TOLERANCE, draw_decay
from provenet.experiments.presentation import fitted_exponent, listed, span, tally

_X, _Y = 3**0.5 * np.eye(3), np.array([1.0, -1.0, 0.5])
_STEPS = 16
_MEASURES = {
    "weights_moved": ("move of the weights", "The weights move by at most C/√n", "Theorem 11.23"),
    "kernel_moved": ("change of the kernel / n", "The kernel over n changes by at most C/√n", "Proposition 11.25"),
    "gap": ("gap to the linearised model", "The network ends within C/√n of its linearisation", "Proposition 11.26"),
}


def run(setting: Setting) -> Findings:
    widths, seeds = [64, 256, 1024, 4096] + [16384] * (not setting.quick), setting.seeds(30, 4)
    least = float(np.linalg.eigvalsh(pn.learn.ntk(_X, activation="tanh", parameterisation="lecun"))[0])
    rate = 2 * least
    figure, (decay, descent, beside) = panels(3, width=4.4, height=3.8)
    rows, losses = [], {}
    for width in widths:
        setting.progress(f"lazy-training: width {width:,}")
        runs = [_train(width, rate, seed) for seed in seeds]
        rows += [{"width": width, "seed": seed} | found for seed, (found, _) in zip(seeds, runs, strict=True)]
        losses[width] = np.array([curve for _, curve in runs])
        if width in (widths[0], widths[-1]):
            descent.plot(np.median(losses[width], axis=0), "o-", markersize=3, label=f"width {width}")

    series, claims = {}, []
    for key, (label, claim, source) in _MEASURES.items():
        series[label] = [np.median([row[key] for row in rows if row["width"] == width]) for width in widths]
        slope = fitted_exponent(widths, series[label])
        worst = fitted_exponent(widths, [max(row[key] for row in rows if row["width"] == width) for width in widths])
        claims.append(
            Claim(
                f"{claim}: the slopes are below {SLOPE_TOLERANCE - 0.5:g}",
                max(slope, worst) < SLOPE_TOLERANCE - 0.5,
                f"slope -1/2 or less ({source})",
                f"slope {slope:.2f} for the median network, {worst:.2f} for the worst",
            )
        )
    draw_decay(decay, widths, series, "median, over the first error")
    decay.set_title(f"After {_STEPS} steps, {len(seeds)} networks of each width")

    printed, corrected = (1 - rate / (2 * least)) ** 2, (1 - rate * least / 2) ** 2
    bound = corrected ** np.arange(_STEPS + 1)
    descent.plot(bound, label="corrected Theorem 11.23\n(as printed: 0 from step 1)", **THEORY)
    descent.set(title="The training loss", xlabel="step", ylabel="median loss / first loss", yscale="log")
    descent.legend(loc="lower left", fontsize="small")
    claims += [
        _loss_claim("The loss keeps the factor (1 - hn/(2λ))² of Theorem 11.23", printed, "", losses),
        _loss_claim("The loss keeps the factor (1 - hnλ/2)²", corrected, "corrected: ", losses),
        *_bound_claims(beside, [4096, 16384] + [65536] * (not setting.quick), setting.seeds(10, 2), rate),
    ]
    return Findings(figure, rows, claims)


def _bound_claims(ax: Any, widths: list[int], seeds: range, rate: float) -> list[Claim]:
    """Guarantees for the networks that meet Assumption 11.12, and the book's own constants."""
    runs: dict[int, list[Any]] = {}
    for width, seed in product(widths, seeds):
        risk = pn.learn.Risk(pn.learn.initialise([3, width, 1], "lecun", activation="tanh", seed=seed), _X, _Y)
        try:
            promise = pn.learn.guarantee("11.23", risk, step=len(_X) * rate / width)
        except pn.ProvenetError:  # a large first error leaves the assumption unmet
            continue
        runs.setdefault(width, []).append(list(promise.run(_STEPS).values()))
    peaks = [[[(c.observed.max(), c.bound.max()) for c in each[1:]] for each in found] for found in runs.values()]
    observed, bounds = np.array([np.median(each, axis=0) for each in peaks]).transpose(2, 0, 1)
    for column, name in enumerate(("weights", "kernel / n", "gap")):
        ax.plot(list(runs), observed[:, column], "o-", markersize=4, color=f"C{column}", label=name)
        ax.plot(list(runs), bounds[:, column], "v--", markersize=4, color=f"C{column}", linewidth=1)
    logarithmic(ax)
    ax.set_xticks(list(runs))
    ax.margins(x=0.1)
    ax.set(title="Measured, under their bounds (dashed)", xlabel="width n", ylabel="median of the greatest value")
    ax.legend(loc="center left", fontsize="small")
    held = [all(curve.holds for curve in each) for found in runs.values() for each in found]
    book, widest = pn.learn.width_bounds(_X, _Y), max(runs)
    return [
        Claim(
            "Weights, kernel and gap stay under the proofs' bounds, with each network's own constants",
            all(held),
            f"at width {widest:,}, medians of {listed(bounds[-1], '.1e')}",
            f"measured {listed(observed[-1], '.1e')}; under them for {tally(held)} networks that meet Assumption 11.12",
            guaranteed=True,
        ),
        Claim(
            "The constants that the book fixes before the draw cover a width that can be run",
            book.width <= widest,
            f"with probability {book.confidence}, C = {listed([book.weights, book.kernel, book.gap], '.1e')}",
            f"they need a width of {book.width:.1e}; measured C = {listed(observed[-1] * widest**0.5, '.1e')}",
        ),
    ]


def _loss_claim(claim: str, factor: float, prefix: str, losses: dict[int, Any]) -> Claim:
    # Rounding would leave far less than 1e-12 of a loss that is zero.
    under = [(each <= factor ** np.arange(_STEPS + 1) + 1e-12).all(axis=1) for each in losses.values()]
    factors = [each[:, -1] ** (1 / _STEPS) for each in losses.values()]
    return Claim(
        f"{claim} at every width",
        bool(np.all(under)),
        f"{prefix}{factor:.3g} a step",
        f"for {tally(under)} networks; factors of {span(factors)} a step",
    )


def _train(width: int, rate: float, seed: int) -> tuple[dict[str, float], Any]:
    """The three distances, over the first error as in (11.4.6a), and the loss over the first loss."""
    random = np.random.default_rng([seed, width])
    start = pn.learn.initialise([3, width, 1], "lecun", activation="tanh", seed=random)
    # The book sums the loss over the points, and the library takes the mean.
    risk, step_size = pn.learn.Risk(start, _X, _Y), len(_X) * rate / width
    path = pn.learn.minimise(risk, risk.parameters.vector, pn.learn.optimisers.GradientDescent(step_size), _STEPS)
    trained, losses = risk.parameters.network(path[-1]), np.array([risk(w) for w in path])
    z = random.normal(size=(20, 3))
    z /= np.linalg.norm(z, axis=1, keepdims=True)
    linear = pn.learn.forecast(start, _X, _Y, step_size=step_size).mean(z, _STEPS)
    change = pn.learn.empirical_ntk(trained, _X) - pn.learn.empirical_ntk(start, _X)
    distances = (
        np.linalg.norm(path - path[0], axis=1).max(),
        np.linalg.norm(change, 2) / width,
        np.abs(trained(z).ravel() - linear).max(),
    )
    found = {key: float(each / losses[0] ** 0.5) for key, each in zip(_MEASURES, distances, strict=True)}
    return found | {"loss_left": losses[-1] / losses[0]}, losses / losses[0]
