import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import provenet as pn


@pytest.fixture(autouse=True)
def model(run):
    assert run("build", "abs(x)+2*y", "--on", "x=-2:2", "--on", "y=0:2000", "-o", "f.onnx").status == 0


def evaluate(run, text, *options):
    Path("points.csv").write_bytes(text.encode())
    return run("eval", "f.onnx", "points.csv", *options)


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n-1.5,0.25\n2,1000\n",
        "-1.5,0.25\n2,1000",
        "\ufeffX , Y\r\n-1.5 , 0.25\r\n\r\n2 , 1e3\r\n,\r\n",
        "y;x\n0,25;-1,5\n1.000,0;2\n",
        "Test points, run 7\n\nlabel\tx\ty\nfirst\t\u22121.5\t0.25\nsecond\t2\t1000\n",
        "# x y\n-1.5   0.25\n 2   1000\n",
        'sep=|\n"x"|"y"\n"-1.5"|"0.25"\n"2"|"1,000.0"\n',
    ],
)
def test_tables_as_people_save_them_give_the_same_values(run, text):
    status, out, _ = evaluate(run, text, "--json")
    assert status == 0
    np.testing.assert_allclose(json.loads(out)["values"], [[2], [2002]], rtol=1e-14)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x,y\n1,\n", "row 2, column 'y': the cell is empty"),
        ("x,y\n1,#N/A\n", "'#N/A' is not a number"),
        ("x,z\n1,2\n", "no column 'y'"),
        ("1,2,3\n", "3 columns"),
        ("x,y\n", "no rows"),
        ("x;y\n1;1.234\n", "--decimal"),
        ('x,y\n1,"2\n3,4\n', "quotation mark"),
        ("x,y,Y \n1,2,3\n1,2,3,4\n", "row 3"),
    ],
)
def test_an_ambiguous_or_faulty_table_names_the_cause(run, text, words):
    status, out, err = evaluate(run, text)
    assert (status, out) == (2, "")
    assert words in err


def test_the_decimal_mark_can_be_named(run):
    values = [json.loads(evaluate(run, "x;y\n0;1.250\n", "--decimal", mark, "--json").out)["values"] for mark in ".,"]
    np.testing.assert_allclose(values, [[[2.5]], [[2500]]], rtol=1e-14)


def test_points_outside_the_box_are_evaluated_with_a_warning(run):
    status, out, err = evaluate(run, "x,y\n0,1\n3,1\n")
    assert (status, len(out.splitlines())) == (0, 3)
    assert "row 3, with x = 3.0" in err


def test_written_values_read_back_bit_for_bit(run):
    np.save("points.npy", np.random.default_rng(0).random((100, 2)))
    for name in ("out.npy", "out.csv"):
        assert run("eval", "f.onnx", "points.npy", "-o", name, "--with-inputs").status == 0
    assert np.array_equal(np.load("out.npy"), np.loadtxt("out.csv", delimiter=",", skiprows=1))


def test_the_points_are_never_overwritten(run):
    assert evaluate(run, "1,2\n", "-o", "points.csv").status == 2
    assert Path("points.csv").read_text() == "1,2\n"


def test_the_model_is_never_overwritten(run):
    before = Path("f.onnx").read_bytes()
    Path("out.npy").symlink_to("f.onnx")
    assert evaluate(run, "1,2\n", "-o", "out.npy").status == 2
    assert Path("f.onnx").read_bytes() == before


@pytest.mark.parametrize("name", ["out.npy", "out.csv"])
def test_a_failed_write_is_reported_and_keeps_the_old_file(name):
    resource = pytest.importorskip("resource")
    np.save("points.npy", np.random.default_rng(0).random((200, 2)))
    Path(name).write_text("old")
    done = subprocess.run(
        [sys.executable, "-B", "-m", "provenet", "eval", "f.onnx", "points.npy", "-o", name],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout, Path(name).read_text()) == (2, "", "old")
    assert f"cannot write {name}" in done.stderr


def test_written_names_stay_text_in_a_spreadsheet_and_read_back(run):
    plain = pn.Network.from_arrays([([[1, 2]], [0])])
    pn.save(pn.Network(plain.layers, input_names=["=a", "b;c"], output_names=["-x^2"]), "f.onnx")
    written = evaluate(run, "1,2\n", "--with-inputs").out
    assert written == """'=a,"b;c",'-x^2\n1.0,2.0,5.0\n"""
    assert evaluate(run, written, "--with-inputs").out == written


def test_the_header_can_be_declared(run):
    assert evaluate(run, "0,1\n0.5,1.5\n").status == 2
    assert json.loads(evaluate(run, "0,1\n0.5,1.5\n", "--no-header", "--json").out)["points"] == 2


def test_a_pickled_array_is_refused(run):
    np.save("points.npy", np.array([[1, None]], dtype=object))
    assert run("eval", "f.onnx", "points.npy").status == 2
