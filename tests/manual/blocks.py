"""The fenced blocks of a Markdown page, and the comments before them that a reader does not see."""

import re
import shlex
import textwrap
from typing import NamedTuple

BLOCK = re.compile(
    r"^(?: *<!-- (?P<mark>not run|file|status): (?P<note>[^\n]+) -->\n+)?"
    r"(?P<fence> *```)(?P<language>\w*)[^\n]*\n(?P<text>.*?)^(?P=fence)$",
    re.DOTALL | re.MULTILINE,
)
COMMAND = re.compile(r"^(?:\$ )?(?:\w+=\S+ +)*(?:scripts/)?provenet +(.*)$", re.MULTILINE)


class Block(NamedTuple):
    line: int
    language: str
    text: str
    mark: str | None
    note: str | None

    @property
    def is_python(self):
        return self.language in ("python", "py", "pycon")

    @property
    def commands(self):
        """The arguments of each `provenet` command, without the [optional] ones of a synopsis."""
        lines = (
            COMMAND.findall(self.text.replace("\\\n", " ")) if self.language in ("", "sh", "bash", "console") else []
        )
        return [shlex.split(re.sub(r" \[-[^\]]*\]", "", line), comments=True) for line in lines]


def blocks(page):
    return [
        Block(
            page.count("\n", 0, found.start("text")),
            found["language"],
            textwrap.dedent(found["text"]),
            found["mark"],
            found["note"],
        )
        for found in BLOCK.finditer(page)
    ]
