"""How long work says what it is doing."""

from collections.abc import Callable
from typing import TypeAlias

# Called now and then with a line of text. It may raise, to end the work.
Progress: TypeAlias = Callable[[str], None]


def silent(activity: str) -> None:
    """The `Progress` that shows nothing."""
