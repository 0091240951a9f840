import csv
import random
import struct
from fractions import Fraction

import pytest

from provenet.core.errors import FileFormatError
from provenet.core.verdict import Verdict
from provenet.formats.vnnlib.results import exact_decimal, result_text
from provenet.jobs.rows import require_results_table_path, result_row


def test_every_float_and_decimal_reads_back_as_the_same_number():
    rng = random.Random(0)
    floats = [struct.unpack("d", struct.pack("Q", rng.randrange(0x7FF << 52)))[0] for _ in range(300)]
    for value in map(Fraction, [*floats, 0.0, -5e-324, -1e308, "0.1", "-1e-400", "1e22"]):
        assert Fraction(exact_decimal(value)) == value


@pytest.mark.parametrize("result", ["unsat", "unknown", "timeout"])
def test_a_result_without_a_witness_is_one_word(result):
    assert result_text(Verdict(result=result)) == f"{result}\n"


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    path = tmp_path / "results.csv"
    path.write_bytes(result_row(path, ["a", "b", "c", "d"]) + result_row(path, ["=1+1.onnx", "a;=b", 1.5, None]))
    assert '"a;=b"' in path.read_text()
    assert list(csv.reader(path.read_text().splitlines()))[1] == ["'=1+1.onnx", "a;=b", "1.5", ""]


def test_results_never_replace_an_input(tmp_path):
    (tmp_path / "list.csv").touch()
    (tmp_path / "link.csv").symlink_to("list.csv")
    with pytest.raises(FileFormatError, match="would replace"):
        require_results_table_path(tmp_path / "link.csv", [tmp_path / "missing", tmp_path / "list.csv"])
