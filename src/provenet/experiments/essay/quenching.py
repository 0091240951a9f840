"""Narrow networks learn one neuron with a few of theirs, and ReLU shuts the others down (Figures 8 to 10).

The target relu(x_1), d = 20, N = 200, the widths and the step 0.01 are printed; for Figure 10, only d and n are. The
20,000 steps are ours, and so are the words: a neuron is activated if its |a| |b| gains a tenth of the target's, and
faded if it loses half. The quick run covers the same time in 400 steps of 0.5.
"""

from typing import NamedTuple

import numpy as np

from provenet.experiments.drawing import panels
from provenet.experiments.essay.two_layers import (
    Descent,
    Floats,
    beats_powers,
    descend,
    first_network,
    single_neuron,
    uniform_points,
)
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.presentation import listed, most, span, tally

_CASES = (("relu", 10), ("relu", 30), ("sigmoid", 10))
_TIME = 200


class _Run(NamedTuple):
    """`products` has a_i |b_i| for each step and neuron."""

    descent: Descent
    products: Floats

    @property
    def activated(self) -> int:
        return int(np.sum(np.abs(self.products[-1]) > np.abs(self.products[0]) + 0.1))

    @property
    def faded(self) -> int:
        return int(np.sum(np.abs(self.products[-1]) < np.abs(self.products[0]) / 2))


def run(setting: Setting) -> Findings:
    step, seeds = 0.5 if setting.quick else 0.01, setting.seeds(5, 5)
    figure, axes = panels(3, 2, height=2.9)
    cases, rows = [], []
    for (activation, width), losses, neurons in zip(_CASES, axes[:3], axes[3:], strict=True):
        runs = [_train(setting, seed, activation, width, step) for seed in seeds]
        cases.append(runs)
        for seed, each in zip(seeds, runs, strict=True):
            steps, shared = each.descent.steps, {"activation": activation, "width": width, "seed": seed}
            losses.semilogy(steps, each.descent.losses, color="C0" if each is runs[0] else "0.7", zorder=-seed)
            shared |= {"step_size": step, "activated": each.activated, "share_faded": each.faded / width}
            rows += [shared | {"step": k, "loss": loss} for k, loss in zip(steps, each.descent.losses, strict=True)]
        neurons.plot(steps, runs[0].products, linewidth=1)
        shared = {"activation": activation, "width": width, "seed": seeds[0], "step_size": step}
        products = np.ndenumerate(runs[0].products)
        rows += [shared | {"step": steps[k], "neuron": i, "product": value} for (k, i), value in products]
        name = "ReLU" if activation == "relu" else "Sigmoid"
        losses.set(xlabel="step", ylabel="loss; the first seed in blue", title=f"{name}, n = {width}, step {step}")
        neurons.set(xlabel="step", ylabel=r"$a_i \|b_i\|$, first seed")

    return Findings(figure, rows, _claims(*cases))


def _claims(ten: list[_Run], thirty: list[_Run], sigmoid: list[_Run]) -> list[Claim]:
    def activates(runs: list[_Run], width: int, printed: int) -> Claim:
        counts = [each.activated for each in runs]
        return Claim(
            f"Of {width} neurons, the printed number is activated for some seed",
            printed in counts,
            str(printed),
            f"{listed(counts, 'd')}, by seed",
        )

    few, many, smooth = (np.array([each.faded for each in runs]) for runs in (ten, thirty, sigmoid))
    others = np.array([10 - each.activated for each in ten])
    return [
        beats_powers("With ReLU the loss", [each.descent for each in ten + thirty]),
        activates(ten, 10, 2),
        Claim(
            "All the others fade, for most seeds",
            most(few == others),
            "they are sent to 0",
            f"for {tally(few == others)}; {span(few / others, '.0%')} of the others fade",
        ),
        activates(thirty, 30, 4),
        Claim(
            "A smaller share of 30 fades than of 10, for most seeds",
            most(many / 30 < few / 10),
            "the others settle",
            f"for {tally(many / 30 < few / 10)}; {span(many / 30, '.0%')} against {span(few / 10, '.0%')}",
        ),
        Claim(
            "ReLU shuts down more neurons than the sigmoid, for most seeds",
            most(few > smooth),
            "clearly more",
            f"for {tally(few > smooth)}; {span(few, 'd')} of 10 fade, against {span(smooth, 'd')}",
        ),
    ]


def _train(setting: Setting, seed: int, activation: str, width: int, step: float) -> _Run:
    setting.progress(f"Training {width} {activation} neurons, seed {seed}")
    random = np.random.default_rng(seed)
    x = uniform_points(random, 200, 20)
    descent = descend(first_network(random, 20, width, activation), x, single_neuron(x), step, round(_TIME / step))
    weights = [[layer.weight.to_dense() for layer in network.layers] for network in descent.networks()]
    return _Run(descent, np.array([a[0] * np.linalg.norm(b, axis=1) for b, a in weights]))
