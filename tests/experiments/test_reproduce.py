import ast
import csv
import json
from pathlib import Path

import pytest
from matplotlib.image import imread

import provenet as pn
from provenet import experiments
from provenet.cli import main
from provenet.experiments.catalogue import EXPERIMENTS

MNIST = [name for name, each in EXPERIMENTS.items() if each.needs_mnist]
# The claims that do not hold in the quick setting, by their places.
FINDINGS = {
    "splines": [2],
    "random-regions": [0, 3],
    "built-against-trained": [1],
    "lazy-training": [3, 6],
    "gaussian-process": [2],
    "landscapes": [3, 7],
    "double-descent": [2, 3],
    "adversarial-examples": [1],
    "overparameterised": [2, 4, 5],
    "random-features": [1, 3],
    "quenching": [1, 2, 3],
    "partition-of-unity": [0],
    "cached-shapes": [1],
}


def report(capsys, *arguments):
    status = main(["reproduce", *map(str, arguments), "--json"])
    return status, json.loads(capsys.readouterr().out)


def test_the_quick_setting_has_findings_and_no_fault(tmp_path, capsys):
    status, found = report(capsys, "--all", "--quick", "-o", tmp_path / "new" / "folder")
    claims = [(each["name"], claim) for each in found["experiments"] for claim in each["claims"]]
    assert [pair for pair in claims if pair[1]["guaranteed"] and pair[1]["holds"] is not True] == []
    assert status == 0
    unheld = {
        each["name"]: numbers
        for each in found["experiments"]
        if (numbers := [number for number, claim in enumerate(each["claims"]) if not claim["holds"]])
    }
    assert unheld == FINDINGS
    assert [each["name"] for each in found["skipped"]] == MNIST
    assert {name for name, _ in claims} == EXPERIMENTS.keys() - MNIST
    for each in found["experiments"]:
        assert each["files"] == EXPERIMENTS[each["name"]].files
        assert imread(tmp_path / "new" / "folder" / f"{each['name']}.png").std() > 0
        with (tmp_path / "new" / "folder" / f"{each['name']}.csv").open(encoding="utf-8") as table:
            rows = list(csv.DictReader(table))
        assert rows and not any("np." in cell for row in rows for cell in row.values())


def test_a_fault_is_shown_and_sets_the_status(tmp_path, capsys, monkeypatch):
    square = pn.network.square
    monkeypatch.setattr(pn.network, "square", lambda *arguments, **options: 1.5 * square(*arguments, **options))
    assert main(["reproduce", "square", "--quick", "-o", str(tmp_path)]) == 1
    assert "FAILS" in capsys.readouterr().out
    assert (tmp_path / "square.png").exists()


def test_a_false_claim_of_the_text_is_a_finding(tmp_path, capsys):
    assert main(["reproduce", "partition-of-unity", "-o", str(tmp_path)]) == 0
    out = capsys.readouterr().out
    assert "does not hold  The printed bumps sum to 1" in out and "1 of 2 claims hold" in out and "FAILS" not in out


def test_the_list_gives_names_only(capsys):
    assert report(capsys, "--list") == (0, {"experiments": [{"name": name} for name in EXPERIMENTS]})


def test_mnist_is_skipped_without_data(tmp_path, capsys):
    status, found = report(capsys, MNIST[0], "-o", tmp_path)
    assert (status, found["experiments"]) == (0, [])
    assert "--data" in found["skipped"][0]["reason"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "--all"), (["--all", "--list"], "--all"), (["sawtoth"], "did you mean sawtooth"), (["square"], "taken")],
)
def test_bad_input_is_refused(arguments, message, tmp_path, capsys):
    (tmp_path / "taken").write_text("mine")
    assert main(["reproduce", *arguments, "-o", str(tmp_path / "taken")]) == 2
    assert message in capsys.readouterr().err
    assert (tmp_path / "taken").read_text() == "mine"


def is_public(dotted):
    owner = pn
    for name in dotted.split(".")[1:]:
        if not hasattr(owner, "__path__"):
            break
        if name not in owner.__all__:
            return False
        owner = getattr(owner, name)
    return True


def test_experiments_use_only_public_names():
    used = set()
    for path in Path(experiments.__file__).parent.glob("*/*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                used |= {f"{node.module}.{each.name}" for each in node.names}
            elif isinstance(node, ast.Attribute) and ast.unparse(node).startswith("pn."):
                used.add("provenet" + ast.unparse(node).removeprefix("pn").partition("(")[0])
    ours = {name for name in used if name.startswith("provenet.") and not name.startswith("provenet.experiments.")}
    assert "provenet.build" in ours and not is_public("provenet.network.evaluate.kernel")
    assert sorted(name for name in ours if not is_public(name)) == []
