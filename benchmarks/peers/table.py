"""The Markdown tables, and their place in the manual."""

import platform
import re
from pathlib import Path

from .running import MOST_BYTES, Outcome

PAGE = Path(__file__).parents[2] / "docs" / "benchmarks.md"
HEAD = (
    "| Row | Input | Peer | provenet | The peer | Speed-up | Memory, provenet / peer | Answers |\n"
    "|---|---|---|--:|--:|--:|--:|---|"
)


def line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def figure(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 9.95 else f"{value:#.2g}"


def measured(ours: Outcome, theirs: Outcome) -> list[str]:
    """The cells for both times, their ratio and the memory."""
    return [_seconds(ours), _seconds(theirs), _speed_up(ours, theirs), _memory(ours, theirs)]


def _seconds(outcome: Outcome) -> str:
    if outcome.stopped == "failure":
        return "failed"
    if outcome.stopped == "memory":
        return f"capped at {MOST_BYTES / 1e9:.0f} GB"
    return f"{figure(outcome.seconds)} s" + (", capped" if outcome.stopped else "")


def _speed_up(ours: Outcome, theirs: Outcome) -> str:
    if ours.stopped and not theirs.stopped:
        return "**a loss**"
    if ours.stopped or theirs.stopped not in (None, "time"):
        return ""
    ratio = theirs.seconds / ours.seconds
    if theirs.stopped:
        return f"over {figure(ratio)}x"
    return f"{figure(ratio)}x" if ratio >= 1 else f"**{figure(ratio)}x, a loss**"


def _memory(ours: Outcome, theirs: Outcome) -> str:
    if "failure" in (ours.stopped, theirs.stopped):
        return ""
    text = f"{ours.peak / 1e6:,.0f} / {theirs.peak / 1e6:,.0f} MB = {figure(ours.peak / theirs.peak)}"
    return f"**{text}**" if ours.peak > theirs.peak and not theirs.stopped else text


def machine() -> str:
    info = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", info.read_text()) if info.exists() else []
    return f"{names[0] if names else platform.machine()}, {platform.system()}, Python {platform.python_version()}."


def write(section: str, lines: list[str], order: list[str], page: Path = PAGE) -> None:
    """Put lines between the section's markers, in place of those with the same first cell.

    Rows are sorted as the names in `order`, and those of other names are dropped.
    """
    start, end = f"<!-- {section} -->", f"<!-- end of {section} -->"
    before, old, after = re.split(f"{start}|{end}", page.read_text())
    names = {_name(new) for new in lines}
    rows = [kept for kept in old.splitlines() if _name(kept) in order and _name(kept) not in names] + lines
    rows.sort(key=lambda row: order.index(_name(row)))
    page.write_text("\n".join([before + start, "", machine(), "", HEAD, *rows, "", end + after]))


def _name(row: str) -> str:
    return row.strip("| ").partition(" | ")[0]
