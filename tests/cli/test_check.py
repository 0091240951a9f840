import json
from dataclasses import replace
from pathlib import Path

import onnx
import pytest

import provenet as pn


@pytest.fixture
def built(run):
    assert run("build", "exp(x)*y", "--on", "x=0:1", "--on", "y=0:1", "--tol", "1e-4", "-o", "f.onnx").status == 0
    return onnx.load("f.onnx")


def test_a_built_file_passes(run, built):
    status, out, _ = run("check", "f.onnx", "--json")
    assert status == 0
    assert json.loads(out)["error"]["upper"] <= 1e-4


def test_an_edited_weight_fails_with_status_1(run, built):
    tensor = built.graph.initializer[2]
    tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor) * 1.5, tensor.name))
    onnx.save(built, "f.onnx")
    status, out, err = run("check", "f.onnx", "--json")
    assert (status, json.loads(out)["holds"]) == (1, False)
    assert "altered" in err


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.999])
def test_a_truncated_file_is_bad_input(run, built, share):
    content = Path("f.onnx").read_bytes()
    Path("f.onnx").write_bytes(content[: int(share * len(content))])
    status, out, err = run("check", "f.onnx")
    assert (status, out, err.count("\n")) == (2, "", 1)


def test_any_network_is_checked_against_a_formula(run):
    pn.save(pn.Network.from_arrays([([[-1]], [0])]), "chord.onnx")
    status, out, _ = run("check", "chord.onnx", "-x^2", "--on", "x=0:1", "--gap", "1e-4", "--json")
    error = json.loads(out)["error"]
    assert (status, error["basis"]) == (0, "proved")
    assert 0.2499 < error["lower"] <= 0.25 <= error["upper"] < 0.2501
    assert [run("check", "chord.onnx", "-x^2", "--on", "0:1", "--tol", tol).status for tol in (0.26, 0.24)] == [0, 1]
    assert run("check", "chord.onnx").status == run("check", "chord.onnx", "--on", "x=0:1").status == 2


def test_words_stored_in_a_file_are_not_printed_as_checked(run):
    network = pn.construct.reconstruct_lipschitz([0, 1, 2], [0, 1, 0])
    trace = network.proof.trace | {"summary": [["error", "<= 1e-99, proved"]]}
    pn.save(replace(network, proof=replace(network.proof, trace=trace)), "f.onnx")
    status, out, _ = run("check", "f.onnx")
    assert status == 0 and "1e-99" not in out
