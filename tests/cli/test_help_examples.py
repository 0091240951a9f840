"""Each command's help ends with examples, and the command takes them."""

import shlex

import pytest
import typer

from provenet.cli.app import app

COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_the_help_ends_with_examples_that_parse(name, run):
    _, _, last = run(name, "--help").out.partition("For example:\n")
    examples = [shlex.split(line) for line in last.splitlines()]
    assert examples
    for words in examples:
        assert words[:2] == ["provenet", name]
        COMMANDS[name].make_context(name, words[2:])
        with pytest.raises(Exception, match="No such option"):
            COMMANDS[name].make_context(name, [*words[2:], "--unheard-of"])
