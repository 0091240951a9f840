import numpy as np
import pytest
from learn.training.test_backpropagation import NETWORKS, with_sharing

from provenet import ProvenetError
from provenet.learn import Parameters, Risk, initialise
from provenet.learn.training.architectures import architecture
from provenet.network import activation

torch = pytest.importorskip("torch")
from provenet.learn.training.torch_risk import TorchRisk, find_device  # noqa: E402

CASES = {
    **NETWORKS,
    "shared": with_sharing(),
    **{
        f"pooled in {len(shape) - 1}D": initialise(architecture(shape, [3], [4], 3, activation("tanh")))
        for shape in [(2, 9), (2, 7, 6), (1, 4, 5, 6)]
    },
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(
    ("loss", "options"), [("square", {}), ("cross_entropy", {"frozen": [-1], "parameterisation": "ntk"})]
)
def test_pytorch_computes_the_same_risk(name, loss, options):
    net, random = CASES[name], np.random.default_rng(0)
    y = random.normal(size=(9, 3)) if loss == "square" else random.integers(3, size=9)
    risk = Risk(Parameters(net, **options), random.normal(size=(9, net.inputs)), y, loss)
    theirs, w, rows = TorchRisk(risk, find_device("cpu"), torch.float64), risk.parameters.vector, np.array([7, 0, 3])
    value, gradient = theirs.value_and_gradient(theirs.tensor(w), rows)
    expected = risk.gradient(w, rows)
    assert (value, theirs(theirs.tensor(w))) == pytest.approx((risk(w, rows), risk(w)), rel=1e-12)
    np.testing.assert_allclose(gradient.numpy(), expected, atol=1e-12 * np.abs(expected).max())


@pytest.mark.parametrize(
    ("name", "message"), [("cuda:99", "try the device cpu"), ("gpu", "choose"), ("meta", "choose")]
)
def test_absent_devices(name, message):
    with pytest.raises(ProvenetError, match=message):
        find_device(name)
