"""Look-up maps: one axis along the top, the other down the side, and a value where they cross."""

import re
from collections.abc import Sequence

import numpy as np

from provenet.core.errors import FileFormatError
from provenet.core.table import Table, folded
from provenet.formats.tables.headers import is_axis
from provenet.formats.tables.numerals import is_numeral, numbers, readings, stored_number


def unfold_map(table: Table, target: Sequence[str], decimal: str | None, header: bool | None) -> Table | None:
    """A row of side, top and value for each cell of a map. None for any other table, or if `target` is a column."""
    used = [column for column in range(len(table.columns)) if not table.is_blank(column)]
    skip = 0 if table.names else 1
    firsts = table.names or [_text(cells[0]) for cells in table.columns]
    if header is False or len(used) < 3 or len(target) > 1:
        return None
    corner, *top = (firsts[column] for column in used)
    # Where the corner leaves no doubt, a fault in an axis is reported by its place.
    is_declared = "\\" in corner and not target
    if not (is_declared or is_axis(top)):
        return None
    side = [_text(cell) for cell in table.columns[used[0]][skip:]]
    if not (is_declared or (len(set(side)) == len(side) > 1 and all(map(is_numeral, side)))):
        return None
    if not table.names or is_numeral(corner):
        if not (header or (not table.names and _looks_like_map(table, used, corner, side))):
            return None
        corner = ""

    axes = [name.strip() for name in re.split(r"\\+" if "\\" in corner else r"/(?![^(\[]*[)\]])", corner)]
    is_two_way = not corner or len(axes) == 2
    is_pandas = not corner and top == [str(k) for k in range(len(top))]
    if not target:
        if is_pandas and set(side) == set(map(str, range(len(side)))) and not header:
            return None
    elif is_numeral(target[0]):
        if is_two_way and not is_pandas and not header and target[0] not in (table.names or ()):
            raise FileFormatError(
                f"{table.source} may be a look-up map, with one axis along the top and the other down the side. If so, "
                f"leave out `target=`; if each column stands for itself, pass `header={not skip}`"
            )
        return None
    elif folded(target[0]) in map(folded, [corner, *axes]) or is_pandas or not (is_two_way or target[0] == "y"):
        return None

    columns = [[first, *map(_text, table.columns[k][skip:])] for first, k in zip(["0", *top], used, strict=True)]
    lines = [table.rows[0] - 1 + skip, *table.rows[skip:]]
    grid = numbers(
        Table(table.source, (corner, *top), tuple(columns), lines, table.separator), range(len(used)), decimal
    )
    names = (*(axes if len(axes) == 2 and all(axes) else (corner or "x1", "x2")), target[0] if target else "y")
    if "\\" not in corner:
        table.warn(f"read as a look-up map, of {names[0]!r} down the side and {names[1]!r} along the top")
    across, down = np.meshgrid(grid[0, 1:], grid[1:, 0])
    unfolded = (down.ravel(), across.ravel(), grid[1:, 1:].ravel())
    return Table(table.source, names if corner or target else None, unfolded, np.repeat(lines[1:], len(top)).tolist())


def _looks_like_map(table: Table, used: Sequence[int], corner: str, side: Sequence[str]) -> bool:
    """Among bare numbers, the corner holds 0 or the axis's length, and most columns jump after the first row."""
    if readings(corner).get(".") not in (0, len(used) - 1) or len(used) < 4 or not is_axis(side):
        return False
    values = [[min(readings(_text(cell)).values(), default=0) for cell in table.columns[k][:100]] for k in used[1:]]
    steps = np.abs(np.diff(values))
    return bool(np.mean(steps[:, 0] > 2 * steps[:, 1:].max(axis=1)) > 0.5)


def _text(cell: str | float) -> str:
    return cell if isinstance(cell, str) else stored_number(cell)
