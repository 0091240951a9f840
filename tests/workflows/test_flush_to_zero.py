"""Proofs hold in a process in which PyTorch has switched subnormal numbers off."""

import pytest

import provenet as pn
from provenet.network import evaluate_exactly
from provenet.numerics.environment import flushes_subnormals

torch = pytest.importorskip("torch")


@pytest.fixture
def magnifier():
    """A subnormal weight whose effect is brought back to size 1."""
    network = pn.Network.from_arrays([([[2.0**-1040]], [0]), ([[2.0**520]], [0]), ([[2.0**520]], [0])])
    if not torch.set_flush_denormal(True):
        pytest.skip("this processor has no such mode")
    yield network
    still_on = flushes_subnormals()
    torch.set_flush_denormal(False)
    assert still_on


def test_analyses_see_a_subnormal_weight(magnifier):
    assert evaluate_exactly(magnifier, [1]) == (1,)
    assert pn.bounds(magnifier, on=(0, 1)).upper[0] >= 1
    assert pn.lipschitz(magnifier, on=(0, 1), method="norms").upper >= 1
    assert pn.check(magnifier, "0", on={"x": (0, 1)}, tol=0.5, timeout=0.2).upper >= 1


def test_a_saved_file_keeps_a_subnormal_weight(magnifier, tmp_path):
    for name in ("f.onnx", "f.safetensors"):
        pn.save(magnifier, tmp_path / name)
        assert evaluate_exactly(pn.load(tmp_path / name), [1]) == (1,)
