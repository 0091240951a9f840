"""Exported programs contain the true graph, in exact arithmetic, and little else."""

import json
import sys
from fractions import Fraction

import mpmath as mp
import numpy as np
import onnxruntime
import pyomo.environ as pyo
import pyscipopt
import pytest
from click.testing import CliRunner
from exporters.solved import ExactProgram, band, highs, least

import provenet as pn
from provenet.cli.app import app
from provenet.construct import interpolate_mesh
from provenet.network import Layer, MaxPool, activation, evaluate_exactly

PEAKS = "3*(1-x)^2*exp(-x^2-(y+1)^2)-10*(x/5-x^3-y^5)*exp(-x^2-y^2)-exp(-(x+1)^2-y^2)/3"
SQUARE = {"x": (-1, 2), "y": (-2, 1)}


def peaks(x, y):
    first, last = 3 * (1 - x) ** 2 * mp.exp(-(x**2) - (y + 1) ** 2), mp.exp(-((x + 1) ** 2) - y**2) / 3
    return first - 10 * (x / 5 - x**3 - y**5) * mp.exp(-(x**2) - y**2) - last


FORMULAS = {
    "sin(3*x) + x^2/10": ({"x": (0.1, 4)}, 1e-3, lambda x: mp.sin(3 * x) + x**2 / 10),
    "sqrt(x)": ({"x": (0, 1)}, 1e-2, mp.sqrt),
    "x*y/3": (SQUARE, 1e-2, lambda x, y: x * y / 3),
    "pi*x*y + x^3 - cos(y)": (SQUARE, 0.05, lambda x, y: mp.pi * x * y + x**3 - mp.cos(y)),
    "max(x, y/3) + abs(x - y) - sqrt(2)": (SQUARE, 1e-3, lambda x, y: max(x, y / 3) + abs(x - y) - mp.sqrt(2)),
    "sqrt(x^2 + y^2)": (SQUARE, 0.1, mp.hypot),
    "x^1.5/y^2": ({"x": (1, 3), "y": (1, 2)}, 0.02, lambda x, y: x**1.5 / y**2),
    "where(x > y, (x - y)^2, 0)": (SQUARE, 0.05, lambda x, y: max(x - y, 0) ** 2),
    "1e9 + 1e8*exp(x/1e6)": ({"x": (1e6, 2e6)}, 1e5, lambda x: 10**9 + 10**8 * mp.exp(x / 10**6)),
    "1e-7*x^2*y": ({"x": (0, 1), "y": (2, 2)}, 1e-9, lambda x, y: x**2 * y / 10**7),
    "x*y*exp(1 - x^2 - y^2)": (SQUARE, 0.1, lambda x, y: x * y * mp.exp(1 - x**2 - y**2)),
}


def points(on, count=2):
    low, high = np.array(list(on.values()), float).T
    return [low.tolist(), high.tolist(), *np.random.default_rng(0).uniform(low, high, (count, len(on))).tolist()]


def assert_contains(exported, on, function, count=2):
    """A value to 60 digits is off the true one by far less than the rounding that any row allows for."""
    exact = ExactProgram(exported.files[0])
    for point in points(on, count):
        with mp.workdps(60):
            values = np.atleast_1d(function(*map(mp.mpf, point))).tolist()
            names = [*exported.input_variables, *exported.output_variables]
            assert exact.holds(dict(zip(names, [*point, *values], strict=True))), point


def assert_narrow(exported, on, scale=1.0):
    for point in points(on)[1:]:
        for output in exported.outputs:
            low, high = band(exported.files[0], output.name, dict(zip(exported.input_variables, point, strict=True)))
            assert high - low <= 2 * output.upper + 1e-6 * scale


def random_network(*sizes, kind="relu"):
    rng, kinds = np.random.default_rng(1), [kind] * (len(sizes) - 2) + ["identity"]
    shapes = zip(sizes[1:], sizes, strict=False)
    return pn.Network([Layer(rng.normal(size=s), rng.normal(size=s[0]), k) for s, k in zip(shapes, kinds, strict=True)])


def exactly(network):
    return lambda *x: list(evaluate_exactly(network, [Fraction(float(each)) for each in x]))


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_formula_lies_in_a_band_as_narrow_as_its_tolerance(formula, tmp_path):
    on, tol, function = FORMULAS[formula]
    exported = pn.export(pn.build(formula, on=on, tol=tol), tmp_path / "f.lp")
    assert exported.error.basis == "proved" and exported.error.upper <= tol
    assert exported.output_variables == ("y0",) and "blocks" in exported.error.method
    assert_contains(exported, on, function)
    assert_narrow(exported, on, scale=tol * 100)


def test_the_oracle_refuses_a_point_just_outside_the_band(tmp_path):
    exported = pn.export(pn.build("x^2", on={"x": (0, 1)}, tol=1e-3), tmp_path / "f.lp")
    exact, (low, high) = ExactProgram(exported.files[0]), band(exported.files[0], "y0", {"x": 0.3})
    assert [exact.holds({"x": 0.3, "y0": y}) for y in (low - 1e-9, 0.3**2, high + 1e-9)] == [False, True, False]
    assert exported.binaries == 4


def test_each_output_keeps_its_name_and_its_own_tolerance(tmp_path):
    on = {"t": (1, 3)}
    built = pn.build("p = exp(t); q = 1/t", on=on, tol={"p": 0.1}, rtol={"q": 1e-3})
    exported = pn.export(built, tmp_path / "f.lp")
    assert [each.name for each in exported.outputs] == ["p", "q"]
    assert exported.outputs[0].upper <= 0.1 and exported.outputs[1].upper <= 1e-3 / 3
    assert_contains(exported, on, lambda t: [mp.exp(t), 1 / t])
    assert_narrow(exported, on)


def test_peaks_is_bracketed_from_a_tight_relaxation(tmp_path):
    exported = pn.export(pn.build(PEAKS, on={"x": (-3, 3), "y": (-3, 3)}, tol=0.01), path := tmp_path / "f.mps")
    bound, values = least(path, "y0")
    assert bound <= -6.5511333328 <= peaks(values["x"], values["y"]) <= bound + 2 * exported.error.upper
    assert least(path, "y0", relaxed=True)[0] > -7 and exported.binaries <= 40


def test_a_smooth_fit_of_a_formula_is_exported_from_the_formula_and_on_narrows_it(tmp_path):
    built = pn.build("exp(-x)*sin(x)", on={"x": (0, 3)}, tol=1e-2, method="fit")
    exported = pn.export(built, tmp_path / "f.lp", on={"x": (1, 2)})
    assert_contains(exported, {"x": (1, 2)}, lambda x: mp.exp(-x) * mp.sin(x))
    assert least(exported.files[0], "x")[0] == 1 and exported.error.upper <= built.error.upper


@pytest.mark.parametrize("options", [{"side": "above", "tol": 0.02}, {"side": "below", "tol": 0.02}, {"rtol": 0.02}])
def test_neurons_are_widened_by_one_sided_and_relative_errors(options, tmp_path, monkeypatch):
    monkeypatch.setattr("provenet.core.limits.MILP_PIECES", 0)
    on = {"x": (0, 2)}
    built = pn.build("exp(x)", on=on, **options)
    exported = pn.export(built, tmp_path / "f.lp")
    assert "neurons" in exported.error.method
    assert exported.error.upper <= built.error.upper * (0.501 if "side" in options else 1.001)
    assert_contains(exported, on, mp.exp, count=12)
    assert_narrow(exported, on)


def test_a_relative_band_narrows_where_the_root_is_small(tmp_path):
    on = {"x": (-4, 4)}
    built = pn.build("y^3 + y = x", on=on, solve={"y": (-2, 2)}, tol=0.005, rtol=0.05, activation="relu")
    exported = pn.export(built, tmp_path / "f.lp")
    assert exported.output_variables == ("y",)
    assert_contains(exported, on, lambda x: mp.findroot(lambda y: y**3 + y - x, x / 3), count=8)
    low, high = band(exported.files[0], "y", {"x": 0})
    assert low <= 0 <= high <= low + 0.012


@pytest.mark.parametrize("kind", ["relu", activation("leaky_relu", 0.1), activation("leaky_relu", -1)])
@pytest.mark.parametrize("sizes", [(3, 5, 4, 2), (1, 6, 6, 1)])
def test_a_network_from_arrays_is_held_exactly(sizes, kind, tmp_path):
    network, on = random_network(*sizes, kind=kind), dict.fromkeys(range(sizes[0]), (-2, 2))
    exported = pn.export(network, tmp_path / "f.lp", on=(-2, 2))
    assert exported.error.upper < 1e-11 and exported.binaries <= (9 if sizes[0] > 1 else 4)
    assert_contains(exported, on, exactly(network))
    assert_narrow(exported, on, scale=100)


def test_stable_neurons_take_no_binary_and_parallel_ones_share_theirs(tmp_path):
    scales = np.array([1, -2, 4, 1, -1, 0.5, 2.0])
    weights = [*np.outer(scales, [1, 3]), [1, 0], [0, 1]]
    network = pn.Network.from_arrays([(weights, [*(scales * np.arange(-3, 4)), 5, -5]), ([np.arange(1, 10)], [0])])
    exported = pn.export(network, tmp_path / "f.lp", on=(-1, 1))
    assert exported.binaries == 3
    assert_contains(exported, dict.fromkeys("xy", (-1, 1)), exactly(network), count=8)
    assert_narrow(exported, dict.fromkeys("xy", (-1, 1)), scale=100)


def test_a_pooling_is_held_exactly(tmp_path):
    first, last = random_network(2, 4, 1).layers[0], Layer([[1, -2]], [0.5], "identity")
    network, on = pn.Network([first, MaxPool([[0, 1, 2], [2, 3, 3]], inputs=4), last]), dict.fromkeys("xy", (-2, 2))
    exported = pn.export(network, tmp_path / "f.lp", on=(-2, 2))
    assert exported.error.upper < 1e-11
    assert_contains(exported, on, exactly(network), count=6)
    assert_narrow(exported, on, scale=100)


def test_an_imported_model_is_held_as_it_runs_in_float32(tmp_path):
    from onnx import TensorProto, helper, numpy_helper, save

    rng = np.random.default_rng(0)
    arrays = [numpy_helper.from_array(rng.normal(size=s).astype("f4"), n) for n, s in (("A", (2, 5)), ("B", (5, 1)))]
    steps = [("MatMul", ["x", "A"], ["z"]), ("Relu", ["z"], ["h"]), ("MatMul", ["h", "B"], ["y"])]
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, size])] for name, size in (("x", 2), ("y", 1))]
    graph = helper.make_graph([helper.make_node(*step) for step in steps], "g", *ends, arrays)
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), tmp_path / "m.onnx")
    exported = pn.export(tmp_path / "m.onnx", tmp_path / "f.lp", on=(-1, 1))
    exact, session = ExactProgram(exported.files[0]), onnxruntime.InferenceSession(tmp_path / "m.onnx")
    assert 1e-9 < exported.error.upper < 1e-5
    for x in rng.uniform(-1, 1, (6, 1, 2)).astype("f4"):
        values = [*x[0].tolist(), session.run(None, {"x": x})[0].item()]
        assert exact.holds(dict(zip(exported.input_variables + exported.output_variables, values, strict=True)))
    with pytest.raises(pn.ProvenetError, match="on="):
        pn.export(tmp_path / "m.onnx", tmp_path / "f.lp")


def test_a_mesh_is_its_interpolant_and_keeps_the_inputs_in_its_cells(tmp_path):
    nodes = np.array([[0, 0], [1, 0], [0, 1], [1, 1], [2, 0], [0, 2]]) / 3
    cells, values = [[0, 1, 2], [1, 2, 3], [1, 3, 4], [2, 3, 5]], np.array([0.1, 1, -2, 0.7, 3, 5])
    exported = pn.export(interpolate_mesh(nodes, cells, values), path := tmp_path / "f.lp")
    exact, (y,) = ExactProgram(path), exported.output_variables
    assert exported.binaries == 2
    for cell in cells:
        table = np.column_stack([nodes, values])[cell].T.tolist()
        a, b, value = (sum(Fraction(v) * Fraction(k, 7) for v, k in zip(row, (1, 2, 4), strict=True)) for row in table)
        assert exact.holds({"x": a, "y": b, y: value})
        assert band(path, y, {"x": a, "y": b}) == pytest.approx([float(value)] * 2, abs=1e-6)
    assert least(path, y, {"x": 0.6, "y": 0.6}) is None


def test_a_table_lies_in_the_band_with_its_interpolant(tmp_path):
    x = np.linspace(0, 6, 200)
    np.savetxt(tmp_path / "t.csv", np.column_stack([x, np.sin(x)]), delimiter=",", header="t,inflow", comments="")
    built = pn.build(tmp_path / "t.csv", target="inflow", tol=0.01)
    exported = pn.export(built, tmp_path / "f.lp")
    exact = ExactProgram(exported.files[0])
    assert exported.binaries <= 5 and exported.error.upper <= 0.0101
    for k in range(0, 199, 18):
        rows = [[Fraction(column[each]) for each in (k, k + 1)] for column in (x, np.sin(x))]
        for share in (0, Fraction(1, 3)):
            assert exact.holds(dict(zip(("t", "_inflow"), (a + share * (b - a) for a, b in rows), strict=True)))


def test_a_smooth_network_is_refused_with_the_cure_and_nothing_is_lost(tmp_path):
    (path := tmp_path / "f.lp").write_text("mine")
    with pytest.raises(pn.ProvenetError, match="tanh neurons; train it with ReLUs"):
        pn.export(random_network(2, 3, 1, kind="tanh"), path, on=(-1, 1))
    with pytest.raises(pn.ProvenetError, match='activation="relu"'):
        pn.export(pn.build("y^3 + y = x", on={"x": (0, 4)}, solve={"y": (-1, 2)}, tol=0.02), path)
    assert path.read_text() == "mine"


@pytest.mark.parametrize("suffix", [".lp", ".mps"])
def test_names_cannot_break_a_file_for_highs_or_scip(suffix, tmp_path):
    names = [
        "e1",
        "e",
        "E",
        "End",
        "st",
        "free",
        "Infinity",
        "nano",
        "RHS",
        "a b",
        "a_b",
        "v.30",
        "x\nEnd",
        "1",
        "é",
        "y0",
    ]
    names += ["\\ * ' : <= -", "x" * 300, "bounds", "OBJSENSE", "r.objective", "温度"]
    weights = np.arange(1.0, len(names) + 1)
    layers = [Layer([weights], [-1.0], "relu"), Layer([[-1.0]], [0.0], "identity")]
    exported = pn.export(pn.Network(layers, input_names=tuple(names)), path := tmp_path / f"f{suffix}", on=(0, 1))
    written, (y,) = exported.input_variables, exported.output_variables
    assert len({*written, y}) == len(names) + 1 and {"e", "E", "a_b", "y0"} < set(written)
    assert highs(path).getLp().col_names_[: len(names)] == list(written)
    point = dict(zip(written, np.linspace(0.1, 0.9, len(names)).tolist(), strict=True))
    expected = 1 - weights @ list(point.values())
    assert least(path, y, point)[0] == pytest.approx(expected)

    scip = pyscipopt.Model()
    scip.hideOutput()
    scip.readProblem(str(path))
    variables = {variable.name: variable for variable in scip.getVars()}
    for name, value in point.items():
        scip.addCons(variables[name] == value)
    scip.setObjective(variables[y])
    scip.optimize()
    assert scip.getObjVal() == pytest.approx(expected) and len(variables) == exported.variables


def test_both_files_hold_the_same_numbers(tmp_path):
    built, found = pn.build("x*sin(y) - 3", on=SQUARE, tol=0.05), []
    for suffix in ("lp", "mps"):
        lp = highs(pn.export(built, tmp_path / f"f.{suffix}").files[0]).getLp()
        columns, matrix = (
            zip(lp.col_names_, lp.col_lower_, lp.col_upper_, map(int, lp.integrality_), strict=True),
            lp.a_matrix_,
        )
        owners = np.repeat(lp.col_names_, np.diff(matrix.start_)).tolist()
        found.append(
            (set(columns), lp.row_lower_, lp.row_upper_, set(zip(owners, matrix.index_, matrix.value_, strict=True)))
        )
    assert found[0] == found[1]


def test_the_command_gives_the_error_and_the_binaries(tmp_path):
    pn.save(pn.build("x*y; x^2", on=SQUARE, tol=0.01), tmp_path / "f.onnx")
    result = CliRunner().invoke(app, ["export", str(tmp_path / "f.onnx"), "-o", str(tmp_path / "f.mps"), "--json"])
    found, lp = json.loads(result.stdout), highs(tmp_path / "f.mps").getLp()
    assert found["error"]["basis"] == "proved" and 0 < found["error"]["upper"] <= 0.01
    assert found["binaries"] == sum(map(int, lp.integrality_)) and lp.col_names_[:4] == ["x", "y", "y0", "y1"]
    assert not any(lp.col_cost_)


def test_two_pyomo_blocks_join_a_model():
    built, model = pn.build("cost = (flow - 1)^2 - sin(3*flow)", on={"flow": (0, 3)}, tol=1e-3), pyo.ConcreteModel()
    model.a, model.b = pn.pyomo_block(built), pn.pyomo_block(built)
    model.demand = pyo.Constraint(expr=model.a.inputs["flow"] + model.b.inputs["flow"] == 3)
    model.total = pyo.Objective(expr=model.a.outputs["cost"] + model.b.outputs["cost"])
    bound = pyo.SolverFactory("appsi_highs").solve(model).problem.lower_bound
    flows = np.linspace(0, 3, 3001)
    costs = (flows - 1) ** 2 - np.sin(3 * flows)
    assert bound <= (costs + costs[::-1]).min() <= bound + 4 * model.a.exported.error.upper + 1e-3


def test_without_pyomo_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyomo", None)
    with pytest.raises(pn.ProvenetError, match=r"provenet\[pyomo\]"):
        pn.pyomo_block(random_network(1, 2, 1), on=(0, 1))
