"""What a command's function receives from the command line."""

from pathlib import Path
from typing import Annotated

import pytest
from click.testing import CliRunner

from provenet.cli.signatures import Argument, Option, command_of

DEFAULTS = {"model": Path("m"), "names": None, "on": None, "max_depth": 3, "header": None, "as_json": False}


def received(line):
    values = {}

    def job(
        model: Annotated[Path, Argument()],
        names: Annotated[list[str] | None, Argument()] = None,
        on: Annotated[list[str] | None, Option()] = None,
        max_depth: Annotated[int, Option()] = 3,
        header: Annotated[bool | None, Option("--header/--no-header")] = None,
        as_json: Annotated[bool, Option("--json")] = False,
    ):
        values.update({name: value for name, value in locals().items() if name in DEFAULTS})

    return CliRunner().invoke(command_of(job, "job", ""), line).exit_code, values


@pytest.mark.parametrize(
    ("line", "changes"),
    [
        ("m", {}),
        ("m a b", {"names": ["a", "b"]}),
        ("m --on -1:1 --on 0:1", {"on": ["-1:1", "0:1"]}),
        ("m --max-depth -2 --json", {"max_depth": -2, "as_json": True}),
        ("m --header", {"header": True}),
        ("m --no-header", {"header": False}),
    ],
)
def test_values_arrive_in_their_declared_types(line, changes):
    assert received(line) == (0, DEFAULTS | changes)


@pytest.mark.parametrize("line", ["", "m --on", "m --max-depth 1.5", "m --as-json", "m --max 2"])
def test_a_bad_line_does_not_reach_the_function(line):
    assert received(line) == (2, {})
