import math
import re

import mpmath as mp
import numpy as np
import pytest
from construct.smooth.truth import FAR, LINE, SQUARE, WAVE, Case, assert_sound_and_tight, rounding_of, slope

from provenet import ProvenetError
from provenet.construct import Smooth, cached_network
from provenet.network.evaluate.by_layers import evaluate_by_layers

UNIT = {"x": (0, 1)}
RIPPLE = Case("abs(sin(300*x))/300", UNIT, lambda x: abs(mp.sin(300 * x)) / 300)


def random_walk(steps):
    """Slopes of 1 and -1 at random, in runs of about three steps. Its knots and values are exact."""
    turns = np.random.default_rng(steps).random(steps) < 1 / 3
    heights = np.append(0, np.cumsum((-1.0) ** np.cumsum(turns))) / steps
    return lambda x: np.interp(x, np.arange(steps + 1) / steps, heights)


@pytest.mark.parametrize(("case", "tol"), [(RIPPLE, 1e-3), (WAVE, 1e-2), (FAR, 1e-3)])
def test_formulas_are_within_their_bounds(case, tol):
    network = cached_network(case.formula, case.on, tol)
    assert_sound_and_tight(network, case.value, tol, slack=3)
    assert rounding_of(network, 5) <= network.certificate.rounding < 1e-11


@pytest.mark.parametrize("cells", [1, 8, 100, 1000])
def test_error_size_and_depth_are_as_stated(cells):
    walk = random_walk(1 << (8 * cells).bit_length() - 1)
    network = cached_network(Smooth(walk, constant=1), UNIT, cells=cells)
    m = int(re.search(r"(\d+) steps", network.certificate.method)[1])
    x = np.random.default_rng(1).random(3000)
    error = np.abs(evaluate_by_layers(network, x[:, None])[:, 0] - walk(x)).max()
    assert error <= network.certificate.upper <= 1.02 * 3 / (2 * cells * m)
    assert cells < 100 or network.certificate.upper < 1.5 * error
    assert network.depth == 4
    assert network.size <= 10 * (cells + 1) + 9 * m * 3**m + 3


def test_size_grows_more_slowly_than_one_over_the_tolerance():
    tolerances = [2.0**-k for k in (8, 11, 14, 17)]
    sizes = [cached_network(Smooth(random_walk(round(2 / tol)), constant=1), UNIT, tol).size for tol in tolerances]
    assert -0.95 < slope(tolerances, sizes) < -0.8
    products = [size * tol * math.log(1 / tol) for size, tol in zip(sizes, tolerances, strict=True)]
    assert max(products) < 1.3 * min(products)


@pytest.mark.parametrize(
    ("formula", "on", "message"), [("x*y", SQUARE, "one variable"), ("sqrt(abs(x))", LINE, "Lipschitz constant")]
)
def test_the_hypotheses_are_required(formula, on, message):
    with pytest.raises(ProvenetError, match=message):
        cached_network(formula, on, 0.1)
