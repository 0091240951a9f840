"""Valid files of which meshio or VTK alone returns another mesh or another field."""

import base64
import zlib

import meshio
import numpy as np
import pytest

from provenet import FileFormatError, ProvenetWarning
from provenet.formats.meshes.files import read_mesh_file
from provenet.workflows.build.from_mesh import build_from_mesh

POINTS = np.array([[0.0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]])
TRIANGLES = [("triangle", np.array([[0, 1, 2], [1, 3, 2]]))]
NODES = "30 0 0 0\n10 1 0 0\n20 0 1 0\n"
GMSH = {
    "2.2": f"$Nodes\n3\n{NODES}$EndNodes\n$Elements\n1\n1 2 2 0 1 30 10 20\n$EndElements\n",
    "4.0": f"$Nodes\n1 3\n1 2 0 3\n{NODES}$EndNodes\n$Elements\n1 1\n1 2 2 1\n1 30 10 20\n$EndElements\n",
    "4.1": "$Nodes\n2 3 10 30\n0 1 0 1\n30\n0 0 0\n2 1 0 2\n10\n20\n1 0 0\n0 1 0\n$EndNodes\n"
    "$Elements\n1 1 1 1\n2 1 2 1\n1 30 10 20\n$EndElements\n",
}


def read(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_mesh_file(tmp_path / name)


def gmsh(version, *steps):
    fields = (f'$NodeData\n1\n"u"\n1\n0.0\n3\n{k}\n1\n3\n{rows}$EndNodeData\n' for k, rows in enumerate(steps))
    return f"$MeshFormat\n{version} 0 8\n$EndMeshFormat\n{GMSH[version]}{''.join(fields)}"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("version", GMSH)
def test_gmsh_fields_follow_the_node_numbers(tmp_path, version, newline):
    mesh = read(tmp_path, "a.msh", gmsh(version, "20 2\n30 0\n10 1\n").replace("\n", newline))
    assert np.array_equal(mesh.point_data["u"], mesh.points @ [1, 2, 0])
    with pytest.raises(FileFormatError):
        read(tmp_path, "a.msh", gmsh(version, "20 2\n20 0\n10 1\n"))


def test_binary_gmsh_fields_follow_nodes_that_are_grouped_by_entity(tmp_path):
    fields = {"v": POINTS + 1, "gmsh:dim_tags": np.array([[2, 1], [0, 1], [2, 1], [0, 2]])}
    tags = {"gmsh:geometrical": [[1, 1]], "gmsh:physical": [[1, 1]]}
    meshio.write(tmp_path / "a.msh", meshio.Mesh(POINTS, TRIANGLES, fields, tags), "gmsh", binary=True)
    mesh = read_mesh_file(tmp_path / "a.msh")
    assert not np.array_equal(mesh.points, POINTS)
    assert np.array_equal(mesh.point_data["v"], mesh.points + 1)


def test_the_last_time_step_is_used_with_a_warning(tmp_path):
    with pytest.warns(ProvenetWarning, match="2 steps of 'u'; the last"):
        mesh = read(tmp_path, "a.msh", gmsh("2.2", "10 7\n20 7\n30 7\n", "10 1\n20 2\n30 0\n"))
    assert mesh.point_data["u"].tolist() == [0, 1, 2]


def vtu(pieces, encoding, compressed):
    """Each piece is the square, moved along x, with eight fields: field k is x + 10 k."""
    appended, text = b"", ""

    def array(values, attributes):
        nonlocal appended
        body = values.tobytes()
        packed = zlib.compress(body) if compressed else body
        header = np.array([1, len(body), len(body), len(packed)] if compressed else [len(body)], "<u4").tobytes()
        encoded = base64.b64encode(header) + base64.b64encode(packed)
        start = f'<DataArray type="{values.dtype.name.title()}" {attributes}'
        if encoding == "inline":
            return f'{start} format="binary">{encoded.decode()}</DataArray>'
        offset = len(appended)
        appended += header + packed if encoding == "raw" else encoded
        return f'{start} format="appended" offset="{offset}"/>'

    for shift in range(pieces):
        points = POINTS + np.array([shift, 0, 0])
        fields = "".join(array(points[:, 0] + 10 * k, f'Name="f{k}"') for k in range(8))
        nodes = array(points, 'NumberOfComponents="3"')
        lists = {"connectivity": TRIANGLES[0][1], "offsets": np.array([3, 6]), "types": np.array([5, 5])}
        cells = "".join(array(values, f'Name="{name}"') for name, values in lists.items())
        text += f'<Piece NumberOfPoints="4" NumberOfCells="2"><PointData>{fields}</PointData>'
        text += f"<Points>{nodes}</Points><Cells>{cells}</Cells></Piece>"
    compressor = ' compressor="vtkZLibDataCompressor"' * compressed
    head = f'<VTKFile type="UnstructuredGrid" version="0.1" byte_order="LittleEndian"{compressor}>'
    tail = b'<AppendedData encoding="%b">\n_%b\n</AppendedData>' % (encoding.encode(), appended) if appended else b""
    return f"{head}<UnstructuredGrid>{text}</UnstructuredGrid>".encode() + tail + b"</VTKFile>"


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize(("pieces", "encoding"), [(3, "inline"), (1, "raw"), (3, "raw"), (3, "base64")])
def test_vtu_keeps_every_piece_and_tells_its_fields_apart(tmp_path, pieces, encoding, compressed):
    content = vtu(pieces, encoding, compressed)
    mesh = read(tmp_path, "a.vtu", content)
    assert np.array_equal(mesh.cells[0].data, np.vstack([TRIANGLES[0][1] + 4 * k for k in range(pieces)]))
    for k in range(8):
        assert np.array_equal(mesh.point_data[f"f{k}"], mesh.points[:, 0] + 10 * k)
    with pytest.raises(FileFormatError, match="cut short"):
        read(tmp_path, "a.vtu", content[:-40])


def test_a_grid_in_the_present_version_of_legacy_vtk(tmp_path):
    head = "# vtk DataFile Version 5.1\nvtk output\nASCII\nDATASET STRUCTURED_POINTS\n"
    body = "DIMENSIONS 2 2 1\nSPACING 1 1 1\nORIGIN 0 0 0\nPOINT_DATA 4\nFIELD FieldData 1\nu 1 4 double\n0 1 2 3\n"
    mesh = read(tmp_path, "a.vtk", head + body)
    assert np.array_equal(mesh.point_data["u"], mesh.points @ [1, 2, 0])


PART = "*Node\n1, 0, 0\n2, 1, 0\n3, 0, 1\n*Element, type=CPS3\n1, 1, 2, 3\n"
ZONE = "ZONE N=3, E=1, F=FEPOINT, ET=TRIANGLE\n0 0\n1 0\n0 1\n1 2 3\n"
KRATOS = "Begin Nodes\n{} 0 0 0\n{} 1 0 0\n3 0 1 0\nEnd Nodes\nBegin Elements Triangle2D3\n1 0 1 2 3\nEnd Elements\n"
BULK = "BEGIN BULK\nCORD2C,7\nGRID,1,,0.,0.,0.\nGRID,2,{},1.,0.,0.\nGRID,3,,0.,1.,0.\nCTRIA3,1,1,1,2,3\nENDDATA\n"


@pytest.mark.parametrize(
    ("name", "good", "bad", "message"),
    [
        ("a.inp", PART + "*Node Output\nU\n", PART + PART, r"several \*NODE"),
        ("a.inp", PART + "*Instance, name=a\n** note\n*End Instance\n", PART + "*Instance, name=a\n5, 0, 0\n", "moved"),
        ("a.inp", PART, PART + "*Elgen\n1, 2, 1\n", "generated"),
        ("a.inp", PART, PART.replace("CPS3", "SPRINGA"), "type SPRINGA"),
        ("a.tec", f"VARIABLES = X, Y\n{ZONE}", f"VARIABLES = X, Y\n{ZONE}{ZONE}", "several zones"),
        ("a.mdpa", KRATOS.format(1, 2), KRATOS.format(2, 1), "not numbered"),
        ("a.bdf", BULK.format(""), BULK.format(7), "coordinate system"),
        ("a.bdf", BULK.format(""), "BEGIN BULK\n", "cut short"),
    ],
)
def test_what_meshio_would_pass_over_is_refused(tmp_path, name, good, bad, message):
    assert read(tmp_path, name, good).cells[0].data.tolist() == [[0, 1, 2]]
    with pytest.raises(FileFormatError, match=message):
        read(tmp_path, name, bad)


@pytest.mark.parametrize(
    ("kind", "row"),
    [
        *((kind, [1, 2, 3]) for kind in ("B22", "b32", "B32H", "PIPE32", "T2D3", "T3D3", "DC1D3")),
        *((kind, [1, 3]) for kind in ("B21", "B23", "B31", "B33", "T3D2")),
        ("B31", [1, 3, 99]),
        ("B32", [1, 2, 3, 99]),
    ],
)
@pytest.mark.filterwarnings("ignore::provenet.ProvenetWarning")
def test_abaqus_beams_keep_their_length(tmp_path, kind, row):
    nodes = "".join(f"{k + 1}, {k / 2}\n" for k in range(25)) + "99, 0, 1\n"
    rows = [", ".join(map(str, [k + 1, *(n + 2 * k * (n < 99) for n in row)])) for k in range(12)]
    (tmp_path / "a.inp").write_text(f"*NODE\n{nodes}*ELEMENT, TYPE={kind}\n" + "\n".join(rows))
    network = build_from_mesh(tmp_path / "a.inp", "x^2")
    assert network.proof.trace["summary"][0] == ["mesh", "12 segments, 13 nodes"]
    assert (network.certificate.domain.lower, network.certificate.domain.upper) == ((0,), (12,))


def test_an_abaqus_deck_with_comments_continued_lines_and_included_files(tmp_path):
    (tmp_path / "nodes.inp").write_text("1, 0., 0.\n2, 1.D0,\n\n3, , 1.\n")
    (tmp_path / "more.inp").write_text("*NODE, NSET=top\n7, 1, 1")
    elements = "*Element, elset=all, type=CPE3H\n1, 1, 2, 3\n** Stahlträger\n2, 2,\n 7, 3\n"
    deck = f"*Heading\n*Node, input=nodes.inp\n*INCLUDE, INPUT=more.inp\n{elements}*Element Output\nS\n"
    mesh = read(tmp_path, "a.inp", deck.replace("\n", "\r\n").encode("latin-1"))
    assert np.array_equal(mesh.points, POINTS)
    assert np.array_equal(mesh.cells[0].data, TRIANGLES[0][1])
    with pytest.raises(FileFormatError, match=r"needs .*absent\.inp"):
        read(tmp_path, "a.inp", "*Include, input=absent.inp\n")


@pytest.mark.parametrize(("kind", "corners"), [("triangle6", 3), ("quad9", 4), ("tetra10", 4)])
def test_permas_cells_come_back_with_their_corners_first(tmp_path, kind, corners):
    nodes = np.arange(int(kind.lstrip("trianglequd")))
    meshio.write(tmp_path / "a.post", meshio.Mesh(np.zeros((len(nodes), 3)), [(kind, [nodes])]))
    assert read_mesh_file(tmp_path / "a.post").cells[0].data[0, :corners].tolist() == list(range(corners))


def test_permas_cells_of_unknown_order_are_refused(tmp_path):
    meshio.write(tmp_path / "a.post", meshio.Mesh(np.zeros((8, 3)), [("quad8", [np.arange(8)])]))
    with pytest.raises(FileFormatError, match="type quad8"):
        read_mesh_file(tmp_path / "a.post")


@pytest.mark.parametrize("suffix", ["stl", "obj", "off", "post", "mdpa", "tec", "avs", "bdf"])
def test_text_meshes_with_blank_lines_and_windows_line_ends(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    meshio.write(path, meshio.Mesh(POINTS * 0.1, TRIANGLES))
    mesh = read(tmp_path, path.name, "\ufeff" + path.read_text().replace("\n", " \r\n\r\n"))
    assert np.array_equal(mesh.points[mesh.cells[0].data], POINTS[TRIANGLES[0][1]] * 0.1)


def test_a_text_stl_that_ends_between_two_facets_is_refused(tmp_path):
    meshio.write(tmp_path / "a.stl", meshio.Mesh(POINTS, TRIANGLES))
    with pytest.raises(FileFormatError, match="cut short"):
        read(tmp_path, "a.stl", (tmp_path / "a.stl").read_text().split("endfacet")[0] + "endfacet\n")


@pytest.mark.parametrize("storage", ["XML", "HDF"])
def test_an_xdmf_time_series_gives_its_last_step(tmp_path, monkeypatch, storage):
    monkeypatch.chdir(tmp_path)
    with meshio.xdmf.TimeSeriesWriter("a.xdmf", data_format=storage) as writer:
        writer.write_points_cells(POINTS, TRIANGLES)
        for time in (0.5, 1.5):
            writer.write_data(time, point_data={"u": time * POINTS[:, 0]})
    with pytest.warns(ProvenetWarning, match=r"2 time steps; the last, at 1\.5"):
        assert read_mesh_file(tmp_path / "a.xdmf").point_data["u"].tolist() == [0, 1.5, 0, 1.5]
