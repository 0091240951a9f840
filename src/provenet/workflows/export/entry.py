"""A model goes in, and the suffix of the path says what comes out."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from provenet.core.atomic import require_apart
from provenet.core.box import Ranges
from provenet.core.errors import FileFormatError, ProvenetError
from provenet.core.progress import Progress, silent
from provenet.formats.model_files import Model, OutputChoice
from provenet.numerics.environment import proof_arithmetic
from provenet.workflows.export.exported import Exported

if TYPE_CHECKING:
    from provenet.exporters.c.arithmetic import CodePrecision
    from provenet.formats.tables.read import TableSource

CODE_SUFFIXES, MILP_SUFFIXES = (".c", ".csv"), (".lp", ".mps")


@proof_arithmetic()
def export(
    model: Model,
    path: str | os.PathLike[str],
    /,
    on: Ranges | None = None,
    *,
    precision: "CodePrecision | None" = None,
    gradient: bool = False,
    form: Literal["table", "layers"] | None = None,
    table: "TableSource | None" = None,
    outputs: OutputChoice | None = None,
    progress: Progress | None = None,
) -> Exported:
    """Write a network as C (.c, with its .h), as a breakpoint table (.csv) or as a mixed-integer program (.lp, .mps).

    For a built network, the error is that of the code against the formula, table or mesh, and `on` may narrow the
    domain. A file that was fitted to a table needs that `table` for the error to be proved and not assumed. For any
    other model it is the distance from the model on the box `on`. `outputs` is as in `load`.

    `precision` is "float32" (the default), "float64", "float32-io" (float arguments and double arithmetic) or "int32"
    (fixed point). `gradient` adds a function that also gives the derivatives. `form` forces a "table" of breakpoints or
    the "layers", where otherwise the cheaper is taken. docs/export-c.md says what the proof assumes.

    A mixed-integer program contains the true graph, so that a solver's bound holds for the true problem. The result is
    then an `ExportedProgram`; see docs/export-milp.md.
    """
    path, progress = Path(path), progress or silent
    require_apart([path], [model, table])
    if (suffix := path.suffix.lower()) in CODE_SUFFIXES:
        from provenet.workflows.export.code import Request, export_code

        return export_code(model, Request.of(path, precision, gradient, form), on, table, outputs, progress)
    if suffix not in MILP_SUFFIXES:
        raise FileFormatError(f"cannot write {path}: the name must end in .c, .csv, .lp or .mps")
    if given := [name for name, value in (("precision", precision), ("gradient", gradient), ("form", form)) if value]:
        raise ProvenetError(f"`{given[0]}=` is about C code, and does not apply to a mixed-integer program")
    from provenet.workflows.export.milp import export_milp

    return export_milp(model, path, on, table, outputs, progress)
