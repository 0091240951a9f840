"""What `train` returns: a network, the course of its training, and figures measured on data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from provenet.core.certificate import Certificate
from provenet.core.errors import ProvenetError
from provenet.core.progress import Progress
from provenet.learn.training.affine_maps import chunks
from provenet.learn.training.fitting import Ending
from provenet.learn.training.losses import CrossEntropy, ZeroOne
from provenet.network import Network
from provenet.network.evaluate.by_layers import evaluate_by_layers
from provenet.numerics.array_types import Floats
from provenet.workflows.train.data import Examples, by_name


@dataclass(frozen=True, eq=False)
class History:
    """The `loss` after 0, 1, ... epochs, on the training rows and on those held out. The network is that of `best`.

    With held-out rows and mini-batches, `training` is the mean over the epoch's batches. Where `theorem` applies to
    the run, `bound` is its bound on `training`.
    """

    loss: str
    training: Floats = field(repr=False)
    held_out: Floats | None = field(repr=False)
    best: int
    steps: int
    ending: Ending
    theorem: str | None = None
    bound: Floats | None = field(default=None, repr=False)

    @property
    def epochs(self) -> int:
        return len(self.training) - 1


@dataclass(frozen=True, eq=False)
class Trained:
    """A trained network, which takes and gives values in the data's own units. `save` takes it.

    `training`, `held_out` and `test` map the names of figures to certificates whose basis is "measured", and are empty
    where there were no such rows; `rows` counts them, and under "sampled" the training rows that were measured,
    which are all unless that would take long. The held-out rows chose the epoch, so only `test` is unbiased; it
    leaves out rows that the network has had. `settings` holds the choices that were made. For `classes`, the outputs
    are logits.
    """

    network: Network
    history: History
    classes: tuple[str, ...] | None
    training: Mapping[str, Certificate] = field(repr=False)
    held_out: Mapping[str, Certificate] = field(repr=False)
    test: Mapping[str, Certificate] = field(repr=False)
    rows: Mapping[str, int]
    settings: Mapping[str, Any] = field(repr=False)

    def __call__(self, points: ArrayLike) -> Floats:
        """The network's outputs. The columns of a data frame are matched by name."""
        return self.network(by_name(points, self.network.input_names))

    def classify(self, points: ArrayLike) -> Any:
        """The name of the class with the greatest logit, for each point."""
        if self.classes is None:
            raise ProvenetError("this network predicts amounts, not classes; call it on the points")
        logits = self(points)
        return np.array(self.classes)[logits.argmax(axis=-1) if logits.shape[-1] > 1 else (logits[..., 0] > 0) * 1]


def figures(network: Network, examples: Examples | None, part: str, progress: Progress) -> dict[str, Certificate]:
    if examples is None:
        return {}
    outputs = np.empty((len(examples), network.outputs))
    with np.errstate(all="ignore"):
        for rows in chunks(len(examples), max(network.inputs, network.width)):
            progress(f"Measuring on {part} row {rows.start + 1:,} of {len(examples):,}")
            # Layer by layer, since compiling the sparse kernel would take longer than this one evaluation.
            outputs[rows] = evaluate_by_layers(network, examples.x[rows])
        values = _of_classes(outputs, examples.y) if examples.classes else _of_amounts(outputs, examples.y)
    return {
        name: Certificate(
            quantity=f"{quantity} on {len(examples):,} {part} rows",
            lower=float(value),
            upper=float(value),
            basis="measured",
            method="evaluation in float64",
        )
        for name, (quantity, value) in values.items()
        if np.isfinite(value)
    }


def _of_classes(logits: Floats, y: Any) -> dict[str, tuple[str, Any]]:
    return {
        "accuracy": ("the share of right classes", 1 - ZeroOne().values(logits, y).mean()),
        "cross_entropy": ("the mean cross-entropy", CrossEntropy().values(logits, y).mean()),
    }


def _of_amounts(outputs: Floats, y: Floats) -> dict[str, tuple[str, Any]]:
    squares, varying = np.mean((outputs - y) ** 2, axis=0), np.ptp(y, axis=0) > 0
    explained = 1 - squares[varying] / y.var(axis=0)[varying]
    return {
        "rmse": ("the root mean squared error", np.sqrt(squares.mean())),
        "max_error": ("the largest absolute error", np.abs(outputs - y).max()),
        "r2": ("the share of each target's variance that is explained", explained.sum() / varying.sum()),
    }
