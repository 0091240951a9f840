"""Figures 6.2 and 6.3: the sawtooth h_n has 2^n pieces, and shallower networks stay away from it (Theorem 6.6).

The theorem speaks of all networks of depth n and width 2^(n-1). The two tried here are ours: the constant 1/2, and one
that spends all its neurons on copying teeth exactly and is 1/2 after them.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import provenet as pn
from provenet.experiments.drawing import THEORY, logarithmic, panels
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.presentation import downward, listed


def run(setting: Setting) -> Findings:
    counts = [_count(n) for n in range(1, 9 if setting.quick else 15)]
    distances = [row for n in range(2, 4 if setting.quick else 5) for row in _distances(n)]
    last, least = counts[-1], min(distances, key=lambda row: row["distance"])
    claims = [
        Claim(
            "The sawtooth alternates between 0 and 1 over 2^n pieces",
            all(row["alternates"] and row["pieces"] == 2 ** row["n"] for row in counts),
            f"{2 ** last['n']:,} at n = {last['n']}",
            f"exactly {last['pieces']:,}, from {last['size']} weights",
            guaranteed=True,
        ),
        Claim(
            "Networks of depth n and width 2^(n-1) stay away from the sawtooth of depth n² + 3",
            all(row["distance"] >= 1 / 32 for row in distances),
            "at least 1/32",
            f"{downward(least['distance'], 3)} for the nearest tried, {least['basis']}; "
            f"n = {listed(sorted({row['n'] for row in distances}), 'd')}",
            guaranteed=True,
        ),
    ]
    return Findings(_draw(counts), [*counts, *distances], claims)


def copier(n: int) -> pn.Network:
    """Depth n and width 2^(n-1). It equals the sawtooth of n^2 + 3 folds for as long as it can, and is 1/2 after."""
    width, piece = 2 ** (n - 1), 2.0 ** -(n * n + 3)
    stretch = piece * width ** (n - 1)
    knots, turns = np.arange(width), _turns(width)
    # The last neuron of the first layer stops the zigzag halfway along a piece.
    first_knots = np.append(knots[:-1] * stretch, (width - 1) * stretch - piece / 2)
    first_turns = np.append(turns[:-1], -turns[:-1].sum()) / stretch
    network = _hinges(first_knots, first_turns)
    for _ in range(n - 1):
        network = _hinges(knots / width, turns * width) @ network
    return network


def _turns(count: int) -> NDArray[np.float64]:
    """The changes of slope of a zigzag whose slopes are 1, -1, 1, ..."""
    return np.diff((-1.0) ** np.arange(count), prepend=0)


def _hinges(knots: NDArray[np.float64], turns: NDArray[np.float64]) -> pn.Network:
    return pn.Network.from_arrays([(np.ones((len(knots), 1)), -knots), ([turns], None)])


def _count(n: int) -> dict[str, Any]:
    network, i = pn.network.sawtooth(n), np.arange(2**n + 1)
    alternates = np.array_equal(network(i / 2**n)[:, 0], i % 2)
    pieces = pn.regions(network, on=(0, 1)).pieces
    return {"network": "sawtooth", "n": n, "size": network.size, "pieces": pieces, "alternates": alternates}


def _distances(n: int) -> list[dict[str, Any]]:
    rows = []
    for name, network in {"constant": pn.Network.from_arrays([([[0]], [0.5])]), "copier": copier(n)}.items():
        distance = pn.construct.sawtooth_distance(network, folds=n * n + 3)
        rows.append(
            {"network": name, "n": n, "size": network.size, "distance": distance.lower, "basis": distance.basis}
        )
    return rows


def _draw(counts: list[dict[str, Any]]) -> Any:
    figure, (teeth, pieces, separation) = panels(3, height=3.4)
    x = np.linspace(0, 1, 9)
    for n in (1, 2, 3):
        teeth.plot(x, pn.network.sawtooth(n)(x), label=f"n = {n}")
    teeth.set(title="The sawtooth of depth n", xlabel="x", ylabel="value", ylim=(-0.03, 1.2))
    teeth.legend(loc="upper center", ncols=3, columnspacing=1)

    sizes = np.array([row["size"] for row in counts])
    pieces.plot(sizes, [row["pieces"] for row in counts], "o-", label="sawtooth, counted")
    # A neuron that makes a kink has two weights, and all but one have a bias.
    pieces.plot(sizes, (sizes + 1) // 3 + 1, label="one layer, at most", **THEORY)
    pieces.set(title="Pieces from depth", xlabel="size", ylabel="pieces")
    logarithmic(pieces, x=False)
    pieces.legend(loc="upper left")

    x = np.arange(129) / 2**13
    deep, shallow = pn.network.sawtooth(12)(x)[:, 0], copier(3)(x)[:, 0]
    separation.fill_between(x, deep, shallow, color="C0", alpha=0.3, linewidth=0)
    separation.plot(x, deep, linewidth=0.7, label="depth 12, width 2")
    separation.plot(x, shallow, linewidth=1, color="C3", label="depth 3, width 4")
    separation.set(title="The first 32 of 2,048 teeth", xlabel="x", ylabel="value", ylim=(-0.03, 1.35))
    separation.set_xticks([0, 1 / 128, 1 / 64], ["0", "1/128", "1/64"])
    separation.legend(loc="upper center")
    return figure
