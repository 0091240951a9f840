"""The report as one HTML page, with its style and pictures inside it."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from provenet import __version__
from provenet.report.audit import charts, images
from provenet.report.audit.contents import facts, findings, notes, sections
from provenet.workflows.audit.schedule import Results, failure

_BASES = {
    "proved": "Holds for every input that it speaks of, for the stored weights in exact arithmetic.",
    "exact": "Counted, with no rounding.",
    "probabilistic": "Holds with the stated confidence over the draw of the data.",
    "measured": "Seen on a sample or in a search. No guarantee.",
}


def render(results: Results, *, with_images: bool) -> str:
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
        "robustness": charts.robustness_charts,
        "regions": images.region_pictures,
        "spectra": charts.spectra_charts,
    }
    environment = Environment(
        loader=PackageLoader("provenet.report.audit", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(
        name=results.subject.name,
        facts=facts(results.subject),
        notes=notes(results),
        findings=findings(parts),
        sections=parts,
        pictures={key: drawn(key, draw) for key, draw in drawers.items()},
        legend=drawn("regions", images.class_legend),
        examples=drawn("robustness", images.examples) if with_images else [],
        results=results,
        bases=_BASES,
        version=__version__,
    )
