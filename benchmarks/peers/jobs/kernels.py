"""The empirical tangent kernel beside torch.func, and the infinite-width one beside neural-tangents."""

from typing import Any

import numpy as np

from ..job import Arrays, Call, Job, our_network, random_layers, torch_module, within

WIDTHS = [784, 256, 256, 1]
DEPTH, WEIGHT_VARIANCE, BIAS_DEVIATION = 3, 2.0, 0.1
_MOST_AT_ONCE, _BATCHES = 4000, 5


def inputs(points: int) -> Arrays:
    """A ReLU network, and points and targets for it."""
    layers = random_layers(WIDTHS, 1, lambda random, count: random.normal(0, 0.1, count))
    random, label = np.random.default_rng(1), f"{'-'.join(map(str, WIDTHS))}, {points:,} points"
    x, y = random.standard_normal((points, WIDTHS[0])), random.standard_normal((points, 1))
    return layers | {"label": label, "x": x, "y": y}


def wide_inputs(points: int) -> Arrays:
    return {"label": f"ReLU, depth {DEPTH}, {points:,} points of {WIDTHS[0]}", "x": inputs(points)["x"]}


def some_rows(kernel: Any) -> Arrays:
    return {"values": np.asarray(kernel)[:: max(1, len(kernel) // 100)]}


def our_empirical(given: Arrays) -> Call:
    from provenet.learn import empirical_ntk

    network = our_network(given)
    return Call(lambda: empirical_ntk(network, given["x"]), some_rows)


def torch_empirical(given: Arrays) -> Call:
    import torch
    from torch.func import functional_call, grad, vmap

    module, points = torch_module(given), torch.from_numpy(given["x"])
    parameters = {name: value.detach() for name, value in module.named_parameters()}

    def kernel() -> torch.Tensor:
        gradients = vmap(grad(lambda w, point: functional_call(module, w, point)[0]), (None, 0))(parameters, points)
        return sum(part.flatten(1) @ part.flatten(1).T for part in gradients.values())

    return Call(kernel, some_rows)


def our_wide(given: Arrays) -> Call:
    from provenet.learn import ntk

    bias = {"bias_variance": BIAS_DEVIATION**2, "bias_scale": BIAS_DEVIATION}
    return Call(lambda: ntk(given["x"], depth=DEPTH, weight_variance=WEIGHT_VARIANCE, **bias), some_rows)


def neural_tangents_wide(given: Arrays) -> Call:
    """Compiled beforehand, and in blocks if it is large, as its manual advises."""
    import jax

    jax.config.update("jax_enable_x64", True)
    from neural_tangents import stax

    x, dense = jax.numpy.asarray(given["x"]), stax.Dense(1, W_std=WEIGHT_VARIANCE**0.5, b_std=BIAS_DEVIATION)
    kernel = jax.jit(stax.serial(*[dense, stax.Relu()] * DEPTH, dense)[2], static_argnums=2)
    if len(x) <= _MOST_AT_ONCE:
        whole = kernel.lower(x, None, "ntk").compile()
        return Call(lambda: np.asarray(whole(x, None)), some_rows)
    parts = jax.numpy.split(x, _BATCHES)
    block, size = kernel.lower(parts[0], parts[0], "ntk").compile(), len(parts[0])

    def by_blocks() -> np.ndarray:
        result = np.empty((_BATCHES, size, _BATCHES, size))
        for i, j in np.ndindex(_BATCHES, _BATCHES):
            result[i, :, j] = block(parts[i], parts[j]) if i <= j else result[j, :, i].T
        return result.reshape(len(x), len(x))

    return Call(by_blocks, some_rows)


def compare_wide(given: Arrays, ours: Arrays, theirs: Arrays) -> tuple[bool, str]:
    """The diagonal, where neural-tangents loses half of its digits, is held against its closed form."""
    diagonal = some_rows(np.eye(len(given["x"]), dtype=bool))["values"]
    # With weight variance 2, a ReLU layer keeps the variance and adds the bias's.
    first = WEIGHT_VARIANCE * (some_rows(given["x"])["values"] ** 2).mean(axis=1)
    exact = sum(first + layers * BIAS_DEVIATION**2 for layers in range(1, DEPTH + 2))
    errors = [np.abs(side["values"][diagonal] / exact - 1).max() for side in (ours, theirs)]
    gap = np.abs(ours["values"] / theirs["values"] - 1)[~diagonal].max()
    note = f"equal to {gap:.0e}; the diagonal errs by {errors[0]:.0e} / {errors[1]:.0e}"
    return bool(gap <= 1e-10 and errors[0] <= 1e-12 and errors[1] <= 1e-6), note


# Each last size has ten times the entries. The first of `ntk` is large enough to compile its loops.
JOBS = [
    Job("empirical-ntk", "torch.func", (16, 512, 1_620), inputs, our_empirical, torch_empirical, within(1e-12)),
    Job("ntk", "neural-tangents", (1_830, 2_000, 6_325), wide_inputs, our_wide, neural_tangents_wide, compare_wide),
]
