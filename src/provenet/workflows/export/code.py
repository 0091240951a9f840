"""A network becomes C source or a breakpoint table, with a statement of what is proved of it."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, cast, get_args

import numpy as np

from provenet.core.atomic import replacing, require_ordinary
from provenet.core.box import Ranges
from provenet.core.errors import FileFormatError, ProvenetError
from provenet.core.progress import Progress
from provenet.exporters.c.arithmetic import CodePrecision, Unbounded
from provenet.exporters.c.names import function_name, header_path
from provenet.exporters.c.render import MARK, Interface, render
from provenet.formats.model_files import Model, OutputChoice
from provenet.formats.tables.write import write_table
from provenet.workflows.export.exported import ExportedCode
from provenet.workflows.export.forms import Form, cheapest_form
from provenet.workflows.export.statement import argument_texts, assumed_lines, stated
from provenet.workflows.export.subject import Subject, subject_of

if TYPE_CHECKING:
    from provenet.formats.tables.read import TableSource

# By default, float32 gives way to double arithmetic if it errs by so many times more, and by this share of a value.
_WORSE, _POOR = 10, 1e-4


@dataclass(frozen=True)
class Request:
    """A `precision` of None is the default, which may give way."""

    path: Path
    precision: CodePrecision | None
    gradient: bool
    form: str | None

    @classmethod
    def of(cls, path: Path, precision: object, gradient: object, form: object) -> "Request":
        """It is checked before any long work."""
        precision, form = (None if each is None else str(each).strip().lower() for each in (precision, form))
        if precision not in (None, *get_args(CodePrecision)):
            raise ProvenetError(f"the precision must be one of {', '.join(get_args(CodePrecision))}, not {precision!r}")
        if form not in (None, "table", "layers"):
            raise ProvenetError(f"the form must be table or layers, not {form!r}")
        if gradient and precision == "int32":
            raise ProvenetError('the gradient is computed in floating point; give `precision="float32"`')
        require_ordinary(path)
        if path.suffix.lower() == ".csv":
            if gradient or form == "layers" or precision not in (None, "float32", "float64"):
                raise ProvenetError("a .csv file is a table of float64 or float32 breakpoints; for more, write f.c")
            return cls(path, cast(CodePrecision, precision or "float64"), False, "table")
        if path.suffix.lower() != ".c":
            raise FileFormatError(f"cannot write {path}: the name must end in .c or .csv")
        _require_ours(header_path(path))
        return cls(path, cast(CodePrecision | None, precision), bool(gradient), form)

    @property
    def is_csv(self) -> bool:
        return self.path.suffix.lower() == ".csv"


def _require_ours(header: Path) -> None:
    """The user did not name this file, so one of their own is not replaced."""
    require_ordinary(header)
    if header.exists():
        with header.open("rb") as old:
            if old.read(len(MARK)) not in (b"", MARK.encode()):
                raise FileFormatError(
                    f"cannot write {header}: provenet did not write it; move it, or choose another name"
                )


def export_code(
    model: Model,
    request: Request,
    on: Ranges | None,
    table: "TableSource | None",
    outputs: OutputChoice | None,
    progress: Progress,
) -> ExportedCode:
    subject = subject_of(model, on, table, outputs, progress)
    try:
        form = form_for(subject, request, progress)
    except Unbounded as reason:
        cure = (
            'a network from `method="fit"` suits it best'
            if request.precision == "int32"
            else 'try `precision="float64"`'
        )
        cure = "" if request.precision == "float64" else f"; {cure}"
        raise ProvenetError(
            f"the network cannot be proved in {request.precision or 'float32'}: {reason}{cure}"
        ) from None
    exported = stated(form, function_name(request.path), request.is_csv)
    notes = []
    if subject.error is not None and request.precision is None and exported.error.upper > 2 * subject.error.upper:
        notes.append('most of this is the rounding of float32, which `precision="float64"` avoids')
    if table is None and any("holds just a digest" in text for text in exported.error.assumptions):
        notes.append("to prove it, give the table or mesh too")
    return write(form, exported, request, *(("note", text) for text in notes))


def form_for(subject: Subject, request: Request, progress: Progress) -> Form:
    if request.is_csv and subject.network.inputs > 1:
        raise ProvenetError(
            f"a breakpoint table has one input, and the network has {subject.network.inputs}; write f.c"
        )
    if request.precision is not None:
        return cheapest_form(subject, request.precision, request.form, progress)
    if subject.precision != "float32-io":
        with suppress(Unbounded):
            form = cheapest_form(subject, "float32", request.form, progress)
            if not _is_poor(form):
                return form
    return cheapest_form(subject, "float32-io", request.form, progress)


def _is_poor(form: Form) -> bool:
    subject = form.subject
    if subject.error is None or subject.claim is None or subject.claim.proof.precision == "float32":
        return False
    box = form.target.box
    points = np.random.default_rng(0).uniform(box.lower, box.upper, (64, len(box)))
    upper = max(each.upper for each in form.outputs)
    return bool(upper > max(_WORSE * subject.error.upper, _POOR * np.abs(subject.network(points)).max()))


def write(form: Form, exported: ExportedCode, request: Request, *notes: tuple[str, str]) -> ExportedCode:
    """The `notes` are for the user, and not for the header."""
    inputs, outputs = form.target.box.names, [each.name for each in exported.outputs]
    if request.is_csv:
        assert form.grid is not None
        write_table(request.path, [*inputs, *outputs], np.column_stack([*form.grid.axes, form.grid.values]))
        return replace(exported, files=(request.path,), lines=(*exported.lines, *notes))
    form.target.progress(f"Writing {request.path}")
    header = header_path(request.path)
    lines = [(label, re.sub(r"`(\w+=[^`]*)`", r"\1", text)) for label, text in exported.lines if label != "box"]
    interface = Interface(
        exported.name, header.name, lines + assumed_lines(form), *argument_texts(form, exported), request.gradient
    )
    texts = render(form.code, form.target, interface)
    with replacing(request.path) as source_file, replacing(header) as header_file:
        for scratch, text in zip((source_file, header_file), texts, strict=True):
            scratch.write_bytes(text.encode())
    return replace(exported, files=(request.path, header), lines=(*exported.lines, *notes))
