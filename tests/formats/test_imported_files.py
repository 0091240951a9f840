"""An imported model's real outputs, the choice among them, and its files: saved, gzipped, sparse and refused."""

import gzip
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from formats.sample_graphs import Builder, assert_agrees
from formats.sample_networks import small
from scipy.special import softmax

import provenet as pn
from provenet.core import limits
from provenet.formats.model_files import as_model, as_stored
from provenet.formats.onnx.parsing import parse_onnx
from provenet.graph.builder import graph_of
from provenet.network import Sparse

RNG = np.random.default_rng(0)
W, X = RNG.normal(size=(3, 2)).astype(np.float32), RNG.normal(size=(5, 3))


def classifier(tail=lambda g, z: [g.Softmax(z)]):
    g = Builder(["batch", 3])
    return g.model(*tail(g, g.MatMul("x", W)))


@pytest.mark.filterwarnings("ignore:.*label output")
@pytest.mark.parametrize(
    ("tail", "finish", "set_aside"),
    [
        (lambda g, z: [g.Identity(g.Softmax(z))], lambda z: softmax(z, 1), ()),
        (lambda g, z: [z, g.LogSoftmax(z)], lambda z: np.hstack([z, np.log(softmax(z, 1))]), ()),
        (lambda g, z: [g.Gather([7, 8], g.ArgMax(p := g.Softmax(z), axis=1)), p], lambda z: softmax(z, 1), ("ArgMax",)),
        (lambda g, z: [g.ArgMax(g.Softmax(z), axis=1), z], lambda z: z, ("ArgMax",)),
        (lambda g, z: [g.Cast(g.ArgMax(z, axis=1), to=1)], lambda z: z, ("ArgMax",)),
    ],
)
def test_a_softmax_stays_a_label_goes_and_the_logits_can_be_asked_for(tail, finish, set_aside):
    stored = as_stored(classifier(tail))
    assert stored.set_aside == set_aside
    np.testing.assert_allclose(stored.model(X), finish(X @ W), atol=1e-14)
    for source in (classifier(tail), stored.model):
        assert pn.load(source, outputs="logits").layers == pn.Network.from_arrays([(W.T, None)]).layers


def test_a_model_without_layers_evaluates_travels_and_says_what_to_do():
    model = pn.load(classifier())
    assert isinstance(model, pn.GraphModel) and (model.inputs, model.outputs, model.size) == (3, 2, 6)
    assert pickle.loads(pickle.dumps(model)) == model
    np.testing.assert_allclose(graph_of(model)(X), model(X), atol=1e-14)
    np.testing.assert_allclose(model(X[0]), model(X)[0])
    for need in (lambda: model.depth, lambda: 2 * model, lambda: pn.network.compose(model, model), model.__neg__):
        with pytest.raises(pn.ProvenetError, match='outputs="logits"'):
            need()
    with pytest.warns(pn.ProvenetWarning, match="works on its logits"):
        assert "logits" in str(pn.regions(model, on=(0, 0.1)).lipschitz().assumptions)
    with pytest.raises(pn.ProvenetError, match="needs a chain of layers, and this model has the operators product"):
        pn.regions(classifier(lambda g, z: [g.Mul(z, g.Tanh(z))]), on=(0, 1))


def test_a_product_is_bounded():
    found = pn.bounds(classifier(lambda g, z: [g.Mul(g.Relu("x"), g.Neg("x"))]), on=(1, 2))
    assert (found.lower <= -4).all() and (found.upper >= -1).all() and (found.upper - found.lower < 3.001).all()


def test_outputs_are_kept_by_name_or_position_and_the_rest_may_be_unreadable(tmp_path):
    source = classifier(lambda g, z: [g.Hardmax(z), g.Relu(z), g.Neg("x")])
    np.testing.assert_allclose(pn.load(source, outputs=[-1, 1])(X), np.hstack([-X, np.maximum(X @ W, 0)]))
    pn.save(inner := pn.load(source, outputs="v0.0"), tmp_path / "f.onnx")
    np.testing.assert_allclose(inner(X), X @ W)
    onnx.checker.check_model(tmp_path / "f.onnx")
    assert_agrees(inner, str(tmp_path / "f.onnx"))
    for choice, message in [("v0", "its outputs, from position 0, are 'v1.0'"), (3, "names 3"), ([], "takes 'logits'")]:
        with pytest.raises(pn.ProvenetError, match=message):
            pn.load(source, outputs=choice)
    with pytest.raises(pn.ProvenetError, match="nothing to choose"):
        pn.load(small(), outputs=1)


@pytest.mark.parametrize("name", ["f.onnx", "f.safetensors"])
@pytest.mark.parametrize("tail", [lambda g, z: [g.Softmax(z)], lambda g, z: [g.Clip(g.Add(z, 1e4), -1.0, 1.0)]])
def test_saving_keeps_the_graph_its_precision_and_what_bounds_cover(tail, name, tmp_path):
    model, path = replace(pn.load(classifier(tail)), input_names=list("abc")), tmp_path / name
    assert "float32" in pn.save(model, path)
    content, loaded = path.read_bytes(), pn.load(path)
    assert loaded == model and loaded.origin.precisions == ("float32",)
    before, after = (pn.bounds(each, on=(0, 1)) for each in (model, loaded))
    assert np.array_equal([before.lower, before.upper], [after.lower, after.upper])
    pn.save(loaded, path)
    assert path.read_bytes() == content
    if name == "f.onnx":
        assert_agrees(model, str(path))
    for end in (1, 30):
        path.write_bytes(content[:-end])
        with pytest.raises(pn.FileFormatError):
            pn.load(path)


def test_layers_are_exact_until_they_are_written_for_a_runtime(tmp_path):
    pn.save(small(), tmp_path / "exact.safetensors")
    assert pn.load(tmp_path / "exact.safetensors").origin is None
    pn.save(small(), tmp_path / "f.onnx")
    pn.save(pn.load(tmp_path / "f.onnx"), tmp_path / "f.safetensors")
    assert pn.load(tmp_path / "f.safetensors").origin.precisions == ("float64",)


def test_external_data_is_saved_with_the_model(tmp_path):
    (tmp_path / "in").mkdir()
    onnx.save(classifier(), tmp_path / "in/f.onnx", save_as_external_data=True, size_threshold=0)
    pn.save(pn.load(tmp_path / "in/f.onnx"), tmp_path / "f.onnx")
    np.testing.assert_allclose(pn.load(tmp_path / "f.onnx")(X), softmax(X @ W, 1))


@pytest.mark.parametrize("name", ["f.onnx", "f.safetensors"])
def test_a_gzipped_model_is_read_by_either_name_up_to_a_limit(name, tmp_path, monkeypatch):
    pn.save(small(), plain := tmp_path / name)
    (packed := tmp_path / f"{name}.gz").write_bytes(content := gzip.compress(plain.read_bytes()))
    plain.unlink()
    assert pn.load(packed) == pn.load(plain) == small()
    with monkeypatch.context() as patch, pytest.raises(pn.LimitError, match="unpacked"):
        patch.setattr(limits, "UNPACKED_MODEL_BYTES", 100)
        pn.load(packed)
    for damaged in (content[:-9], content[5:]):
        packed.write_bytes(damaged)
        with pytest.raises(pn.FileFormatError, match="gzip data is cut short or damaged"):
            pn.load(plain)


@pytest.mark.parametrize(("dtype", "raw"), [(np.float32, True), (np.float32, False), (np.float64, True)])
@pytest.mark.parametrize("operator", ["MatMul", "Gemm"])
def test_a_large_matrix_of_zeros_is_never_filled_in(operator, dtype, raw, tmp_path):
    g, matrix = Builder([2, 600], dtype=dtype), np.zeros((600, 500), dtype)
    matrix[RNG.integers(600, size=900), RNG.integers(500, size=900)] = RNG.normal(size=900)
    g.MatMul("x", matrix) if operator == "MatMul" else g.Gemm("x", matrix.T, np.ones(500), transB=1, alpha=0.5)
    if not raw:
        g.constants[0].float_data.extend(np.frombuffer(g.constants[0].raw_data, dtype))
        g.constants[0].ClearField("raw_data")
    onnx.save(g.model(), path := tmp_path / "f.onnx")
    network = pn.load(path, input_shape=(2, 600))
    assert isinstance(network.layers[0].weight, Sparse) and len(network.origin.source.onnx) < 20_000
    assert_agrees(network, g.model())
    pn.save(network, path)
    assert pn.load(path) == network
    assert_agrees(network, str(path))


def test_a_large_matrix_that_fills_up_late_is_parsed_as_it_is(tmp_path):
    g, matrix = Builder([1, 1100]), np.zeros((1100, 1100), np.float32)
    matrix[3, 4], matrix[1000:] = 2.0, 1.0
    g.MatMul("x", matrix)
    onnx.save(g.model(), tmp_path / "f.onnx")
    assert parse_onnx(tmp_path / "f.onnx") == g.model()


def test_a_refusal_lists_all_that_is_unsupported_and_nothing_else():
    g = Builder([1, 3])
    z = g.MatMul(g.Hardmax(g.Hardmax("x")), W)
    gelu = g.Mul(g.Mul(z, g.Add(g.Erf(g.Div(z, 2**0.5)), 1.0)), 0.5)
    g.Det(g.Unknown(g.Dropout(gelu, 0.5, True), domain="local"))
    with pytest.raises(pn.FileFormatError) as refusal:
        as_model(g.model())
    assert str(refusal.value).split(": ", 1)[1].split("; the ") == [
        "the Hardmax node 'n0' is not supported (likewise 'n1')",
        "Dropout node 'n8' is in training mode; export the model in evaluation mode",
        "local.Unknown node 'n9' is not supported",
        "Det node 'n10' is not supported",
    ]


@pytest.mark.parametrize("name", ["classifier.onnx", "classifier.safetensors"])
def test_an_imported_model_of_format_version_3_opens(name):
    model = pn.load(Path(__file__).parent / "saved/version3" / name)
    assert (model.input_names, model.origin.precisions) == (("a", "b", "c"), ("float32",))
    np.testing.assert_allclose(model(X), softmax(X @ np.array([[1, -2], [0.5, 3], [0, 1]]), 1))
