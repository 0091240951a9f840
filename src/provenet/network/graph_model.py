"""An imported model that is known by its graph alone."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from provenet.core.errors import ProvenetError
from provenet.network.layer import Layer
from provenet.network.origin import Origin, Step, run_steps
from provenet.network.points import as_batch, checked_caveats, checked_input_shape, checked_names, in_input_order
from provenet.network.softmax import Softmax
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import DeviceName, host, read_device
from provenet.operators.multivariate.base import PiecewiseLinear

# A chunk of points holds about this many values in its widest step.
_CHUNK_VALUES, _ACCELERATOR_CHUNK_VALUES = 2**17, 2**25
_FEWEST_POINTS = 16
_OF_LAYERS = ("layers", "depth", "width", "shared", "parts_box", "to_torch", "exact")


class NoLayersError(ProvenetError, AttributeError):
    """Something needs a chain of layers, and the model is none."""


@dataclass(frozen=True, eq=False, repr=False)
class GraphModel:
    """What `pn.load` gives for a model that is no chain of layers, such as one that ends in a Softmax.

    It is evaluated, saved, bounded and verified as a `Network` is, and has the same `inputs`, `outputs`, `size`,
    `input_names`, `output_names`, `input_shape` and `caveats`. It has no layers, so no depth, width or calculus.
    `pn.load(model, outputs="logits")` gives the values before a final Softmax.
    """

    inputs: int
    origin: Origin
    input_names: tuple[str, ...] | None = None
    output_names: tuple[str, ...] | None = None
    input_shape: tuple[int, ...] | None = None
    caveats: tuple[str, ...] = ()

    # Only networks that provenet built or trained have these.
    proof: ClassVar[None] = None
    certificate: ClassVar[None] = None
    domain: ClassVar[None] = None
    training: ClassVar[None] = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "input_names", checked_names(self.input_names, self.inputs, "input"))
        object.__setattr__(self, "output_names", checked_names(self.output_names, self.outputs, "output"))
        object.__setattr__(self, "input_shape", checked_input_shape(self.input_shape, self.inputs))
        object.__setattr__(self, "caveats", checked_caveats(self.caveats))

    @property
    def outputs(self) -> int:
        return self.origin.steps[-1].outputs

    @cached_property
    def size(self) -> int:
        """The number of nonzero weights and biases in its steps."""
        return sum(step.rule.size for step in self.origin.steps if isinstance(step.rule, Layer))

    @property
    def ending(self) -> Softmax | None:
        """The Softmax or LogSoftmax across all outputs that is its last step, if it has one."""
        last = self.origin.steps[-1].rule
        return last if isinstance(last, Softmax) and last.classes == self.outputs else None

    def before_ending(self) -> "GraphModel":
        """The steps up to the logits, on which analyses compare classes. It has no source, so it cannot be saved."""
        if self.ending is None:
            return self
        *steps, last = self.origin.steps
        assert last.places is not None
        lengths = [self.inputs if source < 0 else steps[source].outputs for source in last.sources]
        if last.sources != (len(steps) - 1,) or not steps or last.places[0].tolist() != list(range(lengths[0])):
            picks = sparse.eye_array(sum(lengths), format="csr")[last.places[0]]
            steps.append(Step(Layer(picks, None, "identity"), last.sources))
        return replace(self, origin=Origin(traced=tuple(steps)))

    @property
    def obstacles(self) -> tuple[str, ...]:
        """The names of its operators that no layers can spell."""
        rules = (step.rule for step in self.origin.steps)
        return tuple(dict.fromkeys(rule.name for rule in rules if not isinstance(rule, Layer | PiecewiseLinear)))

    def __call__(self, points: ArrayLike, *, device: DeviceName | None = None) -> Floats:
        """The outputs at the points, as by `evaluate`."""
        return self.evaluate(points, device=device)

    def evaluate(self, points: ArrayLike, *, threads: int | None = None, device: DeviceName | None = None) -> Floats:
        """The outputs in float64, for points as `Network.evaluate` takes them. `threads` is left to NumPy's BLAS."""
        steps, place = self.origin.steps, read_device(device)
        batch, single = as_batch(in_input_order(points, self.input_names), self.inputs)
        values = np.empty((len(batch), self.outputs))
        chunk_values = _ACCELERATOR_CHUNK_VALUES if place.accelerated else _CHUNK_VALUES
        count = max(_FEWEST_POINTS, chunk_values // max(self.inputs, *(step.outputs for step in steps)))
        with np.errstate(all="ignore"), place.in_use():
            for start in range(0, len(batch), count):
                x = place.put(np.asarray(batch[start : start + count], dtype=np.float64))
                values[start : start + count] = host(run_steps(steps, x))
        return values[0] if single else values

    def lacks_layers(self, need: str) -> NoLayersError:
        """The error for something that needs layers, with what to do."""
        if self.ending and not self.before_ending().obstacles:
            return NoLayersError(
                f"{need} needs a chain of layers, and this model ends in a {self.ending.name}; load it with "
                '`outputs="logits"` for the network before that'
            )
        reason = f"has the operators {', '.join(self.obstacles)}" if self.obstacles else "was read as a graph"
        return NoLayersError(
            f"{need} needs a chain of layers, and this model {reason}. It can be evaluated, bounded and verified, and "
            "`outputs=` can keep a part of it"
        )

    def __add__(self, other: object = None) -> NoReturn:
        raise self.lacks_layers("the calculus")

    __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __neg__ = __matmul__ = __rmatmul__ = __add__
    __array_ufunc__ = None

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            if name in _OF_LAYERS:
                raise self.lacks_layers(name)
            raise AttributeError(f"a GraphModel has no attribute {name!r}")

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, GraphModel):
            return NotImplemented
        return self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[Any, ...]:
        graph = self.origin.source or self.origin
        return graph, self.input_names, self.output_names, self.input_shape, self.caveats

    def __repr__(self) -> str:
        counts = f"inputs={self.inputs}, outputs={self.outputs}, steps={len(self.origin.steps)}, size={self.size}"
        return f"GraphModel({counts})"

    def __reduce__(self) -> tuple[Any, ...]:
        return GraphModel, tuple(getattr(self, each.name) for each in fields(self))


def refuse_graphs(need: str, *given: object) -> None:
    """Say what to do if one of these is a model without layers."""
    for each in given:
        if isinstance(each, GraphModel):
            raise each.lacks_layers(need)
