import hashlib
import struct
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from formats.sample_networks import assert_identical, convolutional, proof, rewrite, run, small, wide
from scipy import sparse

from provenet.core.errors import FileFormatError, LimitError, ProvenetError, ProvenetWarning
from provenet.formats.model_files import load, read_model, require_model_path, save, weights_hash
from provenet.network import Dense, Layer, Network, Sparse, activation
from provenet.network.activations import ACTIVATION_NAMES

SAVED = Path(__file__).parent / "saved"


@pytest.fixture(params=["f.onnx", "f.safetensors"])
def path(request, tmp_path):
    return tmp_path / request.param


@pytest.mark.parametrize("precision", ["float64", "float32-io", "float32"])
@pytest.mark.parametrize("make", [small, wide])
def test_a_proved_network_loads_back_unchanged(path, make, precision):
    network = make(precision=precision)
    save(SimpleNamespace(network=network), path)
    assert_identical(load(path), network)
    assert read_model(path).hash_matches
    assert read_model(path).precision == precision


@pytest.mark.parametrize("seed", range(25))
def test_a_random_network_loads_back_unchanged(path, seed):
    rng = np.random.default_rng(seed)
    widths = rng.integers(1, 6, size=rng.integers(2, 7))
    layers = []
    for index in range(1, len(widths)):
        shape = widths[index - 1], widths[index]
        # Transposed, so that its memory is in column order; with subnormal entries and zeros of both signs.
        matrix = (rng.normal(size=shape) * 10.0 ** rng.integers(-320, 300, shape) * (rng.random(shape) < 0.5)).T
        name = "identity" if index == len(widths) - 1 else str(rng.choice(ACTIVATION_NAMES))
        sigma = activation(name, {"leaky_relu": rng.normal(), "relu_power": 3}.get(name))
        layers.append(Layer((Dense, Sparse)[rng.integers(2)](matrix), rng.normal(size=shape[1]), sigma))
    save(Network(layers), path)
    assert_identical(load(path), Network(layers))


@pytest.mark.parametrize(
    ("name", "network"),
    [
        ("gemm.onnx", small()),
        ("casts.onnx", small("float32-io")),
        ("float32.onnx", small("float32")),
        ("gather.onnx", wide(width=24)),
        ("native.safetensors", small()),
        ("convolutional.onnx", convolutional()),
        ("convolutional.safetensors", convolutional()),
    ],
)
def test_files_of_format_version_1_still_open(name, network):
    assert_identical(load(SAVED / "version1" / name), network)


@pytest.mark.parametrize("suffix", ["onnx", "safetensors"])
def test_activations_of_format_version_1_still_open(suffix):
    names = "identity relu leaky_relu sigmoid silu softplus gelu mish tanh arctan relu_power heaviside"
    expected = Network.from_arrays([([[0.5]], [0.25])] * 13, activation=names.split())
    assert_identical(load(SAVED / "version1" / f"activations.{suffix}"), expected)


def test_convolutions_pooling_and_skips_load_back_unchanged(path):
    save(convolutional(), path)
    assert_identical(load(path), convolutional())


@pytest.mark.parametrize("optimised", [True, False])
def test_a_runtime_runs_convolutions_pooling_and_skips_in_float64(tmp_path, optimised):
    save(convolutional(), tmp_path / "f.onnx")
    points = np.random.default_rng(0).normal(size=(50, 18))
    np.testing.assert_allclose(run(tmp_path / "f.onnx", points, optimised), convolutional()(points), atol=1e-13)


def test_the_same_network_gives_the_same_bytes(path):
    save(small(), path)
    first = path.read_bytes()
    save(load(path), path)
    assert path.read_bytes() == first


def test_the_file_grows_with_size_not_with_width_squared(path):
    for width in (2_000, 16_000):
        network = wide(width)
        save(network, path)
        assert path.stat().st_size < 25 * network.size


def test_the_hash_is_as_documented():
    content = b"1 3 identity -\n" + struct.pack("<4q3d", 0, 2, 0, 2, 1.5, -2.0, 0.0)
    for kind in (Dense, Sparse):
        network = Network([Layer(kind([[1.5, -0.0, -2]]), [-0.0], "identity")])
        assert weights_hash(network) == hashlib.sha256(content).hexdigest()


def test_the_hash_covers_activations_and_their_parameters():
    sigmas = [activation("relu"), activation("tanh"), activation("leaky_relu", 0.1), activation("leaky_relu", 0.2)]
    assert len({weights_hash(Network.from_arrays([([[1]], [0])] * 2, sigma)) for sigma in sigmas}) == 4


def test_a_file_cut_anywhere_is_refused(path):
    save(small(), path)
    content = path.read_bytes()
    for length in range(len(content)):
        rewrite(path, content[:length])
        with pytest.raises(FileFormatError, match=f"cannot read .*{path.name}"):
            read_model(path)


@pytest.mark.parametrize(("network", "step"), [(small(), 1), (convolutional(), 5)], ids=["small", "convolutional"])
def test_a_changed_byte_never_passes_for_the_saved_weights(path, network, step):
    save(network, path)
    content = path.read_bytes()
    rng = np.random.default_rng(0)
    refused = 0
    for position in range(0, len(content), step):
        changed = bytearray(content)
        changed[position] ^= 1 << rng.integers(8)
        rewrite(path, changed)
        try:
            stored = read_model(path)
        except (FileFormatError, LimitError):
            refused += 1
        else:
            assert not stored.hash_matches or stored.network.layers == network.layers
    assert 0 < refused < len(content) // step


@pytest.mark.parametrize("content", [b"", b"x,y\n1,2\n", b"\x80\x04cos\nsystem\n.", b"\xff" * 64, b"\0" * 64])
def test_foreign_content_is_refused(path, content):
    path.write_bytes(content)
    with pytest.raises(FileFormatError, match=r"is empty|not an? (ONNX|safetensors) file"):
        load(path)


def test_missing_files_and_folders_are_refused(path):
    with pytest.raises(FileFormatError, match="no such file"):
        load(path)
    with pytest.raises(FileFormatError, match="does not exist"):
        require_model_path(path / path.name)
    path.mkdir()
    for attempt in (load, require_model_path):
        with pytest.raises(FileFormatError, match="is a folder"):
            attempt(path)


def test_the_suffix_picks_the_format_in_any_letter_case(tmp_path):
    assert save(small(), str(tmp_path / "F.ONNX")).startswith("ONNX")
    assert save(small(), tmp_path / "F.SafeTensors").startswith("native")
    assert load(str(tmp_path / "F.ONNX")) == load(tmp_path / "F.SafeTensors") == small()
    with pytest.raises(FileFormatError, match=r"\.onnx or \.safetensors"):
        save(small(), tmp_path / "f.pt")


def test_a_refused_save_leaves_the_old_file(path):
    save(small(), path)
    with pytest.raises(FileFormatError, match="not all of its weights are float32"):
        save(Network(small().layers, proof=proof("float32")), path)
    with pytest.raises(ProvenetError, match="not str"):
        save("x^2", path)
    assert load(path) == small()
    assert list(path.parent.iterdir()) == [path]


def test_dense_is_refused_past_two_gigabytes(tmp_path):
    network = Network.from_arrays([(sparse.eye_array(200_000), None)])
    with pytest.raises(LimitError, match=r"298\.0 GiB.*leave out `dense=True`"):
        save(network, tmp_path / "f.onnx", dense=True)
    assert not list(tmp_path.iterdir())


def test_dense_is_not_silently_ignored_by_the_native_file(tmp_path):
    with pytest.warns(ProvenetWarning, match="ONNX only"):
        save(small(), tmp_path / "f.safetensors", dense=True)
