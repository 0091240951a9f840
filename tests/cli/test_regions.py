import json
from dataclasses import replace

import numpy as np
import pytest
from analyze.regions.slow_regions import random_network

import provenet as pn

# relu(x) + relu(y) + relu(x + y) - 1
CORNER = pn.Network.from_arrays([([[1, 0], [0, 1], [1, 1]], None), ([[1, 1, 1]], [-1])])


@pytest.fixture
def regions(run):
    pn.save(CORNER, "corner.onnx")
    pn.save(random_network(0, (4, 8, 6, 3)), "classes.onnx")
    return lambda *arguments: run("regions", *arguments)


def test_the_summary(regions):
    status, out, _ = regions("corner.onnx", "--on", "-1:1", "--boundary")
    assert status == 0
    assert "6 activation regions, exactly; 6 pieces" in out
    assert "Euclidean norm in [2.82842712474, 2.82842712475], proved" in out
    assert "the output in [-1, 3], proved" in out and "3 faces between the classes 0, 1" in out


@pytest.mark.parametrize(("norm", "constant"), [("1", 2), ("inf", 4)])
def test_json(regions, norm, constant):
    summary = json.loads(regions("corner.onnx", "--on", "-1:1", "--norm", norm, "--json").out)
    assert (summary["count"], summary["pieces"]) == (6, 6)
    assert [summary["lipschitz"][key] for key in ("lower", "upper", "basis")] == [constant, constant, "proved"]
    assert summary["range"][0]["maximum"]["witness"] == [1, 1]


def test_a_segment_is_set_beside_the_theory(regions):
    out = regions("corner.onnx", "--segment", "-1,-0.5; 1,0.75").out
    assert "4 activation regions" in out and "within the domain" in out
    assert "at most 6 pieces (Theorem 6.3; sharper: 4)" in out and "Theorem 6.10" in out


def test_a_bound_beyond_float64_is_null(regions):
    pn.save(pn.Network.from_arrays([([[1]], None)] * 1100), "deep.safetensors")
    summary = json.loads(regions("deep.safetensors", "--on", "-1:1", "--json").out)
    assert summary["count"] == 2 and summary["piece_bounds"]["worst_case"]["upper"] is None


def test_a_built_network_is_taken_on_its_own_box(regions):
    pn.save(pn.build("abs(t)", on={"t": (-1, 2)}), "abs.onnx")
    out = regions("abs.onnx").out
    assert "t in [-1, 2]" in out and "2 pieces" in out


def test_points_come_from_a_file_and_regions_go_to_one(regions, tmp_path):
    np.savetxt("three.csv", np.random.default_rng(0).normal(size=(3, 4)), delimiter=",")
    result = regions("classes.onnx", "--slice", "three.csv", "--margin", "0.5", "--boundary", "-o", "r.json", "--json")
    summary, stored = json.loads(result.out), json.loads((tmp_path / "r.json").read_text())
    assert len(stored["regions"]) == stored["count"] == summary["count"] > 10
    assert len(stored["boundary"]) == sum(faces["count"] for faces in summary["boundary"]["faces"])
    net = pn.load("classes.onnx")
    for region in stored["regions"]:
        u = np.mean(region["vertices"], axis=0)
        x = stored["origin"] + stored["basis"] @ u
        assert region["weight"] @ u + region["bias"] == pytest.approx(net(x))
        assert (region["halfspaces"]["A"] @ u < region["halfspaces"]["b"]).all()
        assert region["pattern"][0] == "".join(str(int(value > 0)) for value in net.layers[0].apply(x))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("corner.onnx", "--polygon", "-1 -1; 1 -1; 1 1; 0 2"), "sign change"),
        (("corner.onnx", "--on", "-2:-1"), "1 activation region, 1 piece"),
        (("corner.onnx", "--on", "0:1e-16"), "slope"),
        (("classes.onnx", "--slice", "9,0,0,0; 0,9,0,0; 0,0,-9,1"), "the greatest output"),
        (("classes.onnx", "--segment", "9,0,0,0; 0,0,-9,1"), "output 2"),
    ],
)
def test_plots(regions, tmp_path, arguments, words):
    assert regions(*arguments, "--plot", "f.svg").status == 0
    assert words in (tmp_path / "f.svg").read_text()


@pytest.mark.parametrize("second", ["-1:1", "0.1:0.1"])
def test_names_in_plots_stay_text(regions, tmp_path, second):
    pn.save(replace(CORNER, input_names=(r"$\a$", r"$\b$"), output_names=(r"_$\c$",)), "named.onnx")
    assert regions("named.onnx", "--on", "-1:1", "--on", second, "--plot", "f.svg").status == 0
    assert r"_$\c$" in (tmp_path / "f.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("corner.onnx",), "need ranges"),
        (("missing.onnx", "--on", "0:1"), "missing.onnx"),
        (("corner.onnx", "--on", "-1:1", "--max-regions", "5"), "more than 5 regions"),
        (("corner.onnx", "--on", "0:1", "--norm", "3"), '1, 2 or "inf"'),
        (("corner.onnx", "--on", "0:1", "-o", "r.csv"), "must end in .json"),
        (("corner.onnx", "--on", "0:1", "--plot", "f.gif"), ".png"),
        (("corner.onnx", "--segment", "missing.csv"), "is neither"),
        (("corner.onnx", "--segment", "0,0,0; 1,1,1"), "shape (n, 2)"),
        (("corner.onnx", "--on", "0:1", "--polygon", "0,0; 1,0; 0,1"), "one domain"),
        (("classes.onnx", "--on", "0:1", "--plot", "f.png"), "this box has 4"),
    ],
)
def test_bad_input_gets_one_message(regions, arguments, message):
    status, out, err = regions(*arguments)
    assert (status, out) == (2, "") and message in err and err.count("\n") == 1
