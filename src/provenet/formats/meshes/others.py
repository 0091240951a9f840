"""The formats that meshio reads, kept from hanging and from returning another mesh than the file's."""

import io
import re
import warnings
from codecs import BOM_UTF8
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from provenet.core.warn import warn
from provenet.formats.meshes.gmsh import align_fields
from provenet.formats.meshes.source import Source, from_meshio

# These readers trip on a blank line, or wait for ever for the next one in a file that was cut short.
_FRAGILE = dict.fromkeys(("ansys", "mdpa", "ply"), "bytes")
_FRAGILE |= dict.fromkeys(("avsucd", "nastran", "obj", "off", "permas", "su2", "tecplot"), "text")
_EMPTY_READS = 100
# PERMAS goes round a cell, and meshio expects the corners first. Only its writer knows that, and only of these.
_PERMAS_CORNERS = {"triangle6": [0, 2, 4], "tetra10": [0, 2, 4, 9], "quad9": [0, 2, 8, 6], "line3": [0, 2]}


def read_with_meshio(path: Path, form: str) -> Source:
    content, printed = path.read_bytes(), io.StringIO()
    remarks: list[str] = []
    if part := _passed_over(content, form):
        raise NotImplementedError(part)
    with redirect_stdout(printed), redirect_stderr(printed), warnings.catch_warnings(action="ignore"):
        mesh = _read(path, content, form, remarks)
        remarks += align_fields(mesh, content) if form == "gmsh" else []
    if said := " ".join(printed.getvalue().replace("Warning:", "").split()):
        remarks.append(f"makes meshio say: {said[:300]}")
    faces = re.search(rb"\nelement face (\d+)", content) if form == "ply" else None
    if "not closed" in said or (faces and int(faces[1]) > sum(map(len, mesh.cells))):
        raise EOFError
    for block in mesh.cells if form == "permas" else ():
        if corners := _PERMAS_CORNERS.get(block.type):
            block.data = np.hstack([block.data[:, corners], np.delete(block.data, corners, axis=1)])
        elif block.type[-1].isdigit():
            raise NotImplementedError(f"cells of type {block.type}, whose nodes its writers order in different ways")
    for remark in remarks:
        warn(f"{path} {remark}")
    return from_meshio(mesh)


def _read(path: Path, content: bytes, form: str, remarks: list[str]) -> Any:
    import meshio

    if _would_hang(path, content, form):
        raise EOFError
    if form == "xdmf" and b"Temporal" in content:
        return _last_step(path, remarks)
    if form == "stl" and re.match(rb"(?i)\W*solid[^\n]*\s+facet\s+normal", content):
        return _text_stl(content)
    if form not in _FRAGILE:
        return getattr(meshio, form).read(str(path))
    with TemporaryFile() as copy:
        if form not in ("ansys", "ply"):
            content = re.sub(rb"\s*\n", b"\n", content.removeprefix(BOM_UTF8)).lstrip()
        copy.write(content)
        copy.seek(0)
        file = io.BufferedReader(_Finite(copy.fileno(), closefd=False))
        return getattr(meshio, form).read(io.TextIOWrapper(file, "utf-8") if _FRAGILE[form] == "text" else file)


def _last_step(path: Path, remarks: list[str]) -> Any:
    import meshio

    with meshio.xdmf.TimeSeriesReader(path) as series:
        kinds = [grid.get("GridType", "Uniform") for grid in series.domain]
        if len(set(kinds)) < len(kinds):
            raise NotImplementedError("several time series or meshes")
        # The mesh may change from step to step.
        series.mesh_grid = [series.mesh_grid, *(s for s in series.collection if s.find("Geometry") is not None)][-1]
        points, cells = series.read_points_cells()
        time, on_nodes, on_cells = series.read_data(series.num_steps - 1)
    if series.num_steps > 1:
        remarks.append(f"has {series.num_steps:,} time steps; the last, at {time}, is used")
    return meshio.Mesh(points, cells, on_nodes, on_cells)


def _text_stl(content: bytes) -> Any:
    import meshio

    if not re.search(rb"(?i)endsolid[^\n]*\s*$", content[-1000:]):
        raise EOFError
    corners = np.array(re.findall(rb"(?i)[\r\n][ \t]*vertex\s+(\S+)\s+(\S+)\s+(\S+)", content), float)
    points, nodes = np.unique(corners, axis=0, return_inverse=True)
    return meshio.Mesh(points, [("triangle", nodes.reshape(-1, 3))])


def _passed_over(content: bytes, form: str) -> str | None:
    """What the file has that meshio would ignore in silence."""
    if form == "tecplot" and len(re.findall(rb"(?im)^[ \t]*zone\b", content)) > 1:
        return "several zones"
    if form == "mdpa":
        sections = re.findall(rb"(?s)Begin Nodes[^\n]*\n(.*?)End Nodes", content)
        numbers = re.findall(rb"(?m)^[ \t]*(\d+)", b"".join(sections))
        if len(sections) > 1 or any(int(number) != place for place, number in enumerate(numbers, 1)):
            return "nodes that are not numbered 1, 2, 3 and so on in one section"
    if form == "nastran":
        systems = {_nastran_field(line, 1) for line in re.findall(rb"(?m)^CORD[12][RCS].*", content)}
        if any(_nastran_field(line, 2) in systems for line in re.findall(rb"(?m)^(?:GRID|GRDSET).*", content)):
            return "nodes in another coordinate system"
    return None


def _nastran_field(line: bytes, index: int) -> bytes:
    if b"," in line:
        return b"".join(line.split(b",")[index : index + 1]).strip()
    width = 16 if b"*" in line[:8] else 8
    return line[8 + width * (index - 1) :][:width].strip()


def _would_hang(path: Path, content: bytes, form: str) -> bool:
    if form == "wkt":
        return content.count(b"(") != content.count(b")")
    parts = [path.with_suffix(".node"), path.with_suffix(".ele")] if form == "tetgen" else []
    return not all(re.search(rb"(?m)^[ \t]*[^#\s]", part.read_bytes()) for part in parts)


class _Finite(io.FileIO):
    """A file that raises when its end is read again and again."""

    _empty_reads = 0

    def readinto(self, buffer: Any, /) -> int | None:
        count = super().readinto(buffer)
        self._empty_reads = 0 if count else self._empty_reads + 1
        if self._empty_reads > _EMPTY_READS:
            raise EOFError
        return count
