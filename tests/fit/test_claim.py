"""A fit's claim is worth what follows from its weights."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import provenet as pn
from provenet.cli import main
from provenet.construct.claims.kinds import claim_of
from provenet.network import Layer

# g = sqrt(x + y) where x + y >= 1 on [0, 2]^2, with rtol 0.01, above it, and increasing in x.
SAVED = Path(__file__).with_name("fit_version_1.onnx")


@pytest.fixture(scope="module")
def network():
    return pn.load(SAVED)


def with_proof(network, certificate=None, **entries):
    stated = replace(network.proof.stated, **(certificate or {}))
    return replace(network, proof=type(network.proof)(stated, network.proof.precision, network.proof.trace | entries))


def test_a_saved_file_passes_in_both_formats(network, tmp_path):
    pn.save(network, tmp_path / "f.safetensors")
    assert pn.check(SAVED) == pn.check(tmp_path / "f.safetensors") == pn.check(with_proof(network, partition={}))
    assert network.certificate.basis == "proved"


def test_points_outside_the_condition_are_told(network):
    assert claim_of(network).outside_domain(np.array([[0.2, 0.2], [1.0, 1.0]])).tolist() == [True, False]


@pytest.mark.parametrize(
    "entries",
    [
        {"formula": "g = sqrt(x + y) + 0.1"},
        {"where": ["x + y >= 0.2"]},
        {"where": []},
        {"side": "below"},
        {"shapes": [[0, 0, 1, -1]]},
        {"shapes": [[0, 0, 1, 0]]},
        {"shapes": [[0, -1, 1, 1]]},
        {"errors": [[1.0, 0.0, 1e-4]]},
        {"errors": [[1e-5, 0.0, 0.01]]},
        {"errors": [[float("nan"), 0.0, 0.01]]},
        {"errors": []},
        {"unknowns": 3},
    ],
    ids=str,
)
def test_an_altered_statement_is_rejected(network, entries):
    with pytest.raises(pn.CheckError):
        pn.check(with_proof(network, **entries))


def test_an_altered_certificate_is_rejected(network):
    stated = network.proof.stated
    wider = replace(stated.domain, upper=(20.0, 2.0))
    for change in ({"upper": stated.upper / 2}, {"lower": stated.upper}, {"domain": wider}, {"quantity": "sup |g|"}):
        with pytest.raises(pn.CheckError):
            pn.check(with_proof(network, change))


def test_altered_weights_and_names_are_rejected(network):
    *hidden, last = network.layers
    moved = (*hidden, Layer(last.weight, last.bias + 0.05, "identity"))
    for change in ({"layers": moved}, {"input_names": ("y", "x")}, {"output_names": ("h",)}):
        with pytest.raises(pn.CheckError):
            pn.check(with_proof(replace(network, **change)))


def test_an_activation_that_no_fit_has_is_rejected(network):
    first, *others = network.layers
    steps = Layer(first.weight, first.bias, "heaviside")
    with pytest.raises(pn.CheckError, match="no layers of heaviside"):
        pn.check(with_proof(replace(network, layers=(steps, *others))))


def test_the_command_reports_and_draws_a_fit(tmp_path, capsys):
    arguments = ["build", "y^3 + y = x", "--solve", "y=0:3", "--on", "1:9", "--rtol", "1%", "--shape", "concave"]
    assert main([*arguments, "--json", "--plot", str(tmp_path / "f.svg"), "-o", str(tmp_path / "f.onnx")]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["method"], report["relative"]["basis"]) == ("fit", "proved")
    assert report["relative"]["upper"] == report["outputs"][0]["relative"] <= 0.01
    assert report["shapes"] == [{"output": "y", "input": "x", "shape": "concave"}]
    assert (tmp_path / "f.svg").stat().st_size > 5000
    assert main(["check", str(tmp_path / "f.onnx")]) == 0
    printed = capsys.readouterr().out
    assert "concave in x, proved" in printed and "one root" in printed
