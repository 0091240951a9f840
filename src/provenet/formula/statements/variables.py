"""The variables of a statement, which may be vectors, with the exact ends of their ranges."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq

from provenet.core import limits
from provenet.core.box import Box, Ranges
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.text import shortened
from provenet.formula.expression import ZERO
from provenet.formula.ranges import listed_ranges, read_exact_side
from provenet.formula.tokens import KEYWORDS, NAME
from provenet.numerics.rounding import down, up

_LABEL = re.compile(rf"({NAME})\s*(?:\[\s*([0-9]{{0,9}})\s*(?::\s*([0-9]{{1,9}})\s*)?\])?")


class Side(NamedTuple):
    """A range lies within `low` and `high`, and holds all between the inner ends. They differ at an end like pi."""

    low: fmpq
    high: fmpq
    inner_low: fmpq
    inner_high: fmpq


@dataclass(frozen=True)
class Variables:
    """`places` says which of the `sides` each name stands for. A vector has a range of them, and a number just one."""

    sides: tuple[Side, ...]
    places: Mapping[str, int | range]

    def __len__(self) -> int:
        return len(self.sides)

    @cached_property
    def names(self) -> tuple[str, ...]:
        each = self.places.items()
        groups = ([name] if isinstance(at, int) else [f"{name}[{k}]" for k in range(len(at))] for name, at in each)
        return tuple(name for group in groups for name in group) or ("",)

    @cached_property
    def box(self) -> Box:
        """The least box of floats around the ranges."""
        return Box(tuple(down(s.low) for s in self.sides), tuple(up(s.high) for s in self.sides), self.names)

    @cached_property
    def inner_box(self) -> Box:
        """The greatest within them. A range that holds no float keeps its outer ends."""
        ends = [(up(side.inner_low), down(side.inner_high)) for side in self.sides]
        outer = zip(self.box.lower, self.box.upper, strict=True)
        ends = [own if own[0] <= own[1] else other for own, other in zip(ends, outer, strict=True)]
        return Box(tuple(low for low, _ in ends), tuple(high for _, high in ends), self.names)

    def by_name(self, values: Sequence[Any]) -> dict[str, Any]:
        """One value for each number, and a tuple for each vector."""
        each = self.places.items()
        return {name: values[at] if isinstance(at, int) else tuple(values[at.start : at.stop]) for name, at in each}


def read_variables(on: Ranges | None, lengths: Mapping[str, int]) -> Variables:
    """A vector has a list of ranges, or ranges for entries such as x[2] and x[0:4]. `lengths` makes vectors of others.

    A range that is given for entries takes the place of the one for the whole name.

    >>> print(read_variables(["t=0:1", "x=0:1", "x[1]=2:3", "v=0:1,4:5"], {"x": 2}).box)
    t in [0, 1], x[0] in [0, 1], x[1] in [2, 3], v[0] in [0, 1], v[1] in [4, 5]
    """
    whole: dict[str, Side] = {}
    entries: dict[str, dict[int, Side]] = {}
    for label, ends in listed_ranges(on):
        name, chosen = _read_label(label)
        if isinstance(ends, str) and re.search(rf"[,;\s]{NAME}(?:\[[0-9:]*\])?\s*=(?!=)", ends):
            raise ProvenetError(f"the range of {shortened(name)} names another variable; give each an `on=` of its own")
        own, several = entries.setdefault(name, {}), _several(ends)
        sides = [Side(*read_exact_side(str(label), each)) for each in several or [ends]]
        if chosen is None and several is None:
            if whole.setdefault(name, sides[0]) is not sides[0]:
                raise ProvenetError(f"{shortened(name)} has two ranges")
            continue
        chosen = range(len(sides)) if chosen is None else chosen
        if len(sides) not in (1, len(chosen)):
            raise ProvenetError(f"{shortened(str(label))} has {len(chosen):,} entries, but {len(sides):,} ranges")
        for k, side in zip(chosen, sides * (len(chosen) // len(sides)), strict=True):
            if own.setdefault(k, side) is not side:
                raise ProvenetError(f"{shortened(name)}[{k}] has two ranges")
    found: list[Side] = []
    places: dict[str, int | range] = {}
    for name, own in entries.items():
        length = max(max(own, default=-1) + 1, lengths.get(name, 0) if name in whole else 0)
        if name not in whole and (missing := set(range(length)) - own.keys()):
            raise ProvenetError(f"{shortened(name)}[{min(missing)}] has no range")
        places[name] = range(len(found), len(found) + length) if length else len(found)
        found += [own.get(k) or whole[name] for k in range(length or 1)]
        _require_few(len(found))
    # A statement about constants is one about a variable that it does not read.
    return Variables(tuple(found) or (Side(ZERO, ZERO, ZERO, ZERO),), places)


def _read_label(label: str | None) -> tuple[str, range | None]:
    if label is None:
        raise ProvenetError('name the variable of each range, as in `on="x=0:1"`')
    if not (found := _LABEL.fullmatch(label.strip())) or found[1] in ("pi", "\u03c0", *KEYWORDS):
        raise ProvenetError(f"{shortened(label)!r} cannot name a variable; use a name such as x, speed or x[2]")
    name, first, stop = found.groups()
    if first is None:
        return name, None
    chosen = range(int(first or 0), int(stop) if stop else int(first or -1) + 1)
    if not chosen:
        raise ProvenetError(f"{shortened(label)} has no entries; {name}[0:3] stands for the first three")
    _require_few(chosen.stop)
    return name, chosen


def _several(ends: Any) -> list[Any] | None:
    """The ranges of a vector's entries, or None if this is one range."""
    if isinstance(ends, str):
        return re.split(r",(?![^()]*\))", ends) if ends.count(":") > 1 and "," in ends else None
    if isinstance(ends, Box):
        return list(zip(ends.lower, ends.upper, strict=True))
    items = np.asarray(ends).tolist() if hasattr(ends, "__array__") else ends
    if not isinstance(items, Sequence):
        return None
    are_ranges = [":" in each if isinstance(each, str) else isinstance(each, Iterable) for each in items]
    return list(items) if any(are_ranges) else None


def _require_few(count: int) -> None:
    if count > limits.VARIABLES:
        raise LimitError(f"there are {count:,} variables, past the limit of {limits.VARIABLES:,}")
