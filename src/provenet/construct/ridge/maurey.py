"""Barron's theorem by Maurey's sampling (Petersen and Zech, 8.1 to 8.4; Faure and Draye, 1.5, 1.6, 2.1 and 2.2).

Let z = u . (x - centre) / r, which lies in [-1, 1] for a unit vector u. For t uniform in [-1, 1], with sign s,

    cos(a z + k) = cos k             - 2 a   E s sin(a t + k) step(s (z - t))
                 = cos k - a z sin k - 2 a^2 E   cos(a t + k) relu(s (z - t)).

The target is an average of such waves, with a = r |w|. Draw w in proportion to |w| or |w|^2 times its Fourier
transform, and the target is the mean of one random neuron of bounded size. The mean of N copies is then off by
O(1/N) in mean square, whatever the dimension.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from provenet.construct.claims.constructed import HEADROOM, ConstructedClaim
from provenet.construct.ridge.greedy import select
from provenet.construct.ridge.mean_square import Uniform, mean_square_error
from provenet.construct.ridge.moments import analyse
from provenet.construct.ridge.spectrum import Spectrum
from provenet.construct.targets.target import TargetSource, read_target
from provenet.core.box import Ranges
from provenet.core.certificate import Certificate
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import finite_number, whole_number
from provenet.core.printing import format_up
from provenet.core.progress import Progress
from provenet.network import Network
from provenet.network.evaluate.by_layers import evaluate_by_layers
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import SAFETY

MOST_GREEDY_NEURONS = 1_024
MOST_SAMPLES = 50_000_000
MOST_PRODUCTS = 10**12  # of weights and sample points

_DRAWS, _CANDIDATES = 4, 4


class _Neurons(NamedTuple):
    """offset + the sum of outer_i activation(inner_i . ((x - centre) / r, 1)); no draw has sum |outer| > mass."""

    inner: Floats
    outer: Floats
    offset: float
    mass: float


@proof_arithmetic()
def barron_network(
    target: TargetSource,
    /,
    on: Ranges,
    neurons: int,
    *,
    activation: str = "sigmoid",
    greedy: bool = False,
    steepness: float | None = None,
    ball: bool = False,
    confidence: float = 0.999,
    samples: int | None = None,
    seed: int = 0,
) -> Network:
    """One layer of N "sigmoid" or "relu" neurons whose mean square error is O(1/N) in any dimension.

    The target is any that `barron_constant` takes. The mean is over the box, or with `ball` over the largest ball in
    it; let r be the radius of either. With sigmoids, the outer weights add up to at most 2 r C_f, and `steepness`
    bounds the inner ones in units of r (Proposition 1.6; by default 4 + sqrt(N) log N). With `greedy`, the neurons
    are picked from 4N random ones and their outer weights fitted, under the same bounds.

    One draw carries no guarantee, so the certificate is "probabilistic": it comes from `samples` fresh points, holds
    with the given confidence, and does not rest on the Barron constant. The theorem's own bound is in the summary.

    >>> network = barron_network("exp(-(x^2 + y^2)/2)", on={"x": (-1, 1), "y": (-1, 1)}, neurons=100, ball=True)
    >>> network.width, network.certificate.basis, network.certificate.upper < 2 * 1.2533**2 / 100
    (100, 'probabilistic', True)
    """
    if isinstance(target, Network):
        raise ProvenetError(
            "barron_network takes a function; to narrow a given network by the same sampling, "
            "use construct.compress_network"
        )
    if not isinstance(activation, str) or activation not in ("sigmoid", "relu"):
        raise ProvenetError(f"the activation must be sigmoid or relu, not {activation!r}")
    order = 1 if activation == "sigmoid" else 2
    count = whole_number(neurons, "neurons", least=1 if order == 1 else 3)  # two ReLUs carry the linear part
    tau = _read_steepness(steepness, count, order)
    confidence = _read_confidence(confidence)
    generator = np.random.default_rng(whole_number(seed, "seed", least=0))
    f = read_target(target, on)
    n = _read_samples(samples, count, len(f.box), greedy)
    measure = Uniform(f.box, bool(ball))
    spectrum, constant = analyse(f, order)
    _require_scale(spectrum, constant.upper, measure.radius, order)

    def assembled(drawn: _Neurons) -> Network:
        w = tau * drawn.inner[:, :-1] / measure.radius
        hidden = w, tau * drawn.inner[:, -1] - w @ measure.centre
        return Network.from_arrays([hidden, (drawn.outer[None], [drawn.offset])], activation)

    x = measure.draw(max(4096, 16 * count) if greedy else 1024, generator)
    y = f.sample(x)
    if greedy:
        drawn = _draw(spectrum, max(_CANDIDATES * count, 256), order, measure.radius, generator)
        network = assembled(_thinned(drawn, assembled(drawn).layers[0].apply(x), y, count, kept=2 * (order - 1)))
    else:
        draws = (assembled(_draw(spectrum, count, order, measure.radius, generator)) for _ in range(_DRAWS))
        network = min(draws, key=lambda each: float(np.square(evaluate_by_layers(each, x)[:, 0] - y).mean()))

    found = mean_square_error(network, f, measure, n, confidence)
    certificate = replace(found, lower=found.lower / HEADROOM, upper=found.upper * HEADROOM)
    way = "greedy selection" if greedy else f"the best of {_DRAWS} draws"
    summary = [("construction", f"Barron's network, by {way}"), *_theory(constant, measure.radius, count, order, tau)]
    entries = {"formulas": [f.expression and f.name], "ball": measure.ball, "samples": n, "confidence": confidence}
    return BarronClaim.save(network, certificate, summary, f.box.names, **entries)


class BarronClaim(ConstructedClaim):
    kind = "barron"

    def _derive(self, progress: Progress) -> Certificate:
        self._require_one_layer("sigmoid", "relu")
        trace, network = self._trace, self.network
        f = self._target(trace["formulas"][0], self.proof.certificate.domain)
        n = _read_samples(trace["samples"], network.width, network.inputs, greedy=False)
        progress(f"Drawing {n:,} points again")
        measure = Uniform(f.box, bool(trace["ball"]))
        return mean_square_error(network, f, measure, n, _read_confidence(trace["confidence"]))


def _read_confidence(confidence: float) -> float:
    if not 0 < finite_number(confidence, "confidence") < 1:
        raise ProvenetError(f"confidence must lie strictly between 0 and 1, not {confidence!r}")
    return float(confidence)


def _require_scale(spectrum: Spectrum, constant: float, r: float, order: int) -> None:
    """The draws square these numbers, and one that vanished or overflowed would never be accepted."""
    frequencies = [np.abs(np.vstack([spectrum.waves[j], rows])[:, :-1]).max() for j, rows in spectrum.spreads.items()]
    parts = spectrum.affine, spectrum.amplitudes, spectrum.waves, *spectrum.spreads.values()
    if not (min([r, *frequencies]) > 1e-75 and all((np.abs(part) < 1e75).all() for part in parts)):
        raise LimitError(
            "the ranges or the target's frequencies and amplitudes pass the limits of 1e-75 and 1e75; rescale"
        )
    if not constant * r * r ** (order - 1) < 1e75:
        raise LimitError("the network's values could pass the limit of 1e75; rescale the target or the ranges")


def _draw(spectrum: Spectrum, count: int, order: int, r: float, generator: np.random.Generator) -> _Neurons:
    jet, slope = spectrum.jet(), spectrum.affine[:-1]
    curved = float(spectrum.moments(order).sum())
    straight = float(np.linalg.norm(slope)) if order == 1 else 0.0
    n, mass = count - 2 * (order - 1), 2 * r**order * (curved + straight)

    # A linear part is the limit of a long wave of phase -pi/2, and needs only its direction.
    waves = np.tile(np.append(slope, -np.pi / 2), (n, 1))
    bent = generator.random(n) * (curved + straight) < curved
    if bent.any():
        waves[bent] = spectrum.draw(int(bent.sum()), order, generator)
    lengths = np.linalg.norm(waves[:, :-1], axis=1)
    u, t = waves[:, :-1] / np.where(lengths > 0, lengths, 1)[:, None], generator.uniform(-1, 1, n)
    s, angle = np.where(t < 0, -1.0, 1.0), bent * r * lengths * t + waves[:, -1]
    inner, outer = (
        s[:, None] * np.column_stack([u, -t]),
        -mass / n * (s * np.sin(angle) if order == 1 else np.cos(angle)),
    )
    if order == 2:
        size = float(np.linalg.norm(jet[:-1]))
        along = np.append(jet[:-1] / (size or 1), 0)
        inner, outer = np.vstack([along, -along, inner]), np.concatenate([[r * size, -r * size], outer])
    return _Neurons(inner, outer, float(jet[-1]), mass)


def _thinned(drawn: _Neurons, features: Floats, values: Floats, count: int, kept: int) -> _Neurons:
    """At most `count` of the neurons, with new outer weights. The first `kept` stay as they are."""
    outer = drawn.outer.copy()
    rest = values - features[:, :kept] @ outer[:kept]
    centred = features[:, kept:] - features[:, kept:].mean(axis=0)
    outer[kept:] = select(centred, rest - rest.mean(), count - kept, drawn.mass)
    used = np.flatnonzero(outer) if outer.any() else [0]
    return _Neurons(drawn.inner[used], outer[used], float((values - features @ outer).mean()), drawn.mass)


def _theory(constant: Certificate, r: float, count: int, order: int, tau: float) -> list[tuple[str, str]]:
    """The mean square error that some network of this kind is known to reach."""
    c = r**order * constant.upper
    if order == 1:
        # A step is within delta of the sigmoid, but for a share 2 eps of the thresholds; any eps gives a bound.
        eps = min(math.log(tau + 2) / tau, 0.5)
        bound = (2 * c * (count**-0.5 + 2 * eps + 1 / (1 + math.exp(tau * eps)))) ** 2
    else:
        bound = 2 * c**2 / (3 * (count - 2))
    basis = "proved" if constant.basis == "proved" else "assumed, from the measured constant"
    return [
        ("Barron constant", f"{format_up(constant.upper)} ({constant.basis}, order {order})"),
        ("by the theorem", f"some such network has a mean square error below {format_up(bound * SAFETY)} ({basis})"),
    ]


def _read_steepness(steepness: float | None, count: int, order: int) -> float:
    if steepness is None:
        return 4 + math.sqrt(count) * math.log(count) if order == 1 else 1.0
    if order == 2:
        raise ProvenetError("steepness goes with sigmoids; the inner weights of the ReLUs always have length 1/r")
    if not 0 < finite_number(steepness, "steepness") <= 1e9:
        raise ProvenetError(f"steepness must be above 0 and at most 1e9, not {steepness!r}")
    return float(steepness)


def _read_samples(samples: int | None, count: int, d: int, greedy: bool) -> int:
    # With 64 points for each neuron, the uncertainty of the estimate falls as fast as the error does.
    n = max(64 * count, 10**7 // (count + 20 * d)) if samples is None else whole_number(samples, "samples", least=2)
    if n > MOST_SAMPLES or max(n, 4096) * count * (d + 30) > MOST_PRODUCTS or count * (d + 2) > 10**7:
        raise LimitError(
            f"{count:,} neurons in {d:,} variables make {count * (d + 2):,} weights, to be evaluated at {n:,} points; "
            "that is past the limits of 1e7 weights, 5e7 points and 1e12 operations"
        )
    if greedy and count > MOST_GREEDY_NEURONS:
        raise LimitError(f"the greedy selection of {count:,} neurons is past the limit of {MOST_GREEDY_NEURONS:,}")
    return n
