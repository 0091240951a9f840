"""An "unsat" is true of the file as it runs, and the witness of a "sat" holds in the runtime."""

import json

import numpy as np
import onnx
import pytest
from analyze.runtime.runtimes import case, holds_in_runtime, perceptron, run
from click.testing import CliRunner
from formats.sample_graphs import Builder

import provenet as pn
from provenet.cli.app import app
from provenet.workflows.verify.instances import network_fingerprint

pytestmark = pytest.mark.filterwarnings("ignore::provenet.ProvenetWarning")


def results(model, prop):
    return tuple(pn.verify(model, prop, arithmetic=each, threads=1).result for each in ("model", "exact"))


def clamp():
    """u - relu(u - 0.3), for a controller u that reaches 8."""
    g = Builder(["batch", 2])
    u = g.Gemm(g.Relu(g.Gemm("x", np.array([[1.3, -0.4], [0.7, 1.1]]))), np.array([[3.1], [1.7]]))
    g.Sub(u, g.Relu(g.Sub(u, 0.3)))
    return g.model()


def test_a_relu_clamp_is_not_proved_to_hold_to_the_last_digit():
    box, points = [(-1, 1)] * 2, np.random.default_rng(0).uniform(-1, 1, (500, 2))
    assert (run(clamp(), points) >= 0.3000001).any()
    verdict = pn.verify(clamp(), case(box, 1, "(>= Y_0 0.3000001)"))
    assert verdict.result == "unknown" and verdict.seconds < 5 and "it is unsat" in verdict.method
    assert verdict.margin == pytest.approx(0.3000001 - float(np.float32(0.3)), rel=1e-6)
    assert verdict.margin < verdict.allowance < 2e-5
    assert results(clamp(), case(box, 1, "(>= Y_0 0.3000001)")) == ("unknown", "unsat")
    assert results(clamp(), case(box, 1, "(>= Y_0 0.30002)")) == ("unsat", "unsat")


def test_a_clip_holds_its_limit_exactly():
    g, sums = perceptron(np.random.default_rng(0), [12, 20, 1], scale=3.0)
    g.Clip(sums, -1.0, 1.0)
    box = [(-2, 2)] * 12
    assert pn.verify(g.model(), case(box, 1, "(or (> Y_0 1) (< Y_0 -1))")).result == "unsat"
    verdict = pn.verify(g.model(), prop := case(box, 1, "(>= Y_0 1)"))
    assert verdict.result == "sat" and holds_in_runtime(g.model(), prop, verdict)


def test_batch_normalisation_of_raw_columns():
    g = Builder(["batch", 1])
    g.Mul(g.BatchNormalization("x", [1.0], [0.0], [101325.0], [0.45]), 9.0)
    box, points = [(101324, 101326)], np.linspace(101324, 101326, 257)[:, None]
    exact_top, top = pn.bounds(g.model(), on=box, arithmetic="exact").upper[0], run(g.model(), points).max()
    exact_low, low = pn.bounds(g.model(), on=box, arithmetic="exact").lower[0], run(g.model(), points).min()
    assert top > exact_top + 1e-3 or low < exact_low - 1e-3
    prop = case(box, 1, f"(or (>= Y_0 {exact_top + 1e-3:.6f}) (<= Y_0 {exact_low - 1e-3:.6f}))")
    assert results(g.model(), prop) == ("unknown", "unsat")
    assert results(g.model(), case(box, 1, "(>= Y_0 20)")) == ("unsat", "unsat")


def test_a_sigmoid_does_reach_one():
    g = Builder(["batch", 1])
    g.Sigmoid(g.Mul("x", 20.0))
    assert run(g.model(), [[1.0]]).min() == 1
    assert results(g.model(), case([(-1, 1)], 1, "(>= Y_0 1)")) == ("unknown", "unsat")
    verdict = pn.verify(g.model(), case([(-1, 1)], 1, "(>= Y_0 1.00001)"))
    assert verdict.result == "unsat" and "the runtime computes sigmoid(z) in float32" in " ".join(verdict.assumptions)


@pytest.mark.parametrize(("inputs", "dtype"), [(3, np.float16), (12, np.float32)])
def test_searches_give_up_only_within_rounding_of_the_extreme(inputs, dtype):
    """Few inputs are split themselves, and with many the neurons are."""
    model, box = (
        perceptron(np.random.default_rng(inputs), [inputs, 7, 7, 1], dtype=dtype)[0].model(),
        [(-1, 1)] * inputs,
    )
    verdict, eps = pn.verify(model, case(box, 1, "(>= Y_0 -100)")), float(np.finfo(dtype).eps)
    while verdict.result == "sat":
        low, high = verdict.outputs[0], verdict.outputs[0] + 5 * eps
        verdict = pn.verify(model, case(box, 1, f"(>= Y_0 {high:.12f})"), arithmetic="exact", threads=1)
    room = 100 * eps
    assert pn.verify(model, case(box, 1, f"(>= Y_0 {high:.12f})"), threads=1).result == "unknown"
    assert pn.verify(model, case(box, 1, f"(>= Y_0 {high + room:.12f})"), threads=1).result == "unsat"
    verdict = pn.verify(model, prop := case(box, 1, f"(>= Y_0 {low - room:.12f})"), threads=1)
    assert verdict.result == "sat" and "any order" in verdict.covers and holds_in_runtime(model, prop, verdict)


def test_a_witness_on_the_edge_counts_only_if_the_runtime_has_it_too():
    g = Builder(["batch", 1])
    g.Add(g.Relu(g.Add("x", 1024.0)), -1024.0)
    verdict = pn.verify(g.model(), prop := case([(0, 0.5)], 1, "(>= Y_0 0.5)"))
    assert verdict.result == "sat" and "replays" in verdict.covers and holds_in_runtime(g.model(), prop, verdict)
    assert run(g.model(), [[0.00005]]).max() == 0
    verdict = pn.verify(g.model(), prop := case([(0, 0.00005)], 1, "(>= Y_0 0.00004)"), timeout=10)
    assert verdict.result == "unknown" and verdict.margin < 0
    assert pn.verify(g.model(), prop, arithmetic="exact").result == "sat"


def test_a_possible_overflow_is_named():
    g = Builder(["batch", 1], dtype=np.float16)
    g.Tanh(g.Mul("x", 300.0))
    verdict = pn.verify(g.model(), case([(0, 300)], 1, "(>= Y_0 2)"))
    assert verdict.result == "unknown" and "float16 may overflow" in verdict.method


def classifier(bias, ending="Softmax"):
    """The logits are x + bias."""
    g = Builder(["batch", 1])
    getattr(g, ending)(g.Gemm("x", np.ones((1, len(bias))), np.array(bias, float)))
    return g.model()


@pytest.mark.parametrize("ending", ["Softmax", "LogSoftmax"])
def test_classes_are_compared_on_the_logits_with_room_for_ties(ending):
    box, beaten = [(0, 1e-9)], "(or (>= Y_1 Y_0) (>= Y_2 Y_0))"
    assert results(classifier([1e-4, 0, -300], ending), case(box, 3, beaten)) == ("unsat", "unsat")
    y = run(classifier([1e-8, 0, -300], ending), [[0.0]])
    assert (y[..., 1] >= y[..., 0]).all()
    assert results(classifier([1e-8, 0, -300], ending), case(box, 3, beaten)) == ("unknown", "unsat")
    verdict = pn.verify(model := classifier([0, 1, -1], ending), prop := case(box, 3, beaten))
    assert verdict.result == "sat" and holds_in_runtime(model, prop, verdict)
    assert np.allclose(verdict.outputs, run(model, [verdict.witness])[0, 0])


def test_two_classes_that_underflow_tie_however_far_apart():
    box, model = [(-1, 1)], classifier([0, -200, -300])
    y = run(model, [[0.0]])
    assert (y[..., 2] >= y[..., 1]).all()
    verdict = pn.verify(model, case(box, 3, "(>= Y_2 Y_1)"))
    assert verdict.result == "unknown" and "underflow" in verdict.method
    assert pn.verify(model, case(box, 3, "(> Y_1 Y_2)"), timeout=0.3).result != "sat"
    assert results(model, case(box, 3, "(and (>= Y_2 Y_1) (>= Y_2 Y_0))")) == ("unsat", "unsat")
    assert results(classifier([0, -20, -30]), case(box, 3, "(>= Y_2 Y_1)")) == ("unsat", "unsat")


def test_other_properties_and_bounds_speak_of_the_probabilities():
    bias = np.array([1, 0, -1, 0.5, 0.25])
    box, model, exact = [(-1, 1)], classifier(bias), np.exp(bias) / np.exp(bias).sum()
    found = pn.bounds(model, on=box)
    assert (exact - 1e-5 < found.lower).all() and (found.upper < exact + 1e-5).all()
    assert results(model, case(box, 5, "(>= Y_0 0.39)")) == ("unsat", "unsat")
    assert results(model, case(box, 5, "(and (>= Y_0 0.39) (>= Y_0 Y_1))")) == ("unsat", "unsat")
    assert results(model, case(box, 5, "(and (>= Y_0 0.38) (>= Y_1 Y_0))")) == ("unsat", "unsat")
    assert results(model, case(box, 5, "(and (>= Y_0 0.38) (>= Y_0 Y_1))")) == ("sat", "sat")


def test_the_command_says_what_it_covers(tmp_path):
    onnx.save(clamp(), model := str(tmp_path / "clamp.onnx"))
    (prop := tmp_path / "p.vnnlib").write_text(case([(-1, 1)] * 2, 1, "(>= Y_0 0.3000001)"))
    (rows := tmp_path / "list.csv").write_text("clamp.onnx,p.vnnlib\n")

    def printed(*arguments):
        return CliRunner().invoke(app, ["verify", *map(str, arguments)], catch_exceptions=False).stdout

    assert "float32 in any order" in printed(model, prop) and "with --arithmetic exact it is unsat" in printed(
        model, prop
    )
    record = json.loads(printed(model, prop, "--json"))
    assert record["result"] == "unknown" and record["margin"] < record["allowance"] and "float32" in record["covers"]
    for arithmetic, result in (("model", "unknown"), ("exact", "unsat")):
        printed(rows, "--arithmetic", arithmetic, "-o", table := tmp_path / "results.csv")
        assert f'"{result}"' in table.read_text() and ("float32 in any" in table.read_text()) == (arithmetic == "model")


def test_equal_weights_in_another_precision_are_another_question():
    models = [Builder(["batch", 1], dtype=dtype) for dtype in (np.float16, np.float32)]
    for g in models:
        g.Mul("x", 3.0)
    loaded = [pn.load(g.model()) for g in models]
    assert len({network_fingerprint(each) for each in (*loaded, loaded[0].exact())}) == 3


def test_a_near_alternative_that_is_ruled_out_does_not_hide_one_within_rounding():
    """The second output is zero, which misses its limit by less than the clamp does."""
    g = Builder(["batch", 2])
    u = g.Gemm(g.Relu(g.Gemm("x", np.array([[1.3, -0.4], [0.7, 1.1]]))), np.array([[3.1], [1.7]]))
    g.MatMul(g.Sub(u, g.Relu(g.Sub(u, 0.3))), np.array([[1.0, 0.0]]))
    verdict = pn.verify(g.model(), case([(-1, 1)] * 2, 2, "(or (>= Y_0 0.3000001) (>= Y_1 1e-9))"), threads=1)
    assert verdict.result == "unknown" and 1e-8 < verdict.margin < verdict.allowance
