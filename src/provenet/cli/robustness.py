"""`provenet robustness`: the robust radius of each row of a data set."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from provenet.cli.flags import with_flags
from provenet.cli.jobs import (
    DeviceOption,
    FreshFlag,
    JobsOption,
    SchedulerOption,
    executor_for,
    print_interruption,
)
from provenet.cli.options import (
    ArithmeticOption,
    ClassesOption,
    DecimalOption,
    HeaderOption,
    InputsOption,
    OutputsOption,
    PixelsOption,
    ThresholdOption,
    read_outputs,
)
from provenet.cli.process import INTERRUPTED
from provenet.cli.signatures import Argument, Option
from provenet.cli.summary import print_lines
from provenet.cli.terminal import JsonFlag, print_json, reported_path, showing_progress

if TYPE_CHECKING:
    from provenet.workflows.robustness.data_set import DataSetRadii


def robustness(
    model: Annotated[Path, Argument(help="The classifier: a .onnx, .safetensors or .npz file.")],
    data: Annotated[Path, Option(metavar="FILE", help="The points and their classes: a table, or an IDX file.")],
    target: Annotated[
        str | None,
        Option(metavar="NAME", help="The column of classes, or the IDX file of labels if it is not beside the images."),
    ] = None,
    on: Annotated[
        list[str] | None,
        Option(metavar="LO:HI", help="The box that changed inputs keep to: one range for all, or one for each."),
    ] = None,
    norm: Annotated[str, Option(metavar="P", help="How a change is measured: 1, 2 or inf.")] = "inf",
    method: Annotated[
        str, Option(metavar="NAME", help="global, local, intervals, crown, optimised or branch.")
    ] = "crown",
    radius: Annotated[
        list[float] | None,
        Option(metavar="R", help="A radius to give the accuracy at; repeatable. No proof goes past the largest."),
    ] = None,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="The time for all rows. By default none, or 60 with branch.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write each row's radii to a .csv or .tsv table as they come.")
    ] = None,
    arithmetic: ArithmeticOption = "model",
    outputs: OutputsOption = None,
    fresh: FreshFlag = False,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    device: DeviceOption = "cpu",
    inputs: InputsOption = None,
    labels: Annotated[bool, Option("--labels", help="The target's numbers are classes.")] = False,
    decimal: DecimalOption = None,
    header: HeaderOption = None,
    classes: ClassesOption = None,
    threshold: ThresholdOption = None,
    pixels: PixelsOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Prove how far each row of a data set may move before its class changes.

    It prints the share of rows that are proved to stay right within each radius, and the share that an attack could
    not turn; the true robust accuracy lies between. With -o, the same command resumes an interrupted run.
    """
    from provenet.core.options import read_arithmetic
    from provenet.workflows.audit.data import TestReading
    from provenet.workflows.robustness.data_set import robustness_of_data

    reading = TestReading(
        target and [target], inputs or None, decimal, header, labels or None, classes, threshold, pixels
    )
    try:
        with executor_for(jobs, scheduler) as executor, showing_progress() as progress:
            result = robustness_of_data(
                model,
                data,
                reading,
                on or None,
                radius or None,
                output,
                fresh,
                executor,
                progress,
                norm=norm,
                method=method,
                arithmetic=read_arithmetic(arithmetic),
                outputs=read_outputs(outputs),
                timeout=timeout,
                device=device,
            )
    except KeyboardInterrupt:
        print_interruption("", output)
        raise SystemExit(INTERRUPTED) from None
    if as_json:
        print_json(_as_json(result) | ({} if output is None else {"file": reported_path(output)}))
    else:
        _print(result, output)


def _print(result: "DataSetRadii", output: Path | None) -> None:
    import numpy as np

    from provenet.core.options import norm_name
    from provenet.core.printing import format_down, format_up
    from provenet.report.audit.statement import class_rule, share_at_least, share_at_most

    found, count = result.found, len(result.found)
    right, reached = int(found.correct.sum()), int(found.reached.sum())
    rows = f"{count:,}" if reached == count else f"{count:,}; the time sufficed for {reached:,}"
    proved = "proved to be " * bool(found.too_close.any())
    lines = [
        ("rows", f"{rows}, of which {right:,} are {proved}classified correctly ({right / max(1, reached):.1%})"),
        ("changes", f"in the {norm_name(found.norm)}, {'within the box' if found.domain else 'to any input'}"),
        ("method", f"{found.method}, in {result.seconds:,.1f} s"),
        ("covers", found.covers),
    ]
    if found.remark_on_rounding:
        lines.append(("note", with_flags(found.remark_on_rounding)))
    if found.threshold is not None:
        lines.insert(1, ("class", class_rule(result.classes, found.threshold)))
    if right:
        lower, upper = (np.sort(ends[found.correct]) for ends in (found.lower, found.upper))
        most = f", and at most {format_up(upper[right // 2])}" if upper[right // 2] < math.inf else ""
        lines.append(("median", f"radius of the correct rows at least {format_down(lower[(right - 1) // 2])}{most}"))
    print_lines(lines)
    print(f"\n{'radius':>10}  {'certified accuracy':>20}  {'attacked accuracy':>20}")
    for row in _accuracies(result):
        certified, attacked = (round(row[name] * count) for name in ("certified", "attacked"))
        low, high = share_at_least(row["certified"], count), share_at_most(row["attacked"], count)
        print(f"{row['radius']!r:>10}  {f'{low} ({certified:,})':>20}  {f'{high} ({attacked:,})':>20}")
    print("\ncertified rows are proved to stay right; the true robust accuracy on these rows lies between the two")
    print_lines([("caveat", caveat) for caveat in found.assumptions] + [("wrote", str(output))] * (output is not None))


def _accuracies(result: "DataSetRadii") -> list[dict[str, float]]:
    shares = result.found.certified_accuracy(result.radii), result.found.attacked_accuracy(result.radii)
    rows = zip(result.radii.tolist(), *(each.tolist() for each in shares), strict=True)
    return [dict(zip(("radius", "certified", "attacked"), row, strict=True)) for row in rows]


def _as_json(result: "DataSetRadii") -> dict[str, Any]:
    found = result.found
    settled = found.reached & ~found.too_close
    verdicts = [bool(right) if known else None for right, known in zip(found.correct, settled, strict=True)]
    columns = zip(result.labels, verdicts, found.lower.tolist(), found.upper.tolist(), strict=True)
    return {
        "norm": f"{found.norm:g}",
        "method": found.method,
        "basis": found.basis,
        "covers": found.covers,
        "assumptions": found.assumptions,
        "within_box": found.domain is not None,
        "classes": result.classes,
        "threshold": found.threshold,
        "reached": int(found.reached.sum()),
        "too_close": int(found.too_close.sum()),
        "accuracy": float(found.correct[found.reached].mean()) if found.reached.any() else None,
        "robust_accuracy": _accuracies(result),
        "rows": [
            {"row": row, "label": label, "correct": correct, "lower": lower, "upper": upper}
            for row, (label, correct, lower, upper) in enumerate(columns, 1)
        ],
        "reused": result.reused,
        "seconds": result.seconds,
    }
