"""Writing a figure to a .png, .svg or .pdf file."""

import warnings
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from provenet.core.atomic import replacing, require_writable
from provenet.core.errors import FileFormatError, ProvenetError
from provenet.core.warn import warn

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MISSING_GLYPH = r"Glyph \d+ .*missing from|Matplotlib currently does not support"


def require_plot_path(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise FileFormatError(f"cannot write {path}: the name of a plot must end in .png, .svg or .pdf")
    require_writable(path)


def figure_for(path: str | PathLike[str] | None, size: tuple[float, float]) -> "Figure":
    """A blank figure, once it is known that it can be saved to `path`, if there is one."""
    from matplotlib.figure import Figure

    if path is not None:
        if not isinstance(path, str | PathLike):
            raise ProvenetError(f"path must name a file, not {type(path).__name__}")
        require_plot_path(Path(path))
    return Figure(figsize=size, layout="constrained")


def save_figure(figure: "Figure", path: Path, dpi: int = 120) -> None:
    """Letters that the default font lacks come from another installed one. If none has them, one warning says so."""
    if missing := _add_fallback_fonts(figure):
        shown = "".join(sorted(missing)[:20])
        message = f"no installed font has the letters {shown!r}, so {path} shows boxes for them"
        warn(message)
    with replacing(path) as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", _MISSING_GLYPH)
        figure.savefig(scratch, format=path.suffix.lower()[1:], dpi=dpi)


def _add_fallback_fonts(figure: "Figure") -> set[str]:
    """Returns the letters that are still missing."""
    from matplotlib import font_manager
    from matplotlib.text import Text

    texts = [text for text in figure.findobj(Text) if not (text.get_text().isascii() and text.get_text().isprintable())]
    for text in texts:
        # An SVG file with a control character is not well-formed.
        text.set_text("".join(c if c.isprintable() or c == "\n" else " " for c in text.get_text()))
    missing = {letter for text in texts for letter in text.get_text() if not letter.isascii()}
    if missing:
        missing -= _letters_in(font_manager.findfont(font_manager.FontProperties()), missing)
    families = []
    for font in font_manager.fontManager.ttflist:
        # Matplotlib's font of last resort has a box for every letter.
        usable = font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name
        if missing and usable and (found := _letters_in(font.fname, missing)):
            families.append(font.name)
            missing -= found
    for text in texts:
        text.set_fontfamily([*text.get_fontfamily(), *families])
    return missing


def _letters_in(font_file: str, letters: set[str]) -> set[str]:
    from matplotlib.font_manager import get_font

    try:
        known = get_font(font_file).get_charmap()
    except (OSError, RuntimeError):  # Matplotlib's list of fonts may be stale.
        return set()
    return {letter for letter in letters if ord(letter) in known}
