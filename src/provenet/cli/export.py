"""`provenet export`: a network becomes C, a breakpoint table or a mixed-integer program. Also `build -o f.c`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from provenet.cli.options import ModelArgument, OutputsOption, read_outputs
from provenet.cli.signatures import Argument, Option
from provenet.cli.summary import print_lines
from provenet.cli.terminal import JsonFlag, print_json, showing_progress
from provenet.core.atomic import require_apart
from provenet.core.errors import ProvenetError

if TYPE_CHECKING:
    from provenet.workflows.export.exported import Exported

_OUTPUT = "f.c, which comes with f.h; f.csv, a breakpoint table; or f.lp or f.mps, a mixed-integer program."
_PRECISION = "C: float32 (the default), float64, float32-io (double inside) or int32 (fixed point)."


def export(
    model: ModelArgument,
    output: Annotated[Path, Option("--output", "-o", help=_OUTPUT)],
    table: Annotated[
        Path | None, Argument(help="The table or mesh that it was fitted to, so that its error is proved again.")
    ] = None,
    on: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]LO:HI", help="One range for all inputs, or one for each. A built network has its own."),
    ] = None,
    precision: Annotated[str | None, Option(metavar="TYPE", help=_PRECISION)] = None,
    gradient: Annotated[bool, Option("--gradient", help="C: add a function that also gives the derivatives.")] = False,
    form: Annotated[
        str | None, Option(metavar="table|layers", help="C: the form of the code, if not the cheaper one.")
    ] = None,
    outputs: OutputsOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a network as C or as a mixed-integer program, with a proved error."""
    from provenet.workflows.export import entry

    with showing_progress() as progress:
        exported = entry.export(
            model, output, on or None, precision=cast(Any, precision), gradient=gradient, form=cast(Any, form),
            table=table, outputs=read_outputs(outputs), progress=progress,
        )  # fmt: skip
    _show(exported, as_json)


def build_to_code(
    source: str, output: Path, options: dict[str, Any], *, gradient: bool, dense: bool, plot: Path | None, as_json: bool
) -> None:
    """`options` are the arguments of `build`. The plot is that of the network."""
    from provenet.construct.claims.kinds import claim_of
    from provenet.workflows.export.from_source import build_c

    if dense:
        raise ProvenetError("--dense says how to write an ONNX file, so it needs -o f.onnx")
    if plot is not None:
        from provenet.report.figure_files import require_plot_path

        require_plot_path(plot)
        require_apart([output, plot], [source])
    with showing_progress() as progress:
        exported = build_c(source, output, gradient=gradient, progress=progress, **options)
        if plot is not None:
            from provenet.report.build.plot import plot_claim

            assert exported.built is not None
            progress(f"Drawing {plot}")
            plot_claim(claim_of(exported.built.network), plot)
    _show(exported, as_json, plot)


def _show(exported: "Exported", as_json: bool, plot: Path | None = None) -> None:
    if as_json:
        print_json(exported.to_json() | ({"plot": str(plot)} if plot else {}))
    else:
        wrote = ("wrote", " and ".join(map(str, exported.files)))
        print_lines([*exported.lines, wrote, *[("drew", str(plot))] * bool(plot)])
