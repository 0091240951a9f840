"""The parts of a claim in words, as labelled lines."""

from provenet.core.box import Box
from provenet.core.certificate import Certificate
from provenet.core.printing import format_down, format_up
from provenet.core.text import first_few
from provenet.network import Network
from provenet.network.graph_model import GraphModel

Lines = list[tuple[str, str]]

_LISTED_COORDINATES = 6


def box_and_size(network: Network | GraphModel, error: Certificate) -> Lines:
    size = ("network", size_text(network))
    return [size] if error.domain is None else [("box", _listed(error.domain.described_sides())), size]


def size_text(network: Network | GraphModel) -> str:
    if isinstance(network, GraphModel):
        return f"a graph of {len(network.origin.steps):,} steps, size {network.size:,}"
    return f"depth {network.depth:,}, width {network.width:,}, size {network.size:,}"


def error_parts(error: Certificate) -> str:
    return f" (approximation {format_up(error.approximation or 0)}, rounding {format_up(error.rounding or 0)})"


def attained_lines(error: Certificate, digits: int = 3) -> Lines:
    if error.domain is None or error.witness is None:
        return []
    place = [f"{name} = {x!r}" for name, x in zip(error.domain.names, error.witness, strict=True)]
    return [("", f">= {format_down(error.lower, digits)}, attained at {_listed(place)}")]


def spelled_out(box: Box) -> str:
    """A box for the words of a claim. Its usual text rounds the ends, which could claim more than was proved."""
    sides = zip(box.names, box.lower, box.upper, strict=True)
    return ", ".join(f"{name} in [{low!r}, {high!r}]" for name, low, high in sides)


def _listed(items: list[str]) -> str:
    return first_few(items, _LISTED_COORDINATES) + " (the JSON has all)" * (len(items) > _LISTED_COORDINATES)
