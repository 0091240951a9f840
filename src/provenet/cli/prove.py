"""`provenet prove`: prove or refute a statement in which networks are functions."""

from pathlib import Path
from typing import Annotated

from provenet.cli.options import ArithmeticOption, OutputsOption, read_named_models, read_outputs
from provenet.cli.signatures import Argument, Option
from provenet.cli.terminal import JsonFlag, print_json, showing_progress


def prove(
    statement: Annotated[str, Argument(help='Comparisons of formulas, such as "diff(f(x, y), x) >= 0".')],
    model: Annotated[
        list[str] | None, Option(metavar="NAME=FILE", help="A network that the statement calls by this name.")
    ] = None,
    on: Annotated[
        list[str] | None,
        Option(metavar="NAME=LO:HI", help="The range of a variable, of a vector, or of entries such as x[2]."),
    ] = None,
    where: Annotated[list[str] | None, Option(metavar="CONDITION", help="Only the points that meet it count.")] = None,
    arithmetic: ArithmeticOption = "model",
    outputs: OutputsOption = None,
    timeout: Annotated[float, Option(metavar="SECONDS", help="The time limit.")] = 60,
    plot: Annotated[
        Path | None,
        Option(metavar="FILE", help="For one or two variables, draw where it holds and where it fails."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Prove or refute a requirement, written as formulas that may call networks.

    "holds" is a proof for all points of the ranges, and "fails" comes with a point at which the statement is false.
    Both hold in exact arithmetic and in the models' own precision. Exits with status 0 only if it holds.
    """
    from provenet.cli.summary import print_lines
    from provenet.core.atomic import require_apart
    from provenet.core.options import read_arithmetic
    from provenet.workflows.prove.entry import answer_to
    from provenet.workflows.prove.entry import prove as answer_with_warnings

    models = read_named_models(model or [], "--model")
    if plot is not None:
        from provenet.report.figure_files import require_plot_path

        require_plot_path(plot)
        require_apart([plot], list(models.values()))
    # The lines for the terminal say what the warnings would.
    with showing_progress() as progress:
        answer = (answer_with_warnings if as_json else answer_to)(
            statement,
            models,
            on,
            where=where,
            arithmetic=read_arithmetic(arithmetic),
            outputs=read_outputs(outputs),
            timeout=timeout,
            progress=progress,
        )
    if as_json:
        print_json(answer.to_json())
    else:
        print_lines(answer.lines())
    if plot is not None:
        from provenet.report.statement import plot_answer

        plot_answer(answer, plot)
        if not as_json:
            print_lines([("drew", str(plot))])
    raise SystemExit(0 if answer.holds else 1)
