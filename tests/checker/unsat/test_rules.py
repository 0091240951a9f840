from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from checker.unsat.instances import Instance, exact, random_instance, runtime
from checker.unsat.proofs import by_hand, status, write

from provenet.checker import CannotJudge, Rejected, check_unsat
from provenet.checker.unsat.bounds import Context, Lines, backward, bound_neurons
from provenet.checker.unsat.evidence import Evidence
from provenet.checker.unsat.layers import read_layers
from provenet.checker.unsat.tree import Nodes, _split

LEAF, FRESH_LEAF = (0, 0, 0), (0, 0, 1)


def one_input(layers, lower, upper, *clauses):
    """Each clause is a list of pairs (w, bound), for w y >= bound."""
    layers = [(np.float32(W), np.float32(b)) for W, b in layers]
    clauses = [[(np.array([w]), bound) for w, bound in clause] for clause in clauses]
    return Instance(layers, [(np.array([lower]), np.array([upper]))], clauses)


# max(x, 0) - max(x, 0) is 0, but the root bounds it only by 1/2.
ZERO = one_input([([[1], [1]], [0, 0]), ([[1, -1]], [0])], -1.0, 1.0, [(1, 0.125)])
IDENTITY = [([[1]], [0])]


@pytest.mark.parametrize("seed", range(30))
def test_a_maximum_that_is_attained_is_never_ruled_out_but_a_little_more_is(seed, tmp_path):
    # On so small a box the network is linear, so only the checker's rounding lies between its bound and the truth.
    rng = np.random.default_rng(seed)
    instance = random_instance(rng, (3, 12, 12, 2), radius=rng.choice([0, 1e-6]))
    proof = by_hand(26, rounding=0)
    assert status(instance, proof, tmp_path) == 1
    assert status(instance.raised(1e-10), proof, tmp_path) == 0


@pytest.mark.parametrize("seed", range(10))
def test_what_onnxruntime_reaches_is_ruled_out_only_in_exact_arithmetic(seed, tmp_path):
    instance = replace(random_instance(np.random.default_rng(seed), (3, 12, 1)), shift=1000.0)
    x = instance.boxes[0][0]
    truth, computed = instance.sums(x, exact)[-1][0], exact(runtime(instance.model())(x))[0]
    sign = 1 if computed > truth else -1
    instance = replace(instance, boxes=[(x, x)], clauses=[[(np.array([sign]), sign * computed)]])
    assert status(instance, by_hand(13, rounding=0), tmp_path) == 0
    assert status(instance, by_hand(13), tmp_path) == 1
    assert status(instance.raised(0.05), by_hand(13), tmp_path) == 0


@pytest.mark.parametrize("seed", range(20))
def test_bounds_hold_in_exact_rationals_for_any_hints(seed, tmp_path):
    rng = np.random.default_rng(seed)
    instance = random_instance(rng, (2, 5, 5, 5, 1), radius=rng.choice([0, 1e-3, 1]))
    rows = [(0, kind, neuron) for neuron in range(16) for kind in (1, 2)]
    slope = {row: dict(enumerate(rng.integers(256, size=16))) for row in range(32)}
    scales = 10.0 ** rng.choice([-44, -2, 0, 9, 37], 32)
    multiplier = {row: dict(enumerate(rng.normal(size=16) * scales[row])) for row in range(32)}
    proof = write(by_hand(16, rows=rows, rounding=0, slope=slope, multiplier=multiplier), tmp_path)
    layers = read_layers(instance.model(), tmp_path)
    context = Context.of(layers, Evidence(proof.read_bytes(), 2, 16, [1]), 1)
    (L, U), infinite = instance.boxes[0], np.full((1, 16), np.inf)
    with np.errstate(all="ignore"):
        lower, upper, error = bound_neurons(context, np.array([0]), L[None], U[None], -infinite, infinite)
        lines = [Lines(*(each[:, layer.neurons] for each in (lower, upper, error)), context.gamma) for layer in layers]
        a, t = backward(context, lines, np.zeros(32, int), np.ones((32, 1)), np.zeros(32), np.arange(32))
    for x in [L, U, *rng.uniform(L, U, (4, 2))]:
        z = np.concatenate(instance.sums(x, exact))
        assert (exact(lower) <= z).all() and (z <= exact(upper)).all()
        assert (exact(a) @ exact(x) + exact(t) <= z[-1]).all()
    assert (upper - lower).max() <= 1e-10 + 100 * (U - L).max()


def test_both_halves_of_an_input_must_be_closed(tmp_path):
    assert status(ZERO, by_hand(3), tmp_path) == 1
    assert status(ZERO, by_hand(3, [(1, 0, 1), FRESH_LEAF, FRESH_LEAF]), tmp_path) == 0
    assert status(ZERO, by_hand(3, [(1, 0, 1), FRESH_LEAF, LEAF]), tmp_path) == 1
    assert status(ZERO, by_hand(3, [(1, 0, 1), LEAF, FRESH_LEAF]), tmp_path) == 1


def test_both_sides_of_a_split_neuron_must_be_closed(tmp_path):
    def proof(slopes, beta):
        rows, mixture = [(1, 0, 0), (2, 0, 0)], {0: {0: 1}, 1: {0: 1}}
        slope = {row: {1: slope} for row, slope in enumerate(slopes)}
        return by_hand(3, [(2, 0, 1), LEAF, LEAF], rows, slope=slope, mixture=mixture, multiplier={0: {0: beta}})

    # With the slope alpha, -y is at least alpha x where x <= 0, and (alpha - 1) x where x >= 0.
    assert status(ZERO, proof((0, 255), 0), tmp_path) == 0
    assert status(ZERO, proof((0, 0), 0), tmp_path) == 1
    assert status(ZERO, proof((255, 255), 0), tmp_path) == 1
    # A positive multiplier stands on the lower bound -1, so it cannot cancel that x for free.
    assert status(ZERO, proof((255, 255), 1), tmp_path) == 1


def test_a_multiplier_carries_a_split_to_the_inputs(tmp_path):
    # y = x - 2 max(x, 0) = -|x|. The split is of another neuron with z = x, which y does not read.
    instance = one_input([([[1], [1], [1]], [0, 0, 2]), ([[0, -2, 1]], [-2])], -1.0, 1.0, [(1, 0.125)])

    def proof(first, second):
        rows, mixture, slope = [(1, 0, 0), (2, 0, 0)], {0: {0: 1}, 1: {0: 1}}, {0: {1: 0}, 1: {1: 255}}
        multiplier = {0: {0: first}, 1: {0: second}}
        return by_hand(4, [(2, 0, 1), LEAF, LEAF], rows, slope=slope, mixture=mixture, multiplier=multiplier)

    assert status(instance, proof(-1, 1), tmp_path) == 0
    assert [status(instance, proof(*betas), tmp_path) for betas in [(0, 1), (-1, 0), (1, 1), (-1, -1)]] == [1] * 4


def test_a_mixture_closes_what_no_inequality_does(tmp_path):
    # y_0 >= 0.1 and y_0 <= -0.1 contradict each other, but on a square clipping gains nothing.
    layers, square = [(np.float32([[1, 1]]), np.float32([0]))], [(-np.ones(2), np.ones(2))]
    instance = Instance(layers, square, [[(np.array([1]), 0.1), (np.array([-1]), 0.1)]])
    for weights, expected in [({}, 1), ({0: 1, 1: 1}, 0), ({0: 1, 1: 2}, 1), ({0: 1, 1: 1, 7: 9}, 0), ({0: -1}, 2)]:
        assert status(instance, by_hand(1, rows=[(0, 0, 0)], mixture={0: weights}), tmp_path) == expected


def test_both_sides_of_a_split_of_clauses_must_be_closed(tmp_path):
    instance = replace(ZERO, clauses=[*ZERO.clauses, *ZERO.raised(0.125).clauses])
    halves = [(3, 0, 1), (1, 0, 0), (1, 0, 0), *[FRESH_LEAF] * 4]
    assert status(instance, by_hand(3, halves), tmp_path) == 0
    for split in (1, 2):
        one = [(3, 0, 1), LEAF, LEAF, FRESH_LEAF, FRESH_LEAF]
        one[split] = (1, 0, 0)
        assert status(instance, by_hand(3, one), tmp_path) == 1


@pytest.mark.parametrize(("column", "sign"), [(0, 1), (1, -1)])
def test_a_trim_may_not_cut_off_a_point_that_meets_a_clause(column, sign, tmp_path):
    def reason(amount):
        proof = by_hand(1, [(1, 0, 1), LEAF, LEAF], rounding=0, trim={0: {column: amount}})
        with pytest.raises(Rejected) as caught:
            check_unsat(*one_input(IDENTITY, -1.0, 1.0, [(sign, 0.5)]).save(tmp_path), write(proof, tmp_path))
        return str(caught.value)

    assert "is a leaf" in reason(191)
    assert "trims away" in reason(193)


def test_every_case_counts(tmp_path):
    instance = one_input(IDENTITY, 0.0, 1.0, [(1, 2)])
    for other, expected in [(-5.0, 0), (1.0, 1)]:
        two = replace(instance, boxes=[*instance.boxes, (np.array([other]), np.array([other + 1]))])
        assert status(two, by_hand(1, [FRESH_LEAF] * 2, cases=2), tmp_path) == expected
        assert status(two, by_hand(1), tmp_path) == 2


@pytest.mark.parametrize("split", [1, 2])
def test_the_children_meet_without_a_gap(split, tmp_path):
    evidence = Evidence(write(by_hand(1, [(split, 0, 1), LEAF, LEAF]), tmp_path).read_bytes(), 1, 1, [1])
    ends = [np.array([[end]]) for end in (-1.0, 2.0, -3.0, 4.0, 0.0)]
    children = _split(evidence, Nodes(np.array([0]), *ends, np.array([[True]])))
    found = np.hstack([children.L, children.U, children.lower, children.upper]).tolist()
    assert found == ([[-1, 0.5, -3, 4], [0.5, 2, -3, 4]] if split == 1 else [[-1, 2, -3, 0], [-1, 2, 0, 4]])


def test_a_row_for_a_neuron_pays_for_that_neurons_rounding(tmp_path):
    # In float32, 1 + 2^-24 + 2^-30 is rounded up to 1 + 2^-23.
    x, reached = 2.0**-24 + 2.0**-30, 1 + 2.0**-23
    instance = one_input([([[1]], [1]), ([[1]], [0])], x, x, [(1, reached)])
    assert runtime(instance.model())([x]) == reached
    proof = write(by_hand(2, rows=[(0, 2, 0)]), tmp_path)
    context = Context.of(read_layers(instance.model(), tmp_path), Evidence(proof.read_bytes(), 1, 2, [1]), 1)
    point, infinite = np.array([[x]]), np.full((1, 2), np.inf)
    _, upper, _ = bound_neurons(context, np.array([0]), point, point, -infinite, infinite)
    assert reached <= upper[0, 0] <= 1 + 1e-6


@pytest.mark.parametrize("upper", [1e30, Fraction(10**400)])
def test_a_model_that_may_overflow_has_no_proof(upper, tmp_path):
    with pytest.raises(Rejected, match="overflow"):
        check_unsat(*one_input([([[1e10]], [0])], 0, upper, [(-1, 1e60)]).save(tmp_path), write(by_hand(1), tmp_path))


def test_a_property_without_a_condition_on_outputs_is_met(tmp_path):
    model, prop = one_input(IDENTITY, 0.0, 1.0, [(1, 2)]).save(tmp_path)
    prop.write_text(prop.read_text().rpartition("(assert")[0])
    with pytest.raises(Rejected):
        check_unsat(model, prop, write(by_hand(1, rows=[(0, 0, 0)], mixture={0: {0: 1}}), tmp_path))


def changed(**tensors):
    return by_hand(3) | tensors


ROW = [(0, 0, 0)]
DAMAGED = [
    ("version 1", changed(unsat_proof=np.uint32([2, 1, 1, 3]))),
    ("header", by_hand(3, rounding=2)),
    ("4 neurons", by_hand(4)),
    ("0 cases", by_hand(3, [], cases=0)),
    ("lacks a node", by_hand(3, [])),
    ("lacks a node", by_hand(3, [(1, 0, 1), FRESH_LEAF])),
    ("before its parent", by_hand(3, [FRESH_LEAF, (1, 0, 1), FRESH_LEAF])),
    ("not fresh", by_hand(3, [LEAF])),
    ("no known kind", by_hand(3, [(4, 0, 1), LEAF, LEAF])),
    ("no known kind", by_hand(3, rows=[(0, 3, 0)])),
    *[("does not exist", by_hand(3, [split, LEAF, LEAF])) for split in [(1, 1, 1), (2, 3, 1), (3, 1, 1)]],
    *[("does not exist", by_hand(3, rows=[row])) for row in [(0, 0, 1), (0, 1, 3), (0, 2, 2**32 - 1)]],
    ("do not follow", by_hand(3, rows=[(1, 0, 0)])),
    ("do not follow", by_hand(3, [(1, 0, 1), LEAF, LEAF], rows=[(2, 0, 0), (1, 0, 0)])),
    ("two rows", by_hand(3, rows=ROW * 2)),
    ("too wide", by_hand(3, trim={0: {2: 1}})),
    ("too wide", by_hand(3, rows=ROW, slope={0: {3: 1}})),
    ("not finite", by_hand(3, rows=ROW, multiplier={0: {0: np.nan}})),
    ("not finite", by_hand(3, rows=ROW, mixture={0: {0: np.inf}})),
    ("do not fit", changed(trim_counts=np.uint16([9]))),
    ("differ in length", changed(node_fresh=np.uint8([1, 1]))),
    ("wrong type", changed(node_targets=np.int32([0]))),
    ("or shape", changed(node_splits=np.uint8([[0]]))),
    ("adds", changed(more=np.uint8([0]))),
]


@pytest.mark.parametrize(("cause", "tensors"), DAMAGED, ids=[cause for cause, _ in DAMAGED])
def test_a_damaged_proof_is_refused_with_its_cause(cause, tensors, tmp_path):
    with pytest.raises(CannotJudge, match=cause):
        check_unsat(*ZERO.save(tmp_path), write(tensors, tmp_path))
