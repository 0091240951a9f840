from .max_min.network import from_pieces as from_pieces
from .mesh import interpolate_mesh as interpolate_mesh
from .obstacles.bumps import size_needed as size_needed
from .obstacles.holes import nonconvexity_witness as nonconvexity_witness
from .obstacles.parameters import parameter_lipschitz as parameter_lipschitz
from .obstacles.pieces import pieces_needed as pieces_needed
from .obstacles.pieces import width_needed as width_needed
from .obstacles.rates import kolmogorov_width as kolmogorov_width
from .obstacles.rates import size_rates as size_rates
from .obstacles.separation import sawtooth_distance as sawtooth_distance
from .obstacles.steps import step_network as step_network
from .ridge.approximation import Approximation as Approximation
from .ridge.compression import compress_network as compress_network
from .ridge.fixed_weights import mhaskar_network as mhaskar_network
from .ridge.integrable import lp_network as lp_network
from .ridge.maurey import barron_network as barron_network
from .ridge.moments import barron_constant as barron_constant
from .smooth.quotients.identity import approximate_identity as approximate_identity
from .smooth.quotients.monomial import approximate_monomial as approximate_monomial
from .smooth.relu.analytic import analytic_network as analytic_network
from .smooth.relu.cached import cached_network as cached_network
from .smooth.relu.grid import grid_network as grid_network
from .smooth.relu.taylor import taylor_network as taylor_network
from .smooth.shallow.universal import shallow_network as shallow_network
from .smooth.splines.cardinal import b_spline as b_spline
from .smooth.splines.spline import spline_network as spline_network
from .structured.gluing import manifold_network as manifold_network
from .structured.graph import compositional_network as compositional_network
from .superposition.enumeration import superexpressive_neuron as superexpressive_neuron
from .superposition.two_variables import kolmogorov_superposition as kolmogorov_superposition
from .tables.arrays import fit_pieces as fit_pieces
from .tables.arrays import interpolate_shallow as interpolate_shallow
from .tables.arrays import reconstruct_lipschitz as reconstruct_lipschitz
from .tables.arrays import robust_classifier as robust_classifier
from .targets.target import Smooth as Smooth

__all__ = [
    "Approximation",
    "Smooth",
    "analytic_network",
    "approximate_identity",
    "approximate_monomial",
    "b_spline",
    "barron_constant",
    "barron_network",
    "cached_network",
    "compositional_network",
    "compress_network",
    "fit_pieces",
    "from_pieces",
    "grid_network",
    "interpolate_mesh",
    "interpolate_shallow",
    "kolmogorov_superposition",
    "kolmogorov_width",
    "lp_network",
    "manifold_network",
    "mhaskar_network",
    "nonconvexity_witness",
    "parameter_lipschitz",
    "pieces_needed",
    "reconstruct_lipschitz",
    "robust_classifier",
    "sawtooth_distance",
    "shallow_network",
    "size_needed",
    "size_rates",
    "spline_network",
    "step_network",
    "superexpressive_neuron",
    "taylor_network",
    "width_needed",
]
