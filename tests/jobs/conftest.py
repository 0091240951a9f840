import json
from pathlib import Path

import numpy as np
import pytest
from analyze.reference import random_network
from cli.conftest import run  # noqa: F401

import provenet as pn


@pytest.fixture
def inputs(run):  # noqa: F811
    """In the current folder: |x| with six properties in list.csv, and a classifier with 40 points in data.csv."""
    pn.save(pn.Network.from_arrays([([[1], [-1]], [0, 0]), ([[1, 1]], [0])]), "abs.onnx")
    rows = []
    for level, seconds in zip((3, 1, 4, 0.5, 5, 3), (60, 60, 77, 60, 60, 60), strict=True):
        text = f"(declare-const X_0 Real) (declare-const Y_0 Real) (assert (<= -1 X_0 2)) (assert (>= Y_0 {level}))"
        Path(f"p{level}.vnnlib").write_text(text)
        rows.append(f"abs.onnx,p{level}.vnnlib,{seconds}")
    Path("list.csv").write_text("\n".join(rows))

    network, x = random_network(11, [2, 12, 12, 3]), np.random.default_rng(0).uniform(-1, 1, (40, 2))
    y = network(x).argmax(axis=1)
    y[5] = (y[5] + 1) % 3
    pn.save(network, "net.onnx")
    Path("data.csv").write_text(
        "a,b,y\n" + "".join(f"{a!r},{b!r},{c}\n" for (a, b), c in zip(x.tolist(), y, strict=True))
    )
    return network, x, y


@pytest.fixture
def small_blocks(monkeypatch):
    """Five jobs for the 40 points."""
    monkeypatch.setattr("provenet.workflows.robustness.study.points_at_once", lambda graph: 8)


@pytest.fixture
def answer(run):  # noqa: F811
    """The JSON of a command that succeeds, and its standard error."""

    def call(command, *more):
        status, out, err = run(*command.split(), *more, "--json")
        assert status == 0, err
        return json.loads(out), err

    return call
