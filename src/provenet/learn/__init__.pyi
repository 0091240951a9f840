from . import optimisers as optimisers
from .kernels.dynamics import Forecast as Forecast
from .kernels.empirical import empirical_ntk as empirical_ntk
from .kernels.estimators import KernelRegression as KernelRegression
from .kernels.estimators import MinimumNormRegression as MinimumNormRegression
from .kernels.features import indicator_features as indicator_features
from .kernels.features import polynomial_features as polynomial_features
from .kernels.features import rbf_features as rbf_features
from .kernels.forecasts import forecast as forecast
from .kernels.forecasts import wide_forecast as wide_forecast
from .kernels.gram import gram_matrices as gram_matrices
from .kernels.linearisation import linearised as linearised
from .kernels.regression import minimum_norm as minimum_norm
from .kernels.wide import nngp as nngp
from .kernels.wide import ntk as ntk
from .landscapes.hessian import Hessian as Hessian
from .landscapes.slices import Slice as Slice
from .landscapes.slices import minima_slice as minima_slice
from .landscapes.slices import random_slice as random_slice
from .landscapes.slices import trajectory_slice as trajectory_slice
from .landscapes.valleys import descending_path as descending_path
from .theory.guarantees import Guarantee as Guarantee
from .theory.objectives import Objective as Objective
from .theory.theorems import guarantee as guarantee
from .theory.widths import WidthBounds as WidthBounds
from .theory.widths import width_bounds as width_bounds
from .training.backpropagation import Risk as Risk
from .training.descent import DivergenceError as DivergenceError
from .training.descent import gradient_flow as gradient_flow
from .training.descent import minimise as minimise
from .training.initialisation import initialise as initialise
from .training.parameters import Parameters as Parameters

__all__ = [
    "DivergenceError",
    "Forecast",
    "Guarantee",
    "Hessian",
    "KernelRegression",
    "MinimumNormRegression",
    "Objective",
    "Parameters",
    "Risk",
    "Slice",
    "WidthBounds",
    "descending_path",
    "empirical_ntk",
    "forecast",
    "gradient_flow",
    "gram_matrices",
    "guarantee",
    "indicator_features",
    "initialise",
    "linearised",
    "minima_slice",
    "minimise",
    "minimum_norm",
    "nngp",
    "ntk",
    "optimisers",
    "polynomial_features",
    "random_slice",
    "rbf_features",
    "trajectory_slice",
    "wide_forecast",
    "width_bounds",
]
