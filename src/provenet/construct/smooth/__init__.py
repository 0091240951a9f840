"""Networks for continuous, Hölder, smooth and analytic functions, each built as a theorem says and with its proof."""

from provenet.construct.smooth.quotients.identity import approximate_identity
from provenet.construct.smooth.quotients.monomial import approximate_monomial
from provenet.construct.smooth.relu.analytic import analytic_network
from provenet.construct.smooth.relu.cached import cached_network
from provenet.construct.smooth.relu.grid import grid_network
from provenet.construct.smooth.relu.taylor import taylor_network
from provenet.construct.smooth.shallow.universal import shallow_network
from provenet.construct.smooth.splines.cardinal import b_spline
from provenet.construct.smooth.splines.spline import spline_network

__all__ = [
    "analytic_network",
    "approximate_identity",
    "approximate_monomial",
    "b_spline",
    "cached_network",
    "grid_network",
    "shallow_network",
    "spline_network",
    "taylor_network",
]
