"""`provenet build`: a formula, a table or a mesh becomes a network."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from provenet.cli.options import HeaderOption
from provenet.cli.signatures import Argument, Option
from provenet.cli.summary import claim_json, print_lines
from provenet.cli.terminal import JsonFlag, print_json, showing_progress
from provenet.core.atomic import require_apart
from provenet.core.errors import ProvenetError

_Text = str | None
_METHODS = (
    "fit finds a small smooth network. Formula: auto (compile, or else fit), compile, fit, shallow, spline, grid, "
    "taylor, analytic, cached. Table: fit, mesh, lipschitz, shallow, pieces."
)
_OUTPUTS = "A .onnx or .safetensors file; f.c, with f.h; or f.csv, a breakpoint table."
_PRECISIONS = "float64, float32-io (casts around a float64 body) or float32; for C also int32."
_SHAPES = "increasing or decreasing, convex or concave, along an input: x=increasing,concave."
_ACTIVATIONS = "Fit: isru (the default), tanh or relu. Shallow: relu, sigmoid, tanh, softplus, ..."
_REVEALED = "the weights pass through or close to every row, so whoever has the network can read the table off them"


def build(
    source: Annotated[
        str,
        Argument(help='A formula such as "sin(x)*y", with ; between outputs; an equation; a table; or a mesh.'),
    ],
    output: Annotated[Path | None, Option("--output", "-o", help=_OUTPUTS)] = None,
    tol: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]T", help="The absolute error allowed. For a formula, 1e-6 by default."),
    ] = None,
    rtol: Annotated[
        list[str] | None, Option(metavar="[NAME=]R", help="The error allowed as a share of the value: 1e-3 or 0.1%.")
    ] = None,
    method: Annotated[_Text, Option(metavar="NAME", help=_METHODS)] = None,
    on: Annotated[
        list[str] | None,
        Option(metavar="NAME=LO:HI", help="Formula: a variable's range, such as x=0:pi. One for each input, in order."),
    ] = None,
    where: Annotated[
        list[str] | None, Option(metavar="CONDITION", help='Only where this holds, as in "a + b >= c".')
    ] = None,
    solve: Annotated[
        list[str] | None, Option(metavar="NAME=LO:HI", help="Equation: the unknown, and the range of its root.")
    ] = None,
    max_depth: Annotated[int | None, Option(help="At most this many hidden layers.")] = None,
    side: Annotated[_Text, Option(metavar="above|below", help="Stay on one side of the source.")] = None,
    precision: Annotated[_Text, Option(metavar="TYPE", help=_PRECISIONS)] = None,
    target: Annotated[
        list[str] | None, Option(metavar="NAME", help="The columns of a table, or the field on a mesh, to compute.")
    ] = None,
    inputs: Annotated[
        list[str] | None, Option(metavar="A,B", help="Table: the input columns, if not all the others.")
    ] = None,
    decimal: Annotated[_Text, Option(metavar="MARK", help="Table: '.' or ',', where the file leaves it open.")] = None,
    header: HeaderOption = None,
    shape: Annotated[list[str] | None, Option(metavar="[INPUT=]WORDS", help=_SHAPES)] = None,
    lipschitz: Annotated[float | None, Option(metavar="M", help="Lipschitz: the constant, in the 1-norm.")] = None,
    envelopes: Annotated[bool, Option("--envelopes", help="Lipschitz: add lower and upper bounds as outputs.")] = False,
    labels: Annotated[bool, Option("--labels", help="Lipschitz: the target's numbers are class labels.")] = False,
    activation: Annotated[_Text, Option(metavar="NAME", help=_ACTIVATIONS)] = None,
    timeout: Annotated[float | None, Option(metavar="S", help="Fit: the time limit, by default 60.")] = None,
    seed: Annotated[int | None, Option(help="Fit: another seed gives another network.")] = None,
    dense: Annotated[bool, Option("--dense", help="Write every ONNX layer as a Gemm, however wide.")] = False,
    gradient: Annotated[bool, Option("--gradient", help="C: add a function that also gives the derivatives.")] = False,
    plot: Annotated[Path | None, Option(help="Draw the network and its error: .png, .svg or .pdf.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Build a network from a formula, a table or a mesh, with a proved error."""
    from provenet.construct.claims.kinds import claim_of
    from provenet.formats.model_files import require_model_path
    from provenet.workflows.build import sources as workflow
    from provenet.workflows.check.save import save

    # A formula that starts with a minus has had a space put before it.
    source = source[1:] if source.startswith(" -") else source
    options: dict[str, Any] = {
        "on": on or None, "tol": _one_or_named(tol), "rtol": rtol or None, "where": where or None,
        "solve": solve or None, "target": target, "method": method, "max_depth": max_depth, "inputs": inputs,
        "decimal": decimal, "header": header, "side": side and side.lower(), "labels": labels, "shape": shape,
        "precision": precision and precision.lower(), "lipschitz": lipschitz, "envelopes": envelopes,
        "activation": activation, "timeout": timeout, "seed": seed,
    }  # fmt: skip
    if output is not None and output.suffix.lower() in (".c", ".csv"):
        from provenet.cli.export import build_to_code

        return build_to_code(source, output, options, gradient=gradient, dense=dense, plot=plot, as_json=as_json)
    if gradient or options["precision"] == "int32":
        raise ProvenetError("--gradient and --precision int32 are about C code, so they need -o f.c")
    kind = workflow.source_kind(source, has_ranges=bool(on or solve), has_target=bool(target))
    is_formula = kind == "formula"
    if output is not None:
        require_model_path(output)
    elif dense:
        raise ProvenetError("--dense says how to write the file, so it needs -o f.onnx")
    if plot is not None:
        from provenet.report.figure_files import require_plot_path

        require_plot_path(plot)
    require_apart([output, plot], [] if is_formula else [source])
    with showing_progress() as progress:
        built = workflow.build(source, progress=progress, **options)
        claim = claim_of(built.network)
        lines, summary = claim.summary + claim.lines(built.error), claim_json(claim, built.error)
        if built.method is not None:
            summary["method"] = built.method
        if built.method == "compile":
            lines.insert(1, ("method", "compile, with layers of relu"))
        if is_formula and built.pieces is not None:
            fewest = built.asymptotic_pieces
            lines.append(("pieces", f"{built.pieces:,}" + (f" (asymptotic minimum {fewest:,.1f})" if fewest else "")))
            summary["pieces"] = {"count": built.pieces, "asymptotic_minimum": fewest}
        if kind == "table":
            # The file's name is shown here, and not kept with the network.
            lines[0] = ("table", f"{Path(source).name}, {lines[0][1]}")
            lines += [("privacy", _REVEALED)] * built.reveals_rows
            summary["reveals_rows"] = built.reveals_rows
        if output is not None:
            progress(f"Writing {output}")
            form = save(built, output, dense=dense, progress=progress)
            lines.append(("wrote", f"{output} ({form})"))
            summary["file"] = {"path": str(output), "form": form}
        if plot is not None:
            from provenet.report.build.plot import plot_claim

            progress(f"Drawing {plot}")
            plot_claim(claim, plot)
            lines.append(("drew", str(plot)))
            summary["plot"] = str(plot)
    if as_json:
        print_json(summary)
    else:
        print_lines(lines if output else [*lines, ("wrote", "nothing; add -o f.onnx to keep the network")])


def _one_or_named(texts: list[str] | None) -> float | list[str] | None:
    """The constructions take one number alone."""
    if texts and len(texts) == 1:
        with suppress(ValueError):
            return float(texts[0])
    return texts or None
