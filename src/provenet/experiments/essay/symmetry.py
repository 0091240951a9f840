"""A half circle by one hidden layer, and by two of which the first folds x to |x| (Figure 18).

The tolerances are ours. The deep network is the shallow one for [0, 1] after |x|, which rounds nothing, so the proved
error on [0, 1] is its error on [-1, 1].
"""

import numpy as np

import provenet as pn
from provenet.experiments.drawing import THEORY, panels
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.presentation import listed

_TARGET = "sqrt(1 - x^2)"
_MODULUS = pn.Network.from_arrays([([[1], [-1]], None), ([[1, 1]], None)])


def run(setting: Setting) -> Findings:
    tolerances = (3e-2, 1e-3) if setting.quick else (3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4)
    figure, (left, middle, right) = panels(3)
    # Denser near the ends, where the slope is unbounded.
    x = np.cos(np.linspace(np.pi, 0, 4001))
    circle, rows = np.sqrt(1 - x**2), []
    for tol in tolerances:
        setting.progress(f"Building to {tol:g}")
        whole, half = (pn.build(_TARGET, on={"x": (start, 1)}, tol=tol, max_depth=1) for start in (-1, 0))
        pairs = {"shallow": (whole.network, whole, left), "deep": (half.network @ _MODULUS, half, middle)}
        for name, (network, built, axes) in pairs.items():
            neurons, values = sum(layer.outputs for layer in network.layers[:-1]), network(x)[:, 0]
            errors = {"proved_error": built.error.upper, "measured_error": np.abs(values - circle).max()}
            rows.append({"network": name, "tolerance": tol, "neurons": neurons, "size": network.size, **errors})
            if tol == tolerances[0]:
                axes.plot(x, values, color="C0" if name == "shallow" else "C1", label=f"{name}, within {tol:g}")
                axes.plot(x, circle, label=r"$\sqrt{1 - x^2}$", **THEORY)
                widths = " + ".join(str(layer.outputs) for layer in network.layers[:-1])
                axes.set(xlabel="x", ylabel="value", title=f"{widths} neurons")
                axes.legend(loc="lower center")
    shallow, deep = (np.array([row["neurons"] for row in rows[start::2]]) for start in (0, 1))
    right.loglog(tolerances, shallow, "o-", label="shallow")
    right.loglog(tolerances, deep, "o-", label="deep")
    right.set(xlabel="tolerance", ylabel="neurons", title="Neurons for a proved error")
    right.legend()

    worst = max(row["measured_error"] / row["proved_error"] for row in rows)
    claims = [
        Claim(
            "Beside the two that fold, the deep network has half the neurons, or one more",
            bool((deep - 2 <= np.ceil(shallow / 2) + 1).all()),
            "symmetry can be used",
            f"{listed(deep.tolist(), 'd')} in all, against {listed(shallow.tolist(), 'd')}",
        ),
        Claim(
            "Both networks keep their proved error on all of [-1, 1]",
            worst <= 1 and all(row["proved_error"] <= row["tolerance"] for row in rows),
            "both approximate it",
            f"measured at up to {worst:.1%} of the proved error",
            guaranteed=True,
        ),
    ]
    return Findings(figure, rows, claims)
