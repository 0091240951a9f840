from pathlib import Path

import numpy as np
import pytest
from checker.networks.forgery import status_of
from checker.networks.one_input import ONE_INPUT, fitted, is_false, tamper

import provenet as pn
from provenet.checker.__main__ import main


@pytest.fixture(scope="module")
def shaped(tmp_path_factory):
    return fitted("shaped", tmp_path_factory.mktemp("shaped"))


@pytest.mark.parametrize("name", ONE_INPUT)
def test_a_fit_passes_and_no_false_claim_does(name, tmp_path, capsys):
    file, rows = fitted(name, tmp_path)
    assert main([str(tmp_path / "built.onnx"), str(tmp_path / "table.csv")]) == 0, capsys.readouterr().err
    assert f"{len(rows)} rows" in capsys.readouterr().out and not is_false(file, rows)
    statuses = dict(tamper(file, rows, np.random.default_rng(0)))
    assert len(statuses) >= 2 and 0 not in statuses.values(), statuses


@pytest.mark.parametrize(("key", "value"), [("trend", -1), ("bend", 1), ("pieces", 2), ("target_names", ["z"])])
def test_a_false_entry_is_rejected(shaped, key, value):
    file = shaped[0].copy()
    file.trace[key] = value
    assert file.status(shaped[1]) == 1


def test_the_table_is_needed_and_must_be_the_same(shaped):
    file, rows = shaped
    assert [file.status(table) for table in (rows[::-1], None, rows[1:], rows + np.array([0, 1e-15]))] == [0, 2, 1, 1]


@pytest.mark.parametrize(
    "table", [b"", b"x,y", b"x,z\n1,2", b"x,y\n1", b"x,y\n1,nan", b"x,y\n1,1e999", b"\xff", b'x,"y']
)
def test_a_damaged_table_is_not_judged(shaped, table):
    assert shaped[0].status(table) == 2


def test_conditions_choose_the_rows(tmp_path):
    lines = "".join(f"{k / 10},{k * k / 100},text\n" for k in range(20))
    (tmp_path / "t.csv").write_text(f"x,y,note\n{lines}")
    pn.save(
        pn.build(str(tmp_path / "t.csv"), target="y", inputs="x", tol=0.01, where="0.3 <= x <= 1.1"),
        tmp_path / "f.onnx",
    )
    status, said = status_of((tmp_path / "f.onnx").read_bytes(), (tmp_path / "t.csv").read_bytes())
    assert status == 0 and "9 rows" in said, said


def test_version_1_holds_its_rows():
    content = (Path(__file__).parents[2] / "construct/tables/saved/polyline.safetensors").read_bytes()
    assert [status_of(content, rows)[0] for rows in (None, np.zeros((1, 2)))] == [0, 1]
