"""Which reader a mesh file needs, and its failures in the user's words."""

import io
from pathlib import Path

from provenet.core.errors import FileFormatError, LimitError
from provenet.formats.meshes.abaqus import read_abaqus
from provenet.formats.meshes.others import read_with_meshio
from provenet.formats.meshes.source import Source
from provenet.formats.meshes.vtk import read_vtk
from provenet.formats.reading import reading

FILE_BYTES = 2_000_000_000

# Listed here, so that asking whether a path is a mesh need not import meshio.
_FORMATS = {
    "abaqus": ".inp", "avsucd": ".avs", "cgns": ".cgns", "dolfin": ".xml", "exodus": ".e .exo .ex2",
    "flac3d": ".f3grid", "gmsh": ".msh", "ansys": ".msh", "h5m": ".h5m", "hmf": ".hmf", "mdpa": ".mdpa", "med": ".med",
    "medit": ".mesh .meshb", "nastran": ".bdf .fem .nas", "netgen": ".vol .vol.gz", "obj": ".obj", "off": ".off",
    "permas": ".post .post.gz .dato .dato.gz", "ply": ".ply", "stl": ".stl", "su2": ".su2", "tecplot": ".dat .tec",
    "tetgen": ".ele .node", "ugrid": ".ugrid", "wkt": ".wkt", "xdmf": ".xdmf .xmf",
    "vtk": ".vtk .vtu .vtp .vti .vtr .vts .pvtu .pvtp .pvti .pvtr .pvts .pvd .vtm",
}  # fmt: skip
_OWN_READERS = {"vtk": read_vtk, "abaqus": read_abaqus}


def mesh_formats(path: Path) -> list[str]:
    """The formats that the file may have.

    >>> mesh_formats(Path("beam.MSH")), mesh_formats(Path("table.csv"))
    (['gmsh', 'ansys'], [])
    """
    name = path.name.lower()
    if name.endswith(".dat") and _is_plain_table(path):
        return []
    return [form for form, suffixes in _FORMATS.items() if name.endswith(tuple(suffixes.split()))]


def read_mesh_file(path: Path) -> Source:
    with reading(path), path.open("rb") as file:
        if (size := file.seek(0, io.SEEK_END)) > FILE_BYTES:
            raise LimitError(f"{path} has {size:,} bytes, past the limit of {FILE_BYTES:,} for a mesh")
    forms, cause = mesh_formats(path), ""
    if not forms:
        raise FileFormatError(f"cannot read {path}: its name does not end like that of a mesh, such as .vtu or .msh")
    if path.suffix.lower() in (".pvd", ".vtm"):
        raise FileFormatError(f"cannot read {path}: it is a VTK collection; give one of the files that it lists")
    for form in forms:
        try:
            return _OWN_READERS[form](path) if form in _OWN_READERS else read_with_meshio(path, form)
        except ImportError as error:
            raise FileFormatError(f"cannot read {path}: this format needs pip install {error.name}") from error
        except FileNotFoundError as error:
            raise FileFormatError(f"cannot read {path}: it needs {error.filename or 'another file'} too") from error
        except NotImplementedError as error:
            raise FileFormatError(f"cannot read {path}: it has {error}; export it as .vtu") from error
        except MemoryError:
            raise
        except Exception as error:
            if str(error) and (form == "vtk" or type(error).__name__ == "ReadError"):
                cause = cause or f" ({str(error)[:300]})"
    raise FileFormatError(
        f"cannot read {path}: it is cut short, damaged, or no {' or '.join(forms)} file that can be read{cause}"
    )


def _is_plain_table(path: Path) -> bool:
    """Tables are called .dat too, and lack Tecplot's zones."""
    try:
        with path.open("rb") as file:
            head = file.read(1 << 16).upper()
    except OSError:
        return False
    return not (b"VARIABLES" in head and b"ZONE" in head)
