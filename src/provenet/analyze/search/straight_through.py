"""The search for a counterexample through Sign, Floor and other jumps, whose true gradient is zero.

The values stay true, and each jump lends its slope to the sums around it (Bengio et al. 2013), as far as those vary
on the domain. It only proposes points.
"""

import numpy as np

from provenet.analyze.search.question import Found, Question
from provenet.graph.graph import Graph
from provenet.graph.node import Node
from provenet.graph.operations import SmoothOperation
from provenet.numerics.array_types import Floats
from provenet.operators.multivariate.staircases import Staircase

_SAMPLES, _STARTS, _STEPS, _MOST_ROUNDS = 8, 2, 100, 2
_FIRST_RATE, _LAST_RATE, _MOMENTUM = 0.4, 0.03, 0.8
# In standard deviations of a sum on the domain.
_FIRST_WIDTH, _LAST_WIDTH = 2.0, 0.5
# Corners are often whole numbers, where sums tie at a jump and no enclosure can tell their side.
_OFF_THE_CORNERS = 0.01


def attack_jumps(question: Question, rng: np.random.Generator, passes: float) -> None:
    """Evaluate the graph about so many times, if it has jumps on the domain. Raises `Found` if a witness turns up."""
    graph, domain, goal = question.graph, question.domain, question.goal
    if not (jumping := [index for index, node in enumerate(graph.nodes) if node.jumps or _staircase(node)]):
        return
    points = domain.project(rng.uniform(domain.lower, domain.upper, (_SAMPLES, graph.inputs)))
    outputs, sums = graph.evaluate(points)
    if not any(np.ptp(graph.nodes[i].values(sums[i])[:, graph.nodes[i].bends], axis=0).any() for i in jumping):
        return
    spreads = [_spread(z) for z in sums]
    # The least excess that each clause has come to, and how often it was tried.
    least, tries = goal.excess(points, outputs).max(axis=2).min(axis=0), np.zeros(len(goal))
    for _ in range(int(np.clip(passes / _STARTS / _STEPS, 1, _MOST_ROUNDS))):
        clauses = np.lexsort((least, tries))[np.arange(_STARTS) % len(goal)]
        points = domain.project(rng.uniform(domain.lower, domain.upper, (_STARTS, graph.inputs)))
        least[clauses] = _descend(question, points, clauses, spreads, rng)
        tries[clauses] += 1


def _descend(
    question: Question, points: Floats, clauses: np.ndarray, spreads: list[Floats], rng: np.random.Generator
) -> Floats:
    """Steps of Adam on each point's worst constraint. Returns the least excess that each point came to."""
    graph, domain, objective = question.graph, question.domain, question.goal.clauses[clauses]
    every, widths, least = np.arange(len(points)), domain.upper - domain.lower, np.full(len(points), np.inf)
    inset = _OFF_THE_CORNERS * widths * rng.random(points.shape)
    mean, square, asked = np.zeros_like(points), np.zeros_like(points), 0.0
    rates, softness = np.geomspace(_FIRST_RATE, _LAST_RATE, _STEPS), np.geomspace(_FIRST_WIDTH, _LAST_WIDTH, _STEPS)
    for step, (rate, soft) in enumerate(zip(rates, softness, strict=True)):
        question.deadline.check()
        outputs, sums = graph.evaluate(points)
        values = np.nan_to_num(objective.at(points, outputs), nan=np.inf)
        worst = values.argmax(axis=1)
        excess = values[every, worst]
        least = np.minimum(least, excess)
        if excess.min() <= asked:
            if (witness := question.confirm(points[excess.argmin()])) is not None:
                raise Found(witness, "gradient search through the jumps")
            asked = np.nextafter(1.2 * excess.min(), -np.inf)
        gradient = _gradient(graph, sums, objective.values[every, worst], [soft * each for each in spreads])
        gradient = np.nan_to_num(gradient if objective.inputs is None else gradient + objective.inputs[every, worst])
        gradient /= np.abs(gradient).max(axis=1, keepdims=True) + 1e-300
        mean, square = (
            _MOMENTUM * mean + (1 - _MOMENTUM) * gradient,
            square + (gradient**2 - square) / min(step + 1, 20),
        )
        points = points - rate * widths * mean / np.sqrt(square + 1e-300)
        points = domain.project(np.clip(points, domain.lower + inset, domain.upper - inset))
    return least


def _gradient(graph: Graph, sums: list[Floats], rows: Floats, widths: list[Floats]) -> Floats:
    def through(index: int, weights: Floats) -> Floats:
        node = graph.nodes[index]
        return node.pull_back(node.spread(weights) * _slope(node, sums[index], widths[index]))

    return graph.backward(rows, through)


def _slope(node: Node, z: Floats, width: Floats) -> Floats:
    """At a jump, a bell of this width with an area near the jump's height."""
    distance = z
    if stairs := _staircase(node):
        if stairs.name != "sign":
            level, width = stairs.value([z]), np.minimum(width, 0.5)
            distance = np.minimum(stairs.jump_after(level) - z, z - stairs.jump_after(level - 1))
    elif not node.jumps:
        return node.slope(z)
    return np.where(node.bends, 0.6 * width / (width * width + distance * distance), 1.0)


def _spread(z: Floats) -> Floats:
    """How much each sum varies. One that the samples did not move still counts as moving a little."""
    variance = np.nan_to_num(z.var(axis=0))
    return np.sqrt((variance + variance.mean()) / 2 + 1e-6 * np.nan_to_num((z * z).mean()) + 1e-100)


def _staircase(node: Node) -> Staircase | None:
    return node.operator if isinstance(node, SmoothOperation) and isinstance(node.operator, Staircase) else None
