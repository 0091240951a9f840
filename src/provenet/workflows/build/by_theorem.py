"""`build` with the name of a theorem's construction as its method."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from provenet.core.progress import Progress
from provenet.workflows.build.built import Built, refuse_others

# For each method, the options that it takes beside the ranges and the tolerance.
METHODS = {"shallow": ("activation",), "spline": (), "grid": (), "taylor": (), "analytic": (), "cached": ()}


def build_by_theorem(target: Any, method: str, options: Mapping[str, Any], progress: Progress) -> Built:
    """The construction's own function, in `provenet.construct`, has further options."""
    given = {"on": None, "tol": 1e-6} | {name: value for name, value in options.items() if name != "method"}
    if given.get("precision") == "float64":
        del given["precision"]
    refuse_others(given, ("on", "tol", *METHODS[method]), f"the method {method}")
    construct = getattr(import_module(f"provenet.construct.smooth.{method}"), f"{method}_network")
    network = construct(target, progress=progress, **given)
    return Built(network, network.certificate)
