import json

import numpy as np
import pytest
from formats.sample_networks import small
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from provenet.core.errors import FileFormatError, LimitError, ProvenetWarning
from provenet.formats.model_files import load, read_model, save


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "f.safetensors"
    save(small(), path)
    return path


def rewrite(path, tensors=(), **entries):
    with safe_open(path, "numpy") as file:
        metadata = file.metadata() | {f"provenet.{key}": json.dumps(value) for key, value in entries.items()}
    save_file(load_file(path) | dict(tensors), path, metadata)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("layer1.columns", [1, 2, 2], "repeated"),
        ("layer1.columns", [1, 0, 3], "out of range"),
        ("layer1.columns", [-1, 0, 2], "out of range"),
        ("layer1.row_starts", [0, 2**60, 3, 3], "out of order"),
        ("layer1.row_starts", [0, 1, 2, 2], "out of order"),
        ("layer1.values", [1.0, np.nan, 1.0], "finite|NaN"),
        ("layer1.values", [1, 2, 3], "wrong type"),
        ("layer1.weight", np.eye(3), "belongs to no layer"),
        ("layer0.weight", np.eye(3), "has shape"),
        ("layer0.weight", np.zeros((2**40, 0)), "not a vector or matrix"),
        ("layer0.bias", np.zeros(3, np.float32), "float64"),
    ],
)
def test_malformed_tensors_are_refused(path, name, values, message):
    rewrite(path, {name: np.array(values)})
    with pytest.raises(FileFormatError, match=message):
        load(path)


def test_an_altered_weight_loses_the_proof(path):
    rewrite(path, {"layer1.values": np.array([3.0, 1.0, 0.0])})
    assert not read_model(path).hash_matches
    with pytest.warns(ProvenetWarning, match="altered"):
        network = load(path)
    assert network.proof is None
    assert network.size == small().size - 1


def test_a_float32_proof_is_not_intact_beside_float64_weights(path):
    rewrite(path, precision="float32")
    assert not read_model(path).hash_matches


def test_an_absurd_width_is_past_a_limit(path):
    rewrite(path, layers=[{"inputs": 10**30, "activation": "relu", "parameter": None}])
    with pytest.raises(LimitError, match="limit"):
        load(path)


def test_newer_and_foreign_files_are_refused_as_such(path):
    rewrite(path, {"layer0.kernel": np.zeros((1, 1, 3, 3), np.float16)}, format=4)
    with pytest.raises(FileFormatError, match=r"format version 4.*upgrade"):
        load(path)
    save_file({"fc.weight": np.eye(2)}, path)
    with pytest.raises(FileFormatError, match="not one that provenet wrote"):
        load(path)
