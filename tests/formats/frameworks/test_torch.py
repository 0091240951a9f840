from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from formats.sample_graphs import Builder, assert_agrees, session
from formats.sample_networks import convolutional, wide

from provenet.core.errors import ProvenetError
from provenet.formats.model_files import as_stored, load, save
from provenet.network import Conv, MaxPool, Network
from provenet.network.activations import ACTIVATION_NAMES
from provenet.numerics.environment import flushes_subnormals

torch = pytest.importorskip("torch")
nn = torch.nn
CALLS = count(10**6)


class Lambda(nn.Module):
    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, x):
        return self.function(x, *self.parts)


def perceptron():
    activations = [
        nn.ReLU(),
        nn.LeakyReLU(0.2),
        nn.GELU(),
        nn.SiLU(),
        nn.Mish(),
        nn.Softplus(),
        nn.Tanh(),
        nn.Sigmoid(),
    ]
    activations += [nn.ReLU6(), nn.Hardtanh(), nn.PReLU(4), nn.Dropout(), nn.BatchNorm1d(4), Lambda(torch.atan)]
    activations += [Lambda(lambda x: x.relu() ** 2), Lambda(lambda x: torch.maximum(x.abs(), x.flip(1)))]
    blocks = [Lambda(lambda x, a, b: x + b(a(x)), nn.Linear(4, 4), sigma) for sigma in activations]
    return nn.Sequential(nn.Linear(3, 4), *blocks, nn.Linear(4, 2, bias=False)), (3,)


def cnn():
    def conv(inputs, outputs, size=3, stride=1):
        norm = nn.BatchNorm2d(outputs)
        norm.running_mean.normal_(), norm.running_var.uniform_(0.5, 2)
        return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), norm)

    def block(x, first, second, shortcut):
        return (second(first(x).relu()) + shortcut(x)).relu()

    blocks = [Lambda(block, conv(4, 4), conv(4, 4), nn.Identity())]
    blocks += [Lambda(block, conv(4, 6, 3, 2), conv(6, 6), conv(4, 6, 1, 2))]
    head = [nn.AvgPool2d(2, 1), nn.AdaptiveAvgPool2d(1), Lambda(lambda x: x.view(x.size(0), -1)), nn.Linear(6, 3)]
    return nn.Sequential(conv(3, 4), nn.ReLU(), nn.MaxPool2d(3, 2, 1), *blocks, *head), (3, 12, 12)


@pytest.fixture(params=[perceptron, cnn])
def example(request):
    torch.manual_seed(0)
    return request.param()


def assert_same_function(network, module, shape, tolerance):
    x = torch.randn(6, *shape, generator=torch.Generator().manual_seed(0)).to(next(module.parameters()).dtype)
    np.testing.assert_allclose(network(x.numpy()), module(x).detach().numpy(), rtol=tolerance, atol=tolerance)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "options", [{"dynamo": True}, {"dynamo": False}, {"dynamo": False, "opset_version": 11}], ids=str
)
def test_both_exporters_are_read(example, options, tmp_path):
    module, shape = example
    batch = {"dynamic_shapes": [{0: "batch"}]} if options["dynamo"] else {"dynamic_axes": {"x": {0: "batch"}}}
    x = torch.zeros(2, *shape)
    torch.onnx.export(module.eval(), (x,), tmp_path / "f.onnx", input_names=["x"], verbose=False, **options, **batch)
    network = load(tmp_path / "f.onnx")
    assert_agrees(network, tmp_path / "f.onnx")
    assert_same_function(network, module, shape, 1e-4)


def test_a_module_is_read_in_evaluation_mode_and_left_as_it_was(example):
    module, shape = example
    network = load(module, input_shape=shape)
    assert all(part.training for part in module.modules())
    assert_same_function(network, module.eval(), shape, 1e-4)
    assert_same_function(network, network.to_torch(), shape, 1e-11)


def test_a_residual_cnn_stays_convolutional():
    network = load(cnn()[0], input_shape=(3, 12, 12))
    kinds = [type(layer if isinstance(layer, MaxPool) else layer.weight) for layer in network.layers[:-1]]
    assert kinds == [Conv, MaxPool, Conv, Conv, Conv, Conv]


def test_float64_weights_go_out_and_come_back_unchanged():
    rng = np.random.default_rng(0)
    network = Network.from_arrays([(rng.normal(size=(3, 3)), rng.normal(size=3)) for _ in range(3)])
    assert load(network.to_torch()) == network
    loaded = load(convolutional().to_torch())
    assert "the slope of LeakyRelu was rounded to float32" in loaded.caveats
    assert_same_function(loaded, convolutional().to_torch(), (2, 3, 3), 1e-7)


@pytest.mark.parametrize(
    "network",
    [Network.from_arrays([([[1, 2], [3, -4]], [0.5, 0])] * 2, name) for name in ACTIVATION_NAMES]
    + [wide(), replace(convolutional(), input_shape=None)],
)
def test_to_torch_gives_the_same_function_with_gradients(network):
    module = network.to_torch()
    assert_same_function(network, module, (network.inputs,), 1e-12)
    module(torch.ones(1, network.inputs, dtype=torch.float64)).sum().backward()
    assert (list(module.parameters())[-1].grad == 1).all()


def test_a_final_softmax_stays_and_the_saved_graph_takes_a_batch(tmp_path):
    module, x = nn.Sequential(nn.Linear(2, 3), nn.Softmax(1)), torch.tensor([[1.0, 2.0], [3.0, -1.0], [0.5, 0.0]])
    np.testing.assert_allclose(load(module, outputs="logits")(x.numpy()), module[0](x).detach(), atol=1e-6)
    np.testing.assert_allclose((model := load(module))(x.numpy()), module(x).detach(), atol=1e-6)
    save(model, tmp_path / "f.onnx")
    runtime = session(str(tmp_path / "f.onnx"))
    np.testing.assert_allclose(runtime.run(None, {runtime.get_inputs()[0].name: x.numpy()})[0], model(x), atol=1e-6)


@pytest.mark.parametrize(
    ("module", "shape", "message"),
    [
        (nn.Conv2d(1, 1, 2), None, "give pn.load the shape of one input"),
        (nn.Linear(2, 2), (3,), r"fails on an input of shape \(1, 3\)"),
        (nn.Sequential(nn.Linear(2, 2), nn.Hardshrink()), None, "the Greater node"),
        (Lambda(lambda x: x if x.sum() < 1e6 else -x), (2,), "depend on the input.*__bool__"),
        (Lambda(lambda x: x + x.relu().min().item()), (2,), "depend on the input.*item"),
        (Lambda(lambda x: x - torch.tensor([(x[0, 0] - 1e6).relu()])), (2,), "depend on the input"),
        (Lambda(lambda x: x - torch.Tensor([(x[0, 0] - 1e6).relu()])), (2,), "depend on the input"),
        (Lambda(lambda x: x - torch.full((1,), (x[0, 0] - 1e6).relu())), (2,), "depend on the input"),
        (Lambda(lambda x: nn.functional.dropout(x, 1e-9)), (2,), "draws random numbers"),
        (Lambda(lambda x: x.clamp(max=1e6 + torch.rand(()))), (2,), "draws random numbers"),
        (Lambda(lambda x: x.clamp(max=next(CALLS))), (2,), "from one call to the next"),
        (Lambda(torch.autocast("cpu")(lambda x, a: a(x)), nn.Linear(2, 2)), (2,), "autocast"),
        (Lambda(lambda x: None), (2,), "must return a tensor"),
        (nn.Sequential(nn.Linear(2, 3), nn.Softmax(0)), None, "runs along the batch axis"),
        (nn.LazyLinear(2), (2,), "no values yet"),
    ],
)
def test_a_module_that_no_network_describes_is_refused(module, shape, message):
    with pytest.raises(ProvenetError, match=message):
        load(module, input_shape=shape)


def clamped(alias):
    def forward(x):
        y = x + 1
        seen = y.view(-1)
        alias(y).clamp_(max=1e6)
        return seen

    return forward


def remembering(states):
    def forward(x):
        states.append((x - 1e6).relu())
        return x - states[-2]

    return forward


def assigned(x):
    y = x + 1
    y.data = y.clamp(max=1e6)
    return y


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (clamped(lambda y: y), "in place, with clamp_"),
        (clamped(torch.detach), "in place, with clamp_"),
        (clamped(lambda y: y.data), r"result of \.data"),
        (assigned, r"assigns to \.data"),
        (lambda x: x - (x - 1e6).relu().data, r"result of \.data"),
        (lambda x: x - deepcopy((x - 1e6).relu()), "deepcopy"),
        (lambda x: x - nn.Parameter((x > 1e6).float()), "wraps the memory"),
        (lambda x: torch.from_numpy(np.zeros((1, 2), np.float32)).copy_(x), "NumPy array"),
        (lambda x: x - ThreadPoolExecutor().submit(lambda: (x - 1e6).relu()).result(), "from one call to the next"),
        (remembering([torch.zeros(1, 2)]), "from one call to the next"),
        (lambda x: x * (1 + len(x[x > 1e6])), "depend on the input"),
        (lambda x: x * (1 + len(torch.where(x > 1e6)[0])), "depend on the input"),
    ],
)
def test_a_step_that_the_exporter_drops_is_refused_even_if_it_acts_only_far_out(forward, message):
    with pytest.raises(ProvenetError, match=message):
        load(Lambda(forward), input_shape=(2,))


def test_harmless_steps_in_place_are_read():
    def forward(x, linear):
        y = linear(x).view(x.data.size(0), -1)
        y += 1
        return torch.cat([y[:, :2].clone().relu_(), y.clamp_(max=1.5)], 1)

    module = Lambda(forward, nn.Linear(2, 4))
    assert_same_function(load(module), module, (2,), 1e-5)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize(
    ("make", "caveat"),
    [
        (nn.Softplus, "softplus is taken not to switch to x above 20"),
        (lambda: Lambda(lambda x: nn.functional.softplus(x - 99, threshold=1)), "not to switch to x above 1"),
        (nn.Hardsigmoid, "the slope of HardSigmoid was rounded"),
        (lambda: Lambda(lambda x, a: torch.addmm(x, x, a.weight, alpha=0.1), nn.Linear(2, 2).double()), "of Gemm"),
        (lambda: torch.jit.script(nn.Softplus()), "softplus is taken not to switch to x above 20"),
    ],
)
def test_what_the_exporter_changes_is_a_caveat(make, caveat):
    [found] = load(make(), input_shape=(2,)).caveats
    assert caveat in found


@pytest.mark.parametrize("last", [nn.Sigmoid, nn.SiLU, nn.Softplus, nn.GELU])
def test_an_output_that_underflows_in_float32_passes_the_self_check(last):
    assert load(nn.Sequential(Lambda(lambda x: x - 100), last()), input_shape=(1,)).depth == 1


class Capped(torch.autograd.Function):
    @staticmethod
    def forward(_, x):
        return x.clamp(max=1e6)

    @staticmethod
    def symbolic(graph, x):
        return graph.op("Identity", x)


def unless(asks):
    return lambda x: x if asks() else x.clamp(max=1e6)


def filled(x):
    y = torch.zeros(1, 1)
    y += x
    return y.clamp(max=1e6)


def copied(x):
    return x - torch.tensor((x - 1e6).relu())


@pytest.mark.parametrize(
    "forward",
    [
        unless(torch.onnx.is_in_onnx_export),
        unless(torch.jit.is_tracing),
        unless(torch.jit.is_scripting),
        unless(torch.compiler.is_compiling),
        unless(torch._C._get_tracing_state),
        lambda x: x if torch.is_tensor(x.size(0)) else x.clamp(max=1e6),
        Capped.apply,
        filled,
        copied,
    ],
)
def test_a_module_is_read_as_it_runs_eagerly(forward):
    assert load(Lambda(forward), input_shape=(1,))([[3], [2e6]]).tolist() == [[3], [1e6]]


def test_a_registered_symbolic_or_custom_operator_is_refused():
    module = Lambda(lambda x: x.clamp(max=1e6))
    torch.onnx.register_custom_op_symbolic("aten::clamp", lambda graph, x, *_: graph.op("Identity", x), 17)
    try:
        with pytest.raises(ProvenetError, match="custom symbolic is registered for aten::clamp"):
            load(module, input_shape=(1,))
    finally:
        torch.onnx.unregister_custom_op_symbolic("aten::clamp", 17)
    library = torch.library.Library("sample", "FRAGMENT")
    library.define("capped(Tensor x) -> Tensor")
    library.impl("capped", module, "CPU")
    with pytest.raises(ProvenetError, match=r"custom operator sample\.capped"):
        load(Lambda(torch.ops.sample.capped), input_shape=(1,))


@pytest.mark.filterwarnings("ignore")
def test_torchscript_is_read_whole_or_as_a_part(example):
    module, shape = example
    traced = torch.jit.trace(module.eval(), torch.zeros(1, *shape))
    assert_same_function(load(traced, input_shape=shape), module, shape, 1e-4)
    assert as_stored(nn.Sequential(traced, torch.jit.script(nn.Softmax(1))), shape).model.ending.name == "Softmax"


def test_weights_that_the_module_computes_are_taken_as_it_computes_them():
    module = nn.Sequential(nn.utils.parametrizations.spectral_norm(nn.Linear(2, 2)), Lambda(lambda x: x[:, :1] * 0.5))
    assert_same_function(load(module, input_shape=(2,)), module.eval(), (2,), 1e-6)


def test_a_module_is_read_in_inference_mode():
    with torch.inference_mode():
        module = nn.Sequential(nn.Linear(2, 3), nn.ReLU(inplace=True), nn.Dropout(), nn.Linear(3, 1))
        assert_same_function(load(module), module.eval(), (2,), 1e-6)


@pytest.fixture
def flushing():
    g = Builder([1, 1])
    g.Mul(g.Relu(g.Mul("x", 2.0**-140)), 2.0**120)
    layer = nn.Linear(1, 1)
    nn.init.constant_(layer.weight, 2.0**-140)
    if not torch.set_flush_denormal(True):
        pytest.skip("this processor cannot flush subnormal numbers")
    yield g.model(), layer
    torch.set_flush_denormal(False)


def test_subnormal_weights_are_not_lost_to_flushing(flushing, monkeypatch):
    model, layer = flushing
    assert load(model)([[2.0**20]]).tolist() == [[1]]
    assert load(nn.Linear(1, 1)).inputs == 1
    with pytest.raises(ProvenetError, match="subnormal weights"):
        load(layer)
    assert flushes_subnormals()
    with monkeypatch.context() as patch:
        patch.setattr(torch, "set_flush_denormal", lambda _: False)
        with pytest.raises(ProvenetError, match="flushes subnormal numbers"):
            load(model)


class Adapted(nn.Module):
    """Merges an update into its weight for evaluation, as low-rank adapters do, and keeps a log."""

    def __init__(self, last):
        super().__init__()
        self.linear, self.norm, self.last = nn.Linear(2, 2), nn.BatchNorm1d(2).eval(), last
        self.merged, self.log = False, []
        self.register_buffer("calls", torch.zeros(()))

    def train(self, mode=True):
        if self.merged == mode:
            self.linear.weight.data += -100.1 if mode else 100.1
            self.merged = not mode
        self.linear.bias.requires_grad_(False)
        self.linear.register_forward_hook(lambda *_: None)
        torch.rand(1)
        return super().train(mode)

    def forward(self, x):
        self.calls += 1
        self.log.append(x)
        return self.last(self.norm(self.linear(x)))


@pytest.mark.parametrize("fails", [False, True])
def test_a_module_that_overrides_train_is_left_exactly_as_it_was(fails):
    module = Adapted(nn.Hardshrink() if fails else nn.ReLU())

    def state():
        parts = [(part.training, len(part._forward_hooks), sorted(vars(part))) for part in module.modules()]
        tensors = [(id(each), each.tolist(), each.requires_grad) for each in module.state_dict(keep_vars=True).values()]
        return parts, tensors, module.merged, len(module.log), torch.get_rng_state().tolist()

    before = state()
    with pytest.raises(ProvenetError, match="Greater") if fails else nullcontext():
        network = load(module)
    assert state() == before
    if not fails:
        assert_same_function(network, module.eval(), (2,), 1e-4)


def test_a_failed_export_prints_nothing(capfd):
    with pytest.raises(ProvenetError, match=r"cannot export.*step erfinv.*step digamma"):
        load(Lambda(lambda x: x.erfinv().relu().digamma()), input_shape=(1,))
    assert capfd.readouterr() == ("", "")
