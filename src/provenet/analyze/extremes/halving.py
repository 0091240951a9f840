"""Branch and bound on the inputs for all ends at once. The box that is furthest from some end's gap goes first."""

from contextlib import suppress
from threading import Lock

import numpy as np

from provenet.analyze.bounds.domains import Domains
from provenet.analyze.extremes.ends import Ends
from provenet.core.deadline import Deadline, TimeUp
from provenet.numerics.branch_and_bound import BranchAndBound, Parts, divisible, halve, select

_PROBES = 4


def halve_boxes(ends: Ends, outer: Domains, deadline: Deadline, threads: int, handed_down: Parts) -> int:
    """Raise `ends.bound` on the box `outer`, and return the number of boxes that it took.

    A part has a bound for each end. Once that is enough, it is entered in `closed`, and infinite in the part.
    """
    closed, lock = np.full(len(ends), np.inf), Lock()
    search = BranchAndBound({"lower": outer.lower, "upper": outer.upper, "bounds": ends.bound[None], **handed_down})

    def close(end_of: np.ndarray, bounds: np.ndarray) -> None:
        with lock:
            np.minimum.at(closed, end_of, bounds)

    def step(parts: Parts) -> Parts:
        enough, known = ends.enough, parts["bounds"]
        is_open = known < enough
        close(np.nonzero(~is_open)[1], known[~is_open])
        parts = select(parts, is_open.any(axis=1))
        is_open = parts["bounds"] < enough
        box_of, end_of = map(np.ascontiguousarray, np.nonzero(is_open))
        if not len(box_of):
            return parts
        found = ends.function.on_boxes(parts, box_of, end_of, enough[end_of], deadline)
        bound = np.fmax(found.bound, parts["bounds"][box_of, end_of])
        # Cusps and jumps like to sit at zero, which halving may never reach.
        centres, across = parts["lower"] / 2 + parts["upper"] / 2, (parts["lower"] < 0) & (parts["upper"] > 0)
        ends.offer(np.vstack([found.points, centres, np.where(across, 0.0, centres)[across.any(axis=1)]]))
        enough = ends.enough
        lead = np.nan_to_num((bound - enough[end_of]) / (ends.attained - enough)[end_of])
        order = np.argsort(lead)
        if ends.function.rounds or not np.isfinite(bound).all():
            ends.probe(found.points[order[:_PROBES]])

        # A box that cannot be halved is closed with the bound that it has.
        alive = (bound < enough[end_of]) & divisible(parts)[box_of].any(axis=1)
        close(end_of, np.where(alive, np.maximum(found.rest, bound), bound))
        order = order[(alive & (found.lower <= found.upper).all(axis=1))[order]]
        left = parts | found.handed_down | {"depth": parts["depth"] + 1, "bounds": np.full(is_open.shape, np.inf)}
        left["bounds"][box_of[order], end_of[order]] = bound[order]
        left["lower"], left["upper"] = (np.full(parts["lower"].shape, end) for end in (np.inf, -np.inf))
        np.minimum.at(left["lower"], box_of[order], found.lower[order])
        np.maximum.at(left["upper"], box_of[order], found.upper[order])
        kept, first = np.unique(box_of[order], return_index=True)
        left, slopes = select(left, kept) | {"priority": lead[order[first]]}, found.slopes[order[first]]
        # Where the slopes say nothing, the side that has been halved least goes first.
        widths = left["upper"] - left["lower"]
        telling = np.isfinite(slopes * widths).all(axis=1, keepdims=True) & (slopes * widths).any(axis=1, keepdims=True)
        return halve(left, np.where(telling, slopes * widths, widths / (outer.upper - outer.lower)))

    def status() -> str:
        return f"Closing in: {search.examined:,} boxes bounded, {search.frontier.count:,} open"

    with suppress(TimeUp):
        search.run(step, batch=ends.function.batch, threads=threads, deadline=deadline, status=status)
    while search.frontier.count:
        closed = np.minimum(closed, search.frontier.pop(search.frontier.count)["bounds"].min(axis=0))
    ends.bound = np.maximum(ends.bound, closed)
    return search.examined
