"""Results as tables in a notebook. All text passes through here, so a name from a file is never markup."""

from collections.abc import Iterable, Sequence
from html import escape

_MOST_ROWS = 40
# Jupyter's two versions of MathJax would typeset whatever stands between dollar signs.
_NO_MATHS = "tex2jax_ignore mathjax_ignore"


def html_table(caption: str, rows: Iterable[Sequence[str]], header: Sequence[str] = ()) -> str:
    """The first cell of a row is its label. Rows that hold nothing else are dropped, as is the middle of many.

    >>> "a &lt; b" in html_table("a < b", [("basis", "proved")])
    True
    """
    kept = [row for row in rows if any(row[1:])]
    if (hidden := len(kept) - _MOST_ROWS) > 1:
        kept[_MOST_ROWS // 2 : -_MOST_ROWS // 2] = [("...", f"{hidden:,} more rows")]
    lines = ["".join(_cell("th", text) for text in header)] * bool(header)
    lines += [_cell("th", row[0]) + "".join(_cell("td", text) for text in row[1:]) for row in kept]
    title = f'<caption style="caption-side:top;text-align:left;font-weight:bold">{escape(caption)}</caption>'
    return f'<table class="{_NO_MATHS}">{title}{"".join(f"<tr>{line}</tr>" for line in lines)}</table>'


def _cell(tag: str, text: str) -> str:
    return f'<{tag} style="text-align:left;vertical-align:top">{escape(text)}</{tag}>'
