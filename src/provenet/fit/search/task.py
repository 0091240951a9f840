"""What a search is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from provenet.core.box import Box
from provenet.core.proof import Precision
from provenet.core.shapes import Shape
from provenet.network.network import Network
from provenet.numerics.array_types import Floats

Evidence = TypeVar("Evidence")
TIME_RAN_OUT = "time ran out"


class Samples(NamedTuple):
    """A row for each point. `values` and `allowed`, the error that is allowed there, have a column for each output."""

    points: Floats
    values: Floats
    allowed: Floats

    def take(self, rows: NDArray[np.int64]) -> "Samples":
        return Samples(*(part[rows] for part in self))

    def joined(self, other: "Samples") -> "Samples":
        return Samples(*(np.concatenate(pair) for pair in zip(self, other, strict=True)))


@dataclass(frozen=True)
class Task:
    """`box` holds all points at which the network will be used, and names its inputs.

    A candidate is shown to the judge once it uses at most the share `aim` of the allowed error at every sample,
    an estimate of its rounding included. The rest is left to the proof. With `side`, the allowed error lies on that
    side alone. `shapes` are asked for around the samples. The outputs in `radicals` are square roots of something
    smoother, so networks that end in a root are tried too or, with `only_radicals`, alone.
    """

    samples: Samples
    box: Box
    shapes: tuple[Shape, ...] = ()
    side: Literal["above", "below"] | None = None
    precision: Precision = "float64"
    activation: str = "isru"
    seed: int = 0
    aim: float = 0.92
    max_depth: int | None = None
    radicals: tuple[int, ...] = ()
    only_radicals: bool = False

    @property
    def roundoff(self) -> float:
        """Of the arithmetic within the network."""
        return 2.0**-24 if self.precision == "float32" else 2.0**-53

    @property
    def varying_shapes(self) -> list[Shape]:
        return [shape for shape in self.shapes if self.box.lower[shape.input] < self.box.upper[shape.input]]

    @property
    def hinge_shapes(self) -> list[Shape]:
        """A ReLU network's curvature is all in its kinks, so it is kept by the signs of one layer of hinges."""
        return [shape for shape in self.varying_shapes if shape.order == 2 and self.activation == "relu"]


@dataclass(frozen=True)
class Rejected:
    """A judge's no. `worse` are samples to fit as well, and `misshapen` points at which a shape fails.

    With neither, the search lowers its aim.
    """

    worse: Samples | None = None
    misshapen: Floats | None = None


# It returns the evidence for a candidate, or rejects it. It is called on the caller's thread, and may raise `TimeUp`.
Judge: TypeAlias = Callable[[Network], Evidence | Rejected]


@dataclass(frozen=True)
class Found(Generic[Evidence]):
    network: Network
    evidence: Evidence


class Unreached(Exception):
    """No candidate passed. A search with `factor` times the allowed error should succeed; it may be infinite."""

    def __init__(self, reason: str, factor: float) -> None:
        super().__init__(reason)
        self.reason, self.factor = reason, factor
