"""VNN-LIB 2.0: its command line and its result, several networks and tensors, and the lists of VNN-COMP 2026."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import provenet as pn
from provenet.core.verdict import Verdict
from provenet.formats.vnnlib.read import parse_vnnlib
from provenet.formats.vnnlib.results import recorded_verdict, standard_text, verdict_record

BOX = "(assert (<= -1 X[0, 0] 1)) (assert (<= -1 X[0, 1] 1))"
F = "(declare-network f (declare-input X real [1, 2]) (declare-output Y real [1, 1]))"
G = "(declare-network g {} (declare-input U real [2]) (declare-output V real [1]))"
SAME_INPUT = "(assert (== U[0] X[0, 0])) (assert (== X[0, 1] U[1]))"
SEVERAL = """(declare-network m (declare-input A float32 [2, 3]) (declare-input W float32 [3] initialized)
    (declare-input B float32 [1]) (declare-hidden H float32 [2, 3] "scaled (a)") (declare-output Y float32 [3, 2])
    (declare-output Z float32 [1]))"""
SEVERAL_BOX = "(assert (<= 0 B[0] 1))" + "".join(f"(assert (<= 0 A[{i // 3}, {i % 3}] 1))" for i in range(6))


def save(path, nodes, inputs, outputs, **weights):
    ends = [
        [helper.make_tensor_value_info(k, TensorProto.FLOAT, v) for k, v in side.items()] for side in (inputs, outputs)
    ]
    tensors = [numpy_helper.from_array(np.array(value, np.float32), name) for name, value in weights.items()]
    graph = helper.make_graph([helper.make_node(*node) for node in nodes], "g", *ends, tensors)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)


@pytest.fixture(autouse=True)
def _models(run):
    nodes = [("MatMul", ["x", "a"], ["z"]), ("Relu", ["z"], ["h"]), ("MatMul", ["h", "b"], ["y"])]
    for name, weight in (("f.onnx", 1), ("g.onnx", 1.25)):
        save(name, nodes, {"x": ["n", 2]}, {"y": ["n", 1]}, a=[[1, 1], [1, -1]], b=[[1], [weight]])
    nodes = [("Mul", ["a", "w"], ["scaled (a)"]), ("Transpose", ["scaled (a)"], ["y"]), ("Neg", ["b"], ["z"])]
    save("m.onnx", nodes, {"a": [2, 3], "w": [3], "b": [1]}, {"y": None, "z": [1]}, w=[1, 2, 4])


def query(*parts):
    Path("q.vnnlib").write_text("(vnnlib-version <2.0>)\n" + "\n".join(parts))
    return "q.vnnlib"


def tensors_in(text):
    verdict, *lines = text.splitlines()
    found = {}
    while lines:
        name, _, shape = lines.pop(0).split()
        shape = json.loads(shape)
        found[name] = np.array([Fraction(lines.pop(0)) for _ in range(int(np.prod(shape)))]).reshape(shape)
    assert verdict == "sat"
    return found


def runtime(path, **inputs):
    return onnxruntime.InferenceSession(path).run(None, {k: v.astype(np.float32) for k, v in inputs.items()})


def test_the_standards_command_prints_the_verdict_alone(run):
    status, out, err = run("verify", query(F, BOX, "(assert (> Y[0, 0] 3))"), "--network", "f=f.onnx", "--timeout", 30)
    assert (status, out) == (0, "unsat\n") and "float32" in err
    assert standard_text(Verdict(result="timeout")) == "timed-out\n"


def test_two_networks_on_one_input(run):
    """g - f is a quarter of relu(x0 - x1), so at most 0.5."""
    networks = ("--network", "f=f.onnx", "--network", "g=g.onnx")
    start = (F, G.format("(isomorphic-to f)"), BOX, SAME_INPUT)
    assert run("verify", query(*start, "(assert (> V[0] (+ Y[0, 0] 0.51)))"), *networks).out == "unsat\n"
    out = run("verify", query(*start, "(assert (> V[0] (+ Y[0, 0] 0.49)))"), *networks, "--result", "r.txt").out
    found = tensors_in(out)
    assert list(found) == ["X", "Y", "U", "V"] and (found["X"] == found["U"]).all() and Path("r.txt").read_text() == out
    assert runtime("g.onnx", x=found["X"])[0] - runtime("f.onnx", x=found["X"])[0] > 0.49


@pytest.mark.parametrize(("varied", "result"), [(0, "unsat"), (1, "sat")])
def test_monotonicity_with_bounds_that_are_inherited(varied, result):
    fixed = 1 - varied
    relations = f"(assert (== U[{fixed}] X[0, {fixed}])) (assert (<= -1 U[{varied}] X[0, {varied}]))"
    path = query(F, G.format("(equal-to f)"), BOX, relations, "(assert (< Y[0, 0] (- V[0] 0.01)))")
    verdict = pn.verify("f.onnx", path, timeout=120)
    assert verdict.result == result
    if result == "sat":
        x, u = (np.array([verdict.assignment[name]]) for name in "XU")
        assert u[0, 0] == x[0, 0] and u[0, 1] <= x[0, 1] and runtime("f.onnx", x=x)[0] < runtime("f.onnx", x=u)[0]
        assert recorded_verdict(json.loads(json.dumps(verdict_record(verdict)))) == verdict


def test_inputs_are_one_variable_only_if_equal_in_every_case():
    start = F + G.format("") + BOX + "(assert (<= -1 U[0] 1)) (assert (<= -1 U[1] 1))"
    assert parse_vnnlib(start + SAME_INPUT).variables == (0, 1, 0, 1)
    for relation in ("(<= U[0] X[0, 0])", "(== U[0] (* 2 X[0, 0]))", "(or (== U[0] X[0, 0]) (> V[0] 0))"):
        assert parse_vnnlib(f"{start}(assert {relation})").variables == (0, 1, 2, 3)
    assert parse_vnnlib(start + SAME_INPUT + "(assert (< U[0] X[0, 0]))").cases == ()


def test_a_sum_of_equal_inputs_narrows_the_box():
    """For x0 <= -0.5, f is at most 0.5. On the whole box it reaches 2."""
    text = F + G.format("(equal-to f)") + BOX + SAME_INPUT + "(assert (<= (+ U[0] X[0, 0]) -1)) (assert (> V[0] 0.6))"
    assert parse_vnnlib(text).cases[0].upper == (-0.5, 1)
    assert pn.verify("f.onnx", text).result == "unsat"


def test_inherited_bounds_are_shifted():
    names = "".join(f"(declare-const {name} Real)" for name in ("X_0", "X_1", "X_2", "Y_0"))
    relations = (
        "(assert (<= 0 X_0 1)) (assert (<= -0.25 (- X_1 X_0) 0.5)) (assert (<= (* 2 X_1) (* 2 X_2) (+ X_1 X_1 2)))"
    )
    (case,) = parse_vnnlib(names + relations).cases
    assert (case.lower, case.upper) == ((0, -0.25, -0.25), (1, 1.5, 2.5))


def test_several_tensors_a_default_and_a_hidden_one(run):
    wanted = "(assert (> H[0, 2] 3.5)) (assert (> Y[1, 1] 1.5)) (assert (< Z[0] -0.5))"
    found = tensors_in(run("verify", query(SEVERAL, SEVERAL_BOX, wanted), "--network", "m=m.onnx").out)
    y, z = runtime("m.onnx", a=found["A"], b=found["B"])
    assert list(found) == ["A", "W", "B", "H", "Y", "Z"] and found["W"].tolist() == [1, 2, 4]
    assert y[2, 0] > 3.5 and y[1, 1] > 1.5 and z < -0.5
    assert np.allclose(found["H"].astype(float), y.T) and np.allclose(found["Y"].astype(float), y)
    assert "A[1, 2] = " in run("verify", "m.onnx", "q.vnnlib").out
    assert (
        run("verify", query(SEVERAL, SEVERAL_BOX, "(assert (> Y[1, 0] 2.1))"), "--network", "m=m.onnx").out == "unsat\n"
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Y float32 [3, 2]", "Y float32 [2, 3]", "in the model it has [3, 2]"),
        ("H float32 [2, 3]", "H float32 [6]", "in the model it has [2, 3]"),
        ("(declare-output Z float32 [1])", "", "1 output tensor, but its model has 2"),
        ("[3] initialized", "[4] initialized", "with a default value"),
        ("scaled (a)", "other", "computes no tensor 'other'"),
        ("Z float32 [1]", 'Z float32 [1] "y"', "in the model's order"),
    ],
)
def test_declarations_must_be_the_models(run, old, new, message):
    status, out, err = run("verify", query(SEVERAL.replace(old, new), SEVERAL_BOX), "--network", "m=m.onnx")
    assert (status, out) == (2, "") and message in err


def test_channels_last_is_not_taken_for_channels_first():
    save("c.onnx", [("Relu", ["x"], ["y"])], {"x": [1, 2, 3]}, {"y": [1, 2, 3]})
    box = "".join(f"(assert (== X[0, {i // 2}, {i % 2}] 0))" for i in range(6))
    with pytest.raises(pn.ProvenetError, match=r"X is declared with the shape \[1, 3, 2\]"):
        pn.verify(
            "c.onnx", query("(declare-network f (declare-input X real [1, 3, 2]) (declare-output Y real [2, 3]))", box)
        )


@pytest.mark.parametrize(
    ("relation", "arguments", "message"),
    [
        ("", "q.vnnlib --network f=f.onnx", "no model is given for the network 'g'"),
        ("", "q.vnnlib --network f=f.onnx --network h=g.onnx", "declares no network 'h'"),
        ("", "f.onnx q.vnnlib", "by its name"),
        ("", "q.vnnlib --network f.onnx", "a name and a file"),
        ("", "q.vnnlib --network f=f.onnx --network f=g.onnx", "twice"),
        ("", "f.onnx q.vnnlib --network f=f.onnx", "only the property"),
        ("(equal-to f)", "q.vnnlib --network f=f.onnx --network g=g.onnx", "is given another model"),
    ],
)
def test_models_must_be_those_declared(run, relation, arguments, message):
    query(F, G.format(relation), BOX, SAME_INPUT)
    status, out, err = run("verify", *arguments.split())
    assert (status, out) == (2, "") and message in err


def test_a_list_with_named_networks(run):
    query(F, G.format(""), BOX, SAME_INPUT, "(assert (> V[0] (+ Y[0, 0] 0.1)))")
    rows = [f"\"[('f', 'f.onnx'), ('g', '{name}.onnx')]\",./q.vnnlib,100" for name in ("g", "f", "gone")]
    Path("list.csv").write_text("\n".join(rows))
    status, out, _ = run("verify", "list.csv", "--json", "-o", "out.csv")
    assert status == 2 and [row["result"] for row in json.loads(out)["instances"]] == ["sat", "unsat", "unknown"]
    pairs = [({"f": "f.onnx", "g": pn.load(name).exact()}, "q.vnnlib") for name in ("g.onnx", "f.onnx")]
    assert [verdict.result for verdict in pn.verify_all(pairs)] == ["sat", "unsat"]
