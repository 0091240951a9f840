"""A formula or an equation goes in, and a small fitted network with a proved error comes out."""

from dataclasses import replace

from provenet.core.box import Box
from provenet.core.errors import ProvenetError
from provenet.core.progress import Progress
from provenet.core.shapes import read_shapes
from provenet.core.tolerance import read_tolerances
from provenet.fit.formula import Settings, fit_formula
from provenet.fit.statement import Statement
from provenet.formula.inputs import condition_texts, formula_text
from provenet.formula.parser import FormulaSource
from provenet.formula.ranges import listed_ranges, read_ranges
from provenet.numerics.environment import working_precision
from provenet.workflows.build.built import Built
from provenet.workflows.build.options import FORMULA_TOLERANCE, Options


def build_by_fitting(
    formula: FormulaSource, options: Options, progress: Progress, gives_up_early: bool = False
) -> Built:
    settings = Settings(options.fit_activation(), options.fit_seed(), options.checked_depth(), gives_up_early)
    deadline, precision = options.fit_deadline(progress), options.checked_precision()
    with working_precision():
        unknowns = _unknowns(options)
        solved = unknowns.names if unknowns else ()
        box = read_ranges(read_ranges(options.on, "float64", formula, solved)[0], precision)[0]
        text, where = formula_text(formula, box.names + solved), condition_texts(options.where, box.names)
        statement = Statement(text, box, precision, unknowns, where, side=options.checked_side())
        outputs = statement.output_names()
        statement = replace(statement, shapes=read_shapes(options.shape, box.names, outputs))
        tolerance = read_tolerances(options.tol, options.rtol, outputs, FORMULA_TOLERANCE)
        network = fit_formula(statement, tolerance, settings, deadline)
    assert network.certificate is not None
    return Built(network, network.certificate)


def _unknowns(options: Options) -> Box | None:
    if options.solve is None:
        return None
    sides = listed_ranges(options.solve)
    if not sides or any(name is None for name, _ in sides):
        raise ProvenetError('name each unknown with the range of its root, as in `solve="f=0.005:0.1"`')
    return read_ranges(dict(sides) if len(dict(sides)) == len(sides) else options.solve)[0]
