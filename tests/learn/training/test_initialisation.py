import numpy as np
import pytest
from scipy import sparse

from provenet import LimitError, Network, ProvenetError
from provenet.learn import Parameters, initialise
from provenet.learn.training.architectures import architecture
from provenet.network import activation


@pytest.mark.parametrize(("scheme", "variance"), [("he", 2 / 100), ("lecun", 1 / 100), ("xavier", 2 / 500)])
def test_variances(scheme, variance):
    first = initialise([100, 400, 1], scheme).layers[0]
    assert first.weight.to_dense().var() == pytest.approx(variance, rel=0.03)
    assert not first.bias.any()


def test_ntk_is_lecun_in_parameters_of_variance_one():
    net = initialise([100, 400, 1], "ntk", seed=3)
    assert net == initialise([100, 400, 1], "lecun", seed=3) != initialise([100, 400, 1], "lecun", seed=4)
    assert Parameters(net, parameterisation="ntk", biases=False).vector.var() == pytest.approx(1, rel=0.03)


def test_a_sparse_layer_keeps_its_pattern_and_counts_only_its_own_inputs():
    band = sparse.diags_array([1.0] * 4, offsets=range(4), shape=(3000, 3003))
    drawn = initialise(Network.from_arrays([(band, None)]), "lecun").layers[0].weight.to_csr()
    assert ((drawn != 0) != (band != 0)).nnz == 0
    assert drawn.data.var() == pytest.approx(1 / 4, rel=0.05)


def test_the_convolutional_network_of_faure_and_draye():
    net = initialise(architecture((1, 28, 28), [32, 64], [128], 10, activation("relu")))
    assert Parameters(net).size == 225_034
    assert np.var(net.layers[2].weight.kernel) == pytest.approx(2 / (32 * 9), rel=0.05)


def test_refusals():
    with pytest.raises(LimitError, match="parameters"):
        initialise([10**6, 10**6, 1])
    with pytest.raises(ProvenetError, match="he, lecun"):
        initialise([1, 1], "orthogonal")
    with pytest.raises(ProvenetError, match="inputs, the hidden widths"):
        initialise([3])
