"""The library's messages name Python's arguments. On the command line they name its options."""

import re

_ARGUMENT = re.compile(r"`([a-z][a-z_]*)=([^`]*)`")


def with_flags(message: str) -> str:
    """Each `name=` or `name=value` in backticks, as an option.

    >>> with_flags('raise `max_depth=`, or give `method="lipschitz"`, `labels=True`, `header=False` or `on=(-1, 1)`')
    'raise --max-depth, or give --method lipschitz, --labels, --no-header or --on -1:1'
    """
    return _ARGUMENT.sub(lambda found: _option(found[1].replace("_", "-"), found[2]), message)


def _option(name: str, value: str) -> str:
    if value in ("", "True", "False"):
        return f"--{'no-' * (value == 'False')}{name}"
    if pair := re.fullmatch(r"\((.+), (.+)\)", value):
        value = f"{pair[1]}:{pair[2]}"
    return f"--{name} " + value.strip('"')
