"""The convergence theorems of Petersen and Zech, chapter 10: for each its hypotheses, its step size and its bounds."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from provenet.core.errors import ProvenetError
from provenet.core.options import positive
from provenet.learn.arguments import as_vector
from provenet.learn.optimisers import GradientDescent, HeavyBall, Nesterov, Rule, Step, decaying
from provenet.learn.theory.guarantees import Claim, Guarantee
from provenet.learn.theory.objectives import Objective
from provenet.learn.theory.setting import Setting
from provenet.learn.theory.wide_networks import near_linear_descent
from provenet.learn.training.backpropagation import Risk

GAP, DISTANCE = "f(w_k) - f*", "|w_k - w*|^2"
_WIDE = "11.13", "11.23"
_Statement = tuple[Rule, dict[str, Claim]]


def guarantee(
    theorem: str,
    objective: Objective | Risk,
    start: ArrayLike | None = None,
    *,
    step: Step | None = None,
    constants: tuple[float, float] | None = None,
) -> Guarantee:
    """The rule, the step size and the bounds of a theorem of Petersen and Zech, if its hypotheses are met.

    `theorem` is "10.7", "10.11", "10.14", "10.15", "10.17", "10.20", "10.25", "10.32", "heavy_ball", "11.13"
    or "11.23"; docs/training.md states them. `step` replaces the best step size where a theorem allows a range.
    A `Risk` starts at its network's weights unless `start` is given. `constants` are the (U, L) of Assumption 11.12.

    >>> f = Objective(lambda w: w @ w, lambda w: 2 * w, smoothness=4, convexity=2, minimiser=[0.0])
    >>> promise = guarantee("10.14", f, start=[1.0])
    >>> promise.rule, promise.bounds(2)["|w_k - w*|^2"]
    (GradientDescent(step=0.25), array([1.  , 0.5 , 0.25]))
    >>> all(curve.holds for curve in promise.run(50).values())
    True
    """
    if not isinstance(theorem, str) or theorem not in (*_THEOREMS, *_WIDE):
        raise ProvenetError(f"unknown theorem {theorem!r}; choose from {', '.join(map(repr, [*_THEOREMS, *_WIDE]))}")
    if not isinstance(objective, Objective | Risk):
        raise ProvenetError(f"a guarantee is for an Objective or a Risk, not for {type(objective).__name__}")
    if start is None and not isinstance(objective, Risk):
        raise ProvenetError("give the start w_0, on which every bound depends")
    w = objective.parameters.vector if start is None else as_vector(start)  # type: ignore[union-attr]
    if theorem in _WIDE:
        return near_linear_descent(theorem, objective, w, step, constants)
    if constants is not None:
        raise ProvenetError("constants belong to Theorem 11.13; the others read theirs from the Objective")
    title, statement = _THEOREMS[theorem]
    setting = Setting(title, Objective.of(objective) if isinstance(objective, Risk) else objective, w, step)
    rule, claims = statement(setting)
    setting.require_step_used()
    minimum = setting.least if any("*" in quantity for quantity in claims) else None
    return Guarantee(title, rule, tuple(setting.assumptions), setting.f, w, claims, setting.radius, minimum)


def _smooth(s: Setting) -> _Statement:
    L = s.L
    h, drop = s.step_below(2 / L, "2 / L", best=1 / L, strictly=True), s.f(s.start) - s.floor
    claim = Claim(
        lambda k: 2 * drop / ((k + 1) * (2 * h - L * h**2)),
        lambda _, g: float(g @ g),
        resolution=1e-14 * L * abs(s.f(s.start)),
        running=lambda values: np.cumsum(values) / np.arange(1, len(values) + 1),
    )
    return GradientDescent(h), {"mean of |grad f(w_j)|^2 over j <= k": claim}


def _convex(s: Setting) -> _Statement:
    """The bound is (10.1.14), which is 2 L R^2 / (4 + k) at h = 1 / L."""
    L = s.L
    s.require_convexity()
    h = s.step_below(2 / L, "2 / L", best=1 / L, strictly=True)
    return GradientDescent(h), {GAP: s.gap(lambda k: s.R**2 / (2 / L + k * h * (1 - L * h / 2)))}


def _contraction(s: Setting, factor: float) -> dict[str, Claim]:
    return {DISTANCE: s.distance(lambda k: factor**k * s.R**2), GAP: s.gap(lambda k: s.L / 2 * factor**k * s.R**2)}


def _strongly_convex(s: Setting) -> _Statement:
    h = s.step_below(1 / s.L, "1 / L", best=1 / s.L)
    return GradientDescent(h), _contraction(s, 1 - s.mu * h)


def _balanced(s: Setting) -> _Statement:
    return GradientDescent(2 / (s.L + s.mu)), _contraction(s, ((s.L - s.mu) / (s.L + s.mu)) ** 2)


def _polyak_lojasiewicz(s: Setting) -> _Statement:
    factor = 1 - s.pl / s.L
    return GradientDescent(1 / s.L), {GAP: s.gap(lambda k: factor**k * s.first_gap)}


def _stochastic(s: Setting) -> _Statement:
    """The bound gamma must hold along the whole run. Projection makes it known beforehand, and shortens distances."""
    L, mu, gamma = s.L, s.mu, s.second_moment_on_ball()

    def bound(k: Any) -> Any:
        return np.where(k > 0, 4 * gamma / (mu**2 * np.maximum(k, 1)), s.R**2)

    claims = {f"E {DISTANCE}": s.distance(bound), f"E {GAP}": s.gap(lambda k: L / 2 * bound(k))}
    return GradientDescent(decaying(mu)), claims


def _accelerated(s: Setting) -> _Statement:
    """Neither bound is for w_k: the value is that of v_k, and the distance that of u_k in (10.4.11)."""
    tau, energy = math.sqrt(s.mu / s.L), s.first_gap + s.mu / 2 * s.R**2

    def u(state: Any) -> Any:
        return state.v + (1 + tau) / tau * (state.w - state.v)

    return Nesterov(1 / s.L, (1 - tau) / (1 + tau)), {
        "|u_k - w*|^2": s.distance(lambda k: 2 / s.mu * (1 - tau) ** k * energy, at=u),
        "f(v_k) - f*": s.gap(lambda k: (1 - tau) ** k * energy, at=lambda state: state.v),
    }


def _heavy_ball(s: Setting) -> _Statement:
    """The iteration matrix (10.4.9) has a double eigenvalue at both ends of the spectrum, hence the factor 1 + 2k."""
    if not s.f.quadratic:
        raise s.unmet("a quadratic objective; on others the heavy ball can cycle for ever, so use Theorem 10.25")
    s.assumptions.append("f is quadratic")
    a, b = math.sqrt(s.L), math.sqrt(s.mu)
    rho = (a - b) / (a + b)
    claim = s.distance(lambda k: ((1 + 2 * k) * rho**k * s.R) ** 2)
    return HeavyBall((2 / (a + b)) ** 2, rho**2), {DISTANCE: claim}


def _subgradient(s: Setting) -> _Statement:
    """The sums run from i = 0. As printed they start at 1, and a long first step breaks the bound."""
    s.require_convexity()
    G, R = s.lipschitz, s.R
    rule = GradientDescent(s.any_step(best=lambda k: (R or 1) / (G * math.sqrt(k + 1))))

    def bound(k: Any) -> Any:
        h = np.array([positive(rule.step_size(i), f"step size {i}") for i in range(k.max() + 1)])
        return ((R**2 + G**2 * np.cumsum(h**2)) / (2 * np.cumsum(h)))[k]

    return rule, {"least f(w_j) - f* over j <= k": s.gap(bound)._replace(running=np.minimum.accumulate)}


_THEOREMS: dict[str, tuple[str, Callable[[Setting], _Statement]]] = {
    "10.7": ("Proposition 10.7", _smooth),
    "10.11": ("Theorem 10.11", _convex),
    "10.14": ("Theorem 10.14", _strongly_convex),
    "10.15": ("Remark 10.15", _balanced),
    "10.17": ("Theorem 10.17", _polyak_lojasiewicz),
    "10.20": ("Theorem 10.20", _stochastic),
    "10.25": ("Theorem 10.25", _accelerated),
    "10.32": ("Exercise 10.32", _subgradient),
    "heavy_ball": ("Section 10.4.1", _heavy_ball),
}
