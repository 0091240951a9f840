"""A formula goes in, and the method that builds it is chosen."""

from provenet.core.errors import ProvenetError
from provenet.core.progress import Progress
from provenet.formula.parser import FormulaSource
from provenet.workflows.build import by_theorem
from provenet.workflows.build.built import Built
from provenet.workflows.build.by_compiler import build_by_compiler
from provenet.workflows.build.options import Options


def build_from_formula(formula: FormulaSource, options: Options, progress: Progress) -> Built:
    if options.method in by_theorem.METHODS:
        return by_theorem.build_by_theorem(formula, options, progress)
    options.refuse_others(("on", "tol", "method", "max_depth", "side", "precision"), "a formula")
    if options.method not in (None, "auto"):
        known = ", ".join(["auto", *by_theorem.METHODS])
        raise ProvenetError(f"the method for a formula must be one of {known}, not {options.method!r}")
    return build_by_compiler(formula, options, progress)
