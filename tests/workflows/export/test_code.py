"""What `export` states of built networks and of trained models, and what it refuses."""

from dataclasses import replace

import mpmath
import numpy as np
import onnxruntime
import pandas
import pytest
from exporters.compiled import FAST, Library, needs_gcc, points_in, random_network, share_used, truth
from onnx import TensorProto, helper, numpy_helper

import provenet as pn
from provenet.construct import interpolate_mesh

pytestmark = needs_gcc


@pytest.fixture(scope="module")
def compiled():
    return pn.build("sin(x)*y", on={"x": (0.1, 3), "y": (-1, 1)}, tol=1e-4)


@pytest.mark.parametrize("precision", [None, "float64", "float32-io", "int32"])
def test_a_compiled_network_keeps_its_error_against_the_formula(tmp_path, compiled, precision):
    pn.save(compiled, tmp_path / "f.onnx")
    exported = pn.export(tmp_path / "f.onnx", tmp_path / "f.c", precision=precision)
    assert exported.precision == (precision or "float32") and exported.error.basis == "proved"
    assert exported.error.upper <= (1 if precision == "float64" else 1.3) * compiled.error.upper
    assert exported.error.domain.lower[0] >= compiled.error.domain.lower[0]
    library = Library(exported)
    x = points_in(exported.error.domain, 300, library.dtype)
    assert 0.3 < share_used(exported, library.many(x), truth(lambda x, y: mpmath.sin(x) * y, x)) <= 1
    header = exported.files[1].read_text()
    assert "sin(x)*y" in header and "y in [-1, 1]" in header and "IEEE 754" in header


def test_a_box_may_be_narrowed_and_not_widened(tmp_path, compiled):
    library = Library(pn.export(compiled, tmp_path / "f.c", on=["x=1:2", "y=0:1"]))
    assert abs(library.each([[3, 1]]).item() - np.sin(2)) < 2e-4
    with pytest.raises(pn.ProvenetError, match="goes beyond y in"):
        pn.export(compiled, tmp_path / "f.c", on=["x=1:2", "y=0:2"])


def test_a_claim_that_does_not_follow_is_not_passed_on(tmp_path, compiled):
    proof = compiled.network.proof
    boast = replace(proof, certificate=replace(proof.certificate, upper=1e-9))
    pn.save(replace(compiled.network, proof=boast), tmp_path / "f.onnx")
    with pytest.warns(pn.ProvenetWarning, match="set aside"):
        exported = pn.export(tmp_path / "f.onnx", tmp_path / "f.c")
    assert "model" in exported.error.quantity and "sin" not in exported.files[1].read_text()


def test_a_fit_to_a_table_is_proved_only_with_its_table(tmp_path):
    x = np.linspace(0.1, 2.3, 60)
    table = pandas.DataFrame({"t": x, "v": np.exp(x)})
    pn.save(pn.build(table, target="v", tol=0.01), tmp_path / "f.onnx")
    assert pn.export(tmp_path / "f.onnx", tmp_path / "f.c").error.basis == "assumed"
    assert "assumed" in (tmp_path / "f.h").read_text()
    exported = pn.export(tmp_path / "f.onnx", tmp_path / "f.c", table=table)
    assert exported.error.basis == exported.between.basis == "proved"
    library, between = Library(exported), np.linspace(0.1, 2.3, 999)
    assert exported.error.lower <= abs(library.many(x[:, None])[:, 0] - table.v).max() <= exported.error.upper < 0.01001
    assert abs(library.many(between[:, None])[:, 0] - np.interp(between, x, table.v)).max() <= exported.between.upper
    with pytest.raises(pn.CheckError):
        pn.export(tmp_path / "f.onnx", tmp_path / "f.c", table=table.assign(v=table.v + 1))


def test_a_mesh_computes_in_doubles_behind_float_arguments(tmp_path):
    points = np.array([[0, 0], [1, 0], [0, 1], [1, 1], [0.375, 0.625]])
    network = interpolate_mesh(points, [[0, 1, 4], [1, 3, 4], [3, 2, 4], [2, 0, 4]], points @ [3, -2] + 1)
    exported = pn.export(network, tmp_path / "f.c")
    x = points_in(exported.error.domain, 100)
    assert share_used(exported, Library(exported).many(x), truth(lambda x, y: 3 * x - 2 * y + 1, x)) <= 1
    assert exported.error.upper < 1e-3


def trained_model(ending):
    layers, nodes, constants = random_network([6, 24, 24, 3], "relu").layers, [], []
    for k, (layer, operator) in enumerate(zip(layers, ("Relu", "Tanh", ending), strict=True)):
        arrays = {f"w{k}": layer.weight.to_dense().T, f"b{k}": layer.bias}
        constants += [numpy_helper.from_array(each.astype(np.float32), name) for name, each in arrays.items()]
        nodes.append(helper.make_node("Gemm", [f"h{k}", *arrays], [f"z{k}"]))
        nodes.append(helper.make_node(operator, [f"z{k}"], [f"h{k + 1}"]))
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, n])] for name, n in (("h0", 6), ("h3", 3))]
    graph = helper.make_graph(nodes, "trained", *ends, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


@pytest.mark.parametrize("precision", ["float32", "float64", "int32"])
def test_a_trained_model_is_matched_as_it_runs(tmp_path, precision):
    """In float64 the distance is all the model's own rounding."""
    model = trained_model("Identity")
    exported = pn.export(model, tmp_path / "f.c", on=(-1, 1), precision=precision)
    x = points_in(exported.error.domain, 500)
    (theirs,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"h0": x.astype(np.float32)})
    worst = abs(Library(exported, FAST).many(x) - theirs).max()
    assert worst <= exported.error.upper <= 1000 * worst
    assert "float32" in exported.error.quantity and any("tanh" in text for text in exported.error.assumptions)


def test_a_final_softmax_is_left_out_only_on_request(tmp_path):
    with pytest.raises(pn.ProvenetError, match='outputs="logits"'):
        pn.export(trained_model("Softmax"), tmp_path / "f.c", on=(-1, 1))
    exported = pn.export(trained_model("Softmax"), tmp_path / "f.c", on=(-1, 1), outputs="logits")
    assert "logits" in exported.files[1].read_text()
    x = points_in(exported.error.domain, 20)
    assert abs(Library(exported).many(x) - pn.load(trained_model("Identity"))(x)).max() <= exported.error.upper


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("f.c", {"on": None}, "give one"),
        ("f.cpp", {}, "must end in"),
        ("f.c", {"precision": "int8"}, "one of float32"),
        ("f.c", {"precision": "int32", "gradient": True}, "gradient"),
        ("f.c", {"form": "table"}, "piecewise-linear network of one input"),
        ("f.csv", {}, "has one input"),
        ("f.lp", {"gradient": True}, "about C code"),
        ("missing/f.c", {}, "does not exist"),
    ],
)
def test_refusals_say_why_and_write_nothing(tmp_path, name, options, words):
    with pytest.raises(pn.ProvenetError, match=words):
        pn.export(random_network([2, 3, 1], "relu"), tmp_path / name, **{"on": (0, 1), **options})
    assert not list(tmp_path.iterdir())


def test_a_header_of_the_user_is_not_replaced(tmp_path, compiled):
    (tmp_path / "f.h").write_text("void mine(void);\n")
    with pytest.raises(pn.FileFormatError, match="did not write it"):
        pn.export(compiled, tmp_path / "f.c")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["void mine(void);\n"]
