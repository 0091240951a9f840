"""Training on a device, and loading a PyTorch module that lives there."""

import numpy as np
import pytest
from devices.chosen import DEVICE, needs_cuda, torch
from learn.training.test_torch_risk import CASES

import provenet as pn
from provenet.learn import Parameters, Risk
from provenet.learn.training.torch_risk import TorchRisk, find_device

nn = torch.nn


@needs_cuda
@pytest.mark.parametrize("name", CASES)
def test_the_risk_and_its_gradient_are_those_of_numpy(name):
    net, rng = CASES[name], np.random.default_rng(0)
    risk = Risk(Parameters(net), rng.normal(size=(9, net.inputs)), rng.integers(3, size=9), "cross_entropy")
    ours, w, rows = TorchRisk(risk, find_device(DEVICE), torch.float64), risk.parameters.vector, np.array([7, 0, 3])
    value, gradient = ours.value_and_gradient(ours.tensor(w), rows)
    assert gradient.is_cuda and value == pytest.approx(risk(w, rows), rel=1e-12)
    np.testing.assert_allclose(gradient.numpy(force=True), risk.gradient(w, rows), atol=1e-11)


@pytest.mark.parametrize("optimiser", ["adam", "gd", "sgd", "heavy_ball", "nesterov", "adagrad", "rmsprop"])
def test_training_ends_where_it_does_in_numpy(optimiser):
    x = np.random.default_rng(0).normal(size=(200, 3))
    options = {"hidden": [8], "activation": "tanh", "epochs": 4, "optimiser": optimiser, "weight_decay": 1e-3}
    ours, theirs = (pn.train(x, np.sin(x[:, 0]), **options, device=device) for device in (DEVICE, "cpu"))
    assert ours.settings["arithmetic"] == "PyTorch in float32"
    np.testing.assert_allclose(ours.network(x), theirs.network(x), atol=1e-3)


@needs_cuda
def test_a_seed_fixes_the_training_of_convolutions():
    x = np.random.default_rng(0).normal(size=(3000, 12, 12))
    labels = (x.mean(axis=(1, 2)) > 0).astype(int)
    first, second = (pn.train(x, labels, conv=[16, 32], epochs=5, batch=128, device=DEVICE) for _ in range(2))
    assert first.held_out["accuracy"].lower > 0.7
    assert np.array_equal(first.network(x[:50]), second.network(x[:50]))


@needs_cuda
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16], ids=str)
@pytest.mark.parametrize("precision", ["highest", "high"])
def test_a_module_on_the_card_is_the_network_that_it_is_on_the_processor(dtype, precision):
    """cuDNN rounds float32 to TF32 by default, and `precision` lets cuBLAS do so too."""
    torch.manual_seed(0)
    convolutions = [
        nn.Conv2d(3, 64, 3),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(64, 64, 3, padding=1),
        nn.BatchNorm2d(64),
    ]
    module = nn.Sequential(*convolutions, nn.ReLU(), nn.Flatten(), nn.Linear(1024, 64), nn.Tanh(), nn.Linear(64, 3))
    expected, x = pn.load(module.to(dtype), input_shape=(3, 10, 10)), np.random.default_rng(0).random((4, 300))
    torch.set_float32_matmul_precision(precision)
    try:
        loaded = pn.load(module.cuda(), input_shape=(3, 10, 10))
        assert torch.get_float32_matmul_precision() == precision and torch.backends.cudnn.allow_tf32
    finally:
        torch.set_float32_matmul_precision("highest")
    assert np.array_equal(loaded(x), expected(x))
    assert module.training and all(each.is_cuda for each in module.parameters())


@needs_cuda
def test_points_may_be_tensors_on_the_card():
    module, x = nn.Sequential(nn.Linear(2, 5), nn.ReLU(), nn.Linear(5, 2)).cuda(), torch.rand(30, 2, device="cuda")
    network, points = pn.load(module), x.numpy(force=True)
    assert np.array_equal(network(x), network(points))
    np.testing.assert_allclose(network.to_torch().cuda().float()(x).numpy(force=True), network(points), atol=1e-5)
    assert np.array_equal(*(pn.bounds(module, around=each, radius=0.1, device=DEVICE).upper for each in (x, points)))
    assert np.array_equal(*(pn.learn.ntk(each, device=DEVICE) for each in (x, points)))
    labels = module(x).argmax(dim=1)
    assert np.array_equal(*(pn.robustness(module, *each).lower for each in ((x, labels), (points, labels.tolist()))))
    first, second = (pn.train(each, each[:, 0], epochs=2, device=DEVICE).network for each in (x, points))
    assert np.array_equal(first(points), second(points))
