import mpmath
import numpy as np
import pytest

import provenet as pn
from provenet.construct import manifold_network
from provenet.construct.structured import atlas
from provenet.construct.targets.target import Smooth, read_target

TURN, CIRCLE = {"t": (0, "2*pi")}, {"x": "cos(t)", "y": "sin(t)"}


def curve(d):
    embedding = {f"x{i}": f"cos(t + {i})/2 + sin(2*t + {i * i})/8" for i in range(d)}
    return embedding, lambda t: [mpmath.cos(t + i) / 2 + mpmath.sin(2 * t + i * i) / 8 for i in range(d)]


def worst_error(network, place, exact, parameters):
    with mpmath.workprec(100):
        points = [[mpmath.mpf(t) for t in row] for row in parameters.tolist()]
        values = network(np.array([place(*t) for t in points], dtype=float))[:, 0].tolist()
        return max(abs(value - exact(*t)) for value, t in zip(values, points, strict=True))


@pytest.mark.parametrize(
    ("target", "exact", "embedding", "place"),
    [
        ("sin(3*t)", lambda t: mpmath.sin(3 * t), *curve(10)),
        ("abs(x) + y", lambda t: abs(mpmath.cos(t)) + mpmath.sin(t), CIRCLE, mpmath.cos_sin),
        (Smooth(lambda t: np.sin(2 * t), constant=2), lambda t: mpmath.sin(2 * t), CIRCLE, mpmath.cos_sin),
    ],
)
def test_the_error_on_a_curve_is_under_the_certificate_and_near_it(target, exact, embedding, place):
    network = manifold_network(target, TURN, 1e-2, embedding=embedding)
    worst = worst_error(network, place, exact, np.linspace(0, 6.283, 601)[:, None])
    assert network.certificate.upper / 10 <= worst <= network.certificate.upper <= 1e-2
    assert network.input_names == tuple(embedding)
    assert network.certificate.basis == ("proved" if isinstance(target, str) else "assumed")


def test_the_error_on_a_surface_is_under_the_certificate_and_near_it():
    embedding = {"x": "a", "y": "b", "z": "a*b", "w": "sin(a + b)"}
    network = manifold_network("exp(z) - w", {"a": (0, 1), "b": (0, 1)}, 1e-2, embedding=embedding, degree=2)
    worst = worst_error(
        network,
        lambda a, b: [a, b, a * b, mpmath.sin(a + b)],
        lambda a, b: mpmath.exp(a * b) - mpmath.sin(a + b),
        np.random.default_rng(0).uniform(-0.05, 1.05, (1000, 2)).clip(0, 1),
    )
    assert network.certificate.upper / 5 <= worst <= network.certificate.upper <= 1e-2


def test_the_rate_is_that_of_the_manifolds_dimension():
    # With lines on a curve the size is of order tol^(-1/2), in 2 dimensions as in 8.
    for d in (2, 8):
        coarse, fine = (
            manifold_network("sin(t)^2", TURN, tol, embedding=curve(d)[0], degree=1) for tol in (1e-1, 4e-3)
        )
        assert np.log(fine.size / coarse.size) / np.log(25) == pytest.approx(0.5, abs=0.12)
        assert fine.depth <= coarse.depth + 3


def test_the_proof_rejects_a_gap_in_the_cover_and_a_spike_between_samples():
    embedding = [read_target(formula, TURN).expression for formula in CIRCLE.values()]
    smooth, spiked = (read_target(formula, TURN) for formula in ("sin(2*t)", "sin(2*t) + exp(-1e14*(t - 1)^2)"))
    charts = atlas.choose_charts(embedding, spiked, 3, 1e-2, 4096)
    with np.errstate(all="ignore"):
        honest, wary = (atlas.Prover(embedding, f, 1e-13) for f in (smooth, spiked))
        assert honest.covers(charts) and not honest.covers(charts[:2] + charts[3:])
        assert max(honest.error(chart, 1e-2) for chart in charts) <= 1e-2
        assert max(wary.error(chart, 1e-2) for chart in charts) == np.inf


def test_a_constant_needs_no_neuron():
    network = manifold_network("2", TURN, 1e-9, embedding=CIRCLE)
    assert abs(network([0.6, 0.8])[0] - 2) <= network.certificate.upper <= 1e-9


def test_a_target_with_two_values_at_one_point_is_refused(monkeypatch):
    monkeypatch.setattr(atlas, "MOST_SAMPLES", 2**13)
    with pytest.raises(pn.LimitError, match="two values"):
        manifold_network("t", TURN, 0.1, embedding=CIRCLE)


@pytest.mark.parametrize(
    ("target", "options", "words"),
    [
        ("t", {"embedding": ["cos(t)"]}, "give each input"),
        ("t", {"embedding": {"t": "t"}}, "both an input and a parameter"),
        ("q", {"embedding": CIRCLE}, "q"),
        ("1/x", {"embedding": CIRCLE}, "pole"),
        ("x", {"embedding": CIRCLE, "degree": 20}, "degree 8"),
    ],
)
def test_refusals(target, options, words):
    with pytest.raises(pn.ProvenetError, match=words):
        manifold_network(target, TURN, 0.1, **options)


def test_the_claim_names_the_parameters_without_rounding_them_outward():
    network = manifold_network("x", TURN, 0.1, embedding=CIRCLE)
    assert "t in [0.0, 6.283185307179587]" in network.certificate.quantity


def test_a_manifold_too_small_for_the_weights_is_refused():
    with pytest.raises(pn.LimitError, match="rescale"):
        manifold_network("t", {"t": (0, 1)}, 0.1, embedding={"x": "1e-320*t"})
