"""The triangle g composed with itself (Figure 20). Two neurons a layer do on [0, 1] what the essay does with three."""

import numpy as np

import provenet as pn
from provenet.experiments.drawing import THEORY, panels
from provenet.experiments.experiment import Claim, Findings, Setting


def run(setting: Setting) -> Findings:
    triangle = pn.network.sawtooth(1)
    networks = [triangle]
    while len(networks) < (8 if setting.quick else 14):
        networks.append(triangle @ networks[-1])
    depths = np.array([network.depth for network in networks])
    neurons = np.array([sum(layer.outputs for layer in network.layers[:-1]) for network in networks])
    pieces = np.array([pn.regions(network, on=(0, 1)).pieces for network in networks])

    figure, (left, right) = panels(2, width=5.0)
    x = np.linspace(0, 1, 17)
    for number, network in enumerate(networks[:4]):
        left.plot(x, network(x)[:, 0] - 1.25 * number)
    left.set_yticks(0.5 - 1.25 * np.arange(4), [f"$g_{number}$" for number in range(1, 5)])
    left.set(xlabel="x", ylabel="each from 0 to 1", title=r"$g_{i+1} = g \circ g_i$")
    right.semilogy(depths, pieces, "o", label="linear pieces, counted")
    right.semilogy(depths, 2.0**depths, label="$2^i$", **THEORY)
    right.semilogy(depths, neurons, "s-", label="neurons")
    right.set(xlabel="depth i", ylabel="number", title="Pieces and neurons")
    right.legend()

    rows = [{"depth": i, "neurons": n, "pieces": p} for i, n, p in zip(depths, neurons, pieces, strict=True)]
    claim = Claim(
        "At depth i there are exactly 2^i pieces, with at most 3i neurons",
        bool((pieces == 2**depths).all() and (neurons <= 3 * depths).all()),
        "2^i pieces, 3i neurons",
        f"{pieces[-1]:,} pieces and {neurons[-1]} neurons at depth {depths[-1]}, counted exactly",
        guaranteed=True,
    )
    return Findings(figure, rows, [claim])
