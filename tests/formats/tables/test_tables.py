import datetime
import gzip
import io
import sys
import warnings
from fractions import Fraction

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io

import provenet as pn
from provenet.formats.tables.read import read_data, read_points

CLEAN = "Wind speed,angle,lift\n0.5,0,1250.5\n1.25,10,-2.75\n"
INPUTS, TARGETS = [[0.5, 0], [1.25, 10]], [[1250.5], [-2.75]]


@pytest.fixture
def read(tmp_path):
    def call(text, target="lift", **options):
        (tmp_path / "t.csv").write_bytes(text.encode())
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            data = read_data(tmp_path / "t.csv", target, **options)
        call.warnings = [str(warning.message) for warning in caught]
        return data

    return call


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("text", "rows", "warning"),
    [
        (CLEAN, [2, 3], None),
        ("\ufeff" + CLEAN.replace("\n", "\r\n\r\n"), [3, 5], None),
        (CLEAN.replace("\n", "\r").rstrip(), [2, 3], None),
        (CLEAN.replace("\n", ",\n,,,\n"), [3, 5], None),
        ("Wind speed;angle; LIFT \n0,5;0;1.250,5\n1,25;10;-2,75\n", [2, 3], None),
        ('Wind speed,angle,lift\n"0,5",0,"1250,5"\n"1,25",10,"-2,75"\n', [2, 3], None),
        ("Wind speed\tangle\tlift\n.5\t0\t1 250.5\n1.25\t1e1\t\u22122.75\n", [2, 3], None),
        ("lift\nRun,7\n\n" + CLEAN, [5, 6], "skipped rows 1, 2"),
        ("Measured lift of wing 2,,\n" + CLEAN + "# end\n", [3, 4], "skipped rows 1, 5"),
        (",Wind speed,angle,lift\n0,0.5,0,1250.5\n1,1.25,10,-2.75\n", [2, 3], "column 1 has no name"),
        ("Wind speed,note,angle,lift\n0.5,,0,1250.5\n1.25,gusts,10,-2.75\n", [2, 3], "'note' holds no numbers"),
        (CLEAN.replace("lift\n", "lift\nm/s,deg,N\n"), [3, 4], "skipped row 2"),
        (CLEAN + "Source: tunnel 2\nChecked by,Ada\n", [2, 3], "skipped rows 4, 5"),
        (CLEAN + "Total,10,1247.75\nMean,5,623.9\n", [2, 3], "skipped rows 4, 5"),
        (CLEAN.replace("\n1.25", "\nSubtotal,0,1250.5\n1.25") + "Subtotal,10,-2.75", [2, 4], "skipped rows 3, 5"),
        (CLEAN.replace("\n1.25", "\nWind speed,angle,lift\n1.25"), [2, 4], "skipped row 3"),
        ('"Wind speed" "angle" "lift"\n"4" 0.5 0 1250.5\n"7" 1.25 10 -2.75\n', [2, 3], "column 1 has no name"),
        ("Wind speed\tangle\tlift\n1\t0.5\t0\t1250.5\n2\t1.25\t10\t-2.75\n", [2, 3], "column 1 has no name"),
        ('"";"Wind speed";"angle";"lift"\n"1";0,5;0;1250,5\n"2";1,25;10;-2,75\n', [2, 3], "column 1 has no name"),
        ('"Wind speed" angle lift\n 5.0D-1 0.000+000 1.2505D+03\n 1.25d0 1.D1 -2.75E+00\n', [2, 3], None),
        ("% Model,wing.mph\n% Nodes,2\n% Wind speed,angle,lift\n0.5,0,1250.5\n1.25,10,-2.75", [4, 5], "rows 1, 2"),
        ("Wind speed;angle;lift\n0.5;0;1250,5\n1.25;10;-2,75\n", [2, 3], None),
        (
            "Wind speed,angle,lift\n50%,0,1250.5\n125 %,10,-2.75\n",
            [2, 3],
            "'50%' in column 'Wind speed' is read as 0.5",
        ),
        ("day;Wind speed;angle;lift\n1.2.2024;0,5;0;1250,5\n13.2.2024;1,25;10;-2,75\n", [2, 3], "holds dates"),
        ("Wind speed,at,angle,lift\n0.5,9:30,0,1250.5\n1.25,10:15,10,-2.75\n", [2, 3], "holds dates"),
    ],
)
def test_a_table_as_people_save_it_gives_the_same_data(read, text, rows, warning):
    data = read(text)
    assert (data.inputs.tolist(), data.targets.tolist(), list(data.rows)) == (INPUTS, TARGETS, rows)
    assert (data.input_names, data.classes) == (("Wind speed", "angle"), None)
    assert [warning in text for text in read.warnings] == ([True] if warning else [])


def test_every_kind_of_file_gives_the_same_data(tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN))
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    np.save(tmp_path / "t.npy", frame.to_records(index=False))
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    frame.set_axis([7, 3]).to_parquet(tmp_path / "shuffled.parquet")
    frame.set_index("Wind speed").to_parquet(tmp_path / "indexed.parquet")
    others = [frame.convert_dtypes(), frame.astype(str), frame.astype(object), frame.set_index("Wind speed")]
    for source in [frame, *others, *tmp_path.iterdir()]:
        data = read_data(source, "LIFT")
        assert read_data(source, -1).target_names == ("lift",)
        assert (data.inputs.tolist(), data.targets.tolist()) == (INPUTS, TARGETS)
        assert (data.input_names, data.target_names) == (("Wind speed", "angle"), ("lift",))


def test_columns_are_picked_by_name_by_number_and_in_lists(read):
    data = read(CLEAN, "lift, ANGLE")
    assert (data.input_names, data.target_names) == (("Wind speed",), ("lift", "angle"))
    assert read(CLEAN, -1, inputs=["angle", 1]).input_names == ("angle", "Wind speed")
    assert read('a,b,"a,b"\n1,2,3\n', "a,b").targets.tolist() == [[3]]
    assert read("age,2019,2020\n1,2,3\n", "2020").input_names == ("age", "2019")


def test_without_a_header_the_first_row_is_data(read):
    data = read("3,4,cat\n5,3,dog\n", 3)
    assert (data.inputs.tolist(), data.input_names, data.named) == ([[3, 4], [5, 3]], ("x1", "x2"), False)
    assert len(read("0,1\n1,2.718\n2,7.389\n", 2).rows) == 3
    assert read("NA,2\n1,3\n", 2, inputs=1, labels=True, header=True).input_names == ("NA",)


@pytest.mark.parametrize("first", ["0,1,2", "2018,2019,2020", "400.5,411,420"])
def test_a_first_row_that_may_be_names_is_settled_by_the_caller(read, first):
    text = f"{first}\n5,6,7\n1,3,2\n"
    with pytest.raises(pn.FileFormatError, match="`header=True` or `header=False`"):
        read(text, -1)
    assert read(text, -1, header=True).input_names == tuple(first.split(",")[:2])
    assert list(read(text, -1, header=False).rows) == [1, 2, 3]


def test_numbers_are_names_where_the_columns_asked_for_or_a_word_show_it(read, tmp_path):
    assert read("2018,2019,2020\n1,2,3\n", 2020).inputs.tolist() == [[1, 2]]
    assert read("400,500,sugar\n1,2,3\n", 3).input_names == ("400", "500")
    assert read(",0,1,2\n0,.1,.2,9\n1,.2,.3,8\n", -1).inputs.tolist() == [[0.1, 0.2], [0.2, 0.3]]
    (path := tmp_path / "p.csv").write_text("500,400\n0,1\n")
    assert read_points(path, 2, ("400", "500"))[0].tolist() == [[1, 0]]
    path.write_text("2,1\n0,7\n")
    with pytest.raises(pn.FileFormatError, match="`header=True` or `header=False`"):
        read_points(path, 2, ("1", "2"))
    assert read_points(path, 2, ("1", "2"), header=True)[0].tolist() == [[7, 0]]


def test_units_are_no_names_and_comsol_names_keep_theirs(read):
    assert read("flow,head\nm3/h,m\n1,2\n3,4\n", 2).target_names == ("head",)
    data = read("% Model: a.mph\n% Nodes: 2\n% x    y    T (K) @ t=0\n0 0 293.15\n1 0 300\n", 3)
    assert (data.input_names, data.target_names, list(data.rows)) == (("x", "y"), ("T (K) @ t=0",), [4, 5])


def test_a_class_is_no_total_and_a_total_without_a_word_is_pointed_out(read):
    assert len(read("kind,x\ntotal,1\npartial,2\naverage,3\ntotal,4\naverage,5\n", "kind").rows) == 5
    read("x,lift\n1,2\n2,4\n3,5\n5,1\n11,12\n")
    assert "row 6 holds the sums" in read.warnings[0]


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        ("x\tlift\n1\t950\n2\t1.900\n", {"decimal": ","}, [950, 1900]),
        ("x\tlift\n0,5\t950\n2\t1.900\n", {}, [950, 1900]),
        ("x\tlift\n1\t1.250.000\n2\t1.900\n", {}, [1250000, 1900]),
        ("x\tlift\n0\t1\n1\t2.718\n", {}, [1, 2.718]),
        ("x,lift\n0,100\n1,36.790\n", {}, [100, 36.79]),
        ("x;lift\n0,5;0.25\n1;1.900\n", {}, [0.25, 1.9]),
    ],
)
def test_a_mark_before_three_digits_is_read_as_its_column_or_its_file_shows(read, text, options, values):
    assert read(text, **options).targets[:, 0].tolist() == values


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize("end", ["", "Total{0}1{0}2\n", "\n# done\n"])
def test_a_long_table_is_rounded_correctly_however_it_ends(read, separator, end):
    digits = np.random.default_rng(0).integers(10**17, 10**18, (150, 2))
    texts = [[f"0.{a}{b}", f"{b}e-{k}"] for k, (a, b) in enumerate(digits.tolist())]
    lines = ["kind x lift", *(f'"k{k % 3}" {a} {b}' for k, (a, b) in enumerate(texts))]
    text = "\n".join(lines).replace(" ", separator) + "\n" + end.format(separator)
    data = read(text, "kind")
    assert data.inputs.tolist() == [[float(Fraction(cell)) for cell in row] for row in texts]
    assert (data.classes, list(data.rows)) == (("k0", "k1", "k2"), list(range(2, 152)))
    with pytest.raises(pn.FileFormatError, match="row 143, column 'x'"):
        read(text.replace(texts[140][0], "nan").replace("\n", "\n\n", 1), "kind")


def test_dates_in_a_workbook_are_left_out_and_one_among_numbers_is_named(tmp_path):
    day = datetime.datetime(2024, 5, 1)
    path = workbook(tmp_path / "t.xlsx", data=[["day", "x", "y"], [day, 1, 2], [day.date(), 3, 4]])
    with pytest.warns(pn.ProvenetWarning, match="'day' holds dates"):
        assert read_data(path, "y").inputs.tolist() == [[1], [3]]
    with pytest.raises(pn.FileFormatError, match=r"row 3, column 'x': .* a date"):
        read_data(workbook(path, data=[["x", "y"], [1.4, 2], [day, 4]]), "y")


def test_matlab_files(tmp_path):
    path, x, y = tmp_path / "t.mat", np.array([[1, 2], [3, 4], [5, 7]]), np.array([0.5, 1.5, 2.5])
    for variables, target in [
        ({"X": x, "y": y}, "y"),
        ({"s": {"X": x, "y": y[:, None]}}, "y"),
        ({"A": np.c_[x, y]}, 3),
    ]:
        scipy.io.savemat(path, variables)
        data = read_data(path, target)
        assert (data.inputs.tolist(), data.targets[:, 0].tolist()) == (x.tolist(), y.tolist())
    scipy.io.savemat(path, {"X": x.T, "y": y})
    with pytest.raises(pn.FileFormatError, match="equally many rows"):
        read_data(path, "y")
    path.write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + bytes(512))
    with pytest.raises(pn.FileFormatError, match=r"v7\.3"):
        read_data(path, "y")


def test_points_leave_out_the_index_and_the_dates(tmp_path):
    (path := tmp_path / "p.csv").write_text(",day,a,b\n0,2024-01-01,1,2\n1,2024-01-02,3,4\n")
    with pytest.warns(pn.ProvenetWarning):
        assert read_points(path, 2)[0].tolist() == [[1, 2], [3, 4]]


def test_words_are_class_labels_and_numbers_are_so_on_request(read):
    data = read("x,class\n1, Class\n2,big  dog\n3,Class\n", "class")
    assert (data.classes, data.targets.tolist()) == (("Class", "big dog"), [[0], [1], [0]])
    assert read("x\ty\n1\tsize 2\n2\tcafe\u0301\n3\tcaf\u00e9\n", "y").classes == ("caf\u00e9", "size 2")
    data = read("x,y\n1,10\n2,-1\n3,2.0\n4,2\n", "y", labels=True)
    assert (data.classes, data.targets[:, 0].tolist()) == (("-1", "2", "10"), [2, 0, 1, 1])
    assert read_data(pd.DataFrame({"x": [True, False], "y": [True, False]}), "y").classes == ("False", "True")
    assert read("x,y\nTRUE,<=50K\nFALSE,>50K\n", "y").inputs.tolist() == [[1], [0]]
    assert read("x,y\n1,cat\n2,Cat\n", "y").classes == ("Cat", "cat")
    assert "different classes" in read.warnings[0]


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("x,lift\n1,2\n2,\n", {}, "row 3, column 'lift': the cell is empty"),
        ("x,lift\n1,oops\n2,3\n", {}, "row 2, column 'lift': 'oops' is not a number"),
        ("x,lift\n1,2 kN\n2,3 kN\n", {}, "'2 kN' is not a number"),
        ("x,lift\n1,$2\n2,$3\n", {}, r"'\$2' is not a number"),
        ("x,lift\nNA,NA\n1,2\n", {}, "row 2, column 'x': 'NA' is not a number but a missing value"),
        ("x,lift\n1,up\n2,NA\n", {}, "'NA' is a missing value"),
        ("x,lift\n1,0-10\n2,10-20\n", {}, "`labels=True`"),
        ("x,lift\n1,2024-01-01\n", {}, "a date"),
        ("x\tlift\n1\t950\n2\t1.900\n", {}, "may be 1.9 or 1900"),
        ("x;lift\n1;0,5\n2;1.250\n", {}, "may be 1.25 or 1250"),
        ("x;z;lift\n0,5;0.5;1.250\n", {}, "may be 1.25 or 1250"),
        ("x,lift\n1,2\n2,1e999\n", {}, "not a finite"),
        ("x,lift\n1,up\n2,\n", {}, "row 3, column 'lift': the cell is empty"),
        ("x,lift\n1,up\n2,#N/A\n", {}, "missing value"),
        ("x,lift\n1,up\n", {"labels": False}, "'up' is not a number"),
        ("x,z,lift\n1,,2\n2,NaN,3\n", {}, "row 2, column 'z': the cell is empty"),
        ("x,z,lift\n1,5%,2\n2,7,3\n", {}, "row 3, column 'z': '7' has no %"),
        ("x,,lift\n1,5,2\n", {}, "column 2 has values but no name"),
        ("x,x,lift\n1,5,2\n", {}, "several columns called 'x'"),
        ("x,Lift,LIFT\n1,5,2\n", {}, "columns 2 and 3"),
        ("x;lift\n1.250;2\n", {}, "`decimal="),
        ("x;lift\n1;1.5\n2;2,5\n", {}, "decimal point"),
        ("x,lift\n1,5,2,5\n", {}, "semicolons"),
        ("Measured lift\nx,y\n1,2\n", {}, "no column 'lift'; its header is 'x', 'y'"),
        ("x,y\n1,drag\n2,lift\n3,drag\n", {}, "no column 'lift'"),
        ("1,2\n3,4\n", {}, "no header"),
        ("lift\n1\n", {}, "no column left"),
        ("x,lift\n", {}, "no rows"),
        (CLEAN, {"inputs": "lift"}, "both an input and a target"),
        (CLEAN, {"inputs": "angle,2"}, "named twice"),
        (CLEAN, {"inputs": 4}, "columns 1 to 3"),
    ],
)
def test_a_faulty_or_ambiguous_table_names_the_cause(read, text, options, words):
    with pytest.raises(pn.ProvenetError, match=words):
        read(text, **options)


def test_numbers_in_a_workbook_are_not_read_with_the_decimal_mark_of_its_texts(tmp_path):
    path = workbook(tmp_path / "t.xlsx", data=[["x", "y"], [1.234, "2,5"], ["1,5", 7]])
    data = read_data(path, "y")
    assert (data.inputs.tolist(), data.targets.tolist()) == ([[1.234], [1.5]], [[2.5], [7]])


def test_the_sheet_with_the_columns_is_read_and_others_like_it_are_named(tmp_path):
    rows = [["Wing 2"], [], ["x", "y"], [1, 2], [], [3, 4]]
    path = workbook(tmp_path / "t.xlsx", notes=[["see the next sheet"]], first=rows, second=rows)
    with pytest.warns(pn.ProvenetWarning) as caught:
        assert list(read_data(path, "y").rows) == [4, 6]
    assert ["'first', and not 'second'" in str(w.message) or "skipped row 1" in str(w.message) for w in caught] == [
        1,
        1,
    ]
    assert read_points(workbook(path, data=[[None, 1, 2], [None, 3, 4]]), 2)[0].tolist() == [[1, 2], [3, 4]]


def test_gaps_in_workbooks_and_frames_are_reported_by_their_place(tmp_path):
    path = workbook(tmp_path / "t.xlsx", data=[["x", "y"], [1, 2], [2, "=A3*2"]])
    for source, row in ((path, 3), (pd.DataFrame({"x": [1, 2], "y": [2, None]}), 2)):
        with pytest.raises(pn.FileFormatError, match=f"row {row}, column 'y': the cell is empty"):
            read_data(source, "y")


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "npy", "csv", "mat", "csv.gz", "csv.xz", "xls"])
def test_a_damaged_file_gets_a_message(tmp_path, suffix):
    (path := tmp_path / f"t.{suffix}").write_bytes(b"PK\x03\x04\xff\xfe\0 not what it seems")
    with pytest.raises(pn.FileFormatError, match="cannot read"):
        read_data(path, "y")


@pytest.mark.parametrize(("suffix", "module"), [("xlsx", "openpyxl"), ("parquet", "pyarrow")])
def test_a_missing_extra_is_named(tmp_path, monkeypatch, suffix, module):
    (path := tmp_path / f"t.{suffix}").write_text("x")
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(pn.FileFormatError, match=r"provenet\[tables\]"):
        read_data(path, "y")


def test_tables_past_the_limits_are_refused(read, monkeypatch):
    monkeypatch.setattr("provenet.core.table.TABLE_CELLS", 5)
    with pytest.raises(pn.LimitError, match="5 cells"):
        read(CLEAN)
    monkeypatch.setattr("provenet.formats.tables.delimited.TEXT_BYTES", 20)
    with pytest.raises(pn.LimitError, match="20 bytes"):
        read(CLEAN)


@pytest.mark.parametrize("count", [3, 150])
@pytest.mark.parametrize("label", ["All", ""])
def test_a_row_of_totals_called_all_or_nothing_is_skipped(read, count, label):
    text = "name,x,lift\n" + "".join(f"r{k},{k},2.5\n" for k in range(count))
    assert len(read(f"{text}{label},{sum(range(count))},{2.5 * count}\n").rows) == count
    assert any("skipped row" in warning for warning in read.warnings)
    assert len(read(f"{text},{7 * count},1.5\n").rows) == count + 1


@pytest.mark.parametrize("separator", [";", "\t"])
def test_a_comma_that_may_group_thousands_is_refused_whatever_the_separator(read, separator):
    text = "x lift\n1 950\n2 1,900\n3 2,850\n".replace(" ", separator)
    with pytest.raises(pn.FileFormatError, match=r"may be 1900 or 1\.9"):
        read(text)
    assert read(text, decimal=".").targets[:, 0].tolist() == [950, 1900, 2850]
