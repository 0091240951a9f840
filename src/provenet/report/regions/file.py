"""All regions in one JSON file, which is written a region at a time."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from provenet.analyze.regions import Region, Regions
from provenet.core.atomic import replacing, require_writable
from provenet.core.errors import FileFormatError, LimitError
from provenet.core.progress import Progress
from provenet.numerics.rounding import nearest


def require_regions_path(path: Path) -> None:
    if path.suffix.lower() != ".json":
        raise FileFormatError(f"cannot write {path}: the name of a file of regions must end in .json")
    require_writable(path)


def write_regions(found: Regions, path: Path, with_boundary: bool, progress: Progress) -> None:
    """One region to a line, with the fields of `Region`. The input at the coordinates u is origin + basis u."""
    domain = found.partition.domain
    head: dict[str, Any] = {
        "domain": domain.description,
        "coordinates": list(domain.names),
        "origin": domain.origin.tolist(),
        "basis": [[nearest(x) for x in row] for row in domain.basis.tolist()],
        "count": len(found),
        "pieces": found.pieces,
    }
    if with_boundary:
        head["boundary"] = [{"vertices": vertices.tolist(), "classes": pair} for vertices, pair in found.boundary()]
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write("{\n" + "".join(f'"{key}": {_encoded(value)},\n' for key, value in head.items()) + '"regions": [')
        for index, (region, piece) in enumerate(zip(found, found.piece_labels.tolist(), strict=True)):
            if index % 256 == 0:
                progress(f"Writing region {index + 1:,} of {len(found):,}")
            file.write(f"{',' * (index > 0)}\n{_encoded(_record(region, piece))}")
        file.write("\n]}\n")


def _record(region: Region, piece: int) -> dict[str, Any]:
    normals, offsets = region.halfspaces
    return {
        "piece": piece,
        "volume": region.volume,
        "vertices": region.vertices.tolist(),
        "halfspaces": {"A": normals.tolist(), "b": offsets.tolist()},
        "weight": region.weight.tolist(),
        "bias": region.bias.tolist(),
        "pattern": [(layer.view(np.uint8) + ord("0")).tobytes().decode() for layer in region.pattern],
    }


def _encoded(value: Any) -> str:
    try:
        return json.dumps(value, allow_nan=False)
    except ValueError as error:
        raise LimitError("the regions cannot be written: a volume or a half-space overflows float64") from error
