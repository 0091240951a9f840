"""The list of commands."""

import re
from collections.abc import Callable, Sequence

import click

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
from provenet.cli.signatures import command_of
from provenet.cli.train import train
from provenet.cli.verify.command import verify

_COMMANDS: dict[str, Callable[..., None]] = {
    "audit": audit, "bounds": bounds, "build": build, "check": check, "eval": evaluate, "export": export,
    "prove": prove, "regions": regions, "reproduce": reproduce, "robustness": robustness, "train": train,
    "verify": verify,
}  # fmt: skip

_OPTION = re.compile(r"--[\w-]*(=.*)?|-h|-o(.*\.(onnx|safetensors|c|csv))?", re.IGNORECASE | re.DOTALL)
_TAKE_VALUES = (
    "-o", "--output", "--on", "--tol", "--rtol", "--solve", "--max-depth", "--side", "--precision", "--plot", "--gap",
    "--timeout", "--seed", "--where",
)  # fmt: skip


@click.group(
    commands=[command_of(function, name, epilog(name)) for name, function in _COMMANDS.items()],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="provenet %(version)s", help="Print the version.")
def app() -> None:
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
    """Run a command. A status other than 0 comes as `SystemExit`. Click's own `main` would swallow a Ctrl-C."""
    try:
        with app.make_context("provenet", _protect_formula(list(arguments))) as context:
            app.invoke(context)
    except click.ClickException as error:
        error.show()
        raise SystemExit(error.exit_code) from None
    except click.exceptions.Exit as stop:
        raise SystemExit(stop.exit_code) from None
