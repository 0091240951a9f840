"""Compiling generated code and calling it, and a network's exact values by mpmath."""

import ctypes
import itertools
import shutil
import subprocess
from fractions import Fraction

import mpmath
import numpy as np
import pandas
import pytest

from provenet import Network

needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="gcc is not installed")
STRICT = ("-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Wdouble-promotion", "-pedantic", "-Werror")
PLAIN = ("gcc", "-std=c99", "-O0")
# Outside strict ISO mode, gcc fuses products and sums.
FAST = ("gcc", "-std=gnu99", "-O3", "-march=native")
_NUMBERS = itertools.count()


class Library:
    """The functions of one export. Compiling must give no warning."""

    def __init__(self, exported, command=PLAIN):
        source = exported.files[0].resolve()
        shared = source.with_name(f"library{next(_NUMBERS)}.so")
        subprocess.run([*command, *STRICT, "-shared", "-fPIC", source, "-o", shared, "-lm"], check=True)
        self._library, self.name, self._outputs = ctypes.CDLL(str(shared)), exported.name, len(exported.outputs)
        self.dtype = np.float64 if exported.precision == "float64" else np.float32

    def _call(self, suffix, *arrays, count=()):
        getattr(self._library, self.name + suffix)(*(ctypes.c_void_p(each.ctypes.data) for each in arrays), *count)

    def _each(self, suffix, x, dtype):
        x, y = np.ascontiguousarray(x, dtype), np.zeros((len(x), self._outputs), dtype)
        for point, values in zip(x, y, strict=True):
            self._call(suffix, point, values)
        return y

    def each(self, x):
        return self._each("", x, self.dtype).astype(float)

    def fixed(self, x):
        return self._each("_fixed", x, np.int32)

    def many(self, x):
        x, y = np.ascontiguousarray(x, self.dtype), np.zeros((len(x), self._outputs), self.dtype)
        self._call("_many", x, y, count=[ctypes.c_size_t(len(x))])
        return y.astype(float)

    def gradient(self, x):
        x, y = np.ascontiguousarray(x, self.dtype), np.zeros((len(x), self._outputs), self.dtype)
        slopes = np.zeros((*y.shape, x.shape[1]), self.dtype)
        for arrays in zip(x, y, slopes, strict=True):
            self._call("_gradient", *arrays)
        return y.astype(float), slopes.astype(float)


def points_in(box, count, dtype=np.float32, seed=0):
    """Numbers of that type, with many on the faces of the box."""
    shares = np.clip(np.random.default_rng(seed).uniform(-0.05, 1.05, (count, len(box))), 0, 1)
    lower, upper = np.array(box.lower), np.array(box.upper)
    points = np.clip(lower * (1 - shares) + upper * shares, lower, upper).astype(dtype).astype(float)
    return points[((lower <= points) & (points <= upper)).all(axis=1)]


_RULES = {
    "identity": lambda z, _: z,
    "relu": lambda z, _: max(z, 0),
    "leaky_relu": lambda z, slope: z if z > 0 else slope * z,
    "relu_power": lambda z, power: max(z, 0) ** int(power),
    "square": lambda z, _: z * z,
    "sqrt": lambda z, _: mpmath.sqrt(max(z, 0)),
    "isru": lambda z, _: z / mpmath.sqrt(1 + z * z),
    "tanh": lambda z, _: mpmath.tanh(z),
    "arctan": lambda z, _: mpmath.atan(z),
    "sigmoid": lambda z, _: 1 / (1 + mpmath.exp(-z)),
    "silu": lambda z, _: z / (1 + mpmath.exp(-z)),
    "softplus": lambda z, _: mpmath.log1p(mpmath.exp(z)),
    "mish": lambda z, _: z * mpmath.tanh(mpmath.log1p(mpmath.exp(z))),
    "gelu": lambda z, _: z * mpmath.ncdf(z),
    "elu": lambda z, scale: z if z > 0 else scale * mpmath.expm1(z),
}


def values_of(network):
    """The exact network as a function of one point of mpmath's numbers."""
    layers = [(layer.weight.to_dense().tolist(), layer.bias.tolist(), layer) for layer in network.layers]

    def values(*x):
        for weight, bias, layer in layers:
            rule, sums = (
                _RULES[layer.activation.name],
                [mpmath.fdot(r, x) + b for r, b in zip(weight, bias, strict=True)],
            )
            x = [
                z if skips else rule(z, layer.activation.parameter)
                for z, skips in zip(sums, layer.identity, strict=True)
            ]
        return x

    return values


def truth(function, points):
    """At 120 bits, as rationals with a row for each point."""

    def rational(value):
        sign, mantissa, exponent, _ = mpmath.mpf(value)._mpf_
        return (-1) ** sign * int(mantissa) * Fraction(2) ** max(int(exponent), -2000)

    with mpmath.workprec(120):
        rows = [np.ravel(np.array(function(*map(mpmath.mpf, point)), object)) for point in np.asarray(points).tolist()]
        return np.array([[rational(value) for value in row] for row in rows], object)


def share_used(exported, computed, true):
    """The largest share of its bounds that any error takes. Nothing is rounded before the comparison."""
    worst = Fraction(0)
    for output, values, wanted in zip(exported.outputs, computed.T.tolist(), true.T, strict=True):
        assert output.upper <= exported.error.upper
        for value, exact in zip(values, wanted, strict=True):
            allowed = min(Fraction(output.upper), Fraction(output.absolute) + Fraction(output.relative) * abs(exact))
            if error := abs(Fraction(value) - exact):
                worst = max(worst, error / allowed)
    return worst


def random_network(widths, activation, seed=0, scale=1.0, density=1.0):
    rng = np.random.default_rng(seed)
    weights = [rng.normal(size=(b, a)) * (rng.random((b, a)) < density) for a, b in itertools.pairwise(widths)]
    arrays = [(scale * each / np.sqrt(density * each.shape[1]), rng.normal(size=len(each))) for each in weights]
    return Network.from_arrays(arrays, activation)


def grid_table(shape=(5, 4), seed=0):
    """Uneven axes whose points are no float32 numbers, with two targets, and the rows in no order."""
    rng = np.random.default_rng(seed)
    axes = [np.cumsum(rng.uniform(0.1, 1, count)) - 1 for count in shape]
    nodes = rng.permutation(np.array(list(itertools.product(*axes))))
    columns = dict(zip("abc", nodes.T, strict=False))
    return pandas.DataFrame(columns | {"u": rng.normal(size=len(nodes)), "v": 1e3 + 50 * nodes.prod(axis=1)})
