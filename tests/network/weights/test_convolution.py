import pickle

import numpy as np
import pytest

from provenet.core.errors import LimitError, ProvenetError
from provenet.network import Conv, Dense, Layer


def random_conv(rng):
    rank, groups = rng.integers(1, 4, size=2)
    kernel = rng.integers(-3, 4, size=(groups * rng.integers(1, 3), rng.integers(1, 3), *rng.integers(1, 4, rank)))
    spacing = {name: rng.integers(1, 3, rank).tolist() for name in ("strides", "dilations")}
    shape = groups * kernel.shape[1], *rng.integers(5, 7, rank)
    return Conv(kernel, shape, padding=rng.integers(0, 4, 2 * rank).tolist(), groups=groups, **spacing)


def by_definition(conv):
    _, strides, padding, dilations, groups = map(np.array, conv.geometry.values())
    matrix = np.zeros((*conv.output_shape, *conv.input_shape))
    for channel, *position in np.ndindex(conv.output_shape):
        first = channel // (len(conv.kernel) // groups) * conv.kernel.shape[1]
        for source, *place in np.ndindex(conv.kernel.shape[1:]):
            point = position * strides + place * dilations - padding[: len(place)]
            if ((point >= 0) & (point < conv.input_shape[1:])).all():
                matrix[channel, *position, first + source, *point] = conv.kernel[channel, source, *place]
    return matrix.reshape(conv.shape)


@pytest.mark.parametrize("seed", range(20))
def test_a_convolution_is_the_matrix_of_its_definition(seed):
    rng = np.random.default_rng(seed)
    conv = random_conv(rng)
    matrix = by_definition(conv)
    for weight, expected in [(conv, matrix), (conv.transpose(), matrix.T), (conv.transpose().abs(), abs(matrix.T))]:
        x = rng.integers(-9, 9, size=(3, expected.shape[1])).astype(float)
        assert np.array_equal(weight.apply(x), x @ expected.T)
        assert np.array_equal(weight.apply(x[0]), expected @ x[0])
        assert weight.apply(x[:0]).shape == (0, len(expected))
        assert np.array_equal(weight.to_dense(), expected)
        assert weight.to_csr().has_canonical_format
        assert weight.to_csr().nnz == np.count_nonzero(expected)
        assert weight == Dense(expected) == pickle.loads(pickle.dumps(weight))


def test_a_batch_larger_than_a_chunk():
    conv = Conv(np.ones((2, 3, 3, 3)), (3, 16, 16), padding=1)
    x = np.random.default_rng(0).integers(-9, 9, size=(200, conv.shape[1])).astype(float)
    assert np.array_equal(conv.apply(x), (conv.to_csr() @ x.T).T)


def test_shared_parameters_count_once():
    conv = Conv(np.ones((64, 32, 3, 3)), (32, 26, 26))
    assert conv.size == 18_432
    assert Layer(conv, np.repeat(np.arange(64), 24 * 24), "relu").size == 18_432 + 63


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"input_shape": (3, 5)}, ProvenetError, "does not fit 3 channels"),
        ({"input_shape": (2, 5, 5)}, ProvenetError, "as many grid axes"),
        ({"input_shape": (2, 2)}, ProvenetError, "does not fit on a grid"),
        ({"input_shape": (2, 5), "strides": 0}, ProvenetError, "at least 1"),
        ({"input_shape": (2, 5), "padding": [1, 1, 1]}, ProvenetError, "2 entries"),
        ({"input_shape": (2, 5), "padding": 10**12}, LimitError, "limit"),
    ],
)
def test_an_impossible_geometry_is_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        Conv(np.ones((1, 2, 3)), **arguments)
