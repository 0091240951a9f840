"""How far the sigmoid sigma(tau z) is from a step, and what that costs Barron's network (Figure 3, Proposition 1.6).

The networks are ours: 256 neurons for cos(3x) on [-1, 1], whose Barron constant C is 3.
"""

import numpy as np
from scipy.optimize import minimize_scalar

import provenet as pn
from provenet.experiments.drawing import THEORY, panels
from provenet.experiments.experiment import Claim, Findings, Setting

_NEURONS, _CONSTANT = 256, 3
# With eps = log(tau) / tau, sqrt(n) delta is at most 1 + (1 + 2 log log n) / log n, and that is at most this.
_CEILING = 1 + 2 / np.sqrt(np.e)


def distance_from_step(tau: float) -> float:
    """delta_tau. The supremum over |z| >= eps lies at the ends, and what is left is convex in eps."""
    sigmoid = pn.network.activation("sigmoid")

    def cost(eps: float) -> float:
        return 2 * eps + float(sigmoid.value(np.array(-tau * eps)))

    return min(cost(0), minimize_scalar(cost, bounds=(0, min(0.5, 50 / tau)), options={"xatol": 1e-12}).fun)


def run(setting: Setting) -> Findings:
    taus = np.geomspace(1, 1000, 61)
    deltas = np.array([distance_from_step(tau) for tau in taus])
    counts = 2 ** np.arange(1, 31)
    scaled = np.array([np.sqrt(n) * distance_from_step(np.sqrt(n) * np.log(n)) for n in counts])
    tried, bounds = taus[::10], 2 * _CONSTANT * (_NEURONS**-0.5 + deltas[::10])
    errors = np.array([max(_error(tau, seed) for seed in setting.seeds(5, 1)) for tau in tried])

    figure, (left, middle, right) = panels(3)
    left.semilogx(taus, deltas)
    left.set(xlabel=r"steepness $\tau$", ylabel=r"$\delta_\tau$", title="The logistic sigmoid", ylim=(0, None))
    middle.semilogx(counts, scaled, label=r"$\tau = \sqrt{n} \log n$")
    middle.axhline(_CEILING, label="bound", **THEORY)
    middle.set(xlabel="neurons n", ylabel=r"$\sqrt{n}\,\delta_\tau$", title="The printed steepness", ylim=(0, 2.4))
    middle.legend(loc="lower right")
    right.loglog(tried, errors, "o-", label="measured, worst seed")
    right.loglog(taus, 2 * _CONSTANT * (_NEURONS**-0.5 + deltas), label="Proposition 1.6", **THEORY)
    right.set(xlabel=r"steepness $\tau$", ylabel="root mean square error", title=f"cos(3x) with {_NEURONS} neurons")
    right.set_ylim(bottom=errors.min() / 4)
    right.legend(loc="lower left")

    rows = [{"tau": tau, "delta": delta} for tau, delta in zip(taus, deltas, strict=True)]
    rows += [{"neurons": n, "root_n_times_delta": value} for n, value in zip(counts, scaled, strict=True)]
    rows += [
        {"tau": t, "neurons": _NEURONS, "error": e, "bound": b} for t, e, b in zip(tried, errors, bounds, strict=True)
    ]
    claims = [
        Claim(
            "The steepness sqrt(n) log n makes delta of the order 1/sqrt(n)",
            scaled.max() <= _CEILING,
            "O(1/sqrt(n))",
            f"sqrt(n) delta is {scaled.min():.2f} to {scaled.max():.2f} for n = 2 to 2^30",
            guaranteed=True,
        ),
        Claim(
            "Networks of each steepness are within the bound of Proposition 1.6",
            bool((errors <= bounds).all()),
            "2C (1/sqrt(n) + delta)",
            f"measured at up to {(errors / bounds).max():.0%} of it",
            guaranteed=True,
        ),
    ]
    return Findings(figure, rows, claims)


def _error(tau: float, seed: int) -> float:
    network = pn.construct.barron_network("cos(3*x)", {"x": (-1, 1)}, _NEURONS, steepness=tau, samples=256, seed=seed)
    x = np.linspace(-1, 1, 2001)
    return float(np.sqrt(np.mean((network(x)[:, 0] - np.cos(3 * x)) ** 2)))
