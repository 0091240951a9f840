"""The B-splines of Definitions 4.1 and 4.2 as networks with the activation relu(z)^2, against de Boor's algorithm.

The text has no figure. The orders and the level are ours.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import BSpline

import provenet as pn
from provenet.experiments.drawing import panels
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.presentation import listed, upward


def run(setting: Setting) -> Findings:
    figure, (curves, surface) = panels(2, width=4.8, height=3.4)
    x, rows = np.linspace(-0.5, 6.5, 281), []
    for n in range(2, 5 if setting.quick else 7):
        network = pn.construct.b_spline(n, on={"x": (-0.5, 6.5)})
        curves.plot(x, network(x), label=f"n = {n}")
        rows.append(_row(network, n, 0, x[:, None]))
    curves.set(title="Cardinal B-splines of order n", xlabel="x", ylabel="network")
    curves.legend()

    side = np.linspace(0, 1, 49)
    plane = np.stack(np.meshgrid(side, side), axis=-1).reshape(-1, 2)
    product = pn.construct.b_spline(4, on=dict.fromkeys("xy", (0, 1)), level=2)
    rows.append(_row(product, 4, 2, plane))
    picture = surface.pcolormesh(side, side, product(plane).reshape(len(side), -1))
    figure.colorbar(picture, label="network")
    surface.set(title="Order 4 at level 2, in two variables", xlabel="x", ylabel="y", aspect="equal")

    hat, *higher = rows
    claims = [
        Claim(
            "Each network is its B-spline to within its bound",
            all(row["measured_error"] <= row["bound"] for row in rows),
            "any accuracy",
            f"{hat['basis']} to {upward(hat['bound'])} for the hat, "
            f"else to {upward(max(row['bound'] for row in higher))}",
            guaranteed=True,
        ),
        Claim(
            "From order 3 on, the depth is at most the printed one",
            all(row["depth"] <= row["printed_depth"] for row in higher),
            listed([row["printed_depth"] for row in higher], "d"),
            listed([row["depth"] for row in higher], "d"),
            guaranteed=True,
        ),
        Claim(
            "The hat has at most the printed depth",
            hat["depth"] <= hat["printed_depth"],
            f"{hat['printed_depth']} hidden layers",
            str(hat["depth"]),
        ),
    ]
    return Findings(figure, rows, claims)


def _row(network: pn.Network, n: int, level: int, points: NDArray[np.float64]) -> dict[str, Any]:
    assert network.certificate is not None
    de_boor = BSpline.basis_element(np.arange(n + 1), extrapolate=False)
    expected = np.nan_to_num(de_boor(2**level * points)).prod(axis=1)
    return {
        "order": n,
        "d": network.inputs,
        "level": level,
        "size": network.size,
        "depth": network.depth,
        "printed_depth": math.ceil(math.log2(network.inputs)) + math.ceil(math.log2(n - 1)),
        "measured_error": np.abs(network(points)[:, 0] - expected).max(),
        "bound": network.certificate.upper,
        "basis": network.certificate.basis,
    }
