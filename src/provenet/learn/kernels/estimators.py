"""The regressions of `regression` as scikit-learn estimators. This module alone imports scikit-learn."""

from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from provenet.core.errors import ProvenetError
from provenet.core.options import finite_number
from provenet.learn.kernels.regression import Kernel, kernel_matrix, minimum_norm, representer_coefficients
from provenet.learn.kernels.tiles import MEMORY, spare_values
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import Array, Device, DeviceName, host, read_device

if TYPE_CHECKING or find_spec("sklearn"):
    from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin

    class _Regressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
        pass

else:
    # The names stay importable, so that listing the package works without the extra.
    class _Regressor:
        def __new__(cls, *args: Any, **kwargs: Any) -> Self:
            raise ProvenetError(f"{cls.__name__} needs scikit-learn; install it with pip install 'provenet[sklearn]'")


class MinimumNormRegression(_Regressor):
    """Linear least squares whose coefficients have the least norm (Petersen and Zech, Proposition 11.2).

    With `fit_intercept` the intercept is one more coefficient and counts towards the norm, as in Remark 11.1 and in
    gradient descent from zero. scikit-learn's `LinearRegression` leaves it out of the norm.

    >>> model = MinimumNormRegression().fit([[1.0]], [2.0])
    >>> model.coef_.round(12).tolist(), model.intercept_.round(12).item()
    ([1.0], 1.0)
    """

    def __init__(self, *, fit_intercept: bool = True) -> None:
        self.fit_intercept = fit_intercept

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        points, targets = _validated(self, X, y, multi_output=True, y_numeric=True)
        w = minimum_norm(np.column_stack([points, np.full(len(points), bool(self.fit_intercept))]), targets)
        self.coef_, self.intercept_ = w[:-1].T, w[-1] if self.fit_intercept else np.zeros_like(w[-1])
        return self

    def predict(self, X: ArrayLike) -> Floats:
        return _new_points(self, X) @ self.coef_.T + self.intercept_


class KernelRegression(_Regressor):
    """The kernel least-squares estimator (11.2.10): sum_j alpha_j K(x, x_j), of least norm in the feature space.

    `kernel` is "rbf", exp(-c |x - z|^2); "laplace", exp(-c |x - z|) with the Euclidean norm; "polynomial",
    (x . z + c)^degree; or a function from two arrays of rows to their matrix, such as `ntk`. A positive `ridge` adds
    that multiple of the squared norm to the summed square loss. Without one, a repeated row gets its mean target.
    With `device`, such as "cuda", the matrix is built and factorised there, in place.

    >>> KernelRegression("laplace").fit([[0], [0], [1]], [1, 3, 7]).predict([[0], [1]]).round(12).tolist()
    [2.0, 7.0]
    """

    def __init__(
        self,
        kernel: Kernel = "rbf",
        *,
        c: float = 1.0,
        degree: int = 2,
        ridge: float = 0.0,
        memory: float = MEMORY,
        device: DeviceName | None = None,
    ) -> None:
        self.kernel, self.c, self.degree, self.ridge, self.memory = kernel, c, degree, ridge, memory
        self.device = device

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        device = read_device(self.device)
        if finite_number(self.ridge, "ridge") < 0:
            raise ProvenetError(f"ridge must not be negative, and is {self.ridge!r}")
        points, targets = _validated(self, X, y, multi_output=True, y_numeric=True, copy=True)
        matrices = 1 if device.uses_torch else 5
        spare_values(matrices * len(points) ** 2, self.memory, f"kernel regression on {len(points):,} points")
        with device.in_use():
            gram = partial(self._matrix, points, None, device)
            self.dual_coef_ = representer_coefficients(gram, targets.astype(np.float64), self.ridge, self.memory)
        self.X_fit_ = points
        return self

    def predict(self, X: ArrayLike) -> Floats:
        device, points = read_device(self.device), _new_points(self, X)
        step = max(1, min(2**28 if device.accelerated else 2**22, int(self.memory) // 16) // len(self.X_fit_))
        parts = (points[start : start + step] for start in range(0, len(points), step))
        with device.in_use():
            alpha = device.put(self.dual_coef_)
            return np.concatenate([host(self._matrix(part, self.X_fit_, device) @ alpha) for part in parts])

    def _matrix(self, x: Floats, z: Floats | None, device: Device) -> Array:
        return kernel_matrix(self.kernel, x, z, c=self.c, degree=self.degree, memory=self.memory, device=device)


def _validated(estimator: Any, *data: Any, **options: Any) -> Any:
    from sklearn.utils.validation import validate_data

    try:
        return validate_data(estimator, *data, dtype=np.float64, **options)
    except ValueError as error:
        raise ProvenetError(str(error)) from error


def _new_points(estimator: Any, X: ArrayLike) -> Floats:
    from sklearn.utils.validation import check_is_fitted

    check_is_fitted(estimator)
    return _validated(estimator, X, reset=False)
