import threading

import numpy as np
import pytest

from provenet.core.box import Box
from provenet.core.deadline import NEVER, Deadline
from provenet.core.shapes import Shape
from provenet.core.threads import using_cores
from provenet.fit.search.array_sweep import ArraySweep
from provenet.fit.search.body import random_body
from provenet.fit.search.compiled_sweep import CompiledSweep
from provenet.fit.search.scaling import Axis, Scaling, logarithmic
from provenet.fit.search.shape_penalty import shape_penalty
from provenet.fit.search.smallest import smallest_network
from provenet.fit.search.task import Rejected, Samples, Task, Unreached


def task(function, ends, tol=0.0, rtol=0.0, count=400, **options):
    x = np.linspace(*ends, count)[:, None]
    values = function(x)
    return Task(Samples(x, values, tol + rtol * abs(values)), Box(ends[:1], ends[1:], ("x",)), **options)


def share(network, samples):
    return (abs(network(samples.points) - samples.values) / samples.allowed).max()


def search(task, deadline=NEVER):
    found = smallest_network(task, lambda network: share(network, task.samples), deadline)
    assert found.evidence <= 1
    return found.network


@pytest.fixture
def small_bodies_share_threads(monkeypatch):
    monkeypatch.setattr("provenet.fit.search.crew.SMALL_BODY", 0)


@pytest.mark.parametrize("activation", ["isru", "tanh", "relu", "square"])
def test_both_sweeps_agree(activation):
    rng = np.random.default_rng(2)
    body = random_body(3, [4, 2, 3], 2, (activation, "isru", activation), 1, rng)
    body = body.with_weights(np.where(rng.random(body.size) < 0.2, 0, body.weights))
    points, scales, jacobians = rng.normal(size=(3, 300)), rng.normal(size=(2, 300)), np.empty((2, body.size, 2, 300))
    sweeps = [kind(body.wiring, body.weights, points) for kind in (ArraySweep, CompiledSweep)]
    for sweep, jacobian in zip(sweeps, jacobians, strict=True):
        sweep.fill_jacobian(scales, jacobian)
    np.testing.assert_allclose(sweeps[0].outputs, sweeps[1].outputs, rtol=1e-12, atol=1e-13)
    np.testing.assert_allclose(jacobians[0], jacobians[1], rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("widths", [[3, 4], [9, 10]])
@pytest.mark.parametrize("activation", ["isru", "tanh", "relu", "square"])
def test_the_jacobian_is_that_of_the_values(activation, widths):
    rng = np.random.default_rng(0)
    body = random_body(2, widths, 2, (activation,) * 2, 1, rng)
    body = body.with_weights(np.where(np.arange(body.size) % 5 == 4, 0, body.weights))
    points, scales, step = rng.normal(size=(2, 300)), rng.normal(size=(2, 300)), 1e-7 * rng.normal(size=body.size)
    change = (body(points, body.weights + step) - body(points, body.weights - step)) / 2
    predicted = np.tensordot(step, body.jacobian(points, scales, body.weights), 1)
    np.testing.assert_allclose(predicted, scales * change, atol=1e-13)


def test_tidying_keeps_the_function():
    rng = np.random.default_rng(1)
    body = random_body(2, [3, 3], 1, ("isru", "isru"), 1, rng)
    body.matrices[0][1, 1:] = body.matrices[2][0, 3] = 0
    points = rng.normal(size=(2, 20))
    assert body.tidied().widths == [2, 2]
    np.testing.assert_allclose(body.tidied()(points), body(points), atol=1e-15)


SCALING = Scaling(
    (logarithmic(-1e4, -1.0, 2, 10), Axis(1e6, 1e6 + 1, origin=1e6), logarithmic(0.0, 1.0, 2, 3, -0.01)),
    (logarithmic(-1e9, -1.0, 1.5, 10), Axis(-3.0, 5.0)),
)
BOX = Box(*zip(*((axis.lower, axis.upper) for axis in SCALING.inputs), strict=True), ("a", "b", "c"))


@pytest.mark.parametrize(
    "scaling",
    [
        SCALING,
        Scaling(SCALING.inputs, (SCALING.outputs[0], Axis(3.0, 4.0, roots=-1))),
        Scaling((Axis(-5.0, -1.0), SCALING.inputs[1], Axis(1e-3, 1e3, hinges=5)), (Axis(0.0, 1.0), Axis(2.0, 3.0))),
    ],
)
def test_the_network_is_the_body_between_its_scalings(scaling):
    box = Box(*zip(*((axis.lower, axis.upper) for axis in scaling.inputs), strict=True), BOX.names)
    rng = np.random.default_rng(2)
    body, points = random_body(3, [3, 2], 2, ("isru", "square"), 1, rng), rng.uniform(box.lower, box.upper, (50, 3))
    network = scaling.network(body, box, single=False)
    scaled = [axis.scaled(column) for axis, column in zip(scaling.outputs, network(points).T, strict=True)]
    np.testing.assert_allclose(scaled, body(scaling.features(points)), atol=1e-9)
    assert network.size == body.size + scaling.size


@pytest.mark.parametrize("output", [0, 1])
@pytest.mark.parametrize("along", [0, 1, 2])
@pytest.mark.parametrize("order", [1, 2])
def test_a_shapes_shortfall_has_the_sign_of_the_networks_derivative(output, along, order):
    rng = np.random.default_rng(3)
    body = random_body(3, [4, 3], 2, ("isru", "isru"), 0, rng)
    points = rng.uniform(np.array(BOX.lower) + 0.05, np.array(BOX.upper) - 0.05, (100, 3))
    network, step = SCALING.network(body, BOX, single=False), np.eye(3)[along] * (1.0 if along == 0 else 1e-3)
    before, here, after = (network(points + k * step)[:, output] for k in (-1, 0, 1))
    derivative = after - before if order == 1 else after - 2 * here + before
    penalty = shape_penalty((Shape(output, along, order, 1),), SCALING, SCALING.features(points), np.ones((2, 100)))
    clear = abs(derivative) > 0.02 * np.median(abs(derivative))
    assert ((penalty.shortfalls(body, body.weights) < 1) == (derivative > 0))[clear].all()


def test_a_seed_gives_one_network_on_any_number_of_cores(small_bodies_share_threads):
    networks = []
    for cores, seed in [(1, 0), (3, 0), (1, 1)]:
        with using_cores(cores):
            networks.append(search(task(np.sin, (0.0, 3.0), 1e-2, seed=seed)))
    assert networks[0] == networks[1] != networks[2]


@pytest.mark.parametrize(
    ("function", "size"), [(lambda x: 0 * x + 3, 1), (lambda x: 2 * x - 1, 2), (lambda x: x / np.sqrt(1 + x * x), 4)]
)
def test_what_a_small_network_is_exactly_needs_no_more(function, size):
    assert search(task(function, (-1.0, 2.0), 1e-6)).size <= size


@pytest.mark.parametrize(
    ("function", "ends"),
    [(lambda x: 1e-30 * np.exp(x), (0.0, 2.0)), (lambda x: np.exp(x / 1e30) * 1e30, (0.0, 2e30)),
     (lambda x: np.exp((x - 2**20) / 32), (2.0**20, 2.0**20 + 64))],
)  # fmt: skip
def test_float32_weights_serve_extreme_scales(function, ends):
    network = search(task(function, ends, rtol=1e-3, precision="float32"))
    for layer in network.layers:
        assert all((part == part.astype(np.float32)).all() for part in (layer.weight.to_csr().data, layer.bias))


def test_a_row_outside_the_pool_is_met():
    assert search(task(lambda x: x + 0.015 * (x == 0.5), (0.0, 1.0), 1e-2, count=2**17 + 1)).size == 2


def test_the_judges_points_are_fitted():
    truth = task(np.exp, (0.0, 3.0), 1e-2).samples

    def judge(network):
        return True if share(network, truth) <= 1 else Rejected(truth.take(np.arange(0, 400, 7)))

    assert share(smallest_network(task(np.exp, (0.0, 3.0), 1e-2, count=3), judge, NEVER).network, truth) <= 1


def test_a_refusal_names_a_factor_that_works_and_beats_no_constant():
    def noisy(x):
        return np.where(np.arange(len(x)) % 2, 1.0, -1.0)[:, None] + 0 * x

    twice = task(noisy, (0.0, 0.0), 0.1, count=8)
    with pytest.raises(Unreached, match="no longer help") as refused:
        search(twice)
    assert 10 <= refused.value.factor <= 10.2
    search(task(noisy, (0.0, 0.0), 0.1 * refused.value.factor, count=8))


def test_an_interrupt_ends_every_thread(small_bodies_share_threads):
    def interrupt(activity):
        if activity.startswith("Fitting"):
            raise KeyboardInterrupt

    before = threading.active_count()
    with pytest.raises(KeyboardInterrupt), using_cores(4):
        search(task(np.sin, (0.0, 300.0), 1e-9), Deadline(progress=interrupt))
    assert threading.active_count() == before
