import json
from pathlib import Path

import numpy as np


def test_export_writes_both_files_and_states_the_error(run):
    run("build", "x*y", "--on", "x=0:1", "--on", "y=-1:1", "--tol", "1e-3", "-o", "f.onnx")
    status, out, _ = run("export", "f.onnx", "-o", "f.c")
    assert status == 0 and "proved" in out and out.endswith("wrote    f.c and f.h\n")
    header = Path("f.h").read_text()
    assert "void f(const float *x, float *y);" in header
    assert "void f_many(const float *x, float *y, size_t n);" in header

    found = json.loads(run("export", "f.onnx", "-o", "f.c", "--precision", "int32", "--on", "0:1", "--json").out)
    assert found["error"]["basis"] == "proved" and found["error"]["upper"] < 1.01e-3
    assert found["files"] == ["f.c", "f.h"] and f"F_X1_BITS {found['bits']['inputs'][1]}" in Path("f.h").read_text()
    status, _, err = run("export", "f.onnx", "-o", "f.c", "--on", "0:2")
    assert status == 2 and "--on goes beyond" in err


def test_build_goes_all_the_way_to_c_or_to_a_table(run):
    arguments = "build", "-exp(x)", "--on", "x=0:1", "--tol", "1e-3", "--json"
    found = json.loads(run(*arguments, "-o", "g.c", "--gradient", "--plot", "g.png").out)
    assert 0 <= found["error"]["lower"] < found["error"]["upper"] <= 1e-3 and found["network"]["depth"] == 1
    assert "g_gradient" in Path("g.h").read_text() and Path("g.png").exists()

    found = json.loads(run(*arguments, "-o", "g.csv").out)
    x, (knots, values) = np.linspace(0, 1, 10001), np.loadtxt("g.csv", delimiter=",", skiprows=1).T
    assert 5e-4 < abs(np.interp(x, knots, values) + np.exp(x)).max() <= found["error"]["upper"] <= 1e-3


def test_the_table_is_not_replaced_by_its_breakpoints(run):
    Path("t.csv").write_text("x,y\n0,0\n1,1\n2,4\n")
    status, _, err = run("build", "t.csv", "--target", "y", "--tol", "0.1", "-o", "t.csv")
    assert status == 2 and "would replace the input" in err
