"""Branch and bound with its batches in PyTorch. One thread searches, since the strict mode watches no other."""

from dataclasses import replace

import numpy as np
import pytest
from analyze.reference import in_box, random_network
from analyze.search.test_verify import CANCELLING, SUBNORMAL, UNIT, cube, greatest, net, verdict_of, vnnlib
from click.testing import CliRunner
from devices.chosen import DEVICE, needs_cuda

import provenet as pn
from provenet.analyze.bounds.domains import boxes
from provenet.analyze.bounds.propagation import propagate
from provenet.analyze.search import input_split, neuron_split
from provenet.analyze.search.goal import goal_of
from provenet.analyze.search.prove import _open_clauses
from provenet.analyze.search.question import Question
from provenet.cli.app import app
from provenet.core.deadline import Deadline
from provenet.formats.vnnlib.read import parse_vnnlib
from provenet.graph.builder import graph_of
from provenet.numerics.devices.device import CPU, Device, host

TORCH = Device(DEVICE)
ON_TORCH = {"device": DEVICE, "threads": 1, "timeout": 600}
pytestmark = pytest.mark.usefixtures("strict")


@pytest.fixture(scope="module")
def float32_model():
    return pn.load(random_network(7, [2, 24, 24, 1]).to_torch().float())


def generations(network, level, device, rounds):
    """The open parts after each round of splitting. No witness is accepted, so only bounds can close a part."""
    clauses = parse_vnnlib(vnnlib(network, f"{cube(network.inputs)} (>= Y_0 {level:.9f})")).cases[0].clauses
    domain, goal = boxes([-1] * network.inputs, [1] * network.inputs), goal_of(clauses, network.inputs, 1)
    question = Question(graph_of(network, device), domain, goal, lambda x: None, Deadline())
    with np.errstate(all="ignore"):
        root, few = propagate(question.graph, domain), network.inputs < 10
        if few:
            parts = input_split.first_parts(question, root, np.arange(1))
        else:
            parts = neuron_split.first_parts(root, _open_clauses(question, root, np.arange(1), 5))
        history = []
        while len(history) < rounds and len(parts["depth"]):
            parts = input_split.step(question, parts) if few else neuron_split.step(question, root, parts)
            history.append(host(parts))
    return history, question.undecided


@pytest.mark.parametrize(("inputs", "margin"), [(3, 0.02), (12, 0.15)])
def test_splitting_closes_all_parts_above_the_maximum_and_not_below(inputs, margin, strict):
    network = random_network(1, [inputs, 5, 5, 1])
    top = greatest(network)
    history, undecided = generations(network, top + margin, TORCH, 40)
    assert len(history) > 2 and not len(history[-1]["depth"]) and not undecided
    assert strict.multiplications > 10 * network.size * sum(len(parts["depth"]) for parts in history)
    history, undecided = generations(network, top - 1e-3, TORCH, len(history) + 2)
    assert undecided or len(history[-1]["depth"])


@pytest.mark.parametrize("sigma", ["relu", "tanh", "heaviside"])
@pytest.mark.parametrize("inputs", [3, 12])
def test_the_parts_are_those_of_numpy(inputs, sigma, monkeypatch):
    monkeypatch.setattr(input_split, "_MORE_HALVINGS", 0)
    network = random_network(2, [inputs, 8, 8, 1], sigma)
    level = network(in_box(0, [-1] * inputs, [1] * inputs)).max()
    (ours, _), (theirs, _) = (generations(network, level, device, 3) for device in (TORCH, CPU))
    assert len(ours) == len(theirs) == 3
    for name in ("sums", "priority"):
        np.testing.assert_allclose(ours[-1][name], theirs[-1][name], rtol=1e-4, atol=1e-4)


def test_few_boxes_are_halved_several_times_and_keep_every_witness():
    network, x = random_network(2, [3, 30, 30, 1]), in_box(0, [-1] * 3, [1] * 3)
    y = network(x)[:, 0]
    history, _ = generations(network, np.quantile(y, 0.9), TORCH, 2)
    assert len(history[0]["depth"]) == 16
    witnesses, last = x[y > np.quantile(y, 0.91), None], history[-1]
    assert ((last["lower"] <= witnesses) & (witnesses <= last["upper"])).all(axis=2).any(axis=1).all()


def test_the_rounding_of_a_model_is_covered_as_in_numpy(float32_model):
    model = float32_model
    point = {"around": [0.1, 0.2], "radius": 0}
    ours, theirs = (pn.bounds(model, **point, device=each) for each in (TORCH, CPU))
    assert 1e-7 < ours.upper - ours.lower == pytest.approx(theirs.upper - theirs.lower, rel=1e-6)
    top = pn.regions(model, (-1, 1)).range()[0].maximum.upper
    for margin, result in ((0.01, "unsat"), (1e-9, "unknown"), (-0.01, "sat")):
        assert (
            pn.verify(model, parse_vnnlib(vnnlib(model, f"{cube(2)} (>= Y_0 {top + margin!r})")), **ON_TORCH).result
            == result
        )


def test_two_threads_share_the_device():
    network = random_network(7, [2, 24, 24, 1])
    top = pn.regions(network, (-1, 1)).range()[0].maximum
    for level, result in ((top.upper + 1e-4, "unsat"), (top.lower - 1e-9, "sat")):
        assert verdict_of(network, f"{cube(2)} (>= Y_0 {level!r})", **ON_TORCH | {"threads": 2}).result == result


def test_verdicts_on_either_side_of_the_maximum():
    network = random_network(7, [2, 24, 24, 1])
    top = pn.regions(network, (-1, 1)).range()[0].maximum
    above = verdict_of(network, f"{cube(2)} (>= Y_0 {top.upper + 0.05!r})", **ON_TORCH)
    assert (above.result, above.method) == ("unsat", "branch and bound on the inputs")
    assert verdict_of(network, f"{cube(2)} (>= Y_0 {top.lower - 1e-9!r})", **ON_TORCH).result == "sat"


def test_a_verdict_from_tuned_bounds_on_a_pruned_network(monkeypatch):
    monkeypatch.setattr("provenet.analyze.search.prove._ATTACK_EFFORT", 1)
    body = random_network(7, [20, 14, 14, 1]).layers
    network = pn.Network([replace(body[0], bias=body[0].bias - 100 * (np.arange(14) < 4)), *body[1:]])
    level = pn.bounds(network, (-1, 1), method="optimised").upper[0] + 0.01
    assert verdict_of(network, f"{cube(20)} (>= Y_0 {level})", **ON_TORCH).method == "optimised linear bounds"


@pytest.mark.parametrize(("method", "norm"), [("local", 1), ("crown", 2)])
def test_radii_are_those_of_numpy(method, norm):
    network, x = random_network(5, [3, 6, 3]), np.random.default_rng(0).normal(size=(5, 3))
    ours, theirs = (pn.robustness(network, x, method=method, norm=norm, device=each) for each in (TORCH, CPU))
    assert theirs.lower.all() and ours.lower == pytest.approx(theirs.lower, rel=1e-9)


def test_cases_that_floats_get_wrong():
    huge = net([([[1e200]], [0]), ([[1e200]], [0])])
    for network, conditions, result in [
        (SUBNORMAL, f"{UNIT} (<= Y_0 0)", "unsat"),
        (SUBNORMAL, f"{UNIT} (<= Y_0 5e-324)", "sat"),
        (CANCELLING, "(<= 1 X_0 2) (or (<= Y_0 0.999) (>= Y_0 1.001))", "unsat"),
        (CANCELLING, "(<= 1 X_0 2) (>= Y_0 0.999)", "sat"),
        (huge, "(<= 0.5 X_0 1) (>= Y_0 1)", "sat"),
    ]:
        assert verdict_of(network, conditions, **ON_TORCH).result == result


@pytest.mark.parametrize("sigma", ["relu", "tanh"])
def test_the_error_against_a_formula_is_that_of_numpy(sigma):
    network, box = random_network(3, [2, 6, 2], sigma), {"x": (0, 1), "y": (-1, 1)}
    ours, theirs = pn.check(network, "sin(x)*y; x", box, **ON_TORCH), pn.check(network, "sin(x)*y; x", box)
    assert theirs.lower <= ours.upper <= 1.01 * ours.lower and ours.lower <= theirs.upper


def test_a_verdict_from_split_neurons(monkeypatch):
    monkeypatch.setattr("provenet.analyze.search.prove._ATTACK_EFFORT", 1)
    monkeypatch.setattr("provenet.analyze.search.prove._SHORTEST_SEARCH", 600)
    network = random_network(7, [20, 14, 14, 1])
    level = pn.bounds(network, (-1, 1), method="optimised").upper[0] - 0.05
    verdict = verdict_of(network, f"{cube(20)} (>= Y_0 {level})", **ON_TORCH | {"timeout": 60})
    assert (verdict.result, verdict.method) == ("unsat", "branch and bound on the neurons")


@needs_cuda
def test_branching_radii_and_an_audit_agree_with_numpy(tmp_path):
    network, x = random_network(5, [3, 12, 12, 3]), np.random.default_rng(0).uniform(-1, 1, (6, 3))
    ours, theirs = (
        pn.robustness(network, x, method="branch", threads=1, timeout=10, device=each) for each in (TORCH, CPU)
    )
    assert (ours.lower > 0).all() and (ours.lower <= theirs.upper).all() and (theirs.lower <= ours.upper).all()
    pn.save(network, model := str(tmp_path / "model.onnx"))
    arguments = ["audit", model, "--on", "-1:1", "--timeout", "10", "--device", DEVICE, "-o", str(tmp_path / "a.html")]
    done = CliRunner().invoke(app, arguments)
    assert done.exit_code == 0 and (tmp_path / "a.html").exists(), done.output
