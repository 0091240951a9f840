import json
import re
import shlex
from pathlib import Path

import meshio
import numpy as np
import onnxruntime
import pandas as pd
import pytest

import provenet as pn


@pytest.fixture(autouse=True)
def rows(run):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((20, 4)), columns=["speed", r"$\cost$", "c", "d"])
    frame["y"] = np.sqrt(frame.speed)
    frame.to_csv("t.csv", index=False)
    frame.assign(y=np.where(frame.y > 0.7, "fast, very", "=slow")).to_csv("classes.csv", index=False)
    return frame


@pytest.mark.parametrize(
    ("options", "kind", "basis"),
    [
        ("", "lipschitz", "assumed"),
        ("--inputs speed,c,d", "mesh", "proved"),
        ("--inputs speed --tol 0.01", "polyline", "proved"),
        ("--inputs speed --lipschitz 50", "lipschitz", "assumed"),
        ("--method Shallow", "shallow", "proved"),
    ],
)
def test_a_table_becomes_a_file_that_passes_check_and_meets_the_rows(run, rows, options, kind, basis):
    status, out, err = run("build", "t.csv", "--target", "Y", *options.split(), "-o", "f.onnx", "--json")
    assert (status, err) == (0, "")
    summary, network = json.loads(out), pn.load("f.onnx")
    assert summary["network"].keys() >= {"depth", "width", "size"}
    assert (summary["error"]["basis"], network.proof.trace["kind"], network.output_names) == (basis, kind, ("y",))
    assert json.loads(run("check", "f.onnx", "t.csv", "--json").out)["error"] == summary["error"]

    bound = summary["error"]["rounding" if basis == "assumed" else "upper"]
    values = onnxruntime.InferenceSession("f.onnx").run(None, {"input": rows[list(network.input_names)].to_numpy()})[0]
    assert np.abs(values[:, 0] - rows.y).max() <= bound
    rows[rows.columns[::-1]].rename(columns=str.upper).to_csv("points.csv", sep=";", decimal=",", index=False)
    status, out, err = run("eval", "f.onnx", "points.csv", "--json")
    assert (status, err) == (0, "")
    assert np.abs(np.ravel(json.loads(out)["values"]) - rows.y).max() <= bound


def test_an_untidy_file_and_a_data_frame_give_the_same_network(run, rows):
    text = rows.iloc[::-1].to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n\r\n")
    Path("untidy.csv").write_bytes(f"\ufeffRun 7\r\n{text}".encode())
    with pytest.warns(pn.ProvenetWarning, match="skipped row 1"):
        untidy = pn.build("untidy.csv", target="y")
    assert untidy.network.layers == pn.build(Path("t.csv"), target="y").network.layers
    assert untidy.error == pn.build(rows, target="y").error


def test_words_as_targets_give_a_classifier_whose_classes_eval_names(run):
    status, out, _ = run("build", "classes.csv", "--target", "y", "-o", "f.onnx", "--json")
    summary = json.loads(out)
    assert (status, summary["classes"], summary["radius"]["basis"]) == (0, ["=slow", "fast, very"], "proved")
    assert pn.build("classes.csv", target="y").radius.lower == summary["radius"]["lower"]
    assert "gets its class, proved" in run("check", "f.onnx").out
    wanted = pd.read_csv("classes.csv").y.tolist()
    assert json.loads(run("eval", "f.onnx", "classes.csv", "--json").out)["labels"] == wanted
    assert run("eval", "f.onnx", "classes.csv", "-o", "out.csv").status == 0
    assert pd.read_csv("out.csv")["class"].tolist() == [label.replace("=", "'=") for label in wanted]


def test_eval_warns_of_points_outside_the_hull_of_the_rows(run):
    Path("t.csv").write_text("a,b,y\n0,0,1\n1,0,2\n0,1,3\n")
    Path("points.csv").write_text("a,b\n0.5,0.5\n0.9,0.9\n")
    assert run("build", "t.csv", "--target", "y", "-o", "f.onnx").status == 0
    assert re.search("1 of 2 points .* outside the mesh.* row 3", run("eval", "f.onnx", "points.csv").err)


def test_equal_inputs_are_refused_only_where_they_cannot_be_fitted(run):
    Path("t.csv").write_text("x,y\n0,0\n1,1\n2,0\n1,1.1\n2,0\n")
    for method in ("mesh", "lipschitz", "shallow"):
        status, _, err = run("build", "t.csv", "--target", "y", "--method", method)
        assert status == 2
        assert "rows 3 and 5 have the same inputs, but 'y' is 1.0 and 1.1. No" in err
    assert "pieces   2; no continuous function" in run("build", "t.csv", "--target", "y", "--tol", "0.06").out


def test_a_mesh_file_is_built_and_checked(run):
    points = np.array([[0.0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]])
    meshio.Mesh(points, [("triangle", [[0, 1, 2], [1, 3, 2]])], {"u": [0.0, 1, 2, 7]}).write("m.vtu")
    status, out, _ = run("build", "m.vtu", "--target", "u", "-o", "f.onnx", "--plot", "f.png")
    assert (status, run("check", "f.onnx").status) == (0, 0)
    assert "2 triangles" in out
    assert pn.load("f.onnx")([0.75, 0.75]) == pytest.approx(4.25)
    assert "--where does not apply to a mesh" in run("build", "m.vtu", "--target", "u", "--where", "x > 0").err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("t.cvs --target y", "no such file"),
        ("missing.csv", "no such file"),
        ("data/missing --target y", "no such file"),
        ("missing.vtu --target u", "no such file"),
        ("t.csv", "--target; t.csv has 'speed'"),
        ("t.csv --target y --on x=0:1", "--on does not apply to a table"),
        ("t.csv --target y --method mesh --precision float32", "--precision does not apply"),
        ("t.csv --target y --method spline", "one of mesh, lipschitz"),
        ("t.csv --target y --method mesh --tol 0.1", "--tol does not apply to --method mesh"),
        ("t.csv --target y --lipschitz 9 --activation tanh", "--activation does not apply"),
        ("t.csv --target y --method pieces --tol 0.1", "one input and one target"),
        ("t.csv --target y --shape convex", "give --tol"),
        ("t.csv --target y --inputs speed --tol 0", "positive"),
        ("t.csv --target y --inputs speed --tol 1 --shape convex --shape concave", "both convex and concave"),
        ("t.csv --target y --inputs speed --tol 0.001 --shape convex", "works"),
        ("t.csv --target y --lipschitz 0.01", "between rows"),
        ("t.csv --target y --lipschitz -1", "must be 0, or from"),
        ("t.csv --target y --lipschitz nan", "finite"),
        ("t.csv --target y --activation sine", "one of relu"),
        ("classes.csv --target y --lipschitz 1", "does not apply to class labels"),
        ("classes.csv --target y --method mesh", "is not a number"),
        ("x^2 --on x=0:1 --target y", "--target does not apply to a formula"),
        ("x^2 --on x=0:1 --method pieces", "the method for a formula"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(run, arguments, words):
    status, out, err = run("build", *shlex.split(arguments), "-o", "f.onnx")
    assert (status, out, err.count("error:"), Path("f.onnx").exists()) == (2, "", 1, False)
    assert words in err


@pytest.mark.parametrize(
    ("module", "name", "options"),
    [
        ("pieces.fit", "ROWS", {"inputs": "speed", "tol": 1}),
        ("lipschitz.envelopes", "ROWS", {}),
        ("lipschitz.envelopes", "SIZE", {}),
        ("shallow", "RELU_ROWS", {"method": "shallow"}),
        ("triangulation", "SIMPLICES", {"method": "mesh"}),
    ],
)
def test_each_limit_is_enforced(rows, monkeypatch, module, name, options):
    monkeypatch.setattr(f"provenet.construct.tables.{module}.{name}", 19)
    with pytest.raises(pn.LimitError, match="19"):
        pn.build(rows, target="y", **options)


@pytest.mark.parametrize(
    "arguments",
    [
        "t.csv --target y --inputs 2 --tol 0.3",
        "t.csv --target y,d --inputs 2 --method lipschitz",
        "t.csv --target y --inputs 2,1 --method shallow",
        "classes.csv --target y --inputs 2",
        "classes.csv --target y",
    ],
)
def test_plots_keep_names_as_text(run, arguments):
    assert run("build", *arguments.split(), "--plot", "f.svg").status == 0
    assert r"<!-- $\cost$ -->" in Path("f.svg").read_text()


def test_too_few_rows_for_a_mesh_are_interpolated_all_the_same(run, tmp_path):
    (tmp_path / "years.csv").write_text("2018,2019,2020\n1,2,3\n3,4,5\n")
    assert run("build", "years.csv", "--target", "2020", "-o", "f.onnx").status == 0
    assert run("eval", "f.onnx", "years.csv").out.split()[1:] == ["3.0", "5.0"]
