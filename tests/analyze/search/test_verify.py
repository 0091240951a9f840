import csv
from fractions import Fraction

import numpy as np
import onnxruntime
import pytest
from analyze.reference import CURVED, KINKED, in_box, precise, random_network
from scipy.optimize import Bounds, LinearConstraint, milp

import provenet as pn
from provenet.analyze.bounds.domains import boxes
from provenet.analyze.search.goal import goal_of
from provenet.analyze.search.prove import prove
from provenet.analyze.search.question import Question
from provenet.core.deadline import Deadline, TimeUp
from provenet.formats.vnnlib.read import parse_vnnlib, read_vnnlib
from provenet.graph.builder import graph_of
from provenet.network import evaluate_exactly

net = pn.Network.from_arrays
RELU = net([([[1]], [0]), ([[1]], [0])])
SHIFTED = net([([[1]], [0]), ([[1]], [-0.5])])
TWINS = net([([[1, 0.3]] * 40, [0.1] * 40), ([[1, -1] * 20], [0])])
OPPOSITE = net([([[1, 0.3], [-1, -0.3], [1, 0.3]], [0, 0, 5]), ([[1, -1, -1]], [5])])
CLAMP = net([([[1], [1]], [1, -1]), ([[1, -1]], [-1])])
CANCELLING = net([([[1e8], [1e8]], [0, 1e-8]), ([[-1e8, 1e8]], [0])])
SUBNORMAL = net([([[1]], [0]), ([[1]], [5e-324])])
STEP = net([([[1]], [0]), ([[1]], [0])], "heaviside")
UNIT = "(<= -1 X_0 1)"
SQUARE = "(<= -1 X_0 1) (<= -1 X_1 1)"


def vnnlib(network, conditions):
    names = [f"X_{k}" for k in range(network.inputs)] + [f"Y_{k}" for k in range(network.outputs)]
    return "".join(f"(declare-const {name} Real)" for name in names) + f"(assert (and {conditions}))"


def cube(inputs):
    return " ".join(f"(<= -1 X_{k} 1)" for k in range(inputs))


def meets(prop, x, y):
    return any(
        all(a <= value <= b for a, value, b in zip(case.lower, x, case.upper, strict=True))
        and any(all(each.admits(each.excess(x, y)) for each in clause) for clause in case.clauses)
        for case in prop.cases
    )


def verdict_of(network, conditions, **options):
    text = vnnlib(network, conditions)
    verdict = pn.verify(network, text, **options)
    if verdict.result == "sat":
        x = verdict.exact_witness
        y = evaluate_exactly(network, x) if not verdict.assumptions else [Fraction(str(v)) for v in precise(network, x)]
        assert meets(parse_vnnlib(text), x, y)
    return verdict


@pytest.mark.filterwarnings("ignore::provenet.ProvenetWarning")
@pytest.mark.parametrize(
    ("network", "conditions", "result"),
    [
        (RELU, "(<= 0.1 X_0 0.1) (>= Y_0 0.1)", "sat"),
        (RELU, "(<= 0.1 X_0 0.1) (> Y_0 0.1)", "unsat"),
        (RELU, "(<= 1 X_0 0) (>= Y_0 -1)", "unsat"),
        (RELU, "(< 0 X_0 1) (<= Y_0 0)", "unsat"),
        (RELU, "(< 0 X_0 1) (<= Y_0 1e-60)", "sat"),
        (RELU, f"{UNIT} (= (* 3 Y_0) 1)", "sat"),
        (RELU, f"{UNIT} (< Y_0 X_0)", "unsat"),
        (RELU, f"{UNIT} (> Y_0 (+ X_0 0.99))", "sat"),
        (RELU, UNIT, "sat"),
        (RELU, "(or (<= -2 X_0 -1) (<= 1 X_0 2)) (<= 0.25 Y_0 0.75)", "unsat"),
        (RELU, "(or (<= -2 X_0 -1) (<= 1 X_0 2)) (<= 0.25 Y_0 1)", "sat"),
        (RELU, f"{UNIT} (>= Y_0 1.000000000001)", "unsat"),
        (RELU, f"{UNIT} (>= Y_0 0.999999999999)", "sat"),
        (RELU, f"{UNIT} (>= Y_0 1e300)", "unsat"),
        (SHIFTED, f"{UNIT} (>= Y_0 0) (<= Y_0 0)", "sat"),
        (SHIFTED, f"{UNIT} (>= Y_0 0.5)", "sat"),
        (SHIFTED, f"{UNIT} (> Y_0 0.5)", "unsat"),
        (SUBNORMAL, f"{UNIT} (<= Y_0 0)", "unsat"),
        (SUBNORMAL, f"{UNIT} (<= Y_0 5e-324)", "sat"),
        (TWINS, f"{SQUARE} (> Y_0 0)", "unsat"),
        (TWINS, f"{SQUARE} (>= Y_0 0)", "sat"),
        (OPPOSITE, f"{SQUARE} (or (> Y_0 0) (< Y_0 0))", "unsat"),
        (CLAMP, "(<= -5 X_0 5) (or (> Y_0 1) (< Y_0 -1))", "unsat"),
        (CLAMP, "(<= -5 X_0 5) (>= Y_0 1)", "sat"),
        (CANCELLING, "(<= 1 X_0 2) (or (<= Y_0 0.999) (>= Y_0 1.001))", "unsat"),
        (CANCELLING, "(<= 1 X_0 2) (>= Y_0 0.999)", "sat"),
        (STEP, "(<= -1 X_0 0) (>= Y_0 1)", "sat"),
        (STEP, f"{UNIT} (<= 0.2 Y_0 0.8)", "unsat"),
    ],
)
def test_cases_that_floats_get_wrong(network, conditions, result):
    assert verdict_of(network, conditions).result == result


def test_a_witness_is_float32_where_the_box_holds_one_and_a_decimal_where_no_float_fits():
    network = net([([[1, 1, 1]], [0])])
    box = "(<= 0.1 X_0 0.7) (<= 0.3 X_1 0.3) (<= 0.1 X_2 0.1000000001)"
    x = verdict_of(network, f"{box} (>= Y_0 1.09)").exact_witness
    assert (x[0], x[1], x[2]) == (float(np.float32(float(x[0]))), Fraction(3, 10), float(x[2]))


def greatest(network):
    """The maximum of a ReLU network on [-1, 1]^d, by a mixed-integer program."""
    sizes = [layer.outputs for layer in network.layers[:-1]]
    columns, big = np.eye(network.inputs + 2 * sum(sizes)), 60
    values, used, constraints = columns[: network.inputs], network.inputs, []
    lower, upper, whole = [-1] * used, [1] * used, [0] * used
    for layer, n in zip(network.layers, sizes, strict=False):
        z, values, on = layer.weight.to_dense() @ values, columns[used : used + n], columns[used + n : used + 2 * n]
        constraints += [
            LinearConstraint(values - z, lb=layer.bias),
            LinearConstraint(values - z + big * on, ub=layer.bias + big),
            LinearConstraint(values - big * on, ub=0),
        ]
        lower, upper, whole, used = (
            lower + [0] * 2 * n,
            upper + [big] * n + [1] * n,
            whole + [0] * n + [1] * n,
            used + 2 * n,
        )
    last = network.layers[-1]
    cost = -(last.weight.to_dense() @ values)[0]
    best = milp(
        cost, constraints=constraints, integrality=whole, bounds=Bounds(lower, upper), options={"mip_rel_gap": 0}
    )
    return last.bias[0] - best.fun


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("inputs", "method"), [(3, "inputs"), (40, "neurons")])
def test_branching_finds_the_maximum_of_a_mixed_integer_program(seed, inputs, method):
    network = random_network(seed, [inputs, 9, 9, 1])
    top, graph = greatest(network), graph_of(network)

    def question(level, seconds):
        clauses = parse_vnnlib(vnnlib(network, f"{cube(inputs)} (>= Y_0 {level:.9f})")).cases[0].clauses
        domain = boxes([-1] * inputs, [1] * inputs)
        return Question(graph, domain, goal_of(clauses, inputs, 1), lambda x: None, Deadline(seconds))

    with np.errstate(all="ignore"):
        above = question(top + 0.02, 300)
        assert prove(above, threads=2).endswith((method, "bounds"))
        assert not above.undecided
        # With no witness accepted, only a false proof could end this one as decided.
        below = question(top - 1e-3, 0.4)
        try:
            prove(below, threads=1)
        except TimeUp:
            below.undecided = True
        assert below.undecided
    assert verdict_of(network, f"{cube(inputs)} (>= Y_0 {top - 1e-3:.9f})").result == "sat"


@pytest.mark.parametrize("sigma", KINKED, ids=str)
def test_a_property_that_holds_or_fails_by_1e_12_in_a_network_of_some_size(sigma):
    network = random_network(7, [2, 24, 24, 1], sigma, skips=True)
    top = pn.regions(network, (-1, 1)).range()[0].maximum
    assert verdict_of(network, f"{SQUARE} (>= Y_0 {top.upper + 1e-12!r})").result == "unsat"
    assert verdict_of(network, f"{SQUARE} (>= Y_0 {top.lower - 1e-12!r})").result == "sat"


@pytest.mark.parametrize("sigma", CURVED)
def test_smooth_networks_are_decided_close_to_their_maximum(sigma):
    network = random_network(8, [2, 8, 8, 1], sigma)
    top = float(network(in_box(0, [-1, -1], [1, 1], 200_000)).max())
    assert verdict_of(network, f"{SQUARE} (>= Y_0 {top + 1e-3!r})").result == "unsat"
    assert verdict_of(network, f"{SQUARE} (>= Y_0 {top - 1e-9!r})").result == "sat"


@pytest.mark.parametrize("seed", range(12))
def test_a_thin_target_that_is_known_to_be_hit_is_found(seed):
    network, rng = random_network(seed, [3, 16, 16, 3], KINKED[seed % 4], skips=True), np.random.default_rng(seed)
    y = network(rng.uniform(-1, 1, 3)).tolist()
    target = " ".join(f"(<= {value - 1e-5!r} Y_{k} {value + 1e-5!r})" for k, value in enumerate(y))
    assert verdict_of(network, f"{cube(3)} (or (and {target}) (>= Y_0 1000))").result == "sat"


def test_a_plateau_that_touches_the_property_is_decided_in_a_network_of_some_size():
    body = random_network(7, [2, 24, 24, 1])
    network = RELU @ (body - float(body([0, 0])[0]))
    assert verdict_of(network, f"{SQUARE} (< Y_0 0)", timeout=3600).result == "unsat"
    assert verdict_of(network, f"{SQUARE} (<= Y_0 0)").result == "sat"


@pytest.mark.parametrize(("inputs", "width"), [(2, 12), (12, 9)])
def test_branching_ends_on_a_network_that_jumps(inputs, width):
    first = random_network(0, [inputs, width, 1]).layers[0]
    # Dead neurons and more than eight unstable ones keep it from going straight to exact arithmetic.
    weight = np.vstack([first.weight.to_dense(), np.ones((200, inputs))])
    network = net([(weight, [*first.bias, *[-100] * 200]), (np.ones((1, width + 200)), [0])], "heaviside")
    assert verdict_of(network, f"{cube(inputs)} (<= 1.25 Y_0 1.75)").result == "unsat"


def test_a_smooth_network_with_no_margin_is_unknown():
    assert verdict_of(net([([[1]], [0]), ([[1]], [0])], "tanh"), "(<= 0 X_0 1) (< Y_0 0)").result == "unknown"


def test_a_hopeless_search_times_out():
    network = random_network(0, [50, 100, 100, 100, 1])
    assert verdict_of(network, f"{cube(50)} (>= Y_0 25)", timeout=0.5).result == "timeout"


def test_a_witness_is_replayed_on_many_outputs():
    assert verdict_of(random_network(0, [2, 4, 5000]), f"{SQUARE} (>= Y_4999 -100)").result == "sat"


def test_sizes_that_do_not_match_are_refused():
    with pytest.raises(pn.ProvenetError, match="2 inputs"):
        pn.verify(RELU, vnnlib(TWINS, SQUARE))


@pytest.mark.parametrize(
    ("family", "rows"),
    [
        ("test", range(5)),
        ("acasxu", [0, 46, 91, 141, 180, 183]),
        ("mnistfc", [0, 2, 7, 43]),
        ("rl_benchmarks", range(0, 296, 20)),
        ("tllverifybench", [0, 2, 5]),
        ("collins_rul_cnn", range(0, 22, 4)),
    ],
)
def test_a_sample_of_the_competition(data, family, rows):
    folder = data / "vnncomp" / family
    with (folder / "instances.csv").open() as file:
        instances = list(csv.DictReader(file))
    for row in (instances[index] for index in rows):
        verdict = pn.verify(folder / row["onnx"], folder / row["vnnlib"], timeout=300)
        assert verdict.result == row["expected"]
        if verdict.result == "sat":
            session = onnxruntime.InferenceSession(folder / row["onnx"])
            (port,) = session.get_inputs()
            shape = [n if isinstance(n, int) else 1 for n in port.shape]
            y = session.run(None, {port.name: np.reshape(np.float32(verdict.witness), shape)})[0].ravel().tolist()
            assert meets(read_vnnlib(folder / row["vnnlib"]), verdict.exact_witness, list(map(Fraction, y)))
