"""Each command's help ends with examples, and the command takes them."""

import shlex

import pytest

from provenet.cli.app import app

COMMANDS = app.commands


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


def test_the_list_of_commands_shows_each_first_sentence_whole(run):
    shown = " ".join(run("--help").out.split())
    for name, command in COMMANDS.items():
        assert f"{name} {command.help.splitlines()[0]}" in shown
