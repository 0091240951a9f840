"""Operators that no layers have: their values are onnxruntime's, and their bounds hold it without tolerance."""

import warnings

import numpy as np
import pytest
from formats.onnx.foreign.test_rounding import LEVELS, in_onnxruntime
from formats.sample_graphs import Builder
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

import provenet as pn
from provenet.core.errors import FileFormatError
from provenet.formats.model_files import as_model
from provenet.network import Conv

SHAPE = (1, 4, 3, 2)
CAUSAL = np.tri(3, dtype=bool)


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def positive(g):
    return g.Add(g.Abs("x"), 0.5)


def flipped(g, x="x"):
    return g.Transpose(x, perm=[0, 1, 3, 2])


def scores(g):
    return g.MatMul("x", flipped(g, g.Tanh("x")))


def attend(g, weights):
    return g.MatMul(g.Softmax(weights), "x")


def heads(g):
    return g.Gather("x", [0, 2], axis=1), g.Gather(g.Tanh("x"), [1, 3], axis=1)


def spelled_norm(g, x, *, centred=True, twice=False):
    mean = g.ReduceMean(x, [-1]) if centred else None
    d = g.Sub(x, mean) if centred else x
    root = g.Sqrt(g.Add(g.ReduceMean(g.Pow(d, 2.0), [-1]), 1e-5))
    return g.Add(g.Mul(g.Div(g.Sub(x, mean) if twice else d, root), normal(24)), normal(24))


def tanh_gelu(g):
    inner = g.Mul(g.Add("x", g.Mul(g.Pow("x", 3.0), 0.044715)), (2 / np.pi) ** 0.5)
    return g.Mul(g.Mul("x", 0.5), g.Add(g.Tanh(inner), 1.0))


def recurrent(g, operator, gates, *more, directions=1, **attributes):
    weights = [normal(directions, 2 * gates, 6), normal(directions, 2 * gates, 2), normal(directions, 4 * gates)]
    results = getattr(g, operator)(
        g.Reshape("x", [4, 1, 6]), *weights, *more, hidden_size=2, results=2 + (gates == 4), **attributes
    )
    return g.Concat(*(g.Reshape(each, [1, -1]) for each in results), axis=1)


def requantised(g, x, scale=0.03, zero=np.uint8(120), **attributes):  # noqa: B008
    return g.DequantizeLinear(g.QuantizeLinear(x, scale, zero, **attributes), scale, zero, **attributes)


def quantised_layer(g, operator, x, shape):
    weight = g.DequantizeLinear((20 * normal(*shape)).astype(np.int8), 2.0**-6 * 1.1, np.int8(0))
    bias = g.DequantizeLinear((99 * normal(3)).astype(np.int32), np.float32(0.03) * np.float32(2.0**-6 * 1.1))
    return requantised(g, getattr(g, operator)(requantised(g, x), weight, bias), 0.05)


def resize(g, sizes, mode="linear", coordinates="half_pixel", **attributes):
    return g.Resize("x", "", "", [1, 4, *sizes], mode=mode, coordinate_transformation_mode=coordinates, **attributes)


ANYWHERE = ["Sin", "Cos", "Exp", "Erf", "Sinh", "Cosh", "Asinh", "Selu", "Celu", "HardSwish", "Softsign"]
CURVES = {
    **{name: lambda g, name=name: getattr(g, name)("x") for name in ANYWHERE},
    **{name: lambda g, name=name: getattr(g, name)(positive(g)) for name in ("Log", "Sqrt", "Reciprocal")},
    **{name: lambda g, name=name: getattr(g, name)(g.Mul("x", 0.1)) for name in ("Tan", "Asin", "Acos", "Atanh")},
    **{f"power {p}": lambda g, p=p: g.Pow(positive(g), p) for p in (-1.5, -0.5, 0.5, 2.5)},
    "whole powers": lambda g: g.Pow("x", [[3.0, 0.0], [2.0, 1.0], [4.0, 3.0]]),
    "computed power": lambda g: g.Pow(positive(g), g.Tanh("x")),
    "constant base": lambda g: g.Pow(1.7, "x"),
    "tanh GELU": lambda g: g.Gelu("x", approximate="tanh"),
    "spelled tanh GELU": tanh_gelu,
    "GELU with a short root": lambda g: g.Mul(g.Mul("x", g.Add(g.Erf(g.Div("x", 1.414202)), 1.0)), 0.5),
    "scaled square": lambda g: g.Mul(g.Mul("x", 0.3), g.Mul("x", 0.7)),
    "quotient": lambda g: g.Div("x", g.ReduceSum(positive(g), [3])),
    "constant over x": lambda g: g.Div(normal(2), positive(g)),
}
PRODUCTS = {
    "MatMul": scores,
    "MatMul of a vector": lambda g: g.MatMul("x", g.Reshape(g.ReduceMax("x", [1, 2]), [2])),
    "Gemm": lambda g: g.Gemm(x := g.Reshape("x", [4, 6]), g.Relu(x), 1e3 * normal(4), transB=1, alpha=0.3),
    "Einsum": lambda g: g.Einsum("x", g.Tanh("x"), equation="...id,...jd->...ij"),
    "Einsum with weights": lambda g: g.Einsum(normal(3, 4, 5), "x", equation="hcn,bchw"),
    "Einsum alone": lambda g: g.Einsum("x", equation="bchw->bwc"),
    "norms": lambda g: g.Sum(g.ReduceL1("x", [1]), g.ReduceL2("x", [1]), g.ReduceSumSquare("x", [1])),
    "ReduceLogSumExp": lambda g: g.ReduceLogSumExp("x", [1, 3]),
    "CumSum": lambda g: g.CumSum("x", 1, exclusive=1, reverse=1),
    "attention": lambda g: attend(g, g.Div(scores(g), 2**0.5)),
    "added mask": lambda g: attend(g, g.Add(scores(g), np.where(CAUSAL, 0.5, -np.inf))),
    "chosen mask": lambda g: attend(g, g.Where(~CAUSAL, np.finfo(np.float32).min, scores(g))),
    "mask before a cast": lambda g: attend(g, g.Cast(g.Where(CAUSAL, scores(g), -np.inf), to=TensorProto.FLOAT)),
    "Attention": lambda g: g.Attention("x", *heads(g)),
    "causal Attention": lambda g: g.Attention("x", *heads(g), is_causal=1, scale=0.3),
    "masked Attention": lambda g: g.Attention("x", *heads(g), CAUSAL.T),
    "capped Attention": lambda g: g.Attention(
        *[g.Reshape("x", [1, 4, 6])] * 3, q_num_heads=2, kv_num_heads=2, softcap=3.0
    ),
}
NORMALISATIONS = {
    "LayerNormalization": lambda g: g.LayerNormalization("x", normal(3, 2), normal(3, 2), axis=2),
    "RMSNormalization": lambda g: g.RMSNormalization("x", normal(3, 2), axis=2),
    "InstanceNormalization": lambda g: g.InstanceNormalization("x", normal(4), 1 + normal(4)),
    "GroupNormalization": lambda g: g.GroupNormalization("x", normal(4), 1 + normal(4), num_groups=2),
    "spelled": lambda g: spelled_norm(g, g.Flatten("x")),
    "spelled twice": lambda g: spelled_norm(g, g.Flatten("x"), twice=True),
    "spelled without a mean": lambda g: spelled_norm(g, g.Flatten("x"), centred=False),
}
RECURRENT = {
    "RNN": lambda g: recurrent(g, "RNN", 1, direction="reverse"),
    "GRU": lambda g: recurrent(g, "GRU", 3),
    "GRU as in PyTorch": lambda g: recurrent(g, "GRU", 3, "", normal(1, 1, 2), linear_before_reset=1),
    "LSTM": lambda g: recurrent(g, "LSTM", 4, directions=2, direction="bidirectional"),
    "LSTM from a state": lambda g: recurrent(g, "LSTM", 4, "", normal(1, 1, 2), 1 + normal(1, 1, 2)),
}
GRIDS = {
    "ConvTranspose": lambda g: g.ConvTranspose("x", normal(4, 2, 4, 4), normal(2), strides=[2, 2], pads=[1] * 4),
    "uneven ConvTranspose": lambda g: g.ConvTranspose(
        "x", normal(4, 3, 2, 3), group=2, strides=[3, 2], dilations=[2, 1], pads=[4, 0, 0, 1], output_padding=[2, 1]
    ),
    "same ConvTranspose": lambda g: g.ConvTranspose("x", normal(4, 1, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER"),
    "shaped ConvTranspose": lambda g: g.ConvTranspose("x", normal(4, 1, 3, 3), strides=[2, 2], output_shape=[6, 4]),
    "nearest": lambda g: g.Resize("x", "", [1.0, 1.0, 2.0, 3.0]),
    "nearest below": lambda g: resize(g, [7, 5], "nearest", "asymmetric", nearest_mode="floor"),
    "linear": lambda g: resize(g, [6, 4]),
    "linear and smaller": lambda g: resize(g, [2, 1], coordinates="pytorch_half_pixel"),
    "linear between corners": lambda g: resize(g, [8, 7], coordinates="align_corners"),
    "cubic": lambda g: resize(g, [7, 5], "cubic"),
    "pixel shuffle": lambda g: g.SpaceToDepth(g.Neg(g.DepthToSpace("x", blocksize=2, mode="CRD")), blocksize=2),
    "triangle": lambda g: g.Trilu("x", 1, upper=0),
}
STAIRCASES = {
    **{name: lambda g, name=name: getattr(g, name)(g.Div("x", 0.3)) for name in ("Floor", "Ceil", "Round", "Sign")},
    "quantised": lambda g: requantised(g, "x", 0.01),
    "quantised by channel": lambda g: requantised(g, "x", [0.1, 0.02, 0.3, 0.01], np.int8([0, -5, 3, 100]), axis=1),
    "quantised Conv": lambda g: quantised_layer(g, "Conv", "x", (3, 4, 2, 2)),
    "quantised Gemm": lambda g: quantised_layer(g, "Gemm", g.Flatten("x"), (24, 3)),
    "quantised Add": lambda g: requantised(g, g.Add(requantised(g, "x"), requantised(g, g.Neg("x"), 0.00713)), 0.02137),
    "seven bits": lambda g: g.DequantizeLinear(g.Clip(g.QuantizeLinear("x", 0.01), np.uint8(0), np.uint8(127)), 0.01),
}
CASES = CURVES | PRODUCTS | NORMALISATIONS | RECURRENT | GRIDS | STAIRCASES


def built(spell, shape=SHAPE, opset=23, dtype=np.float32):
    g = Builder(shape, opset, dtype)
    spell(g)
    with warnings.catch_warnings(action="ignore"):
        return g.model(), as_model(g.model())


def assert_enclosed(model, x, runs, width=1e-3):
    """The bounds at each point hold every run, and most are narrow."""
    for point, found in zip(x, np.swapaxes(runs, 0, 1), strict=True):
        lower, upper = (each := pn.bounds(model, on=np.c_[point, point], method="crown")).lower, each.upper
        assert (lower <= found).all() and (found <= upper).all()
        assert np.median(upper - lower) <= width * (1 + np.abs(found).max())


def runs_of(source, x):
    return np.array([in_onnxruntime(source, x, level) for level in (LEVELS.ORT_DISABLE_ALL, LEVELS.ORT_ENABLE_ALL)])


@pytest.mark.parametrize("name", CASES)
def test_values_and_bounds_agree_with_onnxruntime(name):
    source, model = built(CASES[name])
    x = normal(2, 24) * [[1], [3]]
    runs = runs_of(source, x)
    np.testing.assert_allclose(model(x), runs[0], rtol=2e-5, atol=2e-5)
    assert_enclosed(model, x, runs)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("tanh GELU", "float64"), ("Attention", "float64"), ("LayerNormalization", "float16"), ("LSTM", "float16")],
)
def test_other_precisions_are_covered(name, dtype):
    source, model = built(CASES[name], dtype=dtype)
    assert_enclosed(model, normal(2, 24), runs_of(source, normal(2, 24)), 1e-4 if dtype == "float64" else 1)


@pytest.mark.parametrize("name", ["LayerNormalization", "InstanceNormalization", "GroupNormalization", "spelled"])
def test_a_variance_that_cancels_is_covered(name):
    source, model = built(CASES[name])
    x = normal(3, 24) + np.array([[10], [100], [1e4]])
    assert_enclosed(model, x, runs_of(source, x), np.inf)


@pytest.mark.parametrize(
    ("name", "operators"),
    [
        *((name, ("normalisation",)) for name in NORMALISATIONS),
        ("spelled tanh GELU", ("gelu_tanh",)),
        ("scaled square", ()),
        ("Selu", ()),
        *((name, ()) for name in GRIDS),
    ],
)
def test_what_is_one_operator_is_read_as_one(name, operators):
    source, model = built(CASES[name])
    assert model.obstacles == operators
    if not operators:
        np.testing.assert_allclose(pn.load(source).exact()(normal(2, 24)), model(normal(2, 24)), atol=1e-12)


def test_a_transposed_convolution_stays_local():
    assert any(isinstance(step.rule.weight, Conv) for step in built(CASES["ConvTranspose"])[1].origin.steps)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize(("opset", "operator"), [(8, "Upsample"), (9, "Upsample"), (10, "Resize")])
def test_early_opsets_resize(opset, operator, mode):
    scales = [1.0, 1.0, 2.0, 3.0]
    operands, attributes = ([], {"scales": scales}) if opset < 9 else ([scales], {})
    source, model = built(lambda g: getattr(g, operator)("x", *operands, mode=mode, **attributes), opset=opset)
    assert_enclosed(model, normal(1, 24), runs_of(source, normal(1, 24)))


@pytest.mark.parametrize(("shape", "flip"), [((3,), 1), ((1, 2, 3), 0), ((1, 3, 2), 1)])
def test_gemm_takes_any_rank_from_opset_29(shape, flip):
    source, model = built(lambda g: g.Gemm("x", normal(3, 4), normal(4), transA=flip, alpha=0.5), shape, 29)
    (expected,) = ReferenceEvaluator(source).run(None, {"x": normal(*shape).astype(np.float32)})
    np.testing.assert_allclose(model(normal(*shape).ravel()), expected.ravel(), atol=1e-5)


def test_a_staircase_after_a_division_jumps_at_the_right_place():
    assert built(lambda g: g.Floor(g.Div("x", 49.0)), (1, 2))[1]([49, -49]).tolist() == [1, -1]


def test_a_binarised_sum_of_zero_is_decided():
    def binarised(g):
        signs = g.Sign(g.Add(g.Sign("x"), 0.1))
        return g.Sign(g.Add(g.Sign(g.MatMul(signs, g.Sign([[0.3, 2.0], [0.1, -1.0]]))), 0.1))

    source, model = built(binarised, (1, 2))
    x = np.array([[1.0, -1.0], [-1.0, -1.0]])
    assert model(x).tolist() == [[1, 1], [-1, 1]]
    assert_enclosed(model, x, runs_of(source, x), 1e-9)


def test_a_model_that_is_undefined_near_the_origin_is_read():
    source, model = built(lambda g: g.Concat(g.Log(g.Sub("x", 300.0)), g.Sqrt(g.Sub("x", 99.0)), axis=1), (1, 1))
    assert_enclosed(model, np.array([[301.0]]), runs_of(source, np.array([[301.0]])))
    assert np.isnan(model([0.0])).all()


@pytest.mark.parametrize(("batch", "notices"), [("batch", 0), (3, 1)])
def test_a_batch_is_known_though_the_origin_gives_nan(batch, notices):
    model = built(lambda g: g.Div("x", g.ReduceSum("x", [1])), (batch, 2))[1]
    assert (model.inputs, len(model.caveats)) == (2, notices)


def weights(g, *shape):
    return requantised(g, normal(*shape) / 2, 0.03, np.int8(0))


def coarse(g):
    return requantised(g, g.Flatten("x"), 0.5)


FURTHER = {
    "MatMul of floats": lambda g: g.MatMul("x", weights(g, 2, 3)),
    "Gemm of floats": lambda g: g.Gemm(g.Flatten("x"), weights(g, 24, 3), normal(3)),
    "MatMul after a copy": lambda g: g.MatMul(g.Flatten(requantised(g, "x", 0.5)), weights(g, 24, 3)),
    "MatMul to floats": lambda g: g.MatMul(coarse(g), weights(g, 24, 3)),
    "bias of Gemm": lambda g: requantised(g, g.Gemm(coarse(g), weights(g, 24, 40), normal(40)), 0.0713),
    "bias after MatMul": lambda g: requantised(g, g.Add(g.MatMul(coarse(g), weights(g, 24, 40)), normal(40)), 0.0713),
    "bias of Conv": lambda g: requantised(
        g, g.Conv(requantised(g, "x", 0.5), weights(g, 20, 4, 2, 2), normal(20)), 0.0713
    ),
}


@pytest.mark.parametrize("name", FURTHER)
def test_what_onnxruntime_quantises_of_its_own_accord_is_covered_or_named(name):
    source, model = built(FURTHER[name], opset=21)
    assert_enclosed(model, normal(3, 24), runs_of(source, normal(3, 24)), 0.3)
    assert any("saturates its sums" in caveat for caveat in model.caveats)


REFUSED = {
    "whole numbers": lambda g: g.Add(q := g.QuantizeLinear("x", 0.1), q),
    "float8": lambda g: g.QuantizeLinear("x", 0.1, output_dtype=TensorProto.FLOAT8E4M3FN),
    "masked as a whole": lambda g: attend(g, g.Add(scores(g), np.where(CAUSAL[1:2].T, 0.0, -np.inf))),
    "NaN or infinity": lambda g: g.Relu(g.Add("x", -np.inf)),
    "only right after a Softmax": lambda g: g.Where(g.IsNaN(g.Log("x")), 0.0, "x"),
    "antialias": lambda g: resize(g, [2, 1], antialias=1),
    "the attribute clip": lambda g: recurrent(g, "GRU", 3, clip=1.0),
    "shorter": lambda g: recurrent(g, "GRU", 3, np.int32([2])),
    "peepholes": lambda g: recurrent(g, "LSTM", 4, "", "", "", normal(1, 6)),
    "Hardmax node 'n0'.*LRN node 'n2'.*Shrink": lambda g: g.Shrink(g.LRN(g.Sin(g.Hardmax("x")), size=3)),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_covered_is_refused(message):
    with pytest.raises(FileFormatError, match=message):
        built(REFUSED[message])
