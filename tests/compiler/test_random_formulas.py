"""Seeded random formulas, boxes and options. Set PROVENET_FUZZ to a number of seeds for a longer hunt."""

import os
import random

import numpy as np
import pytest
from blocks.circuits import ORDERS, run_circuit, run_in_order
from compiler.refutation import assert_holds, compiled
from formula.random_formulas import random_formula, random_range
from formula.reference import real, reference

import provenet as pn
from provenet.blocks.realise import realise
from provenet.compiler import certify
from provenet.numerics.rounding import exact

ODD_RANGES = [(0, 1e-12), (-1e-200, 1e-200), (1, 1), (1, 1 + 1e-9), (1e-8, 1)]


def random_build(seed):
    """Formulas are drawn until one can be built, so a refusal costs no coverage."""
    rng = random.Random(seed)
    for _ in range(6):
        names = "xyz"[: rng.randint(1, 3)]
        text = "; ".join(random_formula(rng, names, rng.randint(1, 4)) for _ in range(rng.choice([1, 1, 2])))
        on = {name: rng.choice(ODD_RANGES) if rng.random() < 0.1 else random_range(rng) for name in names}
        precision = rng.choice(["float64"] * 4 + ["float32", "float32-io"])
        max_depth, side = rng.choice([None] * 6 + [1, 3, 8]), rng.choice([None] * 4 + ["above", "below"])
        tol = 10.0 ** -rng.randint(1, 8 if precision == "float64" and not max_depth else 2)
        try:
            return text, compiled(text, on, tol, max_depth=max_depth, side=side, precision=precision), tol, side
        except pn.CheckError:
            raise
        except pn.ProvenetError:
            continue
    pytest.fail("six formulas in a row were refused")


@pytest.mark.parametrize("seed", range(int(os.environ.get("PROVENET_FUZZ", 80))))
def test_no_point_breaks_the_bound_or_either_of_its_halves(seed, monkeypatch):
    realised = []

    def recording(circuit, outputs, precision):
        realised.append((circuit, outputs, realise(circuit, outputs, precision)[1]))
        return realise(circuit, outputs, precision)

    text, built, tol, side = random_build(seed)
    assert built.error.upper <= tol
    assert_holds(built, text, side, suspects=4)

    monkeypatch.setattr(certify, "realise", recording)
    assert pn.check(built).upper == built.error.upper
    ((circuit, outputs, roundings),) = realised
    box, dtype = built.error.domain, np.float32 if built.network.proof.precision == "float32" else np.float64
    points = np.random.default_rng(seed).uniform(box.lower, box.upper, (3, len(box))).astype(dtype).tolist()
    evaluations = [run_in_order(built.network, points, dtype, order) for order in ORDERS]
    for row, point in enumerate(points):
        results = run_circuit(circuit, point, *outputs)
        for column, (output, result) in enumerate(zip(text.split("; "), results, strict=True)):
            assert all(abs(exact(rows[row][column]) - result) <= exact(roundings[column]) for rows in evaluations)
            if side is None and outputs[column].error:
                assert abs(real(result) - reference(output, box.names)(*point)) <= real(outputs[column].error)
