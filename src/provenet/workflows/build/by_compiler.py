"""A formula goes in, and a ReLU network with a proved error comes out."""

from typing import Any, get_args

from provenet.compiler.driver import Request, compile_formula
from provenet.compiler.enclosures import Enclosures
from provenet.compiler.pieces import asymptotic_pieces, count_pieces
from provenet.compiler.statement import state
from provenet.compiler.trace import Side
from provenet.compiler.witness import attained_error, attained_in_floats, find_witness
from provenet.construct.claims.formula import CompiledClaim
from provenet.core.errors import ProvenetError
from provenet.core.options import read_tolerance, whole_number
from provenet.core.progress import Progress
from provenet.core.proof import Precision
from provenet.formula.domain import require_defined, require_real_at_ends
from provenet.formula.inputs import formula_text
from provenet.formula.parser import FormulaSource, parse
from provenet.formula.ranges import as_typed, one_step_inside, read_ranges
from provenet.numerics.environment import working_precision
from provenet.workflows.build.built import Built
from provenet.workflows.build.options import FORMULA_TOLERANCE, Options


def build_by_compiler(formula: FormulaSource, options: Options, progress: Progress) -> Built:
    tol = FORMULA_TOLERANCE if options.tol is None else options.tol
    precision: Precision = "float64" if options.precision is None else options.precision
    max_depth, side = options.max_depth, options.side
    tolerance = _check_options(tol, max_depth, side, precision)
    enclosures = Enclosures(progress)
    with working_precision():
        around, within = read_ranges(options.on, "float64", formula)
        box, inner = read_ranges(around, precision)[0], read_ranges(within, precision)[1]
        parsed = parse(formula_text(formula, box.names), box.names)
        caveats = require_defined(parsed.conditions, box, one_step_inside(box, precision), enclosures.progress)
        require_real_at_ends(parsed.conditions, as_typed(within))
        compiled = compile_formula(Request(parsed, box, precision, max_depth, side), tolerance, enclosures)

        enclosures.progress("Looking for the worst point")
        witness = find_witness(compiled.network, parsed.outputs, inner, precision)
        attained = min(at(compiled.network, parsed.outputs, witness) for at in (attained_error, attained_in_floats))
        error = state(compiled.trace, compiled.bounds, box, precision, caveats, witness, attained)
        network = CompiledClaim.save(compiled.network, error, precision, compiled.trace)
        if max_depth != 1 or len(box) != 1:
            return Built(network, error)
        fewest = asymptotic_pieces(parsed.outputs, box, tolerance / 2 if side else tolerance, enclosures)
        return Built(network, error, count_pieces(network, box), fewest)


def _check_options(tol: Any, max_depth: Any, side: Any, precision: Any) -> float:
    tolerance = read_tolerance(tol)
    if max_depth is not None:
        whole_number(max_depth, "the maximum depth", least=1)
    if side not in (None, *get_args(Side)):
        raise ProvenetError(f"the side must be above or below, not {side!r}")
    if precision not in get_args(Precision):
        raise ProvenetError(f"the precision must be one of {', '.join(get_args(Precision))}, not {precision!r}")
    return tolerance
