"""The library's messages name Python's arguments. On the command line they name its options."""

import re
from typing import Any

ARGUMENT = re.compile(r"`([a-z][a-z_]*)=([^`]*)`")

# The arguments whose options have other names.
_RENAMED = {"executor": "--jobs or --scheduler", "models": "--model", "output": "-o"}
# The keys under which the commands' JSON holds messages. Other texts, such as the names of columns, are data.
_MESSAGES = ("meaning", "notes", "reason", "skipped")


def with_flags(message: str) -> str:
    """Each `name=` or `name=value` in backticks, as an option.

    >>> with_flags('raise `max_depth=`, or give `method="lipschitz"`, `labels=True`, `header=False` or `on=(-1, 1)`')
    'raise --max-depth, or give --method lipschitz, --labels, --no-header or --on -1:1'
    """
    return ARGUMENT.sub(lambda found: _option(found[1], found[2]), message)


def with_flags_in_json(value: Any, is_message: bool = False) -> Any:
    """
    >>> with_flags_in_json({"skipped": {"regions": "raise `budget=`"}, "classes": ["`a=`"]})
    {'skipped': {'regions': 'raise --budget'}, 'classes': ['`a=`']}
    """
    if isinstance(value, dict):
        return {key: with_flags_in_json(item, is_message or key in _MESSAGES) for key, item in value.items()}
    if isinstance(value, list):
        return [with_flags_in_json(item, is_message) for item in value]
    return with_flags(value) if is_message and isinstance(value, str) else value


def _option(name: str, value: str) -> str:
    flag = _RENAMED.get(name, f"--{'no-' * (value == 'False')}{name.replace('_', '-')}")
    if value in ("", "True", "False"):
        return flag
    if pair := re.fullmatch(r"\((.+), (.+)\)", value):
        value = f"{pair[1]}:{pair[2]}"
    return f"{flag} " + value.strip('"')
