"""What the proofs need of an activation that is not piecewise linear: its Taylor series, and bounds on derivatives."""

from flint import arb, arb_series

from provenet.core.errors import ProvenetError
from provenet.network.activations import Activation
from provenet.numerics.environment import working_precision
from provenet.numerics.spans import ULPS


def is_analytic(sigma: Activation) -> bool:
    return sigma.operator.strip is not None


def exponent(sigma: Activation) -> int:
    """The degree of the polynomial that an activation which is not analytic equals on the positive numbers."""
    if (degree := sigma.operator.degree) is None:
        raise ProvenetError(f"this needs an activation that is analytic or a polynomial right of zero, unlike {sigma}")
    return degree


def straight_point(sigma: Activation) -> float:
    return sigma.operator.straight if is_analytic(sigma) else 1.0


def taylor_coefficients(sigma: Activation, point: float, count: int) -> list[arb]:
    """At a point where the activation is analytic."""
    with working_precision():
        series = sigma.operator.series(arb_series([point, 1], prec=count))
        return [series[k] for k in range(count)]


def derivative_bound(sigma: Activation, k: int, reach: float) -> float:
    return sigma.operator.derivative_bound(k, reach)


def allowance_caveat(name: str) -> str:
    return f"{name} is computed to within {ULPS} ulps of max(1, |value|)"
