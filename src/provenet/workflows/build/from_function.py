"""A Python function goes in, and a small fitted network with a measured error comes out."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

from provenet.construct.tables.band import Band
from provenet.construct.tables.selection import read_conditions
from provenet.core import limits
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.progress import Progress
from provenet.core.shapes import read_shapes
from provenet.core.table import folded
from provenet.core.text import listed
from provenet.core.tolerance import read_tolerances
from provenet.fit.formula import Settings
from provenet.fit.functions.calls import Function
from provenet.fit.functions.fit import explorer_of, fit_function
from provenet.fit.statement import Statement
from provenet.formats.tables.columns import Columns, column_list
from provenet.formula.ranges import read_ranges
from provenet.workflows.build.built import Built
from provenet.workflows.build.options import Options
from provenet.workflows.build.within_tolerance import FIT_OPTIONS


def build_from_function(source: Callable[..., Any], options: Options, progress: Progress) -> Built:
    if options.method not in (None, "auto", "fit"):
        raise ProvenetError(
            f"a Python function can only be fitted, not built by {options.method!r}; for a theorem's construction, "
            "state its smoothness with provenet.construct.Smooth"
        )
    options.refuse_others(("on", "where", "target", *FIT_OPTIONS), "a Python function", ("method",))
    if options.tol is None and options.rtol is None:
        raise ProvenetError("give `tol=` or `rtol=`, the largest error allowed, to fit a Python function")
    settings = Settings(options.fit_activation(), options.fit_seed(), options.checked_depth())
    precision, side, deadline = options.checked_precision(), options.checked_side(), options.fit_deadline(progress)
    # The function is called within the ranges as they were given, which rounding to float32 would widen.
    outer, inner = read_ranges(options.on, formula="")
    _require_few(len(outer), limits.FIT_INPUTS, "inputs")
    where = read_conditions(options.where, outer.names)
    # There is no formula. The statement serves for the box, the conditions and the shapes.
    statement = Statement("0", read_ranges(outer, precision)[0], precision, where=where)
    names = None if options.target is None else column_list(cast(Columns, options.target), "outputs")
    function = Function(source, outer.names, names, deadline)
    explorer = explorer_of(function, replace(statement, box=inner).problem(), settings.seed, deadline)

    outputs = function.outputs
    _require_few(len(outputs), limits.FIT_OUTPUTS, "outputs")
    if len({*map(folded, outputs), *map(folded, outer.names)}) < len(outputs) + len({*map(folded, outer.names)}):
        raise ProvenetError(f"the outputs {listed(outputs)} need names of their own, which no input has")
    band = Band(read_tolerances(options.tol, options.rtol, outputs), side)
    statement = replace(statement, shapes=read_shapes(options.shape, outer.names, outputs))
    network = fit_function(explorer, statement, band, settings, deadline)
    assert network.certificate is not None
    return Built(network, network.certificate, method="fit")


def _require_few(count: int, most: int, what: str) -> None:
    if count > most:
        raise LimitError(f"there are {count:,} {what}, past the limit of {most} for a fit")
