import csv
import gzip
import json
import re
from fractions import Fraction
from pathlib import Path

import onnx
import pytest
from onnx import TensorProto, helper

import provenet as pn
from provenet.core.errors import ProvenetError
from provenet.formats.vnnlib.read import parse_vnnlib
from provenet.workflows.verify import instances
from provenet.workflows.verify import many as verify_all


def write_property(name, *conditions):
    declared = "(declare-const X_0 Real) (declare-const Y_0 Real)\n"
    Path(name).write_text(declared + "\n".join(f"(assert {condition})" for condition in conditions))


def write_list(*rows):
    Path("list.csv").write_text("\n".join(rows))


def table():
    return list(csv.DictReader(Path("out.csv").read_text().splitlines()))


@pytest.fixture(autouse=True)
def _files(run):
    pn.save(pn.Network.from_arrays([([[1], [-1]], [0, 0]), ([[1, 1]], [0])]), "abs.onnx")
    write_property("safe.vnnlib", "(<= -1 X_0 2)", "(>= Y_0 3)")
    write_property("unsafe.vnnlib", "(<= -1 X_0 2)", "(>= Y_0 1.5)")


@pytest.fixture
def second_row_raises(monkeypatch):
    def arrange(error):
        real, calls = verify_all.verdict_on, []

        def verify(*arguments, **options):
            calls.append(len(table()))
            if len(calls) == 2:
                raise error
            return real(*arguments, **options)

        monkeypatch.setattr(verify_all, "verdict_on", verify)
        write_list(*["abs.onnx,safe.vnnlib"] * 3)
        return calls

    return arrange


def test_a_proof(run):
    status, out, _ = run("verify", "abs.onnx", "safe.vnnlib", "--result", "r.txt")
    assert status == 0 and "unsat (proved" in out and Path("r.txt").read_text() == "unsat\n"


def test_a_witness_is_the_same_in_words_json_and_the_result_file(run):
    status, out, _ = run("verify", "abs.onnx", "unsafe.vnnlib", "--result", "r.txt", "--json")
    answer = json.loads(out, parse_float=Fraction)
    (x,) = answer["witness"]
    assert status == 0 and answer["result"] == "sat" and 1.5 <= x <= 2
    written = re.fullmatch(r"sat\n\(\(X_0 (\S+)\)\n \(Y_0 (\S+)\)\)\n", Path("r.txt").read_text())
    assert Fraction(written[1]) == x and float(written[2]) == float(x)
    assert f"X_0 = {written[1]}\n" in run("verify", "abs.onnx", "unsafe.vnnlib").out


def test_a_witness_stays_in_a_box_that_holds_no_float(run):
    point = "0.1000000000000000000000001"
    write_property("point.vnnlib", f"(= X_0 {point})", "(>= Y_0 0)")
    out = run("verify", "abs.onnx", "point.vnnlib", "--json").out
    assert json.loads(out, parse_float=Fraction)["witness"] == [Fraction(point)]
    write_property("point.vnnlib", "(= (* 3 X_0) 1)", "(>= Y_0 0)")
    answer = json.loads(run("verify", "abs.onnx", "point.vnnlib", "--json").out)
    assert (answer["witness"], answer["exact_witness"]) == ([1 / 3], ["1/3"])


def test_an_empty_box_is_unsat_with_a_warning(run):
    write_property("empty.vnnlib", "(<= 1 X_0 0)")
    status, out, err = run("verify", "abs.onnx", "empty.vnnlib", "--json")
    assert (status, json.loads(out)["result"]) == (0, "unsat") and "lower bound of X_0" in err


def test_a_vacuous_property_is_not_called_proved(run):
    write_property("never.vnnlib", "(<= -1 X_0 1)", "(>= Y_0 1)", "(<= Y_0 0.5)")
    out = run("verify", "abs.onnx", "never.vnnlib").out
    assert "unsat (vacuous" in out and "proved" not in out
    assert json.loads(run("verify", "abs.onnx", "never.vnnlib", "--json").out)["vacuous"] is True
    write_list("abs.onnx,safe.vnnlib", "abs.onnx,never.vnnlib")
    _, out, err = run("verify", "list.csv", "-o", "out.csv", "--json")
    assert [row["vacuous"] for row in json.loads(out)["instances"]] == [False, True] and "vacuous in row 2" in err
    assert "no network can meet" in table()[1]["method"]
    with pytest.warns(pn.ProvenetWarning, match="row 2: no network can meet"):
        pn.verify_all("list.csv")


def test_a_property_that_leaves_a_built_networks_box_says_so(run):
    assert run("build", "x^2", "--on", "x=-0.1:0.3", "--tol", "1e-2", "-o", "f.onnx").status == 0
    write_property("inside.vnnlib", "(<= -0.1 X_0 0.3)", "(>= Y_0 7)")
    write_property("outside.vnnlib", "(or (<= 0 X_0 0.1) (<= 0.2 X_0 3))", "(>= Y_0 7)")
    assert "note" not in run("verify", "f.onnx", "inside.vnnlib").out
    assert "lets X_0 leave [-0.1, 0.3]" in run("verify", "f.onnx", "outside.vnnlib").out
    write_list("f.onnx,inside.vnnlib", "f.onnx,outside.vnnlib")
    assert [len(row["notes"]) for row in json.loads(run("verify", "list.csv", "--json").out)["instances"]] == [0, 1]


@pytest.mark.parametrize("name", ["other.onnx", "abs.onnx", "weights.data", "bare.txt", "new.onnx"])
def test_a_result_replaces_no_other_kind_of_file(run, name):
    Path("other.onnx").write_bytes(Path("abs.onnx").read_bytes())
    Path("weights.data").write_bytes(bytes(range(256)))
    Path("bare.txt").write_text("\n" + Path("safe.vnnlib").read_text())
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert run("verify", "abs.onnx", "bare.txt", "--result", name).status == 2
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    "arguments",
    ["gone.onnx safe.vnnlib", "abs.onnx abs.onnx", "abs.onnx safe.vnnlib --timeout soon", "safe.vnnlib abs.onnx"],
)
def test_a_failed_run_leaves_no_old_verdict(run, arguments):
    run("verify", "abs.onnx", "safe.vnnlib", "--result", "r.txt")
    assert run("verify", *arguments.split(), "--result", "r.txt").status == 2
    assert Path("r.txt").read_text() == "unknown\n"


def test_an_interrupted_run_leaves_no_old_verdict(run, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    run("verify", "abs.onnx", "unsafe.vnnlib", "--result", "r.txt")
    monkeypatch.setattr("provenet.workflows.verify.one.decide", interrupt)
    assert run("verify", "abs.onnx", "safe.vnnlib", "--result", "r.txt").status == 130
    assert Path("r.txt").read_text() == "unknown\n"


@pytest.mark.parametrize("finished", [True, False])
@pytest.mark.parametrize("gone", ["abs.onnx", "list.csv"])
def test_a_failed_list_leaves_no_old_table(run, second_row_raises, finished, gone):
    write_list("abs.onnx,safe.vnnlib")
    if not finished:
        second_row_raises(KeyboardInterrupt())
    run("verify", "list.csv", "-o", "out.csv")
    old = Path("out.csv").read_text()
    Path(gone).rename("away")
    assert run("verify", "list.csv", "-o", "out.csv").status == 2
    assert not Path("out.csv").exists() and Path("out.old1.csv").read_text() == old
    Path("away").rename(gone)
    assert ("reused" in run("verify", "list.csv", "-o", "out.csv").out) != finished


def test_a_table_without_rows_is_not_kept(run):
    write_list("abs.onnx,safe.vnnlib")
    run("verify", "list.csv", "-o", "out.csv")
    Path("out.csv").write_bytes(Path("out.csv").read_bytes().splitlines(keepends=True)[0])
    assert run("verify", "list.csv", "-o", "out.csv").status == 0 and not Path("out.old1.csv").exists()


def test_a_journal_replaces_no_input(run):
    Path("out.csv.resume").write_text("abs.onnx,safe.vnnlib")
    status, _, err = run("verify", "out.csv.resume", "-o", "out.csv")
    assert status == 2 and "would replace" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("abs.onnx", "give a network and a property"),
        ("safe.vnnlib abs.onnx", "network comes first"),
        ("abs.onnx missing.vnnlib", "no such file"),
        ("abs.onnx safe.vnnlib --timeout 0", "positive number"),
        ("abs.onnx safe.vnnlib --timeout nan", "positive number"),
        ("abs.onnx safe.vnnlib -o out.csv", "use --result"),
        ("abs.onnx safe.vnnlib --result safe.vnnlib", "would replace"),
        ("abs.onnx safe.vnnlib --result nowhere/r.txt", "does not exist"),
        ("list.csv --result r.txt", "use -o"),
        ("list.csv -o list.csv", "would replace"),
        ("list.csv -o out.xlsx", "must end in"),
    ],
)
def test_bad_arguments(run, arguments, message):
    write_list("abs.onnx,safe.vnnlib")
    status, out, err = run("verify", *arguments.split())
    assert (status, out) == (2, "") and message in err


def test_a_list_with_its_limits_json_and_table(run):
    write_list("abs.onnx,safe.vnnlib,5,unsat", "abs.onnx,unsafe.vnnlib,100,sat", "abs.onnx,safe.vnnlib")
    status, out, _ = run("verify", "list.csv", "--timeout", 20, "-o", "out.csv", "--json")
    rows = json.loads(out, parse_float=Fraction)["instances"]
    assert status == 0
    assert [(row["result"], row["timeout"]) for row in rows] == [("unsat", 5), ("sat", 20), ("unsat", 20)]
    assert [row["contradicts"] for row in table()] == ["no", "no", ""]
    assert [Fraction(table()[1]["witness"].strip("[]"))] == rows[1]["witness"]
    assert [row["timeout"] for row in json.loads(run("verify", "list.csv", "--json").out)["instances"]] == [5, 100, 60]


def test_a_contradiction_is_flagged(run):
    write_list("abs.onnx,unsafe.vnnlib,5,unsat", "abs.onnx,safe.vnnlib,5,unsat")
    status, out, _ = run("verify", "list.csv")
    assert status == 1 and out.count("CONTRADICTS") == 1 and "decided 2 of 2" in out


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("gone.onnx,safe.vnnlib", "no file"),
        ("abs.onnx,bad.vnnlib", "line 2"),
        ("two.onnx,safe.vnnlib", "has 2 and 1"),
        ("cut.onnx,safe.vnnlib", "cannot read"),
    ],
)
def test_a_bad_row_does_not_stop_a_list(run, row, message):
    Path("cut.onnx").write_bytes(Path("abs.onnx").read_bytes()[:40])
    write_property("bad.vnnlib", "(<= X_9 1)")
    pn.save(pn.Network.from_arrays([([[1, 1]], [0])]), "two.onnx")
    write_list(row, "abs.onnx,safe.vnnlib", row, "abs.onnx,unsafe.vnnlib")
    status, out, err = run("verify", "list.csv", "-o", "out.csv")
    assert status == 2 and "decided 2 of 4" in out and "row 1: " in err and message in err
    assert [row["result"] for row in table()] == ["unknown", "unsat", "unknown", "sat"]


def test_a_list_of_unreadable_models_is_refused(run):
    write_list("gone.onnx,safe.vnnlib", "gone.onnx,unsafe.vnnlib")
    status, out, err = run("verify", "list.csv", "-o", "out.csv")
    assert (status, out, err.count("\n")) == (2, "", 1) and not Path("out.csv").exists()


def test_gzipped_files_are_found_by_either_name(run):
    for name in ("abs.onnx", "safe.vnnlib"):
        Path(f"{name}.gz").write_bytes(gzip.compress(Path(name).read_bytes()))
        Path(name).unlink()
    write_list("abs.onnx,safe.vnnlib", "abs.onnx.gz,safe.vnnlib.gz")
    assert "2 unsat" in run("verify", "list.csv").out
    assert "unsat" in run("verify", "abs.onnx.gz", "safe.vnnlib").out
    Path("safe.vnnlib.gz").write_bytes(Path("safe.vnnlib.gz").read_bytes()[:-9])
    assert "cut short" in run("verify", "abs.onnx", "safe.vnnlib").err


def test_a_final_softmax_is_part_of_the_model(run):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 1]) for name in "xy")
    nodes = [helper.make_node("Gemm", ["x", "w"], ["z"]), helper.make_node("Softmax", ["z"], ["y"])]
    weight = helper.make_tensor("w", TensorProto.FLOAT, [1, 1], [1])
    onnx.save(helper.make_model(helper.make_graph(nodes, "soft", [x], [y], [weight])), "soft.onnx")
    # The softmax of one value is 1, so this is met; the value before it never does.
    write_property("one.vnnlib", "(<= -1 X_0 0)", "(>= Y_0 0.5)")
    write_list("soft.onnx,one.vnnlib")
    for arguments in (["soft.onnx", "one.vnnlib"], ["list.csv"]):
        status, out, _ = run("verify", *arguments, "--json")
        assert status == 0 and '"result": "sat"' in out


def test_a_network_is_loaded_once(run, monkeypatch):
    loads, real = [], instances.verifiable
    monkeypatch.setattr(instances, "verifiable", lambda path, *rest: loads.append(path) or real(path, *rest))
    write_list("abs.onnx,safe.vnnlib", f"{Path('abs.onnx').resolve()},unsafe.vnnlib")
    assert run("verify", "list.csv").status == 0 and len(loads) == 1


def test_an_interruption_loses_nothing(run, second_row_raises):
    rows_on_disk = second_row_raises(KeyboardInterrupt())
    status, out, _ = run("verify", "list.csv", "-o", "out.csv", "--json")
    answer = json.loads(out)
    assert (status, rows_on_disk, len(answer["instances"]), answer["complete"]) == (130, [0, 1], 1, False)


def test_the_other_rows_run_after_a_refusal(run, second_row_raises):
    second_row_raises(ProvenetError("too large"))
    status, _, err = run("verify", "list.csv", "-o", "out.csv")
    assert status == 2 and "row 2: too large" in err
    assert [row["result"] for row in table()] == ["unsat", "unknown", "unsat"]


def test_the_competitions_test_family(run, data):
    status, out, _ = run("verify", data / "vnncomp" / "test" / "instances.csv", "--json")
    rows = json.loads(out)["instances"]
    assert status == 0 and len(rows) == 5 and all(row["result"] == row["expected"] for row in rows)


def test_the_manuals_two_examples_state_one_property():
    manual = (Path(__file__).parents[2] / "docs" / "vnnlib.md").read_text(encoding="utf-8")
    first, second = map(parse_vnnlib, re.findall(r"```lisp\n(.*?)```", manual, re.DOTALL))
    assert first == second
