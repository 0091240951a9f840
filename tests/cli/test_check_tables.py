"""A file from a table holds no more of it than its weights must, and is tied to it."""

import base64
import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import provenet as pn

METHODS = {
    "pieces": "--inputs age --tol 900",
    "shallow": "--method shallow",
    "mesh": "",
    "lipschitz": "--method lipschitz",
}


@pytest.fixture(autouse=True)
def rows(run):
    rng = np.random.default_rng(0)
    age, hours = rng.uniform(20, 65, 40), rng.uniform(10, 50, 40)
    frame = pd.DataFrame({"age": age, "hours": hours, "salary": 9000 * np.sqrt(age) + rng.uniform(-500, 500, 40)})
    Path("private").mkdir()
    frame.to_csv("private/payroll.csv", index=False)
    return frame


def build(run, method, output="f.onnx"):
    result = run("build", "private/payroll.csv", "--target", "salary", *METHODS[method].split(), "-o", output)
    assert result.status == 0
    return result.out


def cells_in(content, rows):
    """The cells that stand in the bytes as text, as floats, or as floats in base64."""
    packed = [text for text in re.findall(rb"[A-Za-z0-9+/]{12,}=*", content) if len(text) % 4 == 0]
    binary = content + b"".join(map(base64.b64decode, packed))
    return [
        x for x in rows.to_numpy().ravel().tolist() if repr(x).encode() in content or np.float64(x).tobytes() in binary
    ]


@pytest.mark.parametrize("output", ["f.onnx", "f.safetensors"])
def test_a_fit_holds_no_cell_of_the_table(run, rows, output):
    assert "privacy" not in build(run, "pieces", output)
    assert cells_in(Path(output).read_bytes(), rows) == []
    assert cells_in(pickle.dumps(pn.build(rows, target="salary", inputs="age", tol=900).network), rows) == []
    # The search does find cells where there are some.
    build(run, "mesh", output)
    assert len(cells_in(Path(output).read_bytes(), rows)) == rows.size


def test_one_layer_through_the_rows_holds_none_of_their_inputs(run, rows):
    build(run, "shallow")
    assert cells_in(json.dumps(pn.load("f.onnx").proof.trace).encode(), rows) == []


@pytest.mark.parametrize("method", METHODS)
def test_a_file_does_not_name_its_table_and_build_says_if_the_weights_give_it_away(run, method):
    out = build(run, method)
    assert out.startswith("table    payroll.csv, 40 rows") and ("privacy" in out) == (method != "pieces")
    assert not re.search(b"payroll|private", Path("f.onnx").read_bytes())


def test_a_fit_with_a_piece_for_nearly_every_row_gives_the_rows_away(rows):
    assert pn.build(rows, target="salary", inputs="age", tol=1e-3).reveals_rows


@pytest.mark.parametrize("method", METHODS)
def test_check_takes_the_same_table_in_any_form_and_no_other(run, rows, method):
    build(run, method)
    status, _, err = run("check", "f.onnx")
    assert (status, "f.onnx table.csv" in err) == ((2, True) if method in ("pieces", "shallow") else (0, False))

    rows.iloc[::-1, ::-1].rename(columns=str.upper).to_csv("turned.csv", sep=";", decimal=",", index=False)
    np.save("bare.npy", rows[[*pn.load("f.onnx").input_names, "salary"]].to_numpy())
    for table in ("private/payroll.csv", "turned.csv", "bare.npy"):
        status, out, _ = run("check", "f.onnx", table)
        assert status == 0 and out.endswith(f"the rows of {table}\n")
    assert pn.check("f.onnx", rows).upper == pn.load("f.onnx").certificate.upper

    one_off = rows.assign(salary=np.append(rows.salary[:-1], np.nextafter(rows.salary.iloc[-1], 0)))
    swapped = rows.rename(columns={"age": "hours", "hours": "age"})
    for other in (one_off, rows[1:], swapped, rows.rename(columns={"salary": "bonus"})):
        other.to_csv("other.csv", index=False)
        status, _, err = run("check", "f.onnx", "other.csv")
        assert status == 1 and "check failed" in err
    assert run("check", "f.onnx", "missing.csv").status == 2


def test_a_classifier_is_tied_to_the_names_of_its_classes(rows):
    rows["band"] = np.where(rows.pop("salary") > 55_000, "high", "low")
    built = pn.build(rows, target="band")
    assert pn.check(built, rows) == built.error
    with pytest.raises(pn.CheckError, match="rows differ"):
        pn.check(built, rows.replace({"band": {"low": "poor"}}))


def test_a_fresh_fit_checks_alone_and_names_its_worst_row(rows):
    built = pn.build(rows, target="salary", inputs="age", tol=900)
    assert pn.check(built) == built.error and built.error.witness[0] in rows.age.tolist()
    box = built.error.domain
    assert 0 <= rows.age.min() - box.lower[0] < 0.45 and 0 <= box.upper[0] - rows.age.max() < 0.45


def test_the_options_that_read_the_table_are_remembered(run):
    Path("t.csv").write_text("1,10,2020\n5,0,3\n6,1,4\n7,2,7\n")
    assert (
        run("build", "t.csv", "--header", "--target", "2020", "--inputs", "10", "--tol", "2", "-o", "f.onnx").status
        == 0
    )
    assert "the 3 rows" in run("check", "f.onnx", "t.csv").out
    assert run("check", "f.onnx", "t.csv", "--no-header").status == 1


def test_a_look_up_map_needs_no_target(run):
    Path("map.csv").write_text("speed\\load,20,40,60\n1000,1,2,3\n2000,3,4,5\n")
    assert run("build", "map.csv", "-o", "f.onnx").status == run("check", "f.onnx", "map.csv").status == 0
    assert pn.load("f.onnx")([1500, 30]) == pytest.approx(2.5)


def test_a_table_goes_only_with_a_network_from_one(run):
    assert run("build", "x", "--on", "x=0:1", "-o", "f.onnx").status == 0
    status, _, err = run("check", "f.onnx", "private/payroll.csv")
    assert status == 2 and "not built from a table" in err


def test_build_does_not_write_over_its_table(run):
    Path("f.onnx").symlink_to("private/payroll.csv")
    status, _, err = run("build", "private/payroll.csv", "--target", "salary", "-o", "f.onnx")
    assert status == 2 and "would replace" in err
