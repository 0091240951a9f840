"""The report as one HTML page, with its style and pictures inside it."""

import warnings
from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from provenet import __version__
from provenet.core.atomic import replacing, require_apart, require_writable
from provenet.core.errors import FileFormatError
from provenet.report.audit.contents import covers, facts, findings, notes, sections, skips, too_loose, trusted
from provenet.workflows.audit.schedule import Results, failure

_BASES = {
    "proved": "Holds for every input that it speaks of, in the arithmetic that the report covers.",
    "exact": "Counted, with no rounding.",
    "probabilistic": "Holds with the stated confidence over the draw of the data.",
    "measured": "Seen on a sample or in a search. No guarantee.",
    "refuted": "Shown to be false at a point.",
    "undecided": "Neither proved nor refuted.",
}


def require_report_path(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise FileFormatError(f"cannot write {path}: the name of a report must end in .html")
    require_writable(path)


def write_page(results: Results, path: Path, *, with_images: bool, reword: Callable[[str], str] = str) -> None:
    """`reword` puts each text into the caller's terms."""
    require_report_path(path)
    require_apart([path], results.subject.files)
    page = _render(results, with_images, reword)
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def framed_page(results: Results) -> str:
    """For a notebook. A frame keeps its style and the report's apart."""
    page = escape(_render(results, with_images=False, reword=str))
    return f'<iframe sandbox style="width:100%;height:40em;border:0" srcdoc="{page}"></iframe>'


def _render(results: Results, with_images: bool, reword: Callable[[str], str]) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from provenet.report.audit import charts, images

    parts = sections(results)

    def drawn(key: str, draw: Callable[[Results], list[Any]]) -> list[Any]:
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                # A name may hold letters that the font lacks.
                warnings.simplefilter("ignore")
                return draw(results)
        except Exception as error:  # the numbers are worth their page without the picture
            for section in parts:
                if section.key == key:
                    section.skipped["picture"] = failure(error)
            return []

    drawers = {
        "statements": images.statement_pictures,
        "robustness": charts.robustness_charts,
        "regions": images.region_pictures,
        "spectra": charts.spectra_charts,
    }
    environment = Environment(
        loader=PackageLoader("provenet.report.audit", "."),
        autoescape=True,
        undefined=StrictUndefined,
        # Markup, which a macro returns, must stay what it is.
        finalize=lambda value: reword(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(
        name=results.subject.name,
        facts=facts(results.subject),
        notes=notes(results),
        findings=findings(parts),
        covers=covers(results),
        trusted=trusted(results),
        skips=skips(results),
        loose=too_loose(parts),
        sections=parts,
        pictures={key: drawn(key, draw) for key, draw in drawers.items()},
        legend=drawn("regions", images.class_legend),
        examples=drawn("robustness", images.examples) if with_images else [],
        results=results,
        bases=_BASES,
        reword=reword,
        version=__version__,
    )
