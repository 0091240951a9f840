"""`build` with the name of a theorem's construction as its method."""

from functools import partial
from importlib import import_module

from provenet.construct.claims.kinds import claim_of
from provenet.core.progress import Progress
from provenet.core.tolerance import read_tolerances
from provenet.formula.inputs import formula_text
from provenet.formula.parser import FormulaSource, parse
from provenet.formula.ranges import read_ranges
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
    names = _output_names(target, options)
    tolerance = read_tolerances(options.tol, None, names or ("f",), FORMULA_TOLERANCE)
    network = construct(target, options.on, min(tolerance.absolute), progress=progress)
    if names:
        claim = claim_of(network)
        network = claim_of(claim.with_summary(claim.summary, names)).with_names_recorded()
    assert network.certificate is not None
    return Built(network, network.certificate)


def _output_names(target: FormulaSource, options: Options) -> tuple[str, ...] | None:
    """Those that the formula gives, if it is one."""
    if isinstance(target, import_module("provenet.construct").Smooth):
        return None
    inputs = read_ranges(options.on, "float64", target)[0].names
    return parse(formula_text(target, inputs), inputs).names
