"""A network and its certificate, in words and as JSON."""

from typing import TYPE_CHECKING, Any

from provenet.cli.flags import with_flags
from provenet.core.box import Box
from provenet.core.certificate import Certificate, certificate_to_json

if TYPE_CHECKING:
    from provenet.network import Network

_LISTED_COORDINATES = 6


def network_json(network: "Network") -> dict[str, Any]:
    return {name: getattr(network, name) for name in ("depth", "width", "size", "inputs", "outputs")}


def summary_json(network: "Network", error: Certificate) -> dict[str, Any]:
    from provenet.workflows.check.recheck import findings

    return {"network": network_json(network), "error": certificate_to_json(error), **findings(network)[1]}


def summary_lines(network: "Network", error: Certificate) -> list[tuple[str, str]]:
    """For a network that was just built: where it came from, and what is proved."""
    assert network.proof is not None
    return [*map(tuple, network.proof.trace.get("summary", [])), *proved_lines(network, error)]


def proved_lines(network: "Network", error: Certificate) -> list[tuple[str, str]]:
    """Without the description that a file stores, since anyone can edit that."""
    assert network.proof is not None
    return (_data_lines if "kind" in network.proof.trace else _formula_lines)(network, error)


def box_text(box: Box) -> str:
    return _listed(box.described_sides())


def print_lines(lines: list[tuple[str, str]]) -> None:
    for label, text in lines:
        # A name from a file must not start a line of its own, or steer the terminal.
        print("".join(letter if letter.isprintable() else " " for letter in f"{label:<8} {with_flags(text)}"))


def _formula_lines(network: "Network", error: Certificate) -> list[tuple[str, str]]:
    from provenet.core.printing import format_up
    from provenet.core.text import shortened

    assert network.proof is not None
    trace = network.proof.trace
    lines = [
        ("formula", shortened(trace["formula"].strip(), 200)),
        *_box_and_size(network, error),
        ("error", f"<= {format_up(error.upper)}, proved on the whole box{_parts(error)}"),
        *_attained(error),
    ]
    if trace["side"]:
        lines.append(("side", f"never {'below' if trace['side'] == 'above' else 'above'} the formula, proved"))
    return lines + [("caveat", caveat) for caveat in error.assumptions]


def _data_lines(network: "Network", error: Certificate) -> list[tuple[str, str]]:
    from provenet.core.printing import format_up
    from provenet.workflows.check.recheck import findings

    assumed = error.basis == "assumed"
    return [
        *_box_and_size(network, error),
        *findings(network)[0],
        ("error", error.quantity),
        ("", f"<= {format_up(error.upper)}, {error.basis}{_parts(error)}"),
        *(_attained(error) if error.lower > 0 else []),
        *(("assumed" if assumed else "caveat", text) for text in error.assumptions),
    ]


def _box_and_size(network: "Network", error: Certificate) -> list[tuple[str, str]]:
    size = ("network", f"depth {network.depth:,}, width {network.width:,}, size {network.size:,}")
    if (box := error.domain) is None:
        return [size]
    return [("box", box_text(box)), size]


def _parts(error: Certificate) -> str:
    from provenet.core.printing import format_up

    return f" (approximation {format_up(error.approximation or 0)}, rounding {format_up(error.rounding or 0)})"


def _attained(error: Certificate) -> list[tuple[str, str]]:
    from provenet.core.printing import format_down

    if error.domain is None or error.witness is None:
        return []
    place = [f"{name} = {x!r}" for name, x in zip(error.domain.names, error.witness, strict=True)]
    return [("", f">= {format_down(error.lower)}, attained at {_listed(place)}")]


def _listed(items: list[str]) -> str:
    more = len(items) - _LISTED_COORDINATES
    return ", ".join(items[:_LISTED_COORDINATES]) + (f" and {more:,} more (see --json)" if more > 0 else "")
