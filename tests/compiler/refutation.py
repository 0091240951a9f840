"""An honest attempt to find an input at which a built network breaks its certificate."""

import itertools
from functools import partial

import numpy as np
import onnxruntime
from formula.reference import real, reference

import provenet as pn
from provenet.formats.onnx.writer import encode_onnx
from provenet.formula.parser import parse
from provenet.formula.sampling import sample
from provenet.network import evaluate_exactly
from provenet.network.evaluate.by_layers import evaluate_by_layers

# By default a refusal would be followed by a fit.
compiled = partial(pn.build, method="compile")


def signed_errors(built, text, points=(), suspects=12, seed=0):
    """network - formula by mpmath, at `points` and where it looks largest, under every evaluation at hand."""
    network, box = built.network, built.error.domain
    dtype = np.float64 if network.proof.precision == "float64" else np.float32
    chosen = [*_suspects(built, text, dtype, suspects, np.random.default_rng(seed)), built.error.witness, *points]
    chosen = np.array(chosen, dtype=dtype).astype(np.float64)
    evaluations = [
        [evaluate_exactly(network, point) for point in chosen],
        evaluate_by_layers(network, chosen).tolist(),
        _by_onnxruntime(network, chosen.astype(dtype)).tolist(),
    ]
    errors = []
    for column, output in enumerate(text.split(";")):
        function = reference(output.strip(), box.names)
        for row, point in enumerate(chosen.tolist()):
            try:
                truth = function(*point)
            except ArithmeticError:
                # Ranges are rounded outward, so a formula need not be real on the very edge.
                if built.error.assumptions or {*point} & {*box.lower, *box.upper}:
                    continue
                raise
            errors += [real(values[row][column]) - truth for values in evaluations]
    return errors


def assert_holds(built, text, side=None, **search):
    """The largest error found, after comparing all with the certificate. There is no tolerance."""
    errors = signed_errors(built, text, **search)
    assert (0 if side == "above" else -built.error.upper) <= min(errors)
    assert max(errors) <= (0 if side == "below" else built.error.upper)
    worst = max(map(abs, errors))
    assert built.error.lower <= worst
    return float(worst)


def _by_onnxruntime(network, points):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(encode_onnx(network, dense=False)[0], options)
    return session.run(None, {session.get_inputs()[0].name: points})[0]


def _suspects(built, text, dtype, count, rng):
    """Corners, and local maxima of the error in either direction, started from knots and random points."""
    network, box = built.network, built.error.domain
    lower, upper = np.array(box.lower), np.array(box.upper)
    outputs = parse(text, box.names).outputs

    def inside(points):
        return np.clip(points, lower, upper).astype(dtype).astype(np.float64)

    def error(points, sign):
        difference = sign * (evaluate_by_layers(network, points) - sample(outputs, points))
        return np.nan_to_num(difference.max(axis=1), nan=-np.inf)

    corners = list(itertools.islice(itertools.product(*zip(lower, upper, strict=True)), 8))
    starts = rng.uniform(lower, upper, (1000, len(box)))
    starts = inside(np.vstack([starts, corners, np.zeros(len(box)), _on_hinges(network, starts[:300], rng)]))
    found = [*corners, inside(np.zeros(len(box)))]
    for sign in (1, -1):
        best = starts[np.argsort(-error(starts, sign))[: count // 2]]
        for reach in np.geomspace(1e-1, 1e-9, 12):
            trials = inside(best[:, None] + reach * (upper - lower) * rng.normal(size=(len(best), 16, len(box))))
            trials[:, 0] = best
            scores = error(trials.reshape(-1, len(box)), sign).reshape(len(best), -1)
            best = trials[np.arange(len(best)), scores.argmax(axis=1)]
        found += list(best)
    return found


def _on_hinges(network, points, rng):
    """Each point moved onto the hinge of some neuron of the first layer."""
    layer = network.layers[0]
    rows = rng.integers(len(layer.bias), size=len(points))
    normals = layer.weight.to_csr()[rows].toarray()
    with np.errstate(all="ignore"):
        steps = ((normals * points).sum(axis=1) + layer.bias[rows]) / (normals**2).sum(axis=1)
        moved = points - steps[:, None] * normals
    return np.where(np.isfinite(moved), moved, points)
