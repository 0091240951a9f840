import numpy as np
import pytest
from learn.kernels.sample_models import NETWORKS

from provenet import Network, ProvenetError
from provenet.learn import Parameters, descending_path, initialise
from provenet.network.activations import ACTIVATION_NAMES


def losses_along(path, x, y):
    return np.array([((path(t)(x) - y) ** 2).sum(axis=1).mean() for t in np.linspace(0, 1, 19)])


@pytest.mark.parametrize("sigma", [name for name in ACTIVATION_NAMES if name not in ("identity", "square")])
@pytest.mark.parametrize("start", ["random", "rank one", "zero"])
@pytest.mark.parametrize(("inputs", "points", "width"), [(3, 8, 8), (1, 30, 30), (2, 40, 90)])
def test_the_loss_never_rises_and_ends_at_zero(sigma, start, inputs, points, width):
    normal = np.random.default_rng(0).standard_normal
    x, y, W, b = normal((points, inputs)), normal((points, 2)), normal((width, inputs)), normal(width)
    hidden = {"random": (W, b), "rank one": (W[[0] * width], b[[0] * width]), "zero": (0 * W, None)}[start]
    net = Network.from_arrays([hidden, (normal((2, width)), normal(2))], sigma)
    path = descending_path(net, x, y)
    losses = losses_along(path, x, y)
    assert path(0) == net and path(1) == path.corners[-1]
    assert np.diff(losses).max() <= 1e-7 * losses[0] and losses[-1] <= 1e-7 * losses[0]


def test_repeated_inputs_are_merged():
    x, y = np.array([0.0, 0.0, 0.0, 1.0]), np.array([[1.0], [2.0], [6.0], [5.0]])
    path = descending_path(initialise([1, 2, 1]), x, y)
    assert path.least_loss == pytest.approx(3.5) and path.losses[-1] == pytest.approx(3.5)
    np.testing.assert_allclose(path(1)([0.0, 1.0]), [[3], [5]])


def test_the_second_leg_is_continuous_where_the_printed_one_jumps():
    path = descending_path(Network.from_arrays([([[1], [1]], [1, 1]), ([[1, 1]], [0])], "tanh"), [0, 1], [1, 3])
    before, after = (Parameters(corner).vector[:4] for corner in path.corners[1:3])
    for s in (0, 0.3, 1):
        np.testing.assert_allclose(Parameters(path((1 + s) / 3)).vector[:4], (1 - s) * before + s * after, atol=1e-12)
    printed = [2 * (t - 0.5) * before + (2 * t - 1) * after for t in (0.5, 1)]
    assert not np.allclose(printed[0], before) and not np.allclose(printed[1], after)


def test_a_straight_leg_to_a_lower_loss_may_rise_unless_it_ends_at_a_global_minimum():
    def constant(value):
        return Network.from_arrays([([[0]], [1]), ([[value]], [0])])

    assert [constant(value)([0.0]).item() ** 2 for value in (2, 0, -1)] == [4, 0, 1]
    losses = losses_along(descending_path(constant(2), [0.0], [0.0]), [0.0], 0.0)
    assert (np.diff(losses) <= 0).all() and losses[-1] == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: descending_path(NETWORKS["tanh"], np.eye(3), np.ones((3, 2))), "one hidden layer"),
        (lambda: descending_path(NETWORKS["skips"], np.eye(3), np.ones((3, 2))), "identity neurons"),
        (lambda: descending_path(initialise([1, 2, 1], activation="identity"), [1], [1]), "no polynomial"),
        (lambda: descending_path(initialise([1, 2, 1]), [1, 2, 3], [1, 2, 3]), "3 distinct inputs"),
        (lambda: descending_path(initialise([1, 2, 1]), [1], [1])(2), "between 0 and 1"),
    ],
)
def test_a_failed_hypothesis_is_named(call, message):
    with pytest.raises(ProvenetError, match=message):
        call()
