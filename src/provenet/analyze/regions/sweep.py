"""Running the compiled search."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from provenet.analyze.regions.cells import Cells, take_cells
from provenet.analyze.regions.domain import Domain
from provenet.analyze.regions.jit import OutOfRoom, entry_point
from provenet.analyze.regions.kernel import Patterns, search_function
from provenet.analyze.regions.output import ROUNDED
from provenet.analyze.regions.program import Program
from provenet.analyze.regions.workspace import Workspace
from provenet.core.progress import Progress

_compiled: list[Any] = []


def sweep(
    program: Program, domain: Domain, progress: Progress, targets: Patterns | None = None, detail: int = ROUNDED
) -> Iterator[Cells]:
    """All regions, or those with the patterns `targets`, in batches. A batch may be empty.

    The order depends on exact signs alone, so it is the same in every sweep. The targets must be in that order.
    """
    if targets is None:
        targets = np.zeros((0, 1), dtype=np.uint8)
    elif not len(targets):
        return
    space = Workspace(program, domain, len(targets))
    while space.stack.height[0]:
        arguments = (program, space.forms, space.points, space.stack, space.output, targets, detail)
        if not _compiled:
            _compiled.append(entry_point(search_function(), arguments, progress))
        full = None
        try:
            _compiled[0](*arguments)
        except OutOfRoom as shortage:
            full = shortage.args[0]
        cells = take_cells(space.output)
        space.make_room(full, len(cells))
        yield cells
