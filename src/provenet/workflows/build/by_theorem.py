"""`build` with the name of a theorem's construction as its method."""

from functools import partial
from importlib import import_module

from provenet.core.progress import Progress
from provenet.formula.parser import FormulaSource
from provenet.workflows.build.built import Built
from provenet.workflows.build.options import FORMULA_TOLERANCE, Options

METHODS = ("shallow", "spline", "grid", "taylor", "analytic", "cached")


def build_by_theorem(target: FormulaSource, options: Options, progress: Progress) -> Built:
    """The construction's own function, in `provenet.construct`, has further options."""
    method = options.method
    allowed = ("on", "tol", "activation") if method == "shallow" else ("on", "tol")
    common = ("method", "precision") if options.precision == "float64" else ("method",)
    options.refuse_others(allowed, f"the method {method}", common)
    construct = getattr(import_module("provenet.construct"), f"{method}_network")
    if options.activation is not None:
        construct = partial(construct, activation=options.activation)
    network = construct(
        target, options.on, FORMULA_TOLERANCE if options.tol is None else options.tol, progress=progress
    )
    return Built(network, network.certificate)
