"""A wide network trains like the model whose first layer is frozen (Figure 7, Theorem 3.2).

The target relu(x_1), N = 50, d = 10 and the step 0.05 are printed. That step is unstable for wide networks, so the
working one is 10 / n. It is ours, like the widths, the number of steps and the 500 test points.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import provenet as pn
from provenet.experiments.drawing import THEORY, panels
from provenet.experiments.essay.two_layers import (
    Floats,
    descend,
    first_network,
    single_neuron,
    stays_stable,
    uniform_points,
)
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.presentation import listed, most, span, tally

_PRINTED, _TOO_WIDE = 0.05, 1000
_MODELS = {"network": ((), "-"), "random features": ((0,), "--")}


class _Medians(NamedTuple):
    """The losses have a row for each model. Each seed's gap is their largest difference at a test point, at the end."""

    steps: NDArray[np.int_]
    training: Floats
    test: Floats
    gaps: Floats

    @property
    def gap(self) -> float:
        return float(np.median(self.gaps))


def run(setting: Setting) -> Findings:
    steps = 80 if setting.quick else 800
    narrow, wide = ((50, 250), (100, 800)) if setting.quick else ((50, 100, 300), (100, 400, 1600))
    printed = {width: _compare(setting, width, _PRINTED, steps) for width in narrow}
    working = {width: _compare(setting, width, 10 / width, steps) for width in wide}
    problems = [_problem(seed, _TOO_WIDE) for seed in setting.seeds(5, 3)]
    peaks = [descend(start, x, single_neuron(x), _PRINTED, 40, frozen=[0]) for start, x, _ in problems]
    rising = sum(each.rises for each in peaks)

    figure, (left, middle, right) = panels(3, height=3.6)
    rows: list[dict[str, object]] = []
    for axes, name, step, family in ((left, "printed", "0.05", printed), (middle, "working", "10 / n", working)):
        for colour, (width, found) in enumerate(family.items()):
            for (model, (_, line)), training, test in zip(_MODELS.items(), found.training, found.test, strict=True):
                axes.semilogy(found.steps, training, line, color=f"C{colour}", label=f"n = {width}" * (line == "-"))
                axes.semilogy(found.steps, test, line, color=f"C{colour}", linewidth=0.7)
                shared = {"setting": name, "step_size": step, "width": width, "model": model, "final_gap": found.gap}
                points = zip(found.steps, training, test, strict=True)
                rows += [shared | {"step": k, "median_training_loss": a, "median_test_loss": b} for k, a, b in points]
        axes.set(
            xlabel="step", ylabel="median loss: test thin, training thick", title=f"{name.capitalize()} step {step}"
        )
        axes.plot([], [], "k--", label="random features")
        axes.legend(fontsize=8, loc="upper right", ncols=2)
        axes.set_ylim(top=1.0)
        right.loglog(list(family), [found.gap for found in family.values()], "o-", label=f"step {step}")
    rows.append({"setting": "printed", "step_size": "0.05", "width": _TOO_WIDE, "share_rising": rising / len(peaks)})
    gaps, widths = [found.gap for found in working.values()], np.array([narrow[0], wide[-1]])
    right.loglog(widths, gaps[0] * np.sqrt(wide[0] / widths), label=r"slope of $1 / \sqrt{n}$", **THEORY)
    right.set(xlabel="neurons n", ylabel="largest gap at a test point", title=f"Step 0.05 diverges at n = {_TOO_WIDE}")
    right.legend(fontsize=8)

    nearer = (np.diff([found.gaps for found in printed.values()], axis=0) < 0).all(axis=0)
    powers = np.polyfit(np.log(wide), np.log([found.gaps for found in working.values()]), 1)[0]
    claims = [
        Claim(
            "At the printed step, each wider network ends nearer its feature model, for most seeds",
            most(nearer),
            "the distance decreases",
            f"for {tally(nearer)}; median gaps {listed([found.gap for found in printed.values()], '.2g')} "
            f"at n = {listed(narrow, 'd')}",
        ),
        stays_stable(f"the loss of {_TOO_WIDE:,} random features", peaks),
        Claim(
            "At the working step, the gap falls at least like n^-1/2, for most seeds",
            most(powers <= -0.5),
            "exponent -0.5",
            f"for {tally(powers <= -0.5)}; exponents {span(powers, '.2f')}",
        ),
        _levels_off("printed", printed),
        _levels_off("working", working),
    ]
    return Findings(figure, rows, claims)


def _levels_off(step: str, family: dict[int, _Medians]) -> Claim:
    training = [_late_fall(found.training[0]) for found in family.values()]
    test = [_late_fall(found.test[0]) for found in family.values()]
    return Claim(
        f"At the {step} step and every width, the median test loss falls at under half the training loss's rate "
        "in the second half",
        bool(np.all(np.square(test) < training)),
        "it saturates",
        f"by factors of {listed(test)} against {listed(training, '.1f')}, at n = {listed(list(family), 'd')}",
    )


def _late_fall(losses: Floats) -> float:
    return float(losses[len(losses) // 2] / losses[-1])


def _problem(seed: int, width: int) -> tuple[pn.Network, Floats, Floats]:
    random = np.random.default_rng(seed)
    x, test = uniform_points(random, 50, 10), uniform_points(random, 500, 10)
    return first_network(random, 10, width), x, test


def _compare(setting: Setting, width: int, step: float, steps: int) -> _Medians:
    setting.progress(f"Training {width:,} neurons at the step {step:g}")
    training, tested, gaps = [], [], []
    for seed in setting.seeds(5, 3):
        start, x, test = _problem(seed, width)
        runs = [descend(start, x, single_neuron(x), step, steps, frozen) for frozen, _ in _MODELS.values()]
        every = 10 if setting.quick else 2
        outputs = np.array([[each.parameters.network(w)(test)[:, 0] for w in each.path[::every]] for each in runs])
        training.append([each.losses[::every] for each in runs])
        tested.append(np.mean((outputs - single_neuron(test)) ** 2, axis=2) / 2)
        gaps.append(np.abs(outputs[0, -1] - outputs[1, -1]).max())
    return _Medians(runs[0].steps[::every], np.median(training, axis=0), np.median(tested, axis=0), np.array(gaps))
