"""The empirical tangent kernel of a finite network (Petersen and Zech, 11.3.4).

A dense layer with inputs H and backpropagated derivatives D adds (D D') * (H H' + 1), entry by entry, so its Jacobian
is never formed. Sparse, convolutional and shared weights have theirs written out for one tile of points at a time.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from provenet.core.errors import ProvenetError
from provenet.core.options import whole_number
from provenet.core.progress import Progress, silent
from provenet.learn.arguments import finite_inputs
from provenet.learn.kernels.tiles import ACCELERATOR_SIDE, MEMORY, fill, spare_values, tile_side
from provenet.learn.training.affine_maps import DenseMap
from provenet.learn.training.backpropagation import deltas, forward
from provenet.learn.training.parameters import Parameters, as_parameters
from provenet.network.network import Network
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import Array, DeviceName, Movable, namespace, read_device

# Larger tiles than these, in rows of the Jacobian and in values, are no faster.
_ROWS = 1024
_WORKING_VALUES = 2**26


def empirical_ntk(
    model: Network | Parameters,
    x: ArrayLike,
    z: ArrayLike | None = None,
    *,
    output: int | None = None,
    memory: float = MEMORY,
    device: DeviceName | None = None,
    progress: Progress | None = None,
) -> Floats:
    """<grad Phi(x_i, w), grad Phi(z_j, w)> for the rows of x and of z (by default x), with gradients by w.

    For a `Network`, w is its weights and biases as they are stored. A `Parameters` can freeze layers or choose the
    "ntk" parameterisation. The shape is (n, m) for one output, or if `output` picks one, and otherwise
    (n, m, outputs, outputs). At a kink the derivative is the one from the left. `memory` caps the bytes of the
    result and the work on it. With `device`, such as "cuda", the gradients are multiplied there.

    >>> affine = Network.from_arrays([([[5.0, 7.0]], [0.0])])
    >>> empirical_ntk(affine, [[1, 0], [1, 2]]).tolist()
    [[2.0, 2.0], [2.0, 6.0]]
    """
    device, parameters, progress = read_device(device), as_parameters(model), progress or silent
    network = parameters.start
    left = finite_inputs(x, "x", network)
    right = left if z is None else finite_inputs(z, "z", network)
    if output is not None and whole_number(output, "output", least=0) >= network.outputs:
        raise ProvenetError(f"there is no output {output}; they are numbered 0 to {network.outputs - 1}")
    outputs = range(network.outputs) if output is None else range(output, output + 1)
    c, features = len(outputs), _FeatureMap(parameters, outputs)

    what = f"a kernel between {len(left):,} and {len(right):,} points with {c:,} output(s)"
    spare = spare_values(len(left) * len(right) * c * c, memory, what)
    per_point = (4 + 2 * c) * parameters.neurons + 3 * c * len(features.places)
    # A device would wait for the host to find the same gradients again, so it keeps them all if they fit.
    everything = (len(left) + (0 if z is None else len(right))) * per_point
    keeps_all = device.uses_torch and 2 * everything <= spare
    spare -= everything if keeps_all else 0
    if device.accelerated:
        side = tile_side(spare, 5 * c * c, per_point, max(1, ACCELERATOR_SIDE // c))
    else:
        side = tile_side(min(spare, max(_WORKING_VALUES, 32 * per_point)), 5 * c * c, per_point, max(1, _ROWS // c))
    kept_rows: dict[int, _Features] = {}
    kept_columns = kept_rows if z is None else {}

    def tile(rows: slice, columns: slice) -> Array:
        if rows.start not in kept_rows:
            if not keeps_all:
                kept_rows.clear()
            kept_rows[rows.start] = device.put(features.at(left[rows]))
        theirs = kept_columns.get(columns.start) or device.put(features.at(right[columns]))
        if keeps_all:
            kept_columns[columns.start] = theirs
        return kept_rows[rows.start].products(theirs)

    with device.in_use():
        kernel = fill(np.empty((len(left), len(right), c, c)), tile, side, symmetric=z is None, progress=progress)
    return kernel[:, :, 0, 0] if c == 1 else kernel


@dataclass(frozen=True)
class _Factored(Movable):
    """A dense layer's gradient is the outer product of `delta` and (weight_scale `inputs`, bias_scale)."""

    delta: Array
    inputs: Array
    weight_scale: float
    bias_scale: float


@dataclass(frozen=True)
class _Features(Movable):
    """The gradients at some points. `jacobian` has shape (points, outputs, parameters outside the factored layers)."""

    factored: list[_Factored]
    jacobian: Array

    def products(self, other: "_Features") -> Array:
        total = _gram(self.jacobian, other.jacobian)
        for ours, theirs in zip(self.factored, other.factored, strict=True):
            term = _gram(ours.delta, theirs.delta)
            term *= (ours.weight_scale**2 * (ours.inputs @ theirs.inputs.T) + ours.bias_scale**2)[:, None, :, None]
            total += term
        return namespace(total).permute_dims(total, (0, 2, 1, 3))


def _gram(left: Array, right: Array) -> Array:
    xp, (n, c, width), m = namespace(left), left.shape, right.shape[0]
    return xp.reshape(xp.reshape(left, (n * c, width)) @ xp.reshape(right, (m * c, width)).T, (n, c, m, c))


class _FeatureMap:
    """Dense layers that share nothing are factored. The others have their gradients written out."""

    def __init__(self, parameters: Parameters, outputs: range) -> None:
        self.parameters, self.outputs, self.w = parameters, outputs, parameters.vector
        # The stored numbers are affine in w, and each depends on at most one entry of it.
        fixed = parameters.stored(np.zeros(parameters.size))
        self.scales = parameters.stored(np.ones(parameters.size)) - fixed
        tied = {position[0] for positions in parameters.start.shared for position in positions}
        free = {number: block for number, block in enumerate(parameters.blocks) if block and block.free}
        self.factored = {n: block for n, block in free.items() if isinstance(block.map, DenseMap) and n not in tied}
        self.written = {n: block for n, block in free.items() if n not in self.factored}
        spans = [np.arange(block.weights.start, block.biases.stop) for block in self.written.values()]
        self.places = np.concatenate([np.zeros(0, int), *spans])
        self.sharing = None
        if tied and self.written:
            from scipy.sparse import csr_array

            scales = self.scales[self.places]
            numbered = (parameters.stored(np.arange(parameters.size)) - fixed)[self.places]
            entries = np.unique(np.rint(numbered / np.where(scales == 0, 1, scales)), return_inverse=True)[1]
            self.sharing = csr_array((scales, (np.arange(len(scales)), entries)))

    def at(self, x: Floats) -> _Features:
        run, c = forward(self.parameters, self.w, x), len(self.outputs)
        stacks = {n: np.empty((len(x), c, len(block.map.biases))) for n, block in self.factored.items()}
        jacobian = np.empty((len(x), c, len(self.places)))
        for k, output in enumerate(self.outputs):
            seed = np.zeros_like(run.outputs)
            seed[:, output] = 1
            for number, _, delta in deltas(run, seed):
                if number in stacks:
                    stacks[number][:, k] = delta
                elif block := self.written.get(number):
                    ends = block.weights.start, block.biases.start, block.biases.stop
                    start, middle, stop = np.searchsorted(self.places, ends)
                    jacobian[:, k, start:middle] = block.map.gradients(delta, run.inputs[number])
                    jacobian[:, k, middle:stop] = block.map.bias_gradients(delta)
        if self.sharing is None:
            jacobian *= self.scales[self.places]
        else:
            jacobian = np.ascontiguousarray(jacobian.reshape(len(x) * c, -1) @ self.sharing).reshape(len(x), c, -1)
        factored = [
            _Factored(stacks[n], run.inputs[n], *self.scales[[block.weights.start, block.biases.start]].tolist())
            for n, block in self.factored.items()
        ]
        return _Features(factored, jacobian)
