"""A model becomes an LP file, an MPS file or a Pyomo block, with a statement of what is proved of it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from provenet.construct.claims.findings import error_findings
from provenet.construct.claims.formula import FormulaClaim
from provenet.construct.claims.wording import Lines
from provenet.core.atomic import replacing, require_ordinary
from provenet.core.box import Ranges
from provenet.core.certificate import Certificate
from provenet.core.printing import format_up
from provenet.core.progress import Progress, silent
from provenet.core.text import counted, first_few, shortened
from provenet.core.tolerance import OutputError
from provenet.exporters.milp.files import WRITERS, variable_names
from provenet.exporters.milp.pyomo_block import as_block, require_pyomo
from provenet.formats.model_files import Model, OutputChoice
from provenet.formula.parser import parse
from provenet.numerics.environment import proof_arithmetic
from provenet.workflows.export.exported import Exported
from provenet.workflows.export.formulation import Formulation, formula_conditions, formulate
from provenet.workflows.export.subject import Subject, subject_of

if TYPE_CHECKING:
    from provenet.formats.tables.read import TableSource

_LISTED = 6
_MEANING = (
    "A solver's bound on a problem with this program is a bound on the true problem, up to the solver's tolerances. "
    "The outputs of a feasible point are within twice the error of the true ones."
)


@dataclass(frozen=True, kw_only=True)
class ExportedProgram(Exported):
    """A mixed-integer program that contains the true graph, in a band of which `error` is half the width.

    So a feasible point's outputs are within twice the `error` of the true ones. `outputs` has that half width for each.
    `input_variables` and `output_variables` are the names in the file.
    """

    outputs: tuple[OutputError, ...]
    binaries: int
    variables: int
    constraints: int
    input_variables: tuple[str, ...]
    output_variables: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        json = super().to_json() | {name: getattr(self, name) for name in ("binaries", "variables", "constraints")}
        json["names"] = {"inputs": list(self.input_variables), "outputs": list(self.output_variables)}
        return json | {"outputs": [each._asdict() | {"basis": self.error.basis} for each in self.outputs]}


def export_milp(
    model: Model,
    path: Path,
    on: Ranges | None,
    table: "TableSource | None",
    outputs: OutputChoice | None,
    progress: Progress,
) -> ExportedProgram:
    require_ordinary(path)
    subject = subject_of(model, on, table, outputs, progress)
    formulation = formulate(subject, progress)
    own = [*subject.box.names, *_output_names(subject)]
    exported = _stated(subject, formulation, own, names := variable_names(own))
    comments = ["Written by provenet.", *(f"{label}: {text}".lstrip(": ") for label, text in exported.lines), _MEANING]
    progress(f"Writing {path}")
    with replacing(path) as scratch, scratch.open("w", encoding="ascii", newline="\n") as file:
        file.writelines(f"{line}\n" for line in WRITERS[path.suffix.lower()](formulation.program, names, comments))
    notes = [("note", "the file has no objective: add yours, and your constraints")]
    if table is None and any("holds just a digest" in text for text in exported.error.assumptions):
        notes.append(("note", "to prove it, give the table or mesh too"))
    return replace(exported, files=(path,), lines=(*exported.lines, *notes))


@proof_arithmetic()
def pyomo_block(
    model: Model,
    /,
    on: Ranges | None = None,
    *,
    table: "TableSource | None" = None,
    outputs: OutputChoice | None = None,
    progress: Progress | None = None,
) -> Any:
    """The program that `export` would write to an .lp file, as a block to assign to a Pyomo model.

    After `m.f = pyomo_block(built)`, the variables `m.f.inputs[name]` and `m.f.outputs[name]` are yours to constrain.
    `m.f.exported` is an `ExportedProgram`, with the proved `error`. It needs the extra `pyomo`.
    """
    require_pyomo()
    subject = subject_of(model, on, table, outputs, progress or silent)
    formulation = formulate(subject, progress or silent)
    groups = [list(subject.box.names), _output_names(subject)]
    inputs, results = (names if len(set(names)) == len(names) else variable_names(names) for names in groups)
    block = as_block(formulation.program, inputs, results)
    block.exported = _stated(subject, formulation, groups[0] + groups[1], inputs + results)
    return block


def _output_names(subject: Subject) -> list[str]:
    names = subject.network.output_names
    if isinstance(subject.claim, FormulaClaim) and formula_conditions(subject) is not None:
        names = parse(subject.claim.formula, subject.box.names).names
    return list(names or (f"y{index}" for index in range(subject.network.outputs)))


def _stated(subject: Subject, formulation: Formulation, own: list[str], names: list[str]) -> ExportedProgram:
    program, inputs, basis = formulation.program, subject.network.inputs, formulation.basis
    error = Certificate(
        quantity=f"half the width of the program's band, which holds {formulation.source}",
        lower=0.0,
        upper=max(formulation.half_widths),
        basis=basis,
        domain=subject.box,
        assumptions=tuple(dict.fromkeys(formulation.assumptions)),
        method=formulation.method,
    )
    outputs = [OutputError(n, half, half, 0.0) for n, half in zip(names[inputs:], formulation.half_widths, strict=True)]
    sizes = counted(len(program.columns), "variable"), counted(len(program.rows), "constraint")
    renamed = [f"{shortened(old)!r} is {new}" for old, new in zip(own, names, strict=True) if old != new]
    lines: Lines = [
        *subject.lines,
        ("box", first_few(subject.box.described_sides(), _LISTED)),
        ("program", f"{sizes[0]}, {program.binaries:,} of them binary; {sizes[1]}"),
        ("names", f"{first_few(names[:inputs], _LISTED)} go in; {first_few(names[inputs:], _LISTED)} come out"),
        *[("renamed", first_few(renamed, 4 * _LISTED))] * bool(renamed),
        ("error", error.quantity),
        ("", f"<= {format_up(error.upper)}, {basis}, rounding included"),
        *error_findings(outputs, basis).lines * (len(outputs) <= _LISTED),
        *(("assumed" if basis == "assumed" else "caveat", text) for text in error.assumptions),
    ]
    if any(label == "where" for label, _ in subject.lines):
        lines.append(("caveat", "the program covers the box; add constraints that keep the inputs within `where=`"))
    return ExportedProgram(
        files=(), error=error, lines=tuple(lines), outputs=tuple(outputs), binaries=program.binaries,
        variables=len(program.columns), constraints=len(program.rows), input_variables=tuple(names[:inputs]),
        output_variables=tuple(names[inputs:]),
    )  # fmt: skip
