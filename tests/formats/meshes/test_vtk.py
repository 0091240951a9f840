"""Files as VTK's own writers save them."""

import numpy as np
import pytest
from vtkmodules import vtkCommonDataModel as model
from vtkmodules import vtkIOXML as xml
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkPoints, vtkStringArray
from vtkmodules.vtkIOLegacy import vtkDataSetWriter

from provenet import FileFormatError, ProvenetError, ProvenetWarning
from provenet.formats.meshes.domain import domain_of
from provenet.formats.meshes.files import read_mesh_file
from provenet.workflows.build.from_mesh import build_from_mesh

X, Y = np.arange(3) * 0.1, np.arange(2) * 0.3
POINTS = np.array([[x, y, 0] for y in Y for x in X])
AREA = 0.2 * 0.3


def placed(data, cells=()):
    data.SetPoints(vtkPoints())
    data.GetPoints().SetData(numpy_to_vtk(POINTS, deep=True))
    if cells:
        data.Allocate(len(cells))
    for kind, nodes in cells:
        data.InsertNextCell(kind, len(nodes), nodes)
    return data


def plate(suffix):
    if suffix == "vtu":
        return placed(model.vtkUnstructuredGrid(), [(model.VTK_PIXEL, [0, 1, 3, 4]), (model.VTK_QUAD, [1, 2, 5, 4])])
    if suffix == "vtp":
        return placed(model.vtkPolyData(), [(model.VTK_TRIANGLE_STRIP, [0, 3, 1, 4, 2, 5, 5])])
    data = {"vti": model.vtkImageData, "vtr": model.vtkRectilinearGrid, "vts": model.vtkStructuredGrid}[suffix]()
    data.SetDimensions(3, 2, 1)
    if suffix == "vti":
        data.SetSpacing(0.1, 0.3, 1)
    if suffix == "vtr":
        for axis, values in zip("XYZ", (X, Y, np.zeros(1)), strict=True):
            getattr(data, f"Set{axis}Coordinates")(numpy_to_vtk(values, deep=True))
    return placed(data) if suffix == "vts" else data


def add(fields, name, values):
    array = numpy_to_vtk(values, deep=True)
    array.SetName(name)
    fields.AddArray(array)


def write(path, data):
    """With the field u = x + 2y, and in XML with LZ4."""
    add(data.GetPointData(), "u", np.array([data.GetPoint(k) for k in range(data.GetNumberOfPoints())]) @ [1, 2, 0])
    writer = vtkDataSetWriter() if path.suffix == ".vtk" else xml.vtkXMLDataSetWriter()
    if path.suffix != ".vtk":
        writer.SetCompressorTypeToLZ4()
    writer.SetInputData(data)
    writer.SetFileName(str(path))
    writer.Write()
    return path


def area(mesh):
    domain = domain_of(mesh, "the mesh")
    corners = domain.points[:, domain.axes][domain.cells]
    return np.abs(np.linalg.det(corners[:, 1:] - corners[:, :1])).sum() / 2


@pytest.mark.parametrize("suffix", ["vtu", "vtp", "vti", "vtr", "vts"])
def test_every_kind_of_data_set_keeps_its_digits(tmp_path, suffix):
    mesh = read_mesh_file(write(tmp_path / f"plate ü.{suffix}", plate(suffix)))
    assert np.array_equal(mesh.points, POINTS)
    assert np.array_equal(mesh.point_data["u"], POINTS @ [1, 2, 0])
    assert area(mesh) == pytest.approx(AREA)


def test_voxels_and_a_text_field(tmp_path):
    image, labels = model.vtkImageData(), vtkStringArray()
    image.SetDimensions(2, 2, 2)
    labels.SetName("label")
    for letter in "abcdefgh":
        labels.InsertNextValue(letter)
    image.GetPointData().AddArray(labels)
    network = build_from_mesh(write(tmp_path / "a.vti", image), None)
    assert network([[0.25, 0.5, 0.75]]).item() == pytest.approx(1.25)
    with pytest.raises(ProvenetError, match=r"'label' .* does not hold real numbers"):
        build_from_mesh(tmp_path / "a.vti", "label")


def test_curved_cells_and_unknown_ones(tmp_path):
    curved = placed(model.vtkUnstructuredGrid(), [(model.VTK_QUADRATIC_LINEAR_QUAD, [0, 2, 5, 3, 1, 4])])
    with pytest.warns(ProvenetWarning, match="quad6 are reduced"):
        assert area(read_mesh_file(write(tmp_path / "a.vtu", curved))) == pytest.approx(AREA)
    polygon = placed(model.vtkUnstructuredGrid(), [(model.VTK_QUADRATIC_POLYGON, [0, 2, 5, 1, 4, 3])])
    with pytest.raises(FileFormatError, match="'quadraticpolygon' cannot be read"):
        area(read_mesh_file(write(tmp_path / "a.vtu", polygon)))


@pytest.mark.parametrize("blanked", ["BlankCell", "BlankPoint"])
def test_blanked_cells_are_no_part_of_the_domain(tmp_path, blanked):
    grid = plate("vts")
    getattr(grid, blanked)(0)
    assert area(read_mesh_file(write(tmp_path / "a.vts", grid))) == pytest.approx(AREA / 2)


def test_pieces_form_one_mesh_without_their_ghosts(tmp_path):
    for k in range(2):
        piece = plate("vtu")
        add(piece.GetCellData(), "vtkGhostType", np.array([k, 1 - k], np.uint8))
        write(tmp_path / f"{k}.vtu", piece)
    (tmp_path / "a.pvtu").write_text(
        '<VTKFile type="PUnstructuredGrid" version="1.0"><PUnstructuredGrid GhostLevel="1">'
        '<PPointData><PDataArray type="Float64" Name="u"/></PPointData>'
        '<PCellData><PDataArray type="UInt8" Name="vtkGhostType"/></PCellData>'
        '<PPoints><PDataArray type="Float64" NumberOfComponents="3"/></PPoints>'
        '<Piece Source="0.vtu"/><Piece Source="1.vtu"/></PUnstructuredGrid></VTKFile>'
    )
    mesh = read_mesh_file(tmp_path / "a.pvtu")
    assert area(mesh) == pytest.approx(AREA)
    assert np.array_equal(mesh.point_data["u"], mesh.points @ [1, 2, 0])
    (tmp_path / "1.vtu").write_text((tmp_path / "1.vtu").read_text().replace('Name="u"', 'Name="v"'))
    with pytest.raises(FileFormatError, match="damaged"):
        read_mesh_file(tmp_path / "a.pvtu")
    (tmp_path / "1.vtu").unlink()
    with pytest.raises(FileFormatError, match=r"needs .*1\.vtu too"):
        read_mesh_file(tmp_path / "a.pvtu")


def test_every_field_of_a_legacy_file_is_read(tmp_path):
    fields = "".join(f"SCALARS {name} double\nLOOKUP_TABLE default\n1 2 3 4 5 6\n" for name in "ab")
    text = write(tmp_path / "a.vtk", plate("vtp")).read_text()
    (tmp_path / "a.vtk").write_text(text[: text.index("FIELD")] + fields)
    assert list(read_mesh_file(tmp_path / "a.vtk").point_data) == ["a", "b"]


@pytest.mark.parametrize("end", ["CONNECTIVITY", "CELL_TYPES 2\n8", "u 1 6 double\n0 0.1"])
def test_a_legacy_file_that_was_cut_short_gives_one_error_and_prints_nothing(tmp_path, capfd, end):
    text = write(tmp_path / "a.vtk", plate("vtu")).read_text()
    (tmp_path / "a.vtk").write_text(text[: text.index(end) + len(end)])
    with pytest.raises(FileFormatError, match="cut short"):
        read_mesh_file(tmp_path / "a.vtk")
    assert tuple(capfd.readouterr()) == ("", "")


def test_without_the_extra_the_message_says_what_to_install(tmp_path, monkeypatch):
    path = write(tmp_path / "a.vtu", plate("vtu"))
    (tmp_path / "vtkmodules.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(FileFormatError, match="pip install --upgrade vtk"):
        read_mesh_file(path)
