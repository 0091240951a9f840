import json
from pathlib import Path

import pytest

import provenet as pn
from provenet.experiments import running
from provenet.experiments.catalogue import EXPERIMENTS
from provenet.experiments.experiment import Claim

NAMES = [name for name, each in EXPERIMENTS.items() if not each.needs_mnist and not each.needs_torch][:3]
COMMAND = f"reproduce {' '.join(NAMES)} -o out"


def reused(found):
    return [each["reused"] for each in found["experiments"]]


@pytest.fixture
def third_raises(monkeypatch):
    """Experiments that take no time, of which the third to run fails."""

    def arrange(error):
        calls = []

        def reproduce(experiment, setting):
            calls.append(experiment.name)
            if len(calls) == 3:
                raise error
            claims, content = (Claim("so it is", True, "1", "1"),), f"seed {setting.seed}".encode()
            return running.Reproduced(experiment.name, claims, {f"{experiment.name}.csv": content}, len(calls))

        monkeypatch.setattr(running, "reproduce", reproduce)

    return arrange


@pytest.fixture
def interrupted(third_raises, run):
    third_raises(KeyboardInterrupt())
    status, out, _ = run(*COMMAND.split(), "--json")
    assert status == 130 and not json.loads(out)["complete"]
    return json.loads(out)["experiments"]


def test_a_run_resumes_and_a_finished_one_starts_afresh(interrupted, answer):
    found, err = answer(COMMAND)
    assert found["experiments"][:2] == [each | {"reused": True} for each in interrupted] and "2 of 3" in err
    assert reused(answer(COMMAND)[0]) == [False] * 3
    assert {path.name for path in Path("out").iterdir()} == {f"{name}.csv" for name in NAMES}


@pytest.mark.parametrize("more", ["--seed 1", "--quick", "--fresh"])
def test_another_setting_starts_afresh(interrupted, answer, more):
    assert reused(answer(f"{COMMAND} {more}")[0]) == [False] * 3


def test_an_edited_file_is_kept_and_made_again(interrupted, answer):
    Path(f"out/{NAMES[0]}.csv").write_text("mine")
    found, err = answer(COMMAND)
    assert reused(found) == [False, True, False] and "old1" in err
    assert [Path(f"{folder}/{NAMES[0]}.csv").read_text() for folder in ("out", "out/old1")] == ["seed 0", "mine"]


def test_a_protected_file_is_refused_before_the_work(third_raises, run):
    third_raises(MemoryError())
    mine = Path(f"out/{NAMES[1]}.csv")
    mine.parent.mkdir()
    mine.write_text("mine")
    mine.chmod(0o444)
    status, _, err = run(*COMMAND.split())
    assert status == 2 and "write-protected" in err
    assert list(mine.parent.iterdir()) == [mine] and mine.read_text() == "mine"


def test_a_private_file_stays_private_and_a_link_is_not_written_through(third_raises, answer):
    third_raises(MemoryError())
    private, link = (Path(f"out/{name}.csv") for name in NAMES[:2])
    private.parent.mkdir()
    private.write_text("private")
    private.chmod(0o600)
    Path("elsewhere.csv").write_text("mine")
    link.symlink_to("../elsewhere.csv")
    answer(f"reproduce {NAMES[0]} {NAMES[1]} -o out")
    kept = Path("out/old1")
    assert [path.read_text() for path in (private, link)] == ["seed 0"] * 2
    assert [path.stat().st_mode & 0o777 for path in (private, kept / private.name)] == [0o600] * 2
    assert (kept / private.name).read_text() == "private"
    assert (kept / link.name).read_text() == Path("elsewhere.csv").read_text() == "mine"


def test_a_run_of_other_experiments_leaves_the_unfinished_one(interrupted, answer):
    answer(f"reproduce {NAMES[2]} -o out")
    assert reused(answer(COMMAND)[0]) == [True, True, False]


def test_an_experiment_that_cannot_run_is_reported_and_tried_again(third_raises, run, answer):
    third_raises(MemoryError())
    status, out, err = run(*COMMAND.split(), "--json")
    assert status == 2 and NAMES[2] in err and [each["name"] for each in json.loads(out)["failed"]] == NAMES[2:]
    assert reused(answer(COMMAND)[0]) == [True, True, False]


def test_python_gets_the_files_as_bytes_and_writes_none(third_raises, run):
    third_raises(MemoryError())
    with pytest.warns(pn.ProvenetWarning, match="out of memory"):
        found = pn.reproduce(NAMES, seed=4)
    assert list(found) == NAMES[:2] and found[NAMES[0]].files == {f"{NAMES[0]}.csv": b"seed 4"}
    assert not list(Path().iterdir())


def test_jobs_give_the_numbers_of_one_process(answer):
    found, _ = answer("reproduce shattering gradient-descent --quick --jobs 2 -o out")
    alone = pn.reproduce("gradient-descent", quick=True)["gradient-descent"]
    assert [each["name"] for each in found["experiments"]] == ["shattering", "gradient-descent"]
    assert Path("out/gradient-descent.csv").read_bytes() == alone.files["gradient-descent.csv"]
    assert Path("out/shattering.png").read_bytes().startswith(b"\x89PNG")
