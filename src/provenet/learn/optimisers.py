"""The update rules of Petersen and Zech, chapter 10.

A rule is a frozen value that knows nothing of the objective: `start(w)` makes a `State`, and `update(state, g)` makes
the next one from a gradient, a subgradient or a mini-batch gradient at `state.w`. Only arithmetic is used, so w may be
a NumPy array or a PyTorch tensor. `step` is a positive number, or a function that gives h_k for k = 0, 1, ...

>>> rule = HeavyBall(step=0.25, momentum=0.5)
>>> state = rule.update(rule.start(1.0), gradient=2.0)
>>> state.w, rule.update(state, gradient=1.0).w
(0.5, 0.0)
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from provenet.core.errors import ProvenetError
from provenet.core.options import finite_number, not_negative, positive
from provenet.numerics.devices.device import Array

__all__ = ["AdaGrad", "Adam", "GradientDescent", "HeavyBall", "Nesterov", "RMSProp", "Rule", "State", "decaying"]

Step: TypeAlias = float | Callable[[int], float]


class State(NamedTuple):
    """The iterate w_k, at which the next gradient is taken, and what the rule remembers, under the book's letters."""

    w: Array
    k: int = 0
    m: Array = 0.0
    v: Array = 0.0


@dataclass(frozen=True)
class Rule(ABC):
    """An optimiser: how a gradient turns one state into the next. `step` is a size, or a function from k to one."""

    step: Step

    def __post_init__(self) -> None:
        if not callable(self.step):
            positive(self.step, "the step size")
        for name in ("momentum", "decay"):
            if not 0 <= finite_number(getattr(self, name, 0), name) < 1:
                raise ProvenetError(f"{name} must be at least 0 and less than 1, not {getattr(self, name)!r}")
        positive(getattr(self, "epsilon", 1), "epsilon")

    def step_size(self, k: int) -> float:
        return self.step(k) if callable(self.step) else self.step

    def start(self, w: Array) -> State:
        return State(w)

    @abstractmethod
    def update(self, state: State, gradient: Array) -> State: ...


@dataclass(frozen=True)
class GradientDescent(Rule):
    """w - h_k g: gradient descent (10.1.2), SGD (10.2.2) or subgradient descent (Exercise 10.32), according to g."""

    def update(self, state: State, gradient: Array) -> State:
        return State(state.w - self.step_size(state.k) * gradient, state.k + 1)


@dataclass(frozen=True)
class HeavyBall(Rule):
    """Polyak's method in the form (10.4.6), whose first step is one of gradient descent."""

    momentum: float = 0.9

    @classmethod
    def from_dynamics(cls, time_step: float, *, mass: float, friction: float) -> "HeavyBall":
        """The rule whose w_k follows m w'' = -grad f(w) - r w' from rest, at the times k h (Remark 10.24).

        Its step is h^2 / (m + r h) and its momentum m / (m + r h). Equation 10.4.8 prints m - r h, which diverges.

        >>> HeavyBall.from_dynamics(1, mass=3, friction=1)
        HeavyBall(step=0.25, momentum=0.75)
        """
        h, r = positive(time_step, "the time step"), positive(friction, "the friction")
        m = not_negative(mass, "the mass")
        return cls(h**2 / (m + r * h), m / (m + r * h))

    def update(self, state: State, gradient: Array) -> State:
        m = self.momentum * state.m + gradient
        return State(state.w - self.step_size(state.k) * m, state.k + 1, m)


@dataclass(frozen=True)
class Nesterov(Rule):
    """Nesterov's method (10.4.10) with v_0 = w_0. Theorem 10.25 speaks of `state.v`; PyTorch shows `state.w`."""

    momentum: float = 0.9

    def start(self, w: Array) -> State:
        return State(w, v=w)

    def update(self, state: State, gradient: Array) -> State:
        v = state.w - self.step_size(state.k) * gradient
        return State(v + self.momentum * (v - state.v), state.k + 1, v=v)


@dataclass(frozen=True, kw_only=True)
class _Adaptive(Rule):
    """The divisor is sqrt(v) + epsilon, as in PyTorch, or with `epsilon_inside` the book's sqrt(v + epsilon)."""

    epsilon: float = 1e-8
    epsilon_inside: bool = False

    def _moved(self, w: Array, h: float, m: Array, v: Array) -> Array:
        return w - h * m / ((v + self.epsilon) ** 0.5 if self.epsilon_inside else v**0.5 + self.epsilon)


@dataclass(frozen=True)
class AdaGrad(_Adaptive):
    """Each coordinate is divided by the root of the sum of its squared gradients (10.5.2)."""

    step: Step = 0.01

    def update(self, state: State, gradient: Array) -> State:
        v = state.v + gradient * gradient
        return State(self._moved(state.w, self.step_size(state.k), gradient, v), state.k + 1, v=v)


@dataclass(frozen=True)
class RMSProp(_Adaptive):
    """As `AdaGrad`, with a mean that forgets at the rate `decay` in place of the sum (10.5.3)."""

    step: Step = 0.01
    decay: float = 0.9

    def update(self, state: State, gradient: Array) -> State:
        v = self.decay * state.v + (1 - self.decay) * gradient * gradient
        return State(self._moved(state.w, self.step_size(state.k), gradient, v), state.k + 1, v=v)


@dataclass(frozen=True)
class Adam(_Adaptive):
    """`RMSProp` with momentum, both means corrected for starting at zero (10.5.4)."""

    step: Step = 0.001
    momentum: float = 0.9
    decay: float = 0.999

    def update(self, state: State, gradient: Array) -> State:
        k = state.k + 1
        m = self.momentum * state.m + (1 - self.momentum) * gradient
        v = self.decay * state.v + (1 - self.decay) * gradient * gradient
        h = self.step_size(state.k) / (1 - self.momentum**k)
        return State(self._moved(state.w, h, m, v * (1 / (1 - self.decay**k))), k, m, v)


def decaying(convexity: float) -> Callable[[int], float]:
    """The step sizes h_k = (2k + 1) / (mu (k + 1)^2) of (10.2.4), for SGD on a mu-strongly convex objective.

    They exceed 2 / L for about L / mu steps, in which a run without projection can grow enormously.

    >>> [decaying(2.0)(k) for k in (0, 1, 3)]
    [0.5, 0.375, 0.21875]
    """
    mu = positive(convexity, "the constant of strong convexity")
    return lambda k: (2 * k + 1) / (mu * (k + 1) ** 2)
