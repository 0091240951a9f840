"""Share a tolerance, and a depth limit, among the operations.

The total size is least when each block's share of the error is proportional to its appetite (by a Lagrange
multiplier). Blocks are chosen from the outputs down, since a block's slope decides how exact its argument must be.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from provenet.blocks.block import Span
from provenet.compiler.choice import Choice, Room
from provenet.compiler.decompose import Operation
from provenet.compiler.enclosures import Enclosures
from provenet.compiler.select import choose_approximate, choose_exact
from provenet.compiler.trace import Step
from provenet.core.errors import ProvenetError, ToleranceError

_SMALLEST_TOLERANCE = 1e-250

# Stands for the unknown number of neurons that a computed argument sums. Guessing too few costs far more.
_WIDE = 1000


class Budget:
    def __init__(
        self,
        operations: Sequence[Operation],
        outputs: Sequence[int],
        spans: Sequence[Span],
        room: Room,
        unit: float,
        enclosures: Enclosures,
    ) -> None:
        inputs = len(spans) - len(operations)
        self.operations = dict(enumerate(operations, start=inputs))
        self.outputs, self.spans, self.unit, self.enclosures = outputs, spans, unit, enclosures
        self.rooms = self._rooms(room)
        self.exact = {
            index: choose_exact(operation, [spans[arg] for arg in operation.args], spans[index], self.rooms[index])
            for index, operation in self.operations.items()
            if self._is_affine(operation) or operation.kind in ("kinks", "maximum", "wave")
        }
        self.appetites = dict.fromkeys(self.operations.keys() - self.exact.keys(), 1.0)
        self._appetites_known = len(self.appetites) <= 1
        self._served: dict[int, set[int]] = defaultdict(set)
        for number, index in enumerate(outputs):
            self._served[index].add(number)
        for index, operation in reversed(self.operations.items()):
            for arg in operation.args:
                self._served[arg] |= self._served[index]

    def _is_affine(self, operation: Operation) -> bool:
        if operation.kind == "product":
            return any(arg in self.operations and not self.operations[arg].meaning.variables for arg in operation.args)
        return operation.kind in ("affine", "constant", "offset")

    def _rooms(self, whole: Room) -> dict[int, Room]:
        """Every block gets an equal part of the layers that are left for the longest chain below it."""
        heights: dict[int, int] = defaultdict(int)
        for index, operation in self.operations.items():
            heights[index] = max((heights[arg] for arg in operation.args), default=0) + (not self._is_affine(operation))
        if (max_depth := whole.layers) is None:
            return dict.fromkeys(self.operations, whole)
        if (least := max(heights[index] for index in self.outputs)) > max_depth:
            raise ProvenetError(f"this formula needs a depth of at least {least}, more than the {max_depth} allowed")
        left: dict[int, int] = defaultdict(lambda: max_depth)
        rooms = {}
        for index, operation in reversed(self.operations.items()):
            if self._is_affine(operation):
                layers = 0
            else:
                layers = 1 if operation.kind in ("kinks", "maximum") else math.ceil(left[index] / heights[index])
            rooms[index] = Room(layers, _WIDE if heights[index] > 1 else len(operation.meaning.variables))
            for arg in operation.args:
                left[arg] = min(left[arg], left[index] - layers)
        return rooms

    def plan(self, tolerance: float) -> tuple[Step, ...]:
        """Steps whose approximation error is expected to be just within `tolerance` for each output."""
        if not self._appetites_known:
            self._choose(tolerance, draft=True)
            self._appetites_known = True
        choices = self._choose(tolerance, draft=False)
        return tuple(Step(choices[index].block, op.args, self.spans[index]) for index, op in self.operations.items())

    def _choose(self, tolerance: float, draft: bool) -> dict[int, Choice]:
        left = [tolerance] * len(self.outputs)
        waiting = [0.0] * len(self.outputs)
        for index, appetite in self.appetites.items():
            for output in self._served[index]:
                waiting[output] += appetite
        influence: dict[int, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for number, index in enumerate(self.outputs):
            influence[index][number] = 1.0

        choices = dict(self.exact)
        for count, (index, operation) in enumerate(reversed(self.operations.items())):
            felt = {output: weight for output, weight in influence[index].items() if weight > 0}
            if index not in choices:
                self.enclosures.progress(f"Choosing block {count + 1:,} of {len(self.operations):,}")
                appetite = self.appetites[index]
                shares = (left[o] * appetite / max(waiting[o], appetite) / weight for o, weight in felt.items())
                share = float(min(shares, default=math.inf))  # a NumPy scalar would end up in the trace
                if not share > _SMALLEST_TOLERANCE:
                    raise ToleranceError("a part of the formula is left without any tolerance")
                arg_spans = [self.spans[arg] for arg in operation.args]
                room = replace(self.rooms[index], draft=draft)
                choices[index] = choice = choose_approximate(
                    operation, arg_spans, self.spans[index], share, room, self.unit, self.enclosures
                )
                for output in self._served[index]:
                    left[output] -= felt.get(output, 0.0) * min(choice.error, share)
                    waiting[output] -= appetite
                self.appetites[index] = choice.appetite
            for arg, slope in zip(operation.args, choices[index].slopes, strict=True):
                if arg in self.operations:
                    for output, weight in felt.items():
                        influence[arg][output] += weight * slope
        return choices
