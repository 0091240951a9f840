"""Fits to tables and meshes, as a user asks for them."""

import json
from dataclasses import replace
from fractions import Fraction
from itertools import product
from pathlib import Path

import meshio
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.interpolate import RegularGridInterpolator

import provenet as pn
from provenet.cli import main
from provenet.construct.claims.kinds import claim_of
from provenet.core.errors import CheckError, FileFormatError

AXES = np.linspace(1, 2, 11), np.linspace(-1, 1, 9)


def smooth(a, b):
    return a * np.exp(b / 2) + 1


def table(function=smooth, axes=AXES, **more):
    a, b = np.array(list(product(*axes))).T
    return pd.DataFrame({"a": a, "b": b, "y": function(a, b), **{name: each(a, b) for name, each in more.items()}})


def in_onnxruntime(built, x, folder):
    pn.save(built, folder / "f.onnx")
    session = onnxruntime.InferenceSession(folder / "f.onnx")
    given = session.get_inputs()[0]
    return session.run(None, {given.name: np.asarray(x, float if "double" in given.type else np.float32)})[0].astype(
        float
    )


def summary(built):
    return dict(claim_of(built.network).summary)


@pytest.fixture(scope="module")
def built():
    return pn.build(table(), target="y", tol=1e-3, timeout=1e6)


@pytest.mark.parametrize(
    "options",
    [{}, {"precision": "float32"}, {"precision": "float32-io", "activation": "tanh"}, {"activation": "relu"}],
)
def test_both_figures_hold_in_onnxruntime_and_are_tight(options, tmp_path):
    frame, tol = table(), 0.03 if options.get("activation") == "relu" else 2e-3
    built = pn.build(frame, target="y", tol=tol, **options)
    assert (built.method, built.error.basis, built.between.basis, built.reveals_rows) == (
        "fit",
        "proved",
        "proved",
        False,
    )
    assert built.network.size <= 45
    assert options.get("activation", "identity") in {layer.activation.name for layer in built.network.layers}
    ran = in_onnxruntime(built, frame[["a", "b"]], tmp_path)[:, 0]
    worst = max(abs(Fraction(value) - Fraction(y)) for value, y in zip(ran, frame.y, strict=True))
    assert built.error.lower <= worst <= built.error.upper <= min(tol, 1.05 * worst)

    points = np.random.default_rng(0).uniform([1, -1], [2, 1], (20_000, 2))
    multilinear = RegularGridInterpolator(AXES, frame.y.to_numpy().reshape(11, 9))(points)
    interpolants = np.array([multilinear, pn.build(frame, target="y").network(points)[:, 0]])
    found = np.abs(in_onnxruntime(built, points, tmp_path)[:, 0] - interpolants).max()
    assert found <= built.between.upper <= 1.35 * found
    assert found <= tol + 2 * np.abs(interpolants - smooth(*points.T)).max()
    assert pn.check(tmp_path / "f.onnx", frame).upper == built.error.upper


def test_tolerances_by_output_a_side_and_a_shape():
    frame = table(z=lambda a, b: 1e4 * a**3 + 100 * b)
    built = pn.build(frame, target="y,z", tol={"y": 0.1}, rtol={"z": 0.05}, side="above", shape="a=increasing")
    errors = built.network(frame[["a", "b"]].to_numpy()) - frame[["y", "z"]].to_numpy()
    y, z = built.outputs
    assert errors.min() >= 0
    assert errors[:, 0].max() <= y.upper <= 0.1
    assert (errors[:, 1] / frame.z).max() <= z.relative <= 0.05
    fine = np.array(list(product(np.linspace(1, 2, 200), np.linspace(-1, 1, 20))))
    assert np.diff(built.network(fine).reshape(200, 20, 2), axis=0).min() >= 0
    pn.check(built)


def test_an_input_that_spans_decades_keeps_them_in_its_box():
    frame = table(lambda a, b: a**-0.25 * (2 + b), (np.geomspace(4321, 1e8, 25), AXES[1]))
    built = pn.build(frame, target="y", rtol=2e-3)
    assert built.network.size <= 40
    assert np.abs(built.network(frame[["a", "b"]].to_numpy())[:, 0] / frame.y - 1).max() <= built.relative <= 2e-3
    assert built.error.domain.lower[0] == 4300


def test_one_input_gets_a_smooth_fit_where_hinges_would_round_too_much():
    x = np.linspace(0, 20, 81)
    built = pn.build(pd.DataFrame({"x": x, "y": np.exp(-x)}), target="y", rtol=0.02, precision="float32")
    assert built.method == "fit"
    assert np.abs(built.network(x[:, None])[:, 0] * np.exp(x) - 1).max() <= built.relative <= 0.02


def test_scattered_rows_are_not_held_to_their_poor_interpolant():
    x = np.random.default_rng(0).random((200, 3))
    built = pn.build(pd.DataFrame(x).add_prefix("x").assign(y=np.exp(-5 * x[:, 0]) + x[:, 1]), target="y", tol=1e-3)
    assert built.network.size <= 30
    assert built.between.basis == "proved"
    assert "their interpolant itself errs" in summary(built)["note"]


def test_nothing_is_proved_between_rows_of_many_inputs():
    x = np.random.default_rng(0).random((300, 8))
    built = pn.build(pd.DataFrame(x).add_prefix("x").assign(y=x.sum(axis=1)), target="y", tol=1e-3)
    assert (built.error.basis, built.between.basis) == ("proved", "measured")
    pn.check(built)


def test_nothing_swings_in_a_gap_between_the_rows():
    axes = np.array([0, 0.05, 0.1, 0.15, 0.85, 0.9, 0.95, 1]), np.linspace(0, 1, 4)
    frame = table(lambda a, b: np.minimum(np.minimum(a, 1 - a), 0.1) * (1 + b), axes)
    built = pn.build(frame, target="y", tol=0.01, method="fit")
    # A tent through the outer rows would be 0.8 too high in the middle.
    assert built.between.upper < 0.2


def test_a_condition_chooses_rows_and_leaves_out_the_cells_across_a_jump(tmp_path):
    frame, where = table(lambda a, b: np.where(abs(b) < 0.3, 100, a + b)), "abs(b) > 0.3"
    built = pn.build(frame, target="y", tol=1e-3, where=where)
    assert "66 rows" in built.error.quantity
    assert built.network.size <= 3
    assert "fail the condition" in built.between.quantity
    assert claim_of(built.network).outside_domain(np.array([[1.5, 0], [1.5, 0.9]])).tolist() == [True, False]
    pn.save(built, tmp_path / "f.onnx")
    pn.check(tmp_path / "f.onnx", frame.assign(y=frame.y.replace(100, 7)).rename(columns=str.upper))
    with pytest.raises(CheckError, match="rows differ"):
        pn.check(tmp_path / "f.onnx", frame.assign(y=frame.y + (frame.b == 1)))


@pytest.mark.parametrize("options", [{}, {"method": "lipschitz"}, {"method": "shallow"}])
def test_every_method_takes_a_condition_and_says_so(options):
    built = pn.build(table(), target="y", where="b >= 0.7", **options)
    assert built.error.domain.lower[1] == 0.75
    assert claim_of(built.network).findings().json["where"] == ["b >= 0.7"]
    pn.check(built, table())


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (table(), {"where": "a > 5"}, "no row where a > 5"),
        (table(), {"where": "y > 2"}, "condition on the inputs 'a', 'b'"),
        (table(), {"shape": "a=decreasing"}, "'y' is not decreasing in a at rows"),
        (table(lambda a, b: a * b), {"tol": None, "rtol": 0.01}, "'y' is 0"),
        (pd.concat([table(), table().assign(y=0)]), {}, "have the same inputs"),
        (table(), {"tol": 1e-8, "precision": "float32"}, "float32 rounds"),
        (table().assign(a=table().a + 1e6), {"precision": "float32"}, "float32 rounds 'a' by up to"),
        (table(), {"method": "mesh"}, "`tol=` does not apply"),
        (table(), {"method": "pieces"}, "one input and one target"),
        (table(), {"tol": None, "method": "fit"}, "give `tol=` or `rtol=`"),
        (table(), {"solve": "y=0:1"}, "`solve=` does not apply"),
        (table(), {"timeout": 1e-9}, "time ran out"),
        (table(lambda a, b: a), {"inputs": "a", "timeout": 1e-9}, "time ran out"),
    ],
)
def test_refusals_name_their_cause(frame, options, message):
    with pytest.raises(pn.ProvenetError, match=message):
        pn.build(frame, **{"target": "y", "tol": 1e-3} | options)


def test_noise_is_refused_with_a_tolerance_that_works():
    frame = table(
        lambda a, b: a + b + np.random.default_rng(0).uniform(-0.01, 0.01, len(a)), (np.linspace(0, 1, 25),) * 2
    )
    with pytest.raises(pn.ToleranceError, match="It reached") as refusal:
        pn.build(frame, target="y", tol=1e-3, timeout=1000, max_depth=1)
    assert 0.008 <= refusal.value.attainable <= 0.02
    assert pn.build(frame, target="y", tol=refusal.value.attainable).error.upper <= refusal.value.attainable


def test_the_order_of_the_rows_does_not_matter(built):
    again = pn.build(table().sample(frac=1, random_state=0), target="y", tol=1e-3)
    assert again.network.layers == built.network.layers


def test_a_file_holds_no_row_and_needs_its_table(tmp_path):
    frame = table(axes=(AXES[0] * 1.000123456789, AXES[1] * 1.000987654321))
    pn.save(pn.build(frame, target="y", tol=1e-2), path := tmp_path / "f.onnx")
    saved = path.read_bytes()
    for value in set(frame.to_numpy().ravel().tolist()) - {0.0}:
        assert np.float64(value).tobytes() not in saved
        assert repr(value)[:10].encode() not in saved or len(repr(value)) < 10
    with pytest.raises(FileFormatError, match="give the table too"):
        pn.check(path)
    assert pn.load(path).certificate.basis == "assumed"
    with pytest.raises(CheckError, match="rows differ"):
        pn.check(path, frame[1:])


@pytest.mark.parametrize(
    "change",
    [
        lambda trace: {"between": trace["between"] | {"upper": [trace["between"]["upper"][0] / 2]}},
        lambda trace: {"between": trace["between"] | {"interpolant": "any function at all"}},
        lambda trace: {"outputs": [[each / 2 for each in trace["outputs"][0]]]},
        lambda trace: {"band": trace["band"] | {"side": "above"}},
        lambda trace: {"band": trace["band"] | {"absolute": [1e-6]}},
        lambda trace: {"shapes": [[0, 0, 1, -1]]},
        lambda trace: {"where": ["a < 1.5"]},
    ],
)
def test_a_claim_that_says_more_fails_its_check(built, change):
    proof = built.network.proof
    altered = replace(built.network, proof=replace(proof, trace=proof.trace | change(proof.trace)))
    with pytest.raises(CheckError):
        pn.check(altered, table())


def test_a_saved_fit_still_passes():
    assert (
        pn.check(Path(__file__).with_name("table_fit_version_2.onnx"), table(lambda a, b: a * a / (2 + b))).upper
        <= 0.01
    )


def test_the_estimate_for_a_table_without_a_tolerance_comes_true():
    frame = table(lambda a, b: np.tanh(20 * (a + b / 2 - 1.5)), (np.linspace(1, 2, 40), np.linspace(-1, 1, 40)))
    words = summary(exact := pn.build(frame, target="y"))["smaller"].split()
    tol, weights = float(words[0].strip("`").removeprefix("tol=")), int(words[4])
    assert tol <= 0.3
    assert pn.build(frame, target="y", tol=tol).network.size <= weights < exact.network.size / 100


def test_the_commands_fit_draw_and_check_a_mesh(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    points = np.array(list(product(*AXES)))
    first = np.array([9 * i + j for i in range(10) for j in range(8) if i < 5 or j < 4])
    cells = [("quad", first[:, None] + [0, 9, 10, 1])]
    for name, factor in (("plate.vtu", 1), ("other.vtu", 2)):
        field = {"u": factor * smooth(*points.T)}
        meshio.Mesh(np.pad(points, ((0, 0), (0, 1))), cells, point_data=field).write(name)
    assert main(["build", "plate.vtu", "--tol", "0.01", "-o", "f.onnx", "--plot", "f.svg", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["method"], printed["between"]["basis"]) == ("fit", "proved")
    assert printed["error"]["upper"] <= printed["between"]["upper"] <= 0.03
    assert "worst: node" in Path("f.svg").read_text()
    assert [main(["check", "f.onnx", *given]) for given in (["plate.vtu"], ["other.vtu"], [])] == [0, 1, 2]


def test_a_picture_names_the_worst_row_and_has_plain_logarithmic_ticks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = table(lambda a, b: a**0.5 * (2 + b), (np.geomspace(1, 1e6, 13), AXES[1]))
    frame.rename(columns={"b": "$b$"}).to_csv("t.csv", index=False)
    assert main(["build", "t.csv", "--target", "y", "--rtol", "0.01", "-o", "f.onnx", "--plot", "f.svg"]) == 0
    worst = np.abs(pn.load("f.onnx")(frame[["a", "b"]].to_numpy())[:, 0] / frame.y - 1).argmax()
    picture = Path("f.svg").read_text()
    assert f"worst: row {worst + 2}," in picture
    assert "$b$" in picture
    assert "mathdefault" not in picture


def test_the_battery_map_takes_few_weights(data):
    built = pn.build(data / "tables" / "battery_map.csv", tol=0.002)
    assert built.network.size <= 30
    assert built.between.upper < 0.05
