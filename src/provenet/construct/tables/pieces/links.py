"""The fewest lines that lead through a row of vertical gates, in exact integers. docs/proofs.md has the proofs.

Gate i is the interval [low[i], high[i]] at x[i], and x rises strictly. The path may bend anywhere. Between two gates
it is free, or else stays within walls, which join the ends of the gates by straight lines.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple


class Line(NamedTuple):
    """The line y = (offset + rise x) / run, where run > 0."""

    offset: int
    run: int
    rise: int


class Walls(NamedTuple):
    """The floor and the ceiling at each gate."""

    x: list[int]
    low: list[int]
    high: list[int]

    def gate_at_exit(self, line: Line, q: int, side: int) -> tuple[int, int, int] | None:
        """A gate just after the line has left through the floor (side 1) or the ceiling (-1), if that is before gate q.

        It is rounded outward, so every path within the walls passes it, and the line still misses it.
        """
        start, gap, wall = self.x[q - 1], self.x[q] - self.x[q - 1], self.low if side > 0 else self.high
        before, after = (side * (wall[k] * line.run - line.offset - line.rise * self.x[k]) for k in (q - 1, q))
        if after <= line.run or (step := -(gap * (before - line.run) // (after - before))) >= gap:
            return None
        low = self.low[q - 1] + (self.low[q] - self.low[q - 1]) * step // gap
        return start + step, low, self.high[q - 1] - (self.high[q - 1] - self.high[q]) * step // gap


def _through(x: int, y: int, run: int, rise: int) -> Line:
    return Line(y * run - x * rise, run, rise)


def fewest_links(
    places: list[int], lows: list[int], highs: list[int], rising: bool, walls: Walls | None
) -> Iterator[Line]:
    """The lines of a shortest path, from left to right, in linear time (after Imai and Iri, 1986).

    The lines that pass the gates so far lie between a steepest and a flattest one. When the next gate is above them
    all, every path must cross the steepest after its last contact, so nothing is lost by following it. The next
    line need only stay under the tops from that contact on. A gate where the steepest leaves the walls makes it cross
    in time. If `lows` and `highs` never fall, then with `rising` no line does.
    """
    x, low, high = places[:1], lows[:1], highs[:1]
    # The hulls of the gates' tops and bottoms, as far as they can still be touched.
    tops, bottoms, top, bottom = [0], [0], 0, 0
    steep, flat, last = (x[0], low[0], 0, 1), (x[0], high[0], 0, -1), None
    coming = 1
    while coming < len(places):
        q, xq, lq, hq = len(x), places[coming], lows[coming], highs[coming]
        ax, ay, run, rise = steep
        bx, by, flat_run, flat_rise = flat
        highest, lowest = rise * (xq - ax), flat_rise * (xq - bx)
        side = 1 if (lq - ay) * run > highest else -1 if (hq - by) * flat_run < lowest else 0
        if side:
            yield (last := _through(*(steep if side > 0 else flat)))
            if walls and x[-1] == places[coming - 1] and (gate := walls.gate_at_exit(last, coming, side)):
                xq, lq, hq = (gate[0], max(gate[1], low[-1]), min(gate[2], hq)) if rising else gate
                coming -= 1
        x.append(xq)
        low.append(lq)
        high.append(hq)
        coming += 1
        if side > 0:
            tops, bottoms, bottom = hull(x, high, range(tops[-1], q), 1), [q], 0
            top, flat = _tangent(x, high, tops, 0, xq, lq, 1)
            steep = xq, lq, 0, 1
            _push(x, high, tops, top, q, 1)
        elif side < 0:
            bottoms, tops, top = hull(x, low, range(bottoms[-1], q), -1), [q], 0
            bottom, steep = _tangent(x, low, bottoms, 0, xq, hq, -1)
            flat = xq, hq, 0, -1
            _push(x, low, bottoms, bottom, q, -1)
        else:
            if cuts := (hq - ay) * run < highest:
                bottom, steep = _tangent(x, low, bottoms, bottom, xq, hq, -1)
            if (lq - by) * flat_run > lowest:
                top, flat = _tangent(x, high, tops, top, xq, lq, 1)
                _push(x, low, bottoms, bottom, q, -1)
            if cuts:
                _push(x, high, tops, top, q, 1)
    if steep[2] and flat[2]:
        yield _between(_through(*steep), _through(*flat), rising)
    elif last is None:
        yield Line(low[0] + high[0], 2, 0)
    else:
        yield _to_last_gate(last, x, (low[-1] + high[-1]) // 2, rising)


def convex_links(x: list[int], low: list[int], high: list[int], tops: list[int], walls: Walls | None) -> Iterator[Line]:
    """The lines of a shortest convex path, for gates that let one pass. `tops` is the lower hull of `high`.

    Each line may as well touch the hull of the tops. The slopes with which it then clears one bottom form an
    interval, and the fewest slopes that meet all those intervals are found greedily. None is negative unless a top
    lies under an earlier bottom. With walls, every point of the floor is a bottom.
    """
    line, contact = Line(low[0] - 1, 1, 0), len(x)
    for q in range(len(x)):
        if _clears(line, x[q], low[q]):
            continue
        if q > contact:
            yield line
            if walls and (gate := walls.gate_at_exit(line, q, 1)):
                contact, line = _tangent_ahead(x, high, tops, q - 1, *gate[:2])
                if _clears(line, x[q], low[q]):
                    continue
        if q == len(x) - 1:
            before = tops[-2] if q else 0
            line = _through(x[q], high[q], x[q] - x[before] or 1, high[q] - high[before])
        else:
            contact, line = _tangent_ahead(x, high, tops, q, x[q], low[q])
    yield line


def _clears(line: Line, x: int, y: int) -> bool:
    return y * line.run <= line.offset + line.rise * x


def hull(x: list[int], y: list[int], indices: range, side: int) -> list[int]:
    """The corners of the lower (side 1) or upper (side -1) convex hull."""
    corners: list[int] = []
    for q in indices:
        _push(x, y, corners, 0, q, side)
    return corners


def _push(x: list[int], y: list[int], corners: list[int], first: int, q: int, side: int) -> None:
    while len(corners) - first > 1:
        a, b = corners[-2], corners[-1]
        turn = (x[b] - x[a]) * (y[q] - y[a]) - (y[b] - y[a]) * (x[q] - x[a])
        if turn > 0 if side > 0 else turn < 0:
            break
        corners.pop()
    corners.append(q)


def _tangent(
    x: list[int], y: list[int], corners: list[int], first: int, xq: int, yq: int, side: int
) -> tuple[int, tuple[int, int, int, int]]:
    """Where the tangent from a point on the right touches a hull, at `first` or later, and that line."""
    a = corners[first]
    run, rise = xq - x[a], yq - y[a]
    while first + 1 < len(corners):
        b = corners[first + 1]
        next_run, next_rise = xq - x[b], yq - y[b]
        if next_rise * run < rise * next_run if side > 0 else next_rise * run > rise * next_run:
            break
        first, a, run, rise = first + 1, b, next_run, next_rise
    return first, (x[a], y[a], run, rise)


def _tangent_ahead(x: list[int], y: list[int], corners: list[int], q: int, xq: int, yq: int) -> tuple[int, Line]:
    """The corner after q at which a line from a point before it touches a lower hull, and that line."""

    def turns_away(k: int) -> bool:
        a, b = corners[k], corners[k + 1]
        return (y[b] - yq) * (x[a] - xq) > (y[a] - yq) * (x[b] - xq)

    contact = corners[bisect_left(range(len(corners) - 1), True, lo=bisect_right(corners, q), key=turns_away)]
    return contact, _through(xq, yq, x[contact] - xq, y[contact] - yq)


def _between(steep: Line, flat: Line, rising: bool) -> Line:
    """A mean of two lines: the even one, or the level one if that would fall and must not."""
    a, b = flat.run, steep.run
    if rising and a * steep.rise + b * flat.rise < 0:
        a, b = -flat.rise, steep.rise
    return Line(a * steep.offset + b * flat.offset, a * steep.run + b * flat.run, a * steep.rise + b * flat.rise)


def _to_last_gate(line: Line, x: list[int], aim: int, rising: bool) -> Line:
    """The line that leaves `line` at the last gate but one."""
    start, gap = line.offset + line.rise * x[-2], x[-1] - x[-2]
    rise = max(aim * line.run - start, 0) if rising else aim * line.run - start
    return Line(start * gap - rise * x[-2], line.run * gap, rise)
