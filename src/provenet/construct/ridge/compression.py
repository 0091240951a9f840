"""A narrower network by Maurey's sampling (Petersen and Zech, Lemma 8.3, Exercise 8.11; Faure and Draye, Theorem 1.5).

Less its mean, the output is a sum of v_i h_i over the last hidden layer. Let B be the sum of their norms in L^2 of any
distribution. Draw a neuron with probability p_i = |v_i h_i| / B and divide it by p_i: its mean is f and its norm is B.
The mean of N draws is therefore off by (B^2 - |f|^2) / N in mean square, on average.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from provenet.analyze.bounds.curves import allowance_caveat
from provenet.analyze.generalisation.arguments import checked_box, finite_array
from provenet.construct.ridge.approximation import Approximation
from provenet.construct.ridge.mean_square import Uniform
from provenet.construct.ridge.network_distance import mean_on_rows, mean_over_distribution
from provenet.core.box import Ranges
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import finite_number, whole_number
from provenet.core.progress import Progress, silent
from provenet.network import Layer, MaxPool, Network
from provenet.network.calculus.built_parts import caveats_as_part
from provenet.network.calculus.matrices import stored_like
from provenet.network.evaluate.by_layers import in_chunks
from provenet.network.graph_model import refuse_graphs
from provenet.network.points import as_batch, in_input_order
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import proof_arithmetic

MOST_NEURONS, MOST_VALUES, MOST_SAMPLES, MOST_PRODUCTS = 4096, 10**8, 10**7, 10**12

_MOST_DRAWS, _RIDGE = 200, 1e-6


@proof_arithmetic()
def compress_network(
    network: Network,
    /,
    neurons: int,
    *,
    on: Ranges | None = None,
    data: ArrayLike | None = None,
    refit: bool = True,
    confidence: float = 0.999,
    samples: int = 100_000,
    seed: int = 0,
    progress: Progress | None = None,
) -> Approximation:
    """The network with at most `neurons` of those in its last hidden layer, and the mean square distance between both.

    With the box `on`, the mean is over it, and its bound is "probabilistic", from `samples` fresh points. With `data`,
    it is over those rows, and "proved"; that says nothing of other rows. With both, the rows are taken for independent
    draws from a distribution on the box: half are fitted, and the others give a "probabilistic" bound for new rows.

    Neurons are drawn until the error is under the lemma's. `refit` then fills the places that repeated draws left
    free, and fits the outer weights by least squares, which on the fitted points can only help.

    >>> angles = np.linspace(0, 2 * np.pi, 500)
    >>> inner = np.column_stack([np.cos(angles), np.sin(angles)])
    >>> wide = Network.from_arrays([(inner, None), (np.full((1, 500), 1 / 500), None)])
    >>> small = compress_network(wide, 20, on=(-1, 1))
    >>> small.network.width, small.error.basis, small.measured < small.expected / 10
    (20, 'probabilistic', True)
    """
    source, count, progress = _read_network(network), whole_number(neurons, "neurons", least=1), progress or silent
    if count > MOST_NEURONS:
        raise LimitError(f"{count:,} neurons are past the limit of {MOST_NEURONS:,}")
    if not 0 < finite_number(confidence, "confidence") < 1:
        raise ProvenetError(f"confidence must lie strictly between 0 and 1, not {confidence!r}")
    random, n = np.random.default_rng(whole_number(seed, "seed", least=0)), whole_number(samples, "samples", least=2)
    box, rows = None if on is None else checked_box(on, source), None if data is None else _read_rows(data, source)
    if rows is not None:
        n = len(rows)
    if n > MOST_SAMPLES or n * source.size > MOST_PRODUCTS:
        raise LimitError(
            f"{n:,} points and {source.size:,} weights are past the limits of 1e7 points and 1e12 products"
        )

    held_out = None
    if box is None:
        if rows is None:
            raise ProvenetError("the error is a mean: give the box `on=`, your rows as `data=`, or both")
        fitted = rows
    elif rows is None:
        wanted = max(4096, 32 * min(count, source.layers[-2].outputs))
        fitted = Uniform(box, ball=False).draw(min(wanted, MOST_VALUES // max(source.width, source.inputs)), random)
    elif n < 4 or (rows < box.lower).any() or (rows > box.upper).any():
        raise ProvenetError("with both `on=` and `data=`, there must be at least four rows, and all within the box")
    else:
        fitted, held_out = np.array_split(random.permutation(rows), 2)

    progress("Drawing neurons")
    small, expected = _sampled(source, fitted, count, bool(refit), random)
    if box is None:
        error, measured = mean_on_rows(source, small, fitted, progress)
    else:
        points = n if held_out is None else held_out
        error, measured = mean_over_distribution(source, small, box, points, float(confidence), random, progress)
    activations = {each.activation for each in source.layers if not isinstance(each, MaxPool)}
    curved = sorted({each.name for each in activations if not each.operator.is_rational})
    caveats = (*error.assumptions, *source.caveats, *([allowance_caveat(curved)] if curved else []))
    return Approximation(small, replace(error, assumptions=caveats), measured, expected)


def _read_network(network: Network) -> Network:
    refuse_graphs("compression", network)
    if not isinstance(network, Network):
        raise ProvenetError(f"expected a Network, not {type(network).__name__}; provenet.load reads one from a file")
    if not network.depth or isinstance(network.layers[-2], MaxPool):
        raise ProvenetError("compression needs a hidden layer of neurons just before the output")
    return network.exact()


def _read_rows(data: ArrayLike, network: Network) -> Floats:
    return as_batch(finite_array(in_input_order(data, network.input_names), "data"), network.inputs)[0]


def _sampled(
    network: Network, x: Floats, count: int, refit: bool, random: np.random.Generator
) -> tuple[Network, float]:
    *before, hidden, output = network.layers
    if len(x) * hidden.outputs > MOST_VALUES:
        raise LimitError(f"{hidden.outputs:,} neurons at {len(x):,} rows pass the limit of 1e8 values; give fewer rows")
    h, v = in_chunks(network.layers[:-1], x), output.weight.to_dense().T
    if not max(h.max(), -h.min(), np.abs(v).max()) < 1e50:
        raise LimitError("the neurons' values or weights pass the limit of 1e50; rescale the network or its inputs")
    mean = h.mean(axis=0)
    h -= mean
    f, spread = h @ v, np.sqrt(np.einsum("ij,ij->j", h, h) / len(x))
    norms = spread * np.linalg.norm(v, axis=1)
    alive = np.flatnonzero(norms)
    expected = max(float(norms.sum() ** 2 - np.square(f).sum(axis=1).mean()), 0.0) / count

    if len(alive) <= count:
        # Neurons that are constant on these points may matter elsewhere, so they stay while there is room.
        kept = np.sort(np.argsort(-norms, kind="stable")[:count])
        outer = v[kept]
    else:
        p, best = norms[alive] / norms.sum(), (math.inf, alive, v)
        for _ in range(_MOST_DRAWS):
            drawn, times = np.unique(random.choice(len(alive), count, p=p), return_counts=True)
            weights = v[alive[drawn]] * (times / (count * p[drawn]))[:, None]
            loss = float(np.square(h[:, alive[drawn]] @ weights - f).sum(axis=1).mean())
            if loss < best[0]:
                best = loss, alive[drawn], weights
            if loss <= expected:
                break
        _, kept, outer = best
        if refit:
            others = np.setdiff1d(alive, kept)
            more = others[np.argsort(random.exponential(size=len(others)) / norms[others])[: count - len(kept)]]
            kept, outer = np.append(kept, more), np.pad(outer, ((0, len(more)), (0, 0)))
            outer = outer + _correction(h[:, kept] / spread[kept], f - h[:, kept] @ outer) / spread[kept, None]

    inner = stored_like(hidden.weight.to_csr()[kept], [hidden.weight])
    narrow = Layer(inner, hidden.bias[kept], hidden.activation, identity=hidden.identity[kept])
    last = Layer(outer.T, output.bias + (mean @ v - mean[kept] @ outer), output.activation)
    about = {"proof": None, "shared": (), "caveats": caveats_as_part(network), "parts_box": network.domain}
    return replace(network, layers=(*before, narrow, last), training=None, **about), expected  # type: ignore[arg-type]


def _correction(features: Floats, residual: Floats) -> Floats:
    """The ridge pulls towards the sampled weights: the fit is no worse than they are, and no weights cancel wildly."""
    gram = features.T @ features + _RIDGE * len(features) * np.eye(features.shape[1])
    return np.asarray(np.linalg.solve(gram, features.T @ residual), dtype=np.float64)
