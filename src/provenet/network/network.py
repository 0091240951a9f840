"""The network type (Petersen and Zech, Definitions 2.1 and 2.4)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from importlib.util import find_spec
from itertools import pairwise
from types import ModuleType
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from provenet.core.box import Box
from provenet.core.certificate import Certificate
from provenet.core.errors import ProvenetError
from provenet.core.notebook import html_table
from provenet.core.options import whole_number
from provenet.core.proof import Proof
from provenet.core.text import listed
from provenet.core.threads import available_cores
from provenet.network.activations import IDENTITY, Activation, as_activation
from provenet.network.evaluate.by_layers import evaluate_by_layers
from provenet.network.evaluate.tiled import TiledEvaluator, runs_in_kernel
from provenet.network.layer import Layer
from provenet.network.origin import Origin
from provenet.network.points import checked_caveats, checked_input_shape, checked_names, in_input_order
from provenet.network.pooling import MaxPool
from provenet.network.training_record import TrainingRecord
from provenet.network.weights.sharing import Sharing, repeated_parameters, sharing_classes
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import DeviceName, read_device

if TYPE_CHECKING:
    import torch

__all__ = ["Layer", "Network"]


@dataclass(frozen=True, init=False, repr=False)
class Network:
    """An immutable feed-forward network in float64: layers applied in turn, the last one without an activation.

    `shared` declares weight sharing, as groups of positions whose parameters are one and the same:
    (layer, row, column) for a weight and (layer, row) for a bias. `input_shape` is the shape of one point before
    it is flattened in C order, or None for a plain vector. `caveats` says, in short sentences, where an imported
    network departs from its source, and what the built parts of a composed one are good for. `parts_box` keeps those
    parts within their own boxes. `training` is what a network from `train` remembers of its data. Two networks are
    equal if all of this is, and their layers, names and proofs; how a weight is stored makes no difference.
    `origin` is the graph that a loaded model really runs, with its rounding, which bounds use in place of the layers.
    It is saved but not compared. A network with other layers drops it, and so does `exact`.

    >>> absolute = Network.from_arrays([([[1], [-1]], [0, 0]), ([[1, 1]], [0])])
    >>> absolute
    Network(inputs=1, outputs=1, depth=1, width=2, size=4)
    >>> absolute([[-3], [2]])
    array([[3.],
           [2.]])
    """

    layers: tuple[Layer, ...]
    input_names: tuple[str, ...] | None
    output_names: tuple[str, ...] | None
    proof: Proof | None
    shared: Sharing
    input_shape: tuple[int, ...] | None
    caveats: tuple[str, ...]
    parts_box: Box | None
    training: TrainingRecord | None
    origin: Origin | None = field(compare=False)

    def __init__(
        self,
        layers: Iterable[Layer],
        *,
        input_names: Iterable[str] | None = None,
        output_names: Iterable[str] | None = None,
        proof: Proof | None = None,
        shared: Iterable[Iterable[Sequence[int]]] = (),
        input_shape: Iterable[int] | None = None,
        caveats: Iterable[str] = (),
        parts_box: Box | None = None,
        training: TrainingRecord | None = None,
        origin: Origin | None = None,
    ) -> None:
        layers = _chained(layers)
        if proof is not None and not isinstance(proof, Proof):
            raise ProvenetError(f"proof must be a Proof or None, not {type(proof).__name__}")
        object.__setattr__(self, "layers", layers)
        object.__setattr__(self, "input_names", checked_names(input_names, layers[0].inputs, "input"))
        object.__setattr__(self, "output_names", checked_names(output_names, layers[-1].outputs, "output"))
        object.__setattr__(self, "proof", proof and proof.about((layers, self.input_names, self.output_names)))
        object.__setattr__(self, "shared", sharing_classes(shared, layers))
        object.__setattr__(self, "input_shape", checked_input_shape(input_shape, layers[0].inputs))
        object.__setattr__(self, "caveats", checked_caveats(caveats))
        object.__setattr__(self, "parts_box", parts_box)
        object.__setattr__(self, "training", training)
        object.__setattr__(self, "origin", origin if origin and origin.belongs_to(layers) else None)

    @classmethod
    def from_arrays(
        cls,
        arrays: Iterable[tuple[Any, ArrayLike | None]],
        activation: str | Activation | Iterable[str | Activation] = "relu",
        *,
        shared: Iterable[Iterable[Sequence[int]]] = (),
    ) -> "Network":
        """The network with the given (weight, bias) pairs, which are copied.

        A weight has shape (outputs, inputs) and is an array or a SciPy sparse matrix. `activation` is one for all
        hidden layers, or a list with one for each.
        """
        try:
            pairs = [(weight, bias) for weight, bias in arrays]
        except (TypeError, ValueError) as error:
            raise ProvenetError("from_arrays takes a list of (weight, bias) pairs, one for each layer") from error
        depth = max(len(pairs) - 1, 0)
        if isinstance(activation, str) or not isinstance(activation, Iterable):
            hidden = [as_activation(activation)] * depth
        else:
            hidden = [as_activation(each) for each in activation]
        if len(hidden) != depth:
            raise ProvenetError(f"give one activation, or one for each of the {depth} hidden layers, not {len(hidden)}")
        layers = []
        for index, ((weight, bias), sigma) in enumerate(zip(pairs, [*hidden, IDENTITY], strict=False)):
            try:
                layers.append(Layer(weight, bias, sigma))
            except ProvenetError as error:
                raise ProvenetError(f"layer {index}: {error}") from error
        return cls(layers, shared=shared)

    @property
    def inputs(self) -> int:
        return self.layers[0].inputs

    @property
    def outputs(self) -> int:
        return self.layers[-1].outputs

    @property
    def depth(self) -> int:
        """The number of hidden layers."""
        return len(self.layers) - 1

    @property
    def width(self) -> int:
        """The number of neurons in the largest hidden layer; 0 for an affine map."""
        return max((layer.outputs for layer in self.layers[:-1]), default=0)

    @cached_property
    def size(self) -> int:
        """The number of nonzero weights and biases, where shared ones count once."""
        return sum(layer.size for layer in self.layers) - repeated_parameters(self.shared, self.layers)

    @property
    def certificate(self) -> Certificate | None:
        """The error of a built network. For one that was loaded, it is derived again when it is first asked for."""
        if self.proof is None:
            return None
        if self.proof.derive is None:
            return self.proof.certificate
        # Python 3.11's cached_property would hold one lock for all networks while it derives.
        if "_derived" not in self.__dict__:
            self.__dict__["_derived"] = self.proof.derive(self)
        return self.__dict__["_derived"]

    @property
    def domain(self) -> Box | None:
        """The box that the network, or its parts, were built for. Outside it the outputs mean nothing."""
        box = self.proof.certificate.domain if self.proof else self.parts_box
        if box is None or len(box) != self.inputs:
            return None
        return replace(box, names=self.input_names or box.names)

    def __call__(self, points: ArrayLike, *, device: DeviceName | None = None) -> Floats:
        """The outputs at the points, as by `evaluate`."""
        return self.evaluate(points, device=device)

    def evaluate(self, points: ArrayLike, *, threads: int | None = None, device: DeviceName | None = None) -> Floats:
        """Map points of shape (n, inputs) to outputs of shape (n, outputs), in float64.

        Each point is flattened, so images need no reshaping, and for one input a 1-D array holds n points. One
        bare point gives shape (outputs,). NaN spreads to every output that depends on it. The columns of a data
        frame go by `input_names`, if it has any of them.

        A sparse network runs in a compiled kernel on `threads` threads, by default one for each core; the result
        is the same for any number. Dense products go to NumPy's BLAS, which has its own threads. With
        `device`, such as "cuda", the points go there a chunk at a time, and the outputs come back.
        """
        threads = available_cores() if threads is None else whole_number(threads, "threads", least=1)
        points = in_input_order(points, self.input_names)
        if (found := read_device(device)).uses_torch or self._tiled is None:
            return evaluate_by_layers(self, points, found)
        return self._tiled(points, threads)

    def exact(self) -> "Network":
        """The same layers as a mathematical object, without the graph and the precision that they were loaded with."""
        return replace(self, origin=None)

    def to_torch(self) -> "torch.nn.Sequential":
        """The network as a `torch.nn.Sequential` in float64, with copies of its parameters."""
        if find_spec("torch") is None:
            raise ProvenetError("to_torch needs PyTorch; install it with pip install 'provenet[torch]'")
        from provenet.network.torch_layers import as_module

        return as_module(self.layers, self.input_shape)

    @cached_property
    def _tiled(self) -> TiledEvaluator | None:
        return TiledEvaluator(self.layers) if runs_in_kernel(self.layers) else None

    # Without this, a NumPy scalar or array on the left would take the network for an array of objects.
    __array_ufunc__ = None

    def __add__(self, other: "Network | float") -> "Network":
        return _operators().add(self, other, signs=(1, 1))

    __radd__ = __add__

    def __sub__(self, other: "Network | float") -> "Network":
        return _operators().add(self, other, signs=(1, -1))

    def __rsub__(self, other: float) -> "Network":
        return _operators().add(self, other, signs=(-1, 1))

    def __mul__(self, other: float) -> "Network":
        return _operators().multiply(self, other)

    __rmul__ = __mul__

    def __truediv__(self, other: float) -> "Network":
        return _operators().divide(self, other)

    def __neg__(self) -> "Network":
        return self * -1

    def __matmul__(self, inner: Any) -> "Network":
        return _operators().chain(self, inner)

    def __rmatmul__(self, outer: Any) -> "Network":
        return _operators().chain(outer, self)

    def __repr__(self) -> str:
        counts = ("inputs", "outputs", "depth", "width", "size")
        return f"Network({', '.join(f'{count}={getattr(self, count)}' for count in counts)})"

    def _repr_html_(self) -> str:
        rows = []
        for index, layer in enumerate(self.layers):
            pools = isinstance(layer, MaxPool)
            kind, activation = type(layer if pools else layer.weight).__name__, "" if pools else layer.activation.name
            rows.append((str(index), kind, activation, f"{layer.outputs:,}", f"{layer.size:,}"))
        layers = html_table(repr(self), rows, header=("layer", "kind", "activation", "neurons", "size"))
        remarks = [("inputs", listed(self.input_names or ())), ("outputs", listed(self.output_names or ()))]
        remarks += [("caveat", text) for text in self.caveats]
        return layers + html_table("", remarks) + (self.certificate._repr_html_() if self.certificate else "")

    def __reduce__(self) -> tuple[Any, ...]:
        # Only the fields travel, not what is cached.
        return partial(type(self), **{each.name: getattr(self, each.name) for each in fields(self)}), ()


def _operators() -> ModuleType:
    # The calculus is built on this module, so it cannot be imported at the top.
    from provenet.network.calculus import infix as operators

    return operators


def _chained(given: Iterable[Layer]) -> tuple[Layer, ...]:
    layers = tuple(given) if isinstance(given, Iterable) else (given,)
    if not all(isinstance(layer, Layer) for layer in layers):
        raise ProvenetError("Network takes a list of Layer objects; for (weight, bias) pairs use Network.from_arrays")
    if not layers:
        raise ProvenetError("a network needs at least one layer")
    for index, (before, after) in enumerate(pairwise(layers)):
        if before.outputs != after.inputs:
            raise ProvenetError(
                f"layer {index} has {before.outputs} outputs, but layer {index + 1} takes {after.inputs} inputs; "
                "a weight has shape (outputs, inputs)"
            )
    if isinstance(layers[-1], MaxPool):
        raise ProvenetError("the last layer must be affine, not a MaxPool")
    if layers[-1].activation != IDENTITY:
        raise ProvenetError(f"the last layer must have the identity activation, not {layers[-1].activation}")
    return layers
