import json
import subprocess
import sys

import flint
import numpy as np
import onnx
import pytest
import safetensors.numpy
from checker.networks.forgery import Forgery, pack, status_of

import provenet as pn
from provenet.checker.__main__ import main
from provenet.checker.files import parse_safetensors
from provenet.checker.networks.saved import read_saved


def test_the_command_prints_the_whole_claim(built, tmp_path):
    file = built("float32")
    (tmp_path / "f.onnx").write_bytes(file.content())
    done = subprocess.run(
        [sys.executable, "-m", "provenet.checker", tmp_path / "f.onnx"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    for part in (
        "f = sin(x)*y",
        "x in [0.0, 3.0], y in [-1.0, 1.0]",
        "float32",
        repr(file.certificate["upper"]),
        "IEEE",
    ):
        assert part in done.stdout


def test_exit_statuses(built, tmp_path, capsys):
    file, path = built("square"), tmp_path / "f.onnx"
    assert main([str(path)]) == 2
    file.set_formula("x^2 + 1")
    path.write_bytes(file.content())
    assert main([str(path)]) == 1
    assert "at the witness is above" in capsys.readouterr().err


def test_flint_is_left_as_it_was(built):
    content, before = built("spline").content(), (flint.ctx.prec, flint.ctx.cap)
    assert status_of(content)[0] == 0 and (flint.ctx.prec, flint.ctx.cap) == before


def test_a_limit_is_claimed_only_where_it_is_proved(built):
    assert "value or a limit" in status_of(built("limit").content())[1]


CLAIMS = [
    (["format"], 4, 2),
    (["trace", "version"], 3, 2),
    (["trace", "kind"], ["fit"], 2),
    (["certificate"], None, 2),
    (["evidence"], None, 2),
    (["evidence"], {"missing": "no reason"}, 2),
    (["evidence"], {"packed": "not base64"}, 1),
    (["evidence"], {"packed": pack(b"{}")[:-4]}, 1),
    (["evidence"], {"packed": pack(b"[" * 100_000)}, 1),
    (["evidence"], {"packed": pack(b'{"trees": {}, "trees": {}}')}, 1),
    (["precision"], "float32", 1),
    (["input_names"], ["y", "x"], 1),
    (["output_names"], ["g"], 1),
    (["certificate", "basis"], "measured", 1),
    (["certificate", "quantity"], "sup |network - f|, where f = x", 1),
    (["certificate", "upper"], float("inf"), 1),
    (["certificate", "upper"], True, 1),
    (["certificate", "witness"], [9, 9], 1),
    (["certificate", "domain", "lower"], [3, 1], 1),
    (["trace", "errors"], [[1, 1, 1]], 1),
    (["trace", "side"], "both", 1),
    (["trace", "where"], ["x > 0"], 1),
    (["trace", "shapes"], [[0, 0, 1, 1]], 1),
]


@pytest.mark.parametrize(("path", "value", "status"), CLAIMS, ids=range(len(CLAIMS)))
def test_a_claim_that_is_malformed_or_not_covered(built, path, value, status):
    holder = (file := built("product")).entries
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    assert file.status() == status


def test_oversized_evidence_is_refused_before_it_is_worked_through(built):
    file = built("square")
    file.evidence["groups"][0]["tables"] *= 20_000
    assert "far more knots" in status_of(file.content())[1]
    file.evidence["steps"] *= 10_001
    assert "more than 10,000 steps" in status_of(file.content())[1]
    file.entries["evidence"] = {"packed": pack(b" " * (64 * 2**20 + 1))}
    assert "unpacks to more" in status_of(file.content())[1]


def attribute(node, name):
    return next(entry for entry in node.attribute if entry.name == name)


GRAPHS = {
    "alpha": lambda m: setattr(attribute(m.graph.node[0], "alpha"), "f", 2.0),
    "transposed": lambda m: m.graph.node[0].attribute.append(onnx.helper.make_attribute("transA", 1)),
    "operator": lambda m: setattr(m.graph.node[1], "op_type", "Abs"),
    "domain": lambda m: setattr(m.graph.node[1], "domain", "other"),
    "wiring": lambda m: m.graph.node[2].input.__setitem__(0, m.graph.node[0].output[0]),
    "output": lambda m: setattr(m.graph.output[0], "name", m.graph.node[0].output[0]),
    "weight as input": lambda m: m.graph.input.add(name=m.graph.initializer[0].name),
    "two tensors": lambda m: m.graph.initializer.append(m.graph.initializer[0]),
    "type": lambda m: setattr(m.graph.input[0].type.tensor_type, "elem_type", onnx.TensorProto.FLOAT),
    "opset": lambda m: setattr(m.opset_import[0], "version", 9),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_another_graph_is_not_judged(built, name):
    GRAPHS[name]((file := built("square")).model)
    assert file.status() == 2


@pytest.mark.parametrize("operator", ["Gather", "Div"])
def test_both_formats_are_read_as_onnxruntime_runs_them(operator, tmp_path):
    source, options, points = (
        "exp(-x^2)",
        {"on": ["x=0:6"], "precision": "float32-io", "activation": "isru"},
        [0.25, 5.5],
    )
    if operator == "Gather":  # A rough table gives layers that are wide and sparse.
        rows = np.c_[np.arange(1100), np.random.default_rng(0).normal(size=1100) * 1e3]
        np.savetxt(source := str(tmp_path / "t.csv"), rows, delimiter=",", header="x,y", comments="")
        options = {"target": "y"}
    result = pn.build(source, tol=1e-6 if operator == "Gather" else 1e-2, **options)
    for suffix in ("onnx", "safetensors"):
        pn.save(result, tmp_path / f"f.{suffix}")
    file = Forgery((tmp_path / "f.onnx").read_bytes())
    assert operator in {node.op_type for node in file.model.graph.node}
    expected = file.run(np.array(points, np.float32 if "precision" in options else float)[:, None])[:, 0]
    for suffix in ("onnx", "safetensors"):
        network = read_saved((tmp_path / f"f.{suffix}").read_bytes()).network
        assert [float(network.at([x])[0].low) for x in points] == pytest.approx(expected, rel=1e-6)


def test_the_native_file_passes_and_its_edits_do_not(tmp_path):
    pn.save(
        pn.build("x*y", ["x=0:1", "y=0:1"], 1e-2, method="compile", precision="float32"), tmp_path / "f.safetensors"
    )
    content = (tmp_path / "f.safetensors").read_bytes()
    tensors, metadata = parse_safetensors(content)
    assert status_of(content)[0] == 0 and status_of(content[:-1])[0] == 2
    layers = json.loads(metadata["provenet.layers"])
    for more, entries, status in [
        ({"layer0.bias": tensors["layer0.bias"] + 0.25}, {}, 1),
        ({"layer0.bias": tensors["layer0.bias"] + 1e-12}, {}, 2),
        ({"layer0.identity": np.array([0])}, {}, 1),
        ({"spare": np.zeros(1)}, {}, 2),
        ({}, {"provenet.arithmetic": '"float64"'}, 2),
        ({}, {"provenet.layers": json.dumps([layers[0] | {"kernel": 1}, *layers[1:]])}, 2),
    ]:
        assert status_of(safetensors.numpy.save(tensors | more, metadata | entries))[0] == status
