import numpy as np
import pytest

from provenet.learn.training.losses import CrossEntropy, Square, ZeroOne


@pytest.mark.parametrize(("loss", "outputs"), [(Square(), 3), (CrossEntropy(), 3), (CrossEntropy(), 1)])
def test_derivatives_and_curvature_are_those_of_differences(loss, outputs):
    random = np.random.default_rng(0)
    z, v = random.normal(size=(2, 6, outputs))
    y = random.normal(size=z.shape) if loss.name == "square" else random.integers(2, size=6)
    (above, slope_above), (below, slope_below) = (loss.with_derivatives(z + t * v, y) for t in (1e-6, -1e-6))
    np.testing.assert_allclose((loss.with_derivatives(z, y)[1] * v).sum(axis=1), (above - below) / 2e-6, atol=1e-8)
    np.testing.assert_allclose(loss.curvature(z, v), (slope_above - slope_below) / 2e-6, atol=1e-8)


def test_cross_entropy_needs_the_label_that_equation_43_of_faure_and_draye_omits():
    logits = np.array([[10.0] + [0.0] * 9, [0.0] * 10])
    printed = sum(CrossEntropy().values(logits, np.array([label, label])) for label in range(10))
    assert printed.round(1).tolist() == [90.0, 23.0]
    assert CrossEntropy().values(logits, np.array([0, 0])).round(4).tolist() == [0.0004, 2.3026]


def test_a_tie_or_nan_is_never_a_right_answer():
    logits = np.array([[1, 2, 0], [2, 2, 0], [np.nan, 1, 0], [0, np.nan, 0]])
    assert ZeroOne().values(logits, np.ones(4, int)).tolist() == [0, 1, 1, 1]
