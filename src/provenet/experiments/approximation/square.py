"""Proposition 7.1 and Lemma 7.2: s_n interpolates x^2 on [0, 1], with an error that falls fourfold with each layer.

The depths are ours. The first are proved in exact arithmetic; all are measured in float64, which ends the fall.
"""

from typing import Any

import numpy as np

import provenet as pn
from provenet.experiments.drawing import THEORY, logarithmic, panels
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.presentation import downward, upward


def run(setting: Setting) -> Findings:
    depths, proved_depth = ((1, 2, 3, 10, 20, 25, 30), 3) if setting.quick else (range(1, 31), 10)
    rows = [_row(n, n <= proved_depth, setting) for n in depths]
    proved = rows[:proved_depth]
    shares = [row[end] / row["printed_bound"] for row in proved for end in ("proved_lower", "proved_upper")]
    claims = [
        Claim(
            "The network meets x² at the multiples of 2^-n",
            all(row["error_at_knots"] == 0 for row in proved),
            "exactly",
            f"off by {max(row['error_at_knots'] for row in proved):g} up to n = {proved_depth}",
            guaranteed=True,
        ),
        Claim(
            "Its error is under the printed bound",
            max(shares) <= 1,
            "2^(-2n-1)",
            f"proved between {downward(min(shares), 3)} and {upward(max(shares), 3)} of that, up to n = {proved_depth}",
            guaranteed=True,
        ),
        Claim(
            "It has depth n, width 3 and at most 7n weights",
            all(row["depth"] == row["n"] and row["width"] <= 3 and row["size"] <= 7 * row["n"] for row in rows),
            f"{7 * rows[-1]['n']} at n = {rows[-1]['n']}",
            f"{rows[-1]['size']}, wired otherwise than in Figure 7.1",
            guaranteed=True,
        ),
    ]
    return Findings(_draw(rows, proved), rows, claims)


def _row(n: int, prove: bool, setting: Setting) -> dict[str, Any]:
    setting.progress(f"depth {n}")
    network, x = pn.network.square(n), np.random.default_rng(setting.seed).random(2000)
    row = {"n": n, "depth": network.depth, "width": network.width, "size": network.size}
    errors = {"printed_bound": 2.0 ** (-2 * n - 1), "measured_error": np.abs(network(x)[:, 0] - x**2).max()}
    if prove:
        knots, error = np.linspace(0, 1, 2**n + 1), pn.check(network, "x^2", on={"x": (0, 1)})
        errors |= {"proved_lower": error.lower, "proved_upper": error.upper}
        errors["error_at_knots"] = np.abs(network(knots)[:, 0] - knots**2).max()
    return row | errors


def _draw(rows: list[dict[str, Any]], proved: list[dict[str, Any]]) -> Any:
    figure, (curves, errors) = panels(2, width=4.8, height=3.6)
    x = np.linspace(0, 1, 65)
    for n in (1, 2, 3):
        curves.plot(x, pn.network.square(n)(x), label=f"n = {n}")
    curves.plot(x, x**2, label="x²", **THEORY)
    curves.set(xlabel="x", ylabel="value")
    curves.legend(loc="upper left")

    depths = [row["n"] for row in rows]
    errors.plot(depths, [row["printed_bound"] for row in rows], label="printed bound", **THEORY)
    errors.plot(depths, [row["measured_error"] for row in rows], ".-", label="measured in float64")
    errors.plot(depths[: len(proved)], [row["proved_upper"] for row in proved], "v", fillstyle="none", label="proved")
    errors.set(xlabel="depth n", ylabel="largest error")
    logarithmic(errors, x=False)
    errors.legend(loc="upper right")
    return figure
