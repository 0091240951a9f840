"""What cannot have a proof is refused by cause, and only an `unsat` leaves a file."""

import numpy as np
import pytest
from analyze.evidence.chains import COMPUTED, dense, on_cube, save_chain

import provenet as pn
from provenet.formats import unsat_proof

HOLDS = on_cube(2, 1, "(>= Y_0 100)")
IDENTITY = [("MatMul", np.array([[1.0], [0.0]]))]


@pytest.fixture
def stale(tmp_path):
    """A model, and the proof of an earlier run."""
    model, proof = save_chain(tmp_path / "f.onnx", [1, 2], dense(2, 8, 1)), tmp_path / "p.proof"
    assert pn.verify(model, HOLDS, proof=proof).result == "unsat"
    assert unsat_proof.is_proof(proof)
    return model, proof


@pytest.mark.parametrize(
    ("steps", "condition", "options", "result", "words"),
    [
        (IDENTITY, "(>= Y_0 1)", {}, "sat", ""),
        (IDENTITY, "(>= Y_0 2)", {"timeout": 1e-9}, "timeout", ""),
        (IDENTITY, "(>= Y_0 1.10000001)", {}, "unknown", "rounding in float32"),
        (
            IDENTITY,
            "(> Y_0 1.1)",
            {"arithmetic": "exact"},
            "unknown",
            "too small for a proof file; without `proof` it is",
        ),
        (IDENTITY, "(and (< Y_0 0) (> Y_0 0))", {}, "unknown", "too small for a proof file"),
        ([("MatMul", np.array([[1e25], [0.0]]))], "(>= Y_0 1e26)", {}, "unknown", "too large for a proof file"),
    ],
)
def test_no_other_verdict_leaves_a_file(stale, steps, condition, options, result, words):
    model, proof = stale
    verdict = pn.verify(save_chain(model, [1, 2], steps), on_cube(2, 1, condition), proof=proof, **options)
    assert (verdict.result, words in verdict.method) == (result, True)
    assert [each.name for each in proof.parent.iterdir()] == [model.name]


@pytest.mark.parametrize(
    ("steps", "dtype", "cause"),
    [
        ([*dense(2, 1), ("Tanh",)], np.float32, "the operator Tanh"),
        ([*dense(2, 1), ("Add", COMPUTED, COMPUTED)], np.float32, "no chain"),
        ([("Gemm", (2, 1), {"alpha": 2.0})], np.float32, "transA, alpha or beta"),
        ([("MatMul", (2, 1)), ("Add", (1, 3)), ("MatMul", (3, 1))], np.float32, "broadcasts"),
        ([*dense(2, 1), *[("Mul", [2.0])] * 16], np.float32, "16 entrywise operators"),
        (dense(2, 1), np.float16, "runs in float16"),
    ],
)
def test_a_model_is_refused_by_cause(stale, steps, dtype, cause):
    model, proof = stale
    with pytest.raises(pn.ProvenetError, match=f"f.onnx cannot have a proof file: .*{cause}"):
        pn.verify(save_chain(model, [1, 2], steps, dtype), HOLDS, proof=proof)
    assert not proof.exists()


@pytest.mark.parametrize(
    ("prop", "options", "cause"),
    [
        (on_cube(2, 1, "(not (<= Y_0 100))"), {}, "it uses 'not'"),
        (on_cube(2, 1, "(or FALSE (>= Y_0 100))"), {}, "it uses 'false'"),
        (on_cube(2, 1, "(>= Y_0 (+ X_0 100))"), {}, "relates an input"),
        (on_cube(2, 1, "(and (>= Y_0 100) (<= X_0 X_1))"), {}, "relates an input"),
        (on_cube(2, 1, f"(or {' '.join(f'(>= Y_0 {100 + k})' for k in range(4097))})"), {}, "4,096 inequalities"),
        (pn.Property.from_arrays([0, 0], [1, 1], [[-1]], [-100]), {}, "in VNN-LIB"),
        (HOLDS, {"outputs": "logits"}, "cannot go with `outputs`"),
        (HOLDS, {"timeout": -1}, "time limit"),
        (HOLDS + "(", {}, "never closed"),
    ],
    ids=range(9),
)
def test_a_question_is_refused_by_cause(stale, prop, options, cause):
    with pytest.raises(pn.ProvenetError, match=cause):
        pn.verify(stale[0], prop, proof=stale[1], **options)
    assert not stale[1].exists()


def test_the_model_must_be_a_file_and_is_never_replaced(stale, tmp_path):
    model, proof = stale
    with pytest.raises(pn.ProvenetError, match="as an ONNX file"):
        pn.verify(pn.load(model), HOLDS, proof=proof)
    pn.save(pn.load(model), other := tmp_path / "g.safetensors")
    for path, cause in ((model, "replace the input"), (other, "another kind of file"), (tmp_path, "folder")):
        with pytest.raises(pn.ProvenetError, match=cause):
            pn.verify(model, HOLDS, proof=path)
        assert path.exists()


def test_a_proof_past_the_limit_is_not_written(stale, monkeypatch):
    model, proof = stale
    monkeypatch.setattr(unsat_proof, "MOST_BYTES", 0)
    ridge = [("MatMul", np.array([[1.0, 1.0], [0, 0]])), ("Relu",), ("MatMul", np.array([[1.0], [-1.0]]))]
    with pytest.raises(pn.LimitError, match="split the property"):
        pn.verify(save_chain(model, [1, 2], ridge), on_cube(2, 1, "(>= Y_0 0.01)"), proof=proof)
    assert not proof.exists()
