import gzip
import json
import pkgutil
import signal
import struct
from pathlib import Path

import numpy as np
import pytest

import provenet as pn
from provenet.learn.optimisers import Adam

X = np.random.default_rng(0).uniform(0, 100, (120, 2))
QUICK = ("--hidden", "16", "--epochs", "60")


@pytest.fixture(autouse=True)
def tables(run):
    Path("amounts.csv").write_text("a,$b$,y\n" + "".join(f"{a},{b},{abs(a - b)}\n" for a, b in X))
    Path("kinds.csv").write_text("a,b,kind\n" + "".join(f"{a},{b},{'low' if a < b else '=high'}\n" for a, b in X))


def write_idx(name, values):
    content = struct.pack(f">HBB{values.ndim}I", 0, 8, values.ndim, *values.shape) + values.astype("u1").tobytes()
    Path(name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)


def test_regression_from_a_table_to_a_file_that_a_runtime_reads(run):
    status, out, _ = run("train", "amounts.csv", "--target", "y", *QUICK, "-o", "m.onnx", "--plot", "loss.svg")
    assert status == 0 and "measured on 24 rows" in out and "wrote    m.onnx" in out
    assert all(text in Path("loss.svg").read_text() for text in ("held out", "mean squared error", "weights kept"))
    net = pn.load("m.onnx")
    assert (net.input_names, net.output_names, net.certificate) == (("a", "$b$"), ("y",), None)
    session = pytest.importorskip("onnxruntime").InferenceSession("m.onnx")
    (outputs,) = session.run(None, {session.get_inputs()[0].name: X})
    np.testing.assert_allclose(outputs, net(X), atol=1e-11)
    assert np.corrcoef(outputs[:, 0], abs(X[:, 0] - X[:, 1]))[0, 1] > 0.95


def test_classes_as_json(run):
    status, out, _ = run("train", "kinds.csv", "--target", "kind", *QUICK, "-o", "m.safetensors", "--json")
    result = json.loads(out)
    assert status == 0 and result["classes"] == ["=high", "low"] == list(pn.load("m.safetensors").output_names)
    assert result["held_out"]["accuracy"]["basis"] == "measured" and result["held_out"]["accuracy"]["lower"] > 0.9
    assert len(result["history"]["held_out"]) == 61 and result["network"]["width"] == 16


def test_a_table_without_a_header_goes_on_from_a_named_network(run):
    np.savetxt("bare.csv", np.c_[X, abs(X[:, 0] - X[:, 1])], delimiter=",")
    first = json.loads(run("train", "amounts.csv", "--target", "y", *QUICK, "-o", "m.onnx", "--json").out)
    np.savetxt("other.csv", np.c_[X[:, ::-1], abs(X[:, 0] - X[:, 1])], delimiter=",")
    options = ("--target", "3", "--start", "m.onnx", "--epochs", "30", "--test", "other.csv", "-o", "n.onnx", "--json")
    second = json.loads(run("train", "bare.csv", *options).out)
    assert second["history"]["held_out"][0] == pytest.approx(first["held_out"]["rmse"]["upper"] ** 2)
    assert second["rows"]["test"] > 90 and pn.load("n.onnx").output_names == ("y",)


def test_theory_stands_beside_a_linear_model(run):
    options = ("--hidden", "none", "--optimiser", "gd", "--epochs", "9", "--plot", "loss.svg")
    assert (
        "Theorem 10.17 bounds" in run("train", "kinds.csv", "--target", "kind", "--weight-decay", "0.1", *options).out
    )
    assert "bound of Theorem 10.17" in Path("loss.svg").read_text()


def test_idx_labels_are_found_or_named(run):
    write_idx("a-images-idx3-ubyte.gz", X.reshape(120, 1, 2))
    assert "name their IDX file" in run("train", "a-images-idx3-ubyte.gz").err
    write_idx("a-labels-idx1-ubyte", 3 + 4 * (X[:, 0] < X[:, 1]))
    found = run("train", "a-images-idx3-ubyte.gz", *QUICK)
    assert "2 classes ('3', '7')" in found.out
    assert run("train", "a-images-idx3-ubyte.gz", "--target", "a-labels-idx1-ubyte", *QUICK).out == found.out


def fail_at(monkeypatch, step, fault):
    update = Adam.update
    monkeypatch.setattr(Adam, "update", lambda rule, state, g: update(rule, state, fault(g) if state.k == step else g))


def test_ctrl_c_writes_the_best_weights(run, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    fail_at(monkeypatch, 500, interrupt)
    status, out, err = run("train", "amounts.csv", "--target", "y", "-o", "m.onnx", "--json")
    assert status == 130 and "interrupted after 500 steps" in err and json.loads(out)["history"]["steps"] == 500
    assert np.abs(pn.load("m.onnx")(X)[:, 0] - abs(X[:, 0] - X[:, 1])).mean() < 2


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGINT, 130)])
@pytest.mark.parametrize(
    "place", ["learn.optimisers.Adam.update", "workflows.train.entry.named", "formats.model_files.save"]
)
def test_a_signal_loses_nothing_wherever_it_falls(run, monkeypatch, number, status, place):
    real, signals = pkgutil.resolve_name(f"provenet.{place}"), [number]

    def signalled(*arguments):
        if signals:
            signal.raise_signal(signals.pop())
        return real(*arguments)

    monkeypatch.setattr(f"provenet.{place}", signalled)
    assert run("train", "amounts.csv", "--target", "y", *QUICK, "-o", "m.onnx").status == status
    assert pn.load("m.onnx").inputs == 2 and not list(Path().glob(".*"))


def test_no_output_replaces_an_input(run):
    run("train", "amounts.csv", "--target", "y", *QUICK, "-o", "m.onnx")
    write_idx("a-images-idx3-ubyte", X.reshape(120, 1, 2))
    write_idx("a-labels-idx1-ubyte", X[:, 0] < X[:, 1])
    Path("labels.svg").symlink_to("a-labels-idx1-ubyte")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "would replace" in run("train", "amounts.csv", "--target", "y", "--start", "m.onnx", "-o", "./m.onnx").err
    assert "would replace" in run("train", "a-images-idx3-ubyte", "--plot", "labels.svg").err
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


def test_a_header_of_numbers_is_declared(run):
    np.savetxt("waves.csv", np.r_[[[400, 500, 600]], np.c_[X, X[:, 0]]], delimiter=",", fmt="%g")
    for flag, names, rows in (("--header", ("400", "500"), 120), ("--no-header", None, 121)):
        found = json.loads(run("train", "waves.csv", "--target", "3", flag, *QUICK, "-o", "m.onnx", "--json").out)
        assert (pn.load("m.onnx").input_names, found["rows"]["training"] + found["rows"]["held_out"]) == (names, rows)


def test_divergence_leaves_the_old_file_and_rescues_the_best_weights(run, monkeypatch):
    Path("m.onnx").write_text("earlier")
    fail_at(monkeypatch, 500, lambda g: g * np.nan)
    status, out, err = run("train", "amounts.csv", "--target", "y", "-o", "m.onnx")
    assert (status, out) == (2, "") and "diverged at step 501" in err and "m.diverged.onnx" in err
    assert Path("m.onnx").read_text() == "earlier" and pn.load("m.diverged.onnx").inputs == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["amounts.csv"], "has 'a', '$b$', 'y'"),
        (["absent.csv", "--target", "y"], "no such file"),
        (["amounts.csv", "--target", "z"], "no column 'z'"),
        (["amounts.csv", "--target", "y", "--hidden", "64x64"], "whole numbers"),
        (["amounts.csv", "--target", "y", "--hidden", "99999,99999"], "parameters"),
        (["amounts.csv", "--target", "y", "--device", "cuda:99"], "device"),
        (["amounts.csv", "--target", "y", "-o", "m.pt"], ".onnx or .safetensors"),
        (["amounts.csv", "--target", "y", "-o", "absent/m.onnx"], "does not exist"),
        (["amounts.csv", "--target", "y", "--plot", "loss.gif"], ".png"),
        (["amounts.csv", "--target", "y", "--optimiser", "sgd", "--step", "100", "-o", "m.onnx"], "too large"),
    ],
)
def test_bad_input_gets_one_message(run, arguments, message):
    status, out, err = run("train", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err
    assert not list(Path().glob("*.onnx"))
