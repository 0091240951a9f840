from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import provenet as pn
from provenet.construct.claims.claim import pack, unpack
from provenet.construct.tables import arrays
from provenet.construct.tables.band import Band
from provenet.construct.tables.pieces.claim import certify
from provenet.construct.tables.pieces.hinge_sum import HingeSum
from provenet.core.tolerance import Tolerance
from provenet.formats.stored import weights_hash
from provenet.network import Layer

SAVED = Path(__file__).parent / "saved"
ROWS = pd.DataFrame(
    {"a": [0, 0.3, 1.1, 1.7, 2.9, 3.1], "b": [1, -1, 0.4, 2, 0.1, -0.7], "y": [0, 1, 1.4, 1.5, 1.6, 1.7]}
)
BUILDS = {
    "polyline": {"inputs": "a", "tol": 0.05, "shape": "increasing"},
    "lipschitz": {"envelopes": True},
    "classifier": {"labels": True},
    "shallow": {"method": "shallow"},
    "smooth": {"activation": "tanh"},
    "mesh": {},
}


def built(name):
    return pn.build(ROWS, target="y", **BUILDS[name]).network


@pytest.fixture(scope="module", params=BUILDS)
def network(request):
    return built(request.param)


def restated(network, **changes):
    return replace(network, proof=replace(network.proof, certificate=replace(network.certificate, **changes)))


def retraced(network, **changes):
    return replace(network, proof=replace(network.proof, trace=network.proof.trace | changes))


def altered(network, index, factor):
    layers = list(network.layers)
    matrix = layers[index].weight.to_csr()
    matrix.data = np.append(matrix.data[0] * factor, matrix.data[1:])
    layers[index] = Layer(matrix, layers[index].bias, layers[index].activation)
    return replace(network, layers=layers)


def test_a_saved_network_loads_unchanged_and_passes(network, tmp_path):
    for suffix in ("safetensors", "onnx")[: 2 if network.layers[0].activation.name == "relu" else 1]:
        pn.save(network, path := tmp_path / f"f.{suffix}")
        assert pn.load(path) == network
        assert pn.check(path, ROWS) == network.certificate


@pytest.mark.parametrize("name", BUILDS)
def test_files_of_the_first_release_still_pass(name):
    path = SAVED / f"{name}.safetensors"
    assert pn.check(path).upper <= pn.load(path).certificate.upper
    assert pn.load(path).proof.trace["version"] == 1
    assert pn.check(path, ROWS) == pn.check(path)
    assert pn.load(path).certificate.basis == ("assumed" if name == "lipschitz" else "proved")
    with pytest.raises(pn.CheckError, match="not the table"):
        pn.check(path, ROWS.assign(a=ROWS.a + 1e-9))


@pytest.mark.parametrize("name", BUILDS)
def test_files_of_format_version_2_still_pass(name):
    path = SAVED / "version2" / f"{name}.safetensors"
    assert pn.check(path, ROWS).upper <= pn.load(path).certificate.upper


@pytest.mark.parametrize("index", [0, 1, -1])
def test_an_altered_weight_fails_though_the_hash_is_fresh(network, index, tmp_path):
    # A mesh network is judged by its values, which a change in the last digit may leave within the bound.
    factor = 0.01 if network.proof.trace["kind"] == "mesh" else 1 + 1e-15
    pn.save(altered(network, index, factor), path := tmp_path / "f.safetensors")
    with pytest.raises(pn.CheckError):
        pn.check(path, ROWS)


def test_every_overstatement_fails(network):
    error = network.certificate
    wider = replace(error.domain, upper=tuple(end + 1 for end in error.domain.upper))
    changes = [{"upper": error.upper * 0.8}, {"lower": error.upper}, {"rounding": 0.0}, {"domain": wider}]
    changes += [{"quantity": "sup |network - y|"}, {"basis": "proved" if error.basis == "assumed" else "measured"}]
    changes += [{"assumptions": ()}] * bool(error.assumptions)
    changes += [{"upper": np.nextafter(error.upper, 0)}]
    for change in changes:
        with pytest.raises(pn.CheckError):
            pn.check(restated(network, **change))
    for other in (
        replace(network, input_names=[name + "_" for name in network.input_names]),
        replace(network, proof=replace(network.proof, precision="float32")),
    ):
        with pytest.raises(pn.CheckError):
            pn.check(other)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("polyline", {"bend": 1}),
        ("polyline", {"trend": -1}),
        ("polyline", {"pieces": 1}),
        ("polyline", {"fewest": 9}),
        ("polyline", {"band": {"absolute": [0.001], "relative": [0], "side": None}}),
        ("polyline", {"band": {"absolute": [0.05], "relative": [0], "side": "above"}}),
        ("polyline", {"outputs": [[0.001, 0.001, 0]]}),
        (
            "polyline",
            {"between": {"upper": [0.001], "interpolant": "which is linear from row to row", "basis": "proved"}},
        ),
        ("polyline", {"version": 2, "tol": 0.05}),
        ("polyline", {"table_sha256": "0" * 64}),
        ("polyline", {"knots": 7}),
        ("lipschitz", {"constants": [0.1]}),
        ("lipschitz", {"trees": []}),
        ("lipschitz", {"trees": [pack([0], "<i4")]}),
        ("lipschitz", {"trees": [pack([-1, 1, 0, 0], "<i4")]}),
        ("lipschitz", {"trees": [pack([1, 0, 0], "<i4")]}),
        ("lipschitz", {"envelopes": False}),
        ("classifier", {"radius": [1.0, 2.0]}),
        ("classifier", {"classes": list("abcdef")}),
        ("shallow", {"approximation": 0.0}),
        ("lipschitz", {"inputs": "!"}),
    ],
)
def test_an_edited_trace_fails(name, changes):
    with pytest.raises(pn.CheckError):
        pn.check(retraced(built(name), **changes))


def test_solved_weights_are_judged_by_their_values_and_not_by_their_hash_alone():
    other = altered(built("smooth"), -1, 1 + 1e-9)
    with pytest.raises(pn.CheckError, match="misses a row"):
        pn.check(retraced(other, weights=weights_hash(other)))


def test_rows_that_are_moved_away_from_the_weights_fail():
    network = built("lipschitz")
    with pytest.raises(pn.CheckError, match="weights of layer"):
        pn.check(retraced(network, inputs=pack(unpack(network.proof.trace["inputs"]) * 2)))


@pytest.mark.parametrize("changes", [{"version": 9}, {"kind": "hologram"}])
def test_a_proof_from_a_later_release_asks_for_an_upgrade(changes):
    with pytest.raises(pn.FileFormatError, match="upgrade"):
        pn.check(retraced(built("polyline"), **changes))


def test_a_rounding_error_that_is_left_out_fails():
    with pytest.raises(pn.CheckError, match="rounding"):
        pn.check(restated(built("lipschitz"), rounding=None))


def test_a_polyline_that_overflows_is_not_called_exact():
    knot, slope = 2.0**380, 2.0**660
    line = HingeSum(np.array([-2 * knot, -knot, 0.0]), np.array([0, slope, -slope, 0.0]), 0.0, 1)
    with np.errstate(all="ignore"), pytest.raises(pn.LimitError, match="overflow"):
        certify(line, arrays._rows([0.0, 2.0**330], [0.0, 0.0]), Band(Tolerance((1.0,), (0.0,))), "float64")
