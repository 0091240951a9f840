"""The bounded losses that the bounds for networks speak of."""

from dataclasses import dataclass
from typing import Any

from flint import arb

from provenet.analyze.generalisation.arguments import checked_range, range_text
from provenet.core.errors import ProvenetError
from provenet.numerics.rounding import exact, up


@dataclass(frozen=True)
class Loss:
    """A loss whose values lie in an interval no longer than `span`."""

    name: str
    span: float
    assumptions: tuple[str, ...] = ()


ZERO_ONE = Loss("0-1 loss", 1.0)


def bounded_loss(loss_range: Any) -> Loss:
    low, high = checked_range(loss_range, "loss_range")
    return Loss("loss", up(exact(high) - exact(low)), (f"the loss always lies in {range_text(low, high)}",))


def checked_task(task: Any) -> str:
    if not isinstance(task, str) or task not in ("classification", "regression"):
        raise ProvenetError(f'task is "classification" or "regression", not {task!r}')
    return task


def lipschitz_loss(task: str, label_range: Any, outputs: int) -> tuple[Loss, arb]:
    """The task's loss, and the share of its span by which it can move when the outputs move by 1 in the max norm.

    Regression has the squared error, averaged over the outputs, of predictions clipped to `label_range`.
    Classification has the ramp loss clip(1 - margin, 0, 1), which is never below the 0-1 loss. The margin is the
    label's output less the greatest other one, or a lone output times the label's sign.
    """
    if checked_task(task) == "classification":
        return Loss("ramp loss at margin 1", 1.0), arb(1 if outputs == 1 else 2)
    if label_range is None:
        raise ProvenetError("the squared error is unbounded unless the labels have a known range")
    low, high = checked_range(label_range, "label_range")
    length, ends = exact(high) - exact(low), range_text(low, high)
    fixed = f"every label lies in {ends}, a range chosen without looking at the training samples"
    return Loss(f"squared error of predictions clipped to {ends}", up(length**2), (fixed,)), 2 / arb(length)
