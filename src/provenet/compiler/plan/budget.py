"""Share a tolerance, and a depth limit, among the operations.

The total size is least when each block's share of the error is proportional to its marginal size (by a Lagrange
multiplier). Blocks are chosen from the outputs down, since a block's slope decides how exact its argument must be.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from provenet.blocks.block import Span
from provenet.compiler.enclosures import Enclosures
from provenet.compiler.errors import CannotCompile
from provenet.compiler.plan.choice import BlockOptions, Choice, Specification
from provenet.compiler.plan.operation import Operation
from provenet.compiler.plan.select import EXACT, FIXED_DEPTH, choose_approximate
from provenet.compiler.trace import Step
from provenet.core.errors import ToleranceError

_SMALLEST_TOLERANCE = 1e-250

# Stands for the unknown number of neurons that a computed argument sums. Guessing too few costs far more.
_WIDE = 1000


class Budget:
    def __init__(
        self,
        operations: Sequence[Operation],
        outputs: Sequence[int],
        spans: Sequence[Span],
        options: BlockOptions,
        unit: float,
        enclosures: Enclosures,
    ) -> None:
        inputs = len(spans) - len(operations)
        self.operations = dict(enumerate(operations, start=inputs))
        self.outputs, self.spans, self.progress = outputs, spans, enclosures.progress
        shares = self._share_depth(options)
        for number, index in enumerate(outputs):
            if own := tuple(shape for shape in options.shapes if shape.output == number and index in shares):
                shares[index] = replace(shares[index], shapes=shares[index].shapes + own)
        self.specs = {
            index: Specification(op, [spans[arg] for arg in op.args], spans[index], shares[index], unit, enclosures)
            for index, op in self.operations.items()
        }
        self.exact = {k: EXACT[op.kind](self.specs[k]) for k, op in self.operations.items() if op.kind in EXACT}
        self.marginal_sizes = dict.fromkeys(self.operations.keys() - self.exact.keys(), 1.0)
        self._drafted = len(self.marginal_sizes) <= 1
        self._dependents: dict[int, set[int]] = defaultdict(set)
        for number, index in enumerate(outputs):
            self._dependents[index].add(number)
        for index, operation in reversed(self.operations.items()):
            for arg in operation.args:
                self._dependents[arg] |= self._dependents[index]

    def _share_depth(self, whole: BlockOptions) -> dict[int, BlockOptions]:
        """Every block gets an equal part of the layers that are left for the longest chain below it."""
        heights: dict[int, int] = defaultdict(int)
        for index, operation in self.operations.items():
            below = max((heights[arg] for arg in operation.args), default=0)
            heights[index] = below + FIXED_DEPTH.get(operation.kind, 1)
        if (max_depth := whole.max_depth) is None:
            return dict.fromkeys(self.operations, whole)
        if (least := max(heights[index] for index in self.outputs)) > max_depth:
            raise CannotCompile(f"this formula needs a depth of at least {least}, more than the {max_depth} allowed")
        left: dict[int, int] = defaultdict(lambda: max_depth)
        options = {}
        for index, operation in reversed(self.operations.items()):
            if (layers := FIXED_DEPTH.get(operation.kind)) is None:
                layers = math.ceil(left[index] / heights[index])
            options[index] = BlockOptions(layers, _WIDE if heights[index] > 1 else len(operation.meaning.variables))
            for arg in operation.args:
                left[arg] = min(left[arg], left[index] - layers)
        return options

    def plan(self, tolerances: Sequence[float]) -> tuple[Step, ...]:
        """Steps whose approximation error is expected to be just within each output's tolerance."""
        if not self._drafted:
            self._choose(tolerances, draft=True)
            self._drafted = True
        choices = self._choose(tolerances, draft=False)
        return tuple(Step(choices[index].block, op.args, self.spans[index]) for index, op in self.operations.items())

    def _choose(self, tolerances: Sequence[float], draft: bool) -> dict[int, Choice]:
        left = list(tolerances)
        unchosen = [0.0] * len(self.outputs)
        for index, marginal_size in self.marginal_sizes.items():
            for output in self._dependents[index]:
                unchosen[output] += marginal_size
        sensitivity: dict[int, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for number, index in enumerate(self.outputs):
            sensitivity[index][number] = 1.0

        choices, last = dict(self.exact), min(self.marginal_sizes, default=None)
        for count, (index, operation) in enumerate(reversed(self.operations.items())):
            gains = {output: weight for output, weight in sensitivity[index].items() if weight > 0}
            if index not in choices:
                self.progress(f"Choosing block {count + 1:,} of {len(self.operations):,}")
                marginal_size = self.marginal_sizes[index]
                shares = (left[o] * marginal_size / max(unchosen[o], marginal_size) / gains[o] for o in gains)
                share = float(min(shares, default=math.inf))  # a NumPy scalar would end up in the trace
                if not share > _SMALLEST_TOLERANCE:
                    raise ToleranceError("a part of the formula is left without any tolerance")
                spec = self.specs[index]
                size_only = draft and index == last
                spec = replace(spec, options=replace(spec.options, draft=draft, size_only=size_only))
                choices[index] = choice = choose_approximate(spec, share)
                for output in self._dependents[index]:
                    left[output] -= gains.get(output, 0.0) * min(choice.error, share)
                    unchosen[output] -= marginal_size
                self.marginal_sizes[index] = choice.marginal_size
            for arg, slope in zip(operation.args, choices[index].slopes, strict=True):
                if arg in self.operations:
                    for output, weight in gains.items():
                        sensitivity[arg][output] += weight * slope
        return choices
