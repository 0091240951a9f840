import json

import pytest

import provenet as pn


def test_a_formula_with_a_leading_minus(run):
    status, out, _ = run("bounds", "-(x - 1)^2", "--on", "x=0:3")
    assert status == 0 and "at x = 3" in out and "each bound is within the gap" in out


@pytest.mark.parametrize("method", ["branch", "crown"])
def test_a_network_as_json(run, method):
    pn.save(pn.Network.from_arrays([([[1], [-1]], [0, 0]), ([[1, 1], [1, 0]], [0, 0])]), "f.onnx")
    status, out, _ = run("bounds", "f.onnx", "--on", "-1:2", "--method", method, "--json")
    found = json.loads(out)
    assert status == 0 and found["lower"] == pytest.approx([0, 0], abs=0.03) and 2 <= found["upper"][0] < 2.03
    assert found.get("argmax") == ([[2], [2]] if method == "branch" else None)


def test_a_built_file_has_its_own_box_and_names(run):
    run("build", "area = r^2", "--on", "r=1:2", "--tol", "0.01", "-o", "f.onnx")
    status, out, _ = run("bounds", "f.onnx")
    assert status == 0 and "area " in out and "at r = 2" in out


def test_running_out_of_time_is_said(run):
    status, out, _ = run("bounds", "sin(99*x*y) - x*y*cos(x)", "--on", "x=0:9", "--on", "y=0:9", "--timeout", "1e-9")
    assert status == 0 and "stopped short of the gap: the time ran out" in out


def test_bad_input(run):
    status, _, err = run("bounds", "x", "--on", "0:1", "--method", "crown")
    assert status == 2 and "--method branch" in err
