import io

import numpy as np
import pandas as pd
import pytest
import scipy.io

import provenet as pn
from provenet.formats.tables.read import read_data

pytestmark = pytest.mark.filterwarnings("ignore::provenet.ProvenetWarning")

MAP = ",0.25,0.5,1.5\n1000,10,20,40\n2000,12,25,48\n3000,11,24,45.5\n"
POINTS = [[speed, load] for speed in (1000, 2000, 3000) for load in (0.25, 0.5, 1.5)]
VALUES = [10, 20, 40, 12, 25, 48, 11, 24, 45.5]


@pytest.fixture
def read(tmp_path):
    def call(text, target=None, **options):
        (tmp_path / "map.csv").write_text(text)
        return read_data(tmp_path / "map.csv", target, **options)

    return call


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("rpm\\load" + MAP, ("rpm", "load")),
        ("n (1/min) / load" + MAP, ("n (1/min)", "load")),
        ("Torque of engine 2\n\nrpm" + MAP.replace(",", ";").replace(".", ","), ("rpm", "x2")),
        (MAP, ("x1", "x2")),
        (MAP.replace(",", "\t"), ("x1", "x2")),
        (MAP.replace(",", "  "), ("x1", "x2")),
        ("0" + MAP, ("x1", "x2")),
    ],
)
def test_a_map_is_a_function_of_its_two_axes(read, text, names):
    data = read(text)
    assert (data.inputs.tolist(), data.targets[:, 0].tolist(), data.input_names) == (POINTS, VALUES, names)


def test_a_map_in_any_kind_of_file(tmp_path):
    frame = pd.read_csv(io.StringIO(MAP), index_col=0).rename(columns=float)
    frame.to_excel(tmp_path / "map.xlsx", startrow=2, startcol=1)
    np.save(tmp_path / "map.npy", np.loadtxt(io.StringIO("0" + MAP), delimiter=","))
    for source in (frame.rename_axis("rpm"), *tmp_path.iterdir()):
        data = read_data(source, None)
        assert (data.inputs.tolist(), data.targets[:, 0].tolist()) == (POINTS, VALUES)


def test_a_map_in_matlab_has_two_axes_or_comes_from_meshgrid(tmp_path):
    speed, load = np.array([1000, 2000]), np.array([0.25, 0.5, 1.5])
    torque = np.reshape(VALUES[:6], (2, 3))
    for axes in ((speed, load), np.meshgrid(speed, load, indexing="ij")):
        scipy.io.savemat(tmp_path / "map.mat", {"speed": axes[0], "load": axes[1], "torque": torque})
        data = read_data(tmp_path / "map.mat", "torque")
        assert (data.inputs.tolist(), data.targets[:, 0].tolist()) == (POINTS[:6], VALUES[:6])


def test_a_built_map_interpolates_its_cells(tmp_path):
    (path := tmp_path / "map.csv").write_text("rpm\\load" + MAP)
    np.testing.assert_allclose(pn.build(path).network([[1500, 0.5], [3000, 1]]), [[22.5], [34.75]], rtol=1e-12)


def test_a_target_names_the_values_unless_it_is_a_column(read):
    data = read("rpm\\load" + MAP, "torque", inputs="load,rpm")
    assert (data.target_names, data.inputs[:, ::-1].tolist()) == (("torque",), POINTS)
    assert read("rpm" + MAP, "1.5").input_names == ("rpm", "0.25", "0.5")
    assert read("0" + MAP, -1, header=False).inputs.shape == (4, 3)


@pytest.mark.parametrize(
    ("text", "target", "words"),
    [
        ("0" + MAP, -1, "may be a look-up map.*`header=False`"),
        (MAP, -1, "may be a look-up map.*`header=True`"),
        ("sugar" + MAP, "sugr", "no column 'sugr'"),
        (MAP.replace(",25,", ",,"), None, "row 3, column '0.5': the cell is empty"),
        ("a\\b" + MAP.replace("2000", "2OOO"), None, "row 3, .*'2OOO' is not a number"),
        (",0,1,2\n0,5,3,1\n1,2,2,7\n", None, "`target="),
        ("1,2,3\n2,5,4\n3,1,1\n", None, "`target="),
    ],
)
def test_a_doubtful_or_faulty_map_names_the_cause(read, text, target, words):
    with pytest.raises(pn.ProvenetError, match=words):
        read(text, target)
