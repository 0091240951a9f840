"""The optimal reconstruction of a Lipschitz function from its values (Theorems 9.5 and 9.6)."""

import numpy as np

from provenet.construct.claims.claim import Findings, pack, unpack
from provenet.construct.tables.claim import TableClaim, describe
from provenet.construct.tables.lipschitz import worst_case
from provenet.construct.tables.lipschitz.distances import steepest_pairs
from provenet.construct.tables.lipschitz.envelopes import (
    CONSTANT,
    reconstruction_layers,
    reconstruction_rounding,
    require_room,
)
from provenet.construct.tables.rows import bounding_box, distinct, require_moderate
from provenet.core.certificate import Certificate
from provenet.core.errors import CheckError, LimitError, ProvenetError
from provenet.core.options import finite_number
from provenet.core.printing import format_up
from provenet.core.progress import Progress
from provenet.core.table import Data
from provenet.core.text import counted, listed
from provenet.core.warn import warn
from provenet.network import Layer, Network
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import exact, up

# Rounding the rows to floats makes a slope this much steeper than the constant that the user knows.
_FORGIVEN = 1e-9
_UNLIKE = 100


def reconstruct(table: Data, lipschitz: float | None, envelopes: bool, progress: Progress) -> Network:
    given = None if lipschitz is None else finite_number(lipschitz, "the Lipschitz constant")
    if given is not None and not (given == 0 or 1 / CONSTANT <= given <= CONSTANT):
        raise ProvenetError(
            f"the Lipschitz constant must be 0, or from {1 / CONSTANT:g} to {CONSTANT:g}, not {given:g}"
        )
    require_moderate(table)
    data = distinct(table)
    x, y = data.inputs, data.targets
    require_room(data, y.shape[1])
    _warn_of_unlike_scales(data)

    slopes = []
    for name, (slope, i, j) in zip(data.target_names, steepest_pairs(x, y, progress), strict=True):
        first, second = sorted((data.rows[i], data.rows[j]))
        place = f"{data.source}: between rows {first} and {second}, {name!r} changes by {slope:.9g} for each unit"
        if slope > CONSTANT:
            raise LimitError(f"{place} of distance, past the limit of {CONSTANT:g}")
        if given is not None and given < slope * (1 - _FORGIVEN):
            raise ProvenetError(
                f"{place} of distance in the 1-norm, so {given:g} is no Lipschitz constant; give at least "
                f"{float(format_up(slope * (1 - _FORGIVEN / 2), 6)):g}, or leave it out"
            )
        slopes.append(max(slope, given or 0.0))
    constants = np.array(slopes)

    found = [worst_case.search(x, column, m, 1 / len(slopes), progress) for column, m in zip(y.T, slopes, strict=True)]
    trees = [tree for tree, _ in found]
    witness = max((point for _, point in found), key=lambda point: _attained(data, constants, point))
    progress("Laying out the network")
    layers, outputs = _network(data, constants, envelopes)
    origin = "the least constant that the rows allow" if given is None else "the constant given"
    summary = describe(table, f"optimal Lipschitz reconstruction, with {origin}")
    entries = {"constants": slopes, "envelopes": bool(envelopes), "trees": [pack(tree, "<i4") for tree in trees]}
    certificate = _certify(data, constants, trees, witness)
    return LipschitzClaim._saved_with_rows(layers, data, certificate, summary, entries, outputs)


class LipschitzClaim(TableClaim):
    kind = "lipschitz"
    rows_in_weights = True

    @property
    def constants(self) -> Floats:
        """One for each target."""
        return np.array(self._trace["constants"], dtype=np.float64).reshape(len(self.target_names))

    def _derive(self, progress: Progress) -> Certificate:
        trace, data = self._trace, self.rows()
        constants = self.constants
        if len(distinct(data).rows) != len(data.rows) or not ((constants == 0) | (constants >= 1e-200)).all():
            raise CheckError("the stored rows or constants are malformed")
        require_room(data, len(constants))
        self._require_network(*_network(data, constants, trace["envelopes"]))
        slopes = [slope for slope, _, _ in steepest_pairs(data.inputs, data.targets, progress)]
        if not ((slopes <= constants) & (constants <= CONSTANT)).all():
            raise CheckError("the rows contradict the stated Lipschitz constant")
        witness = np.array(self._witness_in(bounding_box(data.inputs, data.input_names)))
        return _certify(data, constants, [unpack(tree, "<i4").tolist() for tree in trace["trees"]], witness)

    def findings(self) -> Findings:
        trace, rounding = self._trace, self.proof.certificate.rounding or 0.0
        lines = [("rows", f"each is met within {format_up(rounding)}, proved")]
        if trace["envelopes"]:
            extra = listed((self.network.output_names or ())[len(trace["constants"]) :])
            lines.append(("bounds", f"the outputs {extra} enclose every such function on the box"))
        return self._beside_conditions(lines, {"lipschitz_constants": trace["constants"]})


def _warn_of_unlike_scales(data: Data) -> None:
    spans = {name: span for name, span in zip(data.input_names, np.ptp(data.inputs, axis=0), strict=True) if span}
    if spans and max(spans.values()) > _UNLIKE * min(spans.values()):
        wide, narrow = max(spans, key=spans.__getitem__), min(spans, key=spans.__getitem__)
        message = (
            f"{wide!r} spans {spans[wide]:.3g} and {narrow!r} only {spans[narrow]:.3g}, so distances all but ignore "
            f"{narrow!r}; rescale the columns so that a step of 1 means about the same in each"
        )
        warn(message)


def _network(data: Data, constants: Floats, envelopes: bool) -> tuple[list[Layer], list[str]]:
    x, y, names = data.inputs, data.targets, list(data.target_names)
    if not envelopes:
        return reconstruction_layers(x, y, constants), names
    names += [f"{name}_{side}" for side in ("lower", "upper") for name in data.target_names]
    return reconstruction_layers(x, y, constants, 2 * reconstruction_rounding(x, y, constants)), names


def _attained(data: Data, constants: Floats, point: Floats) -> float:
    targets = zip(data.targets.T, constants.tolist(), strict=True)
    return max(worst_case.lower_bound(data.inputs, y, constant, point) for y, constant in targets)


def _certify(data: Data, constants: Floats, trees: list[list[int]], witness: Floats) -> Certificate:
    x, slopes = data.inputs, constants.tolist()
    parts = zip(data.targets.T, slopes, trees, strict=True)
    approximation = max(worst_case.upper_bound(x, y, constant, tree) for y, constant, tree in parts)
    rounding = reconstruction_rounding(x, data.targets, constants)
    return Certificate(
        quantity=(
            f"sup |network - f| over the box of the {counted(len(x), 'distinct row')}, "
            "for the worst f that passes through them and is Lipschitz as assumed"
        ),
        lower=_attained(data, constants, witness),
        upper=up(exact(approximation) + exact(rounding)),
        basis="assumed",
        domain=bounding_box(x, data.input_names),
        assumptions=tuple(
            f"{name} has the Lipschitz constant {constant!r} in the 1-norm of the inputs"
            for name, constant in zip(data.target_names, slopes, strict=True)
        ),
        method="Theorems 9.5 and 9.6, with the gap between the envelopes enclosed by branch and bound",
        witness=tuple(witness.tolist()),
        approximation=approximation,
        rounding=rounding,
    )
