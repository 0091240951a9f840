import mpmath
import numpy as np
import pytest
from analyze.reference import CURVED, in_box, precise, random_network

import provenet as pn
from provenet.analyze.lipschitz import operator_norms

NORMS = [1, 2, np.inf]


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("outputs", [1, 3])
def test_every_method_encloses_the_exact_constant(norm, outputs):
    network = random_network(outputs, [2, 10, 10, outputs], skips=True)
    exact = pn.lipschitz(network, (-1, 1), norm)
    assert exact.upper - exact.lower < 1e-10
    uppers = []
    for method in ("jacobian", "norms", "weights"):
        found = pn.lipschitz(network, (-1, 1), norm, method=method)
        assert 0.8 * exact.lower < found.lower <= exact.upper
        uppers.append(found.upper)
    assert exact.lower <= uppers[0] <= uppers[1] <= uppers[2]
    assert uppers[0] < 2 * exact.upper


@pytest.mark.parametrize("sigma", CURVED)
@pytest.mark.parametrize("norm", NORMS)
def test_smooth_networks_are_enclosed_within_the_gap(sigma, norm):
    network = random_network(1, [2, 6, 5, 2], sigma)
    found = pn.lipschitz(network, (-1, 1), norm, gap=0.05, timeout=300)
    assert found.lower <= found.upper <= 1.06 * found.lower
    x = in_box(0, [-1, -1], [1, 1], 50_000)
    y = np.clip(x + 1e-5 * np.random.default_rng(0).normal(size=x.shape).round(), -1, 1)
    quotients = np.linalg.norm(network(x) - network(y), norm, axis=1) / (np.linalg.norm(x - y, norm, axis=1) + 1e-300)
    a, b = x[quotients.argmax()], y[quotients.argmax()]
    with mpmath.workprec(300):
        rise = mpmath.norm(mpmath.matrix(precise(network, a)) - mpmath.matrix(precise(network, b)), norm)
        assert 0.85 * found.upper < rise / mpmath.norm(mpmath.matrix(a) - mpmath.matrix(b), norm) <= found.upper


def test_lemma_13_2_counts_the_inputs_among_the_widths():
    found = pn.lipschitz(pn.Network.from_arrays([(np.ones((1, 10)), [0]), ([[1]], [0])]), norm="inf", method="weights")
    assert (found.lower, found.upper, found.domain) == (pytest.approx(10), 100, None)


def test_many_inputs_get_an_enclosure_that_tightens_on_a_small_box():
    network = random_network(0, [100, 50, 50, 4])
    everywhere, near = pn.lipschitz(network), pn.lipschitz(network, (0.3, 0.3001))
    assert 1 < everywhere.lower < everywhere.upper < 5 * everywhere.lower
    assert near.upper < 1.1 * near.lower


def test_fixed_inputs_do_not_count_and_a_jump_has_no_constant():
    plane = pn.Network.from_arrays([([[1, 100]], [0]), ([[1]], [0])], "tanh")
    assert pn.lipschitz(plane, [(-1, 1), (0, 0)]).upper == pytest.approx(1)
    step = pn.Network.from_arrays([([[1]], [0]), ([[1]], [0])], "heaviside")
    assert pn.lipschitz(step, (-1, 1), timeout=1).upper == np.inf
    assert pn.lipschitz(step, (1, 2)).upper < 1e-100


@pytest.mark.parametrize("shape", [(1, 5), (6, 6), (7, 3)])
@pytest.mark.parametrize("scale", [1, 1e-100, 1e100])
def test_spectral_norms_are_bounds_and_tight(shape, scale):
    matrices = np.random.default_rng(0).normal(size=(10, *shape)) * scale
    with mpmath.workprec(200):
        for matrix, bound in zip(matrices, operator_norms.matrix_norms(matrices, 2).tolist(), strict=True):
            true = max(mpmath.svd_r(mpmath.matrix(matrix), compute_uv=False))
            assert true <= bound < true * (1 + 1e-11)


@pytest.mark.parametrize("norm", NORMS)
def test_layers_too_large_to_factor_are_still_bounded(monkeypatch, norm):
    network = random_network(0, [6, 9, 3])
    factored = pn.lipschitz(network, norm=norm).upper
    monkeypatch.setattr(operator_norms, "_MOST_ENTRIES", 0)
    assert factored * (1 - 1e-9) < pn.lipschitz(network, norm=norm).upper < (6 if norm == 2 else 1.001) * factored


@pytest.mark.parametrize("method", ["auto", "norms"])
def test_an_input_fixed_at_a_decimal_adds_no_slope_from_below(method):
    found = pn.lipschitz(pn.Network.from_arrays([([[1, 100]], [0])]), ["0:1", "0.1:0.1"], method=method)
    assert 0.999 < found.lower <= 1 <= found.upper


def test_regions_do_not_answer_for_the_values_before_a_final_sigmoid():
    with pytest.raises(pn.ProvenetError, match="piecewise-linear"):
        pn.lipschitz(pn.Network.from_arrays([([[1]], [0]), ([[1]], [0])], "sigmoid"), (-1, 1), method="regions")
