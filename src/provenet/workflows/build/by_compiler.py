"""A formula goes in, and a ReLU network with a proved error comes out."""

from dataclasses import replace

from provenet.compiler.driver import allowance_for, compile_within
from provenet.compiler.enclosures import Enclosures
from provenet.compiler.errors import CannotCompile
from provenet.compiler.pieces import asymptotic_pieces, count_pieces
from provenet.compiler.reading import read_formula
from provenet.compiler.request import Request
from provenet.compiler.statement import reaches, state
from provenet.compiler.witness import attained_error, find_witness
from provenet.construct.claims.formula import CompiledClaim
from provenet.core.progress import Progress
from provenet.core.shapes import read_shapes
from provenet.core.tolerance import read_tolerances
from provenet.formula.domain import require_real_at_ends
from provenet.formula.inputs import condition_texts, formula_text
from provenet.formula.parser import FormulaSource, parse
from provenet.formula.ranges import as_typed, read_ranges
from provenet.numerics.environment import working_precision
from provenet.numerics.interval import Interval
from provenet.workflows.build.built import Built
from provenet.workflows.build.options import FORMULA_TOLERANCE, Options


def build_by_compiler(formula: FormulaSource, options: Options, progress: Progress) -> Built:
    precision, max_depth, side = options.checked_precision(), options.checked_depth(), options.checked_side()
    enclosures = Enclosures(progress)
    with working_precision():
        around, within = read_ranges(options.on, "float64", formula)
        box, inner = read_ranges(around, precision)[0], read_ranges(within, precision)[1]
        text, conditions = formula_text(formula, box.names), condition_texts(options.where, box.names)
        written = parse(text, box.names)
        names = written.output_names(box.names)
        tolerance = read_tolerances(options.tol, options.rtol, names, FORMULA_TOLERANCE)
        shapes = read_shapes(options.shape, box.names, names)
        reading = read_formula(written, conditions, box, precision, progress)
        outputs, where = reading.formula.outputs, reading.where
        require_real_at_ends(reading.formula.conditions, as_typed(within))

        request = Request(reading.formula, box, precision, max_depth, side, shapes, where)
        allowance = allowance_for(request, tolerance, enclosures)
        compiled = compile_within(request, allowance, enclosures)
        errors = allowance.stated([upper for upper, _, _ in reaches(compiled.trace, compiled.bounds)])
        trace = replace(compiled.trace, where=conditions, shapes=shapes, errors=errors, floors=allowance.floors)

        progress("Looking for the worst point")
        network = compiled.network
        witness = find_witness(network, outputs, inner, precision, where)
        if where is not None and where.holds_on(dict(enumerate(map(Interval.of, witness)))) is False:
            raise CannotCompile("no point of the box was found at which `where=` holds")
        attained = attained_error(network, outputs, witness, where, in_floats_too=True)
        error = state(trace, compiled.bounds, box, precision, reading.caveats, witness, attained)
        network = CompiledClaim.save(replace(network, output_names=names), error, precision, trace)
        if max_depth != 1 or len(box) != 1:
            return Built(network, error)
        fewest = asymptotic_pieces(outputs, box, [each / 2 if side else each for each in allowance.errors], enclosures)
        return Built(network, error, count_pieces(network, box), fewest)
