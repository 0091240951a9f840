import pytest

from provenet.core.errors import FileFormatError, ProvenetWarning
from provenet.formats.vnnlib.instances import read_instances

ROWS = [("a.onnx", "p.vnnlib", 116, "unsat"), ("my nets/b.onnx", "q.vnnlib", 2.5, None)]


@pytest.fixture
def read(tmp_path):
    def call(text):
        (tmp_path / "list.csv").write_bytes(text.encode())
        return [(row.network, row.prop, row.timeout, row.expected) for row in read_instances(tmp_path / "list.csv")]

    return call


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text",
    [
        "a.onnx,p.vnnlib,116,unsat\nmy nets/b.onnx,q.vnnlib,2.5",
        "onnx,vnnlib,timeout_s,expected\na.onnx,p.vnnlib,116,unsat\nmy nets/b.onnx,q.vnnlib,2.5,unknown\n",
        "\ufeffsep=;\r\nNetz;Datei;Time limit (s);Expected\r\na.onnx;p.vnnlib;116;UNSAT\r\n;;;\r\n"
        "my nets/b.onnx;q.vnnlib;2,5;\r\n",
        "expected\tproperty\ttimeout\tmodel\tnote\nholds\tp.vnnlib\t116 s\ta.onnx\tx\n-\tq.vnnlib\t2.5\tmy nets/b.onnx",
        '# onnx, vnnlib, timeout, expected\n"a.onnx" , p.vnnlib, 116, unsat,\n\n# c.onnx,r.vnnlib\n'
        'my nets/b.onnx, q.vnnlib, "2,5"',
        '0 a.onnx   p.vnnlib 116 unsat\n1 "my nets/b.onnx" q.vnnlib 2.5',
    ],
    ids=range(6),
)
def test_lists_as_people_save_them(read, text):
    assert read(text) == ROWS


def test_the_time_limit_and_the_answer_are_optional(read):
    assert read("a.onnx,p.vnnlib") == [("a.onnx", "p.vnnlib", None, None)]
    assert read("a.onnx,p.vnnlib,sat") == [("a.onnx", "p.vnnlib", None, "sat")]


def test_titles_and_unknown_columns_are_announced(read):
    with pytest.warns(ProvenetWarning, match="skipped row 1 as title"):
        assert read("Properties of a.onnx\na.onnx,p.vnnlib,116,unsat") == ROWS[:1]
    with pytest.warns(ProvenetWarning, match="ignored 'answer'"):
        assert read("net,prop,answer\na.onnx,p.vnnlib,sat") == [("a.onnx", "p.vnnlib", None, None)]


@pytest.mark.parametrize("first", ["a.onx,p.vnnlib", "nets/a,props/p"])
def test_a_mistyped_first_row_is_no_header(read, first):
    assert len(read(f"{first}\nb.onnx,q.vnnlib")) == 2


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b.onnx", "names no property"),
        (",q.vnnlib,1", "names no network"),
        ("b.onnx,q.vnnlib,soon", "not a positive number"),
        ("b.onnx,q.vnnlib,0", "not a positive number"),
        ('b.onnx,q.vnnlib,"1,800"', "may be 1.8 or 1800"),
        ("b.onnx,q.vnnlib,1,true", "not sat, unsat or unknown"),
        ("b.onnx,q.vnnlib,2,5,sat", "after the last column"),
        ('b.onnx,"q.vnnlib\nc.onnx,r.vnnlib', "quotation mark"),
    ],
)
def test_a_bad_row_is_named(read, row, message):
    with pytest.raises(FileFormatError, match=f"row 3: .*{message}"):
        read(f"a.onnx,p.vnnlib,1\n\n{row}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2", "not a list of instances"),
        ("a\0b", "UTF-8"),
        ("n,p,timeout,limit\na.onnx,p.vnnlib,1,2", "could be the time limit"),
    ],
)
def test_other_files_are_refused(read, text, message):
    with pytest.raises(FileFormatError, match=message):
        read(text)


def test_paths_start_at_the_list(tmp_path):
    (tmp_path / "list.csv").write_text(f"nets\\a.onnx,{tmp_path.parent / 'p.vnnlib'}")
    (row,) = read_instances(tmp_path / "list.csv")
    assert row.locate(row.network) == tmp_path / "nets" / "a.onnx"
    assert row.locate(row.prop) == tmp_path.parent / "p.vnnlib"


def test_the_competitions_lists(data):
    rows = [row for path in (data / "vnncomp").glob("*/instances.csv") for row in read_instances(path)]
    assert len(rows) == 643
    assert all(row.timeout and row.locate(row.network).exists() and row.locate(row.prop).exists() for row in rows)
