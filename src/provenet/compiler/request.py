"""What the compiler is asked for, apart from the tolerance, and what it gives."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from provenet.blocks.realise import body_format
from provenet.compiler.certify import Bound
from provenet.compiler.trace import Side, Trace
from provenet.core.box import Box
from provenet.core.proof import Precision
from provenet.core.shapes import Shape
from provenet.formula.parser import Formula
from provenet.formula.predicate import Predicate
from provenet.formula.sampling import sample
from provenet.network.network import Network
from provenet.numerics.array_types import Floats


@dataclass(frozen=True)
class Request:
    """The network follows the formula on all of the box, but a refusal speaks only of the domain `where`."""

    formula: Formula
    box: Box
    precision: Precision
    max_depth: int | None
    side: Side | None
    shapes: tuple[Shape, ...] = ()
    where: Predicate | None = None

    @property
    def unit(self) -> float:
        """The unit roundoff of the network's body."""
        return body_format(self.precision).unit

    @property
    def names(self) -> tuple[str, ...]:
        return self.formula.output_names(self.box.names)

    def some_values(self) -> Floats:
        """The outputs at seeded points of the box, with zeros for those that floats cannot hold."""
        shares = _shares(len(self.box))
        values = sample(self.formula.outputs, self.box.lower * (1 - shares) + self.box.upper * shares)
        return np.where(np.abs(values) < 1e150, values, 0.0)


@lru_cache(maxsize=8)
def _shares(inputs: int) -> Floats:
    return np.random.default_rng(0).uniform(-0.05, 1.05, (64, inputs)).clip(0, 1)


@dataclass(frozen=True)
class Compiled:
    trace: Trace
    network: Network
    bounds: list[Bound]
