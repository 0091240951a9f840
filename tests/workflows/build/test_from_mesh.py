import warnings
from fractions import Fraction
from itertools import product
from pathlib import Path

import meshio
import numpy as np
import pytest
from construct.sample_meshes import grid, worst_error

from provenet import DomainError, FileFormatError, ProvenetError, ProvenetWarning
from provenet.construct.claims.kinds import claim_of
from provenet.construct.mesh import interpolate_mesh
from provenet.formats.meshes.files import mesh_formats
from provenet.network.evaluate.by_layers import evaluate_by_layers
from provenet.report.build.mesh import plot_mesh
from provenet.workflows.build.from_mesh import build_from_mesh, is_mesh

POINTS = np.array([[0.0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]])
TRIANGLES = [("triangle", np.array([[0, 1, 2], [1, 3, 2]]))]
CUBE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]])


def square(cell_data=None, **fields):
    return meshio.Mesh(POINTS, TRIANGLES, point_data=fields, cell_data=cell_data)


def at(network, *point):
    return evaluate_by_layers(network, point).round(9).ravel().tolist()


def volume(network):
    mesh = claim_of(network).mesh
    edges = mesh.points[mesh.cells[:, 1:]] - mesh.points[mesh.cells[:, :1]]
    return np.abs(np.linalg.det(edges)).sum() / [1, 2, 6][mesh.dimension - 1]


@pytest.mark.parametrize("name", ["annulus", "beams", "box", "cylinder_stokes", "mixedtriquad", "quadratic_tri"])
def test_reference_meshes_against_barycentric_interpolation(data, name):
    path, rng = data / "meshes" / f"{name}.msh", np.random.default_rng(0)
    source = meshio.read(path, "gmsh")
    source.point_data["u"] = values = rng.uniform(-1, 1, len(source.points))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ProvenetWarning)
        network, smooth = build_from_mesh(source, None), build_from_mesh(path, "sin(x) + y*z")
    assert {"triangle6" in str(warning.message) for warning in caught} == ({True} if "quadratic" in name else set())

    d = network.inputs
    cells = next(cells for kind, cells in source.cells_dict.items() if kind.startswith("tri" if d == 2 else "tet"))
    seen = worst_error(network, source.points[:, :d], cells[:, : d + 1], values, rng, count=200, exactly=1)
    assert seen <= Fraction(network.certificate.upper) < 1e-10
    assert smooth.size <= (17 if d == 2 else 26) * len(claim_of(smooth).mesh.cells)
    assert claim_of(smooth).check() == smooth.certificate


def test_what_counts_as_a_mesh(tmp_path):
    (tmp_path / "table.dat").write_text("1 2\n3 4\n")
    assert all(map(is_mesh, [square(), "a.vtu", Path("b.MSH"), "c.vol.gz"]))
    assert not any(map(is_mesh, ["sin(x)", "a.csv", "a.svg", None, np.zeros(3), tmp_path / "table.dat"]))
    for suffix, forms in meshio.extension_to_filetypes.items():
        assert suffix == ".svg" or len(mesh_formats(Path(f"a{suffix}"))) == len(set(forms))


def test_fields_vectors_and_formulas():
    mesh = square(**{"Wind Speed": [0.0, 1, 2, 7], "v": POINTS * [2, 3, 0], "x": [4, 4, 4, 4]})
    assert at(build_from_mesh(mesh, " windspeed"), 0.75, 0.75) == [4.25]
    assert at(build_from_mesh(mesh, "x*y; 2 + z"), 0.75, 0.75) == [0.5, 2]
    network = build_from_mesh(mesh, ["V,x", "y"])
    assert (network.input_names, network.output_names) == (("x", "y"), ("v1", "v2", "v3", "x_", "f"))
    assert at(network, 0.5, 0.25) == [1, 0.75, 0, 4, 0.25]
    assert network.proof.trace["summary"][:2] == [["mesh", "2 triangles, 4 nodes"], ["target", "V; x; y"]]


@pytest.mark.parametrize(
    ("mesh", "target", "message"),
    [
        (square(u=range(4), v=range(4)), None, "`target=`: .* have 'u', 'v'"),
        (square(u=range(4)), "e", "no field 'e': .* have 'u'"),
        (square(u=range(4)), "wind speed", "no field 'wind speed': .* have 'u'"),
        (square(ab=range(4), AB=range(4)), "Ab", "could be any of the fields"),
        (square({"p": [[1, 2]]}), "P", "one value for each cell"),
        (square({"p": [[1, 2]]}), None, r"no fields \(only its cells have 'p'\)"),
        (square(u=[0, 1, np.nan, 0]), "u", "not a finite number at node 2 "),
        (square(u=list("abcd")), "u", "real numbers"),
        (square(), "log(x)", "not a finite number at nodes 0 and 2 "),
        (square(), "x +", "neither a field"),
        (meshio.Mesh(CUBE[[0, 1, 2, 7]], TRIANGLES), "x", "a surface in space"),
        (meshio.Mesh(POINTS, [("line", [[0, 1], [1, 3]])]), "x", "a curve in space"),
        (meshio.Mesh(POINTS, [("vertex", [[0]])]), "x", "holds no cells"),
        (meshio.Mesh(POINTS, [("line", [[0, 1]]), ("quad", [[0, 1, 2, 3]])]), "x", "cell 1 .* is twisted"),
        (meshio.Mesh(POINTS, [("line", [[0, 1]]), *TRIANGLES, ("quad", [[0, 1, 1, 0]])]), "x", "degenerate in cell 3 "),
        (meshio.Mesh(POINTS, [*TRIANGLES, ("quad", [[0, 1, 3, 9]])]), "x", "does not exist in cell 2 "),
        (POINTS, "x", "a path or a meshio.Mesh"),
    ],
)
def test_refusals(mesh, target, message):
    with pytest.raises(ProvenetError, match=message):
        build_from_mesh(mesh, target)


def test_constant_coordinates_are_dropped():
    upright = build_from_mesh(meshio.Mesh(POINTS[:, [0, 2, 1]] + [0, 5, 0], TRIANGLES), "x + y + 2*z")
    assert (upright.input_names, at(upright, 0.5, 0.25)) == (("x", "z"), [6])
    assert build_from_mesh(meshio.Mesh(POINTS, [("line", [[1, 3]])]), "y").input_names == ("y",)


def test_cells_that_are_lost_are_mentioned():
    points = np.vstack([POINTS, [2, 2, 0]])
    with pytest.warns(ProvenetWarning, match="line are left out"):
        build_from_mesh(meshio.Mesh(points, [*TRIANGLES, ("line", [[3, 4]])]), "x")
    with pytest.warns(ProvenetWarning, match="line3 are reduced"):
        assert at(build_from_mesh(meshio.Mesh([[0.0], [2], [1]], [("line3", [[0, 1, 2]])]), "x^2"), 1) == [2]
    with pytest.warns(ProvenetWarning, match="line3 are reduced"):
        assert at(build_from_mesh(meshio.Mesh([[0.0], [1], [2]], [("line3", [[0, 1, 2]])]), "x^2"), 1) == [2]


@pytest.mark.parametrize("turn", range(4))
def test_quads_and_polygons_that_are_not_convex(turn):
    dart = meshio.Mesh([[0.0, 0], [2, 1], [4, 0], [2, 3]], [("quad", [np.roll(range(4), turn)])])
    assert volume(build_from_mesh(dart, "x*y")) == pytest.approx(4)
    outline = [[0.0, 0], [1, 0], [3, 0], [3, 2], [2, 2], [2, 1], [1, 1], [1, 2], [0, 2], [0, 1]]
    horseshoe = meshio.Mesh(outline, [("polygon", [np.roll(range(10), turn)[:: (-1) ** turn]])])
    assert volume(build_from_mesh(horseshoe, "x*y")) == pytest.approx(5)


@pytest.mark.parametrize("shared", [True, False])
def test_solids_of_all_kinds_are_split_to_fit_each_other(shared):
    rng = np.random.default_rng(0)
    parts = [
        ("hexahedron", [range(8)]),
        ("hexahedron", [[1, 5, 6, 2, 0, 4, 7, 3]]),
        ("wedge", [[0, 1, 2, 4, 5, 6], [0, 2, 3, 4, 6, 7]]),
        ("hexahedron", [[0, 1, 2, 2, 4, 5, 6, 6], [0, 2, 3, 3, 4, 6, 7, 7]]),
        ("hexahedron", [range(8)]),
        ("pyramid", [[0, 1, 2, 3, 6], [0, 1, 5, 4, 6], [0, 3, 7, 4, 6]]),
    ]
    # Cubes in a row along y, with the pyramids last, so that only quadrilaterals meet.
    points = np.vstack([CUBE + np.array([0, k, 0]) for k in range(len(parts))]).astype(float)
    cells = [(kind, np.array(nodes) + 8 * k) for k, (kind, nodes) in enumerate(parts)]
    if shared:
        points, merged = np.unique(points, axis=0, return_inverse=True)
        cells = [(kind, merged.ravel()[nodes]) for kind, nodes in cells]
    else:
        points += 1e-15 * rng.normal(size=points.shape)
    network = build_from_mesh(meshio.Mesh(points, cells), "sin(3*x*y*z + x*z)")
    assert volume(network) == pytest.approx(6)
    assert network.certificate.upper < 1e-10


def test_hexahedra_that_close_up_at_the_poles_of_a_sphere():
    radius, around, down = (grid(1, 6, 4)[0] * [1, 2 * np.pi, np.pi] + [1, 0, 0]).T
    points = (radius * [np.sin(down) * np.cos(around), np.sin(down) * np.sin(around), np.cos(down)]).T
    cells = [(CUBE + corner) @ [35, 5, 1] for corner in product(range(1), range(6), range(4))]
    network = build_from_mesh(meshio.Mesh(points, [("hexahedron", cells)]), "x*y + z")
    assert network.certificate.upper < 1e-10
    assert at(network, 0, 0, -1.5) == [-1.5]


def test_a_block_of_warped_hexahedra():
    rng = np.random.default_rng(0)
    points = grid(3, 3, 3)[0] + rng.uniform(-0.04, 0.04, (64, 3))
    cells = [(CUBE + corner) @ [16, 4, 1] for corner in product(range(3), repeat=3)]
    network = build_from_mesh(meshio.Mesh(points, [("hexahedron", cells)], {"u": rng.random(64)}), None)
    assert network.proof.trace["summary"][0] == ["mesh", "162 tetrahedra, 64 nodes, from 27 cells"]
    assert network.certificate.approximation == 0


@pytest.mark.parametrize(
    ("suffix", "form"),
    [
        *((f".{form}", form) for form in ("ply", "off", "mdpa", "wkt")),
        *((".msh", "gmsh"), (".msh", "ansys"), (".tec", "tecplot"), (".vol", "netgen")),
    ],
)
def test_a_file_that_was_cut_short_gives_one_error_and_prints_nothing(tmp_path, capfd, suffix, form):
    path = tmp_path / f"mesh{suffix}"
    meshio.write(path, square(), form)
    whole, content = build_from_mesh(path, "x*y"), path.read_bytes()
    capfd.readouterr()
    refused = 0
    for length in range(0, len(content), 1 + len(content) // 100):
        path.write_bytes(content[:length])
        try:
            assert build_from_mesh(path, "x*y") == whole
        except ProvenetError:
            refused += 1
    assert refused > 30
    assert tuple(capfd.readouterr()) == ("", "")


def test_missing_files(tmp_path):
    with pytest.raises(FileFormatError, match="no such file"):
        build_from_mesh(tmp_path / "absent.vtu", "u")
    (tmp_path / "half.node").write_text("# nothing yet\n")
    with pytest.raises(FileFormatError, match="cut short"):
        build_from_mesh(tmp_path / "half.node", "x")


@pytest.mark.parametrize("dimension", [1, 2, 3, 4])
def test_plots(tmp_path, dimension):
    points, cells = grid(*[2 if dimension < 4 else 1] * dimension)
    plot_mesh(claim_of(interpolate_mesh(points, cells, np.cos(points[:, :2]))), tmp_path / "mesh.svg")
    assert "Proved error" in (tmp_path / "mesh.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("target", ["sqrt(x - 0.5)", "(x - 0.5)^log2(4)", "asin(2*x)"])
def test_a_formula_is_never_clamped_at_a_node(target):
    with pytest.raises(DomainError):
        build_from_mesh(square(), target)
