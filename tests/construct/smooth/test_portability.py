"""Certificates outlive the libraries that made them."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from construct.smooth.truth import BUMP, FAR, WAVE, points_of

import provenet as pn
from provenet.network.evaluate.by_layers import evaluate_by_layers
from provenet.operators.table import FUNCTIONS


@pytest.mark.parametrize("ulps", [-4, 4])
def test_files_pass_where_elementary_functions_round_differently(ulps, monkeypatch):
    tight = [pn.build(WAVE.formula, WAVE.on, 1e-10, method=method) for method in ("taylor", "analytic", "spline")]
    values = {type(function): function.value for name, function in FUNCTIONS.items() if name != "abs"}
    for kind, value in values.items():
        monkeypatch.setattr(kind, "value", lambda _, x, value=value: value(x) * (1 + ulps * 2.0**-52))
    for network in [*map(pn.load, (Path(__file__).parent / "saved").iterdir()), *(built.network for built in tight)]:
        assert pn.check(network).upper <= network.certificate.upper


@pytest.mark.parametrize(
    ("method", "case", "tol"),
    [
        ("grid", BUMP, 1e-2),
        ("taylor", BUMP, 1e-4),
        ("analytic", BUMP, 1e-9),
        ("shallow", BUMP, 1e-2),
        ("cached", FAR, 1e-2),
    ],
)
def test_onnxruntime_is_within_the_rounding(method, case, tol, tmp_path):
    built = pn.build(case.formula, case.on, tol, method=method)
    pn.save(built, tmp_path / "f.onnx")
    session, points = onnxruntime.InferenceSession(tmp_path / "f.onnx"), points_of(built.network, 200)
    (theirs,) = session.run(None, {session.get_inputs()[0].name: points})
    assert np.abs(theirs - evaluate_by_layers(built.network, points)).max() <= 2 * built.error.rounding < 1e-10
