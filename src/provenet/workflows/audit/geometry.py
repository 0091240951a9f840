"""The linear regions: of the whole box if they can be listed, and of a line or plane that can be drawn."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from provenet.analyze.regions import Regions
from provenet.core.certificate import Certificate
from provenet.core.deadline import Deadline, TimeUp
from provenet.core.errors import LimitError, ProvenetError
from provenet.workflows.audit.subject import Subject
from provenet.workflows.regions import regions

FEW_INPUTS = 6
_MOST_DRAWN = 30_000
_MOST_LISTED = 300_000
_WHOLE_BOX = "the whole box"
_MOST_NEURONS, _MOST_WORK = 20_000, 1e7


@dataclass(frozen=True, eq=False)
class Whole:
    """What the regions of the whole box tell. For a squashed output they tell nothing but their number."""

    regions: Regions
    watch: "_Watch"
    lipschitz: tuple[Certificate, ...]
    outputs: tuple[tuple[Certificate, Certificate], ...]


@dataclass(frozen=True, eq=False)
class View:
    """Regions in one or two dimensions, and where these lie."""

    regions: Regions
    place: str


class _Watch:
    """A progress function that ends the search when its time is up. `Regions` keeps it, so it can be called off."""

    _own: Deadline | None = None

    def __call__(self, activity: str) -> None:
        if self._own is not None:
            self._own.check()
            self._own.progress(activity)

    @contextmanager
    def until(self, deadline: Deadline) -> Iterator["_Watch"]:
        self._own = deadline
        try:
            yield self
        finally:
            self._own = None


def list_regions(subject: Subject, deadline: Deadline, seconds: float) -> Whole | None:
    """None if there are too many."""
    _require_affordable(subject)
    if not 0 < len(subject.varying) <= FEW_INPUTS:
        return None
    with suppress(LimitError, TimeUp), _Watch().until(deadline.within(seconds)) as watch:
        most = _MOST_LISTED // max(1, len(subject.varying) - 2) ** 2
        found = regions(subject.network, subject.on, max_regions=most, progress=watch)
        if not subject.graph.piecewise_linear:
            return Whole(found, watch, (), ())
        return Whole(found, watch, (found.lipschitz(2), found.lipschitz("inf")), found.range())
    return None


def find_view(subject: Subject, whole: Whole | None, deadline: Deadline, seconds: float) -> View:
    if not len(subject.varying):
        raise ProvenetError("the box is a single point")
    listed = whole.regions if whole and len(subject.varying) <= 2 and len(whole.regions) <= _MOST_DRAWN else None
    with (whole.watch if whole else _Watch()).until(deadline.within(seconds)) as watch:
        for place, domain in _places(subject):
            with suppress(LimitError):
                found = listed if place == _WHOLE_BOX else None
                found = found or regions(subject.network, **domain, max_regions=_MOST_DRAWN, progress=watch)
                # What the picture needs is found now, while the clock is watched.
                _ = found.pieces, found.boundary()
                return View(found, place)
    raise ProvenetError(f"even a small part of the box has more than {_MOST_DRAWN:,} regions")


def _require_affordable(subject: Subject) -> None:
    _ = subject.layered
    hidden = [node for node in subject.graph.nodes[:-2] if not node.kinked]
    if hidden:
        raise ProvenetError(f"a network with {hidden[0].layer.activation.name} neurons has no linear regions")
    if subject.neurons > _MOST_NEURONS or subject.work > _MOST_WORK:
        raise ProvenetError("the network is too large for the audit to list any; `provenet regions` has no time limit")


def _places(subject: Subject) -> Iterator[tuple[str, dict[str, Any]]]:
    """Ever smaller domains."""
    if len(subject.varying) <= 2:
        yield _WHOLE_BOX, {"on": subject.on}
        low, high = np.array(subject.inner.lower), np.array(subject.inner.upper)
        for share in (4, 16, 256):
            ends = np.stack([low, high], axis=1) + np.outer(high - low, [1, -1]) * (1 - 1 / share) / 2
            yield f"the middle of the box, 1/{share} of each side", {"on": np.sort(ends, axis=1).tolist()}
        return
    corners, kind = _corners(subject)
    yield f"the plane through {kind}, marked a, b and c", {"slice": corners, "margin": 0.1}
    for share in (4, 32):
        near = corners[0] + (corners - corners[0]) / share
        yield (
            f"a plane through {kind}: a is one, and b and c lie 1/{share} of the way to the others",
            {
                "slice": near,
                "margin": 0.1,
            },
        )


def _corners(subject: Subject) -> tuple[Any, str]:
    if subject.examples is not None:
        points, rows = subject.points(1000), np.arange(3)
        if subject.examples.classes:
            firsts = np.sort(np.unique(subject.examples.y[:1000], return_index=True)[1])
            rows = np.array(list(dict.fromkeys([*firsts.tolist(), 0, 1, 2]))[:3])
        if len(points) >= 3 and np.linalg.matrix_rank(points[rows[1:]] - points[rows[0]]) == 2:
            return points[rows], "three random test points"
    return subject.uniform(3), "three random points of the box"
