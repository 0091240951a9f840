"""The three ways in which a check ends: a `Claim` that follows, `Rejected`, or `CannotJudge`."""

from dataclasses import dataclass


class Rejected(Exception):
    """The files are well formed, but the claim does not follow from the evidence. It may still be true."""


class Refuted(Rejected):
    """No evidence could mend the claim: it is false at a point, or its own parts disagree."""


class CannotJudge(Exception):
    """A file is missing, damaged, past a limit, or of a kind that the checker does not cover."""


@dataclass(frozen=True)
class Claim:
    """What was checked, in full: one sentence, then lines of a label and a text. It prints safely on a terminal.

    >>> print(Claim("it holds", (("Inputs", "x"), ("Name", "a\\nb"))))
    Checked: it holds
      Inputs  x
      Name    a\\nb
    """

    statement: str
    lines: tuple[tuple[str, str], ...]
    unchecked: tuple[str, ...] = ()  # The names of figures that the file states, and that are no part of this claim.

    def __str__(self) -> str:
        width = max((len(label) for label, _ in self.lines), default=0)
        rows = [f"Checked: {self.statement}", *(f"  {label:{width}}  {text}" for label, text in self.lines)]
        return "\n".join(map(printable, rows))


def printable(text: str) -> str:
    """The text with line ends, escape codes and invisible characters spelled out, so that it cannot forge a line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def expect(condition: object, cause: str) -> None:
    """Refuse the files unless a condition on their form holds."""
    if not condition:
        raise CannotJudge(cause)


def require(condition: object, cause: str) -> None:
    """Reject the claim unless a step of its proof holds."""
    if not condition:
        raise Rejected(cause)


def insist(condition: object, cause: str) -> None:
    """Reject the claim, whatever its evidence, unless a condition holds."""
    if not condition:
        raise Refuted(cause)
