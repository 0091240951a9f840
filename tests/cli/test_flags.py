"""Messages name Python's arguments in Python, and options on the command line."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import provenet
from provenet.cli.app import app
from provenet.cli.flags import ARGUMENT, with_flags
from provenet.workflows.train.options import TrainingOptions

SOURCE = Path(provenet.__file__).parent
FLAG = re.compile(r"(?<![\w(-])(?:--(?:[a-z][\w-]*|\{)|-o\b)")
OF_PIP = {"--upgrade"}
OPTIONS = {
    flag
    for command in app.commands.values()
    for option in command.params
    for flag in (*option.opts, *option.secondary_opts)
}


def texts_in(node):
    """Every string but the docstrings. An f-string has {} for each of its values."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                yield from texts_in(part.value)
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from texts_in(child)


@pytest.fixture(scope="module")
def modules():
    command_lines = (SOURCE / "cli", SOURCE / "checker" / "__main__.py")
    paths = [path for path in SOURCE.rglob("*.py") if not any(map(path.is_relative_to, command_lines))]
    return {str(path.relative_to(SOURCE)): ast.parse(path.read_text("utf-8")) for path in paths}


@pytest.fixture(scope="module")
def texts(modules):
    pages = [(path.name, path.read_text("utf-8")) for path in SOURCE.rglob("*.html")]
    return pages + [(name, text) for name, tree in modules.items() for text in texts_in(tree)]


def test_the_scan_sees_messages_and_not_docstrings():
    tree = ast.parse('"""--json"""\nsay("raise --tol, or -o", f"pass --{name}", "x-o --- -1:1", f"{1 or \'--on\'}")')
    assert [flag for text in texts_in(tree) for flag in FLAG.findall(text)] == ["--tol", "-o", "--{", "--on"]


def test_only_the_command_line_names_flags(texts):
    assert sorted({(name, flag) for name, text in texts for flag in FLAG.findall(text) if flag not in OF_PIP}) == []


def test_each_named_argument_is_a_public_parameter(texts):
    packages = [provenet, provenet.analyze, provenet.construct, provenet.learn, provenet.network]
    public = [getattr(package, name) for package in packages for name in package.__all__]
    public += [method for each in public if inspect.isclass(each) for method in vars(each).values()]
    functions = [getattr(each, "__func__", each) for each in public]
    parameters = {name for each in functions if inspect.isfunction(each) for name in inspect.signature(each).parameters}
    parameters |= set(TrainingOptions.__annotations__)
    named = {(name, found[1]) for name, text in texts for found in ARGUMENT.finditer(text)}
    assert len(named) > 20
    assert sorted((name, argument) for name, argument in named if argument not in parameters) == []


def test_each_named_argument_becomes_an_option(texts):
    named = {(name, found[0]) for name, text in texts for found in ARGUMENT.finditer(text)}
    strays = [
        (name, spelled) for name, spelled in named if not set(FLAG.findall(with_flags(spelled)) or [""]) <= OPTIONS
    ]
    assert sorted(strays) == []


@pytest.mark.parametrize(
    ("argument", "option"),
    [
        ("`output=`", "-o"),
        ("`executor=`", "--jobs or --scheduler"),
        ('`decimal=","`', "--decimal ,"),
        ('`classes="cat,dog"`', "--classes cat,dog"),
        ("`threshold=0.5`", "--threshold 0.5"),
        ("`pixels=(-1, 1)`", "--pixels -1:1"),
        ("`labels=False`", "--no-labels"),
        ("`x` = 1", "`x` = 1"),
    ],
)
def test_spellings(argument, option):
    assert with_flags(f"give {argument}.") == f"give {option}."
