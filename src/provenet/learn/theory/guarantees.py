"""What a convergence theorem promises for one objective and start, and a run to hold beside it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import whole_number
from provenet.core.printing import format_exact, format_radius
from provenet.learn.optimisers import Rule, State
from provenet.learn.theory.objectives import Objective
from provenet.learn.training.descent import iterates
from provenet.learn.training.initialisation import generator
from provenet.numerics.array_types import Floats

MOST_STEPS = 10_000_000


class Claim(NamedTuple):
    """`observe(state, gradient)`, accumulated over the steps by `running`, is at most `bound(k)` at step k.

    Differences below `resolution` are rounding, in the run or in the minimiser.
    """

    bound: Callable[[Any], Floats]
    observe: Callable[[State, Floats], float]
    resolution: float = 0.0
    running: Callable[[Floats], Floats] = np.asarray


@dataclass(frozen=True)
class Curve:
    """A quantity at the steps 0, 1, ... of a run, and the theorem's bound on it."""

    observed: Floats
    bound: Floats
    resolution: float

    @property
    def holds(self) -> bool:
        """Whether the run stayed under the bound, up to its own rounding."""
        return bool((self.observed <= self.bound * (1 + 1e-9) + self.resolution).all())


@dataclass(frozen=True, eq=False)
class Guarantee:
    """If `assumptions` hold, then in exact arithmetic `rule`, run from `start`, stays under each of `bounds(steps)`.

    With a `radius`, the rule takes mini-batches, is projected on that ball, and the bounds are for expected values.
    `minimum` is f*, where the bounds speak of it.
    """

    theorem: str
    rule: Rule
    assumptions: tuple[str, ...]
    objective: Objective = field(repr=False)
    start: Floats = field(repr=False)
    _claims: Mapping[str, Claim] = field(repr=False)
    radius: float | None = None
    minimum: float | None = None

    @property
    def basis(self) -> str:
        return "assumed"

    def bounds(self, steps: int) -> dict[str, Floats]:
        """For each quantity that the theorem bounds, its bound at the steps 0 to `steps`."""
        if whole_number(steps, "steps", least=0) > MOST_STEPS:
            raise LimitError(f"{steps:,} steps are past the limit of {MOST_STEPS:,}")
        return {quantity: claim.bound(np.arange(steps + 1)) for quantity, claim in self._claims.items()}

    def run(self, steps: int, *, batch: int = 1, repeats: int = 20, seed: int = 0) -> dict[str, Curve]:
        """Run the rule, and give each quantity beside its bound. A stochastic rule is averaged over `repeats` runs.

        Consecutive exact gradients are held against the objective's constants, and one that they refute is refused.
        """
        bounds, random, stochastic = self.bounds(steps), generator(seed), self.radius is not None
        observed = np.zeros((len(bounds), steps + 1))
        repeats = whole_number(repeats, "repeats", least=1) if stochastic else 1
        for _ in range(repeats):
            run = iterates(self.objective, self.start, self.rule, batch if stochastic else None, self.radius, random)
            last, scale = None, 0.0
            for state, g in islice(run, steps + 1):
                scale = max(scale, float(np.linalg.norm(g)))
                if last is not None and not stochastic:
                    _hold_constants(self.objective, state, g, *last, scale)
                observed[:, state.k] += [claim.observe(state, g) / repeats for claim in self._claims.values()]
                last = state.w, g
        return {
            quantity: Curve(claim.running(row), bounds[quantity], claim.resolution)
            for (quantity, claim), row in zip(self._claims.items(), observed, strict=True)
        }


def _hold_constants(f: Objective, state: State, g: Floats, last_w: Floats, last_g: Floats, scale: float) -> None:
    move, change = state.w - last_w, g - last_g
    length = np.linalg.norm(move)
    noise = 1e-9 * (scale + (f.smoothness or 0) * np.linalg.norm(state.w))
    if f.lipschitz is not None and (steepest := max(map(np.linalg.norm, (g, last_g)))) > f.lipschitz + noise:
        fault = f"the Lipschitz constant {format_exact(f.lipschitz)}: a gradient has the norm {steepest:.9g}"
    elif length and f.smoothness is not None and np.linalg.norm(change) > f.smoothness * length + noise:
        least = format_radius(float(np.linalg.norm(change) / length), 9)
        fault = f"the smoothness L = {format_exact(f.smoothness)}: it is at least {least}"
    elif length and f.convexity is not None and change @ move < (f.convexity * length - noise) * length:
        curvature = change @ move / length**2
        fault = f"the convexity mu = {format_exact(f.convexity)}: the curvature is {curvature:.9g} there"
    else:
        return
    raise ProvenetError(f"step {state.k:,} refutes {fault}")
