"""Saved files carry evidence that the checker accepts alone, and `check` says who has checked them."""

import base64
import json
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

import provenet as pn
from provenet.blocks import sawtooth
from provenet.checker import CannotJudge, Rejected, check_network
from provenet.evidence.trees import Grower, NoTree
from provenet.fit.proof.partition import CutTree

TESTS = Path(__file__).parents[1]
BOTH = "the independent checker and the library"
PLANE = ["x=1:2", "y=-1:1"]


def entries(path):
    return {entry.key.removeprefix("provenet."): json.loads(entry.value) for entry in onnx.load(path).metadata_props}


def with_evidence(path, entry):
    model = onnx.load(path)
    next(each for each in model.metadata_props if each.key == "provenet.evidence").value = json.dumps(entry)
    onnx.save(model, path)


@pytest.mark.parametrize(
    ("formula", "on", "options"),
    [
        ("(x - 1)^2*y + (x - 2)^2 + max(x, y) + pi*abs(y - 1/3)", PLANE, {}),
        ("r = hypot(x, y, 1); r; sin(30*y)", PLANE, {"precision": "float32"}),
        ("where(x > 0, y^3 - y, 7)", PLANE, {"tol": 1e-9, "side": "above"}),
        ("exp(x)", "x=1:2", {"tol": None, "rtol": 1e-2, "shape": "convex", "precision": "float32-io"}),
        ("x^2*y/z^3", ["x=1:5", "y=1:5", "z=1:5"], {"tol": 0.1}),
        ("sqrt(x^2 + z^2 - 2*x*z*cos(y))", [*PLANE, "z=1:2"], {"tol": 1e-2}),
        ("sin(y)/y; y/(exp(y) - 1); log(x)/(x - 1)", PLANE, {}),
    ],
)
def test_a_compiled_file_passes_the_checker_alone(formula, on, options, tmp_path):
    built = pn.build(formula, on, method="compile", **{"tol": 1e-3} | options)
    pn.save(built, path := tmp_path / "f.onnx")
    assert not check_network(path.read_bytes()).unchecked


@pytest.mark.parametrize(
    ("formula", "on", "options"),
    [("sin(y)/y + x", PLANE, {"method": "fit"}), ("x = y + y^3", "x=1:2", {"solve": "y=0:2"})],
)
def test_a_fit_passes_the_checker_alone(formula, on, options, tmp_path):
    pn.save(pn.build(formula, on, 0.05, **options), path := tmp_path / "f.onnx")
    assert not check_network(path.read_bytes()).unchecked


def test_a_polyline_of_format_1_needs_no_evidence():
    path = TESTS / "construct" / "tables" / "saved" / "polyline.safetensors"
    assert pn.check(path).checked_by == f"{BOTH}; the fewest pieces by the library alone"


def test_a_fit_to_a_grid_keeps_its_evidence_when_it_is_saved_again_without_the_table(tmp_path):
    x, y = (axis.ravel() for axis in np.meshgrid(np.linspace(0, 1, 5), np.linspace(1, 2, 4)))
    np.savetxt(table := tmp_path / "t.csv", np.c_[x, y, np.exp(x) * y], delimiter=",", header="x,y,z", comments="")
    pn.save(pn.build(table, target="z", tol=0.05), first := tmp_path / "a.onnx")
    pn.save(pn.load(first), second := tmp_path / "b.onnx")
    assert pn.check(second, table).checked_by == BOTH


def test_evidence_is_the_same_each_time_and_survives_another_format(tmp_path):
    built = pn.build("exp(x*y)", PLANE, 1e-2)
    pn.save(built, first := tmp_path / "a.onnx")
    pn.save(built, second := tmp_path / "b.onnx")
    pn.save(pn.load(first), native := tmp_path / "c.safetensors")
    assert first.read_bytes() == second.read_bytes()
    assert pn.check(first).checked_by == pn.check(native).checked_by == BOTH


@pytest.mark.parametrize(
    ("name", "version"),
    [
        ("evidence/saved/compiled_format1.onnx", 1),
        ("evidence/saved/compiled_format2.onnx", 2),
        ("compiler/saved/quartic_and_offset.safetensors", None),
    ],
)
def test_an_old_file_is_migrated(name, version, tmp_path):
    path = TESTS / name
    assert version is None or entries(path)["format"] == version
    with pytest.raises(CannotJudge):
        check_network(path.read_bytes())
    assert pn.check(path).checked_by == f"{BOTH}, on evidence that was derived now"
    pn.save(pn.load(path), renewed := tmp_path / "f.onnx")
    check_network(renewed.read_bytes())
    assert pn.check(renewed) == pn.check(path)


def test_spoilt_evidence_is_rejected_alone_but_fails_no_true_claim(tmp_path):
    pn.save(pn.build("x*y", PLANE, 1e-2), path := tmp_path / "f.onnx")
    evidence = json.loads(zlib.decompress(base64.b64decode(entries(path)["evidence"]["packed"])))
    evidence["steps"][0]["folds"][0].pop()
    with_evidence(path, {"packed": base64.b64encode(zlib.compress(json.dumps(evidence).encode())).decode()})
    with pytest.raises(Rejected):
        check_network(path.read_bytes())
    assert "derived now" in pn.check(path).checked_by


@pytest.mark.parametrize(("formula", "reason"), [("x^x", "limit"), ("where(x > y, x*y, y^2)", "joined")])
def test_what_the_checker_cannot_judge_is_checked_by_the_library(formula, reason, tmp_path):
    pn.save(pn.build(formula, ["x=0:1", "y=0:1"], 0.1, method="compile"), path := tmp_path / "f.onnx")
    with pytest.raises(CannotJudge, match=reason):
        check_network(path.read_bytes())
    assert pn.check(path).checked_by.startswith("the library alone") and reason in pn.check(path).checked_by


def test_a_fault_of_the_builder_no_longer_passes_check(monkeypatch, tmp_path):
    real = sawtooth.square_error
    monkeypatch.setattr(sawtooth, "square_error", lambda *arguments: real(*arguments) / 2)
    network = pn.build("x^2", "x=0:1", 1e-2).network
    with pytest.raises(pn.CheckError, match="independent checker refutes"):
        pn.check(network)
    # Without the witness that gives it away, the claim is at least not confirmed.
    hidden = replace(network.proof, certificate=replace(network.certificate, lower=0.0, witness=(0.0,)))
    pn.save(replace(network, proof=hidden), path := tmp_path / "f.onnx")
    assert "did not confirm" in pn.check(path).checked_by


def test_a_tree_is_grown_where_it_is_needed_and_within_a_budget():
    grower, box = Grower(), (np.array([[-1.0, 0.0]]), np.array([[2.0, 1.0]]))
    seen = []

    def narrow_in_x(lower, upper):
        seen.append((lower, upper))
        return 0.3 - (upper - lower)[:, 0]

    grower("x", *box, narrow_in_x)
    seen.clear()
    Grower(grower.trees)("x", *box, narrow_in_x)
    ((lower, upper),) = seen
    assert len(lower) == 12 and (upper - lower)[:, 0].sum() == 3 and ((upper - lower)[:, 1] == 1).all()
    with pytest.raises(NoTree, match="never"):
        grower("never", *box, lambda lower, upper: -np.ones(len(lower)))


def test_a_tree_is_grown_past_a_cut_that_does_harm_at_first():
    def worse_before_better(lower, upper):
        width = (upper - lower)[:, 0]
        return np.select([width > 0.6, width > 0.3], [-1.0, -2.0], 1.0)

    grower = Grower()
    grower("x", np.zeros((1, 2)), np.ones((1, 2)), worse_before_better)
    assert len(CutTree(np.zeros((1, 2)), np.ones((1, 2))).leaves(grower.trees["x"])["node"]) <= 16
