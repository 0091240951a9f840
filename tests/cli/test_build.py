import json
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import mpmath
import numpy as np
import onnxruntime
import pytest
from exporters.compiled import Library, needs_gcc
from matplotlib.image import imread

README = Path(__file__).parents[2] / "README.md"


@needs_gcc
def test_the_command_of_the_readme_writes_code_within_its_proved_error(run):
    line = next(line for line in README.read_text().splitlines() if line.startswith("scripts/provenet build"))
    status, out, _ = run(*shlex.split(line)[1:], "--timeout", "600", "--json")
    assert status == 0
    summary = json.loads(out)
    assert summary["network"]["size"] < 72 and summary["error"]["basis"] == "proved"
    assert imread("friction.png").std() > 0.1

    code = Library(SimpleNamespace(files=[Path("friction.c")], name="friction", outputs=["f"], precision="float32"))
    points = np.exp(np.random.default_rng(0).uniform(np.log([4e3, 1e-6]), np.log([1e8, 0.05]), (20_000, 2)))
    (reynolds, roughness), root = points.astype(np.float32).astype(float).T, 8.0
    for _ in range(60):
        root = -2 * np.log10(roughness / 3.7 + 2.51 * root / reynolds)
    assert 1e-4 < abs(code.each(points)[:, 0] * root**2 - 1).max() <= summary["relative"]["upper"] <= 1e-3


def test_a_build_writes_a_file_within_its_proved_error(run):
    line = 'build "sin(x)*exp(-y^2)" --on x=0:pi --on y=-1:1 --tol 1e-6 -o f.onnx --plot f.png --json'
    status, out, _ = run(*shlex.split(line))
    assert status == 0
    summary = json.loads(out)
    assert summary["network"].keys() >= {"depth", "width", "size"}
    error = summary["error"]
    assert error["basis"] == "proved"
    assert error["upper"] / 2 < error["lower"] <= error["upper"] <= 1e-6

    points = np.vstack([np.random.default_rng(0).uniform([0, -1], [np.pi, 1], (2000, 2)), [error["witness"]]])
    values = onnxruntime.InferenceSession("f.onnx").run(None, {"input": points})[0][:, 0]
    with mpmath.workdps(40):
        misses = [
            abs(v - mpmath.sin(x) * mpmath.exp(-(mpmath.mpf(y) ** 2))) for v, (x, y) in zip(values, points, strict=True)
        ]
        assert error["upper"] / 2 < max(misses) <= error["upper"]
    assert imread("f.png").std() > 0.1
    assert run("check", "f.onnx").status == 0


def test_the_summary_names_the_network_the_error_and_the_form_of_the_file(run):
    status, out, err = run("build", "sin(x)", "--on", "x=0:2*pi", "--tol", "1e-3", "--max-depth", "1", "-o", "f.onnx")
    assert (status, err) == (0, "")
    for words in (
        "depth 1, width",
        "proved on the whole box",
        "attained at x =",
        "asymptotic minimum 37.9",
        "Gemm/Relu",
    ):
        assert words in out


@pytest.mark.parametrize("formula", ["-cos(x)", "-x", "-2*x", "-(x)"])
def test_a_formula_may_start_with_a_minus(run, formula):
    status, out, _ = run("build", "--on", "x=-1:1", formula, "--tol", "1e-2")
    assert status == 0
    assert out.startswith(f"formula  {formula}\n")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("'sin(x' --on x=0:1", "position 4"),
        ("'sinn(x)' --on x=0:1", "did you mean sin"),
        ("x*y --on x=0:1", "give it a range"),
        ("x", "--on x=0:1"),
        ("x*y --on 0:1 --on 0:1", "--on x=0:1"),
        ("x --on x=0:1 --on x=0:2", "two ranges"),
        ("1/x --on x=-1:1", "at x = 0"),
        ("'log(x)' --on x=0:1", "at x = 0"),
        ("x --on x=1:0", "reversed"),
        ("x --on x=0:inf", "finite"),
        ("x^2 --on x=0:1 --tol 1e-20", "best attainable"),
        ("x^2 --on x=0:1 --tol 0", "positive"),
        ("x^2 --on x=0:1 --tol nan", "positive"),
        ("x^2 --on x=0:1 --side left", "above or below"),
        ("x^2 --on x=0:1 --plot f.bmp", ".png"),
        ("x^2 --on x=0:1 --plot nowhere/f.png", "does not exist"),
        ("2x --on x=0:1", "2*x"),
        ("'sin x' --on x=0:1", "sin(x)"),
        (f"'{'(' * 500}x{')' * 500}' --on x=0:1", "limit"),
        ("9^9^9^9*x --on x=0:1", "limit"),
        ("""'__import__("os").mkdir("made")' --on x=0:1""", "position"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_input_gets_one_message_and_leaves_the_old_file(run, arguments, words):
    Path("f.onnx").write_text("precious")
    status, out, err = run("build", *shlex.split(arguments), "-o", "f.onnx")
    assert (status, out) == (2, "")
    assert err.count("error:") == 1
    assert words in err
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("f.onnx", "precious")]


@pytest.mark.parametrize(
    ("formula", "variables"), [("sin(x)", "x"), ("x*y; x; y; x+y; 1", "xy"), ("x*y*z", "xyz"), ("2", "x")]
)
@pytest.mark.parametrize("suffix", ["png", "svg"])
def test_plots_are_drawn_for_any_number_of_inputs_and_outputs(run, formula, variables, suffix):
    ranges = [word for name in variables for word in ("--on", f"{name}=0:1")]
    assert run("build", formula, *ranges, "--tol", "1e-2", "--plot", f"f.{suffix}").status == 0
    assert Path(f"f.{suffix}").stat().st_size > 10_000


def test_help_loads_no_heavy_library():
    script = "import sys; from provenet.cli import main; main(['--help']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "click" in loaded
    assert not {"numpy", "scipy", "numba", "flint", "onnx", "matplotlib", "torch"} & set(loaded)
