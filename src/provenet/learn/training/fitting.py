"""The training loop: epochs of mini-batches (Petersen and Zech, Remark 10.19), keeping the best weights."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from provenet.core.progress import Progress
from provenet.learn.optimisers import Rule
from provenet.numerics.array_types import Floats

Ending = Literal["finished", "stalled", "interrupted", "diverged"]

# A loss this many times the first one does not come back in any useful time.
_GROWTH = 1e10


@dataclass(frozen=True)
class Plan:
    """`patience` is the number of epochs without a better loss that ends the run."""

    rule: Rule
    epochs: int
    batch: int
    ridge: float = 0.0
    patience: int | None = None


@dataclass
class Fit:
    """Entry e of the losses is after e epochs, `best` is the epoch of `w`, and `last` the latest mini-batch loss."""

    w: Any
    training: list[float] = field(default_factory=list)
    held_out: list[float] = field(default_factory=list)
    best: int = 0
    least: float = math.inf
    steps: int = 0
    last: float = math.nan
    ending: Ending = "finished"


def fit(training: Any, held_out: Any, w: Any, plan: Plan, random: np.random.Generator, progress: Progress) -> Fit:
    """Minimise the risk `training` from w. The best epoch is that of the least `held_out` risk, if there is one.

    The risks are a `Risk` or a `TorchRisk`, and w is what they take. The training loss of an epoch is the mean over
    its mini-batches where that is enough, since the exact one would cost another pass.
    """
    run, state, points = Fit(w), plan.rule.start(w), training.points
    whole = plan.batch >= points
    ahead: Any = None

    def close_epoch(mean: float | None) -> None:
        nonlocal ahead
        if whole:
            ahead = training.value_and_gradient(state.w)
        own = ahead[0] if whole else training(state.w) if mean is None or held_out is None else mean
        judged = own if held_out is None else held_out(state.w)
        if plan.ridge and held_out is None:
            judged += plan.ridge / 2 * float(state.w @ state.w)
        run.training.append(own)
        run.held_out.append(judged)
        if judged < run.least and math.isfinite(float(state.w @ state.w)):
            run.w, run.best, run.least = state.w, len(run.training) - 1, judged

    with np.errstate(all="ignore"):
        close_epoch(None)
        ceiling = _GROWTH * max(run.training[0], 1.0)
        try:
            for epoch in range(1, plan.epochs + 1):
                order, total = np.arange(points) if whole else random.permutation(points), 0.0
                for first in range(0, points, plan.batch):
                    progress(_activity(run, epoch + first / points, plan.epochs, held_out is not None))
                    rows = order[first : first + plan.batch]
                    run.last, gradient = ahead if whole else training.value_and_gradient(state.w, rows)
                    if not run.last < ceiling:
                        return _ended(run, "diverged")
                    total += run.last * len(rows)
                    state = plan.rule.update(state, gradient + plan.ridge * state.w if plan.ridge else gradient)
                    run.steps = state.k
                close_epoch(total / points)
                if not run.training[-1] < ceiling or math.isnan(run.held_out[-1]):
                    run.last = run.training[-1]
                    return _ended(run, "diverged")
                if plan.patience is not None and epoch - run.best >= plan.patience:
                    return _ended(run, "stalled")
        except KeyboardInterrupt:
            if not run.steps:
                raise
            _ended(run, "interrupted")
            # The steps of the unfinished epoch may be the best so far, and in the first epoch they are all there is.
            if run.steps > (len(run.training) - 1) * math.ceil(points / plan.batch):
                close_epoch(run.last)
    return run


def as_numpy(w: Any) -> Floats:
    return w if isinstance(w, np.ndarray) else w.cpu().double().numpy()


def _ended(run: Fit, ending: Ending) -> Fit:
    # An interruption may fall between the two appends of an epoch.
    del run.training[len(run.held_out) :]
    run.ending = ending
    return run


def _activity(run: Fit, epoch: float, epochs: int, held_out: bool) -> str:
    losses = f"{run.last if run.steps else run.training[0]:.3g}" + (f", held out {run.held_out[-1]:.3g}" * held_out)
    return f"Epoch {int(epoch):,} of {epochs:,} ({(epoch - 1) / epochs:.0%}), scaled loss {losses}"
