"""Gradient descent fits 30 random labels in 10 dimensions, the faster the wider the network (Figure 6, Theorem 3.1).

The step 0.05 is printed. It is stable only up to about 380 neurons, so wider networks get 0.005. That step, the widths
and the number of steps are ours.
"""

import numpy as np

from provenet.experiments.drawing import THEORY, panels
from provenet.experiments.essay.two_layers import (
    Descent,
    beats_powers,
    descend,
    first_network,
    stays_stable,
    uniform_points,
)
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.presentation import listed, most, span, tally

_PRINTED, _WORKING, _TOO_WIDE = 0.05, 0.005, 2000


def run(setting: Setting) -> Findings:
    steps = 120 if setting.quick else 1200
    narrow, wide = ((50, 250), (500, 2000)) if setting.quick else ((50, 100, 200, 300), (500, 1000, 2000))
    printed = {width: _runs(setting, width, _PRINTED, steps) for width in narrow}
    working = {width: _runs(setting, width, _WORKING, steps) for width in wide}
    unstable = _runs(setting, _TOO_WIDE, _PRINTED, 40)

    figure, (left, middle, right) = panels(3)
    rows = []
    for axes, name, step, family in ((left, "printed", _PRINTED, printed), (middle, "working", _WORKING, working)):
        for width, runs in family.items():
            losses = np.median([each.losses for each in runs], axis=0)
            axes.semilogy(runs[0].steps, losses, label=f"n = {width}")
            shared = {"setting": name, "step_size": step, "width": width, "median_rate": _rate(runs)}
            rows += [shared | {"step": k, "median_loss": loss} for k, loss in zip(runs[0].steps, losses, strict=True)]
        axes.set(xlabel="step", ylabel="median loss", title=f"{name.capitalize()} step {step}")
        right.loglog(list(family), [_rate(runs) / step for runs in family.values()], "o-", label=f"step {step}")
    peak = float(np.median([each.peak for each in unstable]))
    rows.append({"setting": "printed", "step_size": _PRINTED, "width": _TOO_WIDE, "median_peak_loss": peak})
    left.set_title(f"Printed step {_PRINTED}, unstable at n = {_TOO_WIDE}")
    widths = np.array([narrow[0], wide[-1]])
    right.loglog(widths, _rate(working[wide[-1]]) / _WORKING * widths / wide[-1], label="proportional", **THEORY)
    right.set(xlabel="neurons n", ylabel="rate over step size", title="Decay in the second half")
    for axes in (left, middle, right):
        axes.legend(fontsize=8)

    rates = [_rate(runs) for runs in printed.values()]
    claims = [
        beats_powers("The loss", [each for runs in (printed | working).values() for each in runs]),
        Claim(
            "At the printed step, the median rate grows with the width",
            bool((np.diff(rates) > 0).all()),
            "rate proportional to n",
            f"{listed(rates, '.4f')} at n = {listed(narrow, 'd')}",
        ),
        *_proportional("printed", printed),
        stays_stable(f"the loss of {_TOO_WIDE:,} neurons", unstable),
        *_proportional("working", working),
    ]
    return Findings(figure, rows, claims)


def _proportional(step: str, family: dict[int, list[Descent]]) -> list[Claim]:
    """From the narrowest to the widest networks, by two measures of speed."""
    narrow, wide = min(family), max(family)
    pairs = list(zip(family[narrow], family[wide], strict=True))
    measures = {
        "rate in the second half": np.array([fast.rate / slow.rate for slow, fast in pairs]),
        "speed to the same loss": np.array([_speed_up(slow, fast) for slow, fast in pairs]),
    }
    claims = []
    for measure, gains in measures.items():
        near = np.abs(np.log2(gains * narrow / wide)) < 1
        claims.append(
            Claim(
                f"At the {step} step, the {measure} is proportional to n within a factor of 2, for most seeds",
                most(near),
                f"{wide // narrow} times as fast at n = {wide:,} as at {narrow}",
                f"for {tally(near)}; {span(gains, '.1f')} times as fast",
            )
        )
    return claims


def _runs(setting: Setting, width: int, step: float, steps: int) -> list[Descent]:
    setting.progress(f"Training {width:,} neurons at the step {step}")
    runs = []
    for random in map(np.random.default_rng, setting.seeds(5, 3)):
        x, y = uniform_points(random, 30, 10), random.uniform(0, 1, 30)
        runs.append(descend(first_network(random, 10, width), x, y, step, steps))
    return runs


def _speed_up(slow: Descent, fast: Descent) -> float:
    """How many times sooner `fast` has the last loss of `slow`."""
    return float(slow.steps[-1] / np.interp(-np.log(slow.losses[-1]), -np.log(fast.losses), fast.steps))


def _rate(runs: list[Descent]) -> float:
    return float(np.median([each.rate for each in runs]))
