"""Each program in examples/ runs, and its conclusion holds by a method that does not use provenet."""

import runpy
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: runpy.run_path(str(EXAMPLES / name))


def runtime(path, points):
    return onnxruntime.InferenceSession(path).run(None, {"input": np.asarray(points)})[0][:, 0]


def fuel_cost(a, b, c):
    units = [
        (a, 561, 7.92, 0.001562, 300, 0.0315, 100),
        (b, 310, 7.85, 0.00194, 200, 0.042, 100),
        (c, 78, 7.97, 0.00482, 150, 0.063, 50),
    ]
    return sum(k + m * p + q * p**2 + e * abs(np.sin(f * (p - least))) for p, k, m, q, e, f, least in units)


def test_the_dispatch_encloses_the_cheapest_plan(run, capsys):
    found = run("dispatch.py")
    b, c = np.meshgrid(np.linspace(100, 400, 1501), np.linspace(50, 200, 751))
    a = 850 - b - c
    cheapest = fuel_cost(a, b, c)[(a >= 100) & (a <= 600)].min()

    assert sum(found["plan"]) == 850
    assert found["at_least"] <= 8234.07 <= found["at_most"]  # the known optimum
    assert found["at_least"] <= min(cheapest, fuel_cost(*found["plan"]))
    assert fuel_cost(*found["plan"]) <= found["at_most"] <= found["at_least"] + 0.45
    assert f"no plan costs less than {found['at_least']} (proved)" in capsys.readouterr().out


def test_the_plate_file_holds_the_solution(run):
    found = run("heated_plate.py")
    points, cells, u, inside = (found[name] for name in ("points", "cells", "u", "inside"))

    # On these right triangles, linear elements give the five-point stencil with a third of the area around each node.
    second = sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (65, 65))
    places = np.rint((points[inside] + 1) * 32).astype(int) @ [65, 1]
    stencil = sparse.kronsum(second, second).tocsr()[places][:, places]
    assert np.allclose(u[inside], spsolve(stencil, np.bincount(cells.ravel())[inside] / 6 / 32**2), rtol=0, atol=1e-12)
    assert len(cells) == 3 * 2 * 32**2 and not u[~inside].any()

    assert found["error"].basis == "proved" and found["error"].upper <= 1e-12
    nodes = np.arange(0, len(points), 7)
    assert abs(runtime("plate.onnx", points[nodes]) - u[nodes]).max() <= found["error"].upper
    shares = np.array([0.5, 0.25, 0.25])
    assert abs(runtime("plate.onnx", shares @ points[cells[::13]]) - u[cells[::13]] @ shares).max() <= 1e-12


def test_the_controller_pushes_back_but_overloads_the_motor(run):
    found = run("controller.py")
    angle, speed = (grid.ravel() for grid in np.meshgrid(np.linspace(-1.5, 1.5, 301), np.linspace(-4, 4, 201)))
    torque = runtime("controller.onnx", np.column_stack([angle, speed]))

    worst = abs(torque + 9.81 * np.sin(angle) + 2 * np.tanh(speed)).max()
    assert worst <= found["error"].upper <= 1.1 * worst
    [outputs] = found["report"].range
    assert outputs.lower - 1e-12 <= torque.min() and torque.max() <= outputs.upper + 1e-12  # the runtime rounds
    assert "Lipschitz" in Path("controller.html").read_text(encoding="utf-8")

    assert found["falling"].result == "unsat"
    assert (torque * angle)[(abs(angle) >= 0.05) & (angle * speed >= 0)].max() < 0
    assert found["overload"].result == "sat"
    assert abs(runtime("controller.onnx", [found["overload"].witness]).item()) > 11.8

    def energy(a, s):
        return 6 * a**2 + 1.5 * a * s + s**2

    def step(a, s):
        s = s + 0.02 * (4.9 * np.sin(a) + runtime("controller.onnx", np.column_stack([a, s])))
        return a + 0.02 * s, s

    assert found["settles"].holds and found["stays"].holds
    state = angle[energy(angle, speed) <= 4][::40], speed[energy(angle, speed) <= 4][::40]
    for _ in range(400):
        before, state = energy(*state), step(*state)
        assert (energy(*state) <= np.maximum(0.999 * before, 0.05)).all()
    assert energy(*state).max() <= 0.05
    state = np.array([list(found["further"].witness.values())]).T
    assert energy(*step(*state)) > 0.999 * energy(*state) and Path("controller.png").exists()
