"""Interpolation of n + 1 rows by one hidden layer of n neurons (Theorem 9.3)."""

import math

import numpy as np

from provenet.construct.tables.claim import VERSION, TableClaim, box_of, describe
from provenet.construct.tables.rows import distinct, require_moderate, require_rows
from provenet.core.certificate import Certificate
from provenet.core.errors import CheckError, LimitError, ProvenetError
from provenet.core.printing import format_up
from provenet.core.progress import Progress
from provenet.core.table import Data
from provenet.core.text import counted
from provenet.core.warn import warn
from provenet.formats.stored import weights_hash
from provenet.network import Activation, Dense, Layer, Network
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY, TINY, exact, gamma, up
from provenet.numerics.spans import ULPS
from provenet.operators.table import ACTIVATIONS

RELU_ROWS = 20_000
OTHER_ROWS = 5_000
CELLS = 5_000_000

# Smooth steps, which have `levels`, and hinges, whose slope is at most this.
_HINGE_SLOPE = 1.13
_USABLE = {
    name: sigma
    for name, sigma in ACTIVATIONS.items()
    if sigma.levels or (name != "identity" and sigma.lipschitz <= _HINGE_SLOPE)
}
_DIRECTIONS = 64
_BLOCK = 2**16


def interpolate(table: Data, activation: str, progress: Progress) -> Network:
    name = str(activation).strip().lower()
    if name not in _USABLE:
        raise ProvenetError(f"the activation must be one of {', '.join(_USABLE)}, not {activation!r}")
    require_moderate(table)
    data = distinct(table)
    require_rows(data, RELU_ROWS if name == "relu" else OTHER_ROWS, f'`method="shallow"` with {name}')
    if (cells := data.inputs.size + data.targets.size) > CELLS:
        raise LimitError(f'{data.source} has {cells:,} cells, and `method="shallow"` takes at most {CELLS:,}')
    progress("Solving for the output weights")
    try:
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            layers = _layers(data.inputs, data.targets, Activation(name))
            miss, rounding = _errors(layers, data, progress)
    except (FloatingPointError, np.linalg.LinAlgError):
        miss = rounding = math.inf
    # Room for another platform's sums, which may differ from ours by twice the rounding.
    approximation, rounding = (miss + 3.03 * rounding) * SAFETY, 1.01 * rounding
    spread = float(np.ptp(data.targets, axis=0).max()) or float(np.abs(data.targets).max()) or 1.0
    cure = 'the rows lie too close along one direction for their size; `method="mesh"` or lipschitz does better'
    if not approximation < spread:
        raise ProvenetError(f"{data.source}: one hidden layer cannot be proved to fit in float64, as {cure}")
    if approximation > 1e-4 * spread:
        message = f"the rows are proved to be met only within {format_up(approximation + rounding)}, as {cure}"
        warn(message)
    summary = describe(table, f"interpolation by one hidden layer of {name} neurons")
    entries = {"weights": weights_hash(Network(layers)), "approximation": approximation, "rounding": rounding}
    certificate = _state(data, name, approximation, rounding)
    return ShallowClaim._saved_with_rows(layers, data, certificate, summary, entries)


class ShallowClaim(TableClaim):
    kind = "shallow"

    def _derive(self, progress: Progress) -> Certificate:
        """The weights come from a solver, so they are judged by their values at the rows and not made again."""
        trace, targets = self._trace, self.target_names
        if weights_hash(self.network) != trace["weights"]:
            raise CheckError("the weights are not those that the proof is about")
        name = self.network.layers[0].activation.name
        if self.network.depth != 1 or name not in _USABLE or self.network.outputs != len(targets):
            raise CheckError("the network is not of the kind that the proof is about")
        # Plain layers, with no neuron that skips the activation and no other slope for leaky_relu.
        pairs = zip(self.network.layers, (name, "identity"), strict=True)
        layers = [Layer(Dense(layer.weight.to_dense()), layer.bias, sigma) for layer, sigma in pairs]
        self._require_network(layers, targets)
        data = distinct(self.rows())
        with np.errstate(over="raise", invalid="raise"):
            miss, rounding = _errors(layers, data, progress)
        if not ((miss + rounding) * SAFETY <= trace["approximation"] and rounding <= trace["rounding"]):
            raise CheckError(
                f"the network misses a row by {miss!r}, which the stated bounds do not cover with rounding"
            )
        return _state(data, name, float(trace["approximation"]), float(trace["rounding"]), trace["version"])


def _layers(x: Floats, y: Floats, sigma: Activation) -> list[Layer]:
    if len(x) == 1:
        return [Layer(np.zeros((1, x.shape[1])), None, sigma), Layer(np.zeros((y.shape[1], 1)), y[0], "identity")]
    w = _direction(x)
    order = np.argsort(x @ w)
    t, x, y = (x @ w)[order], x[order], y[order]
    gaps = np.diff(t)
    if sigma.name == "relu":
        bends = np.diff(np.diff(y, axis=0) / gaps[:, None], axis=0, prepend=0.0)
        return [Layer(np.tile(w, (len(gaps), 1)), -t[:-1], sigma), Layer(bends.T, y[0], "identity")]

    # So steep that each neuron has all but settled at the next row, which makes the system nearly triangular.
    if _USABLE[sigma.name].levels:
        centres, scales = t[:-1] + gaps / 2, 2 * math.log(4 * len(t)) / gaps
    else:
        centres, scales = t[:-1], 2 * math.log(4 * len(t)) / np.minimum(gaps, np.append(gaps[0], gaps[:-1]))
    hidden = Layer(np.outer(scales, w), -scales * centres, sigma)
    system = np.ones((len(t), len(t)))
    for part in np.array_split(np.arange(len(t)), 1 + len(t) ** 2 // _BLOCK):
        system[part, 1:] = hidden.apply(x[part])
    solution = np.linalg.solve(system, y)
    return [hidden, Layer(solution[1:].T, solution[0], "identity")]


def _direction(x: Floats) -> Floats:
    """Of the axes and some fixed random directions, the one along which the rows lie most evenly."""
    spans = np.ptp(x, axis=0)
    scales = np.divide(1, spans, out=np.zeros_like(spans), where=spans > 0)
    mixed = np.random.default_rng(0).standard_normal((_DIRECTIONS * (len(spans) > 1), len(spans))) * scales

    def crowding(w: Floats) -> float:
        gaps = np.diff(np.sort(x @ w))
        return float(gaps.sum() * (1 / gaps).sum()) if gaps.all() else math.inf

    return min([*np.eye(min(len(spans), _DIRECTIONS), len(spans)), *mixed], key=crowding)


def _errors(layers: list[Layer], data: Data, progress: Progress) -> tuple[float, float]:
    """The largest miss of one float64 evaluation, and how far any such evaluation may be from the exact network."""
    hidden, last = layers
    name, w, v = hidden.activation.name, np.abs(hidden.weight.to_dense()), np.abs(last.weight.to_dense())
    allowance = _USABLE[name].rounding
    # x - b is one subtraction, whose error is relative to the result.
    subtracts = w.shape[1] == 1 and bool((w == 1).all())
    miss = rounding = 0.0
    step = max(1, _BLOCK // len(w))
    for start in range(0, len(data.rows), step):
        progress(f"Proving the error at row {start + 1:,} of {len(data.rows):,}")
        x, y = data.inputs[start : start + step], data.targets[start : start + step]
        z = hidden.weight.apply(x) + hidden.bias
        shift = gamma(2) * np.abs(z) if subtracts else gamma(w.shape[1] + 1) * (np.abs(x) @ w.T + np.abs(hidden.bias))
        shift += TINY * (w.shape[1] + 1) * (1 + np.abs(x).max() + w.max())
        # The exact sum is within `shift` of ours, and any other evaluation within `shift` of that.
        if _USABLE[name].levels:
            moved = shift / (1 + np.maximum(np.abs(z) - 2.01 * shift, 0) ** 2)
        else:
            moved = _HINGE_SLOPE * shift * ((z > -2.01 * shift) if name == "relu" else 1)
        a = hidden.activate(z)
        largest = (np.abs(a) + 2 * moved) * (1 + 4 * allowance) + 4 * allowance
        moved += allowance * np.maximum(1, largest)
        bound = (moved + gamma(len(w) + 1) * largest) @ v.T + gamma(len(w) + 1) * np.abs(last.bias)
        underflow = TINY * (len(w) + 1) * (1 + largest.max() + v.max())
        # NumPy's maximum keeps a NaN, which Python's would drop.
        miss = float(np.abs(last.apply(a) - y).max(initial=miss))
        rounding = float((bound + underflow).max(initial=rounding))
    return miss, float(rounding * (1 + gamma(len(w) + w.shape[1] + 32)))


def _state(data: Data, name: str, approximation: float, rounding: float, version: int = VERSION) -> Certificate:
    trusted = f"{name} is computed to within {ULPS} ulps of max(1, |value|), as NumPy and SciPy do"
    return Certificate(
        quantity=f"max |network - target| over the {counted(len(data.rows), 'distinct row')} of the table",
        lower=0.0,
        upper=up(exact(approximation) + exact(rounding)),
        basis="proved",
        domain=box_of(data, version),
        assumptions=() if _USABLE[name].is_rational else (trusted,),
        method="evaluation at every row, with a bound on the rounding of float64",
        approximation=approximation,
        rounding=rounding,
    )
