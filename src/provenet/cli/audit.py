"""`provenet audit`: what can be proved about a trained network."""

from pathlib import Path
from typing import Annotated

from provenet.cli.flags import with_flags
from provenet.cli.jobs import DeviceOption, JobsOption, SchedulerOption, executor_for
from provenet.cli.options import (
    ArithmeticOption,
    ClassesOption,
    DecimalOption,
    HeaderOption,
    InputsOption,
    ModelArgument,
    OutputsOption,
    PixelsOption,
    ThresholdOption,
    read_outputs,
)
from provenet.cli.signatures import Argument, Option
from provenet.cli.summary import print_lines
from provenet.cli.terminal import JsonFlag, print_json, reported_path, showing_progress
from provenet.core.atomic import require_apart
from provenet.core.errors import ProvenetError


def audit(
    model: ModelArgument,
    second: Annotated[
        Path | None, Argument(metavar="[SECOND]", help="A second model to compare it with, such as a pruned copy.")
    ] = None,
    on: Annotated[
        list[str] | None, Option(metavar="LO:HI", help="The box: one range for all inputs, or one for each.")
    ] = None,
    data: Annotated[
        Path | None, Option(metavar="FILE", help="Test data that were not trained on: a table, or an IDX file.")
    ] = None,
    target: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="The columns to predict, or the IDX file of labels if it is not beside the images."
        ),
    ] = None,
    prove: Annotated[
        list[str] | None,
        Option(metavar="STATEMENT", help="A statement about f(x), and g(x) for the second model; repeatable."),
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Write the full report to an .html file.")] = None,
    images: Annotated[bool, Option("--images", help="Show a few test images in that report.")] = False,
    budget: Annotated[float, Option(metavar="SECONDS", help="The time allowed.")] = 60,
    radius: Annotated[
        list[float] | None,
        Option(metavar="R", help="A change to each input to test; repeatable. Default: 0.1% to 10% of its range."),
    ] = None,
    training_size: Annotated[
        int | None, Option(metavar="N", help="The number of training samples, if the model does not know it.")
    ] = None,
    arithmetic: ArithmeticOption = "model",
    outputs: OutputsOption = None,
    inputs: InputsOption = None,
    labels: Annotated[bool | None, Option("--labels/--no-labels", help="The target's numbers are classes.")] = None,
    decimal: DecimalOption = None,
    header: HeaderOption = None,
    classes: ClassesOption = None,
    threshold: ThresholdOption = None,
    pixels: PixelsOption = None,
    seed: Annotated[int, Option(help="Of the random subsets of the data.")] = 0,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    device: DeviceOption = "cpu",
    as_json: JsonFlag = False,
) -> None:
    """Report what can be proved about a trained network.

    It finds the output range, each input's slope, the Lipschitz constant, dead neurons and linear regions, and with
    --data also accuracy, robustness and generalisation. Without --on, the box is that of the file's certificate, or
    else of the data. --jobs, --scheduler and --device apply to the robustness of a classifier. The exit status is 1 if
    a statement of --prove is not proved.
    """
    from provenet.core.options import read_arithmetic
    from provenet.report.audit import require_report_path, summary, write_page
    from provenet.workflows.audit import entry
    from provenet.workflows.train.data import files_read

    if output is not None:
        require_report_path(output)
        require_apart([output], [model, *filter(None, [second]), *files_read(data, target or None)])
    elif images:
        raise ProvenetError("--images applies to the full report; name its file with -o report.html")
    with executor_for(jobs, scheduler) as executor, showing_progress() as progress:
        found = entry.audit(
            model,
            on or None,
            data=data,
            target=target or None,
            inputs=inputs or None,
            labels=labels,
            decimal=decimal,
            header=header,
            classes=classes,
            threshold=threshold,
            pixels=pixels,
            radius=radius or None,
            training_size=training_size,
            prove=prove,
            second=second,
            arithmetic=read_arithmetic(arithmetic),
            outputs=read_outputs(outputs),
            budget=budget,
            seed=seed,
            executor=executor,
            device=device,
            progress=progress,
        )
        if output is not None:
            progress(f"Writing {output}")
            write_page(found.results, output, with_images=images, reword=with_flags)
    if as_json:
        print_json(found.to_json() | ({} if output is None else {"file": reported_path(output)}))
    else:
        print(summary(found.results, with_flags))
        print_lines([("wrote", str(output)) if output else ("more", "-o report.html writes the full report")])
    if not all(found.answers):
        raise SystemExit(1)
