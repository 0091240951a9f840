"""An epoch of 784-32-10 on MNIST, beside eager PyTorch with the same weights and the same shuffled batches."""

import os
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from ..job import Arrays, Call, Job, our_network, random_layers, torch_module, within

BATCH, SGD_RATE = 128, 0.01


def inputs(rule: str, images: int) -> Arrays:
    from provenet.formats.tables.idx import read_idx

    folder = Path(os.environ["PROVENET_DATA"], "mnist")
    x, y = (read_idx(folder / f"train-{name}-ubyte.gz")[:images] for name in ("images-idx3", "labels-idx1"))
    layers = random_layers([784, 32, 10], 2, lambda _, count: np.zeros(count))
    label = f"784-32-10, {images:,} MNIST images"
    return layers | {"label": label, "rule": rule, "x": x.reshape(images, -1), "y": y.ravel()}


def our_epoch(given: Arrays) -> Call:
    """This includes a pass for the loss before the first step, which PyTorch's loop does not make."""
    from provenet.learn import Risk
    from provenet.learn.optimisers import Adam, GradientDescent
    from provenet.learn.training.fitting import Plan, fit

    risk = Risk(our_network(given), given["x"] / 255, given["y"], "cross_entropy")
    plan = Plan(Adam() if given["rule"] == "adam" else GradientDescent(SGD_RATE), 1, BATCH)

    def epoch() -> np.ndarray:
        # In place of held-out rows, a loss that always falls, so that the last weights are kept.
        falling = count(0, -1)
        return fit(risk, lambda _: next(falling), risk.parameters.vector, plan, np.random.default_rng(0), str).w

    return Call(epoch)


def torch_epoch(given: Arrays) -> Call:
    import torch

    x, y = torch.from_numpy(given["x"] / 255), torch.from_numpy(given["y"]).long()
    make = torch.optim.Adam if given["rule"] == "adam" else partial(torch.optim.SGD, lr=SGD_RATE)

    def epoch() -> torch.Tensor:
        module = torch_module(given)
        optimiser = make(module.parameters())
        for rows in torch.from_numpy(np.random.default_rng(0).permutation(len(x))).split(BATCH):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(module(x.index_select(0, rows)), y[rows]).backward()
            optimiser.step()
        return torch.nn.utils.parameters_to_vector(module.parameters()).detach()

    return Call(epoch)


JOBS = [
    Job(rule, "torch", (600, 6_000, 60_000), partial(inputs, rule), our_epoch, torch_epoch, within(1e-9), data="mnist")
    for rule in ("sgd", "adam")
]
