import numpy as np
import pytest
from analyze.reference import precise, random_network

import provenet as pn
from provenet.analyze import adversarial_example

METHODS = ["global", "local", "intervals", "crown", "optimised", "branch"]


def plane(weights, bias):
    return pn.Network.from_arrays([([weights], [bias])])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("norm", "distance"), [(1, 2), (2, 2**0.5), ("inf", 1)])
def test_the_radius_of_a_plane_is_found_in_each_norm(method, norm, distance):
    found = pn.robustness(plane([1, 1], 0), [[1, 1]], norm=norm, method=method, threshold=0)
    assert distance / 1.011 < found.lower[0] < distance < found.upper[0] < distance * 1.011


@pytest.mark.parametrize("norm", [1, 2, np.inf])
@pytest.mark.parametrize("sigma", ["relu", "silu"])
def test_radii_enclose_the_distance_on_a_fine_grid(norm, sigma):
    network, points = random_network(11, [2, 12, 12, 3], sigma), np.random.default_rng(0).uniform(-1, 1, (4, 2))
    grid = np.stack(np.meshgrid(*[np.linspace(-2, 2, 601)] * 2), axis=-1).reshape(-1, 2)
    classes, labels = network(grid).argmax(axis=1), network(points).argmax(axis=1)
    nearest = np.array(
        [np.linalg.norm(grid[classes != c] - x, norm, axis=1).min() for x, c in zip(points, labels, strict=True)]
    )
    for method in METHODS:
        found = pn.robustness(network, points, labels, norm=norm, on=(-2, 2), method=method, timeout=600)
        assert ((found.lower > 0) & (found.lower < nearest)).all()
    assert (nearest - 0.02 < found.upper).all() and (found.upper <= 1.011 * found.lower).all()
    for x, label, example, upper in zip(points, labels, found.examples, found.upper, strict=True):
        values = precise(network, example)
        assert max(values) > values[label]
        assert np.linalg.norm(example - x, norm) <= upper and np.abs(example).max() <= 2


def test_a_zero_gradient_does_not_pass_for_a_local_constant():
    """The trap of Theorem 16.13: the slope at 0 is 0, and the radius is 0.11."""
    found = pn.robustness(
        pn.Network.from_arrays([([[1]], [-0.1]), ([[-100]], [1])]), [0.0], method="local", threshold=0
    )
    assert 0.098 < found.lower[0] <= 0.1 and 0.11 < found.upper[0] < 0.111


def test_accuracy_against_radius():
    found = pn.robustness(plane([1], 0), [-1, 2, 3, 4], [-1, 1, 1, -1], threshold=0)
    assert found.correct.tolist() == [True, True, True, False]
    assert found.certified_accuracy([0, 1.5, 2.5, 5]).tolist() == [0.75, 0.5, 0.25, 0]
    assert found.attacked_accuracy([0, 1.5, 2.5, 5]).tolist() == [0.75, 0.5, 0.25, 0]
    assert (found.certificate(3).lower, found.certificate(3).upper, found.certificate(3).witness) == (0, 0, (4.0,))


def test_a_final_sigmoid_decides_at_one_half_and_the_box_limits_the_examples():
    network = pn.Network.from_arrays([([[1]], [0]), ([[1]], [0])], "sigmoid")
    assert pn.robustness(network, [2.0]).upper[0] == pytest.approx(2, rel=0.01)
    found = pn.robustness(network, [2.0], on=(1, 5), max_radius=3)
    assert (found.lower[0], found.upper[0]) == (3, np.inf)


@pytest.mark.parametrize(
    "options", [{"labels": [3]}, {"labels": [0, 1]}, {"labels": [0.5]}, {"threshold": 1}, {"max_radius": 0}]
)
def test_bad_arguments_are_refused(options):
    with pytest.raises(pn.ProvenetError):
        pn.robustness(random_network(0, [2, 3, 3]), [[0, 0]], **options)


def test_the_example_of_theorem_16_4_has_its_stated_length():
    example = adversarial_example(plane([0.6, 0.8], 0), [1, 0], 0.1, truth=plane([1, 0], 0))
    assert np.linalg.norm(example - [1, 0]) == pytest.approx(0.7)


def test_the_counterexamples_to_proposition_16_5_and_theorem_16_8_are_refused():
    with pytest.raises(pn.ProvenetError, match="changes the true class"):
        adversarial_example(plane([1], 1), [3], 1, truth=plane([1], -1))
    with pytest.raises(pn.ProvenetError, match="already wrong"):
        adversarial_example(plane([1], 0), [1], 0.1, truth=plane([0], -1))
    with pytest.raises(pn.ProvenetError, match="affine piece"):
        adversarial_example(pn.Network.from_arrays([([[1]], [0]), ([[1]], [1])]), [1], 0.1)


def test_an_example_keeps_to_a_decimal_range():
    network = pn.Network.from_arrays([([[-1, -1]], [1])])
    example = pn.robustness(network, [[np.nextafter(0.1, 0), 0.05]], on=["0:0.1", "0:2"], threshold=0).examples[0]
    assert example[0] == np.nextafter(0.1, 0) and network(example)[0] < 0
