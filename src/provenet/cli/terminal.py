"""What all commands share: progress on standard error, and JSON on standard output."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import Annotated, Any

from provenet.cli.flags import with_flags_in_json
from provenet.cli.signatures import Option
from provenet.cli.streams import printable, unguarded
from provenet.core.json_values import json_values
from provenet.core.progress import Progress

JsonFlag = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]

_SECONDS_BETWEEN_LINES = 5.0


def print_json(data: dict[str, Any]) -> None:
    print(json.dumps(with_flags_in_json(json_values(data)), indent=2))


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """Yield a function that reports the current activity: a spinner on a terminal, else a line now and then."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        with Console(file=unguarded(sys.stderr)).status("") as status:
            yield lambda activity: status.update(Text(printable(activity)))
        return

    last = monotonic()

    def log(activity: str) -> None:
        nonlocal last
        if monotonic() - last > _SECONDS_BETWEEN_LINES:
            last = monotonic()
            print(f"{activity} ...", file=sys.stderr)

    yield log


def reported_path(path: Path) -> str:
    """A report is passed on, and an absolute path tells of the machine and its user."""
    return path.name if path.is_absolute() else str(path)
