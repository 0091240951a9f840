"""The writer and the independent checker together."""

from pathlib import Path

import numpy as np
import pytest
from analyze.evidence.chains import CHAINS, declarations, dense, on_cube, run, save_chain
from safetensors.numpy import load_file

import provenet as pn
from provenet import checker
from provenet.formats.unsat_proof import RowKind, Split

SAVED = Path(__file__).with_name("saved")


def checked(model, text, **options):
    """The tensors of the proof, which has passed the checker."""
    prop, proof = model.with_suffix(".vnnlib"), model.with_suffix(".proof")
    prop.write_text(text)
    verdict = pn.verify(model, prop, proof=proof, timeout=600, **options)
    assert verdict.result == "unsat"
    claim = str(checker.check_unsat(model, prop, proof))
    assert ("exact only" in claim) == (options.get("arithmetic") == "exact")
    return load_file(proof)


def attained(model, row):
    """A large value of row . outputs on the cube, and a tenth of that function's range."""
    network, rng = pn.load(model), np.random.default_rng(0)
    points = rng.uniform(-0.9, 1.1, (200, network.inputs))
    spread = np.ptp(network(points) @ row)
    for _ in range(150):
        moved = np.clip(points + rng.normal(size=points.shape) * (rng.random(points.shape) < 0.2), -0.9, 1.1)
        points = np.where((network(moved) @ row >= network(points) @ row)[:, None], moved, points)
    return float(run(model, points[[(network(points) @ row).argmax()]])[0] @ row), float(spread) / 10


@pytest.mark.parametrize("name", CHAINS)
def test_a_true_property_gets_a_proof_that_fits_no_false_one(name, tmp_path):
    model = save_chain(tmp_path / "f.onnx", *CHAINS[name])
    inputs, (top, step) = pn.load(model).inputs, attained(model, [1, -0.5, 0])
    text = on_cube(inputs, 3, "(or (and (> Y_2 -99) (>= (- Y_0 (/ Y_1 2)) %r) (< Y_1 99)) (>= (* 3 Y_2) 999))")
    checked(model, text % (top + 4 * step), arithmetic="exact")
    checked(model, text % (top + 4 * step))
    (false := tmp_path / "false.vnnlib").write_text(text % (top - step / 100))
    with pytest.raises(checker.Rejected):
        checker.check_unsat(model, false, model.with_suffix(".proof"))
    assert pn.verify(model, false, proof=model.with_suffix(".proof"), timeout=600).result == "sat"


@pytest.mark.parametrize(
    ("sizes", "splits"), [((3, 12, 12, 3), {Split.INPUT}), ((12, 8, 6, 3), {*Split} - {Split.INPUT})]
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_close_property_takes_every_kind_of_hint(sizes, splits, dtype, tmp_path):
    model = save_chain(tmp_path / "f.onnx", [1, sizes[0]], dense(*sizes), dtype)
    tops = [attained(model, row) for row in np.eye(3)]
    clauses = " ".join(f"(>= Y_{k} {top + step / 2})" for k, (top, step) in enumerate(tops))
    tensors = checked(model, on_cube(sizes[0], 3, f"(or {clauses})"), threads=2)
    assert set(tensors["node_splits"]) == splits | {Split.NONE} and len(tensors["slope_values"])
    if Split.INPUT in splits:
        assert len(tensors["trim_values"])
    else:
        assert set(tensors["row_kinds"]) == {*RowKind} and len(tensors["multiplier_values"])


@pytest.mark.parametrize("seed", range(12))
def test_exact_ties_do_not_set_writer_and_checker_apart(seed, tmp_path):
    """Whole weights without biases make ranges symmetric and sums zero, where rounding could pick either slope."""
    rng = np.random.default_rng(seed)
    weights = [rng.integers(-1, 2, shape).astype(float) for shape in [(3, 6), (6, 6), (6, 1)]]
    steps = [step for weight in weights for step in [("MatMul", weight), ("Relu",)]][: 5 + seed % 2]
    model = save_chain(tmp_path / "f.onnx", [1, 3], steps)
    top = pn.load(model)(np.mgrid[-1:1:25j, -1:1:25j, -1:1:25j].reshape(3, -1).T).max()
    box = "".join(f"(assert (<= -1 X_{i} 1))" for i in range(3))
    checked(
        model, f"{declarations(3, 1)}{box}(assert (>= Y_0 {top + 0.25}))", arithmetic=["model", "exact"][seed % 3 > 0]
    )


@pytest.mark.filterwarnings("ignore::provenet.ProvenetWarning")
@pytest.mark.parametrize(
    ("condition", "cases"),
    [
        ("(and (>= Y_0 50) (or (>= X_0 0.3) (and (< X_0 0) (= X_1 (/ 1 3))) (>= X_2 5) (>= (* 2 X_0) 0.6)))", 2),
        ("(and (>= Y_0 0) (>= X_2 5))", 0),
        ("(and (>= (- Y_0 Y_1) 0.001) (>= (* 3 Y_1) (* 3 Y_2)) (<= (/ Y_0 7) (/ Y_2 7)))", 1),
        ("(or (>= Y_0 50) (and (>= Y_1 -1.001) (<= (* 3 Y_1) -3.006)) (and (>= Y_0 50) (>= (* 2 Y_0) 100)))", 1),
    ],
)
def test_several_boxes_and_vacuous_alternatives(condition, cases, tmp_path):
    model = save_chain(tmp_path / "f.onnx", *CHAINS["dense"])
    assert checked(model, on_cube(3, 3, condition))["unsat_proof"][2] == cases


def test_a_proof_in_exact_arithmetic_does_not_pass_for_one_that_covers_rounding(tmp_path):
    model = save_chain(tmp_path / "f.onnx", [1, 1], [("Add", [2048.0]), ("Sub", [2048.0])])
    text = on_cube(1, 1, "(>= Y_0 1.10008)")
    assert run(model, np.array([[1.1]]))[0, 0] >= 1.10008
    checked(model, text, arithmetic="exact")
    assert pn.verify(model, text, proof=tmp_path / "f.proof").result == "unknown"


@pytest.mark.parametrize("name", ["inputs", "neurons"])
def test_a_saved_proof_of_version_1_still_checks(name):
    files = [SAVED / f"{name}_version1.{suffix}" for suffix in ("onnx", "vnnlib", "proof")]
    assert load_file(files[2])["unsat_proof"][0] == 1
    assert "unsat" in checker.check_unsat(*files).statement
