"""The VTK family, through VTK's own readers."""

import re
import subprocess
import sys
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from provenet.formats.meshes import vtk_program
from provenet.formats.meshes.source import Block, Source

# The flags of a cell that belongs to another piece, is refined elsewhere, or is blanked.
_GHOST = 1 | 8 | 32
_CHAINS = {"polyline": ("line", 2), "trianglestrip": ("triangle", 3)}
_BOXES = {"pixel": ("quad", [0, 1, 3, 2]), "voxel": ("hexahedron", [0, 1, 3, 2, 4, 5, 7, 6])}


def read_vtk(path: Path) -> Source:
    with TemporaryDirectory() as folder:
        # VTK makes up the rest of an array if the file ends within raw data, or within a number.
        if path.suffix.lower() == ".vtk":
            content, path = path.read_bytes(), Path(folder, "mesh.vtk")
            path.write_bytes(content.removeprefix(BOM_UTF8) + b"\n")
        else:
            _require_whole(path)
        command = [sys.executable, "-P", vtk_program.__file__, str(path), f"{folder}/mesh.npz"]
        run = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
        if re.search(r"(?m)^(Import|ModuleNotFound)Error", run.stderr):
            raise ImportError(name="--upgrade vtk")
        if run.returncode:
            raise ValueError(run.stdout.strip())
        with np.load(command[-1]) as saved:
            arrays = dict(saved)
    ghosts = arrays.pop("cell:vtkGhostType", np.zeros(1)).astype(np.int64) & _GHOST > 0
    arrays.pop("node:vtkGhostType", None)
    on_nodes, on_cells = ({k[5:]: v for k, v in arrays.items() if k.startswith(place)} for place in ("node:", "cell:"))
    return Source(arrays["points"], list(_blocks(arrays, ghosts)), on_nodes, list(on_cells))


def _require_whole(path: Path) -> None:
    content = path.read_bytes()
    if b"</VTKFile>" not in content[-1000:]:
        raise ValueError(f"{path.name} does not end with </VTKFile>")
    for piece in ElementTree.fromstring(content).iter("Piece") if path.suffix.lower().startswith(".p") else ():
        _require_whole(path.parent / piece.attrib["Source"])


def _blocks(arrays: dict[str, NDArray[Any]], ghosts: NDArray[np.bool_]) -> Iterator[Block]:
    types, offsets, nodes = (arrays[key].astype(np.int64) for key in ("types", "offsets", "nodes"))
    sizes, shown = np.diff(offsets), ~ghosts & (arrays["classes"] != "vtkEmptyCell")[types]
    for kind, size in sorted(set(zip(types[shown].tolist(), sizes[shown].tolist(), strict=True))):
        numbers = np.flatnonzero(shown & (types == kind) & (sizes == size))
        data = nodes[offsets[numbers, None] + np.arange(size)]
        name = arrays["classes"][kind].removeprefix("vtk").lower()
        if name in _CHAINS:
            name, width = _CHAINS[name]
            data = sliding_window_view(data, width, axis=1).reshape(-1, width)
            # A strip turns a corner by repeating a node.
            proper = np.diff(np.sort(data)).all(axis=1)
            data, numbers = data[proper], np.repeat(numbers, size - width + 1)[proper]
        elif name in _BOXES:
            name, data = _BOXES[name][0], data[:, _BOXES[name][1]]
        elif curved := re.fullmatch(r"(?:lagrange|bezier|cubic|.*quadratic(?:linear)?)(?!polygon)(.+)", name):
            name = f"{curved[1]}{size}"
        yield Block(name, data, numbers)
