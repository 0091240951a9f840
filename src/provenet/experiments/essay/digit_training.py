"""Training on MNIST, with the test accuracy after each epoch."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import provenet as pn
from provenet.experiments.experiment import Setting
from provenet.learn import Parameters, optimisers


class Course(NamedTuple):
    """The last network, and the training loss and test accuracy after epochs 1, 2, ..."""

    network: pn.Network
    losses: list[float]
    accuracies: list[float]

    def rows(self, **labels: Any) -> list[dict[str, Any]]:
        pairs = enumerate(zip(self.losses, self.accuracies, strict=True), 1)
        return [labels | {"epoch": k, "training_loss": loss, "test_accuracy": share} for k, (loss, share) in pairs]


@dataclass(frozen=True)
class _Recorded(optimisers.Rule):
    """`rule`, which keeps its iterate after `every` so many steps."""

    rule: optimisers.Rule
    every: int
    kept: list[Any]

    def update(self, state: optimisers.State, gradient: Any) -> optimisers.State:
        state = self.rule.update(state, gradient)
        if state.k % self.every == 0:
            self.kept.append(state.w)
        return state


def train_on_digits(
    setting: Setting, rule: optimisers.Rule, *, batch: int, epochs: int, seed: int, **architecture: Any
) -> Course:
    """Minimise the mean cross-entropy on all training images. Nothing is chosen by the test images.

    The essay leaves scaling and first weights open. Here pixels are divided by 255, and the weights have the variance
    1 / fan-in of its equation 30.
    """
    assert setting.mnist is not None
    images, labels, test_images, test_labels = setting.mnist
    recorded = _Recorded(rule.step, rule, math.ceil(len(images) / batch), [])
    fitted = pn.train(
        images / 255,
        labels,
        labels=True,
        initialisation="lecun",
        optimiser=recorded,
        batch=batch,
        epochs=epochs,
        holdout=0,
        scale=False,
        seed=seed,
        progress=setting.progress,
        **architecture,
    )
    if len(recorded.kept) < epochs or fitted.history.ending == "interrupted":
        # `train` makes the best of Ctrl-C, but half an experiment is of no use.
        raise KeyboardInterrupt
    parameters, points, accuracies = Parameters(fitted.network), test_images / 255, []
    for epoch, w in enumerate(recorded.kept, 1):
        setting.progress(f"Testing epoch {epoch} of {epochs}")
        network = parameters.network(np.array(w.tolist()))
        accuracies.append(float(np.mean(network(points).argmax(axis=1) == test_labels)))
    return Course(network, fitted.history.training[1:].tolist(), accuracies)
