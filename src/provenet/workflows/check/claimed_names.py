"""The names of the inputs and outputs say what a network computes from what, so they are part of its claim."""

import re
from typing import Any

from provenet.construct.record import names_of
from provenet.core.errors import CheckError
from provenet.core.table import folded
from provenet.core.text import listed
from provenet.network import Network


def require_claimed_names(network: Network) -> None:
    assert network.proof is not None
    box, trace = network.proof.certificate.domain, network.proof.trace
    if box is not None and box.names != network.input_names:
        raise CheckError("the inputs of the network are not the variables of its certificate")
    if not (trace["names"] == names_of(network) if "names" in trace else _follow_from(trace, network)):
        raise CheckError("the names of the inputs or outputs are not those that the proof is about")


def _follow_from(trace: dict[str, Any], network: Network) -> bool:
    """Whether the names are those that the construction gives, for a proof that does not list them."""
    inputs, outputs = network.input_names or (), network.output_names or ()
    match trace.get("kind"):
        case None | "theorem":
            return _are_a_formulas(inputs, outputs)
        case "pieces":
            return not outputs
        case "mesh":
            summary = dict(trace["summary"])
            if "table" in summary:
                return bool(summary["table"].endswith(f": {listed(outputs)} from {listed(inputs)}"))
            if "target" in summary:
                return list(inputs) == [axis for axis in "xyz" if axis in inputs] and _are_fields(summary, outputs)
            return not outputs
    # The other methods for tables compare the outputs with their targets, and a recorded claim never passes.
    return True


def _are_a_formulas(inputs: tuple[str, ...], outputs: tuple[str, ...]) -> bool:
    """They are f, or f1, f2, ..., with underscores after the f to keep clear of an input's name."""
    stem = outputs[0].rstrip("1") if outputs else ""
    crowded = any(name.lower().startswith("f") for name in inputs)
    numbered = (stem,) if len(outputs) == 1 else tuple(f"{stem}{k + 1}" for k in range(len(outputs)))
    return bool(re.fullmatch("f_*" if crowded else "f", stem)) and outputs == numbered


def _are_fields(summary: dict[str, str], outputs: tuple[str, ...]) -> bool:
    """Each field on a mesh gives its name to one output or numbers several, and a formula gives the name f."""
    targets = [text.strip() for text in summary["target"].split(";")]
    names = [folded(name).rstrip("_") for name in outputs]
    cut_short = summary["target"].endswith("...")
    for target in targets[: len(targets) - cut_short]:
        may_be_formula = target in ("x", "y", "z") or not target.isidentifier()
        taken = max(_leading(names, stem) for stem in [folded(target), *["f"] * may_be_formula])
        # A target with several formulas has semicolons of its own, and its first part has taken all their names.
        if not (taken or may_be_formula):
            return False
        names = names[taken:]
    return cut_short or not names


def _leading(names: list[str], stem: str) -> int:
    """How many of the first names belong to one field."""
    if names[:1] == [stem.rstrip("_")]:
        return 1
    return next((k for k, name in enumerate(names) if name != f"{stem}{k + 1}"), len(names))
