"""Layers as C, compiled and held against mpmath."""

import numpy as np
import pytest
from exporters.compiled import FAST, PLAIN, Library, needs_gcc, points_in, random_network, share_used, truth, values_of

import provenet as pn
from provenet.network import Layer, Network, activation

pytestmark = needs_gcc

# The largest bound on an activation alone, for values of about 1.
ACCURACY = {"float32": 1e-5, "float64": 1e-11, "int32": 5e-6}
NETWORKS = {
    "a statement for each neuron": random_network([2, 4, 3, 2], ["isru", "square"]),
    "dense layers": random_network([5, 18, 9, 3], ["relu", "tanh"]),
    "sparse layers": random_network([3, 70, 12, 2], [activation("leaky_relu", 0.2), "relu"], density=0.25),
}


@pytest.mark.parametrize("precision", ACCURACY)
def test_every_activation_meets_its_bound(tmp_path, precision):
    """Each output is one activation of the input, so that nothing else hides its error."""
    names = ["relu", "leaky_relu", "isru", "tanh", "sigmoid", "square", "relu_power"]
    names += ["gelu", "elu", "softplus", "arctan", "silu", "mish"]
    count, layers = len(names), []
    for index, name in enumerate(names):
        weight = np.eye(count) if index else np.ones((count, 1))
        layers.append(Layer(weight, None, name, identity=np.arange(count) != index))
    network = Network([*layers, Layer(np.eye(count), None, "identity")])
    exported = pn.export(network, tmp_path / "f.c", on=(-12, 12), precision=precision)
    library = Library(exported, FAST if precision == "float32" else PLAIN)
    x = np.r_[np.linspace(-12, 12, 97), np.geomspace(1e-9, 12, 30), -np.geomspace(1e-9, 12, 30)].astype(library.dtype)
    singles = [values_of(Network.from_arrays([([[1]], [0])] * 2, name)) for name in names]
    true = truth(lambda z: [single(z)[0] for single in singles], x[:, None])
    assert share_used(exported, library.many(x[:, None]), true) <= 1
    sizes = np.abs(true.astype(float)).max(axis=0)
    assert (np.array([each.upper for each in exported.outputs]) <= ACCURACY[precision] * sizes).all()


@pytest.mark.parametrize("precision", ["float32", "float64", "float32-io", "int32"])
@pytest.mark.parametrize("form", NETWORKS)
def test_the_bound_holds_fused_or_not_and_is_tight(tmp_path, form, precision):
    network = NETWORKS[form]
    exported = pn.export(network, tmp_path / "f.c", on=(-1, 2), precision=precision)
    assert exported.form == ("layers in fixed point" if precision == "int32" else form)
    assert exported.error.basis == "proved"
    x = points_in(exported.error.domain, 40)
    true = truth(values_of(network), x)
    for command in (PLAIN, FAST) if precision == "float32" else (PLAIN,):
        library = Library(exported, command)
        assert (5e-4 if precision == "float64" else 5e-3) < share_used(exported, library.many(x), true) <= 1
        assert share_used(exported, library.each(x), true) <= 1


@pytest.mark.parametrize("seed", range(6))
def test_fixed_point_holds_at_integers_whatever_the_scales(tmp_path, seed):
    """Inputs and outputs lie far from 1, and the layers are those of a fit: roots, a body, then squares."""
    rng = np.random.default_rng(seed)
    reach, size = 10.0 ** rng.integers(-9, 10, 2), 10.0 ** rng.integers(-9, 10)
    first, last = random_network([2, 3, 1], "isru", seed).layers
    network = Network(
        [
            Layer(np.eye(2), None, "sqrt", identity=np.array([False, True])),
            Layer(first.weight.to_dense() / [reach[0] ** 0.5, reach[1]], first.bias, "isru"),
            Layer(last.weight, last.bias, "square"),
            Layer([[size]], [size], "identity"),
        ]
    )
    box = [(reach[0] / 50, reach[0]), (-reach[1], reach[1] / 3)]
    exported = pn.export(network, tmp_path / "f.c", on=box, precision="int32")
    whole = np.trunc(np.ldexp(points_in(exported.error.domain, 60, np.float64), exported.input_bits))
    computed = np.ldexp(Library(exported).fixed(whole).astype(float), -np.array(exported.output_bits))
    true = truth(values_of(network), np.ldexp(whole, -np.array(exported.input_bits)))
    assert 0.02 < share_used(exported, computed, true) <= 1
    assert exported.error.upper < 1e-5 * float(true.max())


@pytest.mark.parametrize("precision", ["float32", "float64", "int32"])
def test_inputs_are_clamped_and_nan_is_the_lower_end(tmp_path, precision):
    network = NETWORKS["a statement for each neuron"]
    library = Library(pn.export(network, tmp_path / "f.c", on=[(-1, 2), (3, 4)], precision=precision), FAST)
    outside = np.tile([[-7, 3.5], [np.inf, -np.inf], [np.nan, 1e30], [0.5, np.nan]], (10, 1))
    inside = np.tile([[-1, 3.5], [2, 3], [-1, 4], [0.5, 3]], (10, 1))
    assert np.array_equal(library.many(outside), library.many(inside))
    assert np.allclose(library.each(outside), network(inside), atol=1e-4)


@pytest.mark.parametrize(
    "network", [*NETWORKS.values(), random_network([2, 3, 3, 3, 1], ["gelu", "sigmoid", "sqrt"], 3)]
)
def test_the_gradient_is_that_of_the_network(tmp_path, network):
    exported = pn.export(network, tmp_path / "f.c", on=(-1, 2), precision="float64", gradient=True)
    x = points_in(exported.error.domain, 10)
    values, slopes = Library(exported).gradient(x)
    assert share_used(exported, values, truth(values_of(network), x)) <= 1
    steps = 1e-6 * np.eye(network.inputs)
    assert np.allclose(slopes, np.stack([network(x + h) - network(x - h) for h in steps], axis=2) / 2e-6, atol=1e-7)
    assert abs(slopes).max() > 0.01


def test_the_gradient_survives_kinks_that_cancel_and_the_ends(tmp_path):
    """x is relu(x) - relu(-x), and relu(1 - y) is at its kink on the upper end."""
    network = Network.from_arrays([([[1, 0], [-1, 0], [0, -1]], [0, 0, 1]), ([[3, -3, 5]], [0])])
    library = Library(pn.export(network, tmp_path / "f.c", on=(-1, 1), gradient=True))
    assert library.gradient([[0, 1], [-1, -1], [9, 9]])[1].tolist() == [[[3, -5]]] * 3


def test_networks_without_weights_or_hidden_layers_export(tmp_path):
    for arrays, value in (([([[0, 0]], [2.5])], 2.5), ([([[1, -2]], [0])], -0.5)):
        for precision in ("float32", "int32"):
            exported = pn.export(
                Network.from_arrays(arrays),
                tmp_path / "f.c",
                (0, 1),
                precision=precision,
                gradient=precision != "int32",
            )
            assert abs(Library(exported).each([[0.5, 0.5]]).item() - value) <= exported.error.upper < 1e-6


def test_an_activation_that_every_neuron_skips_leaves_no_function_behind(tmp_path):
    network = Network([Layer([[1, 2]], [0], "tanh", identity=np.array([True])), Layer([[3]], [0], "identity")])
    assert Library(pn.export(network, tmp_path / "f.c", (0, 1), gradient=True)).each([[1, 1]]).item() == 9


def test_an_overflow_is_refused(tmp_path):
    network = Network.from_arrays([([[1e15, 1]], [0]), ([[1e15]], [0])], "square")
    with pytest.raises(pn.ProvenetError, match=r"cannot be proved in float32.*overflow.*float64"):
        pn.export(network, tmp_path / "f.c", on=(0, 1), precision="float32")
    with pytest.raises(pn.ProvenetError, match="cannot be proved in int32"):
        pn.export(network, tmp_path / "f.c", on=(0, 1), precision="int32")
    assert not list(tmp_path.iterdir())


def test_cutting_the_worst_cells_tightens_the_bound_of_a_deep_network(tmp_path, monkeypatch):
    network = random_network([2, *[10] * 9, 1], "relu", scale=3)
    exported = pn.export(network, tmp_path / "f.c", on=(-9, 9))
    x = points_in(exported.error.domain, 60)
    assert share_used(exported, Library(exported).many(x), truth(values_of(network), x)) <= 1
    monkeypatch.setattr("provenet.exporters.c.survey._MOST_REFINED", 0)
    assert exported.error.upper < pn.export(network, tmp_path / "g.c", on=(-9, 9)).error.upper / 1.5
