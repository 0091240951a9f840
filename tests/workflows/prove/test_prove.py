"""Answers on statements whose truth is known."""

import math
from fractions import Fraction
from itertools import pairwise

import numpy as np
import onnxruntime
import pytest

import provenet as pn
from provenet.report.statement import plot_answer

ABSOLUTE = pn.Network.from_arrays([([[1], [-1]], [0, 0]), ([[1, 1]], [0])])
RAMP = pn.Network.from_arrays([([[1]], [0]), ([[1]], [0])])
SQUARE = ["x=-1:1", "y=-1:1"]


def layers_of(seed, *sizes):
    rng = np.random.default_rng(seed)
    return [(rng.normal(size=(b, a)) / a**0.5, rng.normal(size=b) / 3) for a, b in pairwise(sizes)]


@pytest.mark.parametrize(
    ("text", "on", "where", "expected"),
    [
        ("x <= 0.1", "x=0:0.1", None, True),
        ("x < 0.1", "x=0:0.1", None, {"x": Fraction(1, 10)}),
        ("x^2 <= 0.01", "x=0:0.1", None, True),
        ("x^2 < 0.01", "x=0:0.1", None, {"x": Fraction(1, 10)}),
        ("x^2 <= 0.01", {"x": (0, 0.1)}, None, {"x": Fraction(0.1)}),
        ("(x - 0.3)^2 >= 0", "x=-1:2", None, True),
        ("(x - 0.3)^2 > 0", "x=-1:2", None, {"x": Fraction(3, 10)}),
        ("x^2 != 0.0625", "x=0:1", None, {"x": Fraction(1, 4)}),
        ("sin(x) <= x", "x=0:1", None, True),
        ("sin(x) < x", "x=0:1", None, {"x": 0}),
        ("log(x) <= x - 1", "x=0.3:3", None, True),
        ("exp(-x) > 0", "x=0:2000", None, True),
        ("x^2 >= 0.01", "x=0:1", "x >= 0.1", True),
        ("x^2 > 0.01", "x=0:1", "x >= 0.1", {"x": Fraction(1, 10)}),
        ("log(x) <= x", "x=-1:1", "x > 0", True),
        ("x <= 0 or sqrt(x) >= 0", "x=-1:1", None, True),
        ("x^2 + y^2 <= 1", SQUARE, "x^2 + y^2 <= 1", True),
        ("x + y <= 1.41422", SQUARE, "x^2 + y^2 <= 1", True),
        ("x + y <= 1.41421", SQUARE, "x^2 + y^2 <= 1", False),
        ("x + 2*y <= 2", SQUARE, ["x + y <= 1", "not x < 0"], True),
        ("exp(-1e12*(x - 0.123456789)^2) < 0.5", "x=0:1", None, False),
        ("norm(v) <= 2", "v[0:4]=-1:1", None, True),
        ("norm(v) < 2", "v[0:4]=0:1", None, {"v": (1, 1, 1, 1)}),
        ("abs(diff(abs(x), x)) <= 1", "x=-1:1", None, True),
        ("diff(max(x, 2*x, x^3), x) >= 0", "x=-2:2", None, True),
        ("pi > 3.14", None, None, True),
        ("pi > 3.15", None, None, {}),
        ("x > 3.15", "x=pi:pi", None, False),
    ],
)
def test_statements_without_a_network(text, on, where, expected):
    answer = pn.prove(text, on=on, where=where)
    assert answer.result == ("holds" if expected is True else "fails") and bool(answer) == (expected is True)
    assert isinstance(expected, bool) or answer.exact_witness == expected
    assert answer.covers == "exact arithmetic"


@pytest.mark.parametrize(
    ("text", "on", "false_answer"),
    [
        ("x < pi", "x=0:pi", "holds"),
        ("x <= pi", "x=0:pi", "fails"),
        ("x <= 3.14159265358979323847", "x=0:pi", "fails"),
        ("x^2 != 2", "x=0:2", "holds"),
        ("sin(x)^2 + cos(x)^2 == 1", "x=0:1", "fails"),
        ("sin(x)^2 + cos(x)^2 < 1 - 1e-20", "x=0:1", "holds"),
        ("1 - cos(x) <= x^2/2 - 1e-40", "x=-1:1", "holds"),
    ],
)
def test_what_rounding_hides_is_never_guessed(text, on, false_answer):
    assert pn.prove(text, on=on).result not in (false_answer, "timeout")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1/x > -1e300 or 1 > 0", "1/x has a pole"),
        ("x/x == 1", "x/x has a pole"),
        ("sqrt(x) >= 0", "root of a negative number at x = -1"),
        ("diff(sqrt(abs(x)), x)^2 >= 0", "does not exist"),
        ("log(f(x) - 0.5) < 1", r"log\(f\(x\) - 0.5\) .* at x = "),
        ("(1/(f(x) - 0.25))^2 >= 0", "has a pole"),
        ("0*sqrt(0.5 - f(x)) >= 0", "root of a negative number"),
    ],
)
def test_a_statement_must_be_real_on_its_domain(text, message):
    with pytest.raises(pn.DomainError, match=message):
        pn.prove(text, {"f": ABSOLUTE}, on="x=-1:1")


@pytest.mark.parametrize("where", ["x > 1", "x^2 < 0", "f(x) >= 2"])
def test_an_empty_domain_proves_nothing(where):
    with pytest.raises(pn.ProvenetError, match="no point of the ranges meets"):
        pn.prove("x > 5", {"f": ABSOLUTE}, on="x=-1:1", where=where)


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("f(x) == abs(x)", "holds"),
        ("f(x) > 0", "fails"),
        ("f(f(x) - 0.5) <= 0.5", "holds"),
        ("f(f(x) - 0.5) < 0.5", "fails"),
        ("f(x - 0.1) > 0", "fails"),
        ("f(x/3)^2 < 1/9", "fails"),
        ("f(x) - same(x) == 0", "holds"),
        ("diff(ramp(x), x) >= 0", "holds"),
        ("diff(ramp(x), x) > 0", "fails"),
        ("diff(ramp(x), x) > 0.5", "fails"),
        ("x >= -0.01 or diff(ramp(x), x) == 0", "holds"),
        # The slope on the left counts at the kink, but the derivative is nowhere negative for x >= 0.
        ("x < 0 or diff(f(x), x) >= 0", "unknown"),
    ],
)
def test_ties_and_kinks(text, result):
    assert pn.prove(text, {"f": ABSOLUTE, "same": ABSOLUTE, "ramp": RAMP}, on="x=-1:1").result == result


@pytest.mark.parametrize("bend", ["relu", "tanh"])
def test_monotone_by_signs_until_one_is_turned(bend):
    (first, bias), *others = layers_of(0, 4, 16, 16, 1)
    first[:, 0], others = abs(first[:, 0]), [(abs(weight), b) for weight, b in others]
    net = pn.Network.from_arrays([(first, bias - 1), *others], bend)
    assert pn.prove("diff(f(x), x[0]) >= 0", {"f": net}, on="x=-3:3").method == "enclosures on 1 cell"
    first[3, 0] *= -30
    net = pn.Network.from_arrays([(first, bias - 1), *others], bend)
    answer = pn.prove("diff(f(x), x[0]) >= 0", {"f": net}, on="x=-3:3")
    x, step = np.array([answer.witness["x"]]), np.array([1e-7, 0, 0, 0])
    slope = (net(x + step) - net(x - step)).item() / 2e-7
    assert slope < 0 and answer.values["diff(f(x), x[0])"] == pytest.approx(slope, rel=1e-4)


def test_slopes_where_kinks_of_two_layers_meet():
    """With a, b and c the neurons' slopes at the origin, that by x is (2b - a) c + 1.5 a + 0.1, and so at least 0.1."""
    first, second = ([[1, 1], [1, -1], [1, 0]], [0, 0, 5]), ([[-1, 2, 0], [1.5, 0, 0.1]], [0, 5])
    models = {"f": pn.Network.from_arrays([first, second, ([[1, 1]], [0])])}
    assert pn.prove("diff(f(x, y), x) >= 0.099", models, SQUARE).holds
    assert pn.prove("diff(f(x, y), x) >= 0.101", models, SQUARE).result == "fails"


def test_a_final_clip_keeps_signs_and_limits():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Linear(2, 4), torch.nn.ReLU(), torch.nn.Linear(4, 1), torch.nn.Hardtanh())
    for weight in (module[0].weight, module[2].weight):
        weight.data.abs_()
    models = {"f": pn.load(module, input_shape=(2,))}
    assert pn.prove("diff(f(x), x) >= 0 and f(x)^2 <= 1", models, on="x=-90:90").holds


@pytest.mark.parametrize("bend", ["relu", "tanh"])
@pytest.mark.parametrize("seed", range(3))
def test_a_limit_holds_just_above_the_sampled_maximum_and_fails_just_below(bend, seed):
    f, g = (pn.Network.from_arrays(layers_of(seed + k, 2, 6, 6, 2), bend) for k in (0, 10))
    grid = np.indices((301, 301)).reshape(2, -1).T / 150 - 1

    def value(x):
        return g(f(x) * [1, 0.3])[:, 1] * np.cos(x[:, 0]) - f(x)[:, 0] ** 2

    text, models = "g(f(x, y)[0], 0.3*f(x, y)[1])[1]*cos(x) - f(x, y)[0]^2", {"f": f, "g": g}
    most = value(grid[(grid**2).sum(axis=1) < 0.8]).max()
    assert pn.prove(f"{text} <= {most + 0.01}", models, SQUARE, where="x^2 + y^2 <= 0.8").holds
    found = pn.prove(f"{text} <= {most - 1e-9}", models, SQUARE, where="x^2 + y^2 <= 0.8").exact_witness
    assert found["x"] ** 2 + found["y"] ** 2 <= Fraction(4, 5)
    assert value(np.array([list(found.values())], float)).item() > most - 1e-9


@pytest.mark.parametrize("text", ["f(x) <= 0.3000001", "f(x)^3 <= 0.3000001^3"])
def test_a_runtimes_rounding_counts_unless_it_is_left_out(text):
    torch = pytest.importorskip("torch")

    class Clamp(torch.nn.Module):
        def forward(self, x):
            return 7 * x - torch.relu(7 * x - 0.3)

    assert Clamp()(torch.ones(1)).item() > 0.3000001
    models = {"f": pn.load(Clamp(), input_shape=(1,))}
    answer = pn.prove(text, models, on="x=0:1")
    assert answer.result == "unknown" and "float32" in answer.method and "unsat" not in answer.method
    assert pn.prove(text, models, on="x=0:1", arithmetic="exact").holds
    assert "exact function" in pn.prove("diff(f(x), x) <= 7.001 and f(x) < 1", models, on="x=0:1").covers


@pytest.mark.parametrize("bend", ["ReLU", "Tanh"])
def test_enclosures_hold_what_onnxruntime_computes_where_large_terms_cancel(bend, tmp_path):
    torch = pytest.importorskip("torch")
    module = torch.nn.Sequential(torch.nn.Linear(1, 2), getattr(torch.nn, bend)(), torch.nn.Linear(2, 1))
    module.load_state_dict(
        {
            "0.weight": torch.tensor([[0.7], [0.7]]),
            "0.bias": torch.tensor([1.0, 1.0 + 2**-20]),
            "2.weight": torch.tensor([[1e5, -1e5]]),
            "2.bias": torch.zeros(1),
        }
    )
    net = pn.load(module, input_shape=(1,))
    pn.save(net, path := tmp_path / "f.onnx")
    session, x = onnxruntime.InferenceSession(path), np.linspace(0, 1, 1000, dtype=np.float32)[:, None]
    run, exact = abs(session.run(None, {session.get_inputs()[0].name: x})[0]).max(), abs(net(x)).max()
    between = f"f(x)^2 <= {(run + exact) / 2}^2"
    assert run > 1.01 * exact and pn.prove(between, {"f": path}, on="x=0:1").result == "unknown"
    assert pn.prove(between, {"f": path}, on="x=0:1", arithmetic="exact").holds
    assert pn.prove("f(x)^2 <= 1", {"f": path}, on="x=0:1").holds


@pytest.mark.parametrize("text", ["f(x)^2 >= 0", "sin(f(x)) <= 2", "min(f(x), 1) <= 1", "f(x) == f(x)"])
def test_nothing_is_proved_of_a_model_that_may_overflow(text):
    torch = pytest.importorskip("torch")
    module = torch.nn.Sequential(torch.nn.Linear(1, 2), torch.nn.ReLU(), torch.nn.Linear(2, 1))
    module[0].weight.data.fill_(1e30)
    module[2].weight.data = torch.tensor([[1.0, -1.0]])
    assert module(torch.tensor([1e10])).isnan()
    models = {"f": pn.load(module, input_shape=(1,))}
    answer = pn.prove(text, models, on="x=0:1e10")
    assert answer.result == "unknown"
    assert "f(x) may overflow" in answer.method
    assert pn.prove(f"x > 1 or {text}".replace("^2 >= 0", "^2 >= -1"), models, on="x=0:1e10").holds


@pytest.mark.parametrize("text", ["abs(f(x) - g(x)) <= 0.002", "norm(f(x) - g(x)) <= 0.002"])
def test_close_networks_are_bounded_by_their_difference(text):
    layers, rng = layers_of(0, 5, 20, 20, 2), np.random.default_rng(1)
    nearby = [(weight + 1e-5 * rng.normal(size=weight.shape), bias) for weight, bias in layers]
    models = {"f": pn.Network.from_arrays(layers), "g": pn.Network.from_arrays(nearby)}
    answer = pn.prove(text, models, on="x=-1:1")
    assert answer.holds and "branch" not in answer.method and "cells" not in answer.method


def test_the_loop_of_a_pendulum():
    text = "V(a, w) = 6*a^2 + 1.5*a*w + w^2; v = w + 0.02*(4.9*sin(a) + u(a, w)); V(a + 0.02*v, v) < V(a, w)"

    def answer(damping):
        u = pn.Network.from_arrays([([[0.5, 0], [0, 0.5]], [0, 0]), ([[-20, -damping]], [0])], "tanh")
        return pn.prove(text, {"u": u}, on={"a": (-1, 1), "w": (-2, 2)}, where="a^2 + w^2 >= 0.01^2")

    assert answer(5).holds
    a, w = answer(-5).witness.values()
    v = w + 0.02 * (4.9 * math.sin(a) - 20 * math.tanh(a / 2) + 5 * math.tanh(w / 2))
    assert 6 * (b := a + 0.02 * v) ** 2 + 1.5 * b * v + v**2 > 6 * a**2 + 1.5 * a * w + w**2


def test_a_built_network_outside_its_box_is_reported():
    models = {"f": pn.build("x*y", on={"x": "0:0.1", "y": "0:pi"}, tol=1e-2)}
    ranges = ["x=0:0.1", "y=0:pi"]
    assert pn.prove("abs(f(x, y) - x*y) <= 0.02 and f(x^2, y/2) < 1", models, ranges).notes == ()
    assert pn.prove("f(2*x, y) < 1", models, ranges, where="x <= 0.05").notes == ()
    assert pn.prove("where(x <= 0.05, f(2*x, y), f(x, y)) < 1", models, ranges).notes == ()
    with pytest.warns(pn.ProvenetWarning, match=r"f was built for x in \[0, 0.1\], and is called outside that at x = "):
        assert pn.prove("diff(f(2*x, y), y) < 100", models, ranges).holds
    with pytest.warns(pn.ProvenetWarning, match="takes 'x', 'y' in that order"):
        pn.prove("f(y, x) < 1", models, ["x=0:0.1", "y=0:0.1"])


def test_a_long_chain_of_calls_keeps_to_the_time_limit(monkeypatch):
    steps = "a0 = x; " + "".join(f"a{k + 1} = a{k} + 0.1*sin(f(a{k})); " for k in range(30))
    monkeypatch.setattr("provenet.analyze.statements.subject.sample", lambda *_: pytest.fail("sampled too late"))
    assert pn.prove(steps + "a30 < 9", {"f": RAMP}, on="x=0:1", timeout=1e-9).result == "timeout"
    monkeypatch.setattr("provenet.workflows.prove.problem.SECONDS_TO_READ", 0)
    with pytest.raises(pn.LimitError, match="not written out within"):
        pn.prove(steps + "diff(a30, x) < 9", {"f": RAMP}, on="x=0:1", timeout=1e-9)


def test_time_runs_out():
    assert pn.prove("f(x)^2 <= 1", {"f": ABSOLUTE}, on="x=-1:1", timeout=1e-9).result == "timeout"


def test_the_picture_colours_cells_as_they_are():
    answer = pn.prove("x^2 + y^2 <= 0.5", on=SQUARE, where="x >= -0.5")
    cells = plot_answer(answer).axes[0].collections[0]
    centres = np.array([path.vertices[:4].mean(axis=0) for path in cells.get_paths()])
    red, green, blue, _ = cells.get_facecolor().T
    fails = ((centres**2).sum(axis=1) > 0.5) & (centres[:, 0] >= -0.5)
    assert (
        fails[green < 0.5].all() and not fails[blue > red].any() and min((green < 0.5).sum(), (blue > red).sum()) > 100
    )
    with pytest.raises(pn.ProvenetError, match="3 variables vary"):
        plot_answer(pn.prove("sum(v) < 4", on="v[0:3]=0:1"))
