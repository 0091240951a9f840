"""The proof reads the weights, so it must also be right about weights that were spoiled."""

from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from construct.sample_meshes import grid, ragged, worst_error

import provenet as pn
from provenet.construct.claims.kinds import claim_of
from provenet.construct.mesh import interpolate_mesh
from provenet.construct.mesh.claim import MeshClaim
from provenet.construct.mesh.jit import UNCOMPILED
from provenet.construct.mesh.wiring import layers_of, tents_of
from provenet.network import Layer
from provenet.network.evaluate.by_layers import evaluate_by_layers

SAVED = Path(__file__).parents[1] / "saved"


@pytest.fixture(scope="module")
def network():
    points, cells = grid(3, 3)
    return interpolate_mesh(points, cells, np.cos(4 * points))


def spoiled(network, **changes):
    mesh = claim_of(network).mesh
    tents = tents_of(mesh, network)
    changed = {name: change(getattr(tents, name)) for name, change in changes.items()}
    return replace(network, layers=layers_of(mesh, replace(tents, **changed)))


def derive(network):
    return MeshClaim(network).check()


def with_proof(network, **changes):
    return replace(network, proof=replace(network.proof, **changes))


def test_the_certificate_is_derived_again(network):
    assert derive(network) == network.certificate


@pytest.mark.parametrize("part", ["pieces", "facets"])
@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_the_bound_follows_spoiled_weights_closely(dimension, part):
    rng = np.random.default_rng(dimension)
    points, cells = ragged(rng, dimension, 9)
    values = rng.random(9)
    network = spoiled(interpolate_mesh(points, cells, values), **{part: lambda w: w + 1e-6 * rng.normal(size=w.shape)})
    seen, bound = worst_error(network, points, cells, values, rng, count=300), Fraction(derive(network).upper)
    assert seen <= bound <= (2 if part == "pieces" else 30) * seen


def test_a_tent_that_rises_over_its_neighbour_is_noticed():
    # Beside a steep, narrow cell, the usual slope of a wide one is not enough.
    points, cells, values = [0, 1, 1.001], [[0, 1], [1, 2]], [1, 1, 0]
    network = spoiled(interpolate_mesh(points, cells, values), slopes=lambda slopes: np.minimum(slopes, 100))
    seen = worst_error(network, points, cells, values, np.random.default_rng(0))
    assert 0.89 < seen <= derive(network).upper < 1.02


def test_rounding_is_covered_where_it_is_worst():
    # On a slanted edge the facet's neuron is pure rounding error, which the steep slope beside a slit multiplies.
    points = np.array([[0.1, 0.2], [9.3, 7.1], [0, 9], [0.1, 0.2 - 1e-6], [9.3, 7.1 - 1e-6], [9, 0]])
    cells, values = [[0, 1, 2], [3, 4, 5]], [1, 1, 1, 0, 0, 0]
    network = interpolate_mesh(points, cells, values)
    along = points[0] + np.linspace(0.01, 0.99, 3000)[:, None] * (points[1] - points[0])
    (a, b), (c, d) = ([Fraction(x) for x in point] for point in points[:2])
    inside = [(c - a) * (Fraction(y) - b) >= (d - b) * (Fraction(x) - a) for x, y in along]
    seen = np.abs(evaluate_by_layers(network, along[inside]) - 1).max()
    assert seen <= network.certificate.upper <= 100 * seen


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"slopes": lambda slopes: slopes / 2}, "layers 2 and 3"),
        ({"slopes": lambda slopes: -slopes}, "layers 3 and 4"),
        ({"slopes": lambda slopes: slopes * 1e300}, "layers 2 and 3"),
        ({"facets": lambda facets: facets[::-1]}, "layers 2 and 3"),
        ({"colours": lambda colours: colours // 2}, "too near each other"),
    ],
)
def test_weights_outside_the_proof_are_refused(network, changes, message):
    with pytest.raises(pn.CheckError, match=message):
        derive(spoiled(network, **changes))


def test_subnormal_slopes_are_outside_the_proof():
    flat = interpolate_mesh([0, 1], [[0, 1]], [0, 0])
    with pytest.raises(pn.CheckError, match="layers 2 and 3"):
        derive(spoiled(flat, facets=lambda facets: facets * 1e100, slopes=lambda slopes: slopes * 0 + 1e-320))


def test_no_change_to_one_parameter_keeps_the_certificate(network):
    rng = np.random.default_rng(0)
    for index, layer in enumerate(network.layers):
        for _ in range(6):
            entries = np.column_stack([layer.weight.to_dense(), layer.bias])
            entries[rng.integers(len(entries)), rng.integers(entries.shape[1])] += 1e-3
            layers = list(network.layers)
            layers[index] = Layer(entries[:, :-1], entries[:, -1], layer.activation)
            altered = replace(network, layers=layers)
            try:
                bound = derive(altered).upper
            except pn.CheckError:
                continue
            mesh = claim_of(network).mesh
            assert worst_error(altered, mesh.points, mesh.cells, mesh.values, rng, 40, 0) <= bound


def test_a_proof_about_other_data_is_of_no_use(network):
    mesh = claim_of(network).mesh
    values = mesh.values.copy()
    values[0] += 0.01
    derived = derive(MeshClaim.save(network, network.certificate, replace(mesh, values=values)))
    assert derived.upper >= 0.01
    assert derived.quantity != network.certificate.quantity


def test_an_understated_certificate_is_not_believed(network):
    stated = replace(network.certificate, rounding=1e-20, upper=1e-20)
    assert network.certificate.upper / 2 < derive(with_proof(network, certificate=stated)).upper
    wider = replace(network.certificate, domain=pn.Box((0.0, 0.0), (2.0, 1.0), ("x", "y")))
    with pytest.raises(pn.CheckError, match="box"):
        derive(with_proof(network, certificate=wider))
    with pytest.raises(pn.CheckError, match="float64"):
        derive(with_proof(network, precision="float32"))


@pytest.mark.parametrize("change", [{"points": "?"}, {"cells": ""}, {"dimension": 3}, {"values": None}, {"outputs": 1}])
def test_a_damaged_trace_is_a_check_error(network, change):
    with pytest.raises(pn.CheckError):
        derive(with_proof(network, trace=network.proof.trace | change))


def test_a_newer_trace_asks_for_an_upgrade(network):
    with pytest.raises(pn.FileFormatError, match="newer provenet"):
        derive(with_proof(network, trace=network.proof.trace | {"version": 99}))


@pytest.mark.parametrize("suffix", [".onnx", ".safetensors"])
def test_a_saved_network_passes_check(network, tmp_path, suffix):
    pn.save(network, tmp_path / f"mesh{suffix}")
    assert pn.check(tmp_path / f"mesh{suffix}") == network.certificate


@pytest.mark.parametrize("name", ["mesh_2d_version1", "mesh_3d_version1", "pieces_version1"])
def test_files_saved_earlier_still_pass_check(name):
    assert pn.check(SAVED / f"{name}.safetensors").upper < 1e-6


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_python_and_compiled_code_give_the_same_bits(dimension, uncompiled):
    rng = np.random.default_rng(dimension)
    (points, cells), values, found = ragged(rng, dimension, 9), rng.normal(size=(9, 2)) * [1, 1e9], []
    for seconds in (0.0, 1e9):
        uncompiled(UNCOMPILED, seconds)
        network = interpolate_mesh(points, cells, values)
        weights = [layer.weight.to_dense().tobytes() + layer.bias.tobytes() for layer in network.layers]
        found.append((weights, network.certificate, derive(spoiled(network, pieces=lambda w: w * 1.001))))
    assert found[0] == found[1] and 0 < UNCOMPILED.seconds < 1e9
