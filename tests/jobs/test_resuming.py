import csv
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import provenet as pn
from provenet.jobs.journal import Journal
from provenet.workflows.verify import instances
from provenet.workflows.verify import many as verify_all

COMMAND = "verify list.csv -o out.csv"
RESULTS = ["unsat", "sat", "unsat", "sat", "unsat", "unsat"]

pytestmark = pytest.mark.usefixtures("inputs")


def column(name, path="out.csv"):
    return [row[name] for row in csv.DictReader(Path(path).read_text().splitlines())]


def fields(found, name):
    return [row[name] for row in found["instances"]]


@pytest.fixture
def interrupted(inputs, run, monkeypatch):
    """A run that was stopped after four rows. This is their JSON."""
    real, calls = verify_all.verdict_on, []

    def verify(*arguments, **options):
        calls.append(1)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return real(*arguments, **options)

    monkeypatch.setattr(verify_all, "verdict_on", verify)
    status, out, err = run(*COMMAND.split(), "--json")
    assert status == 130 and "the same command resumes" in err and column("result") == RESULTS[:4]
    return json.loads(out)["instances"]


def test_a_run_resumes_and_a_finished_one_starts_afresh(interrupted, answer):
    found, err = answer(COMMAND)
    assert found["instances"][:4] == [row | {"reused": True} for row in interrupted] and "4 of 6 results" in err
    assert fields(found, "result") == column("result") == RESULTS and not any(fields(found, "reused")[4:])
    assert [path.name for path in Path().glob("out*")] == ["out.csv"]
    first = Path("out.csv").read_bytes()
    found, err = answer(COMMAND)
    assert not any(fields(found, "reused")) and "kept as out.old1.csv" in err
    assert Path("out.old1.csv").read_bytes() == first


def test_half_written_lines_are_dropped(interrupted, answer):
    for path in (Path("out.csv"), Path("out.csv.resume")):
        path.write_bytes(path.read_bytes()[:-9])
    found, _ = answer(COMMAND)
    assert fields(found, "reused") == [True] * 3 + [False] * 3 and column("result") == RESULTS


def test_a_damaged_result_is_not_believed(interrupted, answer):
    journal = Path("out.csv.resume")
    journal.write_bytes(journal.read_bytes().replace(b'"sat"', b'"unsat"', 1))
    found, _ = answer(COMMAND)
    assert fields(found, "result") == RESULTS and fields(found, "reused")[:3] == [True, False, True]


def test_a_proof_for_another_network_is_not_reused(interrupted, answer):
    pn.save(pn.Network.from_arrays([([[1], [-1]], [0, 0]), ([[9, 9]], [0])]), "abs.onnx")
    found, err = answer(COMMAND)
    assert fields(found, "result") == column("result") == ["sat"] * 6 and "not reused" in err
    assert column("result", "out.old1.csv") == RESULTS[:4]


def test_only_the_rows_of_a_changed_property_run_again(interrupted, answer):
    shutil.copy("p1.vnnlib", "p4.vnnlib")
    found, _ = answer(COMMAND)
    assert fields(found, "reused")[:4] == [True, True, False, True] and fields(found, "result")[2] == "sat"


@pytest.mark.parametrize("more", ["--timeout 50", "--fresh"])
def test_other_options_start_afresh(interrupted, answer, more):
    found, err = answer(f"{COMMAND} {more}")
    assert not any(fields(found, "reused")) and "kept as" in err and column("result") == RESULTS


def test_another_version_starts_afresh(interrupted, answer, monkeypatch):
    monkeypatch.setattr("provenet.jobs.journal.VERSION", "9")
    assert not any(fields(answer(COMMAND)[0], "reused"))


def test_foreign_files_are_kept(answer):
    for name in ("out.csv", "out.csv.resume", "out.old1.csv"):
        Path(name).write_text(f"notes in {name}")
    answer(COMMAND)
    kept = {path.read_text() for path in Path().glob("out*old*")}
    assert kept == {"notes in out.csv", "notes in out.csv.resume", "notes in out.old1.csv"}


def test_two_runs_do_not_share_a_table(run):
    with Journal(Path("out.csv.resume")):
        status, _, err = run(*COMMAND.split())
    assert status == 2 and "another run" in err and not Path("out.csv").exists()


@pytest.mark.parametrize(("name", "other"), [("p5.vnnlib", "p1.vnnlib"), ("abs.onnx", "other.onnx")])
def test_a_file_that_changes_during_a_run_gives_no_result(monkeypatch, name, other):
    pn.save(pn.Network.from_arrays([([[9]], [0])]), "other.onnx")
    monkeypatch.setattr(instances, "_KEPT_WEIGHTS", 0)
    with pytest.warns(pn.ProvenetWarning, match="changed during the run"):
        verdicts = pn.verify_all(
            "list.csv", progress=lambda activity: "6 of 6" in activity and shutil.copy(other, name)
        )
    assert verdicts[4].result == "unknown"


def test_pairs_of_values_and_paths_keep_their_order_and_are_checked_first():
    network = pn.load("abs.onnx")
    pairs = [(network, Path("p1.vnnlib").read_text()), ("abs.onnx", "p3.vnnlib"), (network, Path("p0.5.vnnlib"))]
    with ThreadPoolExecutor(2) as pool:
        verdicts = pn.verify_all(iter(pairs), executor=pool, output="out.csv")
    assert [verdict.result for verdict in verdicts] == column("result") == ["sat", "unsat", "sat"]
    assert pn.verify_all([]) == []
    for bad, message in (([network], "pairs"), ([(network, 3)], "not int")):
        with pytest.raises(pn.ProvenetError, match=message):
            pn.verify_all(bad)
    with pytest.warns(pn.ProvenetWarning, match="row 1: the property has 1 inputs"):
        verdicts = pn.verify_all([("net.onnx", "p1.vnnlib"), ("abs.onnx", "p3.vnnlib")])
    assert [verdict.result for verdict in verdicts] == ["unknown", "unsat"]
