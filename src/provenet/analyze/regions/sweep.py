"""Running the search: compiled, or in Python while it is small."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from provenet.analyze.regions.cells import Cells, take_cells
from provenet.analyze.regions.digits import WORK
from provenet.analyze.regions.domain import Domain
from provenet.analyze.regions.jit import OutOfRoom, entry_point
from provenet.analyze.regions.kernel import Patterns, search_function
from provenet.analyze.regions.output import ROUNDED
from provenet.analyze.regions.program import Program
from provenet.analyze.regions.workspace import Workspace
from provenet.core.progress import Progress
from provenet.numerics.jit import Allowance, uncompiled

# The search returns after this much work, a few hundredths of a second, so that Ctrl-C is heard.
_WORK_AT_ONCE, _UNCOMPILED_WORK_AT_ONCE = 2**27, 2**16
_SECONDS_PER_WORK = 3e-7
# Beyond these, one step in exact arithmetic could take Python longer than the whole allowance.
_FEW_DIMENSIONS, _FEW_WEIGHTS = 3, 3000
# With more sets of neurons that could meet in a vertex, a search seldom ends within the allowance.
_FEW_MEETINGS = 1500

# More than loading the compiled search would cost, since compiling it takes ten times as long as this.
UNCOMPILED = Allowance(2.0)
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
    plain = search_function() if UNCOMPILED.covers(0.0 if _is_small(program, domain.dimension) else math.inf) else None
    while space.stack.height[0]:
        arguments = (program, space.forms, space.points, space.stack, space.output, targets, detail)
        if not plain and not _compiled:
            _compiled.append(entry_point(search_function(), (*arguments, _WORK_AT_ONCE), progress))
        full = None
        try:
            if plain:
                uncompiled(plain, *arguments, _UNCOMPILED_WORK_AT_ONCE)
            else:
                _compiled[0](*arguments, _WORK_AT_ONCE)
        except OutOfRoom as shortage:
            full = shortage.args[0]
        if plain and not UNCOMPILED.covers(_SECONDS_PER_WORK * int(space.forms.arena[WORK])):
            plain = None
        cells = take_cells(space.output)
        space.make_room(full, len(cells))
        yield cells


def _is_small(program: Program, dimension: int) -> bool:
    if dimension > _FEW_DIMENSIONS or len(program.weights) > _FEW_WEIGHTS:
        return False
    return math.comb(int((program.slopes != 1).sum()), dimension) <= _FEW_MEETINGS
