"""Running an update rule on an objective, and the differential equations that the rules discretise."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import not_negative, positive, whole_number
from provenet.core.table import TABLE_CELLS
from provenet.learn.arguments import as_vector
from provenet.learn.optimisers import Rule, State
from provenet.learn.training.initialisation import generator
from provenet.numerics.array_types import Floats

_FLOW_GRADIENTS = 1_000_000
# A stiff solver forms the square Jacobian of the system, which is affordable up to this many unknowns.
_STIFF_UNKNOWNS = 300


class _HasGradient(Protocol):
    @property
    def gradient(self) -> Callable[..., ArrayLike]: ...


# An `Objective`, a `Risk`, or the function that gives the gradient at w.
Differentiable: TypeAlias = _HasGradient | Callable[[Floats], ArrayLike]


class DivergenceError(ProvenetError):
    """A run that left the finite numbers, or nearly so, at `step`. After `train`, `result` is the best until then."""

    def __init__(self, message: str, step: int = 0, result: object = None) -> None:
        super().__init__(message)
        self.step = step
        self.result: Any = result


def minimise(
    objective: Differentiable,
    start: ArrayLike,
    rule: Rule,
    steps: int,
    *,
    batch: int | None = None,
    radius: float | None = None,
    seed: int | np.random.Generator = 0,
) -> Floats:
    """The iterates w_0, ..., w_steps of `rule`, as rows.

    `objective` is an `Objective`, a `Risk`, or a function that returns the gradient at w. With `batch`, each step
    draws that many of its points afresh, so that the gradient is unbiased (Petersen and Zech, Example 10.18). With
    `radius`, each iterate is projected on the ball |w| <= radius.

    >>> from provenet.learn.optimisers import GradientDescent
    >>> minimise(lambda w: 2 * w, [8.0], GradientDescent(0.25), steps=3).ravel()
    array([8., 4., 2., 1.])
    """
    w = as_vector(start)
    _require_path_size(whole_number(steps, "steps", least=0) + 1, len(w))
    path = np.empty((steps + 1, len(w)))
    for state, _ in islice(iterates(objective, w, rule, batch, radius, generator(seed)), steps + 1):
        path[state.k] = state.w
    return path


def iterates(
    objective: Differentiable,
    w: Floats,
    rule: Rule,
    batch: int | None,
    radius: float | None,
    random: np.random.Generator,
) -> Iterator[tuple[State, Floats]]:
    """Each state with the gradient that was taken there, without end."""
    if not isinstance(rule, Rule):
        raise ProvenetError("the rule must come from provenet.learn.optimisers, as in GradientDescent(0.1)")
    points = getattr(objective, "points", None) or 0
    if batch is not None and whole_number(batch, "batch", least=1) > points:
        have = f"it has {points:,}" if points else "it is not a mean over points"
        raise ProvenetError(f"cannot draw a batch of {batch:,} points from the objective: {have}")
    radius = None if radius is None else positive(radius, "the radius")
    state = rule.start(w)
    while True:
        with np.errstate(all="ignore"):
            rows = () if batch is None else (random.choice(points, batch, replace=False),)
            g = _gradient(objective, state.w, *rows)
        if not (np.isfinite(g).all() and np.isfinite(state.w).all()):
            cause = "the step size is probably above 2 / L" if state.k else "the gradient at the start is not finite"
            raise DivergenceError(f"the run diverged at step {state.k:,}: {cause}", state.k)
        yield state, g
        with np.errstate(all="ignore"):
            state = rule.update(state, g)
            if radius is not None and (length := np.linalg.norm(state.w)) > radius:
                state = state._replace(w=state.w * (radius / length))


def gradient_flow(
    objective: Differentiable,
    start: ArrayLike,
    times: ArrayLike,
    *,
    mass: float = 0.0,
    friction: float = 1.0,
    tol: float = 1e-9,
) -> Floats:
    """The solution of m w'' = -grad f(w) - r w' from rest at time 0, with one row for each of the rising `times`.

    Without mass this is the gradient flow (10.1.3), which step k of gradient descent follows at time k h. With mass it
    is the heavy ball (10.4.7); see `HeavyBall.from_dynamics`. `tol` is the solver's relative tolerance.

    >>> gradient_flow(lambda w: w, [1.0], times=[0, 1]).round(6).ravel()
    array([1.      , 0.367879])
    """
    from scipy.integrate import solve_ivp

    w, t = as_vector(start), as_vector(times, "the times")
    m, n, tol = not_negative(mass, "the mass"), len(w), max(positive(tol, "tol"), 1e-13)
    r = not_negative(friction, "the friction") if m else positive(friction, "without mass, the friction")
    if t[0] < 0 or (np.diff(t) <= 0).any():
        raise ProvenetError("the times must rise, from 0 or later")
    _require_path_size(len(t), n)
    if t[-1] == 0:
        return w[None]
    calls = 0

    def velocity(time: float, y: Floats) -> Floats:
        nonlocal calls
        if (calls := calls + 1) > _FLOW_GRADIENTS:
            raise LimitError(f"the flow took {_FLOW_GRADIENTS:,} gradients to reach time {time:g}; raise tol")
        force = -_gradient(objective, y[:n])
        if not np.isfinite(force).all():
            raise DivergenceError(f"the flow left the finite numbers near time {time:g}; is f bounded below?")
        return np.concatenate([y[n:], (force - r * y[n:]) / m]) if m else force / r

    y = np.concatenate([w, np.zeros(n)]) if m else w
    method = "LSODA" if len(y) <= _STIFF_UNKNOWNS else "RK45"
    with np.errstate(all="ignore"):
        solved = solve_ivp(velocity, (0, t[-1]), y, method, t, rtol=tol, atol=tol * 1e-3 * (np.abs(w).max() or 1))
    if not solved.success:
        raise ProvenetError(f"the flow could not be followed to time {t[-1]:g}: {solved.message}")
    return solved.y[:n].T


def _gradient(objective: Differentiable, w: Floats, *rows: Any) -> Floats:
    function = getattr(objective, "gradient", objective)
    if not callable(function):
        raise ProvenetError("the objective must be an Objective, a Risk, or a function that returns the gradient")
    g = np.array(function(w, *rows), dtype=np.float64, ndmin=1)
    if g.shape != w.shape:
        raise ProvenetError(f"the gradient has shape {g.shape}, but w has shape {w.shape}")
    return g


def _require_path_size(rows: int, length: int) -> None:
    if rows * length > TABLE_CELLS:
        raise LimitError(
            f"{rows:,} iterates of {length:,} numbers are past the limit of {TABLE_CELLS:,}; "
            "take fewer, or loop over rule.update yourself"
        )
