"""The hypotheses of a convergence theorem. Reading a constant checks that it is known, and records the assumption."""

import math
from collections.abc import Callable
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np

from provenet.core.errors import ProvenetError
from provenet.core.options import finite_number, positive
from provenet.core.printing import format_exact, format_radius, format_up
from provenet.learn.arguments import as_vector
from provenet.learn.optimisers import Nesterov, State, Step
from provenet.learn.theory.guarantees import Claim
from provenet.learn.theory.objectives import Objective
from provenet.numerics.array_types import Floats

_POLISHING_STEPS = 2000
_ITERATE = attrgetter("w")


class Setting:
    def __init__(self, theorem: str, f: Objective, start: Floats, step: Step | None) -> None:
        self.theorem, self.f, self.start, self._step = theorem, f, start, step
        self.assumptions: list[str] = []
        self.radius: float | None = None
        finite_number(f(start), "the objective at the start")

    def unmet(self, hypothesis: str) -> ProvenetError:
        return ProvenetError(f"{self.theorem} needs {hypothesis}")

    def _constant(self, value: float | None, assumption: str, hypothesis: str) -> float:
        if not value:
            raise self.unmet(hypothesis)
        self.assumptions.append(assumption.format(format_exact(value)))
        return value

    @cached_property
    def L(self) -> float:
        return self._constant(self.f.smoothness, "f is L-smooth with L = {}", "an L-smooth objective; give smoothness")

    @cached_property
    def mu(self) -> float:
        hypothesis = "a strongly convex objective; give a positive convexity or add a ridge"
        return self._constant(self.f.convexity, "f is mu-strongly convex with mu = {}", hypothesis)

    @cached_property
    def pl(self) -> float:
        hypothesis = "the Polyak-Lojasiewicz inequality; give pl or a positive convexity, or add a ridge"
        return self._constant(self.f.pl or self.f.convexity, "f meets the PL inequality with mu = {}", hypothesis)

    @cached_property
    def lipschitz(self) -> float:
        return self._constant(self.f.lipschitz, "f is {}-Lipschitz", "a Lipschitz objective; give lipschitz")

    def require_convexity(self) -> None:
        if self.f.convexity is None:
            raise self.unmet("a convex objective; if it is one, give convexity=0")
        self.assumptions.append("f is convex")

    @cached_property
    def floor(self) -> float:
        if self.f.minimiser is not None or self.f.convexity:
            return self.least - self._excess
        if self.f.floor is None or self.f.floor > self.f(self.start):
            raise self.unmet("an objective that is bounded below; give a floor that it never passes")
        self.assumptions.append(f"f is at least {format_exact(self.f.floor)}")
        return self.f.floor

    @cached_property
    def minimiser(self) -> Floats:
        if self.f.minimiser is None:
            if not (self.f.convexity and self.f.smoothness):
                raise self.unmet("a minimiser, which need not exist; give one, or add a ridge so that it can be found")
            w = _solved(self.f, self.start, self.f.smoothness, self.f.convexity)
            distance = format_up(self._miss(w), 2)
            self.assumptions.append(f"w* is the minimiser that was found, within {distance} of the true one")
            return w
        w = as_vector(self.f.minimiser, "the minimiser")
        if w.shape != self.start.shape:
            raise ProvenetError(f"the minimiser has shape {w.shape}, but the start has shape {self.start.shape}")
        # One step of gradient descent would gain this much (Remark 10.6).
        gain = np.sum(np.square(self.f.gradient(w))) / (2 * self.f.smoothness) if self.f.smoothness else 0.0
        first, least = self.f(self.start), self.f(w)
        if max(gain, least - first) > 1e-10 * (abs(first) + abs(least)) + 1e-24 * (self.f.smoothness or 0) * (w @ w):
            raise self.unmet("a minimiser, but f takes lower values than at the one that was given")
        self.assumptions.append("w* is a minimiser")
        return w

    def _miss(self, w: Floats) -> float:
        """How far the true minimiser can be from w, the one that was found. A given one is assumed to be true."""
        if self.f.minimiser is not None or not self.f.convexity:
            return 0.0
        return float(np.linalg.norm(self.f.gradient(w))) / self.f.convexity

    @cached_property
    def _excess(self) -> float:
        """How far f* can lie below `least`, by the PL inequality."""
        return (self.f.convexity or 0) * self._miss(self.minimiser) ** 2 / 2

    @cached_property
    def least(self) -> float:
        return float(self.f(self.minimiser))

    @cached_property
    def first_gap(self) -> float:
        return max(float(self.f(self.start)) - self.least + self._excess, 0.0)

    @cached_property
    def R(self) -> float:
        return float(np.linalg.norm(self.start - self.minimiser)) + self._miss(self.minimiser)

    def second_moment_on_ball(self) -> float:
        """Choose a ball about 0 that holds the start and the minimiser, and bound E |G|^2 on it."""
        if self.f.points is None or self.f.second_moment is None:
            raise self.unmet("mini-batch gradients with a bounded second moment; give points and second_moment")
        furthest = np.linalg.norm(self.minimiser) + self._miss(self.minimiser)
        self.radius = 1.25 * float(max(np.linalg.norm(self.start), furthest)) or 1.0
        gamma = positive(self.f.second_moment(self.radius), "the second moment")
        self.assumptions.append(f"E |G|^2 <= gamma = {format_exact(gamma)} where |w| <= {format_exact(self.radius)}")
        return gamma

    def any_step(self, best: Step) -> Step:
        step, self._step = self._step, None
        return best if step is None else step

    def step_below(self, limit: float, name: str, *, best: float, strictly: bool = False) -> float:
        h = positive(self.any_step(best), "the step size")
        if h > limit or (strictly and h == limit):
            allowed = f"{'below' if strictly else 'of at most'} {name} = {format_radius(limit)}"
            raise self.unmet(f"a step size {allowed}, not {format_exact(h)}")
        return h

    def require_step_used(self) -> None:
        if self._step is not None:
            raise ProvenetError(f"{self.theorem} fixes its step size, so leave step out")

    def gap(self, bound: Callable[[Any], Floats], at: Callable[[State], Floats] = _ITERATE) -> Claim:
        least, w = self.least, self.minimiser
        resolution = 1e-13 * (abs(least) + self.first_gap) + 1e-24 * (self.f.smoothness or 0) * float(w @ w)
        return Claim(bound, lambda state, _: self.f(at(state)) - least, resolution)

    def distance(self, bound: Callable[[Any], Floats], at: Callable[[State], Floats] = _ITERATE) -> Claim:
        w = self.minimiser
        resolution = 1e-16 * (self.R**2 + float(w @ w))
        return Claim(bound, lambda state, _: float(np.sum((at(state) - w) ** 2)), resolution)


def _solved(f: Objective, start: Floats, L: float, mu: float) -> Floats:
    """L-BFGS stalls where values stop differing, at half the digits. Nesterov's method needs only gradients."""
    from scipy.optimize import minimize

    w = minimize(f.value, start, jac=f.gradient, method="L-BFGS-B", options={"ftol": 0, "gtol": 0}).x
    tau = math.sqrt(mu / L)
    rule = Nesterov(1 / L, (1 - tau) / (1 + tau))
    state = rule.start(w)
    with np.errstate(all="ignore"):
        for _ in range(min(math.ceil(30 / tau), _POLISHING_STEPS)):
            state = rule.update(state, np.asarray(f.gradient(state.w)))
        return state.v if np.linalg.norm(f.gradient(state.v)) <= np.linalg.norm(f.gradient(w)) else w
