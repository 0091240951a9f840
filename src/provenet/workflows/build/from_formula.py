"""A formula goes in, and the method that builds it is chosen."""

from dataclasses import replace

from provenet.compiler.errors import CannotCompile
from provenet.construct.claims.kinds import claim_of
from provenet.core.errors import DomainError, LimitError, ProvenetError, ToleranceError
from provenet.core.progress import Progress
from provenet.core.text import shortened
from provenet.formula.parser import FormulaSource
from provenet.workflows.build import by_theorem
from provenet.workflows.build.built import Built
from provenet.workflows.build.by_compiler import build_by_compiler
from provenet.workflows.build.options import Options

_COMPILER_TAKES = ("on", "tol", "rtol", "max_depth", "side", "shape", "precision", "where")
_FIT_TAKES = (*_COMPILER_TAKES, "solve", "activation", "timeout", "seed")
_METHODS = ("auto", "compile", "fit", *by_theorem.METHODS)


def build_from_formula(formula: FormulaSource, options: Options, progress: Progress) -> Built:
    """By default it is compiled, and fitted where the compiler cannot do what is asked."""
    method = options.method or "auto"
    if method not in _METHODS:
        raise ProvenetError(f"the method for a formula must be one of {', '.join(_METHODS)}, not {method!r}")
    if method in by_theorem.METHODS:
        return replace(by_theorem.build_by_theorem(formula, options, progress), method=method)
    if method == "compile":
        options.refuse_others(_COMPILER_TAKES, "the compiler", common=("method",))
        return _compiled(formula, options, progress)
    options.refuse_others(("method", *_FIT_TAKES), "a formula")
    # They are checked now, though only a fit will use them.
    options.fit_seed()
    options.fit_deadline(progress)
    if options.fit_activation("relu") != "relu" or options.solve is not None or method == "fit":
        return _fitted(formula, options, progress)
    try:
        return _compiled(formula, options, progress)
    except (CannotCompile, LimitError, ToleranceError) as error:
        refusal: ProvenetError = error
    except DomainError as error:
        if options.where is None:
            raise
        # A fit knows more ways to prove that a formula has a value under a condition.
        refusal = CannotCompile(str(error))
    try:
        built = _fitted(formula, options, progress, gives_up_early=not isinstance(refusal, CannotCompile))
    except (LimitError, ToleranceError) as error:
        raise _better(refusal, error, options) from None
    claim, why = claim_of(built.network), ("", f"not compiled: {shortened(str(refusal), 160)}")
    return replace(built, network=claim.with_summary([*claim.summary, why], built.network.output_names or ()))


def _compiled(formula: FormulaSource, options: Options, progress: Progress) -> Built:
    return replace(build_by_compiler(formula, options, progress), method="compile")


def _fitted(formula: FormulaSource, options: Options, progress: Progress, gives_up_early: bool = False) -> Built:
    from provenet.workflows.build.by_fitting import build_by_fitting

    return replace(build_by_fitting(formula, options, progress, gives_up_early), method="fit")


def _better(of_compiler: ProvenetError, of_fit: ProvenetError, options: Options) -> ProvenetError:
    """The refusal with the smaller attainable tolerance; else the compiler's, unless it only says that it cannot."""
    compiled, fitted = (getattr(each, "attainable", None) for each in (of_compiler, of_fit))
    if isinstance(of_compiler, CannotCompile):
        # A greater depth may be the way out.
        return of_fit if options.max_depth is None else ToleranceError(f"{of_compiler}, and {of_fit}", fitted)
    return of_fit if fitted is not None and (compiled is None or fitted < compiled) else of_compiler
