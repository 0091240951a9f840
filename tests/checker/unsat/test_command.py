import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from checker.unsat.instances import Instance
from checker.unsat.proofs import by_hand, write

import provenet.checker
from provenet.checker.__main__ import main

DOUBLE = Instance([(np.float32([[2]]), np.float32([0]))], [(np.array([-0.5]), np.array([1]))], [[(np.array([2]), 5)]])


@pytest.fixture
def files(tmp_path):
    return [str(path) for path in (*DOUBLE.save(tmp_path), write(by_hand(1), tmp_path))]


def test_the_claim_is_printed_in_full(files, capsys):
    assert main(files) == 0
    claim = capsys.readouterr().out
    hashes = [hashlib.sha256(Path(path).read_bytes()).hexdigest() for path in files[:2]]
    assert all(part in claim for part in [*hashes, "-0.5 <= X_0 <= 1", "Y_0 >= 2.5", "float32", "TF32"])


def test_a_claim_in_exact_arithmetic_says_so(files, tmp_path, capsys):
    write(by_hand(1, rounding=0), tmp_path)
    assert main(files) == 0
    assert "rounding is not covered" in capsys.readouterr().out


def test_a_claim_about_no_input_says_so(files, tmp_path, capsys):
    Path(files[1]).write_text(DOUBLE.text() + "(assert (>= X_0 2))")
    write(by_hand(1, [], cases=0), tmp_path)
    assert main(files) == 0
    assert "says nothing about the model" in capsys.readouterr().out


def test_a_false_claim_exits_with_1(files, tmp_path, capsys):
    DOUBLE.raised(-1).save(tmp_path)
    assert main(files) == 1
    assert capsys.readouterr() == ("", "Rejected: node 0 of the proof is a leaf, but does not rule out clause 0\n")


@pytest.mark.parametrize("which", range(3))
@pytest.mark.parametrize(
    "damage", [Path.unlink, lambda path: path.write_bytes(b""), lambda p: p.write_bytes(b"\xff" * 9)]
)
def test_a_damaged_file_exits_with_2_and_its_cause(files, which, damage, capsys):
    damage(Path(files[which]))
    assert main(files) == 2
    output, error = capsys.readouterr()
    assert not output and error.startswith("Cannot judge: ") and "checker stopped" not in error


def test_an_oversized_proof_is_not_read(files, capsys):
    with open(files[2], "wb") as stream:
        stream.truncate(2**30 + 1)
    assert main(files) == 2
    assert "more than 1,073,741,824 bytes" in capsys.readouterr().err


def test_names_cannot_steer_the_terminal(files, tmp_path, capsys):
    model, forged = DOUBLE.model(), "\x1b[2J\nChecked: \u202e"
    model.graph.input[0].name = model.graph.node[0].input[0] = forged
    for status in (0, 2):
        onnx.save(model, tmp_path / f"{forged}.onnx")
        assert main([str(tmp_path / f"{forged}.onnx"), *files[1:]]) == status
        lines = "".join(capsys.readouterr()).splitlines()
        assert all(line.isprintable() for line in lines) and not any(line.startswith("Checked") for line in lines[1:])
        model.graph.node[0].op_type = forged


def test_the_folder_runs_alone(files, tmp_path):
    shutil.copytree(Path(provenet.checker.__file__).parent, tmp_path / "copied")
    barred = ["provenet", "scipy", "pandas", "numba", "torch", "onnxruntime", "mpmath", "sympy", "rich", "click"]
    program = f"""
import pkgutil, runpy, sys
sys.modules.update(dict.fromkeys({barred}))
for module in pkgutil.walk_packages(["copied"], "copied."):
    if module.name != "copied.__main__":
        __import__(module.name)
runpy.run_module("copied", run_name="__main__")
"""
    run = subprocess.run([sys.executable, "-c", program, *files], cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    assert run.stdout.startswith("Checked: no input meets the property")
