"""The two models whose training has a closed form: a network's linearisation, and its limit of infinite width."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from provenet.core.errors import ProvenetError
from provenet.core.progress import Progress, silent
from provenet.learn.arguments import finite_inputs, finite_rows, finite_targets
from provenet.learn.kernels.dynamics import Forecast, solve
from provenet.learn.kernels.empirical import empirical_ntk
from provenet.learn.kernels.tiles import MEMORY
from provenet.learn.kernels.wide import Parameterisation, WideLimit
from provenet.learn.training.backpropagation import predictions
from provenet.learn.training.parameters import Parameters, as_parameters
from provenet.network.activations import Activation
from provenet.network.network import Network
from provenet.numerics.array_types import Floats


def forecast(
    model: Network | Parameters,
    x: ArrayLike,
    y: ArrayLike,
    *,
    step_size: float | None = None,
    flow: bool = False,
    memory: float = MEMORY,
    progress: Progress | None = None,
) -> Forecast:
    """Full-batch gradient descent on the mean square loss of the `linearised` model.

    This is exact for that model. The network itself follows it only while its tangent kernel stays put, as a wide one
    does (Proposition 11.26). The step size is by default half of `step_limit`. With `flow`, k steps stand for
    gradient flow over the time k step_size.

    >>> line = Network.from_arrays([([[0.0]], [0.0])])
    >>> forecast(line, [-1, 1], [0, 2], step_size=0.25).loss([0, 1, 2]).round(12).tolist()
    [2.0, 0.5, 0.125]
    """
    parameters = as_parameters(model)
    points = finite_inputs(x, "x", parameters.start)
    targets = finite_targets(y, len(points))
    if targets.size != len(points) * parameters.start.outputs:
        raise ProvenetError(f"y must have shape ({len(points)}, {parameters.start.outputs}), not {targets.shape}")
    progress = progress or silent
    linear = _Linearised(parameters, memory, progress)
    return solve(linear, points, targets, step_size=step_size, flow=flow, memory=memory, progress=progress)


def wide_forecast(
    x: ArrayLike,
    y: ArrayLike,
    *,
    step_size: float | None = None,
    flow: bool = False,
    depth: int = 1,
    activation: str | Activation = "relu",
    parameterisation: Parameterisation = "ntk",
    weight_variance: float = 1.0,
    bias_variance: float = 0.0,
    bias_scale: float = 1.0,
    memory: float = MEMORY,
    progress: Progress | None = None,
) -> Forecast:
    """`forecast` for the infinitely wide network that `ntk` describes, over its random starts (section 11.5.5).

    At every step the outputs are independent Gaussian processes. Under "lecun", a network of width n takes steps of
    step_size / n.

    >>> trained = wide_forecast([-1.0, 1.0], [3.0, 5.0], depth=2)
    >>> trained.mean([1.0]).round(12).item(), trained.variance([1.0]).round(12).item()
    (5.0, 0.0)
    """
    limit = WideLimit.of(depth, activation, parameterisation, weight_variance, bias_variance, bias_scale)
    points, progress = finite_rows(x, "x"), progress or silent
    targets, wide = finite_targets(y, len(points)), _Wide(limit, memory, progress)
    return solve(wide, points, targets, step_size=step_size, flow=flow, memory=memory, progress=progress)


@dataclass(frozen=True)
class _Linearised:
    parameters: Parameters
    memory: float
    progress: Progress
    spread = None

    def tangent(self, x: Floats, z: Floats | None) -> Floats:
        kernel = empirical_ntk(self.parameters, x, z, memory=self.memory, progress=self.progress)
        return kernel if kernel.ndim == 2 else kernel.transpose(0, 2, 1, 3).reshape(len(x) * kernel.shape[2], -1)

    def start(self, x: Floats) -> Floats:
        return predictions(self.parameters, self.parameters.vector, x).reshape(-1, 1)


@dataclass(frozen=True)
class _Wide:
    limit: WideLimit
    memory: float
    progress: Progress

    @property
    def spread(self) -> "_Wide":
        return self

    def tangent(self, x: Floats, z: Floats | None) -> Floats:
        return self.limit.matrix(x, z, tangent=True, memory=self.memory, progress=self.progress)

    def start(self, x: Floats) -> Floats:
        return np.zeros((len(x), 1))

    def covariance(self, x: Floats, z: Floats | None) -> Floats:
        return self.limit.matrix(x, z, tangent=False, memory=self.memory, progress=self.progress)

    def variance(self, x: Floats) -> Floats:
        return self.limit.prior_variance(x)
