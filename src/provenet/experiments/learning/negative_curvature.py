"""The share of the Hessian's eigenvalues that are negative, against the loss (section 12.3). The setting is ours.

First the book's model: fixed parameters, and errors λ e. Here e is orthogonal to every derivative of the outputs, so
the point is critical for each λ. H₀/λ + H₁ can only fall as λ grows, and so the share can only rise. Then one sample
and changing parameters, along gradient descent. Those points are not critical, and no theorem speaks of them.
"""

from typing import Any

import numpy as np
from scipy.stats import spearmanr

import provenet as pn
from provenet.experiments.drawing import panels
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.presentation import most, span, tally

_SIZES, _POINTS = (3, 6, 1), 120
_SCALES = np.geomspace(1e-4, 30, 12)
_VISITED = [0, 1, 3, 10, 30, 100, 300, 1000]
# Eigenvalues above this multiple of -λ count as zero.
_ZERO = 1e-9


def run(setting: Setting) -> Findings:
    figure, (fixed, moving) = panels(2, width=4.8, height=3.6, sharey=True)
    rows: list[dict[str, Any]] = []
    rising, ends, floors, slopes, correlations = [], [], [], [], []
    for seed in setting.seeds(20, 2):
        setting.progress(f"negative-curvature: seed {seed}")
        random = np.random.default_rng(seed)
        x, network = random.normal(size=(_POINTS, _SIZES[0])), _random_network(random)
        errors, outputs = _critical_errors(network, x, random), network(x).ravel()
        steepest = np.linalg.eigvalsh(pn.learn.Hessian(network, x, outputs - errors).split()[1].matrix())[0]
        risks = [pn.learn.Risk(network, x, outputs - scale * errors) for scale in _SCALES]
        spectra = np.array([_spectrum(network, x, risk.y) for risk in risks]) / _SCALES[:, None]
        shares = (spectra < -_ZERO).mean(axis=1)
        slopes += [np.linalg.norm(risk.gradient(risk.parameters.vector)) for risk in risks]
        rising.append((np.diff(shares) >= 0).all())
        floors.append((spectra[:, 0] >= steepest - _ZERO).all())
        ends.append(shares[[0, -1]])
        _record(fixed, rows, "critical", seed, _SCALES**2, shares)

        y = _random_network(random)(x).ravel()
        risk = pn.learn.Risk(network, x, y)
        path = pn.learn.minimise(risk, risk.parameters.vector, pn.learn.optimisers.GradientDescent(0.1), _VISITED[-1])
        losses = [risk(w) for w in path[_VISITED]]
        shares = np.array([np.mean(_spectrum(risk.parameters.network(w), x, y) < -_ZERO) for w in path[_VISITED]])
        correlations.append(float(spearmanr(losses, shares).statistic))
        _record(moving, rows, "descent", seed, losses, shares)
    fixed.set(title="One critical point, ever larger errors", ylabel="share of negative eigenvalues")
    moving.set(title="Along gradient descent")

    low, high = np.transpose(ends)
    claims = [
        Claim(
            "At a critical point, the share of negative eigenvalues never falls as the errors grow, and ends above 0",
            bool(all(rising) and high.min() > 0 and max(slopes) < 1e-9),
            "a saddle for large λ",
            f"measured: {span(low, '.0%')} at the loss {_SCALES[0] ** 2:.0e}, "
            f"{span(high, '.0%')} at {_SCALES[-1] ** 2:.0f}",
            guaranteed=True,
        ),
        Claim(
            "No eigenvalue is below λ times the least of H₁",
            all(floors),
            "very small for small λ",
            f"measured: for {tally(floors)} networks",
            guaranteed=True,
        ),
        Claim(
            "Along gradient descent the share falls with the loss, for most seeds",
            most(np.array(correlations) > 0.5),
            "large losses go with saddles",
            f"measured: rank correlations of {span(correlations)}, above 0.5 for {tally(np.array(correlations) > 0.5)}",
        ),
    ]
    return Findings(figure, rows, claims)


def _random_network(random: np.random.Generator) -> pn.Network:
    inputs, width, _ = _SIZES
    hidden = random.normal(size=(width, inputs)), random.normal(size=width) / 2
    return pn.Network.from_arrays([hidden, (random.normal(size=(1, width)) / width**0.5, None)], "tanh")


def _critical_errors(network: pn.Network, x: Any, random: np.random.Generator) -> Any:
    """Errors of mean square 1, at which the gradient of the loss vanishes."""
    w = pn.learn.Parameters(network).vector
    jacobian = np.hstack([pn.learn.linearised(network, x, w + step) - network(x) for step in np.eye(len(w))])
    basis, errors = np.linalg.qr(jacobian)[0], random.normal(size=len(x))
    errors -= basis @ (basis.T @ errors)
    return errors / np.sqrt(np.mean(errors**2))


def _spectrum(network: pn.Network, x: Any, y: Any) -> Any:
    return np.linalg.eigvalsh(pn.learn.Hessian(network, x, y).matrix())


def _record(ax: Any, rows: list[dict[str, Any]], kind: str, seed: int, losses: Any, shares: Any) -> None:
    pairs = zip(losses, shares, strict=True)
    rows += [{"points": kind, "seed": seed, "loss": float(loss), "negative_share": float(s)} for loss, s in pairs]
    ax.plot(losses, shares, "o-", color="C0", alpha=0.4, markersize=3, linewidth=0.8)
    ax.set(xscale="log", xlabel="loss")
    ax.minorticks_off()
