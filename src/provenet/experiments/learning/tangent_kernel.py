"""The empirical tangent kernel of a shallow ReLU network tends to its limit, under both initialisations of the book.

The points, on a half circle, and the widths are ours. The theorems state the limit; the rate is that of a mean of n
independent terms.
"""

from typing import Any, Literal

import numpy as np

import provenet as pn
from provenet.experiments.drawing import THEORY, panels
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.learning.widths import SLOPE_TOLERANCE, draw_decay
from provenet.experiments.presentation import fitted_exponent

_SCHEMES: dict[Literal["ntk", "lecun"], tuple[str, str]] = {
    "lecun": ("LeCun", "Theorem 11.16"),
    "ntk": ("NTK", "Theorem 11.30"),
}
_ANGLES = np.linspace(0, np.pi, 25)
_POINTS = 2**0.5 * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def run(setting: Setting) -> Findings:
    widths, seeds = [16, 64, 256, 1024, 4096] + [16384] * (not setting.quick), setting.seeds(60, 12)
    figure, (shapes, decay) = panels(2, width=4.6, height=3.6)
    rows, claims, series = [], [], {}
    for scheme, (name, theorem) in _SCHEMES.items():
        limit, errors = pn.learn.ntk(_POINTS, parameterisation=scheme), []
        for width in widths:
            setting.progress(f"tangent-kernel: {name}, width {width:,}")
            kernels = np.array([_empirical(scheme, width, seed) for seed in seeds])
            errors.append(float(np.sqrt(np.mean((kernels - limit) ** 2) / np.mean(limit**2))))
            rows.append({"initialisation": scheme, "width": width, "seeds": len(seeds), "relative_error": errors[-1]})
            if scheme == "ntk" and width in (16, 256, 4096):
                shapes.plot(np.degrees(_ANGLES), kernels[0, 0], label=f"width {width}")
        if scheme == "ntk":
            shapes.plot(np.degrees(_ANGLES), limit[0], label="limit", **THEORY)
        series[f"{name} ({theorem})"], slope = errors, fitted_exponent(widths, errors)
        claims.append(
            Claim(
                f"Under {name} initialisation the kernel tends to the limit of {theorem}, "
                f"with a slope within {SLOPE_TOLERANCE} of -1/2",
                abs(slope + 0.5) < SLOPE_TOLERANCE,
                "converges almost surely",
                f"slope {slope:.2f}; relative error {errors[-1]:.2g} at width {widths[-1]:,}",
            )
        )
    shapes.set(
        title="One network of each width, NTK initialisation", xlabel="degrees between x and z", ylabel="K(x, z)"
    )
    shapes.legend(loc="upper right", fontsize="small")
    draw_decay(decay, widths, series, "relative error")
    decay.set_title(f"Root mean square over {len(seeds)} networks")
    return Findings(figure, rows, claims)


def _empirical(scheme: str, width: int, seed: int) -> Any:
    network = pn.learn.initialise([2, width, 1], scheme, seed=np.random.default_rng([seed, width]))
    if scheme == "lecun":
        return pn.learn.empirical_ntk(network, _POINTS) / width
    return pn.learn.empirical_ntk(pn.learn.Parameters(network, parameterisation="ntk"), _POINTS)
