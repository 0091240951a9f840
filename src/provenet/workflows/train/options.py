"""The options of `train`, in the groups in which they travel. None leaves a choice open."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from difflib import get_close_matches
from typing import Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import not_negative, positive, whole_number
from provenet.formats.model_files import Model
from provenet.formats.tables.columns import Columns
from provenet.formats.tables.read import TableSource
from provenet.learn.optimisers import Rule
from provenet.learn.training import planning
from provenet.network import Activation
from provenet.numerics.devices.device import DeviceName, read_device
from provenet.workflows.train.data import Reading

Points: TypeAlias = "ArrayLike | TableSource"
Targets: TypeAlias = "ArrayLike | Columns | os.PathLike[str]"
TestData: TypeAlias = "TableSource | tuple[Points, Targets]"

_MOST_EPOCHS = 10_000_000


class TrainingOptions(TypedDict, total=False):
    """The types of the keywords that `train` describes."""

    inputs: Columns | None
    decimal: str | None
    header: bool | None
    labels: bool | None

    hidden: int | Sequence[int] | None
    conv: int | Sequence[int]
    activation: str | Activation | None
    start: Model | None
    initialisation: str | None
    frozen: int | Iterable[int]
    scale: bool

    optimiser: str | Rule
    step: float | None
    schedule: str | None
    batch: int | None
    epochs: int | None
    weight_decay: float | None
    device: DeviceName

    holdout: float | None
    test: "TestData | None"


@dataclass(frozen=True)
class Architecture:
    """The network that training starts from, and whether it works on standardised data."""

    hidden: int | Sequence[int] | None = None
    conv: int | Sequence[int] = ()
    activation: str | Activation | None = None
    start: Model | None = None
    initialisation: str | None = None
    frozen: int | Iterable[int] = ()
    scale: bool = True

    def __post_init__(self) -> None:
        if self.start is not None and (self.hidden is not None or np.size(self.conv) or self.activation is not None):
            raise ProvenetError(
                "a network to start from brings its own layers, so leave out `hidden=`, `conv=` and `activation=`"
            )

    @property
    def keeps_weights(self) -> bool:
        return self.start is not None and self.initialisation is None


@dataclass(frozen=True)
class Optimisation:
    """How the weights move, checked before any data is read."""

    optimiser: str | Rule = "adam"
    step: float | None = None
    schedule: str | None = None
    batch: int | None = None
    epochs: int | None = None
    weight_decay: float | None = None
    device: DeviceName = "cpu"

    def __post_init__(self) -> None:
        if not isinstance(self.optimiser, Rule):
            object.__setattr__(self, "optimiser", planning.rule_name(self.optimiser))
        elif self.step is not None or self.schedule is not None:
            raise ProvenetError("an optimiser that is given as a rule brings its own step size and schedule")
        if self.step is not None:
            positive(self.step, "the step size")
        if self.schedule not in (None, "constant", "cosine"):
            raise ProvenetError(f"the schedule is constant or cosine, not {self.schedule!r}")
        for name in ("batch", "epochs"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, whole_number(getattr(self, name), name, least=1))
        if (self.epochs or 0) > _MOST_EPOCHS:
            raise LimitError(f"the limit is {_MOST_EPOCHS:,} epochs, as the history keeps the losses of each")
        if self.optimiser == "gd" and self.batch is not None:
            raise ProvenetError("gd takes all rows in each step; for mini-batches, choose the optimiser sgd")
        if self.weight_decay is not None:
            object.__setattr__(self, "weight_decay", not_negative(self.weight_decay, "the weight decay"))
        object.__setattr__(self, "device", read_device(self.device, float64=False).name)


@dataclass(frozen=True)
class Evaluation:
    """The rows that choose the epoch, and those that only measure the result."""

    holdout: float | None = None
    test: "TestData | None" = None


def grouped(options: TrainingOptions) -> tuple[Reading, Architecture, Optimisation, Evaluation]:
    known = list(TrainingOptions.__annotations__)
    for name in options:
        if name not in known:
            near = get_close_matches(name, known, n=1)
            hint = f"did you mean {near[0]!r}?" if near else f"its options are {', '.join(known)}, seed and progress"
            raise TypeError(f"train() got an unexpected keyword argument {name!r}; {hint}")

    def group(kind: Any) -> Any:
        names = {field.name for field in fields(kind)}
        return kind(**{name: value for name, value in options.items() if name in names})

    return group(Reading), group(Architecture), group(Optimisation), group(Evaluation)
