"""A function becomes a Click command, by the `Argument` or `Option` with which each of its parameters is annotated.

Typer reads signatures in the same way, but takes a sixth of a small job's time to load.
"""

import inspect
from collections.abc import Callable
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

import click

_TYPES: dict[type, click.ParamType[Any]] = {
    str: click.STRING, int: click.INT, float: click.FLOAT, bool: click.BOOL, Path: click.Path(path_type=Path),
}  # fmt: skip


class Argument:
    """The settings are those of `click.Argument`."""

    def __init__(self, **settings: Any) -> None:
        self.settings = settings

    def parameter(self, name: str, repeats: bool, **derived: Any) -> click.Parameter:
        return click.Argument([name], nargs=-1 if repeats else 1, **derived | self.settings)


class Option:
    """The settings are those of `click.Option`. Without flags, it is called after its parameter."""

    def __init__(self, *flags: str, **settings: Any) -> None:
        self.flags, self.settings = flags, settings

    def parameter(self, name: str, repeats: bool, **derived: Any) -> click.Parameter:
        flags = self.flags or [f"--{name.replace('_', '-')}"]
        # With `is_flag=False`, Click would take the value of `--on -1:1` for an option.
        kind: dict[str, Any] = {"is_flag": True} if derived["type"] is click.BOOL else {"show_default": True}
        return click.Option([name, *flags], multiple=repeats, **kind | derived | self.settings)


def command_of(function: Callable[..., None], name: str, epilog: str) -> click.Command:
    """A parameter of type `list[T] | None` may be repeated, and is None if it is not given."""

    def call(**values: Any) -> None:
        function(**{key: (list(value) or None) if isinstance(value, tuple) else value for key, value in values.items()})

    parameters = [_parameter(each) for each in inspect.signature(function).parameters.values()]
    text = inspect.getdoc(function) or ""
    summary = text.partition("\n\n")[0]
    return click.Command(name, callback=call, params=parameters, help=text, short_help=summary, epilog=epilog)


def _parameter(declared: inspect.Parameter) -> click.Parameter:
    kind, mark = get_args(declared.annotation)
    if isinstance(kind, UnionType):
        (kind,) = set(get_args(kind)) - {NoneType}
    if repeats := get_origin(kind) is list:
        (kind,) = get_args(kind)
    required = declared.default is declared.empty
    default = {} if required or repeats else {"default": declared.default}
    assert isinstance(mark, Argument | Option)
    return mark.parameter(declared.name, repeats, type=_TYPES[kind], required=required, **default)
