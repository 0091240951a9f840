"""A built network means something only on its box, and whatever is made from it knows that."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import provenet as pn
from provenet.network import compose, identity, parallel

pytestmark = pytest.mark.filterwarnings("error::provenet.ProvenetWarning")


def built(formula, low, high):
    return pn.build(formula, on={"x": (low, high)}, tol=1e-3).network


@pytest.fixture(scope="module")
def square():
    return built("x^2", -1, 1)


def ends(network):
    return network.domain.lower, network.domain.upper


@pytest.mark.parametrize(
    "operation",
    [
        lambda f: 2 * f,
        lambda f: f / 3 - 1,
        lambda f: f + identity(1),
        lambda f: np.array([[1.0], [2.0]]) @ f,
        lambda f: compose(identity(1), f, fuse=False),
        lambda f: parallel([identity(1, depth=20), f]),
        lambda f: -(f + f),
    ],
)
def test_every_operation_keeps_the_box_and_the_claim(square, operation, tmp_path):
    result = operation(square)
    assert result.certificate is None and ends(result) == ((-1,), (1,))
    (caveat,) = result.caveats
    assert "x in [-1, 1]" in caveat and "x^2" in caveat
    assert square.certificate.upper <= float(caveat.split()[-2]) <= 1.01 * square.certificate.upper
    assert caveat in pn.bounds(result).assumptions
    pn.save(result, tmp_path / "f.onnx")
    assert pn.load(tmp_path / "f.onnx") == result


@pytest.mark.parametrize(("scale", "shift"), [(3, 0), (-7, 0.1)])
def test_scaling_the_input_shrinks_the_box_as_far_as_it_must(square, scale, shift):
    result = square @ pn.Network.from_arrays([([[scale]], [shift])])
    (low,), (high,) = ends(result)
    for end, beyond in ((low, -np.inf), (high, np.inf)):
        inside, outside = (abs(scale * Fraction(x) + Fraction(shift)) for x in (end, np.nextafter(end, beyond)))
        assert inside <= 1 < outside
    assert pn.bounds(result, method="intervals").assumptions == result.caveats
    with pytest.warns(pn.ProvenetWarning, match="beyond x in"):
        assert "beyond x in" in pn.bounds(result, on=(-1, 1)).assumptions[-1]


def test_a_file_of_format_version_2_keeps_the_box():
    network = pn.load(Path(__file__).parents[2] / "formats" / "saved" / "version2" / "composed.onnx")
    assert ends(network) == ((-0.25,), (0.25,)) and "x^2" in network.caveats[0]
    assert network([0.125]).item() == pytest.approx(0.25, abs=0.1)


@pytest.mark.parametrize("inner", ["3*x", "3*sin(x)"])
def test_an_inner_network_that_leaves_the_box_is_reported(square, inner):
    with pytest.warns(pn.ProvenetWarning, match=r"built for x in \[-1, 1\] only, but .* reaches -?[23]"):
        result = square @ built(inner, -1, 1)
    assert "reaches" in result.caveats[-1]
    assert ends(square @ built(f"({inner})/4", -1, 1)) == ((-1,), (1,))


def test_an_inner_network_without_a_box_is_reported(square):
    for inner in (3 * identity(1), np.array([[1.0, 1.0]])):
        with pytest.warns(pn.ProvenetWarning, match="nothing keeps"):
            result = square @ inner
        assert result.domain is None and "nothing keeps" in pn.bounds(result, on=(-1, 1)).assumptions[-1]


def test_boxes_meet_or_stand_side_by_side(square):
    other = built("x^3", 0, 2)
    assert ends(square + other) == ((0,), (1,))
    assert ends(parallel([square, other], shared_inputs=False)) == ((-1, 0), (1, 2))
    for make in (lambda: square + built("x", 2, 3), lambda: square @ built("x + 5", 0, 1)):
        with pytest.raises(pn.ProvenetError, match="no input keeps"):
            make()


@pytest.mark.parametrize(
    "analyse",
    [
        lambda f, end: pn.bounds(f, on=(0, end)),
        lambda f, end: pn.bounds(f, around=[[0.0]], radius=end),
        lambda f, end: pn.lipschitz(f, on=(0, end)),
        lambda f, end: pn.lipschitz(f, on=(0, end), method="norms"),
        lambda f, end: pn.regions(f, on=(0, end)).lipschitz(),
        lambda f, end: pn.regions(f, segment=[[0], [end]]).lipschitz(),
    ],
)
def test_an_analysis_beyond_the_box_says_so(square, analyse):
    assert not any("beyond" in text for text in analyse(square, 1).assumptions)
    with pytest.warns(pn.ProvenetWarning, match=r"beyond x in \[-1, 1\]"):
        assert any("beyond" in text for text in analyse(square, 3).assumptions)
