from functools import partial

import numpy as np
import pytest
from analyze.reference import in_box, random_network
from analyze.search.test_verify import cube, greatest, verdict_of, vnnlib
from graph.random_graphs import exact, random_graph

import provenet as pn
from provenet.analyze.bounds.domains import boxes
from provenet.analyze.bounds.dual_ascent import Probes
from provenet.analyze.bounds.propagation import propagate
from provenet.analyze.search import prove, relu_split
from provenet.analyze.search.goal import goal_of
from provenet.analyze.search.probing import probed
from provenet.analyze.search.question import Question
from provenet.analyze.search.steering import Steering, Sums
from provenet.core.deadline import NEVER
from provenet.formats.vnnlib.read import parse_vnnlib
from provenet.graph.builder import graph_of
from provenet.network import Conv, Layer

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def question_of(graph, conditions):
    """No witness is accepted, so only bounds can end a search."""
    (case,) = parse_vnnlib(vnnlib(graph, f"{cube(graph.inputs)} {conditions}")).cases
    domain, goal = boxes([-1] * graph.inputs, [1] * graph.inputs), goal_of(case.clauses, graph.inputs, graph.outputs)
    return Question(graph, domain, goal, lambda _: None, NEVER), propagate(graph, domain)


def left_open(question, root):
    branch = partial(prove.branch, question, threads=2, batch=relu_split.BATCH)
    return relu_split.left_open(question, root, np.arange(len(question.goal)), 2, branch).tolist()


def chosen_sums(steering, points):
    sums = steering.question.graph.evaluate(points)[1]
    return np.hstack([each[:, neurons] for each, neurons in zip(sums, steering.net.chosen, strict=True)])


@pytest.fixture(autouse=True)
def no_attacks(monkeypatch):
    monkeypatch.setattr(prove, "_ATTACK_SHARE", 0)


@pytest.mark.parametrize("seed", range(3))
def test_a_clause_is_ruled_out_above_the_maximum_and_not_below(seed):
    network = random_network(seed, [12, 7, 6, 1])
    top, graph = greatest(network), graph_of(network)
    question, root = question_of(graph, f"(or (>= Y_0 {top + 0.05:.9f}) (>= Y_0 {top + 5:.9f}))")
    assert left_open(question, root) == [False, False]
    assert left_open(*question_of(graph, f"(or (>= Y_0 {top + 5:.9f}) (>= Y_0 {top - 1e-4:.9f}))")) == [False, True]


@pytest.mark.parametrize("seed", range(8))
def test_any_proposal_is_confirmed_only_as_far_as_it_is_true(seed):
    (graph, truth), rng = (
        random_graph(seed, kinds=["relu", "sum", "maximum", "pool", "clip"]),
        np.random.default_rng(seed),
    )
    steering = Steering(*question_of(graph, "(<= Y_0 0.25) (<= Y_1 -0.5)"), np.arange(1))
    points = in_box(seed, [-1] * 3, [1] * 3, 40)[:40]
    z, whole = chosen_sums(steering, points), steering.sums
    # Each point lies in a part of its own.
    split = (rng.random(z.shape) < 0.7) & (abs(z) > 1e-9)
    sums = Sums(np.where(split & (z > 0), 0, whole.lower), np.where(split & (z < 0), 0, whole.upper))
    found = steering.propose(sums, np.zeros(z.shape), np.full((len(z), 2), 0.5), relu_split._EFFORT)
    assert steering.confirm(sums, found) == pytest.approx(found.bound, abs=1e-4)
    wild = found._replace(parameters=rng.normal(size=z.shape), mixture=rng.random((len(z), 2)))
    for proposal in (found, wild):
        for point, mixture, bound in zip(points, proposal.mixture, steering.confirm(sums, proposal), strict=True):
            assert exact(bound) <= exact(mixture.astype(float)) @ (truth(point) - exact([0.25, -0.5]))
    probes = Probes(rng.integers(z.shape[1], size=len(z)), rng.choice([-1, 1], len(z)))
    bounds = steering.confirm(whole.repeated(len(z)), wild._replace(mixture=0 * wild.mixture), probes)
    assert (bounds <= probes.signs * z[np.arange(len(z)), probes.neurons]).all()


def test_probing_keeps_the_points_that_meet_the_clause_and_loses_others():
    network, points = random_network(3, [2, 20, 10, 1]), in_box(0, [-1, -1], [1, 1], 20_000)
    values = network(points)[:, 0]
    level = float(f"{np.quantile(values, 0.99):.6f}")
    steering = Steering(*question_of(graph_of(network), f"(>= Y_0 {level})"), np.arange(1))
    sums = steering.sums
    for _ in range(6):
        found, _ = steering.bound(sums, steering.mixtures)
        sums = probed(steering, sums, found, found.mixture[0], threads=2)
    z = chosen_sums(steering, points)
    inside = ((sums.lower <= z) & (z <= sums.upper)).all(axis=1)
    assert inside[values >= level].all() and inside.mean() < 0.7


def test_a_wide_network_is_decided_for_its_runtime_and_only_where_the_goal_looks(tmp_path):
    rng, layers = np.random.default_rng(0), []
    for inputs, outputs, sigma in ((1, 6, "relu"), (6, 6, "relu"), (6, 4, "relu"), (4, 1, "identity")):
        kernel = rng.normal(size=(outputs, inputs, 3, 3)) / (3 * inputs**0.5)
        layers.append(Layer(Conv(kernel.astype(np.float32), (inputs, 20, 20), padding=1), None, sigma))
    pn.save(network := pn.Network(layers), path := tmp_path / "wide.onnx")
    centre = rng.normal(size=400).round(2)
    box = " ".join(f"(<= {x - 0.25:.2f} X_{k} {x + 0.25:.2f})" for k, x in enumerate(centre))
    needed = question_of(graph_of(network), "(>= Y_210 0)")[0].needed
    assert [int(each.sum()) for each in needed] == [6 * 49, 6 * 25, 4 * 9, 1]
    corner = centre + 0.24 * np.sign(network(centre + 1e-6 * np.eye(400)) - network(centre))[:, 210]
    most, seen = pn.bounds(network, around=centre, radius=0.25).upper[210], network(corner)[210]
    verdicts = [verdict_of(pn.load(path), f"{box} (>= Y_210 {level:.6f})") for level in (0.7 * most + 0.3 * seen, seen)]
    assert [each.result for each in verdicts] == ["unsat", "sat"] and verdicts[0].method != "linear bounds"
