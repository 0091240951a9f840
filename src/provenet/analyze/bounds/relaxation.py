"""The rule of each kind of node: its ranges, its slopes, and two lines around each of its terms."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds import curves, loops
from provenet.analyze.bounds.array_loops import loops_for
from provenet.graph.graph import Graph
from provenet.graph.node import Node
from provenet.graph.operations import PiecewiseLinearOperation, ProductOperation, SmoothOperation
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import Movable, namespace
from provenet.numerics.rounding import SAFETY, UNIT_ROUNDOFF
from provenet.numerics.spans import ALLOWANCE
from provenet.operators.multivariate.staircases import Staircase

Range = tuple[Floats, Floats]


@dataclass(frozen=True)
class Relaxation(Movable):
    """One node on a batch of domains. `domain_of` says to which of them each row of weights belongs.

    `lower` and `upper` bound the sums z. `slack` is gamma (|W| |x| + |b|): for a weight a on z, |a| slack covers
    the rounding of a W and a b. If the node has a runtime's `errors`, z is any sum that the runtime may compute,
    `slack` also holds its distance from W x + b, and the lines enclose the computed terms.

    `lines` has the shape (domains, 2, choices + 1, 2, neurons): below or above, which line, slope or intercept. Any
    mixture of the choices is valid too. The last line is the usual one, and `places` says where among the choices it
    lies, from 0 to 1; it is None for kinks.
    """

    node: Node
    lower: Floats
    upper: Floats
    slack: Floats
    lines: Floats
    places: Floats | None

    @staticmethod
    def enclose(node: Any, lower: Floats, upper: Floats, gamma: float) -> tuple[Floats, Floats | None]:
        """The lines and their usual places."""
        raise NotImplementedError

    def range_from_sums(self) -> Range:
        """Bounds on the exact values at the sums."""
        raise NotImplementedError

    def value_range(self, read: Range) -> Range:
        """The same, given also bounds on what the node reads."""
        return self.range_from_sums()

    def value_errors(self) -> Floats | None:
        """How far a runtime's values can be from those, if it rounds them."""
        if (errors := self.node.errors) is None or errors.values is None:
            return None
        return errors.of_values(_reach(*self.range_from_sums()), self._arguments()) * SAFETY

    def as_computed(self, values: Range) -> Range:
        """Bounds on a runtime's values, given those on the exact ones."""
        if (errors := self.node.errors) is None or errors.values is None:
            return values
        xp, arguments = namespace(self.lower), self._arguments()
        below, above = (errors.of_values(abs(end), arguments) * SAFETY for end in values)
        least, most = xp.nextafter(values[0] - below, -np.inf), xp.nextafter(values[1] + above, np.inf)
        return xp.where(below == 0, values[0], least), xp.where(above == 0, values[1], most)

    def band(self, gamma: float) -> tuple[Floats, Floats, Floats]:
        """A slope for each term, and the intercepts of two parallel lines that can stand for the usual ones."""
        xp, (below, above) = namespace(self.lower), (self.lines[:, side, -1] for side in (0, 1))
        slope, reach = below[:, 0] / 2 + above[:, 0] / 2, _reach(self.lower, self.upper)
        ends = []
        for line, sign, outer in ((below, -1, xp.minimum), (above, 1, xp.maximum)):
            tilt = line[:, 0] - slope
            rounding = gamma * (abs(tilt) * reach + abs(line[:, 1])) + loops.PAD
            ends.append(line[:, 1] + outer(tilt * self.lower, tilt * self.upper) + sign * rounding)
        return slope, ends[0], ends[1]

    def undefined(self) -> NDArray[np.bool_] | None:
        """The domains on which an operand may leave its operator's domain; None if it never can."""
        return None

    def _arguments(self) -> Floats:
        return self.node.by_value(_reach(self.lower, self.upper))

    def slope_range(self, domain_of: Any) -> Range:
        """The range of each term's difference quotients."""
        raise NotImplementedError

    @property
    def unstable(self) -> NDArray[np.bool_]:
        return self.node.unstable(self.lower, self.upper)

    def substitute(self, rows: Floats, domain_of: NDArray[Any], total: Floats, parameters: Any = None) -> Floats:
        """Weights on the terms as weights on the sums; `total` takes the rest. The usual lines overwrite `rows`."""
        common = rows, domain_of, self.lines, self.node.bias, self.slack
        if parameters is None:
            loops_for(rows).substitute(*common, total)
            return rows
        on_sums = namespace(rows).empty(rows.shape)
        loops_for(rows).substitute_chosen(*common, self.lower, self.upper, parameters, on_sums, total)
        return on_sums

    def ascend(self, rows: Floats, domain_of: NDArray[Any], split: Any, z: Floats, parameters: Any, *adam: Any) -> None:
        """Take the sums z through the chosen lines, and move the parameters up the bound, both in place."""
        rows = self._in_units_of_sums(rows, domain_of, split) if self._is_steep else rows
        loops_for(rows).ascend(rows, domain_of, self.lines, self.lower, self.upper, split, z, parameters, *adam)

    @property
    def _is_steep(self) -> bool:
        """Whether its slopes may be of any size."""
        if isinstance(self.node, SmoothOperation):
            return not isinstance(self.node.operator, Staircase)
        return not self.node.jumps and self.node.layer.activation.lipschitz == np.inf

    def _in_units_of_sums(self, rows: Floats, domain_of: NDArray[Any], split: Any) -> Floats:
        """A multiplier's steps follow the rows' mean size. This makes that the mean weight on the split sums."""
        if not split.any():
            return rows
        xp, split = namespace(rows), split[domain_of]
        slopes = abs(self.lines[:, 0, -1, 0]) + abs(self.lines[:, 1, -1, 0])
        wanted = xp.where(split, abs(rows) * slopes[domain_of], 0.0).sum(axis=1) / (8 * split.sum(axis=1))
        factor = wanted / xp.mean(abs(rows), axis=1)
        return rows * xp.where((factor > 0) & (factor < np.inf), factor, 1.0)[:, None]

    def noise(self, weights: Floats, domain_of: NDArray[Any]) -> Floats:
        """About how much of each row's bound is this node's allowance for rounding in float64, a runtime's aside."""
        allowance, rounding = 0 if self.places is None else 2 * ALLOWANCE, self.node.rounding
        share = 1.0 if rounding is None else min(1.0, 8 * UNIT_ROUNDOFF / rounding.precision.unit)
        return (abs(weights) * (share * self.slack[domain_of] + allowance)).sum(axis=1)

    def usual_places(self, domain_of: NDArray[Any]) -> NDArray[Any]:
        """Shape (rows, 2, neurons), or one that broadcasts to it."""
        if self.places is not None:
            return self.places[domain_of]
        return (self.upper > -self.lower)[domain_of, None]


class Kinks(Relaxation):
    @staticmethod
    def enclose(node: Node, lower: Floats, upper: Floats, gamma: float) -> tuple[Floats, None]:
        lines = namespace(lower).empty((len(lower), 2, 3, 2, node.width))
        loops_for(lower).kink_lines(lower, upper, node.negative_slope, gamma, lines)
        return lines, None

    def band(self, gamma: float) -> tuple[Floats, Floats, Floats]:
        """The chord's slope lies between those of the arms, which meet at zero."""
        below, above, slope = self.lines[:, 0, -1], self.lines[:, 1, -1], self.node.negative_slope
        assert slope is not None
        chord = namespace(below).where(slope <= 1, above[:, 0], below[:, 0])
        return chord, below[:, 1], above[:, 1]

    def range_from_sums(self) -> Range:
        xp, layer, lower, upper = namespace(self.lower), self.node.layer, self.lower, self.upper
        if not layer.activation.parameter:
            floor = xp.where(self.node.bends, 0, -np.inf)
            return xp.maximum(lower, floor), xp.maximum(upper, floor)
        values = layer.activate(xp.stack([lower, upper, xp.clip(0, lower, upper)]))
        return xp.nextafter(xp.min(values, axis=0), -np.inf), xp.nextafter(xp.max(values, axis=0), np.inf)

    def slope_range(self, domain_of: Any) -> Range:
        xp, slope = namespace(self.lower), self.node.negative_slope
        left, right = xp.where(self.lower[domain_of] >= 0, 1.0, slope), xp.where(self.upper[domain_of] <= 0, slope, 1.0)
        return xp.minimum(left, right), xp.maximum(left, right)


class Curves(Relaxation):
    @staticmethod
    def enclose(node: Node, lower: Floats, upper: Floats, gamma: float) -> Range:
        xp = namespace(lower)
        flat = curves.curve_lines(node.layer.activation, lower.ravel(), upper.ravel(), gamma)
        lines, places = _by_domain(*flat, lower.shape)
        if node.layer.identity.any():
            lines = xp.where(node.bends, lines, xp.asarray([[1.0], [0.0]]))
        return lines, places

    def range_from_sums(self) -> Range:
        xp, bends = namespace(self.lower), self.node.bends
        least, most = self.node.layer.activation.operator.value_range(self.lower, self.upper)
        return xp.where(bends, least, self.lower), xp.where(bends, most, self.upper)

    def slope_range(self, domain_of: Any) -> Range:
        xp, bends = namespace(self.lower), self.node.bends
        least, most = curves.slope_range(self.node.layer.activation, self.lower[domain_of], self.upper[domain_of])
        return xp.where(bends, least, 1.0), xp.where(bends, most, 1.0)


class SummedKinks(Kinks):
    node: PiecewiseLinearOperation

    def range_from_sums(self) -> Range:
        xp, node = namespace(self.lower), self.node
        least, most = xp.zeros((2, len(self.lower), node.outputs))
        for sign, low, high in zip(node.signs, *map(node.blocks, super().range_from_sums()), strict=True):
            low, high = (low, high) if sign > 0 else (-high, -low)
            least, most = xp.nextafter(least + low, -np.inf), xp.nextafter(most + high, np.inf)
        return least, most

    def value_range(self, read: Range) -> Range:
        """What the operator's own rule and the ranges of its terms have in common."""
        xp, node, (least, most) = namespace(self.lower), self.node, self.range_from_sums()
        low, high = node.operator.range(*(node.blocks(node.operands.apply(end)) for end in read))
        return xp.where(least > low, least, low), xp.where(most < high, most, high)


class Operands(Relaxation):
    """An operator with rules of its own. As it stands, this serves those of one operand."""

    node: SmoothOperation

    @staticmethod
    def enclose(node: Any, lower: Floats, upper: Floats, gamma: float) -> Range:
        return _by_domain(*curves.operator_lines(node.operator, lower.ravel(), upper.ravel(), gamma), lower.shape)

    def range_from_sums(self) -> Range:
        return self.node.operator.range(self.node.blocks(self.lower), self.node.blocks(self.upper))

    def undefined(self) -> NDArray[np.bool_] | None:
        xp = namespace(self.lower)
        return ~xp.all(xp.isfinite(self.lines[:, :, -1, 1]), axis=(1, 2))

    def slope_range(self, domain_of: Any) -> Range:
        xp, blocks = namespace(self.lower), self.node.blocks
        least, most = self.node.operator.slope_range(blocks(self.lower[domain_of]), blocks(self.upper[domain_of]))
        return xp.hstack(least), xp.hstack(most)


class Planes(Operands):
    """A plane is a line for each operand. Only together are they valid, so all take the place of the first."""

    @staticmethod
    def enclose(node: ProductOperation, lower: Floats, upper: Floats, gamma: float) -> Range:
        xp, arity = namespace(lower), node.operator.arity
        lines, reach = xp.empty((len(lower), 2, 3, 2, node.width)), xp.maximum(abs(lower), abs(upper))
        for side, planes in enumerate(node.operator.planes(node.blocks(lower), node.blocks(upper))):
            size = sum(node.gather(abs(xp.hstack(slopes)) * reach) + abs(intercept) for slopes, intercept in planes)
            outward = (4 * gamma * size + loops.PAD) * (1 if side else -1)
            for choice, (slopes, intercept) in enumerate(planes):
                lines[:, side, choice, 0] = xp.hstack(slopes)
                lines[:, side, choice, 1] = node.spread(intercept * (1 / arity) + outward)
        lines[:, :, 2] = lines[:, :, 0] / 2 + lines[:, :, 1] / 2
        return lines, xp.full((len(lower), 2, node.width), 0.5)

    def undefined(self) -> None:
        return None

    def substitute(self, rows: Floats, domain_of: NDArray[Any], total: Floats, parameters: Any = None) -> Floats:
        if parameters is not None:
            first, *others = self.node.blocks(parameters[:, :2])
            for places in others:
                places[...] = first
        return super().substitute(rows, domain_of, total, parameters)

    def ascend(self, rows: Floats, domain_of: NDArray[Any], split: Any, z: Floats, parameters: Any, *adam: Any) -> None:
        xp, (_, step, _), outputs = namespace(z), adam, self.node.outputs
        change = self.lines[domain_of, :, 1] - self.lines[domain_of, :, 0]
        gain = xp.nan_to_num(rows[:, None, :outputs] * self.node.gather(change[:, :, 0] * z[:, None] + change[:, :, 1]))
        used = xp.stack([rows[:, :outputs] >= 0, rows[:, :outputs] < 0], axis=1)
        places = xp.clip(parameters[:, :2, :outputs] + xp.where(used, step * xp.sign(gain), 0.0), 0.0, 1.0)
        super().ascend(rows, domain_of, split, z, parameters, *adam)
        parameters[:, :2, :outputs] = places


_OPERATIONS: dict[type[Node], type[Relaxation]] = {
    PiecewiseLinearOperation: SummedKinks,
    SmoothOperation: Operands,
    ProductOperation: Planes,
}


def relax(node: Node, lower: Floats, upper: Floats, slack: Floats, gamma: float) -> Relaxation:
    rule = _OPERATIONS.get(type(node), Kinks if node.kinked else Curves)
    layer = rule(node, lower, upper, slack, *rule.enclose(node, lower, upper, gamma))
    if (errors := layer.value_errors()) is not None:
        # The first term of each value takes its error. The lines' own padding covers the rounding of this sum.
        outward = (errors * (1 + 4 * gamma))[:, None]
        layer.lines[:, 0, :, 1, : node.outputs] -= outward
        layer.lines[:, 1, :, 1, : node.outputs] += outward
    return layer


def _by_domain(lines: Floats, places: Floats, shape: tuple[int, ...]) -> Range:
    xp = namespace(lines)
    lines = xp.ascontiguousarray(xp.moveaxis(lines.reshape(*lines.shape[:3], *shape), 3, 0))
    return lines, xp.moveaxis(places.reshape(2, *shape), 1, 0)


def _reach(lower: Floats, upper: Floats) -> Floats:
    return namespace(lower).maximum(abs(lower), abs(upper))


def assumptions_of(graph: Graph) -> tuple[str, ...]:
    """What a bound on this graph rests on."""
    curved = {node.layer.activation for node in graph.nodes if not node.jumps}
    smooth = {node.operator.name for node in graph.nodes if isinstance(node, SmoothOperation) and node.operator.trusted}
    trusted = sorted({sigma.name for sigma in curved if sigma.negative_slope is None} | smooth)
    of_runtime = dict.fromkeys(words for node in graph.nodes if node.rounding for words in node.rounding.trusted)
    return (*graph.caveats, *([curves.allowance_caveat(trusted, graph.device)] if trusted else []), *of_runtime)
