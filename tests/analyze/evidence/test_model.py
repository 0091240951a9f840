"""The layers and the rounding that a proof speaks of, against onnxruntime."""

import numpy as np
import pytest
from analyze.evidence.chains import CHAINS, run, save_chain

from provenet.analyze.bounds.domains import boxes
from provenet.analyze.evidence.model import ChargedModel
from provenet.analyze.evidence.rules import bound_neurons
from provenet.core.deadline import NEVER
from provenet.formats.onnx.chain import read_chain

CANCELLING = [1, 3], [("Add", [3000.0]), ("MatMul", (3, 3)), ("Mul", [0.1]), ("Sub", [300.0])]


@pytest.mark.parametrize("name", [*CHAINS, "cancelling"])
def test_the_runtime_keeps_within_the_charged_errors_and_those_are_small(name, tmp_path):
    path = save_chain(tmp_path / "f.onnx", *CHAINS.get(name, CANCELLING))
    chain = read_chain(path)
    points = np.random.default_rng(0).uniform(-1, 1, (200, chain.inputs))
    computed = run(path, points)
    assert computed.std(axis=0).max() > 0.02
    for rounding in (True, False):
        last = bound_neurons(ChargedModel.of(chain, rounding), boxes(points, points), NEVER).layers[-1]
        assert ((last.lower <= computed) & (computed <= last.upper)).all() == rounding
        assert (last.upper - last.lower).max() < (2e-3 if rounding else 1e-9)
