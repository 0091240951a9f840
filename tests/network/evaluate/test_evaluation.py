import os
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

from provenet.core.errors import ProvenetError
from provenet.core.threads import share_out
from provenet.network import Layer, Network, activation, evaluate_exactly, identity, product
from provenet.network.activations import ACTIVATION_NAMES
from provenet.network.evaluate.by_layers import evaluate_by_layers
from provenet.network.evaluate.program import lay_out

each_storage = pytest.mark.parametrize("store", [np.array, sparse.csr_array])


def run_python(code, **environment):
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@each_storage
@pytest.mark.parametrize("seed", range(20))
def test_values_are_exact_where_nothing_needs_rounding(seed, store, random_network):
    rng = np.random.default_rng(seed)
    widths = rng.integers(1, 9, rng.integers(2, 7))
    choices = ["relu", "relu", "identity", "heaviside", activation("leaky_relu", -0.5)]
    net = random_network(rng, widths, [choices[k] for k in rng.integers(5, size=len(widths) - 2)], store, rng.random())
    points = rng.integers(-8, 9, (rng.choice([1, 31, 32, 33, 70]), net.inputs)) / 4
    expected = [list(evaluate_exactly(net, x)) for x in points]
    assert net(points).tolist() == expected == evaluate_by_layers(net, points).tolist()


@pytest.mark.parametrize("density", [0.02, 0.3, 1])
@pytest.mark.parametrize("widths", [(1, 3001, 1), (3, 5, 2048, 7, 2500, 3, 2), (2, 3, 2500, 300, 4)])
@pytest.mark.parametrize("sigma", ["relu", activation("leaky_relu", 0.5)], ids=str)
def test_a_wide_layer_is_never_held_whole(widths, density, sigma, random_network):
    rng = np.random.default_rng(0)
    net = random_network(rng, widths, sigma, density=density)
    points = rng.integers(-8, 9, (40, net.inputs)) / 4
    assert np.array_equal(net(points), evaluate_by_layers(net, points))
    assert density < 0.3 or lay_out(net.layers).slots < 1000


@pytest.mark.parametrize("seed", range(12))
def test_components_in_any_order_give_the_same_values(seed):
    rng, arrays = np.random.default_rng(seed), []
    component_of = np.zeros(3, int)
    for index in range(8):
        # Strands of uneven widths, which join now and then, and neurons that read nothing or are never read.
        following = rng.integers(60, size=rng.integers(70, 300))
        joins = 60 if index == 0 else rng.choice([1, 1, 1, 2, 5])
        linked = following[:, None] // joins == component_of // joins
        arrays.append((sparse.csr_array(linked * rng.integers(-1, 2, linked.shape)), rng.integers(-2, 3, len(linked))))
        component_of = following
    net = Network.from_arrays(arrays, activation("leaky_relu", 0.5))
    points = rng.integers(-8, 9, (40, 3)) / 4
    assert np.array_equal(net(points), evaluate_by_layers(net, points))


def test_components_are_not_held_whole():
    net = product(6, 400)
    assert lay_out(net.layers).slots < net.width


@pytest.mark.parametrize("length", [1, 2, 3, 4, 9, 700])
def test_a_neuron_is_a_plain_sum_of_products(length):
    rng = np.random.default_rng(length)
    w, b = rng.normal(size=length) * 2.0 ** rng.integers(-20, 20, length), rng.normal()
    net = Network.from_arrays([(sparse.csr_array(np.ones((length, 1))), None), (sparse.csr_array([w]), [b])])
    for x in rng.random(10):
        fused = unfused = b
        for weight in w:
            fused = float(Fraction(weight) * Fraction(x) + Fraction(fused))
            unfused += weight * x
        assert net(x)[0] in (fused, unfused)


def test_subnormal_numbers_are_not_flushed():
    assert identity(1, depth=3)([5e-324, -1e-310]).tolist() == [[5e-324], [-1e-310]]


@pytest.mark.parametrize("name", ACTIVATION_NAMES)
def test_every_activation_with_dense_and_sparse_layers_mixed(name):
    rng = np.random.default_rng(0)
    thin = [sparse.csr_array(rng.normal(size=(80, 80)) * (rng.random((80, 80)) < 0.03)) for _ in range(2)]
    weights = [rng.normal(size=(80, 70)) / 9, thin[0], rng.normal(size=(80, 80)) / 9, thin[1], rng.normal(size=(2, 80))]
    net = Network.from_arrays([(w / 2, rng.normal(size=w.shape[0]) / 9) for w in weights], name)
    x = points = rng.normal(size=(2000, 70))
    for layer in net.layers:
        x = layer.activation.value(x @ layer.weight.to_dense().T + layer.bias)
    np.testing.assert_allclose(net(points), x, rtol=1e-11, atol=1e-13)


@each_storage
@pytest.mark.parametrize("name", ACTIVATION_NAMES)
def test_nan_spreads_within_its_point_only(name, store):
    net = Network.from_arrays([(store([[1.0], [-1.0]]), None), (store([[1.0, 2.0]]), None)], name)
    assert np.isnan(net([1, np.nan, -1])).ravel().tolist() == [False, True, False]


@each_storage
def test_shapes_and_types_of_points(store):
    one, four = (Network.from_arrays([(store(np.ones((2, d))), None)]) for d in (1, 4))
    assert (one(3).shape, one([3]).shape, one([1, 2, 3]).shape, one([]).shape) == ((2,), (1, 2), (3, 2), (0, 2))
    assert (four([1, 2, 3, 4]).tolist(), four(np.ones((0, 4))).shape) == ([10, 10], (0, 2))
    x = np.arange(160.0).reshape(40, 4)
    x.setflags(write=False)
    unaligned = np.frombuffer(b"." + x.tobytes(), offset=1).reshape(x.shape)
    views = [x, x.reshape(40, 2, 2), np.asfortranarray(x), x[:, ::-1], x.repeat(2, axis=0)[::2], unaligned]
    for points in [*views, x.tolist(), *(x.astype(dtype) for dtype in (np.float32, np.uint8, ">f8", object))]:
        assert four(points).tolist() == [[total] * 2 for total in x.sum(axis=1)]
    for points, message in [
        (np.ones((4, 9)), r"shape \(n, 4\), but these have shape \(4, 9\); transpose"),
        (np.ones(8), r"shape \(8,\)"),
        (1.0, r"shape \(\)"),
        (np.ones((2, 4), complex), "real numbers"),
        ([1, 2, 3, None], "real numbers"),
    ]:
        with pytest.raises(ProvenetError, match=message):
            four(points)


def test_values_do_not_depend_on_threads_or_batch():
    net = product(8, factors=50)
    points = np.random.default_rng(0).uniform(0.8, 1, (7001, 50))
    expected = net.evaluate(points, threads=1)
    assert np.abs(expected[:, 0] - points.prod(axis=1)).max() < 1e-3
    with ThreadPoolExecutor(3) as callers:
        for values in callers.map(lambda threads: net.evaluate(points, threads=threads), [2, 5, None]):
            assert np.array_equal(values, expected)
    assert np.array_equal(net(points[-5:]), expected[-5:])
    with pytest.raises(ProvenetError, match="threads must be a whole number"):
        net.evaluate(points, threads=0)


@pytest.mark.parametrize(("error", "in_caller"), [(KeyboardInterrupt, True), (MemoryError, False)])
def test_an_interruption_stops_every_thread(error, in_caller):
    caller, before = threading.current_thread(), threading.active_count()

    def worker(task):
        if (threading.current_thread() is caller) == in_caller:
            raise error

    with pytest.raises(error):
        share_out(range(10**12), lambda: worker, threads=3)
    assert threading.active_count() == before


@each_storage
def test_memory_does_not_grow_with_the_batch(store, random_network):
    net = random_network(np.random.default_rng(0), [4, 30, 30, 2], ["relu", "tanh"], store)

    def working_memory(count):
        points = np.ones((count, 4), np.float32)
        tracemalloc.start()
        values = net.evaluate(points, threads=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - values.nbytes

    net(np.ones(4))
    assert working_memory(200_000) < working_memory(20_000) + 20_000


def test_numba_is_imported_only_for_a_sparse_call_and_needs_no_cache():
    # Left with only its locator for notebooks, Numba finds no folder for a cache, as on a read-only system.
    run_python(
        """
import sys
from provenet.network import Network, evaluate_exactly, square
from provenet.network.evaluate.by_layers import evaluate_by_layers
net = square(3)
evaluate_by_layers(net, [0.5]), evaluate_exactly(net, 0.5), Network.from_arrays([([[1]], [0])])(0.5)
assert "numba" not in sys.modules
assert net(0.5) == 0.25
from provenet.network.evaluate.kernel import _run_tiles
assert _run_tiles.dispatcher.stats.cache_path is None
""",
        NUMBA_CACHE_LOCATOR_CLASSES="IPythonCacheLocator",
    )


def test_a_sparse_network_runs_with_compilation_switched_off():
    run_python("from provenet.network import square; assert square(3)(0.5) == 0.25", NUMBA_DISABLE_JIT="1")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_use_threads_again():
    run_python("""
import os, signal
import numpy as np
from provenet.network import square
net, x = square(3), np.full(300_000, 0.5)
net.evaluate(x, threads=2)
if os.fork() == 0:
    signal.alarm(60)
    os._exit(0 if (net.evaluate(x, threads=2) == 0.25).all() else 1)
assert os.wait()[1] == 0
""")


def test_many_points_of_a_fitted_network_go_through_the_kernel():
    rng = np.random.default_rng(0)
    net = Network(
        [
            Layer(np.eye(2), None, "sqrt", identity=np.array([False, True])),
            Layer(rng.normal(size=(5, 2)), rng.normal(size=5), "isru"),
            Layer(rng.normal(size=(3, 5)), rng.normal(size=3), "square"),
            Layer(rng.normal(size=(2, 3)), None, "identity"),
        ]
    )
    x = np.vstack([[[np.nan, 1], [1, 1e300], [-1, 0]], rng.normal(size=(20_000, 2))])
    assert net._tiled is not None and np.isnan(net(x)[0]).all()
    assert np.allclose(net(x), evaluate_by_layers(net, x), rtol=0, atol=1e-13, equal_nan=True)
