"""A mesh and a field on its nodes go in, and the network that interpolates the field comes out."""

import os
import sys
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from provenet.construct.claims.kinds import claim_of
from provenet.construct.claims.wording import Lines
from provenet.construct.tables.claim import TableClaim
from provenet.core.box import numbered_names
from provenet.core.errors import FormulaError, ProvenetError
from provenet.core.mesh import Mesh, MeshData, checked_mesh
from provenet.core.progress import Progress, silent
from provenet.core.table import folded
from provenet.core.text import listed, shortened
from provenet.formats.meshes.domain import Domain, domain_of
from provenet.formats.meshes.files import mesh_formats, read_mesh_file
from provenet.formats.meshes.source import Source, from_meshio
from provenet.formula.domain import require_real_at
from provenet.formula.inputs import formula_text
from provenet.formula.parser import parse
from provenet.formula.sampling import sample
from provenet.network import Network
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import working_precision
from provenet.workflows.build.built import Built
from provenet.workflows.build.options import Options

_COORDINATES = ("x", "y", "z")
# What meshio's readers add for their own bookkeeping.
_TAGS = ("gmsh:", "medit:", "nastran:", "tetgen:", "obj:", "su2:", "ugrid:", "netgen:", "avsucd:", "point_tags")


def is_mesh(source: Any) -> bool:
    """Whether this is a `meshio.Mesh`, or a path with the suffix of a mesh format."""
    if isinstance(source, str | os.PathLike):
        return bool(mesh_formats(Path(source)))
    return "meshio" in sys.modules and isinstance(source, sys.modules["meshio"].Mesh)


def build_from_mesh(source: Any, target: Any, *, progress: Progress | None = None) -> Network:
    """The network that is linear on each simplex of a mesh and equals `target` at the nodes, with its proof.

    `target` is the name of a field on the nodes, a formula in x, y and z, or a list of those. It may be None if the
    mesh has just one field.
    """
    progress = progress or silent
    return _exact(*read_field(source, target, progress), progress)


def fit_mesh(source: Any, options: Options, progress: Progress) -> Built:
    """A small network within a tolerance of the nodes, or their interpolant where that is smaller or was asked for."""
    from provenet.workflows.build.within_tolerance import FIT_OPTIONS, asks_for_fit, band_for, fit_or_interpolate

    if options.method not in (None, "mesh", "fit"):
        raise ProvenetError(f"the method for a mesh must be mesh or fit, not {options.method!r}")
    options.refuse_others(("target", "method", *FIT_OPTIONS), "a mesh")
    exact = options.method == "mesh" or not (options.method or asks_for_fit(options))
    if exact:
        common = ("target", "method", *["precision"] * (options.checked_precision() == "float64"))
        options.refuse_others((), "a mesh that is interpolated; give `tol=` without `method=` to fit it", common)
    mesh, data, summary = read_field(source, options.target, progress)
    if exact:
        method, network = "mesh", _exact(mesh, data, summary, progress)
    else:
        band, notes = band_for(data, options)
        interpolant = partial(_interpolated, mesh, data, summary, progress)
        method, network = fit_or_interpolate(
            data, band, options, summary + notes, len(mesh.cells), interpolant, progress
        )
    claim = claim_of(network)
    assert isinstance(claim, TableClaim)
    return Built(network, claim.proof.certificate, between=claim.between, method=method)


def read_field(source: Any, target: Any, progress: Progress) -> tuple[Mesh, MeshData, Lines]:
    """The mesh with the target on its nodes, the same as rows with their names, and the first lines of a summary."""
    if isinstance(source, str | os.PathLike):
        progress(f"Reading {source}")
        name, source = str(source), read_mesh_file(Path(source))
    elif is_mesh(source):
        name, source = "the mesh", from_meshio(source)
    else:
        raise ProvenetError(f"a mesh is a path or a meshio.Mesh, not {type(source).__name__}")
    domain = domain_of(source, name)
    targets = _targets(source, name, target)
    columns = [_values(source, name, domain, text) for text in targets]
    values = np.hstack([part for _, part in columns])
    mesh = checked_mesh(domain.points[:, domain.axes], domain.cells, values, domain.origins)
    inputs = [_COORDINATES[axis] for axis in domain.axes]
    cells = f", from {len(np.unique(domain.origins)):,} cells" if domain.was_split else ""
    summary = [("mesh", f"{mesh}{cells}"), ("target", shortened("; ".join(targets), 200))]
    outputs, nodes = _output_names(columns, inputs), np.unique(domain.cells).tolist()
    data = MeshData(
        name, mesh.points, tuple(inputs), mesh.values, outputs, None, nodes, True, mesh.cells, tuple(targets)
    )
    return mesh, data, summary


def _exact(mesh: Mesh, data: MeshData, summary: Lines, progress: Progress) -> Network:
    """The interpolant, with a line on what a tolerance would save."""
    from provenet.fit.tables.smaller import smaller_lines

    network = _interpolated(mesh, data, summary, progress)
    return claim_of(network).with_summary(summary + smaller_lines(data, network.size), data.target_names)


def _interpolated(mesh: Mesh, data: MeshData, summary: Lines, progress: Progress) -> Network:
    from provenet.construct.mesh.claim import MeshClaim
    from provenet.construct.mesh.interpolate import interpolate

    network = interpolate(mesh, data.input_names, progress)
    return MeshClaim(MeshClaim(network).with_summary(summary, data.target_names)).with_names_recorded()


def _targets(mesh: Source, name: str, target: Any) -> list[str]:
    parts = [] if target is None else list(target) if isinstance(target, list | tuple) else [target]
    if not parts:
        fields = [field for field in _fields(mesh.point_data) if np.asarray(mesh.point_data[field]).dtype.kind != "U"]
        if len(fields) == 1:
            return fields
        raise ProvenetError(f"say what to interpolate with `target=`: {_choices(mesh, name)}")
    targets = []
    for text in map(formula_text, parts):
        pieces = [piece.strip() for piece in text.replace(";", ",").split(",")]
        several = not _find(mesh.point_data, text) and all(
            _find([*mesh.cell_fields, *mesh.point_data], piece) for piece in pieces
        )
        targets += pieces if several else [text.strip()]
    return targets


def _values(mesh: Source, name: str, domain: Domain, text: str) -> tuple[str, Floats]:
    """A name for the target, and a row of values for each node."""
    found = _find(mesh.point_data, text)
    if len(found) > 1:
        raise ProvenetError(f"{text!r} could be any of the fields {listed(found)} of {name}; spell it exactly")
    if found:
        values = np.asarray(mesh.point_data[found[0]])
        if values.dtype.kind not in "biuf" or values.shape[:1] != domain.points.shape[:1] or values.size == 0:
            raise ProvenetError(f"the field {found[0]!r} of {name} does not hold real numbers for each node")
        return found[0], values.reshape(len(values), -1).astype(np.float64)
    if _find(mesh.cell_fields, text):
        raise ProvenetError(
            f"{text!r} has one value for each cell of {name}, so it jumps, and a network is continuous. "
            "Average it onto the nodes first, as ParaView's Cell Data to Point Data does"
        )
    missing = ProvenetError(f"there is no field {text!r}: {_choices(mesh, name)}")
    # A field called E or pi that is not there must not become a constant.
    if text.isidentifier() and text not in _COORDINATES:
        raise missing
    try:
        with working_precision():
            formula = parse(text, _COORDINATES)
    except FormulaError as error:
        if text.replace(" ", "_").isidentifier():
            raise missing from error
        raise FormulaError(f"the target is neither a field of {name} nor a formula in x, y and z: {error}") from error
    require_real_at(formula.conditions, domain.points, _COORDINATES)
    return "f", sample(formula.outputs, domain.points)


def _find(fields: Collection[str], wanted: str) -> list[str]:
    return [wanted] if wanted in fields else [name for name in fields if folded(str(name)) == folded(wanted)]


def _fields(data: Collection[str]) -> list[str]:
    return [name for name in data if isinstance(name, str) and not name.startswith(_TAGS)]


def _choices(mesh: Source, name: str) -> str:
    fields, on_cells = _fields(mesh.point_data), _fields(mesh.cell_fields)
    if fields:
        return f"the nodes of {name} have {listed(fields)}; a formula in x, y and z works too"
    only = f" (only its cells have {listed(on_cells)})" if on_cells else ""
    return f'the nodes of {name} have no fields{only}, so give a formula such as "x*y"'


def _output_names(columns: list[tuple[str, Floats]], inputs: list[str]) -> tuple[str, ...]:
    names: list[str] = []
    taken = set(inputs)
    for stem, values in columns:
        for name in numbered_names(stem, values.shape[1]):
            while folded(name) in taken:
                name += "_"
            taken.add(folded(name))
            names.append(name)
    return tuple(names)
