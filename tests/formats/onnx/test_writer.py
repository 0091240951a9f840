import numpy as np
import onnx
import pytest
from formats.sample_networks import assert_identical, operators, proof, run, small, wide
from scipy import sparse

from provenet.core.errors import ProvenetWarning
from provenet.formats.model_files import load, save
from provenet.network import Layer, Network, activation
from provenet.network.activations import ACTIVATION_NAMES

DYADIC_POINTS = np.random.default_rng(0).integers(-8, 9, size=(50, 2)) / 4


@pytest.fixture
def path(tmp_path):
    return tmp_path / "f.onnx"


def test_an_ordinary_network_is_plain_gemm_and_relu(path):
    assert save(wide(width=600), path) == "ONNX, float64, Gemm/Relu"
    assert operators(path) == ["Gemm", "Relu", "Gemm", "Relu", "Gemm"]


def test_only_the_wide_layer_is_gathered_unless_dense_is_asked_for(path):
    assert save(wide(), path) == "ONNX, float64, 1 of 3 layers as Gather/Mul/ReduceSum"
    assert operators(path).count("Gemm") == 2
    save(wide(), path, dense=True)
    assert set(operators(path)) == {"Gemm", "Relu"}
    assert_identical(load(path), wide())


@pytest.mark.parametrize("precision", ["float64", "float32-io", "float32"])
@pytest.mark.parametrize("width", [30, 1100])
def test_onnxruntime_gives_the_exact_sums_at_any_batch_size(path, width, precision):
    network = wide(width, precision)
    save(network, path)
    onnx.checker.check_model(path, full_check=True)
    dtype = np.float64 if precision == "float64" else np.float32
    for batch in (0, 1, 50):
        outputs = run(path, DYADIC_POINTS[:batch].astype(dtype))
        assert outputs.dtype == dtype
        assert np.array_equal(outputs, network(DYADIC_POINTS)[:batch])


def test_the_body_between_casts_is_float64(path):
    # In float32 the first layer would lose x altogether.
    layers = [Layer([[1, 0]], [2.0**30], "relu"), Layer([[1]], [-(2.0**30)], "identity")]
    save(Network(layers, proof=proof("float32-io")), path)
    assert run(path, np.array([[0.75, 0]], np.float32)) == 0.75


@pytest.mark.parametrize("optimised", [False, True])
def test_the_optimiser_keeps_a_lone_weight_near_one_and_a_lone_tiny_bias(path, optimised):
    matrix = sparse.lil_array(sparse.eye_array(1100) + sparse.eye_array(1100, k=1))
    matrix[1099, 1099] = 1 + 2.0**-40
    last = sparse.csr_array(([1.0], ([0], [1099])), shape=(1, 1100))
    assert "Gather" in save(Network.from_arrays([(matrix, None), (last, [1e-60])]), path)
    assert run(path, np.stack([np.ones(1100), np.zeros(1100)]), optimised).tolist() == [[1 + 2.0**-40], [1e-60]]


@pytest.mark.parametrize("seed", range(8))
def test_random_wide_layers_run_exactly_and_load_back(path, seed):
    rng = np.random.default_rng(seed)
    lengths = np.zeros(1500, int)
    filled = rng.choice(1500, size=[0, 1, 40, 1500][seed % 4], replace=False)
    lengths[filled] = rng.zipf(2, len(filled)).clip(max=900)
    matrix = np.zeros((1500, 900))
    for row in filled:
        matrix[row, rng.choice(900, lengths[row], replace=False)] = rng.integers(1, 2**30, lengths[row])
    bias, points = rng.integers(-9, 9, 1500), rng.integers(-9, 9, (3, 900)).astype(float)
    network = Network.from_arrays([(sparse.csr_array(matrix), bias)])
    assert "Gather" in save(network, path)
    assert np.array_equal(run(path, points), points @ matrix.T + bias)
    assert_identical(load(path), network)


@pytest.mark.parametrize("name", ACTIVATION_NAMES)
def test_every_activation_runs_in_onnxruntime(path, name):
    sigma = activation(name, {"leaky_relu": 0.1, "relu_power": 3}.get(name))
    network = Network.from_arrays([(np.eye(2), None)] * 2, sigma)
    in_float32 = f"{name} in float32" in save(network, path)
    assert in_float32 == (name in ("gelu", "arctan"))
    onnx.checker.check_model(path, full_check=True)
    x = np.concatenate([np.linspace(-9, 9, 73), [-1000, 1000, 1e-20]]).reshape(-1, 2)
    tolerance = 1e-6 if in_float32 else 4e-15
    np.testing.assert_allclose(run(path, x), sigma.value(x), rtol=tolerance, atol=tolerance)
    assert_identical(load(path), network)


def test_a_certificate_that_does_not_cover_the_file_is_left_out(path):
    layers = Network.from_arrays([(np.eye(2), None)] * 2, "gelu").layers
    with pytest.warns(ProvenetWarning, match="certificate is left out.*gelu"):
        assert "without the certificate" in save(Network(layers, proof=small().proof), path)
    assert load(path) == Network(layers)
