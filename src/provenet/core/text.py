"""Counts, lists and names as they stand in messages."""

import unicodedata
from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "row"), counted(1200, "row"), counted(2, "class")
    ('1 row', '1,200 rows', '2 classes')
    """
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def first_few(items: Sequence[str], most: int) -> str:
    """
    >>> first_few("abcde", 2), first_few("ab", 2)
    ('a, b and 3 more', 'a, b')
    """
    return ", ".join(items[:most]) + f" and {len(items) - most:,} more" * (len(items) > most)


def listed(names: Sequence[str]) -> str:
    """The first few names, in quotes."""
    return first_few([repr(name[:40]) for name in names], 8)


def one_line(text: str) -> str:
    """A text from a file must not start a line of its own, or steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def spreadsheet_text(text: str) -> str:
    r"""A spreadsheet would run a cell such as =net.onnx or -x^2 as a formula; an apostrophe keeps it text.

    >>> [spreadsheet_text(cell)[0] for cell in ("=1", " @a", "\uff1d1", "a=1")]
    ["'", "'", "'", 'a']
    """
    return f"'{text}" if unicodedata.normalize("NFKC", text).lstrip().startswith(("=", "+", "-", "@")) else text


def shortened(text: str, length: int = 60) -> str:
    return one_line(text if len(text) <= length else f"{text[: length - 3]}...")
