"""Naming a device, refusing one, and evaluation there."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from analyze.reference import EVERY, random_network
from analyze.search.test_verify import cube, vnnlib
from click.testing import CliRunner
from devices.chosen import DEVICE, needs_cuda, torch
from devices.test_device_bounds import convolutional

import provenet as pn
from provenet.cli.app import app
from provenet.core.errors import LimitError
from provenet.numerics.devices.device import CPU, read_device


def test_names():
    assert read_device(None) == read_device(" CPU ") == read_device(CPU) == CPU
    named = read_device(DEVICE)
    assert named.uses_torch and named == read_device(torch.device(DEVICE.removeprefix("torch:"))) == read_device(named)
    assert pickle.loads(pickle.dumps(named)) == named


@pytest.mark.parametrize(
    ("device", "message"),
    [
        ("cuda:99", "cannot use the device"),
        ("mps", "no float64"),
        ("gpu", "choose"),
        ("cuda:", "choose"),
        (0, "choose"),
    ],
)
def test_a_device_is_refused_before_anything_else_is_looked_at(device, message):
    network = random_network(0, [1, 1])
    for call in (pn.bounds, pn.verify, pn.check, pn.learn.ntk, pn.learn.nngp, pn.learn.empirical_ntk):
        with pytest.raises(pn.ProvenetError, match=message):
            call("absent.onnx", "absent", device=device)
    with pytest.raises(pn.ProvenetError, match=message):
        network("no points", device=device)


def test_numpy_needs_neither_pytorch_nor_its_wrapper():
    script = """
import sys
sys.modules["torch"] = sys.modules["array_api_compat"] = None
import provenet as pn
net = pn.Network.from_arrays([([[2]], [1])])
print(net([3]), pn.learn.ntk([1.0]).shape)
net([3], device="cuda")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "[[7.]] (1, 1)\n" and "needs PyTorch; install it" in done.stderr.splitlines()[-1]


def test_a_processor_that_flushes_subnormals_is_refused():
    if not torch.set_flush_denormal(True):
        pytest.skip("this processor always keeps subnormals")
    try:
        with pytest.raises(pn.ProvenetError, match="gradual underflow"):
            read_device("torch:cpu")
    finally:
        torch.set_flush_denormal(False)


@pytest.mark.parametrize(
    ("error", "raised"),
    [
        (torch.OutOfMemoryError(), LimitError),
        (RuntimeError("CUDA error: out of memory"), LimitError),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"), LimitError),
        (NotImplementedError("something else"), NotImplementedError),
    ],
)
def test_a_full_device_is_a_limit(monkeypatch, error, raised):
    def fail(*_):
        raise error

    monkeypatch.setattr("provenet.analyze.bounds.relaxation.loops_for", fail)
    with pytest.raises(raised):
        pn.bounds(random_network(0, [1, 1]), (0, 1), device=DEVICE)


@needs_cuda
def test_a_card_that_really_fills_up_is_a_limit_and_works_afterwards():
    network, x = random_network(0, [4, 500, 500, 1]), np.random.default_rng(0).random((20_000, 4))
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 2**24) / read_device(DEVICE).memory)
    try:
        for call in (
            lambda: network(x, device=DEVICE),
            lambda: pn.bounds(network, around=x, radius=0.1, device=DEVICE),
            lambda: pn.learn.ntk(x, device=DEVICE),
            lambda: pn.learn.empirical_ntk(network, x[:300], device=DEVICE),
            lambda: pn.learn.KernelRegression("rbf", device=DEVICE).fit(x, x[:, 0]),
            lambda: pn.train(x, x[:, 0], hidden=[2000], batch=16_000, epochs=1, device=DEVICE),
        ):
            with pytest.raises(LimitError, match="ran out of memory"):
                call()
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    np.testing.assert_allclose(network(x, device=DEVICE), network(x), atol=1e-12)


def test_the_strict_mode_catches_what_a_gpu_would(strict):
    x = read_device(DEVICE).xp.ones((2, 2))
    for mistake in (np.asarray, lambda x: x + np.ones(2), lambda x: x[np.arange(1)], lambda x: (x > 0) * 0.5):
        with pytest.raises(AssertionError):
            mistake(x @ x)
    with pytest.raises(AssertionError, match="without a device"):
        torch.zeros(2, dtype=torch.float64)


@pytest.mark.parametrize("sigma", EVERY, ids=str)
def test_evaluation_is_that_of_numpy(sigma, strict):
    network, x = random_network(0, [2, 6, 6, 2], sigma, skips=True), np.random.default_rng(0).normal(size=(40, 2))
    x[:3, 0] = np.nan, 1e30, -1e30
    np.testing.assert_allclose(network(x[::-1], device=DEVICE), network(x[::-1]), rtol=1e-12, atol=1e-14)
    assert network([1, 2], device=DEVICE).shape == (2,) and network(x[:0], device=DEVICE).shape == (0, 2)


def test_convolutions_sparse_layers_and_pooling_go_in_chunks(strict, monkeypatch):
    monkeypatch.setattr("provenet.network.evaluate.by_layers._ACCELERATOR_CHUNK_VALUES", 1)
    network, x = convolutional(), np.random.default_rng(0).random((40, 14, 14), np.float32)
    np.testing.assert_allclose(network(x, device=DEVICE), network(x), rtol=1e-12)
    assert strict.largest_download == 16 * network.outputs
    assert pickle.loads(pickle.dumps(network)) == network and b"torch" not in pickle.dumps(network)


def test_the_commands_take_a_device(strict, tmp_path):
    model, points = str(tmp_path / "double.onnx"), tmp_path / "points.csv"
    pn.save(pn.Network.from_arrays([([[1]], [0]), ([[2]], [0])]), model)
    points.write_text("1.5\n-1\n")
    for arguments, shown in (
        (["eval", model, str(points)], "3.0\n0.0"),
        (["check", model, "x", "--on", "x=0:1"], ">= 9.999e-01"),
    ):
        before, done = strict.multiplications, CliRunner().invoke(app, [*arguments, "--device", DEVICE])
        assert done.exit_code == 0 and shown in done.stdout and strict.multiplications > before
        assert "cannot use the device" in str(CliRunner().invoke(app, [*arguments, "--device", "cuda:99"]).exception)


def test_the_commands_that_search_or_train_take_a_device(strict, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    network, x = random_network(7, [2, 24, 24, 2]), np.random.default_rng(0).uniform(-1, 1, (4, 2))
    pn.save(network, "model.onnx")
    np.savetxt("data.csv", np.column_stack([x, network(x).argmax(axis=1)]), "%g", ",", header="a,b,y", comments="")
    level = pn.bounds(network, (-1, 1)).upper[0] - 0.01
    Path("prop.vnnlib").write_text(vnnlib(network, f"{cube(2)} (>= Y_0 {level:.9f})"))
    for arguments, shown in (
        ("verify model.onnx prop.vnnlib", "unsat"),
        ("robustness model.onnx --data data.csv --target y --timeout 20", "radi"),
    ):
        before, done = strict.multiplications, CliRunner().invoke(app, [*arguments.split(), "--device", DEVICE])
        assert done.exit_code == 0 and shown in done.stdout and strict.multiplications > before, done.output
