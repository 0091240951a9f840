"""`provenet train`: a network is fitted to a table or to IDX files."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from provenet.cli.options import DecimalOption, HeaderOption, InputsOption
from provenet.cli.process import INTERRUPTED
from provenet.cli.signatures import Argument, Option
from provenet.cli.summary import network_json, print_lines
from provenet.cli.terminal import JsonFlag, print_json, showing_progress
from provenet.core.atomic import require_apart
from provenet.core.certificate import certificate_to_json
from provenet.core.errors import ProvenetError
from provenet.core.progress import Progress

if TYPE_CHECKING:
    from provenet.workflows.train.trained import Trained

_Text = str | None
_PARTS = {"training": "training", "held_out": "held out", "test": "test"}
_FIGURES = {
    "accuracy": "accuracy {:.2%}",
    "cross_entropy": "cross-entropy {:.3g}",
    "rmse": "RMSE {:.3g}",
    "max_error": "largest error {:.3g}",
    "r2": "R^2 {:.6g}",
}
_ENDINGS = {"stalled": ", then the held-out loss stalled", "interrupted": ", then interrupted"}


def train(
    data: Annotated[Path, Argument(help="A table (CSV, TSV, .xlsx, Parquet, .npy), or an IDX file of images.")],
    output: Annotated[Path | None, Option("--output", "-o", help="A .onnx or .safetensors file.")] = None,
    target: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="The columns to predict, or the IDX file of labels if it is not beside the images."
        ),
    ] = None,
    inputs: InputsOption = None,
    labels: Annotated[bool | None, Option("--labels/--no-labels", help="The target's numbers are classes.")] = None,
    decimal: DecimalOption = None,
    header: HeaderOption = None,
    hidden: Annotated[_Text, Option(metavar="N,N", help="Hidden widths: 64,64 by default, or none.")] = None,
    conv: Annotated[_Text, Option(metavar="N,N", help="Channels of 3x3 convolutions, each with a 2x2 pooling.")] = None,
    activation: Annotated[_Text, Option(metavar="NAME", help="relu (the default), tanh, silu, gelu, ...")] = None,
    start: Annotated[Path | None, Option(metavar="MODEL", help="Go on from this network.")] = None,
    initialisation: Annotated[_Text, Option(metavar="NAME", help="he, lecun, xavier or ntk.")] = None,
    frozen: Annotated[_Text, Option(metavar="N,N", help="Layers that do not train, counted from 0.")] = None,
    optimiser: Annotated[
        str,
        Option("--optimiser", "--optimizer", metavar="NAME", help="gd, sgd, heavy-ball, nesterov, adagrad, rmsprop."),
    ] = "adam",
    step: Annotated[float | None, Option(help="The step size, or learning rate. Chosen if left out.")] = None,
    schedule: Annotated[_Text, Option(metavar="NAME", help="constant (with --step) or cosine (without).")] = None,
    batch: Annotated[int | None, Option(help="Rows in each step.")] = None,
    epochs: Annotated[int | None, Option(help="Passes over the rows. Chosen if left out.")] = None,
    weight_decay: Annotated[float | None, Option(metavar="R", help="Add R |w|^2 / 2 to the loss.")] = None,
    no_scale: Annotated[bool, Option("--no-scale", help="Train in the data's own units.")] = False,
    holdout: Annotated[
        float | None, Option(metavar="SHARE", help="Rows that choose the best epoch: 0.2, at most 5,000, by default.")
    ] = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="More data, used only to measure the result.")] = None,
    seed: Annotated[int, Option(help="Of the split, the first weights and the batches.")] = 0,
    device: Annotated[str, Option(metavar="NAME", help="cpu, or through PyTorch cuda, cuda:N or mps.")] = "cpu",
    plot: Annotated[Path | None, Option(help="Draw the losses: .png, .svg or .pdf.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Train a network on data. Its figures are measured, not proved.

    Ctrl-C or SIGTERM ends the run and keeps the best weights so far.
    """
    from provenet.formats.model_files import require_model_path, save
    from provenet.learn.training.descent import DivergenceError
    from provenet.workflows.train.data import Reading, files_read
    from provenet.workflows.train.entry import train_with
    from provenet.workflows.train.options import Architecture, Evaluation, Optimisation

    if output is not None:
        require_model_path(output)
    if plot is not None:
        from provenet.report.figure_files import require_plot_path

        require_plot_path(plot)
    require_apart([output, plot], [*files_read(data, target or None), *files_read(test), start])
    reading, evaluation = Reading(inputs, decimal, header, labels), Evaluation(holdout, test)
    optimisation = Optimisation(optimiser, step, _name(schedule), batch, epochs, weight_decay, device)
    architecture = Architecture(
        hidden=_numbers(hidden, "--hidden"),
        conv=_numbers(conv, "--conv") or (),
        activation=_name(activation),
        start=start,
        initialisation=_name(initialisation),
        frozen=_numbers(frozen, "--frozen") or (),
        scale=not no_scale,
    )
    with showing_progress() as show, _interrupted_between_steps(show) as progress:
        try:
            trained = train_with(data, target or None, reading, architecture, optimisation, evaluation, seed, progress)
        except DivergenceError as error:
            if error.result is None or output is None:
                raise
            # Beside the output, which may hold a good network from an earlier run.
            save(error.result, rescue := _rescue_path(output, start))
            raise ProvenetError(f"{error}. The best weights before that are in {rescue}") from error
        lines, summary = _lines(trained), _json(trained)
        if output is not None:
            show(f"Writing {output}")
            form = save(trained, output)
            lines.append(("wrote", f"{output} ({form})"))
            summary["file"] = {"path": str(output), "form": form}
        if plot is not None:
            from provenet.report.loss_plot import plot_loss

            show(f"Drawing {plot}")
            plot_loss(trained, plot)
            lines.append(("drew", str(plot)))
            summary["plot"] = str(plot)
    if as_json:
        print_json(summary)
    else:
        print_lines(lines if output else [*lines, ("wrote", "nothing; add -o model.onnx to keep the network")])
    if trained.history.ending == "interrupted":
        raise SystemExit(INTERRUPTED)


@contextmanager
def _interrupted_between_steps(show: Progress) -> Iterator[Progress]:
    """Once epochs run, a signal waits for the next report of progress, or for the end of the block.

    At any other place, such as while the network is put together or written, it would lose the run. A second Ctrl-C
    does not wait; schedulers repeat their signals, so those always do.
    """
    handlers: dict[int, Any] = {}
    waiting: list[int] = []

    def deliver() -> None:
        if waiting:
            number = waiting[-1]
            waiting.clear()
            handlers[number](number, None)

    def hold(number: int, frame: object) -> None:
        waiting.append(number)
        if waiting.count(signal.SIGINT) > 1:
            deliver()

    def progress(activity: str) -> None:
        if not handlers and activity.startswith("Epoch") and threading.current_thread() is threading.main_thread():
            numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
            handlers.update({each: signal.signal(each, hold) for each in numbers if callable(signal.getsignal(each))})
        deliver()
        show(activity)

    try:
        yield progress
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    deliver()


def _rescue_path(output: Path, start: Path | None) -> Path:
    """A run that goes on from a rescued network must not replace it."""
    rescue = output.with_suffix(f".diverged{output.suffix}")
    is_input = start is not None and rescue.exists() and rescue.samefile(start)
    return output.with_suffix(f".diverged-again{output.suffix}") if is_input else rescue


def _name(text: str | None) -> str | None:
    return text if text is None else text.strip().lower().replace("-", "_")


def _numbers(text: str | None, option: str) -> list[int] | None:
    if text is None:
        return None
    if text.strip().lower() in ("", "none"):
        return []
    try:
        return [int(part) for part in text.split(",")]
    except ValueError as error:
        raise ProvenetError(f"{option} takes whole numbers with commas between them, or none; not {text!r}") from error


def _lines(trained: "Trained") -> list[tuple[str, str]]:
    from provenet.core.text import listed

    net, history, settings = trained.network, trained.history, trained.settings
    if trained.classes:
        task = f"{len(trained.classes):,} classes ({listed(trained.classes)}); the largest output names the class"
    else:
        task = listed(net.output_names) if net.output_names else f"{net.outputs:,} amount{'s' * (net.outputs > 1)}"
    lines = [
        ("inputs", listed(net.input_names) if net.input_names else f"{net.inputs:,}"),
        ("predicts", task),
        ("network", f"depth {net.depth:,}, width {net.width:,}, size {net.size:,}"),
        ("method", "{optimiser}, {schedule} step {step:.3g}, batch {batch:,}, seed {seed}, ".format(**settings)
         + "{arithmetic} on {device}".format(**settings)),
        ("epochs", f"{history.epochs:,}{_ENDINGS.get(history.ending, '')}; kept the weights of epoch {history.best:,}"),
    ]  # fmt: skip
    if settings["weight_decay"]:
        lines.insert(-1, ("", f"weight decay {settings['weight_decay']:.3g}"))
    if history.bound is not None:
        from provenet.core.printing import format_outward

        promised = f"{history.theorem} bounds the last training loss by {format_outward(0, history.bound[-1])[1]}"
        lines.append(("theory", f"{promised}; it is {history.training[-1]:.6g}"))
    for part, label in _PARTS.items():
        if figures := getattr(trained, part):
            values = ", ".join(_FIGURES[name].format(figure.upper) for name, figure in figures.items())
            rows = trained.rows[part]
            some = f"{trained.rows['sampled']:,} of " * (part == "training" and trained.rows["sampled"] < rows)
            lines.append((label, f"{values}, measured on {some}{rows:,} row{'s' * (rows > 1)}"))
    if not trained.rows["held_out"] and not trained.rows["test"]:
        lines.append(("held out", "no rows, so nothing is known of new data; --holdout or --test would measure it"))
    return lines


def _json(trained: "Trained") -> dict[str, Any]:
    history = trained.history
    curves = {name: getattr(history, name) for name in ("training", "held_out", "bound")}
    return {
        "network": network_json(trained.network),
        "classes": trained.classes,
        "rows": dict(trained.rows),
        **{part: {name: certificate_to_json(each) for name, each in getattr(trained, part).items()} for part in _PARTS},
        "settings": dict(trained.settings),
        "history": {
            **{name: getattr(history, name) for name in ("loss", "epochs", "steps", "best", "ending", "theorem")},
            **{name: None if values is None else values.tolist() for name, values in curves.items()},
        },
    }
