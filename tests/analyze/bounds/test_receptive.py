import numpy as np
import pytest

import provenet as pn
from provenet.analyze.bounds import propagation, receptive
from provenet.learn import Parameters
from provenet.learn.training.architectures import architecture
from provenet.network import activation, evaluate_exactly


def small_cnn(name="relu"):
    parameters = Parameters(architecture((1, 14, 14), [5, 8], [6], 2, activation(name)))
    return parameters.network(np.random.default_rng(0).normal(0, 0.3, parameters.size))


@pytest.fixture
def on_patches(monkeypatch):
    """Bounds with patches even for a small network, and the numbers of the layers that took them."""
    taken = set()

    def spy(graph, before, *rest):
        taken.add(len(before))
        receptive.tighten_on_patches(graph, before, *rest)

    def bounds(*arguments, **options):
        with monkeypatch.context() as patch:
            patch.setattr(receptive, "_LEAST_WIDTH", 0)
            patch.setattr(receptive, "_FEWEST_NEURONS", 0)
            patch.setattr("provenet.graph.node._SMALL_ENTRIES", 0)
            patch.setattr(propagation, "tighten_on_patches", spy)
            return pn.bounds(*arguments, **options), taken

    return bounds


@pytest.mark.parametrize(("name", "norm", "radius"), [("relu", "inf", 0.02), ("tanh", 2, 0.1)])
def test_patches_give_the_bounds_of_whole_rows(on_patches, name, norm, radius):
    network, centres = small_cnn(name), np.random.default_rng(1).random((2, 196))
    found, taken = on_patches(network, around=centres, radius=[radius, radius / 3], norm=norm)
    whole = pn.bounds(network, around=centres, radius=[radius, radius / 3], norm=norm)
    assert {1, 2, 3, 4, 5} <= taken
    assert found.lower == pytest.approx(whole.lower, abs=1e-8)
    assert found.upper == pytest.approx(whole.upper, abs=1e-8)


@pytest.mark.parametrize("radius", [1e-13, 0.003])
def test_bounds_on_patches_hold_at_the_steepest_corners_and_are_tight(on_patches, radius):
    network, centre = small_cnn(), np.random.default_rng(2).random(196)
    # On a flat background, the values in a window of the pooling tie.
    centre[:84] = 0
    found, _ = on_patches(network, around=centre, radius=radius)
    signs = np.sign(network(centre + 1e-6 * np.eye(196)) - network(centre))[:, 0]
    low, high = (evaluate_exactly(network, centre + side * 0.999 * radius * signs)[0] for side in (-1, 1))
    assert float(found.lower[0]) <= min(low, high) and max(low, high) <= float(found.upper[0])
    assert found.upper[0] - found.lower[0] <= 4 * float(high - low) + 1e-8


def test_an_overflow_on_a_patch_gives_no_finite_bound(on_patches):
    found, _ = on_patches(small_cnn(), on=(-1e150, 1e150))
    assert np.isinf(found.lower).all() and np.isinf(found.upper).all()
