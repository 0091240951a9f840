"""Modules that are no chain of layers, and modules in wrappers: their bounds hold PyTorch without tolerance."""

import warnings

import numpy as np
import pytest
from formats.frameworks.test_torch import Lambda
from formats.onnx.foreign.test_graph_operators import assert_enclosed

import provenet as pn

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional
SHAPE = (4, 6)


def sequence(kind, **options):
    return Lambda(lambda x, cell: cell(x)[0], kind(6, 2, batch_first=True, **options))


def images(*parts):
    return nn.Sequential(nn.Unflatten(2, (2, 3)), *parts)


def encoder(**options):
    return nn.TransformerEncoderLayer(6, 2, 4, batch_first=True, **options)


MODULES = {
    "activations": lambda: nn.Sequential(nn.SELU(), nn.GELU("tanh"), nn.Hardswish(), nn.Softsign(), nn.CELU(0.7)),
    "formula": lambda: Lambda(lambda x: x.sin() * x.cos() / (x**2 + 1).sqrt() + x.exp().add(1).rsqrt().log() + x**3),
    "staircases": lambda: Lambda(lambda x: x.floor() + x.ceil() * x.sign() + x.round()),
    "hyperbolic": lambda: Lambda(lambda x: x.sinh() - x.mT.cosh().mT + x.expm1().asinh()),
    "statistics": lambda: Lambda(lambda x: x.std(2) + x.logsumexp(2) + x.norm(dim=2)),
    "gate": lambda: nn.GLU(),
    "unit length": lambda: Lambda(lambda x: F.normalize(x, dim=2)),
    "LayerNorm": lambda: nn.LayerNorm(6),
    "RMSNorm": lambda: nn.RMSNorm(6),
    "GroupNorm": lambda: nn.GroupNorm(2, 4),
    "InstanceNorm": lambda: nn.InstanceNorm1d(4),
    "attention": lambda: Lambda(lambda x: F.scaled_dot_product_attention(*[x[:, None]] * 3, is_causal=True)),
    "MultiheadAttention": lambda: Lambda(lambda x, a: a(x, x, x), nn.MultiheadAttention(6, 2, batch_first=True)),
    "encoder": encoder,
    "RNN": lambda: sequence(nn.RNN, nonlinearity="relu"),
    "GRU": lambda: sequence(nn.GRU, bidirectional=True),
    "LSTM": lambda: sequence(nn.LSTM, num_layers=2),
    "LSTMCell": lambda: Lambda(lambda x, cell: cell(x[:, 1], cell(x[:, 0])), nn.LSTMCell(6, 2)),
    "GRUCell": lambda: Lambda(lambda x, cell: cell(x[:, 1], cell(x[:, 0])), nn.GRUCell(6, 2)),
    "ConvTranspose": lambda: images(nn.ConvTranspose2d(4, 4, 3, 2, 1, 1), nn.PixelShuffle(2)),
    "nearest": lambda: images(nn.Upsample(scale_factor=2)),
    "bilinear": lambda: images(nn.Upsample((5, 7), mode="bilinear")),
    "bicubic": lambda: images(nn.Upsample(scale_factor=2, mode="bicubic", align_corners=True)),
    "fake quantisation": lambda: Lambda(lambda x: torch.fake_quantize_per_tensor_affine(x, 0.03, 9, 0, 255)),
}
IN_FLOAT64 = ["activations", "LayerNorm", "GroupNorm", "encoder", "LSTM", "bilinear"]


def assert_read(given, module, dtype=torch.float32, shape=SHAPE):
    x = torch.randn(2, *SHAPE, generator=torch.Generator().manual_seed(0), dtype=dtype)
    with warnings.catch_warnings(action="ignore"):
        model = pn.load(given, input_shape=shape)
    runs = []
    # Without gradients, attention takes its fused kernels.
    for mode in (torch.no_grad, torch.enable_grad):
        with mode():
            outputs = module.eval()(x)
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        runs.append(torch.cat([each.flatten(1) for each in outputs], 1).detach().double().numpy())
    points = x.flatten(1).double().numpy()
    np.testing.assert_allclose(model(points), runs[0], rtol=2e-5, atol=2e-5)
    assert_enclosed(model, points, np.array(runs))


@pytest.mark.parametrize(
    ("name", "dtype"), [*((name, "float32") for name in MODULES), *((name, "float64") for name in IN_FLOAT64)]
)
def test_values_and_bounds_agree_with_pytorch(name, dtype):
    torch.manual_seed(0)
    module = MODULES[name]().to(getattr(torch, dtype))
    assert_read(module, module, getattr(torch, dtype))


def perceptron(wrap=lambda layer: layer):
    torch.manual_seed(0)
    return nn.Sequential(wrap(nn.Linear(6, 3)), nn.Tanh(), nn.Linear(3, 2))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "wrap",
    [
        nn.utils.weight_norm,
        nn.utils.spectral_norm,
        nn.utils.parametrizations.weight_norm,
        nn.utils.parametrizations.spectral_norm,
        nn.utils.parametrizations.orthogonal,
        nn.DataParallel,
        torch.compile,
    ],
)
def test_a_wrapped_layer_is_read_without_being_told_its_shape(wrap):
    module, x = perceptron(wrap), torch.ones(1, 6)
    network = pn.load(module)
    with torch.compiler.set_stance("force_eager"):
        np.testing.assert_allclose(network(x.numpy()), module.eval()(x).detach(), atol=1e-6)
    assert (network.inputs, network.depth) == (6, 1)


@pytest.mark.parametrize("batch", [1, 2, "open"])
def test_an_exported_program_is_read(batch):
    module = nn.Sequential(perceptron(), nn.LayerNorm(2), nn.Dropout()).eval()
    shapes = [{0: torch.export.Dim("batch")}] if batch == "open" else None
    program = torch.export.export(module, (torch.ones(1 if batch == 1 else 2, *SHAPE),), dynamic_shapes=shapes)
    assert_read(program, module, shape=None)
    assert_read(program.module(), module, shape=None)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "options", [{"dynamo": False, "opset_version": 14}, {"dynamo": True, "opset_version": 23}], ids=str
)
def test_an_exported_encoder_is_read(options, tmp_path):
    torch.manual_seed(0)
    mask = nn.Transformer.generate_square_subsequent_mask(4)
    module = Lambda(lambda x, layer: layer(x, mask), encoder(activation="gelu")).eval()
    torch.onnx.export(module, (torch.ones(1, *SHAPE),), tmp_path / "f.onnx", verbose=False, **options)
    assert_read(tmp_path / "f.onnx", module)
