"""A picture of a network's regions, its function and its decision boundary, in one or two dimensions."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from provenet.analyze.regions import Regions
from provenet.analyze.regions.domain import Domain
from provenet.core.errors import ProvenetError
from provenet.core.text import counted, shortened
from provenet.report.figure_files import require_plot_path, save_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def require_plottable(path: Path, domain: Domain) -> None:
    require_plot_path(path)
    if domain.dimension > 2:
        raise ProvenetError(
            f"a plot shows one or two dimensions, and this box has {domain.dimension}; "
            "fix inputs with ranges such as `on=(0.5, 0.5)`, or use `slice=` or `segment=`"
        )


def plot_regions(found: Regions, path: Path) -> None:
    import matplotlib

    require_plottable(path, found.partition.domain)
    # A line through all regions is too long to be drawn in one go.
    with matplotlib.rc_context({"agg.path.chunksize": 10_000}):
        figure = regions_figure(found)
        with np.errstate(all="ignore"):
            save_figure(figure, path, dpi=150)


def regions_figure(found: Regions) -> "Figure":
    from provenet.report.regions.curves import draw_curves
    from provenet.report.regions.maps import draw_maps

    domain = found.partition.domain
    with np.errstate(all="ignore"):
        figure = draw_curves(found) if domain.dimension == 1 else draw_maps(found)
    counts = f"{counted(len(found), 'activation region')}, {counted(found.pieces, 'piece')}"
    figure.suptitle(f"{counts}\non {shortened(domain.description, 110)}", parse_math=False)
    return figure
