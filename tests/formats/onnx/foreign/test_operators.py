"""Graphs of other tools are read as onnxruntime runs them, and in few layers."""

import warnings

import numpy as np
import onnx
import pytest
from formats.sample_graphs import Builder, assert_agrees, random_graph, session
from formats.sample_networks import assert_identical, convolutional, run, small
from onnx import helper

from provenet.core.errors import CheckError, FileFormatError, ProvenetWarning
from provenet.formats.model_files import as_stored, load, save
from provenet.network import Conv, Dense, MaxPool, Network, activation
from provenet.network.activations import ACTIVATION_NAMES
from provenet.workflows.build.sources import build
from provenet.workflows.check.distance import check


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def outline(network):
    return [
        "pool"
        if isinstance(layer, MaxPool)
        else f"{type(layer.weight).__name__} {layer.outputs} {layer.activation.name}"
        for layer in network.layers
    ]


@pytest.mark.filterwarnings("ignore:.*the open size of the input")
@pytest.mark.parametrize("seed", range(150))
def test_a_random_graph_agrees_with_onnxruntime(seed, tmp_path):
    model = random_graph(seed)
    network = load(model)
    assert_agrees(network, model)
    if seed % 5 == 0:
        for name in ("f.onnx", "f.safetensors"):
            save(network, tmp_path / name)
            assert_identical(load(tmp_path / name), network)
        assert_agrees(network, str(tmp_path / "f.onnx"))
        save(network.exact(), tmp_path / "f.onnx")
        points = normal(4, network.inputs)
        np.testing.assert_allclose(run(tmp_path / "f.onnx", points), network(points), rtol=1e-9, atol=1e-9)


def test_the_competition_networks_agree_with_onnxruntime(data):
    paths = sorted(data.glob("vnncomp/*/onnx/*.onnx"))
    assert len(paths) == 66
    for path in paths:
        network = load(path)
        assert_agrees(network, path)
        assert all(layer.activation.name != "identity" for layer in network.layers[:-1])
        assert bool(network.caveats) == ("SIGMOID" in path.name)
        if "ACASXU" in path.name:
            assert outline(network) == ["Dense 50 relu"] * 6 + ["Dense 5 identity"]


@pytest.mark.parametrize("flips", [(0, 0), (0, 1), (1, 0), (1, 1)])
@pytest.mark.parametrize("weight_first", [False, True])
def test_a_square_gemm(flips, weight_first):
    g = Builder([3, "batch"] if flips[weight_first] != weight_first else ["batch", 3])
    operands = [normal(3, 3), "x"] if weight_first else ["x", normal(3, 3)]
    g.Gemm(
        *operands, normal(3, 1) if weight_first else normal(3), transA=flips[0], transB=flips[1], alpha=0.7, beta=-3.0
    )
    assert_agrees(network := load(g.model()), g.model())
    assert (network.inputs, network.caveats) == (3, ())


SPELLINGS = {
    "silu": ("silu", lambda g, z: g.Mul(g.Sigmoid(z), z)),
    "silu as a quotient": ("silu", lambda g, z: g.Div(z, g.Add(1.0, g.Exp(g.Neg(z))))),
    "sigmoid": ("sigmoid", lambda g, z: g.Reciprocal(g.Add(g.Exp(g.Mul(z, -1.0)), 1.0))),
    "gelu": ("gelu", lambda g, z: g.Mul(g.Mul(z, g.Add(g.Erf(g.Div(z, 2**0.5)), 1.0)), 0.5)),
    "gelu, halved first": ("gelu", lambda g, z: g.Mul(g.Mul(0.5, z), g.Add(1.0, g.Erf(g.Div(z, g.Sqrt(2.0)))))),
    "gelu by erfc": ("gelu", lambda g, z: g.Mul(g.Mul(z, 0.5), g.Sub(1.0, g.Erf(g.Mul(g.Neg(z), 0.5**0.5))))),
    "mish": ("mish", lambda g, z: g.Mul(z, g.Tanh(g.Softplus(z)))),
    "softplus": ("softplus", lambda g, z: g.Log(g.Add(g.Exp(z), 1.0))),
    "softplus, cut off": ("softplus", lambda g, z: g.Where(g.Greater(z, 20.0), z, g.Softplus(z))),
    "softplus, cut off later": ("softplus", lambda g, z: g.Where(g.LessOrEqual(z, 40.0), g.Softplus(z), z)),
    "power": ("relu_power", lambda g, z: g.Pow(g.Relu(z), 3.0)),
    "square": ("relu_power", lambda g, z: g.Mul(positive := g.Relu(z), positive)),
    "square by x": ("relu_power", lambda g, z: g.Mul(g.Max(z, 0.0), z)),
    "leaky": ("leaky_relu", lambda g, z: g.Where(g.Greater(z, 0.0), z, g.Mul(z, 0.1))),
    "prelu": ("leaky_relu", lambda g, z: g.PRelu(z, [0.25])),
    "relu by Max": ("relu", lambda g, z: g.Max(0.0, z)),
    "relu by Clip": ("relu", lambda g, z: g.Clip(z, 0.0, np.finfo(np.float32).max)),
    "heaviside": ("heaviside", lambda g, z: g.Cast(g.Not(g.Less(z, 0.0)), to=onnx.TensorProto.FLOAT)),
    "arctan": ("arctan", lambda g, z: g.Atan(z)),
}


@pytest.mark.parametrize(("name", "spell"), SPELLINGS.values(), ids=SPELLINGS)
def test_a_spelled_out_activation_is_one_layer(name, spell):
    g = Builder([1, 3])
    g.MatMul(spell(g, g.Gemm("x", normal(3, 4), normal(4))), normal(4, 2))
    assert_agrees(network := load(g.model()), g.model())
    assert outline(network) == [f"Dense 4 {name}", "Dense 2 identity"]
    assert not any("folded" in caveat for caveat in network.caveats)


NEAR_MISSES = {
    "a step that is 0 at 0": lambda g, z: g.Cast(g.Greater(z, 0.0), to=onnx.TensorProto.FLOAT),
    "a switch to 2 x": lambda g, z: g.Where(g.Greater(z, 99.0), g.Mul(z, 2.0), g.Softplus(z)),
    "a switch below": lambda g, z: g.Where(g.Less(z, -99.0), z, g.Softplus(z)),
    "a step that rounds": lambda g, z: g.Cast(g.GreaterOrEqual(g.Add(z, 1.0), 1.0), to=onnx.TensorProto.FLOAT),
    "a rounded gate": lambda g, z: g.Mul(z, g.Cast(g.Cast(g.Sigmoid(z), to=7), to=1)),
}


PRODUCTS = {
    "another root": lambda g, z: g.Mul(z, g.Add(g.Erf(g.Div(z, 1.41)), 1.0)),
    "another gate": lambda g, z: g.Mul(z, g.Sigmoid(g.Mul(z, 1.702))),
    "another value": lambda g, z: g.Mul(z, g.Sigmoid(g.Slice(z, [-1], [-9], [1], [-1]))),
    "a gate that cancels": lambda g, z: g.Mul(z, g.Sub(g.Add(g.Sigmoid(z), 8.0), 8.0)),
    "broadcast": lambda g, z: g.Mul(g.Transpose(z), g.Relu(z)),
}


@pytest.mark.parametrize("spell", PRODUCTS.values(), ids=PRODUCTS)
def test_a_product_that_is_no_activation_is_a_step(spell):
    g = Builder([1, 3])
    spell(g, "x")
    assert_agrees(model := load(g.model()), g.model())
    assert "product" in model.obstacles


@pytest.mark.parametrize("spell", NEAR_MISSES.values(), ids=NEAR_MISSES)
def test_what_only_resembles_an_activation_is_refused(spell):
    g = Builder([1, 3])
    spell(g, "x")
    with pytest.raises(FileFormatError, match=r"the \w+ node 'n\d'"):
        load(g.model())


@pytest.mark.parametrize(
    "network",
    [convolutional()]
    + [Network.from_arrays([(normal(3, 2), normal(3)), (normal(1, 3), None)], activation(n)) for n in ACTIVATION_NAMES],
)
def test_all_that_provenet_writes_is_also_read_as_a_foreign_graph(network, tmp_path):
    save(network, tmp_path / "f.onnx")
    model = onnx.load(tmp_path / "f.onnx")
    model.ClearField("metadata_props")
    model.producer_name = "another tool"
    loaded, points = load(model), normal(20, network.inputs)
    np.testing.assert_allclose(loaded(points), network(points), atol=1e-13)
    assert (loaded.depth, loaded.size <= 3 * network.size) == (network.depth, True)


@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_an_optimised_file_loads_but_never_passes_check(tmp_path, precision):
    import onnxruntime

    built = build("x^2", on={"x": (0, 1)}, tol=1e-3, precision=precision)
    save(built, tmp_path / "f.onnx")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "g.onnx")
    onnxruntime.InferenceSession(tmp_path / "f.onnx", options)
    with pytest.warns(ProvenetWarning, match="altered.*certificate is set aside"):
        network = load(tmp_path / "g.onnx")
    assert (network.layers, network.input_names, network.proof) == (built.network.layers, ("x",), None)
    with pytest.raises(CheckError, match="altered"):
        check(tmp_path / "g.onnx")


def test_a_model_in_memory_keeps_its_proof(tmp_path):
    save(small(), tmp_path / "f.onnx")
    assert load(onnx.load(tmp_path / "f.onnx")) == small()


def test_a_skip_connection_takes_identity_neurons():
    g = Builder([1, 3])
    hidden = g.Relu(g.Gemm("x", normal(3, 4), normal(4)))
    g.Gemm(g.Add(hidden, g.Relu(g.Gemm(hidden, normal(4, 4), normal(4)))), normal(4, 2), normal(2))
    assert_agrees(network := load(g.model()), g.model())
    assert outline(network) == ["Dense 4 relu", "Dense 8 relu", "Dense 2 identity"]
    assert network.layers[1].identity.tolist() == [False] * 4 + [True] * 4


@pytest.mark.parametrize(
    ("spell", "neurons"),
    [
        (lambda g, z: g.Abs(z), 8),
        (lambda g, z: g.Clip(z, 0.0, 6.0), 8),
        (lambda g, z: g.Clip(z, -1.0, 1.0), 12),
        (lambda g, z: g.Clip(z, "", 1.0), 8),
        (lambda g, z: g.Clip(z, -np.inf, 1.0), 8),
        (lambda g, z: g.Min(z, g.MatMul("x", normal(3, 1))), 8),
        (lambda g, z: g.PRelu(z, normal(4)), 8),
        (lambda g, z: g.Tile(g.Split(g.Relu(z), axis=1, results=2)[1], [1, 2]), 2),
    ],
)
def test_a_piecewise_linear_operator_takes_one_layer(spell, neurons):
    g = Builder([1, 3])
    g.MatMul(spell(g, g.Gemm("x", normal(3, 4).round(1) * 10, normal(4).round())), normal(4, 2))
    assert_agrees(network := load(g.model()), g.model(), scale=0.3)
    assert outline(network) == [f"Dense {neurons} relu", "Dense 2 identity"]
    assert np.isfinite(network([1e300, -1e300, 0])).all()


def test_bounds_in_the_wrong_order_give_the_upper_one():
    g = Builder([1, 2])
    g.Clip("x", 2.0, 1.0)
    assert load(g.model())([[-5, 5]]).tolist() == [[1, 1]]


def test_convolutions_survive_channels_last_and_residual_blocks():
    g = Builder(["batch", 8, 8, 1])

    def conv(x, outputs, inputs):
        first = g.Conv(g.Transpose(x, perm=[0, 3, 1, 2]), normal(outputs, inputs, 3, 3), pads=[1] * 4)
        return g.Add(g.Transpose(first, perm=[0, 2, 3, 1]), normal(outputs))

    stem = g.Relu(conv(g.Div("x", 255.0), 4, 1))
    block = g.Relu(g.Add(conv(g.Relu(conv(stem, 5, 4)), 4, 5), stem))
    pooled = g.MaxPool(g.Transpose(block, perm=[0, 3, 1, 2]), kernel_shape=[2, 2], strides=[2, 2])
    g.MatMul(g.Reshape(g.Transpose(pooled, perm=[0, 2, 3, 1]), [-1, 64]), normal(64, 3))
    assert_agrees(network := load(g.model()), g.model())
    assert outline(network) == ["Conv 256 relu", "Conv 576 relu", "Conv 256 relu", "pool", "Dense 3 identity"]
    assert network.input_shape == (8, 8, 1)


def test_dilated_windows():
    g = Builder([1, 2, 9, 8], opset=19)
    spacing = {"dilations": [2, 1], "pads": [1, 0, 0, 1]}
    x = g.MaxPool(g.Conv("x", normal(4, 1, 2, 3), group=2, **spacing), kernel_shape=[2, 2], **spacing)
    g.AveragePool(x, kernel_shape=[2, 2], strides=[3, 2], ceil_mode=1, count_include_pad=1, **spacing)
    assert_agrees(network := load(g.model()), g.model())
    assert isinstance(network.layers[0].weight, Conv)


def test_several_inputs_and_outputs_are_joined_in_order():
    g = Builder(["batch", 2])
    g.inputs.append(helper.make_tensor_value_info("u", onnx.TensorProto.FLOAT, ["batch", 1]))
    network = load(g.model(g.Relu(g.Sub("x", "u")), g.Neg("u")))
    assert network([[5, 1, 2]]).tolist() == [[3, 0, -2]]


def test_a_fixed_batch_is_told_from_an_axis_of_the_input():
    g = Builder([4, 2, 3])
    rows = g.MatMul(g.Reshape("x", [4, 6]), normal(6, 2))
    with pytest.warns(ProvenetWarning, match="length 4, is read as a batch"):
        network = load(g.model(rows))
    x = normal(4, 2, 3).astype(np.float32)
    np.testing.assert_allclose(network(x), session(g.model(rows)).run(None, {"x": x})[0], atol=1e-5)
    assert load(g.model(rows), input_shape=(4, 2, 3)).inputs == 24
    mixed = g.model(g.Sub(rows, g.ReduceMean(rows, axes=[0])))
    assert_agrees(load(mixed), mixed)
    assert load(g.model(g.Add(rows, g.Relu(g.Sub(g.ReduceMax(rows, axes=[0]), 1e6))))).inputs == 24


def test_an_open_size_must_be_given():
    g = Builder(["batch", 1, "length"])
    g.Conv("x", normal(1, 1, 3))
    with pytest.raises(FileFormatError, match=r"\[\?, 1, \?\].*input_shape"):
        load(g.model())
    with pytest.raises(FileFormatError, match="does not fit"):
        load(g.model(), input_shape=(2, 7))
    assert load(g.model(), input_shape=(1, 7)).outputs == 5


def test_a_final_sigmoid_is_kept():
    g = Builder([1, 3])
    g.Sigmoid(g.MatMul("x", normal(3, 1)))
    with warnings.catch_warnings(action="error"):
        stored = as_stored(g.model())
    assert (stored.set_aside, outline(stored.network)) == ((), ["Dense 1 sigmoid", "Dense 1 identity"])


def test_local_functions_are_written_out():
    g = Builder([1, 2])
    g.Twice("x", domain="local")
    model = g.model()
    body = [helper.make_node("Add", ["a", "a"], ["b"])]
    model.functions.append(helper.make_function("local", "Twice", ["a"], ["b"], body, model.opset_import))
    model.opset_import.append(helper.make_opsetid("local", 1))
    assert load(model).layers[0].weight == Dense(2 * np.eye(2))


def test_a_label_from_a_head_of_its_own_keeps_its_scores():
    g = Builder([1, 2])
    scores = g.MatMul("x", [[1.0, 2.0], [3.0, 4.0]])
    label, value = g.ArgMax(scores, axis=1), g.MatMul("x", [[5.0], [6.0]])
    with pytest.warns(ProvenetWarning, match="label output"):
        assert load(g.model(label, value))([1, 0]).tolist() == [1, 2, 5]
        assert load(g.model(label, g.Relu(scores))).outputs == 2


def test_an_open_size_that_is_no_batch_is_reported():
    g = Builder(["points", 2])
    rows = g.Relu("x")
    assert load(g.model(rows)).caveats == ()
    with pytest.warns(ProvenetWarning, match="open size of the input is read as 1"):
        assert load(g.model(g.ReduceMax(rows, axes=[0]))).inputs == 2
    assert load(g.model(), input_shape=(5, 2)).inputs == 10


def test_softplus_with_a_slope_and_a_threshold():
    g = Builder([1, 3])
    steep = g.Mul("x", 100.0)
    g.Where(g.Greater(steep, 20.0), "x", g.Div(g.Softplus(steep), 100.0))
    assert_agrees(network := load(g.model()), g.model(), scale=0.01)
    assert [caveat.split(" at ")[0] for caveat in network.caveats] == ["the Div", "the softplus"]


def test_an_output_far_out_in_the_tail_of_gelu_passes_the_self_check():
    g = Builder([1, 1], opset=20)
    g.Gelu(g.Gemm("x", [[0.01]], [-9.0]))
    assert load(g.model()).depth == 1
