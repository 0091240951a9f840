import mpmath
import numpy as np
import pytest
from analyze.reference import CURVED, FUNCTIONS
from flint import arb, arb_series

from provenet.analyze.bounds import curves
from provenet.network import activation
from provenet.numerics.environment import working_precision
from provenet.numerics.spans import ALLOWANCE


def _softplus(z):
    return (1 + z.exp()).log()


SERIES = {
    "sigmoid": lambda z: 1 / (1 + (-z).exp()),
    "tanh": lambda z: 1 - 2 / (1 + (2 * z).exp()),
    "arctan": lambda z: z.atan(),
    "softplus": _softplus,
    "silu": lambda z: z / (1 + (-z).exp()),
    "gelu": lambda z: z * (1 + (z / arb(2).sqrt()).erf()) / 2,
    "mish": lambda z: z * (1 - 2 / (1 + (2 * _softplus(z)).exp())),
    "relu_power": lambda z: z * z * int(z[0] > 0),
}


def taylor(name, z):
    return SERIES[name](arb_series([float(z), 1], prec=3))


@pytest.mark.parametrize("name", CURVED)
def test_the_allowance_holds_against_arb_with_room_to_spare(name):
    rng, sigma = np.random.default_rng(0), activation(name)
    z = np.concatenate([rng.normal(size=400) * 4, rng.normal(size=400) * 10.0 ** rng.uniform(-12, 3, 400)])
    with working_precision():
        for point, value, slope in zip(z, sigma.value(z), sigma.derivative(z), strict=True):
            series = taylor(name, point)
            for computed, true in ((value, series[0]), (slope, series[1])):
                assert abs(float(computed) - true) < ALLOWANCE / 8 * max(1, abs(computed))


@pytest.mark.parametrize("name", CURVED)
def test_the_stated_shape_is_the_true_one(name):
    shape, z = activation(name).operator.shape, np.linspace(-9, 9, 720)
    with working_precision():
        series = [taylor(name, point) for point in z]
        for order, stated in ((2, shape.inflections), (1, [shape.minimum] if np.isfinite(shape.minimum) else [])):
            signs = np.sign([float(each[order]) for each in series])
            assert np.count_nonzero(signs[1:] * signs[:-1] < 0) == len(stated)
            assert all(taylor(name, p - 1e-15)[order] * taylor(name, p + 1e-15)[order] < 0 for p in stated)


@pytest.mark.parametrize("name", [*CURVED, "heaviside"])
def test_every_line_and_range_holds_the_curve(name):
    rng, sigma = np.random.default_rng(1), activation(name)
    lower = np.append(rng.normal(size=28) * 3, [0, -40])
    upper = lower + np.append(10.0 ** rng.uniform(-15, 1.3, 28), [0, 90])
    with np.errstate(all="ignore"):
        lines, _ = curves.curve_lines(sigma, lower, upper, 2.0**-48)
    least, most = sigma.operator.value_range(lower, upper)
    with mpmath.workprec(300):
        for i in range(len(lower)):
            grid = np.clip(np.linspace(lower[i], upper[i], 2001), lower[i], upper[i])
            for side, sign in enumerate((1, -1)):
                for slope, intercept in lines[side, :, :, i].tolist():
                    z = mpmath.mpf(float(grid[np.argmin(sign * (sigma.value(grid) - slope * grid))]))
                    y = FUNCTIONS[name](z, sigma.parameter)
                    assert least[i] <= y <= most[i]
                    assert sign * (y - slope * z - intercept) >= 0
                    # Each line comes close to the curve, measured against the curve's own rise.
                    assert sign * (y - slope * z - intercept) < 0.15 * (most[i] - least[i]) + 1e-11
