"""z / sqrt(1 + z^2), the inverse square root unit of Carlile et al.: a smooth step whose rounding IEEE 754 fixes."""

from flint import acb, arb, arb_series

from provenet.numerics.devices.device import Array, namespace
from provenet.numerics.interval import Interval
from provenet.operators.activation import ActivationFunction, Shape, Strip
from provenet.operators.base import Number
from provenet.operators.elementary.sqrt import Sqrt
from provenet.operators.spelling import Step

# From here on the value rounds to 1, and the square is still finite.
_FLAT = 2.0**500
_WIDE = 2.0**-12


class Isru(ActivationFunction):
    name, formula_name = "isru", None
    image, levels = (-1, 1), (-1.0, 1.0)
    shape, curvature = Shape(inflections=(0.0,)), 0.8587
    # |isru(x + iy)| <= 0.9 / sqrt(1 - 0.81) < 2.07 for |y| <= 0.9.
    strip = Strip(0.9, 2.07, 1.0)
    onnx_steps = (
        Step("square", "Mul", ("x", "x")),
        Step("sum", "Add", ("square", 1.0)),
        Step("root", "Sqrt", ("sum",)),
        Step("isru", "Div", ("x", "root")),
    )

    def value(self, x: Array) -> Array:
        xp = namespace(x)
        x = xp.clip(x, -_FLAT, _FLAT)
        return x / xp.sqrt(1 + x * x)

    def derivative(self, x: Array) -> Array:
        return (1 + x * x) ** -1.5

    def second_derivative(self, x: Array) -> Array:
        return -3 * self.value(x) / (1 + x * x) ** 2

    def slope(self, x: Number, y: Number) -> Number:
        return Sqrt()(1 + x**2) ** -3

    def ball(self, x: arb) -> arb:
        return x * (1 + x * x).rsqrt()

    def series(self, x: arb_series) -> arb_series:
        series = x * (1 + x * x).rsqrt()
        if len(x) != 2 or not (x[0].is_finite() and x[0].rad() > _WIDE):
            return series
        # On a wide ball that loses all its digits. Coefficient m is P_m'(isru z) w^(m + 2) / m, up to its sign, for
        # Legendre's P_m and w = 1 / sqrt(1 + z^2). So it is at most w^(m + 1), by Bernstein's inequality.
        bound = (1 + x[0].abs_lower() ** 2).rsqrt()
        terms, ratio = [self.interval(Interval.hull(x[0])).ball()], bound * abs(x[1])
        for m in range(1, x.prec):
            bound *= ratio
            terms.append(term if abs(term := series[m]) < bound else arb(0, bound))
        return arb_series(terms, prec=series.prec)

    def continued(self, z: acb) -> acb:
        return z / Sqrt()(1 + z * z)

    def branch_cut(self, x: Number) -> Number:
        return 1 + x * x

    def on_torch(self, x: Array) -> Array:
        return x / (1 + x * x).sqrt()
