"""Each step is read as PyTorch computes it, or refused, even where it acts only far from the origin."""

import numpy as np
import pytest
from formats.frameworks.test_torch import Lambda

from provenet.core.errors import ProvenetError, ProvenetWarning
from provenet.formats.model_files import load

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional
SHAPE = (2, 4, 5)
MATRIX = torch.randn(5, 3, generator=torch.Generator().manual_seed(0))


def far_out(step):
    """The step sees only zeros, unless an input is beyond 128 in size."""
    return Lambda(lambda x: step((x - 128).relu() - (-x - 128).relu()))


def assert_same_far_out(module, dtype=torch.float32, tolerance=1e-5):
    noise = torch.randn(4, *SHAPE, generator=torch.Generator().manual_seed(0), dtype=dtype)
    points = torch.cat([300 * noise, 1e5 * noise, 128 + noise, noise - 128])
    expected = torch.stack([module(point[None]).flatten() for point in points]).detach().numpy()
    errors = np.abs(load(module, input_shape=SHAPE)(points.flatten(1).numpy()) - expected)
    assert (errors.max(1) <= tolerance * (1 + np.abs(expected).max(1))).all()


@pytest.mark.parametrize(
    "step",
    [
        nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False),
        nn.AvgPool2d(2, divisor_override=4),
        nn.MaxPool2d(2, 3, 1, 2, ceil_mode=True),
        nn.AdaptiveMaxPool2d((2, 5)),
        lambda x: x.roll(-3, 2).flip(-1).transpose(1, 2).transpose(2, 3),
        lambda x: F.pad(F.pad(x, (1, 2, 0, 1), "circular"), (2, 1), value=0.1),
        lambda x: x[:, [0, 1], :, [1, 2]].transpose(0, 1),
        lambda x: x[:, :, [-1, 0]][..., -9:9:2],
        lambda x: x.unfold(3, 2, 2).amin(-1),
        lambda x: x.clamp(5, 1) + x.clamp(-0.1, 1e4) + F.leaky_relu(x, -2),
        lambda x: torch.where(x > 0, x, 0.1 * x).sub(3, alpha=2),
        lambda x: x * x.clone().sigmoid(),
        lambda x: x.clone().mul_(2).add_(x) @ MATRIX.to(x) + x.new_ones(len(x), 1, 1, 1),
        lambda x: x / 3 + torch.ones(x.shape),
        lambda x: torch.stack([point.relu() @ MATRIX for point in x]),
        lambda x: MATRIX.T @ x[:, 0, 0].T,
        lambda x: x.view(8, 5)[1],
        lambda x: [x.erfinv(), x][1],
    ],
)
def test_a_step_is_read_as_it_runs(step):
    assert_same_far_out(far_out(step))


def test_plain_numbers_keep_their_digits_in_a_float64_module():
    module = nn.Sequential(far_out(lambda x: (x * 0.1 + 0.3).clamp(-0.7, 0.9)), nn.Linear(5, 1)).double()
    assert_same_far_out(module, torch.float64, 1e-10)


@pytest.mark.parametrize(
    ("step", "name"),
    [
        (nn.AvgPool2d(2, divisor_override=1), "avg_pool2d"),
        (lambda x: x.roll(6, 3), "roll"),
        (lambda x: x.roll(-5, 2), "roll"),
        (lambda x: x[:, [0], [-1]], "__getitem__"),
        (lambda x: F.pad(x, (-1, 1, 0, 0), "circular"), "pad"),
        (lambda x: x.unfold(-1, 2, 1), "unfold"),
        (lambda x: x[..., ::2].as_strided((1, 2), (1, 1)), "as_strided"),
        (lambda x: (x.roll(6, 3) - 1e9).relu().clamp(max=1), "roll"),
    ],
)
def test_a_step_that_the_exporter_mistranslates_is_refused_by_name(step, name):
    with pytest.raises(ProvenetError, match=f"(its step|with) {name}"):
        load(far_out(step), input_shape=SHAPE)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda x: x + torch.is_grad_enabled() * x, "with gradients enabled"),
        (lambda x: 2 * x if x.requires_grad else x, "requires a gradient"),
        (lambda x: 2 * x if torch.is_inference_mode_enabled() else x, "in inference mode"),
        (lambda x: x - x.mean(0), "affect each other"),
        (lambda x: x.flip(0), "affect each other"),
        (lambda x: x - x[-1], "affect each other"),
        (lambda x: x + (x.amin(0) >= 0), "affect each other"),
        (lambda x: x / len(x), "changes with the size of the batch"),
        (lambda x: x * torch.full((5,), len(x)), "changes with the size of the batch"),
        (lambda x: x if len(x) == 1 else -x, "changes with the size of the batch"),
    ],
)
def test_a_function_that_depends_on_the_mode_or_the_batch_is_refused(step, message):
    with pytest.raises(ProvenetError, match=message):
        load(far_out(step), input_shape=SHAPE)


def test_entries_that_are_picked_by_the_size_of_the_batch_are_refused():
    with pytest.raises(ProvenetError, match="self-check"):
        load(Lambda(lambda x: x[:, len(x)]), input_shape=(4,))


def test_one_output_for_a_whole_batch_is_read_for_one_point_with_a_warning():
    with pytest.warns(ProvenetWarning, match="batch of one point"):
        assert load(Lambda(torch.sum), input_shape=(2,))([[1, 2]]).tolist() == [[3]]


def test_a_buffer_that_logs_the_input_is_left_as_it_was():
    module = Lambda(lambda x: [module.last.copy_(x[0]), x][1])
    module.register_buffer("last", torch.ones(2))
    assert load(module, input_shape=(2,)).outputs == 2
    assert module.last.tolist() == [1, 1]
    assert not module.last.requires_grad
