"""Users' names stay text in C and in spreadsheets."""

import csv
import subprocess
from dataclasses import replace

import pytest
from exporters.compiled import STRICT, needs_gcc, random_network

import provenet as pn

NAMES = [
    "*/\n#error broke out\n/*",
    "ends in a backslash \\",
    "trigraph *??/\n/ and ???/",
    "**//**/ /*/",
    "°C ‮ reversed \x00 \x1b[2J \r",
    "{{ 1 + 1 }} {% raw %} %s {0}",
    "*" * 85 + "/" * 3 + "x" * 500,
]


@needs_gcc
def test_texts_cannot_leave_their_comments(tmp_path):
    network = random_network([len(NAMES), len(NAMES)], "relu")
    named = replace(network, input_names=NAMES, output_names=[f"{name}'" for name in NAMES], caveats=NAMES[:4])
    codes = []
    for model in (network, named):
        source, header = pn.export(model, tmp_path / "f.c", on=(0, 1), precision="int32").files
        run = subprocess.run(["gcc", "-std=c99", *STRICT, "-E", "-P", source], capture_output=True, check=True)
        codes.append(run.stdout)
    assert codes[0] == codes[1]
    assert header.read_text().isascii() and "#error broke out" in header.read_text()
    assert max(map(len, header.read_text().splitlines())) <= 100


@needs_gcc
def test_any_stem_gives_a_function_that_compiles(tmp_path):
    stems = {"int": "f_int", "class": "f_class", "sqrtf": "f_sqrtf", "main": "f_main", "y1": "f_y1", "2d": "f_2d"}
    stems |= {
        "x": "x",
        "y": "y",
        "n": "n",
        "k": "k",
        "size_t": "f_size_t_net",
        "__a  b": "a_b",
        "Dämpfer.v2": "Dampfer_v2",
    }
    network = random_network([2, 2, 1], "isru")
    assert {stem: pn.export(network, tmp_path / f"{stem}.c", on=(0, 1)).name for stem in stems} == stems
    flags = [flag for flag in STRICT if flag != "-Wshadow"]
    subprocess.run(["gcc", *flags, "-fsyntax-only", *tmp_path.glob("*.c")], check=True)


@pytest.mark.parametrize("name", ['a"b.c', "a??=b.c", "a\nb.c", "a\\b.c", "float.c", "stdint.c"])
def test_a_name_that_cannot_be_included_is_refused(tmp_path, name):
    with pytest.raises(pn.FileFormatError, match="header"):
        pn.export(random_network([1, 1], "relu"), tmp_path / name, on=(0, 1))


def test_a_name_is_no_formula_in_a_spreadsheet(tmp_path):
    network = replace(random_network([1, 2, 1], "relu"), input_names=["=1+1"], output_names=['@a,"b"\n'])
    pn.export(network, tmp_path / "f.csv", on=(0, 1))
    with (tmp_path / "f.csv").open(newline="") as file:
        assert next(csv.reader(file)) == ["'=1+1", '\'@a,"b"\n']
