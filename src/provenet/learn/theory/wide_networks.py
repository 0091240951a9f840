"""Theorems 11.13 and 11.23 of Petersen and Zech: gradient descent on a network that stays near its linearisation."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import not_negative, positive
from provenet.core.printing import format_exact, format_outward
from provenet.core.table import TABLE_CELLS
from provenet.learn.kernels.points import polar
from provenet.learn.optimisers import GradientDescent, State, Step
from provenet.learn.theory.guarantees import Claim, Guarantee
from provenet.learn.theory.objectives import Objective
from provenet.learn.theory.setting import Setting
from provenet.learn.theory.widths import Distances, distances
from provenet.learn.training.affine_maps import DenseMap
from provenet.learn.training.backpropagation import Risk, forward, point_gradients
from provenet.numerics.array_types import Floats

_PROBES = 16


def near_linear_descent(theorem: str, risk: Any, w: Floats, step: Step | None, constants: Any) -> Guarantee:
    """The theorem is for the summed square loss m f. Its step h is m h for the mean f, which is what `rule` takes.

    "11.23" adds Propositions 11.25 and 11.26, with the constants of the network at hand.
    """
    if not isinstance(risk, Risk) or risk.loss.name != "square" or risk.parameters.start.outputs != 1:
        raise ProvenetError(f"Theorem {theorem} needs the Risk of a network with one output under the square loss")
    s, m = Setting(f"Theorem {theorem}", Objective(risk, risk.gradient), w, step), risk.points
    if theorem == "11.23":
        _require_shallow(risk, constants, s)
    if m > len(w):
        raise s.unmet(f"a regular tangent kernel, so no more points than parameters, not {m:,} and {len(w):,}")
    if m * risk.parameters.stored(w).size > TABLE_CELLS:
        raise LimitError(f"the Jacobian would hold more than the limit of {TABLE_CELLS:,} values")
    jacobian = point_gradients(forward(risk.parameters, w, risk.x), np.ones((m, 1)))
    eigenvalues = np.linalg.eigvalsh(jacobian @ jacobian.T)
    noise = eigenvalues[-1] * len(w) * 2.0**-52
    low, high = float(eigenvalues[0] - noise), float(eigenvalues[-1] + noise)
    if low <= 0:
        raise s.unmet("a regular tangent kernel, but this one is singular; look for repeated points")

    first, at_start = risk(w), float(np.linalg.norm(jacobian, axis=1).max())
    radius_per_U = 2 * m * math.sqrt(first) / low
    if constants is None:
        U, L = _on_the_ball(_smoothness(risk, w, s, float(np.max(np.sum(risk.x**2, axis=1)))), at_start, radius_per_U)
    else:
        U, L = _stated(constants, at_start)
    r = radius_per_U * U
    if not 12 * m**2 * U**2 * math.sqrt(first) * L <= low**2:
        allowed = low**2 / (12 * m**2 * U**2 * math.sqrt(first))
        raise s.unmet(
            f"L <= {allowed:.3g} in Assumption 11.12 (c), but the bound on the network's curvature is L = {L:.3g}; "
            "a wider network, fewer points or a smaller first loss would help"
        )

    limit = m / (low + high)
    h = s.step_below(limit, "m / (lambda_min + lambda_max)", best=limit)
    assumptions = (
        f"the tangent kernel has its eigenvalues in [{', '.join(format_outward(low, high))}]",
        f"within {format_exact(r)} of w_0, each grad Phi(x_i, w) has norm at most U = {format_exact(U)} "
        f"and is {format_exact(L)}-Lipschitz",
    )
    rounding = 1e-24 * (first + float(np.mean(risk.y**2)) + at_start**2 * float(w @ w))
    claims = {
        "f(w_k)": Claim(lambda k: (1 - h / m * low) ** (2 * k) * first, lambda state, _: risk(state.w), rounding),
        "|w_k - w_0|": Claim(lambda k: np.full(k.shape, r), lambda state, _: float(np.linalg.norm(state.w - w))),
    }
    if theorem == "11.23":
        on_ball = _steepest(risk, w), _smoothness(risk, w, s, 1.0)(r)
        claims |= _near_linearisation(risk, w, jacobian, h / m, distances(m, math.sqrt(m * first), low, U, L, *on_ball))
    return Guarantee(s.theorem, GradientDescent(h), assumptions, s.f, w, claims)


def _require_shallow(risk: Risk, constants: Any, s: Setting) -> None:
    net, parameters = risk.parameters.start, risk.parameters
    dense = all(block and block.free and isinstance(block.map, DenseMap) for block in parameters.blocks)
    if (
        net.depth != 1
        or not dense
        or net.shared
        or net.layers[0].identity.any()
        or parameters.parameterisation == "ntk"
    ):
        raise s.unmet("one dense hidden layer, with both layers free and not rescaled; Theorem 11.13 takes others")
    if math.isinf(net.layers[0].activation.operator.curvature):
        raise s.unmet(f"an activation with a Lipschitz derivative, unlike {net.layers[0].activation}")
    if constants is not None:
        raise ProvenetError("constants belong to Theorem 11.13; Theorem 11.23 derives its own")


def _steepest(risk: Risk, w: Floats) -> float:
    """A bound on the gradient (11.5.2) at w, for all |x| <= 1."""
    hidden, output = risk.parameters.network(w).layers
    sigma, reach = hidden.activation, np.linalg.norm(hidden.weight.to_dense(), axis=1)
    values = np.abs(sigma.operator.value_range(hidden.bias - reach, hidden.bias + reach)).max(axis=0)
    return math.sqrt(values @ values + 2 * sigma.lipschitz**2 * np.square(output.weight.to_dense()).sum() + 1)


def _near_linearisation(risk: Risk, w: Floats, jacobian: Floats, h: float, bounds: Distances) -> dict[str, Claim]:
    """A run observes the gap at a few points of the unit sphere. The step h is that for the summed loss."""
    parameters, kernel, n = risk.parameters, jacobian @ jacobian.T, risk.parameters.start.width
    probes = polar(np.random.default_rng(0).normal(size=(_PROBES, parameters.start.inputs)))[1]
    values, vectors = np.linalg.eigh(kernel)
    errors = vectors.T @ (forward(parameters, w, risk.x).outputs - risk.y).ravel()
    start = forward(parameters, w, probes)
    transfer = point_gradients(start, np.ones((_PROBES, 1))) @ jacobian.T @ vectors

    def kernel_change(state: State, _: Floats) -> float:
        now = point_gradients(forward(parameters, state.w, risk.x), np.ones((len(kernel), 1)))
        return float(np.linalg.norm(now @ now.T - kernel, 2)) / n

    def gap(state: State, _: Floats) -> float:
        linear = start.outputs.ravel() - transfer @ (errors * (1 - (1 - 2 * h * values) ** state.k) / values)
        return float(np.abs(forward(parameters, state.w, probes).outputs.ravel() - linear).max())

    return {
        "|K(w_k) - K(w_0)| / n": Claim(lambda k: np.full(k.shape, bounds.kernel / n), kernel_change, 1e-13),
        "|Phi(x, w_k) - Phi_lin(x, p_k)| for |x| <= 1": Claim(lambda k: np.full(k.shape, bounds.gap), gap, 1e-12),
    }


def _stated(constants: Any, at_start: float) -> tuple[float, float]:
    if not isinstance(constants, tuple | list) or len(constants) != 2:
        raise ProvenetError("constants must be the pair (U, L) of Assumption 11.12")
    U, L = positive(constants[0], "U"), not_negative(constants[1], "L")
    if at_start > U:
        raise ProvenetError(f"U = {U:g} is too small: a gradient at the start has the norm {at_start:g}")
    return U, L


def _on_the_ball(smoothness: Callable[[float], float], at_start: float, radius_per_U: float) -> tuple[float, float]:
    """U and L on the ball whose radius depends on U.

    A gradient there has norm at most `at_start` + L r. Where (c) holds, L r <= U / 6, as lambda_min <= U^2.
    """
    U = at_start * 6 / 5 if smoothness(1.0) else at_start
    return U, smoothness(radius_per_U * U)


def _smoothness(risk: Risk, w: Floats, s: Setting, square: float) -> Callable[[float], float]:
    """A bound on the Hessian of Phi(x, .) for |x|^2 <= `square`, within r of w, as a function of r.

    For b v . sigma(a U x + c) it has one block for each neuron, of norm at most b (|v_j| |sigma''| z^2 + |sigma'| z),
    where z^2 = a^2 |x|^2 + 1.
    """
    parameters, net = risk.parameters, risk.parameters.start
    *hidden, last = parameters.blocks
    if not any(block and block.free for block in hidden):
        return lambda _: 0.0
    dense = all(block and isinstance(block.map, DenseMap) for block in parameters.blocks)
    if net.depth != 1 or not dense or net.shared or math.isinf(net.layers[0].activation.operator.curvature):
        raise s.unmet(
            "U and L on a whole ball. They are derived if only the last layer is free, or for one dense hidden layer "
            "with a smooth activation; otherwise state them as constants=(U, L). A free ReLU layer has no L"
        )
    assert last is not None
    sigma, ntk = net.layers[0].activation, parameters.parameterisation == "ntk"
    a, b = (net.inputs**-0.5, net.width**-0.5) if ntk else (1.0, 1.0)
    z = math.sqrt(a**2 * square + 1)
    largest = float(np.abs(parameters.stored(w)[last.weights]).max())
    slope = max(sigma.lipschitz, float(net.layers[0].identity.any()))
    return lambda r: (largest + b * r) * sigma.operator.curvature * z**2 + b * slope * z
