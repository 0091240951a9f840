"""`provenet regions`: the exact linear regions of a piecewise-linear network."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from provenet.cli.options import DecimalOption, HeaderOption, ModelArgument, OutputsOption, read_outputs
from provenet.cli.signatures import Option
from provenet.cli.summary import network_json, print_lines
from provenet.cli.terminal import JsonFlag, print_json, showing_progress
from provenet.core.atomic import require_apart
from provenet.core.errors import FileFormatError
from provenet.core.options import read_norm


def _points_option(name: str, text: str) -> Any:
    return Option(name, metavar="POINTS", help=text)


def regions(
    model: ModelArgument,
    on: Annotated[
        list[str] | None,
        Option(metavar="LO:HI", help="A box: one range for all inputs, or one for each. LO:LO fixes an input."),
    ] = None,
    segment: Annotated[str | None, _points_option("--segment", "The segment between two points.")] = None,
    polygon: Annotated[str | None, _points_option("--polygon", "The corners of a convex polygon, in order.")] = None,
    plane: Annotated[str | None, _points_option("--slice", "The triangle between three points.")] = None,
    margin: Annotated[
        float | None, Option(help="Widen a slice to a rectangle with this margin, as a share of its size.")
    ] = None,
    norm: Annotated[str, Option(metavar="1|2|inf", help="The norm of the Lipschitz constant.")] = "2",
    boundary: Annotated[bool, Option("--boundary", help="Find the decision boundary too.")] = False,
    max_regions: Annotated[int, Option(help="Give up past this many regions.")] = 2_000_000,
    output: Annotated[Path | None, Option("--output", "-o", help="Write every region to a .json file.")] = None,
    plot: Annotated[Path | None, Option(help="Draw one or two dimensions: .png, .svg or .pdf.")] = None,
    outputs: OutputsOption = None,
    decimal: DecimalOption = None,
    header: HeaderOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Find a network's exact linear regions, range and Lipschitz constant.

    POINTS are typed, as in "0,0; 1,0; 0,1", or are a file with one point per row. Without a domain, a built network
    is taken on its own box.
    """
    from provenet.cli.regions.summary import summarise
    from provenet.formats.model_files import as_network
    from provenet.formats.tables.read import read_points
    from provenet.report.regions.file import require_regions_path, write_regions
    from provenet.report.regions.plot import plot_regions, require_plottable
    from provenet.workflows.regions import read_domain, regions_on

    p = read_norm(norm)
    require_apart([output, plot], [model, segment, polygon, plane])
    if output is not None:
        require_regions_path(output)
    with showing_progress() as progress:
        progress(f"Reading {model}")
        network = as_network(model, read_outputs(outputs))
        shapes = {"segment": segment, "polygon": polygon, "slice": plane}
        read = partial(
            read_points,
            inputs=network.inputs,
            names=network.input_names,
            decimal=decimal,
            header=header,
            progress=progress,
        )
        given = {name: _points(text, name, read) for name, text in shapes.items() if text is not None}
        domain = read_domain(network, on or None, margin=margin, **given)
        if plot is not None:
            require_plottable(plot, domain)
        found = regions_on(network, domain, max_regions, progress)
        lines, summary = summarise(found, p, boundary)
        if output is not None:
            write_regions(found, output, boundary, progress)
            lines.append(("wrote", str(output)))
            summary["file"] = str(output)
        if plot is not None:
            progress(f"Drawing {plot}")
            plot_regions(found, plot)
            lines.append(("drew", str(plot)))
            summary["plot"] = str(plot)
    if as_json:
        print_json({"network": network_json(network), **summary})
    else:
        print_lines(lines)


def _points(text: str, option: str, read: Callable[[Path], Any]) -> Any:
    """Typed points, or those of a file."""
    if os.path.isfile(text):
        return read(Path(text))[0]
    try:
        return [[float(x) for x in re.split(r"\s*,\s*|\s+", point.strip())] for point in text.strip("; ").split(";")]
    except ValueError:
        raise FileFormatError(
            f'--{option} takes a file of points, or typed ones as in "0,0; 1,0.5", but {text[:80]!r} is neither'
        ) from None
