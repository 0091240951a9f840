import pytest

import provenet as pn
from provenet.construct import barron_network, compositional_network, manifold_network, mhaskar_network, step_network

LINE = {"x": (0, 1)}


@pytest.mark.parametrize(
    ("make", "suffix"),
    [
        (lambda: barron_network("sin(x)", LINE, 4, samples=100), "safetensors"),
        (lambda: mhaskar_network("abs(x - 0.5)", LINE, 3), "safetensors"),
        (lambda: compositional_network({"u": "x^2", "v": "u*x"}, LINE, 0.1), "onnx"),
        (lambda: manifold_network("x*y", {"t": (0, 1)}, 0.1, embedding={"x": "t", "y": "t^2"}), "onnx"),
        (lambda: step_network(5), "onnx"),
    ],
)
def test_the_certificate_is_saved_and_check_says_that_it_cannot_derive_it(make, suffix, tmp_path):
    network, path = make(), tmp_path / f"network.{suffix}"
    pn.save(network, path)
    loaded = pn.load(path)
    assert loaded.layers == network.layers and loaded.proof == network.proof
    with pytest.raises(pn.FileFormatError, match="cannot be derived again"):
        pn.check(path)
