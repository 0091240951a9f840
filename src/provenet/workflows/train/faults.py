"""What went wrong in a run, in words that say what to try next."""

import numpy as np

from provenet.core.warn import warn
from provenet.learn.training.descent import DivergenceError
from provenet.workflows.train.data import Examples
from provenet.workflows.train.run import Run
from provenet.workflows.train.trained import Trained


def diagnose(result: Trained, outcome: Run, training: Examples, *, scaled: bool, keeps_weights: bool) -> None:
    """Raise if the run diverged, and warn if its network is not what the caller will expect."""
    fit, step = outcome.fit, result.settings["step"]
    if fit.ending == "diverged":
        growth = f"went from {fit.training[0]:.3g} to {fit.last:.3g}"
        cause = f"the step size {step:.3g} is too large; try a tenth of it or less"
        if not fit.steps:
            growth, cause = f"is {fit.last:.3g}", "the data or the first weights are too large for this network"
        elif any(
            getattr(layer, "activation", None) and layer.activation.lipschitz == np.inf
            for layer in result.network.layers
        ):
            cause += ". The activation's slope is unbounded, which makes this likelier"
        cause += "" if scaled else ". The inputs were not scaled"
        message = (
            f"training diverged at step {fit.steps:,}: the {'scaled ' * scaled}loss {growth}. Likely cause: {cause}"
        )
        raise DivergenceError(message, fit.steps, result if fit.best else None)

    if fit.ending == "interrupted":
        message = (
            f"interrupted after {fit.steps:,} steps; the best weights so far, those of epoch {fit.best:,}, are kept"
        )
    elif not fit.least:
        return
    elif not fit.best:
        cure = "" if keeps_weights else "; the inputs may say nothing of the target, or the step size may not suit"
        message = f"no epoch did better than the first weights, which are kept{cure}"
    elif _is_hardly_better_than_a_constant(result, training):
        message = (
            "the network fits its training rows hardly better than a constant; the step size may be too large or too "
            "small, the epochs too few, or the inputs may say nothing of the target"
        )
    else:
        return
    warn(message)


def _is_hardly_better_than_a_constant(result: Trained, training: Examples) -> bool:
    if "cross_entropy" in result.training:
        shares = np.unique(training.y, return_counts=True)[1] / len(training)
        return result.training["cross_entropy"].lower > -0.98 * float(shares @ np.log(shares)) > 0
    return "r2" in result.training and result.training["r2"].upper < 0.02
