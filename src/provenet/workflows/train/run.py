"""One run of training on prepared data: where it computes, with which rule, and what theory says of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from provenet.core.errors import ProvenetError
from provenet.core.progress import Progress
from provenet.core.table import TABLE_CELLS
from provenet.core.warn import warn
from provenet.learn.optimisers import Rule
from provenet.learn.theory.guarantees import Guarantee
from provenet.learn.theory.objectives import Objective, is_linear
from provenet.learn.theory.theorems import GAP, guarantee
from provenet.learn.training import planning
from provenet.learn.training.backpropagation import Risk
from provenet.learn.training.fitting import Fit, Plan, fit
from provenet.numerics.array_types import Floats
from provenet.workflows.train.options import Optimisation
from provenet.workflows.train.start import is_convolutional

_INSTALL = "install it with pip install 'provenet[torch]'"
# Below this many multiplications in a batch, waking BLAS's threads costs more than they save.
_THREADED_WORK = 3e7
# The singular values behind a theorem's step size are worth this many multiplications.
_THEOREM_WORK = 1e11


@dataclass(frozen=True)
class Run:
    """`bound` is what `theorem` promises for the training loss after each epoch."""

    fit: Fit
    settings: dict[str, Any]
    theorem: str | None
    bound: Floats | None


def run(
    training: Risk, held_out: Risk | None, options: Optimisation, random: np.random.Generator, progress: Progress
) -> Run:
    parameters, points, name = training.parameters, training.points, options.optimiser
    batch = points if name == "gd" else min(options.batch or planning.default_batch(points), points)
    epochs = options.epochs or planning.default_epochs(parameters, points, batch)
    schedule = options.schedule or ("cosine" if options.step is None and name != "gd" else "constant")
    device = str(options.device)
    promise = _promise(training, options) if name == "gd" and schedule == "constant" else None
    risk, judge, w = _on_device(training, held_out, device)

    threads = 1 if isinstance(risk, Risk) and batch * planning.products(parameters) < _THREADED_WORK else None
    with threadpool_limits(threads, "blas"):
        step = options.step if promise is None else promise.rule.step_size(0)
        if isinstance(name, Rule):
            rule, step = name, name.step_size(0)
        else:
            if step is None:
                rows = None if name == "gd" else random.permutation(points)[:batch]
                step = planning.default_step(name, parameters, lambda: planning.sharpness(risk, w, rows))
            steps = epochs * math.ceil(points / batch)
            rule = planning.RULES[name][0](planning.cosine(step, steps) if schedule == "cosine" else step)
        patience = None if options.epochs or held_out is None else max(10, epochs // 3)
        all_open = name == "adam" and (options.step, options.epochs, options.weight_decay) == (None, None, None)
        ridge = planning.first_ridge(training, epochs) if all_open else options.weight_decay or 0.0
        plan = Plan(rule, epochs, batch, ridge, patience)
        outcome = fit(risk, judge, w, plan, random, progress)
        if all_open and judge is not None and (ridge := planning.second_ridge(training, epochs, outcome)):
            second = replace(plan, ridge=ridge)
            plan, outcome = _better(plan, outcome, second, lambda: fit(risk, judge, w, second, random, progress))

    settings = {
        "optimiser": type(name).__name__ if isinstance(name, Rule) else name,
        "step": float(step),
        "schedule": "the rule's" if isinstance(name, Rule) else schedule,
        "batch": batch,
        "epochs": epochs,
        "weight_decay": plan.ridge,
        "device": device,
        "arithmetic": "NumPy in float64" if isinstance(risk, Risk) else "PyTorch in float32",
    }
    if promise is None or GAP not in (gaps := promise.bounds(len(outcome.training) - 1)):
        return Run(outcome, settings, None, None)
    assert promise.minimum is not None
    return Run(outcome, settings, promise.theorem, promise.minimum + gaps[GAP])


def _better(plan: Plan, first: Fit, other_plan: Plan, attempt: Callable[[], Fit]) -> tuple[Plan, Fit]:
    try:
        other = attempt()
    except KeyboardInterrupt:
        return plan, replace(first, ending="interrupted")
    if other.least < first.least and other.ending != "diverged":
        return other_plan, other
    return plan, replace(first, ending="interrupted") if other.ending == "interrupted" else first


def _promise(risk: Risk, options: Optimisation) -> Guarantee | None:
    """The strongest theorem on gradient descent whose hypotheses hold, if the network is linear in its parameters."""
    features = risk.parameters.start.layers[-1].inputs + 1
    small = (
        risk.points * features <= TABLE_CELLS and risk.points * features * min(risk.points, features) <= _THEOREM_WORK
    )
    if not (small and is_linear(risk.parameters)):
        return None
    objective = Objective.of(risk, ridge=options.weight_decay or 0.0)
    for theorem in ("10.17", "10.14", "10.11", "10.7"):
        try:
            return guarantee(theorem, objective, risk.parameters.vector, step=options.step)
        except ProvenetError:
            continue
    return None


def _on_device(training: Risk, held_out: Risk | None, device: str) -> tuple[Any, Any, Any]:
    """The two risks and the first w, in PyTorch where that is asked for or much faster."""
    w, convolutional = training.parameters.vector, is_convolutional(training.parameters.start)
    if device == "cpu" and not convolutional:
        return training, held_out, w
    if find_spec("torch") is None:
        warn(f"without PyTorch, convolutions train several times slower; {_INSTALL}")
        return training, held_out, w
    from provenet.learn.training.torch_risk import TorchRisk, find_device

    risk = TorchRisk(training, find_device(device))
    return risk, held_out and TorchRisk(held_out, risk.device), risk.tensor(w)
