"""The list of commands."""

import re
from collections.abc import Callable, Sequence
from typing import Annotated

import typer

from provenet import __version__
from provenet.cli.audit import audit
from provenet.cli.bounds import bounds
from provenet.cli.build import build
from provenet.cli.check import check
from provenet.cli.eval import evaluate
from provenet.cli.examples import epilog
from provenet.cli.export import export
from provenet.cli.prove import prove
from provenet.cli.regions.command import regions
from provenet.cli.reproduce import reproduce
from provenet.cli.robustness import robustness
from provenet.cli.train import train
from provenet.cli.verify.command import verify

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS: dict[str, Callable[..., None]] = {
    "audit": audit, "bounds": bounds, "build": build, "check": check, "eval": evaluate, "export": export,
    "prove": prove, "regions": regions, "reproduce": reproduce, "robustness": robustness, "train": train,
    "verify": verify,
}  # fmt: skip
for _name, _command in _COMMANDS.items():
    app.command(_name, epilog=epilog(_name))(_command)

_OPTION = re.compile(r"--[\w-]*(=.*)?|-h|-o(.*\.(onnx|safetensors|c|csv))?", re.IGNORECASE | re.DOTALL)
_TAKE_VALUES = (
    "-o", "--output", "--on", "--tol", "--rtol", "--solve", "--max-depth", "--side", "--precision", "--plot", "--gap",
    "--timeout", "--seed", "--where",
)  # fmt: skip


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"provenet {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Neural networks with proofs attached.

    Exit status: 0 done, 1 a check failed, 2 bad input or a failed write.
    """


def _protect_formula(arguments: list[str]) -> list[str]:
    """Put a space before a formula such as -cos(x), which would otherwise be read as a bunch of options."""
    if arguments[:1] not in (["bounds"], ["build"], ["check"], ["prove"]):
        return arguments
    return [
        f" {word}" if word.startswith("-") and before not in _TAKE_VALUES and not _OPTION.fullmatch(word) else word
        for before, word in zip(["", *arguments], arguments, strict=False)
    ]


def run(arguments: Sequence[str]) -> None:
    """Run a command. It ends with `SystemExit`."""
    app(_protect_formula(list(arguments)), prog_name="provenet")
