import numpy as np
import pytest
from scipy import sparse

from provenet.network.calculus.extrema import extrema


@pytest.mark.parametrize(("which", "pick"), [("max", max), ("min", min)])
@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("biased", [False, True])
def test_extrema_of_ragged_groups(which, pick, signed, biased):
    sizes = [1, 7, 2, 12, 3]
    x, bias = np.random.default_rng(0).integers(-99 * signed, 99, (2, sum(sizes))).astype(float)
    given = x + biased * bias
    values = sparse.eye_array(len(x), format="csr")
    layers, readout = extrema(values, sizes, which, bias=bias if biased else None, signed=signed)
    for layer in layers:
        x = layer.apply(x)
    assert len(layers) == 4
    assert any(layer.identity.any() for layer in layers) == signed
    assert (readout @ x).tolist() == [pick(group) for group in np.split(given, np.cumsum(sizes)[:-1])]
