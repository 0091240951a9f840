import itertools
from fractions import Fraction

import numpy as np
import pytest

import provenet as pn
from provenet.analyze import error_split, finite_class_bound, minimum_complexity_estimator, shatters, trade_off
from provenet.analyze.generalisation.estimator import _training_error
from provenet.core.errors import ProvenetError
from provenet.numerics.rounding import up

SQUARE = {"on": (-1, 1), "label_range": (-1, 1)}


def target(x):
    return 0.8 * np.sin(2 * x[:, 0] + x[:, 1])


def test_intervals_shatter_two_points():
    intervals = [lambda x, a=a, b=b: (a <= x) & (x <= b) for a in range(5) for b in range(a, 5)]
    for points in ([1], [1, 3], [2, 2], [1, 2, 3]):
        assert shatters("intervals", points) == shatters(intervals, points) == (points in ([1], [1, 3]))


def test_half_spaces_shatter_one_point_more_than_the_dimension():
    planes = [pn.Network.from_arrays([([[a, b]], [c])]) for a, b, c in itertools.product(range(-3, 4), repeat=3)]
    for points in ([(0, 0), (1, 0), (0, 1)], [(0, 0), (1, 1), (2, 2)], [(0, 0), (1, 0), (0, 1), (1, 1)]):
        assert shatters("half-spaces", points) == shatters(planes, points)
    assert shatters("half-spaces", np.eye(6, 5)) and shatters("half-spaces", [(0, 0), (1, 5e-324), (2, 0)])


def test_one_parameter_shatters_eight_points():
    sines = [lambda x, k=k: np.sin(np.pi * (2 * k + 1) * x) for k in range(256)]
    assert shatters(sines, 0.5 ** np.arange(1, 9)) and not shatters(sines[1:], 0.5 ** np.arange(1, 9))


@pytest.mark.parametrize("loss", ["0-1", "square"])
def test_the_split_bounds_the_excess_risk(loss):
    rng = np.random.default_rng(0)
    for _ in range(30):
        weights = rng.integers(1, 9, (4, 3))
        sample = rng.multinomial(15, weights.ravel() / weights.sum()).reshape(4, 3)
        split = error_split(weights, sample, rng.integers(3, size=(6, 4)), loss=loss)
        assert 0 <= split.approximation <= split.risk - split.bayes_risk
        assert split.risk - split.bayes_risk <= 2 * split.generalisation + split.approximation
        assert split.risk <= split.generalisation + split.interpolation


def test_the_bayes_risk_is_that_of_the_best_function():
    weights = [[1, 3], [2, 2], [0, 0]]
    labellings = error_split(weights, weights, list(itertools.product((0, 1), repeat=3)))
    assert (labellings.bayes_risk, labellings.approximation, labellings.generalisation) == (Fraction(3, 8), 0, 0)
    means = error_split(weights, weights, [[1, 1, 1], [0.5, 0, 7]], loss="square", labels=[-1, 1])
    assert (means.chosen, means.risk, means.bayes_risk) == (1, Fraction(7, 8), Fraction(7, 8))


def test_the_best_class_grows_with_the_samples_and_its_bound_holds():
    # Class n holds the labellings that are constant on n equal cells. The label is 1 from point 85 of 256 on.
    cells, truth = [1, 4, 16, 64, 256], np.arange(256) >= 85
    errors = [np.minimum(s := truth.reshape(n, -1).sum(axis=1), 256 // n - s).sum() / 256 for n in cells]
    classes = [(finite_class_bound(2**n), error) for n, error in zip(cells, errors, strict=True)]
    best = [np.argmin([risk.upper for risk in trade_off(classes, samples=m)]) for m in (100, 10**4, 10**8)]
    assert best == [1, 2, 4]
    counts = np.random.default_rng(0).multinomial(1000, [1 / 256] * 256, 50) * np.where(truth, 1, -1)
    for n, risk in zip(cells, trade_off(classes, samples=1000), strict=True):
        learnt = np.repeat(counts.reshape(50, n, -1).sum(axis=2) > 0, 256 // n, axis=1)
        assert (learnt != truth).mean(axis=1).max() <= risk.upper < 1


def test_the_estimators_certificate_covers_its_risk():
    rng = np.random.default_rng(0)
    fresh = rng.uniform(-1, 1, (20_000, 2))
    for seed in range(10):
        x = rng.uniform(-1, 1, (3000, 2))
        y = target(x) + rng.choice([-0.2, 0.2], 3000)
        fit = minimum_complexity_estimator(x, y, max_width=6, dictionary=128, seed=seed, **SQUARE)
        distance = np.mean((fit.network(fresh)[:, 0] - target(fresh)) ** 2)
        assert distance + 0.04 <= fit.risk.upper < min(fit.resolvability.upper, 0.3)
        assert fit.scores[fit.width] == min(fit.scores)


def test_the_best_width_grows_with_the_samples():
    x = np.random.default_rng(0).uniform(-1, 1, (40_000, 2))
    options = {"max_width": 10, "dictionary": 128, **SQUARE}
    few, some, many = (minimum_complexity_estimator(x[:m], target(x[:m]), **options) for m in (20, 2000, 40_000))
    assert 0 == few.width < some.width < many.width and few.risk.upper > some.risk.upper > many.risk.upper


def test_the_estimator_does_not_fit_noise():
    rng = np.random.default_rng(0)
    fit = minimum_complexity_estimator(rng.uniform(-1, 1, (500, 3)), rng.choice([-1, 1], 500), **SQUARE)
    assert fit.width == 0 and fit.risk.upper >= 1


def test_the_training_error_counts_what_float64_loses():
    lossy = pn.Network.from_arrays([([[1], [0]], [1e17, 1e17]), ([[1, -1]], [0])])
    assert lossy([[1.0]])[0, 0] == 0 and up(_training_error(lossy, np.ones((1, 1)), np.zeros(1))) >= 1


@pytest.mark.parametrize(
    "call",
    [
        lambda: shatters("circles", [1]),
        lambda: shatters("intervals", [(1, 2)]),
        lambda: shatters([1], [1]),
        lambda: shatters([lambda x: 0], [1, 2]),
        lambda: error_split([[1, -1]], [[1, 1]], [[0]]),
        lambda: error_split([[1, 1]], [[1]], [[0]]),
        lambda: error_split([[1, 1]], [[1, 1]], [[0]], labels=[2, 2]),
        lambda: error_split([[1, 1]], [[1, 1]], 0),
        lambda: trade_off([finite_class_bound(2)], samples=5),
        lambda: trade_off([(finite_class_bound(2), -1)], samples=5),
        lambda: minimum_complexity_estimator([0, 1], [0, 2], **SQUARE),
        lambda: minimum_complexity_estimator([0, 1], [0], **SQUARE),
    ],
)
def test_bad_input_is_refused(call):
    with pytest.raises(ProvenetError):
        call()
