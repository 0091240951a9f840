import json
from pathlib import Path

import pytest
from analyze.evidence.chains import dense, on_cube, save_chain


@pytest.fixture
def proved(run):
    save_chain("f.onnx", [1, 2], dense(2, 8, 1))
    Path("true.vnnlib").write_text(on_cube(2, 1, "(>= Y_0 100)"))
    Path("false.vnnlib").write_text(on_cube(2, 1, "(<= Y_0 100)"))
    status, out, _ = run("verify", "f.onnx", "true.vnnlib", "--proof", "f.proof", "--json")
    assert (status, json.loads(out)["proof"]) == (0, "f.proof")


def test_check_says_whether_the_unsat_follows(run, proved):
    status, out, _ = run("check", "f.onnx", "true.vnnlib", "f.proof")
    assert status == 0 and "Y_0 >= 100" in out and "provenet.checker" in out
    assert json.loads(run("check", "f.onnx", "true.vnnlib", "f.proof", "--json").out)["holds"] is True
    status, out, err = run("check", "f.onnx", "false.vnnlib", "f.proof", "--json")
    assert (status, json.loads(out)["holds"]) == (1, False) and "check failed" in err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["true.vnnlib"], "name the proof too"),
        (["true.vnnlib", "f.onnx"], "cannot judge"),
        (["true.vnnlib", "f.proof", "--arithmetic", "exact"], "the proof states its arithmetic"),
        (["x", "+1"], "put a formula in quotes"),
    ],
)
def test_check_refuses_other_arguments(run, proved, arguments, cause):
    status, _, err = run("check", "f.onnx", *arguments)
    assert status == 2 and cause in err


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["f.onnx", "false.vnnlib"], 0, "none was written"),
        (["f.onnx", "true.vnnlib", "--timeout", "soon"], 2, "--timeout"),
        (["f.onnx", "true.vnnlib", "--result", "f.proof"], 2, "choose another name"),
        (["f.onnx", "missing.vnnlib"], 2, "no such file"),
        (["list.csv"], 2, "evidence for one property"),
    ],
)
def test_no_stale_proof_outlasts_a_command(run, proved, arguments, status, words):
    result = run("verify", "--proof", "f.proof", *arguments)
    assert result.status == status and words in result.out + result.err
    assert not Path("f.proof").exists()
