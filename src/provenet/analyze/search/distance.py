"""The largest error of any network against a formula, by branch and bound on the inputs.

On a small box the formula is a plane and a remainder of second order (the mean value form). The network's linear
bounds are taken of the difference from that plane, so the slopes cancel and the bound is of second order too. The
network is bounded on the device, and the formula on the host.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from threading import Lock

import numpy as np

from provenet.analyze.bounds import loops
from provenet.analyze.bounds.domains import Domains, boxes
from provenet.analyze.bounds.jacobian import enclose_gradients
from provenet.analyze.bounds.propagation import enclose_at, propagate
from provenet.analyze.bounds.tuning import Objective, tune
from provenet.analyze.search.packed_sums import pack_sums, unpack_sums, whole_box
from provenet.analyze.search.witness import enclose_outputs
from provenet.core.box import Box
from provenet.core.deadline import Deadline, TimeUp
from provenet.core.printing import format_outward
from provenet.formula.batched import BatchedFormula
from provenet.formula.expression import Expr
from provenet.graph.graph import Graph
from provenet.numerics.array_types import Floats
from provenet.numerics.branch_and_bound import (
    BranchAndBound,
    Parts,
    batch_size,
    divisible,
    halve,
)
from provenet.numerics.devices.device import host
from provenet.numerics.spans import Spans

_FLOOR_POINTS = 4


class Distance:
    """A search that ends when `upper <= (1 + gap) lower`, or when `tolerance` is no longer between the two.

    At all times `lower <= sup |network - formula| <= upper` on `outer`, and `lower` is attained at `witness`.

    On a graph with a runtime's rounding, `upper` covers that too, while `lower` is the exact function's. `floor` is the
    largest bound on a single point, rounding included. No splitting gets below it, so it stands in for `lower` in the
    test for the end.
    """

    def __init__(
        self, graph: Graph, outputs: Sequence[Expr], outer: Box, inner: Box, gap: float, tolerance: float | None
    ) -> None:
        self.formulas = [BatchedFormula(output) for output in outputs]
        self._graph, self._gap, self._tolerance = graph, gap, tolerance
        self._outer, self._inner = boxes(outer.lower, outer.upper), boxes(inner.lower, inner.upper)
        self._lock = Lock()
        self._largest_seen = -1.0
        self._search = BranchAndBound(whole_box(graph, self._outer), graph.device)
        self.lower, self.floor, self.upper = 0.0, 0.0, np.inf
        self._exact = graph.exact()
        self.witness = self._inner.lower[0]

    @property
    def boxes(self) -> int:
        return self._search.examined

    @property
    def decided(self) -> bool:
        if self._tolerance is not None:
            return not self.lower <= self._tolerance < self.upper
        return self.upper <= self._enough

    @property
    def _enough(self) -> float:
        """The bound at which a box needs no more splitting."""
        if self._tolerance is not None and self.floor <= self._tolerance:
            return self._tolerance
        return (1 + self._gap) * max(self.lower, self.floor)

    def run(self, deadline: Deadline, threads: int) -> None:
        neurons, device = self._graph.neurons, self._graph.device
        batch = batch_size(neurons * len(self.formulas) + sum(formula.cost for formula in self.formulas), device)
        shares = np.random.default_rng(0).uniform(-0.05, 1.05, (8 * batch, self._graph.inputs))
        self._try(self._inner.lower * (1 - shares) + self._inner.upper * shares)
        with suppress(TimeUp), device.in_use():
            self._search.run(
                partial(self._step, deadline=deadline),
                batch=batch,
                threads=threads,
                deadline=deadline,
                # The whole box is bounded once in any case, so that there is an upper bound to show.
                done=lambda: self.decided and (self.boxes > 0 or self.upper < np.inf),
                status=lambda: (
                    "The error lies between " + " and ".join(format_outward(self.lower, self._upper_so_far(), 3))
                ),
            )
        self.upper = self._upper_so_far()

    def _upper_so_far(self) -> float:
        return min(self.upper, max(0.0, -self._search.bound))

    def _step(self, parts: Parts, deadline: Deadline) -> Parts:
        graph, domains, count = self._graph, Domains(parts["lower"], parts["upper"]), len(parts["depth"])
        put, placed = graph.device.put, graph.device.put(domains)
        layers = propagate(graph, placed, known=unpack_sums(graph, put(parts["sums"])), deadline=deadline)
        objective, slope_radii, noise = self._differences(domains)
        rows, every, objective = 2 * len(self.formulas), np.arange(count), put(objective)
        domain_of = put(every.repeat(rows))
        tuned = tune(graph, layers, placed, objective, domain_of, steps=1, rates=(0.7, 0.7), deadline=deadline)
        least, slopes = host((tuned.bound, tuned.rows))
        worst = every * rows + least.reshape(count, rows).argmin(axis=1)
        bound = np.minimum(-least[worst], np.minimum(-parts["priority"], self.upper))
        corners = domains.minimiser(slopes[worst], every)
        self._try(np.vstack([corners, domains.lower / 2 + domains.upper / 2]))
        if graph.precisions:
            self._raise_floor(np.vstack([corners[np.argsort(-bound)[:_FLOOR_POINTS]], self.witness]))

        chosen, pairs = put(worst), zip(tuned.weights, layers, strict=True)
        noise += host(sum(layer.noise(weights[chosen], domain_of[chosen]) for weights, layer in pairs))
        closed = (bound <= np.maximum(self._enough, np.nan_to_num(8 * noise, posinf=0))) | ~divisible(parts).any(axis=1)
        sums = host(pack_sums(layers))
        parts = self._search.close(parts | {"sums": sums, "priority": -bound, "depth": parts["depth"] + 1}, closed)
        if closed.all():
            return parts
        left, worst = np.flatnonzero(~closed), worst[~closed]
        _, spread = graph.device.run(enclose_gradients, graph, layers, objective.values[put(worst), 0], left)
        widths = parts["upper"] - parts["lower"]
        # Where the slopes say nothing, the side that has been halved least goes first.
        scores = (spread + slope_radii[worst] + np.abs(slopes[worst]) / 4) * widths
        shares = widths / (self._outer.upper - self._outer.lower)
        return halve(parts, np.where(np.isfinite(scores).all(axis=1, keepdims=True), scores, shares))

    def _differences(self, domains: Domains) -> tuple[Objective, Floats, Floats]:
        """Rows that lie below network - formula and below its negative, for each box and output in turn.

        With them come the radii of each row's slopes, and for each box the share of the bound that is rounding.
        """
        lower, upper, count, m = domains.lower, domains.upper, len(domains), len(self.formulas)
        centre = np.clip(lower / 2 + upper / 2, lower, upper)
        reach, size = np.maximum(upper - centre, centre - lower), np.maximum(np.abs(lower), np.abs(upper))
        constants, noise = np.empty((count, m, 2)), np.zeros(count)
        planes, slope_radii = np.empty((2, count, m, 2, lower.shape[1]))
        for output, formula in enumerate(self.formulas):
            here, anywhere = formula.values(centre, centre), formula.values(lower, upper)
            gradient = formula.gradients(lower, upper)
            slope = np.where(reach > 0, gradient.low / 2 + gradient.high / 2, 0)
            radius = np.where(reach > 0, np.maximum(gradient.high - slope, slope - gradient.low), 0)
            remainder = (radius * reach).sum(axis=1)
            curved = (here.high - here.low) + remainder < (anywhere.high - anywhere.low) + (np.abs(slope) * reach).sum(
                axis=1
            )
            slope = np.where(curved[:, None], slope, 0)
            offset = Spans(
                np.where(curved, here.low - remainder, anywhere.low),
                np.where(curved, here.high + remainder, anywhere.high),
            )
            scale = np.maximum(np.abs(offset.low), np.abs(offset.high)) + 2 * (np.abs(slope) * size).sum(axis=1)
            rounding, shift = self._graph.gamma * scale + loops.PAD, (slope * centre).sum(axis=1)
            constants[:, output] = np.stack([shift - offset.high - rounding, offset.low - shift - rounding], axis=1)
            planes[:, output], slope_radii[:, output] = np.stack([-slope, slope], axis=1), radius[:, None]
            noise = np.maximum(noise, np.where(curved, rounding + here.high - here.low, 0))
        signs = np.tile(np.kron(np.eye(m), [[1.0], [-1.0]]), (count, 1))
        rows = 2 * m * count
        objective = Objective(signs[:, None], constants.reshape(rows, 1), planes.reshape(rows, 1, -1))
        return objective, slope_radii.reshape(rows, -1), noise

    def _raise_floor(self, points: Floats) -> None:
        low, high = enclose_at(self._graph, Domains(points, points))
        for output, formula in enumerate(self.formulas):
            wanted = formula.values(points, points)
            errors = np.maximum(high[:, output] - wanted.high, wanted.low - low[:, output])
            with self._lock:
                self.floor = float(np.fmax.reduce([self.floor, *errors]))

    def _try(self, points: Floats) -> None:
        """Raise the lower bound if one of the points has a larger error."""
        points = self._inner.project(points)
        wanted = [formula.values(points, points) for formula in self.formulas]
        least, most = (np.stack(ends, axis=1) for ends in zip(*((f.low, f.high) for f in wanted), strict=True))
        outputs = self._graph.device.run(self._graph, points)
        errors = np.nan_to_num(np.abs(outputs - least), nan=0, posinf=0).max(axis=1)
        best = errors.argmax()
        if errors[best] > self._largest_seen * (1 + self._gap / 100):
            low, high = enclose_outputs(self._exact, points[best], points[best])
            attained = np.nextafter(np.fmax.reduce([*(low - most[best]), *(least[best] - high), 0]), 0)
            with self._lock:
                self._largest_seen = max(self._largest_seen, errors[best])
                if attained >= self.lower:
                    self.lower, self.witness = float(attained), points[best]
