import csv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import provenet as pn
from provenet.workflows.robustness import blocks as robustness_jobs

COMMAND = "robustness net.onnx --data data.csv --target y --on -1:1 --method intervals -o out.csv"

pytestmark = pytest.mark.usefixtures("inputs", "small_blocks")


def table():
    return list(csv.DictReader(Path("out.csv").read_text().splitlines()))


@pytest.fixture
def third_block_raises(monkeypatch):
    def arrange(error):
        real, calls = robustness_jobs.enclose, []

        def enclose(*arguments):
            calls.append(1)
            if len(calls) == 3:
                raise error
            return real(*arguments)

        monkeypatch.setattr(robustness_jobs, "enclose", enclose)
        return calls

    return arrange


@pytest.mark.parametrize(("norm", "timeout"), [("inf", None), (2, 600), (1, 9e9)])
def test_radii_are_those_of_one_core_to_the_last_bit(inputs, norm, timeout):
    alone = pn.robustness(*inputs, norm=norm, on=(-1, 1))
    with ThreadPoolExecutor(2) as pool:
        shared = pn.robustness(*inputs, norm=norm, on=(-1, 1), timeout=timeout, executor=pool)
    for name in ("lower", "upper", "examples", "correct"):
        assert np.array_equal(getattr(alone, name), getattr(shared, name), equal_nan=True)


def test_blocks_that_share_a_job_get_their_own_radii(inputs, monkeypatch):
    monkeypatch.setattr(robustness_jobs, "_MOST_TURNS", 1)
    with ThreadPoolExecutor(2) as pool:
        shared = pn.robustness(*inputs, method="global", timeout=600, executor=pool)
    assert np.array_equal(shared.lower, pn.robustness(*inputs, method="global").lower)


def test_the_command_gives_the_librarys_radii_in_the_order_of_the_rows(inputs, answer, run):
    found, _ = answer(COMMAND, "--radius", 0.01, "--radius", 0.05)
    wanted = pn.robustness(*inputs, on=(-1, 1), method="intervals", max_radius=0.05)
    assert [row["lower"] for row in found["rows"]] == [float(row["lower"]) for row in table()] == wanted.lower.tolist()
    assert [float(row["upper"]) for row in table()] == wanted.upper.tolist()
    assert [int(row["label"]) for row in table()] == inputs[2].tolist() and table()[5]["correct"] == "no"
    certified, attacked = wanted.certified_accuracy(0.05), wanted.attacked_accuracy(0.05)
    assert found["robust_accuracy"][1] == {"radius": 0.05, "certified": certified, "attacked": attacked}
    line = next(line for line in run(*COMMAND.split(), "--radius", 0.05).out.splitlines() if " 0.05 " in line)
    assert 0 < certified < attacked and line.split()[1::2] == [f"{certified:.1%}", f"{attacked:.1%}"]


def test_a_run_resumes_but_not_for_rows_that_changed(third_block_raises, run, answer):
    third_block_raises(KeyboardInterrupt())
    assert run(*COMMAND.split()).status == 130 and len(table()) == 16
    header, _, second, *others = Path("data.csv").read_text().splitlines()
    Path("data.csv").write_text("\n".join([header, second, second, *others]))
    found, err = answer(COMMAND)
    assert found["reused"] == 8 and "8 of 40" in err and [int(row["row"]) for row in table()] == [*range(1, 41)]
    assert found["rows"] == answer(COMMAND)[0]["rows"]


@pytest.mark.parametrize("change", ["--norm 2", "--method global", "--on -2:2", "--radius 0.1", "network"])
def test_radii_for_another_question_are_not_reused(inputs, third_block_raises, run, answer, change):
    third_block_raises(KeyboardInterrupt())
    assert run(*COMMAND.split()).status == 130
    command = f"{COMMAND} {change}".replace("--on -1:1", "" if "--on" in change else "--on -1:1")
    if change == "network":
        pn.save(-inputs[0], "net.onnx")
    found, err = answer(command.removesuffix("network"))
    assert found["reused"] == 0 and "not reused" in err


def test_a_block_that_fails_is_named_and_is_all_that_runs_again(third_block_raises, run, answer):
    calls = third_block_raises(MemoryError())
    status, _, err = run(*COMMAND.split())
    assert status == 2 and "rows 17 to 24 have no radii: it ran out of memory" in err and len(table()) == 32
    assert answer(COMMAND)[0]["reused"] == 32 and len(calls) == 6


def test_images_of_bytes_are_scaled_as_in_the_audit(answer):
    images = np.zeros((2, 8, 8), np.uint8)
    images[:, 0, 0] = 51, 255
    Path("a-images-idx3-ubyte").write_bytes(b"\0\0\x08\x03" + np.array([2, 8, 8], ">u4").tobytes() + images.tobytes())
    Path("a-labels-idx1-ubyte").write_bytes(b"\0\0\x08\x01\0\0\0\x02\0\x01")
    pn.save(pn.Network.from_arrays([(np.eye(1, 64), [-0.5])]), "pixel.onnx")
    found, _ = answer("robustness pixel.onnx --data a-images-idx3-ubyte --pixels 0:1 --threshold 0")
    assert [row["lower"] for row in found["rows"]] == pytest.approx([0.3, 0.5], rel=0.02) and found["threshold"] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("net.onnx --data data.csv --target y -o data.csv", "would replace"),
        ("net.onnx --data data.csv --target y --norm 3 -o out.csv", "norm must be"),
        ("net.onnx --data data.csv --target y --radius 0", "positive"),
        ("net.onnx --data data.csv --target z", "'z'"),
        ("abs.onnx --data data.csv --target b --inputs a", "amounts"),
    ],
)
def test_bad_input(run, arguments, message):
    status, out, err = run("robustness", *arguments.split())
    assert (status, out) == (2, "") and message in err and not list(Path().glob("out*"))


def test_no_branching_starts_once_the_time_is_up(inputs, monkeypatch):
    tries = []
    monkeypatch.setattr("provenet.analyze.robustness.radii.prove", lambda *arguments: tries.append(1))
    monkeypatch.setattr("provenet.analyze.robustness.radii.attack", lambda *arguments: tries.append(1))
    assert pn.robustness(*inputs, method="branch", timeout=1e-9).correct.sum() == 39 and not tries


def test_rows_past_the_time_limit_are_unknown_and_not_wrong(inputs, monkeypatch, run, answer):
    monkeypatch.setattr(robustness_jobs, "_SECONDS_TO_CLASSIFY", 0)
    with pytest.warns(pn.ProvenetWarning, match="before 32 of the 40 points"):
        found = pn.robustness(*inputs, timeout=1e-9)
    assert found.reached.tolist() == [True] * 8 + [False] * 32
    assert (found.certified_accuracy(0), found.attacked_accuracy(0)) == (7 / 40, 39 / 40)
    found, _ = answer(COMMAND, "--timeout", 1e-9)
    assert found["reached"] < 40 and found["rows"][-1]["correct"] is None and table()[-1]["correct"] == "unknown"


def test_a_device_reaches_the_jobs(inputs, answer, monkeypatch):
    pytest.importorskip("torch")
    seen, real = set(), robustness_jobs.graph_of_scores
    monkeypatch.setattr(robustness_jobs, "graph_of_scores", lambda *given: seen.add(given[1].name) or real(*given))
    found, _ = answer(COMMAND, "--device", "torch:cpu")
    assert seen == {"torch:cpu"}
    wanted = pn.robustness(*inputs, on=(-1, 1), method="intervals")
    assert [row["lower"] for row in found["rows"]] == pytest.approx(wanted.lower, rel=0.02)


def test_the_audit_hands_its_robustness_to_the_executor(inputs):
    sent = []

    class Counting(ThreadPoolExecutor):
        def submit(self, *arguments):
            sent.append(1)
            return super().submit(*arguments)

    network, x, y = inputs
    with Counting(2) as pool:
        found = pn.audit(network, on=(-1, 1), data=(x, y), budget=10, executor=pool)
    assert len(sent) == 2 and found.robustness.correct.sum() == 39
