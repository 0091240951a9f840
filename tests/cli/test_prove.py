import json
from pathlib import Path

import pytest

import provenet as pn


@pytest.fixture
def prove(run):
    pn.save(pn.Network.from_arrays([([[1, 1], [-1, 0]], [0, 0]), ([[1, 1], [2, 0]], [0, 0])]), "f.onnx")
    return lambda *arguments: run("prove", *arguments, "--model", "f=f.onnx")


def test_only_holds_exits_with_zero(prove):
    ranges = "--on", "mass=0:1", "--on", "speed=0:2"
    status, out, _ = prove("-f(mass, speed)[1] >= -6.1", *ranges)
    assert status == 0 and out.startswith("result   holds")
    status, out, _ = prove("f(mass, speed)[1]^2 <= 35", *ranges, "--where", "-speed <= -1", "--plot", "where.png")
    assert status == 1 and "witness  mass = 1, speed = 2\n" in out and "f(mass, speed)[1]^2 = 36\n" in out
    assert Path("where.png").stat().st_size > 10_000 and out.endswith("drew     where.png\n")
    status, out, _ = prove("f(mass, speed)[1]^2 <= 37", *ranges, "--timeout", "1e-9")
    assert status == 1 and "a larger --timeout" in out


def test_json_has_the_witness_by_name(prove):
    found = json.loads(prove("f(x)[0] < t + 1", "--on", "x=0:1,0:2", "--on", "t=1/3:1/3", "--json").out)
    assert found["result"] == "fails" and sum(found["witness"]["x"]) > 4 / 3 and found["exact_witness"]["t"] == "1/3"
    assert json.loads(prove("diff(f(x)[1], x) >= 0", "--on", "x=-1:1", "--json").out)["witness"] is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["g(x) > 0", "--on", "x=0:1"], "--model g=model.onnx"),
        (["f(x) > 0", "--on", "0:1"], "--on x=0:1"),
        (["f(x) > 0"], "unknown name 'x'"),
        (["f(x) > 0", "--on", "x=0:1", "--model", "g.onnx"], "takes a name and a file"),
        (["f(x) > 0", "--on", "x=0:1", "--model", "g=none.onnx"], "none.onnx"),
        (["f(x) > 0", "--on", "x=0:1", "--plot", "a.txt"], "must end in .png"),
        (["f(x) > t", "--on", "x=0:1", "--on", "t=0:1", "--plot", "a.png"], "3 variables vary"),
    ],
)
def test_bad_input(prove, arguments, message):
    status, _, err = prove(*arguments)
    assert status == 2 and message in err
