"""Whatever is done to a saved graph shows in the network that is read, or is refused."""

import json

import numpy as np
import onnx
import pytest
from formats.sample_networks import run, small, wide
from onnx import TensorProto, helper, numpy_helper

from provenet.core.errors import FileFormatError, LimitError, ProvenetError, ProvenetWarning
from provenet.formats.model_files import load, read_model, save, weights_hash
from provenet.formats.onnx.reader import read_own_layers
from provenet.network import Network, evaluate_exactly

SMALL, WIDE, CASTS = small(), wide(), small("float32-io")
SOFTPLUS = Network.from_arrays([([[1]], [0])] * 2, "softplus")


@pytest.fixture
def edited(tmp_path):
    def edited(network, edit):
        path = tmp_path / "f.onnx"
        save(network, path)
        model = onnx.load(path)
        edit(model)
        path.write_bytes(model.SerializeToString())
        return path

    return edited


def node(model, name):
    return next(node for node in model.graph.node if node.name == name)


def tensor(model, name):
    return next(tensor for tensor in model.graph.initializer if tensor.name == name)


def replace_tensor(name, change):
    def edit(model):
        stored = tensor(model, name)
        stored.CopyFrom(numpy_helper.from_array(np.asarray(change(numpy_helper.to_array(stored).copy())), name))

    return edit


def set_entry(name, position, value):
    def change(array):
        array.flat[position] = value(array) if callable(value) else value
        return array

    return replace_tensor(name, change)


def set_attribute(name, key, value):
    def edit(model):
        attributes = node(model, name).attribute
        kept = [helper.make_attribute(a.name, helper.get_attribute_value(a)) for a in attributes if a.name != key]
        del attributes[:]
        attributes.extend(kept if value is None else [*kept, helper.make_attribute(key, value)])

    return edit


def set_field(name, field, value):
    return lambda model: setattr(node(model, name), field, value)


def set_operand(name, position, value):
    return lambda model: node(model, name).input.__setitem__(position, value)


def set_metadata(key, text):
    def edit(model):
        next(entry for entry in model.metadata_props if entry.key == f"provenet.{key}").value = text

    return edit


def append_node(operator):
    def edit(model):
        model.graph.node[-1].output[0] = "inner"
        model.graph.node.append(helper.make_node(operator, ["inner"], ["output"]))

    return edit


def shadow_relu(model):
    body = [helper.make_node("Abs", ["x"], ["y"])]
    model.functions.append(helper.make_function("", "Relu", ["x"], ["y"], body, model.opset_import))


def bias_as_input(model):
    model.graph.input.append(helper.make_tensor_value_info("layer0.bias", TensorProto.DOUBLE, [3]))


def external_weight(model):
    onnx.external_data_helper.set_external_data(tensor(model, "layer0.weight"), "weights.bin")


def absurd_shape(model):
    tensor(model, "layer0.weight").dims[0] = 2**50


def false_inner_type(model):
    model.graph.value_info.append(helper.make_tensor_value_info("layer0.relu", TensorProto.FLOAT, ["batch", 3]))


REFUSED = {
    "alpha": (SMALL, set_attribute("layer1.affine", "alpha", 2.0), "attributes"),
    "beta": (SMALL, set_attribute("layer1.affine", "beta", 0.0), "attributes"),
    "transA": (SMALL, set_attribute("layer1.affine", "transA", 1), "attributes"),
    "no transB on a square layer": (SMALL, set_attribute("layer1.affine", "transB", None), "attributes"),
    "transB as a float": (SMALL, set_attribute("layer1.affine", "transB", 1.0), "not valid ONNX"),
    "unknown operator": (SMALL, set_field("layer0.relu", "op_type", "Selu"), "Selu node 'layer0.relu'"),
    "other domain": (SMALL, set_field("layer0.relu", "domain", "custom"), "custom.Relu"),
    "overload": (SMALL, set_field("layer0.relu", "overload", "other"), "overload"),
    "local function": (SMALL, shadow_relu, "functions"),
    "extra node": (SMALL, append_node("Neg"), "Neg node"),
    "extra activation": (SMALL, append_node("Relu"), "last layer"),
    "bypassed Relu": (SMALL, set_operand("layer1.affine", 0, "layer0.affine"), "not connected"),
    "computed bias": (SMALL, set_operand("layer1.affine", 2, "layer0.relu"), "not a constant"),
    "other output": (SMALL, lambda m: setattr(m.graph.output[0], "name", "layer1.relu"), "declared output"),
    "overridable bias": (SMALL, bias_as_input, "more than once"),
    "second bias": (SMALL, lambda m: m.graph.initializer.append(tensor(m, "layer0.bias")), "more than once"),
    "two copies of data": (SMALL, lambda m: tensor(m, "layer2.bias").double_data.append(9), "not valid ONNX"),
    "unused constant": (SMALL, lambda m: m.graph.initializer.add(name="spare"), "no node uses"),
    "sparse constant": (SMALL, lambda m: m.graph.sparse_initializer.add(), "sparse_initializer"),
    "external data": (SMALL, external_weight, "external_data"),
    "absurd shape": (SMALL, absurd_shape, "declares the shape"),
    "false inner type": (SMALL, false_inner_type, "not valid ONNX"),
    "float32 weight": (SMALL, replace_tensor("layer0.weight", np.float32), "not of type float64"),
    "broadcast bias": (SMALL, replace_tensor("layer0.bias", lambda bias: bias[:1]), "needs a bias of shape"),
    "NaN": (SMALL, set_entry("layer0.weight", 1, np.nan), "finite|NaN"),
    "other opset": (SMALL, lambda m: setattr(m.opset_import[0], "version", 11), "opset 13"),
    "cast to float16": (CASTS, set_attribute("narrowed", "to", TensorProto.FLOAT16), "attributes"),
    "repeated index": (WIDE, set_entry("layer1.length2.columns", 1, lambda a: a.flat[0]), "same input twice"),
    "negative index": (WIDE, set_entry("layer1.length2.columns", 1, -1), "index outside"),
    "index too large": (WIDE, set_entry("layer1.length2.columns", 1, 1100), "index outside"),
    "repeated neuron": (WIDE, set_entry("layer1.places", 1, lambda a: a[0]), "not a permutation"),
    "broadcast weights": (WIDE, replace_tensor("layer1.length2.weight", lambda w: w[:1]), "multiplies"),
    "gather along the batch": (WIDE, set_attribute("layer1.length2.terms", "axis", 0), "attributes"),
    "other sum": (WIDE, set_entry("layer1.length2.axes", 0, 1), "does not sum along"),
    "mean": (WIDE, set_field("layer1.length2.sums", "op_type", "ReduceMean"), "ReduceMean"),
    "other stacking": (WIDE, set_operand("layer1.stacked", 0, "layer1.length2.sums"), "not connected"),
    "activation's constant": (SOFTPLUS, set_entry("layer0.sum.constant", 0, 2), "where softplus has 1"),
}

DAMAGED = {
    "newer version": (SMALL, set_metadata("format", "4"), "format version 4.*upgrade"),
    "certificate": (SMALL, set_metadata("certificate", '{"upper": 1}'), "certificate is damaged"),
    "precision": (SMALL, set_metadata("precision", '"float16"'), "precision is damaged"),
    "deep trace": (SMALL, set_metadata("trace", "[" * 100_000), "trace is damaged"),
    "false sharing": (SMALL, set_metadata("shared", "[[[0, 0, 0], [0, 0, 1]]]"), "must be equal"),
    "partly stripped": (SMALL, lambda m: m.metadata_props.pop(), "cut short or stripped"),
}

REFLECTED = {
    "one ulp": (SMALL, set_entry("layer1.weight", 1, np.nextafter(3, 4))),
    "shared weight": (SMALL, set_entry("layer0.weight", 0, 7)),
    "zero of a sparse weight": (SMALL, set_entry("layer1.weight", 0, 7)),
    "bias": (SMALL, set_entry("layer2.bias", 0, 7)),
    "activation": (SMALL, set_field("layer0.relu", "op_type", "Tanh")),
    "gathered weight": (WIDE, set_entry("layer1.length1100.weight", 2, 7)),
    "gathered weight to zero": (WIDE, set_entry("layer1.length1100.weight", 2, 0)),
    "padding": (WIDE, replace_tensor("layer1.length1.weight", np.ones_like)),
    "index": (WIDE, set_entry("layer1.length2.columns", 0, 500)),
    "order": (WIDE, replace_tensor("layer1.places", np.flip)),
}


@pytest.mark.parametrize(("network", "edit", "message"), REFUSED.values(), ids=REFUSED)
def test_another_graph_keeps_no_proof(edited, network, edit, message):
    path = edited(network, edit)
    with pytest.raises(ProvenetError, match=message):
        read_own_layers(onnx.load(path, load_external_data=False), [])
    try:
        stored = read_model(path)
    except (FileFormatError, LimitError):
        return
    assert not stored.hash_matches
    with pytest.warns(ProvenetWarning, match="altered.*no longer as provenet wrote it"):
        assert load(path).proof is None


@pytest.mark.parametrize(
    "name", ["alpha", "beta", "no transB on a square layer", "extra activation", "bypassed Relu", "overridable bias"]
)
def test_another_graph_is_read_as_a_runtime_reads_it(edited, name):
    path = edited(*REFUSED[name][:2])
    points = np.random.default_rng(0).normal(size=(20, 2))
    np.testing.assert_allclose(read_model(path).network(points), run(path, points), rtol=1e-13, atol=1e-13)


@pytest.mark.parametrize(("network", "edit", "message"), DAMAGED.values(), ids=DAMAGED)
def test_damaged_metadata_is_refused(edited, network, edit, message):
    path = edited(network, edit)
    with pytest.raises(FileFormatError, match=message):
        read_model(path)


@pytest.mark.parametrize(("network", "edit"), REFLECTED.values(), ids=REFLECTED)
def test_other_numbers_are_read_as_a_runtime_reads_them(edited, network, edit):
    path = edited(network, edit)
    stored = read_model(path)
    assert not stored.hash_matches
    assert stored.network.proof == network.proof
    assert stored.network.layers != network.layers
    points = np.random.default_rng(0).integers(-8, 9, size=(20, 2)) / 4
    np.testing.assert_allclose(stored.network(points), run(path, points), rtol=1e-13, atol=1e-13)
    with pytest.warns(ProvenetWarning, match="altered.*set aside"):
        assert load(path).proof is None


@pytest.mark.parametrize("graph", ["float64", "float32-io", "float32"])
@pytest.mark.parametrize("claimed", ["float64", "float32-io", "float32"])
def test_a_proof_is_intact_only_for_the_arithmetic_of_the_graph(edited, graph, claimed):
    stored = read_model(edited(wide(10, graph), set_metadata("precision", json.dumps(claimed))))
    assert stored.precision == graph
    assert stored.hash_matches == (graph == claimed)


def test_a_refreshed_hash_does_not_carry_a_proof_over_to_a_rounding_activation(edited):
    swap = set_field("layer0.relu", "op_type", "Tanh")
    refresh = set_metadata("weights_sha256", json.dumps(weights_hash(read_model(edited(SMALL, swap)).network)))
    assert not read_model(edited(SMALL, lambda model: (swap(model), refresh(model)))).hash_matches


@pytest.mark.parametrize("spelling", ["NaN", '"nan"'])
def test_a_bound_of_nan_is_refused(edited, spelling):
    def edit(model):
        entry = next(entry for entry in model.metadata_props if entry.key == "provenet.certificate")
        entry.value = entry.value.replace(repr(1 / 3), spelling)

    with pytest.raises(FileFormatError, match="certificate is damaged"):
        read_model(edited(SMALL, edit))


def test_an_absurd_input_width_is_past_a_limit(edited):
    path = edited(WIDE, lambda m: setattr(m.graph.input[0].type.tensor_type.shape.dim[1], "dim_value", 2**50))
    with pytest.raises(LimitError, match="limit"):
        read_model(path)


def test_notes_and_inferred_shapes_do_no_harm(edited):
    def edit(model):
        model.CopyFrom(onnx.shape_inference.infer_shapes(model))
        model.doc_string = "surrogate for the pump"
        model.metadata_props.add(key="owner", value="plant 3")

    assert load(edited(WIDE, edit)) == WIDE


@pytest.mark.parametrize("network", [SMALL, WIDE, CASTS], ids=["gemm", "gather", "casts"])
def test_a_file_without_its_metadata_is_the_same_function_without_a_proof(edited, network):
    with pytest.warns(ProvenetWarning, match="metadata was removed"):
        loaded = load(edited(network, lambda model: model.ClearField("metadata_props")))
    assert (loaded.proof, loaded.caveats, loaded.depth, loaded.width) == (None, (), network.depth, network.width)
    for point in np.random.default_rng(0).normal(size=(3, 2)):
        assert evaluate_exactly(loaded, point) == evaluate_exactly(network, point)
