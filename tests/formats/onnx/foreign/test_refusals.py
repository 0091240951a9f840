"""A model that cannot be read faithfully gets one clear error."""

import zipfile

import numpy as np
import onnx
import pytest
from formats.sample_graphs import Builder, assert_agrees
from formats.sample_networks import rewrite
from onnx import helper

from provenet.core.errors import FileFormatError, LimitError, ProvenetError
from provenet.formats.model_files import as_network, load
from provenet.formats.onnx.foreign import trace
from provenet.network import Network

WEIGHT = np.arange(8.0).reshape(4, 2) - 3
HUGE = 2**40

REFUSED = {
    "unknown operator": (lambda g: g.Relu(g.Hardmax("x")), "the Hardmax node 'n0' is not supported"),
    "other domain": (lambda g: g.Relu("x", domain="custom"), "the custom.Relu node 'n0' is not supported"),
    "computed slopes": (lambda g: g.PRelu("x", "x"), "PRelu node 'n0' has an operand that depends on the input"),
    "zero divisor": (lambda g: g.Div("x", 0.0), "divides by zero"),
    "to integers": (lambda g: g.Cast("x", to=7), "Cast node 'n0' converts to int64"),
    "training": (lambda g: g.Dropout("x", 0.5, True), "training mode"),
    "mask": (lambda g: g.Identity(g.Dropout("x", results=2)[1]), "only its first output"),
    "unknown attribute": (lambda g: g.Relu("x", alpha=0.1), "Relu node 'n0' is not valid.*alpha"),
    "NaN": (lambda g: g.MatMul("x", WEIGHT * np.nan), "MatMul node 'n0'.*NaN"),
    "infinite bias": (lambda g: g.Add("x", np.inf), "NaN or infinity"),
    "NaN bound": (lambda g: g.Clip("x", np.nan, 1.0), "NaN or infinity"),
    "wrong shape": (lambda g: g.MatMul("x", WEIGHT.T), r"\[1, 4\] and \[2, 4\] cannot be multiplied"),
    "index": (lambda g: g.Gather("x", [4], axis=1), "Gather node 'n0' is not valid"),
    "empty": (lambda g: g.Slice("x", [2], [2], [1]), "empty tensor"),
    "undefined": (lambda g: g.Add("x", "nothing"), "'nothing', which nothing defines"),
    "cycle": (lambda g: g.Relu(g.Add("x", "v1.0")), "cycle"),
    "negative variance": (lambda g: g.BatchNormalization("x", *-np.ones((4, 4))), "variance"),
}

ABSURD = {
    "Expand": lambda g: g.Expand("x", [HUGE, 4]),
    "Tile": lambda g: g.Tile("x", [HUGE, 1]),
    "Pad": lambda g: g.Pad("x", [0, 0, 0, HUGE]),
    "ConstantOfShape": lambda g: g.Add("x", g.ConstantOfShape([HUGE, 4])),
    "Range": lambda g: g.Gather("x", g.Range(0, HUGE, 1)),
    "broadcast": lambda g: g.Add(g.Expand("x", [100_000, 1, 4]), np.ones((100_000, 1))),
    "Conv": lambda g: g.Conv(g.Unsqueeze("x", [0]), np.ones((1, 1, 2)), pads=[0, HUGE]),
    "MaxPool": lambda g: g.MaxPool(g.Unsqueeze("x", [0]), kernel_shape=[HUGE], pads=[HUGE, HUGE]),
}


def dense():
    g = Builder([1, 4])
    g.Relu(g.Gemm("x", WEIGHT, [1.0, -1.0]))
    return g.model()


@pytest.mark.parametrize(("spell", "message"), REFUSED.values(), ids=REFUSED)
def test_a_graph_is_refused_by_operator_and_node(spell, message):
    g = Builder([1, 4], opset=20)
    spell(g)
    with pytest.raises(FileFormatError, match=message):
        load(g.model())


@pytest.mark.parametrize("spell", ABSURD.values(), ids=ABSURD)
def test_an_absurd_tensor_is_refused_before_it_is_made(spell):
    g = Builder([1, 4])
    spell(g)
    with pytest.raises(LimitError, match="limit"):
        load(g.model())


@pytest.mark.parametrize(
    ("edit", "error", "message"),
    [
        (lambda m: setattr(m.graph.input[0].type.tensor_type.shape.dim[1], "dim_value", HUGE), LimitError, "limit"),
        (lambda m: m.graph.initializer[0].dims.append(HUGE), LimitError, "declares the shape"),
        (lambda m: m.graph.initializer[0].dims.append(2), FileFormatError, "does not fill"),
        (lambda m: setattr(m.opset_import[0], "version", 6), FileFormatError, "opset 7 or later"),
        (lambda m: setattr(m.opset_import[0], "version", 999), FileFormatError, "upgrade onnx"),
        (lambda m: setattr(m.graph.input[0].type.tensor_type, "elem_type", 7), FileFormatError, "int64, not a float"),
        (lambda m: m.graph.node.append(m.graph.node[0]), FileFormatError, "more than once"),
    ],
)
def test_a_false_declaration_is_refused(edit, error, message):
    edit(model := dense())
    with pytest.raises(error, match=message):
        load(model)


def test_functions_that_stand_for_too_many_nodes_are_refused():
    g = Builder([1, 4])
    g.F40("x", domain="local")
    model = g.model()
    for level in range(1, 41):
        body = [helper.make_node(f"F{level - 1}", [a], [b], domain="local") for a, b in ("ab", "bc")]
        model.functions.append(helper.make_function("local", f"F{level}", ["a"], ["c"], body, model.opset_import))
    with pytest.raises(LimitError, match="functions"):
        load(model)


def test_a_file_cut_anywhere_is_refused(tmp_path):
    content = dense().SerializeToString()
    for length in range(len(content)):
        rewrite(tmp_path / "f.onnx", content[:length])
        with pytest.raises(FileFormatError, match=r"cut short|is empty"):
            load(tmp_path / "f.onnx")


@pytest.mark.filterwarnings("ignore::provenet.ProvenetWarning")
def test_a_changed_byte_gives_a_network_or_a_refusal(tmp_path):
    g = Builder([1, 1, 4])
    g.Gemm(g.Flatten(g.MaxPool(g.Conv("x", np.ones((2, 1, 2)), pads=[1, 0]), kernel_shape=[3]), axis=1), WEIGHT)
    content, rng, refused = g.model().SerializeToString(), np.random.default_rng(0), 0
    for position in range(len(content)):
        changed = bytearray(content)
        changed[position] ^= 1 << rng.integers(8)
        rewrite(tmp_path / "f.onnx", changed)
        try:
            load(tmp_path / "f.onnx")
        except ProvenetError:
            refused += 1
    assert 0 < refused < len(content)


@pytest.mark.parametrize("operator", ["Relu", "Gemm"])
def test_the_self_check_catches_a_rule_that_is_slightly_wrong(monkeypatch, operator):
    rule = trace.RULES[operator]
    monkeypatch.setitem(trace.RULES, operator, lambda node: trace.arithmetic.times(rule(node), 1 + 1e-6))
    with pytest.raises(FileFormatError, match="self-check"):
        load(dense())


@pytest.fixture
def external(tmp_path):
    """A model whose weights lie beside it, and a way to point it elsewhere."""
    path = tmp_path / "model" / "f.onnx"
    path.parent.mkdir()
    onnx.save(dense(), path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    (tmp_path / "outside.bin").write_bytes(path.with_name("weights.bin").read_bytes())

    def with_entry(key="location", value="weights.bin"):
        model = onnx.load(path, load_external_data=False)
        next(entry for entry in model.graph.initializer[0].external_data if entry.key == key).value = value
        path.write_bytes(model.SerializeToString())
        return path

    return with_entry


def test_external_data_is_read_from_the_models_folder(external):
    assert_agrees(load(external()), dense())
    with pytest.raises(FileFormatError, match="load the model by its path"):
        load(onnx.load(external(), load_external_data=False))


def test_external_data_elsewhere_is_refused(external, tmp_path):
    (tmp_path / "model" / "link.bin").symlink_to(tmp_path / "outside.bin")
    for location in ("../outside.bin", str(tmp_path / "outside.bin"), "link.bin"):
        with pytest.raises(FileFormatError, match="outside the model's folder"):
            load(external("location", location))


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [("location", "lost.bin", "missing"), ("offset", "39", "cut short"), ("length", "x", "damaged")],
)
def test_external_data_that_is_not_there_is_refused(external, key, value, message):
    with pytest.raises(FileFormatError, match=message):
        load(external(key, value))


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("f.pt", "torch.onnx"),
        ("f.PTH", "torch.onnx"),
        ("f.pkl", "skl2onnx"),
        ("f.joblib", "skl2onnx"),
        ("f.h5", "tf2onnx"),
        ("f.keras", "tf2onnx"),
        ("f.txt", "must end in .onnx"),
    ],
)
def test_other_formats_are_refused_with_how_to_export(tmp_path, name, advice):
    (tmp_path / name).write_bytes(b"content")
    with pytest.raises(FileFormatError, match=advice):
        load(tmp_path / name)


def test_what_is_no_model_is_refused():
    with pytest.raises(ProvenetError, match="not dict"):
        as_network({"weight": WEIGHT})


def test_arrays_in_an_npz_file_are_a_relu_network(tmp_path):
    np.savez_compressed(tmp_path / "f.npz", W0=WEIGHT, b0=np.ones(4), W1=WEIGHT.T, b1=np.zeros(2, np.float32))
    assert load(tmp_path / "f.npz") == Network.from_arrays([(WEIGHT, np.ones(4)), (WEIGHT.T, None)], "relu")
    content = (tmp_path / "f.npz").read_bytes()
    for length in range(0, len(content), 7):
        rewrite(tmp_path / "f.npz", content[:length])
        with pytest.raises(FileFormatError, match=r"cut short|is empty"):
            load(tmp_path / "f.npz")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"W0": WEIGHT}, "must hold the arrays"),
        ({"W0": WEIGHT, "b0": np.ones(4), "activation": "tanh"}, "no others"),
        ({"W0": WEIGHT, "b0": np.array([1, None, 2, 3])}, "b0 must hold real numbers"),
        ({"W0": WEIGHT, "b0": np.ones(2)}, "needs a bias of shape"),
    ],
)
def test_other_npz_files_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "f.npz", **arrays)
    with pytest.raises(FileFormatError, match=message):
        load(tmp_path / "f.npz")


def test_an_absurd_array_is_refused_before_it_is_made(tmp_path):
    with zipfile.ZipFile(tmp_path / "f.npz", "w") as archive:
        for name in ("W0.npy", "b0.npy"):
            with archive.open(name, "w") as file:
                np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (HUGE,)})
    with pytest.raises(LimitError, match="limit"):
        load(tmp_path / "f.npz")
