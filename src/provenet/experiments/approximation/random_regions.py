"""Figure 6.4: a shallow and a deep network with He's weights have about as many linear regions.

The caption gives both networks one input, and 114 and 110 regions. One input gives far fewer, even on [-1000, 1000];
two inputs on [-1, 1]^2 give about those numbers. The domains are ours; the biases are those of Definition 6.8.
"""

from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection

import provenet as pn
from provenet.experiments.approximation.random_networks import he_weights, with_random_biases
from provenet.experiments.drawing import THEORY, panels
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.presentation import span

_HIDDEN = {"shallow": (10, 10), "deep": (5, 5, 5, 5, 5)}
_PRINTED = {"shallow": 114, "deep": 110}
_SETTINGS = {1: "as printed: one input", 2: "ours: two inputs"}


def run(setting: Setting) -> Findings:
    seeds, counts, rows = setting.seeds(400, 16), {}, []
    for inputs, label in _SETTINGS.items():
        for name in _HIDDEN:
            setting.progress(f"{name} networks, {label}")
            found = [len(_regions(inputs, name, seed)) for seed in seeds]
            counts[inputs, name] = np.array(found)
            rows += [
                {"setting": label, "network": name, "seed": seed, "regions": count}
                for seed, count in zip(seeds, found, strict=True)
            ]
    claims = [claim for inputs in _SETTINGS for claim in _claims(inputs, [counts[inputs, name] for name in _HIDDEN])]
    return Findings(_draw(counts, seeds), rows, claims)


def _claims(inputs: int, counts: list[Any]) -> list[Claim]:
    """`counts` has the shallow network's draws, then the deep one's."""
    given = "With one input, as printed" if inputs == 1 else "With two inputs"
    shallow, deep = np.median(counts, axis=1)
    return [
        Claim(
            f"{given}, the printed counts lie in the range of the draws",
            all(min(each) <= printed <= max(each) for each, printed in zip(counts, _PRINTED.values(), strict=True)),
            "114 and 110",
            f"{span(counts[0], 'd')} and {span(counts[1], 'd')}, in {len(counts[0])} draws",
        ),
        Claim(
            f"{given}, the two medians are within a quarter of each other",
            max(shallow, deep) <= 1.25 * min(shallow, deep),
            "essentially the same number",
            f"{shallow:g} for the shallow network, {deep:g} for the deep one",
        ),
    ]


def _regions(inputs: int, name: str, seed: int) -> pn.Regions:
    random = np.random.default_rng([seed, inputs, len(_HIDDEN[name])])
    network = with_random_biases(he_weights((inputs, *_HIDDEN[name], 1), random), random)
    return pn.regions(network, on=(-1000, 1000) if inputs == 1 else (-1, 1))


def _draw(counts: dict[tuple[int, str], Any], seeds: range) -> Any:
    figure, (*maps, spread) = panels(3, height=3.9)
    for axes, name in zip(maps, _HIDDEN, strict=True):
        # The draw with the median count.
        found = _regions(2, name, seeds[int(np.argsort(counts[2, name])[len(seeds) // 2])])
        shades = np.random.default_rng(0).random(len(found))
        corners = [region.vertices for region in found]
        axes.add_collection(PolyCollection(corners, array=shades, cmap="Set3", edgecolors="black", linewidths=0.4))
        title = f"2-{'-'.join(map(str, _HIDDEN[name]))}-1, a median draw: {len(found)}"
        axes.set(title=title, xlim=(-1, 1), ylim=(-1, 1), xticks=[-1, 0, 1], yticks=[-1, 0, 1], aspect="equal")
        axes.set(xlabel="x", ylabel="y")
    spread.boxplot(list(counts.values()), whis=(0, 100))
    spread.set_xticks([1, 2, 3, 4], [name for _, name in counts])
    spread.set_xticks([1.5, 3.5], [f"\n{label}".replace(": ", ":\n") for label in _SETTINGS.values()], minor=True)
    spread.tick_params(axis="x", which="minor", length=0, pad=10)
    for count, label in zip(_PRINTED.values(), ("printed counts", None), strict=True):
        spread.axhline(count, label=label, **THEORY)
    spread.set(title=f"Quartiles and range of {len(seeds)} draws", ylabel="regions", ylim=(0, None))
    spread.legend(loc="upper left")
    return figure
