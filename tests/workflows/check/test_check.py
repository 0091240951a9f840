from dataclasses import replace

import numpy as np
import pytest

import provenet as pn
from provenet.network import Layer


@pytest.fixture(scope="module")
def network():
    return pn.build("sin(x)*exp(-y^2)", on={"x": (0, 3), "y": (-1, 1)}, tol=1e-4).network


@pytest.fixture(params=["onnx", "safetensors"])
def path(request, tmp_path):
    return tmp_path / f"f.{request.param}"


def restated(network, **changes):
    return replace(network, proof=replace(network.proof, certificate=replace(network.certificate, **changes)))


def test_a_saved_network_loads_unchanged_and_passes(network, path):
    pn.save(network, path)
    assert pn.load(path) == network
    assert pn.check(path).upper == network.certificate.upper


@pytest.mark.parametrize("index", [0, 3, -1])
def test_a_weight_altered_by_one_ulp_fails_though_the_hash_is_fresh(network, path, index):
    layers = list(network.layers)
    matrix = layers[index].weight.to_csr()
    matrix.data = np.append(np.nextafter(matrix.data[0], np.inf), matrix.data[1:])
    layers[index] = Layer(matrix, layers[index].bias, layers[index].activation)
    pn.save(replace(network, layers=layers), path)
    with pytest.raises(pn.CheckError, match="weights of layer"):
        pn.check(path)


def test_a_lowered_bound_fails(network, path):
    pn.save(restated(network, upper=np.nextafter(network.certificate.upper, 0)), path)
    with pytest.raises(pn.CheckError, match="below"):
        pn.check(path)


@pytest.mark.parametrize(
    "changes",
    [
        {"lower": 1e-4},
        {"rounding": 0.0},
        {"witness": (4.0, 0.0)},
        {"quantity": "sup |network - f|, where f = cos(x)"},
        {"domain": pn.Box((0.0, -1.0), (3.5, 1.0), ("x", "y"))},
        {"domain": pn.Box((0.0, -1.0), (3.0, 1.0), ("y", "x"))},
    ],
)
def test_any_other_overstatement_fails(network, changes):
    with pytest.raises(pn.CheckError):
        pn.check(restated(network, **changes))


@pytest.mark.parametrize("changes", [{"formula": "sin(x)*exp(-y^4)"}, {"steps": []}, {"steps": 7}, {"side": "above"}])
def test_an_edited_trace_fails(network, changes):
    with pytest.raises(pn.CheckError):
        pn.check(replace(network, proof=replace(network.proof, trace=network.proof.trace | changes)))


def test_a_float64_proof_does_not_pass_for_float32(network):
    with pytest.raises(pn.CheckError):
        pn.check(replace(network, proof=replace(network.proof, precision="float32")))


def test_the_calculus_drops_the_certificate(network):
    with pytest.raises(pn.ProvenetError, match="no certificate"):
        pn.check(2 * network)
