from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import provenet as pn
from provenet.experiments.approximation import barron_rate, built_against_trained, holder_rate, splines
from provenet.experiments.approximation.sawtooth import copier
from provenet.experiments.approximation.training import jacobian, polished, widths_for
from provenet.experiments.experiment import Setting
from provenet.experiments.presentation import downward, upward


def failing(experiment):
    return [claim.claim for claim in experiment.run(Setting(quick=True)).claims if not claim.holds]


def test_a_mesh_that_is_refined_too_slowly_fails_the_rate(monkeypatch):
    honest = pn.construct.grid_network
    monkeypatch.setattr(pn.construct, "grid_network", lambda f, on, cells: honest(f, on, cells=int(cells**0.5) | 1))
    [claim] = failing(holder_rate)
    assert "exponent s/d" in claim


def test_a_spoiled_spline_fails_its_bound(monkeypatch):
    honest = pn.construct.b_spline

    def spoiled(*arguments, **options):
        network = honest(*arguments, **options)
        return replace(network + 1e-9, proof=network.proof)

    monkeypatch.setattr(pn.construct, "b_spline", spoiled)
    faults = [claim.claim for claim in splines.run(Setting(quick=True)).claims if claim.is_fault]
    assert faults == ["Each network is its B-spline to within its bound"]


def test_both_rivals_meet_the_built_network_at_every_size():
    rows = built_against_trained.run(Setting(quick=True)).rows
    assert [row["network"] for row in rows] == ["built, ReLU", "trained, ReLU", "trained, tanh"] * 2


def test_a_flat_start_shows_in_the_slope_over_all_sizes(monkeypatch):
    def row(sigmoids, d, neurons, setting):
        return {"mean_square_error": 1 / max(neurons, 64), "standard_error": 0, "bound": 1}

    monkeypatch.setattr(barron_rate, "_row", row)
    _, whole, tail, *_ = barron_rate.run(Setting()).claims
    assert "0.50, 0.50, 0.50" in whole.obtained and "0.50, 0.70, 1.00" in tail.obtained


@pytest.mark.parametrize("n", [2, 3, 4])
def test_the_copier_is_in_the_theorems_class_and_copies_what_it_can(n):
    network, width, folds = copier(n), 2 ** (n - 1), n * n + 3
    assert (network.depth, network.width) == (n, width)
    copied = (width - 1) * width ** (n - 1) - 0.5
    x = np.linspace(0, copied / 2**folds, int(2 * copied) + 1)
    assert np.array_equal(network(x), pn.network.sawtooth(folds)(x))
    assert (network([x[-1], 0.5, 1]) == 0.5).all()
    assert pn.construct.sawtooth_distance(network, folds).lower == (1 - copied / 2**folds) / 4


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_the_jacobian_agrees_with_backpropagation(activation):
    random = np.random.default_rng(0)
    parameters = pn.learn.Parameters(pn.learn.initialise([2, 4, 3, 1], activation=activation))
    w, x, y = random.normal(size=parameters.size), random.normal(size=(20, 2)), random.normal(size=20)
    network = parameters.network(w)
    gradient = 2 * jacobian(network, x).T @ (network(x)[:, 0] - y) / len(x)
    assert gradient == pytest.approx(pn.learn.Risk(parameters, x, y).gradient(w), abs=1e-12)


def test_polishing_finds_a_target_of_the_same_architecture():
    x = np.linspace(-2, 2, 50)[:, None]
    y = 2 * np.tanh(3 * x[:, 0] - 1) + 1
    start = pn.Network.from_arrays([([[1]], [0]), ([[1]], [0])], "tanh")
    assert np.abs(polished(start, x, y, steps=30)(x)[:, 0] - y).max() < 1e-9


def test_a_trained_rival_has_room_for_at_least_the_built_size():
    assert [widths_for(size, 1, 1) for size in (22, 23)] == [[7], [8]]
    assert [widths_for(size, 2, 2) for size in (94, 95)] == [[7, 8], [8, 8]]


@pytest.mark.parametrize("bound", [0.0, 0.1, 0.25, 0.9999, 8.77e-4, 1.0001e-9, 12345.0])
def test_written_bounds_are_rounded_outwards(bound):
    assert 0.9 * bound <= Fraction(downward(bound)) <= bound <= Fraction(upward(bound)) <= 1.11 * bound
